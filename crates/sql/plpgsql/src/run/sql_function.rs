//! Functions in SQL: statements, of which the last gives the result.

use super::Run;
use super::query::columns_of;
use super::value::{Typed, shape_of};
use crate::Host;
use crate::tree::{Program, SqlId};
use unlatch_binder::{OutputColumn, Parameters, StatementKind, can_convert, parse};
use unlatch_catalog::Catalog;
use unlatch_functions::CastContext;
use unlatch_types::{Bump, Datum, Result, Shape, SqlError, SqlState, Type, Typmod};

/// Whether the one column of a row is the whole result, rather than its first field.
fn is_whole(program: &Program, columns: &[OutputColumn]) -> bool {
    match columns {
        _ if !program.result.is_composite() => true,
        [only] if only.ty.is_composite() && !program.routine.is_procedure => match program.shape {
            Some(shape) if let [(_, field)] = Vec::from_iter(shape.fields().iter())[..] => {
                field.ty != only.ty
            }
            _ => true,
        },
        _ => false,
    }
}

/// Fails unless a last statement with these columns can give the result.
fn check_columns(
    catalog: &Catalog,
    program: &Program,
    columns: Option<&[OutputColumn]>,
) -> Result<()> {
    let (result, fits) =
        (program.result, |from, to| can_convert(catalog, from, to, CastContext::Assignment));
    let detail = match (columns, program.shape) {
        _ if result == Type::Void => return Ok(()),
        (None, _) => {
            "Function's final statement must be SELECT or INSERT/UPDATE/DELETE/MERGE RETURNING."
                .to_owned()
        }
        (Some(all @ [only]), _) if is_whole(program, all) => {
            // A result that a column definition list gives is a `record` too.
            if fits(only.ty, result) || result.oid() == Type::Record.oid() {
                return Ok(());
            }
            format!("Actual return type is {}.", only.ty)
        }
        (Some(all), _) if is_whole(program, all) => {
            "Final statement must return exactly one column.".to_owned()
        }
        (Some(_), None) => return Ok(()),
        (Some(all), Some(shape)) => match (1..)
            .zip(all.iter().zip(shape.fields().iter()))
            .find(|(_, it)| !fits(it.0.ty, it.1.1.ty))
        {
            Some((number, (column, (_, field)))) => {
                format!(
                    "Final statement returns {} instead of {} at column {number}.",
                    column.ty, field.ty
                )
            }
            None if all.len() > shape.fields().count() => {
                "Final statement returns too many columns.".to_owned()
            }
            None if all.len() < shape.fields().count() => {
                "Final statement returns too few columns.".to_owned()
            }
            None => return Ok(()),
        },
    };
    let message = format!("return type mismatch in function declared to return {result}");
    Err(SqlError::new(SqlState::INVALID_FUNCTION_DEFINITION, message).with_detail(detail))
}

/// Binds a new function's queries and changes. Its other statements mean nothing until they run.
pub fn check_sql_function(host: &mut dyn Host, program: &Program) -> Result<()> {
    let mut last = None;
    for (id, sql) in program.sql.iter().enumerate() {
        let parsed = parse(&sql.text)?;
        last = None;
        if parsed.kind(0) != StatementKind::Plannable && !parsed.is_call(0) {
            continue;
        }
        let bound = program.with_arguments(id, |it| {
            parsed.inspect(0, Parameters::Variables(it), host.environment())
        });
        let bound = bound.map_err(|error| error.within(&sql.text))?;
        match bound.destination {
            Some(unlatch_binder::Destination::Call(call)) if call.columns.is_some() => {
                let message =
                    "calling procedures with output arguments is not supported in SQL functions";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            Some(_) => {}
            None => last = Some(bound.statement),
        }
    }
    check_columns(host.environment().catalog(), program, last.as_ref().and_then(|it| it.columns()))
}

impl Run<'_, '_> {
    pub(super) fn sql_function(&mut self) -> Result<()> {
        let program = self.program;
        self.host.runtime().may_end_transaction = false;
        if program.sql.is_empty() {
            check_columns(self.host.environment().catalog(), program, None)?;
        }
        for id in 0..program.sql.len() {
            self.host
                .runtime()
                .stack
                .last_mut()
                .into_iter()
                .for_each(|place| place.line = id as u32 + 1);
            let outcome = match id + 1 == program.sql.len() && program.result != Type::Void {
                true => self.last_statement(id),
                false => self.plan(id).and_then(|_| {
                    self.each_row(&mut self.filled(id)?, false, &mut |_, _, _| Ok(true)).map(drop)
                }),
            };
            outcome.map_err(|error| self.locate(error, format_args!(" statement {}", id + 1)))?;
        }
        Ok(())
    }

    fn last_statement(&mut self, id: SqlId) -> Result<()> {
        let (program, arena) = (self.program, self.arena);
        if self.plan(id)? {
            let columns = self.plans[id].as_ref().and_then(|it| it.statement.columns());
            check_columns(self.host.environment().catalog(), program, columns)
                .inspect_err(|_| self.plans[id] = None)?;
        }
        if !program.routine.returns_set
            && !program.result.is_composite()
            && let Some(value) = self.compute(id, arena)?
        {
            self.result = self.convert(value, program.result, Typmod::NONE, arena)?;
            return Ok(());
        }
        let mut ready = self.filled(id)?;
        let columns = columns_of(&*ready.statement);
        let shape = (!is_whole(program, columns))
            .then(|| program.shape.unwrap_or_else(|| shape_of(columns)));
        if program.routine.returns_set {
            let rows = self.each_row(&mut ready, false, &mut |run, row, arena| {
                let value = run.coerced(shape, row, arena)?;
                run.add_result(value).map(|()| true)
            });
            return rows.map(drop);
        }
        let (_, mut rows) = self.first_rows(&mut ready, 1)?;
        if !rows.is_empty() {
            self.result = self.coerced(
                shape,
                &Typed::row(columns_of(&*ready.statement), rows.get(0, arena)?),
                arena,
            )?;
        }
        Ok(())
    }

    /// The result for a row, whose values are the fields of `shape` if there is one.
    fn coerced<'v>(
        &mut self,
        shape: Option<Shape>,
        row: &[Typed<'v>],
        arena: &'v Bump,
    ) -> Result<Datum<'v>> {
        match (shape, self.program.shape) {
            (Some(shape), _) => self.result_of_row(shape, row, arena),
            (_, Some(shape)) if row[0].ty != shape.composite_type() && !row[0].datum.is_null() => {
                let fields = row[0].fields();
                if fields.len() != shape.fields().count() {
                    return Err(super::loops::mismatch(
                        "function return row and query-specified return row do not match",
                    ));
                }
                self.result_of_row(shape, &fields, arena)
            }
            _ => self.convert(row[0], self.program.result, Typmod::NONE, arena),
        }
    }
}
