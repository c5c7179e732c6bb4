//! The defaults and the constraints of domains.
//!
//! Every statement that makes a value of a domain holds a weak lock on it, so once ALTER DOMAIN has
//! its own lock, all the values that a new constraint must be checked against are committed.

use crate::lock::skip;
use crate::{Host, naming};
use unlatch_binder::{Expr, Purpose, Select, Source, Statement, TypeEdit};
use unlatch_binder::{breaks_constraint, store_domain_check, store_expression};
use unlatch_catalog::{Column, DomainConstraint, UserType};
use unlatch_engine::LockMode;
use unlatch_types::{Domain, Kind, Oid, Result, SqlError, SqlState, Type};

pub(super) fn edit(host: &mut dyn Host, object: &mut UserType, edit: &TypeEdit) -> Result<()> {
    let Kind::Domain(domain) = &object.definition.kind.clone() else { return Ok(()) };
    let (oid, domain_name) = (object.definition.oid, &object.definition.name.clone());
    match edit {
        TypeEdit::SetDefault(syntax) => {
            let base = Column { typmod: domain.typmod, ..Column::new(domain_name, domain.base) };
            object.default = syntax
                .as_ref()
                .map(|it| store_expression(host, it, Purpose::Default(&base)))
                .transpose()?;
        }
        TypeEdit::AddConstraint { condition: None, .. }
            if object.constraints.iter().any(|it| it.condition.is_none()) => {}
        TypeEdit::AddConstraint { name, condition, validate: is_validated } => {
            let label = if condition.is_some() { "check" } else { "not_null" };
            let chosen =
                || naming::free_name(domain_name, label, |name| position(object, name).is_err());
            let name = name.clone().unwrap_or_else(chosen);
            check_new(object, &name)?;
            let condition =
                condition.as_ref().map(|it| store_domain_check(host, it, domain)).transpose()?;
            let is_free = |number: &i16| object.constraints.iter().all(|it| it.number != *number);
            let full = || {
                SqlError::new(
                    SqlState::PROGRAM_LIMIT_EXCEEDED,
                    "the domain has too many constraints",
                )
            };
            let number = (1..MAX_CONSTRAINTS).find(is_free).ok_or_else(full)?;
            let constraint =
                DomainConstraint { number, name, condition, is_validated: *is_validated };
            if *is_validated {
                validate(host, oid, domain, &constraint)?;
            }
            object.constraints.push(constraint);
        }
        TypeEdit::DropNotNull => object.constraints.retain(|it| it.condition.is_some()),
        TypeEdit::ValidateConstraint(name) => {
            let position = position(object, name)?;
            validate(host, oid, domain, &object.constraints[position])?;
            object.constraints[position].is_validated = true;
        }
        TypeEdit::RenameConstraint { old, new } => {
            let position = position(object, old)?;
            check_new(object, new)?;
            object.constraints[position].name.clone_from(new);
        }
        TypeEdit::DropConstraint { name, if_exists } => match position(object, name) {
            Err(error) if *if_exists => skip(host, SqlState::SUCCESSFUL_COMPLETION, &error),
            position => _ = object.constraints.remove(position?),
        },
        _ => {}
    }
    Ok(())
}

/// Each makes the expression that checks them one level higher.
const MAX_CONSTRAINTS: i16 = 256;

fn position(object: &UserType, name: &str) -> Result<usize> {
    object.constraints.iter().position(|it| it.name == name).ok_or_else(|| {
        let message = format!(
            "constraint \"{name}\" of domain \"{}\" does not exist",
            object.definition.name
        );
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

fn check_new(object: &UserType, name: &str) -> Result<()> {
    let message = || {
        format!("constraint \"{name}\" for domain \"{}\" already exists", object.definition.name)
    };
    position(object, name)
        .map_or(Ok(()), |_| Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message())))
}

/// Checks the stored values of the domain, and of the domains over it.
fn validate(
    host: &mut dyn Host,
    oid: Oid,
    domain: &Domain,
    constraint: &DomainConstraint,
) -> Result<()> {
    for (table, _) in host.catalog().columns_holding(oid) {
        host.lock_table(table.oid, LockMode::Share)?;
    }
    for (table, position) in host.catalog().columns_holding(oid) {
        let (name, column) = (&table.name, &table.columns[position]);
        let mut domains =
            std::iter::successors(Some(column.ty), |ty: &Type| ty.domain().map(|it| it.base));
        if !domains.any(|ty| ty.oid() == oid) {
            let message =
                format!("cannot alter a domain because column \"{name}.{}\" uses it", column.name);
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let is_broken =
            breaks_constraint(host, Expr::of_column(&table, position), domain, constraint)?;
        let query = Select::of(Some(Source::Table(table.clone())), Some(is_broken), Vec::new());
        if host.first_row(&Statement::Select(query.into()))?.is_some() {
            let (state, problem) = match constraint.condition {
                Some(_) => (SqlState::CHECK_VIOLATION, "values that violate the new constraint"),
                None => (SqlState::NOT_NULL_VIOLATION, "null values"),
            };
            let message =
                format!("column \"{}\" of table \"{name}\" contains {problem}", column.name);
            return Err(SqlError::new(state, message)
                .with_table(&*table.schema_name, name)
                .with_column(&column.name));
        }
    }
    Ok(())
}
