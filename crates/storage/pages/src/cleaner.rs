//! Writes dirty pages out: the sweep's victims before anyone needs their frames, the pages that
//! were set aside for a checkpoint, and any others, slowly, when the server is idle.
//!
//! An image is copied and written under the store's lock, so a page's images land in order.

use crate::frame::{CLEAN, Frame, FrameId};
use crate::image::Image;
use crate::store::{self, Store};
use crate::{PAGE_WORDS, Page, PageId, Pool};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::Result;
use unlatch_base::sync::Ordering::{Relaxed, Release};
use unlatch_base::sync::{AtomicBool, AtomicU64, CachePadded, Daemon, Progress, SpinLock};

pub const BATCH_PAGES: usize = 32;

/// Writers wait while more pages than this are set aside.
const MOST_SET_ASIDE: usize = 4096;

const IDLE_ROUND: Duration = Duration::from_millis(200);

/// An idle server goes round its frames once, and then rests until something changes.
#[derive(Default)]
struct Lap {
    hand: usize,
    left: usize,
}

#[derive(Default)]
pub struct Backlog {
    victims: CachePadded<SpinLock<VecDeque<FrameId>>>,
    set_aside: CachePadded<SpinLock<VecDeque<SetAside>>>,
    /// A hint, written under the lock above.
    over_limit: CachePadded<AtomicBool>,
    freed: CachePadded<SpinLock<Vec<Freed>>>,
    rounds: Progress,
    pub writes: CachePadded<AtomicU64>,
    pub checkpoint_writes: AtomicU64,
    pub task: Daemon,
}

/// A page as it was at a cut, saved from a later change.
struct SetAside {
    page: PageId,
    epoch: u64,
    image: Box<Image>,
}

struct Freed {
    page: PageId,
    epoch: u64,
    unused_credit: bool,
}

impl Backlog {
    pub fn enqueue(&self, victims: &mut Vec<FrameId>) {
        if !victims.is_empty() {
            self.victims.lock().extend(victims.drain(..));
            self.task.wake();
        }
    }

    pub fn queued(&self) -> usize {
        self.victims.lock().len()
    }

    #[inline]
    pub fn is_over_limit(&self) -> bool {
        self.over_limit.load(Relaxed)
    }

    pub fn note_freed(&self, page: PageId, epoch: u64, unused_credit: bool) {
        self.freed.lock().push(Freed { page, epoch, unused_credit });
    }
}

impl Pool {
    /// Saves a latched page that is about to change, if a checkpoint still needs it as it is.
    pub(crate) fn set_aside_if_owed(&self, frame: &Frame, content: Page) {
        let epoch = frame.dirty_since.load(Relaxed);
        if epoch == CLEAN || epoch == self.epoch.load(Relaxed) {
            return;
        }
        let mut image = Box::new([0; PAGE_WORDS]);
        content.read(0, &mut *image);
        let mut queue = self.backlog.set_aside.lock();
        queue.push_back(SetAside { page: PageId(frame.page.load(Relaxed)), epoch, image });
        if queue.len() > MOST_SET_ASIDE {
            self.backlog.over_limit.store(true, Relaxed);
        }
    }

    /// Writes a batch of the pages set aside. Returns false if there were none.
    pub(crate) fn write_set_aside(&self, store: &mut Store) -> bool {
        let mut queue = self.backlog.set_aside.lock();
        let count = queue.len().min(BATCH_PAGES);
        let batch: Vec<_> = queue.drain(..count).collect();
        if queue.len() <= MOST_SET_ASIDE && self.backlog.is_over_limit() {
            self.backlog.over_limit.store(false, Relaxed);
        }
        drop(queue);
        for SetAside { page, epoch, image } in batch {
            // The page table is not told: the frame has something newer, or the page is free.
            *store.batch.push() = *image;
            store.place(page, epoch, &self.credit);
        }
        self.write_batch(store);
        count > 0
    }

    /// Writes those of `frames` whose changes date from `up_to_epoch` or before.
    pub(crate) fn write_frames(&self, store: &mut Store, frames: &[FrameId], up_to_epoch: u64) {
        let mut written = Vec::with_capacity(frames.len());
        for &id in frames {
            let ((frame, content), image) = (self.frame(id), store.batch.push());
            let latch = frame.latch().keeping_version();
            let (page, epoch) = (PageId(frame.page.load(Relaxed)), frame.dirty_since.load(Relaxed));
            if epoch == CLEAN || epoch > up_to_epoch {
                continue;
            }
            content.read(0, image);
            frame.writing.store(true, Relaxed);
            frame.dirty_since.store(CLEAN, Relaxed);
            drop(latch);
            written.push((frame, page, store.place(page, epoch, &self.credit)));
        }
        self.write_batch(store);
        for (frame, page, location) in written {
            self.table.entry(page).set_location(location);
            // Pairs with eviction.
            frame.writing.store(false, Release);
        }
    }

    pub(crate) fn write_batch(&self, store: &mut Store) {
        let count = store.batch.write(&*self.file) as u64;
        self.backlog.writes.store(self.backlog.writes.load(Relaxed) + count, Relaxed);
    }

    /// Only now may the ids be used again: no image of their last life is still on its way.
    pub(crate) fn settle_freed(&self, store: &mut Store) -> bool {
        let freed = std::mem::take(&mut *self.backlog.freed.lock());
        for batch in freed.chunks(256) {
            batch.iter().for_each(|freed| store.forget(freed.page, freed.epoch, &self.credit));
            self.credit.add(batch.iter().filter(|freed| freed.unused_credit).count() as u64);
            let mut ids = self.ids.lock();
            batch.iter().for_each(|freed| ids.release(freed.page));
        }
        // Twice over, as a checkpoint that fails to finish keeps its slots.
        let pages = self.ids.lock().end();
        self.credit.reserve_for_table(2 * (store::parts_for(pages) + 2));
        !freed.is_empty()
    }

    pub(crate) fn wait_for_cleaner(&self) {
        let _shown = unlatch_base::wait::show(unlatch_base::Event::PageWrite);
        let round = self.backlog.rounds.get();
        if self.backlog.queued() == 0 && !self.backlog.is_over_limit() {
            self.list_victims(BATCH_PAGES.min(self.frames.len() / 8));
        }
        self.backlog.task.wake();
        self.backlog.rounds.wait_for(round + 1);
    }

    pub(crate) fn start_cleaner(self: &Arc<Self>) -> Result<()> {
        let (pool, mut lap, mut last_credit) = (Arc::clone(self), Lap::default(), 0);
        self.backlog.task.start("page cleaner", move || {
            let mut store = pool.store.lock();
            // Undo is freed whenever anything is changed, so this is a fair sign of life.
            let active = pool.settle_freed(&mut store) || pool.credit.on_sale() != last_credit;
            pool.grow_ahead(&mut store);
            let more = pool.write_set_aside(&mut store) | pool.clean_victims(&mut store);
            if more || active {
                lap.left = pool.frames.len();
            } else if lap.left > 0 {
                pool.clean_at_leisure(&mut store, &mut lap);
            }
            last_credit = pool.credit.on_sale();
            drop(store);
            pool.backlog.rounds.advance(pool.backlog.rounds.get() + 1);
            if more { Duration::ZERO } else { IDLE_ROUND }
        })
    }

    fn grow_ahead(&self, store: &mut Store) {
        let comfortable = self.credit.comfortable();
        if self.credit.on_sale() < comfortable {
            // A writer who then finds no credit tries again, and reports the failure.
            let _ = store.slots.grow(&*self.file, comfortable, &self.credit);
        }
    }

    fn clean_victims(&self, store: &mut Store) -> bool {
        let mut queue = self.backlog.victims.lock();
        let count = queue.len().min(BATCH_PAGES);
        let mut victims: Vec<_> = queue.drain(..count).collect();
        drop(queue);
        victims.retain(|&id| {
            let frame = self.frame(id).0;
            let spared = frame.referenced.load(Relaxed);
            frame.listed.store(!spared, Relaxed);
            !spared
        });
        self.write_frames(store, &victims, u64::MAX);
        self.sweep.distribute(&mut victims);
        count > 0
    }

    fn clean_at_leisure(&self, store: &mut Store, lap: &mut Lap) {
        let stretch = &self.frames[lap.hand..self.frames.len().min(lap.hand + 4096)];
        let dirty = (lap.hand as FrameId..).zip(stretch).filter(|(_, frame)| frame.is_dirty());
        let dirty: Vec<_> = dirty.map(|(id, _)| id).take(BATCH_PAGES).collect();
        let last = dirty.get(BATCH_PAGES - 1);
        let passed = last.map_or(stretch.len(), |&id| id as usize + 1 - lap.hand);
        lap.hand = (lap.hand + passed) % self.frames.len();
        lap.left = lap.left.saturating_sub(passed);
        self.write_frames(store, &dirty, u64::MAX);
    }
}
