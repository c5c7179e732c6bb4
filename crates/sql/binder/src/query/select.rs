//! SELECT and VALUES.

use super::scope::{Clause, reference_parts};
use crate::binder::Binder;
use crate::error::{At, refuse, syntax_error};
use crate::{Expr, ExprKind, Location, Output, Select, SortKey};
use pg_raw_parse::nodes::{SelectStmt, SortBy};
use pg_raw_parse::raw::{LimitOption, SetOperation, SortByDir, SortByNulls};
use pg_raw_parse::{ConstValue, Node};
use unlatch_types::{Result, SortOrder, SqlError, SqlState, Type};

impl Binder<'_> {
    pub(crate) fn select(&mut self, query: &SelectStmt) -> Result<Box<Select>> {
        let mut select = self.select_untyped(query)?;
        self.resolve_output(&mut select.output)?;
        Ok(select)
    }

    /// Leaves untyped literals and parameters in the output, for INSERT to give them a type.
    pub(super) fn select_untyped(&mut self, query: &SelectStmt) -> Result<Box<Select>> {
        refuse_unbuilt_clauses(query)?;
        self.check_into_clause(query)?;
        self.in_scope(None, Clause::SelectList, |binder| binder.select_clauses(query))
    }

    /// The order is the one in which PostgreSQL finds errors and infers parameters.
    fn select_clauses(&mut self, query: &SelectStmt) -> Result<Box<Select>> {
        let (from, mut output) = if query.values_lists().is_empty() {
            let from = self.sources(query.from_clause())?;
            self.scope().clause = Clause::SelectList;
            (from, self.output(query.target_list().iter())?)
        } else {
            let from = self.values_source(query.values_lists())?;
            (Some(from), self.star(&[], Location::NONE)?)
        };
        let filter = self.filter(query.where_clause(), Clause::Where)?;
        let having = self.filter(query.having_clause(), Clause::Having)?;
        let order = query.sort_clause().iter().map(|item| self.sort_key(item, &mut output));
        let order = order.collect::<Result<_>>()?;
        let grouping = self.grouping(query, having, &mut output)?;
        let offset = self.row_count(query.limit_offset(), Clause::Offset)?;
        let limit = self.row_count(query.limit_count(), Clause::Limit)?;
        let from = from.or(self.scope().set_call.take());
        Ok(Box::new(Select { from, filter, grouping, output, order, offset, limit }))
    }

    pub(super) fn filter(&mut self, node: Node<'_>, clause: Clause) -> Result<Option<Expr>> {
        if matches!(node, Node::None) {
            return Ok(None);
        }
        self.scope().clause = clause;
        let construct = if clause == Clause::JoinOn { "JOIN/ON" } else { clause.name() };
        self.condition(node, construct).map(Some)
    }

    fn sort_key(&mut self, item: &SortBy, output: &mut Output) -> Result<SortKey> {
        refuse([(item.sortby_dir == SortByDir::SORTBY_USING, "ORDER BY with USING")])?;
        self.scope().clause = Clause::OrderBy;
        let value = match self.output_reference(item.node(), output)? {
            Some(position) => position,
            None => {
                let value = self.expression(item.node())?;
                output.values.iter().position(|known| *known == value).unwrap_or_else(|| {
                    output.values.push(value);
                    output.values.len() - 1
                })
            }
        };
        self.make_comparable(&mut output.values[value], "an ordering")?;
        Ok(SortKey { value, order: sort_order(item.sortby_dir, item.sortby_nulls) })
    }

    /// `needed` is the kind of operator that the message says is missing.
    pub(super) fn make_comparable(&mut self, value: &mut Expr, needed: &str) -> Result<()> {
        self.resolve_unknown(value)?;
        if !value.ty.is_ordered() {
            let message = format!("could not identify {needed} operator for type {}", value.ty);
            return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message).at(value.location));
        }
        Ok(())
    }

    /// The output column that an item of ORDER BY or GROUP BY means by its name or its number.
    pub(super) fn output_reference(
        &mut self,
        node: Node<'_>,
        output: &Output,
    ) -> Result<Option<usize>> {
        let scope = self.scope();
        let clause = scope.clause.name();
        match node {
            Node::A_Const(constant) => numbered_output(constant.val(), output, clause)
                .map(Some)
                .at(Location(constant.location)),
            Node::ColumnRef(reference) => {
                let (qualifiers, name) = reference_parts(reference)?;
                let Some(name) = name.filter(|_| qualifiers.is_empty()) else { return Ok(None) };
                // GROUP BY prefers an input column, and ORDER BY an output column.
                if scope.clause == Clause::GroupBy
                    && scope.find(name).at(Location(reference.location))?.is_some()
                {
                    return Ok(None);
                }
                named_output(name, output, clause).at(Location(reference.location))
            }
            _ => Ok(None),
        }
    }

    fn row_count(&mut self, node: Node<'_>, clause: Clause) -> Result<Option<Expr>> {
        if matches!(node, Node::None) {
            return Ok(None);
        }
        self.scope().clause = clause;
        let count = self.expression(node)?;
        let count = self.coerce_argument(count, Type::Int8, clause.name())?;
        if let Some((_, location)) = own_columns(&count).first() {
            let message = format!("argument of {} must not contain variables", clause.name());
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(*location));
        }
        Ok(Some(count))
    }
}

/// The columns of its own query's input row that an expression uses, also in its subqueries.
pub(crate) fn own_columns(expr: &Expr) -> Vec<(usize, Location)> {
    let mut found = Vec::new();
    expr.walk(0, &mut |expr, level| match expr.kind {
        ExprKind::Column { depth, index } if depth == level => found.push((index, expr.location)),
        _ => {}
    });
    found
}

pub(crate) fn sort_order(direction: SortByDir::Type, nulls: SortByNulls::Type) -> SortOrder {
    let descending = direction == SortByDir::SORTBY_DESC;
    let nulls_first = match nulls {
        SortByNulls::SORTBY_NULLS_DEFAULT => descending,
        stated => stated == SortByNulls::SORTBY_NULLS_FIRST,
    };
    SortOrder { descending, nulls_first }
}

pub(super) fn refuse_unbuilt_clauses(query: &SelectStmt) -> Result<()> {
    let is_distinct_on = query.distinct_clause().iter().any(|key| !matches!(key, Node::None));
    refuse([
        (query.with_clause().is_some(), "WITH"),
        (query.op == SetOperation::SETOP_UNION, "UNION"),
        (query.op == SetOperation::SETOP_INTERSECT, "INTERSECT"),
        (query.op == SetOperation::SETOP_EXCEPT, "EXCEPT"),
        (is_distinct_on, "DISTINCT ON"),
        (!query.window_clause().is_empty(), "WINDOW"),
        (query.limit_option == LimitOption::LIMIT_OPTION_WITH_TIES, "WITH TIES"),
        (!query.locking_clause().is_empty(), "FOR UPDATE or FOR SHARE"),
    ])
}

fn numbered_output(number: Option<ConstValue<'_>>, output: &Output, clause: &str) -> Result<usize> {
    let Some(ConstValue::Integer(number)) = number else {
        return Err(syntax_error(format!("non-integer constant in {clause}")));
    };
    let position = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
    position.filter(|&position| position < output.columns.len()).ok_or_else(|| {
        let message = format!("{clause} position {number} is not in select list");
        SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message)
    })
}

fn named_output(name: &str, output: &Output, clause: &str) -> Result<Option<usize>> {
    let mut named = (0..output.columns.len()).filter(|&each| output.columns[each].name == name);
    let Some(first) = named.next() else { return Ok(None) };
    if named.any(|other| output.values[other] != output.values[first]) {
        let message = format!("{clause} \"{name}\" is ambiguous");
        return Err(SqlError::new(SqlState::AMBIGUOUS_COLUMN, message));
    }
    Ok(Some(first))
}
