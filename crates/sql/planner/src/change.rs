//! INSERT, UPDATE, DELETE, MERGE and COPY FROM.

use crate::access::Need;
use crate::expression::position_or_push;
use crate::join::{Input, as_join, guarded_table};
use crate::lock::{column, used_columns};
use crate::rules::PolicyCheck;
use crate::{Action, Assignments, Body, Change, ChangeExprs, CopyIn, Expr, Merge, MergeAction};
use crate::{MergeClause, Node, OnConflict, Planner, Returning, RowExprs, StoredTable};
use crate::{Target, TargetRows};
use std::sync::Arc;
use unlatch_binder::CheckReason;
use unlatch_binder::{
    self as bound, CopyFrom, Delete, ExprKind, Field, Insert, Output, Source, Update,
};
use unlatch_catalog::{Index, SystemColumn, Table};
use unlatch_types::{Result, RowLayout, SqlError, SqlState, Type};

fn over(fields: &[Field], values: Vec<Expr>) -> ChangeExprs {
    let RowExprs { columns, values } = RowExprs::new(values);
    ChangeExprs { fields: columns.into_iter().map(|column| fields[column]).collect(), values }
}

fn each_over(fields: &[Field], conditions: Vec<Expr>) -> Vec<ChangeExprs> {
    conditions.into_iter().map(|condition| over(fields, vec![condition])).collect()
}

fn returned(output: &Option<Output>) -> impl Iterator<Item = &bound::Expr> {
    output.iter().flat_map(|output| &output.values)
}

impl Assignments {
    pub(crate) fn new(
        table: &Table,
        mut columns: Vec<usize>,
        shared: Vec<Expr>,
        mut values: ChangeExprs,
    ) -> Self {
        // The writer computes the generated columns that are affected, in the places made here.
        for (position, column) in table.columns.iter().enumerate().filter(|(_, it)| it.is_generated)
        {
            let inputs = column.default.iter().flat_map(|sql| &sql.columns);
            let mut inputs = inputs.filter_map(|&(number, _)| table.position_of_number(number));
            if let Err(place) = columns.binary_search(&position)
                && inputs.any(|input| columns.contains(&input))
            {
                columns.insert(place, position);
                values.values.insert(place, Expr::Constant(unlatch_types::OwnedDatum::Null));
            }
        }
        let mut indexes = table.written_indexes();
        indexes.retain(|index| {
            let numbers: Vec<_> =
                index.stored_sql().flat_map(|sql| &sql.columns).map(|it| it.0).collect();
            columns
                .iter()
                .any(|&at| index.uses_column(at) || numbers.contains(&table.columns[at].number))
        });
        let key_columns = table.key_columns();
        let keys = (0..columns.len()).filter(|&at| key_columns.contains(&columns[at])).collect();
        Self { columns, shared, values, indexes, keys, may_move: false }
    }
}

impl Planner<'_> {
    pub(crate) fn insert(&mut self, insert: &Insert) -> Result<Body> {
        let (table, fields) = (&insert.table, &insert.fields);
        let rows = self.select(&insert.rows)?;
        let mut on_conflict = None;
        if let Some(clause) = &insert.on_conflict {
            let update = clause.update.as_ref().map(|update| -> Result<_> {
                let assignments = self.assignments(table, &update.assignments, fields)?;
                Ok((assignments, over(fields, self.conditions(update.filter.as_ref())?)))
            });
            let (arbiters, update) = (self.arbiters(table, clause)?, update.transpose()?);
            on_conflict =
                Some(Box::new(OnConflict { arbiters, takes_any: clause.takes_any, update }));
        }
        let action = Action::Insert(rows, on_conflict);
        let mut body =
            self.change(table, action, fields, &insert.checks, insert.returning.as_ref())?;
        if let (Body::Change(change), false) = (&mut body, insert.fires_triggers) {
            change.triggers = None;
        }
        Ok(body)
    }

    fn arbiters(&mut self, table: &Table, clause: &bound::OnConflict) -> Result<Vec<Arc<Index>>> {
        let Some(stated) = &clause.stated else { return Ok(clause.arbiters.clone()) };
        let (stated, mut arbiters) = (self.conditions(Some(stated))?, Vec::new());
        // ORMs send the predicate's constants as parameters. Each execution then makes its own plan.
        if stated.iter().any(|it| it.contains(|part| matches!(part, Expr::Parameter(_))))
            && clause.arbiters.iter().any(|index| index.predicate.is_some())
            && self.parameters > self.values.len()
        {
            self.depends_on_values = true;
            return Ok(clause.arbiters.clone());
        }
        for index in &clause.arbiters {
            if index.predicate.is_none()
                || self.computed_index(table, index)?.has_all_that_meet(&stated)
            {
                arbiters.push(index.clone());
            }
        }
        if arbiters.is_empty() {
            let message =
                "there is no unique or exclusion constraint matching the ON CONFLICT specification";
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        Ok(arbiters)
    }

    pub(crate) fn update(&mut self, update: &Update) -> Result<Body> {
        let Update { table, from, filter, assignments, fields, checks, returning } = update;
        let exprs = assignments.iter().map(|(_, value)| value).chain(returned(returning));
        let (input, mut fields) =
            (Input { from: Some(from), filter: filter.as_ref() }, fields.clone());
        let target = self.target(table, input, exprs.collect(), &mut fields)?;
        let action = Action::Update(target, self.assignments(table, assignments, &fields)?);
        self.change(table, action, &fields, checks, returning.as_ref())
    }

    pub(crate) fn delete(&mut self, delete: &Delete) -> Result<Body> {
        let Delete { table, from, filter, fields, returning } = delete;
        let (input, mut fields) =
            (Input { from: Some(from), filter: filter.as_ref() }, fields.clone());
        let target = self.target(table, input, returned(returning).collect(), &mut fields)?;
        self.change(table, Action::Delete(target), &fields, &[], returning.as_ref())
    }

    pub(crate) fn merge_statement(&mut self, merge: &bound::Merge) -> Result<Body> {
        let bound::Merge { table, from, source_marker, checks, returning, .. } = merge;
        let on = if let Source::Join(join) = from { join.condition.as_ref() } else { None };
        let mut exprs: Vec<_> = returned(returning).chain(source_marker).chain(on).collect();
        for clause in &merge.clauses {
            exprs.extend(&clause.condition);
            match &clause.action {
                bound::MergeAction::Insert(values) => exprs.extend(values),
                bound::MergeAction::Update(values) => exprs.extend(values.iter().map(|it| &it.1)),
                bound::MergeAction::Delete | bound::MergeAction::Nothing => {}
            }
        }
        let (input, mut fields) = (Input { from: Some(from), filter: None }, merge.fields.clone());
        let rows = self.joined_rows(table, input, exprs, &mut fields)?;
        let marker = used_columns(source_marker).into_keys().next().map(|column| fields[column]);
        let source_marker = if let Some(Field::Joined(at)) = marker { Some(at) } else { None };
        let recheck = each_over(&fields, self.conditions(on)?);
        let clauses = merge.clauses.iter().map(|clause| self.merge_clause(table, clause, &fields));
        let merge =
            Merge { rows, source_marker, recheck, clauses: clauses.collect::<Result<_>>()? };
        self.change(table, Action::Merge(merge), &fields, checks, returning.as_ref())
    }

    fn merge_clause(
        &mut self,
        table: &Table,
        clause: &bound::MergeClause,
        fields: &[Field],
    ) -> Result<MergeClause> {
        let conditions = over(fields, self.conditions(clause.condition.as_ref())?);
        let action = match &clause.action {
            bound::MergeAction::Insert(row) => {
                MergeAction::Insert(over(fields, self.lower_all(row)?))
            }
            bound::MergeAction::Update(values) => {
                MergeAction::Update(self.assignments(table, values, fields)?)
            }
            bound::MergeAction::Delete => MergeAction::Delete,
            bound::MergeAction::Nothing => MergeAction::Nothing,
        };
        Ok(MergeClause { kind: clause.kind, conditions, action })
    }

    pub(crate) fn copy(&mut self, copy: &CopyFrom) -> Result<Body> {
        let mut lower = |all: &[(usize, bound::Expr)]| -> Result<Vec<_>> {
            all.iter().map(|(column, value)| Ok((*column, self.lower(value)?))).collect()
        };
        let (defaults, checks) = (lower(&copy.defaults)?, lower(&copy.checks)?);
        let conditions = self.conditions(copy.filter.as_ref())?;
        let action = CopyIn {
            columns: copy.columns.clone(),
            defaults,
            checks,
            conditions,
            options: copy.options.clone(),
        };
        self.change(&copy.table, Action::Copy(action), &[], &[], None)
    }

    fn assignments(
        &mut self,
        table: &Table,
        assignments: &[(usize, bound::Expr)],
        fields: &[Field],
    ) -> Result<Assignments> {
        let (columns, mut values): (Vec<usize>, Vec<_>) = assignments.iter().cloned().unzip();
        let shared = take_row_subqueries(&mut values, fields.len());
        let mut values = self.lower_all(shared.iter().chain(&values))?;
        let mut used = Vec::new();
        for value in &values {
            let own = value.columns().into_iter().filter(|&column| column < fields.len());
            own.for_each(|column| _ = position_or_push(&mut used, column));
        }
        let place = |column: usize| match used.iter().position(|&it| it == column) {
            Some(place) => Expr::Column(place),
            None => Expr::Column(used.len() + column - fields.len()),
        };
        values.iter_mut().for_each(|value| value.replace_columns(place));
        let shared = values.drain(..shared.len()).collect();
        let values = ChangeExprs { fields: used.iter().map(|&it| fields[it]).collect(), values };

        Ok(Assignments::new(table, columns, shared, values))
    }

    /// `exprs` are the statement's other expressions, for which a join must yield the fields.
    fn target<'a>(
        &mut self,
        table: &Table,
        input: Input<'a>,
        mut exprs: Vec<&'a bound::Expr>,
        fields: &mut [Field],
    ) -> Result<Target> {
        let has_join = input
            .filter
            .into_iter()
            .flat_map(bound::Expr::conjuncts)
            .any(|it| as_join(it).is_some());
        let conditions = self.conditions(input.filter)?;
        // A barrier's condition is the first of the statement's too, and a scan keeps their order.
        let alone = match input.from {
            Some(Source::Table(table)) => Some(table),
            Some(Source::Subquery(query)) => guarded_table(query),
            _ => None,
        };
        let rows = match alone {
            Some(table)
                if !has_join
                    && !table.reaches_descendants()
                    && let table = StoredTable::new(table.clone())?
                    && self.several_scans(&table, &conditions, &Need::ROWS)?.is_none() =>
            {
                TargetRows::Scan(Box::new(self.scan(table, conditions.clone(), &Need::ROWS)?.0))
            }
            _ => {
                exprs.extend(input.filter);
                TargetRows::Join(self.joined_rows(table, input, exprs, fields)?)
            }
        };
        Ok(Target { rows, recheck: each_over(fields, conditions) })
    }

    /// A node that yields the row's id, and the joined fields in use, which it numbers anew.
    /// For a family, the first of those is the OID of the row's table, and for a view they
    /// start with its columns.
    fn joined_rows(
        &mut self,
        table: &Table,
        input: Input<'_>,
        exprs: Vec<&bound::Expr>,
        fields: &mut [Field],
    ) -> Result<Node> {
        let id = fields.iter().position(|&field| field == Field::Target(table.columns.len()));
        let mut values = Vec::from_iter(id.map(|id| column(id, Type::Tid)));
        let table_oid = id
            .filter(|_| table.reaches_descendants())
            .map(|id| id + SystemColumn::TableOid as usize);
        values.extend(table_oid.map(|at| column(at, Type::Oid)));
        if let Some(id) = id.filter(|_| table.kind() == b'v') {
            let own = (id - table.columns.len()..).zip(&table.columns);
            values.extend(own.map(|(at, it)| column(at, it.ty)));
        }
        for (index, ty) in used_columns(exprs) {
            if let Field::Joined(place) = &mut fields[index] {
                *place = values.len() - 1;
                values.push(column(index, ty));
            }
        }
        Ok(self.rows(input, &Vec::from_iter(&values), &[], None)?.0)
    }

    fn change(
        &mut self,
        table: &Arc<Table>,
        action: Action,
        fields: &[Field],
        checks: &[bound::RowCheck],
        output: Option<&Output>,
    ) -> Result<Body> {
        let (mut of_views, mut policies) = (Vec::new(), Vec::new());
        for check in checks {
            let conditions = self.conditions(Some(&check.condition))?;
            match check.reason.clone() {
                CheckReason::View(view) => of_views.push((view, over(fields, conditions))),
                CheckReason::Policy { message, is_update } => {
                    policies.push(PolicyCheck {
                        message,
                        is_update,
                        conditions: RowExprs::new(conditions),
                    });
                }
            }
        }
        let mut returning = output.map(|output| self.returning(output, fields)).transpose()?;
        let xmax = table.columns.len() + SystemColumn::Xmax as usize;
        for field in returning.iter_mut().flat_map(|returning| &mut returning.values.fields) {
            if let (Action::Insert(..), Field::Target(column) | Field::New(column))
            | (Action::Delete(_), Field::Target(column)) = (&action, *field)
                && column == xmax
            {
                *field = Field::Locker;
            }
        }
        let members = self.changed_members(table, &action)?;
        let triggers = self.triggers(table, action.operations(), false)?;
        Ok(Body::Change(Box::new(Change {
            table: self.writable_under(table, policies)?,
            action,
            returning,
            checks: of_views,
            members,
            triggers,
        })))
    }

    fn returning(&mut self, output: &Output, fields: &[Field]) -> Result<Returning> {
        let layout = RowLayout::new(output.columns.iter().map(|column| column.ty));
        Ok(Returning { values: over(fields, self.lower_all(&output.values)?), layout })
    }
}

/// Replaces the subqueries of `SET (a, b) = (SELECT ...)`, of which each column has a copy, by
/// columns from `first` on, and returns them.
fn take_row_subqueries(values: &mut [bound::Expr], first: usize) -> Vec<bound::Expr> {
    let (mut taken, mut unvisited) = (Vec::new(), Vec::from_iter(values));
    while let Some(expr) = unvisited.pop() {
        match expr.kind {
            ExprKind::Subquery(_) if expr.ty == Type::Record => {
                let index = first + position_or_push(&mut taken, expr.clone());
                expr.kind = ExprKind::Column { depth: 0, index };
            }
            ExprKind::Call { .. } | ExprKind::Apply { .. } => unvisited.extend(expr.operands_mut()),
            _ => {}
        }
    }
    taken
}
