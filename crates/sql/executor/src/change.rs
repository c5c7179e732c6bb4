//! INSERT, UPDATE and DELETE.
//!
//! A row is changed if the version that the snapshot saw is still its newest. If not, the
//! statement waits for whoever is changing it. Should that transaction commit, READ COMMITTED
//! checks the conditions again on the new version and goes on from there; REPEATABLE READ fails.

use crate::execution::Scope;
use crate::node::{self, Pace};
use crate::table::{self, OldRow, Reader, RowVersion, Writer};
use crate::{Batch, Host, Pooled, copy};
use unlatch_engine::{Cursor, Newest, Snapshot};
use unlatch_planner::{Action, Assignments, Change, Node, RowExprs, Target};
use unlatch_types::{Result, SqlError, SqlState};

/// Takes one row of RETURNING.
pub type Emit<'a> = &'a mut dyn FnMut(Batch<'_>, &mut dyn Host) -> Result<()>;

/// Makes the change, and counts the rows.
pub fn run(change: &Change, scope: &Scope, host: &mut dyn Host, emit: Emit) -> Result<u64> {
    let snapshot = *scope.inputs.snapshot()?;
    let mut run = Run { change, writer: Writer::new(&change.table, snapshot), emit };
    match &change.action {
        Action::Insert(rows) => run.insert(rows, scope, host),
        Action::Copy(plan) => copy::run(plan, &change.table, run.writer, scope, host),
        Action::Update(target, assignments) => run.modify(target, Some(assignments), scope, host),
        Action::Delete(target) => run.modify(target, None, scope, host),
    }
}

struct Run<'p, 'e> {
    change: &'p Change,
    writer: Writer<'p>,
    emit: Emit<'e>,
}

/// A version of a row, and a snapshot that sees its out-of-line values.
struct Candidate<'a> {
    at: RowVersion,
    bytes: &'a [u8],
    snapshot: Snapshot,
}

impl Run<'_, '_> {
    fn insert(&mut self, rows: &Node, scope: &Scope, host: &mut dyn Host) -> Result<u64> {
        let width = self.change.table.layout.column_count();
        node::drain_all(rows, scope, host, |batch, scope, host| {
            let values = scope.arena.alloc_slice_fill_default(width);
            for row in 0..batch.rows {
                for (column, value) in values.iter_mut().enumerate() {
                    *value = batch.value(row, column);
                }
                self.writer.insert(values, scope.arena, host)?;
                self.return_written(scope.inputs.snapshot()?, scope, host)?;
            }
            Ok(())
        })
    }

    /// Updates the target's rows, or without assignments deletes them.
    fn modify(
        &mut self,
        target: &Target,
        assignments: Option<&Assignments>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<u64> {
        let (mut pace, mut changed, snapshot) = (Pace::start(), 0, *scope.inputs.snapshot()?);
        let mut reader = Reader::open(&target.scan, &Scope { arena: &pace.arena, ..*scope }, host)?;
        reader.keep_versions();
        loop {
            let scope = Scope { arena: &pace.arena, ..*scope };
            let Some(found) = reader.next(&target.scan, pace.rows, &scope, host)? else {
                return Ok(changed);
            };
            for (&bytes, &at) in found.rows.iter().zip(found.versions) {
                let mut candidate = Some(Candidate { at, bytes, snapshot });
                while let Some(row) = candidate {
                    if self.try_modify(&row, assignments, &scope, host)? {
                        changed += 1;
                        break;
                    }
                    candidate = self.catch_up(row, &target.recheck, &scope, host)?;
                }
                host.storage().leave_row_queue();
            }
            pace.end_batch(host)?;
        }
    }

    fn try_modify(
        &mut self,
        row: &Candidate,
        assignments: Option<&Assignments>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let old = OldRow { at: row.at, bytes: row.bytes, snapshot: &row.snapshot };
        let Some(assignments) = assignments else {
            let is_deleted = self.writer.delete(old, scope.arena, host)?;
            if is_deleted && let Some(returning) = &self.change.returning {
                let values =
                    evaluate(self.change, &returning.values, old.bytes, old.snapshot, scope, host)?;
                (self.emit)(values, host)?;
            }
            return Ok(is_deleted);
        };
        let new = evaluate(self.change, &assignments.values, old.bytes, old.snapshot, scope, host)?;
        let values = scope.arena.alloc_slice_fill_iter(new.columns.iter().map(|column| column[0]));
        let is_updated = self.writer.update(old, assignments, values, scope.arena, host)?;
        if is_updated {
            self.return_written(old.snapshot, scope, host)?;
        }
        Ok(is_updated)
    }

    #[inline]
    fn return_written(
        &mut self,
        seen: &Snapshot,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let Some(returning) = &self.change.returning else { return Ok(()) };
        let (row, snapshot) = (self.writer.written(), host.storage().renew(seen));
        (self.emit)(evaluate(self.change, &returning.values, row, &snapshot, scope, host)?, host)
    }

    /// The version to try next, after `row` proved not to be the newest, or `None` to skip the row.
    fn catch_up<'a>(
        &self,
        row: Candidate<'a>,
        recheck: &RowExprs,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Candidate<'a>>> {
        let (table, id) = (&self.change.table, row.at.id);
        let (mut cursor, mut snapshot) = (Pooled::<Cursor>::default(), *scope.inputs.snapshot()?);
        let keeps_snapshot = host.keeps_snapshot();
        let mut newest = loop {
            match host.storage().newest(table.tree, &id.to_key(), &snapshot, &mut cursor)? {
                Newest::Blocked(blocker) => host.wait_for(blocker)?,
                Newest::Committed(entry) if entry.version == row.at.version => {
                    return Ok(Some(row));
                }
                Newest::Committed(_) if keeps_snapshot => return Err(conflict("update")),
                Newest::Committed(entry) => break entry,
                Newest::Deleted { own: false } if keeps_snapshot => return Err(conflict("delete")),
                Newest::Deleted { .. } | Newest::Own(_) => return Ok(None),
            }
        };
        if table::has_values_out_of_line(table, newest.value) {
            // Only a later snapshot sees those values, and it may see a later version still.
            snapshot = host.storage().snapshot();
            let seen = host.storage().get(table.tree, &id.to_key(), &snapshot, &mut cursor)?;
            let Some(seen) = seen else { return Ok(None) };
            newest = seen;
        }
        let bytes = &*scope.arena.alloc_slice_copy(newest.value);
        let input = table::decode(table, &recheck.columns, &[bytes], &snapshot, scope.arena, host)?;
        let passes = !scope.matching(&recheck.values, input, host)?.is_empty();
        let at = RowVersion { id, version: newest.version };
        Ok(passes.then_some(Candidate { at, bytes, snapshot }))
    }
}

/// The expressions' values for one stored row.
#[inline]
fn evaluate<'a>(
    change: &Change,
    exprs: &'a RowExprs,
    row: &'a [u8],
    snapshot: &Snapshot,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Batch<'a>> {
    let input = table::decode(&change.table, &exprs.columns, &[row], snapshot, scope.arena, host)?;
    scope.project(&exprs.values, input, host)
}

fn conflict(kind: &str) -> SqlError {
    let message = format!("could not serialize access due to concurrent {kind}");
    SqlError::new(SqlState::SERIALIZATION_FAILURE, message)
}
