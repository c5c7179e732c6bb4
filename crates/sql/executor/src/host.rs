//! What the executor needs from the connection.

use crate::{Assistant, Batch, Due, Occasion, Parallelism, Pooled, Purpose};
use std::sync::Arc;
use unlatch_base::Interrupt;
use unlatch_engine::{Blocker, Session, TreeId};
use unlatch_types::{Bump, Datum, OwnedDatum, Result};

pub trait Host: unlatch_planner::Host {
    fn storage(&mut self) -> &mut Session;

    /// Waits for another transaction, within the connection's timeouts.
    fn wait_for(&mut self, blocker: Blocker) -> Result<()>;

    /// The snapshot that a routine reads with, unless it is volatile.
    fn calling_snapshot(&mut self) -> &mut Option<unlatch_engine::Snapshot>;

    /// True at REPEATABLE READ, where a row that changed since the snapshot cannot be rechecked.
    fn keeps_snapshot(&self) -> bool;

    /// Whether a locked table is still much as this sample found it.
    fn is_current(&self, statistics: &unlatch_planner::Statistics) -> bool;

    /// What is kept until the statement has changed all its rows.
    fn due(&mut self) -> &mut Option<Pooled<Due>>;

    /// `current_user`.
    fn acting_role(&self) -> unlatch_types::Oid;

    /// Whether `session_replication_role` is `replica`.
    fn is_replica(&self) -> bool;

    /// Runs a trigger's function, for a statement that assigns these columns. It gives a row or NULL.
    fn fire<'a>(
        &mut self,
        occasion: &Occasion<'_>,
        assigned: &[usize],
        arena: &'a Bump,
    ) -> Result<Datum<'a>>;

    /// Fails in a read-only transaction.
    fn check_writable(&self, command: &dyn std::fmt::Display) -> Result<()>;

    /// Whether an error may repeat the values in these columns of a table.
    fn may_see(&self, table: unlatch_types::Oid, numbers: &[i16]) -> bool;

    /// What one sort may hold before it spills.
    fn work_bytes(&self) -> usize;

    /// Likewise for one hash table.
    fn hash_bytes(&self) -> usize;

    fn parallelism(&self, purpose: Purpose) -> Parallelism;

    /// A stand-in for this connection, which reads for its statement until it is interrupted.
    fn assistant(&self, interrupt: Arc<Interrupt>) -> Box<dyn Assistant>;

    /// Some columns of all rows, or of those that have a value in a column.
    fn system_view(
        &mut self,
        view: &unlatch_catalog::Table,
        columns: &[usize],
        key: Option<(usize, Datum<'_>)>,
    ) -> Result<Vec<Vec<OwnedDatum>>>;

    /// Sends rows of the statement's result.
    fn send(&mut self, rows: Batch<'_>) -> Result<()>;

    /// Asks the client for the data of a COPY.
    fn start_copy(&mut self, columns: usize, is_binary: bool) -> Result<()>;

    /// The next piece of that data, or `None` at its end.
    fn copy_data(&mut self) -> Result<Option<&[u8]>>;

    /// Tells the client that the data of a COPY follows.
    fn start_copy_out(&mut self, columns: usize, is_binary: bool);

    /// Sends a piece of that data, or `None` at its end.
    fn send_copy_data(&mut self, data: Option<&[u8]>) -> Result<()>;

    /// Fails unless COPY FREEZE may load into this tree.
    fn check_freeze(&self, tree: TreeId) -> Result<()>;
}
