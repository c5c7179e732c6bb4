//! Statements that change the schema, and the others that work on whole tables.
//!
//! Each locks its table first, and then changes the catalog and the trees in the caller's
//! transaction, so a rollback needs no help from here.
//!
//! It must not know SQL's syntax or the protocol.

mod access;
mod alter;
mod auxiliary;
mod column;
mod concurrent;
mod constraint;
mod database;
mod drop;
mod extension;
mod family;
mod foreign_key;
mod host;
mod index;
mod index_key;
mod like;
mod lock;
mod materialized;
mod naming;
mod not_null;
mod program;
mod reindex;
mod rewrite;
mod schema;
mod sequence;
mod table;
mod temporary;
mod tuning;
mod typed_table;
mod types;
mod view;

pub use access::admit;
pub use access::password::{SALT_BYTES, SCRAM_ITERATIONS, derive_keys, verifier_for};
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
        Access(_, statement) => access::execute(host, statement),
        CreateTable(table) | CreateTableAs { table, .. } => table::create(host, table).map(|_| ()),
        Type(change) => types::execute(host, change),
        Program(change) => program::execute(host, change),
        Extension(change) => extension::execute(host, change),
        Auxiliary(change) => auxiliary::execute(host, change),
        CreateView(definition) => view::create(host, definition),
        CreateSequence(relation, options) => sequence::create(host, relation, options),
        AlterSequence { name, if_exists, options } => {
            sequence::alter(host, name, *if_exists, options)
        }
        CreateSchema { name, if_not_exists, owner, elements } => {
            schema::create(host, name, *if_not_exists, *owner, elements)
        }
        CreateDatabase { database, template } => database::create(host, database, template),
        AlterDatabase(name, changes) => database::alter(host, name, changes),
        DropDatabase { name, if_exists, force } => database::drop(host, name, *if_exists, *force),
        Drop { kind, names, if_exists, cascade } => {
            drop::named(host, *kind, names, *if_exists, *cascade)
        }
        DropNothing { skipped, .. } => {
            skipped.iter().for_each(|why| {
                lock::skip(host, unlatch_types::SqlState::SUCCESSFUL_COMPLETION, why)
            });
            Ok(())
        }
        Truncate { names, restarts_identity, cascade } => {
            table::truncate(host, names, *restarts_identity, *cascade)
        }
        Alter(alter) => alter::run(host, alter),
        Comment(comment) => alter::comment(host, comment),
        CommentOnType { name, is_domain, text } => types::comment(host, name, *is_domain, text),
        CommentOnConstraint { owner, is_domain, name, text } => {
            let object = match is_domain {
                true => types::constraint_to_comment(host, owner, name)?,
                false => constraint::to_comment(host, owner, name)?,
            };
            host.change(unlatch_catalog::Change::Comment(object, text.as_str().into()))
        }
        Refresh { name, is_concurrent, with_data } => {
            materialized::refresh(host, name, *is_concurrent, *with_data)
        }
        Reindex(..) | ReindexDatabase => reindex::run(host, change, false),
        Cluster(table, index) => tuning::cluster(host, table.as_ref(), index.as_deref()),
        Concurrently(change) => concurrent::execute(host, change),
        CreateIndex { table, if_not_exists, index } => {
            index::create(host, table, *if_not_exists, index)
        }
    }
}
