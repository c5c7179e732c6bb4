//! Space in the file.
//!
//! Every dirty page has a slot promised to it, in disk space that is already ours. So eviction
//! and checkpoints work on a full disk, and it is the writer who hears of it (trap 13).
//!
//! Invariant: free slots = credit on sale + credit in supplies + dirty and set-aside pages.

use crate::image::{Slot, offset_of};
use crate::{Pool, Purpose};
use std::collections::BTreeSet;
use unlatch_base::fs::File;
use unlatch_base::sync::{AtomicU64, CachePadded, Ordering::SeqCst};
use unlatch_base::{Error, Result};

pub struct Slots {
    /// Unused, with disk space behind them.
    free: BTreeSet<Slot>,
    /// Unused, and perhaps without.
    holes: BTreeSet<Slot>,
    end: Slot,
}

impl Slots {
    pub fn new(used: impl Iterator<Item = Slot>) -> Result<Self, Slot> {
        let mut used: Vec<_> = used.collect();
        used.sort_unstable();
        let mut slots = Self { free: BTreeSet::new(), holes: BTreeSet::new(), end: 1 };
        for slot in used {
            if slot < slots.end {
                return Err(slot);
            }
            slots.holes.extend(slots.end..slot);
            slots.end = slot + 1;
        }
        Ok(slots)
    }

    pub fn take(&mut self) -> Slot {
        self.free.pop_first().expect("every image has a slot promised")
    }

    pub fn release(&mut self, slot: Slot, credit: &Credit) {
        assert!(self.free.insert(slot), "slot {slot} is released twice");
        credit.add(1);
    }

    pub fn grow(&mut self, file: &dyn File, count: u64, credit: &Credit) -> Result<()> {
        let unused = self.holes.iter().copied().chain(self.end..Slot::MAX);
        let slots: Vec<_> = unused.take(count as usize).collect();
        for run in slots.chunk_by(|a, b| a + 1 == *b) {
            file.allocate(offset_of(run[0]), offset_of(run.len() as Slot))?;
            for slot in run {
                self.holes.remove(slot);
                self.end = self.end.max(slot + 1);
            }
            self.free.extend(run);
            credit.add(run.len() as u64);
        }
        if slots.len() < count as usize { Err(Error::DiskFull) } else { Ok(()) }
    }

    /// Gives up to `count` free slots' space back to the operating system.
    pub fn shrink(&mut self, file: &dyn File, count: u64, keep: u64, credit: &Credit) -> bool {
        if !credit.take(count, keep) {
            return false;
        }
        let slots: Vec<_> = (0..count).filter_map(|_| self.free.pop_last()).collect();
        for run in slots.chunk_by(|a, b| *a == b + 1) {
            // If the file system cannot, the space is merely still ours.
            let _ = file.deallocate(offset_of(run[run.len() - 1]), offset_of(run.len() as Slot));
        }
        self.holes.extend(slots);
        true
    }
}

/// The free slots that are promised to nobody.
pub struct Credit {
    on_sale: CachePadded<AtomicU64>,
    /// The most slots that a checkpoint can need for the page table.
    for_table: AtomicU64,
    batch: u64,
}

impl Credit {
    pub fn new(frames: usize) -> Self {
        let batch = (frames as u64 / 64).clamp(4, 64);
        Self { on_sale: CachePadded::default(), for_table: AtomicU64::new(0), batch }
    }

    pub fn add(&self, count: u64) {
        self.on_sale.fetch_add(count, SeqCst);
    }

    pub fn on_sale(&self) -> u64 {
        self.on_sale.load(SeqCst)
    }

    pub fn take(&self, count: u64, leave: u64) -> bool {
        let take = |on_sale: u64| on_sale.checked_sub(count).filter(|&left| left >= leave);
        self.on_sale.fetch_update(SeqCst, SeqCst, take).is_ok()
    }

    pub fn reserve_for_table(&self, slots: u64) {
        self.for_table.store(slots, SeqCst);
    }

    /// What a buyer must leave.
    fn reserve(&self, purpose: Purpose) -> u64 {
        let for_finishing = if purpose == Purpose::NewWork { 8 * self.batch } else { 0 };
        self.for_table.load(SeqCst) + for_finishing
    }

    /// Below this the cleaner grows the file, so that writers need not.
    pub fn comfortable(&self) -> u64 {
        self.reserve(Purpose::NewWork) + 16 * self.batch
    }
}

impl Pool {
    pub(crate) fn buy_credit(&self, purpose: Purpose) -> Option<u32> {
        let credit = &self.credit;
        let bought = credit.take(credit.batch, credit.reserve(purpose));
        if credit.on_sale() < credit.comfortable() {
            self.backlog.task.wake();
        }
        bought.then_some(credit.batch as u32)
    }

    /// Makes a purchase for `purpose` possible, unless the disk is full.
    pub(crate) fn grow_for(&self, purpose: Purpose) -> Result<()> {
        let mut store = self.store.lock();
        self.settle_freed(&mut store);
        let needed = self.credit.reserve(purpose) + self.credit.batch;
        store.slots.grow(&*self.file, needed.saturating_sub(self.credit.on_sale()), &self.credit)
    }
}
