//! The directory of trees.
//!
//! A replica must put a tree where its primary did, even if the place has a tenant: a dropped tree
//! that a snapshot still reads, or a temporary one of its own. That tenant is *displaced*, and
//! goes on working from a list at the side.

use bytemuck::{Pod, Zeroable};
use std::collections::BTreeMap;
use unlatch_base::sync::Ordering::{Acquire, Release, SeqCst};
use unlatch_base::sync::{AtomicBool, AtomicU64, CachePadded, GrowingArray, SpinLock};
use unlatch_pages::PageId;

/// Bounds the directory's memory, whatever a log asks for.
const MOST_TREES: u32 = 1 << 22;

/// A generation's two top bits are its tree's kind, so that a write need not look the kind up.
const UNLOGGED: u32 = 1 << 30;
const TEMPORARY: u32 = 1 << 31;
const COUNT: u32 = UNLOGGED - 1;

/// What a restart leaves of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum TreeKind {
    Logged = 0,
    /// Its entries write no redo, so it is empty after a crash.
    Unlogged = UNLOGGED,
    /// It writes no redo at all, and is gone after any restart.
    Temporary = TEMPORARY,
}

/// A place in the directory, and which of its tenants is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreeId {
    index: u32,
    generation: u32,
}

impl TreeId {
    /// Exists from the start, so that there is somewhere to note the others.
    pub const ROOT: Self = Self { index: 0, generation: 1 };

    #[inline]
    pub const fn kind(self) -> TreeKind {
        match self.generation & !COUNT {
            0 => TreeKind::Logged,
            UNLOGGED => TreeKind::Unlogged,
            _ => TreeKind::Temporary,
        }
    }

    #[inline]
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// The latest tenant's generation (high half), and its root or, if it is gone, zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tenancy(u64);

impl Tenancy {
    fn new(generation: u32, root: Option<PageId>) -> Self {
        Self(u64::from(generation) << 32 | u64::from(root.map_or(0, |root| root.0)))
    }

    fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn root(self) -> Option<PageId> {
        Some(PageId(self.0 as u32)).filter(|root| root.0 != 0)
    }

    /// A place whose generations are used up is retired (R9).
    fn is_vacant(self) -> bool {
        self.root().is_none() && self.generation() & COUNT < COUNT
    }
}

/// A tree's id, and its root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Displaced([u64; 2]);

#[derive(Default)]
pub struct Forest {
    /// Whether a primary gives out the ids of trees and rows.
    is_replica: AtomicBool,
    tenancies: GrowingArray<AtomicU64>,
    /// Zero until the tree's greatest key has been looked up.
    next_row_ids: GrowingArray<CachePadded<AtomicU64>>,
    places: CachePadded<SpinLock<Places>>,
}

#[derive(Default)]
struct Places {
    /// May hold places that replay has filled since.
    vacant: Vec<u32>,
    count: u32,
    displaced: BTreeMap<TreeId, PageId>,
}

impl Forest {
    pub fn restore(saved: &[Tenancy], displaced: &[Displaced]) -> Self {
        let forest = Self::default();
        let mut places = forest.places.lock();
        (0..).zip(saved).for_each(|(index, &tenancy)| forest.set(&mut places, index, tenancy));
        let read = |&Displaced([tree, root]): &_| (TreeId::from_bits(tree), PageId(root as u32));
        places.displaced.extend(displaced.iter().map(read));
        drop(places);
        forest
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.is_replica.load(SeqCst)
    }

    pub fn set_replica(&self, is_replica: bool) {
        self.is_replica.store(is_replica, SeqCst);
    }

    pub fn save_displaced(&self) -> Vec<Displaced> {
        let write = |(tree, root): (&TreeId, &PageId)| Displaced([tree.to_bits(), root.0.into()]);
        self.places.lock().displaced.iter().map(write).collect()
    }

    pub fn save(&self) -> Vec<Tenancy> {
        (0..self.places.lock().count).map(|index| self.tenancy(index)).collect()
    }

    #[inline(always)]
    fn tenancy(&self, index: u32) -> Tenancy {
        // Acquire pairs with `set`.
        Tenancy(self.tenancies.get(index).map_or(0, |tenancy| tenancy.load(Acquire)))
    }

    fn set(&self, places: &mut Places, index: u32, tenancy: Tenancy) {
        if let Some(next_row_id) = self.next_row_ids.get(index) {
            next_row_id.store(0, SeqCst);
        }
        self.tenancies.get_or_grow(index).store(tenancy.0, Release);
        places.vacant.extend((places.count..index).chain(tenancy.is_vacant().then_some(index)));
        places.count = places.count.max(index + 1);
    }

    #[inline(always)]
    pub fn root(&self, tree: TreeId) -> Option<PageId> {
        let tenancy = self.tenancy(tree.index);
        match tenancy.root() {
            Some(root) if tenancy.generation() == tree.generation => Some(root),
            _ => self.displaced_root(tree),
        }
    }

    #[cold]
    fn displaced_root(&self, tree: TreeId) -> Option<PageId> {
        self.places.lock().displaced.get(&tree).copied()
    }

    pub fn trees(&self) -> Vec<TreeId> {
        let alive = (0..).zip(self.save()).filter(|(_, tenancy)| tenancy.root().is_some());
        let placed =
            alive.map(|(index, tenancy)| TreeId { index, generation: tenancy.generation() });
        placed.chain(self.places.lock().displaced.keys().copied()).collect()
    }

    pub fn is_full(&self) -> bool {
        let places = self.places.lock();
        places.count >= MOST_TREES && !places.vacant.iter().any(|&it| self.tenancy(it).is_vacant())
    }

    pub fn add(&self, root: PageId, kind: TreeKind) -> TreeId {
        let mut places = self.places.lock();
        let vacant =
            std::iter::from_fn(|| places.vacant.pop()).find(|&it| self.tenancy(it).is_vacant());
        let index = vacant.unwrap_or(places.count);
        let count = (self.tenancy(index).generation() & COUNT) + 1;
        let mut tree = TreeId { index, generation: count | kind as u32 };
        while places.displaced.contains_key(&tree) {
            tree.generation += 1;
        }
        places.count = places.count.max(index + 1);
        // Under the lock, as the place may be listed twice.
        self.tenancies
            .get_or_grow(index)
            .store(Tenancy::new(tree.generation, Some(root)).0, Release);
        tree
    }

    /// Whether [`add_as`](Self::add_as) takes this id.
    pub fn admits(&self, tree: TreeId) -> bool {
        // Creations that raced past `is_full` may be a little beyond the limit.
        let is_in_range = (1..2 * MOST_TREES).contains(&tree.index) || tree == TreeId::ROOT;
        is_in_range && self.root(tree).is_none()
    }

    /// For replay.
    pub fn add_as(&self, tree: TreeId, root: PageId) {
        let places = &mut *self.places.lock();
        let tenant = self.tenancy(tree.index);
        let id = TreeId { generation: tenant.generation(), ..tree };
        places.displaced.extend(tenant.root().map(|root| (id, root)));
        self.set(places, tree.index, Tenancy::new(tree.generation, Some(root)));
    }

    pub fn remove(&self, tree: TreeId) {
        let places = &mut *self.places.lock();
        if places.displaced.remove(&tree).is_none() {
            self.set(places, tree.index, Tenancy::new(tree.generation, None));
        }
    }

    #[inline]
    pub fn next_row_id(&self, tree: TreeId) -> &AtomicU64 {
        self.next_row_ids.get_or_grow(tree.index)
    }
}
