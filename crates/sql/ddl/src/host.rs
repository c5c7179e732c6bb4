//! What DDL needs from the connection.

use std::sync::Arc;
use unlatch_binder::{Environment, Select, Statement, Syntax};
use unlatch_catalog::{CatalogView, Change, Index, Relation, Table, TriggerMoment};
use unlatch_engine::{Blocker, LockMode, Session};
use unlatch_types::{Oid, OwnedDatum, Result, SqlError};

pub trait Host: Environment {
    fn transaction(&mut self) -> (&mut CatalogView, &mut Session);

    /// Waits for another transaction, within the connection's timeouts.
    fn wait_for(&mut self, blocker: Blocker) -> Result<()>;

    /// Has the executor fill the index's new, empty tree from the table's rows, as a fresh snapshot
    /// sees them, whatever the isolation level. Fails with 23505 on a duplicate in a unique index,
    /// and with 23502 on a null in a primary key.
    fn build_index(&mut self, table: &Table, index: &Index) -> Result<()>;

    /// Whether the rows that a fresh snapshot sees in a partition are all within its bound.
    fn fits_bounds(&mut self, table: &Arc<Table>) -> Result<bool>;

    /// Corrects the entries of an index that all writers keep up, in transactions of its own.
    fn reconcile_index(&mut self, table: &Table, index: &Index) -> Result<()>;

    /// Fails with 23505 if a fresh snapshot sees duplicates in a unique index.
    fn check_uniqueness(&mut self, table: &Table, index: &Index) -> Result<()>;

    /// Fills the new trees of a table without indexes from a query, for every snapshot to see.
    fn load_rows(&mut self, table: &Table, query: Box<Select>) -> Result<()>;

    /// Deletes and inserts what it takes for a table to have a query's rows.
    fn replace_rows(&mut self, table: &Table, query: Box<Select>) -> Result<()>;

    /// Fails unless the statement is a transaction of its own.
    fn forbid_block(&self, command: &str) -> Result<()>;

    /// Fails if an owner's expression has asked for it, while an index is built or a view is filled.
    fn forbid_if_restricted(&self, action: &str) -> Result<()>;

    /// Commits, and goes on in a new transaction.
    fn restart_transaction(&mut self) -> Result<()>;

    /// Holds SHARE UPDATE EXCLUSIVE on a table until the statement ends or reserves another,
    /// whatever it commits meanwhile. It must not take that lock in any other way.
    fn reserve_table(&mut self, table: Oid) -> Result<()>;

    /// Like [`Self::lock_table`], but false if that would take longer than `patience`.
    fn lock_table_within(
        &mut self,
        table: Oid,
        mode: LockMode,
        patience: std::time::Duration,
    ) -> Result<bool>;

    /// Waits for the transactions that now hold a table against this mode. Nobody waits for it.
    fn await_lockers(&mut self, table: Oid, mode: LockMode) -> Result<()>;

    /// Checks the body of a routine that is in the catalog now.
    fn check_routine(&mut self, routine: Oid) -> Result<()>;

    /// Runs the triggers that a table has for TRUNCATE.
    fn fire_on_truncation(
        &mut self,
        table: &std::sync::Arc<Table>,
        moment: TriggerMoment,
    ) -> Result<()>;

    /// Checks a routine's SET clause, and gives the setting's name and text. Without values
    /// that is the current text.
    fn routine_setting(&self, name: &str, values: &[String]) -> Result<(String, String)>;

    /// Fails with 55006 if a suspended portal of this connection reads the table.
    fn check_not_in_use(&self, table: &Table, command: &str) -> Result<()>;

    fn notice(&mut self, notice: SqlError);

    /// Lets other work run if it is time, and fails on a cancel or a timeout.
    fn check_interrupts(&mut self) -> Result<()>;

    /// Plans a query and returns its first row, as a fresh snapshot sees it.
    fn first_row(&mut self, query: &Statement) -> Result<Option<Vec<OwnedDatum>>>;

    /// Plans and makes a change, on the rows that a fresh snapshot sees.
    fn run(&mut self, change: &Statement) -> Result<()>;

    /// Binds and executes a statement that changes the schema.
    fn execute(&mut self, statement: &Syntax) -> Result<()>;

    /// The current role, outside of any function that runs as another.
    fn outer_role(&self) -> Oid;

    /// Applies a SET or RESET to a list of the settings that connections start with.
    fn edit_settings(
        &self,
        list: &mut Vec<(String, String)>,
        change: &unlatch_binder::Utility,
    ) -> Result<()>;

    /// Locks a role or a database. Connections take a weak lock while they enter it.
    fn lock_database(&mut self, database: Oid, mode: LockMode) -> Result<()>;

    /// Waits a few seconds for the other connections to a database to end, and counts those left.
    fn await_departures(&mut self, database: Oid, terminate: bool) -> Result<usize>;
}

impl dyn Host + '_ {
    pub(crate) fn storage(&mut self) -> &mut Session {
        self.transaction().1
    }

    /// A locked table, with this statement's changes so far.
    pub(crate) fn current(&self, table: Oid) -> Result<Arc<Table>> {
        let found = self.catalog().table(table).cloned();
        found.ok_or_else(|| SqlError::internal("a locked table has vanished"))
    }

    /// Redefines a locked table.
    pub(crate) fn edit(&mut self, table: Oid, edit: impl FnOnce(&mut Table)) -> Result<()> {
        let mut table = Table::clone(&*self.current(table)?);
        edit(&mut table);
        self.change(Change::PutTable(table))
    }

    /// An index of a locked table, with this statement's changes so far.
    pub(crate) fn current_index(&self, index: Oid) -> Result<Arc<Index>> {
        match self.catalog().relation(index) {
            Some(Relation::Index(index, _)) => Ok(index.clone()),
            _ => Err(SqlError::internal("an index of a locked table has vanished")),
        }
    }

    pub(crate) fn edit_index(&mut self, index: Oid, edit: impl FnOnce(&mut Index)) -> Result<()> {
        let mut index = Index::clone(&*self.current_index(index)?);
        edit(&mut index);
        self.change(Change::PutIndex(index))
    }

    /// The OID for a new object, locked.
    pub(crate) fn new_oid(&mut self) -> Result<Oid> {
        let oid = self.transaction().0.allocate_oid()?;
        self.lock_table(oid, LockMode::AccessExclusive)?;
        Ok(oid)
    }

    pub(crate) fn change(&mut self, change: Change) -> Result<()> {
        let (catalog, storage) = self.transaction();
        catalog.change(storage, change)
    }
}
