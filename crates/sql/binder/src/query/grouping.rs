//! GROUP BY, HAVING and DISTINCT.
//!
//! The select list and HAVING are first bound against the row of FROM, with the aggregates as
//! further columns. [`Regrouper`] then rewrites them to read the group's row.

use super::range::Range;
use super::scope::{Clause, Scope};
use super::select::own_columns;
use crate::binder::Binder;
use crate::error::{At, refuse};
use crate::{Expr, ExprKind, Grouping, Output, Select};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SelectStmt;
use unlatch_types::{Result, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn grouping(
        &mut self,
        query: &SelectStmt,
        mut having: Option<Expr>,
        output: &mut Output,
    ) -> Result<Option<Grouping>> {
        let keys = query.group_clause().iter().map(|item| self.group_key(item, output));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        let aggregates = std::mem::take(&mut self.scope().aggregates);
        let is_grouped = !keys.is_empty() || !aggregates.is_empty() || having.is_some();
        let is_distinct = !query.distinct_clause().is_empty();
        let has_set = self.scope().set_call.is_some();
        refuse([
            (is_grouped && is_distinct, "DISTINCT in a grouped query"),
            (is_grouped && has_set, "a set-returning function in a grouped select list"),
        ])?;
        if is_distinct {
            keys = self.distinct_keys(output)?;
        } else if !is_grouped {
            return Ok(None);
        }

        let scope = &*self.scope();
        for range in &scope.ranges {
            add_determined_columns(&mut keys, range, output.values.iter().chain(&having));
        }
        let regrouper = Regrouper { keys: &keys, scope };
        for expr in output.values.iter_mut().chain(&mut having) {
            regrouper.expression(expr, 0)?;
        }
        Ok(Some(Grouping { keys, aggregates, having }))
    }

    fn group_key(&mut self, item: Node<'_>, output: &mut Output) -> Result<Expr> {
        self.scope().clause = Clause::GroupBy;
        let Some(position) = self.output_reference(item, output)? else {
            let mut key = self.expression(item)?;
            self.make_comparable(&mut key, "an equality")?;
            return Ok(key);
        };
        let key = &mut output.values[position];
        let scope = self.scope();
        let is_aggregate = |index| index >= scope.columns().len() && scope.set_call.is_none();
        if let Some(&(_, location)) = own_columns(key).iter().find(|used| is_aggregate(used.0)) {
            let message = "aggregate functions are not allowed in GROUP BY";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message).at(location));
        }
        self.make_comparable(key, "an equality")?;
        self.repeat(key)
    }

    /// DISTINCT is a grouping by every output column.
    fn distinct_keys(&mut self, output: &mut Output) -> Result<Vec<Expr>> {
        if let Some(extra) = output.values.get(output.columns.len()) {
            let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
            let error = SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message);
            return Err(error.at(extra.location));
        }
        let key = |value: &mut Expr| {
            self.make_comparable(value, "an equality")?;
            self.repeat(value)
        };
        output.values.iter_mut().map(key).collect()
    }
}

/// A table's primary key determines its other columns, so grouping by them too changes nothing.
fn add_determined_columns<'a>(
    keys: &mut Vec<Expr>,
    range: &Range,
    users: impl Iterator<Item = &'a Expr>,
) {
    let has = |keys: &[Expr], index| {
        keys.iter().any(|key| key.kind == ExprKind::Column { depth: 0, index })
    };
    let primary_key = range.table.as_ref().and_then(|table| table.primary_key());
    let Some((key, start)) = primary_key.zip(range.start()) else { return };
    if !key.columns.iter().all(|part| has(keys, start + part.column)) {
        return;
    }
    for (index, location) in users.flat_map(own_columns) {
        if (start..start + range.columns.len()).contains(&index) && !has(keys, index) {
            keys.push(range.value(0, index - start, location));
        }
    }
}

struct Regrouper<'a> {
    keys: &'a [Expr],
    scope: &'a Scope,
}

impl Regrouper<'_> {
    /// `level` counts the subqueries between the grouped query and `expr`.
    fn expression(&self, expr: &mut Expr, level: usize) -> Result<()> {
        SqlError::check_stack()?;
        if let Some(index) = self.key_position(expr, level) {
            expr.kind = ExprKind::Column { depth: level, index };
            return Ok(());
        }
        if let ExprKind::Column { depth, index } = &mut expr.kind
            && *depth == level
        {
            let Some(aggregate) = index.checked_sub(self.scope.columns().len()) else {
                return Err(ungrouped(self.scope, *index, level).at(expr.location));
            };
            *index = self.keys.len() + aggregate;
        }
        expr.operands_mut().into_iter().try_for_each(|each| self.expression(each, level))?;
        expr.subquery_mut().map_or(Ok(()), |query| self.query(query, level + 1))
    }

    fn query(&self, query: &mut Select, level: usize) -> Result<()> {
        let (own, queries) = query.parts_mut();
        queries.into_iter().try_for_each(|inner| self.query(inner, level + 1))?;
        own.into_iter().try_for_each(|expr| self.expression(expr, level))
    }

    /// Types are left out of the comparison where a cast may have changed nothing else.
    fn key_position(&self, expr: &Expr, level: usize) -> Option<usize> {
        self.keys.iter().position(|key| match (&expr.kind, &key.kind) {
            (ExprKind::Constant(_) | ExprKind::Parameter(_), _) => false,
            (&ExprKind::Column { depth, index }, key) => {
                depth == level && *key == ExprKind::Column { depth: 0, index }
            }
            (own, other) => level == 0 && own == other && is_same_type(expr, key),
        })
    }
}

/// Casts through text share one function, so only their types tell them apart.
fn is_same_type(expr: &Expr, key: &Expr) -> bool {
    match expr.kind {
        ExprKind::Call { function, .. } if function.result.is_polymorphic() => expr.ty == key.ty,
        _ => expr.ty.shares_keys_with(key.ty),
    }
}

fn ungrouped(scope: &Scope, index: usize, level: usize) -> SqlError {
    let table = scope.range_at(index).and_then(|range| range.name.as_deref());
    let column = &scope.columns()[index].name;
    let column = format!("\"{}.{column}\"", table.unwrap_or("unnamed_subquery"));
    let message = match level {
        0 => format!(
            "column {column} must appear in the GROUP BY clause or be used in an aggregate function"
        ),
        _ => format!("subquery uses ungrouped column {column} from outer query"),
    };
    SqlError::new(SqlState::GROUPING_ERROR, message)
}
