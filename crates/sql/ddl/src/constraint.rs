//! Adding, validating, renaming and dropping constraints.

use crate::drop::{self, Behavior};
use crate::lock::{lock, skip};
use crate::{Host, foreign_key, index, naming, not_null};
use unlatch_binder::{ConstraintChange, ConstraintDefinition, Expr, ExprKind, Purpose};
use unlatch_binder::{RelationName, Select, Source, Statement, bind_stored, store_expression};
use unlatch_catalog::{Change, Constraint, Index, Object, Rule, Table, Timing, Validity};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

/// Each conflicts with all three, so a table is never redefined by two at once.
pub(crate) fn lock_for(change: &ConstraintChange) -> LockMode {
    match change {
        ConstraintChange::Validate(_) => LockMode::ShareUpdateExclusive,
        ConstraintChange::Add(it) if matches!(**it, ConstraintDefinition::ForeignKey(_)) => {
            LockMode::ShareRowExclusive
        }
        _ => LockMode::AccessExclusive,
    }
}

pub(crate) fn alter(host: &mut dyn Host, table: Oid, change: &ConstraintChange) -> Result<()> {
    let table = &*host.current(table)?;
    match change {
        ConstraintChange::Add(definition) => add(host, table.oid, definition, false),
        ConstraintChange::Drop { name, if_exists, cascade } => {
            let object = match find(table, name) {
                Ok(Found::Key(index)) => Object::whole(index.oid),
                Ok(Found::Other(constraint)) => {
                    if let Rule::NotNull(column) = constraint.rule {
                        not_null::check_droppable(table, column)?;
                    }
                    if let Rule::ForeignKey(key) = &constraint.rule {
                        host.check_not_in_use(&*host.current(key.parent)?, "ALTER TABLE")?;
                    }
                    constraint.object(table.oid)
                }
                Err(error) if *if_exists => {
                    skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
                    return Ok(());
                }
                Err(error) => return Err(error),
            };
            drop::objects(
                host,
                &[object],
                if *cascade { Behavior::Cascade } else { Behavior::Restrict },
            )
        }
        ConstraintChange::Validate(name) => match find(table, name)? {
            Found::Other(it) if it.validity == Validity::Valid => Ok(()),
            Found::Other(it) if it.validity == Validity::NotValid => {
                make_valid(host, table.oid, it)
            }
            Found::Other(_) => Err(SqlError::new(
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cannot validate NOT ENFORCED constraint",
            )),
            Found::Key(_) => {
                let message =
                    format!("cannot validate constraint \"{name}\" of relation \"{}\"", table.name);
                Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
                    .with_detail("This operation is not supported for this type of constraint."))
            }
        },
        ConstraintChange::Rename { name, to } => rename(host, table, name, to),
        ConstraintChange::Alter { name, timing, is_enforced } => {
            redefine(host, table, name, *timing, *is_enforced)
        }
        ConstraintChange::Inheritance { name, no_inherit } => match find(table, name)? {
            Found::Other(it @ Constraint { rule: Rule::NotNull(_), .. }) => {
                put(host, table.oid, Constraint { no_inherit: *no_inherit, ..it.clone() })
            }
            _ => Err(SqlError::new(
                SqlState::WRONG_OBJECT_TYPE,
                format!(
                    "constraint \"{name}\" of relation \"{}\" is not a not-null constraint",
                    table.name
                ),
            )),
        },
    }
}

enum Found<'a> {
    Key(&'a Index),
    Other(&'a Constraint),
}

fn find<'a>(table: &'a Table, name: &str) -> Result<Found<'a>> {
    let key = table.indexes.iter().find(|index| index.kind.is_constraint() && index.name == name);
    (key.map(|index| Found::Key(index)).or(table.constraint_named(name).map(Found::Other)))
        .ok_or_else(|| {
            let message =
                format!("constraint \"{name}\" of relation \"{}\" does not exist", table.name);
            SqlError::new(SqlState::UNDEFINED_OBJECT, message)
        })
}

pub(crate) fn to_comment(host: &mut dyn Host, table: &RelationName, name: &str) -> Result<Object> {
    let table = lock(host, table, LockMode::ShareUpdateExclusive)?.table;
    Ok(match find(&table, name)? {
        Found::Key(index) => index.constraint_object(),
        Found::Other(constraint) => constraint.object(table.oid),
    })
}

pub(crate) fn is_name_taken(table: &Table, name: &str) -> bool {
    find(table, name).is_ok()
}

pub(crate) fn check_name(table: &Table, name: &str) -> Result<()> {
    if is_name_taken(table, name) {
        let message =
            format!("constraint \"{name}\" for relation \"{}\" already exists", table.name);
        return Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message));
    }
    Ok(())
}

/// A table that `is_new` has no rows to check.
pub(crate) fn add(
    host: &mut dyn Host,
    oid: Oid,
    definition: &ConstraintDefinition,
    is_new: bool,
) -> Result<()> {
    let table = &*host.current(oid)?;
    let mut constraint = match definition {
        ConstraintDefinition::Key(key) => {
            if let Some(name) = key.name.as_ref().filter(|it| table.constraint_named(it).is_some())
            {
                check_name(table, name)?;
            }
            return if is_new {
                index::add_empty(host, oid, key).map(|_| ())
            } else {
                index::add_and_build(host, oid, key).map(drop)
            };
        }
        ConstraintDefinition::KeyFromIndex { name, index, kind, timing } => {
            return index::adopt(host, table, (index, name.as_deref()), *kind, *timing);
        }
        ConstraintDefinition::Check { name, condition, validity, no_inherit } => {
            let sql = store_expression(host, condition, Purpose::Check(table))?;
            let only =
                if let [(_, only)] = &sql.columns[..] { vec![only.clone()] } else { Vec::new() };
            let check = new(table, None, &only, Rule::Check(sql))?;
            let name = name.clone().unwrap_or(check.name);
            let check = Constraint { name, validity: *validity, no_inherit: *no_inherit, ..check };
            if crate::family::merge_with_inherited(host, table, &check, is_new)? {
                return Ok(());
            }
            check_name(table, &check.name).map(|()| check)?
        }
        ConstraintDefinition::NotNull(definition) => match not_null::define(table, definition)? {
            Some(constraint) => constraint,
            None => return Ok(()),
        },
        ConstraintDefinition::ForeignKey(key) => {
            let rule = Rule::ForeignKey(foreign_key::resolve(host, table, key)?);
            Constraint {
                validity: key.validity,
                ..new(table, key.name.as_deref(), &key.columns, rule)?
            }
        }
    };
    match constraint.validity {
        Validity::NotValid if is_new => constraint.validity = Validity::Valid,
        Validity::Valid if !is_new => validate(host, oid, &constraint)?,
        _ => {}
    }
    put(host, oid, constraint)
}

/// A valid constraint with a free number and a free name, which by default mentions `columns`.
pub(crate) fn new(
    table: &Table,
    name: Option<&str>,
    columns: &[String],
    rule: Rule,
) -> Result<Constraint> {
    let label = match rule {
        Rule::Check(_) => "check",
        Rule::NotNull(_) => "not_null",
        Rule::ForeignKey(_) => "fkey",
    };
    let name = name.map_or_else(|| naming::constraint_name(table, columns, label), str::to_owned);
    check_name(table, &name)?;
    let next = table.constraints.iter().map(|it| it.number).max().unwrap_or(0).checked_add(1);
    let number = next.or_else(|| (1..=i16::MAX).find(|&it| table.constraint(it).is_none()));
    let number = number.ok_or_else(|| {
        SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "too many constraints on one table")
    })?;
    Ok(Constraint {
        number,
        name,
        rule,
        validity: Validity::Valid,
        no_inherit: false,
        descent: Default::default(),
    })
}

/// Adds or replaces one.
fn put(host: &mut dyn Host, table: Oid, constraint: Constraint) -> Result<()> {
    host.edit(table, |table| table.put_constraint(constraint))
}

pub(crate) fn make_valid(host: &mut dyn Host, table: Oid, constraint: &Constraint) -> Result<()> {
    validate(host, table, constraint)?;
    put(host, table, Constraint { validity: Validity::Valid, ..constraint.clone() })
}

/// Checks the rows that the table has.
pub(crate) fn validate(host: &mut dyn Host, table: Oid, constraint: &Constraint) -> Result<()> {
    let (table, name) = (host.current(table)?, &constraint.name);
    let sql = match &constraint.rule {
        Rule::ForeignKey(key) => return foreign_key::validate(host, &table, name, key),
        Rule::NotNull(column) => return not_null::validate(host, &table, *column),
        Rule::Check(sql) => sql,
    };
    let fails = Expr::new(
        ExprKind::Not(bind_stored(host, sql, Purpose::Check(&table))?.into()),
        Type::Bool,
    );
    let query = Select::of(Some(Source::Table(table.clone())), Some(fails), Vec::new());
    if host.first_row(&Statement::Select(query.into()))?.is_none() {
        return Ok(());
    }
    let message = format!(
        "check constraint \"{name}\" of relation \"{}\" is violated by some row",
        table.name
    );
    Err(SqlError::new(SqlState::CHECK_VIOLATION, message)
        .with_table(&*table.schema_name, &table.name)
        .with_constraint(name))
}

fn rename(host: &mut dyn Host, table: &Table, name: &str, to: &str) -> Result<()> {
    let found = find(table, name).map_err(|error| {
        SqlError::new(
            error.state,
            format!("constraint \"{name}\" for table \"{}\" does not exist", table.name),
        )
    })?;
    if let Found::Key(_) = found {
        naming::claim(host, table.schema, to)?;
    }
    check_name(table, to)?;
    match found {
        Found::Other(constraint) => {
            put(host, table.oid, Constraint { name: to.into(), ..constraint.clone() })
        }
        Found::Key(index) => {
            naming::release(host, table.schema, name)?;
            host.change(Change::PutIndex(Index { name: to.into(), ..index.clone() }))
        }
    }
}

/// ALTER CONSTRAINT.
fn redefine(
    host: &mut dyn Host,
    table: &Table,
    name: &str,
    timing: Option<Timing>,
    is_enforced: Option<bool>,
) -> Result<()> {
    let Found::Other(old @ Constraint { rule: Rule::ForeignKey(key), .. }) = find(table, name)?
    else {
        let subject = format!("constraint \"{name}\" of relation \"{}\"", table.name);
        let message = match timing {
            Some(_) => format!("{subject} is not a foreign key constraint"),
            None => format!("cannot alter enforceability of {subject}"),
        };
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    };
    let mut key = key.clone();
    key.behavior.timing = timing.unwrap_or(key.behavior.timing);
    foreign_key::hold_parent(host, key.parent)?;
    let validity = match (is_enforced, old.validity) {
        (Some(false), _) => Validity::NotEnforced,
        (Some(true), Validity::NotEnforced) => {
            validate(host, table.oid, old).map(|()| Validity::Valid)?
        }
        (_, validity) => validity,
    };
    put(host, table.oid, Constraint { rule: Rule::ForeignKey(key), validity, ..old.clone() })
}

/// After a rewrite: checks the constraints of a table, and those that refer to it, from scratch.
pub(crate) fn revalidate(host: &mut dyn Host, table: &Table) -> Result<()> {
    revalidate_all(host, table.constraints.iter().map(|it| (table.oid, it.clone())).collect())?;
    // A partitioned table cannot be read until its partitions have followed it.
    if table.is_partitioned() { Ok(()) } else { revalidate_references(host, table.oid) }
}

pub(crate) fn revalidate_references(host: &mut dyn Host, table: Oid) -> Result<()> {
    let referring =
        host.catalog().references_to(table).map(|(child, it)| (child.oid, it.clone())).collect();
    revalidate_all(host, referring)
}

fn revalidate_all(host: &mut dyn Host, all: Vec<(Oid, Constraint)>) -> Result<()> {
    for (owner, constraint) in all {
        host.lock_table(owner, LockMode::RowShare)?;
        if let Rule::ForeignKey(key) = &constraint.rule {
            foreign_key::check_persistence(&*host.current(owner)?, &*host.current(key.parent)?)?;
        }
        // The rewrite itself has refused nulls.
        if constraint.validity == Validity::Valid && !matches!(constraint.rule, Rule::NotNull(_)) {
            validate(host, owner, &constraint)?;
        }
    }
    Ok(())
}
