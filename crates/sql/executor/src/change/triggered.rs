//! Updating and deleting a row of a table that has triggers, or of a view.

use super::firing::{Deed, RowTriggers};
use super::{Run, lock_for};
use crate::execution::Scope;
use crate::table::{OldRow, RowVersion};
use crate::{Host, Pooled};
use std::borrow::Cow;
use unlatch_catalog::Operation;
use unlatch_engine::{Cursor, Newest, RowId, RowLock, Version};
use unlatch_planner::Assignments;
use unlatch_types::{Datum, Result};

impl<'p> Run<'p, '_> {
    /// The old row of a view, from the values that it starts a joined row with.
    #[cold]
    pub(super) fn row_of_view<'a>(
        &self,
        joined: &[Datum],
        scope: &Scope<'a>,
    ) -> Result<OldRow<'a>> {
        let (layout, mut bytes) = (&self.change.table.layout, Vec::new());
        layout.encode(&joined[..layout.column_count()], &mut bytes)?;
        let at = RowVersion { id: RowId(0), version: Version::FROZEN };
        Ok(OldRow {
            at,
            bytes: scope.arena.alloc_slice_copy(&bytes),
            snapshot: scope.inputs.snapshot()?,
        })
    }

    /// Locks a row for its BEFORE triggers, which must not run for a version that is then passed
    /// over. False if it is no longer the newest, or is locked by another.
    pub(super) fn try_hold(&self, old: OldRow, mode: RowLock, host: &mut dyn Host) -> Result<bool> {
        let (table, mut cursor) = (&self.change.table, Pooled::<Cursor>::default());
        if table.is_view() {
            return Ok(true);
        }
        let newest = host.storage().lock_row(
            table.tree,
            &old.at.id.to_key(),
            mode,
            old.snapshot,
            &mut cursor,
        )?;
        Ok(
            matches!(newest, Newest::Committed(it) | Newest::Own(it) if it.version == old.at.version),
        )
    }

    /// As [`try_modify`](Self::try_modify). A change that a trigger cancels counts as made.
    #[inline(never)]
    pub(super) fn try_with_triggers(
        &mut self,
        triggers: RowTriggers<'p>,
        (old, joined): (OldRow, &[Datum]),
        assignments: Option<&Assignments>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let deed = assignments.map_or(Deed::DELETE, |it| Deed::of(Operation::Update, &it.columns));
        if triggers.has_before(deed.operation)
            && !self.try_hold(old, lock_for(assignments), host)?
        {
            return Ok(false);
        }
        let table = &self.change.table;
        let Some(assignments) = assignments else {
            if triggers.before(deed, Some(old), None, scope, host)?.is_none() {
                return Ok(true);
            }
            self.writer.is_quiet = true;
            let is_deleted = table.is_view() || self.writer.delete(old, scope, host)?;
            return self.conclude(is_deleted, (triggers, deed), (old, joined), scope, host);
        };
        let values = self.subject(Some(old), joined).assigned(assignments, scope, host)?;
        let proposed = self.whole_row(old, (&assignments.columns, values), scope, host)?;
        let Some(row) = triggers.before(deed, Some(old), Some(proposed), scope, host)? else {
            return Ok(true);
        };
        if table.is_view() {
            self.writer.pretend(row)?;
            return self.conclude(true, (triggers, deed), (old, joined), scope, host);
        }
        let is_changed = |&at: &usize| {
            !row[at].is_identical(proposed[at]) && !table.definition.columns[at].is_generated
        };
        let is_assigned = |at: &usize| assignments.columns.contains(at);
        let mut written = Cow::Borrowed(assignments);
        if (0..row.len()).any(|at| is_changed(&at) && !is_assigned(&at)) {
            let columns =
                Vec::from_iter((0..row.len()).filter(|at| is_changed(at) || is_assigned(at)));
            written = triggers.triggers.assignments_to(&table.definition, &columns);
        }
        if let Some(is_moved) = self.try_move_if_astray((old, row), joined, scope, host)? {
            return Ok(is_moved);
        }
        let values = scope.arena.alloc_slice_fill_iter(written.columns.iter().map(|&at| row[at]));
        self.writer.is_quiet = true;
        let is_updated = self.writer.update(old, &written, values, scope, host)?;
        self.conclude(is_updated, (triggers, deed), (old, joined), scope, host)
    }

    fn conclude(
        &mut self,
        is_changed: bool,
        (triggers, deed): (RowTriggers<'p>, Deed),
        (old, joined): (OldRow, &[Datum]),
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        self.writer.is_quiet = false;
        if is_changed {
            let new = (deed.operation == Operation::Update).then_some(old.at.id);
            triggers.after(deed, (Some(old), new), &mut self.writer, scope, host)?;
            self.report(Some(old), new, joined, scope, host)?;
        }
        Ok(is_changed)
    }
}
