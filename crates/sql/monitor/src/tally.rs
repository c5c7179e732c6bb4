//! Counts that each worker keeps for itself, in cache lines that exist once it has counted.
//!
//! Invariants:
//! 1. Only its worker writes a share's counts, so no update needs a locked instruction.
//! 2. A reset therefore only marks the shares. Readers skip a marked one, and its worker clears it
//!    before it counts again.

use std::sync::OnceLock;
use unlatch_base::sync::Ordering::{Acquire, Relaxed, Release};
use unlatch_base::sync::{AtomicBool, AtomicU64, CachePadded};
use unlatch_base::wait;

/// A number with one writer. It orders nothing, so every access is relaxed.
#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

pub trait Counts {
    fn clear(&self);
}

struct Share<T> {
    is_reset: AtomicBool,
    counts: T,
}

type Place<T> = OnceLock<Box<CachePadded<Share<T>>>>;

pub struct Tally<T>(Box<[Place<T>]>);

impl<T: Counts> Tally<T> {
    pub fn new(workers: usize) -> Self {
        Self((0..workers).map(|_| OnceLock::new()).collect())
    }

    /// The running worker's counts, unless it must [`open`](Self::open) them.
    #[inline(always)]
    pub fn own(&self) -> Option<&T> {
        let share = self.0.get(wait::worker())?.get()?;
        (!share.is_reset.load(Relaxed)).then_some(&share.counts)
    }

    pub fn open(&self, make: impl FnOnce() -> T) -> &T {
        let share = self.0[wait::worker() % self.0.len()].get_or_init(|| {
            Box::new(Share { is_reset: AtomicBool::new(true), counts: make() }.into())
        });
        if share.is_reset.load(Relaxed) {
            share.counts.clear();
            // Release pairs with `shares`.
            share.is_reset.store(false, Release);
        }
        &share.counts
    }

    pub fn shares(&self) -> impl Iterator<Item = &T> {
        let made = self.0.iter().filter_map(OnceLock::get);
        made.filter(|share| !share.is_reset.load(Acquire)).map(|share| &share.counts)
    }

    pub fn reset(&self) {
        let made = self.0.iter().filter_map(OnceLock::get);
        made.for_each(|share| share.is_reset.store(true, Relaxed));
    }
}
