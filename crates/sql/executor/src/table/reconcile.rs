//! Making an index agree with its table while writers go on changing both.

use super::entries::sort_entries;
use super::index::{ROW_ID_BYTES, Row, duplicated};
use super::{fetch, fetch_latest};
use crate::node::Pace;
use crate::sorter::{Sorted, Sorter};
use crate::{Host, Pooled};
use unlatch_catalog::Index;
use unlatch_engine::{Cursor, Direction, Newest, RowId, RowLock};
use unlatch_planner::StoredTable;
use unlatch_types::{Bump, Result};

/// The keys that an index lacked, or had in excess, at one moment. It outlives the transaction.
pub struct Differences(Sorted);

impl Differences {
    pub fn find(
        table: &StoredTable,
        index: &Index,
        budget_bytes: usize,
        host: &mut dyn Host,
    ) -> Result<Self> {
        let snapshot = host.storage().snapshot();
        let mut due = sort_entries(table, index, &snapshot, budget_bytes, host)?;
        let mut advance = |key: &mut Vec<u8>| -> Result<bool> {
            Ok(due.next_key()?.map(|(due, _)| due.clone_into(key)).is_some())
        };
        let (mut wrong, mut cursor, mut pace) =
            (Sorter::new(budget_bytes), Cursor::default(), Pace::start());
        let mut next = Vec::new();
        let mut has_next = advance(&mut next)?;
        cursor.seek(index.tree, &[], None, Direction::Forward);
        while host.storage().fetch(&mut cursor, &snapshot, pace.rows)? {
            for found in cursor.entries() {
                while has_next && *next < *found.key {
                    wrong.push(host.storage().engine(), &next, &[])?;
                    has_next = advance(&mut next)?;
                }
                match has_next && next == found.key {
                    true => has_next = advance(&mut next)?,
                    false => wrong.push(host.storage().engine(), found.key, &[])?,
                }
            }
            pace.end_batch(host)?;
        }
        while has_next {
            wrong.push(host.storage().engine(), &next, &[])?;
            has_next = advance(&mut next)?;
        }
        Ok(Self(wrong.finish()?))
    }

    pub fn next_key(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.0.next_record()?.map(|record| record.key))
    }
}

/// Puts or removes one entry, as its row now requires. The row's lock keeps the writers of its
/// entries away, so the transaction should end before it waits for another row.
pub fn settle_entry(
    table: &StoredTable,
    index: &Index,
    key: &[u8],
    host: &mut dyn Host,
) -> Result<()> {
    let (id, snapshot) = (RowId::from_key(key), host.storage().snapshot());
    let (mut cursor, arena) = (Pooled::<Cursor>::default(), Pooled::<Bump>::default());
    while let Newest::Blocked(blocker) =
        host.storage().lock_row(table.tree, &id.to_key(), RowLock::Share, &snapshot, &mut cursor)?
    {
        host.wait_for(blocker)?;
    }
    host.storage().leave_row_queue();
    let is_due = match fetch_latest(table, id, &arena, host)? {
        Some(row) => Row::of(table, row, &arena).has_entry(index, key, host)?,
        None => false,
    };
    Ok(if is_due {
        host.storage().put(index.tree, key, &[])
    } else {
        host.storage().remove(index.tree, key)
    }?)
}

impl Row<'_> {
    pub(super) fn has_entry(&self, index: &Index, key: &[u8], host: &mut dyn Host) -> Result<bool> {
        let mut own = Vec::new();
        self.index_key(index, &mut own, host)
            .map(|_| super::terms::keys(index, &own).any(|own| own == key))
    }
}

/// Fails if a fresh snapshot sees two entries with values that only one may have.
pub fn check_uniqueness(table: &StoredTable, index: &Index, host: &mut dyn Host) -> Result<()> {
    let (snapshot, mut cursor, mut pace) =
        (host.storage().snapshot(), Cursor::default(), Pace::start());
    let mut previous = Vec::new();
    cursor.seek(index.tree, &[], None, Direction::Forward);
    while host.storage().fetch(&mut cursor, &snapshot, pace.rows)? {
        for entry in cursor.entries() {
            let (values, id) =
                (&entry.key[..entry.key.len() - ROW_ID_BYTES], RowId::from_key(entry.key));
            if values != previous {
                values.clone_into(&mut previous);
            } else if let Some(row) = fetch(table, id, &snapshot, &pace.arena, host)?
                && Row::of(table, row, &pace.arena).index_key(index, &mut Vec::new(), host)?
            {
                return Err(duplicated(table, index, id, &snapshot, host)?);
            }
        }
        pace.end_batch(host)?;
    }
    Ok(())
}
