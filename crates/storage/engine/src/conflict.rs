//! Newest versions, and waiting for the transactions that own them.
//!
//! A change is its own lock, so a writer that meets nobody touches no lock table. One that must
//! wait first queues for the row, which keeps waiters in order and wakes them one at a time. At
//! the head of that queue it records a lock in its blocker's name, and waits for that.

use crate::undo::Position;
use crate::write::{Condition, Stripe};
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

const MOST_KEPT_ROWS: usize = 8;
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

/// Who has some unique bytes of key.
pub enum Occupant {
    Nobody,
    /// The entry's whole key.
    Live(Vec<u8>),
    Blocked(Blocker),
}

/// An open transaction's change that is in the way.
#[derive(Debug)]
pub struct Blocker {
    tree: TreeId,
    key: Vec<u8>,
    version: Version,
    author: Open,
    /// None for one who must not queue: those in the queue may be waiting for it, or it may pass
    /// their changes.
    pub(crate) queue: Option<Resource>,
}

impl Blocker {
    pub(crate) fn new(tree: TreeId, key: &[u8], version: Version, author: Open) -> Self {
        Self { tree, key: key.to_vec(), version, author, queue: Some(queue_of(tree, key)) }
    }
}

pub fn queue_of(tree: TreeId, key: &[u8]) -> Resource {
    Resource::Row(tree.to_bits(), hash(tree, key))
}

#[derive(Clone, Copy, Debug)]
pub struct Open {
    id: Position,
    lane: usize,
    seat: usize,
}

pub enum Author {
    Own,
    Committed(Lsn),
    Open(Open),
}

/// Counts of unique insertions, and of changes to row locks, by a hash of the key. A check holds only while its count does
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

    #[inline]
    pub fn read(&self, tree: TreeId, key: &[u8]) -> Stripe {
        let stripe = hash(tree, key) as usize % KEY_STRIPES;
        Stripe { stripe, seen: self.0[stripe].load(SeqCst) }
    }
}

pub fn hash(tree: TreeId, key: &[u8]) -> u64 {
    FxBuildHasher.hash_one((tree, key))
}

/// Lends two cursors that this thread keeps warm.
#[inline]
pub fn with_cursors<T>(work: impl FnOnce(&mut [Cursor; 2]) -> T) -> T {
    let mut cursors = SPARE_CURSORS.take().unwrap_or_default();
    let outcome = work(&mut cursors);
    SPARE_CURSORS.set(Some(cursors));
    outcome
}

thread_local!(static SPARE_CURSORS: Cell<Option<Box<[Cursor; 2]>>> = const { Cell::new(None) });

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
        let (version, author) = self.examine(id, key, snapshot, cursor)?;
        Ok(match author {
            Author::Open(author) => {
                Newest::Blocked(self.blocked_by_change(id, key, version, author, snapshot)?)
            }
            Author::Committed(commit) if version.is_deleted() && self.serial.is_some() => {
                self.follow_deletion(id, commit);
                Newest::Deleted { own: false }
            }
            _ if version.is_deleted() => Newest::Deleted { own: matches!(author, Author::Own) },
            Author::Own => Newest::Own(cursor.entry(0)),
            Author::Committed(_) => Newest::Committed(cursor.entry(0)),
        })
    }

    /// A count that grows with each change that this transaction makes.
    pub fn changes_so_far(&self) -> u64 {
        self.last_undo().0
    }

    /// What that count was when this transaction had last changed an entry. It must have.
    pub fn last_change_of(&self, id: TreeId, key: &[u8]) -> Result<u64> {
        Ok(self.shared().versions.version_of(id, key)?.position().0)
    }

    /// Whether an entry was removed so lately that this snapshot may predate the removal.
    pub fn was_lately_removed(&self, id: TreeId, key: &[u8], snapshot: &Snapshot) -> Result<bool> {
        let versions = &self.shared().versions;
        match versions.version_of(id, key)? {
            Version::ABSENT => versions.has_moved(id, key, snapshot.horizon),
            version => Ok(version.is_deleted() && version.position() >= snapshot.horizon),
        }
    }

    /// Reads an entry as it is in the tree, and finds out who wrote it.
    pub(crate) fn examine(
        &mut self,
        id: TreeId,
        key: &[u8],
        snapshot: &Snapshot,
        cursor: &mut Cursor,
    ) -> Result<(Version, Author)> {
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
        Ok((version, author))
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
        let prefix = &key[..unique_bytes];
        let outcome = loop {
            let stripe = self.shared().key_stripes.read(tree, prefix);
            match self.occupant(tree, prefix, &[], snapshot)? {
                Occupant::Nobody => {}
                Occupant::Live(_) => break Unique::Duplicate,
                Occupant::Blocked(blocker) => return Ok(Unique::Blocked(blocker)),
            }
            if self.write(tree, key, Some(value), Condition::Uncontested(stripe))? {
                break Unique::Inserted;
            }
        };
        self.leave_row_queue();
        if matches!(outcome, Unique::Duplicate) && self.serial.is_some() {
            self.follow_readers(tree, key)?;
            self.mark_key(tree, prefix)?;
        }
        Ok(outcome)
    }

    /// Puts an entry whose uniqueness is to be checked later, by [`occupant`](Self::occupant). No
    /// [`put_unique`](Self::put_unique) that ends after this misses it.
    pub fn put_unchecked(&mut self, tree: TreeId, key: &[u8], unique_bytes: usize) -> Result<()> {
        loop {
            let stripe = self.shared().key_stripes.read(tree, &key[..unique_bytes]);
            if self.write(tree, key, Some(&[]), Condition::Uncontested(stripe))? {
                return Ok(());
            }
        }
    }

    /// Looks among the newest versions for an entry that starts with `prefix`, other than `except`.
    pub fn occupant(
        &mut self,
        tree: TreeId,
        prefix: &[u8],
        except: &[u8],
        snapshot: &Snapshot,
    ) -> Result<Occupant> {
        let versions = &self.shared().versions;
        let (entries, key) = (versions.tree(tree)?, Key::new(prefix));
        if !versions.pool.retry(|insist| entries.may_have_prefix(&key, insist))? {
            return self.follow_moved_deletions(tree, prefix, snapshot).map(|()| Occupant::Nobody);
        }
        with_cursors(|[range, single]| {
            range.seek_prefix(tree, prefix, Direction::Forward);
            while !range.is_finished() {
                range.step(&self.shared().versions, usize::MAX)?;
                for entry in range.entries().filter(|entry| entry.key != except) {
                    if entry.version.is_deleted() && entry.version.position() < snapshot.horizon {
                        continue;
                    }
                    match self.newest(tree, entry.key, snapshot, single)? {
                        Newest::Committed(_) | Newest::Own(_) => {
                            return Ok(Occupant::Live(entry.key.to_vec()));
                        }
                        Newest::Blocked(blocker) => return Ok(Occupant::Blocked(blocker)),
                        Newest::Deleted { .. } => {}
                    }
                }
            }
            self.follow_moved_deletions(tree, prefix, snapshot)?;
            Ok(Occupant::Nobody)
        })
    }

    /// Reads a cursor's next entries whoever wrote them, even if they are deleted. Ask
    /// [`newest`](Self::newest) about each.
    pub fn fetch_unjudged(&mut self, cursor: &mut Cursor, limit: usize) -> Result<()> {
        cursor.step(&self.shared().versions, limit)
    }

    /// Returns when it is this connection's turn to look at the row again. It keeps its place in
    /// the queue until [`leave_row_queue`](Self::leave_row_queue).
    pub fn wait_for(&mut self, blocker: Blocker, limits: WaitLimits) -> Result<()> {
        if self.awaited_row != blocker.queue {
            self.leave_row_queue();
            if let Some(row) = blocker.queue {
                let mode = LockMode::AccessExclusive;
                self.shared().locks.acquire(row, self.id, mode, limits, &self.interrupt)?;
                self.awaited_row = Some(row);
            }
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
        let found = shared.versions.version_of(blocker.tree, &blocker.key)?;
        if found.flagged(false) == blocker.version.flagged(false) {
            shared.locks.acquire(transaction, self.id, LockMode::Share, limits, &self.interrupt)?;
            shared.locks.release(transaction, self.id, LockMode::Share);
        }
        Ok(())
    }

    /// The table or index in which it is blocked, and the row that the entry there belongs to.
    pub fn place_of(&self, blocker: &Blocker) -> (TreeId, crate::RowId) {
        let (tree, key) = match self.shared().lock_tree.get() == Some(&blocker.tree) {
            true => {
                let (tree, key, _) = crate::row_lock::read_key(&blocker.key);
                (tree, key)
            }
            false => (blocker.tree, &blocker.key[..]),
        };
        (tree, crate::RowId::from_key(key))
    }

    /// Stays first in the queue of a row that it has changed. All behind must wait for this
    /// transaction anyway, and the next is then woken once rather than twice.
    pub(crate) fn keep_row_queue(&mut self, tree: TreeId, key: &[u8]) {
        if self.kept_rows.len() < MOST_KEPT_ROWS {
            self.kept_rows.extend(self.awaited_row.take_if(|row| *row == queue_of(tree, key)));
        }
    }

    #[inline]
    pub(crate) fn leave_all_row_queues(&mut self) {
        self.leave_row_queue();
        while let Some(row) = self.kept_rows.pop() {
            self.shared().locks.release(row, self.id, LockMode::AccessExclusive);
        }
    }

    #[inline]
    pub fn leave_row_queue(&mut self) {
        if let Some(row) = self.awaited_row.take() {
            self.shared().locks.release(row, self.id, LockMode::AccessExclusive);
        }
    }
}
