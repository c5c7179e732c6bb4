//! Array types.

use super::nested::{Input, Quoting, bad_binary, malformed, write_with_length};
use super::{Codec, append, is_blank};
use crate::array::{MAX_DIMENSIONS, too_many_dimensions, too_many_elements};
use crate::{Array, ArrayBuilder, Bump, Datum, Dimension, Dimensions, Environment, Result};
use crate::{SqlError, SqlState, Type, Typmod};

/// The type of the array, and that of its elements.
pub(crate) struct Arrayed(pub Type, pub Type);

const QUOTING: Quoting = Quoting {
    is_needed: |text| {
        text.eq_ignore_ascii_case(b"null") || text.iter().any(|byte| b"{},".contains(byte))
    },
    escape: b'\\',
};

impl Codec for Arrayed {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let mut literal = Literal {
            text,
            rest: text,
            lengths: [None; MAX_DIMENSIONS],
            rank: None,
            built: ArrayBuilder::new(self.1),
            element: self.1,
            session,
            arena,
        };
        let stated = literal.bounds()?;
        if !literal.skip('{') {
            return Err(
                literal.error("Array value must start with \"{\" or dimension information.")
            );
        }
        literal.level(0)?;
        if literal.peek().is_some() {
            return Err(literal.error("Junk after closing right brace."));
        }
        let lengths = literal.lengths.iter().map_while(|&length| length);
        let found: Dimensions = lengths.map(Dimension::of_length).collect();
        if stated.is_empty() {
            return literal.built.finish_as(&found, arena);
        }
        if !stated.iter().map(|each| each.length).eq(found.iter().map(|each| each.length)) {
            return Err(literal.error("Specified array dimensions do not match array contents."));
        }
        literal.built.finish_as(&stated, arena)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let mut input = Input(bytes);
        let rank = match input.number()? {
            rank @ ..0 => return Err(bad_binary(format!("invalid number of dimensions: {rank}"))),
            rank if rank as usize > MAX_DIMENSIONS => return Err(too_many_dimensions()),
            rank => rank,
        };
        if !matches!(input.number()?, 0 | 1) {
            return Err(bad_binary("invalid array flags"));
        }
        input.expect_type(self.1)?;
        let dimension = |_| Ok(Dimension { length: input.number()?, lower: input.number()? });
        let dimensions = (0..rank).map(dimension).collect::<Result<Dimensions>>()?;
        let mut built = ArrayBuilder::new(self.1);
        for _ in 0..Dimension::count(&dimensions)? {
            built.push(input.value(self.1, arena)?)?;
        }
        input.finish()?;
        built.finish_as(&dimensions, arena)
    }

    fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        let array = Array::read(self.0, value);
        let dimensions = array.dimensions();
        if dimensions.iter().any(|dimension| dimension.lower != 1) {
            for dimension in &dimensions {
                append(out, format_args!("[{}:{}]", dimension.lower, dimension.upper()));
            }
            out.push(b'=');
        }
        let mut write_next = {
            let mut elements = array.iter();
            move |out: &mut Vec<u8>| match elements.next().unwrap_or_default() {
                Datum::Null => out.extend_from_slice(b"NULL"),
                value => QUOTING.write(self.1, value, session, out),
            }
        };
        write_level(&dimensions, &mut write_next, out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let array = Array::read(self.0, value);
        let dimensions = array.dimensions();
        let header = [dimensions.len() as i32, array.has_nulls().into(), self.1.oid().0 as i32];
        let bounds = dimensions.iter().flat_map(|dimension| [dimension.length, dimension.lower]);
        out.extend(header.into_iter().chain(bounds).flat_map(i32::to_be_bytes));
        array.iter().for_each(|value| write_with_length(self.1, value, out));
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        explicit: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let fit = |element| self.1.apply_typmod(element, typmod, explicit, arena);
        Array::read(self.0, value).map(self.1, arena, fit)
    }
}

fn write_level(dimensions: &[Dimension], element: &mut dyn FnMut(&mut Vec<u8>), out: &mut Vec<u8>) {
    out.push(b'{');
    for position in 0..dimensions.first().map_or(0, |dimension| dimension.length) {
        out.extend((position > 0).then_some(b','));
        match &dimensions[1..] {
            [] => element(out),
            inner => write_level(inner, element, out),
        }
    }
    out.push(b'}');
}

/// The state of reading the text form.
struct Literal<'a, 's> {
    text: &'a str,
    rest: &'a str,
    /// How many items each level of braces holds, once one such level has ended.
    lengths: [Option<usize>; MAX_DIMENSIONS],
    /// Inside how many braces the elements are, once one has been met.
    rank: Option<usize>,
    built: ArrayBuilder,
    element: Type,
    session: &'s dyn Environment,
    arena: &'a Bump,
}

impl<'a> Literal<'a, '_> {
    fn error(&self, detail: &str) -> SqlError {
        malformed("array", self.text, detail)
    }

    fn unexpected(&self) -> SqlError {
        match self.rest.chars().next() {
            Some(found @ ('{' | '}' | ',')) => {
                self.error(&format!("Unexpected \"{found}\" character."))
            }
            Some(_) => self.error("Incorrectly quoted array element."),
            None => self.error("Unexpected end of input."),
        }
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches(is_blank);
        self.rest.chars().next()
    }

    fn skip(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.skip_adjacent(wanted)
    }

    fn skip_adjacent(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).inspect(|rest| self.rest = rest).is_some()
    }

    /// Reads `[1:2][3]=`, if it is there.
    fn bounds(&mut self) -> Result<Dimensions> {
        let mut dimensions = Dimensions::new();
        while self.skip('[') {
            if dimensions.len() == MAX_DIMENSIONS {
                return Err(too_many_dimensions());
            }
            let first = self.bound()?;
            let (lower, upper) =
                if self.skip_adjacent(':') { (first, self.bound()?) } else { (1, first) };
            if !self.skip_adjacent(']') {
                return Err(self.error("Missing \"]\" after array dimensions."));
            }
            if upper < lower {
                let message = "upper bound cannot be less than lower bound";
                return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message));
            }
            let length = upper.checked_add(1).and_then(|end| end.checked_sub(lower));
            dimensions.push(Dimension { length: length.ok_or_else(too_many_elements)?, lower });
        }
        if !dimensions.is_empty() && !self.skip('=') {
            return Err(self.error("Missing \"=\" after array dimensions."));
        }
        Ok(dimensions)
    }

    fn bound(&mut self) -> Result<i32> {
        let digits = super::split_sign(self.rest).1;
        let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if after.len() == digits.len() {
            return Err(self.error("Missing array dimension value."));
        }
        let number = &self.rest[..self.rest.len() - after.len()];
        self.rest = after;
        let message = "array bound is out of integer range";
        number.parse().map_err(|_| SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
    }

    /// Reads from after an opening brace to after its closing one.
    fn level(&mut self, depth: usize) -> Result<()> {
        if depth == MAX_DIMENSIONS {
            return Err(too_many_dimensions());
        }
        let (mut count, mut is_regular) = (0, true);
        while is_regular && !self.skip('}') {
            if count > 0 && !self.skip(',') {
                return Err(self.unexpected());
            }
            if self.skip('{') {
                self.level(depth + 1)?;
                is_regular = self.rank.is_none_or(|rank| rank > depth + 1);
            } else {
                let value = self.item()?;
                self.built.push(value)?;
                is_regular = *self.rank.get_or_insert(depth + 1) == depth + 1
                    && self.lengths.get(depth + 1).is_none_or(Option::is_none);
            }
            count += 1;
        }
        if is_regular && *self.lengths[depth].get_or_insert(count) == count {
            return Ok(());
        }
        Err(self.error("Multidimensional arrays must have sub-arrays with matching dimensions."))
    }

    fn item(&mut self) -> Result<Datum<'a>> {
        let is_quoted = self.skip('"');
        let ends: &[char] = if is_quoted { &['"', '\\'] } else { &['"', '\\', '{', '}', ','] };
        let mut unescaped = bumpalo::collections::String::new_in(self.arena);
        let mut last = loop {
            let (part, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
            self.rest = rest;
            let mut escaped = rest.chars();
            let (Some('\\'), Some(character)) = (escaped.next(), escaped.next()) else {
                break part;
            };
            unescaped.push_str(part);
            unescaped.push(character);
            self.rest = escaped.as_str();
        };
        if is_quoted && !self.skip_adjacent('"') || !matches!(self.peek(), Some(',' | '}')) {
            return Err(self.unexpected());
        }
        if !is_quoted {
            last = last.trim_end_matches(is_blank);
        }
        let text = match last {
            _ if !unescaped.is_empty() => {
                unescaped.push_str(last);
                unescaped.into_bump_str()
            }
            _ if is_quoted => last,
            "" => return Err(self.unexpected()),
            _ if last.eq_ignore_ascii_case("null") => return Ok(Datum::Null),
            _ => last,
        };
        self.element.parse_text(text, self.session, self.arena)
    }
}
