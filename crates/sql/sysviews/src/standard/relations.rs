//! Schemas, tables, views, sequences and collations.

use super::data_type::describe;
use super::{is_shown, names, table};
use crate::classes::{sequence, view_definition};
use crate::facts;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_catalog::{Operation, PG_CATALOG, Table, TriggerMoment};
use unlatch_types::{Datum, Oid, Result, Type, Typmod};

/// What `pg_relation_is_updatable` adds up.
const UPDATE_AND_DELETE: i64 = 4 | 16;
const INSERT: i64 = 8;

fn takes(scope: &Scope<'_>, table: &Table, commands: i64) -> Result<bool> {
    if table.query().is_none() {
        return Ok(table.kind() != b'v');
    }
    let taken = scope.call("pg_relation_is_updatable", &[table.oid.into(), Datum::Bool(false)])?;
    Ok(taken.as_datum().as_int() & commands == commands)
}

fn is_replaced(scope: &Scope<'_>, view: Oid, operation: Operation) -> bool {
    let mut triggers = scope.triggers_of(view);
    triggers.any(|it| it.moment == TriggerMoment::InsteadOf && it.operations.contains(&operation))
}

/// A view with each table or view that it reads.
fn readings<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = (&'a Table, &'a Table)> {
    table(scope, oid).flat_map(move |view| {
        let read: std::collections::BTreeSet<_> =
            view.query().iter().flat_map(|it| it.objects()).collect();
        read.into_iter().flat_map(move |it| table(scope, it)).map(move |it| (view, it))
    })
}

pub(crate) const SOURCES: Sources = rows! {
    "information_schema_catalog_name" | "character_sets" of SERVER by []
    |scope, _| for database in [scope.database_name()] => {
        catalog_name | default_collate_catalog: database,
        character_set_name | form_of_use: "UTF8",
        character_repertoire: "UCS",
        default_collate_schema: "pg_catalog",
        default_collate_name: "C",
    }

    "collations" | "collation_character_set_applicability" of SERVER by []
    |scope, _| for collation in facts::COLLATIONS.all() => {
        pad_attribute: "NO PAD",
        character_set_name: "UTF8",
        ..names(scope, [("collation", PG_CATALOG, collation.text("collname"))])
    }

    "schemata" of SCHEMAS by [schema_name: SCHEMA_NAME]
    |scope, oid| for schema in scope.schema(oid).filter(|_| is_shown(scope, oid)).into_iter() => {
        catalog_name: scope.database_name(),
        schema_name: &schema.name,
        schema_owner: scope.owner_name(oid),
    }

    "tables" of TABLES by [table_name: NAME, table_schema: IN_SCHEMA_NAMED]
    |scope, oid| for table in table(scope, oid) => {
        table_type: match table.kind() {
            _ if table.is_temporary() => "LOCAL TEMPORARY",
            b'v' => "VIEW",
            _ => "BASE TABLE",
        },
        is_insertable_into: takes(scope, table, INSERT)?,
        is_typed: table.of_type.is_some(),
        ..|column| names(scope, [("table", table.schema, &table.name)])(column).or_else(|| {
            let ty = &scope.user_type(table.of_type?)?.definition;
            names(scope, [("user_defined_type", ty.schema, &ty.name)])(column)
        })
    }

    "views" of TABLES by [table_name: NAME, table_schema: IN_SCHEMA_NAMED]
    |scope, oid| for view in table(scope, oid).filter(|it| it.kind() == b'v') => {
        view_definition: scope.own_rights().owns(oid).then(|| view_definition(scope, view))
            .transpose()?,
        check_option: view.option("check_option").unwrap_or("none").to_uppercase(),
        is_updatable: takes(scope, view, UPDATE_AND_DELETE)?,
        is_insertable_into: takes(scope, view, INSERT)?,
        is_trigger_updatable: is_replaced(scope, oid, Operation::Update),
        is_trigger_deletable: is_replaced(scope, oid, Operation::Delete),
        is_trigger_insertable_into: is_replaced(scope, oid, Operation::Insert),
        ..names(scope, [("table", view.schema, &view.name)])
    }

    "view_table_usage" of TABLES by [view_name: NAME]
    |scope, oid| for (view, table) in readings(scope, oid) => {
        ..names(scope, [("view", view.schema, &view.name), ("table", table.schema, &table.name)])
    }

    "view_column_usage" of TABLES by [view_name: NAME.several()]
    |scope, oid| for (view, table, column) in readings(scope, oid).flat_map(|(view, table)| {
        let used = view.query().into_iter().flat_map(|it| it.used_columns())
            .filter(|it| it.0 == table.oid);
        used.filter_map(move |it|
            Some((view, table, &table.columns[table.position_of_number(it.1)?])))
    }) => {
        column_name: &column.name,
        ..names(scope, [("view", view.schema, &view.name), ("table", table.schema, &table.name)])
    }

    "sequences" of TABLES by [sequence_name: NAME, sequence_schema: IN_SCHEMA_NAMED]
    |scope, oid| for (table, it) in sequence(scope, oid).filter(|(_, it)| {
        is_shown(scope, oid) && it.owner.is_none_or(|owner| !owner.is_identity)
    }) => {
        start_value: it.start,
        minimum_value: it.min,
        maximum_value: it.max,
        increment: it.increment,
        cycle_option: it.cycles,
        ..|column| names(scope, [("sequence", table.schema, &table.name)])(column)
            .or_else(|| describe(scope, column, Type::from_oid(it.ty)?, Typmod::NONE))
    }
};
