//! Moves the filled part of the ring to the segment files.
//!
//! Writes are whole blocks, so that they can bypass the OS cache. The last, partial block stays in
//! the ring, and is written again when it has grown.

use crate::ring::{Drain, Ring};
use crate::segments;
use crate::tail::Tail;
use std::sync::Arc;
use unlatch_base::Result;
use unlatch_base::fs::{DIRECT_ALIGNMENT, DirectBuffer, File, FileSystem, Open};

pub const BLOCK_BYTES: u64 = DIRECT_ALIGNMENT as u64;

/// Up to this much is copied together with the partial block, to make one write of it.
const STAGING_BYTES: usize = 128 << 10;

pub struct Flusher {
    files: Arc<dyn FileSystem>,
    segment_bytes: u64,
    sync: bool,
    drain: Drain,
    written: u64,
    open: Option<((u64, Open), Box<dyn File>)>,
    staging: DirectBuffer,
}

impl Flusher {
    pub fn new(
        files: Arc<dyn FileSystem>,
        segment_bytes: u64,
        sync: bool,
        drain: Drain,
        start: u64,
    ) -> Self {
        let staging = DirectBuffer::zeroed(STAGING_BYTES);
        Self { files, segment_bytes, sync, drain, written: start, open: None, staging }
    }

    /// Makes all that is filled durable, and returns its end, of which `announce` learns first.
    pub fn flush(&mut self, ring: &Ring, tail: &Tail, announce: impl FnOnce(u64)) -> Result<u64> {
        let filled = ring.catch_up(&mut self.drain);
        announce(filled);
        let mut remembered = if tail.is_wanted() { self.written } else { filled };
        while remembered < filled {
            let bytes = ring.read(&self.drain, remembered, filled);
            tail.remember(remembered, bytes);
            remembered += bytes.len() as u64;
        }
        while self.written < filled {
            let segment = self.written / self.segment_bytes;
            let end = filled.min((segment + 1) * self.segment_bytes);
            // Without syncs, the OS cache spares a small write the disk, but slows a large one.
            let is_large = end - self.written > STAGING_BYTES as u64;
            let how = if self.sync || is_large { Open::Direct } else { Open::Existing };
            let file = match self.open.take() {
                Some((opened, file)) if opened == (segment, how) => file,
                _ => self.files.open(&segments::name(segment), how)?,
            };
            self.write(ring, &*file, end)?;
            if self.sync {
                file.sync();
            }
            self.open = Some(((segment, how), file));
        }
        Ok(filled)
    }

    fn write(&mut self, ring: &Ring, file: &dyn File, end: u64) -> Result<()> {
        let (mut from, whole_blocks_end) = (block_start(self.written), block_start(end));
        while end - from > STAGING_BYTES as u64 {
            let blocks = ring.read(&self.drain, from, whole_blocks_end);
            file.write_at(blocks, from % self.segment_bytes)?;
            from += blocks.len() as u64;
        }
        if from < end {
            let staged =
                &mut self.staging.bytes()[..(end.next_multiple_of(BLOCK_BYTES) - from) as usize];
            let mut copied = 0;
            while from + (copied as u64) < end {
                let bytes = ring.read(&self.drain, from + copied as u64, end);
                staged[copied..][..bytes.len()].copy_from_slice(bytes);
                copied += bytes.len();
            }
            staged[copied..].fill(0);
            file.write_at(staged, from % self.segment_bytes)?;
        }
        self.written = end;
        ring.release(&mut self.drain, whole_blocks_end);
        Ok(())
    }
}

fn block_start(position: u64) -> u64 {
    position - position % BLOCK_BYTES
}
