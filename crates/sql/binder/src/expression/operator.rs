//! Operators, and the constructs that are rewritten into them.

use super::coercion::{can_coerce, common_type};
use super::local::Locals;
use super::overload::{NoChoice, choose_operator};
use super::row::{pair_up, written_row};
use crate::binder::Binder;
use crate::error::{At, malformed, required};
use crate::names::identifiers;
use crate::query::own_columns;
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::A_Expr;
use pg_raw_parse::raw::A_Expr_Kind::*;
use unlatch_functions::{CastContext, Function};
use unlatch_types::{Result, SqlError, SqlState, Type};

impl Binder<'_> {
    pub(super) fn operation(&mut self, node: &A_Expr) -> Result<Expr> {
        let location = Location(node.location);
        let expr = match node.kind {
            AEXPR_OP | AEXPR_LIKE | AEXPR_ILIKE | AEXPR_SIMILAR => self.written_operator(node),
            AEXPR_DISTINCT => self.distinct_from(node),
            AEXPR_NOT_DISTINCT => self.distinct_from(node).map(|test| test.negated_if(true)),
            AEXPR_NULLIF => self.null_if(node),
            AEXPR_IN => self.in_list(node),
            AEXPR_OP_ANY | AEXPR_OP_ALL => self.over_array(node, node.kind == AEXPR_OP_ALL),
            _ => self.between(node),
        };
        expr.map(|expr| expr.located(location)).at(location)
    }

    fn written_operator(&mut self, node: &A_Expr) -> Result<Expr> {
        if let (row @ Node::RowExpr(_), Node::SubLink(link)) = (node.lexpr(), node.rexpr())
            && link.sub_link_type == pg_raw_parse::raw::SubLinkType::EXPR_SUBLINK
        {
            return self.quantified(row, &identifiers(node.name())?, link);
        }
        let mut operands = Vec::with_capacity(2);
        if !matches!(node.lexpr(), Node::None) {
            operands.push(self.expression(node.lexpr())?);
        }
        operands.push(self.expression(node.rexpr())?);
        self.operator(&identifiers(node.name())?, operands)
    }

    pub(crate) fn operator(&mut self, name: &[&str], operands: Vec<Expr>) -> Result<Expr> {
        if let [left, right] = &operands[..]
            && let (Some(left), Some(right)) = (written_row(left), written_row(right))
        {
            let (mut pairs, mut locals) = (pair_up(left, right)?, Locals::default());
            pairs.iter_mut().flatten().for_each(|field| locals.share(field));
            return Ok(locals.around(self.nested(|binder| binder.compare_pairs(name, pairs))?));
        }
        self.call_operator(name, operands)
    }

    fn call_operator(&mut self, name: &[&str], operands: Vec<Expr>) -> Result<Expr> {
        let given: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
        let function = self.find_operator(name, &given)?;
        self.plain_call(function, operands, Default::default())
    }

    pub(super) fn find_operator(
        &mut self,
        name: &[&str],
        given: &[Type],
    ) -> Result<&'static Function> {
        let candidates = self.with_members(name, |it| it.operators_called(name, given.len()))?;
        let function = choose_operator(&candidates, given, Some(self.environment.catalog()))
            .map_err(|problem| no_operator(problem, &name.join("."), given))?;
        self.pin_operator(name, function)?;
        self.check_execute(function)?;
        self.depend_on_member(function).map(|()| function)
    }

    /// Binds `left = right`, and returns it with copies of its converted operands.
    fn equality(&mut self, mut operands: [Expr; 2], locals: &mut Locals) -> Result<[Expr; 3]> {
        operands.iter_mut().for_each(|operand| locals.share(operand));
        let equal = self.call_operator(&["="], operands.into())?;
        let [left, right] = equal.operands()[..] else { return Err(malformed()) };
        Ok([self.repeat(left)?, self.repeat(right)?, equal])
    }

    fn distinct_from(&mut self, node: &A_Expr) -> Result<Expr> {
        let is_null = |node| matches!(node, Node::A_Const(constant) if constant.isnull);
        for (one, other) in [(node.lexpr(), node.rexpr()), (node.rexpr(), node.lexpr())] {
            if is_null(one) {
                return Ok(self.expression(other)?.null_test().negated_if(true));
            }
        }
        let operands = [self.expression(node.lexpr())?, self.expression(node.rexpr())?];
        let (Some(left), Some(right)) = (written_row(&operands[0]), written_row(&operands[1]))
        else {
            return self.differs(operands);
        };
        let tests = pair_up(left, right)?.into_iter().map(|pair| self.differs(pair));
        Ok(Expr::or(tests.collect::<Result<_>>()?))
    }

    fn differs(&mut self, operands: [Expr; 2]) -> Result<Expr> {
        let mut locals = Locals::default();
        let [left, right, equal] = self.equality(operands, &mut locals)?;
        let both_null = Expr::and(vec![left.null_test(), right.null_test()]);
        Ok(locals.around(equal.or_else(both_null).negated_if(true)))
    }

    fn null_if(&mut self, node: &A_Expr) -> Result<Expr> {
        let operands = [self.expression(node.lexpr())?, self.expression(node.rexpr())?];
        let mut locals = Locals::default();
        let [left, _, equal] = self.equality(operands, &mut locals)?;
        let (ty, typmod) = (left.ty, left.typmod);
        let case =
            ExprKind::Case { branches: vec![(equal, Expr::null(ty))], otherwise: left.into() };
        Ok(locals.around(Expr { typmod, ..Expr::compound(case, ty) }))
    }

    fn in_list(&mut self, node: &A_Expr) -> Result<Expr> {
        let name = identifiers(node.name())?;
        let mut value = self.expression(node.lexpr())?;
        let items = self.expressions(required(node.rexpr().as_node_list())?)?;
        let shared = shared_item_type(&value, &items);
        if let (Type::Unknown, Some(ty)) = (value.ty, shared) {
            value = self.coerce(value, ty)?;
        }
        let (mut tests, mut locals) = (Vec::with_capacity(items.len()), Locals::default());
        locals.share(&mut value);
        for item in items {
            let item = match shared {
                Some(ty) if own_columns(&item).is_empty() => self.coerce(item, ty)?,
                _ => item,
            };
            let value = self.repeat(&value)?;
            tests.push(self.operator(&name, vec![value, item])?);
        }
        Ok(locals.around(match tests.len() {
            1 => required(tests.pop())?,
            _ if name == ["<>"] => Expr::and(tests),
            _ => Expr::or(tests),
        }))
    }

    /// PostgreSQL too evaluates the operands of BETWEEN more than once.
    fn between(&mut self, node: &A_Expr) -> Result<Expr> {
        let value = self.expression(node.lexpr())?;
        let bounds = self.expressions(required(node.rexpr().as_node_list())?)?;
        let [low, high] = &bounds[..] else { return Err(malformed()) };
        let negated = matches!(node.kind, AEXPR_NOT_BETWEEN | AEXPR_NOT_BETWEEN_SYM);
        let mut range = |low: &Expr, high: &Expr| {
            let mut compare = |symbol, bound| {
                let operands = vec![self.repeat(&value)?, self.repeat(bound)?];
                self.operator(&[symbol], operands)
            };
            Ok::<_, SqlError>(match negated {
                false => Expr::and(vec![compare(">=", low)?, compare("<=", high)?]),
                true => Expr::or(vec![compare("<", low)?, compare(">", high)?]),
            })
        };
        match node.kind {
            AEXPR_BETWEEN_SYM => Ok(Expr::or(vec![range(low, high)?, range(high, low)?])),
            AEXPR_NOT_BETWEEN_SYM => Ok(Expr::and(vec![range(low, high)?, range(high, low)?])),
            _ => range(low, high),
        }
    }
}

/// Two or more items of an IN list that use no column take one type, if they can.
fn shared_item_type(value: &Expr, items: &[Expr]) -> Option<Type> {
    let fixed = items.iter().filter(|item| own_columns(item).is_empty());
    fixed.clone().nth(1)?;
    let mut all = [value].into_iter().chain(fixed);
    let ty = common_type(all.clone()).ok()?;
    all.all(|each| can_coerce(each.ty, ty, CastContext::Implicit)).then_some(ty)
}

pub(super) fn no_operator(problem: NoChoice, name: &str, given: &[Type]) -> SqlError {
    let (signature, types, casts) = match given {
        [left, right] => (format!("{left} {name} {right}"), "types", "explicit type casts"),
        _ => (format!("{name} {}", given[0]), "type", "an explicit type cast"),
    };
    match problem {
        NoChoice::Unusable(error) => error,
        NoChoice::Undefined => {
            let message = format!("operator does not exist: {signature}");
            SqlError::new(SqlState::UNDEFINED_FUNCTION, message).with_hint(format!(
                "No operator matches the given name and argument {types}. \
                 You might need to add {casts}."
            ))
        }
        NoChoice::Ambiguous => {
            let message = format!("operator is not unique: {signature}");
            SqlError::new(SqlState::AMBIGUOUS_FUNCTION, message).with_hint(
                "Could not choose a best candidate operator. \
                 You might need to add explicit type casts.",
            )
        }
    }
}
