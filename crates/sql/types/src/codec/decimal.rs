//! `numeric`.

use super::Codec;
use crate::{Bump, Datum, Environment, Numeric, Result, ShortNumeric, Typmod};

pub(crate) struct Decimal;

impl Codec for Decimal {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(match ShortNumeric::parse_text(text) {
            Some(short) => short.to_datum(arena),
            None => text.parse::<Numeric>()?.to_datum(arena),
        })
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(match ShortNumeric::parse_binary(bytes) {
            Some(short) => short.to_datum(arena),
            None => Numeric::parse_binary(bytes)?.to_datum(arena),
        })
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        let written = ShortNumeric::unpack(value.as_bytes()).and_then(|it| it.write_text(out));
        written.unwrap_or_else(|| Numeric::from_datum(value).write_text(out));
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let written = ShortNumeric::unpack(value.as_bytes()).and_then(|it| it.write_binary(out));
        written.unwrap_or_else(|| Numeric::from_datum(value).write_binary(out));
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        _: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let (precision, scale) = typmod.precision_and_scale();
        Ok(match ShortNumeric::unpack(value.as_bytes()).and_then(|it| it.fit(precision, scale)) {
            Some(short) => short.to_datum(arena),
            None => Numeric::from_datum(value).fit(precision, scale)?.to_datum(arena),
        })
    }
}
