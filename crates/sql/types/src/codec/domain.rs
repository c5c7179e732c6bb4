//! Domains. Input takes the base type's modifier; the constraints are the binder's to add.

use super::Codec;
use crate::{Bump, Datum, Environment, Result, Type, Typmod};

/// The base type and its modifier.
pub(crate) struct Based(pub Type, pub Typmod);

impl Codec for Based {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        self.0.apply_typmod(self.0.parse_text(text, session, arena)?, self.1, false, arena)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        self.0.apply_typmod(self.0.parse_binary(bytes, arena)?, self.1, false, arena)
    }

    fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        self.0.write_text(value, session, out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        self.0.write_binary(value, out);
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        explicit: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        self.0.apply_typmod(value, typmod, explicit, arena)
    }
}
