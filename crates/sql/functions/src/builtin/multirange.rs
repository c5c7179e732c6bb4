//! Multiranges as sets of values, and the aggregates of ranges. `range.rs` has the functions that
//! look only at the outermost bounds.

use super::array::Elements;
use super::range::{RANGE_CONSTRUCTOR, holds_value};
use crate::CastContext::Explicit;
use crate::declare::{Declaration, RowFunction, Topic, cast, function, operator};
use crate::value::*;
use crate::{Accumulator, Call, Function};
use unlatch_types::{
    Bump, Datum, Environment, Multirange, OwnedDatum, Range, Result, SqlError, SqlState, Type,
};

macro_rules! constructors {
    ($($name:literal $multirange:ident $range:ident;)*) => {
        &[$(
            declare! {
                #[function($name)]
                Immutable fn[call]() -> $multirange { Union::row(call, &[]) }

                #[function($name), cast(Explicit)]
                Immutable fn[call](range: $range) -> $multirange { Union::row(call, &[range]) }
            },
            &[Declaration::Function(&[function($name)], Function::variadic::<Union>(&[Type::$range], Type::$multirange))],
        )*]
    };
}

macro_rules! tests {
    ($left:ident $right:ident) => {
        declare! {
            #[operator("@>")]
            Immutable fn[call](a: $left, b: $right) -> Bool { Ok(read(call, 1, b).difference(read(call, 0, a)).spans.is_empty()) }

            #[operator("<@")]
            Immutable fn[call](a: $left, b: $right) -> Bool { Ok(read(call, 0, a).difference(read(call, 1, b)).spans.is_empty()) }

            #[operator("&&")]
            Immutable fn[call](a: $left, b: $right) -> Bool { Ok(!read(call, 0, a).intersection(read(call, 1, b)).spans.is_empty()) }
        }
    };
}

macro_rules! aggregates {
    ($($name:literal $argument:ident -> $result:ident = $start:expr;)*) => {
        &[$(Declaration::Function(&[function($name)], Function::typed_aggregate(&[Type::$argument], Type::$result, $start)),)*]
    };
}

pub(super) const CONSTRUCTORS: Topic = constructors! {
    "int4multirange" Int4Multirange Int4Range;
    "int8multirange" Int8Multirange Int8Range;
    "nummultirange" NumMultirange NumRange;
    "datemultirange" DateMultirange DateRange;
    "tsmultirange" TsMultirange TsRange;
    "tstzmultirange" TsTzMultirange TsTzRange;
};

/// For those of the catalog, without ranges and with some. A call is of an instance.
pub static MULTIRANGE_CONSTRUCTORS: [Function; 2] = [
    Function { name: RANGE_CONSTRUCTOR.name, ..Function::scalar::<Union, 0>(&[], Type::Any) },
    Function {
        name: RANGE_CONSTRUCTOR.name,
        ..Function::variadic::<Union>(&[Type::Any], Type::Any)
    },
];

pub(super) const TOPIC: Topic = &[
    tests!(AnyMultirange AnyMultirange),
    tests!(AnyMultirange AnyRange),
    tests!(AnyRange AnyMultirange),
    declare! {
        #[function("multirange")]
        Immutable fn[call](range: AnyRange) -> AnyMultirange { Union::row(call, &[range]) }

        #[operator("+")]
        Immutable fn[call](a: AnyMultirange, b: AnyMultirange) -> AnyMultirange { read(call, 0, a).union(read(call, 1, b)).to_datum(call.arena) }

        #[operator("*")]
        Immutable fn[call](a: AnyMultirange, b: AnyMultirange) -> AnyMultirange { read(call, 0, a).intersection(read(call, 1, b)).to_datum(call.arena) }

        #[operator("-")]
        Immutable fn[call](a: AnyMultirange, b: AnyMultirange) -> AnyMultirange { read(call, 0, a).difference(read(call, 1, b)).to_datum(call.arena) }

        #[operator("@>")]
        Immutable fn[call](all: AnyMultirange, value: AnyElement) -> Bool { Ok(read(call, 0, all).ranges().any(|it| holds_value(it, value))) }

        #[operator("<@")]
        Immutable fn[call](value: AnyElement, all: AnyMultirange) -> Bool { Ok(read(call, 1, all).ranges().any(|it| holds_value(it, value))) }
    },
    &[Declaration::Function(
        &[function("unnest")],
        Function::set_returning(&[Type::AnyMultirange], Type::AnyRange, |call, arguments| {
            Ok(Elements::of(call.result_type.array_or_self(), arguments[0]))
        }),
    )],
    aggregates! {
        "range_agg" AnyRange -> AnyMultirange = |types| Box::new(Gathered(types[0], Vec::new()));
        "range_agg" AnyMultirange -> AnyMultirange = |types| Box::new(Gathered(types[0], Vec::new()));
        "range_intersect_agg" AnyRange -> AnyRange = |types| Box::new(Intersection(types[0], OwnedDatum::Null));
        "range_intersect_agg" AnyMultirange -> AnyMultirange = |types| Box::new(Intersection(types[0], OwnedDatum::Null));
    },
];

fn read<'a>(call: &Call<'_, 'a>, argument: usize, value: Datum<'a>) -> Multirange<'a> {
    Multirange::read(call.argument_types[argument], value)
}

/// The multirange of its arguments.
struct Union;

impl RowFunction for Union {
    fn row<'a>(call: &mut Call<'_, 'a>, ranges: &[Datum<'a>]) -> Result<Datum<'a>> {
        if ranges.iter().any(|range| range.is_null()) {
            let message = "multirange values cannot contain null members";
            return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
        }
        let ty = call.result_type.range().expect("the signature says that it is a multirange");
        let spans = ranges.iter().filter_map(|&range| Range::read(ty, range).bounds);
        Multirange::new(ty, spans.collect()).to_datum(call.arena)
    }
}

struct Gathered(Type, Vec<OwnedDatum>);

impl Accumulator for Gathered {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        self.1.extend(
            arguments[0].iter().filter(|value| !value.is_null()).map(|&value| value.into()),
        );
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        if self.1.is_empty() {
            return Ok(Datum::Null);
        }
        let spans =
            self.1.iter().flat_map(|value| Multirange::read(self.0, value.as_datum()).spans);
        Multirange::new(self.0.range().unwrap_or(self.0), spans.collect()).to_datum(arena)
    }
}

struct Intersection(Type, OwnedDatum);

impl Accumulator for Intersection {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        let arena = Bump::new();
        for &value in arguments[0].iter().filter(|value| !value.is_null()) {
            let so_far = Some(self.1.as_datum()).filter(|it| !it.is_null()).unwrap_or(value);
            let shared =
                Multirange::read(self.0, so_far).intersection(Multirange::read(self.0, value));
            self.1 = match self.0.range() {
                Some(_) => shared.to_datum(&arena)?.into(),
                None => shared.hull().to_datum(&arena).into(),
            };
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.1.as_datum().copy_to(arena))
    }
}
