//! Changes one row at a time, with its index entries and out-of-line values.

use super::index::{ROW_ID_BYTES, Row};
use super::{RowVersion, overflow, violation};
use crate::{Host, Pooled, reusable};
use unlatch_catalog::Index;
use unlatch_engine::{MAX_ENTRY_BYTES, RowId, Snapshot, TreeId, Unique};
use unlatch_planner::{Assignments, StoredTable};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState};

const MAX_ROW_BYTES: usize = MAX_ENTRY_BYTES - ROW_ID_BYTES;

pub struct Writer<'a> {
    table: &'a StoredTable,
    /// The statement's.
    snapshot: Snapshot,
    /// Whether rows are loaded without undo, and so are visible to every snapshot.
    is_frozen: bool,
    buffers: Pooled<Buffers>,
}

#[derive(Default)]
struct Buffers {
    row: Vec<u8>,
    key: Vec<u8>,
    old_key: Vec<u8>,
}

reusable!(Buffers, |buffers| {
    buffers.row.scrub();
    buffers.key.scrub();
});

impl<'a> Writer<'a> {
    pub fn new(table: &'a StoredTable, snapshot: Snapshot) -> Self {
        Self { table, snapshot, is_frozen: false, buffers: Pooled::default() }
    }

    /// For a table whose trees this transaction created. Index entries need their undo for the
    /// unique checks, and a row must not be visible without its entries, so an indexed table is
    /// written as usual.
    pub fn freeze(&mut self) {
        self.is_frozen = self.table.definition.indexes.is_empty();
    }

    /// The row that was last inserted or updated.
    pub fn written(&self) -> &[u8] {
        &self.buffers.row
    }

    pub fn insert(&mut self, values: &[Datum], arena: &Bump, host: &mut dyn Host) -> Result<()> {
        let table = self.table;
        self.buffers.row.clear();
        if table.layout.encoded_bytes(values) > overflow::INLINE_ROW_BYTES {
            self.encode_long(arena.alloc_slice_copy(values), arena, host)?;
        } else {
            table.layout.encode(values, &mut self.buffers.row)?;
        }
        let snapshot = self.snapshot;
        self.check_not_null(values.iter().copied().enumerate(), &snapshot, arena, host)?;
        let Buffers { row: bytes, key, .. } = &mut *self.buffers;
        let id = append(table.tree, bytes, self.is_frozen, host)?;
        for index in &table.definition.indexes {
            let renewed = host.storage().renew(&snapshot);
            let row = Row { table, id, bytes, snapshot: &renewed, arena };
            let is_unique = row.index_key(index, key, host)?;
            put_entry(row, index, key, is_unique, host)?;
        }
        Ok(())
    }

    /// False, with nothing changed, if `old` is no longer the row's newest version.
    pub fn update(
        &mut self,
        old: OldRow,
        assignments: &Assignments,
        values: &[Datum],
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let (table, columns) = (self.table, &assignments.columns);
        self.buffers.row.clear();
        table.layout.rebuild(old.bytes, columns, values, &mut self.buffers.row)?;
        let mut unshortened: &[u8] = &[];
        if self.buffers.row.len() > overflow::INLINE_ROW_BYTES {
            unshortened = arena.alloc_slice_copy(&self.buffers.row);
            let all = arena.alloc_slice_fill_copy(table.layout.column_count(), Datum::Null);
            table.layout.decode_row(unshortened, all)?;
            self.encode_long(all, arena, host)?;
        }
        let assigned = columns.iter().copied().zip(values.iter().copied());
        self.check_not_null(assigned, old.snapshot, arena, host)?;

        let Buffers { row: bytes, key, old_key } = &mut *self.buffers;
        let RowVersion { id, version } = old.at;
        if !host.storage().replace(table.tree, &id.to_key(), version, Some(bytes))? {
            if !unshortened.is_empty() {
                let was_inline = |&at: &usize| {
                    matches!(table.layout.decode(unshortened, at), Ok(Datum::Bytes(_)))
                };
                let moved = (0..table.layout.column_count()).filter(was_inline);
                let renewed = host.storage().renew(old.snapshot);
                overflow::remove(table, bytes, moved, &renewed, host)?;
            }
            return Ok(false);
        }
        // The entries to remove are those of the version that was overwritten (trap 9).
        for index in &assignments.indexes {
            let renewed = host.storage().renew(old.snapshot);
            let new = Row { table, id, bytes, snapshot: &renewed, arena };
            Row { bytes: old.bytes, ..new }.index_key(index, old_key, host)?;
            let is_unique = new.index_key(index, key, host)?;
            if key != old_key {
                host.storage().remove(index.tree, old_key)?;
                put_entry(new, index, key, is_unique, host)?;
            }
        }
        overflow::remove(table, old.bytes, columns.iter().copied(), old.snapshot, host)?;
        Ok(true)
    }

    /// False, with nothing changed, if `old` is no longer the row's newest version.
    pub fn delete(&mut self, old: OldRow, arena: &Bump, host: &mut dyn Host) -> Result<bool> {
        let (table, RowVersion { id, version }) = (self.table, old.at);
        if !host.storage().replace(table.tree, &id.to_key(), version, None)? {
            return Ok(false);
        }
        let row = Row { table, id, bytes: old.bytes, snapshot: old.snapshot, arena };
        for index in &table.definition.indexes {
            row.index_key(index, &mut self.buffers.key, host)?;
            host.storage().remove(index.tree, &self.buffers.key)?;
        }
        overflow::remove(table, old.bytes, 0..table.layout.stored_count(), old.snapshot, host)?;
        Ok(true)
    }

    #[cold]
    fn encode_long<'v>(
        &mut self,
        values: &mut [Datum<'v>],
        arena: &'v Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        overflow::shorten(self.table, values, arena, host, self.is_frozen)?;
        self.buffers.row.clear();
        self.table.layout.encode(values, &mut self.buffers.row)?;
        match self.buffers.row.len() {
            ..=MAX_ROW_BYTES => Ok(()),
            size => Err(SqlError::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                format!("row is too big: size {size}, maximum size {MAX_ROW_BYTES}"),
            )),
        }
    }

    /// Checks these columns' values of the row that was just encoded.
    #[inline]
    fn check_not_null<'v>(
        &self,
        mut values: impl Iterator<Item = (usize, Datum<'v>)>,
        snapshot: &Snapshot,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (table, columns) = (self.table, &self.table.definition.columns);
        let Some((column, _)) = values.find(|&(at, value)| value.is_null() && columns[at].not_null)
        else {
            return Ok(());
        };
        let renewed = host.storage().renew(snapshot);
        let row = Row { table, id: RowId(0), bytes: self.written(), snapshot: &renewed, arena };
        Err(violation::null_value(row, column, host)?)
    }
}

/// The version of a row that is to be overwritten.
#[derive(Clone, Copy)]
pub struct OldRow<'a> {
    pub at: RowVersion,
    pub bytes: &'a [u8],
    /// One that sees its out-of-line values.
    pub snapshot: &'a Snapshot,
}

#[inline]
pub fn append(tree: TreeId, row: &[u8], is_frozen: bool, host: &mut dyn Host) -> Result<RowId> {
    let storage = host.storage();
    Ok(if is_frozen { storage.load_row(tree, row) } else { storage.append(tree, row) }?)
}

fn put_entry(
    row: Row,
    index: &Index,
    key: &[u8],
    is_unique: bool,
    host: &mut dyn Host,
) -> Result<()> {
    if !is_unique {
        return Ok(host.storage().put(index.tree, key, &[])?);
    }
    loop {
        let storage = host.storage();
        match storage.put_unique(index.tree, key, key.len() - ROW_ID_BYTES, &[], row.snapshot)? {
            Unique::Inserted => {
                storage.leave_row_queue();
                return Ok(());
            }
            Unique::Duplicate => return Err(violation::duplicate_key(row, index, host)?),
            Unique::Blocked(blocker) => host.wait_for(blocker)?,
        }
    }
}
