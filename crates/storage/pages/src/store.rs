//! Which image of each page belongs to which checkpoint.
//!
//! An *epoch* is the time between two cuts. An image goes to a slot that no checkpoint refers to
//! (R4), and is noted under the epoch of its changes. Checkpoint `n` is the table of checkpoint
//! `n - 1`, overlaid with the notes of epoch `n`.
//!
//! The table is stored in images too, each an array of [`Location`]s from its third word on.
//! Their page ids count down from the greatest.

use crate::image::{self, Image, Slot};
use crate::slots::{Credit, Slots};
use crate::{FIRST_WORD, Location, Manifest, PAGE_WORDS, PageId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;
use unlatch_base::fs::File;
use unlatch_base::{Error, Result, wait};

const LOCATIONS_PER_PART: usize = PAGE_WORDS - FIRST_WORD;

pub struct Store {
    pub slots: Slots,
    /// As of the latest checkpoint that was begun.
    table: Vec<Location>,
    /// Where the table's parts are.
    parts: Vec<Location>,
    notes: BTreeMap<u64, FxHashMap<PageId, Location>>,
    /// Slots that only checkpoints before the latest refer to.
    superseded: Vec<Slot>,
    /// How many of those a later image replaced: about what the next epoch will need.
    rewritten: u64,
    /// The checkpoints that are being copied, each in the order of its slots.
    pins: Vec<Weak<[Location]>>,
    pub batch: Batch,
}

/// Images on their way to the file.
#[derive(Default)]
pub struct Batch {
    images: Vec<Image>,
    slots: Vec<Slot>,
}

impl Batch {
    pub fn push(&mut self) -> &mut Image {
        if self.images.len() == self.slots.len() {
            self.images.push([0; PAGE_WORDS]);
        }
        &mut self.images[self.slots.len()]
    }

    /// Completes the image from the last [`push`](Self::push).
    fn seal(&mut self, page: PageId, epoch: u64, slot: Slot) -> Location {
        self.slots.push(slot);
        image::seal(&mut self.images[self.slots.len() - 1], page, epoch, slot)
    }

    /// Writes neighbours together. Returns how many images there were.
    pub fn write(&mut self, file: &dyn File) -> usize {
        let mut done = 0;
        for run in self.slots.chunk_by(|a, b| a + 1 == *b) {
            let bytes = bytemuck::cast_slice(&self.images[done..done + run.len()]);
            // These images may exist nowhere else, so there is no giving up.
            while let Err(error) = file.write_at(bytes, image::offset_of(run[0])) {
                match error {
                    // A copy-on-write file system cannot keep its promise of space.
                    Error::DiskFull => wait::sleep(Duration::from_millis(100)),
                    error => wait::halt(error),
                }
            }
            done += run.len();
        }
        self.slots.clear();
        done
    }
}

fn part_id(index: usize) -> PageId {
    PageId(u32::MAX - index as u32)
}

pub fn parts_for(pages: u32) -> u64 {
    (pages as usize).div_ceil(LOCATIONS_PER_PART) as u64
}

impl Store {
    pub fn open(file: &dyn File, manifest: &Manifest) -> Result<Self> {
        let parts = manifest.table.clone();
        let mut table = Vec::with_capacity(parts.len() * LOCATIONS_PER_PART);
        for (index, &part) in parts.iter().enumerate() {
            let mut image: Image = [0; PAGE_WORDS];
            if part != Location::NONE {
                file.read_at(bytemuck::bytes_of_mut(&mut image), part.offset())?;
                image::verify(&image, part_id(index), part)?;
            }
            table.extend_from_slice(bytemuck::cast_slice(&image[FIRST_WORD..]));
        }
        let used = || table.iter().chain(&parts).filter_map(|location: &Location| location.slot());
        let size = file.size()?;
        if used().any(|slot| image::offset_of(slot) >= size - size % image::offset_of(1)) {
            return Err(Error::damaged(image::FILE, size, "the file ends too soon"));
        }
        let slots = Slots::new(used()).map_err(|slot| {
            Error::damaged(image::FILE, image::offset_of(slot), "two pages claim this slot")
        })?;
        let (notes, superseded, pins, batch) = Default::default();
        Ok(Self { slots, table, parts, notes, superseded, rewritten: 0, pins, batch })
    }

    pub fn checkpointed(&self) -> impl Iterator<Item = (PageId, Location)> {
        let all = (0..).map(PageId).zip(self.table.iter().copied());
        all.filter(|(_, location)| *location != Location::NONE)
    }

    /// Gives a slot to the image just pushed on the batch, using up its credit.
    pub fn place(&mut self, page: PageId, epoch: u64, credit: &Credit) -> Location {
        let note = self.notes.entry(epoch).or_default().entry(page).or_default();
        // An earlier image of the same epoch is of no use to any checkpoint.
        let slot = note.slot().inspect(|_| credit.add(1)).unwrap_or_else(|| self.slots.take());
        *note = self.batch.seal(page, epoch, slot);
        *note
    }

    pub fn forget(&mut self, page: PageId, epoch: u64, credit: &Credit) {
        let earlier = self.notes.entry(epoch).or_default().insert(page, Location::NONE);
        if let Some(slot) = earlier.and_then(Location::slot) {
            self.slots.release(slot, credit);
        }
    }

    /// Overlays the notes up to `epoch` on the table. Returns the parts that changed.
    pub fn close_epoch(&mut self, epoch: u64) -> BTreeSet<usize> {
        let mut changed = BTreeSet::new();
        while let Some(notes) = self.notes.first_entry().filter(|notes| *notes.key() <= epoch) {
            for (page, location) in notes.remove() {
                let part = page.0 as usize / LOCATIONS_PER_PART;
                if part >= self.parts.len() {
                    self.parts.resize(part + 1, Location::NONE);
                    self.table.resize((part + 1) * LOCATIONS_PER_PART, Location::NONE);
                }
                let old = std::mem::replace(&mut self.table[page.0 as usize], location);
                if old != location {
                    changed.insert(part);
                    self.superseded.extend(old.slot());
                    self.rewritten += u64::from(old.slot().and(location.slot()).is_some());
                }
            }
        }
        changed
    }

    /// Adds a part of the table to the batch. The caller has taken credit for it.
    pub fn push_part(&mut self, index: usize, epoch: u64) {
        let locations = &self.table[index * LOCATIONS_PER_PART..][..LOCATIONS_PER_PART];
        self.batch.push()[FIRST_WORD..].copy_from_slice(bytemuck::cast_slice(locations));
        let location = self.batch.seal(part_id(index), epoch, self.slots.take());
        self.superseded.extend(std::mem::replace(&mut self.parts[index], location).slot());
    }

    pub fn manifest(&self, epoch: u64) -> Manifest {
        Manifest { epoch, table: self.parts.clone() }
    }

    /// All images of the latest checkpoint, which keep their slots while the result lives.
    pub fn pin(&mut self) -> Arc<[Location]> {
        let all = self.table.iter().chain(&self.parts).copied();
        let mut used: Vec<_> = all.filter(|location| location.slot().is_some()).collect();
        used.sort_unstable_by_key(|location| location.slot());
        let used = Arc::from(used);
        self.pins.push(Arc::downgrade(&used));
        used
    }

    /// For when the latest checkpoint is durable. Returns how many slots are worth keeping.
    pub fn release_superseded(&mut self, credit: &Credit) -> u64 {
        self.pins.retain(|pin| pin.strong_count() > 0);
        let pins: Vec<_> = self.pins.iter().filter_map(Weak::upgrade).collect();
        let is_pinned = |slot| {
            pins.iter().any(|pin| pin.binary_search_by_key(&Some(slot), |it| it.slot()).is_ok())
        };
        for slot in self.superseded.extract_if(.., |slot| !is_pinned(*slot)) {
            self.slots.release(slot, credit);
        }
        std::mem::take(&mut self.rewritten)
    }
}
