//! From bound expressions to executable ones, folding what is constant on the way.
//!
//! As in PostgreSQL, an error in a constant is raised even if no row would have reached it, but
//! not if another constant rules its branch out. So an operand is lowered only once it is known to
//! be reachable. Calls on parameters are folded at each execution instead, which makes a statement
//! fail alike whether its values are literals or parameters.

use crate::columns::OuterColumn;
use crate::{Apply, Call, Expr, Let, Planner, RowExprs, SubqueryKind};
use unlatch_binder::{self as bound, ExprKind};
use unlatch_functions::{self as functions, Body, Function, Volatility, Widening};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SqlError, Type};

/// Until its `Let` is lowered, a local is a column that counts down from here.
const LAST_COLUMN: usize = usize::MAX;

impl Planner<'_> {
    pub(crate) fn lower(&mut self, expr: &bound::Expr) -> Result<Expr> {
        SqlError::check_stack()?;
        Ok(match &expr.kind {
            ExprKind::Constant(value) => Expr::Constant(value.clone()),
            ExprKind::Parameter(number) => {
                self.values.get(*number).cloned().map_or(Expr::Parameter(*number), Expr::Constant)
            }
            ExprKind::Column { depth, index } => {
                self.column(OuterColumn { level: self.level - depth, index: *index })
            }
            ExprKind::Call { function, arguments } => self.call(function, arguments, expr.ty)?,
            ExprKind::And(operands) => self.junction(operands, false, Expr::And)?,
            ExprKind::Or(operands) => self.junction(operands, true, Expr::Or)?,
            ExprKind::Not(operand) => match self.lower(operand)? {
                Expr::Constant(OwnedDatum::Bool(value)) => Expr::boolean(!value),
                operand => Expr::Not(Box::new(operand)),
            },
            ExprKind::IsNull(operand) => match self.lower(operand)? {
                Expr::Constant(value) => Expr::boolean(value.as_datum().is_null()),
                operand => Expr::IsNull(Box::new(operand)),
            },
            ExprKind::Case { branches, otherwise } => {
                self.in_sequence(|planner| planner.case(branches, otherwise))?
            }
            ExprKind::Coalesce(operands) => {
                self.in_sequence(|planner| planner.coalesce(operands))?
            }
            ExprKind::Apply { value, body, per_element } => Expr::Apply(Box::new(Apply {
                value: self.lower(value)?,
                body: self.lower(body)?,
                per_element: per_element.then_some((value.ty, body.ty)),
            })),
            ExprKind::Let { values, body } => self.with_locals(values, body)?,
            ExprKind::Local(number) => Expr::Column(LAST_COLUMN - number),
            ExprKind::Window(_) => return Err(SqlError::internal("a window call has no node")),
            ExprKind::Subject => Expr::Column(0),
            ExprKind::Subquery(query) => self.subquery(query, SubqueryKind::Scalar)?,
            ExprKind::Exists(query) => self.subquery(query, SubqueryKind::Exists)?,
            ExprKind::Quantified(test) => self.quantified(test)?,
        })
    }

    pub(crate) fn lower_all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e bound::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.lower(expr)).collect()
    }

    /// The conditions that a row must all meet.
    pub(crate) fn conditions(&mut self, filter: Option<&bound::Expr>) -> Result<Vec<Expr>> {
        self.conjunction(filter)
    }

    /// Likewise, for the AND of several.
    pub(crate) fn conjunction<'e>(
        &mut self,
        operands: impl IntoIterator<Item = &'e bound::Expr>,
    ) -> Result<Vec<Expr>> {
        let mut unsplit = vec![self.junction(operands, false, Expr::And)?];
        let mut conditions = Vec::new();
        while let Some(condition) = unsplit.pop() {
            match condition {
                Expr::And(operands) => unsplit.extend(operands.into_iter().rev()),
                Expr::Constant(OwnedDatum::Bool(true)) => {}
                Expr::Or(alternatives) => conditions.extend(factor(alternatives)),
                other => conditions.push(other),
            }
        }
        Ok(conditions)
    }

    fn with_locals(&mut self, values: &[bound::Expr], body: &bound::Expr) -> Result<Expr> {
        let locals = self.lower_all(values)?;
        let RowExprs { columns, values: mut body } = RowExprs::new(vec![self.lower(body)?]);
        let input =
            |column| locals.get(LAST_COLUMN - column).cloned().unwrap_or(Expr::Column(column));
        let inputs = columns.into_iter().map(input).collect();
        Ok(Expr::Let(Box::new(Let { inputs, body: body.remove(0) })))
    }

    fn call(
        &mut self,
        function: &'static Function,
        arguments: &[bound::Expr],
        result_type: Type,
    ) -> Result<Expr> {
        if let Some(Widening { operand, widen, comparison }) = function.widening() {
            let (mut arguments, wider) = (arguments.to_vec(), comparison.arguments[0]);
            arguments[operand] = bound::Expr::call(widen, vec![arguments[operand].clone()], wider);
            return self.call(comparison, &arguments, result_type);
        }
        let Body::Scalar(body) = function.body else {
            return Err(SqlError::unsupported("a set-returning function in this place"));
        };
        if let Some(body) = bound::inline(self.host.environment(), function, arguments) {
            return self.lower(&body);
        }
        let argument_types = arguments.iter().map(|argument| argument.ty).collect();
        let arguments = self.lower_all(arguments)?;
        let is_null = |argument: &Expr| matches!(argument, Expr::Constant(OwnedDatum::Null));
        if function.strict && arguments.iter().any(is_null) {
            return Ok(Expr::NULL);
        }
        let call = Call { function, body, arguments, argument_types, result_type };
        if function.volatility == Volatility::Immutable {
            if let Some(value) = self.fold(&call)? {
                return Ok(Expr::Constant(value));
            }
            let is_known = |expr: &Expr| matches!(expr, Expr::Constant(_) | Expr::Parameter(_));
            if !self.is_conditional && call.arguments.iter().all(is_known) {
                self.derived.push(Expr::Call(Box::new(call)));
                return Ok(Expr::Parameter(self.parameters + self.derived.len() - 1));
            }
        }
        Ok(Expr::Call(Box::new(call)))
    }

    fn fold(&mut self, call: &Call) -> Result<Option<OwnedDatum>> {
        let constants = call.arguments.iter().map(|argument| match argument {
            Expr::Constant(value) => Some(value.as_datum()),
            _ => None,
        });
        let Some(arguments) = constants.collect::<Option<Vec<Datum>>>() else { return Ok(None) };
        let arena = Bump::new();
        let mut site = functions::Call {
            context: self.host,
            arena: &arena,
            argument_types: &call.argument_types,
            result_type: call.result_type,
        };
        Ok(Some(call.body.call(&mut site, &arguments)?.into()))
    }

    /// Lowers operands of which each may decide that the later ones are not evaluated.
    fn in_sequence(&mut self, lower: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let was_conditional = self.is_conditional;
        let lowered = lower(self);
        self.is_conditional = was_conditional;
        lowered
    }

    /// Lowers one such deciding operand.
    fn decider(&mut self, operand: &bound::Expr) -> Result<Expr> {
        let lowered = self.lower(operand)?;
        self.is_conditional |= match &lowered {
            Expr::Constant(_) => false,
            Expr::And(_) | Expr::Or(_) | Expr::Not(_) | Expr::Case(_) | Expr::Coalesce(_) => true,
            other => !other.reads_input(),
        };
        Ok(lowered)
    }

    /// AND or OR, whose result is `decisive` as soon as an operand is.
    fn junction<'e>(
        &mut self,
        operands: impl IntoIterator<Item = &'e bound::Expr>,
        decisive: bool,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Result<Expr> {
        self.in_sequence(|planner| {
            let mut kept = Vec::new();
            for operand in operands {
                match planner.decider(operand)? {
                    Expr::Constant(OwnedDatum::Bool(value)) if value == decisive => {
                        return Ok(Expr::boolean(decisive));
                    }
                    Expr::Constant(OwnedDatum::Bool(_)) => {}
                    other => kept.push(other),
                }
            }
            Ok(join_unless_single(kept, Expr::boolean(!decisive), join))
        })
    }

    fn case(
        &mut self,
        branches: &[(bound::Expr, bound::Expr)],
        otherwise: &bound::Expr,
    ) -> Result<Expr> {
        let (mut kept, mut last) = (Vec::new(), otherwise);
        for (when, then) in branches {
            match self.decider(when)? {
                Expr::Constant(OwnedDatum::Bool(true)) => {
                    last = then;
                    break;
                }
                Expr::Constant(_) => {}
                when => kept.push((when, self.lower(then)?)),
            }
        }
        let last = self.lower(last)?;
        if kept.is_empty() {
            return Ok(last);
        }
        kept.push((Expr::boolean(true), last));
        Ok(Expr::Case(kept))
    }

    fn coalesce(&mut self, operands: &[bound::Expr]) -> Result<Expr> {
        let mut kept = Vec::new();
        for operand in operands {
            match self.decider(operand)? {
                Expr::Constant(OwnedDatum::Null) => {}
                last @ Expr::Constant(_) => {
                    kept.push(last);
                    break;
                }
                other => kept.push(other),
            }
        }
        Ok(join_unless_single(kept, Expr::NULL, Expr::Coalesce))
    }
}

fn join_unless_single(mut operands: Vec<Expr>, none: Expr, join: fn(Vec<Expr>) -> Expr) -> Expr {
    if operands.len() > 1 { join(operands) } else { operands.pop().unwrap_or(none) }
}

/// Takes out of an OR the conditions that all its alternatives have, where a join can use them.
fn factor(alternatives: Vec<Expr>) -> Vec<Expr> {
    const MAX_CONJUNCTS: usize = 32;
    let has = |all: &[Expr], one: &Expr| all.iter().any(|other| other.is_same(one));
    let first = alternatives.first().map_or(&[][..], Expr::conjuncts).iter().take(MAX_CONJUNCTS);
    let shared = first.filter(|one| alternatives.iter().all(|it| has(it.conjuncts(), one)));
    let mut shared: Vec<Expr> = shared.cloned().collect();
    if shared.is_empty() {
        return vec![Expr::Or(alternatives)];
    }
    let rest = alternatives.iter().map(|alternative| {
        let own = alternative.conjuncts().iter().filter(|one| !has(&shared, one));
        join_unless_single(own.cloned().collect(), Expr::boolean(true), Expr::And)
    });
    let rest = Expr::Or(rest.collect());
    shared.push(rest);
    shared
}
