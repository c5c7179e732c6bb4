//! Estimates of a tree's size and content, from a few of its pages.

use crate::node::Node;
use crate::{Batch, Tree};
use unlatch_pages::Attempt;

/// About how many children an inner node has when keys are short.
const USUAL_CHILDREN: f64 = 256.0;

impl Tree<'_> {
    /// A figure that grows in step with the number of leaves. It reads the root alone.
    #[inline]
    pub fn extent(&self, insist: bool) -> Attempt<f64> {
        let root = self.pool.read(self.root)?;
        let (level, count) =
            root.read(insist, || (Node(root.page).level(), Node(root.page).count()))?;
        Ok(match level {
            0 => 1.0,
            _ => (count + 1) as f64 * USUAL_CHILDREN.powi(i32::from(level) - 1),
        })
    }

    /// Makes `batch` hold the leaf that lies so far (from 0 to 1) through the tree. Returns the
    /// inverse of the chance that a random place leads to it.
    pub fn sample_leaf(
        &self,
        mut place: f64,
        value_limit: usize,
        batch: &mut Batch,
        insist: bool,
    ) -> Attempt<f64> {
        let mut weight = 1.0;
        let leaf = self.descend(|inner| {
            let last = Node(inner.page).count();
            let children = (last + 1) as f64;
            let child = ((place * children) as usize).min(last);
            (place, weight) = (place * children - child as f64, weight * children);
            child
        })?;
        batch.clear();
        batch.extend((leaf, None), 0..Node(leaf.page).count(), value_limit, insist)?;
        Ok(weight)
    }
}
