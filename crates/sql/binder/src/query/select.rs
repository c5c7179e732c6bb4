//! SELECT and VALUES.

use super::scope::{Clause, reference_parts};
use crate::binder::Binder;
use crate::error::{At, syntax_error};
use crate::{Expr, ExprKind, Location, Output, Select, Source};
use pg_raw_parse::nodes::SelectStmt;
use pg_raw_parse::raw::{LimitOption, SetOperation};
use pg_raw_parse::{ConstValue, Node};
use unlatch_types::{Result, SqlError, SqlState, Type};

impl Binder<'_> {
    pub(crate) fn select(&mut self, query: &SelectStmt) -> Result<Box<Select>> {
        let mut select = self.select_untyped(query)?;
        self.resolve_output(&mut select.output)?;
        Ok(select)
    }

    /// Leaves untyped literals and parameters in the output, for INSERT to give them a type.
    pub(super) fn select_untyped(&mut self, query: &SelectStmt) -> Result<Box<Select>> {
        self.query(query, None)
    }

    /// `recursion` is the query of WITH RECURSIVE that this is, if it is one.
    pub(super) fn query(
        &mut self,
        query: &SelectStmt,
        recursion: Option<usize>,
    ) -> Result<Box<Select>> {
        self.check_into_clause(query)?;
        self.with(query.with_clause(), |binder| {
            binder.in_scope(None, Clause::SelectList, |binder| {
                binder.note_locking_clauses(query);
                let (from, output) = binder.source_and_output(query, recursion)?;
                binder.note_output(query, &output.columns);
                binder.further_clauses(query, from, output)
            })
        })
    }

    fn source_and_output(
        &mut self,
        query: &SelectStmt,
        recursion: Option<usize>,
    ) -> Result<(Option<Source>, Output)> {
        let from = if query.op != SetOperation::SETOP_NONE {
            self.set_source(query, recursion)?
        } else if !query.values_lists().is_empty() {
            self.values_source(query.values_lists())?
        } else {
            self.note_whole_rows(Node::SelectStmt(query), query.from_clause())?;
            let from = self.sources(query.from_clause())?;
            self.window_clause(query.window_clause())?;
            self.scope().clause = Clause::SelectList;
            return Ok((from, self.output(query.target_list().iter())?));
        };
        Ok((Some(from), self.star(&[], Location::NONE)?))
    }

    /// The order is the one in which PostgreSQL finds errors and infers parameters.
    fn further_clauses(
        &mut self,
        query: &SelectStmt,
        mut from: Option<Source>,
        mut output: Output,
    ) -> Result<Box<Select>> {
        let filter = self.filter(query.where_clause(), Clause::Where)?;
        let mut filter =
            self.scope().ranges.iter().fold(filter, |filter, range| range.restrict(filter));
        let having = self.filter(query.having_clause(), Clause::Having)?;
        let order = query.sort_clause().iter().map(|item| self.sort_key(item, &mut output));
        let mut order = order.collect::<Result<_>>()?;
        if let (Some(Source::SetOperation(_)), Some(extra)) =
            (&from, output.values.get(output.columns.len()))
        {
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
                .with_detail("Only result column names can be used, not expressions or functions.")
                .with_hint("Add the expression/function to every SELECT, or move the UNION into a FROM clause.")
                .at(extra.location));
        }
        let keys = self.group_by(query, &mut output)?;
        let distinct = self.distinct(query.distinct_clause(), &mut output, &mut order)?;
        let offset = self.row_count(query.limit_offset(), Clause::Offset)?;
        let limit = self.row_count(query.limit_count(), Clause::Limit)?;
        let keeps_ties = query.limit_option == LimitOption::LIMIT_OPTION_WITH_TIES;
        if keeps_ties && matches!(query.limit_count(), Node::A_Const(count) if count.isnull) {
            let message = "row count cannot be null in FETCH FIRST ... WITH TIES clause";
            return Err(SqlError::new(SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, message));
        }
        let grouping = self.grouping(query, keys, having, &mut output)?;
        let locks = self.locked_tables(query, from.as_ref(), grouping.as_ref(), &output)?;
        self.guard_locked(&mut from, &mut filter)?;
        Ok(Box::new(Select {
            locks,
            from,
            filter,
            grouping,
            output,
            order,
            distinct,
            offset,
            limit,
            keeps_ties,
            is_barrier: false,
        }))
    }

    pub(crate) fn filter(&mut self, node: Node<'_>, clause: Clause) -> Result<Option<Expr>> {
        if matches!(node, Node::None) {
            return Ok(None);
        }
        self.scope().clause = clause;
        let construct = match clause {
            Clause::JoinOn => "JOIN/ON",
            Clause::MergeWhen => "WHEN",
            _ => clause.name(),
        };
        self.condition(node, construct).map(Some)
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
