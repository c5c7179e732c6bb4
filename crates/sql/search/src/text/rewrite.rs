//! `ts_rewrite`: replacing a part of a query. AND and OR match whatever the order of their operands.

use unlatch_types::search::{Connective, Node, Query, QueryBuilder};
use unlatch_types::{Result, SqlError};

/// A connective with all the operands that a run of it joins, the rightmost first.
fn operands(query: Query<'_>) -> Option<(Connective, Vec<Query<'_>>)> {
    let Node::Binary(connective, left, right) = query.root() else { return None };
    let (mut all, mut unvisited) = (Vec::new(), vec![left, right]);
    while let Some(next) = unvisited.pop() {
        match next.root() {
            Node::Binary(inner @ (Connective::And | Connective::Or), left, right)
                if inner == connective =>
            {
                unvisited.extend([left, right])
            }
            _ => all.push(next),
        }
    }
    Some((connective, all))
}

/// Joins operands, of which the first becomes the rightmost.
fn joined(connective: Connective, mut operands: Vec<QueryBuilder>) -> QueryBuilder {
    if !matches!(connective, Connective::Phrase(_)) {
        operands.sort_by_cached_key(|it| it.as_query().shape_key());
    }
    operands.into_iter().reduce(|right, left| left.combined(connective, right)).unwrap_or_default()
}

/// With each operand of the outermost operator replaced.
fn mapped(
    query: Query<'_>,
    replace: &dyn Fn(Query<'_>) -> Result<QueryBuilder>,
) -> Result<QueryBuilder> {
    SqlError::check_stack()?;
    Ok(match (query.root(), operands(query)) {
        (Node::Not(operand), _) => replace(operand)?.negated(),
        (_, Some((connective, all))) => {
            joined(connective, all.into_iter().map(replace).collect::<Result<_>>()?)
        }
        _ => query.into(),
    })
}

fn sorted(query: Query<'_>) -> Result<QueryBuilder> {
    mapped(query, &sorted)
}

pub fn rewrite(query: Query<'_>, old: Query<'_>, new: Query<'_>) -> Result<QueryBuilder> {
    if old.is_empty() {
        return Ok(query.into());
    }
    replaced(sorted(query)?.as_query(), sorted(old)?.as_query(), new)
}

fn replaced(query: Query<'_>, old: Query<'_>, new: Query<'_>) -> Result<QueryBuilder> {
    if query.shape_key() == old.shape_key() {
        return Ok(new.into());
    }
    if let (
        Some((connective @ (Connective::And | Connective::Or), mut rest)),
        Some((sought, parts)),
    ) = (operands(query), operands(old))
        && sought == connective
        && parts.iter().all(|part| {
            rest.iter()
                .position(|it| it.shape_key() == part.shape_key())
                .map(|at| rest.remove(at))
                .is_some()
        })
    {
        let rest = rest.into_iter().map(|it| replaced(it, old, new));
        return Ok(joined(connective, rest.chain([Ok(new.into())]).collect::<Result<_>>()?));
    }
    mapped(query, &|operand| replaced(operand, old, new))
}
