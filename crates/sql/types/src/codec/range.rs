//! Range types.

#![expect(non_upper_case_globals, reason = "the table of types names codecs like types")]

use super::nested::{Input, Quoting, malformed, take_item, write_with_length};
use super::{Codec, trim_blanks};
use crate::range::bounds_from_flags;
use crate::{Bump, Datum, Environment, Range, RangeBound, Result, Type};

pub(crate) struct Ranged(pub Type);

pub(crate) const Int4Range: Ranged = Ranged(Type::Int4Range);
pub(crate) const Int8Range: Ranged = Ranged(Type::Int8Range);
pub(crate) const DateRange: Ranged = Ranged(Type::DateRange);
pub(crate) const NumRange: Ranged = Ranged(Type::NumRange);
pub(crate) const TsRange: Ranged = Ranged(Type::TsRange);
pub(crate) const TsTzRange: Ranged = Ranged(Type::TsTzRange);

const QUOTING: Quoting =
    Quoting { is_needed: |text| text.iter().any(|byte| b"()[],".contains(byte)), escape: b'"' };

impl Ranged {
    fn subtype(&self) -> Type {
        Range { ty: self.0, bounds: None }.subtype()
    }
}

impl Codec for Ranged {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let (trimmed, error) = (trim_blanks(text), |detail| malformed("range", text, detail));
        if trimmed.eq_ignore_ascii_case("empty") {
            return Ok(Range::EMPTY);
        }
        let rest = trimmed.strip_prefix(['[', '(']);
        let mut rest = rest.ok_or_else(|| error("Missing left parenthesis or bracket."))?;
        let take = |rest: &mut &str| {
            take_item(rest, &[',', ')', ']'], arena)
                .ok_or_else(|| error("Unexpected end of input."))
        };
        let lower = take(&mut rest)?;
        rest = rest.strip_prefix(',').ok_or_else(|| error("Missing comma after lower bound."))?;
        let upper = take(&mut rest)?;
        match rest {
            ")" | "]" => {}
            _ if rest.starts_with(',') => return Err(error("Too many commas.")),
            _ => return Err(error("Junk after right parenthesis or bracket.")),
        }
        let parse = |item: Option<&'a str>| {
            item.map_or(Ok(Datum::Null), |item| self.subtype().parse_text(item, session, arena))
        };
        let lower = RangeBound::lower(parse(lower)?, trimmed.starts_with('['));
        let upper = RangeBound::upper(parse(upper)?, rest == "]");
        Ok(Range::new(self.0, [lower, upper])?.to_datum(arena))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let mut input = Input(bytes);
        let bounds = bounds_from_flags(input.take(1)?[0], || input.value(self.subtype(), arena))?;
        input.finish()?;
        bounds.map_or(Ok(Range::EMPTY), |bounds| Ok(Range::new(self.0, bounds)?.to_datum(arena)))
    }

    fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        let Some([lower, upper]) = Range::read(self.0, value).bounds else {
            return out.extend_from_slice(b"empty");
        };
        out.push(if lower.is_inclusive { b'[' } else { b'(' });
        for (bound, end) in [(lower, b','), (upper, if upper.is_inclusive { b']' } else { b')' })] {
            if !bound.value.is_null() {
                QUOTING.write(self.subtype(), bound.value, session, out);
            }
            out.push(end);
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let range = Range::read(self.0, value);
        out.push(range.flags());
        range.finite_values().for_each(|value| write_with_length(self.subtype(), value, out));
    }
}
