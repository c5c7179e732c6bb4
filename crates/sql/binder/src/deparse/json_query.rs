//! JSON_EXISTS, JSON_QUERY and JSON_VALUE.

use super::Printer;
use super::phrase::{Form, Phrase};
use crate::error::{malformed, required};
use crate::expression::json_query_name;
use crate::quote_identifier;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{JsonBehavior, JsonFuncExpr};
use pg_raw_parse::raw::JsonBehaviorType::*;
use pg_raw_parse::raw::JsonExprOp::{JSON_EXISTS_OP, JSON_QUERY_OP};
use pg_raw_parse::raw::{JsonQuotes, JsonWrapper};
use unlatch_types::{Result, Type, Typmod};

impl Printer<'_, '_> {
    pub(super) fn json_query(&mut self, call: &JsonFuncExpr) -> Result<Phrase> {
        let node = Node::JsonFuncExpr(call);
        let (ty, typmod) = self.type_of(node)?;
        let document = self.json_value(required(call.context_item())?)?;
        let path = match self.expression_as(call.pathspec(), Type::Jsonpath)? {
            Phrase { form: Form::Constant(bare), .. } => bare,
            computed => computed.text,
        };
        let mut text = format!("{}({document}, {path}", json_query_name(call).to_uppercase());
        for (at, node) in call.passing().iter().enumerate() {
            let Node::JsonArgument(argument) = node else { return Err(malformed()) };
            let (value, name) = (
                self.json_value(required(argument.val())?)?,
                required(argument.name())?,
            );
            text += &format!(
                "{} {value} AS {}",
                if at == 0 { " PASSING" } else { "," },
                quote_identifier(name)
            );
        }
        if call.op != JSON_EXISTS_OP {
            text += &self.returning_json(node, call.output())?;
        }
        if call.op == JSON_QUERY_OP {
            text += match call.wrapper {
                JsonWrapper::JSW_CONDITIONAL => " WITH CONDITIONAL WRAPPER",
                JsonWrapper::JSW_UNCONDITIONAL => " WITH UNCONDITIONAL WRAPPER",
                _ => " WITHOUT WRAPPER",
            };
            text += if call.quotes == JsonQuotes::JS_QUOTES_OMIT {
                " OMIT QUOTES"
            } else {
                " KEEP QUOTES"
            };
        }
        for (behavior, event) in [(call.on_empty(), "EMPTY"), (call.on_error(), "ERROR")] {
            if let Some(behavior) =
                behavior.filter(|it| !matches!(it.btype, JSON_BEHAVIOR_NULL | JSON_BEHAVIOR_FALSE))
            {
                text += &format!(" {} ON {event}", self.behavior(behavior, ty, typmod)?);
            }
        }
        self.phrase(node, text + ")", Form::Keyword)
    }

    fn behavior(&mut self, behavior: &JsonBehavior, ty: Type, typmod: Typmod) -> Result<String> {
        Ok(match behavior.btype {
            JSON_BEHAVIOR_DEFAULT => {
                // NULL and documents are converted only when they are needed.
                let mut value = self.expression(behavior.expr())?;
                if value.ty != Type::Jsonb && !matches!(value.form, Form::Untyped(None, _)) {
                    value = self.cast(value, ty.uncollated(), typmod)?;
                }
                return Ok(format!("DEFAULT {}", value.text));
            }
            JSON_BEHAVIOR_ERROR => "ERROR",
            JSON_BEHAVIOR_TRUE => "TRUE",
            JSON_BEHAVIOR_UNKNOWN => "UNKNOWN",
            JSON_BEHAVIOR_EMPTY_OBJECT => "EMPTY OBJECT",
            _ => "EMPTY ARRAY",
        }
        .to_owned())
    }
}
