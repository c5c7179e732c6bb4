//! Reading a log that is being written. Its latest bytes stay in memory once somebody has asked.

use crate::flusher::BLOCK_BYTES;
use crate::segments;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use unlatch_base::fs::{DirectBuffer, FileSystem, Open};
use unlatch_base::sync::{AtomicBool, Ordering::Relaxed, SpinLock};
use unlatch_base::{Result, wait};

const REMEMBERED_BYTES: u64 = 8 << 20;

pub struct Tail {
    files: Arc<dyn FileSystem>,
    segment_bytes: u64,
    /// Relaxed: what the flusher misses is read from the files.
    is_wanted: AtomicBool,
    /// What the latest flushes wrote, each with its position. There may be gaps.
    flushes: SpinLock<VecDeque<(u64, Arc<[u8]>)>>,
}

impl Tail {
    pub fn new(files: Arc<dyn FileSystem>, segment_bytes: u64) -> Self {
        let (is_wanted, flushes) = (AtomicBool::new(false), SpinLock::new(VecDeque::new()));
        Self { files, segment_bytes, is_wanted, flushes }
    }

    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    pub fn remember(&self, start: u64, bytes: &[u8]) {
        let (bytes, mut flushes) = (Arc::from(bytes), self.flushes.lock());
        while flushes.front().is_some_and(|(oldest, _)| oldest + REMEMBERED_BYTES < start) {
            flushes.pop_front();
        }
        flushes.push_back((start, bytes));
    }

    /// Until somebody reads again.
    pub fn forget(&self) {
        self.is_wanted.store(false, Relaxed);
        self.flushes.lock().clear();
    }

    /// The range must be durable.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        if !self.is_wanted() {
            self.is_wanted.store(true, Relaxed);
        }
        self.recall(range.clone()).map_or_else(|| wait::offload(|| self.read_files(range)), Ok)
    }

    fn recall(&self, Range { start, end }: Range<u64>) -> Option<Vec<u8>> {
        let flushes = self.flushes.lock();
        let first = flushes.partition_point(|(at, _)| *at <= start).checked_sub(1)?;
        let parts: Vec<_> = flushes.range(first..).take_while(|it| it.0 < end).cloned().collect();
        drop(flushes);
        let mut bytes = Vec::with_capacity((end - start) as usize);
        for (at, part) in parts {
            let until = part.len().min((end - at) as usize);
            bytes.extend_from_slice(part.get(start.saturating_sub(at) as usize..until)?);
        }
        (bytes.len() as u64 == end - start).then_some(bytes)
    }

    /// Past the OS cache, which might otherwise keep a block as it was before a direct write.
    fn read_files(&self, Range { mut start, end }: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity((end - start) as usize);
        while start < end {
            let segment = start / self.segment_bytes;
            let (from, to) =
                (start - start % BLOCK_BYTES, end.min((segment + 1) * self.segment_bytes));
            let mut blocks =
                DirectBuffer::zeroed((to.next_multiple_of(BLOCK_BYTES) - from) as usize);
            let file = self.files.open(&segments::name(segment), Open::Direct)?;
            file.read_at(blocks.bytes(), from % self.segment_bytes)?;
            bytes.extend_from_slice(&blocks.bytes()[(start - from) as usize..(to - from) as usize]);
            start = to;
        }
        Ok(bytes)
    }
}
