//! The labels of an enum.
//!
//! A value is its label's rank: a string of bytes that does not end in zero, compared byte by byte.
//! There is always another rank between two, so a new label changes no stored value and no key.

use crate::{Datum, Environment, Kind, Result, SqlError, SqlState, Type};
use std::sync::{Arc, PoisonError};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub rank: Box<[u8]>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Labels {
    by_rank: Vec<Arc<Label>>,
    /// Positions in `by_rank`, in the order of their texts.
    by_text: Vec<u32>,
}

impl Labels {
    /// Takes labels in the order of their ranks.
    pub fn new(by_rank: Vec<Arc<Label>>) -> Self {
        let mut by_text: Vec<u32> = (0..by_rank.len() as u32).collect();
        by_text.sort_by_key(|&position| &by_rank[position as usize].text);
        Self { by_rank, by_text }
    }

    /// Gives the texts consecutive ranks of the least length that holds them.
    pub fn ranked(texts: &[String]) -> Self {
        let digits = texts.len().max(1).ilog(255) + 1;
        let label = |(position, text): (usize, &String)| {
            let digit = |place| (position / 255usize.pow(place) % 255) as u8 + 1;
            Arc::new(Label { rank: (0..digits).rev().map(digit).collect(), text: text.clone() })
        };
        Self::new(texts.iter().enumerate().map(label).collect())
    }

    pub fn all(&self) -> &[Arc<Label>] {
        &self.by_rank
    }

    pub fn position(&self, text: &str) -> Option<usize> {
        let text_at = |&position: &u32| self.by_rank[position as usize].text.as_str();
        Some(self.by_text[self.by_text.binary_search_by_key(&text, text_at).ok()?] as usize)
    }

    pub fn inserted(&self, position: usize, text: &str) -> Self {
        let low = position.checked_sub(1).map_or(&[][..], |before| &self.by_rank[before].rank);
        let rank = between(low, self.by_rank.get(position).map(|label| &*label.rank));
        let mut labels = self.by_rank.clone();
        labels.insert(position, Arc::new(Label { rank, text: text.to_owned() }));
        Self::new(labels)
    }

    pub fn renamed(&self, position: usize, text: &str) -> Self {
        let mut labels = self.by_rank.clone();
        Arc::make_mut(&mut labels[position]).text = text.to_owned();
        Self::new(labels)
    }

    pub(crate) fn parse(&'static self, ty: Type, text: &str) -> Result<Datum<'static>> {
        let position = self.position(text).ok_or_else(|| {
            let message = format!("invalid input value for enum {ty}: \"{text}\"");
            SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        })?;
        Ok(Datum::Bytes(&self.by_rank[position].rank))
    }
}

impl Type {
    /// Fails for a value of an enum that may not be used before its transaction commits.
    pub fn usable_label<'a>(
        self,
        value: Datum<'a>,
        environment: &dyn Environment,
    ) -> Result<Datum<'a>> {
        if environment.names().is_committed_label(self, value.as_bytes()) {
            return Ok(value);
        }
        let text = text_of(self, value.as_bytes());
        let message = format!("unsafe use of new value \"{text}\" of enum type {self}");
        Err(SqlError::new(SqlState::UNSAFE_NEW_ENUM_VALUE_USAGE, message)
            .with_hint("New enum values must be committed before they can be used."))
    }
}

/// The text of a value of an enum type.
pub(crate) fn text_of(ty: Type, rank: &[u8]) -> &'static str {
    let mut next = if let Type::Defined(handle) = ty { Some(handle) } else { None };
    while let Some(interned) = next.map(|handle| handle.get()) {
        if let Kind::Enum(Labels { by_rank, .. }) = &interned.definition.kind
            && let Ok(position) = by_rank.binary_search_by(|label| (*label.rank).cmp(rank))
        {
            return &by_rank[position].text;
        }
        next = *interned.successor.lock().unwrap_or_else(PoisonError::into_inner);
    }
    panic!("a value is none of the labels of enum {ty}")
}

fn between(low: &[u8], mut high: Option<&[u8]>) -> Box<[u8]> {
    let mut rank = Vec::new();
    loop {
        let floor = low.get(rank.len()).copied().unwrap_or(0);
        let ceiling = high.map_or(256, |high| high.get(rank.len()).map_or(0, |&byte| byte.into()));
        if u16::from(floor) + 1 < ceiling {
            // Labels are mostly added at the end, where small steps keep ranks short.
            rank.push(if high.is_none() {
                floor + 1
            } else {
                u16::midpoint(floor.into(), ceiling) as u8
            });
            return rank.into();
        }
        rank.push(floor);
        high = high.filter(|_| u16::from(floor) == ceiling);
    }
}

#[cfg(test)]
mod tests {
    use super::Labels;

    #[test]
    fn there_is_room_for_a_label_anywhere() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut labels = Labels::ranked(&(0..300).map(|n| n.to_string()).collect::<Vec<_>>());
        for round in 0..400 {
            let count = labels.all().len();
            let position = [0, 1, count, rng.usize(..count)][round % 4];
            labels = labels.inserted(position, &format!("new {round}"));
            assert_eq!(labels.position(&format!("new {round}")), Some(position));
        }
        assert!(labels.all().windows(2).all(|pair| pair[0].rank < pair[1].rank));
    }
}
