//! The constraints and the defaults of domains.

use super::coercion::relabel;
use super::overload::{Notation, choose_function};
use crate::binder::Binder;
use crate::error::required;
use crate::query::Clause;
use crate::stored::Pins;
use crate::{Environment, Expr, ExprKind, Parameters, Syntax, parse};
use pg_raw_parse::nodes::ColumnRef;
use std::sync::Arc;
use unlatch_catalog::{Column, DomainConstraint, StoredSql};
use unlatch_functions::{Construct, functions_named};
use unlatch_types::{Domain, Kind, Result, SqlError, SqlState, Type};

/// Checks the condition of a domain's constraint, and locks what it names against being dropped.
pub fn store_domain_check(
    environment: &mut dyn Environment,
    syntax: &Syntax,
    domain: &Domain,
) -> Result<Arc<StoredSql>> {
    let mut binder = Binder::new(environment, Parameters::None, "");
    Ok(Arc::new(binder.record(syntax, |it| it.domain_condition(domain))?.1))
}

/// Whether `value`, which is of the domain, breaks one of its constraints.
pub fn breaks_constraint(
    environment: &mut dyn Environment,
    value: Expr,
    domain: &Domain,
    constraint: &DomainConstraint,
) -> Result<Expr> {
    let holds =
        Binder::new(environment, Parameters::None, "").constraint_holds(domain, constraint)?;
    Ok(value.apply(holds).negated_if(true))
}

pub(crate) fn has_domain(ty: Type) -> bool {
    ty.contains(|part| part.domain().is_some())
}

fn subject(domain: &Domain) -> Expr {
    Expr { typmod: domain.typmod, ..Expr::new(ExprKind::Subject, domain.base) }
}

impl Binder<'_> {
    /// Makes a value of a domain's base type one of the domain.
    pub(super) fn enter_domain(&mut self, value: Expr, ty: Type) -> Result<Expr> {
        let body = match self.domain_checks.get(&ty) {
            Some(known) => known.clone(),
            None => {
                let body = self.domain_constraints(ty)?;
                self.domain_checks.insert(ty, body.clone());
                body
            }
        };
        Ok(if body.kind == ExprKind::Subject { relabel(value, ty) } else { value.apply(body) })
    }

    /// The subject as a value of the domain, once it has passed NOT NULL, and the rest by name.
    fn domain_constraints(&mut self, ty: Type) -> Result<Expr> {
        self.depend_on_type(ty)?;
        let (domain, object) =
            (required(ty.domain())?, self.environment.catalog().user_type(ty.oid()));
        let mut constraints = object.map_or(Vec::new(), |it| it.constraints.clone());
        let schema = ty.defined().and_then(|it| self.environment.catalog().schema(it.schema));
        let schema = Expr::text(schema.map_or("", |it| &it.name));
        constraints.sort_by_key(|it| (it.condition.is_some(), it.name.clone()));
        constraints.iter().try_fold(subject(domain), |value, constraint| {
            let name = constraint
                .condition
                .as_ref()
                .map_or(Expr::null(Type::Text), |_| Expr::text(&constraint.name));
            let arguments = vec![
                value,
                self.constraint_holds(domain, constraint)?,
                name,
                Expr::text(ty.name()),
                schema.clone(),
            ];
            Ok(Expr::construct(Construct::Require, arguments, ty))
        })
    }

    fn constraint_holds(&mut self, domain: &Domain, constraint: &DomainConstraint) -> Result<Expr> {
        match &constraint.condition {
            Some(sql) => Ok(self
                .within(&sql.text, Pins::Replaying(sql.clone()), |it| it.domain_condition(domain))?
                .0),
            None => Ok(subject(domain).null_test().negated_if(true)),
        }
    }

    /// Binds the text of a constraint, in a binder of its own.
    fn domain_condition(&mut self, domain: &Domain) -> Result<Expr> {
        self.domain_value = Some(subject(domain));
        let parsed = parse(self.text)?;
        self.in_scope(None, Clause::Default, |binder| {
            binder.condition(parsed.target()?.val(), "CHECK")
        })
    }

    /// What a column without a default of its own holds.
    pub(crate) fn type_default(&mut self, column: &Column) -> Result<Expr> {
        let Some(domain) = column.ty.domain() else { return Ok(Expr::null(Type::Unknown)) };
        self.depend_on_type(column.ty)?;
        let default =
            self.environment.catalog().user_type(column.ty.oid()).and_then(|it| it.default.clone());
        let Some(sql) = default else { return Ok(Expr::null(Type::Unknown)) };
        let base = Column { typmod: domain.typmod, ..Column::new(&column.name, domain.base) };
        self.stored_expression(&sql, crate::Purpose::Default(&base))
    }

    /// A column reference in the constraint of a domain.
    pub(super) fn domain_column(&self, value: &Expr, column: &ColumnRef) -> Result<Expr> {
        match column.fields().iter().filter_map(|part| part.as_str()).collect::<Vec<_>>()[..] {
            ["value"] => Ok(value.clone()),
            [name] => Err(SqlError::new(
                SqlState::UNDEFINED_COLUMN,
                format!("column \"{name}\" does not exist"),
            )),
            _ => Err(SqlError::new(SqlState::UNDEFINED_TABLE, "missing FROM-clause entry")),
        }
    }

    /// Adds the constraints of every domain within a value's type. The value comes from outside:
    /// from text, a client or an old row.
    pub(crate) fn constrained(&mut self, value: Expr) -> Result<Expr> {
        let (ty, typmod) = (value.ty, value.typmod);
        if !has_domain(ty) {
            return Ok(value);
        }
        let checked = match (ty, ty.kind()) {
            (Type::Array(element), _) => value
                .apply_to_elements(self.constrained(Expr::new(ExprKind::Subject, element.get()))?),
            (_, Some(&Kind::Collated { base, .. })) => {
                relabel(self.constrained(relabel(value, base))?, ty)
            }
            (_, Some(Kind::Domain(domain))) => {
                let base = self.constrained(relabel(value, domain.base))?;
                self.enter_domain(base, ty)?
            }
            (_, Some(Kind::Composite(fields))) => {
                let mut arguments = vec![value.subject()];
                for (place, field) in fields.iter().filter(|(_, field)| has_domain(field.ty)) {
                    arguments.push(self.constrained(value.subject().field(place, field))?);
                }
                let body = Expr::construct(Construct::First, arguments, ty);
                let is_null = value.subject().null_test();
                value.apply(body.unless(is_null))
            }
            _ => {
                let mut arguments = vec![value.subject()];
                for name in ["lower", "upper"] {
                    let function =
                        choose_function(functions_named(name), &[ty], Notation::default());
                    let function = required(function.ok())?;
                    let bound = Expr::call(function, vec![value.subject()], function.result);
                    arguments.push(self.constrained(bound.clone())?.unless(bound.null_test()));
                }
                value.apply(Expr::construct(Construct::First, arguments, ty))
            }
        };
        Ok(Expr { typmod, ..checked })
    }
}
