//! `hstore`, which is stored as a `jsonb` object of strings and nulls.
//!
//! The binary form is the count of pairs, and then each key and value after its length.

use super::nested::{Input, write_with_length};
use super::{Codec, is_blank};
use crate::json::{Builder, Event, Jsonb, Kind, Sink};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};

/// Of equal keys, the first one counts.
pub fn pack_pairs<'p, 'a>(
    pairs: impl DoubleEndedIterator<Item = (Datum<'p>, Datum<'p>)>,
    arena: &'a Bump,
) -> Result<Jsonb<'a>> {
    let mut builder = Builder::default();
    builder.push(Event::OpenObject)?;
    for (key, value) in pairs.rev() {
        let Datum::Bytes(key) = key else {
            return Err(SqlError::new(
                SqlState::NULL_VALUE_NOT_ALLOWED,
                "null value not allowed for hstore key",
            ));
        };
        builder.push(Event::Key(key))?;
        builder.push(if let Datum::Bytes(text) = value {
            Event::String(text)
        } else {
            Event::Null
        })?;
    }
    builder.push(Event::Close)?;
    Ok(builder.finish(arena))
}

/// A value of an `hstore`, as text.
pub fn pair_value(value: Jsonb<'_>) -> Datum<'_> {
    if value.kind() == Kind::Null { Datum::Null } else { Datum::Bytes(value.payload()) }
}

pub(crate) struct Pairs;

impl Codec for Pairs {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let pairs = read_pairs(text, arena).ok_or_else(|| {
            SqlError::new(SqlState::SYNTAX_ERROR, format!("syntax error in hstore: \"{text}\""))
        })?;
        Ok(pack_pairs(pairs.into_iter(), arena)?.to_datum())
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let (mut input, mut pairs) = (Input(bytes), Vec::new());
        for _ in 0..input.number()? as u32 {
            pairs.push((input.value(Type::Text, arena)?, input.value(Type::Text, arena)?));
        }
        input.finish()?;
        Ok(pack_pairs(pairs.into_iter(), arena)?.to_datum())
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        for (index, (key, value)) in Jsonb::from_datum(value).members().enumerate() {
            out.extend(if index == 0 { &b""[..] } else { b", " });
            write_quoted(key, out);
            out.extend(b"=>");
            match pair_value(value) {
                Datum::Bytes(text) => write_quoted(text, out),
                _ => out.extend(b"NULL"),
            }
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let members = Jsonb::from_datum(value).members();
        out.extend((members.len() as u32).to_be_bytes());
        for (key, value) in members {
            write_with_length(Type::Text, Datum::Bytes(key), out);
            write_with_length(Type::Text, pair_value(value), out);
        }
    }
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
    }
    out.push(b'"');
}

fn read_pairs<'a>(text: &str, arena: &'a Bump) -> Option<Vec<(Datum<'a>, Datum<'a>)>> {
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start_matches(is_blank));
    while !rest.is_empty() {
        let key = take_string(&mut rest, '=')?;
        rest = rest.strip_prefix("=>")?.trim_start_matches(is_blank);
        let is_quoted = rest.starts_with('"');
        let value = take_string(&mut rest, ',')?;
        let is_null = !is_quoted && value.eq_ignore_ascii_case("null");
        let [key, value] = [key, value].map(|it| Datum::text(arena.alloc_str(&it)));
        pairs.push((key, if is_null { Datum::Null } else { value }));
        if !rest.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start_matches(is_blank);
        }
    }
    Some(pairs)
}

/// Takes the blanks that follow too. Without quotes, it ends at a blank or the delimiter.
fn take_string(rest: &mut &str, delimiter: char) -> Option<String> {
    let is_quoted = rest.starts_with('"');
    let (mut characters, mut string) = (rest[usize::from(is_quoted)..].chars(), String::new());
    let after = loop {
        let before = characters.as_str();
        match characters.next() {
            Some('\\') => string.push(characters.next()?),
            Some('"') if is_quoted => break characters.as_str(),
            Some(it) if is_quoted || (it != delimiter && !is_blank(it)) => string.push(it),
            _ if is_quoted || string.is_empty() => return None,
            _ => break before,
        }
    };
    *rest = after.trim_start_matches(is_blank);
    Some(string)
}
