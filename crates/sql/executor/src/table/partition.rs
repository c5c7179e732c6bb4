//! A partition's bound, and the rows that leave it.
//!
//! A row that moves is deleted, but whoever waited to change it must not take it for gone. So the
//! mover also puts and removes a key of the row's in the overflow tree. What that leaves is kept
//! for as long as the deleted row is, and says that it moved.

use super::index::Row;
use super::violation;
use crate::Host;
use crate::events::{Event, queue};
use crate::node::Pace;
use crate::partition_key::is_within;
use unlatch_engine::{Cursor, Direction, RowId, Snapshot};
use unlatch_planner::StoredTable;
use unlatch_types::{Datum, Oid, OwnedDatum, Result, SqlError, SqlState};

impl Row<'_> {
    fn is_within_bounds(&self, host: &mut dyn Host) -> Result<bool> {
        for fence in self.table.fences() {
            let key = self.evaluate(&fence.key.values, host)?;
            if !is_within(fence, key, host)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn check_bounds(self, host: &mut dyn Host) -> Result<()> {
        if self.is_within_bounds(host)? {
            Ok(())
        } else {
            Err(violation::out_of_bounds(self, host)?)
        }
    }
}

/// Whether all of a partition's rows are within its bound. The caller's lock must keep writers out.
pub fn fits_bounds(table: &StoredTable, host: &mut dyn Host) -> Result<bool> {
    let (snapshot, mut cursor, mut pace) =
        (&host.storage().snapshot(), Cursor::default(), Pace::start());
    cursor.seek(table.tree, &[], None, Direction::Forward);
    while host.storage().fetch(&mut cursor, snapshot, pace.rows)? {
        for entry in cursor.entries() {
            let id = RowId::from_key(entry.key);
            let row = Row { table, id, bytes: entry.value, snapshot, arena: &pace.arena };
            if !row.is_within_bounds(host)? {
                return Ok(false);
            }
        }
        pace.end_batch(host)?;
    }
    Ok(true)
}

/// It sorts before the id of every chunk.
fn trace_key(id: RowId) -> Vec<u8> {
    [RowId(0).to_key(), id.to_key()].concat()
}

/// Follows the removal of a row that goes on as `new` in another partition below `root`. To the
/// foreign keys that refer to both partitions, that is an update.
pub fn note_move(old: Row, new: &[Datum], root: Oid, host: &mut dyn Host) -> Result<()> {
    let (table, key) = (old.table, trace_key(old.id));
    host.storage().put(table.overflow, &key, &[])?;
    host.storage().remove(table.overflow, &key)?;
    for watch in table.rules.iter().flat_map(|rules| &rules.watches).filter(|it| it.is_parent) {
        let mut between = table.fences().iter().take_while(|fence| fence.parent != root);
        if between.any(|fence| fence.parent == watch.parent) {
            let message = "cannot move tuple across partitions when a non-root ancestor of the \
                           source partition is directly referenced in a foreign key";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let kept = watch.columns.iter().filter(|_| watch.parent != table.definition.oid);
        let (old, new) =
            (old.owned(&watch.columns, host)?, kept.map(|&at| new[at].into()).collect());
        if old != new && !old.contains(&OwnedDatum::Null) {
            queue(
                Event::Released { constraint: watch.constraint, parent: watch.parent, old, new },
                host,
            )?;
        }
    }
    Ok(())
}

/// Fails if a row that another transaction has removed since the snapshot went to another partition.
#[cold]
pub fn check_not_moved(
    table: &StoredTable,
    id: RowId,
    snapshot: &Snapshot,
    host: &mut dyn Host,
) -> Result<()> {
    if !table.definition.is_partition()
        || !host.storage().was_lately_removed(table.overflow, &trace_key(id), snapshot)?
    {
        return Ok(());
    }
    let message =
        "tuple to be locked was already moved to another partition due to concurrent update";
    Err(SqlError::new(SqlState::SERIALIZATION_FAILURE, message))
}
