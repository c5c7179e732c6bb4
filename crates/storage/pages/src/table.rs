//! The page table: an array of atomics, indexed by page id.

use crate::frame::FrameId;
use crate::{Location, PageId};
use unlatch_base::sync::{AtomicU64, GrowingArray, Ordering::SeqCst};

pub struct PageTable(GrowingArray<Entry>);

#[derive(Default)]
pub struct Entry {
    state: AtomicU64,
    /// The latest image. It is current whenever the page is not in a frame.
    location: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Free,
    File,
    Frame(FrameId),
}

/// A place, and a count of moves: a slow read from the file must notice that the page came in
/// and went out again meanwhile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State(u64);

impl State {
    #[inline(always)]
    pub fn place(self) -> Place {
        match self.0 as u32 {
            0 => Place::Free,
            1 => Place::File,
            frame => Place::Frame(frame - 2),
        }
    }

    fn moved_to(self, place: Place) -> Self {
        let low = match place {
            Place::Free => 0,
            Place::File => 1,
            Place::Frame(frame) => frame + 2,
        };
        Self((self.0 | u64::from(u32::MAX)).wrapping_add(1) | u64::from(low))
    }
}

impl PageTable {
    pub fn with_capacity(pages: usize) -> Self {
        Self(GrowingArray::with_capacity(pages))
    }

    /// Safe with any id, even one from a torn read.
    #[inline(always)]
    pub fn place(&self, page: PageId) -> Place {
        self.0.get(page.0).map_or(Place::Free, |entry| entry.state().place())
    }

    /// Like [`place`](Self::place), in fewer steps: a page with no frame gets one beyond any pool.
    #[inline(always)]
    pub fn frame(&self, page: PageId) -> FrameId {
        self.0.get(page.0).map_or(0, |entry| entry.state().0 as u32).wrapping_sub(2)
    }

    /// Safe with any id too.
    pub fn location(&self, page: PageId) -> Location {
        self.0.get(page.0).map_or(Location::NONE, Entry::location)
    }

    pub fn entry(&self, page: PageId) -> &Entry {
        self.0.get_or_grow(page.0)
    }
}

impl Entry {
    #[inline(always)]
    pub fn state(&self) -> State {
        State(self.state.load(SeqCst))
    }

    pub fn try_move(&self, from: State, to: Place) -> bool {
        self.state.compare_exchange(from.0, from.moved_to(to).0, SeqCst, SeqCst).is_ok()
    }

    /// For a page that nobody else can move: it is free, or its frame is latched.
    pub fn move_to(&self, to: Place) {
        // Release pairs with `state`.
        self.state.store(self.state().moved_to(to).0, unlatch_base::sync::Ordering::Release);
    }

    pub fn location(&self) -> Location {
        Location(self.location.load(SeqCst))
    }

    pub fn set_location(&self, location: Location) {
        self.location.store(location.0, SeqCst);
    }
}
