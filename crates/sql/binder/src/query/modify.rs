//! INSERT, UPDATE and DELETE.

use super::from::{simple_location, value_lists};
use super::range::Range;
use super::scope::Clause;
use super::through_view::{Derivation, not_assignable};
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::names::{column_position, repeated_column};
use crate::{Delete, Expr, Insert, Join, JoinKind, Location, Output, OutputColumn};
use crate::{Purpose, Select, Source, Update};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{DeleteStmt, InsertStmt, RangeVar, ResTarget, SelectStmt, UpdateStmt};
use pg_raw_parse::raw::OverridingKind;
use std::sync::Arc;
use unlatch_catalog::{Column, Operation, Table};
use unlatch_types::{Privileges, Result, SqlError, SqlState, Type};

/// The columns that an INSERT gives values for.
pub(super) struct Targets<'a> {
    /// What the statement names: the table, or a view of it.
    table: &'a Table,
    derivation: Option<&'a Derivation>,
    overriding: OverridingKind::Type,
    /// Their positions, and where they are named. Empty without a column list.
    named: Vec<(usize, Location)>,
    /// For each of those that has subscripts or fields: the part as a column, and the way to it.
    parts: Vec<Option<(Column, &'a NodeList)>>,
}

impl Binder<'_> {
    pub(crate) fn insert(&mut self, insert: &InsertStmt) -> Result<Insert> {
        let (table, range) =
            self.target_table(insert.relation(), "insert into", &[Operation::Insert])?;
        let targets = self.in_scope(None, Clause::Values, |binder| {
            binder.targets((&table, &range), insert.cols(), insert.override_)
        })?;
        let (from, given) =
            self.in_scope(None, Clause::Values, |binder| match insert.select_stmt() {
                Node::SelectStmt(query) if is_plain_values(query) => {
                    binder.inserted_values(query.values_lists(), &targets)
                }
                Node::SelectStmt(query) => binder.inserted_query(query, &targets),
                _ => Ok((None, Vec::new())),
            })?;
        let output = self.whole_row(&targets, given)?;
        let rows = Select::plain(from, output);
        self.in_scope(Some(range.clone()), Clause::Returning, |binder| {
            let on_conflict = insert.on_conflict_clause().map(|it| binder.on_conflict(it, &table));
            let on_conflict = on_conflict.transpose()?;
            let (fields, returning) = binder.returning(insert.returning_clause(), 0)?;
            Ok(Insert {
                table: table.clone(),
                rows,
                on_conflict,
                fields,
                checks: range.checks(),
                returning,
                fires_triggers: true,
            })
        })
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
            rows.push(self.inserted_row(list, targets)?);
        }
        if rows.len() == 1 {
            return Ok((None, required(rows.pop())?));
        }
        let column =
            |(index, value): (usize, &Expr)| Expr::column(0, index, value.ty, value.typmod);
        let given = required(rows.first())?.iter().enumerate().map(column).collect();
        Ok((Some(Source::Values(rows)), given))
    }

    pub(super) fn inserted_row(
        &mut self,
        list: &NodeList,
        targets: &Targets<'_>,
    ) -> Result<Vec<Expr>> {
        // A whole row is bound before any of it is converted, which decides parameters' types.
        let (mut values, mut locations) = (Vec::with_capacity(list.len()), Vec::new());
        for node in list {
            match self.expanded_row(node)? {
                Some(fields) => values.extend(fields.into_iter().map(|(_, value)| Some(value))),
                None => values.push(self.value_or_default(node)?),
            }
            locations.resize(values.len(), simple_location(node));
        }
        targets.check_count(locations.into_iter())?;
        if values.iter().zip(&targets.parts).any(|(value, part)| value.is_none() && part.is_some())
        {
            return Err(default_for_part());
        }
        let row = values.into_iter().enumerate();
        let stored =
            |(index, value): (usize, Option<Expr>)| self.inserted_value(value, targets, index);
        row.map(stored).collect()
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
            given.push(self.inserted_value(Some(value), targets, index)?);
        }
        self.resolve_output(&mut query.output)?;
        Ok((Some(Source::Subquery(query)), given))
    }

    /// For the target with this index. `None` stands for DEFAULT.
    fn inserted_value(
        &mut self,
        value: Option<Expr>,
        targets: &Targets<'_>,
        index: usize,
    ) -> Result<Expr> {
        let position = targets.position(index)?;
        match value {
            Some(value) if targets.takes_value(position)? => {
                self.assign(value, targets.column(index))
            }
            _ => self.inserted_default(targets, position),
        }
    }

    /// To the table, a view's default is a value like any other.
    fn inserted_default(&mut self, targets: &Targets<'_>, position: usize) -> Result<Expr> {
        let column = &targets.changed().columns[position];
        match targets.derivation.and_then(|it| it.defaults.get(&position)) {
            Some(sql) if targets.takes_value(position)? => {
                self.stored_expression(sql, Purpose::Default(column))
            }
            _ => self.default_value(column),
        }
    }

    /// Puts the given values in the table's order, and defaults in the gaps.
    pub(super) fn whole_row(&mut self, targets: &Targets<'_>, given: Vec<Expr>) -> Result<Output> {
        if let Some((view, column)) = targets.derivation.and_then(|it| it.stray_default.as_ref()) {
            return Err(not_assignable("insert into", view, column));
        }
        let table = targets.changed();
        let positions = (0..given.len()).map(|index| targets.position(index));
        self.note_write(Privileges::INSERT, positions.collect::<Result<Vec<_>>>()?);
        let mut row = vec![None; table.columns.len()];
        for (index, value) in given.into_iter().enumerate() {
            let position = targets.position(index)?;
            row[position] = Some(match targets.parts.get(index) {
                Some(Some((_, steps))) => {
                    let column = &table.columns[position];
                    let null = || Expr { typmod: column.typmod, ..Expr::null(column.ty) };
                    let old = row[position].take().unwrap_or_else(null);
                    self.in_scope(None, Clause::Values, |binder| {
                        binder.assign_part(old, column, steps, value)
                    })?
                }
                _ if row[position].is_some() => {
                    return Err(assigned_twice(&table.columns[position]));
                }
                _ => value,
            });
        }
        let mut output = Output { values: Vec::new(), columns: Vec::new() };
        for (position, (value, column)) in row.into_iter().zip(&table.columns).enumerate() {
            let value = match value {
                Some(_) if column.is_generated => self.default_value(column)?,
                Some(value) => self.assign(value, column)?,
                None => self.inserted_default(targets, position)?,
            };
            output.columns.push(OutputColumn::computed(&column.name, &value));
            output.values.push(value);
        }
        Ok(output)
    }

    pub(crate) fn update(&mut self, update: &UpdateStmt) -> Result<Update> {
        let (table, range) =
            self.target_table(update.relation(), "update", &[Operation::Update])?;
        self.in_scope(Some(range), Clause::Where, |binder| {
            binder.note_whole_rows(Node::UpdateStmt(update), update.from_clause())?;
            let from = binder.joined_with(update.from_clause())?;
            let filter = binder.filter(update.where_clause(), Clause::Where)?;
            let target = &binder.scope().ranges[0];
            let (filter, checks) = (target.restrict(filter), target.checks());
            let (fields, returning) = binder.returning(update.returning_clause(), 0)?;
            let assignments =
                binder.assignments(update.target_list().iter().collect(), &table, 0)?;
            Ok(Update { table, from, filter, assignments, fields, checks, returning })
        })
    }

    pub(crate) fn delete(&mut self, delete: &DeleteStmt) -> Result<Delete> {
        let (table, range) =
            self.target_table(delete.relation(), "delete from", &[Operation::Delete])?;
        self.note_write(Privileges::DELETE, []);
        self.in_scope(Some(range), Clause::Where, |binder| {
            binder.note_whole_rows(Node::DeleteStmt(delete), delete.using_clause())?;
            let from = binder.joined_with(delete.using_clause())?;
            let filter = binder.filter(delete.where_clause(), Clause::Where)?;
            let filter = binder.scope().ranges[0].restrict(filter);
            let (fields, returning) = binder.returning(delete.returning_clause(), 0)?;
            Ok(Delete { table, from, filter, fields, returning })
        })
    }

    /// The target, which is the scope's first range, joined with these items of FROM or USING.
    fn joined_with(&mut self, items: &NodeList) -> Result<Source> {
        let table = self.scope().ranges[0].changed_table()?;
        let left = self.changed_rows(table)?;
        self.scope().ranges[0].is_barred = true;
        let right = self.sources(items)?;
        self.scope().ranges[0].is_barred = false;
        let Some(right) = right else { return Ok(left) };
        Ok(Source::Join(Join { kind: JoinKind::Inner, left, right, condition: None }.into()))
    }

    /// The table whose rows a statement changes, and the range for what it names. The row of that has
    /// the system columns, and the table does not.
    pub(super) fn target_table(
        &mut self,
        name: Option<&RangeVar>,
        verb: &str,
        operations: &[Operation],
    ) -> Result<(Arc<Table>, Range)> {
        let name = required(name)?;
        let table = self.open_target(name)?;
        let whole = table.with_system_columns();
        let range =
            Range::of_table(&whole).watched(self.watch(&whole, true)).aliased(name.alias())?;
        if table.kind() != b'v' {
            return Ok((table, range));
        }
        let derivation = self.through_view(&table, verb, operations)?;
        Ok((derivation.table.clone(), Range { derivation: Some(derivation.into()), ..range }))
    }

    /// `None` for DEFAULT.
    pub(super) fn value_or_default(&mut self, node: Node<'_>) -> Result<Option<Expr>> {
        match node {
            Node::SetToDefault(_) => Ok(None),
            _ => self.expression(node).map(Some),
        }
    }

    pub(super) fn stored_value(&mut self, value: Option<Expr>, column: &Column) -> Result<Expr> {
        match value {
            Some(value) => self.assign(value, column),
            None => self.default_value(column),
        }
    }

    pub(super) fn targets<'a>(
        &mut self,
        (table, range): (&'a Table, &'a Range),
        list: &'a NodeList,
        overriding: OverridingKind::Type,
    ) -> Result<Targets<'a>> {
        let (table, derivation) = (range.view().unwrap_or(table), range.derivation.as_deref());
        let mut targets =
            Targets { table, derivation, overriding, named: Vec::new(), parts: Vec::new() };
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

pub(super) fn assigned_twice(column: &Column) -> SqlError {
    syntax_error(format!("multiple assignments to same column \"{}\"", column.name))
}

pub(super) fn default_for_part() -> SqlError {
    SqlError::new(
        SqlState::FEATURE_NOT_SUPPORTED,
        "cannot set an array element or a subfield to DEFAULT",
    )
}

impl Targets<'_> {
    fn changed(&self) -> &Table {
        self.derivation.map_or(self.table, |derivation| &derivation.table)
    }

    fn takes_value(&self, position: usize) -> Result<bool> {
        super::generated::takes_value(&self.changed().columns[position], self.overriding)
    }

    fn named_position(&self, index: usize) -> usize {
        self.named.get(index).map_or(index, |&(position, _)| position)
    }

    /// In the table that is changed.
    fn position(&self, index: usize) -> Result<usize> {
        let named = self.named_position(index);
        self.derivation
            .map_or(Ok(named), |it| it.assigned_position(self.table, named, "insert into"))
    }

    fn column(&self, index: usize) -> &Column {
        match self.parts.get(index) {
            Some(Some((part, _))) => part,
            _ => &self.table.columns[self.named_position(index)],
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
        && query.locking_clause().is_empty()
        && query.sort_clause().is_empty()
        && matches!((query.limit_count(), query.limit_offset()), (Node::None, Node::None))
}

pub(super) fn result_targets(list: &NodeList) -> Result<Vec<&ResTarget>> {
    list.iter().map(|node| node.try_into().map_err(|_| malformed())).collect()
}

pub(super) fn target_position(table: &Table, target: &ResTarget) -> Result<usize> {
    column_position(table, required(target.name())?).at(Location(target.location))
}
