//! Nondeterministic automata, which run over a text in either direction in linear time.
//!
//! An automaton takes a back reference for anything that its group could match.

use super::syntax::too_complex;
use super::tree::{Boundary, Count, Look, Node, Set};
use crate::Context;
use std::rc::Rc;
use unlatch_types::{Casing, Result, SqlError};

/// For all the automata of one pattern.
const MAX_STATES: usize = 200_000;
const WORK_BETWEEN_CHECKS: usize = 1 << 16;

enum State {
    Accept,
    Take(Rc<Set>, usize),
    Either(usize, usize),
    Boundary(Boundary, usize),
    Look(usize, usize),
}

pub struct Automaton {
    states: Vec<State>,
    start: usize,
    is_backward: bool,
}

/// Counts the work of building.
#[derive(Default)]
pub struct Compiler {
    spent: usize,
}

impl Compiler {
    pub fn compile(&mut self, node: &Node, is_backward: bool) -> Result<Automaton> {
        let mut automaton = Automaton { states: vec![State::Accept], start: 0, is_backward };
        automaton.start = self.add(&mut automaton, node, 0, false)?;
        Ok(automaton)
    }

    /// Adds the states that match a node and go on to `next`, and returns the first. What a group
    /// asks of its surroundings is not asked of a reference to it.
    fn add(
        &mut self,
        to: &mut Automaton,
        node: &Node,
        next: usize,
        is_reference: bool,
    ) -> Result<usize> {
        SqlError::check_stack()?;
        self.spent += 1;
        if self.spent > MAX_STATES {
            return Err(too_complex());
        }
        let is_backward = to.is_backward;
        match node {
            Node::Boundary(_) | Node::Look(_) if is_reference => Ok(next),
            Node::Set(set) => Ok(to.push(State::Take(set.clone(), next))),
            &Node::Boundary(boundary) => Ok(to.push(State::Boundary(boundary, next))),
            &Node::Look(number) => Ok(to.push(State::Look(number, next))),
            Node::Group(_, inner) => self.add(to, inner, next, is_reference),
            Node::Reference(_, inner) => self.add(to, inner, next, true),
            Node::Sequence(all) => {
                let add = |next, node| self.add(to, node, next, is_reference);
                if is_backward {
                    all.iter().try_fold(next, add)
                } else {
                    all.iter().try_rfold(next, add)
                }
            }
            Node::Choice(all) => {
                let starts = all.iter().map(|node| self.add(to, node, next, is_reference));
                let starts = starts.collect::<Result<Vec<_>>>()?.into_iter();
                Ok(starts.reduce(|one, other| to.push(State::Either(one, other))).unwrap_or(next))
            }
            &Node::Repeat(ref inner, Count { least, most, .. }) => {
                let mut start = next;
                for _ in least..most.unwrap_or(least + 1) {
                    let fork = to.push(State::Accept);
                    let after = if most.is_some() { start } else { fork };
                    to.states[fork] =
                        State::Either(self.add(to, inner, after, is_reference)?, next);
                    start = fork;
                }
                (0..least).try_fold(start, |next, _| self.add(to, inner, next, is_reference))
            }
        }
    }

    /// The automaton that finds all the places where a lookaround holds, in one run.
    pub fn compile_look(&mut self, look: &Look) -> Result<(Automaton, bool)> {
        Ok((self.compile(&look.node, look.is_ahead)?, look.is_negated))
    }
}

impl Automaton {
    fn push(&mut self, state: State) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }
}

/// A text that automata run over. Places in it are counted in bytes.
pub struct Subject<'s> {
    pub text: &'s str,
    casing: Casing,
    /// For each lookaround, whether it holds at each place.
    looks: Vec<Vec<bool>>,
    work: usize,
}

impl<'s> Subject<'s> {
    /// A lookaround comes after those within it.
    pub fn new(
        text: &'s str,
        casing: Casing,
        looks: &[(Automaton, bool)],
        context: &mut dyn Context,
    ) -> Result<Self> {
        let mut subject = Self { text, casing, looks: Vec::new(), work: 0 };
        for (automaton, is_negated) in looks {
            let mut holds = vec![*is_negated; text.len() + 1];
            subject
                .run_from_everywhere(automaton, context)?
                .into_iter()
                .for_each(|at| holds[at] = !is_negated);
            subject.looks.push(holds);
        }
        Ok(subject)
    }

    pub fn run_from_everywhere(
        &mut self,
        automaton: &Automaton,
        context: &mut dyn Context,
    ) -> Result<Vec<usize>> {
        let places = self.text.char_indices().map(|(at, _)| at).chain([self.text.len()]);
        match automaton.is_backward {
            true => self.run(automaton, places.rev(), 0, context),
            false => self.run(automaton, places, self.text.len(), context),
        }
    }

    /// The places up to `limit` at which a match from any of the starts ends. Both lists are in
    /// the automaton's direction.
    pub fn run(
        &mut self,
        automaton: &Automaton,
        starts: impl Iterator<Item = usize>,
        limit: usize,
        context: &mut dyn Context,
    ) -> Result<Vec<usize>> {
        let (mut starts, mut ends) = (starts.peekable(), Vec::new());
        let (mut pending, mut after, mut at) = (Vec::new(), Vec::new(), 0);
        // The place at which each state was last visited.
        let mut visited = vec![usize::MAX; automaton.states.len()];
        loop {
            if pending.is_empty() {
                let Some(&start) = starts.peek() else { return Ok(ends) };
                at = start;
            }
            pending.extend(starts.next_if_eq(&at).map(|_| automaton.start));
            let (before, ahead) =
                (self.text[..at].chars().next_back(), self.text[at..].chars().next());
            let character =
                if automaton.is_backward { before } else { ahead }.filter(|_| at != limit);
            while let Some(state) = pending.pop() {
                if std::mem::replace(&mut visited[state], at) == at {
                    continue;
                }
                self.work += 1;
                match automaton.states[state] {
                    State::Accept => ends.push(at),
                    State::Take(ref set, next) if character.is_some_and(|it| set.has(it)) => {
                        after.push(next)
                    }
                    State::Either(one, other) => pending.extend([one, other]),
                    State::Boundary(boundary, next)
                        if boundary.lies_between(before, ahead, self.casing) =>
                    {
                        pending.push(next)
                    }
                    State::Look(number, next) if self.looks[number][at] => pending.push(next),
                    _ => {}
                }
            }
            if self.work > WORK_BETWEEN_CHECKS {
                self.work = 0;
                context.check_interrupts()?;
            }
            let Some(step) = character.map(char::len_utf8) else { return Ok(ends) };
            at = if automaton.is_backward { at - step } else { at + step };
            std::mem::swap(&mut pending, &mut after);
        }
    }
}
