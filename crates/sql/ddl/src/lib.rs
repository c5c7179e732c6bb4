//! Statements that change the schema, and the others that work on whole tables.
//!
//! Each locks its table first, and then changes the catalog and the trees in the caller's
//! transaction, so a rollback needs no help from here.
//!
//! It must not know SQL's syntax or the protocol.

mod alter;
mod column;
mod constraint;
mod database;
mod drop;
mod family;
mod foreign_key;
mod host;
mod index;
mod index_key;
mod lock;
mod naming;
mod not_null;
mod rewrite;
mod schema;
mod sequence;
mod table;
mod temporary;
mod types;
mod view;

pub use foreign_key::KeyNames;
pub use host::Host;
pub use lock::{lock_tables, maintain};
pub use table::create as create_table;
pub use temporary::{before_commit, discard_temporary};

use unlatch_binder::SchemaChange;
use unlatch_types::Result;

/// Of CREATE TABLE AS, it does all but insert the rows.
pub fn execute(change: &SchemaChange, host: &mut dyn Host) -> Result<()> {
    use SchemaChange::*;
    host.transaction().0.refresh();
    match change {
        CreateTable(table) | CreateTableAs { table, .. } => table::create(host, table).map(|_| ()),
        Type(change) => types::execute(host, change),
        CreateView(definition) => view::create(host, definition),
        CreateSequence(relation, options) => sequence::create(host, relation, options),
        AlterSequence { name, if_exists, options } => {
            sequence::alter(host, name, *if_exists, options)
        }
        CreateSchema { name, if_not_exists, elements } => {
            schema::create(host, name, *if_not_exists, elements)
        }
        CreateDatabase { database, template } => database::create(host, database, template),
        DropDatabase { name, if_exists, force } => database::drop(host, name, *if_exists, *force),
        Drop { kind, names, if_exists, cascade } => {
            drop::named(host, *kind, names, *if_exists, *cascade)
        }
        Truncate { names, restarts_identity, cascade } => {
            table::truncate(host, names, *restarts_identity, *cascade)
        }
        Alter(alter) => alter::run(host, alter),
        Comment(comment) => alter::comment(host, comment),
        Reindex(kind, name) => index::rebuild(host, *kind, name),
        Concurrently(change) => execute(change, host),
        CreateIndex { table, if_not_exists, index } => {
            index::create(host, table, *if_not_exists, index)
        }
    }
}
