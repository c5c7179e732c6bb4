//! A set of keys that may outgrow memory.
//!
//! The latest keys are in a hash table. When that exceeds `work_mem` they become a sorted *run* in a
//! file, together with the keys of any runs that are no larger, so there are few runs. Memory holds
//! the first key of each block of a run, and a lookup reads one block of each run. In a block each
//! key follows its length, as a little-endian `u32`.

use crate::Host;
use crate::key_table::{Key, KeyTable, NO_KEY};
use crate::partitions::read_back;
use crate::sorter::Sorter;
use std::ops::Range;
use unlatch_base::fs::File;
use unlatch_base::wait;
use unlatch_types::Result;

const BLOCK_BYTES: usize = 2 << 10;
const WRITE_BYTES: usize = 256 << 10;

pub struct KeySet {
    recent: KeyTable,
    runs: Vec<Run>,
}

impl Default for KeySet {
    fn default() -> Self {
        Self { recent: KeyTable::new(1), runs: Vec::new() }
    }
}

struct Run {
    file: Box<dyn File>,
    /// The first key of each block, and where the block starts.
    blocks: Vec<(Box<[u8]>, u64)>,
    bytes: u64,
    /// How many merges are behind it.
    level: u32,
}

impl KeySet {
    #[inline]
    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        if self.recent.find(Key::of_bytes(key)) != NO_KEY {
            return Ok(true);
        }
        self.runs.iter().try_fold(false, |found, run| Ok(found || run.contains(key)?))
    }

    /// False if it had the key already.
    #[inline]
    pub fn insert(&mut self, key: &[u8], host: &mut dyn Host) -> Result<bool> {
        if self.contains(key)? {
            return Ok(false);
        }
        self.recent.insert(Key::of_bytes(key))?;
        if self.recent.held_bytes() > host.work_bytes() {
            self.spill(host)?;
        }
        Ok(true)
    }

    #[cold]
    fn spill(&mut self, host: &mut dyn Host) -> Result<()> {
        let (mut sorter, mut level) = (Sorter::new(host.work_bytes()), 0);
        for number in 0..self.recent.len() {
            let key = self.recent.keys().value(number, 0).as_bytes();
            sorter.push(host.storage().engine(), key, &[])?;
        }
        self.recent = KeyTable::new(1);
        while let Some(run) = self.runs.pop_if(|run| run.level == level) {
            for block in 0..run.blocks.len() {
                keys_in(&run.read(block)?)
                    .try_for_each(|key| sorter.push(host.storage().engine(), key, &[]))?;
                host.check_interrupts()?;
            }
            level += 1;
        }
        self.runs.push(Run::write(sorter, level, host)?);
        Ok(())
    }
}

impl Run {
    fn write(sorter: Sorter, level: u32, host: &mut dyn Host) -> Result<Self> {
        let engine = host.storage().engine();
        let (mut sorted, file) = (sorter.finish()?, wait::offload(|| engine.temporary_file())?);
        let (mut run, mut unwritten) =
            (Self { file, blocks: Vec::new(), bytes: 0, level }, Vec::new());
        while let Some(record) = sorted.next_record()? {
            let at = run.bytes + unwritten.len() as u64;
            if run.blocks.last().is_none_or(|&(_, start)| at - start >= BLOCK_BYTES as u64) {
                run.blocks.push((record.key.into(), at));
            }
            unwritten.extend((record.key.len() as u32).to_le_bytes());
            unwritten.extend_from_slice(record.key);
            if unwritten.len() >= WRITE_BYTES {
                run.append(&mut unwritten)?;
                host.check_interrupts()?;
            }
        }
        run.append(&mut unwritten).map(|()| run)
    }

    fn append(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        wait::offload(|| self.file.write_at(bytes, self.bytes))?;
        self.bytes += bytes.len() as u64;
        bytes.clear();
        Ok(())
    }

    fn place(&self, block: usize) -> Range<u64> {
        self.blocks[block].1..self.blocks.get(block + 1).map_or(self.bytes, |next| next.1)
    }

    fn read(&self, block: usize) -> Result<Vec<u8>> {
        let Range { start, end } = self.place(block);
        let mut bytes = vec![0; (end - start) as usize];
        read_back(&*self.file, &mut bytes, start)?;
        Ok(bytes)
    }

    fn contains(&self, key: &[u8]) -> Result<bool> {
        let block = self.blocks.partition_point(|(first, _)| **first <= *key).checked_sub(1);
        block.map_or(Ok(false), |block| Ok(keys_in(&self.read(block)?).any(|held| held == key)))
    }
}

fn keys_in(mut block: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(block.split_off(..4)?.try_into().ok()?);
        block.split_off(..length as usize)
    })
}
