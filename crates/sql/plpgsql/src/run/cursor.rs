//! OPEN, FETCH and MOVE. A variable holds the name of one of the connection's cursors.

use super::Run;
use super::query::columns_of;
use super::value::{Typed, null_value, shape_of};
use crate::tree::*;
use unlatch_binder::Movement;
use unlatch_executor::{Pooled, RowSpool};
use unlatch_types::{Bump, Datum, Result};

impl Run<'_, '_> {
    pub(super) fn cursor_name(&self, cursor: Slot) -> Result<String> {
        match self.values[cursor].get() {
            Datum::Null => Err(null_value(format!(
                "cursor variable \"{}\" is null",
                self.program.variables[cursor].name
            ))),
            name => Ok(name.as_str().to_owned()),
        }
    }

    /// Returns the cursor's name.
    pub(super) fn open(&mut self, cursor: Slot, opening: &Opening) -> Result<String> {
        let (name, arena) = (self.cursor_name(cursor).ok(), Pooled::<Bump>::default());
        if name.is_none() {
            self.program.variables[cursor].check_assignable()?;
        }
        for &(slot, value) in &opening.arguments {
            self.assign_expression(&Target { slot, field: None }, value)?;
        }
        let mut ready = self.ready(&opening.query, &arena)?;
        let name = self.running(&mut ready, |run, it| {
            run.host.open_cursor(name.as_deref(), &*it.statement, &mut it.execution)
        })?;
        self.values[cursor].set(Datum::text(&name));
        Ok(name)
    }

    pub(super) fn fetch(
        &mut self,
        cursor: Slot,
        direction: Direction,
        count: Option<Expression>,
        into: &[Target],
    ) -> Result<()> {
        let name = self.cursor_name(cursor)?;
        let count = count
            .map_or(Ok(1), |count| self.integer(count, "relative or absolute cursor position"))?;
        let movement = match direction {
            Direction::Forward => Movement::Over(count),
            Direction::Backward => Movement::Over(-count),
            Direction::Absolute => Movement::Absolute(count),
            Direction::Relative => Movement::Relative(count),
            Direction::All(sign) => Movement::Over(sign * i64::MAX),
            Direction::Last => Movement::Absolute(-1),
        };
        let (mut rows, arena) = (Pooled::<RowSpool>::default(), Pooled::<Bump>::default());
        let (moved, query) =
            self.host.fetch_rows(&name, movement, (!into.is_empty()).then_some(&mut rows))?;
        if !into.is_empty() {
            let row = Typed::row(
                columns_of(&*query),
                if rows.is_empty() { &[] } else { rows.get(0, &arena)? },
            );
            self.assign_row(into, &row, || shape_of(columns_of(&*query)), &arena)?;
        }
        self.count(moved);
        Ok(())
    }
}
