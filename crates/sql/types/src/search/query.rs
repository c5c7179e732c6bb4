//! `tsquery`: a tree of words and connectives.
//!
//! A node follows its operands and ends in a tag, so every subtree is a query as it stands, and
//! adding to the right of a long chain moves nothing. An empty query has no bytes.
//!
//! | Tag | Node            | Before the tag, little-endian                                       |
//! |-----|-----------------|---------------------------------------------------------------------|
//! | 0   | word            | its text; a bit for each weight; whether it is a prefix             |
//! | 1   | not             | the operand                                                         |
//! | 2-4 | and, or, phrase | both operands; the length of the right, `u32`; the distance, `u16`  |

use super::{Weight, check_length};
use crate::{Bump, Datum, Result, SqlError};

pub const MAX_DISTANCE: u16 = 1 << 14;
const WORD: u8 = 0;
pub(crate) const NOT: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
    /// The right operand starts so many places after the left one ends.
    Phrase(u16),
}

impl Connective {
    pub fn phrase(distance: i64) -> Result<Self> {
        let distance = u16::try_from(distance).ok().filter(|&it| it <= MAX_DISTANCE);
        distance.map(Self::Phrase).ok_or_else(|| {
            SqlError::invalid_parameter(format!(
                "distance in phrase operator must be an integer value between zero and {MAX_DISTANCE} inclusive"
            ))
        })
    }

    /// Its tag, which the binary form has too, and its distance.
    pub(crate) fn code(self) -> (u8, u16) {
        match self {
            Self::And => (2, 0),
            Self::Or => (3, 0),
            Self::Phrase(distance) => (4, distance),
        }
    }

    pub(crate) fn from_code(tag: u8, distance: u16) -> Option<Self> {
        [Self::And, Self::Or, Self::Phrase(distance)].into_iter().find(|it| it.code().0 == tag)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word<'a> {
    pub text: &'a [u8],
    /// Bit `n` stands for the weight `n`. None stands for all.
    pub weights: u8,
    pub is_prefix: bool,
}

impl Word<'_> {
    pub fn accepts(self, weight: Weight) -> bool {
        self.weights == 0 || self.weights >> weight.0 & 1 == 1
    }
}

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Empty,
    Word(Word<'a>),
    Not(Query<'a>),
    Binary(Connective, Query<'a>, Query<'a>),
}

#[derive(Clone, Copy)]
pub struct Query<'a>(&'a [u8]);

impl<'a> Query<'a> {
    pub fn from_datum(datum: Datum<'a>) -> Self {
        Self(datum.as_bytes())
    }

    pub fn to_datum(self) -> Datum<'a> {
        Datum::Bytes(self.0)
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn root(self) -> Node<'a> {
        match *self.0 {
            [ref text @ .., weights, prefix, WORD] => {
                Node::Word(Word { text, weights, is_prefix: prefix != 0 })
            }
            [ref operand @ .., NOT] => Node::Not(Self(operand)),
            [ref both @ .., a, b, c, d, low, high, tag] => {
                let (left, right) =
                    both.split_at(both.len() - u32::from_le_bytes([a, b, c, d]) as usize);
                let connective = Connective::from_code(tag, u16::from_le_bytes([low, high]));
                connective.map_or(Node::Empty, |it| Node::Binary(it, Self(left), Self(right)))
            }
            _ => Node::Empty,
        }
    }

    /// Each node before its operands, and the right operand before the left.
    pub fn nodes(self) -> impl Iterator<Item = Node<'a>> {
        let mut unvisited = vec![self];
        std::iter::from_fn(move || {
            let node = unvisited.pop()?.root();
            match node {
                Node::Empty => return None,
                Node::Word(_) => {}
                Node::Not(operand) => unvisited.push(operand),
                Node::Binary(_, left, right) => unvisited.extend([left, right]),
            }
            Some(node)
        })
    }

    pub fn words(self) -> impl Iterator<Item = Word<'a>> {
        self.nodes().filter_map(|node| if let Node::Word(word) = node { Some(word) } else { None })
    }

    /// Orders queries as PostgreSQL does: by size, and then by shape.
    pub(crate) fn sort_key(self) -> Vec<u8> {
        let bytes: usize = self.words().map(|word| word.text.len() + 1).sum();
        let sizes = [self.nodes().count(), bytes].map(|size| (size as u32).to_be_bytes());
        [sizes.as_flattened(), &self.shape_key()].concat()
    }

    /// Equal for queries that differ only in weights and prefix marks.
    pub fn shape_key(self) -> Vec<u8> {
        let (mut key, mut distances) = (Vec::new(), Vec::new());
        for node in self.nodes() {
            match node {
                Node::Word(Word { text, .. }) => {
                    key.push(u8::MAX);
                    key.extend((checksum(text) ^ i32::MAX as u32).to_be_bytes());
                    key.extend(text.iter().chain(&[0]));
                }
                Node::Binary(connective, ..) => {
                    key.push(!connective.code().0);
                    distances.push(!connective.code().1);
                }
                _ => key.push(!NOT),
            }
        }
        key.extend(distances.into_iter().rev().flat_map(u16::to_be_bytes));
        key
    }
}

/// PostgreSQL's old CRC-32, which reads a reflected table without reflecting. It decides the order
/// of words.
fn checksum(bytes: &[u8]) -> u32 {
    let table = |index: u32| (0..8).fold(index, |it, _| it >> 1 ^ ((it & 1) * 0xEDB8_8320));
    !bytes.iter().fold(u32::MAX, |sum, &byte| table(sum >> 24 ^ u32::from(byte)) ^ sum << 8)
}

/// A query being made. An empty one stands for a stop word: it drops out of whatever it is joined
/// to, but still takes its place in a phrase.
#[derive(Clone, Default)]
pub struct QueryBuilder {
    bytes: Vec<u8>,
    /// The places that dropped words took on either side.
    gaps: (u16, u16),
}

impl From<Query<'_>> for QueryBuilder {
    fn from(query: Query<'_>) -> Self {
        Self { bytes: query.0.to_vec(), gaps: (0, 0) }
    }
}

impl QueryBuilder {
    pub fn word(word: Word<'_>) -> Result<Self> {
        check_length(word.text)?;
        Ok(Self {
            bytes: [word.text, &[word.weights, word.is_prefix.into(), WORD]].concat(),
            gaps: (0, 0),
        })
    }

    pub fn as_query(&self) -> Query<'_> {
        Query(&self.bytes)
    }

    pub fn finish<'a>(&self, arena: &'a Bump) -> Query<'a> {
        Query(arena.alloc_slice_copy(&self.bytes))
    }

    pub fn negated(mut self) -> Self {
        self.bytes.extend((!self.bytes.is_empty()).then_some(NOT));
        self
    }

    pub fn joined(mut self, connective: Connective, right: Self) -> Self {
        let sum =
            |parts: [u16; 3]| parts.into_iter().fold(0, u16::saturating_add).min(MAX_DISTANCE);
        let (tag, distance) = connective.code();
        let is_phrase = matches!(connective, Connective::Phrase(_));
        let between = if is_phrase { sum([self.gaps.1, distance, right.gaps.0]) } else { 0 };
        self.gaps = match (self.bytes.is_empty(), right.bytes.is_empty(), is_phrase) {
            (true, true, true) => (between, between),
            (true, true, false) => self.gaps.max(right.gaps),
            (true, false, true) => (between, right.gaps.1),
            (true, false, false) => right.gaps,
            (false, true, true) => (self.gaps.0, between),
            (false, true, false) => self.gaps,
            (false, false, true) => (self.gaps.0, right.gaps.1),
            (false, false, false) => (0, 0),
        };
        let has_both = !self.bytes.is_empty() && !right.bytes.is_empty();
        self.bytes.extend(&right.bytes);
        if has_both {
            self.bytes.extend((right.bytes.len() as u32).to_le_bytes());
            self.bytes.extend(between.to_le_bytes());
            self.bytes.push(tag);
        }
        self
    }

    /// Like [`joined`](Self::joined), where an empty operand takes no place.
    pub fn combined(self, connective: Connective, right: Self) -> Self {
        Self { gaps: (0, 0), ..self.joined(connective, right) }
    }
}
