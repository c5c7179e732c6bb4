//! Changing and locking the rows of a table's descendants.

use super::{Member, Members};
use crate::{Action, Assignments, Change, ChangeExprs, Host, LockedTable, Merge, MergeAction};

use crate::{MergeClause, Node, OnConflict, Planner, Returning, StoredTable, Target, TargetRows};
use std::sync::Arc;

use unlatch_binder::Field;
use unlatch_catalog::{Catalog, Index, IndexKind, Reach, Relation, Table};

use unlatch_types::{Oid, Result, SqlError, SqlState};

/// The tables that the rows of a [`LockedTable`] are really in.
pub struct LockedFamily {
    pub members: Members<LockedTable>,
    /// Where the OID of the row's table is in the input.
    pub table_oid: usize,
}

impl Planner<'_> {
    /// `None` if the statement changes the table's own rows alone.
    pub(crate) fn changed_members(
        &mut self,
        table: &Arc<Table>,
        action: &Action,
    ) -> Result<Option<Box<Members<Change>>>> {
        let is_needed = match action {
            _ if table.is_partitioned() => table.family.reach != Reach::Own,
            Action::Insert(..) | Action::Copy(_) => false,
            _ => table.reaches_descendants(),
        };
        is_needed.then(|| self.members(table, Vec::new()).map(Box::new)).transpose()
    }

    pub(crate) fn locked_family(
        &mut self,
        table: &Arc<Table>,
        table_oid: usize,
    ) -> Result<Arc<LockedFamily>> {
        Ok(Arc::new(LockedFamily { members: self.members(table, Vec::new())?, table_oid }))
    }
}

impl Member<LockedTable> {
    pub fn lock(&self, root: &LockedTable) -> Result<&LockedTable> {
        self.plan_with(|| {
            Ok(LockedTable {
                table: StoredTable::new(self.table.with_system_columns())?,
                key_columns: self.table.key_columns(),
                columns: root
                    .columns
                    .iter()
                    .map(|&(at, place)| (self.columns[at], place))
                    .collect(),
                family: None,
                ..*root
            })
        })
    }
}

impl Member<Change> {
    /// What the statement does to one row here. The rows themselves come from the root's plan.
    #[inline]
    pub fn change(&self, root: &Change, host: &mut dyn Host) -> Result<&Change> {
        self.plan_with(|| self.plan_change(root, host))
    }

    #[cold]
    fn plan_change(&self, root: &Change, host: &mut dyn Host) -> Result<Change> {
        let mut policies =
            root.table.rules.as_ref().map(|it| it.policies.clone()).unwrap_or_default();
        for column in policies.iter_mut().flat_map(|it| &mut it.conditions.columns) {
            *column = self.columns[*column];
        }
        let table = Planner::new(host, 0).writable_under(&self.table, policies)?;
        let joins_own_row = matches!(root.action, Action::Insert(..));

        let translator = Translator { member: self, table: &table, joins_own_row };
        let returning = root.returning.as_ref().map(|Returning { values, layout }| Returning {
            values: translator.exprs(values),
            layout: layout.clone(),
        });
        let action = translator.action(&root.action, host.environment().catalog())?;
        let checks =
            root.checks.iter().map(|(view, it)| (view.clone(), translator.exprs(it))).collect();
        let is_captured = root.triggers.iter().any(|triggers| {
            triggers.operations.iter().any(|it| triggers.captures(it.0).contains(&true))
        });
        let mut triggers =
            Planner::new(host, 0).triggers(&self.table, action.operations(), is_captured)?;
        triggers.iter_mut().for_each(|it| it.places = Some(self.columns.clone()));
        Ok(Change { table, action, returning, checks, members: None, triggers })
    }
}

struct Translator<'a> {
    member: &'a Member<Change>,
    table: &'a StoredTable,

    /// Whether the joined fields are the columns of a proposed row.
    joins_own_row: bool,
}

fn no_rows() -> Node {
    Node::Values(Vec::new())
}

impl Translator<'_> {
    fn action(&self, action: &Action, catalog: &Catalog) -> Result<Action> {
        Ok(match action {
            Action::Insert(_, Some(on_conflict)) => {
                Action::Insert(no_rows(), Some(self.on_conflict(on_conflict, catalog)?.into()))
            }
            Action::Insert(..) | Action::Copy(_) => Action::Insert(no_rows(), None),
            Action::Update(target, it) => Action::Update(self.target(target), self.assignments(it)),
            Action::Delete(target) => Action::Delete(self.target(target)),
            Action::Merge(merge) => Action::Merge(Merge {
                rows: no_rows(),
                source_marker: merge.source_marker,
                recheck: merge.recheck.iter().map(|it| self.exprs(it)).collect(),
                clauses: merge.clauses.iter().map(|it| self.clause(it)).collect(),
            }),
        })
    }

    fn exprs(&self, ChangeExprs { fields, values }: &ChangeExprs) -> ChangeExprs {
        let columns = &self.member.columns;
        let field = |&field: &Field| match field {
            Field::Target(at) => Field::Target(columns[at]),
            Field::Old(at) => Field::Old(columns[at]),
            Field::New(at) => Field::New(columns[at]),
            Field::Joined(at) if self.joins_own_row => Field::Joined(columns[at]),
            other => other,
        };
        ChangeExprs { fields: fields.iter().map(field).collect(), values: values.clone() }
    }

    fn target(&self, target: &Target) -> Target {
        let recheck = target.recheck.iter().map(|it| self.exprs(it)).collect();
        Target { rows: TargetRows::Join(no_rows()), recheck }
    }

    fn assignments(&self, root: &Assignments) -> Assignments {
        let ChangeExprs { fields, values } = self.exprs(&root.values);
        let mut all: Vec<_> =
            root.columns.iter().map(|&at| self.member.columns[at]).zip(values).collect();
        all.sort_by_key(|(column, _)| *column);
        let (columns, values) = all.into_iter().unzip();
        let values = ChangeExprs { fields, values };
        let mut own =
            Assignments::new(&self.table.definition, columns, root.shared.clone(), values);
        let mut keyed = self.table.fences().iter().flat_map(|fence| &fence.key.values.columns);
        own.may_move = keyed.any(|column| own.columns.contains(column));
        own
    }

    fn clause(&self, clause: &MergeClause) -> MergeClause {
        let action = match &clause.action {
            MergeAction::Insert(row) => MergeAction::Insert(self.exprs(row)),
            MergeAction::Update(it) => MergeAction::Update(self.assignments(it)),
            MergeAction::Delete => MergeAction::Delete,
            MergeAction::Nothing => MergeAction::Nothing,
        };
        MergeClause { kind: clause.kind, conditions: self.exprs(&clause.conditions), action }
    }

    fn on_conflict(&self, root: &OnConflict, catalog: &Catalog) -> Result<OnConflict> {
        let is_arbiter = |index: &&Arc<Index>| {
            let above = |&oid: &Oid| match catalog.relation(oid)? {
                Relation::Index(index, _) => index.parent,
                Relation::Table(_) => None,
            };
            let mut path = std::iter::successors(index.parent, above);
            (root.takes_any && index.kind != IndexKind::Plain && index.is_valid())
                || path.any(|oid| root.arbiters.iter().any(|arbiter| arbiter.oid == oid))
        };
        let arbiters: Vec<_> =
            self.table.definition.indexes.iter().filter(is_arbiter).cloned().collect();
        if arbiters.is_empty() && !root.takes_any {
            let message =
                "there is no unique or exclusion constraint matching the ON CONFLICT specification";
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        let update = root.update.as_ref().map(|it| (self.assignments(&it.0), self.exprs(&it.1)));
        Ok(OnConflict { arbiters, takes_any: root.takes_any, update })
    }
}
