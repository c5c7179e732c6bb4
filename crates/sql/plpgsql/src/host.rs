//! What a routine needs from the connection.

use crate::Runtime;
use std::any::Any;
use std::sync::Arc;
use unlatch_binder::{Movement, OutputColumn, Variable, Variables};
use unlatch_executor::{Execution, Formula, Pooled, Progress, RowSpool};
use unlatch_types::Result;

/// A prepared statement.
pub trait Statement: Any + Send + Sync {
    fn columns(&self) -> Option<&[OutputColumn]>;

    /// Those whose values are its parameters.
    fn variables(&self) -> &[Variable];

    fn formula(&self) -> Option<Formula>;

    fn effect(&self) -> Effect<'_>;
}

pub enum Effect<'s> {
    /// A query or a change, which counts rows.
    Rows,
    /// For each output, the parameter that was passed for it.
    Call(&'s [Option<usize>]),
    Other,
}

pub trait Host: unlatch_executor::Host {
    fn runtime(&mut self) -> &mut Runtime;

    /// Changes whenever the catalog does, or the search path or the role.
    fn edition(&self) -> u64;

    /// The one statement in `text`, with its tables locked.
    fn prepare(&mut self, text: &str, variables: &dyn Variables) -> Result<Arc<dyn Statement>>;

    /// Locks a statement's tables, and tells whether its plan still holds.
    fn acquire(&mut self, statement: &dyn Statement) -> Result<bool>;

    /// Does what precedes the first row, once the parameters have their values. Whatever its
    /// outcome, the statement's tables are in use until [`finish`](Self::finish).
    fn start(&mut self, statement: &Arc<dyn Statement>, execution: &mut Execution) -> Result<()>;

    /// Appends the next rows. Anything but a query runs to its end, whatever `max_rows` says.
    fn resume(
        &mut self,
        statement: &dyn Statement,
        execution: &mut Execution,
        max_rows: u64,
        rows: &mut Pooled<RowSpool>,
    ) -> Result<Progress>;

    fn finish(&mut self);

    /// Runs a DECLARE that has been started, for a cursor of this name or else of a new one.
    fn open_cursor(
        &mut self,
        name: Option<&str>,
        statement: &dyn Statement,
        execution: &mut Execution,
    ) -> Result<String>;

    /// Counts the rows that it moves over, and appends them if there is a place for them.
    fn fetch_rows(
        &mut self,
        cursor: &str,
        movement: Movement,
        rows: Option<&mut Pooled<RowSpool>>,
    ) -> Result<(u64, Arc<dyn Statement>)>;

    fn close_named_cursor(&mut self, name: &str) -> Result<()>;

    /// Sets a savepoint that has no name.
    fn begin_subtransaction(&mut self);

    /// Releases that savepoint, maybe after a rollback to it.
    fn end_subtransaction(&mut self, keeps_changes: bool);

    /// COMMIT or ROLLBACK, and the start of the next transaction.
    fn end_transaction(&mut self, commits: bool, chain: bool) -> Result<()>;
}
