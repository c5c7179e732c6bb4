//! What else `visible` waits for, besides this machine's disk: replicas, and a lease.

use std::sync::OnceLock;
use std::time::Instant;
use unlatch_base::sync::{AtomicBool, AtomicU64, Ordering::SeqCst, SpinLock};
use unlatch_base::wait;

/// How long commits may become visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    Unlimited,
    Until(Instant),
    Expired,
}

pub struct Gate {
    /// False while neither of the others holds anything back, which saves looking at them.
    is_in_use: AtomicBool,
    /// How far the replicas that are required have the log.
    replicated: AtomicU64,
    /// When the lease ends, in nanoseconds after `origin`. Every statement reads it, so it has no lock (R1).
    deadline: AtomicU64,
    /// Set by the first lease.
    origin: OnceLock<Instant>,
    changing: SpinLock<()>,
}

impl Gate {
    pub fn new() -> Self {
        Self {
            is_in_use: AtomicBool::new(false),
            replicated: AtomicU64::new(u64::MAX),
            deadline: AtomicU64::new(u64::MAX),
            origin: OnceLock::new(),
            changing: SpinLock::new(()),
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(SeqCst)
    }

    pub fn replicated(&self) -> u64 {
        self.replicated.load(SeqCst)
    }

    pub fn is_leased(&self) -> bool {
        self.deadline.load(SeqCst) != u64::MAX
    }

    pub fn has_lease(&self) -> bool {
        match self.deadline.load(SeqCst) {
            0 => false,
            u64::MAX => true,
            deadline => self.since_origin(wait::now()) < deadline,
        }
    }

    fn since_origin(&self, time: Instant) -> u64 {
        time.saturating_duration_since(*self.origin.get_or_init(wait::now)).as_nanos() as u64
    }

    pub fn change(&self, replicated: Option<u64>, lease: Option<Lease>) {
        let _changing = self.changing.lock();
        if let Some(lease) = lease {
            let deadline = match lease {
                Lease::Unlimited => u64::MAX,
                Lease::Until(deadline) => self.since_origin(deadline),
                Lease::Expired => 0,
            };
            self.deadline.store(deadline, SeqCst);
        }
        let replicated = replicated.unwrap_or_else(|| self.replicated());
        self.replicated.store(replicated, SeqCst);
        let is_in_use = replicated != u64::MAX || self.is_leased();
        if is_in_use != self.is_in_use() {
            self.is_in_use.store(is_in_use, SeqCst);
        }
    }
}
