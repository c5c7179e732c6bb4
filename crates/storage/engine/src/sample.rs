//! Estimates of what a tree holds. They see the newest versions, committed or not, and write
//! nothing that is shared.

use crate::{Cursor, Direction, Engine, TreeId, Version};
use std::collections::BTreeMap;
use unlatch_base::Result;
use unlatch_btree::{Batch, Item};

/// Steps of this size spread any number of places evenly, and in step with no node's width.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

pub struct Sample {
    /// About how many entries the tree has.
    pub entries: f64,
    /// The values of some different ones.
    pub values: Vec<Vec<u8>>,
}

impl Engine {
    /// A figure that grows in step with the tree's pages, at the cost of reading one.
    #[inline]
    pub fn extent(&self, tree: TreeId) -> Result<f64> {
        let tree = self.0.versions.tree(tree)?;
        tree.pool.retry(|insist| tree.extent(insist))
    }

    /// About how many leaves hold the tree's entries, from a few descents.
    pub fn leaves(&self, tree: TreeId) -> Result<u64> {
        const DESCENTS: usize = 32;
        let (tree, mut batch, mut sum) = (self.0.versions.tree(tree)?, Batch::default(), 0.0);
        for descent in 0..DESCENTS {
            let place = (descent as f64 + 0.5) / DESCENTS as f64;
            let weight =
                tree.pool.retry(|insist| tree.sample_leaf(place, 0, &mut batch, insist))?;
            sum += if batch.items.is_empty() { 0.0 } else { weight };
        }
        Ok((sum / DESCENTS as f64).round() as u64)
    }

    /// How many keys start with `prefix`, as far as a few leaves tell.
    pub fn count_prefixed(&self, tree: TreeId, prefix: &[u8]) -> Result<usize> {
        let mut cursor = Cursor::default();
        cursor.seek_prefix(tree, prefix, Direction::Forward);
        cursor.step(&self.0.versions, usize::MAX)?;
        Ok(cursor.entries().filter(|entry| !entry.version.is_deleted()).count())
    }

    /// Picks about `wanted` entries, each as likely as any other, from half as many leaves at most.
    pub fn sample(&self, tree: TreeId, wanted: usize) -> Result<Sample> {
        let descents = ((self.extent(tree)? * 4.0) as usize - 3).min(wanted.div_ceil(2));
        let (tree, mut batch) = (self.0.versions.tree(tree)?, Batch::default());
        let place = |descent: usize| (descent as f64 * GOLDEN_RATIO).fract();
        let read = |descent, value_limit, batch: &mut Batch| -> Result<f64> {
            let weight = tree
                .pool
                .retry(|insist| tree.sample_leaf(place(descent), value_limit, batch, insist))?;
            batch.items.retain(|item| !Version(item.tag).is_deleted());
            Ok(weight * batch.items.len() as f64 / descents as f64)
        };
        let shares = (0..descents).map(|descent| read(descent, 0, &mut batch));
        let entries: f64 = shares.sum::<Result<_>>()?;
        let mut picked = BTreeMap::new();
        for descent in 0..descents {
            let share = read(descent, usize::MAX, &mut batch)? / entries.max(1.0);
            let mut count = ((share * wanted as f64).round() as usize).min(batch.items.len());
            if entries <= wanted as f64 {
                count = batch.items.len();
            }
            for pick in 0..count {
                let way = (pick as f64 + place(descent * descent)) / count as f64;
                let item: &Item =
                    &batch.items[(way * batch.items.len() as f64) as usize % batch.items.len()];
                picked.insert(batch.key(item).to_vec(), batch.value(item).to_vec());
            }
        }
        Ok(Sample { entries, values: picked.into_values().collect() })
    }
}
