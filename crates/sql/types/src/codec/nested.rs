//! What the wire forms of arrays, records and ranges share: values inside a value.

use super::{is_blank, wrong_length};
use crate::{Bump, Datum, Environment, MAX_VALUE_BYTES, Result, SqlError, SqlState, Type};

/// The rest of a binary value.
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| wrong_length(0, count))
    }

    pub fn number(&mut self) -> Result<i32> {
        Ok(i32::from_be_bytes(super::exactly(self.take(4)?)?))
    }

    /// A value after its length, which is -1 for NULL.
    pub fn value(&mut self, ty: Type, arena: &'a Bump) -> Result<Datum<'a>> {
        match self.number()? {
            -1 => Ok(Datum::Null),
            length => match self.take(length as usize) {
                Ok(bytes) => ty.parse_binary(bytes, arena),
                Err(error) => Err(bad_binary(error.to_string())),
            },
        }
    }

    /// Reads the OID that stands before values of type `ty`. A client cannot be expected to know
    /// those of types that are not built in.
    pub fn expect_type(&mut self, ty: Type) -> Result<()> {
        let (stated, first_user) = (crate::Oid(self.number()? as u32), crate::Oid::FIRST_USER);
        if stated == ty.oid() || stated >= first_user || ty.oid() >= first_user {
            return Ok(());
        }
        let message =
            format!("binary data has type {stated} instead of expected {} ({ty})", ty.oid());
        Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
    }

    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(wrong_length(1, 0)) }
    }
}

pub(super) fn bad_binary(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}

pub(super) fn write_with_length(ty: Type, value: Datum<'_>, out: &mut Vec<u8>) {
    let start = out.len() + 4;
    out.extend((-1i32).to_be_bytes());
    if !value.is_null() {
        ty.write_binary(value, out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}

pub(super) fn malformed(what: &str, text: &str, detail: &str) -> SqlError {
    let message = format!("malformed {what} literal: \"{text}\"");
    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message).with_detail(detail)
}

/// How a text form sets off the values in it.
pub(super) struct Quoting {
    /// Whether a text needs quotes for more than being empty, or holding blanks, `"` or `\`.
    pub is_needed: fn(&[u8]) -> bool,
    /// What comes before a quote inside quotes.
    pub escape: u8,
}

impl Quoting {
    pub fn write(&self, ty: Type, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        let start = out.len();
        ty.write_text(value, session, out);
        let text = &out[start..];
        let is_special = |&byte: &u8| matches!(byte, b'"' | b'\\') || is_blank(byte.into());
        if !text.is_empty() && !text.iter().any(is_special) && !(self.is_needed)(text) {
            return;
        }
        // Each level of nesting doubles the quotes within it.
        if text.len() > MAX_VALUE_BYTES {
            let message = "the text of a value is too long";
            SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message).unwind();
        }
        SqlError::check_room(2 * text.len()).unwrap_or_else(|error| error.unwind());
        let text = out.split_off(start);
        out.push(b'"');
        for byte in text {
            match byte {
                b'"' => out.push(self.escape),
                b'\\' => out.push(b'\\'),
                _ => {}
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}

/// Takes a field of a record or a bound of a range, which ends before one of `ends`. It is NULL if
/// there is nothing before that. `None` if the text runs out.
pub(super) fn take_item<'a>(
    rest: &mut &str,
    ends: &[char],
    arena: &'a Bump,
) -> Option<Option<&'a str>> {
    if rest.starts_with(ends) {
        return Some(None);
    }
    let mut item = bumpalo::collections::String::new_in(arena);
    let (mut characters, mut is_quoted) = (rest.chars(), false);
    while is_quoted || !characters.as_str().starts_with(ends) {
        match characters.next()? {
            '\\' => item.push(characters.next()?),
            '"' if is_quoted && characters.as_str().starts_with('"') => {
                item.push(characters.next()?)
            }
            '"' => is_quoted = !is_quoted,
            other => item.push(other),
        }
    }
    *rest = characters.as_str();
    Some(Some(item.into_bump_str()))
}
