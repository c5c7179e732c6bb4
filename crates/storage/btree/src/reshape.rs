//! Splitting, merging and taking apart. Each attempt latches all that it needs before it changes
//! anything.

use crate::node::{CAPACITY, Node, cell_words};
use crate::tree::child_index;
use crate::{Key, Spot, Tree};
use smallvec::SmallVec;
use unlatch_pages::{Attempt, Optimistic, Stop, Supplies};

/// The inner nodes above a leaf, each with the index of the child taken.
type Path<'a> = SmallVec<[(Optimistic<'a>, usize); 6]>;

/// The first `kept` entries stay, and `separator` goes to the parent.
struct Split {
    kept: usize,
    separator: Vec<u8>,
}

pub fn is_sparse(node: Node) -> bool {
    node.used() < CAPACITY / 4
}

fn entry_words(key_bytes: usize) -> usize {
    1 + cell_words(key_bytes, 0)
}

/// How many entries make up about half of the node.
fn half(node: Node) -> usize {
    let mut words = 0;
    let in_first_half = |&index: &usize| {
        words += 1 + node.slot(index).cell_words();
        words * 2 <= node.used()
    };
    (0..node.count()).take_while(in_first_half).count()
}

/// The shortest key above `low` that is not above `high`.
fn between(low: &[u8], mut high: Vec<u8>) -> Vec<u8> {
    high.truncate(low.iter().zip(&high).take_while(|(a, b)| a == b).count() + 1);
    high
}

fn plan_leaf_split(node: Node, index: Result<usize, usize>, key: &Key) -> Split {
    let count = node.count();
    match index {
        // A run of rising keys leaves full leaves behind it, and pushes aside what lies ahead.
        Err(kept) if count < 2 || node.continues_run(kept) => {
            let separator = if kept < count { node.key(kept) } else { key.bytes.to_vec() };
            Split { kept, separator }
        }
        _ => {
            let kept = half(node).min(count.saturating_sub(1)).max(1);
            Split { kept, separator: between(&node.key(kept - 1), node.key(kept)) }
        }
    }
}

fn plan_inner_split(node: Node, child: usize) -> Split {
    let count = node.count();
    let kept = if child == count { count - count / 16 } else { half(node) };
    let kept = kept.min(count.saturating_sub(2)).max(1);
    Split { kept, separator: node.key(kept) }
}

impl<'a> Tree<'a> {
    fn path_to(&self, key: &Key) -> Attempt<(Path<'a>, Optimistic<'a>)> {
        let mut path = Path::new();
        let leaf = self.descend(|inner| {
            let index = child_index(Node(inner.page), key);
            path.push((inner, index));
            index
        })?;
        Ok((path, leaf))
    }

    /// Takes a step towards halving the leaf of an entry, so that fewer writers meet there.
    pub fn spread(&self, supplies: &mut Supplies, key: &Key) -> Attempt<()> {
        self.split_if(supplies, key, |spot| spot.index.is_ok() && Node(spot.leaf.page).count() > 1)
    }

    /// Splits the key's leaf or, if its parent is full, the nearest ancestor that can be split.
    #[cold]
    pub(crate) fn split_if(
        &self,
        supplies: &mut Supplies,
        key: &Key,
        wanted: impl FnOnce(&Spot) -> bool,
    ) -> Attempt<()> {
        let (mut path, mut node) = self.path_to(key)?;
        let spot = Spot { leaf: node, index: Node(node.page).search(key) };
        if !wanted(&spot) {
            return Ok(());
        }
        let mut split = plan_leaf_split(Node(node.page), spot.index, key);
        while let Some((parent, index)) = path.pop() {
            node.validate()?;
            if Node(parent.page).used() + entry_words(split.separator.len()) <= CAPACITY {
                return self.split(supplies, parent, index, node, &split);
            }
            (node, split) = (parent, plan_inner_split(Node(parent.page), index));
        }
        self.grow_root(supplies, node)
    }

    fn split(
        &self,
        supplies: &mut Supplies,
        parent: Optimistic,
        index: usize,
        node: Optimistic,
        split: &Split,
    ) -> Attempt<()> {
        let (parent, old) = (self.pool.latch(supplies, parent)?, self.pool.latch(supplies, node)?);
        let new = self.pool.allocate(supplies);
        let (left, right) = (Node(old.page), Node(new.page));
        let (count, is_inner) = (left.count(), left.level() > 0);
        right.reset(left.level());
        right.extend_from(left, split.kept + usize::from(is_inner)..count);
        if is_inner {
            right.set_child(right.count(), left.child(count));
            left.set_child(count, left.child(split.kept));
        }
        if split.kept < count {
            left.repack(split.kept);
        }
        Node(parent.page).set_child(index, new.id());
        Node(parent.page).insert(index, &Key::new(&split.separator), old.id().0.into(), &[]);
        Ok(())
    }

    /// Moves the root's content to an only child, which can then be split.
    fn grow_root(&self, supplies: &mut Supplies, root: Optimistic) -> Attempt<()> {
        let (root, child) = (self.pool.latch(supplies, root)?, self.pool.allocate(supplies));
        child.page.copy_whole(root.page);
        Node(root.page).reset(Node(child.page).level() + 1);
        Node(root.page).set_child(0, child.id());
        Ok(())
    }

    /// Merges sparse nodes on the way to `key` with their neighbours, one in each attempt.
    pub fn merge_around(&self, supplies: &mut Supplies, key: &Key) -> Attempt<()> {
        let (mut path, mut node) = self.path_to(key)?;
        while let Some((parent, index)) = path.pop() {
            if is_sparse(Node(node.page)) {
                for left in index.saturating_sub(1)..Node(parent.page).count().min(index + 1) {
                    self.merge_children(supplies, parent, left)?;
                }
            }
            node = parent;
        }
        if Node(node.page).level() == 0 || Node(node.page).count() > 0 {
            return Ok(());
        }
        let child = self.read_child(node, 0)?;
        let (root, child) = (self.pool.latch(supplies, node)?, self.pool.latch(supplies, child)?);
        root.page.copy_whole(child.page);
        self.pool.free_latched(supplies, child);
        Err(Stop::Reshaped)
    }

    /// Stops if it merged the children `index` and `index + 1`.
    fn merge_children(
        &self,
        supplies: &mut Supplies,
        parent: Optimistic<'a>,
        index: usize,
    ) -> Attempt<()> {
        let (left, right) = (self.read_child(parent, index)?, self.read_child(parent, index + 1)?);
        let (used, is_inner) =
            ([left, right].map(|it| Node(it.page).used()), Node(left.page).level() > 0);
        let pulled_down =
            if is_inner { entry_words(Node(parent.page).slot(index).key_bytes()) } else { 0 };
        // Some slack keeps the next insertion from splitting them again.
        let limit = if used.contains(&0) { CAPACITY } else { CAPACITY * 7 / 8 };
        if used[0] + used[1] + pulled_down > limit {
            return Ok(());
        }
        let parent = self.pool.latch(supplies, parent)?;
        let (kept, gone) = (self.pool.latch(supplies, left)?, self.pool.latch(supplies, right)?);
        let (above, left, right) = (Node(parent.page), Node(kept.page), Node(gone.page));
        if is_inner {
            let last = left.child(left.count());
            left.insert(left.count(), &Key::new(&above.key(index)), last.0.into(), &[]);
            left.set_child(left.count(), right.child(right.count()));
        }
        left.extend_from(right, 0..right.count());
        above.remove(index);
        above.set_child(index, kept.id());
        self.pool.free_latched(supplies, gone);
        Err(Stop::Reshaped)
    }

    /// Frees some pages of a tree that nobody uses any more, and says how many. After the root,
    /// which goes last, it says none. Leaves are not read.
    pub fn dismantle(&self, supplies: &mut Supplies) -> Attempt<Option<usize>> {
        let (mut parent, mut node) = (None, self.pool.read(self.root)?);
        while Node(node.page).level() > 1 {
            parent = Some(node);
            node = self.read_child(node, Node(node.page).count())?;
        }
        let parent = parent.map(|parent| self.pool.latch(supplies, parent)).transpose()?;
        let latched = self.pool.latch(supplies, node)?;
        let children = if Node(node.page).level() > 0 { Node(node.page).count() + 1 } else { 0 };
        (0..children).for_each(|index| self.pool.free(supplies, Node(node.page).child(index)));
        self.pool.free_latched(supplies, latched);
        let Some(parent) = parent else { return Ok(None) };
        let above = Node(parent.page);
        match above.count().checked_sub(1) {
            Some(last) => {
                above.set_child(last + 1, above.child(last));
                above.remove(last);
            }
            // With no children left, it can go the way of a leaf.
            None => above.reset(0),
        }
        Ok(Some(children + 1))
    }
}
