//! What the binder needs from the connection.

use unlatch_catalog::{Catalog, SearchPath};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, Type};

pub trait Environment {
    /// Refreshed since the statement began.
    fn catalog(&self) -> &Catalog;

    fn search_path(&self) -> &SearchPath;

    /// `session_user`. The search path knows the current role.
    fn session_role(&self) -> Oid {
        self.search_path().actor().role
    }

    /// Takes a table lock until the transaction ends, waiting if it must. Then refreshes the catalog.
    fn lock_table(&mut self, table: Oid, mode: LockMode) -> Result<()>;

    /// The types of a prepared statement's parameters.
    fn parameters_of(&self, statement: &str) -> Result<Vec<Type>>;

    /// For reading literals, such as a `timestamptz` in the connection's time zone.
    fn context(&self) -> &dyn unlatch_types::Environment;
}

/// What is known of a statement's parameters before it is bound.
#[derive(Clone, Copy)]
pub enum Parameters<'a> {
    /// A simple query has none: `$1` is an error.
    None,
    /// The leading ones' types. Those that are `unknown` or beyond the list are inferred.
    Declared(&'a [Type]),
    /// Likewise, but they stand for literals, so one that a function takes as it is needs no type.
    Literals(&'a [Type]),
    /// A routine's statement has one for each variable that it uses.
    Variables(&'a dyn crate::Variables),
}

/// What a connection must know of a statement before it binds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatementKind {
    /// SELECT, INSERT, UPDATE or DELETE.
    Plannable,
    /// COMMIT, ROLLBACK or ROLLBACK TO, which alone may run in a failed transaction.
    EndsTransaction,
    Other,
}
