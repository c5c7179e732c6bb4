//! CREATE INDEX, and the keys of CREATE TABLE and ALTER TABLE.

use crate::lock::lock;
use crate::{Host, naming};
use unlatch_binder::{IndexDefinition, RelationName, column_position};
use unlatch_catalog::{Change, Index, IndexKind, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

const MAX_INDEX_COLUMNS: usize = 32;

pub(crate) fn create(
    host: &mut dyn Host,
    table: &RelationName,
    if_not_exists: bool,
    index: &IndexDefinition,
) -> Result<()> {
    let table = lock(host, table, LockMode::Share)?.user_table()?;
    host.check_not_in_use(&table, "CREATE INDEX")?;
    match &index.name {
        Some(name) if if_not_exists && naming::skip_if_exists(host, table.schema, name) => Ok(()),
        _ => add_and_build(host, table.oid, index),
    }
}

pub(crate) fn add_and_build(
    host: &mut dyn Host,
    table: Oid,
    definition: &IndexDefinition,
) -> Result<()> {
    let index = add_empty(host, table, definition)?;
    let table = host.current(table)?;
    host.build_index(&table, &index)
}

pub(crate) fn add_empty(
    host: &mut dyn Host,
    table: Oid,
    definition: &IndexDefinition,
) -> Result<Index> {
    let table = host.current(table)?;
    if definition.columns.len() > MAX_INDEX_COLUMNS {
        let message = format!("cannot use more than {MAX_INDEX_COLUMNS} columns in an index");
        return Err(SqlError::new(SqlState::TOO_MANY_COLUMNS, message));
    }
    if definition.kind == IndexKind::PrimaryKey {
        prepare_primary_key(host, &table, definition)?;
    }
    let columns = definition.positions(&table.columns)?;
    let mut types = columns.iter().map(|key| table.columns[key.column].ty);
    if let Some(ty) = types.find(|ty| !ty.is_ordered()) {
        let message =
            format!("data type {ty} has no default operator class for access method \"btree\"");
        return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
    }
    let name = definition.name.clone();
    let name = name.unwrap_or_else(|| naming::index_name(host, &table, definition));
    naming::claim(host, table.schema, &name)?;
    let oid = host.transaction().0.allocate_oid()?;
    let tree = host.storage().create_tree_of(table.persistence.tree_kind())?;
    let index = Index { oid, table: table.oid, name, kind: definition.kind, columns, tree };
    host.change(Change::PutIndex(index.clone()))?;
    Ok(index)
}

/// Marks the key's columns NOT NULL. The build checks that they are.
fn prepare_primary_key(host: &mut dyn Host, table: &Table, key: &IndexDefinition) -> Result<()> {
    let mut changed = table.clone();
    for column in &key.columns {
        changed.columns[column_position(table, &column.name)?].not_null = true;
    }
    if table.primary_key().is_some() {
        return Err(IndexDefinition::second_primary_key(&table.name));
    }
    if changed.columns == table.columns { Ok(()) } else { host.change(Change::PutTable(changed)) }
}

pub(crate) fn remove(host: &mut dyn Host, index: &Index) -> Result<()> {
    host.storage().drop_tree(index.tree)?;
    host.change(Change::Remove(index.oid))
}
