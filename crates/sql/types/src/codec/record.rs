//! Composite types, and `record`.

use super::nested::{Input, Quoting, malformed, take_item, write_with_length};
use super::{Codec, trim_blanks};
use crate::{Bump, Datum, Environment, Record, Result, Shape, SqlError, SqlState, Type};

pub(crate) struct Composite(pub Type);

#[expect(non_upper_case_globals, reason = "the table of types names codecs like types")]
pub(crate) const AnonymousRecord: Composite = Composite(Type::Record);

const QUOTING: Quoting =
    Quoting { is_needed: |text| memchr::memchr3(b'(', b')', b',', text).is_some(), escape: b'"' };

impl Composite {
    fn input_shape(&self) -> Result<Shape> {
        let message = "input of anonymous composite types is not implemented";
        Shape::named(self.0).ok_or_else(|| SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
    }
}

impl Codec for Composite {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let (shape, error) = (self.input_shape()?, |detail| malformed("record", text, detail));
        let mut rest = text.trim_start_matches(super::is_blank);
        rest = rest.strip_prefix('(').ok_or_else(|| error("Missing left parenthesis."))?;
        let mut values = Vec::new();
        for (_, field) in shape.fields().iter() {
            if !values.is_empty() {
                rest = rest.strip_prefix(',').ok_or_else(|| error("Too few columns."))?;
            }
            let item = take_item(&mut rest, &[',', ')'], arena);
            let value = match item.ok_or_else(|| error("Unexpected end of input."))? {
                Some(item) => field.ty.parse_text(item, session, arena)?,
                None => Datum::Null,
            };
            values.push(field.ty.apply_typmod(value, field.typmod, false, arena)?);
        }
        match trim_blanks(rest.strip_prefix(')').ok_or_else(|| error("Too many columns."))?) {
            "" => shape.build(&values, arena),
            _ => Err(error("Junk after right parenthesis.")),
        }
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let (shape, mut input) = (self.input_shape()?, Input(bytes));
        let (stated, count) = (input.number()?, shape.fields().count());
        if stated as usize != count {
            let message = format!("wrong number of columns: {stated}, expected {count}");
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let mut values = Vec::with_capacity(count);
        for (_, field) in shape.fields().iter() {
            input.expect_type(field.ty)?;
            let value = input.value(field.ty, arena)?;
            values.push(field.ty.apply_typmod(value, field.typmod, false, arena)?);
        }
        input.finish()?;
        shape.build(&values, arena)
    }

    fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        out.push(b'(');
        for (position, (field, value)) in Record::read(self.0, value).iter().enumerate() {
            out.extend((position > 0).then_some(b','));
            if !value.is_null() {
                QUOTING.write(field.ty, value, session, out);
            }
        }
        out.push(b')');
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let record = Record::read(self.0, value);
        out.extend((record.shape().fields().count() as u32).to_be_bytes());
        for (field, value) in record.iter() {
            out.extend(field.ty.oid().0.to_be_bytes());
            write_with_length(field.ty, value, out);
        }
    }
}
