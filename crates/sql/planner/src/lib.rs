//! From a bound statement to a [`Plan`].
//!
//! Expressions are lowered and folded first (`lower`). Then each query's steps become a stack of
//! nodes (`query`), on top of the best way to join its tables (`join`) and to reach their rows
//! (`access`). One plan serves
//! every execution, unless the values of its parameters could make another far cheaper. It then
//! keeps its statement, to be planned again with those values.
//!
//! It must not know syntax, and it reads of a table only a sample (`statistics`).

mod access;
mod alternatives;
mod change;
mod change_plan;
mod columns;
mod cost;
mod distinct_calls;
mod explain;
mod expression;
mod family;
mod formula;
mod grouping;
mod hashed_exists;
mod implication;
mod inverted;
mod join;
mod key_range;
mod lock;
mod lower;
mod parallel;
mod plan;
mod plan_forms;
mod query;
mod rules;
mod selectivity;
mod set_operation;
mod sort;
mod stages;
mod statistics;
mod subquery;
mod system_view;
mod triggers;
mod window;
mod with;

pub use change_plan::*;
pub use explain::{Measure, Profile, explain};
pub use expression::{
    Apply, Call, Expr, Let, Quantified, RowExprs, Subquery, SubqueryKind, TestKey,
};
pub use family::*;
pub use inverted::{Probe, class_of};
pub use parallel::Safety;
pub use plan::*;
pub use plan_forms::*;
pub use rules::{ComputedIndex, Rules, Watch};
pub use statistics::{Moment, Statistics};
pub use system_view::{Lookup, Sought, SystemView};
pub use triggers::{ArmedTrigger, Triggers};

use std::sync::Arc;
use unlatch_binder::Statement;
use unlatch_catalog::Index;
use unlatch_functions::Context;
use unlatch_types::{OwnedDatum, Result, SqlError};

/// What the planner needs from the connection.
pub trait Host: Context {
    /// For binding what the catalog keeps as text.
    fn environment(&mut self) -> &mut dyn unlatch_binder::Environment;

    /// False if the transaction's snapshot is older than the index (trap 10).
    fn can_read(&self, index: &Index) -> bool;

    fn statistics(&mut self, table: &StoredTable) -> Result<Arc<Statistics>>;

    /// Where the use of a table or an index is counted.
    fn tally(&self, relation: unlatch_types::Oid) -> Arc<unlatch_monitor::RelationTally>;

    /// As in [`SystemView::keys`].
    fn system_keys(&self, view: &unlatch_catalog::Table) -> Vec<(usize, f64)>;
}

struct Planner<'a> {
    host: &'a mut dyn Host,
    parameters: usize,
    /// Their values, if the plan is for one execution.
    values: &'a [OwnedDatum],
    derived: Vec<Expr>,
    statistics: Vec<Arc<Statistics>>,
    /// Whether an estimate could be far off for some value of a parameter.
    has_guessed: bool,
    /// Whether a choice rests on such an estimate.
    depends_on_values: bool,
    cached_subqueries: usize,
    slots: with::Slots,
    indexes: Vec<Arc<Index>>,
    /// Those that have been bound so far.
    computed_indexes: Vec<ComputedIndex>,
    /// How many queries enclose the one being planned.
    level: usize,
    /// The level of the query that the node being planned is for. Deeper ones are merged into it.
    node_level: usize,
    /// Of the innermost subquery in an expression.
    captures: columns::Captures,
    frames: Vec<columns::Frame>,
    /// Those that are being gathered, the innermost last.
    graphs: Vec<join::Graph>,
    /// Whether a parameter's value might keep the current expression from being evaluated.
    is_conditional: bool,
    families: Option<Box<Families>>,
    /// Whether it plans for one member of a family, whose size no choice above depends on.
    is_for_member: bool,
}

impl<'a> Planner<'a> {
    fn new(host: &'a mut dyn Host, parameters: usize) -> Self {
        Self {
            host,
            parameters,
            values: &[],
            derived: Vec::new(),
            statistics: Vec::new(),
            has_guessed: false,
            depends_on_values: false,
            computed_indexes: Vec::new(),
            cached_subqueries: 0,
            slots: with::Slots::default(),
            indexes: Vec::new(),
            level: 0,
            node_level: 0,
            captures: columns::Captures::default(),
            frames: Vec::new(),
            graphs: Vec::new(),
            is_conditional: false,
            families: None,
            is_for_member: false,
        }
    }
}

/// Plans a statement that has so many parameters.
pub fn plan(statement: &Statement, parameters: usize, host: &mut dyn Host) -> Result<Plan> {
    plan_with(statement, parameters, &[], host)
}

/// Plans a statement for one execution. What the plan derives is numbered after these values.
pub fn plan_for(statement: &Statement, values: &[OwnedDatum], host: &mut dyn Host) -> Result<Plan> {
    plan_with(statement, values.len(), values, host)
}

fn plan_with(
    statement: &Statement,
    parameters: usize,
    values: &[OwnedDatum],
    host: &mut dyn Host,
) -> Result<Plan> {
    if let Statement::Explain(explain) = statement {
        let plan = plan_with(&explain.statement, parameters, values, host)?;
        let statement = plan.statement.as_ref().map(|_| Box::new(statement.clone()));
        return Ok(Plan { explain: Some(explain.options), statement, ..plan });
    }
    let mut planner = Planner { values, ..Planner::new(host, parameters) };
    let body = planner.body(statement)?;
    let statement = planner.depends_on_values.then(|| Box::new(statement.clone()));
    let Planner { statistics, derived, cached_subqueries, slots, indexes, families, .. } = planner;
    Ok(Plan {
        body,
        explain: None,
        statistics,
        statement,
        derived,
        cached_subqueries,
        shared_slots: slots.count,
        families,
        indexes,
    })
}

impl Planner<'_> {
    fn body(&mut self, statement: &Statement) -> Result<Body> {
        Ok(match statement {
            Statement::Select(select) => Body::Query(self.select(select)?),
            Statement::Insert(insert) => self.insert(insert)?,
            Statement::Update(update) => self.update(update)?,
            Statement::Delete(delete) => self.delete(delete)?,
            Statement::Merge(merge) => self.merge_statement(merge)?,
            Statement::WithChanges(with) => self.with_changes(with)?,
            Statement::CopyFrom(copy) => self.copy(copy)?,
            Statement::Explain(_) | Statement::Utility(_) => {
                return Err(SqlError::internal("a utility statement has no plan"));
            }
        })
    }
}

/// A table with all that it takes to compute its index entries.
pub fn writable(table: &Arc<unlatch_catalog::Table>, host: &mut dyn Host) -> Result<StoredTable> {
    Planner::new(host, 0).writable(table)
}

/// Those that TRUNCATE fires.
pub fn truncation_triggers(
    table: &Arc<unlatch_catalog::Table>,
    host: &mut dyn Host,
) -> Result<Option<Box<Triggers>>> {
    Planner::new(host, 0).triggers(
        table,
        vec![(unlatch_catalog::Operation::Truncate, Vec::new())],
        false,
    )
}
