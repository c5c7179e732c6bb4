//! JSON_EXISTS, JSON_QUERY, JSON_VALUE and JSON_TABLE.

use super::constant::quoted;
use super::phrase::{Form, Phrase};
use super::{Printer, SMALL_STEP};
use crate::error::{malformed, required};
use crate::expression::{json_query_name, resolve_type};
use crate::quote_identifier;
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{
    JsonBehavior, JsonFuncExpr, JsonTable, JsonTableColumn, JsonTablePathSpec,
};
use pg_raw_parse::raw::JsonBehaviorType::*;
use pg_raw_parse::raw::JsonExprOp::{JSON_EXISTS_OP, JSON_QUERY_OP};
use pg_raw_parse::raw::JsonTableColumnType::*;
use pg_raw_parse::raw::{JsonQuotes, JsonWrapper};
use unlatch_types::{Category, Result, SqlError, Type, Typmod};

fn query_options(wrapper: JsonWrapper::Type, quotes: JsonQuotes::Type) -> String {
    let wrapper = match wrapper {
        JsonWrapper::JSW_CONDITIONAL => "WITH CONDITIONAL",
        JsonWrapper::JSW_UNCONDITIONAL => "WITH UNCONDITIONAL",
        _ => "WITHOUT",
    };
    let quotes = if quotes == JsonQuotes::JS_QUOTES_OMIT { "OMIT" } else { "KEEP" };
    format!(" {wrapper} WRAPPER {quotes} QUOTES")
}

impl Printer<'_, '_> {
    pub(super) fn json_query(&mut self, call: &JsonFuncExpr) -> Result<Phrase> {
        let node = Node::JsonFuncExpr(call);
        let document = self.json_value(required(call.context_item())?)?;
        let path = self.json_path(call.pathspec())?;
        let mut text = format!("{}({document}, {path}", json_query_name(call).to_uppercase());
        if !call.passing().is_empty() {
            text += &format!(" PASSING {}", self.passing(call.passing())?.join(", "));
        }
        if call.op != JSON_EXISTS_OP {
            text += &self.returning_json(node, call.output())?;
        }
        if call.op == JSON_QUERY_OP {
            text += &query_options(call.wrapper, call.quotes);
        }
        text += &self.behaviors([call.on_empty(), call.on_error()], self.type_of(node)?)?;
        self.phrase(node, text + ")", Form::Keyword)
    }

    fn json_path(&mut self, node: Node<'_>) -> Result<String> {
        Ok(match self.expression_as(node, Type::Jsonpath)? {
            Phrase { form: Form::Constant(bare), .. } => bare,
            computed => computed.text,
        })
    }

    fn passing(&mut self, arguments: &NodeList) -> Result<Vec<String>> {
        let text = |argument| {
            let Node::JsonArgument(argument) = argument else { return Err(malformed()) };
            let value = self.json_value(required(argument.val())?)?;
            Ok(format!("{value} AS {}", quote_identifier(required(argument.name())?)))
        };
        arguments.iter().map(text).collect()
    }

    /// ON EMPTY and ON ERROR, where they are not the usual ones.
    fn behaviors(
        &mut self,
        stated: [Option<&JsonBehavior>; 2],
        (ty, typmod): (Type, Typmod),
    ) -> Result<String> {
        let mut text = String::new();
        for (behavior, event) in stated.into_iter().zip(["EMPTY", "ERROR"]) {
            let Some(behavior) = behavior else { continue };
            let words = match behavior.btype {
                JSON_BEHAVIOR_NULL | JSON_BEHAVIOR_FALSE => continue,
                JSON_BEHAVIOR_DEFAULT => {
                    // NULL and documents are converted only when they are needed.
                    let mut value = self.expression(behavior.expr())?;
                    if value.ty != Type::Jsonb && !matches!(value.form, Form::Untyped(None, _)) {
                        value = self.cast(value, ty.uncollated(), typmod)?;
                    }
                    &format!("DEFAULT {}", value.text)
                }
                JSON_BEHAVIOR_ERROR => "ERROR",
                JSON_BEHAVIOR_TRUE => "TRUE",
                JSON_BEHAVIOR_UNKNOWN => "UNKNOWN",
                JSON_BEHAVIOR_EMPTY_OBJECT => "EMPTY OBJECT",
                _ => "EMPTY ARRAY",
            };
            text += &format!(" {words} ON {event}");
        }
        Ok(text)
    }

    pub(super) fn json_table(&mut self, table: &JsonTable) -> Result<String> {
        let inside = self.indented(SMALL_STEP, |printer| {
            let (line, mut unnamed) = (printer.line(0, 0), 0);
            let document = printer.json_value(required(table.context_item())?)?;
            let path = printer.named_path(required(table.pathspec())?, &mut unnamed)?;
            let mut text = format!("{line}{document}, {path}");
            if !table.passing().is_empty() {
                let arguments = printer.indented(SMALL_STEP, |it| it.passing(table.passing()))?;
                text += &format!(" {line}PASSING {}", printer.one_a_line(&arguments));
            }
            text += &printer.json_columns(table.columns().iter().collect(), &mut unnamed)?;
            let fails = table.on_error().is_some_and(|it| it.btype == JSON_BEHAVIOR_ERROR);
            Ok::<_, SqlError>(text + if fails { " ERROR ON ERROR" } else { "" })
        })?;
        Ok(format!("JSON_TABLE({inside}{})", self.line(0, 0)))
    }

    fn one_a_line(&self, items: &[String]) -> String {
        let line = self.line(SMALL_STEP, 0);
        items.iter().map(|item| format!("{line}{item}")).collect::<Vec<_>>().join(", ")
    }

    /// `unnamed` counts the paths that have been given a name.
    fn named_path(&mut self, path: &JsonTablePathSpec, unnamed: &mut usize) -> Result<String> {
        let name =
            path.name().map_or_else(|| format!("json_table_path_{unnamed}"), quote_identifier);
        *unnamed += usize::from(path.name().is_none());
        Ok(format!("{} AS {name}", self.json_path(path.string())?))
    }

    /// The nested ones come last.
    fn json_columns(
        &mut self,
        mut columns: Vec<&JsonTableColumn>,
        unnamed: &mut usize,
    ) -> Result<String> {
        SqlError::check_stack()?;
        columns.sort_by_key(|column| column.coltype == JTC_NESTED);
        let texts = self.indented(SMALL_STEP, |printer| {
            columns.iter().map(|it| printer.json_column(it, unnamed)).collect::<Result<Vec<_>>>()
        })?;
        let line = self.line(0, 0);
        Ok(format!(" {line}COLUMNS ({}{line})", self.one_a_line(&texts)))
    }

    fn json_column(&mut self, column: &JsonTableColumn, unnamed: &mut usize) -> Result<String> {
        if column.coltype == JTC_NESTED {
            let path = self.named_path(required(column.pathspec())?, unnamed)?;
            let inner = column.columns().iter().map(|it| it.try_into().map_err(|_| malformed()));
            let inner = self.json_columns(inner.collect::<Result<_>>()?, unnamed)?;
            return Ok(format!("NESTED PATH {path}{inner}"));
        }
        let name = required(column.name())?;
        let Some(type_name) = column.type_name() else {
            return Ok(format!("{} FOR ORDINALITY", quote_identifier(name)));
        };
        let (ty, typmod) = resolve_type(self.binder, type_name)?;
        let is_query = column.coltype != JTC_EXISTS
            && (column.coltype == JTC_FORMATTED
                || matches!(ty.base(), Type::Json | Type::Jsonb | Type::Array(_))
                || ty.is_composite()
                || column.quotes != JsonQuotes::JS_QUOTES_UNSPEC
                || column.wrapper != JsonWrapper::JSW_UNSPEC);
        let kind = match column.coltype {
            JTC_EXISTS => " EXISTS",
            _ if is_query && ty.category() == Category::String => " FORMAT JSON",
            _ => "",
        };
        let path = match column.pathspec() {
            Some(path) => self.json_path(path.string())?,
            None => quoted(&format!("$.\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))),
        };
        let options =
            if is_query { query_options(column.wrapper, column.quotes) } else { String::new() };
        let behaviors = self.behaviors([column.on_empty(), column.on_error()], (ty, typmod))?;
        let (name, ty) = (quote_identifier(name), self.type_name(ty, typmod));
        Ok(format!("{name} {ty}{kind} PATH {path}{options}{behaviors}"))
    }
}
