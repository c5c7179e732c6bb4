//! The errors for rows that a table does not accept.

use super::index::Row;
use crate::Host;
use unlatch_catalog::{Index, Table};
use unlatch_engine::MAX_KEY_BYTES;
use unlatch_functions::{Definition, Style};
use unlatch_types::{Result, SqlError, SqlState};

/// A failing row's values are cut to this.
const SHOWN_BYTES: usize = 64;

fn about(table: &Table, state: SqlState, message: String) -> SqlError {
    SqlError::new(state, message).with_table(&*table.schema_name, &table.name)
}

fn text(row: Row, column: usize, host: &mut dyn Host) -> Result<String> {
    let value = row.value(column, host)?;
    Ok(row.table.definition.columns[column].ty.to_text(value, host))
}

/// Such as `(a, b)=(1, 2)`, if the role may see that.
fn describe_key(row: Row, index: &Index, host: &mut dyn Host) -> Result<Option<String>> {
    let table = &*row.table.definition;
    let keys = index
        .columns
        .iter()
        .filter(|it| it.expression.is_none())
        .map(|it| table.columns[it.column].number);
    let inputs = index.stored_sql().flat_map(|sql| &sql.columns).map(|it| it.0);
    if !host.may_see(table.oid, &Vec::from_iter(keys.chain(inputs))) {
        return Ok(None);
    }
    let (mut names, mut values) = (Vec::new(), Vec::new());
    let computed = row.computed_keys(index, host)?.unwrap_or_default();
    let order = index.key_order();
    for (place, part) in index.columns.iter().enumerate() {
        let value = order.iter().zip(&computed).find(|it| *it.0 == place).map(|it| it.1);
        match part.expression.as_ref().zip(value) {
            Some((_, (ty, value))) => {
                let key = Definition::Index(index.oid, place as i32 + 1);
                names.extend(host.definition(key, Style::PRETTY)?);
                values.push(ty.to_text(*value, host));
            }
            None => {
                let name = &row.table.definition.columns[part.column].name;
                names.push(unlatch_binder::quote_identifier(name));
                values.push(text(row, part.column, host)?);
            }
        }
    }
    Ok(Some(format!("({})=({})", names.join(", "), values.join(", "))))
}

/// It has only the columns that the role may see.
fn failing_row(row: Row, host: &mut dyn Host) -> Result<Option<String>> {
    let table = &*row.table.definition;
    let (mut names, mut values) = (Vec::new(), Vec::new());
    for (position, column) in table.columns.iter().enumerate() {
        if host.may_see(table.oid, &[column.number]) {
            let mut value = text(row, position, host)?;
            if value.len() > SHOWN_BYTES {
                value.replace_range(value.floor_char_boundary(SHOWN_BYTES).., "...");
            }
            names.push(&*column.name);
            values.push(value);
        }
    }
    Ok(match names.len() {
        count if count == table.columns.len() => {
            Some(format!("Failing row contains ({}).", values.join(", ")))
        }
        0 => None,
        _ => {
            Some(format!("Failing row contains ({}) = ({}).", names.join(", "), values.join(", ")))
        }
    })
}

#[cold]
pub fn failed_check(row: Row, name: &str, host: &mut dyn Host) -> Result<SqlError> {
    let table = &*row.table.definition;
    let message =
        format!("new row for relation \"{}\" violates check constraint \"{name}\"", table.name);
    Ok(about(table, SqlState::CHECK_VIOLATION, message)
        .with_any_detail(failing_row(row, host)?)
        .with_constraint(name))
}

#[cold]
pub fn out_of_bounds(row: Row, host: &mut dyn Host) -> Result<SqlError> {
    let table = &*row.table.definition;
    let message = format!("new row for relation \"{}\" violates partition constraint", table.name);
    Ok(about(table, SqlState::CHECK_VIOLATION, message).with_any_detail(failing_row(row, host)?))
}

#[cold]
pub fn outside_view(row: Row, view: &str, host: &mut dyn Host) -> Result<SqlError> {
    let message = format!("new row violates check option for view \"{view}\"");
    Ok(SqlError::new(SqlState::WITH_CHECK_OPTION_VIOLATION, message)
        .with_any_detail(failing_row(row, host)?))
}

#[cold]
pub fn null_value(row: Row, column: usize, host: &mut dyn Host) -> Result<SqlError> {
    let table = &*row.table.definition;
    let (column, relation) = (&table.columns[column].name, &table.name);
    let message = format!(
        "null value in column \"{column}\" of relation \"{relation}\" violates not-null constraint"
    );
    Ok(about(table, SqlState::NOT_NULL_VIOLATION, message)
        .with_any_detail(failing_row(row, host)?)
        .with_column(column))
}

#[cold]
pub fn duplicate_key(row: Row, index: &Index, host: &mut dyn Host) -> Result<SqlError> {
    let message = format!("duplicate key value violates unique constraint \"{}\"", index.name);
    Ok(about(&row.table.definition, SqlState::UNIQUE_VIOLATION, message)
        .with_any_detail(
            describe_key(row, index, host)?.map(|key| format!("Key {key} already exists.")),
        )
        .with_constraint(&index.name))
}

#[cold]
pub fn duplicated_in_build(row: Row, index: &Index, host: &mut dyn Host) -> Result<SqlError> {
    let message = format!("could not create unique index \"{}\"", index.name);
    Ok(about(&row.table.definition, SqlState::UNIQUE_VIOLATION, message)
        .with_any_detail(
            describe_key(row, index, host)?.map(|key| format!("Key {key} is duplicated.")),
        )
        .with_constraint(&index.name))
}

#[cold]
pub fn excluded(
    [row, other]: [Row; 2],
    index: &Index,
    is_build: bool,
    host: &mut dyn Host,
) -> Result<SqlError> {
    let (problem, existing) = match is_build {
        true => ("could not create", ""),
        false => ("conflicting key value violates", "existing "),
    };
    let message = format!("{problem} exclusion constraint \"{}\"", index.name);
    let (own, its) = (describe_key(row, index, host)?, describe_key(other, index, host)?);
    Ok(about(&row.table.definition, SqlState::EXCLUSION_VIOLATION, message)
        .with_any_detail(
            own.zip(its).map(|(own, its)| format!("Key {own} conflicts with {existing}key {its}.")),
        )
        .with_constraint(&index.name))
}

#[cold]
pub fn null_in_primary_key(row: Row, index: &Index, host: &mut dyn Host) -> Result<SqlError> {
    let table = &*row.table.definition;
    let mut first_null = table.columns.len() - 1;
    for part in &index.columns {
        if row.value(part.column, host)?.is_null() {
            first_null = first_null.min(part.column);
        }
    }
    let (column, relation) = (&table.columns[first_null].name, &table.name);
    let message = format!("column \"{column}\" of relation \"{relation}\" contains null values");
    Ok(about(table, SqlState::NOT_NULL_VIOLATION, message).with_column(column))
}

#[cold]
pub fn key_too_long(table: &Table, index: &Index, bytes: usize) -> SqlError {
    let name = &index.name;
    let message =
        format!("index row size {bytes} exceeds maximum {MAX_KEY_BYTES} for index \"{name}\"");
    about(table, SqlState::PROGRAM_LIMIT_EXCEEDED, message).with_constraint(name)
}
