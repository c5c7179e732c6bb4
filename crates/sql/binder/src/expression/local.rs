//! Volatile operands that a rewrite mentions more than once, and that must be evaluated once.

use super::row::written_row;
use crate::{Expr, ExprKind};

/// The values of one [`ExprKind::Let`].
#[derive(Default)]
pub(super) struct Locals(Vec<Expr>);

impl Locals {
    /// Makes an operand safe to copy. A row that is written out stays so.
    pub fn share(&mut self, operand: &mut Expr) {
        if written_row(operand).is_some() {
            operand.operands_mut().into_iter().for_each(|field| self.share(field));
        } else if operand.is_volatile() || operand.find(is_local).is_some() {
            let local = Expr { kind: ExprKind::Local(self.0.len()), ..*operand };
            self.0.push(std::mem::replace(operand, local));
        }
    }

    /// Binds the values for the rewrite that uses them.
    pub fn around(self, body: Expr) -> Expr {
        if self.0.is_empty() {
            return body;
        }
        let (ty, typmod, location) = (body.ty, body.typmod, body.location);
        Expr { kind: ExprKind::Let { values: self.0, body: body.into() }, ty, typmod, location }
    }
}

/// One of an outer rewrite, which the body of this one could not name.
fn is_local(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Local(_))
}
