//! Reading through a snapshot. A reader takes no latch and writes no hint (R1).

use crate::undo::{Position, Record};
use crate::versions::Versions;
use crate::{Direction, RowId, Session, Snapshot, TreeId, Version};
use std::ops::Range;
use unlatch_base::Result;
use unlatch_btree::{Batch, First, Item, Key, Scan};
use unlatch_pages::{Attempt, Optimistic, Page, ScanRing};
use unlatch_wal::Lsn;

const LEAVES_PER_FETCH: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    /// Starts at a multiple of 8.
    pub value: &'a [u8],
    pub version: Version,
}

/// What a unique index says of a key at a glance.
pub enum Glance {
    Absent,
    Row(RowId),
    /// It takes a cursor to tell.
    Unclear,
}

/// A position in a tree, and the entries read last. Once warm, it allocates nothing.
pub struct Cursor {
    pub(crate) tree: TreeId,
    pub(crate) scan: Scan,
    pub(crate) ring: ScanRing,
    pub(crate) batch: Batch,
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            tree: TreeId::ROOT,
            scan: Scan::default(),
            ring: ScanRing::default(),
            batch: Batch::default(),
        }
    }
}

impl Cursor {
    #[inline]
    pub fn seek(&mut self, tree: TreeId, from: &[u8], below: Option<&[u8]>, direction: Direction) {
        self.restart(tree).seek(from, below, direction);
    }

    #[inline]
    pub fn seek_prefix(&mut self, tree: TreeId, prefix: &[u8], direction: Direction) {
        self.restart(tree).seek_prefix(prefix, direction);
    }

    #[inline]
    fn restart(&mut self, tree: TreeId) -> &mut Scan {
        self.tree = tree;
        self.batch.clear();
        self.ring.clear();
        &mut self.scan
    }

    /// Until the next seek, only so many bytes of each value are needed.
    #[inline]
    pub fn truncate_values(&mut self, bytes: usize) {
        self.scan.value_limit = bytes;
    }

    /// True if no further fetch can return anything.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.scan.is_finished()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.batch.items.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.batch.items.is_empty()
    }

    #[inline]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        self.view(&self.batch.items[index])
    }

    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        self.batch.items.iter().map(|item| self.view(item))
    }

    #[inline]
    pub fn values(&self, entries: Range<usize>) -> impl ExactSizeIterator<Item = &[u8]> {
        self.batch.values(entries)
    }

    #[inline(always)]
    fn view(&self, item: &Item) -> Entry<'_> {
        Entry {
            key: self.batch.key(item),
            value: self.batch.value(item),
            version: Version(item.tag).flagged(false),
        }
    }

    /// Reads the next entries as they are in the tree, whoever wrote them.
    #[inline]
    pub(crate) fn step(&mut self, versions: &Versions, limit: usize) -> Result<()> {
        self.step_for(versions, limit, Position(u64::MAX))
    }

    /// Stops short of a leaf from which entries may have moved that this horizon needs.
    #[inline]
    fn step_for(&mut self, versions: &Versions, limit: usize, horizon: Position) -> Result<()> {
        let (tree, Self { scan, ring, batch, .. }) = (versions.tree(self.tree)?, self);
        batch.clear();
        for _ in 0..LEAVES_PER_FETCH {
            let wanted = limit - batch.items.len();
            (versions.pool)
                .retry_scanning(Some(ring), |insist| scan.step(tree, wanted, batch, insist))?;
            if versions.side.concerns(horizon) {
                scan.step_back();
                batch.items.truncate(limit - wanted);
                break;
            }
            if scan.is_finished() || batch.items.len() == limit || batch.is_large() {
                break;
            }
        }
        Ok(())
    }
}

/// Whether recent snapshots saw recent transactions. An answer never changes.
#[derive(Default)]
pub struct Verdicts([(Position, Lsn, bool); 4]);

impl Verdicts {
    #[inline(always)]
    fn sees(
        &mut self,
        versions: &Versions,
        snapshot: &Snapshot,
        transaction: Position,
    ) -> Attempt<bool> {
        let known = &mut self.0[transaction.number() as usize % 4];
        if (known.0, known.1) != (transaction, snapshot.commits_up_to) {
            // A commit reserves and stamps under this page's latch, so one that the snapshot
            // includes is never found unstamped (trap 4).
            let (read, begin) = versions.undo.read(&versions.pool, transaction)?;
            let commit = read.read(false, || begin.commit())?;
            let sees = commit.is_some_and(|commit| commit <= snapshot.commits_up_to);
            *known = (transaction, snapshot.commits_up_to, sees);
        }
        Ok(known.2)
    }
}

impl Session {
    /// The cursor only lends its buffer.
    #[inline]
    pub fn get<'c>(
        &mut self,
        tree: TreeId,
        key: &[u8],
        snapshot: &Snapshot,
        cursor: &'c mut Cursor,
    ) -> Result<Option<Entry<'c>>> {
        self.get_truncated(tree, key, usize::MAX, snapshot, cursor)
    }

    /// Like [`get`](Self::get), for the first `value_limit` bytes of the value.
    #[inline(always)]
    pub fn get_truncated<'c>(
        &mut self,
        id: TreeId,
        key: &[u8],
        value_limit: usize,
        snapshot: &Snapshot,
        cursor: &'c mut Cursor,
    ) -> Result<Option<Entry<'c>>> {
        if self.serial.is_some() {
            self.read_key_marking(id, key, value_limit, snapshot, cursor)?;
        } else {
            self.read_key(id, key, value_limit, snapshot, cursor)?;
        }
        Ok(cursor.entries().next())
    }

    #[inline(always)]
    pub(crate) fn read_key(
        &mut self,
        id: TreeId,
        key: &[u8],
        value_limit: usize,
        snapshot: &Snapshot,
        cursor: &mut Cursor,
    ) -> Result<()> {
        let versions = &self.shared().versions;
        let (tree, key) = (versions.tree(id)?, Key::new(key));
        versions.pool.retry(
            #[inline(always)]
            |insist| tree.find(&key)?.copy_to(&mut cursor.batch, value_limit, insist),
        )?;
        self.keep_visible(&mut cursor.batch, snapshot, value_limit)?;
        if cursor.is_empty() && self.shared().versions.side.concerns(snapshot.horizon) {
            self.get_aside(id, key.bytes, value_limit, snapshot, &mut cursor.batch)?;
        }
        Ok(())
    }

    /// Finds the row that has `key` in a unique index, whose entries' keys end in row ids.
    ///
    /// An entry below the horizon was live before the snapshot and still is. So any other with
    /// this key was deleted before then, and the first entry is enough to look at.
    #[inline(always)]
    pub fn glance(&mut self, index: TreeId, key: &[u8], snapshot: &Snapshot) -> Result<Glance> {
        if self.serial.is_some() {
            self.mark_key(index, key)?;
        }
        let versions = &self.shared().versions;
        let (tree, key) = (versions.tree(index)?, Key::new(key));
        let first = versions.pool.retry(
            #[inline(always)]
            |insist| tree.find(&key)?.first_with(&key, insist),
        )?;
        Ok(match first {
            First::None if !versions.side.concerns(snapshot.horizon) => Glance::Absent,
            First::Entry { tag, key_end } if snapshot.accepts_at_once(tag) => {
                Glance::Row(RowId::from_key(&key_end))
            }
            _ => Glance::Unclear,
        })
    }

    /// Reads the next visible entries: from a few leaves, at most `limit`, and perhaps none. Returns
    /// false at the end.
    #[inline]
    pub fn fetch(
        &mut self,
        cursor: &mut Cursor,
        snapshot: &Snapshot,
        limit: usize,
    ) -> Result<bool> {
        if cursor.is_finished() {
            cursor.batch.clear();
            return Ok(false);
        }
        if self.serial.is_some() {
            self.read_on_marking(cursor, snapshot, limit)?;
        } else {
            self.read_on(cursor, snapshot, limit)?;
        }
        Ok(!(cursor.is_empty() && cursor.is_finished()))
    }

    #[inline(always)]
    pub(crate) fn read_on(
        &mut self,
        cursor: &mut Cursor,
        snapshot: &Snapshot,
        limit: usize,
    ) -> Result<()> {
        if self.shared().versions.side.concerns(snapshot.horizon) {
            return self.fetch_with_side(cursor, snapshot, limit);
        }
        cursor.step_for(&self.shared().versions, limit, snapshot.horizon)?;
        self.keep_visible(&mut cursor.batch, snapshot, cursor.scan.value_limit)
    }

    #[inline(always)]
    pub(crate) fn keep_visible(
        &mut self,
        batch: &mut Batch,
        snapshot: &Snapshot,
        value_limit: usize,
    ) -> Result<()> {
        if snapshot.accepts_at_once(batch.greatest_tag) {
            Ok(())
        } else {
            self.judge(batch, snapshot, value_limit)
        }
    }

    /// Takes each entry back to the version that `snapshot` sees, and drops the deleted.
    pub(crate) fn judge(
        &mut self,
        batch: &mut Batch,
        snapshot: &Snapshot,
        value_limit: usize,
    ) -> Result<()> {
        let (versions, verdicts) = (&self.engine.0.versions, &mut self.verdicts);
        let (own, mut index) = (self.writing.map(|writing| writing.id).or(self.reads_for), 0);
        versions.pool.retry(|_| {
            // Neighbours were often changed together, and then have their undo on one page.
            let mut last_page: Option<(u64, Optimistic)> = None;
            let mut next_page: Option<Page> = None;
            while let Some(&item) = batch.items.get(index) {
                let position = Version(item.tag).position();
                if position < snapshot.horizon {
                    index += 1;
                    continue;
                }
                // A record does not change once an entry names it, so only eviction or the
                // page's growth can spoil this read.
                let read = match last_page {
                    Some((number, read)) if number == position.number() => read,
                    Some((number, _)) if number + 1 == position.number() => {
                        next_page = versions.pool.prefetch(versions.undo.page(number + 2));
                        versions.undo.read(&versions.pool, position)?.0
                    }
                    _ => versions.undo.read(&versions.pool, position)?.0,
                };
                last_page = Some((position.number(), read));
                if let Some(next) = next_page {
                    // Records of a like size are at like places.
                    [0, 7].into_iter().for_each(|at| next.prefetch_word(position.word() + at));
                }
                let record = Record::at(read.page, position);
                let transaction = read.read(false, || record.transaction())?;
                let visible = match own {
                    Some(own) if own == transaction => position <= snapshot.own_up_to,
                    _ => {
                        transaction < snapshot.horizon
                            || verdicts.sees(versions, snapshot, transaction)?
                    }
                };
                if visible {
                    index += 1;
                    continue;
                }
                if let Some(serial) = self.serial.as_mut().filter(|_| own != Some(transaction)) {
                    serial.pass_over(transaction);
                }
                let (tag, bytes) = (record.replaced().0, record.value_bytes().min(value_limit));
                batch.items[index] = read.read(false, || {
                    batch.revise(item, tag, read.page, record.value_word(), bytes)
                })?;
            }
            Ok(())
        })?;
        batch.items.retain(|item| !Version(item.tag).is_deleted());
        Ok(())
    }
}
