//! An external sort of records by their keys' bytes. Equal keys keep their order.
//!
//! Records gather in memory. Past the budget they are sorted and written to a temporary file as a
//! run. All runs are merged in one pass, with those of any other sorters that shared the work. Only
//! very long records take more passes.

mod merge;
mod records;

pub use records::Record;

use merge::{Merge, Run, StoredRun};
use records::Records;
use std::ops::Range;
use std::sync::Arc;
use unlatch_base::fs::File;
use unlatch_base::{Result, wait};
use unlatch_engine::Engine;

const WRITE_BYTES: usize = 256 << 10;
const LEAST_READ_BYTES: usize = 4 << 10;
const LEAST_MERGED_RUNS: usize = 8;
/// Sorting more than this many records would hold up the worker's other connections.
const INLINE_RECORDS: usize = 12_000;

pub struct Sorter {
    budget_bytes: usize,
    records: Records,
    /// Only so many of the first records will be read.
    wanted: usize,
    /// No record from this key on is among the wanted ones.
    cutoff: Option<Vec<u8>>,
    file: Option<Arc<dyn File>>,
    runs: Vec<Range<u64>>,
    longest_stored_bytes: usize,
}

impl Sorter {
    pub fn new(budget_bytes: usize) -> Self {
        Self::for_first(usize::MAX, budget_bytes)
    }

    /// A sorter that may drop all but the first `wanted` records.
    pub fn for_first(wanted: usize, budget_bytes: usize) -> Self {
        let (records, cutoff, file, runs, longest_stored_bytes) = Default::default();
        let budget_bytes = budget_bytes.min(Records::MAX_BYTES);
        Self {
            budget_bytes,
            records,
            wanted: wanted.max(1),
            cutoff,
            file,
            runs,
            longest_stored_bytes,
        }
    }

    pub fn lower_budget(&mut self, budget_bytes: usize) {
        self.budget_bytes = self.budget_bytes.min(budget_bytes);
    }

    /// False if a record with this key would be dropped, so that its payload need not be made.
    #[inline]
    pub fn wants(&self, key: &[u8]) -> bool {
        self.cutoff.as_deref().is_none_or(|cutoff| key < cutoff)
    }

    #[inline]
    pub fn push(&mut self, engine: &Engine, key: &[u8], payload: &[u8]) -> Result<()> {
        self.records.push(key, payload);
        if self.records.len() / 2 >= self.wanted.max(128) {
            self.drop_unwanted();
        }
        if self.records.held_bytes() > self.budget_bytes {
            wait::offload(|| self.spill(engine))?;
        }
        Ok(())
    }

    /// Does the part of finishing that needs no other sorter. More records may still follow.
    pub fn sort(&mut self) {
        match self.records.len() {
            _ if self.records.is_sorted() => {}
            ..=INLINE_RECORDS => self.records.sort(),
            _ => wait::offload(|| self.records.sort()),
        }
    }

    pub fn finish(self) -> Result<Sorted> {
        self.finish_with(Vec::new())
    }

    /// Of equal keys, this one's come first.
    pub fn finish_with(mut self, others: Vec<Self>) -> Result<Sorted> {
        if self.runs.is_empty() && others.is_empty() {
            self.sort();
            return Ok(Sorted(Source::Memory { records: self.records, next: 0 }));
        }
        let mut runs = Vec::new();
        for mut sorter in std::iter::once(self).chain(others) {
            sorter.sort();
            sorter.join_runs()?;
            let read_bytes = (sorter.budget_bytes / 4 / sorter.runs.len().max(1))
                .clamp(LEAST_READ_BYTES, WRITE_BYTES);
            if let Some(file) = &sorter.file {
                let stored = |place| Run::Stored(StoredRun::new(file.clone(), place, read_bytes));
                runs.extend(sorter.runs.into_iter().map(stored));
            }
            runs.push(Run::Memory { records: sorter.records, place: 0 });
        }
        Ok(Sorted(Source::Merge(Merge::new(runs)?)))
    }

    fn drop_unwanted(&mut self) {
        self.sort();
        let (mut kept, mut last) = (Records::default(), &[][..]);
        for bytes in (0..self.wanted).map_while(|place| self.records.at_place(place)) {
            let Record { key, payload } = Record::at(bytes);
            kept.push(key, payload);
            last = key;
        }
        self.cutoff = Some(last.to_vec());
        self.records = kept;
    }

    fn spill(&mut self, engine: &Engine) -> Result<()> {
        self.records.sort();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(engine.temporary_file()?.into()),
        };
        let mut run = NewRun::after(self.runs.last());
        for bytes in (0..).map_while(|place| self.records.at_place(place)) {
            self.longest_stored_bytes = self.longest_stored_bytes.max(Record::size_at(bytes));
            run.push(bytes, &**file)?;
        }
        self.runs.push(run.finish(&**file)?);
        self.records.clear();
        Ok(())
    }

    /// Merges neighbouring runs until there is room for a record of each.
    fn join_runs(&mut self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let most = (self.budget_bytes / self.longest_stored_bytes.max(1)).max(LEAST_MERGED_RUNS);
        while self.runs.len() > most {
            let earlier = std::mem::take(&mut self.runs);
            for group in earlier.chunks(most) {
                let stored =
                    |place| Run::Stored(StoredRun::new(file.clone(), place, LEAST_READ_BYTES));
                let mut merge = Merge::new(group.iter().cloned().map(stored).collect())?;
                let mut run = NewRun::after(self.runs.last().or(earlier.last()));
                self.runs.push(wait::offload(|| {
                    while let Some(bytes) = merge.next_bytes()? {
                        run.push(bytes, &**file)?;
                    }
                    run.finish(&**file)
                })?);
            }
        }
        Ok(())
    }
}

/// A run that is being written.
struct NewRun {
    written: Range<u64>,
    block: Vec<u8>,
}

impl NewRun {
    fn after(last: Option<&Range<u64>>) -> Self {
        let start = last.map_or(0, |run| run.end);
        Self { written: start..start, block: Vec::new() }
    }

    /// Adds the record that `bytes` start with.
    #[inline]
    fn push(&mut self, bytes: &[u8], file: &dyn File) -> Result<()> {
        self.block.extend_from_slice(&bytes[..Record::size_at(bytes)]);
        if self.block.len() >= WRITE_BYTES { self.write_block(file) } else { Ok(()) }
    }

    fn write_block(&mut self, file: &dyn File) -> Result<()> {
        file.write_at(&self.block, self.written.end)?;
        self.written.end += self.block.len() as u64;
        self.block.clear();
        Ok(())
    }

    fn finish(mut self, file: &dyn File) -> Result<Range<u64>> {
        self.write_block(file).map(|()| self.written)
    }
}

/// The records of a finished [`Sorter`].
pub struct Sorted(Source);

enum Source {
    Memory { records: Records, next: usize },
    Merge(Merge),
}

impl Sorted {
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        match &mut self.0 {
            Source::Memory { records, next } => {
                *next += 1;
                Ok(records.at_place(*next - 1).map(Record::at))
            }
            Source::Merge(merge) => Ok(merge.next_bytes()?.map(Record::at)),
        }
    }
}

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
            let key: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..16) / 15).collect();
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
            let mut sorted = sorter.finish().unwrap();
            for (key, payload) in &expected[..wanted] {
                let record = sorted.next_record().unwrap().unwrap();
                assert_eq!((record.key, record.payload), (&key[..], &payload[..]));
            }
        }
        engine.close().unwrap();
    }
}
