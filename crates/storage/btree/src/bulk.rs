//! Working on many leaves: filling them in order, and dividing a range of keys among readers.

use crate::node::{CAPACITY, Node, cell_words, is_bare};
use crate::tree::child_index;
use crate::{Key, Tree};
use unlatch_pages::{Attempt, Supplies};

impl Tree<'_> {
    /// Adds as many of the first keys as fit in the last leaf, at least one, with empty values, and
    /// counts them. They must ascend, and be above all that the tree has.
    pub fn append(&self, supplies: &mut Supplies, keys: &[&[u8]], tag: u64) -> Attempt<usize> {
        let first = Key::new(keys[0]);
        let spot = self.find(&first)?;
        self.make_room(supplies, &spot, &first, 0)?;
        let leaf = self.pool.latch(supplies, spot.leaf)?;
        let node = Node(leaf.page);
        let (count, mut used) = (node.count(), node.used());
        debug_assert_eq!(spot.index, Err(count));
        for (added, key) in keys.iter().enumerate() {
            used += 1 + cell_words(key.len(), 0) - usize::from(is_bare(key.len(), tag, 0));
            if used > CAPACITY {
                return Ok(added);
            }
            node.insert(count + added, &Key::new(key), tag, &[]);
        }
        Ok(keys.len())
    }

    /// A key above `from` that is at most so many leaves on, unless the tree ends before then.
    pub fn key_after(&self, from: &[u8], leaves: usize) -> Attempt<Option<Vec<u8>>> {
        let (from, mut fence) = (Key::new(from), None);
        self.descend(|inner| {
            let node = Node(inner.page);
            let index = child_index(node, &from);
            let last = if node.level() == 1 { index + leaves - 1 } else { index };
            if last < node.count() {
                fence = Some((inner, last));
            }
            index
        })?;
        let Some((inner, index)) = fence else { return Ok(None) };
        let key = Node(inner.page).key(index);
        inner.validate().map(|()| Some(key))
    }
}
