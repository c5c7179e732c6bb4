//! Columns, fields and domains.

use super::data_type::{describe, name_of};
use super::{is_column_shown, is_shown, names, table};
use crate::attributes::{Attribute, has_default};
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::{composite, default_tree, rejects_null};
use unlatch_catalog::{Column, Identity, Object, Rows, Sequence, Table, TreeOf};
use unlatch_types::{Oid, OwnedDatum, Result, Type, Typmod};

fn columns<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = (&'a Table, &'a Column)> {
    let all = table(scope, oid).flat_map(|table| table.columns.iter().map(move |it| (table, it)));
    all.filter(move |(_, column)| is_column_shown(scope, oid, column.number))
}

fn fields<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = (Type, Column)> + use<'a> {
    let ty = composite(scope, oid).next().and_then(|_| scope.type_with_oid(oid));
    let live = Attribute::of_type(scope, oid).into_iter().filter(|it| !it.is_dropped);
    let columns: Vec<_> = live.map(|it| it.column.into_owned()).collect();
    ty.into_iter().cycle().zip(columns)
}

fn domain(scope: &Scope<'_>, oid: Oid) -> impl Iterator<Item = Type> + use<> {
    let ty = scope.user_type(oid).map(|it| it.ty());
    ty.filter(|ty| ty.domain().is_some() && is_shown(scope, oid)).into_iter()
}

/// The prefix of the columns that name a type, its schema and its name.
fn named(prefix: &'static str, ty: Type) -> (&'static str, Oid, &'static str) {
    (prefix, name_of(ty).0, name_of(ty).1)
}

fn identity<'a>(scope: &'a Scope<'_>, table: &Table, column: &Column) -> Option<&'a Sequence> {
    column.identity?;
    let mut owned = scope.dependents(Object::column(table.oid, column.number));
    owned.find_map(|(it, _)| match &scope.table(it.oid)?.rows {
        Rows::Sequence(sequence) if sequence.owner?.is_identity => Some(sequence),
        _ => None,
    })
}

/// Of a default, or of what generates the column.
fn expression(
    scope: &Scope<'_>,
    table: &Table,
    column: &Column,
    generates: bool,
) -> Result<OwnedDatum> {
    if !has_default(column) || column.is_generated != generates {
        return Ok(OwnedDatum::Null);
    }
    scope.expression(&TreeOf::Default.tree(table.oid, column.number), table.oid)
}

/// Wherever an object uses a type.
struct Use<'a> {
    schema: Oid,
    name: &'a str,
    kind: &'static str,
    number: i16,
    ty: Type,
}

fn uses<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = Use<'a>> {
    let of_type = |owner, kind, number, ty| {
        let (schema, name) = name_of(owner);
        Use { schema, name, kind, number, ty }
    };
    let of_columns = columns(scope, oid).map(|(table, it)| Use {
        schema: table.schema,
        name: &table.name,
        kind: "TABLE",
        number: it.number,
        ty: it.ty,
    });
    let of_fields =
        fields(scope, oid).map(move |(ty, it)| of_type(ty, "USER-DEFINED TYPE", it.number, it.ty));
    let of_domain =
        domain(scope, oid).filter_map(move |ty| Some(of_type(ty, "DOMAIN", 1, ty.domain()?.base)));
    of_columns.chain(of_fields).chain(of_domain)
}

/// Each column that a generated one reads, with that one.
fn inputs<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
) -> impl Iterator<Item = (&'a Table, &'a Column, &'a Column)> {
    columns(scope, oid).filter(|it| it.1.is_generated).flat_map(|(table, generated)| {
        let numbers = generated.default.iter().flat_map(|sql| &sql.columns);
        numbers.filter_map(move |it| {
            Some((table, &table.columns[table.position_of_number(it.0)?], generated))
        })
    })
}

pub(crate) const SOURCES: Sources = rows! {
    "columns" | "column_udt_usage" of TABLES
        by [table_name: NAME.several(), table_schema: IN_SCHEMA_NAMED]
    |scope, oid| for (table, it) in columns(scope, oid) => {
        column_name: &it.name,
        ordinal_position | dtd_identifier: it.number,
        column_default: expression(scope, table, it, false)?,
        is_nullable: !it.not_null && !rejects_null(scope, it.ty),
        is_self_referencing: false,
        is_identity: it.identity.is_some(),
        identity_generation: it.identity.map(|it| if it ==
            Identity::Always { "ALWAYS" } else { "BY DEFAULT" }),
        identity_start: identity(scope, table, it).map(|it| it.start),
        identity_increment: identity(scope, table, it).map(|it| it.increment),
        identity_maximum: identity(scope, table, it).map(|it| it.max),
        identity_minimum: identity(scope, table, it).map(|it| it.min),
        identity_cycle: identity(scope, table, it).is_some_and(|it| it.cycles),
        is_generated: if it.is_generated { "ALWAYS" } else { "NEVER" },
        generation_expression: expression(scope, table, it, true)?,
        is_updatable: table.kind() != b'v' || table.query().is_some() && scope
            .call("pg_column_is_updatable", &[oid.into(),
                unlatch_types::Datum::Int(it.number.into()), unlatch_types::Datum::Bool(false)])?
            .as_datum().is_true(),
        ..|column| names(scope, [("table", table.schema, &table.name)])(column)
            .or_else(|| describe(scope, column, it.ty, it.typmod))
            .or_else(|| it.ty.domain().and_then(|_| names(scope, [named("domain", it.ty)])(column)))
    }

    "column_domain_usage" of TABLES by [table_name: NAME.several()]
    |scope, oid| for (table, it) in columns(scope, oid).filter(|it| it.1.ty.domain().is_some()) => {
        column_name: &it.name,
        ..names(scope, [("table", table.schema, &table.name), named("domain", it.ty)])
    }

    "column_column_usage" of TABLES by [table_name: NAME]
    |scope, oid| for (table, input, generated) in inputs(scope, oid) => {
        column_name: &input.name,
        dependent_column: &generated.name,
        ..names(scope, [("table", table.schema, &table.name)])
    }

    "attributes" of TYPES by [udt_name: NAME.several()]
    |scope, oid| for (ty, it) in fields(scope, oid) => {
        attribute_name: &it.name,
        ordinal_position | dtd_identifier: it.number,
        is_nullable: !rejects_null(scope, it.ty),
        is_derived_reference_attribute: false,
        ..|column| names(scope, [named("udt", ty)])(column)
            .or_else(|| describe(scope, column, it.ty, it.typmod))
    }

    "user_defined_types" of TYPES by [user_defined_type_name: NAME]
    |scope, oid| for (ty, _) in composite(scope, oid) => {
        user_defined_type_category: "STRUCTURED",
        is_instantiable: true,
        ..names(scope, [("user_defined_type", ty.schema, &ty.name)])
    }

    "domains" | "domain_udt_usage" of TYPES by [domain_name: NAME]
    |scope, oid| for ty in domain(scope, oid) => {
        domain_default: default_tree(scope, ty).map(|it| scope.expression(&it, Oid::INVALID))
            .transpose()?,
        dtd_identifier: 1,
        ..|column| names(scope, [named("domain", ty)])(column)
            .or_else(|| describe(scope, column, ty, Typmod::NONE))
    }

    "data_type_privileges" of OBJECTS by [object_name: NAME.several()]
    |scope, oid| for it in uses(scope, oid) => {
        object_type: it.kind,
        dtd_identifier: it.number,
        ..names(scope, [("object", it.schema, it.name)])
    }

    "element_types" of OBJECTS by [object_name: NAME]
    |scope, oid| for (element, it) in
        uses(scope, oid).filter_map(|it| Some((it.ty.element()?, it))) => {
        object_type: it.kind,
        collection_type_identifier: it.number,
        dtd_identifier: format!("a{}", it.number),
        character_octet_length | numeric_precision | numeric_precision_radix: None::<i32>,
        numeric_scale | datetime_precision: None::<i32>,
        ..|column| names(scope, [("object", it.schema, it.name)])(column)
            .or_else(|| describe(scope, column, element, Typmod::NONE))
    }
};
