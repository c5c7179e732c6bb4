//! The log: an endless sequence of records, each durable once the flusher has passed it.
//!
//! It must not know what a record says.

mod flusher;
mod gate;
mod history;
mod log;
mod piece;
mod reader;
mod record;
mod ring;
mod segments;
mod tail;

pub use gate::Lease;
pub use history::{Era, History, Point};
pub use log::{Appender, Draft, Log, LogTraffic, Options, Place, Urgency};
pub use piece::{PIECE_BYTES, Piece, Restorer};
pub use reader::{Reader, Record};
pub use segments::{DIRECTORY, list as list_segments};

/// A position in the log, in bytes since the database was created.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    bytemuck::Pod,
    bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct Lsn(pub u64);

impl Lsn {
    /// Centuries of writing away. A stored position beyond it is damage.
    pub const LIMIT: Self = Self(1 << 63);
}

/// As PostgreSQL writes one.
impl std::fmt::Display for Lsn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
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
