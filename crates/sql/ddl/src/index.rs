//! CREATE INDEX, and the keys of CREATE TABLE and ALTER TABLE.

use crate::lock::lock;
use crate::{Host, constraint, index_key, naming, not_null};
use std::sync::Arc;
use unlatch_binder::store_expression;
use unlatch_binder::{IndexDefinition, Purpose, TableName};
use unlatch_catalog::{Change, Index, IndexColumn, IndexKind, IndexState, Table, Timing};
use unlatch_engine::LockMode;
use unlatch_types::{Collation, Oid, Result, SortOrder, SqlError, SqlState};

const MAX_INDEX_COLUMNS: usize = 32;

pub(crate) fn create(
    host: &mut dyn Host,
    TableName { name: table, is_only }: &TableName,
    if_not_exists: bool,
    index: &IndexDefinition,
) -> Result<()> {
    let table = lock(host, table, LockMode::Share)?.with_rows()?;
    if !is_wanted(host, &table, if_not_exists, index)? {
        return Ok(());
    }
    let index = add_and_build(host, table.oid, index)?;
    crate::family::hand_down_index(host, index, *is_only)
}

/// False if IF NOT EXISTS finds its name.
pub(crate) fn is_wanted(
    host: &mut dyn Host,
    table: &Table,
    if_not_exists: bool,
    index: &IndexDefinition,
) -> Result<bool> {
    unlatch_binder::check_own_if_temporary(host, table)?;
    crate::schema::check_may_create(host, table.schema)?;
    host.check_not_in_use(table, "CREATE INDEX")?;
    let name = index.name.as_ref().filter(|_| if_not_exists);
    Ok(!name.is_some_and(|name| naming::skip_if_exists(host, table.schema, name)))
}

/// Gives an index a new tree, built from the table's rows. Nobody may be reading the old one.
pub(crate) fn rebuild(host: &mut dyn Host, old: &Index, state: IndexState) -> Result<()> {
    host.storage().drop_tree(old.tree)?;
    let index =
        Index { tree: host.storage().create_tree_of(old.tree.kind())?, state, ..old.clone() };
    host.change(Change::PutIndex(index.clone()))?;
    let table = host.current(index.table)?;
    host.build_index(&table, &index)
}

/// ADD CONSTRAINT USING INDEX.
pub(crate) fn adopt(
    host: &mut dyn Host,
    table: &Table,
    (index, name): (&str, Option<&str>),
    kind: IndexKind,
    timing: Timing,
) -> Result<()> {
    let old = find(host, table, index, SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE)?;
    check_unpartitioned(table, "ADD CONSTRAINT USING INDEX")?;
    check_adoptable(table, &old)?;
    if kind == IndexKind::PrimaryKey {
        if old.nulls_are_equal {
            let message = "primary keys cannot use NULLS NOT DISTINCT indexes";
            return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        let columns = old.columns.iter().map(|part| &table.columns[part.column]);
        prepare_primary_key(host, table, columns.clone().map(|column| &column.name))?;
        columns
            .filter(|it| !it.not_null)
            .try_for_each(|it| not_null::validate(host, table, it.number))?;
    }
    let name = name.unwrap_or(index);
    constraint::check_name(table, name)?;
    if name != index {
        let message = format!(
            "ALTER TABLE / ADD CONSTRAINT USING INDEX will rename index \"{index}\" to \"{name}\""
        );
        host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
        naming::claim(host, table.schema, name)?;
        naming::release(host, table.schema, index)?;
    }
    host.edit_index(old.oid, |it| (it.name, it.kind, it.timing) = (name.to_owned(), kind, timing))
}

pub(crate) fn check_unpartitioned(table: &Table, command: &str) -> Result<()> {
    if table.is_partitioned() {
        let message = format!("{command} is not supported on partitioned table \"{}\"", table.name);
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    Ok(())
}

fn check_adoptable(table: &Table, index: &Index) -> Result<()> {
    let (unready, wrong) =
        (SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, SqlState::WRONG_OBJECT_TYPE);
    let is_usual = |part: &IndexColumn| {
        let own = table.columns[part.column].ty.collation().map_or(Collation::DEFAULT, |it| it.0);
        part.order == SortOrder::ASCENDING
            && part.class.is_none()
            && part.collation.is_none_or(|it| it == own)
    };
    let (state, problem) = match index {
        _ if index.kind.is_constraint() => (unready, "is already associated with a constraint"),
        _ if !index.is_valid() => (unready, "is not valid"),
        _ if !index.is_unique() => (wrong, "is not a unique index"),
        Index { predicate: Some(_), .. } => (wrong, "is a partial index"),
        _ if !index.is_plain() => (wrong, "contains expressions"),
        _ if !index.columns.iter().all(is_usual) => {
            (wrong, "does not have default sorting behavior")
        }
        _ => return Ok(()),
    };
    Err(SqlError::new(state, format!("index \"{}\" {problem}", index.name)))
}

/// An index of a table. `foreign` is the error for that of another.
pub(crate) fn find(
    host: &dyn Host,
    table: &Table,
    name: &str,
    foreign: SqlState,
) -> Result<Arc<Index>> {
    table.index_named(name).cloned().ok_or_else(|| {
        match host.catalog().relation_in(table.schema, name) {
            Some(_) => SqlError::new(
                foreign,
                format!("\"{name}\" is not an index for table \"{}\"", table.name),
            ),
            None => SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                format!("index \"{name}\" for table \"{}\" does not exist", table.name),
            ),
        }
    })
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
        prepare_primary_key(host, &table, definition.columns.iter().map(|it| &it.name))?;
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

fn prepare_primary_key<'a>(
    host: &mut dyn Host,
    table: &Table,
    mut columns: impl Iterator<Item = &'a String>,
) -> Result<()> {
    if table.primary_key().is_some() {
        return Err(IndexDefinition::second_primary_key(&table.name));
    }
    columns.try_for_each(|column| not_null::require_for_key(host, table.oid, column))
}

pub(crate) fn remove(host: &mut dyn Host, index: &Index) -> Result<()> {
    host.storage().drop_tree(index.tree)?;
    let table = host.catalog().table(index.table).cloned();
    if let Some(unlatch_catalog::Rows::Stored { tree, .. }) = table.as_ref().map(|it| &it.rows) {
        host.storage().inherit_readers(*tree);
    }
    host.change(Change::Remove(index.oid))
}
