//! GROUP BY and aggregates.

use crate::expression::position_or_push;
use crate::join::Input;
use crate::query::{compute, filter};
use crate::{
    Aggregate, AggregateCall, CallOrder, Expr, GroupingSet, GroupingSets, Node, Planner, Sort,
    SortKey,
};
use std::borrow::Cow;
use unlatch_binder::{self as bound, ExprKind, Grouping, Select};
use unlatch_functions::Body;
use unlatch_types::{OwnedDatum, Result, SortOrder, SqlError, Type};

impl Planner<'_> {
    /// A node that yields the row of each group that HAVING keeps.
    pub(crate) fn groups(&mut self, query: &Select, grouping: &Grouping) -> Result<Node> {
        let marks = grouping.marks();
        let mut inputs: Vec<_> = grouping.keys.iter().map(Cow::Borrowed).collect();
        let calls = grouping.aggregates.iter().map(|call| aggregate_call(call, marks, &mut inputs));
        let mut calls = calls.collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = inputs.iter().map(|input| &**input).collect();
        let mut input = match self.extremes(query, grouping, &inputs)? {
            Some(extremes) => extremes,
            None => self.staged(&inputs, &mut |it, values| {
                Ok(it.rows(Input::of(query), values, &[], None)?.0)
            })?,
        };
        let (mut types, keys): (Vec<_>, _) =
            (inputs.iter().map(|it| it.ty).collect(), grouping.keys.len());
        if marks > 0 {
            input = grouping_sets(input, inputs.len(), grouping);
            types.splice(keys..keys, vec![Type::Int4; marks]);
            calls.iter_mut().for_each(|call| _ = call.filter.get_or_insert(types.len()));
            types.push(Type::Bool);
            input = self.with_direct_arguments(input, types.len(), grouping, &calls)?;
        }
        let (key_types, width) = (types[..keys + marks].to_vec(), types.len());
        let mut plan = Aggregate { input, width, key_types, calls };
        let node = if plan.can_hash_distinct_values() {
            self.hash_distinct_values(plan, &types)?
        } else {
            if plan.calls.iter().any(|call| call.order.is_some()) {
                plan.input = sorted_by_first(plan.input, &plan.key_types, width);
            }
            Node::Aggregate(Box::new(plan))
        };
        Ok(filter(node, self.conditions(grouping.having.as_ref())?))
    }

    /// Computes the direct arguments of ordered-set aggregates anew, from the keys that each set has.
    fn with_direct_arguments(
        &mut self,
        input: Node,
        width: usize,
        grouping: &Grouping,
        calls: &[AggregateCall],
    ) -> Result<Node> {
        let mut values: Vec<_> = (0..width).map(Expr::Column).collect();
        for (call, planned) in grouping.aggregates.iter().zip(calls) {
            let mut direct = call.direct_arguments().to_vec();
            direct.iter_mut().for_each(|argument| read_keys(argument, &grouping.keys));
            values.splice(
                planned.arguments.start..planned.arguments.start + direct.len(),
                self.lower_all(&direct)?,
            );
        }
        Ok(compute(input, values))
    }
}

/// Sorts rows of so many columns by the first ones, which have these types.
pub(crate) fn sorted_by_first(input: Node, types: &[Type], width: usize) -> Node {
    let key = |(column, &ty)| SortKey { column, ty, order: SortOrder::ASCENDING };
    let keys: Vec<_> = types.iter().enumerate().map(key).collect();
    if keys.is_empty() { input } else { Node::Sort(Box::new(Sort { input, keys, width })) }
}

/// Makes a value that the keys determine read them from the start of the row.
fn read_keys(value: &mut bound::Expr, keys: &[bound::Expr]) {
    if let Some(index) = keys.iter().position(|key| key.kind == value.kind) {
        value.kind = ExprKind::Column { depth: 0, index };
        return;
    }
    value.operands_mut().into_iter().for_each(|operand| read_keys(operand, keys));
    if let Some(query) = value.subquery_mut() {
        query.walk_mut(1, &mut |expr, level| {
            if let ExprKind::Column { depth, index } = &mut expr.kind
                && *depth == level
            {
                let own = ExprKind::Column { depth: 0, index: *index };
                *index = keys.iter().position(|key| key.kind == own).unwrap_or(*index);
            }
        });
    }
}

/// Adds the call's inputs to the others, before which `marks` more columns will come.
fn aggregate_call<'e>(
    call: &'e bound::AggregateCall,
    marks: usize,
    inputs: &mut Vec<Cow<'e, bound::Expr>>,
) -> Result<AggregateCall> {
    let Body::Aggregate(function) = call.function.body else {
        return Err(SqlError::internal("a scalar function is called as an aggregate"));
    };
    let direct = call.direct_arguments();
    let mut own: Vec<_> = call.arguments[direct.len()..].iter().collect();
    let first = marks + inputs.len();
    let keys = call.order.iter().map(|(key, order)| SortKey {
        column: first + direct.len() + position_or_push(&mut own, key),
        ty: key.ty,
        order: *order,
    });
    let (keys, is_distinct): (Vec<_>, _) = (keys.collect(), call.is_distinct);
    inputs.extend(direct.iter().chain(own).map(|value| guarded(value, call.filter.as_ref())));
    inputs.extend(call.filter.iter().map(Cow::Borrowed));
    Ok(AggregateCall {
        function,
        arguments: first..first + call.arguments.len(),
        filter: call.filter.as_ref().map(|_| marks + inputs.len() - 1),
        order: (!keys.is_empty()).then_some(CallOrder {
            keys,
            is_distinct,
            skips_nulls: function.is_ordered_set && !call.function.is_hypothetical(),
        }),
    })
}

/// An argument must raise no error for a row that FILTER rejects.
fn guarded<'e>(value: &'e bound::Expr, filter: Option<&bound::Expr>) -> Cow<'e, bound::Expr> {
    let is_computed = !value.operands().is_empty() || value.subquery().is_some();
    let Some(filter) = filter.filter(|filter| is_computed && !filter.is_volatile()) else {
        return Cow::Borrowed(value);
    };
    let otherwise = bound::Expr::new(ExprKind::Constant(OwnedDatum::Null), value.ty).into();
    let branches = vec![(filter.clone(), value.clone())];
    Cow::Owned(bound::Expr::new(ExprKind::Case { branches, otherwise }, value.ty))
}

fn grouping_sets(input: Node, width: usize, grouping: &Grouping) -> Node {
    let sets = grouping.sets.iter().zip(0..).map(|(set, number)| {
        let has_key: Vec<_> = (0..grouping.keys.len()).map(|key| set.contains(&key)).collect();
        let mask = |keys: &Vec<usize>| {
            keys.iter().fold(0, |mask, &key| mask << 1 | i64::from(!has_key[key]))
        };
        GroupingSet { marks: grouping.masks.iter().map(mask).chain([number]).collect(), has_key }
    });
    Node::GroupingSets(Box::new(GroupingSets { input, width, sets: sets.collect() }))
}
