//! Binding expressions.

mod aggregate;
mod array;
mod build;
mod call;
mod coercion;
mod collation;
mod conditional;
mod derived;
mod domain;
mod extension;
mod indirection;
mod json;
mod json_query;
mod json_subscript;
mod local;
mod operator;
mod overload;
mod polymorphism;
mod quantified;
mod routine;
mod row;
mod type_name;
mod window;

pub(crate) use coercion::{can_coerce, common_of};
pub use collation::check_collatable;
pub(crate) use collation::{collate, collation_named};
pub use domain::{breaks_constraint, store_domain_check};
pub(crate) use json::json_column_name;
pub(crate) use json_query::{JsonQuestion, json_query_name};
pub(crate) use overload::parameter_type;
pub(crate) use overload::{Notation, choose_function};
pub(crate) use polymorphism::Substitution;
pub(crate) use routine::{callee_of, variadic_element};
pub use routine::{can_convert, dropped_function, function_of, output_names};
pub use type_name::parse_type;
pub(crate) use type_name::resolve_set_type;
pub(crate) use type_name::{resolve_type, type_named};
pub(crate) use window::{NamedWindow, range_function};

use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::names::identifiers;
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{A_Const, BoolExpr, BooleanTest, NullTest, SelectStmt, SubLink};
use pg_raw_parse::raw::{BoolExprType, BoolTestType, NullTestType, SubLinkType};
use pg_raw_parse::{ConstValue, Node};
use unlatch_types::{Bump, DefaultEnvironment, OwnedDatum, Result, SqlError, SqlState, Type};

impl Binder<'_> {
    pub(crate) fn expression(&mut self, node: Node<'_>) -> Result<Expr> {
        let expr = self.nested(|binder| match node {
            Node::A_Const(constant) => literal(constant).at(Location(constant.location)),
            Node::ParamRef(used) => binder.parameter(used.number, Location(used.location)),
            Node::ColumnRef(column) if let Some(value) = &binder.domain_value => {
                binder.domain_column(value, column)
            }
            Node::ColumnRef(column) => binder.column(column),
            Node::TypeCast(cast) => binder.type_cast(cast),
            Node::A_Expr(operation) => binder.operation(operation),
            Node::FuncCall(call) if binder.is_part_assignment(call) => binder.part_assignment(call),
            Node::FuncCall(call) => binder.function_call(call),
            Node::GroupingFunc(call) => binder.grouping_function(call),
            Node::SQLValueFunction(keyword) => binder.keyword_function(keyword),
            Node::BoolExpr(connective) => binder.connective(connective),
            Node::NullTest(test) => binder.null_test(test),
            Node::BooleanTest(test) => binder.boolean_test(test),
            Node::CaseExpr(case) => binder.case(case),
            Node::CoalesceExpr(coalesce) => binder.coalesce(coalesce),
            Node::MinMaxExpr(extreme) => binder.extreme(extreme),
            Node::CurrentOfExpr(current) => binder.current_of(current),
            Node::A_ArrayExpr(array) => binder.array(array, None),
            Node::A_Indirection(path) => binder.indirection(path),
            Node::RowExpr(row) => binder.row(row),
            Node::MergeSupportFunc(call) => binder.merge_action(Location(call.location)),
            Node::CollateClause(clause) => binder.collate_clause(clause),
            Node::SubLink(link) => binder.subquery(link).at(Location(link.location)),
            Node::JsonFuncExpr(call) => binder.json_query(call),
            Node::JsonIsPredicate(test) => binder.is_json(test),
            _ if json_column_name(node).is_some() => binder.json_constructor(node),
            _ => Err(not_an_expression(node)),
        })?;
        self.note_type(node, &expr);
        Ok(expr)
    }

    pub(crate) fn expressions(&mut self, nodes: &NodeList) -> Result<Vec<Expr>> {
        nodes.iter().map(|node| self.expression(node)).collect()
    }

    /// An expression that `construct` needs to be boolean.
    pub(crate) fn condition(&mut self, node: Node<'_>, construct: &str) -> Result<Expr> {
        let expr = self.expression(node)?;
        self.coerce_argument(expr, Type::Bool, construct)
    }

    fn connective(&mut self, connective: &BoolExpr) -> Result<Expr> {
        let mut operands = |construct| -> Result<Vec<Expr>> {
            connective.args().iter().map(|node| self.condition(node, construct)).collect()
        };
        let expr = match connective.boolop {
            BoolExprType::AND_EXPR => Expr::and(operands("AND")?),
            BoolExprType::OR_EXPR => Expr::or(operands("OR")?),
            _ => required(operands("NOT")?.pop())?.negated_if(true),
        };
        Ok(expr.located(Location(connective.location)))
    }

    fn null_test(&mut self, test: &NullTest) -> Result<Expr> {
        Ok(self
            .expression(test.arg())?
            .sql_null_test(test.nulltesttype == NullTestType::IS_NOT_NULL))
    }

    fn boolean_test(&mut self, test: &BooleanTest) -> Result<Expr> {
        let (construct, sought, negated) = match test.booltesttype {
            BoolTestType::IS_TRUE => ("IS TRUE", Some(true), false),
            BoolTestType::IS_NOT_TRUE => ("IS NOT TRUE", Some(true), true),
            BoolTestType::IS_FALSE => ("IS FALSE", Some(false), false),
            BoolTestType::IS_NOT_FALSE => ("IS NOT FALSE", Some(false), true),
            BoolTestType::IS_UNKNOWN => ("IS UNKNOWN", None, false),
            _ => ("IS NOT UNKNOWN", None, true),
        };
        let operand = self.condition(test.arg(), construct)?;
        let holds = match sought {
            Some(value) => operand.negated_if(!value).or_else(Expr::boolean(false)),
            None => operand.null_test(),
        };
        Ok(holds.negated_if(negated))
    }

    fn sublink_query(&mut self, link: &SubLink) -> Result<Box<crate::Select>> {
        let query = self.sublink_syntax(link.subselect())?;
        self.select(query)
    }

    fn sublink_syntax<'n>(&mut self, node: Node<'n>) -> Result<&'n SelectStmt> {
        if let Some(place) = self.scope().clause.without_subqueries() {
            let message = format!("cannot use subquery in {place}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let Node::SelectStmt(query) = node else { return Err(malformed()) };
        Ok(query)
    }

    fn subquery(&mut self, link: &SubLink) -> Result<Expr> {
        let expr = match link.sub_link_type {
            SubLinkType::EXISTS_SUBLINK => {
                Expr::new(ExprKind::Exists(self.sublink_query(link)?), Type::Bool)
            }
            SubLinkType::EXPR_SUBLINK => {
                let query = self.sublink_query(link)?;
                let [column] = &query.output.columns[..] else {
                    return Err(syntax_error("subquery must return only one column"));
                };
                let (ty, typmod) = (column.ty, column.typmod);
                Expr { typmod, ..Expr::new(ExprKind::Subquery(query), ty) }
            }
            SubLinkType::ARRAY_SUBLINK => self.array_of_rows(link)?,
            _ => self.quantified(link.testexpr(), &identifiers(link.oper_name())?, link)?,
        };
        Ok(expr.located(Location(link.location)))
    }
}

pub(crate) fn literal(constant: &A_Const) -> Result<Expr> {
    let expr = match constant.val() {
        None => Expr::null(Type::Unknown),
        Some(ConstValue::Boolean(value)) => Expr::boolean(value),
        Some(ConstValue::Integer(value)) => Expr::integer(value),
        Some(ConstValue::Float(digits)) => number(digits)?,
        Some(ConstValue::String(text)) => Expr::constant(OwnedDatum::text(text), Type::Unknown),
        Some(ConstValue::BitString(text)) => Expr::constant(
            Type::Bit.parse_text(text, &DefaultEnvironment, &Bump::new())?.into(),
            Type::Bit,
        ),
        Some(_) => return Err(crate::error::malformed()),
    };
    Ok(expr.located(Location(constant.location)))
}

/// A number has the narrowest of three types that holds it.
fn number(digits: &str) -> Result<Expr> {
    let arena = Bump::new();
    let read = |ty: Type| {
        let value = ty.parse_text(digits, &DefaultEnvironment, &arena)?;
        Ok(Expr::constant(value.into(), ty))
    };
    read(Type::Int4).or_else(|_: SqlError| read(Type::Int8)).or_else(|_| read(Type::Numeric))
}

#[cold]
fn not_an_expression(node: Node<'_>) -> SqlError {
    SqlError::unsupported(match node {
        Node::SetToDefault(default) => {
            let error = syntax_error("DEFAULT is not allowed in this context");
            return error.at(Location(default.location));
        }

        Node::MultiAssignRef(_) => "assignment to a list of columns",
        Node::XmlExpr(_) | Node::XmlSerialize(_) => "XML",
        _ => "an SQL/JSON expression",
    })
}
