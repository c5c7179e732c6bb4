//! Reading many single entries, so that the waits for their leaves overlap.

use crate::node::Node;
use crate::tree::child_index;
use crate::{Batch, Key, Tree};
use unlatch_pages::{Attempt, Optimistic};

impl Tree<'_> {
    /// Starts to bring the leaves of these keys into the processor's cache, if the tree is too
    /// large to be there already.
    #[inline]
    pub fn anticipate<'k>(&self, keys: impl Iterator<Item = Key<'k>>) {
        let Ok(root) = self.pool.read(self.root) else { return };
        let Some(levels @ 1..) = Node(root.page).level().checked_sub(1) else { return };
        for key in keys {
            let child = |inner: Optimistic| child_index(Node(inner.page), &key);
            let parent =
                (0..levels).try_fold(root, |inner, _| self.read_child(inner, child(inner)));
            let Ok(parent) = parent else { return };
            self.pool.prefetch(Node(parent.page).child(child(parent)));
        }
    }

    /// Adds to `batch` the entries that have the next keys, until it is large. The keys that are
    /// dealt with leave `keys`, even if the attempt stops.
    #[inline]
    pub fn gather<const N: usize>(
        &self,
        keys: &mut &[[u8; N]],
        value_limit: usize,
        batch: &mut Batch,
        insist: bool,
    ) -> Attempt<()> {
        let mut latest: Option<Optimistic> = None;
        while let Some(key) = keys.first().filter(|_| !batch.is_large()) {
            let key = Key::new(key);
            let nearby = latest.and_then(|leaf| Some((leaf, Node(leaf.page).search(&key).ok()?)));
            let (leaf, entries) = match nearby {
                Some((leaf, index)) => (leaf, index..index + 1),
                None => {
                    let spot = self.find(&key)?;
                    (spot.leaf, spot.index.map_or(0..0, |index| index..index + 1))
                }
            };
            batch.extend((leaf, None), entries, value_limit, insist)?;
            (latest, *keys) = (Some(leaf), &keys[1..]);
        }
        Ok(())
    }
}
