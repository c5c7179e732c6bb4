//! Copies conditions into a set operation, or a subquery that cannot be merged, so that it can use an index for them.
//!
//! Only comparisons of a column with a fixed value are copied. They cannot fail, and they treat
//! alike the values that a grouping takes for equal.

use std::borrow::Cow;
use unlatch_binder::{
    Distinct, Expr, ExprKind, Select, SetKind, SetOperation, SetRows, SetSide, Source,
};
use unlatch_types::Type;

/// The subquery, whose columns start at `first` in the row that `filter` reads.
pub(super) fn push_down<'a>(
    query: &'a Select,
    filter: Option<&Expr>,
    first: usize,
) -> Cow<'a, Select> {
    push_into(query, filter, &|column| column.checked_sub(first))
}

/// Likewise for a set operation, all of whose sides get the conditions.
pub(super) fn push_into_sides<'a>(
    operation: &'a SetOperation,
    filter: Option<&Expr>,
    first: usize,
) -> Cow<'a, SetOperation> {
    let mut operation = Cow::Borrowed(operation);
    if filter.is_some() {
        push_into_all(operation.to_mut(), filter, &|column| column.checked_sub(first));
    }
    operation
}

/// Whether a query only passes on rows of a set operation.
pub(super) fn wraps_set_operation(query: &Select) -> bool {
    match &query.from {
        Some(Source::Subquery(inner)) => wraps_set_operation(inner),
        from => matches!(from, Some(Source::SetOperation(_))),
    }
}

/// Tells which of a source's columns a column of the filter's row is.
type Own<'a> = &'a dyn Fn(usize) -> Option<usize>;

fn push_into_all(operation: &mut SetOperation, filter: Option<&Expr>, own: Own) {
    if let SetKind::Recursion(_) = operation.kind {
        return;
    }
    for SetSide { rows, values } in &mut operation.sides {
        let own = |column| position(values.get(own(column)?)?);
        match rows {
            SetRows::Operation(inner) => push_into_all(inner, filter, &own),
            SetRows::Query(query) => {
                if let Cow::Owned(narrower) = push_into(query, filter, &own) {
                    **query = narrower;
                }
            }
        }
    }
}

fn position(value: &Expr) -> Option<usize> {
    match value.kind {
        ExprKind::Column { depth: 0, index } => Some(index),
        _ => None,
    }
}

fn push_into<'a>(query: &'a Select, filter: Option<&Expr>, own: Own) -> Cow<'a, Select> {
    let mut query = Cow::Borrowed(query);
    if query.limit.is_some() || query.offset.is_some() {
        return query;
    }
    for condition in filter.into_iter().flat_map(Expr::conjuncts) {
        let Some(condition) = translate(condition, &|column| input_of(&query, own(column)?)) else {
            continue;
        };
        let filter = &mut query.to_mut().filter;
        let all = filter.take().into_iter().chain([condition]).collect();
        *filter = Some(Expr::new(ExprKind::And(all), Type::Bool));
    }
    query
}

/// The column of the subquery's FROM that one of its own is, if rows can be left out by its value.
fn input_of(query: &Select, column: usize) -> Option<usize> {
    let input = position(query.output.values[..query.output.columns.len()].get(column)?)?;
    // The rows that a window or DISTINCT ON looks at together must stay or go together.
    let mut is_shared = match query.distinct {
        Some(Distinct::On { keys }) => query.order[..keys].iter().any(|key| key.value == column),
        _ => true,
    };
    for value in &query.output.values {
        value.walk(0, &mut |expr, level| {
            if let (ExprKind::Window(call), 0) = (&expr.kind, level) {
                is_shared &= call.window.partition.iter().any(|key| position(key) == Some(input));
            }
        });
    }
    match &query.grouping {
        _ if !is_shared => None,
        Some(grouping) if !grouping.sets.is_empty() => None,
        Some(grouping) => position(grouping.keys.get(input)?),
        None => Some(input),
    }
}

/// The condition as the subquery would write it.
fn translate(condition: &Expr, input_of: &dyn Fn(usize) -> Option<usize>) -> Option<Expr> {
    let kind = match &condition.kind {
        ExprKind::Or(all) => {
            ExprKind::Or(all.iter().map(|it| translate(it, input_of)).collect::<Option<_>>()?)
        }
        &ExprKind::Call { function, ref arguments } if function.comparison.is_some() => {
            let is_own = |it: &Expr| matches!(it.kind, ExprKind::Column { depth: 0, .. });
            if !arguments.iter().any(is_own) || !arguments[0].ty.shares_keys_with(arguments[1].ty) {
                return None;
            }
            let operand = |operand: &Expr| {
                let kind = match operand.kind {
                    ExprKind::Column { depth: 0, index } => {
                        ExprKind::Column { depth: 0, index: input_of(index)? }
                    }
                    ExprKind::Column { depth, index } => {
                        ExprKind::Column { depth: depth + 1, index }
                    }
                    ExprKind::Constant(_) | ExprKind::Parameter(_) => operand.kind.clone(),
                    _ => return None,
                };
                Some(Expr::new(kind, operand.ty))
            };
            ExprKind::Call {
                function,
                arguments: arguments.iter().map(operand).collect::<Option<_>>()?,
            }
        }
        _ => return None,
    };
    Some(Expr::new(kind, Type::Bool))
}
