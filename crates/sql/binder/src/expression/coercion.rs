//! Giving an expression the type that its place requires.

use super::{collation, resolve_type};
use crate::binder::Binder;
use crate::error::{At, required};
use crate::stored::Pins;
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::TypeCast;
use unlatch_catalog::Column;
use unlatch_functions::{CastContext, find_cast, typmod_function};
use unlatch_types::{Bump, OwnedDatum, Result, SqlError, SqlState, Type, Typmod};

pub(crate) fn can_coerce(from: Type, to: Type, context: CastContext) -> bool {
    match (from.base(), to.base()) {
        _ if to.is_polymorphic() => true,
        (from, Type::Array(to)) if let Some(from) = from.element() => {
            can_coerce(from, to.get(), context)
        }
        (Type::Record, other) | (other, Type::Record) if other.is_composite() => true,
        (from, to) => find_cast(from, to).is_some_and(|cast| cast.context <= context),
    }
}

impl Binder<'_> {
    /// Converts by whichever cast exists. The caller has checked that its place allows that cast.
    pub(crate) fn coerce(&mut self, expr: Expr, to: Type) -> Result<Expr> {
        self.coerce_as(expr, to, false)
    }

    /// Converts, and applies a modifier. An `explicit` cast cuts a string that is too long.
    pub(super) fn convert(
        &mut self,
        expr: Expr,
        to: Type,
        typmod: Typmod,
        explicit: bool,
    ) -> Result<Expr> {
        Ok(fit(self.coerce_for(expr, to, typmod, explicit)?, typmod, explicit))
    }

    fn coerce_as(&mut self, expr: Expr, to: Type, explicit: bool) -> Result<Expr> {
        if expr.ty == to || to.is_polymorphic() {
            return Ok(expr);
        }
        match (expr.ty, &expr.kind) {
            (Type::Unknown, ExprKind::Constant(_)) if to.base() != to => {
                self.convert_typed(expr, to, explicit)
            }
            (Type::Unknown, ExprKind::Constant(OwnedDatum::Null)) => Ok(Expr { ty: to, ..expr }),
            (Type::Unknown, ExprKind::Constant(text)) => {
                let text = text.as_datum().as_str();
                let value = self.read_literal(text, to, Typmod::NONE, expr.location)?;
                if to == Type::Regclass && matches!(self.pins, Pins::None) {
                    // Looked up at each execution: the plan has no lock on the table that it names.
                    return cast(expr, to);
                }
                // A date or a time asks the environment only if it must, and that is noticed there.
                self.depends_on_connection |= to.contains(Type::names_catalog_object);
                self.constrained(Expr::constant(value, to).located(expr.location))
            }
            (Type::Unknown, &ExprKind::Parameter(index)) => {
                self.infer_parameter(index, to, expr.location)?;
                // A literal would be cut to a domain's length, where a parameter is refused.
                self.reads_literals_differently |= explicit && to.base() != to;
                self.constrained(Expr { ty: to, ..expr })
            }
            _ => self.convert_typed(expr, to, explicit),
        }
    }

    pub(crate) fn read_literal(
        &mut self,
        text: &str,
        ty: Type,
        typmod: Typmod,
        at: Location,
    ) -> Result<OwnedDatum> {
        self.pinned_literal(ty, at, |binder| {
            Ok(ty.parse_text_for(typmod, text, binder.environment.context(), &Bump::new())?.into())
        })
        .at(at)
    }

    /// Like [`coerce`](Self::coerce), for a value that will get this modifier. An interval's
    /// fields say what the numbers of a literal count, but not those of a parameter.
    fn coerce_for(&mut self, expr: Expr, to: Type, typmod: Typmod, explicit: bool) -> Result<Expr> {
        if (expr.ty, to) == (Type::Unknown, Type::Interval) && !typmod.is_none() {
            if let ExprKind::Constant(text @ OwnedDatum::Bytes(_)) = &expr.kind {
                let value = self.read_literal(text.as_datum().as_str(), to, typmod, expr.location);
                return Ok(Expr::constant(value.at(expr.location)?, to).located(expr.location));
            }
            self.reads_literals_differently = true;
        }
        self.coerce_as(expr, to, explicit)
    }

    /// A literal or a parameter that nothing has given a type is text.
    pub(crate) fn resolve_unknown(&mut self, expr: &mut Expr) -> Result<()> {
        if expr.ty == Type::Unknown {
            *expr = self.coerce(expr.clone(), Type::Text)?;
        }
        Ok(())
    }

    pub(super) fn type_cast(&mut self, node: &TypeCast) -> Result<Expr> {
        let (to, typmod) = resolve_type(self, required(node.type_name())?)?;
        let expr = match (node.arg(), to.base_with_typmod(typmod)) {
            (Node::A_ArrayExpr(array), target @ (Type::Array(_), _)) => {
                self.array(array, Some(target))?
            }
            (other, _) => self.expression(other)?,
        };
        self.cast_explicitly(expr, to, typmod, Location(node.location))
    }

    pub(super) fn cast_explicitly(
        &mut self,
        expr: Expr,
        to: Type,
        typmod: Typmod,
        location: Location,
    ) -> Result<Expr> {
        if let (Type::Int4 | Type::Int8, Type::Bit, [bits]) =
            (expr.ty, to, unlatch_functions::functions_named("bit"))
        {
            let arguments = vec![self.coerce(expr, Type::Int8)?, Expr::integer(typmod.0.max(1))];
            return Ok(Expr { typmod, ..Expr::call(bits, arguments, to) }.located(location));
        }
        if !self.can_convert(expr.ty, to, CastContext::Explicit)
            && !self.is_row_of_descendant(expr.ty, to)
        {
            let message = format!("cannot cast type {} to {to}", expr.ty);
            return Err(SqlError::new(SqlState::CANNOT_COERCE, message).at(location));
        }
        // A cast keeps the collation, and the fields of a `record`.
        let to =
            collation::derive([expr.ty].into_iter(), false)?.map_or(to, |collated| collated(to));
        let expr = self.convert(expr, to, typmod, true)?;
        let typmod = if to == Type::Record { expr.typmod } else { typmod };
        // An untyped parameter is still known by its own location.
        Ok(if expr.ty == Type::Unknown { expr } else { Expr { typmod, ..expr }.located(location) })
    }

    /// For a clause, such as WHERE or LIMIT, that takes one type.
    pub(crate) fn coerce_argument(&mut self, expr: Expr, to: Type, clause: &str) -> Result<Expr> {
        if !self.can_convert(expr.ty, to, CastContext::Assignment) {
            let message = format!("argument of {clause} must be type {to}, not type {}", expr.ty);
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(expr.location));
        }
        if self.scopes.last().is_some_and(|scope| scope.has_set_call)
            && expr.find(Expr::is_set_call).is_some()
        {
            let message = format!("argument of {clause} must not return a set");
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(expr.location));
        }
        self.coerce(expr, to)
    }

    /// Converts a value for storing in a column. `what` is its name in the message.
    pub(crate) fn assign_type(&mut self, expr: Expr, column: &Column, what: &str) -> Result<Expr> {
        if !self.can_convert(expr.ty, column.ty, CastContext::Assignment) {
            let Column { name, ty, .. } = column;
            let message =
                format!("column \"{name}\" is of type {ty} but {what} is of type {}", expr.ty);
            let error = SqlError::new(SqlState::DATATYPE_MISMATCH, message);
            let hint = "You will need to rewrite or cast the expression.";
            return Err(error.with_hint(hint).at(expr.location));
        }
        self.coerce_for(expr, column.ty, column.typmod, false)
    }

    /// Converts a value to a column's type, and fits it to the column's length or precision.
    pub(crate) fn assign(&mut self, expr: Expr, column: &Column) -> Result<Expr> {
        Ok(fit(self.assign_type(expr, column, "expression")?, column.typmod, false))
    }

    /// Converts the alternatives of a construct, such as CASE, to one type. Returns that type.
    pub(crate) fn unify(
        &mut self,
        mut values: Vec<&mut Expr>,
        construct: &str,
    ) -> Result<(Type, Typmod)> {
        let ty = common_type(values.iter().map(|value| &**value)).map_err(|(ty, other)| {
            let message = format!("{construct} types {ty} and {} cannot be matched", other.ty);
            SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(other.location)
        })?;
        let collated = collation::derive(values.iter().map(|value| value.ty), false)?;
        let ty = collated.map_or(ty, |collated| collated(ty));
        for value in &mut values {
            if !self.can_convert(value.ty, ty, CastContext::Implicit) {
                let message = format!("{construct} could not convert type {} to {ty}", value.ty);
                return Err(SqlError::new(SqlState::CANNOT_COERCE, message).at(value.location));
            }
            let unconverted = std::mem::replace(*value, Expr::null(ty));
            **value = self.coerce(unconverted, ty)?;
        }
        // A NULL has no fields to differ in.
        let is_void =
            |value: &Expr| ty == Type::Record && value.kind == ExprKind::Constant(OwnedDatum::Null);
        let typmod =
            values.iter().find(|value| !is_void(value)).map_or(Typmod::NONE, |first| first.typmod);
        let is_shared = values.iter().all(|value| value.typmod == typmod || is_void(value));
        Ok((ty, if is_shared { typmod } else { Typmod::NONE }))
    }
}

/// The type that several values should share. If two are of different categories, the error holds
/// the choice so far and the value that does not suit it.
pub(super) fn common_type<'a>(
    values: impl Iterator<Item = &'a Expr>,
) -> Result<Type, (Type, &'a Expr)> {
    let values: Vec<_> = values.collect();
    common_of(values.iter().map(|value| value.ty)).map_err(|(ty, position)| (ty, values[position]))
}

/// Likewise for types; the error holds a position. A domain is kept only if all are of it.
pub(crate) fn common_of(types: impl Iterator<Item = Type> + Clone) -> Result<Type, (Type, usize)> {
    let types = types.map(Type::uncollated);
    if let Some(first) = types.clone().next().filter(|&first| first != Type::Unknown)
        && types.clone().all(|ty| ty == first)
    {
        return Ok(first);
    }
    let implicit = |from, to| can_coerce(from, to, CastContext::Implicit);
    let mut typed = types.map(Type::base).enumerate().filter(|&(_, ty)| ty != Type::Unknown);
    let Some((_, first)) = typed.next() else { return Ok(Type::Text) };
    typed.try_fold(first, |chosen, (position, ty)| {
        if chosen.category() != ty.category() {
            return Err((chosen, position));
        }
        let is_wider = implicit(chosen, ty) && !implicit(ty, chosen);
        Ok(if is_wider && !chosen.is_preferred() { ty } else { chosen })
    })
}

pub(super) fn cast(expr: Expr, to: Type) -> Result<Expr> {
    Ok(match required(find_cast(expr.ty, to))?.function {
        Some(function) => Expr::call(function, vec![expr], to),
        None => relabel(expr, to),
    })
}

/// Changes the type alone. An expression that must keep its own type gets a wrapper: a call that
/// is told by that type what to produce, or a value that an index would order differently.
pub(super) fn relabel(expr: Expr, to: Type) -> Expr {
    let reads_own_type =
        matches!(expr.kind, ExprKind::Call { function, .. } if function.result.is_polymorphic());
    if reads_own_type || !expr.ty.shares_keys_with(to) {
        return Expr::compound(ExprKind::Coalesce(vec![expr]), to);
    }
    Expr { ty: to, typmod: Typmod::NONE, ..expr }
}

/// Applies a length or a precision, unless the value is known to have it.
fn fit(expr: Expr, typmod: Typmod, explicit: bool) -> Expr {
    if typmod.is_none() || typmod == expr.typmod {
        return expr;
    }
    let ty = expr.ty;
    let arguments = vec![expr, Expr::integer(typmod.0), Expr::boolean(explicit)];
    Expr { typmod, ..Expr::call(typmod_function(), arguments, ty) }
}
