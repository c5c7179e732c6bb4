//! Finding a frame for a page, with no clock hand or list that workers fight over.
//!
//! A sweeper runs the clock in batches, and keeps each worker's free list between two marks, which
//! follow that worker's recent demand. Dirty victims reach a list by way of the cleaner.
//!
//! Invariants:
//! 1. A list holds hints. A listed page stays valid, and is spared if it is touched meanwhile.
//! 2. A frame is listed at most once: `listed` says so.
//! 3. A frame with no page has one owner: the stock of empty frames, a worker, or a load.

use crate::frame::{FrameId, NO_PAGE};
use crate::table::Place;
use crate::{PageId, Pool, Statistics};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::sync::Ordering::{Acquire, Relaxed};
use unlatch_base::sync::{AtomicBool, AtomicUsize, CachePadded, Daemon, PerWorker, SpinLock};
use unlatch_base::{Result, wait};

const MAX_USAGE: u8 = 3;
const CLOCK_BATCH: usize = 32;

/// How long a list at its low mark should last: more than the sweeper may wait for a core.
const HEADROOM: Duration = Duration::from_millis(20);

/// A frame's first use costs page faults. The sweeper takes them in steps, up to so many ahead.
const POPULATE_STEP: usize = 256;
const POPULATE_AHEAD: usize = 4096;

const SCAN_RING_FRAMES: usize = 32;

pub struct Sweep {
    lists: PerWorker<SpinLock<FreeList>>,
    empty: CachePadded<SpinLock<Vec<FrameId>>>,
    /// A hint that saves taking the lock above.
    any_empty: CachePadded<AtomicBool>,
    hand: CachePadded<AtomicUsize>,
    /// The range of low marks that the pool's size allows.
    least_mark: usize,
    most_mark: usize,
    pub task: Daemon,
}

#[derive(Default)]
struct FreeList {
    empty: Vec<FrameId>,
    listed: VecDeque<FrameId>,
    low_mark: usize,
    sweeper_woken: bool,
    taken_since_tuning: usize,
    from_free_list: u64,
    from_own_sweep: u64,
    reads: u64,
}

impl FreeList {
    fn high_mark(&self) -> usize {
        self.low_mark * 2
    }

    fn shortfall(&self) -> usize {
        self.high_mark().saturating_sub(self.listed.len())
    }
}

/// The frames that a scan has filled lately.
#[derive(Default)]
pub struct ScanRing(VecDeque<(FrameId, PageId)>);

impl ScanRing {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn remember(&mut self, frame: FrameId, page: PageId) {
        // A ring full of one frame would evict a leaf's parent to read the leaf, and back again.
        self.0.retain(|&(known, _)| known != frame);
        self.0.push_back((frame, page));
    }
}

impl Sweep {
    pub fn new(frames: usize, workers: usize) -> Self {
        let most_mark = (frames / 8 / workers).max(1);
        let least_mark = most_mark.min(256);
        let list = |_| SpinLock::new(FreeList { low_mark: least_mark, ..FreeList::default() });
        Self {
            lists: PerWorker::new(workers, list),
            empty: CachePadded::new(SpinLock::new((0..frames as FrameId).rev().collect())),
            any_empty: CachePadded::new(AtomicBool::new(true)),
            hand: CachePadded::default(),
            least_mark,
            most_mark,
            task: Daemon::default(),
        }
    }

    pub fn give_back(&self, frame: FrameId) {
        let mut empty = self.empty.lock();
        empty.push(frame);
        if empty.len() == 1 {
            self.any_empty.store(true, Relaxed);
        }
    }

    /// Moves a batch of empty frames to `list`. Returns true if that gives the sweeper work.
    fn take_empty(&self, list: &mut FreeList) -> bool {
        let mut empty = self.empty.lock();
        let rest = empty.len().saturating_sub(self.least_mark.div_ceil(16));
        list.empty.extend(empty.drain(rest..));
        if rest == 0 {
            self.any_empty.store(false, Relaxed);
        }
        rest % POPULATE_STEP + list.empty.len() >= POPULATE_STEP
            || rest < self.least_mark * self.lists.iter().len()
    }

    pub fn count_read(&self) {
        self.lists.own().lock().reads += 1;
    }

    /// Hands listed frames to the workers that lack them, and any others to the last.
    pub fn distribute(&self, frames: &mut Vec<FrameId>) {
        let wanted: usize = self.lists.iter().map(|list| list.lock().shortfall() + 1).sum();
        let supply = frames.len();
        for (index, list) in self.lists.iter().enumerate() {
            let mut list = list.lock();
            let is_last = index + 1 == self.lists.iter().len();
            let share =
                if is_last { supply } else { (supply * (list.shortfall() + 1)).div_ceil(wanted) };
            list.listed.extend(frames.drain(frames.len().saturating_sub(share)..));
        }
    }

    pub fn statistics(&self) -> Statistics {
        let mut sum = Statistics::default();
        for list in self.lists.iter().map(SpinLock::lock) {
            sum.reads += list.reads;
            sum.from_free_list += list.from_free_list;
            sum.from_own_sweep += list.from_own_sweep;
            sum.low_mark += list.low_mark as u64;
            sum.high_mark += list.high_mark() as u64;
        }
        sum
    }

    /// Sets the marks from the demand since the last call. Returns how many frames are lacking.
    fn tune(&self, elapsed: Duration) -> usize {
        let share = HEADROOM.as_secs_f64() / elapsed.max(HEADROOM / 16).as_secs_f64();
        let tune_one = |list: &SpinLock<FreeList>| {
            let mut list = list.lock();
            let demand = (std::mem::take(&mut list.taken_since_tuning) as f64 * share) as usize;
            // Rises at once, and falls slowly.
            list.low_mark =
                demand.max(list.low_mark * 7 / 8).clamp(self.least_mark, self.most_mark);
            list.sweeper_woken = false;
            list.shortfall()
        };
        self.lists.iter().map(tune_one).sum()
    }
}

impl Pool {
    /// An empty frame, unless all that this worker can find are dirty. Never waits.
    pub(crate) fn take_frame(&self) -> Option<FrameId> {
        let mut list = self.sweep.lists.own().lock();
        let mut running_low = false;
        if list.empty.is_empty() && self.sweep.any_empty.load(Relaxed) {
            running_low = self.sweep.take_empty(&mut list);
        }
        let mut found = list.empty.pop();
        while found.is_none() {
            running_low = true;
            let Some(id) = list.listed.pop_front() else { break };
            list.taken_since_tuning += 1;
            let frame = self.frame(id).0;
            frame.listed.store(false, Relaxed);
            found = (!frame.referenced.load(Relaxed) && self.evict(id, None)).then_some(id);
        }
        list.from_free_list += u64::from(found.is_some());
        let wake = running_low && list.listed.len() < list.low_mark && !list.sweeper_woken;
        list.sweeper_woken |= wake;
        drop(list);
        if wake {
            self.sweep.task.wake();
        }
        found.or_else(|| self.sweep_for_oneself())
    }

    #[cold]
    fn sweep_for_oneself(&self) -> Option<FrameId> {
        // Listed frames count too, or another worker's list could starve this one.
        let found = (0..4).flat_map(|_| self.clock_batch()).find(|&id| self.evict(id, None))?;
        let mut list = self.sweep.lists.own().lock();
        list.from_own_sweep += 1;
        list.taken_since_tuning += 1;
        Some(found)
    }

    pub(crate) fn wait_for_frame(&self) -> FrameId {
        loop {
            match self.take_frame() {
                Some(frame) => return frame,
                None => self.wait_for_cleaner(),
            }
        }
    }

    /// The scan's oldest frame, emptied, once the scan is long and the pool is full.
    pub(crate) fn recycle(&self, ring: &mut ScanRing) -> Option<FrameId> {
        if ring.0.len() < SCAN_RING_FRAMES.min(self.frames.len() / 4) {
            return None;
        }
        let (id, page) = ring.0.pop_front()?;
        (!self.sweep.any_empty.load(Relaxed) && self.evict(id, Some(page))).then_some(id)
    }

    /// Advances the clock, and yields the frames whose usage has run out.
    fn clock_batch(&self) -> impl Iterator<Item = FrameId> {
        let start = self.sweep.hand.fetch_add(CLOCK_BATCH, Relaxed);
        (0..CLOCK_BATCH).filter_map(move |step| {
            let id = start.wrapping_add(step) % self.frames.len();
            let frame = &self.frames[id];
            let usage = frame.usage.load(Relaxed);
            if frame.referenced.load(Relaxed) {
                frame.referenced.store(false, Relaxed);
                frame.usage.store(MAX_USAGE.min(usage + 1), Relaxed);
                return None;
            }
            if usage > 1 {
                frame.usage.store(usage - 1, Relaxed);
                return None;
            }
            (frame.page.load(Relaxed) != NO_PAGE).then_some(id as FrameId)
        })
    }

    /// Empties a clean frame, which the caller then owns.
    fn evict(&self, id: FrameId, only: Option<PageId>) -> bool {
        let frame = self.frame(id).0;
        let Some(latch) = frame.try_latch() else { return false };
        let page = PageId(frame.page.load(Relaxed));
        // Acquire pairs with the cleaner: the page's new location is in the table.
        let busy = frame.is_dirty() || frame.writing.load(Acquire);
        if page.0 == NO_PAGE || busy || only.is_some_and(|only| only != page) {
            latch.keeping_version();
            return false;
        }
        frame.page.store(NO_PAGE, Relaxed);
        frame.usage.store(0, Relaxed);
        self.table.entry(page).move_to(Place::File);
        true
    }

    pub(crate) fn start_sweeper(self: &Arc<Self>) -> Result<()> {
        let (pool, mut tuned) = (Arc::clone(self), wait::now());
        let mut populated = 0;
        self.sweep.task.start("page sweeper", move || {
            let now = wait::now();
            let lacking = pool.sweep.tune(now - std::mem::replace(&mut tuned, now));
            let stock = pool.sweep.empty.lock().len();
            if stock < pool.sweep.least_mark * pool.sweep.lists.iter().len() {
                pool.list_victims(lacking.saturating_sub(pool.backlog.queued()));
            }
            // Frames are first used in order.
            let used = pool.frames.len() - stock;
            let ahead = (used + used.min(POPULATE_AHEAD)).min(pool.frames.len());
            if populated + POPULATE_STEP <= ahead {
                pool.frames.populate(populated..populated + POPULATE_STEP);
                populated += POPULATE_STEP;
                return Duration::ZERO;
            }
            Duration::from_secs(1)
        })
    }

    /// Lists about `wanted` frames, unless a few turns of the clock find fewer.
    pub(crate) fn list_victims(&self, mut wanted: usize) {
        let (mut clean, mut dirty) = (Vec::new(), Vec::new());
        let mut batches = (usize::from(MAX_USAGE) + 1) * self.frames.len().div_ceil(CLOCK_BATCH);
        while wanted > 0 && batches > 0 {
            for id in self.clock_batch() {
                let frame = self.frame(id).0;
                if wanted > 0 && !frame.listed.swap(true, Relaxed) {
                    if frame.is_dirty() { &mut dirty } else { &mut clean }.push(id);
                    wanted -= 1;
                }
            }
            batches -= 1;
            if clean.len() + dirty.len() >= 4 * CLOCK_BATCH || wanted == 0 || batches == 0 {
                self.sweep.distribute(&mut clean);
                self.backlog.enqueue(&mut dirty);
            }
        }
    }
}
