//! Statements that change the schema, and the others that work on whole tables.
//!
//! Each locks its table first, and then changes the catalog and the trees in the caller's
//! transaction, so a rollback needs no help from here.
//!
//! It must not know SQL's syntax or the protocol.

mod host;
mod index;
mod lock;
mod naming;
mod table;

pub use host::Host;
pub use lock::{lock_tables, maintain};

use unlatch_binder::SchemaChange;
use unlatch_types::Result;

pub fn execute(change: &SchemaChange, host: &mut dyn Host) -> Result<()> {
    host.transaction().0.refresh();
    match change {
        SchemaChange::CreateTable(definition) => table::create(host, definition),
        SchemaChange::DropTables { names, if_exists } => table::drop(host, names, *if_exists),
        SchemaChange::Truncate(names) => table::truncate(host, names),
        SchemaChange::AddKeys { table, if_exists, keys } => {
            index::add_keys(host, table, *if_exists, keys)
        }
        SchemaChange::CreateIndex { table, if_not_exists, index } => {
            index::create(host, table, *if_not_exists, index)
        }
        SchemaChange::DropIndexes { names, if_exists } => index::drop(host, names, *if_exists),
    }
}
