//! Checking a whole tree.

use crate::node::Node;
use crate::{Key, Tree};
use unlatch_base::Result;
use unlatch_pages::{PageId, Scratch};

impl Tree<'_> {
    /// Checks the order and the links of a tree that nobody is changing, and shows `visit` each
    /// of its pages.
    pub fn verify(&self, visit: &mut dyn FnMut(PageId)) -> Result<()> {
        self.verify_node(self.root, None, &[], None, visit)
    }

    fn verify_node(
        &self,
        page: PageId,
        level: Option<u8>,
        from: &[u8],
        below: Option<&[u8]>,
        visit: &mut dyn FnMut(PageId),
    ) -> Result<()> {
        let copy = self.pool.retry(|insist| {
            let read = self.pool.read(page)?;
            read.read(insist, || Box::new(Scratch::copy_of(read.page)))
        })?;
        visit(page);
        let node = Node(copy.page());
        let keys: Vec<_> = (0..node.count()).map(|index| node.key(index)).collect();
        let in_place = |(index, key): (usize, &Vec<u8>)| {
            from <= &key[..]
                && below.is_none_or(|below| &key[..] < below)
                && node.search(&Key::new(key)) == Ok(index)
        };
        let sound = level.is_none_or(|level| level == node.level())
            && keys.is_sorted_by(|a, b| a < b)
            && keys.iter().enumerate().all(in_place);
        if !sound {
            return Err(self.pool.damaged(page, "breaks its tree's order"));
        }
        let Some(level) = node.level().checked_sub(1) else { return Ok(()) };
        (0..=keys.len()).try_for_each(|index| {
            let from = index.checked_sub(1).map_or(from, |before| &keys[before]);
            let below = keys.get(index).map(Vec::as_slice).or(below);
            self.verify_node(node.child(index), Some(level), from, below, visit)
        })
    }
}
