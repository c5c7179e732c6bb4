//! The log: an endless sequence of records, each durable once the flusher has passed it.
//!
//! It must not know what a record says.

mod flusher;
mod log;
mod reader;
mod record;
mod ring;
mod segments;

pub use log::{Appender, Draft, Log, Options, Place, Urgency};
pub use reader::{Reader, Record};

/// A position in the log, in bytes since the database was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lsn(pub u64);

impl Lsn {
    /// Centuries of writing away. A stored position beyond it is damage.
    pub const LIMIT: Self = Self(1 << 63);
}

/// Which log is meant: each start of the server begins a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Covered by every checksum, so that an earlier life's bytes never replay.
    pub incarnation: u64,
    pub segment_bytes: u64,
}

#[cfg(test)]
mod tests;
