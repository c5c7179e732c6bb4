//! Loops.

use super::query::columns_of;
use super::value::{Typed, null_value, shape_of};
use super::{Flow, Run};
use crate::tree::*;
use unlatch_binder::Movement;
use unlatch_executor::Pooled;
use unlatch_types::{Array, ArrayBuilder, Bump, Datum, Record, Result, SqlError, SqlState};

/// How many rounds pass between two looks for a cancel.
const ROUNDS_PER_INTERRUPT_CHECK: u64 = 16;

/// A loop that is running.
struct Rounds<'s> {
    label: NameId,
    body: &'s [Statement],
    count: u64,
    /// Where it leads once it is over.
    flow: Flow,
}

impl Run<'_, '_> {
    pub(super) fn repeat(
        &mut self,
        label: NameId,
        iteration: &Iteration,
        body: &[Statement],
    ) -> Result<Flow> {
        let rounds = &mut Rounds { label, body, count: 0, flow: Flow::Next };
        match iteration {
            Iteration::Forever => while self.round(rounds)? {},
            Iteration::While(condition) => while self.holds(*condition)? && self.round(rounds)? {},
            &Iteration::Range { slot, first, last, step, is_reversed } => {
                let mut next = self.integer(first, "lower bound of FOR loop")?;
                let last = self.integer(last, "upper bound of FOR loop")?;
                let step = step.map_or(Ok(1), |step| self.integer(step, "BY value of FOR loop"))?;
                if step <= 0 {
                    return Err(SqlError::invalid_parameter(
                        "BY value of FOR loop must be greater than zero",
                    ));
                }
                let sign = if is_reversed { -1 } else { 1 };
                while sign * next <= sign * last {
                    self.values[slot].set(Datum::Int(next));
                    if !self.round(rounds)? {
                        break;
                    }
                    next += sign * step;
                }
            }
            Iteration::Rows(targets, query) => self.over_rows(targets, query, rounds)?,
            Iteration::Cursor { row, cursor, opening } => {
                self.over_cursor(*row, *cursor, opening, rounds)?
            }
            Iteration::Elements { targets, slice, array } => {
                self.over_elements(targets, *slice, *array, rounds)?
            }
        }
        if !matches!(iteration, Iteration::Forever | Iteration::While(_)) {
            self.set_found(rounds.count > 0);
        }
        Ok(rounds.flow)
    }

    /// Runs the body once, and tells whether the loop goes on.
    #[inline]
    fn round(&mut self, rounds: &mut Rounds<'_>) -> Result<bool> {
        rounds.count += 1;
        if rounds.count.is_multiple_of(ROUNDS_PER_INTERRUPT_CHECK) {
            self.host.check_interrupts()?;
        }
        match self.statements(rounds.body)? {
            Flow::Next => return Ok(true),
            Flow::Continue(label) if label == rounds.label => return Ok(true),
            Flow::Exit(label) if label == rounds.label => {}
            flow => rounds.flow = flow,
        }
        Ok(false)
    }

    /// A query cannot outlive its transaction, so it is read at once if the body may end that.
    fn may_end_transaction(&mut self) -> bool {
        self.program.may_end_transaction && self.host.runtime().may_end_transaction
    }

    fn over_rows(
        &mut self,
        targets: &[Target],
        query: &Query,
        rounds: &mut Rounds<'_>,
    ) -> Result<()> {
        let arena = Pooled::<Bump>::default();
        let (mut ready, at_once) = (self.ready(query, &arena)?, self.may_end_transaction());
        let (statement, shape) = (ready.statement.clone(), self.shape_for(targets, &ready));
        if statement.columns().is_none() {
            return Err(no_rows());
        }
        let shape = || shape.unwrap_or_else(|| shape_of(columns_of(&*statement)));
        self.each_row(&mut ready, at_once, &mut |run, row, arena| {
            run.assign_row(targets, row, shape, arena)?;
            run.round(rounds)
        })?;
        match rounds.count {
            0 => self.assign_row(targets, &Typed::row(columns_of(&*statement), &[]), shape, &arena),
            _ => Ok(()),
        }
    }

    fn over_cursor(
        &mut self,
        row: Slot,
        cursor: Slot,
        opening: &Opening,
        rounds: &mut Rounds<'_>,
    ) -> Result<()> {
        let was_unnamed = self.values[cursor].get().is_null();
        let (name, mut shape) = (self.open(cursor, opening)?, None);
        let (at_once, target) = (self.may_end_transaction(), [Target { slot: row, field: None }]);
        let (mut rows, mut arena) = (Pooled::default(), Pooled::<Bump>::default());
        'fetching: loop {
            let movement = Movement::Over(if at_once { i64::MAX } else { 1 });
            let (count, query) = self.host.fetch_rows(&name, movement, Some(&mut rows))?;
            if at_once {
                self.host.close_named_cursor(&name)?;
            }
            for index in 0..rows.len() {
                arena.reset();
                let values = Typed::row(columns_of(&*query), rows.get(index, &arena)?);
                self.assign_row(
                    &target,
                    &values,
                    || *shape.get_or_insert_with(|| shape_of(columns_of(&*query))),
                    &arena,
                )?;
                if !self.round(rounds)? {
                    break 'fetching;
                }
            }
            if at_once || count == 0 {
                break;
            }
            rows.clear();
        }
        if was_unnamed {
            self.values[cursor].set(Datum::Null);
        }
        if at_once { Ok(()) } else { self.host.close_named_cursor(&name) }
    }

    fn over_elements(
        &mut self,
        targets: &[Target],
        slice: usize,
        array: Expression,
        rounds: &mut Rounds<'_>,
    ) -> Result<()> {
        let (whole, mut arena) = (Pooled::<Bump>::default(), Pooled::<Bump>::default());
        let Typed { datum, ty, typmod } = self.evaluate(array, &whole)?;
        let array = self.array_to_slice(Typed { datum, ty, typmod }, slice, &targets[0])?;
        let dimensions = array.dimensions();
        let inner = &dimensions[dimensions.len() - slice..];
        let width: usize = inner.iter().map(|it| it.length as usize).product();
        for start in (0..array.len()).step_by(width) {
            arena.reset();
            let mut value = Typed { datum: array.get(start), ty: array.element_type(), typmod };
            if slice > 0 {
                let mut part = ArrayBuilder::new(value.ty);
                part.extend((start..start + width).map(|at| array.get(at)))?;
                (value.datum, value.ty) = (part.finish_as(inner, &arena)?, ty.base());
            }
            match targets {
                [only] => self.assign(only, value, &arena)?,
                _ if value.datum.is_null() => {
                    targets.iter().try_for_each(|it| self.assign(it, Typed::NULL, &arena))?
                }
                _ if value.ty.is_composite() => {
                    self.assign_row(
                        targets,
                        &value.fields(),
                        || Record::read(value.ty, value.datum).shape(),
                        &arena,
                    )?;
                }
                _ => return Err(mismatch("cannot assign non-composite value to a row variable")),
            }
            if !self.round(rounds)? {
                break;
            }
        }
        Ok(())
    }

    fn array_to_slice<'v>(
        &self,
        value: Typed<'v>,
        slice: usize,
        target: &Target,
    ) -> Result<Array<'v>> {
        if value.datum.is_null() {
            return Err(null_value("FOREACH expression must not be null"));
        }
        if value.ty.element().is_none() {
            return Err(mismatch(format!(
                "FOREACH expression must yield an array, not type {}",
                value.ty
            )));
        }
        let array = Array::read(value.ty, value.datum);
        let dimensions = array.dimensions().len();
        if slice > dimensions {
            let message =
                format!("slice dimension ({slice}) is out of the valid range 0..{dimensions}");
            return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
        }
        match (slice > 0, self.program.variables[target.slot].ty.element().is_some()) {
            (true, false) if target.field.is_none() => {
                Err(mismatch("FOREACH ... SLICE loop variable must be of an array type"))
            }
            (false, true) => Err(mismatch("FOREACH loop variable must not be of an array type")),
            _ => Ok(array),
        }
    }
}

pub fn mismatch(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

fn no_rows() -> SqlError {
    SqlError::new(
        SqlState::INVALID_CURSOR_DEFINITION,
        "cannot open a statement that returns no rows as a cursor",
    )
}
