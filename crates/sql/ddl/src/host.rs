//! What DDL needs from the connection.

use unlatch_binder::Environment;
use unlatch_catalog::{CatalogView, Change, Index, Table};
use unlatch_engine::{Blocker, Session};
use unlatch_types::{Result, SqlError};

pub trait Host: Environment {
    fn transaction(&mut self) -> (&mut CatalogView, &mut Session);

    /// Waits for another transaction, within the connection's timeouts.
    fn wait_for(&mut self, blocker: Blocker) -> Result<()>;

    /// Has the executor fill the index's new, empty tree from the table's rows, as a fresh snapshot
    /// sees them, whatever the isolation level. Fails with 23505 on a duplicate in a unique index,
    /// and with 23502 on a null in a primary key.
    fn build_index(&mut self, table: &Table, index: &Index) -> Result<()>;

    /// Fails with 55006 if a suspended portal of this connection reads the table.
    fn check_not_in_use(&self, table: &Table, command: &str) -> Result<()>;

    fn notice(&mut self, notice: SqlError);
}

impl dyn Host + '_ {
    pub(crate) fn storage(&mut self) -> &mut Session {
        self.transaction().1
    }

    pub(crate) fn change(&mut self, change: Change) -> Result<()> {
        let (catalog, storage) = self.transaction();
        catalog.change(storage, change)
    }
}
