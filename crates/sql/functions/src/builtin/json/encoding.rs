//! SQL values as JSON.

use unlatch_types::datetime::Date;
use unlatch_types::json::{Event, Json, Sink};
use unlatch_types::{Array, Category, DateStyle, Datum, Dimension, Environment, Record, Result};
use unlatch_types::{SqlError, Timestamp, Type};

pub(super) struct Encoder<'e> {
    environment: &'e dyn Environment,
    text: Vec<u8>,
}

/// Whether its values become arrays or objects.
pub(super) fn is_structured(ty: Type) -> bool {
    ty.element().is_some() || ty.is_composite()
}

impl<'e> Encoder<'e> {
    pub fn new(environment: &'e dyn Environment) -> Self {
        Self { environment, text: Vec::new() }
    }

    pub fn value(&mut self, ty: Type, value: Datum<'_>, sink: &mut dyn Sink) -> Result<()> {
        match ty.base() {
            _ if value.is_null() => sink.push(Event::Null),
            Type::Bool => sink.push(Event::Boolean(value.as_bool())),
            Type::Json | Type::Jsonb | Type::Hstore => {
                sink.push(Event::Value(Json::read(ty, value)))
            }
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 | Type::Numeric => {
                // JSON has no NaN and no infinities.
                let text = self.text(ty, value);
                let is_finite = text.last().is_some_and(u8::is_ascii_digit);
                sink.push(if is_finite { Event::Number(text) } else { Event::String(text) })
            }
            Type::Array(_) | Type::Int2Vector | Type::OidVector => {
                let array = Array::read(ty, value);
                self.slice(array.element_type(), &array.dimensions(), &mut array.iter(), sink)
            }
            _ if ty.is_composite() => {
                SqlError::check_stack()?;
                sink.push(Event::OpenObject)?;
                for (field, value) in Record::read(ty, value).iter() {
                    sink.push(Event::Key(field.name.as_bytes()))?;
                    self.value(field.ty, value, sink)?;
                }
                sink.push(Event::Close)
            }
            _ => sink.push(Event::String(self.text(ty, value))),
        }
    }

    /// The key that a value, which is not NULL, stands for.
    pub fn key<'s>(&'s mut self, ty: Type, value: Datum<'s>) -> Result<&'s [u8]> {
        if is_structured(ty) || matches!(ty.base(), Type::Json | Type::Jsonb) {
            let message = "key value must be scalar, not array, composite, or json";
            return Err(SqlError::invalid_parameter(message));
        }
        Ok(self.text(ty, value))
    }

    fn slice(
        &mut self,
        element: Type,
        dimensions: &[Dimension],
        values: &mut dyn Iterator<Item = Datum<'_>>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        sink.push(Event::OpenArray)?;
        for _ in 0..dimensions.first().map_or(0, |outer| outer.length) {
            match &dimensions[1..] {
                [] => self.value(element, values.next().unwrap_or_default(), sink)?,
                inner => self.slice(element, inner, values, sink)?,
            }
        }
        sink.push(Event::Close)
    }

    /// The text form, but with dates in ISO 8601 whatever the style.
    fn text<'s>(&'s mut self, ty: Type, value: Datum<'s>) -> &'s [u8] {
        let out = &mut self.text;
        out.clear();
        match ty.base() {
            _ if ty.category() == Category::String => return value.as_bytes(),
            Type::Bool => return crate::builtin::conversion::spelled_out(value.as_bool()),
            Type::Date => Date(value.as_int() as i32).write(DateStyle::default(), out),
            Type::Timestamp => Timestamp(value.as_int()).write_iso(None, true, out),
            Type::TimestampTz => {
                Timestamp(value.as_int()).write_iso(Some(self.environment.time_zone()), true, out);
            }
            _ => ty.write_text(value, self.environment, out),
        }
        out
    }
}
