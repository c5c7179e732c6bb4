//! Enum types, whose wire forms are both the label.

use super::{Codec, validate_text};
use crate::enumeration::text_of;
use crate::{Bump, Datum, Environment, Labels, Result, Type};

pub(crate) struct Enumerated(pub Type, pub &'static Labels);

impl Codec for Enumerated {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        self.0.usable_label(self.1.parse(self.0, text)?, session)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        self.1.parse(self.0, validate_text(bytes)?)
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        self.write_binary(value, out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(text_of(self.0, value.as_bytes()).as_bytes());
    }
}
