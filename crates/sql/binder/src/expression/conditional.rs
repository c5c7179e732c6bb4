//! CASE and COALESCE.

use crate::binder::Binder;
use crate::error::{At, malformed};
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CaseExpr, CoalesceExpr};
use unlatch_types::{Result, SqlError, SqlState, Type};

impl Binder<'_> {
    pub(super) fn case(&mut self, case: &CaseExpr) -> Result<Expr> {
        let (mut branches, mut otherwise) = self.without_sets("CASE", |binder| {
            let branches = binder.branches(case)?;
            match case.defresult() {
                Node::None => Ok((branches, Expr::null(Type::Unknown))),
                node => Ok((branches, binder.expression(node)?)),
            }
        })?;
        // ELSE comes first: it has the most say in the type.
        let results = [&mut otherwise].into_iter().chain(branches.iter_mut().map(|(_, then)| then));
        let (ty, typmod) = self.unify(results.collect(), "CASE")?;
        let kind = ExprKind::Case { branches, otherwise: otherwise.into() };
        Ok(Expr { kind, ty, typmod, location: Location(case.location) })
    }

    fn branches(&mut self, case: &CaseExpr) -> Result<Vec<(Expr, Expr)>> {
        let mut operand = match case.arg() {
            Node::None => None,
            node => Some(self.expression(node)?),
        };
        if let Some(operand) = &mut operand {
            self.resolve_unknown(operand)?;
        }
        let branch = |node| {
            let Node::CaseWhen(branch) = node else { return Err(malformed()) };
            let mut when = self.expression(branch.expr())?;
            if let Some(operand) = &operand {
                let operands = vec![self.repeat_stable(operand, "CASE")?, when];
                when = self.operator(&["="], operands).at(Location(branch.location))?;
            }
            let when = self.coerce_argument(when, Type::Bool, "CASE/WHEN")?;
            Ok((when, self.expression(branch.result())?))
        };
        case.args().iter().map(branch).collect()
    }

    pub(super) fn coalesce(&mut self, node: &CoalesceExpr) -> Result<Expr> {
        let mut values = self.without_sets("COALESCE", |binder| binder.expressions(node.args()))?;
        let (ty, typmod) = self.unify(values.iter_mut().collect(), "COALESCE")?;
        Ok(Expr { kind: ExprKind::Coalesce(values), ty, typmod, location: Location(node.location) })
    }

    /// A set-returning function would run even in a branch that is not taken.
    fn without_sets<T>(
        &mut self,
        construct: &str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let had_set = self.scope().set_call.is_some();
        let bound = bind(self)?;
        if !had_set && self.scope().set_call.is_some() {
            let message = format!("set-returning functions are not allowed in {construct}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        Ok(bound)
    }
}
