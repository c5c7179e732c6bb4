//! Shared-memory primitives. Everything that two workers can both touch is built from these, so
//! that the model checker can stand in for them.

mod spin;

pub use crossbeam_utils::CachePadded;
pub use spin::{SpinGuard, SpinLock};
pub use std::sync::atomic::Ordering;

#[cfg(loom)]
pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
#[cfg(not(loom))]
pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
