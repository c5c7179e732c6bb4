//! What a scan's conditions say about the partition keys of its rows.

use super::KeyExprs;
use crate::key_range::{Key, Narrowing, narrow};
use crate::{Expr, KeyRange};
use unlatch_catalog::Strategy;
use unlatch_types::{SortOrder, Type};

/// How many conditions of one AND, and how many levels of OR, are looked at.
const MAX_STEPS: usize = 8;

/// The keys that a scan's rows can have.
pub enum Pruning {
    Keys(KeySet),
    /// Those that are in each of these.
    All(Vec<Pruning>),
    Any(Vec<Pruning>),
}

pub struct KeySet {
    /// The values of the leading parts.
    pub equal: Vec<Expr>,
    pub next_part: KeyRange,
    pub parts: Vec<(Type, SortOrder)>,
}

/// Whether a condition has a value that is not known before the statement has its snapshot.
pub(super) fn is_late(condition: &Expr) -> bool {
    condition.contains(|it| matches!(it, Expr::Outer(_) | Expr::Subquery(_) | Expr::Quantified(_)))
}

impl KeyExprs {
    /// As in [`Branch`](super::Branch): the early one and the late one.
    pub(super) fn prunings(&self, conditions: &[Expr]) -> (Option<Pruning>, Option<Pruning>) {
        let pruner = Pruner { keys: self.keys(), strategy: self.definition.strategy };
        let early: Vec<_> = conditions.iter().filter(|it| !is_late(it)).cloned().collect();
        let late = (early.len() < conditions.len()).then(|| pruner.of(conditions.to_vec(), 0));
        (pruner.of(early, 0), late.flatten())
    }
}

struct Pruner {
    keys: Vec<Key>,
    strategy: Strategy,
}

impl Pruner {
    /// `None` if the conditions rule out no key.
    fn of(&self, mut conditions: Vec<Expr>, depth: usize) -> Option<Pruning> {
        let mut all = Vec::new();
        // One narrowing takes one condition of each kind, so the rest get their turns.
        while all.len() < MAX_STEPS {
            let Narrowing { range, used } = narrow(&self.keys, &conditions, true);
            if used.is_empty()
                || self.strategy == Strategy::Hash && !names_keys(&range, self.keys.len())
            {
                break;
            }
            let (equal, next_part) = range.split_equal();
            let parts = self.keys.iter().map(|key| (key.ty, key.order)).collect();
            let is_one_key = equal.len() == self.keys.len();
            all.push(Pruning::Keys(KeySet { equal, next_part, parts }));
            if is_one_key {
                return all.pop();
            }
            let rest = conditions.into_iter().enumerate();
            conditions =
                rest.filter(|(at, _)| used.iter().all(|it| it.0 != *at)).map(|it| it.1).collect();
        }
        let choices = conditions.iter().filter_map(|it| self.of_alternatives(it, depth));
        all.extend(choices.take(MAX_STEPS));
        if all.len() > 1 { Some(Pruning::All(all)) } else { all.pop() }
    }

    fn of_alternatives(&self, condition: &Expr, depth: usize) -> Option<Pruning> {
        let (Expr::Or(alternatives), ..MAX_STEPS) = (condition, depth) else { return None };
        let each = alternatives.iter().map(|it| self.of(it.conjuncts().to_vec(), depth + 1));
        each.collect::<Option<_>>().map(Pruning::Any)
    }
}

/// Whether a range lists values for so many parts.
fn names_keys(range: &KeyRange, parts: usize) -> bool {
    match range {
        KeyRange::At(_, rest) => names_keys(rest, parts - 1),
        KeyRange::Union(ranges) => ranges.iter().all(|range| names_keys(range, parts)),
        _ => parts == 0,
    }
}
