//! Where one message ends and the next begins.
//!
//! | Bytes | Field |
//! |---|---|
//! | 1 | type; absent in a connection's opening packets |
//! | 4 | big-endian length, of itself and the body |
//! | | body |

use crate::{Error, Result};

/// For messages that hold only names, and all that come before login.
const SMALL_BYTES: usize = 10_000;
/// For messages that hold SQL or values.
const LARGE_BYTES: usize = (1 << 30) - 2;

/// Decides which messages can come, and how long they may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Startup,
    Authentication,
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// Zero during [`Phase::Startup`].
    pub tag: u8,
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The first message and the bytes after it, or `None` if it is not all there yet.
    ///
    /// After an error, the start of the next message is unknown, and the connection must end.
    #[inline]
    pub fn split(bytes: &'a [u8], phase: Phase) -> Result<Option<(Self, &'a [u8])>> {
        let (tag, limit, bytes) = match (phase, bytes) {
            (Phase::Startup, _) => (0, SMALL_BYTES, bytes),
            (_, []) => return Ok(None),
            (Phase::Authentication, [tag @ (b'p' | b'X'), rest @ ..]) => (*tag, SMALL_BYTES, rest),
            (Phase::Authentication, [tag, ..]) => return Err(Error::UnknownType(*tag)),
            (Phase::Session, [tag, rest @ ..]) => (*tag, session_limit(*tag)?, rest),
        };
        let Some((length, bytes)) = bytes.split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if !(4..=limit).contains(&length) {
            return Err(Error::Length);
        }
        Ok(bytes.split_at_checked(length - 4).map(|(body, rest)| (Self { tag, body }, rest)))
    }

    pub fn is_sync(&self) -> bool {
        self.tag == b'S'
    }

    pub fn is_terminate(&self) -> bool {
        self.tag == b'X'
    }

    /// True if ReadyForQuery must follow, even when the message is malformed.
    pub fn expects_ready(&self) -> bool {
        matches!(self.tag, b'Q' | b'S' | b'F')
    }
}

/// The greatest length of each type of message, or zero for an unknown type.
static SESSION_LIMITS: [u32; 256] = {
    let (mut limits, mut tag) = ([0; 256], 0);
    while tag < limits.len() {
        limits[tag] = match tag as u8 {
            b'Q' | b'P' | b'B' | b'F' | b'd' => LARGE_BYTES as u32,
            b'E' | b'D' | b'C' | b'S' | b'H' | b'X' | b'c' | b'f' => SMALL_BYTES as u32,
            _ => 0,
        };
        tag += 1;
    }
    limits
};

#[inline]
fn session_limit(tag: u8) -> Result<usize> {
    match SESSION_LIMITS[usize::from(tag)] {
        0 => Err(Error::UnknownType(tag)),
        limit => Ok(limit as usize),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_returned_only_when_whole() {
        let bytes = b"Q\0\0\0\x06a\0S";
        for length in 0..7 {
            assert_eq!(Frame::split(&bytes[..length], Phase::Session), Ok(None));
        }
        let frame = Frame { tag: b'Q', body: b"a\0" };
        assert_eq!(Frame::split(bytes, Phase::Session), Ok(Some((frame, &b"S"[..]))));
    }

    #[test]
    fn a_header_is_judged_before_its_body_comes() {
        for (bytes, phase, error) in [
            (&b"Q\0\0\0\x03"[..], Phase::Session, Error::Length),
            (b"Q\x40\0\0\0", Phase::Session, Error::Length),
            (b"Q\xff\xff\xff\xff", Phase::Session, Error::Length),
            (b"S\0\x01\0\0", Phase::Session, Error::Length),
            (b"?", Phase::Session, Error::UnknownType(b'?')),
            (b"p\0\x01\0\0", Phase::Authentication, Error::Length),
            (b"Q", Phase::Authentication, Error::UnknownType(b'Q')),
            (b"GET ", Phase::Startup, Error::Length),
        ] {
            assert_eq!(Frame::split(bytes, phase), Err(error));
        }
    }
}
