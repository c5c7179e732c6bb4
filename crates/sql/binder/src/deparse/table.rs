//! Indexes and constraints.

use super::constant::quoted;
use super::definition::{CONDITION, Over, Writer};
use super::order::order_words;
use super::phrase::{Form, Phrase};
use super::{name_list, quoted_name};
use crate::error::required;
use crate::quote_identifier;
use std::sync::Arc;
use unlatch_catalog::STATISTICS_KINDS;
use unlatch_catalog::{
    Constraint, ForeignKey, Index, IndexKind, Member, Reaction, Relation, Rule, StoredSql,
    TEMPORARY_ALIAS, Table, Timing, Validity,
};
use unlatch_types::{Oid, Result};

fn find_index(writer: &Writer<'_>, oid: Oid) -> Option<(Arc<Index>, Arc<Table>)> {
    match writer.binder.environment.catalog().relation(oid)? {
        Relation::Index(index, table) => Some((index.clone(), table.clone())),
        Relation::Table(_) => None,
    }
}

/// The plain style always gives the schema.
pub(super) fn table_name(writer: &Writer<'_>, table: &Table) -> Result<String> {
    let schema = if table.is_temporary() { TEMPORARY_ALIAS } else { &table.schema_name };
    match writer.style.is_pretty {
        true => required(writer.binder.environment.context().relation_name(table.oid)),
        false => Ok(quoted_name(&[schema, &table.name])),
    }
}

/// The statement that makes it, or with a number from 1, only that column.
pub(super) fn index(writer: &mut Writer<'_>, oid: Oid, column: i32) -> Result<Option<String>> {
    let Some((index, table)) = find_index(writer, oid) else { return Ok(None) };
    if column != 0 {
        let at = usize::try_from(column - 1).unwrap_or(usize::MAX);
        let Some(part) = index.columns.get(at) else {
            let included = index.included.get(at - index.columns.len()..).unwrap_or_default();
            return Ok(Some(columns(&table, &included[..included.len().min(1)])));
        };
        let value = key_phrase(writer, &table, part.column, part.expression.as_ref())?;
        return Ok(Some(key_text(&value, None, None)));
    }
    let on = table_name(writer, &table)?;
    let only = if table.is_partitioned() { "ONLY " } else { "" };
    let unique = if index.is_unique() { "UNIQUE " } else { "" };
    let (name, rest) =
        (quote_identifier(&index.name), index_clauses(writer, &table, &index, false)?);
    Ok(Some(format!("CREATE {unique}INDEX {name} ON {only}{on} {rest}")))
}

/// A column by its position, unless there is an expression.
pub(super) fn key_phrase(
    writer: &mut Writer<'_>,
    table: &Table,
    position: usize,
    expression: Option<&Arc<StoredSql>>,
) -> Result<Phrase> {
    let Some(sql) = expression else {
        let column = &table.columns[position];
        return Ok(Phrase::new(
            quote_identifier(&column.name),
            Form::Column,
            (column.ty, column.typmod),
        ));
    };
    writer.expression(sql, Over::Row(table), None)
}

/// The statement that makes a statistics object, or only what that lists after ON.
pub(super) fn statistics(
    writer: &mut Writer<'_>,
    oid: Oid,
    is_whole: bool,
) -> Result<Option<String>> {
    let catalog = writer.binder.environment.catalog();
    let Some(object) = catalog.auxiliary(oid).cloned() else { return Ok(None) };
    let Some(definition) = object.statistics() else { return Ok(None) };
    let name = quoted_name(&[&required(catalog.schema(object.schema))?.name, &object.name]);
    let table = required(writer.table(definition.table))?;
    let columns = table.positions_of(&definition.columns).into_iter().map(|at| (at, None));
    let mut parts = Vec::new();
    writer.style.is_pretty = true;
    for (position, expression) in
        columns.chain(definition.expressions.iter().map(|it| (0, Some(it))))
    {
        parts.push(key_text(&key_phrase(writer, &table, position, expression)?, None, None));
    }
    let kinds = STATISTICS_KINDS.iter().filter(|(code, _)| definition.kinds.contains(code));
    let kinds = match Vec::from_iter(kinds.map(|it| it.1)) {
        _ if !is_whole => return Ok(Some(parts.join(", "))),
        kinds if kinds.is_empty() || kinds.len() == STATISTICS_KINDS.len() => String::new(),
        kinds => format!(" ({})", kinds.join(", ")),
    };
    let table = required(writer.binder.environment.context().relation_name(table.oid))?;
    Ok(Some(format!("CREATE STATISTICS {name}{kinds} ON {} FROM {table}", parts.join(", "))))
}

/// A part of the key of an index or of a partitioned table.
pub(super) fn key_text(value: &Phrase, collation: Option<String>, class: Option<&str>) -> String {
    let is_bare = value.looks_like_call() || matches!(value.form, Form::Column);
    let mut text = if is_bare { value.text.clone() } else { format!("({})", value.text) };
    text.extend(collation.map(|name| format!(" COLLATE {name}")));
    text.extend(class.map(|class| format!(" {class}")));
    text
}

/// From USING on, for the index or for its exclusion constraint.
fn index_clauses(
    writer: &mut Writer<'_>,
    table: &Table,
    index: &Index,
    excludes: bool,
) -> Result<String> {
    let mut keys = Vec::new();
    for part in &index.columns {
        let value = key_phrase(writer, table, part.column, part.expression.as_ref())?;
        let class =
            part.class.map(|it| writer.binder.names().member_prefix(it.extension()) + it.name);
        let mut text =
            key_text(&value, writer.other_collation(&value, part.collation), class.as_deref());
        text += order_words(part.order);
        text.extend(part.operator.iter().filter(|_| excludes).map(|it| format!(" WITH {it}")));
        keys.push(text);
    }
    let (method, included) = (index.method.name(), included(table, index));
    let mut text = format!("USING {method} ({}){included}", keys.join(", "));
    if index.nulls_are_equal {
        text += " NULLS NOT DISTINCT";
    }
    if !index.options.is_empty() {
        let options = index.options.iter().map(|(name, value)| {
            let value =
                if quote_identifier(value) == *value { value.clone() } else { quoted(value) };
            format!("{}={value}", quote_identifier(name))
        });
        text += &format!(" WITH ({})", options.collect::<Vec<_>>().join(", "));
    }
    if let Some(sql) = &index.predicate {
        let predicate = writer.expression(sql, Over::Row(table), CONDITION)?.text;
        text +=
            &if excludes { format!(" WHERE ({predicate})") } else { format!(" WHERE {predicate}") };
    }
    Ok(text)
}

fn included(table: &Table, index: &Index) -> String {
    match &index.included[..] {
        [] => String::new(),
        numbers => format!(" INCLUDE ({})", columns(table, numbers)),
    }
}

fn columns(table: &Table, numbers: &[i16]) -> String {
    name_list(table.positions_of(numbers).into_iter().map(|at| &table.columns[at].name))
}

pub(super) fn constraint(writer: &mut Writer<'_>, oid: Oid) -> Result<Option<String>> {
    let catalog = writer.binder.environment.catalog();
    let before = Oid(oid.0.wrapping_sub(1));
    if let Some(stated) = catalog.trigger(before).and_then(|trigger| trigger.timing) {
        return Ok(Some(format!("TRIGGER{}", timing(stated))));
    }
    let Some(&(owner, Member::Constraint(number))) = catalog.member(oid) else {
        let index = find_index(writer, before);
        let index = index.filter(|(it, _)| it.kind.is_constraint() && it.constraint_oid() == oid);
        return index.map(|(index, table)| key_constraint(writer, &table, &index)).transpose();
    };
    if let Some(table) = writer.table(owner) {
        return table_constraint(writer, &table, required(table.constraint(number))?).map(Some);
    }
    let ty = required(catalog.user_type(owner))?.clone();
    let constraint = required(ty.constraints.iter().find(|it| it.number == number))?;
    let Some(sql) = &constraint.condition else { return Ok(Some("NOT NULL".to_owned())) };
    let check = writer.expression(sql, Over::Value(required(ty.ty().domain())?), CONDITION)?.text;
    Ok(Some(format!("CHECK ({check}){}", if constraint.is_validated { "" } else { " NOT VALID" })))
}

fn key_constraint(writer: &mut Writer<'_>, table: &Table, index: &Index) -> Result<String> {
    let timing = timing(index.timing);
    let kind = match index.kind {
        IndexKind::Exclusion => {
            return Ok(format!("EXCLUDE {}{timing}", index_clauses(writer, table, index, true)?));
        }
        IndexKind::PrimaryKey => "PRIMARY KEY",
        _ if index.nulls_are_equal => "UNIQUE NULLS NOT DISTINCT",
        _ => "UNIQUE",
    };
    let keys = name_list(index.columns.iter().map(|part| &table.columns[part.column].name));
    Ok(format!("{kind} ({keys}){}{timing}", included(table, index)))
}

fn table_constraint(writer: &mut Writer<'_>, table: &Table, it: &Constraint) -> Result<String> {
    let inheritance = if it.no_inherit { " NO INHERIT" } else { "" };
    let rule = match &it.rule {
        Rule::Check(sql) => {
            let check = writer.expression(sql, Over::Row(table), CONDITION)?.text;
            format!("CHECK ({check}){inheritance}")
        }
        Rule::NotNull(column) => format!("NOT NULL {}{inheritance}", columns(table, &[*column])),
        Rule::ForeignKey(key) => foreign_key(writer, table, key)?,
    };
    Ok(match it.validity {
        Validity::Valid => rule,
        Validity::NotValid => rule + " NOT VALID",
        Validity::NotEnforced => rule + " NOT ENFORCED",
    })
}

fn foreign_key(writer: &Writer<'_>, table: &Table, key: &ForeignKey) -> Result<String> {
    let (parent, behavior) = (required(writer.table(key.parent))?, key.behavior);
    let name = required(writer.binder.environment.context().relation_name(key.parent))?;
    let (own, theirs) = (columns(table, &key.columns), columns(&parent, &key.parent_columns));
    let mut text = format!("FOREIGN KEY ({own}) REFERENCES {name}({theirs})");
    if behavior.is_full {
        text += " MATCH FULL";
    }
    for (event, reaction) in [("UPDATE", behavior.on_update), ("DELETE", behavior.on_delete)] {
        let reaction = match reaction {
            Reaction::NoAction => continue,
            Reaction::Restrict => "RESTRICT",
            Reaction::Cascade => "CASCADE",
            Reaction::SetNull => "SET NULL",
            Reaction::SetDefault => "SET DEFAULT",
        };
        text += &format!(" ON {event} {reaction}");
    }
    if key.cleared.len() < key.columns.len() {
        text += &format!(" ({})", columns(table, &key.cleared));
    }
    Ok(text + timing(behavior.timing))
}

fn timing(timing: Timing) -> &'static str {
    match timing {
        Timing::NotDeferrable => "",
        Timing::InitiallyImmediate => " DEFERRABLE",
        Timing::InitiallyDeferred => " DEFERRABLE INITIALLY DEFERRED",
    }
}
