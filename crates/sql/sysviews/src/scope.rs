//! What rows are computed from.

use crate::activity::Activity;
use crate::session::{FileSetting, Setting, Statement};
use crate::value::Value;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use unlatch_catalog::{Catalog, Rights, Table};
use unlatch_engine::{Engine, Session};
use unlatch_functions::{Body, Call, Context, functions_named};
use unlatch_monitor::{DatabaseFigures, Monitor, ServerFigures, Target};
use unlatch_types::{Bump, Datum, Oid, OwnedDatum, Result, SqlError, Type};

/// What the relations need from the connection that reads them.
pub trait Host: Context {
    fn engine(&self) -> &Engine;

    fn upstream(&self) -> Option<crate::Upstream>;

    fn storage(&mut self) -> &mut Session;

    fn settings(&self) -> Vec<Setting>;

    fn file_settings(&self) -> Vec<FileSetting>;

    fn activities(&self) -> Vec<Activity>;

    fn monitor(&self) -> &Monitor;

    /// Since the server started.
    fn database_totals(&self) -> BTreeMap<Oid, DatabaseFigures>;

    /// Likewise.
    fn server_totals(&self) -> ServerFigures;

    /// Of any database.
    fn catalog_of(&self, database: Oid) -> Arc<Catalog>;

    /// A row's primary key as text, if the row still exists and the current role may see that.
    fn row_key(&mut self, database: Oid, target: Target) -> Result<Option<String>>;

    /// `None` if the table stores no rows, or is locked against reading.
    fn estimate(&mut self, table: Oid) -> Result<Option<Estimate>>;

    /// As the planner's `Statistics::summaries`, with nothing where there is no estimate.
    fn column_statistics(&mut self, table: &Table) -> Result<Vec<(f64, usize, f64)>>;

    fn prepared_statements(&self) -> Vec<Statement>;

    /// The file that a setting names.
    fn configured_file(&self, setting: &str) -> std::path::PathBuf;

    fn prepared_transactions(&self) -> Vec<unlatch_catalog::Pending>;

    fn cursors(&self) -> Vec<Statement>;
}

/// About how large a table is.
pub struct Estimate {
    pub rows: u64,
    pub pages: u64,
}

pub struct Scope<'a> {
    catalog: &'a Catalog,
    temporary_schema: Option<Oid>,
    role: Oid,
    rights: OnceCell<Rights<'a>>,
    host: Option<RefCell<&'a mut dyn Host>>,
}

impl<'a> Scope<'a> {
    /// Without a host, only the columns that follow from the catalog can be read.
    pub fn new(
        catalog: &'a Catalog,
        (temporary_schema, role): (Option<Oid>, Oid),
        host: Option<&'a mut dyn Host>,
    ) -> Self {
        Self {
            catalog,
            temporary_schema,
            role,
            rights: OnceCell::new(),
            host: host.map(RefCell::new),
        }
    }

    pub(crate) fn ask<T>(&self, question: impl FnOnce(&mut dyn Host) -> T) -> Result<T> {
        let missing = || SqlError::internal("a system view is read outside a statement");
        Ok(question(&mut **self.host.as_ref().ok_or_else(missing)?.borrow_mut()))
    }

    pub(crate) fn check_interrupts(&self) -> Result<()> {
        self.host.as_ref().map_or(Ok(()), |host| host.borrow_mut().check_interrupts())
    }

    /// The result of the built-in function that has this name and so many arguments.
    pub(crate) fn call(&self, name: &str, arguments: &[Datum<'_>]) -> Result<OwnedDatum> {
        let found = functions_named(name).iter().find_map(|it| match it.body {
            // Some have a second form, for the name of an object in place of its OID.
            _ if it.arguments.len() != arguments.len() || it.arguments[0] == Type::Text => None,
            Body::Scalar(body) => Some((body, it.arguments, it.result)),
            _ => None,
        });
        let (body, argument_types, result_type) =
            found.ok_or_else(|| SqlError::unsupported(format_args!("the function {name}")))?;
        self.ask(|context| {
            let arena = &Bump::new();
            let mut call = Call { context, arena, argument_types, result_type };
            body.call(&mut call, arguments).map(OwnedDatum::from)
        })?
    }

    /// The text of the expression that a `pg_node_tree` value stands for.
    pub(crate) fn expression(&self, tree: &str, table: Oid) -> Result<OwnedDatum> {
        self.call("pg_get_expr", &[Datum::text(tree), table.into()])
    }

    pub(crate) fn schema_name(&self, schema: Oid) -> Option<&Arc<str>> {
        self.schema(schema).map(|it| &it.name)
    }

    /// Whether it is the temporary schema of another connection.
    pub(crate) fn is_foreign(&self, schema: Oid) -> bool {
        self.temporary_schema != Some(schema)
            && self.schema(schema).is_some_and(|it| it.is_temporary())
    }

    pub(crate) fn owner_name(&self, object: Oid) -> String {
        self.role_name(self.owner_of(object))
    }

    pub(crate) fn acl(&self, object: Oid) -> Value {
        self.protection(object).acl.as_ref().into()
    }

    /// Those of the current role.
    pub(crate) fn own_rights(&self) -> &Rights<'a> {
        self.rights.get_or_init(|| self.catalog.rights(self.role))
    }
}

impl Deref for Scope<'_> {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        self.catalog
    }
}
