//! Writing all pages as they were at one instant, while they go on changing.

use crate::cleaner::BATCH_PAGES;
use crate::frame::{CLEAN, FrameId};
use crate::{Location, Pool};
use unlatch_base::Result;
use unlatch_base::sync::Ordering::{Acquire, Relaxed};

/// Slots given back to the operating system under one hold of the store's lock.
const SHRINK_STEP: u64 = 256;

/// The instant that a checkpoint shows.
#[must_use]
pub struct Cut {
    epoch: u64,
}

/// All that is needed to find a checkpoint's pages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub epoch: u64,
    pub table: Vec<Location>,
}

impl Pool {
    /// No attempt may be holding supplies. One checkpoint is written at a time.
    pub fn cut(&self) -> Cut {
        Cut { epoch: self.epoch.fetch_add(1, Relaxed) }
    }

    /// Makes the pages of `cut` durable. Calls `pause` between batches, with nothing held.
    pub fn write_checkpoint(&self, cut: Cut, mut pause: impl FnMut()) -> Result<Manifest> {
        let mut owed = Vec::new();
        for (id, frame) in (0 as FrameId..).zip(&*self.frames) {
            // Acquire pairs with whoever set the page aside, or freed it.
            let epoch = frame.dirty_since.load(Acquire);
            if epoch != CLEAN && epoch <= cut.epoch {
                owed.push((frame.page.load(Relaxed), id));
            }
        }
        // Pages with neighbouring ids are often read together.
        owed.sort_unstable();
        let owed: Vec<_> = owed.into_iter().map(|(_, id)| id).collect();
        for (number, batch) in owed.chunks(BATCH_PAGES).enumerate() {
            let mut store = self.store.lock();
            let before = self.backlog.writes.load(Relaxed);
            self.write_frames(&mut store, batch, cut.epoch);
            self.write_set_aside(&mut store);
            let written = self.backlog.writes.load(Relaxed) - before;
            self.backlog.checkpoint_writes.fetch_add(written, Relaxed);
            drop(store);
            if self.sync && number % 8 == 7 {
                self.file.start_writeback();
            }
            pause();
        }
        while self.write_set_aside(&mut self.store.lock()) {}
        let manifest = self.write_table(cut)?;
        if self.sync {
            self.file.sync();
        }
        Ok(manifest)
    }

    fn write_table(&self, cut: Cut) -> Result<Manifest> {
        let mut store = self.store.lock();
        self.settle_freed(&mut store);
        let most = crate::store::parts_for(self.ids.lock().end());
        while !self.credit.take(most, 0) {
            store.slots.grow(&*self.file, most, &self.credit)?;
        }
        let changed: Vec<_> = store.close_epoch(cut.epoch).into_iter().collect();
        self.credit.add(most - changed.len() as u64);
        for batch in changed.chunks(BATCH_PAGES) {
            batch.iter().for_each(|&part| store.push_part(part, cut.epoch));
            self.write_batch(&mut store);
        }
        Ok(store.manifest(cut.epoch))
    }

    /// Frees what only earlier checkpoints needed. The latest manifest must be durable (R4).
    pub fn finish_checkpoint(&self) {
        let useful = self.store.lock().release_superseded(&self.credit);
        let keep = useful + 2 * self.credit.comfortable();
        while self.store.lock().slots.shrink(&*self.file, SHRINK_STEP, keep, &self.credit) {}
    }
}
