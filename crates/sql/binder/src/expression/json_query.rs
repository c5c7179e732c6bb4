//! JSON_EXISTS, JSON_QUERY and JSON_VALUE, which are also what the columns of JSON_TABLE ask.

use super::can_coerce;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::query::own_columns;
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{JsonBehavior, JsonFuncExpr, JsonValueExpr};
use pg_raw_parse::raw::JsonBehaviorType::*;
use pg_raw_parse::raw::JsonExprOp::{self, JSON_EXISTS_OP, JSON_QUERY_OP, JSON_VALUE_OP};
use pg_raw_parse::raw::{JsonFormatType, JsonQuotes, JsonWrapper};
use unlatch_functions::CastContext;
use unlatch_search::{clause, standard_query};
use unlatch_types::json::Jsonb;
use unlatch_types::{DefaultEnvironment, OwnedDatum, Result, SqlError, SqlState, Type, Typmod};

pub(crate) fn json_query_name(call: &JsonFuncExpr) -> &'static str {
    match call.op {
        JSON_EXISTS_OP => "json_exists",
        JSON_VALUE_OP => "json_value",
        _ => "json_query",
    }
}

/// What is asked of a document, besides the path.
pub(crate) struct JsonQuestion<'n> {
    pub op: JsonExprOp::Type,
    pub wrapper: JsonWrapper::Type,
    pub quotes: JsonQuotes::Type,
    pub on_empty: Option<&'n JsonBehavior>,
    pub on_error: Option<&'n JsonBehavior>,
    pub ty: Type,
    pub typmod: Typmod,
}

impl Binder<'_> {
    pub(super) fn json_query(&mut self, call: &JsonFuncExpr) -> Result<Expr> {
        let &JsonFuncExpr { op, wrapper, quotes, .. } = call;
        let format = call.output().and_then(|it| it.returning()?.format());
        if op == JSON_VALUE_OP
            && format.is_some_and(|it| it.format_type != JsonFormatType::JS_FORMAT_DEFAULT)
        {
            return Err(syntax_error(
                "cannot specify FORMAT JSON in RETURNING clause of JSON_VALUE()",
            ));
        }
        let (ty, typmod) = self.json_returning(call.output())?.unwrap_or(match op {
            JSON_EXISTS_OP => (Type::Bool, Typmod::NONE),
            JSON_VALUE_OP => (Type::Text, Typmod::NONE),
            _ => (Type::Jsonb, Typmod::NONE),
        });
        let mut arguments = self.json_subject(required(call.context_item())?, call.passing())?;
        let path = self.path_operand(call.pathspec())?;
        let function = standard_query(ty.has_immutable_input() && ignores_time_zone(&path));
        let (on_empty, on_error) = (call.on_empty(), call.on_error());
        arguments.extend(self.json_question(
            path,
            &JsonQuestion { op, wrapper, quotes, on_empty, on_error, ty, typmod },
        )?);
        Ok(Expr { typmod, ..Expr::call(function, arguments, ty) }.located(Location(call.location)))
    }

    /// The document, and an object of the variables.
    pub(crate) fn json_subject(
        &mut self,
        document: &JsonValueExpr,
        passing: &NodeList,
    ) -> Result<Vec<Expr>> {
        let document = match self.expression(document.raw_expr())? {
            literal if literal.ty == Type::Unknown => literal,
            value => self.formatted(value, document.format())?,
        };
        let mut members = Vec::new();
        for node in passing.iter() {
            let Node::JsonArgument(argument) = node else { return Err(malformed()) };
            let value = self.json_value(required(argument.val())?)?;
            refuse([(value.ty.is_temporal(), "PASSING a date or a time")])?;
            members.extend([Expr::text(required(argument.name())?), value]);
        }
        let variables = match members.is_empty() {
            true => Expr::constant(Jsonb::EMPTY_OBJECT.to_datum().into(), Type::Jsonb),
            false => self.builtin_call("jsonb_build_object", members)?,
        };
        Ok(vec![
            self.cast_explicitly(document, Type::Jsonb, Typmod::NONE, Location::NONE)?,
            variables,
        ])
    }

    pub(crate) fn path_operand(&mut self, node: Node<'_>) -> Result<Expr> {
        let path = self.expression(node)?;
        if !can_coerce(path.ty, Type::Jsonpath, CastContext::Explicit) {
            let message =
                format!("JSON path expression must be of type jsonpath, not of type {}", path.ty);
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(path.location));
        }
        self.coerce(path, Type::Jsonpath)
    }

    /// Its arguments, as [`standard_query`] takes them.
    pub(crate) fn json_question(
        &mut self,
        path: Expr,
        question: &JsonQuestion<'_>,
    ) -> Result<[Expr; 5]> {
        let &JsonQuestion { op, on_empty, on_error, ty, typmod, .. } = question;
        refuse([(ty.is_pseudo(), "returning a pseudo-type from a SQL/JSON function")])?;
        let clauses = Expr::integer(question.clauses()?);
        let on_error = match on_error {
            None if op == JSON_EXISTS_OP => self.convert(truth(false, ty), ty, typmod, false)?,
            stated => self.behavior(stated, ty, typmod)?,
        };
        Ok([path, clauses, Expr::integer(typmod.0), self.behavior(on_empty, ty, typmod)?, on_error])
    }

    /// The value ON EMPTY or ON ERROR.
    fn behavior(
        &mut self,
        behavior: Option<&JsonBehavior>,
        ty: Type,
        typmod: Typmod,
    ) -> Result<Expr> {
        let Some(behavior) = behavior else { return Ok(Expr::null(ty)) };
        let literal = |text| Expr::constant(OwnedDatum::text(text), Type::Unknown);
        let value = match behavior.btype {
            JSON_BEHAVIOR_TRUE => truth(true, ty),
            JSON_BEHAVIOR_FALSE => truth(false, ty),
            JSON_BEHAVIOR_EMPTY_OBJECT => literal("{}"),
            JSON_BEHAVIOR_EMPTY | JSON_BEHAVIOR_EMPTY_ARRAY => {
                literal(if ty.element().is_some() { "{}" } else { "[]" })
            }
            JSON_BEHAVIOR_DEFAULT => self.expression(behavior.expr())?,
            _ => return Ok(Expr::null(ty)),
        };
        let is_query = matches!(behavior.expr(), Node::SubLink(_));
        if is_query || !own_columns(&value).is_empty() || value.find(Expr::is_set_call).is_some() {
            let message = "DEFAULT must be made of constants, operators and scalar functions";
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(value.location));
        }
        match can_coerce(value.ty, ty, CastContext::Assignment) {
            true => self.convert(value, ty, typmod, false),
            false => self.cast_explicitly(value, ty, typmod, Location::NONE),
        }
    }
}

/// As a literal of the type that an EXISTS column has.
fn truth(value: bool, ty: Type) -> Expr {
    let texts = if ty.base() == Type::Int4 { ["0", "1"] } else { ["false", "true"] };
    Expr::constant(OwnedDatum::text(texts[usize::from(value)]), Type::Unknown)
}

/// Whether it is sure to have no method that makes a date or a time.
fn ignores_time_zone(path: &Expr) -> bool {
    let ExprKind::Constant(stored @ OwnedDatum::Bytes(_)) = &path.kind else { return false };
    let text = Type::Jsonpath.to_text(stored.as_datum(), &DefaultEnvironment);
    !text.contains(".date") && !text.contains(".time")
}

impl JsonQuestion<'_> {
    fn clauses(&self) -> Result<i32> {
        let suits = |kind| match kind {
            JSON_BEHAVIOR_ERROR => true,
            JSON_BEHAVIOR_TRUE | JSON_BEHAVIOR_FALSE | JSON_BEHAVIOR_UNKNOWN => {
                self.op == JSON_EXISTS_OP
            }
            JSON_BEHAVIOR_NULL | JSON_BEHAVIOR_DEFAULT => self.op != JSON_EXISTS_OP,
            _ => self.op == JSON_QUERY_OP,
        };
        if let Some(unsuited) =
            self.on_empty.into_iter().chain(self.on_error).find(|it| !suits(it.btype))
        {
            return Err(syntax_error("invalid ON EMPTY or ON ERROR behavior")
                .at(Location(unsuited.location)));
        }
        let omits_quotes = self.quotes == JsonQuotes::JS_QUOTES_OMIT;
        if omits_quotes
            && matches!(self.wrapper, JsonWrapper::JSW_CONDITIONAL | JsonWrapper::JSW_UNCONDITIONAL)
        {
            return Err(syntax_error(
                "SQL/JSON QUOTES behavior must not be specified when WITH WRAPPER is used",
            ));
        }
        let fails = |behavior: Option<&JsonBehavior>| {
            behavior.is_some_and(|it| it.btype == JSON_BEHAVIOR_ERROR)
        };
        let all = [
            (self.op == JSON_EXISTS_OP, clause::EXISTS),
            (self.op == JSON_VALUE_OP, clause::VALUE),
            (self.wrapper == JsonWrapper::JSW_CONDITIONAL, clause::WRAPS_SEVERAL),
            (self.wrapper == JsonWrapper::JSW_UNCONDITIONAL, clause::WRAPS_ALWAYS),
            (omits_quotes, clause::OMITS_QUOTES),
            (fails(self.on_empty), clause::FAILS_ON_EMPTY),
            (fails(self.on_error), clause::FAILS_ON_ERROR),
        ];
        Ok(all.into_iter().filter(|it| it.0).map(|it| it.1).sum())
    }
}
