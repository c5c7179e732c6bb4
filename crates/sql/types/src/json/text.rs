//! Finding the parts of JSON text that is known to be valid.

use super::Kind;
use crate::{Result, SqlError, SqlState};
use std::borrow::Cow;

pub(super) fn kind(text: &[u8]) -> Kind {
    match text.trim_ascii_start().first() {
        Some(b'{') => Kind::Object,
        Some(b'[') => Kind::Array,
        Some(b'"') => Kind::String,
        Some(b't' | b'f') => Kind::Boolean,
        Some(b'n') => Kind::Null,
        _ => Kind::Number,
    }
}

pub(super) fn between_quotes(string: &[u8]) -> &[u8] {
    let string = string.trim_ascii();
    &string[1..string.len() - 1]
}

/// The length of the string, with its quotes, that `text` starts with.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(distance) = memchr::memchr2(b'"', b'\\', &text[at..]) {
        if text[at + distance] == b'"' {
            return at + distance + 1;
        }
        at += distance + 2;
    }
    text.len()
}

/// Splits at the first comma, colon or closing bracket that is not within a value.
fn split_value(text: &[u8]) -> (&[u8], &[u8]) {
    let (mut at, mut depth) = (0, 0usize);
    while let Some(&byte) = text.get(at) {
        match byte {
            b',' | b':' | b']' | b'}' if depth == 0 => break,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => at += string_length(&text[at..]) - 1,
            _ => {}
        }
        at += 1;
    }
    (text[..at].trim_ascii(), text.get(at + 1..).unwrap_or_default())
}

/// Keys, still escaped, and values.
pub(super) fn members(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let kind = kind(text);
    let mut rest = if kind.is_scalar() { &[] } else { &text.trim_ascii_start()[1..] };
    let mut take = move || {
        let value;
        (value, rest) = split_value(rest);
        Some(value).filter(|value| !value.is_empty())
    };
    std::iter::from_fn(move || {
        let key = if kind == Kind::Object { between_quotes(take()?) } else { &[] };
        Some((key, take()?))
    })
}

/// What is between a string's quotes, as characters.
pub(super) fn unescape(mut text: &[u8]) -> Result<Cow<'_, [u8]>> {
    let mut plain = Vec::new();
    while let Some(at) = memchr::memchr(b'\\', text) {
        plain.extend_from_slice(&text[..at]);
        let (character, length) = match text[at + 1] {
            b'u' => code_point(&text[at..])?,
            b'b' => ('\x08', 2),
            b'f' => ('\x0C', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            other => (other.into(), 2),
        };
        plain.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[at + length..];
    }
    if plain.is_empty() {
        return Ok(text.into());
    }
    plain.extend_from_slice(text);
    Ok(plain.into())
}

/// The character of the `\u` escape, or pair of them, that `text` starts with; and their length.
fn code_point(text: &[u8]) -> Result<(char, usize)> {
    let units = text.chunks(6).map_while(|escape| {
        u16::from_str_radix(std::str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok()
    });
    match char::decode_utf16(units).next() {
        Some(Ok('\0')) => {
            let message = "unsupported Unicode escape sequence";
            Err(SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
                .with_detail("\\u0000 cannot be converted to text."))
        }
        Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
        _ => Err(invalid("Unicode low surrogate must follow a high surrogate.")),
    }
}

#[cold]
pub(super) fn invalid(detail: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json")
        .with_detail(detail)
}
