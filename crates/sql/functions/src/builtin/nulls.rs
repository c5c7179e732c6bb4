//! Counting NULLs, and passing over them.

use crate::declare::{Declaration, RowFunction, Topic, function};
use crate::{Accumulator, Call, Function};
use unlatch_types::{Bump, Datum, Environment, OwnedDatum, Result, Type};

pub(super) const TOPIC: Topic = &[&[
    Declaration::Function(
        &[function("num_nulls")],
        Function::variadic::<Count<true>>(&[Type::Any], Type::Int4),
    ),
    Declaration::Function(
        &[function("num_nonnulls")],
        Function::variadic::<Count<false>>(&[Type::Any], Type::Int4),
    ),
    Declaration::Function(
        &[function("any_value")],
        Function::aggregate::<FirstPresent>(&[Type::AnyElement], Type::AnyElement),
    ),
]];

struct Count<const NULLS: bool>;

impl<const NULLS: bool> RowFunction for Count<NULLS> {
    fn row<'a>(_: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        Ok(Datum::Int(arguments.iter().filter(|value| value.is_null() == NULLS).count() as i64))
    }
}

#[derive(Default)]
struct FirstPresent(OwnedDatum);

impl Accumulator for FirstPresent {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        if self.0.as_datum().is_null() {
            self.0 = arguments[0]
                .iter()
                .copied()
                .find(|value| !value.is_null())
                .unwrap_or_default()
                .into();
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.0.as_datum().copy_to(arena))
    }
}
