//! INSERT, UPDATE, DELETE and MERGE.
//!
//! A row is changed if the version that the snapshot saw is still its newest. If not, the
//! statement waits for whoever is changing it. Should that transaction commit, READ COMMITTED
//! checks the conditions again on the new version and goes on from there; REPEATABLE READ fails.

mod firing;
mod merge;
mod routing;
mod subject;
mod triggered;
mod upsert;

pub use firing::{RowTriggers, fire_on_truncation};
pub use routing::place;

use crate::execution::Scope;
use crate::node::{self, Pace};
use crate::table::{self, Lookup, Newer, OldRow, Reader, Writer};
use crate::{Batch, Host, copy};
use subject::Subject;
use unlatch_engine::{RowId, RowLock};
use unlatch_planner::{Action, Assignments, Change, Node, Scan, Target, TargetRows};
use unlatch_types::{Datum, Result};

/// Takes one row of RETURNING.
pub type Emit<'a> = &'a mut dyn FnMut(Batch<'_>, &mut dyn Host) -> Result<()>;

/// Makes the change, and counts the rows.
pub fn run(change: &Change, scope: &Scope, host: &mut dyn Host, emit: Emit) -> Result<u64> {
    let writer = Writer::new(&change.table, *scope.inputs.snapshot()?);
    let mut run = Run { root: change, change, writer, emit, changed: 0 };
    if let Some(triggers) = &change.triggers {
        firing::before_statement(change.table.definition.oid, triggers, scope, host)?;
    }
    match &change.action {
        Action::Copy(plan) => {
            copy::run(plan, change, run.writer, scope, host).map(|rows| run.changed = rows)
        }
        Action::Insert(rows, _) => run.insert(rows, scope, host),
        Action::Update(target, assignments) => run.modify(target, Some(assignments), scope, host),
        Action::Delete(target) => run.modify(target, None, scope, host),
        Action::Merge(merge) => run.merge(merge, scope, host),
    }?;
    if let Some(triggers) = &change.triggers {
        firing::after_statement(change.table.definition.oid, triggers, scope, host)?;
    }
    Ok(run.changed)
}

struct Run<'p, 'e> {
    root: &'p Change,
    /// For the table that the current row is in: the root, or one of its members.
    change: &'p Change,
    writer: Writer<'p>,
    emit: Emit<'e>,
    changed: u64,
}

#[inline]
fn row_of<'a>(batch: Batch<'a>, row: usize, width: usize, scope: &Scope<'a>) -> &'a [Datum<'a>] {
    scope.arena.alloc_slice_fill_with(width, |column| batch.value(row, column))
}

/// The lock that a change amounts to, unless it changes a key.
fn lock_for(assignments: Option<&Assignments>) -> RowLock {
    if assignments.is_some() { RowLock::NoKeyUpdate } else { RowLock::Update }
}

impl<'p> Run<'p, '_> {
    #[inline]
    fn subject<'a>(&self, old: Option<OldRow<'a>>, joined: &'a [Datum<'a>]) -> Subject<'a>
    where
        'p: 'a,
    {
        Subject { table: &self.change.table, old, new: None, joined }
    }

    fn insert(&mut self, rows: &Node, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        let width = self.root.table.layout.column_count();
        let inserted = node::drain_all(rows, scope, host, |batch, scope, host| {
            for row in 0..batch.rows {
                let values =
                    self.turn_to_place_of(row_of(batch, row, width, scope), scope, host)?;
                match &self.change.action {
                    Action::Insert(_, Some(on_conflict)) if !self.change.table.is_view() => {
                        self.upsert(values, on_conflict, scope, host)?
                    }
                    _ => self.insert_row(values, &[], scope, host)?,
                }
            }
            Ok(())
        });
        inserted.map(drop)
    }

    #[inline]
    fn insert_row(
        &mut self,
        values: &[Datum],
        joined: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        match self.write_new(values, scope, host)? {
            Some(id) => self.report(None, Some(id), joined, scope, host),
            None => Ok(()),
        }
    }

    #[inline]
    fn triggers(&self) -> Option<RowTriggers<'p>> {
        RowTriggers::of(self.root, self.change)
    }

    /// `None` if a trigger cancels it.
    #[inline(always)]
    fn write_new(
        &mut self,
        values: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Option<RowId>> {
        match self.triggers() {
            Some(triggers) => triggers.insert(values, &mut self.writer, scope, host),
            None => self.writer.insert(values, scope, host).map(Some),
        }
    }

    /// Updates the target's rows, or without assignments deletes them.
    fn modify(
        &mut self,
        target: &Target,
        assignments: Option<&Assignments>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        match &target.rows {
            TargetRows::Scan(scan) => self.modify_scanned(scan, target, assignments, scope, host),
            TargetRows::Join(rows) => {
                self.for_joined(rows, scope, host, &mut |run, old, joined, scope, host| {
                    let (target, assignments) = match &run.change.action {
                        Action::Update(target, assignments) => (target, Some(assignments)),
                        Action::Delete(target) => (target, None),
                        _ => (target, assignments),
                    };
                    old.map_or(Ok(()), |old| {
                        run.modify_row(old, joined, target, assignments, scope, host)
                    })
                })
            }
        }
    }

    #[inline]
    fn modify_scanned(
        &mut self,
        scan: &Scan,
        target: &Target,
        assignments: Option<&Assignments>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (mut pace, snapshot) = (Pace::start(), scope.inputs.snapshot()?);
        let first = Scope { arena: &pace.arena, ..*scope };
        let mut reader = match table::look_up(scan, &first, host)? {
            Lookup::Unsuited => Reader::open(scan, &first, host)?,
            Lookup::Nothing => return Ok(()),
            Lookup::Row(bytes, at) => {
                let old = OldRow { at, bytes, snapshot };
                return self.modify_row(old, &[], target, assignments, &first, host);
            }
        };
        reader.keep_versions();
        loop {
            let scope = Scope { arena: &pace.arena, ..*scope };
            let Some(found) = reader.next(scan, pace.rows, &scope, host)? else { return Ok(()) };
            for (&bytes, &at) in found.rows.iter().zip(found.versions) {
                self.modify_row(
                    OldRow { at, bytes, snapshot },
                    &[],
                    target,
                    assignments,
                    &scope,
                    host,
                )?;
            }
            pace.end_batch(host)?;
        }
    }

    /// Visits each row of a join with the table's row in it, if it has one.
    fn for_joined(
        &mut self,
        rows: &Node,
        scope: &Scope,
        host: &mut dyn Host,
        visit: VisitJoined<'_, Self>,
    ) -> Result<()> {
        let visited = node::drain_all(rows, scope, host, |batch, scope, host| {
            for row in 0..batch.rows {
                let (values, snapshot) =
                    (row_of(batch, row, batch.columns.len(), scope), scope.inputs.snapshot()?);
                let old = match values[0] {
                    Datum::Int(_) if self.change.table.is_view() => {
                        Some(self.row_of_view(&values[1..], scope)?)
                    }
                    Datum::Int(id) => {
                        self.turn_to_table_of(values, host)?;
                        table::fetch(
                            &self.change.table,
                            RowId(id as u64),
                            snapshot,
                            scope.arena,
                            host,
                        )?
                    }
                    _ => None,
                };
                visit(self, old, &values[1..], scope, host)?;
            }
            Ok(())
        });
        visited.map(drop)
    }

    #[inline]
    fn modify_row<'a>(
        &mut self,
        mut old: OldRow<'a>,
        joined: &[Datum],
        target: &Target,
        assignments: Option<&Assignments>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<()> {
        while !self.try_modify(old, joined, assignments, scope, host)? {
            match table::catch_up(&self.change.table, old, lock_for(assignments), scope, host)? {
                Newer::Version(newer)
                    if self.subject(Some(newer), joined).still_meets(
                        &target.recheck,
                        old,
                        scope,
                        host,
                    )? =>
                {
                    old = newer;
                }
                _ => break,
            }
        }
        host.storage().leave_row_queue();
        Ok(())
    }

    /// False, with nothing changed, if `old` is no longer the newest version or is locked.
    fn try_modify(
        &mut self,
        old: OldRow,
        joined: &[Datum],
        assignments: Option<&Assignments>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        if let Some(triggers) = self.triggers() {
            return self.try_with_triggers(triggers, (old, joined), assignments, scope, host);
        }
        let is_changed = match assignments {
            Some(assignments) => {
                let values = self.subject(Some(old), joined).assigned(assignments, scope, host)?;
                if assignments.may_move {
                    return self.try_update_or_move(
                        old,
                        joined,
                        (assignments, values),
                        scope,
                        host,
                    );
                }
                self.writer.update(old, assignments, values, scope, host)?
            }
            None => self.writer.delete(old, scope, host)?,
        };
        if is_changed {
            self.report(Some(old), assignments.map(|_| old.at.id), joined, scope, host)?;
        }
        Ok(is_changed)
    }

    /// WITH CHECK OPTION, for the row that was just written.
    #[inline(never)]
    fn check_new_row(
        &self,
        id: RowId,
        old: Option<OldRow>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let snapshot =
            &host.storage().renew(old.map_or(scope.inputs.snapshot()?, |old| old.snapshot));
        let (table, bytes) = (&self.change.table, self.writer.written());
        let subject = Subject { table, old: None, new: Some((id, bytes, snapshot)), joined: &[] };
        for (view, conditions) in &self.change.checks {
            if !subject.meets(conditions, scope, host)? {
                let row = table::Row { table, id, bytes, snapshot, arena: scope.arena };
                return Err(table::outside_view(row, view, host)?);
            }
        }
        Ok(())
    }

    /// Counts a change, unless the row that it has just written is not allowed.
    #[inline]
    fn accept(
        &mut self,
        old: Option<OldRow>,
        new: Option<RowId>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        self.changed += 1;
        match new {
            Some(id) if !self.change.checks.is_empty() => self.check_new_row(id, old, scope, host),
            _ => Ok(()),
        }
    }

    /// Accepts a change, and returns its row if asked to. `new` is the row that was just written.
    #[inline]
    fn report(
        &mut self,
        old: Option<OldRow>,
        new: Option<RowId>,
        joined: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        self.accept(old, new, scope, host)?;
        let Some(returning) = &self.change.returning else { return Ok(()) };
        let snapshot =
            host.storage().renew(old.map_or(scope.inputs.snapshot()?, |old| old.snapshot));
        let new = new.map(|id| (id, self.writer.written(), &snapshot));
        let subject = Subject { table: &self.change.table, old, new, joined };
        (self.emit)(subject.evaluate(&returning.values, scope, host)?, host)
    }
}

type VisitJoined<'v, R> = &'v mut dyn for<'a> FnMut(
    &mut R,
    Option<OldRow<'a>>,
    &'a [Datum<'a>],
    &Scope<'a>,
    &mut dyn Host,
) -> Result<()>;
