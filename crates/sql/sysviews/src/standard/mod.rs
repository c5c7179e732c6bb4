//! `information_schema`.

pub(crate) mod columns;
pub(crate) mod constraints;
pub(crate) mod data_type;
pub(crate) mod privileges;
pub(crate) mod relations;
pub(crate) mod routines;

use crate::scope::Scope;
use crate::value::Value;
use unlatch_catalog::{Class, Table};
use unlatch_types::Oid;

/// Whether the connection is shown an object: whether it has any right to it, or to a column.
fn is_shown(scope: &Scope<'_>, object: Oid) -> bool {
    let rights = scope.own_rights();
    let class =
        || if scope.routine(object).is_some() { Class::Function } else { scope.class_of(object) };
    let mut columns = scope.table(object).into_iter().flat_map(|it| &it.columns);
    !scope.table(object).is_some_and(|it| scope.is_foreign(it.schema))
        && (rights.owns(object)
            || rights.has(class(), object, class().privileges())
            || columns.any(|it| is_column_shown(scope, object, it.number)))
}

fn is_column_shown(scope: &Scope<'_>, table: Oid, number: i16) -> bool {
    let (rights, any) = (scope.own_rights(), Class::Column.privileges());
    rights.owns(table) || any.each().any(|(one, _)| rights.has_on_columns(table, &[number], one))
}

/// The table or the view with this OID. The standard knows no materialized views.
fn table<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = &'a Table> {
    crate::classes::table_of_kind(scope, oid, b"rpv")
        .filter(move |_| is_shown(scope, oid))
        .map(|it| &**it)
}

/// Serves the three columns that name an object: `prefix_catalog`, `prefix_schema`, `prefix_name`.
fn qualified(scope: &Scope<'_>, column: &str, prefix: &str, name: (Oid, &str)) -> Option<Value> {
    match column.strip_prefix(prefix)? {
        "_catalog" => Some(scope.database_name().into()),
        "_schema" => Some(scope.schema_name(name.0).into()),
        "_name" => Some(name.1.into()),
        _ => None,
    }
}

/// Likewise for some objects, each with its prefix, its schema and its name.
fn names<'a, const N: usize>(
    scope: &'a Scope<'_>,
    objects: [(&'a str, Oid, &'a str); N],
) -> impl Fn(&str) -> Option<Value> {
    move |column| {
        objects
            .iter()
            .find_map(|&(prefix, schema, name)| qualified(scope, column, prefix, (schema, name)))
    }
}
