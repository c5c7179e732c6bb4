//! REINDEX.

use crate::lock::{Locked, as_maintainer, lock_with, reserve};
use crate::{Host, concurrent, index};
use std::sync::Arc;
use unlatch_binder::{Names, ObjectKind, RelationName, SchemaChange, find_relation};
use unlatch_catalog::{Index, IndexKind, IndexState, Rows, predefined};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

pub(crate) fn run(host: &mut dyn Host, change: &SchemaChange, is_concurrent: bool) -> Result<()> {
    let schema = match change {
        SchemaChange::Reindex(ObjectKind::Schema, name)
            if is_concurrent && name.name == "pg_catalog" =>
        {
            return Err(refused("system catalogs"));
        }
        SchemaChange::Reindex(ObjectKind::Schema, name) => {
            let names = Names { catalog: host.catalog(), path: host.search_path() };
            Some(names.any_schema(&name.name)?)
        }
        SchemaChange::Reindex(kind, name) => return relation(host, *kind, name, is_concurrent),
        _ => None,
    };
    if !host.rights().acts_for(predefined::MAINTAIN) {
        host.rights().require_owner(schema.unwrap_or(host.catalog().database_oid()))?;
    }
    let own = host.search_path().temporary_schema();
    let tables = host.catalog().tables().filter(|table| {
        let is_meant = schema.is_none_or(|schema| schema == table.schema);
        is_meant
            && as_maintainer(host, table.oid).is_ok()
            && !table.indexes.is_empty()
            && (!table.is_temporary() || own == Some(table.schema))
    });
    let tables = tables.filter(|table| !table.is_partitioned()).map(|table| table.oid).collect();
    one_by_one(host, ObjectKind::Table, tables, is_concurrent)
}

/// Each in a transaction of its own, if it still exists by then.
fn one_by_one(
    host: &mut dyn Host,
    kind: ObjectKind,
    all: Vec<Oid>,
    is_concurrent: bool,
) -> Result<()> {
    for oid in all {
        host.restart_transaction()?;
        if let Some(found) = host.catalog().relation(oid) {
            let schema = Some(found.table().schema_name.to_string());
            let name = RelationName { schema, name: found.name().to_owned() };
            relation(host, kind, &name, is_concurrent)?;
        }
    }
    Ok(())
}

/// Unless it is concurrent, readers must be kept out too, as the old trees go with the commit.
fn relation(
    host: &mut dyn Host,
    kind: ObjectKind,
    name: &RelationName,
    is_concurrent: bool,
) -> Result<()> {
    let is_concurrent =
        is_concurrent && find_relation(host, name).is_some_and(|it| !it.table().is_temporary());
    let locked = match is_concurrent {
        true => reserve(host, name, &as_maintainer)?.ok_or_else(|| name.undefined())?,
        false => lock_with(host, name, LockMode::AccessExclusive, &as_maintainer)?,
    };
    let (table, indexes) = match (kind, &locked) {
        (ObjectKind::Table, Locked { table, .. })
            if matches!(table.rows, Rows::Computed { .. }) =>
        {
            return if is_concurrent { Err(refused("system catalogs")) } else { Ok(()) };
        }
        (ObjectKind::Table, _) => locked.with_rows().map(|it| (it.clone(), it.indexes.clone()))?,
        _ => locked.expect(kind).map(|()| (locked.table, Vec::from_iter(locked.index)))?,
    };
    unlatch_binder::check_own_if_temporary(host, &table)?;
    host.check_not_in_use(&table, "REINDEX INDEX")?;
    if table.is_partitioned() {
        host.forbid_block("REINDEX of a partitioned table")?;
        let children = table.children().into_iter().filter_map(|oid| host.catalog().table(oid));
        let is_attached = |it: &&Arc<Index>| indexes.iter().any(|own| it.parent == Some(own.oid));
        let parts = match kind {
            ObjectKind::Table => table.children(),
            _ => children.flat_map(|it| &it.indexes).filter(is_attached).map(|it| it.oid).collect(),
        };
        return one_by_one(host, kind, parts, is_concurrent);
    }
    for old in indexes {
        let obstacle = match old.kind {
            _ if !is_concurrent => None,
            IndexKind::Exclusion => {
                Some(refused(&format!("exclusion constraint index \"{}\"", old.name)))
            }
            _ if !old.is_valid() && kind == ObjectKind::Table => Some(SqlError::new(
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                format!("cannot reindex invalid index \"{}\" concurrently", old.name),
            )),
            _ => None,
        };
        match obstacle {
            Some(error) if kind == ObjectKind::Index => return Err(error),
            Some(error) => {
                host.notice(SqlError::warning(error.state, format!("{error}, skipping")))
            }
            None if is_concurrent => concurrent::rebuild(host, &old)?,
            None => index::rebuild(host, &old, IndexState::Valid)?,
        }
    }
    Ok(())
}

fn refused(what: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, format!("cannot reindex {what} concurrently"))
}
