//! Chooses the stretches of a text that a headline shows.

use super::matching::{Occurrence, Places, locate, matches};
use super::token::{Kind, Token};
use std::cmp::Reverse;
use std::ops::Range;
use unlatch_functions::Context;
use unlatch_types::search::{Connective, Node, Query};
use unlatch_types::{Result, SqlError};

pub struct Piece<'t> {
    pub token: Token<'t>,
    /// Whether the query has its lexeme.
    pub is_hit: bool,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// These two count words.
    pub least: i64,
    pub most: i64,
    /// An excerpt avoids ending in a word of so few bytes.
    pub short: i64,
    pub fragments: i64,
}

pub struct Excerpts<'e> {
    pub pieces: &'e [Piece<'e>],
    pub limits: Limits,
}

/// The first piece of a stretch, and the last.
type Span = (usize, usize);

impl Excerpts<'_> {
    /// `hits` has the number of each piece that is one.
    pub fn choose(
        &self,
        hits: &[(usize, Occurrence<'_>)],
        query: Query<'_>,
        context: &mut dyn Context,
    ) -> Result<Vec<Range<usize>>> {
        let covers = covers(hits, query, context)?;
        let chosen = match self.limits.fragments {
            0 => self.best(&covers).into_iter().collect(),
            _ => self.fragments(&covers),
        };
        if chosen.is_empty() && !self.pieces.is_empty() {
            let opening = 0..self.after_words(0, self.limits.least);
            return Ok(vec![opening]);
        }
        Ok(chosen.into_iter().map(|(first, last)| first..last + 1).collect())
    }

    /// One for a word, and zero for anything else.
    fn word(&self, at: usize) -> i64 {
        let kind = self.pieces[at].token.kind;
        (!matches!(kind, Kind::Blank | Kind::Tag) && !kind.has_parts()).into()
    }

    fn words(&self, (first, last): Span) -> i64 {
        (first..=last).map(|at| self.word(at)).sum()
    }

    fn hits(&self, (first, last): Span) -> usize {
        self.pieces[first..=last].iter().filter(|it| it.is_hit).count()
    }

    /// Where the text goes on after so many words, or else its end.
    fn after_words(&self, mut at: usize, mut count: i64) -> usize {
        while at < self.pieces.len() && count > 0 {
            (count, at) = (count - self.word(at), at + 1);
        }
        at
    }

    fn is_good_end(&self, at: usize) -> bool {
        let Piece { token: Token { kind, text }, is_hit } = self.pieces[at];
        is_hit
            || (kind.is_indexed()
                && !kind.has_parts()
                && !kind.is_number()
                && text.len() as i64 > self.limits.short)
    }

    fn best(&self, covers: &[Span]) -> Option<Span> {
        let fitted = covers.iter().map(|&cover| (self.fitted(cover), cover.1));
        let merit = |&(span, end): &(Span, usize)| {
            Reverse((span.1 >= end, self.hits(span), self.is_good_end(span.1)))
        };
        fitted.min_by_key(merit).map(|(span, _)| span)
    }

    /// A cover, lengthened or cut to the limits.
    fn fitted(&self, (mut first, end): Span) -> Span {
        let Limits { least, most, .. } = self.limits;
        let mut last = end.min(self.after_words(first, most) - 1);
        let mut words = self.words((first, last));
        if words >= most {
            let mut at = end.min(last + 1);
            while words > least && at > first && !self.is_good_end(at) {
                (words, at) = (words - self.word(at), at - 1);
                last = at;
            }
            return (first, last);
        }
        let is_done = |words, at| words >= most || (words >= least && self.is_good_end(at));
        while last + 1 < self.pieces.len() && !is_done(words, last) {
            last += 1;
            words += self.word(last);
        }
        if words < least {
            while first > 0 && !is_done(words, first) {
                first -= 1;
                words += self.word(first);
            }
        }
        (first, last)
    }

    fn fragments(&self, covers: &[Span]) -> Vec<Span> {
        let mut candidates = Vec::new();
        for &(mut start, end) in covers {
            while let Some(first) = (start..=end).find(|&at| self.pieces[at].is_hit) {
                let furthest = end.min(self.after_words(first, self.limits.most));
                let last = (first..=furthest).rfind(|&at| self.pieces[at].is_hit).unwrap_or(first);
                candidates.push((first, last));
                start = last + 1;
            }
        }
        candidates.sort_by_cached_key(|&span| (Reverse(self.hits(span)), self.words(span)));
        let (mut chosen, mut is_taken) = (Vec::new(), vec![false; self.pieces.len()]);
        for span in candidates {
            if (chosen.len() as i64) < self.limits.fragments
                && !is_taken[span.0..=span.1].contains(&true)
            {
                let (first, last) = self.widened(span, &is_taken);
                is_taken[first..=last].fill(true);
                chosen.push((first, last));
            }
        }
        chosen
    }

    /// Up to half of the words that a fragment may gain come before it.
    fn widened(&self, (start, end): Span, is_taken: &[bool]) -> Span {
        let (mut first, mut last) = (start, end);
        let mut room = (self.limits.most - self.words((start, end))) / 2;
        while first > 0 && room > 0 && !is_taken[first - 1] {
            first -= 1;
            room -= self.word(first);
        }
        first = (first..start).find(|&at| self.is_good_end(at)).unwrap_or(start);
        room = self.limits.most - self.words((first, end));
        while room > 0 && is_taken.get(last + 1) == Some(&false) {
            last += 1;
            room -= self.word(last);
        }
        (first, (end..=last).rfind(|&at| self.is_good_end(at)).unwrap_or(end))
    }
}

/// The shortest stretches that meet the query, in order.
fn covers(
    hits: &[(usize, Occurrence<'_>)],
    query: Query<'_>,
    context: &mut dyn Context,
) -> Result<Vec<Span>> {
    let all: Vec<_> = hits.iter().map(|hit| hit.1).collect();
    let (needs, mut covers, mut from) = (needs(query, &all)?.unwrap_or_default(), Vec::new(), 0);
    let earliest_end = |from: i32| {
        let mut ends = needs
            .iter()
            .map(|it| it.ends.get(it.ends.partition_point(|end| end - it.width < from)));
        ends.try_fold(None, |latest, end| Some(latest.max(Some(*end?)))).flatten()
    };
    while let Some(end) = earliest_end(from) {
        context.check_interrupts()?;
        let starts = needs
            .iter()
            .map(|it| it.ends[it.ends.partition_point(|&other| other <= end) - 1] - it.width);
        let start = starts.min().unwrap_or(from).max(from);
        let [first, after] = [start, end + 1]
            .map(|place| all.partition_point(|it| i32::from(it.position.place) < place));
        if first < after && matches(query, &&all[first..after])? {
            covers.push((hits[first].0, hits[after - 1].0));
        }
        from = start + 1;
    }
    Ok(covers)
}

/// Sets of places, of each of which a cover needs one. `None` if the text does not match.
fn needs(query: Query<'_>, all: &[Occurrence<'_>]) -> Result<Option<Vec<Places>>> {
    const MOST_SETS: usize = 1024;
    SqlError::check_stack()?;
    Ok(match query.root() {
        Node::Not(operand) => (!matches(operand, &all)?).then(Vec::new),
        Node::Binary(Connective::And, left, right) => {
            needs(left, all)?.zip(needs(right, all)?).map(|(left, right)| [left, right].concat())
        }
        Node::Binary(Connective::Or, left, right) => {
            match (needs(left, all)?, needs(right, all)?) {
                (Some(left), Some(right)) if !left.is_empty() && !right.is_empty() => {
                    let either = |one: &Places, other: &Places| {
                        Places::of(
                            [&one.ends[..], &other.ends].concat(),
                            one.width.max(other.width),
                            false,
                        )
                    };
                    Some(
                        left.iter()
                            .flat_map(|one| right.iter().map(move |other| either(one, other)))
                            .take(MOST_SETS)
                            .collect(),
                    )
                }
                (left, right) => left.into_iter().chain(right).max_by_key(Vec::len),
            }
        }
        _ => {
            let found = locate(query, &all)?.filter(|it| !it.is_nowhere());
            found.map(|it| if it.is_complement { Vec::new() } else { vec![it] })
        }
    })
}
