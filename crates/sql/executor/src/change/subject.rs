//! Evaluates expressions over the row that is being changed.

use super::row_of;
use crate::batch::{collect, single};
use crate::execution::Scope;
use crate::table::{self, OldRow};
use crate::{Batch, Host};
use unlatch_binder::Field;
use unlatch_engine::{RowId, Snapshot};
use unlatch_planner::{Assignments, ChangeExprs, StoredTable};
use unlatch_types::{Bump, Datum, Result};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub table: &'a StoredTable,
    pub old: Option<OldRow<'a>>,
    /// As it was written, with a snapshot that sees it.
    pub new: Option<(RowId, &'a [u8], &'a Snapshot)>,
    pub joined: &'a [Datum<'a>],
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn field(&self, field: Field, arena: &'a Bump, host: &mut dyn Host) -> Result<Datum<'a>> {
        let table = self.table;
        match (field, self.old, self.new) {
            (Field::Target(column) | Field::New(column), _, Some((id, bytes, snapshot))) => {
                if column < table.layout.column_count() {
                    return table::stored_value(table, bytes, column, snapshot, arena, host);
                }
                if table.is_view() {
                    return Ok(Datum::Int(0));
                }
                let row = table::fetch(table, id, snapshot, arena, host)?;
                row.map_or(Ok(Datum::Null), |row| row.value(table, column, arena, host))
            }
            (Field::Target(column) | Field::Old(column), Some(old), _) => {
                old.value(table, column, arena, host)
            }
            (Field::Joined(position), ..) => {
                Ok(self.joined.get(position).copied().unwrap_or_default())
            }
            (Field::Locker, None, _) => Ok(Datum::Int(0)),
            (Field::Locker, ..) => {
                Ok(Datum::Int((host.transaction_number(true)?.unwrap_or(0) as u32).into()))
            }
            (Field::Action, None, _) => Ok(Datum::text("INSERT")),
            (Field::Action, _, None) => Ok(Datum::text("DELETE")),
            (Field::Action, ..) => Ok(Datum::text("UPDATE")),
            _ => Ok(Datum::Null),
        }
    }

    #[inline]
    fn input(&self, fields: &[Field], arena: &'a Bump, host: &mut dyn Host) -> Result<Batch<'a>> {
        let column = |at: usize| Ok(single(self.field(fields[at], arena, host)?, arena));
        Ok(Batch { columns: collect(arena, fields.len(), column)?, rows: 1 })
    }

    #[inline]
    pub fn evaluate(
        &self,
        exprs: &'a ChangeExprs,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Batch<'a>> {
        scope.project(&exprs.values, self.input(&exprs.fields, scope.arena, host)?, host)
    }

    #[inline]
    pub fn assigned(
        &self,
        Assignments { shared, values, .. }: &'a Assignments,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [Datum<'a>]> {
        let mut input = self.input(&values.fields, scope.arena, host)?;
        if !shared.is_empty() {
            let columns = [input.columns, scope.project(shared, input, host)?.columns].concat();
            input.columns = scope.arena.alloc_slice_copy(&columns);
        }
        Ok(row_of(scope.project(&values.values, input, host)?, 0, values.values.len(), scope))
    }

    pub fn meets(
        &self,
        conditions: &'a ChangeExprs,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let input = self.input(&conditions.fields, scope.arena, host)?;
        Ok(!scope.matching(&conditions.values, input, host)?.is_empty())
    }

    /// Whether it meets the conditions that an `earlier` version met. Those whose columns have not
    /// changed are not asked again, since a subquery that locks rows would not repeat its answer.
    #[cold]
    pub fn still_meets(
        &self,
        conditions: &'a [ChangeExprs],
        earlier: OldRow<'a>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let before = Self { old: Some(earlier), ..*self };
        for condition in conditions {
            let mut has_changed = false;
            for &field in &condition.fields {
                has_changed |= self.field(field, scope.arena, host)?
                    != before.field(field, scope.arena, host)?;
            }
            if has_changed && !self.meets(condition, scope, host)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
