//! What a routine returns. A row must have the very types of the result; other values are converted.

use super::Run;
use super::loops::mismatch;
use super::query::columns_of;
use super::value::{Row, Typed, shape_of};
use crate::tree::*;
use unlatch_executor::Pooled;
use unlatch_types::{Bump, Datum, Record, Result, Shape, SqlError, SqlState, Type, Typmod};

/// Fails with `problem` unless the values are of the expected types.
fn check_types(
    expected: impl Iterator<Item = (Type, Typmod)> + Clone,
    row: &[Typed<'_>],
    problem: &str,
) -> Result<()> {
    let differs = |&(_, ((ty, typmod), value)): &(usize, ((Type, Typmod), &Typed<'_>))| {
        ty.oid() != value.ty.oid() || !typmod.is_none() && typmod != value.typmod
    };
    let detail = match expected.clone().zip(row).enumerate().find(differs) {
        Some((at, ((ty, typmod), value))) => format!(
            "Returned type {} does not match expected type {} in column {}.",
            value.ty.format(value.typmod),
            ty.format(typmod),
            at + 1
        ),
        None if expected.clone().count() == row.len() => return Ok(()),
        None => format!(
            "Number of returned columns ({}) does not match expected column count ({}).",
            row.len(),
            expected.count()
        ),
    };
    Err(mismatch(problem).with_detail(detail))
}

fn types_of(shape: Shape) -> impl Iterator<Item = (Type, Typmod)> + Clone {
    shape.fields().iter().map(|(_, field)| (field.ty, field.typmod))
}

impl Run<'_, '_> {
    /// A composite result of these values, each converted to its field's type.
    pub(super) fn result_of_row<'v>(
        &mut self,
        shape: Shape,
        row: &[Typed<'v>],
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        let (ty, datum) = (self.program.result, self.build(shape, row, arena)?);
        self.convert(Typed::new(datum, ty.base()), ty, Typmod::NONE, arena)
    }

    fn result_of<'v>(&mut self, value: Typed<'v>, arena: &'v Bump) -> Result<Datum<'v>> {
        let Program { result, shape, .. } = *self.program;
        if !result.is_composite()
            || value.datum.is_null()
            || value.ty == result && result != Type::Record
        {
            return self.convert(value, result, Typmod::NONE, arena);
        }
        if !value.ty.is_composite() {
            return Err(mismatch(
                "cannot return non-composite value from function returning composite type",
            ));
        }
        let (shape, row) = (
            shape.unwrap_or(Record::read(value.ty, value.datum).shape().into_anonymous()),
            value.fields(),
        );
        let problem = match self.program.routine.result {
            Type::Trigger => {
                "returned row structure does not match the structure of the triggering table"
            }
            _ => "returned record type does not match expected record type",
        };
        check_types(types_of(shape), &row, problem)?;
        self.result_of_row(shape, &row, arena)
    }

    /// The value of an expression, or else of the output parameters.
    fn returned<'v>(
        &mut self,
        expression: Option<Expression>,
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        if let Some(expression) = expression {
            let value = self.evaluate(expression, arena)?;
            return self.result_of(value, arena);
        }
        let (routine, shape) = (&self.program.routine, self.program.shape);
        let outputs =
            routine.parameters.iter().zip(&*self.values).filter(|it| it.0.mode.is_output());
        let outputs: Row<'v> = outputs.map(|(_, value)| value.copy_to(arena)).collect();
        match (&outputs[..], shape) {
            ([], _) => Ok(Datum::VOID),
            (&[only], _) if !routine.is_procedure => self.result_of(only, arena),
            (_, Some(shape)) => self.result_of_row(shape, &outputs, arena),
            (_, None) => Err(SqlError::internal("the outputs make no record")),
        }
    }

    pub(super) fn return_value(&mut self, expression: Option<Expression>) -> Result<()> {
        if !self.program.routine.returns_set {
            self.result = self.returned(expression, self.arena)?;
        }
        Ok(())
    }

    pub(super) fn fall_off_the_end(&mut self) -> Result<()> {
        let routine = &self.program.routine;
        if routine.returns_set || routine.result == Type::Void || routine.outputs().next().is_some()
        {
            return self.return_value(None);
        }
        let what = if routine.result == Type::Trigger { "trigger procedure" } else { "function" };
        let message = format!("control reached end of {what} without RETURN");
        Err(SqlError::new(SqlState::FUNCTION_EXECUTED_NO_RETURN_STATEMENT, message))
    }

    pub(super) fn add_result(&mut self, value: Datum<'_>) -> Result<()> {
        self.rows.get_or_insert_default().push(1, |_| value, self.host)
    }

    pub(super) fn return_next(&mut self, expression: Option<Expression>) -> Result<()> {
        let arena = Pooled::<Bump>::default();
        let value = self.returned(expression, &arena)?;
        self.add_result(value)
    }

    pub(super) fn return_query(&mut self, query: &Query) -> Result<()> {
        const PROBLEM: &str = "structure of query does not match function result type";
        let arena = Pooled::<Bump>::default();
        let (mut ready, result) = (self.ready(query, &arena)?, self.program.result);
        let no_rows = || SqlError::new(SqlState::SYNTAX_ERROR, "query does not return tuples");
        let columns = Typed::row(ready.statement.columns().ok_or_else(no_rows)?, &[]);
        let own = || (result == Type::Record).then(|| shape_of(columns_of(&*ready.statement)));
        let shape = self.program.shape.or_else(own);
        match shape {
            Some(shape) => check_types(types_of(shape), &columns, PROBLEM)?,
            None => check_types([(result, Typmod::NONE)].into_iter(), &columns, PROBLEM)?,
        }
        let count = self.each_row(&mut ready, false, &mut |run, row, arena| {
            let value =
                shape.map_or(Ok(row[0].datum), |shape| run.result_of_row(shape, row, arena))?;
            run.add_result(value).map(|()| true)
        })?;
        self.count(count);
        Ok(())
    }
}
