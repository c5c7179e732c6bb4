//! Divides a match among the groups, and checks its back references.
//!
//! Each part, from the left, takes the most that lets the rest match, or the least if it is lazy.
//! Neighbours without groups that agree in this count as one part. Of alternatives that match the
//! same text, the first wins. A repeated group keeps its last round.

use super::automaton::{Automaton, Compiler, Subject};
use super::syntax::Flags;
use super::tree::{Count, Node};
use crate::Context;
use rustc_hash::FxHashSet;
use std::iter::once;
use std::ops::Range;
use unlatch_types::{Result, SqlError};

pub type Groups = Vec<Option<Range<usize>>>;

pub struct Part {
    forward: Automaton,
    pub backward: Automaton,
    is_lazy: bool,
    has_reference: bool,
    groups: Vec<usize>,
    kind: Kind,
}

enum Kind {
    /// Nothing within it needs to be known.
    Plain,
    Group(usize, Box<Part>),
    Sequence(Vec<Part>),
    Choice(Vec<Part>),
    Repeat(Box<Part>, Count),
    Reference(usize, Count),
}

const ONCE: Count = Count { least: 1, most: Some(1), is_lazy: None };

fn is_plain(node: &Node) -> bool {
    !node.contains(&|node| matches!(node, Node::Group(..) | Node::Reference(..)))
}

/// Whether anything within it is greedy, and whether anything is lazy.
fn preferences(node: &Node) -> [bool; 2] {
    [false, true].map(|is_lazy| node.contains(&|it| it.own_preference() == Some(is_lazy)))
}

impl Compiler {
    pub fn part(&mut self, node: &Node) -> Result<Part> {
        SqlError::check_stack()?;
        let kind = match node {
            _ if is_plain(node) => Kind::Plain,
            Node::Group(number, inner) => Kind::Group(*number, self.part(inner)?.into()),
            Node::Reference(number, _) => Kind::Reference(*number, ONCE),
            Node::Choice(all) => {
                Kind::Choice(all.iter().map(|it| self.part(it)).collect::<Result<_>>()?)
            }
            Node::Sequence(all) => Kind::Sequence(self.sequence(all)?),
            &Node::Repeat(ref inner, count) => match **inner {
                Node::Reference(number, _) => Kind::Reference(number, count),
                _ if count.least == 0 || inner.has_reference() => {
                    Kind::Repeat(self.part(inner)?.into(), count)
                }
                // Only the last round is kept, and the earlier ones have the first say.
                _ => {
                    let fewer = Count {
                        least: count.least - 1,
                        most: count.most.map(|most| most - 1),
                        ..count
                    };
                    let earlier =
                        self.with_kind(&Node::Repeat(inner.clone(), fewer), Kind::Plain)?;
                    Kind::Sequence(vec![earlier, self.part(inner)?])
                }
            },
            Node::Set(_) | Node::Boundary(_) | Node::Look(_) => Kind::Plain,
        };
        self.with_kind(node, kind)
    }

    fn with_kind(&mut self, node: &Node, kind: Kind) -> Result<Part> {
        let (forward, backward) = (self.compile(node, false)?, self.compile(node, true)?);
        Ok(Part {
            forward,
            backward,
            is_lazy: node.is_lazy() == Some(true),
            has_reference: node.has_reference(),
            groups: node.groups(),
            kind,
        })
    }

    fn sequence(&mut self, all: &[Node]) -> Result<Vec<Part>> {
        let (mut parts, mut run, mut seen) = (Vec::new(), Vec::new(), [false; 2]);
        for node in all {
            let own = preferences(node);
            seen = [seen[0] || own[0], seen[1] || own[1]];
            if is_plain(node) && seen != [true; 2] {
                run.push(node.clone());
                continue;
            }
            if !run.is_empty() {
                parts.push(self.part(&Node::Sequence(std::mem::take(&mut run)))?);
            }
            parts.push(self.part(node)?);
            seen = [false; 2];
        }
        if !run.is_empty() {
            parts.push(self.part(&Node::Sequence(run))?);
        }
        Ok(parts)
    }
}

pub struct Divider<'d, 's> {
    pub subject: &'d mut Subject<'s>,
    pub context: &'d mut dyn Context,
    pub flags: Flags,
    pub groups: Groups,
}

impl Divider<'_, '_> {
    /// Where a part that starts here may end, the likeliest last.
    pub fn ends(&mut self, part: &Part, start: usize, limit: usize) -> Result<Vec<usize>> {
        let mut ends = self.subject.run(&part.forward, once(start), limit, self.context)?;
        if part.is_lazy {
            ends.reverse();
        }
        Ok(ends)
    }

    fn spans(&mut self, part: &Part, span: &Range<usize>) -> Result<bool> {
        Ok(self.ends(part, span.start, span.end)?.contains(&span.end))
    }

    /// Takes a span that the part's automaton matches. False if a back reference does not.
    pub fn divide(&mut self, part: &Part, span: Range<usize>) -> Result<bool> {
        SqlError::check_stack()?;
        self.forget(part);
        let holds = match &part.kind {
            Kind::Plain => true,
            Kind::Group(number, inner) => {
                let holds = self.divide(inner, span.clone())?;
                self.groups[*number] = Some(span);
                holds
            }
            Kind::Sequence(parts) => {
                // For each part, the last first: where it may end, descending.
                let mut rests = vec![vec![span.end]];
                for (at, part) in parts[1..].iter().rev().enumerate() {
                    rests.push(self.subject.run(
                        &part.backward,
                        rests[at].iter().copied(),
                        span.start,
                        self.context,
                    )?);
                }
                self.sequence(parts, &rests, span)?
            }
            Kind::Choice(parts) => self.choice(parts, span)?,
            Kind::Repeat(inner, count) if span.is_empty() => {
                let skips = count.least == 0 && inner.is_lazy;
                !skips && self.spans(inner, &span)? && self.divide(inner, span)? || count.least == 0
            }
            Kind::Repeat(inner, count) => self.rounds(inner, *count, span)?,
            Kind::Reference(number, count) => self.repeats(*number, *count, span)?,
        };
        if !holds {
            self.forget(part);
        }
        Ok(holds)
    }

    fn forget(&mut self, part: &Part) {
        part.groups.iter().for_each(|&number| self.groups[number] = None);
    }

    fn sequence(
        &mut self,
        parts: &[Part],
        rests: &[Vec<usize>],
        span: Range<usize>,
    ) -> Result<bool> {
        let (first, later) = match parts {
            [] => return Ok(true),
            [last] => return self.divide(last, span),
            [first, later @ ..] => (first, later),
        };
        for end in self.ends(first, span.start, span.end)?.into_iter().rev() {
            if rests[later.len()].binary_search_by(|it| end.cmp(it)).is_ok()
                && self.divide(first, span.start..end)?
                && self.sequence(later, rests, end..span.end)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn choice(&mut self, parts: &[Part], span: Range<usize>) -> Result<bool> {
        for part in parts {
            if self.spans(part, &span)? && self.divide(part, span.clone())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Searches for the rounds depth first. One is empty only if there would be too few otherwise.
    fn rounds(&mut self, part: &Part, count: Count, span: Range<usize>) -> Result<bool> {
        let mut stack = vec![(span.start, self.ends(part, span.start, span.end)?)];
        let mut tried = FxHashSet::default();
        loop {
            let round = stack.len() as u32;
            let Some((start, ends)) = stack.last_mut() else { return Ok(false) };
            let (start, Some(end)) = (*start, ends.pop()) else {
                stack.pop();
                continue;
            };
            let is_last = end == span.end && round >= count.least;
            let state = (end, if count.most.is_some() { round } else { round.min(count.least) });
            let is_futile = !is_last
                && (Some(round) == count.most
                    || end == start && round >= count.least
                    || tried.contains(&state));
            if is_futile || (is_last || part.has_reference) && !self.divide(part, start..end)? {
                continue;
            } else if is_last {
                return Ok(true);
            }
            tried.insert(state);
            stack.push((end, self.ends(part, end, span.end)?));
        }
    }

    /// Whether the span is so many copies of what a group has matched.
    fn repeats(&mut self, group: usize, count: Count, span: Range<usize>) -> Result<bool> {
        self.context.check_interrupts()?;
        let Some(original) = self.groups[group].clone() else { return Ok(false) };
        let Flags { ignores_case, casing, .. } = self.flags;
        let [original, copies] = [original, span].map(|span| {
            self.subject.text[span]
                .chars()
                .map(move |it| if ignores_case { casing.lower_character(it) } else { it })
        });
        let (length, total) = (original.clone().count(), copies.clone().count());
        let Some(times) = total.checked_div(length) else { return Ok(total == 0) };
        let is_counted = (count.least as usize
            ..=count.most.map_or(usize::MAX, |most| most as usize))
            .contains(&times);
        Ok(is_counted && copies.eq(original.cycle().take(times * length)))
    }
}
