//! Multirange types.

#![expect(non_upper_case_globals, reason = "the table of types names codecs like types")]

use super::nested::{Input, malformed, write_with_length};
use super::{Codec, trim_blanks};
use crate::{Array, Bump, Datum, Environment, Multirange, Range, Result, Type};

/// With the type of its ranges.
pub(crate) struct Multiranged(pub Type);

pub(crate) const Int4Ranges: Multiranged = Multiranged(Type::Int4Range);
pub(crate) const Int8Ranges: Multiranged = Multiranged(Type::Int8Range);
pub(crate) const DateRanges: Multiranged = Multiranged(Type::DateRange);
pub(crate) const NumRanges: Multiranged = Multiranged(Type::NumRange);
pub(crate) const TsRanges: Multiranged = Multiranged(Type::TsRange);
pub(crate) const TsTzRanges: Multiranged = Multiranged(Type::TsTzRange);

impl Multiranged {
    fn ranges<'a>(&self, value: Datum<'a>) -> impl ExactSizeIterator<Item = Datum<'a>> {
        Array::read(self.0.array_or_self(), value).iter()
    }

    fn union<'a>(&self, ranges: Vec<Datum<'a>>, arena: &'a Bump) -> Result<Datum<'a>> {
        let spans = ranges.into_iter().filter_map(|range| Range::read(self.0, range).bounds);
        Multirange::new(self.0, spans.collect()).to_datum(arena)
    }
}

/// How many bytes the range takes that starts the text.
fn range_length(text: &str) -> Option<usize> {
    if !text.starts_with(['[', '(']) {
        return text.get(..5).filter(|word| word.eq_ignore_ascii_case("empty")).map(str::len);
    }
    let (mut bytes, mut is_quoted) = (text.bytes().enumerate(), false);
    loop {
        match bytes.next()? {
            (_, b'\\') => _ = bytes.next(),
            (_, b'"') => is_quoted = !is_quoted,
            (at, b']' | b')') if !is_quoted => return Some(at + 1),
            _ => {}
        }
    }
}

impl Codec for Multiranged {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let error = |detail| malformed("multirange", text, detail);
        let rest =
            trim_blanks(text).strip_prefix('{').ok_or_else(|| error("Missing left brace."))?;
        let (mut rest, mut ranges) = (trim_blanks(rest), Vec::new());
        while rest != "}" {
            if !ranges.is_empty() {
                let next = rest
                    .strip_prefix(',')
                    .ok_or_else(|| error("Expected comma or end of multirange."))?;
                rest = trim_blanks(next);
            }
            let (range, after) =
                rest.split_at(range_length(rest).ok_or_else(|| error("Expected range start."))?);
            ranges.push(self.0.parse_text(range, session, arena)?);
            rest = trim_blanks(after);
        }
        self.union(ranges, arena)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let (mut input, mut ranges) = (Input(bytes), Vec::new());
        for _ in 0..u32::from_be_bytes(super::exactly(input.take(4)?)?) {
            let range = input.value(self.0, arena)?;
            ranges.push(if range.is_null() { Err(super::wrong_length(0, 1)) } else { Ok(range) }?);
        }
        input.finish()?;
        self.union(ranges, arena)
    }

    fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        out.push(b'{');
        for (position, range) in self.ranges(value).enumerate() {
            out.extend((position > 0).then_some(b','));
            self.0.write_text(range, session, out);
        }
        out.push(b'}');
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend((self.ranges(value).len() as u32).to_be_bytes());
        self.ranges(value).for_each(|range| write_with_length(self.0, range, out));
    }
}
