//! Constraints, and the columns that they use.

use super::{is_shown, names};
use crate::constraints::Constraint;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use unlatch_catalog::{ForeignKey, Index, Reaction, Relation, Table, Timing, Validity};
use unlatch_types::{Oid, OwnedDatum, Result};

/// Those whose `contype` is among these.
fn constraints<'a>(scope: &'a Scope<'_>, owner: Oid, kinds: &[u8]) -> Vec<Constraint<'a>> {
    let mut all = Constraint::all(scope, owner);
    all.retain(|it| kinds.contains(&it.kind) && is_shown(scope, owner));
    all
}

/// Serves the names of a constraint and of a table.
fn named<'a>(
    scope: &'a Scope<'_>,
    it: &Constraint<'a>,
    table: Option<&'a Table>,
) -> impl Fn(&str) -> Option<Value> {
    let (schema, name) = table.map_or((Oid::INVALID, ""), |it| (it.schema, &it.name));
    names(scope, [("constraint", it.schema, it.name), ("table", schema, name)])
}

/// Each constraint with each of its columns, and the place of that among them.
fn by_column<'a>(all: Vec<Constraint<'a>>) -> impl Iterator<Item = (Constraint<'a>, usize)> {
    all.into_iter().flat_map(|it| (0..it.columns.len()).map(move |place| (it.clone(), place)))
}

fn column_name(table: Option<&Table>, number: i16) -> Option<&str> {
    Some(&table?.columns[table?.position_of_number(number)?].name)
}

/// For a foreign key, the one that it refers to.
fn used_table<'a>(scope: &'a Scope<'_>, it: &Constraint<'a>) -> Option<&'a Table> {
    it.reference.map_or(it.table, |key| scope.table(key.parent).map(|it| &**it))
}

fn parent_key<'a>(scope: &'a Scope<'_>, key: &ForeignKey) -> Option<(&'a Index, &'a Table)> {
    let Relation::Index(index, table) = scope.relation(key.parent_index)? else { return None };
    Some((index, table))
}

fn position_in_parent_key(scope: &Scope<'_>, key: &ForeignKey, place: usize) -> Option<usize> {
    let (index, table) = parent_key(scope, key)?;
    let mut numbers = index.columns.iter().map(|it| crate::classes::key_number(table, it));
    Some(numbers.position(|number| number == key.parent_columns[place])? + 1)
}

fn rule(reaction: Reaction) -> &'static str {
    match reaction {
        Reaction::NoAction => "NO ACTION",
        Reaction::Restrict => "RESTRICT",
        Reaction::Cascade => "CASCADE",
        Reaction::SetNull => "SET NULL",
        Reaction::SetDefault => "SET DEFAULT",
    }
}

fn check_clause(scope: &Scope<'_>, it: &Constraint<'_>) -> Result<OwnedDatum> {
    let Some(tree) = &it.condition else {
        let column = it.columns.first().and_then(|&number| column_name(it.table, number));
        return Ok(OwnedDatum::text(&format!("{} IS NOT NULL", column.unwrap_or("VALUE"))));
    };
    scope.expression(tree, it.table.map_or(Oid::INVALID, |it| it.oid))
}

/// From the name of a table: it, and those that may refer to it.
const REFERRED: Finder = Finder {
    find: |scope, name| {
        let tables = (NAME.find)(scope, name).into_iter();
        tables.flat_map(|table| (NEEDED.find)(scope, table.into())).collect()
    },
    ..NAME.several()
};

pub(crate) const SOURCES: Sources = rows! {
    "table_constraints" of TABLES by [
        table_name: NAME.several(), constraint_name: CONSTRAINT_NAME,
        table_schema | constraint_schema: IN_SCHEMA_NAMED
    ]
    |scope, owner| for it in
        constraints(scope, owner, b"cfnpu").into_iter().filter(|it| it.table.is_some()) => {
        constraint_type: match it.kind {
            b'f' => "FOREIGN KEY",
            b'p' => "PRIMARY KEY",
            b'u' => "UNIQUE",
            _ => "CHECK",
        },
        is_deferrable: it.timing != Timing::NotDeferrable,
        initially_deferred: it.timing == Timing::InitiallyDeferred,
        enforced: it.validity != Validity::NotEnforced,
        nulls_distinct: it.index.filter(|_| it.kind == b'u').map(|index| !index.nulls_are_equal),
        ..named(scope, &it, it.table)
    }

    "key_column_usage" of TABLES by [
        table_name: NAME.several(), constraint_name: CONSTRAINT_NAME,
        table_schema | constraint_schema: IN_SCHEMA_NAMED
    ]
    |scope, owner| for (it, place) in by_column(constraints(scope, owner, b"fpu")) => {
        column_name: column_name(it.table, it.columns[place]),
        ordinal_position: place + 1,
        position_in_unique_constraint: it.reference.and_then(|key|
            position_in_parent_key(scope, key, place)),
        ..named(scope, &it, it.table)
    }

    "constraint_column_usage" of TABLES by [table_name: REFERRED, constraint_name: CONSTRAINT_NAME]
    |scope, owner| for (it, place) in by_column(constraints(scope, owner, b"cfnpu")) => {
        column_name: column_name(
            used_table(scope, &it),
            it.reference.map_or(&it.columns, |key| &key.parent_columns)[place],
        ),
        ..named(scope, &it, used_table(scope, &it))
    }

    "constraint_table_usage" of TABLES by [table_name: REFERRED, constraint_name: CONSTRAINT_NAME]
    |scope, owner| for it in constraints(scope, owner, b"fpu") => {
        ..named(scope, &it, used_table(scope, &it))
    }

    "referential_constraints" of TABLES by [constraint_name: CONSTRAINT_NAME]
    |scope, owner| for (key, it) in
        constraints(scope, owner, b"f").into_iter().filter_map(|it| Some((it.reference?, it))) => {
        match_option: if key.behavior.is_full { "FULL" } else { "NONE" },
        update_rule: rule(key.behavior.on_update),
        delete_rule: rule(key.behavior.on_delete),
        ..|column| named(scope, &it, None)(column).or_else(|| {
            let (index, table) = parent_key(scope, key).filter(|it| it.0.kind.is_constraint())?;
            names(scope, [("unique_constraint", table.schema, &index.name)])(column)
        })
    }

    "check_constraints" of OBJECTS by [constraint_name: CONSTRAINT_NAME]
    |scope, owner| for it in constraints(scope, owner, b"cn") => {
        check_clause: check_clause(scope, &it)?,
        ..named(scope, &it, None)
    }

    "domain_constraints" of TYPES by [constraint_name: CONSTRAINT_NAME, domain_name: NAME]
    |scope, owner| for (ty, it) in
        scope.user_type(owner).into_iter().cycle().zip(constraints(scope, owner, b"cn")) => {
        is_deferrable | initially_deferred: false,
        ..names(scope,
            [("constraint", it.schema, it.name), ("domain", it.schema, &ty.definition.name)])
    }
};
