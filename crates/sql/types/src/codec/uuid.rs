//! `uuid`: sixteen bytes.

use super::{Codec, append, exactly, invalid_syntax};
use crate::{Bump, Datum, Environment, Result, Type};

pub(crate) struct UniqueId;

/// Braces may enclose it, and a hyphen may follow any group of four digits but the last.
fn parse(text: &str) -> Option<u128> {
    let inner = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let (mut characters, mut value) = (inner.unwrap_or(text).chars().peekable(), 0);
    for digit in 1..=32 {
        value = value << 4 | u128::from(characters.next()?.to_digit(16)?);
        characters.next_if(|&next| next == '-' && digit % 4 == 0 && digit < 32);
    }
    characters.next().is_none().then_some(value)
}

impl Codec for UniqueId {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let value = parse(text).ok_or_else(|| invalid_syntax(Type::Uuid, text))?;
        Ok(Datum::Bytes(arena.alloc(value.to_be_bytes())))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        exactly::<16>(bytes).map(|_| Datum::Bytes(bytes))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        let start = out.len();
        let value = value.as_bytes().try_into().map_or(0, u128::from_be_bytes);
        append(out, format_args!("{value:032x}"));
        [8, 13, 18, 23].into_iter().for_each(|at| out.insert(start + at, b'-'));
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }
}
