//! The messages of PostgreSQL's protocol, version 3, to and from bytes.
//!
//! Decoding borrows from the input, and encoding appends to the caller's buffer.
//!
//! It must not do I/O, allocate on its own, or know what a message means.

mod fields;
mod frame;
pub mod reply;
mod request;
mod startup;

pub use fields::{Formats, Oids, Values};
pub use frame::{Frame, Phase};
pub use request::{Bind, Request, Target};
pub use startup::{Parameters, SaslInitial, Startup, Version};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is wrong with a client's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("invalid message length")]
    Length,
    #[error("invalid frontend message type {0}")]
    UnknownType(u8),
    #[error("insufficient data left in message")]
    Truncated,
    #[error("invalid string in message")]
    Unterminated,
    #[error("invalid message format")]
    TrailingBytes,
    #[error("invalid message subtype {0}")]
    UnknownTarget(u8),
    #[error("unsupported format code: {0}")]
    UnknownFormat(u16),
    #[error("invalid byte sequence for encoding \"UTF8\":{0}")]
    Encoding(fields::BadSequence),
    #[error("unsupported frontend protocol {}.{}: server supports 3.0 to 3.2", .0.major, .0.minor)]
    Version(Version),
}
