//! The result of a set-returning function that computes all its rows at once.

use unlatch_functions::{Call, Elements, Function, Generator};
use unlatch_types::{ArrayBuilder, Bump, Datum, Result, Shape, Type};

pub struct Rows<'a> {
    values: ArrayBuilder,
    ty: Type,
    shape: Option<Shape>,
    arena: &'a Bump,
}

impl<'a> Rows<'a> {
    /// `columns` are the function's, if it has several.
    pub fn new(call: &Call<'_, 'a>, columns: &[(&str, Type)]) -> Self {
        let (ty, shape) =
            (call.result_type, (columns.len() > 1).then(|| Function::shape_of(columns)));
        Self { values: ArrayBuilder::new(ty), ty, shape, arena: call.arena }
    }

    pub fn push(&mut self, row: &[Datum<'_>]) -> Result<()> {
        self.values.push(self.shape.map_or(Ok(row[0]), |shape| shape.build(row, self.arena))?)
    }

    pub fn finish(self) -> Result<Box<dyn Generator>> {
        Ok(Elements::of(self.ty.array_or_self(), self.values.finish(self.arena)?))
    }
}
