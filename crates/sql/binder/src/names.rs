//! From names to catalog objects.

use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::{Dependency, Environment, Location, RelationName};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::RangeVar;
use std::sync::Arc;
use unlatch_catalog::{DATABASE_NAME, PG_CATALOG, Relation, Rows, Schema, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

pub fn find_relation<'a, E: Environment + ?Sized>(
    environment: &'a E,
    name: &RelationName,
) -> Option<Relation<'a>> {
    let catalog = environment.catalog();
    match &name.schema {
        Some(schema) => catalog.relation_in(Schema::named(schema)?.oid, &name.name),
        None => catalog.search(environment.search_path(), &name.name),
    }
}

/// Finds a relation and has `lock` take its table's lock, after which the name cannot change its
/// meaning. It may have done so during the wait, so the search repeats until two agree.
pub fn lock_relation<'a, E: Environment + ?Sized>(
    environment: &'a mut E,
    name: &RelationName,
    mut lock: impl FnMut(&mut E, Oid) -> Result<()>,
) -> Result<Option<Relation<'a>>> {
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
        let name = RelationName::from_range(range)?;
        let take =
            |environment: &mut (dyn Environment + '_), table| environment.lock_table(table, lock);
        let table = match lock_relation(self.environment, &name, take)? {
            Some(relation) => table_of(relation).cloned(),
            None if name.is_reserved() => {
                Err(SqlError::unsupported(format!("relation \"{name}\"")))
            }
            None => Err(name.undefined()),
        };
        let table = table.at(Location(range.location))?;
        if lock != LockMode::AccessShare && matches!(table.rows, Rows::Computed { .. }) {
            return Err(SqlError::unsupported("changing a system catalog"));
        }
        let dependency = Dependency { table: table.oid, version: table.version, lock };
        if !self.dependencies.contains(&dependency) {
            self.dependencies.push(dependency);
        }
        Ok(table)
    }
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
    pub(crate) fn from_range(range: &RangeVar) -> Result<Self> {
        let parts = [range.catalogname(), range.schemaname(), range.relname()];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        Self::from_parts(&parts).at(Location(range.location))
    }

    pub(crate) fn from_parts(parts: &[&str]) -> Result<Self> {
        let (schema, name) = split_qualified(parts)?;
        Ok(Self { schema: schema.map(str::to_owned), name: name.to_owned() })
    }

    /// Whether PostgreSQL keeps this name for its own catalogs.
    fn is_reserved(&self) -> bool {
        match self.schema.as_deref() {
            Some("information_schema") => true,
            None | Some("pg_catalog") => self.name.starts_with("pg_"),
            Some(_) => false,
        }
    }

    pub fn undefined(&self) -> SqlError {
        SqlError::new(SqlState::UNDEFINED_TABLE, format!("relation \"{self}\" does not exist"))
    }

    /// The schema that the name states, if it states one.
    pub fn stated_schema(&self) -> Result<Option<Oid>> {
        self.schema.as_deref().map(schema_named).transpose()
    }
}

fn schema_named(name: &str) -> Result<Oid> {
    match Schema::named(name) {
        Some(schema) => Ok(schema.oid),
        None if matches!(name, "information_schema" | "pg_temp") => {
            Err(SqlError::unsupported(format!("schema \"{name}\"")))
        }
        None => {
            let message = format!("schema \"{name}\" does not exist");
            Err(SqlError::new(SqlState::INVALID_SCHEMA_NAME, message))
        }
    }
}

/// Splits `[[database.]schema.]name` into the last two.
pub(crate) fn split_qualified<'a>(parts: &[&'a str]) -> Result<(Option<&'a str>, &'a str)> {
    match *parts {
        [name] => Ok((None, name)),
        [schema, name] | [DATABASE_NAME, schema, name] => Ok((Some(schema), name)),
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

/// The bare name of a function, operator or type, unless its schema rules out the built-in ones.
pub(crate) fn builtin_name<'a>(parts: &[&'a str]) -> Result<Option<&'a str>> {
    let (schema, name) = split_qualified(parts)?;
    Ok((schema.map_or(Ok(PG_CATALOG), schema_named)? == PG_CATALOG).then_some(name))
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

pub(crate) fn repeated_column(name: &str) -> SqlError {
    SqlError::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once"))
}

/// The columns that every table has in PostgreSQL.
pub(crate) fn is_system_column(name: &str) -> bool {
    matches!(name, "ctid" | "xmin" | "xmax" | "cmin" | "cmax" | "tableoid")
}
