//! Not-null constraints. A column has at most one.

use crate::{Host, constraint, naming};
use unlatch_binder::{ConstraintDefinition, Expr, NotNullDefinition, Select, Source, Statement};
use unlatch_binder::{column_position, is_system_column};
use unlatch_catalog::{Change, Constraint, Rule, Table, Validity};
use unlatch_types::{Oid, Result, SqlError, SqlState};

const VALIDATE_HINT: &str =
    "You might need to validate it using ALTER TABLE ... VALIDATE CONSTRAINT.";

fn unready(message: String) -> SqlError {
    SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
}

/// `None` if the column has such a constraint already.
pub(crate) fn define(table: &Table, new: &NotNullDefinition) -> Result<Option<Constraint>> {
    let NotNullDefinition { name, column, validity, no_inherit } = new;
    if is_system_column(column) {
        let message = format!("cannot add not-null constraint on system column \"{column}\"");
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let number = table.columns[column_position(table, column)?].number;
    let Some(old) = table.not_null_constraint(number) else {
        let columns = std::slice::from_ref(column);
        let new = constraint::new(table, name.as_deref(), columns, Rule::NotNull(number))?;
        return Ok(Some(Constraint { validity: *validity, no_inherit: *no_inherit, ..new }));
    };
    if old.no_inherit != *no_inherit {
        return Err(unready(fixed_inheritance(table, old)));
    }
    if *validity == Validity::Valid {
        check_valid(table, old)?;
    }
    match name {
        Some(name) if *name != old.name => Err(unready(format!(
            "cannot create not-null constraint \"{name}\" on column \"{column}\" of table \"{}\"",
            table.name
        ))
        .with_detail(format!(
            "A not-null constraint named \"{}\" already exists for this column.",
            old.name
        ))),
        _ => Ok(None),
    }
}

fn fixed_inheritance(table: &Table, constraint: &Constraint) -> String {
    let (name, table) = (&constraint.name, &table.name);
    format!(
        "cannot change NO INHERIT status of NOT NULL constraint \"{name}\" on relation \"{table}\""
    )
}

fn check_valid(table: &Table, constraint: &Constraint) -> Result<()> {
    let (name, table) = (&constraint.name, &table.name);
    if constraint.validity != Validity::Valid {
        let message =
            format!("incompatible NOT VALID constraint \"{name}\" on relation \"{table}\"");
        return Err(unready(message).with_hint(VALIDATE_HINT));
    }
    Ok(())
}

/// Gives a table without rows those that are declared, and one for each other column that is marked
/// as not null. It is one change, however wide the table is.
pub(crate) fn add_all(host: &mut dyn Host, table: Oid, all: &[ConstraintDefinition]) -> Result<()> {
    let mut table = Table::clone(&*host.current(table)?);
    let mut declared: Vec<_> = (all.iter())
        .filter_map(|it| {
            if let ConstraintDefinition::NotNull(it) = it { Some(it.clone()) } else { None }
        })
        .collect();
    for column in table.columns.iter().filter(|column| column.not_null) {
        if table.not_null_constraint(column.number).is_none()
            && declared.iter().all(|it| it.column != column.name)
        {
            declared.push(NotNullDefinition::implied(&column.name));
        }
    }
    if declared.is_empty() {
        return Ok(());
    }
    // A generated name avoids those that are stated.
    declared.sort_by_key(|it| it.name.is_none());
    let stated = Vec::from_iter(all.iter().filter_map(ConstraintDefinition::name));
    for definition in declared {
        let is_free =
            |name: &str| !stated.contains(&name) && !constraint::is_name_taken(&table, name);
        let name = definition.name.or_else(|| {
            let is_new = table
                .column_named(&definition.column)
                .is_some_and(|it| table.not_null_constraint(it.number).is_none());
            is_new.then(|| naming::name_for(&table.name, &definition.column, "not_null", is_free))
        });
        let definition = NotNullDefinition { name, validity: Validity::Valid, ..definition };
        define(&table, &definition)?.into_iter().for_each(|it| table.put_constraint(it));
    }
    host.change(Change::PutTable(table))
}

/// SET NOT NULL.
pub(crate) fn set(host: &mut dyn Host, table: &Table, position: usize) -> Result<()> {
    let column = &table.columns[position];
    match table.not_null_constraint(column.number) {
        Some(old) if old.no_inherit => {
            Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, fixed_inheritance(table, old)))
        }
        Some(old) if old.validity == Validity::Valid => Ok(()),
        Some(old) => constraint::make_valid(host, table.oid, old),
        None => {
            let implied = ConstraintDefinition::NotNull(NotNullDefinition::implied(&column.name));
            constraint::add(host, table.oid, &implied, false)
        }
    }
}

/// DROP NOT NULL.
pub(crate) fn drop(host: &mut dyn Host, table: &Table, position: usize) -> Result<()> {
    let column = table.columns[position].number;
    let Some(constraint) = table.not_null_constraint(column) else { return Ok(()) };
    check_droppable(table, column)?;
    crate::drop::objects(host, &[constraint.object(table.oid)], crate::drop::Behavior::Restrict)
}

pub(crate) fn check_droppable(table: &Table, column: i16) -> Result<()> {
    let Some(at) = table.position_of_number(column) else { return Ok(()) };
    let name = &table.columns[at].name;
    let place = if table.primary_key().is_some_and(|key| key.uses_column(at)) {
        "a primary key"
    } else if table.indexes.iter().any(|it| it.is_replica_identity && it.uses_column(at)) {
        "index used as replica identity"
    } else if table.columns[at].identity.is_some() {
        let table = &table.name;
        return Err(unready(format!(
            "column \"{name}\" of relation \"{table}\" is an identity column"
        )));
    } else {
        return Ok(());
    };
    Err(SqlError::new(
        SqlState::INVALID_TABLE_DEFINITION,
        format!("column \"{name}\" is in {place}"),
    ))
}

/// Gives a primary key's column its constraint. Building the key's index checks the rows.
pub(crate) fn require_for_key(host: &mut dyn Host, table: Oid, column: &str) -> Result<()> {
    let (table, implied) = (host.current(table)?, NotNullDefinition::implied(column));
    let number = table.column_position(column).map(|at| table.columns[at].number);
    let (old, mark) = match number.and_then(|number| table.not_null_constraint(number)) {
        Some(old) if old.no_inherit => (old, "NO INHERIT"),
        Some(old) if old.validity != Validity::Valid => (old, "NOT VALID"),
        _ => {
            return constraint::add(host, table.oid, &ConstraintDefinition::NotNull(implied), true);
        }
    };
    Err(unready(format!("cannot create primary key on column \"{column}\"")).with_detail(format!(
        "The constraint \"{}\" on column \"{column}\" of table \"{}\", marked {mark}, is \
         incompatible with a primary key.",
        old.name, table.name
    )))
}

/// Checks the rows that the table has.
pub(crate) fn validate(host: &mut dyn Host, table: &Table, column: i16) -> Result<()> {
    let Some(position) = table.position_of_number(column) else { return Ok(()) };
    let mut nullable = Table { indexes: Vec::new(), ..table.clone() };
    nullable.columns[position].not_null = false;
    let is_null = Expr::of_column(table, position).null_test();
    let query = Select::of(Some(Source::Table(nullable.into())), Some(is_null), Vec::new());
    host.first_row(&Statement::Select(query.into()))?.map_or(Ok(()), |_| {
        let (column, relation) = (&table.columns[position].name, &table.name);
        let message =
            format!("column \"{column}\" of relation \"{relation}\" contains null values");
        Err(SqlError::new(SqlState::NOT_NULL_VIOLATION, message)
            .with_table(&*table.schema_name, relation)
            .with_column(column))
    })
}
