//! REFRESH MATERIALIZED VIEW.

use crate::lock::{Locked, as_maintainer, lock_with};
use crate::{Host, rewrite, table};
use unlatch_binder::{RelationName, bind_query};
use unlatch_catalog::{Materialized, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Result, SqlError, SqlState};

pub(crate) fn refresh(
    host: &mut dyn Host,
    name: &RelationName,
    is_concurrent: bool,
    with_data: bool,
) -> Result<()> {
    let mode = if is_concurrent { LockMode::Exclusive } else { LockMode::AccessExclusive };
    let locked = lock_with(host, name, mode, &as_maintainer)?;
    host.as_role(host.catalog().owner_of(locked.table.oid), |host| {
        fill(host, &locked, is_concurrent, with_data)
    })
}

fn fill(host: &mut dyn Host, locked: &Locked, is_concurrent: bool, with_data: bool) -> Result<()> {
    let view = &*locked.table;
    let Some(old) = view.materialized.as_ref().filter(|_| locked.index.is_none()) else {
        let message = format!("\"{}\" is not a materialized view", locked.relation().name());
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    };
    host.check_not_in_use(view, "REFRESH MATERIALIZED VIEW")?;
    let query = with_data.then(|| bind_query(host, &old.query)).transpose()?;
    if is_concurrent {
        check_concurrent(view, old, with_data)?;
        return query.map_or(Ok(()), |query| host.replace_rows(view, query));
    }
    let materialized = Some(Materialized { is_populated: with_data, ..old.clone() });
    table::empty(host, &Table { materialized, ..view.clone() })?;
    let Some(query) = query else { return Ok(()) };
    let view = host.current(view.oid)?;
    host.load_rows(&Table { indexes: Vec::new(), ..Table::clone(&view) }, query)?;
    rewrite::build_indexes(host, view.oid)
}

fn check_concurrent(view: &Table, state: &Materialized, with_data: bool) -> Result<()> {
    if !state.is_populated {
        let message = "CONCURRENTLY cannot be used when the materialized view is not populated";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    if !with_data {
        let message = "CONCURRENTLY and WITH NO DATA options cannot be used together";
        return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
    }
    if !view.indexes.iter().any(|index| index.is_unique() && index.is_plain() && index.is_valid()) {
        let Table { schema_name, name, .. } = view;
        let message =
            format!("cannot refresh materialized view \"{schema_name}.{name}\" concurrently");
        return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message).with_hint(
            "Create a unique index with no WHERE clause on one or more columns of the materialized view.",
        ));
    }
    Ok(())
}
