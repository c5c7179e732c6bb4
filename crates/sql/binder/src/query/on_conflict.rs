//! ON CONFLICT, and finding the indexes that it means.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, syntax_error};
use crate::{ConflictUpdate, Expr, Location, OnConflict, Purpose};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{InferClause, OnConflictClause};
use pg_raw_parse::raw::OnConflictAction;
use std::sync::Arc;
use unlatch_catalog::{Index, Table, Timing};
use unlatch_types::{Result, SqlError, SqlState};

impl Binder<'_> {
    /// The scope has the table's range, and gains the proposed row's columns.
    pub(super) fn on_conflict(
        &mut self,
        clause: &OnConflictClause,
        table: &Arc<Table>,
    ) -> Result<OnConflict> {
        let updates = clause.action == OnConflictAction::ONCONFLICT_UPDATE;
        let unique = table.indexes.iter().filter(|index| index.is_unique()).cloned();
        let mut stated = None;
        let arbiters = match clause.infer() {
            Some(infer) => match infer.conname() {
                Some(name) => vec![named_arbiter(table, name)?],
                None => {
                    let arbiters = self.inferred_arbiters(infer, table, unique.collect())?;
                    let condition = self.filter(infer.where_clause(), Clause::IndexPredicate)?;
                    self.reads_literals_differently |= condition.is_some();
                    stated = condition.or(Some(Expr::boolean(true)));
                    arbiters
                }
            },
            None if updates => {
                let message = "ON CONFLICT DO UPDATE requires inference specification or \
                    constraint name";
                let error =
                    syntax_error(message).with_hint("For example, ON CONFLICT (column_name).");
                return Err(error.at(Location(clause.location)));
            }
            None => unique.collect(),
        };
        let update = updates.then(|| self.conflict_update(clause, table)).transpose()?;

        if arbiters.iter().any(|index| index.timing != Timing::NotDeferrable) {
            let message = "ON CONFLICT does not support deferrable unique constraints/exclusion \
                constraints as arbiters";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        Ok(OnConflict { arbiters, stated, takes_any: clause.infer().is_none(), update })
    }

    fn conflict_update(
        &mut self,
        clause: &OnConflictClause,
        table: &Arc<Table>,
    ) -> Result<ConflictUpdate> {
        self.scope().add(Range { name: Some("excluded".into()), ..Range::of_table(table) });
        let assignments = self.assignments(clause.target_list().iter().collect(), table)?;
        let filter = self.filter(clause.where_clause(), Clause::Where)?;
        self.scope().ranges[1].hide(true);
        Ok(ConflictUpdate { assignments, filter })
    }

    /// Those of the indexes whose keys are the ones listed, in any order.
    fn inferred_arbiters(
        &mut self,
        infer: &InferClause,
        table: &Table,
        indexes: Vec<Arc<Index>>,
    ) -> Result<Vec<Arc<Index>>> {
        let listed = self.listed_keys(infer, table)?;

        let mut arbiters = Vec::new();
        for index in indexes {
            let keys = index.columns.iter().map(|key| match &key.expression {
                Some(sql) => self.stored_expression(sql, Purpose::IndexKey(table)),
                None => Ok(Expr::of_column(table, key.column)),
            });
            let keys = keys.collect::<Result<Vec<_>>>()?;

            let within = |some: &[Expr], all: &[Expr]| some.iter().all(|key| all.contains(key));
            if within(&keys, &listed) && within(&listed, &keys) {
                arbiters.push(index);
            }
        }
        Ok(arbiters)
    }

    fn listed_keys(&mut self, infer: &InferClause, table: &Table) -> Result<Vec<Expr>> {
        let (mut keys, location) = (Vec::new(), Location(infer.location));
        for node in infer.index_elems() {
            let Node::IndexElem(element) = node else { return Err(malformed()) };
            if let Some(order) = crate::utility::stated_order(element) {
                let message = format!("{order} is not allowed in ON CONFLICT clause");
                return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(location));
            }
            refuse([
                (!element.collation().is_empty(), "COLLATE in ON CONFLICT"),
                (!element.opclass().is_empty(), "an operator class in ON CONFLICT"),
            ])?;
            keys.push(match element.name() {
                Some(name) => Expr::of_column(
                    table,
                    table.column_position(name).ok_or_else(|| {
                        let message = format!("column \"{name}\" does not exist");
                        SqlError::new(SqlState::UNDEFINED_COLUMN, message).at(location)
                    })?,
                ),
                None => self.expression(element.expr())?,
            });
        }
        Ok(keys)
    }
}

fn named_arbiter(table: &Table, name: &str) -> Result<Arc<Index>> {
    if table.constraint_named(name).is_some() {
        let message = "constraint in ON CONFLICT clause has no associated index";
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    let found = table.indexes.iter().find(|index| index.kind.is_constraint() && index.name == name);
    found.cloned().ok_or_else(|| {
        let message = format!("constraint \"{name}\" for table \"{}\" does not exist", table.name);
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })
}
