//! Reading a range of keys, a leaf at a time. A scan holds nothing between steps but the part of
//! the range that is left.

use crate::node::Node;
use crate::tree::child_index;
use crate::{Batch, Key, Tree};
use std::ops::Range;
use unlatch_pages::{Attempt, Optimistic};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Forward,
    Backward,
}

#[derive(Clone, Default)]
pub struct Scan {
    from: Vec<u8>,
    below: Vec<u8>,
    bounded: bool,
    direction: Direction,
    active: bool,
    /// The next bound, until the read that it came from is validated. Then, the previous one.
    fence: Vec<u8>,
    was_bounded: bool,
    pub value_limit: usize,
}

#[inline(always)]
fn lower_bound(node: Node, key: &Key) -> usize {
    node.search(key).unwrap_or_else(|index| index)
}

impl Scan {
    #[inline]
    pub fn seek(&mut self, from: &[u8], below: Option<&[u8]>, direction: Direction) {
        for (bound, key) in [(&mut self.from, from), (&mut self.below, below.unwrap_or_default())] {
            bound.clear();
            bound.extend_from_slice(key);
        }
        (self.bounded, self.direction) = (below.is_some(), direction);
        (self.active, self.value_limit) = (true, usize::MAX);
    }

    #[inline]
    pub fn seek_prefix(&mut self, prefix: &[u8], direction: Direction) {
        let raisable = prefix.iter().rposition(|&byte| byte < u8::MAX);
        self.seek(prefix, raisable.map(|last| &prefix[..=last]), direction);
        if let Some(last) = self.below.last_mut() {
            *last += 1;
        }
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        !self.active
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The keys that are left, unless the scan is finished: from the first to below the second.
    pub fn remainder(&self) -> (&[u8], Option<&[u8]>) {
        (&self.from, self.bounded.then_some(&self.below))
    }

    /// The bound that moves, unless the scan is finished. It must have taken a step.
    pub fn edge(&self) -> Option<&[u8]> {
        let edge = if self.direction == Direction::Forward { &self.from } else { &self.below };
        self.active.then_some(edge)
    }

    /// The keys that it has passed since it was `earlier`: from the first to below the second.
    pub fn passed_since<'a>(&'a self, earlier: &'a Self) -> (&'a [u8], Option<&'a [u8]>) {
        let below = earlier.bounded.then_some(&earlier.below[..]);
        match (self.edge(), self.direction) {
            (None, _) => (&earlier.from, below),
            (edge, Direction::Forward) => (&earlier.from, edge),
            (Some(edge), Direction::Backward) => (edge, below),
        }
    }

    /// Makes it as if it had only come as far as `edge` since it was `earlier`.
    pub fn go_back(&mut self, earlier: &Self, edge: &[u8]) {
        self.clone_from(earlier);
        match self.direction {
            Direction::Forward => self.from = edge.to_vec(),
            Direction::Backward => (self.below, self.bounded) = (edge.to_vec(), true),
        }
    }

    /// Takes back the last step.
    pub fn step_back(&mut self) {
        self.active = true;
        if self.direction == Direction::Forward {
            std::mem::swap(&mut self.from, &mut self.fence);
        } else {
            std::mem::swap(&mut self.below, &mut self.fence);
            self.bounded = self.was_bounded;
        }
    }

    /// Adds the next entries to `batch`, at most `limit` and perhaps none.
    #[inline]
    pub fn step(
        &mut self,
        tree: Tree,
        limit: usize,
        batch: &mut Batch,
        insist: bool,
    ) -> Attempt<()> {
        match self.direction {
            Direction::Forward => self.step_forward(tree, limit, batch, insist),
            Direction::Backward => self.step_backward(tree, limit, batch, insist),
        }
    }

    #[inline]
    fn step_forward(
        &mut self,
        tree: Tree,
        limit: usize,
        batch: &mut Batch,
        insist: bool,
    ) -> Attempt<()> {
        let (from, below) = (Key::new(&self.from), self.bounded.then(|| Key::new(&self.below)));
        let mut fence = None;
        let leaf = tree.descend(|inner| {
            let index = child_index(Node(inner.page), &from);
            if index < Node(inner.page).count() {
                fence = Some((inner, index));
            }
            index
        })?;
        let (node, value_limit) = (Node(leaf.page), self.value_limit);
        let (count, start) = (node.count(), lower_bound(node, &from));
        let end = below.map_or(count, |below| range_end(node, start..count, &below));
        let taken = start..end.min(start.saturating_add(limit));
        // A scan that takes the rest of a leaf, and not just a little, is likely to want the next.
        let next = fence.filter(|_| taken.end == count && taken.len() * 2 > count);
        let next =
            next.and_then(|(parent, at)| tree.pool.prefetch(Node(parent.page).child(at + 1)));
        if taken.end < end {
            fence = Some((leaf, taken.end));
        } else if end < count {
            fence = None;
        }
        let more = copy_fence(fence, &mut self.fence)?;
        batch.extend((leaf, next), taken, value_limit, insist)?;
        self.active = more && !(self.bounded && self.fence >= self.below);
        std::mem::swap(&mut self.from, &mut self.fence);
        Ok(())
    }

    fn step_backward(
        &mut self,
        tree: Tree,
        limit: usize,
        batch: &mut Batch,
        insist: bool,
    ) -> Attempt<()> {
        let below = self.bounded.then(|| Key::new(&self.below));
        let end_in = |node: Node| below.map_or(node.count(), |below| lower_bound(node, &below));
        let mut fence = None;
        let leaf = tree.descend(|inner| {
            let index = end_in(Node(inner.page));
            if index > 0 {
                fence = Some((inner, index - 1));
            }
            index
        })?;
        let (node, value_limit) = (Node(leaf.page), self.value_limit);
        let (start, end) = (lower_bound(node, &Key::new(&self.from)), end_in(node));
        let taken = start.max(end.saturating_sub(limit))..end;
        if taken.start > start {
            fence = Some((leaf, taken.start));
        } else if start > 0 {
            fence = None;
        }
        let more = copy_fence(fence, &mut self.fence)?;
        let earlier = batch.items.len();
        batch.extend((leaf, None), taken, value_limit, insist)?;
        batch.items[earlier..].reverse();
        self.active = more && self.fence > self.from;
        self.was_bounded = std::mem::replace(&mut self.bounded, true);
        std::mem::swap(&mut self.below, &mut self.fence);
        Ok(())
    }
}

/// The first of `entries` that is not below `below`. Most ranges hold one entry or none.
#[inline(always)]
fn range_end(node: Node, entries: Range<usize>, below: &Key) -> usize {
    for index in entries.start..entries.start + 2 {
        if index >= entries.end || node.compare(index, below).is_ge() {
            return index;
        }
    }
    lower_bound(node, below)
}

#[inline(always)]
fn copy_fence(fence: Option<(Optimistic, usize)>, out: &mut Vec<u8>) -> Attempt<bool> {
    let Some((node, index)) = fence else { return Ok(false) };
    Node(node.page).copy_key(index, out);
    node.validate().map(|()| true)
}
