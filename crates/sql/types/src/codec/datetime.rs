//! `timestamp` and `timestamptz`.

use super::{Codec, exactly};
use crate::{Bump, Datum, Environment, Result, Timestamp, Typmod};

/// The two differ only in whether text is in the session's zone.
pub(crate) enum TimestampCodec {
    LocalTimestamp,
    ZonedTimestamp,
}

pub(crate) use TimestampCodec::{LocalTimestamp, ZonedTimestamp};

impl Codec for TimestampCodec {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Timestamp::parse(text, matches!(self, ZonedTimestamp), environment).map(Datum::from)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Timestamp(i64::from_be_bytes(exactly(bytes)?)).checked().map(Datum::from)
    }

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        let zone = matches!(self, ZonedTimestamp).then(|| environment.time_zone());
        Timestamp(value.as_int()).write(zone, out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&value.as_int().to_be_bytes());
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        _: bool,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(Timestamp(value.as_int()).rounded(typmod.0).into())
    }
}
