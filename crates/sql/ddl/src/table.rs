//! CREATE TABLE and TRUNCATE, and a table's trees.

use crate::lock::lock;
use crate::{Host, column, constraint, foreign_key, naming, not_null, schema, sequence};
use std::sync::Arc;
use unlatch_binder::{ConstraintDefinition, CreateTable, NewRelation, RelationName};
use unlatch_catalog::{Change, Column, Index, Object, Persistence, Rows, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result};

/// Returns the table, unless IF NOT EXISTS found one.
pub fn create(host: &mut dyn Host, definition: &CreateTable) -> Result<Option<Arc<Table>>> {
    let columns = definition.columns.iter().map(|it| it.column.clone()).collect();
    let Some(oid) = add_relation(host, &definition.relation, columns, new_rows)? else {
        return Ok(None);
    };
    for (position, column) in definition.columns.iter().enumerate() {
        column::complete(host, oid, position, column)?;
    }
    not_null::add_all(host, oid, &definition.constraints)?;
    for declared in &definition.constraints {
        if !matches!(declared, ConstraintDefinition::NotNull(_)) {
            constraint::add(host, oid, declared, true)?;
        }
    }
    host.current(oid).map(Some)
}

/// Adds a table, a view or a sequence, unless IF NOT EXISTS finds one.
pub(crate) fn add_relation(
    host: &mut dyn Host,
    relation: &NewRelation,
    columns: Vec<Column>,
    rows: impl FnOnce(&mut dyn Host, Persistence) -> Result<Rows>,
) -> Result<Option<Oid>> {
    let (name, (schema, persistence)) =
        (&relation.name.name, schema::for_creation(host, relation)?);
    if relation.if_not_exists && naming::skip_if_exists(host, schema, name) {
        return Ok(None);
    }
    naming::claim(host, schema, name)?;
    let oid = host.new_oid()?;
    let table = Table::new(oid, schema, name.clone(), columns, rows(host, persistence)?);
    host.change(Change::PutTable(Table {
        persistence,
        options: relation.options.clone(),
        ..table
    }))?;
    Ok(Some(oid))
}

pub(crate) fn truncate(
    host: &mut dyn Host,
    names: &[RelationName],
    restarts_identity: bool,
    cascade: bool,
) -> Result<()> {
    let tables = names.iter().map(|name| lock(host, name, LockMode::AccessExclusive)?.user_table());
    let mut tables = tables.collect::<Result<Vec<_>>>()?;
    tables.sort_by_key(|table| table.oid);
    tables.dedup_by_key(|table| table.oid);
    foreign_key::extend_truncation(host, &mut tables, cascade)?;
    for table in tables {
        unlatch_binder::check_own_if_temporary(host, &table)?;
        host.check_not_in_use(&table, "TRUNCATE")?;
        empty(host, &table)?;
        for owned in sequence::owned_by(host, Object::whole(table.oid))
            .into_iter()
            .filter(|_| restarts_identity)
        {
            sequence::restart(host, owned)?;
        }
    }
    Ok(())
}

/// Replaces each tree by a new one. As in PostgreSQL, older snapshots see the table empty too.
pub(crate) fn empty(host: &mut dyn Host, table: &Table) -> Result<()> {
    drop_rows(host, &table.rows)?;
    let rows = new_rows(host, table.persistence)?;
    host.change(Change::PutTable(Table { rows, ..table.clone() }))?;
    for index in &table.indexes {
        host.storage().drop_tree(index.tree)?;
        let tree = host.storage().create_tree_of(table.persistence.tree_kind())?;
        host.change(Change::PutIndex(Index { tree, ..Index::clone(index) }))?;
    }
    Ok(())
}

pub(crate) fn new_rows(host: &mut dyn Host, persistence: Persistence) -> Result<Rows> {
    let (storage, kind) = (host.storage(), persistence.tree_kind());
    Ok(Rows::Stored {
        tree: storage.create_tree_of(kind)?,
        overflow: storage.create_tree_of(kind)?,
    })
}

pub(crate) fn drop_rows(host: &mut dyn Host, rows: &Rows) -> Result<()> {
    if let Rows::Stored { tree, overflow } = *rows {
        host.storage().drop_tree(tree)?;
        host.storage().drop_tree(overflow)?;
    }
    Ok(())
}
