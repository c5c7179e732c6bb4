//! From an array to rows, and from rows to an array.

use crate::declare::{Declaration, function};
use crate::{Accumulator, Call, Function, Generator};
use unlatch_types::{
    Array, ArrayBuilder, Bump, Datum, Dimension, Dimensions, Environment, OwnedDatum, Result,
    SqlError, SqlState, Type,
};

use Type::{AnyArray, AnyNonArray, Bool, Int4, Text};

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration::Function(
        &[function("unnest")],
        Function::set_returning(&[AnyArray], Type::AnyElement, |call, values| {
            Ok(Elements::of(call.argument_types[0], values[0]))
        }),
    ),
    Declaration::Function(
        &[function("generate_subscripts")],
        Function::set_returning(&[AnyArray, Int4], Int4, subscripts),
    ),
    Declaration::Function(
        &[function("generate_subscripts")],
        Function::set_returning(&[AnyArray, Int4, Bool], Int4, subscripts),
    ),
    Declaration::Function(
        &[function("string_to_table")],
        Function::set_returning(&[Text; 2], Text, parts).nullable(),
    ),
    Declaration::Function(
        &[function("string_to_table")],
        Function::set_returning(&[Text; 3], Text, parts).nullable(),
    ),
    Declaration::Function(
        &[function("array_agg")],
        Function::typed_aggregate(&[AnyNonArray], AnyArray, |types| {
            Box::new(Gathered(ArrayBuilder::new(types[0])))
        }),
    ),
    Declaration::Function(
        &[function("array_agg")],
        Function::typed_aggregate(&[AnyArray], AnyArray, |types| {
            Box::new(Stacked { ty: types[0], so_far: None, count: 0 })
        }),
    ),
];

/// The elements of an array, one a row.
pub struct Elements {
    ty: Type,
    array: OwnedDatum,
    next: usize,
}

impl Elements {
    pub fn of(ty: Type, array: Datum<'_>) -> Box<dyn Generator> {
        Box::new(Self { ty, array: array.into(), next: 0 })
    }
}

impl Generator for Elements {
    fn fill<'a>(&mut self, arena: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        let array = Array::read(self.ty, self.array.as_datum());
        let count = out.len().min(array.len() - self.next);
        for (place, position) in out[..count].iter_mut().zip(self.next..) {
            *place = array.get(position).copy_to(arena);
        }
        self.next += count;
        Ok(count)
    }
}

fn subscripts(call: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let dimension = super::dimension(super::read(call, 0, arguments[0]), arguments[1].as_int());
    let dimension = dimension.unwrap_or(Dimension::of_length(0));
    let mut series = [dimension.lower, dimension.upper(), 1];
    if arguments.get(2) == Some(&Datum::Bool(true)) {
        series = [dimension.upper(), dimension.lower, -1];
    }
    crate::builtin::series::Integers::start(&series.map(|number| Datum::Int(number.into())))
}

fn parts(call: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let text = |position: usize| {
        arguments.get(position).filter(|it| !it.is_null()).map(|it| it.as_bytes())
    };
    let array = super::text::split(text(0).unwrap_or_default(), text(1), text(2), call.arena)?;
    Ok(Elements::of(Text.array_or_self(), array))
}

struct Gathered(ArrayBuilder);

impl Accumulator for Gathered {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        self.0.extend(arguments[0].iter().copied())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        if self.0.is_empty() { Ok(Datum::Null) } else { self.0.finish(arena) }
    }
}

struct Stacked {
    ty: Type,
    /// The elements, and the dimensions that each array has.
    so_far: Option<(ArrayBuilder, Dimensions)>,
    count: usize,
}

impl Accumulator for Stacked {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        let refusal = |state, what| Err(SqlError::new(state, format!("cannot accumulate {what}")));
        for &value in arguments[0] {
            if value.is_null() {
                return refusal(SqlState::NULL_VALUE_NOT_ALLOWED, "null arrays");
            }
            let array = Array::read(self.ty, value);
            let start = || (ArrayBuilder::new(array.element_type()), array.dimensions());
            let (built, dimensions) = self.so_far.get_or_insert_with(start);
            if dimensions.is_empty() {
                return refusal(SqlState::ARRAY_SUBSCRIPT_ERROR, "empty arrays");
            }
            if *dimensions != array.dimensions() {
                return refusal(
                    SqlState::ARRAY_SUBSCRIPT_ERROR,
                    "arrays of different dimensionality",
                );
            }
            built.extend(array.iter())?;
            self.count += 1;
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        let Some((built, dimensions)) = &self.so_far else { return Ok(Datum::Null) };
        stack_arrays(built, self.count, dimensions, arena)
    }
}

/// Makes one array of the elements of `count` arrays that have the same dimensions.
pub(crate) fn stack_arrays<'a>(
    elements: &ArrayBuilder,
    count: usize,
    each: &[Dimension],
    arena: &'a Bump,
) -> Result<Datum<'a>> {
    if each.is_empty() {
        return Ok(Array::EMPTY);
    }
    elements.finish_as(&[&[Dimension::of_length(count)], each].concat(), arena)
}
