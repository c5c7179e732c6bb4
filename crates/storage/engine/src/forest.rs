//! The directory of trees.

use bytemuck::{Pod, Zeroable};
use unlatch_base::sync::Ordering::{Acquire, Release, SeqCst};
use unlatch_base::sync::{AtomicU64, CachePadded, GrowingArray, SpinLock};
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

#[derive(Default)]
pub struct Forest {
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
}

impl Forest {
    pub fn restore(saved: &[Tenancy]) -> Self {
        let forest = Self::default();
        (0..).zip(saved).for_each(|(index, &tenancy)| forest.set(index, tenancy));
        forest
    }

    pub fn save(&self) -> Vec<Tenancy> {
        (0..self.places.lock().count).map(|index| self.tenancy(index)).collect()
    }

    #[inline(always)]
    fn tenancy(&self, index: u32) -> Tenancy {
        // Acquire pairs with `set`.
        Tenancy(self.tenancies.get(index).map_or(0, |tenancy| tenancy.load(Acquire)))
    }

    fn set(&self, index: u32, tenancy: Tenancy) {
        if let Some(next_row_id) = self.next_row_ids.get(index) {
            next_row_id.store(0, SeqCst);
        }
        self.tenancies.get_or_grow(index).store(tenancy.0, Release);
        let places = &mut *self.places.lock();
        places.vacant.extend((places.count..index).chain(tenancy.is_vacant().then_some(index)));
        places.count = places.count.max(index + 1);
    }

    #[inline(always)]
    pub fn root(&self, tree: TreeId) -> Option<PageId> {
        let tenancy = self.tenancy(tree.index);
        tenancy.root().filter(|_| tenancy.generation() == tree.generation)
    }

    pub fn trees(&self) -> Vec<TreeId> {
        let alive = (0..).zip(self.save()).filter(|(_, tenancy)| tenancy.root().is_some());
        alive.map(|(index, tenancy)| TreeId { index, generation: tenancy.generation() }).collect()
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
        let tree = TreeId { index, generation: count | kind as u32 };
        places.count = places.count.max(index + 1);
        // Under the lock, as the place may be listed twice.
        self.tenancies
            .get_or_grow(index)
            .store(Tenancy::new(tree.generation, Some(root)).0, Release);
        tree
    }

    pub fn has_room_for(&self, tree: TreeId) -> bool {
        // Creations that raced past `is_full` may be a little beyond the limit.
        tree.index < 2 * MOST_TREES && self.tenancy(tree.index).root().is_none()
    }

    /// For replay. Returns false if the place is taken.
    pub fn add_as(&self, tree: TreeId, root: PageId) -> bool {
        let free = self.has_room_for(tree);
        if free {
            self.set(tree.index, Tenancy::new(tree.generation, Some(root)));
        }
        free
    }

    pub fn remove(&self, tree: TreeId) {
        self.set(tree.index, Tenancy::new(tree.generation, None));
    }

    #[inline]
    pub fn next_row_id(&self, tree: TreeId) -> &AtomicU64 {
        self.next_row_ids.get_or_grow(tree.index)
    }
}
