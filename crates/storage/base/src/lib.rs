//! What all of storage stands on: files, waiting and shared memory.
//!
//! It must not know what a page, a log or a transaction is.

pub mod clock;
pub mod descriptors;
mod error;
mod event;
pub mod fs;
mod interrupt;
pub mod memory;
mod recruiter;
mod spares;
pub mod stack;
pub mod sync;
pub mod wait;

pub use error::{Cycle, Damage, Error, IoFailure, Refusal, Result};
pub use event::{Event, Sign};
pub use interrupt::{Interrupt, Reason};
pub use recruiter::{Recruiter, with_recruits};
pub use spares::Spares;

/// CRC-32C, the checksum of everything on disk.
#[inline]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}
