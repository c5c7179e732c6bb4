//! `tsvector`, `tsquery` and `jsonpath`.
//!
//! | Type       | Binary form, big-endian                                                          |
//! |------------|----------------------------------------------------------------------------------|
//! | `tsvector` | the count, `u32`; for each lexeme its text, a zero, and a `u16` list of positions |
//! | `tsquery`  | the count, `u32`; each node, before its right and then its left operand          |
//! | word       | 1; its weights; whether it is a prefix; its text; a zero                         |
//! | operator   | 2; its tag; for a phrase the distance, `u16`                                     |
//! | `jsonpath` | 1; the text                                                                      |

use super::nested::{Input, bad_binary};
use super::{Codec, exactly, validate_text};
use crate::jsonpath::Path;
use crate::search::query::NOT;
use crate::search::{
    Connective, Node, Position, Query, QueryBuilder, Vector, VectorBuilder, Word, parse_query,
};
use crate::{Bump, Datum, DefaultEnvironment, Environment, Result, SqlError};

const WORD: u8 = 1;
const OPERATOR: u8 = 2;
const PATH_VERSION: u8 = 1;

impl<'a> Input<'a> {
    fn short(&mut self) -> Result<u16> {
        Ok(u16::from_be_bytes(exactly(self.take(2)?)?))
    }

    fn lexeme(&mut self) -> Result<&'a [u8]> {
        let length = memchr::memchr(0, self.0).filter(|&length| length > 0);
        let length = length.ok_or_else(|| bad_binary("invalid lexeme"))?;
        Ok(validate_text(&self.take(length + 1)?[..length])?.as_bytes())
    }

    fn query(&mut self) -> Result<QueryBuilder> {
        SqlError::check_stack()?;
        let connective = match exactly(self.take(2)?)? {
            [WORD, weights @ ..16] => {
                let is_prefix = self.take(1)? != [0];
                return QueryBuilder::word(Word { text: self.lexeme()?, weights, is_prefix });
            }
            [OPERATOR, NOT] => return Ok(self.query()?.negated()),
            [OPERATOR, tag] => Connective::from_code(tag, 0),
            _ => None,
        };
        let connective = match connective.ok_or_else(|| bad_binary("invalid tsquery node"))? {
            Connective::Phrase(_) => Connective::phrase(self.short()?.into())?,
            other => other,
        };
        let right = self.query()?;
        Ok(self.query()?.joined(connective, right))
    }
}

pub(crate) struct Lexemes;

impl Codec for Lexemes {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(VectorBuilder::parse(text)?.finish(arena)?.to_datum(arena))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let (mut input, mut builder) = (Input(bytes), VectorBuilder::default());
        for _ in 0..input.number()? as u32 {
            let (text, count) = (input.lexeme()?, input.short()?);
            let positions = (0..count).map(|_| input.short().map(Position::from_bits));
            builder.push(text, positions.collect::<Result<Vec<_>>>()?);
        }
        input.finish()?;
        Ok(builder.finish(arena)?.to_datum(arena))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        Vector::from_datum(value).write_text(out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let vector = Vector::from_datum(value);
        out.extend((vector.len() as u32).to_be_bytes());
        for lexeme in vector.iter() {
            out.extend(lexeme.text.iter().chain(&[0]));
            out.extend((lexeme.positions().len() as u16).to_be_bytes());
            out.extend(lexeme.positions().flat_map(|it| it.to_bits().to_be_bytes()));
        }
    }

    fn sort_key(&self, value: Datum<'_>) -> Vec<u8> {
        Vector::from_datum(value).sort_key()
    }
}

pub(crate) struct TextQuery;

impl Codec for TextQuery {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(parse_query(text, &mut |word| QueryBuilder::word(word))?.finish(arena).to_datum())
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let mut input = Input(bytes);
        let query = if input.number()? == 0 { QueryBuilder::default() } else { input.query()? };
        input.finish().map(|()| query.finish(arena).to_datum())
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        Query::from_datum(value).write_text(out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let query = Query::from_datum(value);
        out.extend((query.nodes().count() as u32).to_be_bytes());
        for node in query.nodes() {
            match node {
                Node::Word(word) => {
                    out.extend([WORD, word.weights, word.is_prefix.into()]);
                    out.extend(word.text.iter().chain(&[0]));
                }
                Node::Binary(connective, ..) => {
                    out.extend([OPERATOR, connective.code().0]);
                    if let Connective::Phrase(distance) = connective {
                        out.extend(distance.to_be_bytes());
                    }
                }
                _ => out.extend([OPERATOR, NOT]),
            }
        }
    }

    fn sort_key(&self, value: Datum<'_>) -> Vec<u8> {
        Query::from_datum(value).sort_key()
    }
}

pub(crate) struct PathText;

impl Codec for PathText {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Path::store(text, arena)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let mut input = Input(bytes);
        if input.take(1)? != [PATH_VERSION] {
            return Err(bad_binary("unsupported jsonpath version number"));
        }
        Path::store(validate_text(input.0)?, arena)
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        out.extend_from_slice(Path::texts(value).0);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.push(PATH_VERSION);
        self.write_text(value, &DefaultEnvironment, out);
    }

    fn sort_key(&self, value: Datum<'_>) -> Vec<u8> {
        Path::texts(value).0.to_vec()
    }
}
