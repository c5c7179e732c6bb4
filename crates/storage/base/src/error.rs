//! Storage's one error type.

use crate::Reason;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Stored bytes are not what was written (R6).
    #[error("file \"{}\" is damaged at byte {}: {}", .0.file, .0.offset, .0.problem)]
    Damaged(Box<Damage>),
    #[error("could not access file \"{}\": {}", .0.file, .0.source)]
    Io(Box<IoFailure>),
    #[error("no space left on the data directory's device")]
    DiskFull,
    #[error("temporary file size exceeds \"temp_file_limit\" ({kilobytes}kB)")]
    TemporaryFileLimit { kilobytes: u64 },
    #[error("the data has format version {found}, but this release reads version {known}")]
    UnknownFormat { found: u32, known: u32 },
    #[error("an entry of {size} bytes exceeds the maximum of {limit}")]
    TooLarge { size: u32, limit: u32 },
    #[error("the tree does not exist")]
    NoSuchTree,
    #[error("deadlock detected")]
    Deadlock(Box<Cycle>),
    #[error("could not serialize access due to read/write dependencies among transactions")]
    NotSerializable,
    #[error("cannot write during recovery")]
    ReadOnly,
    #[error("{}", .0.0)]
    Refused(Box<Refusal>),
    #[error("lock timeout")]
    LockTimeout,
    #[error("interrupted: {0:?}")]
    Interrupted(Reason),
}

#[derive(Debug)]
pub struct Damage {
    pub file: String,
    pub offset: u64,
    pub problem: String,
}

#[derive(Debug)]
pub struct IoFailure {
    pub file: String,
    pub source: io::Error,
}

/// Why a copy, a restore or a stream of the log cannot do what it was asked.
#[derive(Debug)]
pub struct Refusal(pub String);

/// The ids of connections, each of which waits for the next, and the last for the first.
#[derive(Debug)]
pub struct Cycle(pub Vec<u32>);

impl Error {
    pub fn damaged(file: &str, offset: u64, problem: impl Into<String>) -> Self {
        Self::Damaged(Box::new(Damage { file: file.to_owned(), offset, problem: problem.into() }))
    }

    pub fn refused(reason: impl Into<String>) -> Self {
        Self::Refused(Box::new(Refusal(reason.into())))
    }

    pub fn io(file: &str, source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            io::ErrorKind::NotFound => Self::damaged(file, 0, "the file is missing"),
            _ => Self::Io(Box::new(IoFailure { file: file.to_owned(), source })),
        }
    }
}
