//! `ARRAY[...]`, and ANY and ALL over an array.

use crate::binder::Binder;
use crate::error::{At, required};
use crate::names::identifiers;
use crate::{Expr, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{A_ArrayExpr, A_Expr};
use unlatch_functions::{Construct, Volatility, all_operators};
use unlatch_types::{Result, SqlError, SqlState, Type, Typmod};

impl Binder<'_> {
    /// `target` is the array type that a cast around it names: the elements are cast instead.
    pub(super) fn array(
        &mut self,
        node: &A_ArrayExpr,
        target: Option<(Type, Typmod)>,
    ) -> Result<Expr> {
        let location = Location(node.location);
        let item = |node| match node {
            Node::A_ArrayExpr(inner) => self.nested(|binder| binder.array(inner, target)),
            _ => self.expression(node),
        };
        let mut items = node.elements().iter().map(item).collect::<Result<Vec<_>>>()?;
        let is_stack = items.iter().any(|item| matches!(item.ty, Type::Array(_)));
        let (ty, typmod) = match target {
            Some((ty, typmod)) => {
                let each = if is_stack { ty } else { required(ty.element())? };
                let cast = |item| self.cast_explicitly(item, each, typmod, Location::NONE);
                items = items.into_iter().map(cast).collect::<Result<_>>().at(location)?;
                (ty, typmod)
            }
            None if items.is_empty() => {
                let error = SqlError::new(
                    SqlState::INDETERMINATE_DATATYPE,
                    "cannot determine type of empty array",
                );
                let hint = "Explicitly cast to the desired type, for example ARRAY[]::integer[].";
                return Err(error.with_hint(hint).at(location));
            }
            None => {
                let (each, typmod) = self.unify(items.iter_mut().collect(), "ARRAY")?;
                (if is_stack { each } else { each.array().at(location)? }, typmod)
            }
        };
        let construct = if is_stack { Construct::Stack } else { Construct::Array };
        Ok(Expr { typmod, ..Expr::construct(construct, items, ty) }.located(location))
    }

    /// `value operator ANY (array)`, or ALL.
    pub(super) fn over_array(&mut self, node: &A_Expr, is_all: bool) -> Result<Expr> {
        let (value, array) = (self.expression(node.lexpr())?, self.expression(node.rexpr())?);
        self.over_elements(&identifiers(node.name())?, value, array, is_all)
    }

    pub(crate) fn over_elements(
        &mut self,
        name: &[&str],
        value: Expr,
        array: Expr,
        is_all: bool,
    ) -> Result<Expr> {
        let misuse = |need| {
            SqlError::new(
                SqlState::WRONG_OBJECT_TYPE,
                format!("op ANY/ALL (array) requires {need}"),
            )
        };
        let element = array.ty.element().or((array.ty == Type::Unknown).then_some(Type::Unknown));
        let given = [value.ty, element.ok_or_else(|| misuse("array on right side"))?];

        let mut operator = self.find_operator(name, &given)?;
        if operator.routine.is_some() {
            let operands = given.map(Expr::null).into();
            operator = self.routine_call(operator, operands, Default::default(), Location::NONE)?.0;
        }
        if operator.result != Type::Bool {
            return Err(misuse("operator to yield boolean"));
        }
        let listed = all_operators(operator.name).position(|each| each == operator.declared());
        let position =
            operator.routine.map(|it| -i64::from(it.oid.0)).or(listed.map(|it| it as i64));
        let position =
            position.ok_or_else(|| SqlError::unsupported("ANY or ALL with this operator"))?;
        let arguments = vec![
            self.coerce(value, operator.arguments[0])?,
            self.coerce(array, operator.arguments[1].array()?)?,
            Expr::boolean(is_all),
            Expr::text(operator.name),
            Expr::constant(unlatch_types::OwnedDatum::Int(position), Type::Int8),
        ];
        let construct = match operator.volatility {
            Volatility::Immutable => Construct::Quantified,
            _ => Construct::StableQuantified,
        };
        Ok(Expr::construct(construct, arguments, Type::Bool))
    }
}
