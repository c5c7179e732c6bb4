//! The routines that are not built in, and triggers.

use super::data_type::describe;
use super::{names, table};
use crate::owners::*;
use crate::programs::{language, source};
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use unlatch_catalog::{Operation, ParameterMode, Routine, Table, Trigger};
use unlatch_types::{Datum, Oid, Result, Type, Typmod, Volatility};

fn routine<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = &'a Routine> {
    crate::programs::routine(scope, oid).filter(move |_| super::is_shown(scope, oid))
}

/// Serves the names of a routine under some prefixes, and its unique name under another.
fn named(
    scope: &Scope<'_>,
    column: &str,
    it: &Routine,
    (plain, unique): (&str, &str),
) -> Option<Value> {
    let specific = format!("{}_{}", it.name, it.oid);
    names(scope, [(plain, it.schema, &it.name), (unique, it.schema, &specific)])(column)
}

pub(super) fn own_names(scope: &Scope<'_>, column: &str, it: &Routine) -> Option<Value> {
    named(scope, column, it, ("routine", "specific"))
}

/// A routine's types have no modifiers, and so nothing is said of their sizes.
fn bare_type(scope: &Scope<'_>, column: &str, ty: Type) -> Option<Value> {
    match column {
        "data_type" if ty.domain().is_some() => Some("USER-DEFINED".into()),
        "data_type" => describe(scope, column, ty, Typmod::NONE),
        _ => {
            let (schema, name) = super::data_type::name_of(ty);
            names(scope, [("udt", schema, name), ("type_udt", schema, name)])(column)
        }
    }
}

/// A routine with each object that its body or a default was bound to.
fn uses<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = (&'a Routine, Oid)> {
    routine(scope, oid).flat_map(|it| {
        let defaults = it.parameters.iter().flat_map(|it| &it.default);
        let objects = defaults.chain(it.stored_statements()).flat_map(|sql| sql.objects());
        objects
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .map(move |object| (it, object))
    })
}

fn used_relations<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
    kinds: &'a [u8],
) -> impl Iterator<Item = (&'a Routine, &'a Table)> {
    let tables = uses(scope, oid).filter_map(|(it, object)| Some((it, &**scope.table(object)?)));
    tables.filter(|it| kinds.contains(&it.1.kind()))
}

/// Each trigger with each of its operations that the standard knows.
fn events<'a>(scope: &'a Scope<'_>, oid: Oid) -> Vec<(&'a Table, &'a Trigger, Operation)> {
    let triggers =
        table(scope, oid).flat_map(|table| scope.triggers_of(oid).map(move |it| (table, &**it)));
    let each = triggers
        .flat_map(|(table, it)| it.operations.iter().map(move |&operation| (table, it, operation)));
    each.filter(|it| it.2 != Operation::Truncate).collect()
}

/// Its place among those that fire with it.
fn order(scope: &Scope<'_>, it: &Trigger, operation: Operation) -> usize {
    let alike = scope.triggers_of(it.table).filter(|other| {
        (other.moment, other.is_for_each_row) == (it.moment, it.is_for_each_row)
            && other.operations.contains(&operation)
    });
    1 + alike.take_while(|other| other.oid != it.oid).count()
}

/// Its WHEN and its EXECUTE.
fn action(scope: &Scope<'_>, it: &Trigger) -> Result<(Option<String>, Option<String>)> {
    let definition = scope.call("pg_get_triggerdef", &[it.oid.into()])?;
    let text = definition.as_datum().as_str();
    let Some((head, call)) = text.find(" EXECUTE FUNCTION ").map(|at| text.split_at(at)) else {
        return Ok((None, None));
    };
    let condition = head.split_once(" WHEN (").and_then(|it| it.1.strip_suffix(')'));
    Ok((condition.map(str::to_owned), Some(call.trim_start().to_owned())))
}

fn trigger_names<'a>(
    scope: &'a Scope<'_>,
    table: &'a Table,
    it: &'a Trigger,
) -> impl Fn(&str) -> Option<Value> {
    names(scope, [("trigger", table.schema, &it.name), ("event_object", table.schema, &table.name)])
}

pub(crate) const SOURCES: Sources = rows! {
    "routines" of PROGRAMS
        by [routine_name: PROGRAM_NAME, routine_schema | specific_schema: IN_SCHEMA_NAMED]
    |scope, oid| for it in routine(scope, oid) => {
        routine_type: it.aggregate().is_none()
            .then_some(if it.is_procedure { "PROCEDURE" } else { "FUNCTION" }),
        dtd_identifier: (!it.is_procedure).then_some(0),
        routine_body: if language(it) == "sql" { "SQL" } else { "EXTERNAL" },
        routine_definition: scope.own_rights().owns(oid).then(|| source(it)),
        external_language: language(it).to_uppercase(),
        parameter_style: "GENERAL",
        is_deterministic: it.volatility == Volatility::Immutable,
        sql_data_access: "MODIFIES",
        is_null_call: (!it.is_procedure).then_some(it.is_strict),
        schema_level_routine: true,
        max_dynamic_result_sets: 0,
        security_type: if it.is_security_definer { "DEFINER" } else { "INVOKER" },
        as_locator | is_udt_dependent: false,
        udt_catalog | udt_schema | udt_name: Value::NULL,
        ..|column| own_names(scope, column, it)
            .or_else(|| bare_type(scope, column, it.result).filter(|_| !it.is_procedure))
    }

    "parameters" of PROGRAMS by [specific_schema: IN_SCHEMA_NAMED]
    |scope, oid| for ((routine, it), place) in routine(scope, oid)
        .flat_map(|routine| routine.parameters.iter().map(move |it| (routine, it))).zip(1..) => {
        ordinal_position | dtd_identifier: place,
        parameter_mode: match it.mode {
            ParameterMode::In | ParameterMode::Variadic => "IN",
            ParameterMode::Out | ParameterMode::Table => "OUT",
            ParameterMode::InOut => "INOUT",
        },
        is_result | as_locator: false,
        parameter_name: Some(&it.name).filter(|name| !name.is_empty()),
        parameter_default: it.default.as_ref()
            .map(|_| scope.call("pg_get_function_arg_default", &[oid.into(), Datum::Int(place)]))
                .transpose()?,
        ..|column| own_names(scope, column, routine).or_else(|| bare_type(scope, column, it.ty))
    }

    "routine_routine_usage" of PROGRAMS by []
    |scope, oid| for (it, used) in
        uses(scope, oid).filter_map(|(it, used)| Some((it, scope.routine(used)?))) => {
        ..|column| named(scope, column, used, ("used", "routine"))
            .or_else(|| own_names(scope, column, it))
    }

    "routine_table_usage" of PROGRAMS by [routine_name: PROGRAM_NAME]
    |scope, oid| for (it, table) in used_relations(scope, oid, b"rpv") => {
        ..|column| own_names(scope, column, it)
            .or_else(|| names(scope, [("table", table.schema, &table.name)])(column))
    }

    "routine_sequence_usage" of PROGRAMS by [routine_name: PROGRAM_NAME]
    |scope, oid| for (it, used) in used_relations(scope, oid, b"S") => {
        ..|column| own_names(scope, column, it)
            .or_else(|| names(scope, [("sequence", used.schema, &used.name)])(column))
    }

    "routine_column_usage" of PROGRAMS by [routine_name: PROGRAM_NAME]
    |scope, oid| for (it, table, used) in
        used_relations(scope, oid, b"rpv").flat_map(|(it, table)| {
        let is_used = move |number| it.stored_statements().iter()
            .any(|sql| sql.used_columns().any(|used| used == (table.oid, number)));
        table.columns.iter().filter(move |column| is_used(column.number))
            .map(move |column| (it, table, column))
    }) => {
        column_name: &used.name,
        ..|column| own_names(scope, column, it)
            .or_else(|| names(scope, [("table", table.schema, &table.name)])(column))
    }

    "triggers" of TABLES by [event_object_table: NAME.several()]
    |scope, oid| for (table, it, operation) in events(scope, oid) => {
        event_manipulation: operation.keyword(),
        event_object_table: &table.name,
        action_order: order(scope, it, operation),
        action_condition: action(scope, it)?.0,
        action_statement: action(scope, it)?.1,
        action_orientation: if it.is_for_each_row { "ROW" } else { "STATEMENT" },
        action_timing: it.moment.keyword(),
        action_reference_old_table: it.old_table.as_ref(),
        action_reference_new_table: it.new_table.as_ref(),
        ..trigger_names(scope, table, it)
    }

    "triggered_update_columns" of TABLES by [event_object_table: NAME]
    |scope, oid| for (table, it, position) in
        events(scope, oid).into_iter().filter(|it| it.2 == Operation::Update)
        .flat_map(|(table, it, _)| table.positions_of(&it.columns).into_iter()
            .map(move |at| (table, it, at))) => {
        event_object_table: &table.name,
        event_object_column: &table.columns[position].name,
        ..trigger_names(scope, table, it)
    }
};
