//! Finds the part of an index that holds all the rows which meet some conditions.

use crate::{Expr, KeyBound, KeyRange, KeyValue};
use unlatch_functions::Comparison::{self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
use unlatch_types::{OwnedDatum, SortOrder, Type};

/// A column of an index.
pub(crate) struct Key {
    /// In the table's columns.
    pub value: Expr,
    pub ty: Type,
    pub order: SortOrder,
}

pub(crate) struct Narrowing {
    pub range: KeyRange,
    /// The conditions that narrow it, each with whether all its entries meet that one.
    pub used: Vec<(usize, bool)>,
}

impl Narrowing {
    const ALL: Self = Self { range: KeyRange::All, used: Vec::new() };

    fn ensures(&self, conditions: usize) -> bool {
        (0..conditions).all(|condition| self.used.contains(&(condition, true)))
    }
}

/// With `may_branch`, one column may have several values or ranges.
pub(crate) fn narrow(keys: &[Key], conditions: &[Expr], may_branch: bool) -> Narrowing {
    let Some((key, later)) = keys.split_first() else { return Narrowing::ALL };
    let values = conditions.iter().enumerate().filter_map(|(at, it)| Some((at, key.value_in(it)?)));
    let is_single = |value: &KeyValue| matches!(value, KeyValue::One(_) | KeyValue::Null);
    let values = values.filter(|(_, value)| may_branch || is_single(value));
    if let Some((condition, value)) = values.min_by_key(|(_, value)| !is_single(value)) {
        let Narrowing { range, mut used } =
            narrow(later, conditions, may_branch && is_single(&value));
        used.push((condition, true));
        return Narrowing { range: KeyRange::At(value, Box::new(range)), used };
    }
    let alternatives = || {
        let mut each = conditions.iter().enumerate();
        each.find_map(|(at, it)| union(keys, at, it).filter(|_| may_branch))
    };
    let narrowing = key.pattern(conditions).or_else(|| key.between(conditions));
    narrowing.or_else(|| may_branch.then(alternatives)?).unwrap_or(Narrowing::ALL)
}

/// An OR whose every alternative narrows the index.
fn union(keys: &[Key], at: usize, condition: &Expr) -> Option<Narrowing> {
    let Expr::Or(alternatives) = condition else { return None };
    let mut is_ensured = true;
    let ranges = alternatives.iter().map(|alternative| {
        let narrowing = narrow(keys, alternative.conjuncts(), false);
        is_ensured &= narrowing.ensures(alternative.conjuncts().len());
        (!narrowing.used.is_empty()).then_some(narrowing.range)
    });
    let range = KeyRange::Union(ranges.collect::<Option<_>>()?);
    Some(Narrowing { range, used: vec![(at, is_ensured)] })
}

impl Key {
    fn is(&self, value: &Expr, ty: Type) -> bool {
        self.value.is_same(value) && self.ty.shares_keys_with(ty)
    }

    /// Reads `key < value` and the like.
    fn comparison<'a>(&self, condition: &'a Expr) -> Option<(Comparison, &'a Expr)> {
        let (comparison, [left, right], ty) = condition.as_comparison()?;
        let mut readings =
            [(comparison, left, right), (comparison.commuted(), right, left)].into_iter();
        let (comparison, _, value) =
            readings.find(|it| self.is(it.1, ty) && it.2.is_invariant())?;
        Some((comparison, value))
    }

    fn equal_to(&self, condition: &Expr) -> Option<Expr> {
        self.comparison(condition).filter(|it| it.0 == Equal).map(|it| it.1.clone())
    }

    /// The values that the condition allows, if it names them.
    pub fn value_in(&self, condition: &Expr) -> Option<KeyValue> {
        if let Some((value, array, ty)) = condition.as_membership() {
            let fits = self.is(value, ty) && array.is_invariant();
            return fits.then(|| Some(KeyValue::Elements(array.clone(), ty.array().ok()?)))?;
        }
        Some(match condition {
            Expr::IsNull(value) if self.value.is_same(value) => KeyValue::Null,
            Expr::Not(value) if self.is(value, Type::Bool) => KeyValue::One(Expr::boolean(false)),
            value if self.is(value, Type::Bool) => KeyValue::One(Expr::boolean(true)),
            Expr::Or(all) => {
                KeyValue::AnyOf(all.iter().map(|it| self.equal_to(it)).collect::<Option<_>>()?)
            }
            _ => KeyValue::One(self.equal_to(condition)?),
        })
    }

    fn between(&self, conditions: &[Expr]) -> Option<Narrowing> {
        let mut used = Vec::new();
        let mut bound = |strict: Comparison, inclusive: Comparison| {
            conditions.iter().enumerate().find_map(|(at, condition)| {
                let leading = leading_comparison(condition);
                let (comparison, value) = self.comparison(leading.unwrap_or(condition))?;
                (comparison == strict || comparison == inclusive).then(|| {
                    used.push((at, leading.is_none()));
                    KeyBound {
                        value: value.clone(),
                        inclusive: comparison == inclusive || leading.is_some(),
                    }
                })
            })
        };
        let (low, high) = (bound(Greater, GreaterOrEqual), bound(Less, LessOrEqual));
        if used.is_empty() {
            let is_present = |it: &Expr| matches!(it, Expr::Not(test) if matches!(&**test, Expr::IsNull(value) if self.value.is_same(value)));
            used.push((conditions.iter().position(is_present)?, true));
        }
        let (start, end) = if self.order.descending { (high, low) } else { (low, high) };
        Some(Narrowing { range: KeyRange::Between { start, end }, used })
    }

    fn pattern(&self, conditions: &[Expr]) -> Option<Narrowing> {
        conditions.iter().enumerate().find_map(|(at, condition)| {
            let Expr::Call(call) = condition else { return None };
            let [text, pattern] = &call.arguments[..] else { return None };
            let may_have_prefix = match pattern {
                Expr::Constant(OwnedDatum::Bytes(bytes)) => {
                    !KeyRange::fixed_prefix(bytes).is_empty()
                }
                other => other.is_invariant(),
            };
            let fits = call.function.name == "~~" && self.is(text, Type::Text) && may_have_prefix;
            fits.then(|| Narrowing {
                range: KeyRange::Like(pattern.clone()),
                used: vec![(at, false)],
            })
        })
    }
}

/// Given `(a, b) > (x, y)`, finds `a > x`. The whole can hold only if that does, or `a = x`.
fn leading_comparison(condition: &Expr) -> Option<&Expr> {
    let Expr::Case(branches) = condition else { return None };
    let (Expr::Coalesce(when), then) = branches.first()? else { return None };
    let [differs, Expr::Constant(OwnedDatum::Bool(true))] = &when[..] else { return None };
    let ((test, pair, ty), (_, compared, other)) =
        (differs.as_comparison()?, then.as_comparison()?);
    let is_same = pair.iter().zip(compared).all(|(one, other)| one.is_same(other));
    (test == Comparison::NotEqual && is_same && ty == other).then_some(then)
}

impl KeyRange {
    /// The single values of the leading columns, and the range of the next.
    pub(crate) fn split_equal(mut self) -> (Vec<Expr>, Self) {
        let mut equal = Vec::new();
        while let Self::At(KeyValue::One(value), rest) = self {
            equal.push(value);
            self = *rest;
        }
        (equal, self)
    }

    /// What all the strings that match a LIKE pattern start with.
    pub fn fixed_prefix(pattern: &[u8]) -> &[u8] {
        pattern.split(|byte| b"%_\\".contains(byte)).next().unwrap_or_default()
    }

    /// About how many separate ranges of keys it has.
    pub(crate) fn seeks(&self) -> f64 {
        match self {
            Self::At(KeyValue::AnyOf(values), _) => values.len() as f64,
            Self::At(KeyValue::Elements(..), _) => 10.0,
            Self::At(_, rest) => rest.seeks(),
            Self::Union(ranges) => ranges.len() as f64,
            _ => 1.0,
        }
    }
}
