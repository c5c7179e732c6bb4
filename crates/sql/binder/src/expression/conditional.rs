//! CASE, COALESCE, GREATEST and LEAST.

use super::aggregate::misplaced_set;
use super::local::Locals;
use crate::binder::Binder;
use crate::error::{At, malformed};
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CaseExpr, CoalesceExpr, MinMaxExpr};
use pg_raw_parse::raw::MinMaxOp;
use unlatch_functions::Construct;
use unlatch_types::{Result, Type};

impl Binder<'_> {
    pub(super) fn case(&mut self, case: &CaseExpr) -> Result<Expr> {
        let mut locals = Locals::default();
        let mut branches = self.branches(case, &mut locals)?;
        let mut otherwise = match case.defresult() {
            Node::None => Expr::null(Type::Unknown),
            node => self.expression(node)?,
        };
        // ELSE comes first: it has the most say in the type.
        let results = [&mut otherwise].into_iter().chain(branches.iter_mut().map(|(_, then)| then));
        let (ty, typmod) = self.unify(results.collect(), "CASE")?;
        let kind = ExprKind::Case { branches, otherwise: otherwise.into() };
        self.without_sets(
            "CASE",
            locals.around(Expr { kind, ty, typmod, location: Location(case.location) }),
        )
    }

    fn branches(&mut self, case: &CaseExpr, locals: &mut Locals) -> Result<Vec<(Expr, Expr)>> {
        let mut operand = match case.arg() {
            Node::None => None,
            node => Some(self.expression(node)?),
        };
        if let Some(operand) = &mut operand {
            self.resolve_unknown(operand)?;
            locals.share(operand);
        }
        let branch = |node| {
            let Node::CaseWhen(branch) = node else { return Err(malformed()) };
            let mut when = self.expression(branch.expr())?;
            if let Some(operand) = &operand {
                let operands = vec![self.repeat(operand)?, when];
                when = self.operator(&["="], operands).at(Location(branch.location))?;
            }
            let when = self.coerce_argument(when, Type::Bool, "CASE/WHEN")?;
            Ok((when, self.expression(branch.result())?))
        };
        case.args().iter().map(branch).collect()
    }

    pub(super) fn coalesce(&mut self, node: &CoalesceExpr) -> Result<Expr> {
        let mut values = self.expressions(node.args())?;
        let (ty, typmod) = self.unify(values.iter_mut().collect(), "COALESCE")?;
        self.without_sets(
            "COALESCE",
            Expr {
                kind: ExprKind::Coalesce(values),
                ty,
                typmod,
                location: Location(node.location),
            },
        )
    }

    pub(super) fn extreme(&mut self, node: &MinMaxExpr) -> Result<Expr> {
        let (construct, name) = match node.op {
            MinMaxOp::IS_GREATEST => (Construct::Greatest, "GREATEST"),
            _ => (Construct::Least, "LEAST"),
        };
        let mut values = self.expressions(node.args())?;
        let (ty, typmod) = self.unify(values.iter_mut().collect(), name)?;
        values.iter_mut().try_for_each(|value| self.make_comparable(value, "an ordering"))?;
        Ok(Expr { typmod, ..Expr::construct(construct, values, ty) }
            .located(Location(node.location)))
    }

    /// A set-returning function would run even in a branch that is not taken.
    fn without_sets(&mut self, construct: &str, expr: Expr) -> Result<Expr> {
        match self.scope().has_set_call.then(|| expr.find(Expr::is_set_call)).flatten() {
            Some(call) => Err(misplaced_set(
                format!("set-returning functions are not allowed in {construct}"),
                call,
            )),
            None => Ok(expr),
        }
    }
}
