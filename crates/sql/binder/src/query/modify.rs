//! INSERT, UPDATE and DELETE.

use super::from::{simple_location, value_lists};
use super::range::Range;
use super::scope::Clause;
use super::select::refuse_unbuilt_clauses;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::names::{column_position, repeated_column};
use crate::{Delete, Expr, Insert, Location, Output, OutputColumn, Select, Source, Update};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{
    DeleteStmt, InsertStmt, RangeVar, ResTarget, ReturningClause, SelectStmt, UpdateStmt,
};
use pg_raw_parse::raw::OverridingKind;
use std::collections::BTreeMap;
use std::sync::Arc;
use unlatch_catalog::{Column, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Result, SqlError, SqlState, Type};

/// The columns that an INSERT gives values for.
struct Targets<'a> {
    table: &'a Table,
    /// Their positions, and where they are named. Empty without a column list.
    named: Vec<(usize, Location)>,
    /// For each of those that has subscripts or fields: the part as a column, and the way to it.
    parts: Vec<Option<(Column, &'a NodeList)>>,
}

impl Binder<'_> {
    pub(crate) fn insert(&mut self, insert: &InsertStmt) -> Result<Insert> {
        refuse([
            (insert.on_conflict_clause().is_some(), "ON CONFLICT"),
            (insert.override_ != OverridingKind::OVERRIDING_NOT_SET, "OVERRIDING"),
        ])?;
        let (table, range) = self.target_table(insert.relation())?;
        let targets =
            self.in_scope(None, Clause::Values, |binder| binder.targets(&table, insert.cols()))?;
        let (from, given) =
            self.in_scope(None, Clause::Values, |binder| match insert.select_stmt() {
                Node::SelectStmt(query) if is_plain_values(query) => {
                    refuse_unbuilt_clauses(query)?;
                    binder.inserted_values(query.values_lists(), &targets)
                }
                Node::SelectStmt(query) => binder.inserted_query(query, &targets),
                _ => Ok((None, Vec::new())),
            })?;
        let output = self.whole_row(&targets, given)?;
        let rows = Select { from, output, ..Select::default() };
        let returning = self.in_scope(Some(range), Clause::Returning, |binder| {
            binder.returning(insert.returning_clause())
        })?;
        Ok(Insert { table, rows, returning })
    }

    /// Returns the source of rows, and a value for each target.
    fn inserted_values(
        &mut self,
        lists: &NodeList,
        targets: &Targets<'_>,
    ) -> Result<(Option<Source>, Vec<Expr>)> {
        let mut rows = Vec::with_capacity(lists.len());
        if lists.len() == 1 {
            self.scope().clause = Clause::InsertedRow;
        }
        for list in value_lists(lists)? {
            // A whole row is bound before any of it is converted, which decides parameters' types.
            let values = list.iter().map(|node| self.value_or_default(node));
            let values = values.collect::<Result<Vec<_>>>()?;
            targets.check_count(list.iter().map(simple_location))?;
            if values
                .iter()
                .zip(&targets.parts)
                .any(|(value, part)| value.is_none() && part.is_some())
            {
                return Err(default_for_part());
            }
            let row = values.into_iter().enumerate();
            let row = row.map(|(index, value)| self.stored_value(value, targets.column(index)));
            rows.push(row.collect::<Result<Vec<_>>>()?);
        }
        if rows.len() == 1 {
            return Ok((None, required(rows.pop())?));
        }
        let column =
            |(index, value): (usize, &Expr)| Expr::column(0, index, value.ty, value.typmod);
        let given = required(rows.first())?.iter().enumerate().map(column).collect();
        Ok((Some(Source::Values(rows)), given))
    }

    fn inserted_query(
        &mut self,
        query: &SelectStmt,
        targets: &Targets<'_>,
    ) -> Result<(Option<Source>, Vec<Expr>)> {
        let mut query = self.select_untyped(query)?;
        let values = &mut query.output.values[..query.output.columns.len()];
        targets.check_count(values.iter().map(|value| value.location))?;
        let mut given = Vec::with_capacity(values.len());
        for (index, value) in values.iter_mut().enumerate() {
            let value = match value.ty {
                // An untyped literal or parameter moves out, to take its column's type.
                Type::Unknown => std::mem::replace(value, Expr::null(Type::Text)),
                ty => Expr::column(0, index, ty, value.typmod).located(value.location),
            };
            given.push(self.assign(value, targets.column(index))?);
        }
        self.resolve_output(&mut query.output)?;
        Ok((Some(Source::Subquery(query)), given))
    }

    /// Puts the given values in the table's order, and defaults in the gaps.
    fn whole_row(&mut self, targets: &Targets<'_>, given: Vec<Expr>) -> Result<Output> {
        let table = targets.table;
        let mut row = vec![None; table.columns.len()];
        for (index, value) in given.into_iter().enumerate() {
            let position = targets.position(index);
            row[position] = Some(match targets.parts.get(index) {
                Some(Some((_, steps))) => {
                    let column = &table.columns[position];
                    let null = || Expr { typmod: column.typmod, ..Expr::null(column.ty) };
                    let old = row[position].take().unwrap_or_else(null);
                    self.in_scope(None, Clause::Values, |binder| {
                        binder.assign_part(old, column, steps, value)
                    })?
                }
                _ => value,
            });
        }
        let mut output = Output { values: Vec::new(), columns: Vec::new() };
        for (value, column) in row.into_iter().zip(&table.columns) {
            let value = self.stored_value(value, column)?;
            output.columns.push(OutputColumn::computed(&column.name, &value));
            output.values.push(value);
        }
        Ok(output)
    }

    pub(crate) fn update(&mut self, update: &UpdateStmt) -> Result<Update> {
        refuse([(!update.from_clause().is_empty(), "UPDATE with FROM")])?;
        let (table, range) = self.target_table(update.relation())?;
        self.in_scope(Some(range), Clause::Where, |binder| {
            let filter = binder.filter(update.where_clause(), Clause::Where)?;
            let returning = binder.returning(update.returning_clause())?;
            let assignments = binder.assignments(update, &table)?;
            Ok(Update { table, filter, assignments, returning })
        })
    }

    fn assignments(&mut self, update: &UpdateStmt, table: &Table) -> Result<Vec<(usize, Expr)>> {
        self.scope().clause = Clause::Update;
        let values = update.target_list().iter().map(|target| self.value_or_default(target.val()));
        let values = values.collect::<Result<Vec<_>>>()?;
        let (mut assignments, mut in_parts) = (Vec::with_capacity(values.len()), BTreeMap::new());
        for (target, value) in update.target_list().iter().zip(values) {
            let position = target_position(table, target)?;
            let (column, steps) = (&table.columns[position], target.indirection());
            if steps.is_empty() {
                assignments.push((position, self.stored_value(value, column)?));
                continue;
            }
            let old = in_parts
                .remove(&position)
                .unwrap_or_else(|| Expr::column(0, position, column.ty, column.typmod));
            in_parts.insert(
                position,
                self.assign_part(old, column, steps, value.ok_or_else(default_for_part)?)?,
            );
        }
        for (position, value) in in_parts {
            assignments.push((position, self.assign(value, &table.columns[position])?));
        }
        assignments.sort_by_key(|&(position, _)| position);
        if let Some(pair) = assignments.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let name = &table.columns[pair[0].0].name;
            return Err(syntax_error(format!("multiple assignments to same column \"{name}\"")));
        }
        Ok(assignments)
    }

    pub(crate) fn delete(&mut self, delete: &DeleteStmt) -> Result<Delete> {
        refuse([(!delete.using_clause().is_empty(), "DELETE with USING")])?;
        let (table, range) = self.target_table(delete.relation())?;
        self.in_scope(Some(range), Clause::Where, |binder| {
            let filter = binder.filter(delete.where_clause(), Clause::Where)?;
            Ok(Delete { table, filter, returning: binder.returning(delete.returning_clause())? })
        })
    }

    fn target_table(&mut self, name: Option<&RangeVar>) -> Result<(Arc<Table>, Range)> {
        let name = required(name)?;
        let table = self.open_table(name, LockMode::RowExclusive)?;
        let range = Range::of_table(&table).aliased(name.alias())?;
        Ok((table, range))
    }

    /// `None` for DEFAULT.
    fn value_or_default(&mut self, node: Node<'_>) -> Result<Option<Expr>> {
        match node {
            Node::SetToDefault(_) => Ok(None),
            _ => self.expression(node).map(Some),
        }
    }

    fn stored_value(&mut self, value: Option<Expr>, column: &Column) -> Result<Expr> {
        match value {
            Some(value) => self.assign(value, column),
            None => self.default_value(column),
        }
    }

    fn returning(&mut self, clause: Option<&ReturningClause>) -> Result<Option<Output>> {
        let Some(clause) = clause else { return Ok(None) };
        refuse([(!clause.options().is_empty(), "OLD or NEW in RETURNING")])?;
        self.scope().clause = Clause::Returning;
        let mut output = self.output(result_targets(clause.exprs())?.into_iter())?;
        if output.columns.is_empty() {
            return Err(syntax_error("RETURNING must have at least one column"));
        }
        self.resolve_output(&mut output)?;
        Ok(Some(output))
    }

    fn targets<'a>(&mut self, table: &'a Table, list: &'a NodeList) -> Result<Targets<'a>> {
        let mut targets = Targets { table, named: Vec::new(), parts: Vec::new() };
        for target in result_targets(list)? {
            let (position, location) = (target_position(table, target)?, Location(target.location));
            let (column, steps) = (&table.columns[position], target.indirection());
            let mut earlier = targets.named.iter().zip(&targets.parts);
            if earlier.any(|(&(other, _), part)| {
                other == position && (part.is_none() || steps.is_empty())
            }) {
                return Err(repeated_column(&column.name).at(location));
            }
            let part =
                if steps.is_empty() { None } else { Some((self.part_of(column, steps)?, steps)) };
            targets.named.push((position, location));
            targets.parts.push(part);
        }
        Ok(targets)
    }
}

fn default_for_part() -> SqlError {
    SqlError::new(
        SqlState::FEATURE_NOT_SUPPORTED,
        "cannot set an array element or a subfield to DEFAULT",
    )
}

impl Targets<'_> {
    fn position(&self, index: usize) -> usize {
        self.named.get(index).map_or(index, |&(position, _)| position)
    }

    fn column(&self, index: usize) -> &Column {
        match self.parts.get(index) {
            Some(Some((part, _))) => part,
            _ => &self.table.columns[self.position(index)],
        }
    }

    /// Takes the location of each value.
    fn check_count(&self, mut values: impl ExactSizeIterator<Item = Location>) -> Result<()> {
        if let Some(&(_, location)) = self.named.get(values.len()) {
            return Err(
                syntax_error("INSERT has more target columns than expressions").at(location)
            );
        }
        let room = if self.named.is_empty() { self.table.columns.len() } else { self.named.len() };
        match values.nth(room) {
            Some(location) => {
                Err(syntax_error("INSERT has more expressions than target columns").at(location))
            }
            None => Ok(()),
        }
    }
}

fn is_plain_values(query: &SelectStmt) -> bool {
    !query.values_lists().is_empty()
        && query.with_clause().is_none()
        && query.sort_clause().is_empty()
        && matches!((query.limit_count(), query.limit_offset()), (Node::None, Node::None))
}

fn result_targets(list: &NodeList) -> Result<Vec<&ResTarget>> {
    list.iter().map(|node| node.try_into().map_err(|_| malformed())).collect()
}

fn target_position(table: &Table, target: &ResTarget) -> Result<usize> {
    column_position(table, required(target.name())?).at(Location(target.location))
}
