//! COPY's binary format.
//!
//! | Part    | Content, big-endian                                                       |
//! |---------|---------------------------------------------------------------------------|
//! | header  | the signature, 32 bits of flags, the 32-bit length of an extension, which follows |
//! | a row   | a 16-bit count of fields; for each a 32-bit length, or -1 for NULL, and its bytes |
//! | trailer | a count of -1                                                             |

use super::fields::bad;
use unlatch_types::{MAX_VALUE_BYTES, Result};

pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = &[0xff, 0xff];
const SIGNATURE_BYTES: usize = 11;

/// Finds the rows in a stream that arrives in arbitrary pieces.
#[derive(Default)]
pub struct Tuples {
    buffer: Vec<u8>,
    /// Where the next part starts.
    start: usize,
    is_past_header: bool,
    is_past_trailer: bool,
}

/// Splits a field off a row. `None` if it is not whole yet.
pub fn take_field<'a>(rest: &mut &'a [u8]) -> Result<Option<Option<&'a [u8]>>> {
    let Some((length, after)) = rest.split_first_chunk() else { return Ok(None) };
    let length = i32::from_be_bytes(*length);
    if !(-1..=MAX_VALUE_BYTES as i32).contains(&length) {
        return Err(bad("invalid field size"));
    }
    let Some((field, after)) = after.split_at_checked(length.max(0) as usize) else {
        return Ok(None);
    };
    *rest = after;
    Ok(Some((length >= 0).then_some(field)))
}

impl Tuples {
    pub fn push(&mut self, piece: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(piece);
    }

    /// The fields of the next whole row, which must have so many.
    pub fn next_row(&mut self, fields: usize) -> Result<Option<&[u8]>> {
        if !self.is_past_header && !self.skip_header()? || self.is_past_trailer {
            return self.check_trailer().map(|()| None);
        }
        let Some((count, row)) = self.buffer[self.start..].split_first_chunk() else {
            return Ok(None);
        };
        match i16::from_be_bytes(*count) {
            -1 => {
                (self.start, self.is_past_trailer) = (self.start + TRAILER.len(), true);
                return self.check_trailer().map(|()| None);
            }
            count if count as usize != fields => {
                return Err(bad(format!("row field count is {count}, expected {fields}")));
            }
            _ => {}
        }
        let mut rest = row;
        for _ in 0..fields {
            if take_field(&mut rest)?.is_none() {
                return Ok(None);
            }
        }
        self.start = self.buffer.len() - rest.len();
        Ok(Some(&row[..row.len() - rest.len()]))
    }

    /// Fails if the stream may not end here.
    pub fn finish(&self) -> Result<()> {
        match self.is_past_header {
            false => Err(bad("COPY file signature not recognized")),
            true if self.start < self.buffer.len() => Err(bad("unexpected EOF in COPY data")),
            true => Ok(()),
        }
    }

    fn check_trailer(&self) -> Result<()> {
        if self.is_past_trailer && self.start < self.buffer.len() {
            return Err(bad("received copy data after EOF marker"));
        }
        Ok(())
    }

    fn skip_header(&mut self) -> Result<bool> {
        let Some(header) = self.buffer.get(..HEADER.len()) else { return Ok(false) };
        if header[..SIGNATURE_BYTES] != HEADER[..SIGNATURE_BYTES] {
            return Err(bad("COPY file signature not recognized"));
        } else if header[SIGNATURE_BYTES..][..2] != [0, 0] {
            return Err(bad("unrecognized critical flags in COPY file header"));
        }
        let mut rest = &self.buffer[SIGNATURE_BYTES + 4..];
        if take_field(&mut rest)?.is_some() {
            (self.start, self.is_past_header) = (self.buffer.len() - rest.len(), true);
        }
        Ok(self.is_past_header)
    }
}
