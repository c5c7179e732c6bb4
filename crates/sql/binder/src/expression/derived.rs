//! Conversions that involve arrays, rows, domains or collations.

use super::coercion::{cast, relabel};
use crate::binder::Binder;
use crate::{Expr, ExprKind};
use unlatch_functions::Construct;
use unlatch_types::{Kind, Result, Shape, SqlError, Type, Typmod};

impl Expr {
    /// What stands for this value in the body of [`apply`](Self::apply).
    pub(super) fn subject(&self) -> Self {
        Self { typmod: self.typmod, ..Self::new(ExprKind::Subject, self.ty) }
    }

    pub(super) fn apply(self, body: Expr) -> Self {
        let (ty, typmod) = (body.ty, body.typmod);
        let kind = ExprKind::Apply { value: self.into(), body: body.into(), per_element: false };
        Self { typmod, ..Self::compound(kind, ty) }
    }

    /// The array of `body` for each element of this one.
    pub(super) fn apply_to_elements(self, body: Expr) -> Self {
        let ty = body.ty.array_or_self();
        Self::compound(
            ExprKind::Apply { value: self.into(), body: body.into(), per_element: true },
            ty,
        )
    }
}

impl Binder<'_> {
    /// Converts a typed value to another type.
    pub(super) fn convert_typed(&mut self, expr: Expr, to: Type, explicit: bool) -> Result<Expr> {
        SqlError::check_stack()?;
        let from = expr.ty;
        Ok(match (from, to, to.kind()) {
            _ if from.uncollated() == to.uncollated() => {
                Expr { typmod: expr.typmod, ..relabel(expr, to) }
            }
            (.., Some(&Kind::Collated { base, .. })) => {
                relabel(self.convert(expr, base, Typmod::NONE, explicit)?, to)
            }
            (.., Some(Kind::Domain(domain))) => {
                let value = self.convert(expr, domain.base, domain.typmod, explicit)?;
                self.enter_domain(value, to)?
            }
            _ if from.base() != from => {
                let (base, typmod) = from.base_with_typmod(expr.typmod);
                self.convert(Expr { typmod, ..relabel(expr, base) }, to, Typmod::NONE, explicit)?
            }
            _ if let Some(cast) = self.environment.catalog().user_cast(from, to).cloned() => {
                self.user_cast(&cast, expr, explicit)?
            }
            (Type::Int2Vector | Type::OidVector, Type::Array(_), _) => {
                self.convert(relabel(expr, from.vector_as_array()), to, Typmod::NONE, explicit)?
            }
            (Type::Array(from), Type::Array(to), _) => {
                let subject = Expr::new(ExprKind::Subject, from.get());
                expr.apply_to_elements(self.convert(subject, to.get(), Typmod::NONE, explicit)?)
            }
            _ if self.is_row_of_descendant(from, to) => self.row_of_ancestor(expr, to)?,
            (Type::Record, ..) if to.is_composite() => {
                self.record_to_composite(expr, to, explicit)?
            }
            (_, Type::Record, _) if let Some(shape) = Shape::named(from) => Expr {
                typmod: shape.into_anonymous().typmod(),
                ..Expr::construct(Construct::Anonymous, vec![expr], to)
            },
            _ => self.constrained(cast(expr, to)?)?,
        })
    }
}
