//! Comparing composite values, and `min` and `max` for the types that are not listed one by one.

use crate::declare::{Declaration, Role, Topic, function, operator};
use crate::value::*;
use crate::{Accumulator, Call, Comparison, Function};
use std::cmp::Ordering;
use unlatch_types::{self as types, Bump, Datum, Environment, OwnedDatum, Result, Type};

macro_rules! comparisons {
    ($($which:ident)*) => {
        declare! {$(
            #[Role::Comparison(Comparison::$which)]
            Immutable fn[call](left: Record, right: Record) -> Bool {
                Ok(Comparison::$which.holds(compare(call, left, right, types::Record::compare_fields)?))
            }
        )*}
    };
}

macro_rules! image_comparisons {
    ($($symbol:literal $which:ident)*) => {
        declare! {$(
            #[operator($symbol)]
            Immutable fn[call](left: Record, right: Record) -> Bool {
                Ok(Comparison::$which.holds(compare(call, left, right, compare_images)?))
            }
        )*}
    };
}

macro_rules! extremes {
    ($($ty:ident)*) => {
        &[$(
            Declaration::Function(&[function("min")], extreme::<false>(&[Type::$ty])),
            Declaration::Function(&[function("max")], extreme::<true>(&[Type::$ty])),
        )*]
    };
}

pub(super) const TOPIC: Topic = &[
    comparisons!(Equal NotEqual Less LessOrEqual Greater GreaterOrEqual),
    image_comparisons!("*=" Equal "*<>" NotEqual "*<" Less "*<=" LessOrEqual "*>" Greater "*>=" GreaterOrEqual),
    extremes!(AnyArray AnyEnum Record),
];

fn compare(
    call: &Call<'_, '_>,
    left: Datum<'_>,
    right: Datum<'_>,
    fields: types::FieldOrder,
) -> Result<Ordering> {
    let read = |position: usize, value| types::Record::read(call.argument_types[position], value);
    read(0, left).compare_by(read(1, right), fields)
}

/// An order of representations, in which `1.0` and `1.00` differ.
fn compare_images(_: Type, left: Datum<'_>, right: Datum<'_>) -> Result<Ordering> {
    let image = |value| match value {
        Datum::Null => (true, 0, &[][..]),
        Datum::Bool(value) => (false, value.into(), &[][..]),
        Datum::Int(value) => (false, value as u64, &[][..]),
        Datum::Float(value) => (false, value.to_bits(), &[][..]),
        Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => (false, 0, bytes),
    };
    Ok(image(left).cmp(&image(right)))
}

const fn extreme<const IS_GREATEST: bool>(argument: &'static [Type]) -> Function {
    Function::typed_aggregate(argument, argument[0], |types| {
        let wins = if IS_GREATEST { Ordering::Greater } else { Ordering::Less };
        Box::new(Extreme { ty: types[0], wins, best: OwnedDatum::Null })
    })
}

/// `min` or `max` in the order of a type that is known only at run time.
struct Extreme {
    ty: Type,
    wins: Ordering,
    best: OwnedDatum,
}

impl Accumulator for Extreme {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        for &value in arguments[0].iter().filter(|value| !value.is_null()) {
            let best = self.best.as_datum();
            if best.is_null() || self.ty.compare(best, value) != self.wins {
                self.best = value.into();
            }
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.best.as_datum().copy_to(arena))
    }
}
