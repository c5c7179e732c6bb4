//! A page as it is in the file `pages`, which is an array of 8 KiB slots. Slot 0 is not used.
//!
//! | Word | Field |
//! |---|---|
//! | 0 | checksum of the bytes after it (low half), page id (high half) |
//! | 1 | generation: the epoch in which it was changed |
//! | 2.. | content |
//!
//! Whatever points to an image holds its checksum too, so a stale or misplaced one is no more
//! acceptable than a torn one (R6).

use crate::{PAGE_BYTES, PAGE_WORDS, PageId};
use unlatch_base::{Error, Result, checksum};

pub const FILE: &str = "pages";

pub type Image = [u64; PAGE_WORDS];
pub type Slot = u32;

/// An image's slot (low half) and checksum (high half).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Location(pub u64);

impl Location {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn slot(self) -> Option<Slot> {
        Some(self.0 as Slot).filter(|&slot| slot != 0)
    }

    pub(crate) fn offset(self) -> u64 {
        offset_of(self.0 as Slot)
    }
}

pub fn offset_of(slot: Slot) -> u64 {
    u64::from(slot) * PAGE_BYTES as u64
}

fn checksum_of(image: &Image) -> u32 {
    checksum(&bytemuck::bytes_of(image)[4..])
}

pub fn seal(image: &mut Image, page: PageId, generation: u64, slot: Slot) -> Location {
    image[0] = u64::from(page.0) << 32;
    image[1] = generation;
    let checksum = u64::from(checksum_of(image));
    image[0] |= checksum;
    Location(checksum << 32 | u64::from(slot))
}

pub fn verify(image: &Image, page: PageId, location: Location) -> Result<()> {
    let (stored, found) = (image[0] as u32, (image[0] >> 32) as u32);
    let problem = if stored != checksum_of(image) {
        format!("page {} fails its checksum", page.0)
    } else if found != page.0 {
        format!("page {found} is in the place of page {}", page.0)
    } else if stored != (location.0 >> 32) as u32 {
        format!("page {found} is a stale copy, of generation {}", image[1])
    } else {
        return Ok(());
    };
    Err(Error::damaged(FILE, location.offset(), problem))
}
