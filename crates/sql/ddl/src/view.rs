//! CREATE VIEW.

use crate::lock::lock_if_exists;
use crate::{Host, schema, table};
use std::collections::HashSet;
use unlatch_binder::{CreateView, ObjectKind, RelationName};
use unlatch_catalog::{Column, OnCommit, Persistence, Pin, Rows, StoredSql, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

pub(crate) fn create(host: &mut dyn Host, view: &CreateView) -> Result<()> {
    let mut relation = view.relation.clone();
    let is_temporary = |oid| host.catalog().table(oid).is_some_and(|table| table.is_temporary());
    if relation.persistence == Persistence::Permanent && relations(&view.query).any(is_temporary) {
        relation.persistence = Persistence::Temporary(OnCommit::PreserveRows);
        let message = format!("view \"{}\" will be a temporary view", relation.name.name);
        host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
    }
    if view.replace {
        let (schema, _) = schema::for_creation(host, &relation)?;
        let schema = host.catalog().schema(schema).map(|schema| schema.name.to_string());
        let name = RelationName { schema, name: relation.name.name.clone() };
        if let Some(old) = lock_if_exists(host, &name, LockMode::AccessExclusive)? {
            old.expect(ObjectKind::View)?;
            return replace(host, &old.table, view);
        }
    }
    let rows = Rows::Query(view.query.clone());
    let added = table::add_relation(host, &relation, view.columns.clone(), |_, _| Ok(rows))?;
    added.map_or(Ok(()), |oid| check_options(host, oid))
}

pub(crate) fn check_options(host: &mut dyn Host, view: Oid) -> Result<()> {
    let view = host.current(view)?;
    unlatch_binder::check_check_option(host, &view)
}

/// Those that a query reads.
pub(crate) fn relations(query: &StoredSql) -> impl Iterator<Item = Oid> {
    query.pins.iter().filter_map(|(_, pin)| match pin {
        Pin::Relation { oid, .. } => Some(*oid),
        _ => None,
    })
}

fn replace(host: &mut dyn Host, old: &Table, view: &CreateView) -> Result<()> {
    host.check_not_in_use(old, "CREATE OR REPLACE VIEW")?;
    let invalid = |message| Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
    let Some(added) = view.columns.get(old.columns.len()..) else {
        return invalid("cannot drop columns from view".to_owned());
    };
    for (Column { name, ty, typmod, .. }, new) in old.columns.iter().zip(&view.columns) {
        if *name != new.name {
            return invalid(format!(
                "cannot change name of view column \"{name}\" to \"{}\"",
                new.name
            ));
        }
        if (ty.uncollated(), *typmod) != (new.ty.uncollated(), new.typmod) {
            let (from, to) = (ty.format(*typmod), new.ty.format(new.typmod));
            return invalid(format!(
                "cannot change data type of view column \"{name}\" from {from} to {to}"
            ));
        }
        let [from, to] = [*ty, new.ty].map(|it| it.collation().map_or("default", |it| it.0.name()));
        if from != to {
            return invalid(format!(
                "cannot change collation of view column \"{name}\" from \"{from}\" to \"{to}\""
            ));
        }
    }
    check_not_recursive(host, old, &view.query)?;
    host.edit(old.oid, |table| {
        let numbered = added.iter().zip(table.columns.len() as i16 + 1..);
        table.columns.extend(numbered.map(|(column, number)| Column { number, ..column.clone() }));
        (table.rows, table.options) =
            (Rows::Query(view.query.clone()), view.relation.options.clone());
    })?;
    check_options(host, old.oid)
}

/// PostgreSQL accepts such a view, and gives this error to whoever uses it.
fn check_not_recursive(host: &dyn Host, view: &Table, query: &StoredSql) -> Result<()> {
    let (mut pending, mut seen) = (relations(query).collect::<Vec<_>>(), HashSet::new());
    while let Some(oid) = pending.pop() {
        if oid == view.oid {
            let message =
                format!("infinite recursion detected in rules for relation \"{}\"", view.name);
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        if let Some(Rows::Query(query)) = host.catalog().table(oid).map(|table| &table.rows)
            && seen.insert(oid)
        {
            pending.extend(relations(query));
        }
    }
    Ok(())
}
