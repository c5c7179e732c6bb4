//! Changing entries in place, with undo for readers and redo for the log.

use crate::engine::Shared;
use crate::lane::Lane;
use crate::redo::Operation;
use crate::session::Writing;
use crate::undo::{self, Change, Kind, Position};
use crate::{MAX_ENTRY_BYTES, MAX_KEY_BYTES, Session, TreeId, TreeKind, Version};
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::{Error, Result};
use unlatch_btree::{Key, Tree};
use unlatch_pages::{Attempt, Purpose, Stop};

/// A change that restarts so often splits its leaf. Otherwise the rows of a small, busy table
/// would share one latch.
const CONTENDED_RESTARTS: u32 = 2;

/// What must hold for a write to happen.
#[derive(Clone, Copy)]
pub enum Condition {
    None,
    NewestIs(Version),
    Uncontested(Stripe),
    /// Both, for a flagged row. The new version is flagged only if locks outlast the change.
    Unlocked {
        newest: Version,
        stripe: Stripe,
        stays_flagged: bool,
    },
}

/// A key's stripe, which must still have this count. It is raised under the leaf's latch, so
/// whoever reads the new count finds the entry.
#[derive(Clone, Copy)]
pub struct Stripe {
    pub stripe: usize,
    pub seen: u64,
}

#[inline]
pub fn check_size(key: &[u8], value: &[u8]) -> Result<()> {
    for (size, limit) in [(key.len(), MAX_KEY_BYTES), (key.len() + value.len(), MAX_ENTRY_BYTES)] {
        if size > limit {
            return Err(Error::TooLarge {
                size: size.try_into().unwrap_or(u32::MAX),
                limit: limit as u32,
            });
        }
    }
    Ok(())
}

impl Shared {
    /// Returns the undo record's position, unless the condition failed.
    #[inline(always)]
    pub(crate) fn write_entry(
        &self,
        lane: &mut Lane,
        writing: Writing,
        id: TreeId,
        key: &[u8],
        (kind, bytes): (Kind, &[u8]),
        condition: Condition,
    ) -> Attempt<Option<Position>> {
        let (pool, undo, tree) =
            (&*self.versions.pool, &self.versions.undo, self.versions.tree(id)?);
        let search_key = Key::new(key);
        let spot = tree.find(&search_key)?;
        let (replaced, value_bytes) =
            (spot.tag().map_or(Version::ABSENT, Version), spot.value_bytes());
        spot.leaf.validate()?;
        if matches!(condition, Condition::NewestIs(seen) | Condition::Unlocked { newest: seen, .. } if seen != replaced)
        {
            return Ok(None);
        }
        tree.make_room(&mut lane.supplies, &spot, &search_key, bytes.len())?;
        let words = undo::record_words(key.len(), value_bytes);
        let (tail, page) = undo.tail_with_room(pool, &mut lane.supplies, &mut lane.tail, words)?;
        let (spot, page) =
            (tree.latch(&mut lane.supplies, spot)?, pool.latch(&mut lane.supplies, page)?);
        if let Condition::Uncontested(guard) | Condition::Unlocked { stripe: guard, .. } = condition
            && let Stripe { stripe, seen } = guard
            && self
                .key_stripes
                .get(stripe)
                .compare_exchange(seen, seen + 1, SeqCst, SeqCst)
                .is_err()
        {
            return Ok(None);
        }
        let (transaction, previous) = (writing.id, writing.last_undo);
        let change = Change { kind, transaction, previous, tree: id, replaced, key, value_bytes };
        let position = tail.push(undo, &page, &change);
        spot.copy_value_to(page.page, position.word() + undo::record_words(key.len(), 0));
        drop(page);
        let is_flagged = matches!(condition, Condition::Unlocked { stays_flagged: true, .. });
        let version = Version::new(position, kind == Kind::Delete);
        spot.put(&search_key, version.flagged(is_flagged).0, bytes);
        lane.open.own(writing.seat).last_undo = position;
        Ok(Some(position))
    }

    /// Writes no undo.
    #[inline]
    pub(crate) fn put_as(
        &self,
        lane: &mut Lane,
        tree: TreeId,
        key: &[u8],
        value: &[u8],
        version: Version,
    ) -> Attempt<()> {
        self.versions.tree(tree)?.put(&mut lane.supplies, &Key::new(key), version.0, value)
    }
}

impl Session {
    /// Writes a key that nobody else can be changing, as in an index of a row that one owns.
    pub fn put(&mut self, tree: TreeId, key: &[u8], value: &[u8]) -> Result<()> {
        self.write(tree, key, Some(value), Condition::None).map(drop)
    }

    /// Deletes a key that nobody else can be changing.
    pub fn remove(&mut self, tree: TreeId, key: &[u8]) -> Result<()> {
        self.write(tree, key, None, Condition::None).map(drop)
    }

    /// Updates or deletes an entry if `seen` is still its newest version, and no row lock is in
    /// the way. If not, ask [`newest`](Self::newest) and [`locker_of`](Self::locker_of).
    pub fn replace(
        &mut self,
        tree: TreeId,
        key: &[u8],
        seen: Version,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        let is_replaced = self.write(tree, key, value, Condition::NewestIs(seen))?
            || self.replace_flagged(tree, key, seen, value)?;
        if is_replaced && self.awaited_row.is_some() {
            self.keep_row_queue(tree, key);
        }
        Ok(is_replaced)
    }

    pub(crate) fn write(
        &mut self,
        tree: TreeId,
        key: &[u8],
        value: Option<&[u8]>,
        condition: Condition,
    ) -> Result<bool> {
        check_size(key, value.unwrap_or_default())?;
        let (writing, shared) = (self.begin_writing()?, self.shared());
        let change = value.map_or((Kind::Delete, &[][..]), |value| (Kind::Put, value));
        let mut restarts = 0;
        let written = shared.in_lane(writing.lane, self.purpose, |lane| {
            if restarts == CONTENDED_RESTARTS {
                shared.versions.tree(tree)?.spread(&mut lane.supplies, &Key::new(key))?;
                restarts = 0;
                return Err(Stop::Reshaped);
            }
            (shared.write_entry(lane, writing, tree, key, change, condition))
                .inspect_err(|stop| restarts += u32::from(matches!(stop, Stop::Changed)))
        })?;
        if written.is_some() {
            let operation =
                value.map_or(Operation::Delete(tree, key), |it| Operation::Put(tree, key, it));
            self.note(written, operation);
            if self.serial.is_some() {
                self.follow_readers(tree, key)?;
            }
        }
        Ok(written.is_some())
    }

    /// Writes with no undo, for every snapshot to see. Only for a tree that was created since the
    /// latest savepoint, so that a rollback drops it whole.
    pub fn load(&mut self, tree: TreeId, key: &[u8], value: &[u8]) -> Result<()> {
        check_size(key, value)?;
        let (writing, shared) = (self.begin_writing()?, self.shared());
        shared.in_lane(writing.lane, Purpose::NewWork, |lane| {
            shared.put_as(lane, tree, key, value, Version::FROZEN)
        })?;
        self.note(None, Operation::Load(tree, key, value));
        Ok(())
    }

    pub fn create_tree(&mut self) -> Result<TreeId> {
        self.create_tree_of(TreeKind::Logged)
    }

    pub fn create_tree_of(&mut self, kind: TreeKind) -> Result<TreeId> {
        if self.shared().versions.forest.is_full() {
            return Err(Error::DiskFull);
        }
        self.change_forest(Kind::NewTree, |shared, lane| {
            let root = Tree::create(&shared.versions.pool, &mut lane.supplies).root;
            shared.versions.forest.add(root, kind)
        })
        // It may take the place of another.
        .inspect(|&tree| self.inherit_readers(tree))
    }

    /// Nobody may use the tree once this has committed. Its pages are freed later.
    pub fn drop_tree(&mut self, tree: TreeId) -> Result<()> {
        self.shared().versions.tree(tree)?;
        self.change_forest(Kind::DropTree, |_, _| tree)?;
        self.follow_all_readers(tree)
    }

    /// Makes a tree under an id that it had before a restart, or has on the primary. False if it
    /// exists.
    pub(crate) fn create_tree_as(&mut self, tree: TreeId) -> Result<bool> {
        if !self.shared().versions.forest.admits(tree) {
            return Ok(false);
        }
        self.change_forest(Kind::NewTree, |shared, lane| {
            let root = Tree::create(&shared.versions.pool, &mut lane.supplies).root;
            shared.versions.forest.add_as(tree, root);
            tree
        })
        .map(|_| true)
    }

    pub(crate) fn change_forest(
        &mut self,
        kind: Kind,
        act: impl Fn(&Shared, &mut Lane) -> TreeId,
    ) -> Result<TreeId> {
        // Dropping is how a full disk is emptied.
        let purpose = if kind == Kind::DropTree { Purpose::Finishing } else { self.purpose };
        let (writing, shared) = (self.begin_writing()?, self.shared());
        let (pool, undo) = (&*shared.versions.pool, &shared.versions.undo);
        let (tree, position) = shared.in_lane(writing.lane, purpose, |lane| {
            let words = undo::record_words(0, 0);
            let (_, page) = undo.tail_with_room(pool, &mut lane.supplies, &mut lane.tail, words)?;
            pool.stock(&mut lane.supplies, purpose)?;
            let page = pool.latch(&mut lane.supplies, page)?;
            let (tree, transaction, previous) = (act(shared, lane), writing.id, writing.last_undo);
            let change = Change {
                kind,
                transaction,
                previous,
                tree,
                replaced: Version::ABSENT,
                key: &[],
                value_bytes: 0,
            };
            let position = lane.tail.as_mut().expect("just made room").push(undo, &page, &change);
            lane.open.own(writing.seat).last_undo = position;
            Ok((tree, position))
        })?;
        let operation =
            if kind == Kind::NewTree { Operation::CreateTree } else { Operation::DropTree };
        self.note(Some(position), operation(tree));
        Ok(tree)
    }

    /// The first step of every write. What can fail is done here, before anything has changed.
    #[inline]
    pub(crate) fn begin_writing(&mut self) -> Result<Writing> {
        if self.redo.buffer.len() >= self.shared().log.chunk_bytes() {
            self.send_buffer()?;
        }
        self.writing.map_or_else(|| self.open_transaction(), Ok)
    }

    fn open_transaction(&mut self) -> Result<Writing> {
        let shared = self.shared();
        if self.engine.is_replica() && !self.is_applier {
            return Err(Error::ReadOnly);
        }
        let (pool, undo, index) =
            (&*shared.versions.pool, &shared.versions.undo, shared.lanes.own_index());
        let (id, seat) = shared.in_lane(index, Purpose::Finishing, |lane| {
            let words = undo::record_words(0, 0);
            let (tail, page) =
                undo.tail_with_room(pool, &mut lane.supplies, &mut lane.tail, words)?;
            let page = pool.latch(&mut lane.supplies, page)?;
            Ok(lane.open.add(self.id, |seat| tail.push_begin(&page, index, seat)))
        })?;
        Ok(*self.writing.insert(Writing { id, lane: index, seat, last_undo: id }))
    }

    #[inline]
    pub(crate) fn note(&mut self, undo: Option<Position>, operation: Operation) {
        if let (Some(writing), Some(position)) = (&mut self.writing, undo) {
            writing.last_undo = position;
        }
        if operation.is_logged() {
            self.redo.push(operation);
        } else {
            self.redo.has_unlogged = true;
        }
    }
}
