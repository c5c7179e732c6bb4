//! Changes one row at a time, with its index entries and out-of-line values.

use super::exclusion::{self, Conflict};
use super::index::{ROW_ID_BYTES, Row};
use super::{OldRow, RowVersion, generated, overflow, rules, terms, violation};
use crate::events::{Event, queue};
use crate::execution::Scope;
use crate::{Host, Pooled, reusable};
use std::sync::Arc;
use unlatch_catalog::{Index, IndexKind, Timing};
use unlatch_engine::{Cursor, MAX_ENTRY_BYTES, Newest, Occupant, RowId, RowLock};
use unlatch_engine::{Snapshot, TreeId, Unique};
use unlatch_monitor::RowChanges;
use unlatch_planner::{Assignments, StoredTable};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState};

const MAX_ROW_BYTES: usize = MAX_ENTRY_BYTES - ROW_ID_BYTES;

pub struct Writer<'a> {
    table: &'a StoredTable,
    /// The statement's.
    snapshot: Snapshot,
    /// Whether rows are loaded without undo, and so are visible to every snapshot.
    is_frozen: bool,
    /// Whether the row that is inserted is an updated one, on its way to another partition.
    pub is_moving: bool,
    /// Whether the caller will [announce](Self::announce) the change, after events of its own.
    pub is_quiet: bool,
    buffers: Pooled<Buffers>,
    /// Those that the table's statistics do not have yet.
    changes: RowChanges,
}

impl Drop for Writer<'_> {
    #[inline]
    fn drop(&mut self) {
        self.count_changes();
    }
}

pub enum Insertion<'a> {
    Done(RowId),
    Taken(Clash<'a>),
    /// Another transaction was at the same key. Try again.
    Overtaken,
}

/// An index entry that has the values which a new row wanted.
pub struct Clash<'a> {
    pub id: RowId,
    index: &'a Index,
    key: Vec<u8>,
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
        Self {
            table,
            snapshot,
            is_frozen: false,
            is_moving: false,
            is_quiet: false,
            buffers: Pooled::default(),
            changes: RowChanges::default(),
        }
    }

    /// For a table whose trees this transaction created. Index entries need their undo for the
    /// unique checks, and a row must not be visible without its entries, so an indexed table is
    /// written as usual.
    pub fn freeze(&mut self) {
        self.is_frozen = self.table.definition.indexes.is_empty();
    }

    pub fn turn_to(&mut self, table: &'a StoredTable) {
        if !std::ptr::eq(self.table, table) {
            self.count_changes();
            self.table = table;
        }
    }

    #[inline]
    fn count_changes(&mut self) {
        if let Some(tally) = &self.table.tally {
            tally.own().count_changes(std::mem::take(&mut self.changes));
        }
    }

    /// The row that was last inserted or updated.
    pub fn written(&self) -> &[u8] {
        &self.buffers.row
    }

    /// Takes a view's row for the one that was written.
    pub fn pretend(&mut self, values: &[Datum]) -> Result<()> {
        self.buffers.row.clear();
        self.table.layout.encode(values, &mut self.buffers.row)
    }

    pub fn insert(
        &mut self,
        values: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<RowId> {
        self.encode_new(generated::complete(self.table, values, scope, host)?, scope, host)?;
        let (table, snapshot, arena) = (self.table, self.snapshot, scope.arena);
        let Buffers { row: bytes, key, .. } = &mut *self.buffers;
        let id = append(table.tree, bytes, self.is_frozen, host)?;
        self.changes.inserted += 1;
        for index in &table.definition.indexes {
            let renewed = host.storage().renew(&snapshot);
            let row = Row { table, id, bytes, snapshot: &renewed, arena };
            let is_unique = row.index_key(index, key, host)?;
            put_entry(row, index, key, is_unique, host)?;
        }
        self.announce(None, Some(id), arena, host).map(|()| id)
    }

    /// Queues what foreign keys need to know. `new` is the row that was just written.
    #[inline]
    pub fn announce(
        &self,
        old: Option<OldRow>,
        new: Option<RowId>,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        let table = self.table;
        let Some(rules) = table.rules.as_ref().filter(|_| !self.is_quiet) else { return Ok(()) };
        let snapshot = &host.storage().renew(old.map_or(&self.snapshot, |old| old.snapshot));
        let new = new.map(|id| Row { table, id, bytes: self.written(), snapshot, arena });
        rules::announce(rules, old.map(|old| Row::of(table, old, arena)), new, host)
    }

    #[inline]
    fn encode_new(&mut self, values: &[Datum], scope: &Scope, host: &mut dyn Host) -> Result<()> {
        let (table, snapshot, arena) = (self.table, self.snapshot, scope.arena);
        self.buffers.row.clear();
        if table.layout.encoded_bytes(values) > overflow::INLINE_ROW_BYTES {
            self.encode_long(arena.alloc_slice_copy(values), arena, host)?;
        } else {
            table.layout.encode(values, &mut self.buffers.row)?;
        }
        self.check_row(values.iter().copied().enumerate(), false, &snapshot, scope, host)
    }

    /// Inserts a [complete](generated::complete) row, or leaves no trace if one of these indexes has its key. It holds none of
    /// their entries while it waits, so two that insert the same keys do not deadlock.
    pub fn insert_unless_taken<'i>(
        &mut self,
        values: &[Datum],
        arbiters: &'i [Arc<Index>],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Insertion<'i>> {
        let savepoint = host.storage().savepoint();
        self.encode_new(values, scope, host)?;
        let (table, snapshot) = (self.table, host.storage().renew(&self.snapshot));
        let Buffers { row: bytes, key, .. } = &mut *self.buffers;
        let mut row = Row { table, id: RowId(0), bytes, snapshot: &snapshot, arena: scope.arena };
        for index in arbiters {
            if !row.index_key(index, key, host)? {
                continue;
            }
            let values = &key[..key.len() - ROW_ID_BYTES];
            let occupant = host.storage().occupant(index.tree, values, &[], &snapshot)?;
            if !matches!(occupant, Occupant::Nobody) {
                host.storage().take_back(&savepoint);
            }
            match occupant {
                Occupant::Nobody => {}
                Occupant::Blocked(other) => {
                    return host.wait_for(other).map(|()| Insertion::Overtaken);
                }
                Occupant::Live(key) => {
                    return Ok(Insertion::Taken(Clash { id: RowId::from_key(&key), index, key }));
                }
            }
        }
        row.id = append(table.tree, bytes, false, host)?;
        for index in arbiters {
            if !row.index_key(index, key, host)? {
                if key.is_empty() {
                    continue;
                }
                host.storage().put(index.tree, key, &[])?;
                if index.kind == IndexKind::Exclusion
                    && let Some(conflict) = exclusion::find(row, index, key, host)?
                {
                    host.storage().take_back(&savepoint);
                    return match conflict {
                        Conflict::With(id) => {
                            Ok(Insertion::Taken(Clash { id, index, key: Vec::new() }))
                        }
                        Conflict::Possible(other) => {
                            host.wait_for(other).map(|()| Insertion::Overtaken)
                        }
                    };
                }
                continue;
            }
            let unique_bytes = key.len() - ROW_ID_BYTES;
            let outcome =
                host.storage().put_unique(index.tree, key, unique_bytes, &[], &snapshot)?;
            if !matches!(outcome, Unique::Inserted) {
                host.storage().take_back(&savepoint);
                return Ok(Insertion::Overtaken);
            }
        }
        for index in &table.definition.indexes {
            if !arbiters.iter().any(|arbiter| arbiter.oid == index.oid) {
                let is_unique = row.index_key(index, key, host)?;
                put_entry(row, index, key, is_unique, host)?;
            }
        }
        let id = row.id;
        self.changes.inserted += 1;
        self.announce(None, Some(id), scope.arena, host).map(|()| Insertion::Done(id))
    }

    /// Whether this version of the row has the key that clashed.
    pub fn still_clashes(
        &mut self,
        OldRow { at, bytes, snapshot }: OldRow,
        clash: &Clash,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let row = Row { table: self.table, id: at.id, bytes, snapshot, arena: scope.arena };
        Ok(row.index_key(clash.index, &mut self.buffers.key, host)?
            && self.buffers.key == clash.key)
    }

    /// False, with nothing changed, if `old` is no longer the row's newest version.
    pub fn update(
        &mut self,
        old: OldRow,
        assignments: &Assignments,
        values: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let (table, columns, arena) = (self.table, &assignments.columns, scope.arena);
        let values = generated::complete_assigned(table, old, (columns, values), scope, host)?;
        let is_kept =
            |&at: &usize| table.layout.decode(old.bytes, columns[at]).ok() == Some(values[at]);
        if !assignments.keys.iter().all(is_kept) {
            lock_key(table, old, host)?;
        }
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
        self.check_row(assigned, true, old.snapshot, scope, host)?;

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
        self.changes.updated += 1;
        let mut is_reindexed = false;
        // The entries to remove are those of the version that was overwritten (trap 9).
        for index in &assignments.indexes {
            let renewed = host.storage().renew(old.snapshot);
            let new = Row { table, id, bytes, snapshot: &renewed, arena };
            Row { bytes: old.bytes, snapshot: old.snapshot, ..new }
                .index_key(index, old_key, host)?;
            let is_unique = new.index_key(index, key, host)?;
            if key == old_key {
                continue;
            }
            is_reindexed = true;
            if index.is_inverted() {
                terms::replace(index, old_key, key, host)?;
            } else {
                remove_entry(index, old_key, host)?;
                put_entry(new, index, key, is_unique, host)?;
            }
        }
        self.changes.reindexed += u64::from(is_reindexed);
        overflow::remove(table, old.bytes, columns.iter().copied(), old.snapshot, host)?;
        self.announce(Some(old), Some(id), arena, host)?;
        Ok(true)
    }

    /// False, with nothing changed, if `old` is no longer the row's newest version.
    pub fn delete(&mut self, old: OldRow, scope: &Scope, host: &mut dyn Host) -> Result<bool> {
        Ok(self.remove(old, scope, host)?
            && self.announce(Some(old), None, scope.arena, host).map(|()| true)?)
    }

    /// Likewise, for a row that goes on with these values in another partition below `root`.
    pub fn move_out(
        &mut self,
        old: OldRow,
        (values, root): (&[Datum], unlatch_types::Oid),
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let row = Row::of(self.table, old, scope.arena);
        Ok(self.remove(old, scope, host)?
            && super::partition::note_move(row, values, root, host).map(|()| true)?)
    }

    #[inline]
    fn remove(&mut self, old: OldRow, scope: &Scope, host: &mut dyn Host) -> Result<bool> {
        let (table, RowVersion { id, version }) = (self.table, old.at);
        if !host.storage().replace(table.tree, &id.to_key(), version, None)? {
            return Ok(false);
        }
        self.changes.deleted += 1;
        let row = Row { table, id, bytes: old.bytes, snapshot: old.snapshot, arena: scope.arena };
        for index in &table.definition.indexes {
            row.index_key(index, &mut self.buffers.key, host)?;
            remove_entry(index, &self.buffers.key, host)?;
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

    /// Checks the row that was just encoded, in which only these columns can have become null.
    #[inline]
    fn check_row<'v>(
        &self,
        mut values: impl Iterator<Item = (usize, Datum<'v>)>,
        is_update: bool,
        snapshot: &Snapshot,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (table, columns, arena) = (self.table, &self.table.definition.columns, scope.arena);
        let null = values.find(|&(at, value)| value.is_null() && columns[at].not_null);
        if null.is_none() && table.rules.is_none() {
            return Ok(());
        }
        let renewed = host.storage().renew(snapshot);
        let row = Row { table, id: RowId(0), bytes: self.written(), snapshot: &renewed, arena };
        if let Some(rules) = table.rules.as_ref().filter(|it| !it.policies.is_empty()) {
            rules::check_policies(rules, (row, is_update || self.is_moving), scope, host)?;
        }
        match null {
            Some((column, _)) => Err(violation::null_value(row, column, host)?),
            None => table.rules.iter().try_for_each(|rules| rules::check(rules, row, host)),
        }
    }
}

/// Waits out FOR KEY SHARE, and keeps it out, before a change to a key.
#[cold]
fn lock_key(table: &StoredTable, old: OldRow, host: &mut dyn Host) -> Result<()> {
    let (key, mut cursor) = (old.at.id.to_key(), Pooled::<Cursor>::default());
    while let Newest::Blocked(blocker) =
        host.storage().lock_row(table.tree, &key, RowLock::Update, old.snapshot, &mut cursor)?
    {
        host.wait_for(blocker)?;
    }
    Ok(())
}

#[inline]
pub fn append(tree: TreeId, row: &[u8], is_frozen: bool, host: &mut dyn Host) -> Result<RowId> {
    let storage = host.storage();
    Ok(if is_frozen { storage.load_row(tree, row) } else { storage.append(tree, row) }?)
}

fn remove_entry(index: &Index, key: &[u8], host: &mut dyn Host) -> Result<()> {
    if index.is_inverted() {
        return terms::replace(index, key, &[], host);
    }
    if key.is_empty() { Ok(()) } else { Ok(host.storage().remove(index.tree, key)?) }
}

fn put_entry(
    row: Row,
    index: &Index,
    key: &[u8],
    is_unique: bool,
    host: &mut dyn Host,
) -> Result<()> {
    if key.is_empty() {
        return Ok(());
    }
    if !is_unique {
        if index.is_inverted() {
            return terms::replace(index, &[], key, host);
        }
        host.storage().put(index.tree, key, &[])?;
        return match index.kind {
            IndexKind::Exclusion => exclusion::enforce(row, index, key, host),
            _ => Ok(()),
        };
    }
    loop {
        let storage = host.storage();
        match storage.put_unique(index.tree, key, key.len() - ROW_ID_BYTES, &[], row.snapshot)? {
            Unique::Inserted => {
                storage.leave_row_queue();
                return Ok(());
            }
            _ if index.timing != Timing::NotDeferrable => {
                storage.put_unchecked(index.tree, key, key.len() - ROW_ID_BYTES)?;
                queue(Event::Duplicated { table: index.table, index: index.oid, key }, host)?;
                return Ok(());
            }
            Unique::Duplicate => return Err(violation::duplicate_key(row, index, host)?),
            Unique::Blocked(blocker) => host.wait_for(blocker)?,
        }
    }
}
