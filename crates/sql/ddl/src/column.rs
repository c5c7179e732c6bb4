//! A table's columns.

use crate::drop::Behavior;
use crate::lock::skip;
use crate::{Host, index_key, not_null, rewrite, sequence};
use unlatch_binder::{ColumnChange, ColumnDefinition, Purpose, Select, SequenceOptions};
use unlatch_binder::{ExprKind, initial_value, is_system_column, store_expression};
use unlatch_binder::{Statement, Syntax, bind_stored, check_new_column, column_position};
use unlatch_catalog::{Bond, Change, Column, Index, Object, Table, Tuning};

use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState, Type};

/// Gives a column that its table has just gained its sequence, default and comment.
pub(crate) fn complete(
    host: &mut dyn Host,
    table: Oid,
    position: usize,
    definition: &ColumnDefinition,
) -> Result<()> {
    if let Some(options) = &definition.sequence {
        let sequence = sequence::create_for_column(host, table, position, options)?;
        set_expression(host, table, position, Some(&Syntax::next_value(sequence)))?;
    }
    if let Some(expression) = &definition.expression {
        set_expression(host, table, position, Some(expression))?;
    }
    if let Some(comment) = &definition.comment {
        let column = Object::column(table, host.current(table)?.columns[position].number);
        host.change(Change::Comment(column, comment.clone()))?;
    }
    Ok(())
}

/// Sets or removes a column's default, or what generates it.
pub(crate) fn set_expression(
    host: &mut dyn Host,
    table: Oid,
    position: usize,
    expression: Option<&Syntax>,
) -> Result<()> {
    let current = host.current(table)?;
    let purpose = Purpose::of(&current, &current.columns[position]);
    let mut stored = expression.map(|it| store_expression(host, it, purpose)).transpose()?;
    // A plain NULL is no default, unless it overrides that of a domain. One that calls what the
    // role may not is no NULL, and fails only when it is used.
    if let (Some(sql), Purpose::Default(column)) = (&stored, purpose)
        && column.ty.domain().is_none()
        && bind_stored(host, sql, purpose)
            .is_ok_and(|it| it.kind == ExprKind::Constant(OwnedDatum::Null))
    {
        stored = None;
    }
    host.edit(table, |table| table.columns[position].default = stored)
}

/// Without a volatile default it takes constant time. False if IF NOT EXISTS found the column.
pub(crate) fn add(
    host: &mut dyn Host,
    old: &Table,
    definition: &ColumnDefinition,
    if_not_exists: bool,
) -> Result<bool> {
    match check_name_is_free(old, &definition.column.name) {
        Err(error) if if_not_exists => {
            skip(host, error.state, &error);
            return Ok(false);
        }
        checked => checked?,
    }
    check_new_column(&definition.column, &old.columns, old.dropped.len())?;
    let (position, number) =
        (old.columns.len(), (old.columns.len() + old.dropped.len() + 1) as i16);
    host.edit(old.oid, |table| table.columns.push(Column { number, ..definition.column.clone() }))?;
    complete(host, old.oid, position, definition)?;
    let table = host.current(old.oid)?;
    let value = initial_value(host, &table, position)?;
    if definition.column.is_generated || value.may_vary_by_row() {
        return rewrite::run(host, old, Some((position, value))).map(|()| true);
    }
    let row = host.first_row(&Statement::Select(Select::of(None, None, vec![value]).into()))?;
    let missing = row.and_then(|row| row.into_iter().next()).unwrap_or_default();
    host.edit(old.oid, |table| table.columns[position].missing = missing).map(|()| true)
}

fn check_name_is_free(table: &Table, name: &str) -> Result<()> {
    table.column_position(name).map_or(Ok(()), |_| {
        let message = format!("column \"{name}\" of relation \"{}\" already exists", table.name);
        Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message))
    })
}

pub(crate) fn drop(
    host: &mut dyn Host,
    table: &Table,
    name: &str,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let number = match user_column(table, name) {
        Err(error) if if_exists && error.state == SqlState::UNDEFINED_COLUMN => {
            skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
            return Ok(());
        }
        position => table.columns[position?].number,
    };
    let behavior = if cascade { Behavior::Cascade } else { Behavior::Restrict };
    crate::drop::objects(host, &[Object::column(table.oid, number)], behavior)
}

/// Takes out a column that nothing depends on any longer. The stored rows stay as they are.
pub(crate) fn remove(host: &mut dyn Host, table: Oid, position: usize) -> Result<()> {
    let old = host.current(table)?;
    let Column { number, ty, .. } = old.columns[position];
    for index in &old.indexes {
        let mut moved = Index::clone(index);
        moved.close_gap(position);
        if moved != **index {
            host.change(Change::PutIndex(moved))?;
        }
    }
    host.change(Change::Comment(Object::column(table, number), "".into()))?;
    host.edit(table, |table| {
        table.columns.remove(position);
        table.dropped.push((number, ty.stand_in()));
    })
}

fn user_column(table: &Table, name: &str) -> Result<usize> {
    if is_system_column(name) && table.is_table() {
        let message = format!("cannot alter system column \"{name}\"");
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    column_position(table, name)
}

pub(crate) fn change(
    host: &mut dyn Host,
    table: &Table,
    name: &str,
    change: &ColumnChange,
) -> Result<()> {
    let (oid, at) = (table.oid, user_column(table, name)?);
    check_allowed(host, table, at, change)?;
    let own_sequences = sequence::owned_by(host, Object::column(oid, table.columns[at].number));
    match change {
        ColumnChange::Rename(name) => {
            check_name_is_free(table, name)?;
            check_new_column(&Column { name: name.clone(), ..table.columns[at].clone() }, &[], 0)?;
            host.edit(oid, |table| table.columns[at].name = name.clone())
        }
        ColumnChange::Default(expression) => set_expression(host, oid, at, expression.as_ref()),
        ColumnChange::NotNull(true) => not_null::set(host, table, at),
        ColumnChange::NotNull(false) => not_null::drop(host, table, at),
        ColumnChange::Type { ty, typmod, using } => {
            let new = Column { ty: *ty, typmod: *typmod, ..table.columns[at].clone() };
            let new = Column {
                tuning: Tuning { storage: None, compression: None, ..new.tuning.clone() },
                ..new
            };
            let options = SequenceOptions { ty: Some(*ty), ..Default::default() };
            for sequence in own_sequences.into_iter().filter(|_| new.identity.is_some()) {
                sequence::change(host, sequence, &options)?;
            }
            set_type(host, table, at, new, using.as_ref())
        }
        ColumnChange::AddIdentity(identity, options) => {
            host.edit(oid, |table| table.columns[at].identity = Some(*identity))?;
            let sequence = sequence::create_for_column(host, oid, at, options)?;
            set_expression(host, oid, at, Some(&Syntax::next_value(sequence)))
        }
        ColumnChange::SetIdentity(identity, options) => {
            own_sequences.into_iter().try_for_each(|it| sequence::change(host, it, options))?;
            host.edit(oid, |table| {
                table.columns[at].identity = identity.or(table.columns[at].identity)
            })
        }
        ColumnChange::DropIdentity { .. } if table.columns[at].identity.is_some() => {
            let drawn_from = table.columns[at].default.iter().flat_map(|sql| sql.objects());
            let sequences: Vec<_> = drawn_from.map(Object::whole).collect();
            host.edit(oid, |it| (it.columns[at].identity, it.columns[at].default) = (None, None))?;
            crate::drop::objects(host, &sequences, Behavior::Restrict)
        }
        ColumnChange::DropIdentity { .. } => Ok(()),
        ColumnChange::SetExpression(expression) => {
            set_expression(host, oid, at, Some(expression))?;
            let new = host.current(oid)?;
            let value = initial_value(host, &new, at)?;
            rewrite::run(host, table, Some((at, value)))
        }
        ColumnChange::DropExpression { .. } if !table.columns[at].is_generated => Ok(()),
        ColumnChange::DropExpression { .. } => host
            .edit(oid, |it| (it.columns[at].is_generated, it.columns[at].default) = (false, None)),
        ColumnChange::Tuning(tune) => {
            let mut column = table.columns[at].clone();
            tune.apply(&mut column)?;
            host.edit(oid, |table| table.columns[at] = column)
        }
    }
}

fn check_allowed(
    host: &mut dyn Host,
    table: &Table,
    at: usize,
    change: &ColumnChange,
) -> Result<()> {
    use ColumnChange::*;
    let (column, unready) = (&table.columns[at], SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
    let is_identity = column.identity.is_some();
    let (state, problem) = match change {
        Default(_) | NotNull(false) if is_identity => {
            (SqlState::SYNTAX_ERROR, "is an identity column")
        }
        Default(_) if column.is_generated => (SqlState::SYNTAX_ERROR, "is a generated column"),
        SetExpression(_) | DropExpression { .. } if !column.is_generated => {
            (unready, "is not a generated column")
        }
        DropExpression { .. } if column.is_virtual => {
            (SqlState::FEATURE_NOT_SUPPORTED, "is a virtual generated column")
        }
        Type { using: Some(_), .. } if column.is_generated => {
            (SqlState::INVALID_COLUMN_DEFINITION, "is a generated column, and takes no USING")
        }
        AddIdentity(..)
            if !matches!(
                column.ty,
                unlatch_types::Type::Int2 | unlatch_types::Type::Int4 | unlatch_types::Type::Int8
            ) =>
        {
            (
                SqlState::INVALID_PARAMETER_VALUE,
                "must be smallint, integer, or bigint to be an identity",
            )
        }
        AddIdentity(..) if !column.not_null => {
            (unready, "must be declared NOT NULL before identity can be added")
        }
        AddIdentity(..) if is_identity => (unready, "is already an identity column"),
        AddIdentity(..) if column.default.is_some() => (unready, "already has a default value"),
        SetIdentity(..) | DropIdentity { .. } if !is_identity => {
            (unready, "is not an identity column")
        }
        _ => return Ok(()),
    };
    let message = format!("column \"{}\" of relation \"{}\" {problem}", column.name, table.name);
    let error = SqlError::new(state, message);
    if state == unready
        && matches!(change, DropIdentity { if_exists: true } | DropExpression { if_exists: true })
    {
        skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
        return Ok(());
    }
    Err(error)
}

fn set_type(
    host: &mut dyn Host,
    old: &Table,
    at: usize,
    new: Column,
    using: Option<&Syntax>,
) -> Result<()> {
    check_new_column(&new, &[], 0)?;
    let (itself, purpose) = (Syntax::column(&new.name), Purpose::Transform(old, &new));
    let stored = store_expression(host, using.unwrap_or(&itself), purpose)?;
    let value = bind_stored(host, &stored, purpose)?;
    let needing = crate::drop::dependents(host, Object::column(old.oid, new.number))?;
    if let Some(&(user, _)) = needing.iter().find(|(_, bond)| *bond == Bond::Normal) {
        let message =
            format!("cannot alter type of a column used by {}", crate::drop::describe(host, user));
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let keeps_rows = using.is_none() && only_widens(&old.columns[at], &new);
    host.edit(old.oid, |table| table.columns[at] = new)?;
    // The default must suit the new type.
    let table = host.current(old.oid)?;
    initial_value(host, &table, at)?;
    index_key::follow_types(host, &table)?;
    if keeps_rows { Ok(()) } else { rewrite::run(host, old, Some((at, value))) }
}

/// Whether every old value is a new one too, with the same bytes and keys.
fn only_widens(old: &Column, new: &Column) -> bool {
    let is_text = |ty: Type| matches!(ty.uncollated(), Type::Text | Type::Varchar);
    let is_longer = new.typmod.is_none() || (!old.typmod.is_none() && new.typmod.0 >= old.typmod.0);
    let scale = |it: &Column| it.typmod.precision_and_scale().1;
    match old.ty {
        _ if (old.ty, old.typmod) == (new.ty, new.typmod) => true,
        ty if is_text(ty) => is_longer && is_text(new.ty) && ty.collation() == new.ty.collation(),
        ty if ty != new.ty => false,
        Type::Numeric => new.typmod.is_none() || (is_longer && scale(new) == scale(old)),
        Type::Timestamp | Type::TimestampTz | Type::Varbit => is_longer,
        _ => false,
    }
}
