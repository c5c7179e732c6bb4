//! Whether a document meets a query, and where.

use unlatch_types::search::{Connective, Node, Position, Query, Vector, Word};
use unlatch_types::{Result, SqlError};

pub trait Document {
    fn has(&self, word: Word<'_>) -> bool;

    /// In any order. `None` if the word occurs without them.
    fn places(&self, word: Word<'_>) -> Option<Vec<i32>>;
}

impl Document for Vector<'_> {
    fn has(&self, word: Word<'_>) -> bool {
        let mut found = self.find(word.text, word.is_prefix);
        found.any(|it| it.is_stripped() || it.positions().any(|at| word.accepts(at.weight)))
    }

    fn places(&self, word: Word<'_>) -> Option<Vec<i32>> {
        let mut places = Vec::new();
        for lexeme in self.find(word.text, word.is_prefix) {
            (!lexeme.is_stripped()).then_some(())?;
            places.extend(
                lexeme
                    .positions()
                    .filter(|it| word.accepts(it.weight))
                    .map(|it| i32::from(it.place)),
            );
        }
        Some(places)
    }
}

/// A lexeme at one position. A slice of them is a stretch of a document.
#[derive(Clone, Copy)]
pub struct Occurrence<'a> {
    pub text: &'a [u8],
    pub position: Position,
}

pub fn has_text(word: Word<'_>, text: &[u8]) -> bool {
    if word.is_prefix { text.starts_with(word.text) } else { text == word.text }
}

impl Occurrence<'_> {
    fn is(&self, word: Word<'_>) -> bool {
        has_text(word, self.text) && word.accepts(self.position.weight)
    }
}

impl Document for &[Occurrence<'_>] {
    fn has(&self, word: Word<'_>) -> bool {
        self.iter().any(|it| it.is(word))
    }

    fn places(&self, word: Word<'_>) -> Option<Vec<i32>> {
        Some(self.iter().filter(|it| it.is(word)).map(|it| it.position.place.into()).collect())
    }
}

pub fn matches(query: Query<'_>, document: &dyn Document) -> Result<bool> {
    SqlError::check_stack()?;
    Ok(match query.root() {
        Node::Empty => false,
        Node::Word(word) => document.has(word),
        Node::Not(operand) => !matches(operand, document)?,
        Node::Binary(Connective::And, left, right) => {
            matches(right, document)? && matches(left, document)?
        }
        Node::Binary(Connective::Or, left, right) => {
            matches(right, document)? || matches(left, document)?
        }
        Node::Binary(..) => locate(query, document)?.is_some_and(|it| !it.is_nowhere()),
    })
}

/// Where a part of a phrase matches.
#[derive(Clone, Default)]
pub struct Places {
    /// Ascending.
    pub ends: Vec<i32>,
    /// How far before its end each match starts.
    pub width: i32,
    /// It matches everywhere else instead.
    pub is_complement: bool,
}

impl Places {
    pub fn is_nowhere(&self) -> bool {
        self.ends.is_empty() && !self.is_complement
    }

    /// Those where `keep` holds, given whether each side matches once it is moved so far.
    fn merged(sides: [(&Self, i32); 2], width: i32, keep: fn(bool, bool) -> bool) -> Self {
        let holds = |end: i32| {
            let [left, right] = sides.map(|(it, shift)| {
                it.ends.binary_search(&end.wrapping_sub(shift)).is_ok() != it.is_complement
            });
            keep(left, right)
        };
        let is_complement = keep(sides[0].0.is_complement, sides[1].0.is_complement);
        let moved = sides
            .iter()
            .flat_map(|&(it, shift)| it.ends.iter().map(move |end| end.wrapping_add(shift)));
        Self::of(moved.filter(|&end| holds(end) != is_complement).collect(), width, is_complement)
    }

    pub fn of(mut ends: Vec<i32>, width: i32, is_complement: bool) -> Self {
        ends.sort();
        ends.dedup();
        Self { ends, width, is_complement }
    }
}

/// `None` if that depends on positions which the document lacks.
pub fn locate(query: Query<'_>, document: &dyn Document) -> Result<Option<Places>> {
    SqlError::check_stack()?;
    let (connective, left, right) = match query.root() {
        Node::Empty => return Ok(Some(Places::default())),
        Node::Word(word) => {
            return Ok(document.places(word).map(|ends| Places::of(ends, 0, false)));
        }
        Node::Not(operand) => {
            return Ok(locate(operand, document)?
                .map(|it| Places { is_complement: !it.is_complement, ..it }));
        }
        Node::Binary(connective, left, right) => {
            (connective, locate(left, document)?, locate(right, document)?)
        }
    };
    if connective != Connective::Or && left.iter().chain(&right).any(Places::is_nowhere) {
        return Ok(Some(Places::default()));
    }
    let Some((left, right)) = left.zip(right) else { return Ok(None) };
    let [left_width, right_width] =
        [&left, &right].map(|it| if it.is_nowhere() { 0 } else { it.width });
    let widest = left_width.max(right_width);
    let aligned = [(&left, widest - left_width), (&right, widest - right_width)];
    Ok(Some(match connective {
        Connective::And => Places::merged(aligned, widest, |left, right| left && right),
        Connective::Or => Places::merged(aligned, widest, |left, right| left || right),
        Connective::Phrase(distance) => {
            let shift = right_width.saturating_add(distance.into());
            Places::merged(
                [(&left, shift), (&right, 0)],
                left_width.saturating_add(shift),
                |left, right| left && right,
            )
        }
    }))
}
