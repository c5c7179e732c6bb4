//! An external sort of records by their keys' bytes. Equal keys keep their order.
//!
//! Records gather in memory. Past the budget they are sorted and written to a temporary file as a
//! run, and all runs are merged in one pass. In a run a record is the length of its key and that
//! of its payload, as little-endian `u32`s, and then both.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use unlatch_base::fs::File;
use unlatch_base::{Result, wait};
use unlatch_engine::Engine;

const HEADER_BYTES: usize = 8;
const WRITE_BYTES: usize = 256 << 10;
const LEAST_READ_BYTES: usize = 4 << 10;
/// Sorting more than this many records would hold up the worker's other connections.
const INLINE_RECORDS: usize = 16_384;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// The size of the record that `bytes` starts with, or of its header if that is incomplete.
    fn size_at(bytes: &[u8]) -> usize {
        bytes.first_chunk().map_or(HEADER_BYTES, |header| {
            let (key, payload) = lengths(*header);
            HEADER_BYTES + key + payload
        })
    }

    fn at(bytes: &'a [u8]) -> Self {
        let (header, body) = bytes.split_first_chunk().expect("a whole record");
        let (key, payload) = lengths(*header);
        Self { key: &body[..key], payload: &body[key..key + payload] }
    }
}

fn lengths(header: [u8; HEADER_BYTES]) -> (usize, usize) {
    let both = u64::from_le_bytes(header);
    (both as u32 as usize, (both >> 32) as usize)
}

/// A record in memory. The key's first bytes settle most comparisons without a cache miss.
#[derive(Clone, Copy)]
struct Slot {
    head: u64,
    offset: usize,
}

fn head_of(key: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|index| key.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(key.first_chunk().copied().unwrap_or_else(padded))
}

pub struct Sorter {
    budget_bytes: usize,
    bytes: Vec<u8>,
    slots: Vec<Slot>,
    /// Only so many of the first records will be read.
    wanted: usize,
    /// No record from this key on is among the wanted ones.
    cutoff: Option<Vec<u8>>,
    file: Option<Box<dyn File>>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(budget_bytes: usize) -> Self {
        Self::for_first(usize::MAX, budget_bytes)
    }

    /// A sorter that may drop all but the first `wanted` records.
    pub fn for_first(wanted: usize, budget_bytes: usize) -> Self {
        let (bytes, slots, runs) = Default::default();
        Self { budget_bytes, bytes, slots, wanted: wanted.max(1), cutoff: None, file: None, runs }
    }

    /// False if a record with this key would be dropped, so that its payload need not be made.
    pub fn wants(&self, key: &[u8]) -> bool {
        self.cutoff.as_deref().is_none_or(|cutoff| key < cutoff)
    }

    pub fn push(&mut self, engine: &Engine, key: &[u8], payload: &[u8]) -> Result<()> {
        self.slots.push(Slot { head: head_of(key), offset: self.bytes.len() });
        let header = key.len() as u64 | (payload.len() as u64) << 32;
        self.bytes.extend_from_slice(&header.to_le_bytes());
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(payload);
        if self.slots.len() / 2 >= self.wanted.max(128) {
            self.drop_unwanted();
        }
        if self.bytes.len() + size_of_val(&self.slots[..]) > self.budget_bytes {
            self.spill(engine)?;
        }
        Ok(())
    }

    pub fn finish(mut self, engine: &Engine) -> Result<Sorted> {
        if self.file.is_some() {
            self.spill(engine)?;
        }
        let Some(file) = self.file.take() else {
            self.sort();
            return Ok(Sorted(Source::Memory { bytes: self.bytes, slots: self.slots.into_iter() }));
        };
        let read_bytes = (self.budget_bytes / self.runs.len()).clamp(LEAST_READ_BYTES, WRITE_BYTES);
        let mut runs = BinaryHeap::new();
        for unread in self.runs {
            let mut run = Run { unread, read_bytes, buffer: Vec::new(), start: 0 };
            if run.load(&*file)? {
                runs.push(run);
            }
        }
        Ok(Sorted(Source::Merge { file, runs, started: false }))
    }

    fn sort(&mut self) {
        let Self { bytes, slots, .. } = self;
        let key = |slot: &Slot| (Record::at(&bytes[slot.offset..]).key, slot.offset);
        let is_short = slots.len() <= INLINE_RECORDS;
        let mut sort =
            || slots.sort_unstable_by(|a, b| a.head.cmp(&b.head).then_with(|| key(a).cmp(&key(b))));
        if is_short { sort() } else { wait::offload(sort) }
    }

    fn stored(&self, slot: Slot) -> &[u8] {
        let bytes = &self.bytes[slot.offset..];
        &bytes[..Record::size_at(bytes)]
    }

    fn drop_unwanted(&mut self) {
        self.sort();
        self.slots.truncate(self.wanted);
        let mut kept = Vec::new();
        for index in 0..self.slots.len() {
            let offset = kept.len();
            kept.extend_from_slice(self.stored(self.slots[index]));
            self.slots[index].offset = offset;
        }
        self.cutoff = self.slots.last().map(|last| Record::at(&kept[last.offset..]).key.to_vec());
        self.bytes = kept;
    }

    fn spill(&mut self, engine: &Engine) -> Result<()> {
        self.sort();
        let file = match self.file.take() {
            Some(file) => file,
            None => wait::offload(|| engine.temporary_file())?,
        };
        let start = self.runs.last().map_or(0, |run| run.end);
        let end = wait::offload(|| {
            let (mut end, mut block) = (start, Vec::new());
            for (index, &slot) in self.slots.iter().enumerate() {
                block.extend_from_slice(self.stored(slot));
                if block.len() >= WRITE_BYTES || index + 1 == self.slots.len() {
                    file.write_at(&block, end)?;
                    end += block.len() as u64;
                    block.clear();
                }
            }
            Result::<u64>::Ok(end)
        })?;
        self.file = Some(file);
        self.runs.push(start..end);
        self.slots.clear();
        self.bytes.clear();
        Ok(())
    }
}

/// The records of a finished [`Sorter`].
pub struct Sorted(Source);

enum Source {
    Memory { bytes: Vec<u8>, slots: std::vec::IntoIter<Slot> },
    Merge { file: Box<dyn File>, runs: BinaryHeap<Run>, started: bool },
}

impl Sorted {
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        match &mut self.0 {
            Source::Memory { bytes, slots } => {
                Ok(slots.next().map(|slot| Record::at(&bytes[slot.offset..])))
            }
            Source::Merge { file, runs, started } => {
                if std::mem::replace(started, true)
                    && let Some(mut first) = runs.peek_mut()
                {
                    first.start += Record::size_at(&first.buffer[first.start..]);
                    if !first.load(&**file)? {
                        PeekMut::pop(first);
                    }
                }
                Ok(runs.peek().map(Run::record))
            }
        }
    }
}

/// A run being merged, whose current record is whole in `buffer` at `start`.
struct Run {
    unread: Range<u64>,
    read_bytes: usize,
    buffer: Vec<u8>,
    start: usize,
}

impl Run {
    fn record(&self) -> Record<'_> {
        Record::at(&self.buffer[self.start..])
    }

    /// Reads until the current record is whole. False at the run's end.
    fn load(&mut self, file: &dyn File) -> Result<bool> {
        while self.buffer.len() - self.start < Record::size_at(&self.buffer[self.start..]) {
            if self.unread.is_empty() {
                return Ok(false);
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            let held = self.buffer.len();
            let wanted = self.read_bytes.max(Record::size_at(&self.buffer) - held) as u64;
            let length = wanted.min(self.unread.end - self.unread.start);
            self.buffer.resize(held + length as usize, 0);
            wait::offload(|| file.read_at(&mut self.buffer[held..], self.unread.start))?;
            self.unread.start += length;
        }
        Ok(true)
    }
}

impl Ord for Run {
    /// Reversed, so that the heap gives the least key first, and of equals the earliest run's.
    fn cmp(&self, other: &Self) -> Ordering {
        (other.record().key, other.unread.end).cmp(&(self.record().key, self.unread.end))
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;
    use unlatch_base::fs::MemoryFileSystem;

    #[test]
    fn agrees_with_a_stable_sort_whatever_the_budget() {
        let options = unlatch_engine::Options { cache_bytes: 8 << 20, ..Default::default() };
        let engine = Engine::open(Arc::new(MemoryFileSystem::default()), options).unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let mut record = |number: u32| {
            let key: Vec<u8> = (0..random.usize(..12)).map(|_| random.u8(..2)).collect();
            (key, number.to_le_bytes().repeat(if number.is_multiple_of(500) { 3000 } else { 1 }))
        };
        let records: Vec<_> = (0..3000).map(&mut record).collect();
        let mut expected = records.clone();
        expected.sort_by(|a, b| a.0.cmp(&b.0));

        for (wanted, budget_bytes) in [(3000, 1 << 20), (3000, 9000), (200, 1 << 20), (7, 9000)] {
            let mut sorter = Sorter::for_first(wanted, budget_bytes);
            for (key, payload) in &records {
                if sorter.wants(key) {
                    sorter.push(&engine, key, payload).unwrap();
                }
            }
            let mut sorted = sorter.finish(&engine).unwrap();
            for (key, payload) in &expected[..wanted] {
                let record = sorted.next_record().unwrap().unwrap();
                assert_eq!((record.key, record.payload), (&key[..], &payload[..]));
            }
        }
        engine.close().unwrap();
    }
}
