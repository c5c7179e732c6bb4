//! CREATE TABLE and TRUNCATE, and a table's trees.

use crate::lock::lock_for;
use crate::{Host, column, constraint, family, foreign_key, naming, not_null, schema, sequence};
use std::sync::Arc;
use unlatch_binder::{ConstraintDefinition, CreateTable, NewRelation, TableName};
use unlatch_catalog::{Change, Column, Index, Object, Persistence, Rows, Table, TriggerMoment};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

/// Returns the table, unless IF NOT EXISTS found one.
pub fn create(host: &mut dyn Host, definition: &CreateTable) -> Result<Option<Arc<Table>>> {
    let defined = family::with_inherited(host, definition)?;
    let columns = defined.iter().map(|it| it.column.clone()).collect();
    let Some(oid) = add_relation(host, &definition.relation, columns, new_rows)? else {
        return Ok(None);
    };
    if definition.materialized.is_some() || definition.of_type.is_some() {
        host.edit(oid, |table| {
            (table.materialized, table.of_type) =
                (definition.materialized.clone(), definition.of_type)
        })?;
    }
    for (position, column) in defined.iter().enumerate() {
        column::complete(host, oid, position, column)?;
    }
    not_null::add_all(host, oid, &definition.constraints)?;
    family::join_new(host, oid, &definition.lineage)?;
    for declared in &definition.constraints {
        if !matches!(declared, ConstraintDefinition::NotNull(_)) {
            constraint::add(host, oid, declared, true)?;
        }
    }
    definition.models.iter().try_for_each(|model| crate::like::complete(host, oid, model))?;
    let table = host.current(oid)?;
    family::check_inheritable(&table).map(|()| Some(table))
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
    let names = unlatch_binder::Names { catalog: host.catalog(), path: host.search_path() };
    columns.iter().try_for_each(|column| names.check_type_usage(column.ty))?;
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
    names: &[TableName],
    restarts_identity: bool,
    cascade: bool,
) -> Result<()> {
    let mut tables = Vec::new();
    for TableName { name, is_only } in names {
        let table =
            lock_for(host, name, LockMode::AccessExclusive, Privileges::TRUNCATE)?.user_table()?;
        if *is_only && table.is_partitioned() {
            return Err(SqlError::new(
                SqlState::WRONG_OBJECT_TYPE,
                "cannot truncate only a partitioned table",
            ));
        }
        tables.push(table.clone());
        if !is_only {
            for descendant in family::lock_descendants(host, table.oid, LockMode::AccessExclusive)?
            {
                tables.push(host.current(descendant)?);
            }
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    tables.retain(|table| seen.insert(table.oid));
    let named = tables.len();
    foreign_key::extend_truncation(host, &mut tables, cascade)?;
    for table in &tables[named..] {
        host.rights().require(unlatch_catalog::Class::Table, table.oid, Privileges::TRUNCATE)?;
    }
    for table in &tables {
        unlatch_binder::check_own_if_temporary(host, table)?;
        host.check_not_in_use(table, "TRUNCATE")?;
    }
    tables.iter().try_for_each(|it| host.fire_on_truncation(it, TriggerMoment::Before))?;
    for table in &tables {
        let table = host.current(table.oid)?;
        host.check_not_in_use(&table, "TRUNCATE")?;
        empty(host, &table)?;
        for owned in sequence::owned_by(host, Object::whole(table.oid))
            .into_iter()
            .filter(|_| restarts_identity)
        {
            host.rights().require_owner(owned)?;
            sequence::restart(host, owned)?;
        }
    }
    tables.iter().try_for_each(|it| host.fire_on_truncation(it, TriggerMoment::After))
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
