//! The SET list of UPDATE, of ON CONFLICT and of MERGE.

use super::modify::{assigned_twice, default_for_part, target_position};
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::names::is_system_column;
use crate::{Expr, ExprKind, Location, Output, OutputColumn, Select, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{MultiAssignRef, ResTarget};
use pg_raw_parse::raw::SubLinkType;
use std::collections::BTreeMap;
use unlatch_catalog::Table;
use unlatch_types::{Privileges, Result, Shape, SqlError, SqlState};

impl Binder<'_> {
    /// Column positions, ascending, with their new values. `range` is the target's place in the scope.
    pub(super) fn assignments(
        &mut self,
        targets: Vec<&ResTarget>,
        table: &Table,
        range: usize,
    ) -> Result<Vec<(usize, Expr)>> {
        self.scope().clause = Clause::Update;
        let mut values = Vec::with_capacity(targets.len());
        for target in &targets {
            match target.val() {
                Node::MultiAssignRef(part) if part.colno == 1 => {
                    values.extend(self.assigned_row(part)?);
                }
                Node::MultiAssignRef(_) => {}
                node => values.push(self.value_or_default(node)?),
            }
        }
        let (mut assignments, mut in_parts) = (Vec::with_capacity(values.len()), BTreeMap::new());
        let (start, range) = (self.scope().target_start, self.scope().ranges[range].clone());
        for (target, mut value) in targets.into_iter().zip(values) {
            let position = match range.view().zip(range.derivation.as_ref()) {
                Some((view, derivation)) => {
                    let named = target_position(view, target)?;
                    // DEFAULT is the view's, even if that has none.
                    if value.is_none() && target.indirection().is_empty() {
                        value = Some(self.default_value(&view.columns[named])?);
                    }
                    derivation.assigned_position(view, named, "update")?
                }
                None => check_not_system(target).and_then(|()| target_position(table, target))?,
            };
            let (column, steps) = (&table.columns[position], target.indirection());
            if value.is_some() {
                super::generated::check_updatable(column)?;
            }
            if steps.is_empty() {
                assignments.push((position, self.stored_value(value, column)?));
                continue;
            }
            let whole = || Expr::column(0, start + position, column.ty, column.typmod);
            let old = in_parts.remove(&position).unwrap_or_else(whole);
            let value = value.ok_or_else(default_for_part)?;
            in_parts.insert(position, self.assign_part(old, column, steps, value)?);
        }
        for (position, value) in in_parts {
            assignments.push((position, self.assign(value, &table.columns[position])?));
        }
        assignments.sort_by_key(|&(position, _)| position);
        if let Some(pair) = assignments.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(assigned_twice(&table.columns[pair[0].0]));
        }
        self.note_write(Privileges::UPDATE, assignments.iter().map(|it| it.0));
        Ok(assignments)
    }

    /// The values for `(a, b) = ...`, with `None` for DEFAULT.
    fn assigned_row(&mut self, part: &MultiAssignRef) -> Result<Vec<Option<Expr>>> {
        let (mut values, location) = (Vec::new(), super::from::simple_location(part.source()));
        let location = match part.source() {
            Node::RowExpr(row) => {
                for item in row.args() {
                    match self.expanded_row(item)? {
                        Some(fields) => values.extend(fields.into_iter().map(|it| Some(it.1))),
                        None => values.push(self.value_or_default(item)?),
                    }
                }
                row.location
            }
            Node::SubLink(link) if link.sub_link_type == SubLinkType::EXPR_SUBLINK => {
                values.extend(self.subquery_row(link.subselect())?.into_iter().map(Some));
                link.location
            }
            _ => {
                let message = "source for a multiple-column UPDATE item must be a sub-SELECT or \
                    ROW() expression";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(location));
            }
        };
        if values.len() != part.ncolumns as usize {
            let error = syntax_error("number of columns does not match number of values");
            return Err(error.at(Location(location)));
        }
        Ok(values)
    }

    /// Each column of a subquery's only row. They are fields of one subquery that yields a record,
    /// which the planner recognises and runs once.
    fn subquery_row(&mut self, node: Node<'_>) -> Result<Vec<Expr>> {
        let Node::SelectStmt(query) = node else { return Err(malformed()) };
        // It goes a level further in, below the query that makes the record.
        let query = self.in_scope(None, Clause::FromSubquery, |binder| binder.select(query))?;
        let columns = &query.output.columns;
        let values =
            columns.iter().enumerate().map(|(at, it)| Expr::column(0, at, it.ty, it.typmod));
        let record = Expr::record(columns.iter().map(|it| it.name.clone()), values.collect());
        let (ty, typmod) = (record.ty, record.typmod);
        let columns = vec![OutputColumn::computed("row", &record)];
        let output = Output { values: vec![record], columns };
        let query = Select::plain(Some(Source::Subquery(query)), output);
        let row = Expr { typmod, ..Expr::new(ExprKind::Subquery(query.into()), ty) };
        let fields = required(Shape::of(ty, typmod))?.fields();
        fields.iter().map(|(place, field)| Ok(self.repeat(&row)?.field(place, field))).collect()
    }
}

fn check_not_system(target: &ResTarget) -> Result<()> {
    let name = required(target.name())?;
    if is_system_column(name) {
        let message = format!("cannot assign to system column \"{name}\"");
        let error = SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message);
        return Err(error.at(Location(target.location)));
    }
    Ok(())
}
