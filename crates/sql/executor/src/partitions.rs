//! Rows that a hash table has no room for, divided by their keys' hashes into parts that it may.
//!
//! Each part gathers rows in memory. When they have too much in all, each becomes a block of one
//! temporary file. A part gives its rows back in the order in which it got them.

use crate::rows::PackedRows;
use crate::{Batch, Host};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use unlatch_base::fs::File;
use unlatch_base::wait;
use unlatch_engine::Engine;
use unlatch_types::{Bump, Datum, Result};

pub const PARTS: usize = 256;
/// With less, blocks would be so small that listing them took much of what they save.
const LEAST_HELD_BYTES: usize = 256 << 10;
const MOST_HELD_BYTES: usize = 8 << 20;

/// The part for a hash. When one part is divided again, that is at the next `level`.
#[inline]
pub fn part_of(hash: u64, level: u32) -> usize {
    // The high half places a key in its table.
    (hash as u32).rotate_right(level * PARTS.ilog2()) as usize % PARTS
}

pub struct Partitions {
    parts: Vec<Part>,
    level: u32,
    file: Option<Arc<dyn File>>,
    written_bytes: u64,
}

#[derive(Clone, Default)]
pub struct Part {
    file: Option<Arc<dyn File>>,
    /// Where each is, and how many rows it has.
    blocks: VecDeque<(Range<u64>, usize)>,
    /// The rows after those of the blocks.
    last: PackedRows,
    /// The block that is being read.
    current: PackedRows,
}

impl Partitions {
    pub fn new(level: u32) -> Self {
        Self { parts: vec![Part::default(); PARTS], level, file: None, written_bytes: 0 }
    }

    #[inline]
    pub fn push<'v>(&mut self, hash: u64, values: impl Iterator<Item = Datum<'v>>) {
        self.parts[part_of(hash, self.level)].last.push(values);
    }

    /// Writes the rows out if they are many. It is due after every batch or so.
    pub fn make_room(&mut self, host: &mut dyn Host) -> Result<()> {
        let held_bytes: usize = self.parts.iter().map(|part| part.last.bytes().len()).sum();
        if held_bytes < (host.hash_bytes() / 2).clamp(LEAST_HELD_BYTES, MOST_HELD_BYTES) {
            return Ok(());
        }
        let engine = host.storage().engine();
        Ok(wait::offload(|| self.write(engine))?)
    }

    fn write(&mut self, engine: &Engine) -> unlatch_base::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(engine.temporary_file()?.into()),
        };
        let mut unwritten = Vec::new();
        for (number, part) in self.parts.iter_mut().enumerate() {
            let start = self.written_bytes + unwritten.len() as u64;
            unwritten.extend_from_slice(part.last.bytes());
            let block = (start..start + part.last.bytes().len() as u64, part.last.len());
            part.blocks.extend(Some(block).filter(|&(_, rows)| rows > 0));
            // A part that had more than its share must not keep the room.
            match part.last.bytes().len() > 2 * MOST_HELD_BYTES / PARTS {
                true => part.last = PackedRows::default(),
                false => part.last.clear(),
            }
            if unwritten.len() >= LEAST_HELD_BYTES || number + 1 == PARTS {
                file.write_at(&unwritten, self.written_bytes)?;
                self.written_bytes += unwritten.len() as u64;
                unwritten.clear();
            }
        }
        Ok(())
    }

    pub fn into_parts(self) -> impl DoubleEndedIterator<Item = Part> {
        self.parts.into_iter().map(move |part| Part { file: self.file.clone(), ..part })
    }
}

impl Part {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.last.len() + self.current.len() == 0
    }

    /// The next rows, which have so many values each.
    pub fn next<'a>(
        &'a mut self,
        width: usize,
        wanted: usize,
        arena: &'a Bump,
    ) -> Result<Option<Batch<'a>>> {
        if self.current.len() == 0 {
            self.current = match self.blocks.pop_front().zip(self.file.as_deref()) {
                Some(((place, rows), file)) => {
                    let mut bytes = vec![0; (place.end - place.start) as usize];
                    read_back(file, &mut bytes, place.start)?;
                    PackedRows::new(bytes, rows)
                }
                None => std::mem::take(&mut self.last),
            };
        }
        Ok(Some(self.current.read(width, wanted, arena)?).filter(|batch| batch.rows > 0))
    }
}

/// Reads from a temporary file, which as a rule is still in the system's cache.
pub fn read_back(file: &dyn File, bytes: &mut [u8], offset: u64) -> unlatch_base::Result<()> {
    if file.read_cached_at(bytes, offset) {
        Ok(())
    } else {
        wait::offload(|| file.read_at(bytes, offset))
    }
}
