//! Converts the text within values, in their wire forms, to or from a client's encoding.

use super::nested::{Input, bad_binary};
use crate::{Bump, Category, Encoding, Names, Oid, Result, Type};

#[derive(Clone, Copy)]
pub enum Conversion<'a> {
    FromClient(Encoding),
    /// An anonymous record names the types of its fields by OID.
    ToClient(Encoding, &'a dyn Names),
}

impl Conversion<'_> {
    pub fn value<'a>(
        self,
        ty: Type,
        is_binary: bool,
        bytes: &[u8],
        arena: &'a Bump,
    ) -> Result<&'a [u8]> {
        let mut converter = Converter { conversion: self, out: Vec::new() };
        converter.value(if is_binary { ty } else { Type::Text }, Input(bytes))?;
        Ok(arena.alloc_slice_copy(&converter.out))
    }

    /// Converts the end of `out` from `start` on, where each value follows its length. Those in
    /// text format have `text` for a type.
    pub fn row(
        self,
        mut types: impl Iterator<Item = Type>,
        out: &mut Vec<u8>,
        start: usize,
    ) -> Result<()> {
        if out[start..].is_ascii() {
            return Ok(());
        }
        let row = out.split_off(start);
        let mut input = Input(&row);
        let mut converter = Converter { conversion: self, out: std::mem::take(out) };
        let outcome = types.try_for_each(|ty| converter.nested(Some(ty), &mut input));
        *out = converter.out;
        outcome
    }
}

struct Converter<'a> {
    conversion: Conversion<'a>,
    out: Vec<u8>,
}

impl Converter<'_> {
    fn text(&mut self, text: &[u8]) -> Result<()> {
        match self.conversion {
            Conversion::FromClient(encoding) => self.out.extend(encoding.decode(text)?.as_bytes()),
            Conversion::ToClient(encoding, _) => self.out.extend(&*encoding.encode(text)?),
        }
        Ok(())
    }

    /// Passes on bytes that are no text, and gives the last four of them as a number.
    fn keep(&mut self, count: usize, input: &mut Input<'_>) -> Result<u32> {
        let bytes = input.take(count)?;
        self.out.extend(bytes);
        Ok(bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    /// Passes on the OID before a value. What a client states there is never followed.
    fn stated_type(&mut self, input: &mut Input<'_>) -> Result<Option<Type>> {
        let oid = Oid(self.keep(4, input)?);
        Ok(match self.conversion {
            Conversion::FromClient(_) => None,
            Conversion::ToClient(_, names) => names.type_with_oid(oid),
        })
    }

    fn nested(&mut self, ty: Option<Type>, input: &mut Input<'_>) -> Result<()> {
        let length = self.keep(4, input)?;
        if length != u32::MAX {
            let start = self.out.len();
            self.value(ty.unwrap_or(Type::Bytea), Input(input.take(length as usize)?))?;
            let length = (self.out.len() - start) as u32;
            self.out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }

    fn nested_to_the_end(&mut self, ty: Option<Type>, input: &mut Input<'_>) -> Result<()> {
        while !input.0.is_empty() {
            self.nested(ty, input)?;
        }
        Ok(())
    }

    fn lexeme(&mut self, input: &mut Input<'_>) -> Result<()> {
        let length = memchr::memchr(0, input.0).ok_or_else(|| bad_binary("invalid lexeme"))?;
        self.text(input.take(length)?)?;
        self.keep(1, input).map(drop)
    }

    fn value(&mut self, ty: Type, mut whole: Input<'_>) -> Result<()> {
        let (ty, input) = (ty.base(), &mut whole);
        match ty {
            // The byte that gives the version of `jsonb` and `jsonpath` is ASCII.
            Type::Json | Type::Jsonb | Type::Jsonpath | Type::Refcursor | Type::Unknown => {
                return self.text(input.0);
            }
            _ if matches!(ty.category(), Category::String | Category::Enum) => {
                return self.text(input.0);
            }
            Type::Hstore => {
                self.keep(4, input)?;
                self.nested_to_the_end(Some(Type::Text), input)?;
            }
            Type::TsVector => {
                for _ in 0..self.keep(4, input)? {
                    self.lexeme(input)?;
                    let positions = self.keep(2, input)?;
                    self.keep(2 * positions as usize, input)?;
                }
            }
            Type::TsQuery => {
                for _ in 0..self.keep(4, input)? {
                    match self.keep(2, input)? {
                        0x100..0x200 => self.keep(1, input).and_then(|_| self.lexeme(input))?,
                        0x204 => drop(self.keep(2, input)?),
                        _ => {}
                    }
                }
            }
            Type::Array(_) | Type::AnyArray => {
                let rank = self.keep(4, input)?;
                self.keep(4, input)?;
                let stated = self.stated_type(input)?;
                self.keep(8 * rank as usize, input)?;
                self.nested_to_the_end(ty.element().or(stated), input)?;
            }
            _ if ty.is_composite() => {
                let mut fields = ty.fields().into_iter().flat_map(|fields| fields.iter());
                for _ in 0..self.keep(4, input)? {
                    let stated = self.stated_type(input)?;
                    self.nested(fields.next().map(|(_, field)| field.ty).or(stated), input)?;
                }
            }
            _ if let Some(range) = ty.range() => {
                self.keep(4, input)?;
                self.nested_to_the_end(Some(range), input)?;
            }
            _ if let Some(subtype) = ty.subtype() => {
                self.keep(1, input)?;
                self.nested_to_the_end(Some(subtype), input)?;
            }
            _ => {}
        }
        self.out.extend(whole.0);
        Ok(())
    }
}
