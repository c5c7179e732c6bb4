//! The triggers that a change may fire.

use crate::{Action, Assignments, ChangeExprs, Expr, MergeAction, Planner, RowExprs};
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use unlatch_binder::bind_trigger_condition;
use unlatch_catalog::{Operation, Table, Trigger, TriggerMoment};
use unlatch_types::{Result, Shape, Type};

/// A foreign key acts as a trigger of this name would, among those of its table.
const FOREIGN_KEYS: &str = "RI_ConstraintTrigger";

pub struct Triggers {
    /// By name, which is the order in which they fire.
    pub all: Vec<Arc<ArmedTrigger>>,
    /// How many of them come before the foreign keys.
    pub early: usize,
    pub shape: Shape,
    /// What the statement does, with the columns that it assigns.
    pub operations: Vec<(Operation, Vec<usize>)>,
    /// For a member: where each of the root's columns is.
    pub places: Option<Vec<usize>>,
    /// For the columns that an update and its triggers were first seen to change.
    widened: OnceLock<Assignments>,
}

pub struct ArmedTrigger {
    pub trigger: Arc<Trigger>,
    pub table: Arc<Table>,
    pub row_type: Type,
    /// The positions of those in UPDATE OF.
    pub columns: Vec<usize>,
    /// Over the old row, followed by the new.
    pub condition: Option<RowExprs>,
}

impl Triggers {
    /// Whether transition tables need the old rows of an operation, and the new.
    pub fn captures(&self, operation: Operation) -> [bool; 2] {
        let all = self.all.iter().map(|it| &it.trigger);
        all.filter(|it| it.operations.contains(&operation)).fold([false; 2], |[old, new], it| {
            [old || it.old_table.is_some(), new || it.new_table.is_some()]
        })
    }

    pub fn has(&self, moment: TriggerMoment, is_for_each_row: bool, operation: Operation) -> bool {
        self.all.iter().map(|it| &it.trigger).any(|trigger| {
            (trigger.moment, trigger.is_for_each_row) == (moment, is_for_each_row)
                && trigger.operations.contains(&operation)
        })
    }

    /// Assignments, without values, to at least these columns.
    pub fn assignments_to(&self, table: &Table, columns: &[usize]) -> Cow<'_, Assignments> {
        let plan = || {
            let values =
                ChangeExprs { fields: Vec::new(), values: vec![Expr::NULL; columns.len()] };
            Assignments::new(table, columns.to_vec(), Vec::new(), values)
        };
        let known = self.widened.get_or_init(plan);
        match columns.iter().all(|column| known.columns.contains(column)) {
            true => Cow::Borrowed(known),
            false => Cow::Owned(plan()),
        }
    }
}

impl Action {
    /// In the order of their BEFORE STATEMENT triggers.
    pub(crate) fn operations(&self) -> Vec<(Operation, Vec<usize>)> {
        let (insert, delete) = ((Operation::Insert, Vec::new()), (Operation::Delete, Vec::new()));
        let update = |it: &Assignments| (Operation::Update, it.columns.clone());
        match self {
            Self::Copy(_) => vec![insert],
            Self::Insert(_, on_conflict) => {
                let instead = on_conflict.iter().flat_map(|it| &it.update).map(|it| update(&it.0));
                [insert].into_iter().chain(instead).collect()
            }
            Self::Update(_, assignments) => vec![update(assignments)],
            Self::Delete(_) => vec![delete],
            Self::Merge(merge) => {
                let mut all = [None, None, None];
                for clause in &merge.clauses {
                    match &clause.action {
                        MergeAction::Insert(_) => all[0] = Some(insert.clone()),
                        MergeAction::Update(it) => all[1]
                            .get_or_insert((Operation::Update, Vec::new()))
                            .1
                            .extend(&it.columns),
                        MergeAction::Delete => all[2] = Some(delete.clone()),
                        MergeAction::Nothing => {}
                    }
                }
                all.into_iter().flatten().collect()
            }
        }
    }
}

impl Planner<'_> {
    /// `None` if there are none, unless the table's rows go into another's transition tables.
    pub(crate) fn triggers(
        &mut self,
        table: &Arc<Table>,
        operations: Vec<(Operation, Vec<usize>)>,
        is_captured: bool,
    ) -> Result<Option<Box<Triggers>>> {
        let own = Vec::from_iter(self.host.environment().catalog().triggers_of(table.oid).cloned());
        // A row that moves to another partition is deleted and inserted.
        let is_met = |trigger: &Arc<Trigger>| {
            table.is_partition() || operations.iter().any(|it| trigger.operations.contains(&it.0))
        };
        let own = Vec::from_iter(own.into_iter().filter(is_met));
        if own.is_empty() && !is_captured && table.kind() != b'v' {
            return Ok(None);
        }
        let (row_type, mut all) = (table.row_type(), Vec::new());
        for trigger in own {
            let mut condition = None;
            if let Some(sql) = &trigger.condition {
                let bound = bind_trigger_condition(self.host.environment(), sql, table)?;
                condition = Some(RowExprs::new(self.conditions(Some(&bound))?));
            }
            let (columns, table) = (table.positions_of(&trigger.columns), table.clone());
            all.push(Arc::new(ArmedTrigger { trigger, table, row_type, columns, condition }));
        }
        let early = all.partition_point(|it| *it.trigger.name < *FOREIGN_KEYS);
        let shape = Shape::named(row_type)
            .ok_or_else(|| unlatch_types::SqlError::internal("a row type has no fields"))?;
        Ok(Some(Box::new(Triggers {
            all,
            early,
            shape,
            operations,
            places: None,
            widened: OnceLock::new(),
        })))
    }
}
