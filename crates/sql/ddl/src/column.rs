//! A table's columns.

use crate::{Host, sequence};
use unlatch_binder::{ColumnDefinition, Purpose, Syntax, store_expression};
use unlatch_catalog::{Change, Object};
use unlatch_types::{Oid, Result, SqlError};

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
    let stored = expression.map(|it| store_expression(host, it, purpose)).transpose()?;
    host.edit(table, |table| table.columns[position].default = stored)
}

/// Takes out a column that nothing depends on any longer.
pub(crate) fn remove(_: &mut dyn Host, _: Oid, _: usize) -> Result<()> {
    Err(SqlError::unsupported("dropping a column"))
}
