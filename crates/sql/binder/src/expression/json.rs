//! The SQL standard's JSON constructors, and IS JSON.

use super::aggregate::Modifiers;
use super::resolve_type;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required};
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{
    JsonAggConstructor, JsonFormat, JsonIsPredicate, JsonKeyValue, JsonOutput, JsonValueExpr,
};
use pg_raw_parse::raw::{JsonEncoding, JsonFormatType};
use unlatch_functions::Construct;
use unlatch_types::{Category, Result, SqlError, SqlState, Type, Typmod};

/// The name of the column that such an expression gives.
pub(crate) fn json_column_name(node: Node<'_>) -> Option<&'static str> {
    Some(match node {
        Node::JsonObjectConstructor(_) => "json_object",
        Node::JsonArrayConstructor(_) | Node::JsonArrayQueryConstructor(_) => "json_array",
        Node::JsonObjectAgg(_) => "json_objectagg",
        Node::JsonArrayAgg(_) => "json_arrayagg",
        Node::JsonParseExpr(_) => "json",
        Node::JsonScalarExpr(_) => "json_scalar",
        Node::JsonFuncExpr(call) => super::json_query_name(call),
        Node::JsonSerializeExpr(_) => "json_serialize",
        _ => return None,
    })
}

/// What RETURNING asks for.
type Returning = Option<(Type, Typmod)>;

impl Binder<'_> {
    pub(super) fn json_constructor(&mut self, node: Node<'_>) -> Result<Expr> {
        match node {
            Node::JsonObjectConstructor(it) => {
                let mut arguments =
                    vec![Expr::boolean(it.absent_on_null), Expr::boolean(it.unique)];
                for member in it.exprs() {
                    arguments.extend(self.json_member(member)?);
                }
                self.json_of(Construct::JsonObject, arguments, it.output())
            }
            Node::JsonArrayConstructor(it) => {
                let mut arguments = vec![Expr::boolean(it.absent_on_null)];
                for element in it.exprs() {
                    arguments.push(self.json_value(element)?);
                }
                self.json_of(Construct::JsonArray, arguments, it.output())
            }
            Node::JsonArrayQueryConstructor(it) => {
                let returning = self.json_returning(it.output())?;
                let array = self.aggregate_of_rows(it.query(), |binder, column| {
                    let element = vec![binder.formatted(column, it.format())?];
                    binder.builtin_call(
                        &format!("{}_agg_strict", built_type(returning, &element)),
                        element,
                    )
                })?;
                self.returned_json(array, returning)
            }
            Node::JsonObjectAgg(it) => {
                let (member, unique) = (
                    self.json_member(required(it.arg())?)?,
                    if it.unique { "_unique" } else { "" },
                );
                self.json_aggregate(
                    &format!("object_agg{unique}"),
                    it.absent_on_null,
                    member.into(),
                    required(it.constructor())?,
                )
            }
            Node::JsonArrayAgg(it) => {
                let element = vec![self.json_value(required(it.arg())?)?];
                self.json_aggregate("agg", it.absent_on_null, element, required(it.constructor())?)
            }
            Node::JsonParseExpr(it) => {
                let value = self.json_value(required(it.expr())?)?;
                let json = self.parsed_json(value)?;
                Ok(if it.unique_keys {
                    Expr::construct(Construct::UniqueJson, vec![json], Type::Json)
                } else {
                    json
                })
            }
            Node::JsonScalarExpr(it) => {
                let mut value = self.expression(it.expr())?;
                self.resolve_unknown(&mut value)?;
                self.builtin_call("to_json", vec![value])
            }
            Node::JsonSerializeExpr(it) => {
                let value = self.json_value(required(it.expr())?)?;
                let (ty, typmod) =
                    self.json_returning(it.output())?.unwrap_or((Type::Text, Typmod::NONE));
                if !is_text_or_bytes(ty) {
                    return Err(mismatch(format!(
                        "cannot use type {ty} in RETURNING clause of JSON_SERIALIZE()"
                    )));
                }
                let json = self.parsed_json(value)?;
                self.returned_json(json, Some((ty, typmod)))
            }
            _ => Err(malformed()),
        }
    }

    pub(super) fn is_json(&mut self, test: &JsonIsPredicate) -> Result<Expr> {
        let value = self.expression(test.expr())?;
        let value = self.decoded(value)?;
        if !is_text_or_bytes(value.ty) && !matches!(value.ty.base(), Type::Json | Type::Jsonb) {
            return Err(mismatch(format!("cannot use type {} in IS JSON predicate", value.ty)));
        }
        let kind = required(["value", "object", "array", "scalar"].get(test.item_type as usize))?;
        Ok(Expr::construct(
            Construct::IsJson,
            vec![value, Expr::text(kind), Expr::boolean(test.unique_keys)],
            Type::Bool,
        ))
    }

    fn json_of(
        &mut self,
        construct: Construct,
        arguments: Vec<Expr>,
        output: Option<&JsonOutput>,
    ) -> Result<Expr> {
        let returning = self.json_returning(output)?;
        let ty = built_type(returning, &arguments);
        self.returned_json(Expr::construct(construct, arguments, ty), returning)
    }

    fn json_aggregate(
        &mut self,
        name: &str,
        skips_nulls: bool,
        arguments: Vec<Expr>,
        node: &JsonAggConstructor,
    ) -> Result<Expr> {
        let returning = self.json_returning(node.output())?;
        let name = format!(
            "{}_{name}{}",
            built_type(returning, &arguments),
            if skips_nulls { "_strict" } else { "" }
        );
        let ExprKind::Call { function, arguments } = self.builtin_call(&name, arguments)?.kind
        else {
            return Err(malformed());
        };
        let order = node.agg_order().iter().map(|item| item.try_into().map_err(|_| malformed()));
        let modifiers = Modifiers {
            filter: node.agg_filter(),
            order: order.collect::<Result<_>>()?,
            is_distinct: false,
            is_within_group: false,
        };
        let value = match node.over() {
            Some(over) => self.window_call(&modifiers, over, function, arguments),
            None => self.aggregate(&modifiers, function, arguments),
        };
        self.returned_json(value.at(Location(node.location))?, returning)
    }

    fn json_member(&mut self, member: &JsonKeyValue) -> Result<[Expr; 2]> {
        let mut key = self.expression(member.key())?;
        self.resolve_unknown(&mut key)?;
        Ok([key, self.json_value(required(member.value())?)?])
    }

    pub(super) fn json_value(&mut self, node: &JsonValueExpr) -> Result<Expr> {
        let mut value = self.expression(node.raw_expr())?;
        self.resolve_unknown(&mut value)?;
        self.formatted(value, node.format())
    }

    /// With FORMAT JSON, a string is a document's text rather than a JSON string.
    pub(super) fn formatted(&mut self, value: Expr, format: Option<&JsonFormat>) -> Result<Expr> {
        let Some(format) = format.filter(|it| it.format_type != JsonFormatType::JS_FORMAT_DEFAULT)
        else {
            return Ok(value);
        };
        if format.encoding != JsonEncoding::JS_ENC_DEFAULT && value.ty.base() != Type::Bytea {
            return Err(mismatch(
                "JSON ENCODING clause is only allowed for bytea input type".into(),
            ));
        }
        check_encoding(format)?;
        if value.ty.base() == Type::Jsonb { Ok(value) } else { self.parsed_json(value) }
    }

    fn parsed_json(&mut self, value: Expr) -> Result<Expr> {
        let value = self.decoded(value)?;
        self.cast_explicitly(value, Type::Json, Typmod::NONE, Location::NONE)
    }

    /// Bytes as text, and anything else as it is.
    fn decoded(&mut self, mut value: Expr) -> Result<Expr> {
        self.resolve_unknown(&mut value)?;
        match value.ty.base() {
            Type::Bytea => self.builtin_call("convert_from", vec![value, Expr::text("UTF8")]),
            _ => Ok(value),
        }
    }

    pub(super) fn json_returning(&mut self, output: Option<&JsonOutput>) -> Result<Returning> {
        let Some(output) = output else { return Ok(None) };
        output.returning().and_then(|it| it.format()).map_or(Ok(()), check_encoding)?;
        resolve_type(self, required(output.type_name())?).map(Some)
    }

    fn returned_json(&mut self, json: Expr, returning: Returning) -> Result<Expr> {
        let Some((ty, typmod)) = returning else { return Ok(json) };
        let value = match ty.base() {
            Type::Bytea => {
                let text = self.coerce(json, Type::Text)?;
                self.builtin_call("convert_to", vec![text, Expr::text("UTF8")])?
            }
            _ => json,
        };
        match ty.category() {
            Category::String => self.convert(value, ty, typmod, false),
            _ => self.cast_explicitly(value, ty, typmod, Location::NONE),
        }
    }
}

/// `json` or `jsonb`.
fn built_type(returning: Returning, parts: &[Expr]) -> Type {
    let is_binary = |ty: Type| ty.base() == Type::Jsonb;
    match returning
        .map_or_else(|| parts.iter().any(|part| is_binary(part.ty)), |(ty, _)| is_binary(ty))
    {
        true => Type::Jsonb,
        false => Type::Json,
    }
}

fn is_text_or_bytes(ty: Type) -> bool {
    ty.category() == Category::String || ty.base() == Type::Bytea
}

fn check_encoding(format: &JsonFormat) -> Result<()> {
    refuse([(format.encoding > JsonEncoding::JS_ENC_UTF8, "a JSON encoding other than UTF8")])
}

fn mismatch(message: String) -> SqlError {
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}
