//! CREATE INDEX, DROP INDEX, and the keys of CREATE TABLE and ALTER TABLE.

use crate::lock::{Locked, lock, lock_if_exists, lock_to_drop, skip};
use crate::{Host, naming};
use std::sync::Arc;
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

pub(crate) fn add_keys(
    host: &mut dyn Host,
    name: &RelationName,
    if_exists: bool,
    keys: &[IndexDefinition],
) -> Result<()> {
    if if_exists && lock_if_exists(host, name, LockMode::AccessExclusive)?.is_none() {
        let bare = RelationName { schema: None, ..name.clone() };
        skip(host, SqlState::SUCCESSFUL_COMPLETION, &bare.undefined());
        return Ok(());
    }
    let table = lock(host, name, LockMode::AccessExclusive)?.user_table()?;
    host.check_not_in_use(&table, "ALTER TABLE")?;
    keys.iter().try_for_each(|key| add_and_build(host, table.oid, key))
}

fn add_and_build(host: &mut dyn Host, table: Oid, definition: &IndexDefinition) -> Result<()> {
    let index = add_empty(host, table, definition)?;
    let table = current(host, table)?;
    host.build_index(&table, &index)
}

pub(crate) fn add_empty(
    host: &mut dyn Host,
    table: Oid,
    definition: &IndexDefinition,
) -> Result<Index> {
    let table = current(host, table)?;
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
    let tree = host.storage().create_tree()?;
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

/// A locked table, with this statement's changes so far.
fn current(host: &dyn Host, table: Oid) -> Result<Arc<Table>> {
    let found = host.catalog().table(table).cloned();
    found.ok_or_else(|| SqlError::internal("a locked table has vanished"))
}

pub(crate) fn drop(host: &mut dyn Host, names: &[RelationName], if_exists: bool) -> Result<()> {
    let mut indexes = Vec::new();
    for name in names {
        let locked = lock_to_drop(host, name, if_exists, (SqlState::UNDEFINED_OBJECT, "index"))?;
        let Some(Locked { table, index }) = locked else { continue };
        let Some(index) = index else {
            let message = format!("\"{}\" is not an index", table.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        };
        if index.kind.is_constraint() {
            return Err(required_by_constraint(&index, &table));
        }
        host.check_not_in_use(&table, "DROP INDEX")?;
        if !indexes.contains(&index) {
            indexes.push(index);
        }
    }
    indexes.iter().try_for_each(|index| remove(host, index))
}

fn required_by_constraint(index: &Index, table: &Table) -> SqlError {
    let constraint = format!("constraint {} on table {}", index.name, table.name);
    let message = format!("cannot drop index {} because {constraint} requires it", index.name);
    SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
        .with_hint(format!("You can drop {constraint} instead."))
}

pub(crate) fn remove(host: &mut dyn Host, index: &Index) -> Result<()> {
    host.storage().drop_tree(index.tree)?;
    host.change(Change::Remove(index.oid))
}
