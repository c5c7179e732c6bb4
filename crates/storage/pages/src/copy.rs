//! Copying a checkpoint's pages while later ones are written.
//!
//! Pages travel as a series of entries: a [`Location`] of 8 bytes, and then the image.

use crate::image::{self, Image};
use crate::{FILE, Location, PAGE_BYTES, PAGE_WORDS, PageId, Pool};
use std::ops::Range;
use std::sync::Arc;
use unlatch_base::{Error, Result};

const ENTRY_BYTES: usize = size_of::<Location>() + PAGE_BYTES;

/// The images of a checkpoint, in the order of their slots. None is overwritten while this lives.
pub struct Pin(Arc<[Location]>);

impl Pin {
    pub fn pages(&self) -> u64 {
        self.0.len() as u64
    }
}

impl Pool {
    /// The latest checkpoint must be finished, and no other begun.
    pub fn pin(&self) -> Pin {
        Pin(self.store.lock().pin())
    }

    /// Adds these entries of the pin to `out`, as far as it has them. It blocks.
    pub fn read_pinned(&self, pin: &Pin, entries: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let wanted = entries.start.min(pin.pages()) as usize..entries.end.min(pin.pages()) as usize;
        let mut images: Vec<Image> = Vec::new();
        for run in pin.0[wanted].chunk_by(|a, b| a.offset() + PAGE_BYTES as u64 == b.offset()) {
            images.resize(run.len(), [0; PAGE_WORDS]);
            self.file.read_at(bytemuck::cast_slice_mut(&mut images), run[0].offset())?;
            for (location, image) in run.iter().zip(&images) {
                verify(image, *location)?;
                out.extend_from_slice(bytemuck::bytes_of(location));
                out.extend_from_slice(bytemuck::bytes_of(image));
            }
        }
        Ok(())
    }
}

fn verify(image: &Image, location: Location) -> Result<()> {
    image::verify(image, PageId((image[0] >> 32) as u32), location)
}

/// Verifies each entry, and shows `visit` its offset in the file and its image.
pub fn visit_copied(entries: &[u8], mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    let (entries, []) = entries.as_chunks::<ENTRY_BYTES>() else {
        return Err(Error::damaged(FILE, 0, "a copied page ends too soon"));
    };
    entries.iter().try_for_each(|entry| {
        let (location, image) = entry.split_at(size_of::<Location>());
        let location: Location = bytemuck::pod_read_unaligned(location);
        verify(&bytemuck::pod_read_unaligned(image), location)?;
        visit(location.offset(), image)
    })
}
