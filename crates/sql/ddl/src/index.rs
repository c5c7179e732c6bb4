//! CREATE INDEX, REINDEX, and the keys of CREATE TABLE and ALTER TABLE.

use crate::lock::lock;
use crate::{Host, index_key, naming, not_null};
use unlatch_binder::store_expression;
use unlatch_binder::{IndexDefinition, ObjectKind, Purpose, RelationName, TableName};
use unlatch_catalog::{Change, Index, IndexKind, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

const MAX_INDEX_COLUMNS: usize = 32;

pub(crate) fn create(
    host: &mut dyn Host,
    TableName { name: table, is_only }: &TableName,
    if_not_exists: bool,
    index: &IndexDefinition,
) -> Result<()> {
    let table = lock(host, table, LockMode::Share)?.user_table()?;
    host.check_not_in_use(&table, "CREATE INDEX")?;
    match &index.name {
        Some(name) if if_not_exists && naming::skip_if_exists(host, table.schema, name) => Ok(()),
        _ => {
            let index = add_and_build(host, table.oid, index)?;
            crate::family::hand_down_index(host, index, *is_only)
        }
    }
}

/// REINDEX. Readers must be kept out too, as the old tree goes with the commit.
pub(crate) fn rebuild(host: &mut dyn Host, kind: ObjectKind, name: &RelationName) -> Result<()> {
    let locked = lock(host, name, LockMode::AccessExclusive)?;
    locked.expect(kind)?;
    host.check_not_in_use(&locked.table, "REINDEX INDEX")?;
    for old in locked.index.map_or_else(|| locked.table.indexes.clone(), |index| vec![index]) {
        host.storage().drop_tree(old.tree)?;
        let index =
            Index { tree: host.storage().create_tree_of(old.tree.kind())?, ..Index::clone(&old) };
        host.change(Change::PutIndex(index.clone()))?;
        let table = host.current(index.table)?;
        host.build_index(&table, &index)?;
    }
    Ok(())
}

pub(crate) fn add_and_build(
    host: &mut dyn Host,
    table: Oid,
    definition: &IndexDefinition,
) -> Result<Oid> {
    let index = add_empty(host, table, definition)?;
    let table = host.current(table)?;
    host.build_index(&table, &index).map(|()| index.oid)
}

pub(crate) fn add_empty(
    host: &mut dyn Host,
    table: Oid,
    definition: &IndexDefinition,
) -> Result<Index> {
    let table = host.current(table)?;
    if definition.columns.len() + definition.included.len() > MAX_INDEX_COLUMNS {
        let message = format!("cannot use more than {MAX_INDEX_COLUMNS} columns in an index");
        return Err(SqlError::new(SqlState::TOO_MANY_COLUMNS, message));
    }
    if definition.kind == IndexKind::PrimaryKey {
        prepare_primary_key(host, &table, definition)?;
    }
    let predicate = definition.predicate.as_ref();
    let predicate = predicate
        .map(|it| store_expression(host, it, Purpose::IndexPredicate(&table)))
        .transpose()?;
    let columns = index_key::resolve(host, &table, definition)?;
    let number = |name: &String| {
        definition.position(name, &table.columns).map(|at| table.columns[at].number)
    };
    let included = definition.included.iter().map(number).collect::<Result<_>>()?;
    let name = definition.name.clone();
    let name = name.unwrap_or_else(|| naming::index_name(host, &table, definition));
    naming::claim(host, table.schema, &name)?;
    let oid = host.transaction().0.allocate_oid()?;
    let tree = host.storage().create_tree_of(table.persistence.tree_kind())?;
    let index = Index {
        kind: definition.kind,
        method: definition.method,
        predicate,
        included,
        nulls_are_equal: definition.nulls_are_equal,
        timing: definition.timing,
        options: definition.options.clone(),
        ..Index::new(oid, table.oid, &name, columns, tree)
    };
    crate::family::check_unique(&table, &index)?;
    host.change(Change::PutIndex(index.clone()))?;
    Ok(index)
}

fn prepare_primary_key(host: &mut dyn Host, table: &Table, key: &IndexDefinition) -> Result<()> {
    if table.primary_key().is_some() {
        return Err(IndexDefinition::second_primary_key(&table.name));
    }
    key.columns.iter().try_for_each(|it| not_null::require_for_key(host, table.oid, &it.name))
}

pub(crate) fn remove(host: &mut dyn Host, index: &Index) -> Result<()> {
    host.storage().drop_tree(index.tree)?;
    host.change(Change::Remove(index.oid))
}
