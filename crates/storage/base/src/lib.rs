//! What all of storage stands on: files, waiting and shared memory.
//!
//! It must not know what a page, a log or a transaction is.

mod error;
mod interrupt;
pub mod stack;
pub mod sync;
pub mod wait;

pub use error::{Cycle, Damage, Error, IoFailure, Result};
pub use interrupt::{Interrupt, Reason};
