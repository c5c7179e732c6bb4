//! From a document to rows: its keys, its elements, or both.

use super::access::unquoted;
use crate::builtin::array::Elements;
use crate::declare::{Declaration, Topic, function};
use crate::{Call, Function, Generator};
use std::sync::LazyLock;
use unlatch_types::json::{Json, Kind, Member};
use unlatch_types::{ArrayBuilder, Bump, Datum, Result, Shape, SqlError, Type};

macro_rules! expansions {
    ($ty:ident $prefix:literal) => {
        expansions! {
            $ty $prefix:
            "_object_keys" -> Text &[], keys;
            "_array_elements" -> $ty &[("value", Type::$ty)], elements;
            "_array_elements_text" -> Text &[("value", Type::Text)], elements;
            "_each" -> Record &const { pair(Type::$ty) }, |call, values| each(call, values[0], Type::$ty);
            "_each_text" -> Record &const { pair(Type::Text) }, |call, values| each(call, values[0], Type::Text);
        }
    };
    ($ty:ident $prefix:literal: $($name:literal -> $result:ident $columns:expr, $start:expr;)*) => {
        &[$(Declaration::Function(
            &[function(concat!($prefix, $name))],
            Function { columns: $columns, ..Function::set_returning(&[Type::$ty], Type::$result, $start) },
        )),*]
    };
}

pub(crate) const TOPIC: Topic = &[expansions!(Json "json"), expansions!(Jsonb "jsonb")];

const fn pair(value: Type) -> [(&'static str, Type); 2] {
    [("key", Type::Text), ("value", value)]
}

/// A row for each member of `container`, which must be of this kind.
fn rows<'a>(
    call: &Call<'_, 'a>,
    container: Json<'a>,
    kind: Kind,
    row: impl for<'r> FnMut(Member<'r>, &'r Bump) -> Result<Datum<'r>>,
) -> Result<Box<dyn Generator>> {
    Ok(Elements::of(call.result_type.array_or_self(), array_of_rows(call, container, kind, row)?))
}

pub(super) fn array_of_rows<'a>(
    call: &Call<'_, 'a>,
    container: Json<'a>,
    kind: Kind,
    mut row: impl for<'r> FnMut(Member<'r>, &'r Bump) -> Result<Datum<'r>>,
) -> Result<Datum<'a>> {
    if container.kind() != kind {
        let found = match container.kind() {
            Kind::Array => "an array",
            Kind::Object => "an object",
            _ => "a scalar",
        };
        let parts = if kind == Kind::Array { "elements" } else { "keys" };
        return Err(SqlError::invalid_parameter(format!("cannot extract {parts} from {found}")));
    }
    let mut rows = ArrayBuilder::new(call.result_type);
    for member in container.members() {
        rows.push(row(member?, call.arena)?)?;
    }
    rows.finish(call.arena)
}

fn column<'a>(value: Json<'a>, ty: Type, arena: &'a Bump) -> Result<Datum<'a>> {
    match ty {
        Type::Text => Ok(unquoted(Some(value), arena)?.map_or(Datum::Null, Datum::Bytes)),
        _ => Ok(value.to_datum()),
    }
}

fn keys<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    let object = Json::read(call.argument_types[0], arguments[0]);
    rows(call, object, Kind::Object, |(key, _), arena| Ok(Datum::Bytes(&key).copy_to(arena)))
}

fn elements<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    let array = Json::read(call.argument_types[0], arguments[0]);
    rows(call, array, Kind::Array, |(_, value), arena| column(value, call.result_type, arena))
}

fn each<'a>(call: &Call<'_, 'a>, object: Datum<'a>, ty: Type) -> Result<Box<dyn Generator>> {
    const TYPES: [Type; 3] = [Type::Text, Type::Json, Type::Jsonb];
    static SHAPES: LazyLock<[Shape; 3]> =
        LazyLock::new(|| TYPES.map(|ty| Function::shape_of(&pair(ty))));
    let shape = SHAPES[TYPES.iter().take_while(|&&other| other != ty).count()];
    rows(call, Json::read(call.argument_types[0], object), Kind::Object, |(key, value), arena| {
        shape.build(&[Datum::Bytes(&key), column(value, ty, arena)?], arena)
    })
}
