//! Explicit row locks (trap 11).
//!
//! A lock is an entry in a temporary tree, so locks spill like any data. The entry is a *deletion*,
//! and the lock is held while that deletion's transaction is open. Nothing ever releases one:
//! rollback and recovery undo it, and purge removes it, as they do any other. Whoever finds that a
//! holder has committed raises its floor, and so sees what the holder did.
//!
//! | Bytes of the key | Field |
//! |---|---|
//! | 8, 6 | the tree and the row |
//! | 1 | the mode |
//! | 8 | the connection, so that a row has few entries however far purge lags |
//!
//! Invariants:
//! 1. While a row has a lock, its tag is flagged, or its newest version is the holder's own. So a
//!    writer that finds no flag need not look here.
//! 2. Taking a lock and changing a flagged row both raise the row's stripe, and fail if it has
//!    risen since they looked for conflicts.
//! 3. Whoever changes a row's key holds [`RowLock::Update`] first. Any other change that is not a
//!    deletion lets [`RowLock::KeyShare`] pass.

use crate::conflict::{Author, Open, queue_of, with_cursors};
use crate::write::Condition;
use crate::{Blocker, Cursor, Direction, Newest, Session, Snapshot, TreeId, TreeKind, Version};
use std::ops::RangeInclusive;
use unlatch_base::{Error, Result};
use unlatch_btree::{Key, Tree};

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowLock {
    KeyShare,
    Share,
    /// What an update that changes no key amounts to.
    NoKeyUpdate,
    /// What a deletion amounts to.
    Update,
}

type Modes = RangeInclusive<u8>;

const STRONGEST: u8 = RowLock::Update as u8;
const ROW_BYTES: usize = 6;
const MODE_AT: usize = 8 + ROW_BYTES;

impl RowLock {
    pub(crate) const ALL: [Self; 4] =
        [Self::KeyShare, Self::Share, Self::NoKeyUpdate, Self::Update];

    fn conflicts(self) -> Modes {
        STRONGEST - self as u8..=STRONGEST
    }
}

/// A table's row.
#[derive(Clone, Copy)]
struct Row<'a> {
    tree: TreeId,
    key: &'a [u8],
}

impl Row<'_> {
    fn lock_key(self, mode: u8, connection: u64) -> [u8; MODE_AT + 9] {
        let mut key = [mode; MODE_AT + 9];
        key[..8].copy_from_slice(&self.tree.to_bits().to_be_bytes());
        key[8..MODE_AT].copy_from_slice(self.key);
        key[MODE_AT + 1..].copy_from_slice(&connection.to_be_bytes());
        key
    }
}

/// The tree, the row and the mode in a lock's key.
pub fn read_key(key: &[u8]) -> (TreeId, &[u8], u8) {
    let tree = u64::from_be_bytes(std::array::from_fn(|at| key[at]));
    (TreeId::from_bits(tree), &key[8..MODE_AT], key[MODE_AT])
}

impl Session {
    /// Locks the row with this id's key, unless it is blocked or deleted, and returns its newest
    /// version. Where `KeyShare` passes an open change, that counts as committed: only its key may
    /// be relied on.
    pub fn lock_row<'c>(
        &mut self,
        tree: TreeId,
        key: &[u8; ROW_BYTES],
        mode: RowLock,
        snapshot: &Snapshot,
        cursor: &'c mut Cursor,
    ) -> Result<Newest<'c>> {
        let row = Row { tree, key };
        loop {
            let stripe = self.shared().key_stripes.read(tree, key);
            // The locks come first: a change of key is undone before its lock is (3).
            if let Some(blocker) = self.locker_of(tree, key, mode, snapshot)? {
                return Ok(Newest::Blocked(blocker));
            }
            let (version, author) = self.examine(tree, key, snapshot, cursor)?;
            let is_own = matches!(author, Author::Own);
            match author {
                Author::Open(author) if version.is_deleted() || mode != RowLock::KeyShare => {
                    let mut blocker =
                        self.blocked_by_change(tree, key, version, author, snapshot)?;
                    blocker.queue = blocker.queue.filter(|_| mode != RowLock::KeyShare);
                    return Ok(Newest::Blocked(blocker));
                }
                _ if version.is_deleted() => return Ok(Newest::Deleted { own: is_own }),
                Author::Own if mode != RowLock::Update => {}
                _ if !version.is_flagged() => {
                    self.flag(row, version)?;
                    continue;
                }
                _ if self.holds(row, mode, snapshot)? => {}
                _ => {
                    let (locks, lock) =
                        (self.lock_tree()?, row.lock_key(mode as u8, self.row_locker));
                    if !self.write(locks, &lock, None, Condition::Uncontested(stripe))? {
                        continue;
                    }
                }
            }
            let entry = cursor.entry(0);
            return Ok(if is_own { Newest::Own(entry) } else { Newest::Committed(entry) });
        }
    }

    /// Another transaction's lock on the row that conflicts with this mode.
    pub fn locker_of(
        &mut self,
        tree: TreeId,
        key: &[u8; ROW_BYTES],
        mode: RowLock,
        snapshot: &Snapshot,
    ) -> Result<Option<Blocker>> {
        let row = Row { tree, key };
        let Some(mut blocker) = self.holder(row, mode.conflicts(), snapshot)? else {
            return Ok(None);
        };
        blocker.queue = (mode != RowLock::KeyShare && !self.has_stake(row, snapshot)?)
            .then(|| queue_of(tree, key));
        Ok(Some(blocker))
    }

    pub(crate) fn blocked_by_change(
        &mut self,
        tree: TreeId,
        key: &[u8],
        version: Version,
        author: Open,
        snapshot: &Snapshot,
    ) -> Result<Blocker> {
        let mut blocker = Blocker::new(tree, key, version, author);
        if version.is_flagged() && self.has_stake(Row { tree, key }, snapshot)? {
            blocker.queue = None;
        }
        Ok(blocker)
    }

    /// [`replace`](Self::replace), for a row whose tag was not `seen`, perhaps only by its flag.
    #[cold]
    pub(crate) fn replace_flagged(
        &mut self,
        tree: TreeId,
        key: &[u8],
        seen: Version,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        let (row, newest) = (Row { tree, key }, seen.flagged(true));
        let mode = if value.is_some() { RowLock::NoKeyUpdate } else { RowLock::Update };
        while self.shared().versions.version_of(tree, key)? == newest {
            let (stripe, snapshot) = (self.shared().key_stripes.read(tree, key), self.snapshot());
            if self.holder(row, mode.conflicts(), &snapshot)?.is_some() {
                break;
            }
            let stays_flagged = value.is_some() && self.holder(row, 0..=0, &snapshot)?.is_some();
            if self.write(
                tree,
                key,
                value,
                Condition::Unlocked { newest, stripe, stays_flagged },
            )? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The first other transaction that holds the row in one of these modes.
    fn holder(&mut self, row: Row, modes: Modes, snapshot: &Snapshot) -> Result<Option<Blocker>> {
        let Some(&locks) = self.shared().lock_tree.get() else { return Ok(None) };
        let (from, below) = (row.lock_key(*modes.start(), 0), row.lock_key(modes.end() + 1, 0));
        with_cursors(|[range, single]| {
            range.seek(locks, &from, Some(&below), Direction::Forward);
            while !range.is_finished() {
                range.step(&self.shared().versions, usize::MAX)?;
                for lock in range.entries().filter(|it| it.version.position() >= snapshot.horizon) {
                    if let (version, Author::Open(holder)) =
                        self.examine(locks, lock.key, snapshot, single)?
                    {
                        return Ok(Some(Blocker::new(locks, lock.key, version, holder)));
                    }
                }
            }
            Ok(None)
        })
    }

    fn holds(&mut self, row: Row, mode: RowLock, snapshot: &Snapshot) -> Result<bool> {
        let Some(&locks) = self.shared().lock_tree.get() else { return Ok(false) };
        self.wrote(locks, &row.lock_key(mode as u8, self.row_locker), snapshot)
    }

    /// Whether others may be waiting for this transaction on account of the row.
    fn has_stake(&mut self, row: Row, snapshot: &Snapshot) -> Result<bool> {
        for mode in [RowLock::KeyShare, RowLock::Share, RowLock::NoKeyUpdate] {
            if self.holds(row, mode, snapshot)? {
                return Ok(true);
            }
        }
        self.wrote(row.tree, row.key, snapshot)
    }

    fn wrote(&mut self, tree: TreeId, key: &[u8], snapshot: &Snapshot) -> Result<bool> {
        Ok(self.has_written()
            && with_cursors(|[cursor, _]| self.examine(tree, key, snapshot, cursor))
                .map(|(_, author)| matches!(author, Author::Own))?)
    }

    /// Flags the row, if this is still its version. The flag has neither undo nor redo.
    fn flag(&mut self, row: Row, version: Version) -> Result<()> {
        let (writing, shared) = (self.begin_writing()?, self.shared());
        shared.in_lane(writing.lane, self.purpose, |lane| {
            let (tree, key) = (shared.versions.tree(row.tree)?, Key::new(row.key));
            let spot = tree.find(&key)?;
            if spot.tag() != Some(version.0) {
                return spot.leaf.validate();
            }
            tree.make_room(&mut lane.supplies, &spot, &key, spot.value_bytes())?;
            tree.latch(&mut lane.supplies, spot)?.set_tag(&key, version.flagged(true).0);
            Ok(())
        })
    }

    fn lock_tree(&mut self) -> Result<TreeId> {
        let (writing, shared) = (self.begin_writing()?, self.shared());
        if let Some(&tree) = shared.lock_tree.get() {
            return Ok(tree);
        }
        let versions = &shared.versions;
        if versions.forest.is_full() {
            return Err(Error::DiskFull);
        }
        shared.in_lane(writing.lane, self.purpose, |lane| {
            Ok(*shared.lock_tree.get_or_init(|| {
                let root = Tree::create(&versions.pool, &mut lane.supplies).root;
                versions.forest.add(root, TreeKind::Temporary)
            }))
        })
    }
}
