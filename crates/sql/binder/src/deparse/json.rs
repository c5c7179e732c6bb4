//! The SQL standard's JSON constructors, and IS JSON.

use super::phrase::{Form, Phrase};
use super::query::Names;
use super::{Printer, STEP};
use crate::error::{malformed, required};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{
    JsonAggConstructor, JsonArrayQueryConstructor, JsonFormat, JsonIsPredicate, JsonKeyValue,
    JsonOutput, JsonValueExpr,
};
use pg_raw_parse::raw::{JsonEncoding, JsonFormatType};
use unlatch_types::{Result, SqlError, Type};

fn word(is_said: bool, words: &'static str) -> &'static str {
    if is_said { words } else { "" }
}

fn format_words(format: Option<&JsonFormat>) -> &'static str {
    match format.filter(|it| it.format_type != JsonFormatType::JS_FORMAT_DEFAULT) {
        None => "",
        Some(format) if format.encoding == JsonEncoding::JS_ENC_DEFAULT => " FORMAT JSON",
        Some(_) => " FORMAT JSON ENCODING UTF8",
    }
}

fn object_options(absent_on_null: bool, unique: bool) -> String {
    [word(absent_on_null, " ABSENT ON NULL"), word(unique, " WITH UNIQUE KEYS")].concat()
}

impl Printer<'_, '_> {
    pub(super) fn json_expression(&mut self, node: Node<'_>) -> Result<Phrase> {
        let text = match node {
            Node::JsonIsPredicate(test) => return self.is_json(test),
            Node::JsonArrayQueryConstructor(it) => return self.json_array_of_rows(node, it),
            Node::JsonObjectConstructor(it) => {
                let members = it.exprs().iter().map(|member| self.json_member(member));
                let members = members.collect::<Result<Vec<_>>>()?.join(", ");
                let options = object_options(it.absent_on_null, it.unique);
                format!(
                    "JSON_OBJECT({members}{options}{})",
                    self.returning_json(node, it.output())?
                )
            }
            Node::JsonArrayConstructor(it) => {
                let elements = it.exprs().iter().map(|element| self.json_value(element));
                let elements = elements.collect::<Result<Vec<_>>>()?.join(", ");
                let nulls = word(!it.absent_on_null, " NULL ON NULL");
                format!("JSON_ARRAY({elements}{nulls}{})", self.returning_json(node, it.output())?)
            }
            Node::JsonObjectAgg(it) => {
                let start = format!("JSON_OBJECTAGG({}", self.json_member(required(it.arg())?)?);
                let options = object_options(it.absent_on_null, it.unique);
                start + &self.json_aggregate(node, required(it.constructor())?, &options)?
            }
            Node::JsonArrayAgg(it) => {
                let start = format!("JSON_ARRAYAGG({}", self.json_value(required(it.arg())?)?);
                let nulls = word(!it.absent_on_null, " NULL ON NULL");
                start + &self.json_aggregate(node, required(it.constructor())?, nulls)?
            }
            Node::JsonParseExpr(it) => {
                let value = self.json_value(required(it.expr())?)?;
                format!("JSON({value}{})", word(it.unique_keys, " WITH UNIQUE KEYS"))
            }
            Node::JsonScalarExpr(it) => {
                let value = self.expression(it.expr())?;
                format!("JSON_SCALAR({})", self.resolved(value)?.text)
            }
            Node::JsonSerializeExpr(it) => {
                let value = self.json_value(required(it.expr())?)?;
                format!("JSON_SERIALIZE({value}{})", self.returning_json(node, it.output())?)
            }
            _ => return Err(SqlError::unsupported("printing an expression of this form")),
        };
        self.phrase(node, text, Form::Composed)
    }

    fn is_json(&mut self, test: &JsonIsPredicate) -> Result<Phrase> {
        let value = self.expression(test.expr()).and_then(|it| self.resolved(it))?;
        let kind = required(["", " OBJECT", " ARRAY", " SCALAR"].get(test.item_type as usize))?;
        Ok(self
            .test(&value, &format!("IS JSON{kind}{}", word(test.unique_keys, " WITH UNIQUE KEYS"))))
    }

    pub(super) fn json_value(&mut self, node: &JsonValueExpr) -> Result<String> {
        let value = self.expression(node.raw_expr()).and_then(|it| self.resolved(it))?;
        let is_json = matches!(value.ty, Type::Json | Type::Jsonb);
        Ok(value.text + word(!is_json, format_words(node.format())))
    }

    fn json_member(&mut self, member: &JsonKeyValue) -> Result<String> {
        let key = self.expression(member.key())?.text;
        Ok(format!("{key} : {}", self.json_value(required(member.value())?)?))
    }

    pub(super) fn returning_json(
        &self,
        node: Node<'_>,
        output: Option<&JsonOutput>,
    ) -> Result<String> {
        let (ty, typmod) = self.type_of(node)?;
        let format = output.and_then(|it| it.returning()).and_then(|it| it.format());
        let format = word(ty == Type::Jsonb, format_words(format));
        Ok(format!(" RETURNING {}{format}", self.type_name(ty, typmod)))
    }

    /// What follows the arguments.
    fn json_aggregate(
        &mut self,
        node: Node<'_>,
        call: &JsonAggConstructor,
        options: &str,
    ) -> Result<String> {
        let order = call.agg_order().iter().map(|item| item.try_into().map_err(|_| malformed()));
        let order = self.sort_list(order.collect::<Result<Vec<_>>>()?, &[])?.join(", ");
        let (words, returning) =
            (word(!order.is_empty(), " ORDER BY "), self.returning_json(node, call.output())?);
        let clauses = self.aggregate_clauses(call.agg_filter(), call.over())?;
        Ok(format!("{words}{order}{options}{returning}){clauses}"))
    }

    /// It is shown as the aggregate that it stands for.
    fn json_array_of_rows(
        &mut self,
        node: Node<'_>,
        it: &JsonArrayQueryConstructor,
    ) -> Result<Phrase> {
        let (format, returning) =
            (format_words(it.format()), self.returning_json(node, it.output())?);
        let text = self.in_level(|printer| {
            let rows = printer.claim_name("q")?;
            printer.indented(STEP, |printer| {
                let (opening, from) = (printer.opening(), printer.clause("FROM", 2));
                let query = printer.statement(it.query(), Names::Own)?;
                let call = format!("JSON_ARRAYAGG({rows}.a{format}{returning})");
                Ok(format!(
                    "({opening}SELECT {call} AS \"json_arrayagg\"{from}({query}) {rows}(a))"
                ))
            })
        })?;
        self.phrase(node, text, Form::Test { is_scalar_query: true })
    }
}
