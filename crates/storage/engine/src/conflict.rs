//! Newest versions, and waiting for the transactions that own them.
//!
//! A change is its own lock, so a writer that meets nobody touches no lock table. One that must
//! wait first queues for the row, which keeps waiters in order and wakes them one at a time. At
//! the head of that queue it records a lock in its blocker's name, and waits for that.

use crate::undo::Position;
use crate::write::Condition;
use crate::{Cursor, Direction, Entry, LockMode, Session, Snapshot, TreeId, Version, WaitLimits};
use rustc_hash::FxBuildHasher;
use std::cell::Cell;
use std::hash::BuildHasher;
use unlatch_base::Result;
use unlatch_base::sync::AtomicU64;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_btree::Key;
use unlatch_locks::Resource;
use unlatch_pages::Attempt;
use unlatch_wal::Lsn;

const KEY_STRIPES: usize = 1 << 14;

pub enum Newest<'c> {
    Committed(Entry<'c>),
    Own(Entry<'c>),
    /// Or never there.
    Deleted {
        own: bool,
    },
    Blocked(Blocker),
}

pub enum Unique {
    Inserted,
    Duplicate,
    Blocked(Blocker),
}

/// An open transaction's change that is in the way.
#[derive(Debug)]
pub struct Blocker {
    tree: TreeId,
    key: Vec<u8>,
    version: Version,
    author: Open,
}

#[derive(Clone, Copy, Debug)]
struct Open {
    id: Position,
    lane: usize,
    seat: usize,
}

enum Author {
    Own,
    Committed(Lsn),
    Open(Open),
}

/// Counts of unique insertions, by a hash of the key. A check holds only while its count does
/// (trap 9).
pub struct KeyStripes(Box<[AtomicU64]>);

impl Default for KeyStripes {
    fn default() -> Self {
        Self((0..KEY_STRIPES).map(|_| AtomicU64::new(0)).collect())
    }
}

impl KeyStripes {
    pub fn get(&self, stripe: usize) -> &AtomicU64 {
        &self.0[stripe]
    }
}

fn hash(tree: TreeId, key: &[u8]) -> u64 {
    FxBuildHasher.hash_one((tree, key))
}

impl Session {
    /// The version that a writer must build on. A commit counts from its stamp, before it is
    /// durable, so this raises the floor (R3). `snapshot` only keeps undo from being freed.
    pub fn newest<'c>(
        &mut self,
        id: TreeId,
        key: &[u8],
        snapshot: &Snapshot,
        cursor: &'c mut Cursor,
    ) -> Result<Newest<'c>> {
        let versions = &self.shared().versions;
        let (tree, search_key) = (versions.tree(id)?, Key::new(key));
        let (version, author) = versions.pool.retry(|insist| {
            let spot = tree.find(&search_key)?;
            spot.copy_to(&mut cursor.batch, usize::MAX, insist)?;
            let version =
                cursor.batch.items.first().map_or(Version::ABSENT, |item| Version(item.tag));
            let author = self.author(version.position(), snapshot)?;
            // The author may have rolled back to a savepoint, and only then committed.
            spot.leaf.validate()?;
            Ok((version, author))
        })?;
        if let Author::Committed(commit) = author {
            self.floor = self.floor.max(commit);
        }
        Ok(match author {
            Author::Open(author) => {
                Newest::Blocked(Blocker { tree: id, key: key.to_vec(), version, author })
            }
            _ if version.is_deleted() => Newest::Deleted { own: matches!(author, Author::Own) },
            Author::Own => Newest::Own(cursor.entry(0)),
            Author::Committed(_) => Newest::Committed(cursor.entry(0)),
        })
    }

    fn author(&self, change: Position, snapshot: &Snapshot) -> Attempt<Author> {
        let (pool, undo) = (&*self.shared().versions.pool, &self.shared().versions.undo);
        let mut id = change;
        if change >= snapshot.horizon {
            let (read, record) = undo.read(pool, change)?;
            id = read.read(false, || record.transaction())?;
        }
        if id < snapshot.horizon {
            return Ok(Author::Committed(Lsn(0)));
        }
        if self.writing.is_some_and(|writing| writing.id == id) {
            return Ok(Author::Own);
        }
        let (read, begin) = undo.read(pool, id)?;
        let (commit, (lane, seat)) =
            read.read(false, || (begin.commit(), begin.lane_and_seat()))?;
        Ok(commit.map_or(Author::Open(Open { id, lane, seat }), Author::Committed))
    }

    /// Puts an entry, unless a live one starts with the same `unique_bytes` of key.
    pub fn put_unique(
        &mut self,
        tree: TreeId,
        key: &[u8],
        unique_bytes: usize,
        value: &[u8],
        snapshot: &Snapshot,
    ) -> Result<Unique> {
        thread_local!(static SPARE: Cell<Option<Box<[Cursor; 2]>>> = const { Cell::new(None) });
        let (prefix, mut cursors) = (&key[..unique_bytes], SPARE.take().unwrap_or_default());
        let stripe = hash(tree, prefix) as usize % KEY_STRIPES;
        let outcome = loop {
            let seen = self.shared().key_stripes.get(stripe).load(SeqCst);
            if let Some(obstacle) = self.find_live(tree, prefix, snapshot, &mut cursors)? {
                break obstacle;
            }
            if self.write(tree, key, Some(value), Condition::Uncontested { stripe, seen })? {
                break Unique::Inserted;
            }
        };
        SPARE.set(Some(cursors));
        if !matches!(outcome, Unique::Blocked(_)) {
            self.leave_row_queue();
        }
        Ok(outcome)
    }

    fn find_live(
        &mut self,
        tree: TreeId,
        prefix: &[u8],
        snapshot: &Snapshot,
        [range, single]: &mut [Cursor; 2],
    ) -> Result<Option<Unique>> {
        range.seek_prefix(tree, prefix, Direction::Forward);
        while !range.is_finished() {
            range.step(&self.shared().versions, usize::MAX)?;
            for entry in range.entries() {
                if entry.version.is_deleted() && entry.version.position() < snapshot.horizon {
                    continue;
                }
                match self.newest(tree, entry.key, snapshot, single)? {
                    Newest::Committed(_) | Newest::Own(_) => return Ok(Some(Unique::Duplicate)),
                    Newest::Blocked(blocker) => return Ok(Some(Unique::Blocked(blocker))),
                    Newest::Deleted { .. } => {}
                }
            }
        }
        Ok(None)
    }

    /// Returns when it is this connection's turn to look at the row again. It keeps its place in
    /// the queue until [`leave_row_queue`](Self::leave_row_queue).
    pub fn wait_for(&mut self, blocker: Blocker, limits: WaitLimits) -> Result<()> {
        let row = Resource::Row(blocker.tree.to_bits(), hash(blocker.tree, &blocker.key));
        if self.awaited_row != Some(row) {
            self.leave_row_queue();
            self.shared().locks.acquire(
                row,
                self.id,
                LockMode::AccessExclusive,
                limits,
                &self.interrupt,
            )?;
            self.awaited_row = Some(row);
        }
        let (shared, author) = (self.shared(), blocker.author);
        let transaction = Resource::Transaction(author.id.0);
        match shared.lanes[author.lane].lock().open.find(author.seat, author.id) {
            Some(open) => {
                open.awaited = true;
                shared.locks.record(transaction, open.owner, LockMode::Exclusive);
            }
            None => return Ok(()),
        }
        // A rollback to a savepoint, before the lock was recorded, would wake nobody.
        let (tree, key) = (shared.versions.tree(blocker.tree)?, Key::new(&blocker.key));
        let tag = shared.versions.pool.retry(|insist| {
            let spot = tree.find(&key)?;
            spot.leaf.read(insist, || spot.tag())
        })?;
        if tag == Some(blocker.version.0) {
            shared.locks.acquire(transaction, self.id, LockMode::Share, limits, &self.interrupt)?;
            shared.locks.release(transaction, self.id, LockMode::Share);
        }
        Ok(())
    }

    #[inline]
    pub fn leave_row_queue(&mut self) {
        if let Some(row) = self.awaited_row.take() {
            self.shared().locks.release(row, self.id, LockMode::AccessExclusive);
        }
    }
}
