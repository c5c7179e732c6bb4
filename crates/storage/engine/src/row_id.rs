//! Row ids: the keys of tables.
//!
//! They rise in the order of insertion, until workers keep colliding on one table. Then each takes
//! long runs of ids, and so has leaves to itself (R2).

use crate::versions::Versions;
use crate::{Session, TreeId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::time::{Duration, Instant};
use unlatch_base::sync::AtomicU64;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::{Result, wait};
use unlatch_btree::{Batch, Direction, Scan};

/// So many collisions within a period earn runs of this length, each good for a period.
const COLLISIONS: u32 = 64;
const PERIOD: Duration = Duration::from_secs(1);
const RUN: u64 = 4096;

/// A worker that this many others overtake within one insertion earns runs at once: a crowd on
/// one leaf does little but restart.
const CROWD: u64 = 4;

const MOST_TREES_REMEMBERED: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(pub u64);

impl RowId {
    pub(crate) const LIMIT: u64 = 1 << 48;

    #[inline]
    pub fn to_key(self) -> [u8; 6] {
        let [_, _, key @ ..] = self.0.to_be_bytes();
        key
    }

    /// From the last six bytes, where an index's keys have it too.
    #[inline]
    pub fn from_key(key: &[u8]) -> Self {
        let mut bytes = [0; 8];
        bytes[2..].copy_from_slice(key.last_chunk().unwrap_or(&[0; 6]));
        Self(u64::from_be_bytes(bytes))
    }
}

#[derive(Default)]
pub struct Batches(FxHashMap<TreeId, History>);

#[derive(Default)]
struct History {
    run: Range<u64>,
    collisions: u32,
    period_end: Option<Instant>,
}

impl Batches {
    #[inline]
    pub fn take(&mut self, tree: TreeId, counter: &AtomicU64) -> RowId {
        if self.0.len() > MOST_TREES_REMEMBERED {
            self.0.clear();
        }
        self.0.entry(tree).or_default().take(counter)
    }

    /// The id with which to try again an insertion that could not use `taken`.
    #[cold]
    pub fn retake(&mut self, tree: TreeId, counter: &AtomicU64, taken: RowId) -> RowId {
        let history = self.0.entry(tree).or_default();
        if history.collisions >= COLLISIONS || counter.load(SeqCst) <= taken.0 + CROWD {
            return taken;
        }
        (history.collisions, history.period_end) = (COLLISIONS, Some(wait::now() + PERIOD));
        history.take(counter)
    }
}

impl History {
    /// The low 16 bits of an id are its `ctid`'s offset, and to PostgreSQL an offset of 0 means no row.
    fn take(&mut self, counter: &AtomicU64) -> RowId {
        loop {
            let id = self.take_number(counter);
            if id as u16 != 0 {
                return RowId(id);
            }
        }
    }

    #[inline]
    fn take_number(&mut self, counter: &AtomicU64) -> u64 {
        if self.collisions >= COLLISIONS && !self.period_is_over() {
            if let Some(id) = self.run.next() {
                return id;
            }
            let start = counter.fetch_add(RUN, SeqCst);
            (self.run, self.period_end) = (start + 1..start + RUN, Some(wait::now() + PERIOD));
            return start;
        }
        let id = counter.fetch_add(1, SeqCst);
        if id != self.run.end {
            self.period_is_over();
            self.collisions += 1;
        }
        self.run = id + 1..id + 1;
        id
    }

    /// If it is, another begins.
    fn period_is_over(&mut self) -> bool {
        let now = wait::now();
        let over = self.period_end.is_none_or(|end| now > end);
        if over {
            (self.collisions, self.period_end) = (0, Some(now + PERIOD));
        }
        over
    }
}

impl Session {
    #[inline]
    pub(crate) fn prepare_row_ids(&self, tree: TreeId) -> Result<()> {
        if self.last_appended == Some(tree) {
            Ok(())
        } else {
            self.shared().versions.prepare_row_ids(tree)
        }
    }
}

impl Versions {
    /// After a start, ids go on above the greatest in the tree (trap 7).
    #[inline]
    pub(crate) fn prepare_row_ids(&self, tree: TreeId) -> Result<()> {
        let counter = self.forest.next_row_id(tree);
        if counter.load(SeqCst) != 0 || self.forest.is_replica() {
            return Ok(());
        }
        let (mut scan, mut batch, tree) = (Scan::default(), Batch::default(), self.tree(tree)?);
        scan.seek(&[], None, Direction::Backward);
        while batch.items.is_empty() && !scan.is_finished() {
            self.pool.retry(|insist| scan.step(tree, 1, &mut batch, insist))?;
        }
        let greatest = batch.items.first().map_or(0, |item| RowId::from_key(batch.key(item)).0);
        let _ = counter.compare_exchange(0, greatest + 1, SeqCst, SeqCst);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_follow_insertion_until_workers_keep_colliding() {
        let (counter, mut workers) = (AtomicU64::new(1), [Batches::default(), Batches::default()]);
        let ids: Vec<_> =
            (0..1000).map(|turn| workers[turn % 2].take(TreeId::ROOT, &counter).0).collect();
        assert!(ids[..100].iter().copied().eq(1..=100));
        assert_eq!((ids[998] - ids[996], ids[999] - ids[997]), (1, 1));
        assert_eq!(ids.iter().collect::<std::collections::BTreeSet<_>>().len(), 1000);
    }

    #[test]
    fn a_retry_keeps_its_id_unless_a_crowd_has_overtaken_it() {
        let (counter, mut worker) = (AtomicU64::new(1), Batches::default());
        let first = worker.take(TreeId::ROOT, &counter);
        assert_eq!(worker.retake(TreeId::ROOT, &counter, first), RowId(1));
        counter.fetch_add(CROWD, SeqCst);
        assert_eq!(worker.retake(TreeId::ROOT, &counter, first), RowId(2 + CROWD));
        assert_eq!(counter.load(SeqCst), 2 + CROWD + RUN);
    }
}
