//! Finding a key's place, and changing the entry there.

use crate::node::{CAPACITY, Node, cell_words};
use crate::{Batch, Key};
use unlatch_pages::{Attempt, Latched, Optimistic, Page, PageId, Pool, Stop, Supplies};

#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub pool: &'a Pool,
    pub root: PageId,
}

/// Where a key is or would be. What it says is a guess until it is validated or latched.
pub struct Spot<'a> {
    pub leaf: Optimistic<'a>,
    pub(crate) index: Result<usize, usize>,
}

pub struct LatchedSpot<'a> {
    leaf: Latched<'a>,
    index: Result<usize, usize>,
}

/// The first entry whose key starts with some prefix.
#[derive(Clone, Copy)]
pub enum First {
    None,
    /// It would be the first of another leaf.
    Unknown,
    Entry {
        tag: u64,
        key_end: [u8; 8],
    },
}

/// The child of an inner node in which `key` belongs.
#[inline(always)]
pub(crate) fn child_index(node: Node, key: &Key) -> usize {
    node.search(key).map_or_else(|index| index, |index| index + 1)
}

impl<'a> Tree<'a> {
    pub fn create(pool: &'a Pool, supplies: &mut Supplies) -> Self {
        let root = pool.allocate(supplies);
        Node(root.page).reset(0);
        Self { pool, root: root.id() }
    }

    /// Goes down to a leaf, through the children that `choose` picks.
    #[inline(always)]
    pub(crate) fn descend(
        &self,
        mut choose: impl FnMut(Optimistic<'a>) -> usize,
    ) -> Attempt<Optimistic<'a>> {
        let mut node = self.pool.read(self.root)?;
        // The level is known from the parent, so a leaf is fetched before it is looked at.
        for _ in 0..Node(node.page).level() {
            node = self.read_child(node, choose(node))?;
        }
        Node(node.page).prefetch();
        Ok(node)
    }

    /// The parent is validated after the child's version is read, so they were linked then.
    #[inline(always)]
    pub(crate) fn read_child(
        &self,
        parent: Optimistic<'a>,
        index: usize,
    ) -> Attempt<Optimistic<'a>> {
        let child = match self.pool.read(Node(parent.page).child(index)) {
            Ok(child) => child,
            Err(stop) => return parent.validate().and(Err(stop)),
        };
        parent.validate()?;
        Ok(child)
    }

    #[inline(always)]
    pub fn find(&self, key: &Key) -> Attempt<Spot<'a>> {
        let leaf = self.descend(
            #[inline(always)]
            |inner| child_index(Node(inner.page), key),
        )?;
        Ok(Spot { leaf, index: Node(leaf.page).search_expecting::<true>(key) })
    }

    /// Whether any key starts with `prefix`. It may say yes in error, if the next leaf decides.
    #[inline]
    pub fn may_have_prefix(&self, prefix: &Key, insist: bool) -> Attempt<bool> {
        let mut is_last = true;
        let leaf = self.descend(|inner| {
            let index = child_index(Node(inner.page), prefix);
            is_last &= index == Node(inner.page).count();
            index
        })?;
        let spot = Spot { leaf, index: Node(leaf.page).search_expecting::<true>(prefix) };
        Ok(match spot.first_with(prefix, insist)? {
            First::None => false,
            First::Unknown => !is_last,
            First::Entry { .. } => true,
        })
    }

    /// Stops with a split made if `spot` has no room for an entry of this size.
    #[inline]
    pub fn make_room(
        &self,
        supplies: &mut Supplies,
        spot: &Spot,
        key: &Key,
        value_bytes: usize,
    ) -> Attempt<()> {
        if spot.has_room(key, value_bytes) {
            return Ok(());
        }
        self.split_if(supplies, key, |spot| !spot.has_room(key, value_bytes))?;
        Err(Stop::Reshaped)
    }

    #[inline]
    pub fn latch(&self, supplies: &mut Supplies, spot: Spot<'a>) -> Attempt<LatchedSpot<'a>> {
        Ok(LatchedSpot { leaf: self.pool.latch(supplies, spot.leaf)?, index: spot.index })
    }

    /// Inserts or overwrites an entry.
    #[inline]
    pub fn put(&self, supplies: &mut Supplies, key: &Key, tag: u64, value: &[u8]) -> Attempt<()> {
        let spot = self.find(key)?;
        self.make_room(supplies, &spot, key, value.len())?;
        self.latch(supplies, spot)?.put(key, tag, value);
        Ok(())
    }
}

impl Spot<'_> {
    #[inline]
    pub fn tag(&self) -> Option<u64> {
        self.index.ok().map(|index| Node(self.leaf.page).tag(index))
    }

    #[inline]
    pub fn value_bytes(&self) -> usize {
        self.index.map_or(0, |index| Node(self.leaf.page).slot(index).value_bytes())
    }

    /// Makes `batch` hold the entry, or nothing.
    #[inline(always)]
    pub fn copy_to(&self, batch: &mut Batch, value_limit: usize, insist: bool) -> Attempt<()> {
        batch.clear();
        self.leaf.read(
            insist,
            #[inline(always)]
            || {
                if let Ok(index) = self.index {
                    batch.hold(Node(self.leaf.page), index, value_limit);
                }
            },
        )
    }

    /// `prefix` is the key that led here.
    #[inline(always)]
    pub fn first_with(&self, prefix: &Key, insist: bool) -> Attempt<First> {
        let (node, Ok(index) | Err(index)) = (Node(self.leaf.page), self.index);
        self.leaf.read(
            insist,
            #[inline(always)]
            || match node.slot(index) {
                _ if index >= node.count() => First::Unknown,
                slot if !node.starts_with(slot, prefix) => First::None,
                slot => First::Entry { tag: node.tag_of(slot), key_end: node.key_end(slot) },
            },
        )
    }

    #[inline]
    pub(crate) fn has_room(&self, key: &Key, value_bytes: usize) -> bool {
        let node = Node(self.leaf.page);
        let replaced = self.index.map_or(0, |index| 1 + node.slot(index).cell_words());
        node.used() + 1 + cell_words(key.bytes.len(), value_bytes) <= CAPACITY + replaced
    }
}

impl LatchedSpot<'_> {
    /// Copies the entry's value, if there is one, to another page.
    #[inline]
    pub fn copy_value_to(&self, page: Page, word: usize) {
        if let Ok(index) = self.index {
            let slot = Node(self.leaf.page).slot(index);
            let start = slot.key_word() + crate::words_for(slot.key_bytes());
            page.copy_from(word, self.leaf.page, start, crate::words_for(slot.value_bytes()));
        }
    }

    /// [`Tree::make_room`] comes first.
    #[inline]
    pub fn put(self, key: &Key, tag: u64, value: &[u8]) {
        match self.index {
            Ok(index) => Node(self.leaf.page).overwrite(index, key, tag, value),
            Err(index) => Node(self.leaf.page).insert(index, key, tag, value),
        }
    }

    /// Changes the entry's tag, if there is an entry. [`Tree::make_room`] comes first.
    pub fn set_tag(self, key: &Key, tag: u64) {
        if let Ok(index) = self.index {
            Node(self.leaf.page).set_tag(index, key, tag);
        }
    }

    /// Returns true if [`Tree::merge_around`] is now worth trying.
    pub fn remove(self) -> bool {
        let node = Node(self.leaf.page);
        self.index.is_ok_and(|index| {
            node.remove(index);
            crate::reshape::is_sparse(node)
        })
    }
}
