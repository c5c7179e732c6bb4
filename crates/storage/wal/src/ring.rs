//! The log's buffer: a ring addressed by position, with nothing to map or initialise.
//!
//! A writer reserves with one `fetch_add`, and copies its record while others copy theirs.
//!
//! Invariants:
//! 1. `reserved <= granted <= released + capacity`. Writers buy credit from `granted` beforehand,
//!    in batches, so a reservation always has room and never waits (R7).
//! 2. From before it reserves until it has copied, a writer's mark is at or below its record. So
//!    all is filled below the least of `reserved` and, read after it, the marks.

#![allow(unsafe_code)]

use std::io;
use unlatch_base::sync::{AtomicU64, ByteRing, CachePadded, Ordering, PerWorker};

const IDLE: u64 = u64::MAX;

pub struct Ring {
    bytes: ByteRing,
    reserved: CachePadded<AtomicU64>,
    granted: CachePadded<AtomicU64>,
    released: CachePadded<AtomicU64>,
    marks: PerWorker<AtomicU64>,
    credit_batch: u64,
}

/// The sole right to one mark.
pub struct Writer {
    index: usize,
    credit: u64,
    last_end: u64,
}

/// The sole right to read the ring and release its space.
pub struct Drain {
    filled: u64,
}

/// Reserved positions, which hold back the flusher until they are dropped.
pub struct Reservation<'a> {
    ring: &'a Ring,
    writer: &'a mut Writer,
    next: u64,
    pub start: u64,
    pub end: u64,
}

impl Ring {
    pub fn new(bytes: usize, writers: usize, start: u64) -> io::Result<(Self, Vec<Writer>, Drain)> {
        let counter = || CachePadded::new(AtomicU64::new(start));
        let ring = Self {
            bytes: ByteRing::new(bytes)?,
            reserved: counter(),
            granted: counter(),
            released: counter(),
            marks: PerWorker::new(writers, |_| AtomicU64::new(IDLE)),
            // Idle writers together sit on at most an eighth of the ring.
            credit_batch: (bytes / 8 / writers).min(256 << 10) as u64,
        };
        let writers = (0..writers).map(|index| Writer { index, credit: 0, last_end: start });
        Ok((ring, writers.collect(), Drain { filled: start }))
    }

    pub fn capacity(&self) -> u64 {
        self.bytes.capacity()
    }

    pub fn reserved(&self) -> u64 {
        self.reserved.load(Ordering::SeqCst)
    }

    pub fn released(&self) -> u64 {
        self.released.load(Ordering::SeqCst)
    }

    pub fn granted(&self) -> u64 {
        self.granted.load(Ordering::SeqCst)
    }

    pub fn credit_batch(&self) -> u64 {
        self.credit_batch
    }

    /// Buys credit for a record of `bytes`, unless that would grant positions above `limit`.
    /// Returns the end of all credit.
    pub fn buy_credit(&self, writer: &mut Writer, bytes: u64, limit: u64) -> Option<u64> {
        let wanted = (bytes - writer.credit).max(self.credit_batch);
        let limit = limit.min(self.released() + self.capacity());
        let fits = |granted| Some(granted + wanted).filter(|&end| end <= limit);
        let before = self.granted.fetch_update(Ordering::SeqCst, Ordering::SeqCst, fits).ok()?;
        writer.credit += wanted;
        Some(before + wanted)
    }

    #[inline]
    pub fn reserve<'a>(&'a self, writer: &'a mut Writer, bytes: u64) -> Reservation<'a> {
        writer.credit = writer.credit.checked_sub(bytes).expect("credit is bought first");
        let mark = &self.marks[writer.index];
        // Published by the `fetch_add`, to `filled`'s load of `reserved` (trap 3). Release, here
        // and below, keeps this writer's earlier records ahead of any mark that `filled` reads.
        mark.store(writer.last_end, Ordering::Release);
        let start = self.reserved.fetch_add(bytes, Ordering::SeqCst);
        mark.store(start, Ordering::Release);
        writer.last_end = start + bytes;
        Reservation { ring: self, writer, next: start, start, end: start + bytes }
    }

    /// Puts bytes that the files already have in a new ring.
    pub fn preload(&self, writer: &mut Writer, bytes: &[u8]) {
        self.granted.fetch_add(bytes.len() as u64, Ordering::SeqCst);
        writer.credit += bytes.len() as u64;
        self.reserve(writer, bytes.len() as u64).push(bytes);
    }

    /// A position below which every record is whole. It lags while a writer is about to reserve.
    pub fn filled(&self) -> u64 {
        let reserved = self.reserved();
        // Acquire pairs with the writers' stores of their marks.
        self.marks.iter().map(|mark| mark.load(Ordering::Acquire)).fold(reserved, u64::min)
    }

    /// Extends what `drain` may read, and returns its end.
    pub fn catch_up(&self, drain: &mut Drain) -> u64 {
        drain.filled = drain.filled.max(self.filled());
        drain.filled
    }

    /// The bytes of `from..to`, or as many as lie before the wrap.
    pub fn read<'a>(&'a self, drain: &'a Drain, from: u64, to: u64) -> &'a [u8] {
        assert!(self.released() <= from && from <= to && to <= drain.filled);
        // SAFETY: the range is filled (2), and cannot be released while `drain` is borrowed (1).
        unsafe { self.bytes.read(from, (to - from) as usize) }
    }

    pub fn release(&self, drain: &mut Drain, below: u64) {
        assert!(below <= drain.filled);
        // Release pairs with `buy_credit`: the reads above come before the space is written again.
        self.released.store(below, Ordering::Release);
    }
}

impl Writer {
    pub fn index(&self) -> usize {
        self.index
    }

    #[inline]
    pub fn can_reserve(&self, bytes: u64) -> bool {
        self.credit >= bytes
    }
}

impl Reservation<'_> {
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        assert!(bytes.len() as u64 <= self.end - self.next);
        // SAFETY: these positions are this reservation's alone, and those a lap earlier are
        // released (1).
        unsafe { self.ring.bytes.write(self.next, bytes) };
        self.next += bytes.len() as u64;
    }
}

impl Drop for Reservation<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with `filled`.
        self.ring.marks[self.writer.index].store(IDLE, Ordering::Release);
    }
}
