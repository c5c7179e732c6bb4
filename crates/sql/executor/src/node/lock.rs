//! FOR UPDATE and its weaker kin. A row is locked only once it is asked for.

use super::{State, next};
use crate::execution::Scope;
use crate::table::{self, OldRow};
use crate::{Batch, Host, Pooled, reusable};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_binder::{Contention, lock_clause_name};
use unlatch_engine::{Cursor, Entry, Newest, RowId, RowLock};
use unlatch_planner::{Lock, LockedTable};
use unlatch_types::{Datum, Oid, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Locking {
    input: State,
}

reusable!(Locking, |locking| locking.input = State::Unopened);

enum Outcome<'a> {
    Unchanged,
    Changed(OldRow<'a>),
    Dropped,
}

pub fn open(plan: &Lock, host: &mut dyn Host) -> Result<State> {
    if let Some(first) = plan.tables.first() {
        host.check_writable(&format_args!("SELECT {}", lock_clause_name(first.mode)))?;
    }
    Ok(State::Lock(Pooled::default()))
}

impl Locking {
    pub fn next<'a>(
        &'a mut self,
        plan: &'a Lock,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let Some(batch) = next(&plan.input, &mut self.input, wanted, scope, host)? else {
            return Ok(None);
        };
        let mut kept = ArenaVec::new_in(scope.arena);
        for row in 0..batch.rows {
            let values = scope.arena.alloc_slice_fill_with(plan.width, |at| batch.value(row, at));
            if lock_all(plan, values, scope, host)? {
                kept.push(&*values);
            }
        }
        Batch::from_fn(scope.arena, kept.len(), plan.values.len(), |row, at| Ok(kept[row][at]))
            .map(Some)
    }
}

/// Brings the row up to date, or tells that it is to be dropped.
fn lock_all<'a>(
    plan: &'a Lock,
    row: &mut [Datum<'a>],
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<bool> {
    let mut has_changed = false;
    for locked in &plan.tables {
        let locked = match &locked.family {
            Some(family) => family
                .members
                .find(Oid(row[family.table_oid].as_int() as u32), host)?
                .lock(locked)?,
            None => locked,
        };
        let outcome = lock(locked, RowId(row[locked.id].as_int() as u64), scope, host)?;
        host.storage().leave_row_queue();
        match outcome {
            Outcome::Unchanged => {}
            Outcome::Dropped => return Ok(false),
            Outcome::Changed(newer) => {
                has_changed = true;
                for &(column, place) in &locked.columns {
                    row[place] = newer.value(&locked.table, column, scope.arena, host)?;
                }
            }
        }
    }
    if has_changed { recheck(plan, row, scope, host) } else { Ok(true) }
}

#[cold]
fn recheck<'a>(
    plan: &'a Lock,
    row: &mut [Datum<'a>],
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<bool> {
    let batch = |row: &[Datum<'a>]| Batch::from_fn(scope.arena, 1, row.len(), |_, at| Ok(row[at]));
    for recheck in &plan.rechecks {
        if scope.matching(&recheck.conditions, batch(row)?, host)?.is_empty() {
            let Some(optional) = &recheck.optional else { return Ok(false) };
            optional.iter().for_each(|&place| row[place] = Datum::Null);
        }
    }
    let values = scope.project(&plan.values, batch(row)?, host)?;
    (0..plan.values.len()).for_each(|at| row[at] = values.value(0, at));
    Ok(true)
}

fn lock<'a>(
    locked: &LockedTable,
    id: RowId,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Outcome<'a>> {
    let (table, snapshot) = (&locked.table, scope.inputs.snapshot()?);
    let Some(seen) = table::fetch(table, id, snapshot, scope.arena, host)? else {
        return Ok(Outcome::Dropped);
    };
    let mut cursor = Pooled::<Cursor>::default();
    loop {
        match host.storage().lock_row(
            table.tree,
            &id.to_key(),
            locked.mode,
            snapshot,
            &mut cursor,
        )? {
            Newest::Blocked(blocker) => match locked.contention {
                Contention::Wait => host.wait_for(blocker)?,
                Contention::Skip => return Ok(Outcome::Dropped),
                Contention::Fail => {
                    let name = &table.definition.name;
                    let message = format!("could not obtain lock on row in relation \"{name}\"");
                    return Err(SqlError::new(SqlState::LOCK_NOT_AVAILABLE, message));
                }
            },
            Newest::Committed(newest) | Newest::Own(newest) if stands_for(locked, seen, newest) => {
                return Ok(Outcome::Unchanged);
            }
            Newest::Own(_) | Newest::Deleted { own: true } => return Ok(Outcome::Dropped),
            _ if host.keeps_snapshot() => return Err(table::serialization_failure("update")),
            _ => {
                let latest = table::fetch_latest(table, id, scope.arena, host)?;
                if latest.is_none() {
                    table::check_not_moved(table, id, snapshot, host)?;
                }
                return Ok(latest.map_or(Outcome::Dropped, Outcome::Changed));
            }
        }
    }
}

/// Whether the version that was seen is as good as the newest, for this mode.
fn stands_for(locked: &LockedTable, seen: OldRow, newest: Entry) -> bool {
    let layout = &locked.table.layout;
    let is_same =
        |&key: &usize| layout.decode(seen.bytes, key).ok() == layout.decode(newest.value, key).ok();
    seen.at.version == newest.version
        || locked.mode == RowLock::KeyShare && locked.key_columns.iter().all(is_same)
}
