//! From a bound statement to a [`Plan`].
//!
//! Expressions are lowered and folded first (`lower`). Then each query's steps become a stack of
//! nodes (`query`), on top of the best way to join its tables (`join`) and to reach their rows
//! (`access`). A plan does not
//! depend on its parameters' values, so one plan serves every execution.
//!
//! It must not know syntax, and it reads no table.

mod access;
mod change;
mod columns;
mod cost;
mod expression;
mod join;
mod lower;
mod plan;
mod query;
mod selectivity;
mod subquery;

pub use expression::{Apply, Call, Expr, Quantified, RowExprs, Subquery, SubqueryKind, TestKey};
pub use plan::*;

use std::sync::Arc;
use unlatch_binder::Statement;
use unlatch_catalog::Index;
use unlatch_functions::Context;
use unlatch_types::{Result, SqlError};

/// What the planner needs from the connection.
pub trait Host: Context {
    /// False if the transaction's snapshot is older than the index (trap 10).
    fn can_read(&self, index: &Index) -> bool;
}

struct Planner<'a> {
    host: &'a mut dyn Host,
    parameters: usize,
    derived: Vec<Expr>,
    cached_subqueries: usize,
    indexes: Vec<Arc<Index>>,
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
}

/// Plans a statement that has so many parameters.
pub fn plan(statement: &Statement, parameters: usize, host: &mut dyn Host) -> Result<Plan> {
    let mut planner = Planner {
        host,
        parameters,
        derived: Vec::new(),
        cached_subqueries: 0,
        indexes: Vec::new(),
        level: 0,
        node_level: 0,
        captures: columns::Captures::default(),
        frames: Vec::new(),
        graphs: Vec::new(),
        is_conditional: false,
    };
    let body = match statement {
        Statement::Select(select) => Body::Query(planner.select(select)?),
        Statement::Insert(insert) => planner.insert(insert)?,
        Statement::Update(update) => planner.update(update)?,
        Statement::Delete(delete) => planner.delete(delete)?,
        Statement::CopyFrom(copy) => planner.copy(copy)?,
        Statement::Utility(_) => return Err(SqlError::internal("a utility statement has no plan")),
    };
    let Planner { derived, cached_subqueries, indexes, .. } = planner;
    Ok(Plan { body, derived, cached_subqueries, indexes })
}
