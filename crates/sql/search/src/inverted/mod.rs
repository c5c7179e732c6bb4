//! What an inverted index holds of a value, and what a condition asks of it.
//!
//! A value is filed under each of its *terms*. A condition becomes a [`Search`], which finds every
//! row that meets it and perhaps others, since the condition is always tested again.

mod json;

use crate::trigram::{self, Measure};
use unlatch_functions::{Comparison, Context, Function};
use unlatch_types::json::Jsonb;
use unlatch_types::search::{Connective, Node, Query, Vector};
use unlatch_types::{Array, Datum, Result, SortOrder, SqlError, Type, key};

/// A longer term is cut, so that an entry always fits.
const MAX_TERM_BYTES: usize = 200;
/// The term of an empty array. No element's key is empty.
const EMPTY_ARRAY: &[u8] = &[];

pub enum Search {
    Term(Vec<u8>),
    /// The terms from the first up to and including the second, or all that follow.
    Between(Vec<u8>, Option<Vec<u8>>),
    /// So many of these at least. With zero the index is of no use.
    AtLeast(usize, Vec<Search>),
}

impl Search {
    pub const EVERYTHING: Self = Self::AtLeast(0, Vec::new());
    pub const NOTHING: Self = Self::AtLeast(1, Vec::new());

    fn term(bytes: &[u8]) -> Self {
        Self::Term(cut(bytes).to_vec())
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = Self::flattened(parts, |least, count| least == count);
        Self::AtLeast(parts.len(), parts)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::AtLeast(1, Self::flattened(parts, |least, _| least == 1))
    }

    /// Takes the parts out of those that combine theirs in the same way.
    fn flattened(
        parts: impl IntoIterator<Item = Self>,
        is_alike: fn(usize, usize) -> bool,
    ) -> Vec<Self> {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Self::AtLeast(least, inner) if is_alike(least, inner.len()) && flat.is_empty() => {
                    flat = inner
                }
                Self::AtLeast(least, inner) if is_alike(least, inner.len()) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        flat
    }
}

fn cut(term: &[u8]) -> &[u8] {
    &term[..term.len().min(MAX_TERM_BYTES)]
}

/// How values are taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A value is its own term.
    Scalar,
    Elements,
    Lexemes,
    Trigrams,
    /// Each key, and each scalar with the key that it is under. It serves `hstore` too.
    KeysAndValues,
    /// Each scalar, with all the keys above it.
    Paths,
}

/// What an operator asks of the indexed value, given its other operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    Compare(Comparison),
    Contains,
    IsContained,
    Overlaps,
    HasKey,
    HasAnyKey,
    HasAllKeys,
    PathExists,
    Matches,
    Like,
    Regex,
    Similar(Measure),
}

impl Class {
    /// By the name of an operator class, for a value of this type.
    pub fn named(name: &str, ty: Type) -> Self {
        match (name, ty.base()) {
            ("jsonb_path_ops", _) => Self::Paths,
            ("gin_trgm_ops" | "gist_trgm_ops", _) => Self::Trigrams,
            (_, Type::Jsonb | Type::Hstore) => Self::KeysAndValues,
            (_, Type::TsVector) => Self::Lexemes,
            (_, Type::Array(_)) => Self::Elements,
            _ => Self::Scalar,
        }
    }

    /// `None` if the class is of no use for the operator, with the indexed value on that side.
    pub fn strategy(self, ty: Type, operator: &Function, is_left: bool) -> Option<Strategy> {
        use Strategy::*;
        let &[left, right] = operator.arguments else { return None };
        let (own, other) = if is_left { (left, right) } else { (right, left) };
        // A user's operator may have the same symbol, and mean anything.
        if !ty.shares_keys_with(own) || operator.routine.is_some() {
            return None;
        }
        Some(match (self, operator.name, is_left) {
            (Self::Scalar, ..) if ty.shares_keys_with(other) => {
                let comparison = operator.comparison.filter(|&it| it != Comparison::NotEqual)?;
                Compare(if is_left { comparison } else { comparison.commuted() })
            }
            (Self::Elements | Self::KeysAndValues | Self::Paths, "@>", true)
            | (Self::Elements | Self::KeysAndValues | Self::Paths, "<@", false) => Contains,
            (Self::Elements, "<@" | "@>" | "=", _) => IsContained,
            (Self::Elements, "&&", _) => Overlaps,
            (Self::KeysAndValues, "?", true) => HasKey,
            (Self::KeysAndValues, "?|", true) => HasAnyKey,
            (Self::KeysAndValues, "?&", true) => HasAllKeys,
            (Self::KeysAndValues | Self::Paths, "@?", true) => PathExists,
            (Self::KeysAndValues | Self::Paths, "@@", true) | (Self::Lexemes, "@@" | "@@@", _) => {
                Matches
            }
            (Self::Trigrams, "~~" | "~~*", true) => Like,
            (Self::Trigrams, "~" | "~*", true) => Regex,
            (Self::Trigrams, "=", _) => Contains,
            (Self::Trigrams, "%", _) => Similar(Measure::Whole),
            (Self::Trigrams, "%>", true) | (Self::Trigrams, "<%", false) => Similar(Measure::Part),
            (Self::Trigrams, "%>>", true) | (Self::Trigrams, "<<%", false) => {
                Similar(Measure::Words)
            }
            _ => return None,
        })
    }

    /// Visits the terms of a value that is not NULL, some perhaps twice.
    pub fn terms(self, ty: Type, value: Datum<'_>, visit: &mut dyn FnMut(&[u8])) {
        let visit = &mut |term: &[u8]| visit(cut(term));
        match self {
            Self::Scalar => visit(&key_of(ty, value)),
            Self::Elements if Array::read(ty, value).is_empty() => visit(EMPTY_ARRAY),
            Self::Elements => element_keys(ty, value).for_each(|key| visit(&key)),
            Self::Lexemes => Vector::from_datum(value).iter().for_each(|it| visit(it.text)),
            Self::Trigrams => {
                trigram::by_word(value.as_bytes()).flatten().for_each(|it| visit(&it))
            }
            Self::KeysAndValues | Self::Paths => {
                json::terms(self, Jsonb::from_datum(value), true, visit)
            }
        }
    }

    /// `ty` is the indexed value's. The operators are all strict.
    pub fn search(
        self,
        strategy: Strategy,
        ty: Type,
        operand: Datum<'_>,
        context: &dyn Context,
    ) -> Result<Search> {
        let having = |outline: &[Option<u8>]| {
            Search::all(trigram::of_outline(outline).iter().map(|it| Search::term(it)))
        };
        let keys = || {
            Array::read(Type::Text.array_or_self(), operand)
                .iter()
                .filter(|it| !it.is_null())
                .map(|it| json::has_key(it.as_bytes()))
        };
        Ok(match strategy {
            _ if operand.is_null() => Search::NOTHING,
            Strategy::Compare(comparison) => match (comparison, cut(&key_of(ty, operand)).to_vec())
            {
                (Comparison::Equal, key) => Search::Term(key),
                (Comparison::Less | Comparison::LessOrEqual, key) => {
                    Search::Between(Vec::new(), Some(key))
                }
                (_, key) => Search::Between(key, None),
            },
            Strategy::Contains => {
                let mut terms = Vec::new();
                let mut add = |term: &[u8]| terms.push(Search::term(term));
                match self {
                    Self::Elements => element_keys(ty, operand).for_each(|key| add(&key)),
                    Self::Trigrams => self.terms(ty, operand, &mut add),
                    _ => json::terms(self, Jsonb::from_datum(operand), false, &mut add),
                }
                Search::all(terms)
            }
            Strategy::IsContained | Strategy::Overlaps => {
                let empty = (strategy == Strategy::IsContained).then(|| Search::term(EMPTY_ARRAY));
                Search::any(element_keys(ty, operand).map(|key| Search::term(&key)).chain(empty))
            }
            Strategy::HasKey => json::has_key(operand.as_bytes()),
            Strategy::HasAnyKey => Search::any(keys()),
            Strategy::HasAllKeys => Search::all(keys()),
            Strategy::Matches if self == Self::Lexemes => of_query(Query::from_datum(operand))?,
            Strategy::PathExists | Strategy::Matches => {
                json::of_path(self, &*crate::path::parsed(operand)?, strategy == Strategy::Matches)?
            }
            Strategy::Like => having(&trigram::like_outline(operand.as_bytes())),
            Strategy::Regex => trigram::regex_outlines(operand.as_bytes())
                .map_or(Search::EVERYTHING, |all| Search::any(all.iter().map(|it| having(it)))),
            Strategy::Similar(measure) => {
                // A similarity is at most the share of the operand's trigrams that the value has.
                let (trigrams, share) =
                    (trigram::of_text(operand.as_bytes()), measure.threshold(context)? - 1e-6);
                Search::AtLeast(
                    (trigrams.len() as f64 * share).ceil() as usize,
                    trigrams.iter().map(|it| Search::term(it)).collect(),
                )
            }
        })
    }
}

fn key_of(ty: Type, value: Datum<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    key::encode(ty, value, SortOrder::ASCENDING, &mut bytes);
    bytes
}

fn element_keys(ty: Type, array: Datum<'_>) -> impl Iterator<Item = Vec<u8>> {
    let array = Array::read(ty, array);
    let element = array.element_type();
    array.iter().map(move |value| key_of(element, value))
}

fn of_query(query: Query<'_>) -> Result<Search> {
    SqlError::check_stack()?;
    Ok(match query.root() {
        Node::Empty => Search::NOTHING,
        Node::Not(_) => Search::EVERYTHING,
        // No character has the byte FF.
        Node::Word(word) if word.is_prefix => {
            Search::Between(cut(word.text).to_vec(), Some([cut(word.text), &[u8::MAX]].concat()))
        }
        Node::Word(word) => Search::term(word.text),
        Node::Binary(Connective::Or, left, right) => {
            Search::any([of_query(left)?, of_query(right)?])
        }
        Node::Binary(_, left, right) => Search::all([of_query(left)?, of_query(right)?]),
    })
}
