//! The trees with their undo, and the steps that rollback, purge and recovery share.
//!
//! Every step leaves the trees whole, and may be repeated: a cut can fall between any two.

use crate::forest::Forest;
use crate::side_tree::SideTree;
use crate::undo::{Kind, Position, Record, SHARING_ROWS, Undo};
use crate::{RowId, TreeId, Version};
use std::sync::Arc;
use unlatch_base::sync::{CachePadded, SpinLock};
use unlatch_base::{Error, Result};
use unlatch_btree::{Key, Tree};
use unlatch_pages::{Attempt, Pool, Purpose, Scratch, Supplies};

pub struct Versions {
    pub pool: Arc<Pool>,
    pub forest: Forest,
    pub undo: Undo,
    pub side: SideTree,
    /// For purge and recovery, which belong to no lane.
    pub background: CachePadded<SpinLock<Supplies>>,
}

/// How far a rollback has come: to a record, or zero at the end.
#[derive(Clone, Copy)]
pub struct Progress {
    pub position: Position,
    /// Of those that share the record.
    pub rows_done: u64,
}

impl From<Position> for Progress {
    fn from(position: Position) -> Self {
        Self { position, rows_done: 0 }
    }
}

impl Versions {
    #[inline(always)]
    pub fn tree(&self, tree: TreeId) -> Result<Tree<'_>> {
        let root = self.forest.root(tree).ok_or(Error::NoSuchTree)?;
        Ok(Tree { pool: &self.pool, root })
    }

    /// An entry's tag as it is in the tree.
    pub fn version_of(&self, tree: TreeId, key: &[u8]) -> Result<Version> {
        let (tree, key) = (self.tree(tree)?, Key::new(key));
        self.pool.retry(|insist| {
            let spot = tree.find(&key)?;
            spot.leaf.read(insist, || spot.tag().map_or(Version::ABSENT, Version))
        })
    }

    #[inline]
    pub fn in_background<T>(
        &self,
        mut attempt: impl FnMut(&mut Supplies) -> Attempt<T>,
    ) -> Result<T> {
        self.pool.retry(|_| {
            let supplies = &mut *self.background.lock();
            self.pool.stock(supplies, Purpose::Finishing)?;
            attempt(supplies)
        })
    }

    /// Takes back one change, and returns what comes next.
    pub fn undo_one(&self, supplies: &mut Supplies, progress: Progress) -> Attempt<Progress> {
        let Progress { position, rows_done } = progress;
        let (read, record) = self.undo.read(&self.pool, position)?;
        let (kind, previous, tree) = (record.kind(), record.previous(), record.tree());
        let (replaced, key, value) = (record.replaced(), record.key(), record.value());
        read.validate()?;
        let undone = match kind {
            Kind::NewTree => Kind::NewTreeUndone,
            Kind::DropTree => Kind::DropTreeUndone,
            Kind::Put | Kind::Delete => {
                let own = Version::new(position, kind == Kind::Delete);
                self.restore(self.tree(tree)?, supplies, &Key::new(&key), own, replaced, &value)?;
                return Ok(previous.into());
            }
            Kind::Rows => {
                let key = RowId(RowId::from_key(&key).0 + rows_done).to_key();
                let own = Version::new(position, false);
                self.restore(self.tree(tree)?, supplies, &Key::new(&key), own, replaced, &[])?;
                let next = Progress { position, rows_done: rows_done + 1 };
                return Ok(if next.rows_done < SHARING_ROWS { next } else { previous.into() });
            }
            Kind::Begin => return Ok(Position(0).into()),
            Kind::NewTreeUndone | Kind::DropTreeUndone => return Ok(previous.into()),
        };
        let _latch = self.pool.latch(supplies, read)?;
        record.set_kind(undone);
        Ok(previous.into())
    }

    fn restore(
        &self,
        tree: Tree,
        supplies: &mut Supplies,
        key: &Key,
        own: Version,
        replaced: Version,
        value: &[u8],
    ) -> Attempt<()> {
        let spot = tree.find(key)?;
        let found = spot.tag().map_or(Version::ABSENT, Version);
        // Otherwise this step has been here before (trap 2).
        if found.flagged(false) == own {
            tree.make_room(supplies, &spot, key, value.len())?;
            let spot = tree.latch(supplies, spot)?;
            // Asked under the latch: purge does not come back for a deletion that it has passed.
            if !replaced.is_deleted() || replaced.position() >= self.undo.purged_below() {
                // FOR KEY SHARE may have passed the change, and flagged the row meanwhile.
                let is_flagged =
                    replaced.is_flagged() || found.is_flagged() && !replaced.is_deleted();
                spot.put(key, replaced.flagged(is_flagged).0, value);
                return Ok(());
            }
            if !spot.remove() {
                return Ok(());
            }
        } else {
            spot.leaf.validate()?;
        }
        tree.merge_around(supplies, key)
    }

    /// Removes an entry for good: any, or `only` that version.
    pub fn erase(&self, tree: Tree, key: &[u8], only: Option<Version>) -> Result<()> {
        let key = Key::new(key);
        let sparse = self.in_background(|supplies| {
            let spot = tree.find(&key)?;
            if spot.tag().is_some_and(|tag| only.is_none_or(|only| only.0 == tag)) {
                Ok(tree.latch(supplies, spot)?.remove())
            } else {
                spot.leaf.validate().map(|()| false)
            }
        })?;
        if sparse {
            self.in_background(|supplies| tree.merge_around(supplies, &key))
        } else {
            Ok(())
        }
    }

    /// Frees a tree, if it still exists. Returns how many pages it had.
    pub fn dismantle(&self, id: TreeId) -> Result<usize> {
        let Ok(tree) = self.tree(id) else { return Ok(0) };
        let step = |supplies: &mut Supplies| {
            let freed = tree.dismantle(supplies)?;
            if freed.is_none() {
                self.forest.remove(id);
            }
            Ok(freed)
        };
        std::iter::from_fn(|| self.in_background(step).transpose()).sum()
    }

    /// Frees the undo pages below `number`, after what they ask for. No snapshot may need them.
    /// Returns how many pages of trees were freed.
    pub fn purge_below(&self, number: u64) -> Result<usize> {
        let mut freed = 0;
        for number in self.undo.numbers().start..number {
            if self.undo.needs_purge(number) {
                self.undo.begin_purging_below(Position::start_of(number + 1));
                freed += self.purge_page(number)?;
            }
            self.undo.free_first(&self.pool, &mut self.background.lock());
        }
        Ok(freed)
    }

    fn purge_page(&self, number: u64) -> Result<usize> {
        let mut freed = 0;
        self.visit_undo_page(number, |position, record| {
            match record.kind() {
                Kind::Delete => {
                    let key = record.key();
                    if let Ok(tree) = self.tree(record.tree()) {
                        self.erase(tree, &key, Some(Version::new(position, true)))?;
                    }
                    self.erase_aside(record.tree(), &key, position)?;
                }
                Kind::DropTree | Kind::NewTreeUndone => freed += self.dismantle(record.tree())?,
                Kind::Begin | Kind::Put | Kind::Rows | Kind::NewTree | Kind::DropTreeUndone => {}
            }
            Ok(())
        })?;
        Ok(freed)
    }

    pub(crate) fn visit_undo_page(
        &self,
        number: u64,
        mut visit: impl FnMut(Position, Record) -> Result<()>,
    ) -> Result<()> {
        let mut position = Position::first_record_of(number);
        let copy = self.pool.retry(|_| {
            let (read, _) = self.undo.read(&self.pool, position)?;
            read.read(false, || Box::new(Scratch::copy_of(read.page)))
        })?;
        loop {
            let record = Record::at(copy.page(), position);
            if record.is_past_end() {
                return Ok(());
            }
            visit(position, record)?;
            position.0 += record.words() as u64;
            if position.number() != number {
                return Err(self.pool.damaged(self.undo.pages()[0], "does not hold undo"));
            }
        }
    }
}
