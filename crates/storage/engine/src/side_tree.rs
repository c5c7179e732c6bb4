//! Where deleted entries wait for the old snapshots that still need them, so that everybody else's
//! scans need not step over them. A queue table would otherwise slow down with every job done.
//!
//! A key here is the tree's id, a word of zeros, and the entry's key. The tag is the entry's.
//!
//! Invariants:
//! 1. Only deletions below `moved_below` are here, and it is raised before they move. So a
//!    snapshot whose horizon is not below it, once it has read a tree, has missed nothing.
//! 2. An entry is copied before it is removed. Older snapshots read its tree first and this one
//!    second, and drop duplicates (trap 14).

use crate::undo::{Kind, Position};
use crate::versions::Versions;
use crate::{Cursor, Direction, MAX_KEY_BYTES, Session, Snapshot, TreeId, TreeKind, Version};
use std::sync::OnceLock;
use unlatch_base::Result;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicU64, CachePadded};
use unlatch_btree::{Batch, Key, Scan, Tree};

const PREFIX_WORDS: usize = 2;
const PREFIX_BYTES: usize = PREFIX_WORDS * 8;

#[derive(Default)]
pub struct SideTree {
    tree: OnceLock<TreeId>,
    moved_below: CachePadded<AtomicU64>,
}

impl SideTree {
    /// Whether a snapshot with this horizon may need entries that have moved.
    #[inline(always)]
    pub fn concerns(&self, horizon: Position) -> bool {
        horizon.0 < self.moved_below.load(SeqCst)
    }
}

fn side_key(tree: TreeId, key: &[u8]) -> Vec<u8> {
    [&tree.to_bits().to_be_bytes(), &[0; 8], key].concat()
}

/// Above the side keys of this tree, and below all others that are.
fn side_end(tree: TreeId) -> Vec<u8> {
    [tree.to_bits(), 1].map(u64::to_be_bytes).concat()
}

impl Versions {
    fn side_tree(&self) -> Result<Tree<'_>> {
        if let Some(&id) = self.side.tree.get() {
            return self.tree(id);
        }
        let id = self.in_background(|supplies| {
            let create =
                || self.forest.add(Tree::create(&self.pool, supplies).root, TreeKind::Temporary);
            Ok(*self.side.tree.get_or_init(create))
        })?;
        self.tree(id)
    }

    /// Moves what one undo page has deleted. Its transactions must all have ended.
    pub(crate) fn move_aside(&self, page: u64) -> Result<()> {
        if !self.undo.needs_purge(page) || self.forest.is_full() {
            return Ok(());
        }
        self.visit_undo_page(page, |position, record| {
            if record.kind() != Kind::Delete || record.tree().kind() == TreeKind::Temporary {
                return Ok(());
            }
            let (id, key, version) = (record.tree(), record.key(), Version::new(position, true));
            let (Ok(tree), moved) = (self.tree(id), side_key(id, &key)) else { return Ok(()) };
            if moved.len() > MAX_KEY_BYTES || self.version_of(id, &key)? != version {
                return Ok(());
            }
            // Or the row's id could be given out again.
            self.prepare_row_ids(id)?;
            let (side, moved) = (self.side_tree()?, Key::new(&moved));
            self.side.moved_below.store(position.0 + 1, SeqCst);
            let is_copied = self.in_background(|supplies| {
                let spot = side.find(&moved)?;
                match spot.leaf.read(false, || spot.tag())? {
                    Some(_earlier_deletion) => Ok(false),
                    None => side.put(supplies, &moved, version.0, &[]).map(|()| true),
                }
            })?;
            if is_copied { self.erase(tree, &key, Some(version)) } else { Ok(()) }
        })
    }

    /// Removes a deletion for good, if it is here.
    pub(crate) fn erase_aside(&self, tree: TreeId, key: &[u8], deletion: Position) -> Result<()> {
        match self.side.tree.get() {
            Some(&side) if self.side.concerns(deletion) => self.erase(
                self.tree(side)?,
                &side_key(tree, key),
                Some(Version::new(deletion, true)),
            ),
            _ => Ok(()),
        }
    }

    /// Whether a deletion at or above `horizon` has moved here, of a key that starts with `prefix`.
    pub(crate) fn has_moved(&self, tree: TreeId, prefix: &[u8], horizon: Position) -> Result<bool> {
        if !self.side.concerns(horizon) {
            return Ok(false);
        }
        let (mut scan, mut batch) = (Scan::default(), Batch::default());
        scan.seek_prefix(&side_key(tree, prefix), Direction::Forward);
        while !scan.is_finished() {
            batch.clear();
            self.step_aside(&mut scan, usize::MAX, &mut batch)?;
            if batch.items.iter().any(|item| Version(item.tag).position() >= horizon) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds entries of one leaf of the side tree to `batch`, under their own keys.
    fn step_aside(&self, scan: &mut Scan, limit: usize, batch: &mut Batch) -> Result<()> {
        let side = *self.side.tree.get().expect("it is made before anything moves");
        let (side, earlier) = (self.tree(side)?, batch.items.len());
        self.pool.retry(|insist| scan.step(side, limit, batch, insist))?;
        batch.items[earlier..].iter_mut().for_each(|item| item.shorten_key(PREFIX_WORDS));
        Ok(())
    }
}

impl Session {
    /// [`get`](Self::get), for an old snapshot that found nothing in the tree itself.
    #[cold]
    pub(crate) fn get_aside(
        &mut self,
        tree: TreeId,
        key: &[u8],
        value_limit: usize,
        snapshot: &Snapshot,
        batch: &mut Batch,
    ) -> Result<()> {
        let (mut scan, from) = (Scan::default(), side_key(tree, key));
        scan.seek(&from, Some(&[&from[..], &[0]].concat()), Direction::Forward);
        batch.clear();
        while batch.items.is_empty() && !scan.is_finished() {
            self.shared().versions.step_aside(&mut scan, 1, batch)?;
        }
        self.judge(batch, snapshot, value_limit)
    }

    /// One step of [`fetch`](Self::fetch) for an old snapshot: as far as one leaf of each tree goes.
    #[cold]
    pub(crate) fn fetch_with_side(
        &mut self,
        cursor: &mut Cursor,
        snapshot: &Snapshot,
        limit: usize,
    ) -> Result<()> {
        let (versions, id) = (&self.shared().versions, cursor.tree);
        let Cursor { scan, batch, ring, .. } = cursor;
        let (start, tree) = (scan.clone(), versions.tree(id)?);
        batch.clear();
        versions.pool.retry_scanning(Some(ring), |insist| scan.step(tree, limit, batch, insist))?;

        let (mut aside, (from, below)) = (Scan::default(), scan.passed_since(&start));
        let below = below.map_or_else(|| side_end(id), |below| side_key(id, below));
        aside.seek(&side_key(id, from), Some(&below), start.direction());
        let from_own_tree = batch.items.len();
        versions.step_aside(&mut aside, limit, batch)?;
        if aside.is_finished() && batch.items.len() == from_own_tree {
            return self.keep_visible(batch, snapshot, start.value_limit);
        }
        if let Some(edge) = aside.edge() {
            scan.go_back(&start, &edge[PREFIX_BYTES..]);
            let (from, below) = scan.passed_since(&start);
            batch.retain_keys(|key| key >= from && below.is_none_or(|below| key < below));
        }

        self.judge(batch, snapshot, start.value_limit)?;
        batch.sort_and_deduplicate(start.direction());
        if batch.items.len() > limit {
            let edge = if start.direction() == Direction::Forward { limit } else { limit - 1 };
            scan.go_back(&start, batch.key(&batch.items[edge]));
            batch.items.truncate(limit);
        }
        Ok(())
    }
}
