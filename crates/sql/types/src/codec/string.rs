//! `text`, `varchar(n)`, `char(n)`, `name` and `"char"`.

use super::{Codec, append, exactly};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Type, Typmod};

pub const MAX_NAME_BYTES: usize = 63;

/// Checks that bytes from a client are UTF-8 without a zero byte.
#[inline]
pub fn validate_text(bytes: &[u8]) -> Result<&str> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) if !has_zero(bytes) => Ok(text),
        _ => Err(invalid_encoding(bytes)),
    }
}

#[inline]
fn has_zero(bytes: &[u8]) -> bool {
    if bytes.len() < 16 { bytes.contains(&0) } else { memchr::memchr(0, bytes).is_some() }
}

#[cold]
fn invalid_encoding(bytes: &[u8]) -> SqlError {
    let valid = std::str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
    let bad = &bytes[memchr::memchr(0, &bytes[..valid]).unwrap_or(valid)..];
    let announced = match bad[0].leading_ones() {
        length @ 2..=4 => length as usize,
        _ => 1,
    };
    crate::Encoding::Utf8.invalid_sequence(&bad[..announced.min(bad.len())])
}

/// Cuts an identifier to what a `name` holds, between characters.
pub fn truncate_name(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// A `char(n)` value without the trailing blanks, which carry no meaning.
#[inline]
pub fn unpadded(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

#[inline]
fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

#[inline]
pub fn character_count(text: &[u8]) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.iter().filter(|&&byte| starts_character(byte)).count()
}

/// How many bytes the first `characters` take; all, if there are fewer.
#[inline]
pub fn character_offset(text: &[u8], characters: usize) -> usize {
    let least = characters.min(text.len());
    if least == text.len() || text[..least].is_ascii() {
        return least;
    }
    let mut starts = (0..text.len()).filter(|&at| starts_character(text[at]));
    starts.nth(characters).unwrap_or(text.len())
}

/// Only blanks may be lost, unless the cast is explicit.
#[inline]
fn limit_length(text: &[u8], ty: Type, typmod: Typmod, explicit: bool) -> Result<&[u8]> {
    let (kept, excess) = text.split_at(character_offset(text, typmod.characters()));
    if explicit || unpadded(excess).is_empty() {
        return Ok(kept);
    }
    let message = format!("value too long for type {}", ty.format(typmod));
    Err(SqlError::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message))
}

/// What sets one string type apart. Their wire forms are all the bytes themselves.
pub(crate) trait StringType {
    fn from_text(text: &str) -> &str {
        text
    }

    fn from_binary(text: &str) -> Result<&str> {
        Ok(text)
    }

    fn fit<'a>(text: &'a [u8], _: Typmod, _explicit: bool, _: &'a Bump) -> Result<&'a [u8]> {
        Ok(text)
    }
}

impl<T: StringType> Codec for T {
    fn parse_text<'a>(&self, text: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::text(T::from_text(text)))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        T::from_binary(validate_text(bytes)?).map(Datum::text)
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        self.write_binary(value, out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        explicit: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        T::fit(value.as_bytes(), typmod, explicit, arena).map(Datum::Bytes)
    }
}

pub(crate) struct Text;

impl StringType for Text {}

pub(crate) struct Varchar;

impl StringType for Varchar {
    fn fit<'a>(text: &'a [u8], typmod: Typmod, explicit: bool, _: &'a Bump) -> Result<&'a [u8]> {
        limit_length(text, Type::Varchar, typmod, explicit)
    }
}

pub(crate) struct Bpchar;

impl StringType for Bpchar {
    fn fit<'a>(
        text: &'a [u8],
        typmod: Typmod,
        explicit: bool,
        arena: &'a Bump,
    ) -> Result<&'a [u8]> {
        let text = limit_length(text, Type::Bpchar, typmod, explicit)?;
        let missing = typmod.characters() - character_count(text);
        if missing == 0 {
            return Ok(text);
        }
        let padded = arena.alloc_slice_fill_copy(text.len() + missing, b' ');
        padded[..text.len()].copy_from_slice(text);
        Ok(padded)
    }
}

pub(crate) struct Name;

impl StringType for Name {
    fn from_text(text: &str) -> &str {
        truncate_name(text)
    }

    fn from_binary(text: &str) -> Result<&str> {
        if text.len() <= MAX_NAME_BYTES {
            return Ok(text);
        }
        let detail = format!("Identifier must be less than {} characters.", MAX_NAME_BYTES + 1);
        Err(SqlError::new(SqlState::NAME_TOO_LONG, "identifier too long").with_detail(detail))
    }
}

/// `"char"`: zero is the empty string, and a byte beyond ASCII is written in octal.
pub(crate) struct SingleByte;

impl Codec for SingleByte {
    fn parse_text<'a>(&self, text: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        let byte = match *text.as_bytes() {
            [b'\\', high @ b'0'..=b'7', middle @ b'0'..=b'7', low @ b'0'..=b'7'] => {
                super::octal_byte([high, middle, low])
            }
            [first, ..] => first,
            [] => 0,
        };
        Ok(Datum::Int(byte.into()))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::Int(u8::from_be_bytes(exactly(bytes)?).into()))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        match value.as_int() as u8 {
            0 => {}
            byte @ ..0x80 => out.push(byte),
            byte => append(out, format_args!("\\{byte:03o}")),
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.push(value.as_int() as u8);
    }
}
