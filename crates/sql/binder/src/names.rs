//! From names to catalog objects.

use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::{Dependency, Environment, Location, RelationName};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::RangeVar;
use std::sync::Arc;
use unlatch_catalog::{Auxiliary, AuxiliaryKind};
use unlatch_catalog::{Catalog, Class, PG_CATALOG, Relation, Rows, SearchPath, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState, Type};

pub fn find_relation<'a, E: Environment + ?Sized>(
    environment: &'a E,
    name: &RelationName,
) -> Option<Relation<'a>> {
    let catalog = environment.catalog();
    match &name.schema {
        Some(schema) => catalog
            .relation_in(environment.search_path().schema_named(catalog, schema)?, &name.name),
        None => catalog.search(environment.search_path(), &name.name),
    }
}

pub fn find_auxiliary<E: Environment + ?Sized>(
    environment: &E,
    kind: AuxiliaryKind,
    name: &RelationName,
) -> Result<Auxiliary> {
    let found = match name.stated_schema(environment)? {
        Some(schema) => environment.catalog().auxiliary_in(schema, kind, &name.name),
        None => environment.catalog().search_auxiliary(environment.search_path(), kind, &name.name),
    };
    found.map(|it| Auxiliary::clone(it)).ok_or_else(|| {
        SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("{} \"{name}\" does not exist", kind.noun()),
        )
    })
}

/// Finds a relation and has `lock` take its table's lock, after which the name cannot change its
/// meaning. It may have done so during the wait, so the search repeats until two agree.
pub fn lock_relation<'a, E: Environment + ?Sized>(
    environment: &'a mut E,
    name: &RelationName,
    mut lock: impl FnMut(&mut E, Oid) -> Result<()>,
) -> Result<Option<Relation<'a>>> {
    let (catalog, path) = (environment.catalog(), environment.search_path());
    if let Some(schema) = name.schema.as_ref().and_then(|it| path.schema_named(catalog, it)) {
        path.check_usage(catalog, schema)?;
    }
    let mut locked = None;
    loop {
        match find_relation(environment, name).map(|relation| relation.table().oid) {
            Some(table) if locked != Some(table) => {
                lock(environment, table)?;
                locked = Some(table);
            }
            _ => return Ok(find_relation(environment, name)),
        }
    }
}

impl Binder<'_> {
    /// Locks a table, and records that the statement depends on it.
    pub(crate) fn open_table(&mut self, range: &RangeVar, lock: LockMode) -> Result<Arc<Table>> {
        let table = match self.pinned_relation(range, lock)? {
            Some(table) => table,
            None => self.find_table(range, lock).at(Location(range.location))?,
        };
        if lock > LockMode::RowShare && matches!(table.rows, Rows::Computed { .. }) {
            return Err(SqlError::unsupported("changing a system catalog"));
        }
        if lock == LockMode::RowExclusive && matches!(table.rows, Rows::Sequence(_)) {
            let message = format!("cannot change sequence \"{}\"", table.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        if table.materialized.is_some()
            && matches!(lock, LockMode::RowShare | LockMode::RowExclusive)
        {
            let verb = if lock == LockMode::RowShare { "lock rows in" } else { "change" };
            let message = format!("cannot {verb} materialized view \"{}\"", table.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        self.note_use(table.oid, lock);
        let dependency = Dependency { table: table.oid, version: table.version, lock };
        if !self.dependencies.contains(&dependency) {
            self.dependencies.push(dependency);
        }
        Ok(table.named(!range.inh, lock))
    }

    fn find_table(&mut self, range: &RangeVar, lock: LockMode) -> Result<Arc<Table>> {
        let name = self.relation_name(range)?;
        let take =
            |environment: &mut (dyn Environment + '_), table| environment.lock_table(table, lock);
        let table = match lock_relation(self.environment, &name, take)? {
            Some(relation) => table_of(relation)?.clone(),
            None => return Err(name.undefined()),
        };
        check_own_if_temporary(self.environment, &table)?;
        self.pin_relation(range, &table);
        Ok(table)
    }

    pub(crate) fn relation_name(&self, range: &RangeVar) -> Result<RelationName> {
        let parts = [range.catalogname(), range.schemaname(), range.relname()];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        self.qualified_name(&parts).at(Location(range.location))
    }

    pub(crate) fn qualified_name(&self, parts: &[&str]) -> Result<RelationName> {
        let (schema, name) = split_qualified(self.environment.catalog(), parts)?;
        Ok(RelationName { schema: schema.map(str::to_owned), name: name.to_owned() })
    }

    pub(crate) fn names(&self) -> Names<'_> {
        Names { catalog: self.environment.catalog(), path: self.environment.search_path() }
    }

    pub(crate) fn builtin_name<'a>(&self, parts: &[&'a str]) -> Result<Option<&'a str>> {
        self.names().builtin(parts)
    }
}

/// What it takes to look up a name without locking anything.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub catalog: &'a Catalog,
    pub path: &'a SearchPath,
}

impl Names<'_> {
    /// The bare name of a function, operator or type, unless its schema rules out the built-in ones.
    pub(crate) fn builtin<'a>(self, parts: &[&'a str]) -> Result<Option<&'a str>> {
        let (schema, name) = split_qualified(self.catalog, parts)?;
        let is_standard = |it| it == unlatch_types::INFORMATION_SCHEMA && name.starts_with("_pg_");
        let schema = schema.map_or(Ok(PG_CATALOG), |it| self.schema(it))?;
        Ok((schema == PG_CATALOG || is_standard(schema)).then_some(name))
    }

    /// Fails unless the role may use a type in something that it defines.
    pub fn check_type_usage(self, ty: Type) -> Result<()> {
        self.catalog.rights(self.path.actor().role).require(
            Class::Type,
            ty.oid(),
            Privileges::USAGE,
        )
    }

    /// A schema in which the role may look up names.
    pub(crate) fn schema(self, name: &str) -> Result<Oid> {
        let schema = self.any_schema(name)?;
        self.path.check_usage(self.catalog, schema).map(|()| schema)
    }

    pub fn any_schema(self, name: &str) -> Result<Oid> {
        self.path.schema_named(self.catalog, name).ok_or_else(|| {
            SqlError::new(
                SqlState::INVALID_SCHEMA_NAME,
                format!("schema \"{name}\" does not exist"),
            )
        })
    }
}

pub fn check_own_if_temporary<E: Environment + ?Sized>(
    environment: &E,
    table: &Table,
) -> Result<()> {
    if table.is_temporary() && environment.search_path().temporary_schema() != Some(table.schema) {
        let message = "cannot access temporary tables of other sessions";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    Ok(())
}

fn table_of(relation: Relation<'_>) -> Result<&Arc<Table>> {
    match relation {
        Relation::Table(table) => Ok(table),
        Relation::Index(index, _) => {
            let message = format!("cannot open relation \"{}\"", index.name);
            let error = SqlError::new(SqlState::WRONG_OBJECT_TYPE, message);
            Err(error.with_detail("This operation is not supported for indexes."))
        }
    }
}

impl RelationName {
    pub fn undefined(&self) -> SqlError {
        SqlError::new(SqlState::UNDEFINED_TABLE, format!("relation \"{self}\" does not exist"))
    }

    /// The schema that the name states, if it states one.
    pub fn stated_schema<E: Environment + ?Sized>(&self, environment: &E) -> Result<Option<Oid>> {
        self.schema.as_deref().map(|name| schema_named(environment, name)).transpose()
    }
}

pub(crate) fn schema_named<E: Environment + ?Sized>(environment: &E, name: &str) -> Result<Oid> {
    Names { catalog: environment.catalog(), path: environment.search_path() }.schema(name)
}

/// Splits `[[database.]schema.]name` into the last two.
pub(crate) fn split_qualified<'a>(
    catalog: &Catalog,
    parts: &[&'a str],
) -> Result<(Option<&'a str>, &'a str)> {
    match *parts {
        [name] => Ok((None, name)),
        [schema, name] => Ok((Some(schema), name)),
        [database, schema, name] if database == catalog.database_name() => Ok((Some(schema), name)),
        [_, _, _] => Err(SqlError::new(
            SqlState::FEATURE_NOT_SUPPORTED,
            format!("cross-database references are not implemented: \"{}\"", parts.join(".")),
        )),
        _ => Err(syntax_error(format!(
            "improper qualified name (too many dotted names): {}",
            parts.join(".")
        ))),
    }
}

pub(crate) fn identifiers(list: &NodeList) -> Result<Vec<&str>> {
    list.iter().map(|node| required(node.as_str())).collect()
}

/// Where a column that a statement names is in its table.
pub fn column_position(table: &Table, name: &str) -> Result<usize> {
    table.column_position(name).ok_or_else(|| {
        let message = format!("column \"{name}\" of relation \"{}\" does not exist", table.name);
        SqlError::new(SqlState::UNDEFINED_COLUMN, message)
    })
}

pub fn repeated_column(name: &str) -> SqlError {
    SqlError::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once"))
}

/// The columns that every table has in PostgreSQL.
pub fn is_system_column(name: &str) -> bool {
    matches!(name, "ctid" | "xmin" | "xmax" | "cmin" | "cmax" | "tableoid")
}
