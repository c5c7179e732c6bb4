//! ON CONFLICT, and finding the indexes that it means.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, malformed, syntax_error};
use crate::{ConflictUpdate, Expr, KeyColumn, Location, OnConflict, Purpose};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{InferClause, OnConflictClause};
use pg_raw_parse::raw::OnConflictAction;
use std::sync::Arc;
use unlatch_catalog::{Index, IndexColumn, IndexKind, IndexMethod, Table, Timing};
use unlatch_types::{Collation, Result, SqlError, SqlState, Type};

impl Binder<'_> {
    /// The scope has the table's range, and gains the proposed row's columns.
    pub(super) fn on_conflict(
        &mut self,
        clause: &OnConflictClause,
        table: &Arc<Table>,
    ) -> Result<OnConflict> {
        let updates = clause.action == OnConflictAction::ONCONFLICT_UPDATE;
        let valid = table.indexes.iter().filter(|index| index.is_valid());
        let unique = valid.clone().filter(|index| index.is_unique()).cloned();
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
            None => valid.filter(|index| index.kind != IndexKind::Plain).cloned().collect(),
        };
        if clause.infer().is_some() {
            let is_key = |at: &usize| arbiters.iter().any(|index| index.uses_column(*at));
            self.note_target_read((0..table.columns.len()).filter(is_key));
        }
        let update = updates.then(|| self.conflict_update(clause, table)).transpose()?;

        if arbiters.iter().any(|index| index.timing != Timing::NotDeferrable) {
            let message = "ON CONFLICT does not support deferrable unique constraints/exclusion \
                constraints as arbiters";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
        }
        if updates && arbiters.iter().any(|index| index.kind == IndexKind::Exclusion) {
            let message = "ON CONFLICT DO UPDATE not supported with exclusion constraints";
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        Ok(OnConflict { arbiters, stated, takes_any: clause.infer().is_none(), update })
    }

    fn conflict_update(
        &mut self,
        clause: &OnConflictClause,
        table: &Arc<Table>,
    ) -> Result<ConflictUpdate> {
        let target = &self.scope().ranges[0];
        let own = Range { watches: target.watches.clone(), ..Range::of_table(table) };
        let proposed = if target.view().is_some() { target.clone() } else { own };
        self.scope().add(Range { name: Some("excluded".into()), ..proposed });
        let assignments = self.assignments(clause.target_list().iter().collect(), table, 0)?;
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
        let listed = self.listed_keys(infer)?;

        let mut arbiters = Vec::new();
        for index in indexes {
            let keys = index.columns.iter().map(|key| match &key.expression {
                Some(sql) => self.stored_expression(sql, Purpose::IndexKey(table)),
                None => Ok(Expr::of_column(table, key.column)),
            });
            let keys = keys.collect::<Result<Vec<_>>>()?;

            let is_meant = |(value, stated): &(Expr, KeyColumn)| {
                keys.iter()
                    .zip(&index.columns)
                    .any(|(key, part)| key == value && has_options(part, key.ty, stated))
            };
            if keys.iter().all(|key| listed.iter().any(|it| it.0 == *key))
                && listed.iter().all(is_meant)
            {
                arbiters.push(index);
            }
        }
        Ok(arbiters)
    }

    fn listed_keys(&mut self, infer: &InferClause) -> Result<Vec<(Expr, KeyColumn)>> {
        let (mut keys, location) = (Vec::new(), Location(infer.location));
        for node in infer.index_elems() {
            let Node::IndexElem(element) = node else { return Err(malformed()) };
            if let Some(order) = crate::utility::stated_order(element) {
                let message = format!("{order} is not allowed in ON CONFLICT clause");
                return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(location));
            }
            let value = match element.name() {
                Some(name) => {
                    let target = &self.scope().ranges[0];
                    let index = target.find(name)?.ok_or_else(|| {
                        let message = format!("column \"{name}\" does not exist");
                        SqlError::new(SqlState::UNDEFINED_COLUMN, message).at(location)
                    })?;
                    target.value(0, index, location)
                }
                None => self.expression(element.expr())?,
            };
            keys.push((value, self.key_column(element, IndexMethod::Btree)?));
        }
        Ok(keys)
    }
}

/// Whether an index's column, of this type, has the collation and the class that are stated.
fn has_options(part: &IndexColumn, ty: Type, stated: &KeyColumn) -> bool {
    let collation = part.collation.or(ty.collation().map(|it| it.0)).unwrap_or(Collation::DEFAULT);
    let family = part.class.or(IndexMethod::Btree.default_class(ty)).map(|class| class.family);
    let has_class =
        |name: &String| IndexMethod::Btree.class_named(name).map(|it| it.family) == family;
    stated.collation.is_none_or(|it| it == collation) && stated.class.as_ref().is_none_or(has_class)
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
