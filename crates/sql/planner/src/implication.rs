//! Proves that the rows which meet some conditions are all in a partial index.

use crate::{ComputedIndex, Expr};
use unlatch_functions::Comparison::{
    self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual,
};
use unlatch_types::{Array, Datum, Type};

/// Bounds the work for conditions with many alternatives.
const MAX_STEPS: usize = 10_000;

impl ComputedIndex {
    /// The conditions number columns as the table does.
    pub(crate) fn has_all_that_meet(&self, conditions: &[Expr]) -> bool {
        let mut prover = Prover { steps: 0 };
        self.predicate.over_table().all(|goal| prover.all_imply(conditions, &goal))
    }
}

struct Prover {
    steps: usize,
}

impl Prover {
    fn all_imply(&mut self, facts: &[Expr], goal: &Expr) -> bool {
        match goal {
            Expr::And(parts) => parts.iter().all(|part| self.all_imply(facts, part)),
            Expr::Or(any) if any.iter().any(|one| self.all_imply(facts, one)) => true,
            _ => facts.iter().any(|fact| self.implies(fact, goal)),
        }
    }

    fn implies(&mut self, fact: &Expr, goal: &Expr) -> bool {
        self.steps += 1;
        match (fact, goal) {
            _ if self.steps > MAX_STEPS => false,
            _ if fact.is_same(goal) => true,
            (Expr::Or(any), _) => any.iter().all(|one| self.all_imply(one.conjuncts(), goal)),
            (_, Expr::Not(test)) if let Expr::IsNull(value) = &**test => needs_value(fact, value),
            _ => {
                Limit::of(fact).zip(Limit::of(goal)).is_some_and(|(fact, goal)| fact.implies(&goal))
            }
        }
    }
}

/// Whether a condition cannot be true while the value is NULL.
fn needs_value(condition: &Expr, value: &Expr) -> bool {
    match condition {
        _ if condition.is_same(value) => true,
        _ if let Some((member, ..)) = condition.as_membership() => member.is_same(value),
        Expr::Call(call) => {
            call.function.strict && call.arguments.iter().any(|it| is_null_with(it, value))
        }
        _ => false,
    }
}

fn is_null_with(expr: &Expr, value: &Expr) -> bool {
    expr.is_same(value)
        || matches!(expr, Expr::Call(call) if call.function.strict && call.arguments.iter().any(|it| is_null_with(it, value)))
}

/// A value compares so with one of some constants.
struct Limit<'a> {
    value: &'a Expr,
    comparison: Comparison,
    constants: Vec<Datum<'a>>,
    ty: Type,
}

impl<'a> Limit<'a> {
    fn of(condition: &'a Expr) -> Option<Self> {
        let constant = |expr: &'a Expr| match expr {
            Expr::Constant(value) => Some(value.as_datum()).filter(|value| !value.is_null()),
            _ => None,
        };
        let (value, comparison, constants, ty) = match condition {
            _ if let Some((value, array, ty)) = condition.as_membership() => {
                let elements = Array::read(ty.array().ok()?, constant(array)?).iter();
                (value, Equal, elements.filter(|element| !element.is_null()).collect(), ty)
            }
            _ if let Some((comparison, [left, right], ty)) = condition.as_comparison() => {
                match constant(left) {
                    Some(constant) => (right, comparison.commuted(), vec![constant], ty),
                    None => (left, comparison, vec![constant(right)?], ty),
                }
            }
            Expr::Not(value) if let Expr::Column(_) = **value => {
                (&**value, Equal, vec![Datum::Bool(false)], Type::Bool)
            }
            Expr::Column(_) => (condition, Equal, vec![Datum::Bool(true)], Type::Bool),
            _ => return None,
        };
        Some(Self { value, comparison, constants, ty })
    }

    fn implies(&self, goal: &Self) -> bool {
        let suffices = |own: Datum<'_>, other: Datum<'_>| {
            let order = self.ty.compare(own, other);
            match (self.comparison, goal.comparison) {
                (Equal, wanted) => wanted.holds(order),
                (NotEqual, NotEqual) => order.is_eq(),
                (Less, Less | LessOrEqual | NotEqual) | (LessOrEqual, LessOrEqual) => order.is_le(),
                (LessOrEqual, Less | NotEqual) => order.is_lt(),
                (Greater, Greater | GreaterOrEqual | NotEqual)
                | (GreaterOrEqual, GreaterOrEqual) => order.is_ge(),
                (GreaterOrEqual, Greater | NotEqual) => order.is_gt(),
                _ => false,
            }
        };
        self.value.is_same(goal.value)
            && self.ty.shares_keys_with(goal.ty)
            && self.constants.len() * goal.constants.len() <= MAX_STEPS
            && self
                .constants
                .iter()
                .all(|&own| goal.constants.iter().any(|&other| suffices(own, other)))
    }
}
