//! Item methods, such as `.size()` and `.double()`.

use super::Item;
use super::datetime::Moment;
use super::walk::{Items, Place, Walk};
use unlatch_types::json::{Builder, Event, Json, Jsonb, Kind, Sink};
use unlatch_types::jsonpath::{Literal, Method};
use unlatch_types::{Datum, Numeric, Result, SqlError, SqlState, Type, parse_bool};

/// Sets the ids of objects that a path has made apart from those of the document's.
const MADE_OBJECT_IDS: i128 = 10_000_000_000;

fn unsuited(method: Method, due: &str) -> SqlError {
    let state = match method {
        Method::KeyValue => SqlState::SQL_JSON_OBJECT_NOT_FOUND,
        _ if due == "a string" => SqlState::INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION,
        _ => SqlState::NON_NUMERIC_SQL_JSON_ITEM,
    };
    SqlError::new(
        state,
        format!("jsonpath item method .{}() can only be applied to {due}", method.spelling()),
    )
}

fn invalid(method: Method, text: impl std::fmt::Display, ty: Type) -> SqlError {
    let message = format!(
        "argument \"{text}\" of jsonpath item method .{}() is invalid for type {ty}",
        method.spelling()
    );
    SqlError::new(SqlState::NON_NUMERIC_SQL_JSON_ITEM, message)
}

impl<'a: 'v, 'v> Walk<'_, '_, 'a, 'v> {
    pub(super) fn method(
        &mut self,
        method: Method,
        arguments: &[Literal],
        item: Item<'v>,
        place: Place<'v>,
    ) -> Result<Items<'v>> {
        let arena = self.call.arena;
        let string = |text: &str| Item::Json(Jsonb::of_string(text.as_bytes(), arena));
        let number = || item.number().ok_or_else(|| unsuited(method, "a numeric value"));
        let result = match (method, item) {
            (Method::Type, Item::Json(value)) => string(value.kind().name()),
            (Method::Type, Item::Moment(moment)) => string(&moment.ty.to_string()),
            (Method::Size, _) => {
                match item.of_kind(Kind::Array).map(Jsonb::count).or(self.is_lax.then_some(1)) {
                    Some(count) => self.number(&(count as i128).into()),
                    None => {
                        return place
                            .unsuited(
                                SqlState::SQL_JSON_ARRAY_NOT_FOUND,
                                "item method .size()",
                                "an array",
                            )
                            .map(|()| Items::new());
                    }
                }
            }
            (Method::Abs, _) => self.number(&number()?.abs()),
            (Method::Floor, _) => self.number(&number()?.floor()?),
            (Method::Ceiling, _) => self.number(&number()?.ceiling()?),
            (Method::Double, _) => self
                .through(Type::Float8, method, item)
                .map(|it| if number().is_ok() { item } else { it })?,
            (Method::Bigint, _) => self.through(Type::Int8, method, item)?,
            (Method::Integer, _) => self.through(Type::Int4, method, item)?,
            (Method::Number | Method::Decimal, _) => self.decimal(method, arguments, item)?,
            (Method::Boolean, _) => Item::Json(Jsonb::of_bool(truth(item)?)),
            (Method::String, Item::Moment(moment)) => string(&moment.to_text()),
            (Method::String, Item::Json(value)) => match Json::Binary(value).unquoted()? {
                Some(text) if value.kind().is_scalar() => {
                    Item::Json(Jsonb::of_string(&text, arena))
                }
                _ => return Err(unsuited(method, "a boolean, string, numeric, or datetime value")),
            },
            (Method::KeyValue, _) => {
                return self.pairs(
                    item.of_kind(Kind::Object).ok_or_else(|| unsuited(method, "an object"))?,
                );
            }
            _ => {
                let text = item.string().ok_or_else(|| unsuited(method, "a string"))?;
                Item::Moment(Moment::read(
                    text,
                    method,
                    arguments.first().map(Literal::value),
                    self.uses_zone,
                    self.call,
                )?)
            }
        };
        Ok(Items::from_elem(result, 1))
    }

    /// A number or a string, as the number that a value of this type makes of it.
    fn through(&mut self, ty: Type, method: Method, item: Item<'v>) -> Result<Item<'v>> {
        let call = &mut *self.call;
        let (value, text) = match (item.number(), item.string()) {
            (Some(number), _) => {
                (call.cast(number.to_datum(call.arena), Type::Numeric, ty), number.to_string())
            }
            (_, Some(text)) => (
                ty.parse_text(call.arena.alloc_str(text), call.context, call.arena),
                text.to_owned(),
            ),
            _ => return Err(unsuited(method, "a string or numeric value")),
        };
        let value =
            value.and_then(|value| call.cast(value, ty, Type::Numeric)).map(Numeric::from_datum);
        let finite = value.ok().filter(|it| it.scale().is_some());
        Ok(self.number(&finite.ok_or_else(|| invalid(method, text, ty))?))
    }

    fn decimal(
        &mut self,
        method: Method,
        arguments: &[Literal],
        item: Item<'v>,
    ) -> Result<Item<'v>> {
        let item = self.through(Type::Numeric, method, item)?;
        let Some(value) = item.number().filter(|_| !arguments.is_empty()) else { return Ok(item) };
        let modifier = |it: &Literal| {
            let it = it.value().as_numeric();
            it.to_integer::<i32>(Type::Int4)?.ok_or_else(|| invalid(method, it, Type::Int4))
        };
        let typmod =
            Type::Numeric.typmod(&arguments.iter().map(modifier).collect::<Result<Vec<_>>>()?)?;
        let fitted = Type::Numeric.apply_typmod(
            value.to_datum(self.call.arena),
            typmod,
            true,
            self.call.arena,
        );
        Ok(self.number(&Numeric::from_datum(
            fitted.map_err(|_| invalid(method, value, Type::Numeric))?,
        )))
    }

    /// An object's id is how far it ends before the document does.
    fn pairs(&mut self, object: Jsonb<'v>) -> Result<Items<'v>> {
        let [root, own] = [self.root, object].map(|it| it.to_datum().as_bytes().as_ptr_range());
        let id = if root.contains(&own.start) {
            (root.end.addr() - own.end.addr()) as i128
        } else {
            self.made_objects += 1;
            self.made_objects * MADE_OBJECT_IDS
        };
        let id = id.to_string();
        let pair = |(key, value)| {
            use Event::*;
            let mut builder = Builder::default();
            let events = [
                OpenObject,
                Key(b"id"),
                Number(id.as_bytes()),
                Key(b"key"),
                String(key),
                Key(b"value"),
                Value(Json::Binary(value)),
                Close,
            ];
            events.into_iter().try_for_each(|event| builder.push(event))?;
            Ok(Item::Json(builder.finish(self.call.arena)))
        };
        object.members().map(pair).collect()
    }
}

fn truth(item: Item<'_>) -> Result<bool> {
    match (item.of_kind(Kind::Boolean), item.number().map(|it| it.to_string()), item.string()) {
        (Some(value), ..) => Ok(value.is_true()),
        (_, Some(digits), _) => {
            let value = Type::Int4
                .parse_text(&digits, &unlatch_types::DefaultEnvironment, &Default::default())
                .map(|it| it != Datum::Int(0));
            value.map_err(|_| invalid(Method::Boolean, &digits, Type::Bool))
        }
        (.., Some(text)) => {
            parse_bool(text).ok_or_else(|| invalid(Method::Boolean, text, Type::Bool))
        }
        _ => Err(unsuited(Method::Boolean, "a boolean, string, or numeric value")),
    }
}
