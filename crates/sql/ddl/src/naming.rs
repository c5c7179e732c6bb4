//! Giving new relations their names.

use crate::Host;
use crate::lock::skip;
use unlatch_binder::IndexDefinition;
use unlatch_catalog::{AuxiliaryKind, StatisticsDefinition};
use unlatch_catalog::{CatalogView, Claim, IndexKind, Table};
use unlatch_engine::Session;
use unlatch_types::{MAX_NAME_BYTES, Oid, Result, SqlError, SqlState};

fn already_exists(name: &str) -> SqlError {
    SqlError::new(SqlState::DUPLICATE_TABLE, format!("relation \"{name}\" already exists"))
}

/// For IF NOT EXISTS: whether the name is in use, in which case the client has been told.
pub(crate) fn skip_if_exists(host: &mut dyn Host, schema: Oid, name: &str) -> bool {
    let exists = host.catalog().relation_in(schema, name).is_some();
    if exists {
        skip(host, SqlState::DUPLICATE_TABLE, &already_exists(name));
    }
    exists
}

/// Takes a name, waiting for any open transaction that has taken it. If that one commits, the
/// error is a unique violation, as in PostgreSQL.
pub(crate) fn claim(host: &mut dyn Host, schema: Oid, name: &str) -> Result<()> {
    if host.catalog().relation_in(schema, name).is_some() {
        return Err(already_exists(name));
    }
    crate::types::check_name_is_free(host, schema, name)?;
    if try_claim(host, schema, name)? {
        return Ok(());
    }
    let constraint = "pg_class_relname_nsp_index";
    let message = format!("duplicate key value violates unique constraint \"{constraint}\"");
    Err(SqlError::new(SqlState::UNIQUE_VIOLATION, message)
        .with_detail(format!("Key (relname, relnamespace)=({name}, {schema}) already exists."))
        .with_table("pg_catalog", "pg_class")
        .with_constraint(constraint))
}

pub(crate) fn release(host: &mut dyn Host, schema: Oid, name: &str) -> Result<()> {
    let (catalog, storage) = host.transaction();
    catalog.release_name(storage, schema, name)
}

/// False if another transaction has committed the name, maybe after a wait for it.
pub(crate) fn try_claim(host: &mut dyn Host, schema: Oid, name: &str) -> Result<bool> {
    await_claim(host, |catalog, storage| catalog.claim_name(storage, schema, name))
}

pub(crate) fn await_claim(
    host: &mut dyn Host,
    ask: impl Fn(&CatalogView, &mut Session) -> Result<Claim>,
) -> Result<bool> {
    let granted = loop {
        let (catalog, storage) = host.transaction();
        match ask(catalog, storage)? {
            Claim::Granted => break true,
            Claim::Taken => break false,
            Claim::Blocked(blocker) => host.wait_for(blocker)?,
        }
    };
    host.storage().leave_row_queue();
    Ok(granted)
}

/// The first free name of the form `object_label`, `object_label1` and so on.
pub(crate) fn free_name(object: &str, label: &str, is_free: impl Fn(&str) -> bool) -> String {
    name_for(object, "", label, is_free)
}

/// The first free name of the form `table_columns_label`, `table_columns_label1` and so on.
pub(crate) fn name_for(
    table: &str,
    columns: &str,
    label: &str,
    is_free: impl Fn(&str) -> bool,
) -> String {
    first_free(|suffix| fit(table, columns, &format!("{label}{suffix}")), is_free)
}

pub(crate) fn statistics_name(host: &dyn Host, table: &Table, it: &StatisticsDefinition) -> String {
    let columns = table.positions_of(&it.columns).into_iter().map(|at| &*table.columns[at].name);
    let parts = Vec::from_iter(columns.chain(it.expressions.iter().map(|_| "expr")));
    let is_free = |name: &str| {
        host.catalog().auxiliary_in(table.schema, AuxiliaryKind::Statistics, name).is_none()
    };
    name_for(&table.name, &parts.join("_"), "stat", is_free)
}

pub(crate) fn sequence_name(host: &dyn Host, table: &Table, column: &str) -> String {
    let is_free = |name: &str| host.catalog().relation_in(table.schema, name).is_none();
    name_for(&table.name, column, "seq", is_free)
}

/// The first free name of the form `table_columns_key`, `table_columns_key1` and so on.
pub(crate) fn index_name(host: &dyn Host, table: &Table, index: &IndexDefinition) -> String {
    name_for_index(host, table, index.kind, &index_column_names(index))
}

pub(crate) fn name_for_index(
    host: &dyn Host,
    table: &Table,
    kind: IndexKind,
    columns: &[String],
) -> String {
    let (columns, label) = match kind {
        IndexKind::PrimaryKey => (String::new(), "pkey"),
        IndexKind::UniqueConstraint => (columns.join("_"), "key"),
        IndexKind::Exclusion => (columns.join("_"), "excl"),
        IndexKind::Plain | IndexKind::Unique => (columns.join("_"), "idx"),
    };
    let is_free = |name: &str| {
        host.catalog().relation_in(table.schema, name).is_none()
            && table.constraint_named(name).is_none()
    };
    name_for(&table.name, &columns, label, is_free)
}

/// The first name of the form `table_columns_label` that none of the table's constraints has.
pub(crate) fn constraint_name(table: &Table, columns: &[String], label: &str) -> String {
    let is_free = |name: &str| !crate::constraint::is_name_taken(table, name);
    name_for(&table.name, &columns.join("_"), label, is_free)
}

/// Those of its keys and its included columns, made distinct.
pub(crate) fn index_column_names(index: &IndexDefinition) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for column in index.columns.iter().map(|it| &it.name).chain(&index.included) {
        let is_free = |name: &str| !names.iter().any(|earlier| earlier == name);
        names.push(first_free(|suffix| format!("{column}{suffix}"), is_free));
    }
    names
}

fn first_free(with_suffix: impl Fn(&str) -> String, is_free: impl Fn(&str) -> bool) -> String {
    let (mut name, mut attempt) = (with_suffix(""), 0u64);
    while !is_free(&name) {
        attempt += 1;
        name = with_suffix(&attempt.to_string());
    }
    name
}

/// Joins the parts, shortening the longer of the first two until the whole is a valid name.
fn fit(table: &str, columns: &str, label: &str) -> String {
    let separators = if columns.is_empty() { 1 } else { 2 };
    let room = MAX_NAME_BYTES - label.len() - separators;
    let column_bytes = columns.len().min(room.saturating_sub(table.len()).max(room / 2));
    let table = &table[..table.floor_char_boundary(room - column_bytes)];
    match &columns[..columns.floor_char_boundary(column_bytes)] {
        "" => format!("{table}_{label}"),
        columns => format!("{table}_{columns}_{label}"),
    }
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn long_parts_share_the_room() {
        let (t, c) = (|length| "t".repeat(length), |length| "c".repeat(length));
        assert_eq!(fit("t", "a_b", "key"), "t_a_b_key");
        assert_eq!(fit(&t(63), "", "pkey"), format!("{}_pkey", t(58)));
        assert_eq!(fit(&t(63), &c(5), "key"), format!("{}_{}_key", t(53), c(5)));
        assert_eq!(fit(&t(5), &c(63), "key"), format!("{}_{}_key", t(5), c(53)));
        assert_eq!(fit(&t(63), &c(63), "key1"), format!("{}_{}_key1", t(29), c(28)));
    }
}
