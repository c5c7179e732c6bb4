//! What else `visible` waits for, besides this machine's disk: replicas, and a lease.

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
    /// Its lock also orders the changes to the others.
    lease: SpinLock<Lease>,
}

impl Gate {
    pub fn new() -> Self {
        Self {
            is_in_use: AtomicBool::new(false),
            replicated: AtomicU64::new(u64::MAX),
            lease: SpinLock::new(Lease::Unlimited),
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(SeqCst)
    }

    pub fn replicated(&self) -> u64 {
        self.replicated.load(SeqCst)
    }

    pub fn has_lease(&self) -> bool {
        let lease = *self.lease.lock();
        match lease {
            Lease::Unlimited => true,
            Lease::Until(deadline) => wait::now() < deadline,
            Lease::Expired => false,
        }
    }

    pub fn change(&self, replicated: Option<u64>, lease: Option<Lease>) {
        let mut current = self.lease.lock();
        *current = lease.unwrap_or(*current);
        let replicated = replicated.unwrap_or_else(|| self.replicated());
        self.replicated.store(replicated, SeqCst);
        let is_in_use = replicated != u64::MAX || *current != Lease::Unlimited;
        if is_in_use != self.is_in_use() {
            self.is_in_use.store(is_in_use, SeqCst);
        }
    }
}
