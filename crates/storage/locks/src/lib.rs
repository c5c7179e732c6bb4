//! Locks with PostgreSQL's modes and queue order, and deadlock detection.
//!
//! It must not know what is locked.

mod deadlock;
mod locker;
mod manager;
mod mode;
mod queue;

pub use locker::{Locker, Mark};
pub use manager::{LockInfo, LockManager};
pub use mode::LockMode;

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Table(u64),
    /// The first place in the queue for a row, named by its tree and a hash of its key.
    Row(u64, u64),
    /// Exists only while somebody waits for that transaction.
    Transaction(u64),
    /// Likewise, for a reader that waits for a serializable transaction to end.
    Serializable(u64),
    /// Means what applications agree on. One number and a pair of numbers are different keys.
    Advisory {
        space: u32,
        key: u64,
        is_pair: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct WaitLimits {
    pub lock_timeout: Option<Duration>,
    pub deadlock_timeout: Duration,
}

/// The id of the connection that holds or wants a lock.
pub type Owner = u32;

#[cfg(test)]
mod tests;
