//! Grouped queries.
//!
//! The select list and HAVING are first bound against the row of FROM, with the [`Summary`]s as
//! further columns. [`Regrouper`] then rewrites them to read the group's row.

use super::grouping_sets::Keys;
use super::range::Range;
use super::scope::Scope;
use super::select::own_columns;
use crate::binder::Binder;
use crate::error::At;
use crate::{AggregateCall, Expr, ExprKind, Grouping, Location, Output, Select};
use pg_raw_parse::nodes::SelectStmt;

use unlatch_catalog::Timing;
use unlatch_types::{Oid, Result, SqlError, SqlState, Typmod};

/// A value that a group has, and no row.
#[derive(PartialEq)]
pub(crate) enum Summary {
    Aggregate(AggregateCall),
    /// GROUPING() of these keys.
    Grouping(Vec<Expr>),
}

impl Summary {
    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Aggregate(call) => call.operands_mut().collect(),
            Self::Grouping(keys) => keys.iter_mut().collect(),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Aggregate(_) => "aggregate functions",
            Self::Grouping(_) => "grouping operations",
        }
    }
}

impl Scope {
    /// The kind and place of a summary of this query, in an expression `depth` levels further in.
    pub fn summary_within(&self, expr: &Expr, depth: usize) -> Option<(&'static str, Location)> {
        let mut found = None;
        expr.walk(depth, &mut |expr, level| match expr.kind {
            ExprKind::Column { depth, index } if depth == level && found.is_none() => {
                let summary = index.checked_sub(self.columns().len());
                found = summary.map(|summary| (self.summaries[summary].kind(), expr.location));
            }
            _ => {}
        });
        found
    }
}

impl Binder<'_> {
    pub(super) fn grouping(
        &mut self,
        query: &SelectStmt,
        (Keys { keys, outputs }, sets): (Keys, Vec<Vec<usize>>),
        mut having: Option<Expr>,
        output: &mut Output,
    ) -> Result<Option<Grouping>> {
        let mut summaries = std::mem::take(&mut self.scope().summaries);
        if query.group_clause().is_empty() && summaries.is_empty() && having.is_none() {
            return Ok(None);
        }
        // A literal may then be a key, which a parameter in its place would not be.
        self.reads_literals_differently |= sets.len() > 1;
        if !query.sort_clause().is_empty() || !query.distinct_clause().is_empty() {
            summaries.iter_mut().flat_map(Summary::operands_mut).for_each(|it| self.note_key(it));
        }
        let (masks, aggregates) = Default::default();
        let mut grouping = Grouping { keys, sets, masks, aggregates, having: None };
        let determine = |range| {
            add_determined_columns(&mut grouping, range, output.values.iter().chain(&having))
        };
        let primary_keys: Vec<_> = self.scope().ranges.iter().filter_map(determine).collect();
        primary_keys.into_iter().for_each(|key| self.pin_unnamed(key));
        let scope = &*self.scope();
        let places = place_summaries(&mut grouping, summaries)?;
        let regrouper = Regrouper { grouping: &grouping, places, scope };
        for expr in output.values.iter_mut().chain(&mut having) {
            regrouper.expression(expr, 0)?;
        }
        for (index, position) in outputs.into_iter().enumerate() {
            if let Some(position) = position {
                output.values[position].kind = ExprKind::Column { depth: 0, index };
            }
        }
        for argument in grouping.aggregates.iter().flat_map(AggregateCall::direct_arguments) {
            regrouper.expression(&mut argument.clone(), 0)?;
        }
        Ok(Some(Grouping { having, ..grouping }))
    }
}

/// Returns where each is in the group's row.
fn place_summaries(grouping: &mut Grouping, summaries: Vec<Summary>) -> Result<Vec<usize>> {
    let masks = summaries.iter().filter(|it| matches!(it, Summary::Grouping(_))).count();
    if masks == 0 && grouping.sets.len() == 1 {
        grouping.sets.clear();
    }
    let marks = if grouping.sets.is_empty() { 0 } else { masks + 1 };
    let position = |value: &Expr| {
        grouping.keys.iter().position(|key| key.kind == value.kind).ok_or_else(|| {
            let message =
                "arguments to GROUPING must be grouping expressions of the associated query level";
            SqlError::new(SqlState::GROUPING_ERROR, message).at(value.location)
        })
    };
    let place = |summary| match summary {
        Summary::Aggregate(call) => {
            grouping.aggregates.push(call);
            Ok(grouping.keys.len() + marks + grouping.aggregates.len() - 1)
        }
        Summary::Grouping(keys) => {
            grouping.masks.push(keys.iter().map(position).collect::<Result<_>>()?);
            Ok(grouping.keys.len() + grouping.masks.len() - 1)
        }
    };
    summaries.into_iter().map(place).collect()
}

/// A table's primary key determines its other columns, so grouping by them too changes nothing.
/// Gives the key if any column relies on it.
fn add_determined_columns<'a>(
    Grouping { keys, sets, .. }: &mut Grouping,
    range: &Range,
    users: impl Iterator<Item = &'a Expr>,
) -> Option<Oid> {
    let position = |keys: &[Expr], index| {
        keys.iter().position(|key| key.kind == ExprKind::Column { depth: 0, index })
    };
    let primary_key = range.table.as_ref().and_then(|table| table.primary_key());
    let key = primary_key.filter(|key| key.timing == Timing::NotDeferrable)?;
    let (start, stated) = (range.start()?, keys.len());
    let is_in_all_sets =
        |index| position(keys, index).is_some_and(|key| sets.iter().all(|set| set.contains(&key)));
    if !key.columns.iter().all(|part| is_in_all_sets(start + part.column)) {
        return None;
    }
    for (index, location) in users.flat_map(own_columns) {
        let key = match range.marker {
            _ if position(keys, index).is_some() => continue,
            Some((marker, ty)) if marker == index => Expr::column(0, index, ty, Typmod::NONE),
            _ if (start..start + range.columns.len()).contains(&index) => {
                range.value(0, index - start, location)
            }
            _ => continue,
        };
        sets.iter_mut().for_each(|set| set.push(keys.len()));
        keys.push(key);
    }
    (keys.len() > stated).then_some(key.oid)
}

struct Regrouper<'a> {
    grouping: &'a Grouping,
    /// Where each summary is in the group's row.
    places: Vec<usize>,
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
            let Some(summary) = index.checked_sub(self.scope.columns().len()) else {
                return Err(ungrouped(self.scope, *index, level).at(expr.location));
            };
            *index = self.places[summary];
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
        self.grouping.keys.iter().position(|key| match (&expr.kind, &key.kind) {
            // One that is written out is NULL in the sets that lack it.
            (ExprKind::Constant(_) | ExprKind::Parameter(_), _)
                if self.grouping.sets.is_empty() || expr.location.offset().is_none() =>
            {
                false
            }
            (&ExprKind::Column { depth, index }, kind) => {
                // A cast of a column does not determine the column.
                let is_cast = |it: &Expr| {
                    self.scope
                        .columns()
                        .get(index)
                        .is_some_and(|own| own.ty.uncollated() != it.ty.uncollated())
                };
                depth == level
                    && *kind == ExprKind::Column { depth: 0, index }
                    && (is_cast(expr) || !is_cast(key))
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
