//! INSERT ON CONFLICT.

use super::Run;
use super::firing::Deed;
use crate::execution::Scope;
use crate::table::{self, Clash, Insertion, OldRow, RowVersion};
use crate::{Host, Pooled};
use unlatch_engine::{Cursor, Newest, RowLock};
use unlatch_planner::{Assignments, ChangeExprs, OnConflict};
use unlatch_types::{Datum, Result, SqlError, SqlState};

impl Run<'_, '_> {
    /// Whenever it has waited, or another has come first, it starts again: the row that was in the
    /// way may no longer be.
    pub(super) fn upsert(
        &mut self,
        values: &[Datum],
        plan: &OnConflict,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (triggers, mut values) = (self.triggers(), values);
        if let Some(triggers) = triggers {
            let Some(row) = triggers.before(Deed::INSERT, None, Some(values), scope, host)? else {
                return Ok(());
            };
            values = row;
        }
        let values = table::generated::complete(&self.change.table, values, scope, host)?;
        loop {
            self.writer.is_quiet = triggers.is_some();
            let is_done =
                match self.writer.insert_unless_taken(values, &plan.arbiters, scope, host)? {
                    Insertion::Done(id) => {
                        if let Some(triggers) = triggers {
                            triggers.after(
                                Deed::INSERT,
                                (None, Some(id)),
                                &mut self.writer,
                                scope,
                                host,
                            )?;
                        }
                        self.report(None, Some(id), values, scope, host).map(|()| true)?
                    }
                    Insertion::Overtaken => false,
                    Insertion::Taken(clash) => match &plan.update {
                        Some(update) => self.update_instead(&clash, values, update, scope, host)?,
                        None => self.do_nothing(&clash, scope, host)?,
                    },
                };
            if is_done {
                self.writer.is_quiet = false;
                host.storage().leave_row_queue();
                return Ok(());
            }
            host.check_interrupts()?;
        }
    }

    /// REPEATABLE READ may not act on a row that its snapshot does not see.
    fn do_nothing(&mut self, clash: &Clash, scope: &Scope, host: &mut dyn Host) -> Result<bool> {
        if !host.keeps_snapshot() {
            return Ok(true);
        }
        let (table, snapshot) = (&self.change.table, scope.inputs.snapshot()?);
        let mut cursor = Pooled::<Cursor>::default();
        match host.storage().newest(table.tree, &clash.id.to_key(), snapshot, &mut cursor)? {
            Newest::Blocked(blocker) => host.wait_for(blocker).map(|()| false),
            Newest::Deleted { .. } => Ok(false),
            Newest::Own(_) => Ok(true),
            Newest::Committed(newest) => {
                match table::fetch(table, clash.id, snapshot, scope.arena, host)? {
                    Some(seen) if seen.at.version == newest.version => Ok(true),
                    _ => Err(table::serialization_failure("update")),
                }
            }
        }
    }

    fn update_instead(
        &mut self,
        clash: &Clash,
        proposed: &[Datum],
        (assignments, conditions): &(Assignments, ChangeExprs),
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let Some(old) = self.row_in_the_way(clash, scope, host)? else { return Ok(false) };
        let (table, key) = (&self.change.table, clash.id.to_key());
        let mode = if assignments.keys.is_empty() { RowLock::NoKeyUpdate } else { RowLock::Update };
        let passes = self.subject(Some(old), proposed).meets(conditions, scope, host)?;
        if passes
            && mode == RowLock::NoKeyUpdate
            && self.try_modify(old, proposed, Some(assignments), scope, host)?
        {
            return Ok(true);
        }
        // The row is locked even if it is not updated.
        let mut cursor = Pooled::<Cursor>::default();
        match host.storage().lock_row(table.tree, &key, mode, old.snapshot, &mut cursor)? {
            Newest::Blocked(blocker) => host.wait_for(blocker).map(|()| false),
            Newest::Committed(locked) | Newest::Own(locked) if locked.version == old.at.version => {
                Ok(!passes || self.try_modify(old, proposed, Some(assignments), scope, host)?)
            }
            _ => Ok(false),
        }
    }

    /// The newest version of the row, unless it has to be looked for again.
    fn row_in_the_way<'a>(
        &mut self,
        clash: &Clash,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<OldRow<'a>>> {
        let (table, snapshot, id) = (&self.change.table, scope.inputs.snapshot()?, clash.id);
        let mut cursor = Pooled::<Cursor>::default();
        let (at, is_own) =
            match host.storage().newest(table.tree, &id.to_key(), snapshot, &mut cursor)? {
                Newest::Blocked(blocker) => return host.wait_for(blocker).map(|()| None),
                Newest::Deleted { .. } => return Ok(None),
                Newest::Own(entry) => (RowVersion { id, version: entry.version }, true),
                Newest::Committed(entry) => (RowVersion { id, version: entry.version }, false),
            };
        let row = match table::fetch(table, id, snapshot, scope.arena, host)? {
            Some(seen) if seen.at.version == at.version => Some(seen),
            _ if is_own => return Err(affected_twice()),
            _ if host.keeps_snapshot() => return Err(table::serialization_failure("update")),
            _ => table::fetch_latest(table, id, scope.arena, host)?,
        };
        match row {
            Some(row) if self.writer.still_clashes(row, clash, scope, host)? => Ok(Some(row)),
            _ => Ok(None),
        }
    }
}

fn affected_twice() -> SqlError {
    let message = "ON CONFLICT DO UPDATE command cannot affect row a second time";
    SqlError::new(SqlState::CARDINALITY_VIOLATION, message).with_hint(
        "Ensure that no rows proposed for insertion within the same command have duplicate \
         constrained values.",
    )
}
