//! `count(DISTINCT x)` and its like, as two aggregations and no sort of the rows.
//!
//! The first groups by the keys and `x`, and the second by the keys. With several such calls, each
//! row goes to the first once for each, with NULL for the other values. For any calls without
//! DISTINCT it goes once more, with a *mark*, and the second aggregation picks their results up.

use crate::grouping::sorted_by_first;
use crate::query::compute;
use crate::{Aggregate, AggregateCall, Expr, GroupingSet, GroupingSets, Node, Planner};
use unlatch_functions::{self as functions, Body, functions_named};
use unlatch_types::{Bump, Result, SqlError, Type};

impl Aggregate {
    pub(crate) fn can_hash_distinct_values(&self) -> bool {
        let fits = |call: &AggregateCall| match &call.order {
            Some(order) => order.is_distinct && call.function.is_combinable(),
            // Sorting holds one group at a time, which matters for states that grow.
            None => call.function.is_compact(),
        };
        self.calls.iter().any(|call| call.order.is_some()) && self.calls.iter().all(fits)
    }
}

impl Planner<'_> {
    /// `types` are those of the input. The groups come in the order of their keys.
    pub(crate) fn hash_distinct_values(&mut self, plan: Aggregate, types: &[Type]) -> Result<Node> {
        let (key_types, calls) = (plan.key_types.clone(), plan.calls.clone());
        let (inner, keys) = (by_keys_and_values(plan, types), key_types.len());
        let mark = inner.key_types.len() - 1;
        let (mut values, mut results) = (keys.., inner.key_types.len()..);
        let (mut outer, mut yielded) = (Vec::new(), Vec::from_iter((0..keys).map(Expr::Column)));
        for call in &calls {
            let result = Expr::Column(yielded.len());
            let (function, source, filter) = match call.order {
                Some(_) => (call.function, &mut values, None),
                None => (any_value()?, &mut results, Some(mark)),
            };
            let at = source.next().unwrap_or_default();
            outer.push(AggregateCall { function, arguments: at..at + 1, filter, order: None });
            yielded.push(if call.order.is_some() {
                result
            } else {
                // A group without rows has no mark.
                let of_no_rows = call.function.start().finish(&Bump::new(), self.host)?.into();
                Expr::Coalesce(vec![result, Expr::Constant(of_no_rows)])
            });
        }
        let (width, input) = (results.start, Node::Aggregate(Box::new(inner)));
        let outer = Aggregate { input, width, key_types: key_types.clone(), calls: outer };
        let node = compute(Node::Aggregate(Box::new(outer)), yielded);
        Ok(sorted_by_first(node, &key_types, keys + calls.len()))
    }
}

fn any_value() -> Result<functions::Aggregate> {
    match functions_named("any_value").first().map(|function| function.body) {
        Some(Body::Aggregate(function)) => Ok(function),
        _ => Err(SqlError::internal("any_value is not an aggregate")),
    }
}

/// Yields the keys, the value of each DISTINCT call, any mark, and the other calls' results.
fn by_keys_and_values(plan: Aggregate, types: &[Type]) -> Aggregate {
    let Aggregate { input, width, mut key_types, calls } = plan;
    let (distinct, mut others): (Vec<_>, Vec<_>) =
        calls.into_iter().partition(|it| it.order.is_some());
    let keys = key_types.len();
    let mut row: Vec<_> = (0..keys).map(Expr::Column).collect();
    for call in &distinct {
        let value = Expr::Column(call.arguments.start);
        row.push(match call.filter {
            Some(filter) => Expr::Case(vec![(Expr::Column(filter), value)]),
            None => value,
        });
        key_types.push(types[call.arguments.start]);
    }
    if !others.is_empty() {
        row.push(Expr::boolean(true));
        key_types.push(Type::Bool);
        row.extend((keys..width).map(Expr::Column));
    }
    let (all_keys, width) = (key_types.len(), row.len());
    let mut input = compute(input, row);
    if all_keys > keys + 1 {
        let set = |own| GroupingSet {
            has_key: (0..all_keys).map(|key| key < keys || key == own).collect(),
            marks: Vec::new(),
        };
        let sets = (keys..all_keys).map(set).collect();
        input = Node::GroupingSets(Box::new(GroupingSets { input, width, sets }));
    }
    let (mut row, moved) = (Vec::from_iter((0..width).map(Expr::Column)), all_keys - keys);
    for call in &mut others {
        call.arguments = call.arguments.start + moved..call.arguments.end + moved;
        let mark = all_keys - 1;
        call.filter = Some(call.filter.map_or(mark, |own| {
            row.push(Expr::And(vec![Expr::Column(mark), Expr::Column(own + moved)]));
            row.len() - 1
        }));
    }
    Aggregate { width: row.len(), input: compute(input, row), key_types, calls: others }
}
