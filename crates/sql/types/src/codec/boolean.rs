//! `boolean`.

use super::{Codec, exactly, invalid_syntax, trim_blanks};
use crate::{Bump, Datum, Environment, Result, Type};

/// Any unambiguous prefix of true, false, yes, no, on and off, in any case; or 1 or 0.
pub fn parse_bool(text: &str) -> Option<bool> {
    const WORDS: [(&str, bool); 8] = [
        ("true", true),
        ("false", false),
        ("yes", true),
        ("no", false),
        ("on", true),
        ("off", false),
        ("1", true),
        ("0", false),
    ];
    let mut meanings = WORDS.iter().filter(|(word, _)| {
        word.get(..text.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(text))
    });
    let &(_, meaning) = meanings.next()?;
    meanings.next().is_none().then_some(meaning)
}

pub(crate) struct Boolean;

impl Codec for Boolean {
    fn parse_text<'a>(&self, text: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        let value = parse_bool(trim_blanks(text));
        value.map(Datum::Bool).ok_or_else(|| invalid_syntax(Type::Bool, text))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::Bool(exactly(bytes)? != [0]))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        out.push(if value.as_bool() { b't' } else { b'f' });
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.push(value.as_bool().into());
    }
}
