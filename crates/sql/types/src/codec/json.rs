//! `json` and `jsonb`. The binary forms are the text, after a version number for `jsonb`.

use super::{Codec, validate_text, wrong_length};
use crate::json::{self, Builder, Json, Jsonb, Layout, Writer};
use crate::{Bump, Datum, DefaultEnvironment, Environment, Result, SqlError, SqlState};

const VERSION: u8 = 1;

pub(crate) struct TextualJson;

impl Codec for TextualJson {
    fn parse_text<'a>(&self, text: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        json::validate(text.as_bytes()).map(|()| Datum::text(text))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        self.parse_text(validate_text(bytes)?, &DefaultEnvironment, arena)
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        self.write_binary(value, out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }
}

pub(crate) struct ParsedJson;

impl Codec for ParsedJson {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let mut builder = Builder::default();
        Json::Text(text.as_bytes()).replay(&mut builder)?;
        Ok(builder.finish(arena).to_datum())
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        match bytes {
            [] => Err(wrong_length(0, 1)),
            [VERSION, text @ ..] => {
                self.parse_text(validate_text(text)?, &DefaultEnvironment, arena)
            }
            [other, ..] => {
                let message = format!("unsupported jsonb version number {other}");
                Err(SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message))
            }
        }
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        let mut writer = Writer::after(std::mem::take(out), Layout::SPACED);
        writer.write_binary(Jsonb::from_datum(value));
        *out = writer.into_text();
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.push(VERSION);
        self.write_text(value, &DefaultEnvironment, out);
    }
}
