//! The types that no column can have.

use super::{Codec, exactly};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState};

pub(crate) struct Void;

impl Codec for Void {
    fn parse_text<'a>(&self, _: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::VOID)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        exactly(bytes).map(|[]| Datum::VOID)
    }

    fn write_text(&self, _: Datum<'_>, _: &dyn Environment, _: &mut Vec<u8>) {}

    fn write_binary(&self, _: Datum<'_>, _: &mut Vec<u8>) {}
}

/// A polymorphic type accepts no value. An `anyarray` of a system catalog holds its text.
pub(crate) struct Pseudo;

fn no_values() -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "cannot accept a value of a polymorphic type")
}

impl Codec for Pseudo {
    fn parse_text<'a>(&self, _: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        Err(no_values())
    }

    fn parse_binary<'a>(&self, _: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Err(no_values())
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }

    fn write_binary(&self, _: Datum<'_>, _: &mut Vec<u8>) {}
}
