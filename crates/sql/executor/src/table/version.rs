//! One version of one row: reading it, and moving on to a newer.

use super::{RowVersion, overflow};
use crate::batch::{collect, single};
use crate::execution::Scope;
use crate::{Batch, Host, Pooled};
use unlatch_catalog::SystemColumn;
use unlatch_engine::{Cursor, Newest, RowId, RowLock, Snapshot};
use unlatch_planner::StoredTable;
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState};

/// A version of a row that is to be overwritten or locked.
#[derive(Clone, Copy)]
pub struct OldRow<'a> {
    pub at: RowVersion,
    pub bytes: &'a [u8],
    /// One that sees its out-of-line values.
    pub snapshot: &'a Snapshot,
}

/// What has become of a row that could not be changed.
pub enum Newer<'a> {
    /// The one to try next. It is the same, if only a lock was in the way.
    Version(OldRow<'a>),
    Deleted,
    /// This statement has changed it already.
    Own,
}

impl<'a> OldRow<'a> {
    /// Of any column, the system's too.
    #[inline(always)]
    pub fn value(
        &self,
        table: &StoredTable,
        column: usize,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Datum<'a>> {
        if column >= table.layout.column_count() {
            return Ok(system_value(table, self.at, column, host));
        }
        stored_value(table, self.bytes, column, self.snapshot, arena, host)
    }

    /// These columns, as a batch of one row.
    #[inline(always)]
    pub fn decode(
        &self,
        table: &StoredTable,
        columns: &[usize],
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Batch<'a>> {
        let decoded = collect(
            arena,
            columns.len(),
            #[inline(always)]
            |at| Ok(single(self.value(table, columns[at], arena, host)?, arena)),
        )?;
        Ok(Batch { columns: decoded, rows: 1 })
    }
}

#[inline(always)]
pub fn stored_value<'a>(
    table: &StoredTable,
    row: &'a [u8],
    column: usize,
    snapshot: &Snapshot,
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Datum<'a>> {
    overflow::resolve(table, table.layout.decode(row, column)?, snapshot, arena, host)
}

pub fn system_value(
    table: &StoredTable,
    at: RowVersion,
    column: usize,
    host: &mut dyn Host,
) -> Datum<'static> {
    match SystemColumn::ALL[column - table.layout.column_count()] {
        SystemColumn::Ctid => Datum::Int(at.id.0 as i64),
        SystemColumn::Xmin => {
            Datum::Int((host.storage().engine().serial_number(at.version) as u32).into())
        }
        SystemColumn::TableOid => table.definition.oid.into(),
        SystemColumn::Xmax | SystemColumn::Cmin | SystemColumn::Cmax => Datum::Int(0),
    }
}

pub fn fetch<'a>(
    table: &StoredTable,
    id: RowId,
    snapshot: &'a Snapshot,
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Option<OldRow<'a>>> {
    let mut cursor = Pooled::<Cursor>::default();
    let entry = host.storage().get(table.tree, &id.to_key(), snapshot, &mut cursor)?;
    Ok(entry.map(|entry| OldRow {
        at: RowVersion { id, version: entry.version },
        bytes: arena.alloc_slice_copy(entry.value),
        snapshot,
    }))
}

/// As a fresh snapshot sees it, whatever the statement's does.
pub fn fetch_latest<'a>(
    table: &StoredTable,
    id: RowId,
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Option<OldRow<'a>>> {
    fetch(table, id, arena.alloc(host.storage().snapshot()), arena, host)
}

/// Waits until nobody is changing the row, or holds it against `mode`.
#[inline(never)]
pub fn catch_up<'a>(
    table: &StoredTable,
    row: OldRow<'a>,
    mode: RowLock,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Newer<'a>> {
    let (id, key, snapshot) = (row.at.id, row.at.id.to_key(), scope.inputs.snapshot()?);
    let (mut cursor, keeps_snapshot) = (Pooled::<Cursor>::default(), host.keeps_snapshot());
    let newest = loop {
        match host.storage().newest(table.tree, &key, snapshot, &mut cursor)? {
            Newest::Blocked(blocker) => host.wait_for(blocker)?,
            Newest::Committed(entry) | Newest::Own(entry) if entry.version == row.at.version => {
                match host.storage().locker_of(table.tree, &key, mode, snapshot)? {
                    Some(blocker) => host.wait_for(blocker)?,
                    None => return Ok(Newer::Version(row)),
                }
            }
            Newest::Own(_) | Newest::Deleted { own: true } => {
                return check_not_nested(table, &key, mode, host).map(|()| Newer::Own);
            }
            Newest::Committed(_) if keeps_snapshot => return Err(serialization_failure("update")),
            Newest::Committed(entry) => break entry,
            Newest::Deleted { .. } if keeps_snapshot => {
                return Err(serialization_failure("delete"));
            }
            Newest::Deleted { .. } => {
                return super::check_not_moved(table, id, snapshot, host).map(|()| Newer::Deleted);
            }
        }
    };
    if overflow::has_values_out_of_line(table, newest.value) {
        // Only a later snapshot sees those values, and it may see a later version still.
        return match fetch_latest(table, id, scope.arena, host)? {
            Some(latest) => Ok(Newer::Version(latest)),
            None => super::check_not_moved(table, id, snapshot, host).map(|()| Newer::Deleted),
        };
    }
    let at = RowVersion { id, version: newest.version };
    Ok(Newer::Version(OldRow { at, bytes: scope.arena.alloc_slice_copy(newest.value), snapshot }))
}

/// Fails if it was a routine that changed a row which its calling statement has yet to change.
fn check_not_nested(
    table: &StoredTable,
    key: &[u8],
    mode: RowLock,
    host: &mut dyn Host,
) -> Result<()> {
    let change = host.storage().last_change_of(table.tree, key)?;
    if !host.due().as_mut().map_or(Ok(false), |due| due.is_nested(change))? {
        return Ok(());
    }
    let verb = if mode == RowLock::Update { "deleted" } else { "updated" };
    let message = format!(
        "tuple to be {verb} was already modified by an operation triggered by the current command"
    );
    Err(SqlError::new(SqlState::TRIGGERED_DATA_CHANGE_VIOLATION, message)
        .with_hint("Consider using an AFTER trigger instead of a BEFORE trigger to propagate changes to other rows."))
}

pub fn serialization_failure(kind: &str) -> SqlError {
    let message = format!("could not serialize access due to concurrent {kind}");
    SqlError::new(SqlState::SERIALIZATION_FAILURE, message)
}
