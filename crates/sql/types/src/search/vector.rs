//! `tsvector`: distinct lexemes in byte order, each with its positions.
//!
//! | Part      | Content, little-endian                                                        |
//! |-----------|-------------------------------------------------------------------------------|
//! | entry     | the lexeme's length, `u16`; the lexeme; each position's weight << 14 + place, `u16` |
//! | directory | after all entries: where each ends, `u32`; their count, `u32`                 |

use super::{MAX_BYTES, check_length, syntax_error, take_lexeme, take_number, write_lexeme};
use crate::codec::{is_blank, write_integer};
use crate::{Bump, Datum, Result, SqlError, SqlState};
use std::borrow::Cow;
use std::ops::Range;

const PLACE_BITS: u32 = 14;
const MAX_POSITIONS: usize = 256;

/// From 0 for D to 3 for A.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight(pub u8);

impl Weight {
    pub fn of_letter(letter: u8) -> Option<Self> {
        b"DCBA".iter().position(|&it| it == letter.to_ascii_uppercase()).map(|at| Self(at as u8))
    }

    pub fn letter(self) -> u8 {
        b'D' - self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub place: u16,
    pub weight: Weight,
}

impl Position {
    pub const LAST: u16 = (1 << PLACE_BITS) - 1;

    /// All places beyond the last are the last.
    pub fn new(place: u32, weight: Weight) -> Self {
        Self { place: place.min(Self::LAST.into()) as u16, weight }
    }

    pub(crate) fn from_bits(bits: u16) -> Self {
        Self { place: bits & Self::LAST, weight: Weight((bits >> PLACE_BITS) as u8) }
    }

    pub(crate) fn to_bits(self) -> u16 {
        u16::from(self.weight.0) << PLACE_BITS | self.place
    }
}

#[derive(Clone, Copy)]
pub struct Lexeme<'a> {
    pub text: &'a [u8],
    positions: &'a [[u8; 2]],
}

impl<'a> Lexeme<'a> {
    /// Ascending. A stripped lexeme has none.
    pub fn positions(self) -> impl ExactSizeIterator<Item = Position> + Clone + use<'a> {
        self.positions.iter().map(|&bits| Position::from_bits(u16::from_le_bytes(bits)))
    }

    pub fn is_stripped(self) -> bool {
        self.positions.is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct Vector<'a> {
    entries: &'a [u8],
    ends: &'a [[u8; 4]],
}

impl<'a> Vector<'a> {
    pub fn from_datum(datum: Datum<'a>) -> Self {
        let (rest, count) = datum.as_bytes().split_last_chunk().unwrap_or((&[], &[0; 4]));
        let (entries, ends) = rest.split_at(rest.len() - 4 * u32::from_le_bytes(*count) as usize);
        Self { entries, ends: ends.as_chunks().0 }
    }

    pub fn to_datum<'b>(self, arena: &'b Bump) -> Datum<'b> {
        let parts = [self.entries, self.ends.as_flattened(), &(self.len() as u32).to_le_bytes()];
        Datum::Bytes(arena.alloc_slice_copy(&parts.concat()))
    }

    pub fn len(self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(self, index: usize) -> Lexeme<'a> {
        let end = |index: usize| u32::from_le_bytes(self.ends[index]) as usize;
        let entry = &self.entries[index.checked_sub(1).map_or(0, end)..end(index)];
        let (text, positions) =
            entry[2..].split_at(u16::from_le_bytes([entry[0], entry[1]]).into());
        Lexeme { text, positions: positions.as_chunks().0 }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Lexeme<'a>> + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// The lexemes that are this text, or that start with it.
    pub fn find(self, text: &[u8], is_prefix: bool) -> impl Iterator<Item = Lexeme<'a>> + Clone {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = (low + high) / 2;
            if self.get(middle).text < text { low = middle + 1 } else { high = middle }
        }
        let following = (low..self.len()).map(move |index| self.get(index));
        following.take_while(
            move |it| if is_prefix { it.text.starts_with(text) } else { it.text == text },
        )
    }

    pub(crate) fn write_text(self, out: &mut Vec<u8>) {
        for (index, lexeme) in self.iter().enumerate() {
            out.extend((index > 0).then_some(b' '));
            write_lexeme(lexeme.text, out);
            for (index, Position { place, weight }) in lexeme.positions().enumerate() {
                out.push(if index == 0 { b':' } else { b',' });
                write_integer(place, out);
                out.extend((weight.0 > 0).then(|| weight.letter()));
            }
        }
    }

    /// PostgreSQL orders vectors by the size that they have there, first of all.
    pub(crate) fn sort_key(self) -> Vec<u8> {
        let (mut key, mut size) = (vec![0; 4], 0);
        key.extend((self.len() as u32).to_be_bytes());
        for lexeme in self.iter() {
            size += lexeme.text.len();
            if !lexeme.is_stripped() {
                size = size.next_multiple_of(2) + 2 + 2 * lexeme.positions.len();
            }
            key.push(lexeme.is_stripped().into());
            key.extend(lexeme.text.iter().chain(&[0]));
            key.extend((!(lexeme.positions.len() as u16)).to_be_bytes());
            key.extend(
                lexeme.positions().flat_map(|it| (!it.to_bits().rotate_left(2)).to_be_bytes()),
            );
        }
        key[..4].copy_from_slice(&((size + 4 * self.len()) as u32).to_be_bytes());
        key
    }
}

/// Takes lexemes and positions in any order, and with repetitions.
#[derive(Default)]
pub struct VectorBuilder<'t> {
    lexemes: Vec<(Cow<'t, [u8]>, Range<usize>)>,
    positions: Vec<Position>,
}

impl<'t> VectorBuilder<'t> {
    pub fn push(
        &mut self,
        text: impl Into<Cow<'t, [u8]>>,
        positions: impl IntoIterator<Item = Position>,
    ) {
        let start = self.positions.len();
        self.positions.extend(positions);
        self.lexemes.push((text.into(), start..self.positions.len()));
    }

    pub fn finish<'a>(mut self, arena: &'a Bump) -> Result<Vector<'a>> {
        self.lexemes.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let (mut entries, mut ends, mut positions) =
            (Vec::new(), Vec::new(), Vec::<Position>::new());
        for same in self.lexemes.chunk_by(|one, other| one.0 == other.0) {
            let text = &*same[0].0;
            check_length(text)?;
            positions.clear();
            positions.extend(same.iter().flat_map(|(_, range)| &self.positions[range.clone()]));
            positions.sort_unstable_by_key(|it| (it.place, std::cmp::Reverse(it.weight)));
            positions.dedup_by_key(|it| it.place);
            entries.extend((text.len() as u16).to_le_bytes().iter().chain(text));
            entries.extend(
                positions.iter().take(MAX_POSITIONS).flat_map(|it| it.to_bits().to_le_bytes()),
            );
            ends.push((entries.len() as u32).to_le_bytes());
        }
        if entries.len() > MAX_BYTES {
            let message = format!(
                "string is too long for tsvector ({} bytes, max {MAX_BYTES} bytes)",
                entries.len()
            );
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        Ok(Vector {
            entries: arena.alloc_slice_copy(&entries),
            ends: arena.alloc_slice_copy(&ends),
        })
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (mut builder, mut rest) = (Self::default(), text.trim_start_matches(is_blank));
        while !rest.is_empty() {
            crate::SqlError::check_memory()?;
            let entry =
                take_lexeme(&mut rest, "").and_then(|it| Some((it, take_positions(&mut rest)?)));
            let (lexeme, positions) = entry.ok_or_else(|| syntax_error("tsvector", text))?;
            builder.push(lexeme.into_bytes(), positions);
            rest = rest.trim_start_matches(is_blank);
        }
        Ok(builder)
    }
}

fn take_positions(rest: &mut &str) -> Option<Vec<Position>> {
    let mut positions = Vec::new();
    while let Some(after) = rest.strip_prefix(if positions.is_empty() { ':' } else { ',' }) {
        *rest = after;
        let (place, mut weight) = (take_number(rest).filter(|&place| place > 0)?, Weight(0));
        while let Some(byte) = rest.bytes().next().filter(|&it| it != b',' && !is_blank(it.into()))
        {
            match byte {
                b'0'..=b'9' => {}
                _ if weight.0 > 0 => return None,
                b'*' => weight = Weight(3),
                _ => weight = Weight::of_letter(byte)?,
            }
            *rest = &rest[1..];
        }
        positions.push(Position::new(place, weight));
    }
    Some(positions)
}
