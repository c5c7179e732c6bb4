//! PARTITION BY.

use super::refuse;
use crate::{Host, index_key};
use std::sync::Arc;
use unlatch_binder::{Expr, ExprKind, KeyPartDefinition, Purpose};
use unlatch_binder::{bind_stored, check_collatable, is_system_column, store_expression};
use unlatch_catalog::{KeyPart, PartitionKey, Persistence, Strategy, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Collation, Oid, Result, SqlError, SqlState, Type};

const MAX_PARTS: usize = 32;

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    refuse(SqlState::INVALID_OBJECT_DEFINITION, message)
}

pub(super) fn define(
    host: &mut dyn Host,
    table: Oid,
    (strategy, parts): &(Strategy, Vec<KeyPartDefinition>),
) -> Result<()> {
    let table = host.current(table)?;
    if table.persistence == Persistence::Unlogged {
        return refuse(SqlState::FEATURE_NOT_SUPPORTED, "partitioned tables cannot be unlogged");
    }
    check_no_options(&table)?;
    if parts.len() > MAX_PARTS {
        let message = format!("cannot partition using more than {MAX_PARTS} columns");
        return refuse(SqlState::TOO_MANY_COLUMNS, message);
    }
    if *strategy == Strategy::List && parts.len() > 1 {
        return invalid("cannot use \"list\" partition strategy with more than one column");
    }
    let parts = parts.iter().map(|part| resolve(host, &table, *strategy, part));
    let key = PartitionKey { strategy: *strategy, parts: parts.collect::<Result<_>>()? };
    if let Some(column) =
        table.columns.iter().find(|it| it.is_generated && key.uses_column(it.number))
    {
        let message = "cannot use generated column in partition key";
        return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message)
            .with_detail(format!("Column \"{}\" is a generated column.", column.name)));
    }
    host.edit(table.oid, |table| table.family.key = Some(Arc::new(key)))
}

pub(super) fn check_no_options(table: &Table) -> Result<()> {
    if table.options.is_empty() {
        return Ok(());
    }
    let message = "cannot specify storage parameters for a partitioned table";
    Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
        .with_hint("Specify storage parameters for its leaf partitions instead."))
}

fn resolve(
    host: &mut dyn Host,
    table: &Table,
    strategy: Strategy,
    part: &KeyPartDefinition,
) -> Result<KeyPart> {
    let purpose = Purpose::PartitionKey(table);
    let sql = part.expression.as_ref().map(|it| store_expression(host, it, purpose)).transpose()?;
    let value = match &sql {
        Some(sql) => bind_stored(host, sql, purpose)?,
        None => Expr::of_column(table, column_named(table, &part.column)?),
    };
    let (column, expression) = match value.kind {
        ExprKind::Column { index, .. } if table.columns[index].ty.oid() == value.ty.oid() => {
            (table.columns[index].number, None)
        }
        _ if sql.as_ref().is_some_and(|sql| sql.columns.is_empty()) => {
            return invalid("cannot use constant expression as partition key");
        }
        _ if value.ty.is_pseudo() => {
            return super::invalid(format!("partition key column has pseudo-type {}", value.ty));
        }
        _ => (0, sql),
    };
    part.collation.map_or(Ok(()), |_| check_collatable(value.ty))?;
    part.key_class.map_or(Ok(()), |class| hold_class(host, class, value.ty))?;
    let method = strategy.method();
    let stated =
        part.class.as_deref().map(|name| index_key::class_named(host, method, name)).transpose()?;
    let class = index_key::class_for(host, method, stated, value.ty)?;
    let collation = match class.is_some_and(|class| class.is_bytewise()) {
        true => Some(Collation::DEFAULT),
        false => part.collation.or(value.ty.collation().map(|(collation, _)| collation)),
    };
    let ty = collation.map_or(value.ty, |collation| value.ty.collated(collation, false));
    Ok(KeyPart {
        column,
        expression,
        ty,
        key_class: part.key_class,
        class: class.map(|class| class.name.to_owned()),
    })
}

/// Keeps a class from being dropped, if it suits this type.
fn hold_class(host: &mut dyn Host, class: Oid, ty: Type) -> Result<()> {
    host.lock_table(class, LockMode::AccessShare)?;
    match host.catalog().key_class(class) {
        Some(class)
            if class.input.oid() == ty.base().oid()
                || (class.input, ty.base()) == (Type::Text, Type::Varchar) =>
        {
            Ok(())
        }
        Some(class) => refuse(
            SqlState::DATATYPE_MISMATCH,
            format!("operator class \"{}\" does not accept data type {ty}", class.name),
        ),
        None => refuse(SqlState::UNDEFINED_OBJECT, "the operator class was dropped concurrently"),
    }
}

fn column_named(table: &Table, name: &str) -> Result<usize> {
    match table.column_position(name) {
        Some(position) => Ok(position),
        None if is_system_column(name) => {
            invalid(format!("cannot use system column \"{name}\" in partition key"))
        }
        None => refuse(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" named in partition key does not exist"),
        ),
    }
}

/// `verb` is what was to be done to the column.
pub(super) fn check_not_in_key(table: &Table, name: &str, verb: &str) -> Result<()> {
    match table.family.key.as_ref().zip(table.column_named(name)) {
        Some((key, column)) if key.uses_column(column.number) => super::invalid(format!(
            "cannot {verb} column \"{name}\" because it is part of the partition key of relation \"{}\"",
            table.name
        )),
        _ => Ok(()),
    }
}
