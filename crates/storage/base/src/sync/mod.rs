//! Shared-memory primitives. Everything that two workers can both touch is built from these, so
//! that the model checker, the census and the simulator can stand in for them.

mod daemon;
mod growing;
mod mapping;
#[cfg(feature = "observed")]
pub mod observed;
mod per_worker;
mod progress;
mod registry;
mod spin;
mod task_lock;

pub use crossbeam_utils::CachePadded;
pub use daemon::Daemon;
pub use growing::GrowingArray;
pub use mapping::{Blocks, ByteRing, prefetch};
pub use per_worker::PerWorker;
pub use progress::Progress;
pub use registry::{Member, Registry};
pub use spin::{SpinGuard, SpinLock};
pub use std::sync::atomic::Ordering;
pub use task_lock::{TaskGuard, TaskLock};

#[cfg(feature = "observed")]
pub use observed::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
#[cfg(not(feature = "observed"))]
pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
