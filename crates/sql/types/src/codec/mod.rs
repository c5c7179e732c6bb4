//! The text and binary forms in which values cross the wire: one [`Codec`] for each type.

mod array;
mod bits;
mod boolean;
mod bytea;
mod conversion;
mod datetime;
mod decimal;
mod domain;
mod enumeration;
mod float;
mod hardware_address;
mod hstore;
mod integer;
mod json;
mod multirange;
mod nested;
mod object_id;
mod position;
mod pseudo;
mod range;
mod record;
mod search;
mod string;
mod uuid;
mod vector;

pub(crate) use array::*;
pub use bits::*;
pub use boolean::*;
pub use bytea::*;
pub use conversion::Conversion;
pub(crate) use datetime::*;
pub(crate) use decimal::*;
pub(crate) use domain::*;
pub(crate) use enumeration::*;
pub(crate) use float::*;
pub use hardware_address::*;
pub use hstore::*;
pub(crate) use integer::*;
pub(crate) use json::*;
pub(crate) use multirange::*;
pub use object_id::*;
pub(crate) use position::*;
pub(crate) use pseudo::*;
pub(crate) use range::*;
pub(crate) use record::*;
pub(crate) use search::*;
pub use string::*;
pub(crate) use uuid::*;
pub(crate) use vector::*;

pub(crate) use crate::privilege::Granted;

use crate::network::Address;
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Typmod};
use std::fmt;

pub(crate) const HOST: Address = Address(crate::Type::Inet);
pub(crate) const NETWORK: Address = Address(crate::Type::Cidr);

/// The methods of the same names on [`Type`](crate::Type) say what each must do.
pub(crate) trait Codec {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>>;

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>>;

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>);

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>);

    /// For a type whose order is `Keyed`: bytes that sort as the value does.
    fn sort_key(&self, value: Datum<'_>) -> Vec<u8> {
        value.as_bytes().to_vec()
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        _typmod: Typmod,
        _explicit: bool,
        _arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(value)
    }
}

#[cold]
pub(crate) fn invalid_syntax(type_name: impl fmt::Display, text: &str) -> SqlError {
    let message = format!("invalid input syntax for type {type_name}: \"{text}\"");
    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
}

#[cold]
pub(crate) fn wrong_length(found: usize, expected: usize) -> SqlError {
    if found < expected {
        SqlError::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message")
    } else {
        SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, "incorrect binary data format")
    }
}

#[inline]
fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| wrong_length(bytes.len(), N))
}

/// Input may be surrounded by the blanks of C's `isspace`.
pub(crate) fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

pub(crate) fn trim_blanks(text: &str) -> &str {
    text.trim_matches(is_blank)
}

/// Whether the text starts with a minus, and what follows the sign.
pub(crate) fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// `write!` to a buffer, which cannot fail.
pub(crate) fn append(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    std::io::Write::write_fmt(out, text).expect("a vector takes any number of bytes");
}
