//! CREATE TABLE, DROP TABLE and TRUNCATE.

use crate::lock::{lock, lock_to_drop};
use crate::{Host, index, naming};
use std::sync::Arc;
use unlatch_binder::{CreateTable, RelationName};
use unlatch_catalog::{Change, Index, PG_CATALOG, Rows, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

pub(crate) fn create(host: &mut dyn Host, definition: &CreateTable) -> Result<()> {
    let (schema, name) = (creation_schema(host, &definition.name)?, &definition.name.name);
    if definition.if_not_exists && naming::skip_if_exists(host, schema, name) {
        return Ok(());
    }
    naming::claim(host, schema, name)?;
    let oid = host.transaction().0.allocate_oid()?;
    host.lock_table(oid, LockMode::AccessExclusive)?;
    let table = Table::new(oid, schema, name.clone(), definition.columns.clone(), new_rows(host)?);
    host.change(Change::PutTable(table))?;
    definition.keys.iter().try_for_each(|key| index::add_empty(host, oid, key).map(|_| ()))
}

fn creation_schema(host: &dyn Host, name: &RelationName) -> Result<Oid> {
    match name.stated_schema()?.or(host.search_path().creation_schema()) {
        None => Err(SqlError::new(
            SqlState::INVALID_SCHEMA_NAME,
            "no schema has been selected to create in",
        )),
        Some(PG_CATALOG) => {
            let message = format!("permission denied to create \"pg_catalog.{}\"", name.name);
            let error = SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message);
            Err(error.with_detail("System catalog modifications are currently disallowed."))
        }
        Some(schema) => Ok(schema),
    }
}

pub(crate) fn drop(host: &mut dyn Host, names: &[RelationName], if_exists: bool) -> Result<()> {
    let mut tables = Vec::new();
    for name in names {
        if let Some(locked) =
            lock_to_drop(host, name, if_exists, (SqlState::UNDEFINED_TABLE, "table"))?
        {
            tables.push(locked.user_table()?);
        }
    }
    for table in distinct(tables) {
        host.check_not_in_use(&table, "DROP TABLE")?;
        table.indexes.iter().try_for_each(|index| index::remove(host, index))?;
        drop_rows(host, table.rows)?;
        host.change(Change::Remove(table.oid))?;
    }
    Ok(())
}

/// Replaces each tree by a new one. As in PostgreSQL, older snapshots see the table empty too.
pub(crate) fn truncate(host: &mut dyn Host, names: &[RelationName]) -> Result<()> {
    let tables = names.iter().map(|name| lock(host, name, LockMode::AccessExclusive)?.user_table());
    for table in distinct(tables.collect::<Result<_>>()?) {
        host.check_not_in_use(&table, "TRUNCATE")?;
        drop_rows(host, table.rows)?;
        let rows = new_rows(host)?;
        host.change(Change::PutTable(Table { rows, ..Table::clone(&table) }))?;
        for index in &table.indexes {
            host.storage().drop_tree(index.tree)?;
            let tree = host.storage().create_tree()?;
            host.change(Change::PutIndex(Index { tree, ..Index::clone(index) }))?;
        }
    }
    Ok(())
}

fn distinct(mut tables: Vec<Arc<Table>>) -> Vec<Arc<Table>> {
    tables.sort_by_key(|table| table.oid);
    tables.dedup_by_key(|table| table.oid);
    tables
}

fn new_rows(host: &mut dyn Host) -> Result<Rows> {
    let storage = host.storage();
    Ok(Rows::Stored { tree: storage.create_tree()?, overflow: storage.create_tree()? })
}

fn drop_rows(host: &mut dyn Host, rows: Rows) -> Result<()> {
    if let Rows::Stored { tree, overflow } = rows {
        host.storage().drop_tree(tree)?;
        host.storage().drop_tree(overflow)?;
    }
    Ok(())
}
