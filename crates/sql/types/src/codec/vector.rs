//! `int2vector` and `oidvector`: arrays that count from 0, and are written with blanks between.

use super::{Arrayed, Codec, is_blank};
use crate::{Array, ArrayBuilder, Bump, Datum, Dimension, Environment, Result};
use crate::{SqlError, SqlState, Type};

/// Of elements of this type.
pub(crate) struct Vector(Type);

pub(crate) const SMALL_INTEGERS: Vector = Vector(Type::Int2);
pub(crate) const OBJECT_IDS: Vector = Vector(Type::Oid);

impl Type {
    /// The array type that has a vector type's values. Any other type stays as it is.
    #[inline]
    pub const fn vector_as_array(self) -> Type {
        match self {
            Self::Int2Vector => Self::Int2.array_or_self(),
            Self::OidVector => Self::Oid.array_or_self(),
            _ => self,
        }
    }
}

impl ArrayBuilder {
    /// An array of one dimension that counts from 0.
    pub fn finish_vector<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        self.finish_as(&[Dimension { lower: 0, ..Dimension::of_length(self.len()) }], arena)
    }
}

impl Vector {
    fn as_array(&self) -> Arrayed {
        Arrayed(self.0.array_or_self(), self.0)
    }
}

impl Codec for Vector {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        session: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let mut built = ArrayBuilder::new(self.0);
        for number in text.split(is_blank).filter(|it| !it.is_empty()) {
            built.push(self.0.parse_text(number, session, arena)?)?;
        }
        built.finish_vector(arena)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let value = self.as_array().parse_binary(bytes, arena)?;
        let array = Array::read(self.as_array().0, value);
        match array.dimensions()[..] {
            [] | [Dimension { lower: 0, .. }] if !array.has_nulls() => Ok(value),
            _ => {
                let message = format!("invalid {}vector data", self.0.name());
                Err(SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message))
            }
        }
    }

    fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
        for (position, number) in Array::read(self.as_array().0, value).iter().enumerate() {
            out.extend((position > 0).then_some(b' '));
            self.0.write_text(number, session, out);
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        self.as_array().write_binary(value, out);
    }
}
