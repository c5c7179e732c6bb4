//! Constructors for bound expressions.

use crate::{Expr, ExprKind, Location};
use unlatch_functions::{Construct, Function};
use unlatch_types::{OwnedDatum, Type, Typmod};

impl Expr {
    pub(crate) fn constant(value: OwnedDatum, ty: Type) -> Self {
        Self::new(ExprKind::Constant(value), ty)
    }

    pub(crate) fn null(ty: Type) -> Self {
        Self::constant(OwnedDatum::Null, ty)
    }

    pub(crate) fn boolean(value: bool) -> Self {
        Self::constant(OwnedDatum::Bool(value), Type::Bool)
    }

    pub(crate) fn integer(value: i32) -> Self {
        Self::constant(OwnedDatum::Int(value.into()), Type::Int4)
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::constant(OwnedDatum::text(text), Type::Text)
    }

    pub(crate) fn construct(construct: Construct, arguments: Vec<Expr>, ty: Type) -> Self {
        Self::call(construct.function(), arguments, ty)
    }

    pub(crate) fn column(depth: usize, index: usize, ty: Type, typmod: Typmod) -> Self {
        Self { typmod, ..Self::new(ExprKind::Column { depth, index }, ty) }
    }

    pub fn call(function: &'static Function, arguments: Vec<Expr>, ty: Type) -> Self {
        let typmod = Self::result_typmod(function, &arguments);
        Self { typmod, ..Self::compound(ExprKind::Call { function, arguments }, ty) }
    }

    /// The fields of a `record` come from the function, or pass through it from its arguments.
    pub(crate) fn result_typmod(function: &Function, arguments: &[Expr]) -> Typmod {
        let holds_records = |ty: Type| ty == Type::Record || ty == Type::Record.array_or_self();
        if !holds_records(function.result) || !function.declared().result.is_polymorphic() {
            return function.result_typmod();
        }
        let mut typmods = arguments.iter().filter(|it| holds_records(it.ty)).map(|it| it.typmod);
        typmods.next().filter(|&first| typmods.all(|other| other == first)).unwrap_or_default()
    }

    pub(crate) fn and(operands: Vec<Expr>) -> Self {
        Self::compound(ExprKind::And(operands), Type::Bool)
    }

    pub(crate) fn or(operands: Vec<Expr>) -> Self {
        Self::compound(ExprKind::Or(operands), Type::Bool)
    }

    pub(crate) fn negated_if(self, negated: bool) -> Self {
        if negated { Self::compound(ExprKind::Not(self.into()), Type::Bool) } else { self }
    }

    pub fn null_test(self) -> Self {
        Self::compound(ExprKind::IsNull(self.into()), Type::Bool)
    }

    /// This value, or the other if this one is null.
    pub(crate) fn or_else(self, other: Expr) -> Self {
        let ty = self.ty;
        Self::compound(ExprKind::Coalesce(vec![self, other]), ty)
    }

    /// Starts where its first operand does.
    pub(crate) fn compound(kind: ExprKind, ty: Type) -> Self {
        let expr = Self::new(kind, ty);
        let first = expr.operands().first().map_or(Location::NONE, |first| first.location);
        expr.located(first)
    }

    /// Extends the expression leftwards to a token of its own, such as an operator.
    pub(crate) fn located(mut self, location: Location) -> Self {
        if location.0 >= 0 && (self.location.0 < 0 || location.0 < self.location.0) {
            self.location = location;
        }
        self
    }
}
