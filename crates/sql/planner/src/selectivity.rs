//! Estimates the share of rows that meet some conditions.

use crate::Expr;
use crate::statistics::Facts;
use std::sync::Arc;
use unlatch_functions::Comparison;
use unlatch_types::{Array, Datum, OwnedDatum, Type};

/// Shares for when nothing better is known.
const EQUAL: f64 = 0.005;
const ONE_BOUND: f64 = 1.0 / 3.0;
const TWO_BOUNDS: f64 = 0.002;
const PATTERN: f64 = 0.01;
const OTHER: f64 = 0.5;
/// The operators that look for something inside a value.
const SEARCHES: &[&str] = &[
    "@>", "<@", "&&", "?", "?|", "?&", "@?", "@@", "@@@", "~~*", "~", "~*", "%", "<%", "%>", "<<%",
    "%>>",
];
const ARRAY_ELEMENTS: f64 = 10.0;
/// No plan for a table of fewer rows is bad enough to be worth making for each execution.
const MANY_ROWS: f64 = 2000.0;

pub(crate) struct Estimator<'a> {
    pub facts: &'a dyn Fn(usize) -> Arc<Facts>,
    /// Set once a share could be far off for some value of a parameter.
    pub has_guessed: bool,
}

/// A column against a value.
struct Bound {
    column: usize,
    is_upper: bool,
    /// Unless the value is unknown.
    share: Option<f64>,
}

impl Estimator<'_> {
    /// Conditions count as independent, except for the two bounds of one column.
    pub fn all<'e>(&mut self, conditions: impl IntoIterator<Item = &'e Expr>) -> f64 {
        let (mut share, mut bounds) = (1.0, Vec::<Bound>::new());
        for condition in conditions {
            let Some(bound) = self.bound(condition) else {
                share *= self.one(condition).clamp(0.0, 1.0);
                continue;
            };
            let is_other = |it: &Bound| it.column == bound.column && it.is_upper != bound.is_upper;
            let Some(other) = bounds.iter().position(is_other).map(|at| bounds.remove(at)) else {
                bounds.push(bound);
                continue;
            };
            let present = 1.0 - (self.facts)(bound.column).nulls;
            let both = bound.share.zip(other.share).map(|(one, other)| one + other - present);
            share *= both.map_or(TWO_BOUNDS, |both| both.max(TWO_BOUNDS / 2.0));
        }
        bounds.iter().fold(share, |share, bound| share * bound.share.unwrap_or(ONE_BOUND))
    }

    fn one(&mut self, condition: &Expr) -> f64 {
        if let Some((comparison, operands, ty)) = condition.as_comparison() {
            return match comparison {
                Comparison::Equal => self.equal(operands, ty),
                Comparison::NotEqual => 1.0 - self.equal(operands, ty),
                _ => self.bound(condition).and_then(|bound| bound.share).unwrap_or(ONE_BOUND),
            };
        }
        if let Some((value, array, ty)) = condition.as_membership() {
            return match (array, ty.array()) {
                (Expr::Constant(array @ OwnedDatum::Bytes(_)), Ok(array_type)) => {
                    let elements = Array::read(array_type, array.as_datum()).iter();
                    elements.map(|it| self.equal([value, &Expr::Constant(it.into())], ty)).sum()
                }
                _ => ARRAY_ELEMENTS * self.equal([value, array], ty),
            };
        }
        match condition {
            Expr::Constant(value) => f64::from(value.as_datum().is_true()),
            _ if !condition.reads_input() => 1.0,
            Expr::And(all) => self.all(all),
            Expr::Or(all) => 1.0 - all.iter().map(|it| 1.0 - self.all([it])).product::<f64>(),
            Expr::Not(operand) => 1.0 - self.all([&**operand]),
            Expr::IsNull(operand) => self.column(operand).map_or(EQUAL, |facts| facts.nulls),
            Expr::Column(_) => self.equal([condition, &Expr::boolean(true)], Type::Bool),
            Expr::Call(call) if call.function.name == "~~" => {
                self.note_guess(&call.arguments[0], &call.arguments[1]);
                PATTERN
            }
            Expr::Call(call) if SEARCHES.contains(&call.function.name) => PATTERN,
            _ => OTHER,
        }
    }

    fn column(&self, value: &Expr) -> Option<Arc<Facts>> {
        if let Expr::Column(column) = value { Some((self.facts)(*column)) } else { None }
    }

    fn note_guess(&mut self, column: &Expr, value: &Expr) {
        self.has_guessed |= matches!(value, Expr::Parameter(_))
            && self.column(column).is_some_and(|facts| facts.rows > MANY_ROWS);
    }

    fn equal(&mut self, [one, other]: [&Expr; 2], ty: Type) -> f64 {
        let (facts, column, value) = match (self.column(one), self.column(other)) {
            (Some(one), Some(other)) => {
                return (1.0 - one.nulls) * (1.0 - other.nulls) / one.distinct.max(other.distinct);
            }
            (Some(facts), None) => (facts, one, other),
            (None, Some(facts)) => (facts, other, one),
            (None, None) => return EQUAL,
        };
        if facts.is_skewed {
            self.note_guess(column, value);
        }
        let known = constant(value).and_then(|value| facts.position(ty, value));
        known.map_or((1.0 - facts.nulls) / facts.distinct, |(_, equal)| equal)
    }

    fn bound(&mut self, condition: &Expr) -> Option<Bound> {
        let (comparison, operands, ty) = condition.as_comparison()?;
        let (comparison, column, value) = match operands {
            [&Expr::Column(column), value] => (comparison, column, value),
            [value, &Expr::Column(column)] => (comparison.commuted(), column, value),
            _ => return None,
        };
        let (is_upper, splits_above) = match comparison {
            Comparison::Equal | Comparison::NotEqual => return None,
            Comparison::Less => (true, false),
            Comparison::LessOrEqual => (true, true),
            Comparison::Greater => (false, true),
            Comparison::GreaterOrEqual => (false, false),
        };
        self.note_guess(&Expr::Column(column), value);
        let facts = (self.facts)(column);
        let share =
            constant(value).and_then(|value| facts.position(ty, value)).map(|(below, equal)| {
                let lower = below + if splits_above { equal } else { 0.0 };
                (if is_upper { lower } else { 1.0 - facts.nulls - lower }).clamp(TWO_BOUNDS, 1.0)
            });
        Some(Bound { column, is_upper, share })
    }
}

fn constant(value: &Expr) -> Option<Datum<'_>> {
    if let Expr::Constant(value) = value { Some(value.as_datum()) } else { None }
}
