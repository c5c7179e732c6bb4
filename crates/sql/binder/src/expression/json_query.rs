//! JSON_EXISTS, JSON_QUERY and JSON_VALUE.

use super::can_coerce;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{JsonBehavior, JsonFuncExpr};
use pg_raw_parse::raw::JsonBehaviorType::*;
use pg_raw_parse::raw::JsonExprOp::{JSON_EXISTS_OP, JSON_QUERY_OP, JSON_VALUE_OP};
use pg_raw_parse::raw::{JsonFormatType, JsonQuotes, JsonWrapper};
use unlatch_functions::CastContext;
use unlatch_search::{clause, standard_query};
use unlatch_types::{OwnedDatum, Result, SqlError, SqlState, Type, Typmod};

pub(crate) fn json_query_name(call: &JsonFuncExpr) -> &'static str {
    match call.op {
        JSON_EXISTS_OP => "json_exists",
        JSON_VALUE_OP => "json_value",
        _ => "json_query",
    }
}

impl Binder<'_> {
    pub(super) fn json_query(&mut self, call: &JsonFuncExpr) -> Result<Expr> {
        let (clauses, location) = (clauses(call)?, Location(call.location));
        let (ty, typmod) = self.json_returning(call.output())?.unwrap_or(match call.op {
            JSON_EXISTS_OP => (Type::Bool, Typmod::NONE),
            JSON_VALUE_OP => (Type::Text, Typmod::NONE),
            _ => (Type::Jsonb, Typmod::NONE),
        });
        refuse([(ty.is_pseudo(), "returning a pseudo-type from a SQL/JSON function")])?;
        let document = required(call.context_item())?;
        let document = match self.expression(document.raw_expr())? {
            literal if literal.ty == Type::Unknown => literal,
            value => self.formatted(value, document.format())?,
        };
        let document = self.cast_explicitly(document, Type::Jsonb, Typmod::NONE, location)?;
        let path = self.expression(call.pathspec())?;
        if !can_coerce(path.ty, Type::Jsonpath, CastContext::Explicit) {
            let message =
                format!("JSON path expression must be of type jsonpath, not of type {}", path.ty);
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(path.location));
        }
        let path = self.coerce(path, Type::Jsonpath)?;
        let is_immutable = ty.has_immutable_input() && ignores_time_zone(&path);
        let on_error = match call.on_error() {
            None if call.op == JSON_EXISTS_OP => Expr::boolean(false),
            stated => self.behavior(stated, ty, typmod)?,
        };
        let (variables, on_empty) =
            (self.passed(call)?, self.behavior(call.on_empty(), ty, typmod)?);
        let arguments = vec![
            document,
            path,
            variables,
            Expr::integer(clauses as i32),
            Expr::integer(typmod.0),
            on_empty,
            on_error,
        ];
        Ok(Expr { typmod, ..Expr::call(standard_query(is_immutable), arguments, ty) }
            .located(location))
    }

    /// The variables, as an object.
    fn passed(&mut self, call: &JsonFuncExpr) -> Result<Expr> {
        let mut members = Vec::new();
        for node in call.passing().iter() {
            let Node::JsonArgument(argument) = node else { return Err(malformed()) };
            let value = self.json_value(required(argument.val())?)?;
            refuse([(value.ty.is_temporal(), "PASSING a date or a time")])?;
            members.extend([Expr::text(required(argument.name())?), value]);
        }
        match members.is_empty() {
            true => Ok(Expr::constant(
                unlatch_types::json::Jsonb::EMPTY_OBJECT.to_datum().into(),
                Type::Jsonb,
            )),
            false => self.builtin_call("jsonb_build_object", members),
        }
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
            JSON_BEHAVIOR_TRUE | JSON_BEHAVIOR_FALSE => {
                Expr::boolean(behavior.btype == JSON_BEHAVIOR_TRUE)
            }
            JSON_BEHAVIOR_EMPTY_OBJECT => literal("{}"),
            JSON_BEHAVIOR_EMPTY | JSON_BEHAVIOR_EMPTY_ARRAY => {
                literal(if ty.element().is_some() { "{}" } else { "[]" })
            }
            JSON_BEHAVIOR_DEFAULT => self.expression(behavior.expr())?,
            _ => return Ok(Expr::null(ty)),
        };
        if value
            .find(|it| {
                !matches!(
                    it.kind,
                    ExprKind::Constant(_)
                        | ExprKind::Parameter(_)
                        | ExprKind::Call { .. }
                        | ExprKind::Coalesce(_)
                ) || it.is_set_call()
            })
            .is_some()
        {
            let message = "DEFAULT must be made of constants, operators and scalar functions";
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).at(value.location));
        }
        self.cast_explicitly(value, ty, typmod, Location::NONE)
    }
}

/// Whether it is sure to have no method that makes a date or a time.
fn ignores_time_zone(path: &Expr) -> bool {
    let ExprKind::Constant(stored @ OwnedDatum::Bytes(_)) = &path.kind else { return false };
    let text = Type::Jsonpath.to_text(stored.as_datum(), &unlatch_types::DefaultEnvironment);
    !text.contains(".date") && !text.contains(".time")
}

fn clauses(call: &JsonFuncExpr) -> Result<i64> {
    let name = json_query_name(call).to_uppercase();
    let suits = |kind| match kind {
        JSON_BEHAVIOR_ERROR => true,
        JSON_BEHAVIOR_TRUE | JSON_BEHAVIOR_FALSE | JSON_BEHAVIOR_UNKNOWN => {
            call.op == JSON_EXISTS_OP
        }
        JSON_BEHAVIOR_NULL | JSON_BEHAVIOR_DEFAULT => call.op != JSON_EXISTS_OP,
        _ => call.op == JSON_QUERY_OP,
    };
    if let Some(unsuited) =
        call.on_empty().into_iter().chain(call.on_error()).find(|it| !suits(it.btype))
    {
        return Err(syntax_error(format!("invalid ON EMPTY or ON ERROR behavior for {name}()"))
            .at(Location(unsuited.location)));
    }
    let format = call.output().and_then(|it| it.returning()?.format());
    if call.op == JSON_VALUE_OP
        && format.is_some_and(|it| it.format_type != JsonFormatType::JS_FORMAT_DEFAULT)
    {
        return Err(syntax_error("cannot specify FORMAT JSON in RETURNING clause of JSON_VALUE()"));
    }
    let fails = |behavior: Option<&JsonBehavior>| {
        behavior.is_some_and(|it| it.btype == JSON_BEHAVIOR_ERROR)
    };
    let all = [
        (call.op == JSON_EXISTS_OP, clause::EXISTS),
        (call.op == JSON_VALUE_OP, clause::VALUE),
        (call.wrapper == JsonWrapper::JSW_CONDITIONAL, clause::WRAPS_SEVERAL),
        (call.wrapper == JsonWrapper::JSW_UNCONDITIONAL, clause::WRAPS_ALWAYS),
        (call.quotes == JsonQuotes::JS_QUOTES_OMIT, clause::OMITS_QUOTES),
        (fails(call.on_empty()), clause::FAILS_ON_EMPTY),
        (fails(call.on_error()), clause::FAILS_ON_ERROR),
    ];
    match all.into_iter().filter(|it| it.0).map(|it| it.1).sum() {
        both if both & clause::OMITS_QUOTES != 0
            && both & (clause::WRAPS_SEVERAL | clause::WRAPS_ALWAYS) != 0 =>
        {
            Err(syntax_error(
                "SQL/JSON QUOTES behavior must not be specified when WITH WRAPPER is used",
            ))
        }
        clauses => Ok(clauses),
    }
}
