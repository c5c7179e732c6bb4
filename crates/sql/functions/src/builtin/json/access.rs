//! Looking into a document: `->`, `#>`, `@>`, `?`, and casts of scalars.

use super::as_index;
use crate::CastContext::{Assignment, Explicit};
use crate::declare::{Declaration, RowFunction, Topic, cast, function, operator};
use crate::value::*;
use crate::{Body, Call, Function, find_cast};
use std::borrow::Cow;
use unlatch_types::json::{self, Kind, Layout};
use unlatch_types::{Array, Bump, Datum, Result, SqlError, Type};

macro_rules! accessors {
    ($ty:ident $prefix:literal) => {
        declare! {
            #[operator("->"), function(concat!($prefix, "_object_field"))]
            Immutable fn(object: $ty, key: Text) -> Nullable<$ty> { object.field(key) }

            #[operator("->>"), function(concat!($prefix, "_object_field_text"))]
            Immutable fn[call](object: $ty, key: Text) -> Nullable<Text> {
                unquoted(object.field(key)?, call.arena)
            }

            #[operator("->"), function(concat!($prefix, "_array_element"))]
            Immutable fn(array: $ty, index: Int4) -> Nullable<$ty> { Ok(element(array, index)) }

            #[operator("->>"), function(concat!($prefix, "_array_element_text"))]
            Immutable fn[call](array: $ty, index: Int4) -> Nullable<Text> {
                unquoted(element(array, index), call.arena)
            }

            #[operator("#>")]
            Immutable fn(document: $ty, path: ArrayOf<Text>) -> Nullable<$ty> {
                follow(document, texts(path).iter())
            }

            #[operator("#>>")]
            Immutable fn[call](document: $ty, path: ArrayOf<Text>) -> Nullable<Text> {
                unquoted(follow(document, texts(path).iter())?, call.arena)
            }

            #[function(concat!($prefix, "_typeof"))]
            Immutable fn(value: $ty) -> Text { Ok(value.kind().name().as_bytes()) }

            #[function(concat!($prefix, "_array_length"))]
            Immutable fn(array: $ty) -> Int4 {
                let what = match array.kind() {
                    Kind::Array => return Ok(array.count() as i64),
                    Kind::Object => "a non-array",
                    _ => "a scalar",
                };
                Err(SqlError::invalid_parameter(format!("cannot get array length of {what}")))
            }
        }
    };
}

macro_rules! extract_path {
    ($($name:literal $ty:ident -> $result:ident;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function::variadic::<ExtractPath>(&[Type::$ty, Type::Text], Type::$result),
        )),*]
    };
}

macro_rules! number_casts {
    ($($ty:ident)*) => {
        declare! {$(
            #[cast(Explicit)]
            Immutable fn[call](value: Parsed) -> Nullable<Untouched<$ty>> { number(call, value) }
        )*}
    };
}

pub(crate) const TOPIC: Topic = &[
    accessors!(Json "json"),
    accessors!(Jsonb "jsonb"),
    extract_path! {
        "json_extract_path" Json -> Json;
        "json_extract_path_text" Json -> Text;
        "jsonb_extract_path" Jsonb -> Jsonb;
        "jsonb_extract_path_text" Jsonb -> Text;
    },
    number_casts!(Int2 Int4 Int8 Float4 Float8 Numeric),
    declare! {
        #[cast(Explicit)]
        Immutable fn(value: Parsed) -> Nullable<Bool> {
            Ok(scalar_of(value, Kind::Boolean, Type::Bool)?.map(json::Jsonb::is_true))
        }

        #[cast(Assignment)]
        Immutable fn[call](text: Json) -> Untouched<Jsonb> {
            Type::Jsonb.parse_text(text.to_datum().as_str(), call.context, call.arena)
        }

        #[cast(Assignment)]
        Immutable fn[call](value: Parsed) -> Json {
            Ok(json::Json::Text(call.arena.alloc_slice_copy(&value.to_text(Layout::SPACED))))
        }

        #[operator("@>"), function("jsonb_contains")]
        Immutable fn(whole: Parsed, part: Parsed) -> Bool { whole.contains(part) }

        #[operator("<@"), function("jsonb_contained")]
        Immutable fn(part: Parsed, whole: Parsed) -> Bool { whole.contains(part) }

        #[operator("?"), function("jsonb_exists")]
        Immutable fn(value: Parsed, key: Text) -> Bool { Ok(has_key(value, key)) }

        #[operator("?|"), function("jsonb_exists_any")]
        Immutable fn(value: Parsed, keys: ArrayOf<Text>) -> Bool {
            Ok(texts(keys).iter().filter_map(Text::from_datum).any(|key| has_key(value, key)))
        }

        #[operator("?&"), function("jsonb_exists_all")]
        Immutable fn(value: Parsed, keys: ArrayOf<Text>) -> Bool {
            Ok(texts(keys).iter().filter_map(Text::from_datum).all(|key| has_key(value, key)))
        }
    },
];

pub(super) fn texts(array: Datum<'_>) -> Array<'_> {
    Array::read(ArrayOf::<Text>::TYPE, array)
}

#[inline(always)]
pub(super) fn unquoted<'a>(
    value: Option<json::Json<'a>>,
    arena: &'a Bump,
) -> Result<Option<&'a [u8]>> {
    Ok(value.map(json::Json::unquoted).transpose()?.flatten().map(|text| match text {
        Cow::Borrowed(text) => text,
        Cow::Owned(text) => arena.alloc_slice_copy(&text),
    }))
}

/// To this operator, a `jsonb` scalar is an array of itself.
fn element(array: json::Json<'_>, index: i64) -> Option<json::Json<'_>> {
    match (array, index) {
        (json::Json::Binary(value), 0 | -1) if value.kind().is_scalar() => Some(array),
        _ => array.element(index),
    }
}

fn follow<'a>(
    mut value: json::Json<'a>,
    path: impl Iterator<Item = Datum<'a>>,
) -> Result<Option<json::Json<'a>>> {
    if let json::Json::Text(text) = &mut value {
        *text = text.trim_ascii();
    }
    for step in path {
        let next = match (Text::from_datum(step), value.kind()) {
            (Some(key), Kind::Object) => value.field(key)?,
            (step, _) => step.and_then(as_index).and_then(|index| value.element(index)),
        };
        let Some(next) = next else { return Ok(None) };
        value = next;
    }
    Ok(Some(value))
}

pub(crate) struct ExtractPath;

impl RowFunction for ExtractPath {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        if arguments[0].is_null() {
            return Ok(Datum::Null);
        }
        let document = json::Json::read(call.argument_types[0], arguments[0]);
        let found = follow(document, arguments[1..].iter().copied())?;
        Ok(match call.result_type {
            Type::Text => unquoted(found, call.arena)?.map_or(Datum::Null, Datum::Bytes),
            _ => found.map_or(Datum::Null, json::Json::to_datum),
        })
    }
}

/// Strings count too, in an array or alone.
fn has_key(value: json::Jsonb<'_>, key: &[u8]) -> bool {
    value.field(key).is_some() || value.elements().any(|element| is_string(element, key))
}

pub(super) fn is_string(value: json::Jsonb<'_>, text: &[u8]) -> bool {
    value.kind() == Kind::String && value.payload() == text
}

fn scalar_of(value: json::Jsonb<'_>, kind: Kind, to: Type) -> Result<Option<json::Jsonb<'_>>> {
    let found = match value.kind() {
        Kind::Null => return Ok(None),
        found if found == kind => return Ok(Some(value)),
        Kind::Number => "numeric",
        found => found.name(),
    };
    Err(SqlError::invalid_parameter(format!("cannot cast jsonb {found} to type {to}")))
}

fn number<'a>(call: &mut Call<'_, 'a>, value: json::Jsonb<'a>) -> Result<Option<Datum<'a>>> {
    let Some(value) = scalar_of(value, Kind::Number, call.result_type)? else { return Ok(None) };
    let number = Datum::Bytes(value.payload());
    match find_cast(Type::Numeric, call.result_type).and_then(|cast| cast.function) {
        Some(Function { body: Body::Scalar(cast), .. }) => cast.call(call, &[number]).map(Some),
        _ => Ok(Some(number)),
    }
}
