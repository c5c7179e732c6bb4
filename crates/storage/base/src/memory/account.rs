//! What one connection holds, and whether it may take more.
//!
//! Besides its query's limit, a connection may hold [`SHARE`] times what is still free of the
//! total. The fuller the memory, the smaller that is: the largest are refused first, the total is
//! approached but not reached, and there is always room for the small.

use super::total;
use crate::{Error, Result, stack};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};

const SHARE: isize = 8;
/// A connection may hold this much even if nothing is free, until the total is passed by an eighth.
const SMALL_BYTES: isize = 1 << 20;

/// Why memory is refused, with the limit in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Query(usize),
    Total(usize),
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub query_bytes: usize,
    pub temporary_file_bytes: u64,
}

/// Only a connection and its helpers write it. Nothing is ordered by its atomics.
#[repr(align(128))]
pub struct Account {
    /// Since the connection began.
    held: AtomicIsize,
    /// Since the query began.
    query: AtomicIsize,
    query_limit: AtomicIsize,
    /// Whether the query has been given memory that is [backed by a file](super::note_overflow).
    has_overflowed: AtomicBool,
    on_disk: AtomicU64,
    disk_limit: AtomicU64,
    spilled: [AtomicU64; 2],
}

impl Default for Account {
    fn default() -> Self {
        Self {
            held: 0.into(),
            query: 0.into(),
            query_limit: isize::MAX.into(),
            has_overflowed: false.into(),
            on_disk: 0.into(),
            disk_limit: u64::MAX.into(),
            spilled: Default::default(),
        }
    }
}

impl Account {
    /// About how many bytes the connection holds, its running query included.
    pub fn held_bytes(&self) -> usize {
        self.held.load(Relaxed).clamp(0, total::ceiling()) as usize
    }

    /// The size of the connection's temporary files.
    pub fn temporary_file_bytes(&self) -> u64 {
        self.on_disk.load(Relaxed)
    }

    pub(super) fn query_bytes(&self) -> isize {
        self.query.load(Relaxed)
    }

    pub(super) fn set_limits(&self, limits: Limits) {
        self.query_limit.store(limits.query_bytes.try_into().unwrap_or(isize::MAX), Relaxed);
        self.disk_limit.store(limits.temporary_file_bytes, Relaxed);
    }

    pub(super) fn add(&self, bytes: isize) {
        let ceiling = total::ceiling();
        for figure in [&self.held, &self.query] {
            let add = |old: isize| Some((old + bytes).clamp(0, ceiling));
            let _ = figure.fetch_update(Relaxed, Relaxed, add);
        }
    }

    pub(super) fn note_overflow(&self) {
        self.has_overflowed.store(true, Relaxed);
    }

    #[inline(always)]
    pub(super) fn begin_query(&self) {
        if self.query.load(Relaxed) != 0 {
            self.forget_query();
        }
    }

    /// What queries leave behind, such as prepared statements, is limited here.
    #[cold]
    fn forget_query(&self) {
        self.query.store(0, Relaxed);
        self.has_overflowed.store(false, Relaxed);
        if self.admit(0).is_err() {
            stack::alarm(true);
            // So that the next query comes here too.
            self.query.store(1, Relaxed);
        }
    }

    pub(super) fn admit(&self, bytes: usize) -> Result<(), Refusal> {
        let bytes = bytes.min(total::UNLIMITED as usize) as isize;
        let query_limit = self.query_limit.load(Relaxed);
        if self.query.load(Relaxed) + bytes > query_limit {
            return Err(Refusal::Query(query_limit as usize));
        }
        let limit = total::total_limit() as isize;
        let free = limit - total::used(self.has_overflowed.load(Relaxed)) - bytes;
        let least = if free > -limit / 8 { SMALL_BYTES } else { -1 };
        if self.held_bytes() as isize + bytes > (SHARE * free).max(least) {
            return Err(Refusal::Total(limit as usize));
        }
        Ok(())
    }

    pub(crate) fn take_disk(&self, bytes: u64) -> Result<()> {
        let limit = self.disk_limit.load(Relaxed);
        let take = |old: u64| Some(old + bytes).filter(|&new| new <= limit);
        let taken = self.on_disk.fetch_update(Relaxed, Relaxed, take);
        taken.map(drop).map_err(|_| Error::TemporaryFileLimit { kilobytes: limit >> 10 })
    }

    /// How many temporary files the connection has closed, and their bytes.
    pub fn spilled(&self) -> [u64; 2] {
        self.spilled.each_ref().map(|it| it.load(Relaxed))
    }

    pub(crate) fn count_spill(&self, bytes: u64) {
        self.spilled[0].fetch_add(1, Relaxed);
        self.spilled[1].fetch_add(bytes, Relaxed);
    }

    pub(crate) fn release_disk(&self, bytes: u64) {
        self.on_disk.fetch_sub(bytes, Relaxed);
    }
}
