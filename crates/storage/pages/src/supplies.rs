//! Changing, allocating and freeing pages, from supplies that were gathered beforehand (R7).

use crate::frame::{CLEAN, Frame, FrameId, Latch, NO_PAGE};
use crate::table::Place;
use crate::{Attempt, Latched, Optimistic, Page, PageId, Pool, Stop};
use std::collections::BTreeSet;
use unlatch_base::Error;
use unlatch_base::sync::Ordering::{Relaxed, Release};

/// The most pages that one attempt may allocate, and make dirty.
const NEW_PAGES: usize = 1;
const DIRTIED_PAGES: u32 = 4;

const ID_BATCH: usize = 16;

/// Who may use the last of the disk (trap 13).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    NewWork,
    /// Commit, rollback, purge and recovery.
    Finishing,
}

/// What one worker needs to change pages without waiting.
#[derive(Default)]
pub struct Supplies {
    frames: Vec<FrameId>,
    ids: Vec<PageId>,
    /// Slots that are promised to pages which this worker makes dirty.
    credit: u32,
}

#[derive(Default)]
pub struct PageIds {
    free: BTreeSet<PageId>,
    last: u32,
}

impl PageIds {
    /// Marks ids as used, in rising order.
    pub fn claim(&mut self, page: PageId) {
        self.free.extend((self.last + 1..page.0).map(PageId));
        self.last = page.0;
    }

    pub fn release(&mut self, page: PageId) {
        self.free.insert(page);
    }

    pub fn end(&self) -> u32 {
        self.last + 1
    }

    fn take(&mut self) -> Option<PageId> {
        self.free.pop_first().or_else(|| {
            self.last = Some(self.last + 1).filter(|&next| next < u32::MAX)?;
            Some(PageId(self.last))
        })
    }
}

impl Pool {
    /// The first step of every attempt that changes pages.
    #[inline]
    pub fn stock(&self, supplies: &mut Supplies, purpose: Purpose) -> Attempt<()> {
        if supplies.credit < DIRTIED_PAGES || supplies.frames.len() < NEW_PAGES {
            self.restock(supplies, purpose)?;
        }
        if self.backlog.is_over_limit() { Err(Stop::Backlog) } else { Ok(()) }
    }

    #[cold]
    fn restock(&self, supplies: &mut Supplies, purpose: Purpose) -> Attempt<()> {
        if supplies.credit < DIRTIED_PAGES {
            supplies.credit += self.buy_credit(purpose).ok_or(Stop::NoSlots(purpose))?;
        }
        if supplies.ids.len() < NEW_PAGES {
            let mut ids = self.ids.lock();
            supplies.ids.extend(std::iter::from_fn(|| ids.take()).take(ID_BATCH));
            supplies.ids.reverse();
            if supplies.ids.len() < NEW_PAGES {
                return Err(Error::DiskFull.into());
            }
        }
        while supplies.frames.len() < NEW_PAGES {
            supplies.frames.push(self.take_frame().ok_or(Stop::Backlog)?);
        }
        Ok(())
    }

    /// Latches a page to change it, unless it has changed since it was read.
    #[inline]
    #[track_caller]
    pub fn latch<'a>(&self, supplies: &mut Supplies, read: Optimistic<'a>) -> Attempt<Latched<'a>> {
        let latch = read.upgrade()?;
        let epoch = self.epoch.load(Relaxed);
        if read.frame.dirty_since.load(Relaxed) != epoch {
            self.make_dirty(supplies, read.frame, read.page, epoch);
        }
        Ok(Latched { latch, page: read.page })
    }

    fn make_dirty(&self, supplies: &mut Supplies, frame: &Frame, page: Page, epoch: u64) {
        self.set_aside_if_owed(frame, page);
        supplies.credit = supplies.credit.checked_sub(1).expect("an attempt dirties few pages");
        // Release pairs with the checkpoint's scan, which must then find what was set aside.
        frame.dirty_since.store(epoch, Release);
    }

    /// A new page, whose content is whatever the frame held.
    pub fn allocate(&self, supplies: &mut Supplies) -> Latched<'_> {
        let (id, page) = supplies.frames.pop().zip(supplies.ids.pop()).expect("stocked first");
        let (frame, content) = self.frame(id);
        let latch = frame.latch();
        frame.page.store(page.0, Relaxed);
        frame.touch();
        self.make_dirty(supplies, frame, content, self.epoch.load(Relaxed));
        self.table.entry(page).move_to(Place::Frame(id));
        Latched { latch, page: content }
    }

    pub fn free_latched(&self, _: &mut Supplies, page: Latched) {
        let Place::Frame(frame) = self.table.place(page.id()) else {
            unreachable!("a latched page is in a frame");
        };
        self.vacate(page.id(), frame, page.latch);
    }

    /// Frees a page without reading it. It may spin for the page's latch.
    pub fn free(&self, _: &mut Supplies, page: PageId) {
        let entry = self.table.entry(page);
        loop {
            let state = entry.state();
            match state.place() {
                Place::Free => panic!("page {} is freed twice", page.0),
                Place::File if entry.try_move(state, Place::Free) => {
                    return self.backlog.note_freed(page, self.epoch.load(Relaxed), false);
                }
                Place::File => {}
                Place::Frame(id) => {
                    let latch = self.frame(id).0.latch();
                    if entry.state() == state {
                        return self.vacate(page, id, latch);
                    }
                }
            }
        }
    }

    fn vacate(&self, page: PageId, id: FrameId, latch: Latch) {
        let ((frame, content), epoch) = (self.frame(id), self.epoch.load(Relaxed));
        self.set_aside_if_owed(frame, content);
        let unused_credit = frame.dirty_since.load(Relaxed) == epoch;
        frame.page.store(NO_PAGE, Relaxed);
        self.table.entry(page).move_to(Place::Free);
        self.backlog.note_freed(page, epoch, unused_credit);
        // Release: as in `make_dirty`.
        frame.dirty_since.store(CLEAN, Release);
        drop(latch);
        self.sweep.give_back(id);
    }
}
