//! Documents from SQL values: `to_json`, `json_build_object` and their like.

use super::Output;
use super::access::texts;
use super::encoding::Encoder;
use crate::declare::{Declaration, RowFunction, Topic, defaults, function};
use crate::value::*;
use crate::{Call, Function, Volatility};
use unlatch_types::json::{Event, Layout, Sink};
use unlatch_types::{Datum, Result, SqlError, SqlState, Type};

pub(super) const BUILT: Layout = Layout { comma: ", ", colon: " : ", ..Layout::COMPACT };

macro_rules! constructors {
    ($ty:ident $prefix:literal) => {
        declare! {
            #[function(concat!("to_", $prefix))]
            Stable fn[call](value: AnyElement) -> Untouched<$ty> { convert(call, value, false) }

            #[function(concat!($prefix, "_build_array"))]
            Stable fn[call]() -> Untouched<$ty> { BuildArray::row(call, &[]) }

            #[function(concat!($prefix, "_build_object"))]
            Stable fn[call]() -> Untouched<$ty> { BuildObject::row(call, &[]) }

            #[function(concat!($prefix, "_object"))]
            Immutable fn[call](pairs: ArrayOf<Text>) -> Untouched<$ty> {
                let pairs = texts(pairs);
                match &pairs.dimensions()[..] {
                    [_] if pairs.len() % 2 == 1 => Err(misshapen("array must have even number of elements")),
                    [_, columns] if columns.length != 2 => Err(misshapen("array must have two columns")),
                    [_, _, _, ..] => Err(misshapen("wrong number of array subscripts")),
                    _ => object_of_texts(call, pairs.iter().step_by(2).zip(pairs.iter().skip(1).step_by(2))),
                }
            }

            #[function(concat!($prefix, "_object"))]
            Immutable fn[call](keys: ArrayOf<Text>, values: ArrayOf<Text>) -> Untouched<$ty> {
                let (keys, values) = (texts(keys), texts(values));
                if keys.dimensions().len() > 1 || keys.dimensions().len() != values.dimensions().len() {
                    return Err(misshapen("wrong number of array subscripts"));
                }
                if keys.len() != values.len() {
                    return Err(misshapen("mismatched array dimensions"));
                }
                object_of_texts(call, keys.iter().zip(values.iter()))
            }
        }
    };
}

macro_rules! variadic {
    ($($name:literal -> $result:ident = $body:ty;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function {
                volatility: Volatility::Stable,
                ..Function::variadic::<$body>(&[Type::Any], Type::$result)
            },
        )),*]
    };
}

pub(crate) const TOPIC: Topic = &[
    constructors!(Json "json"),
    constructors!(Jsonb "jsonb"),
    variadic! {
        "json_build_array" -> Json = BuildArray;
        "json_build_object" -> Json = BuildObject;
        "jsonb_build_array" -> Jsonb = BuildArray;
        "jsonb_build_object" -> Jsonb = BuildObject;
    },
    declare! {
        #[function("array_to_json"), defaults(&["false"])]
        Stable fn[call](array: AnyArray, is_pretty: Bool) -> Untouched<Json> {
            convert(call, array, is_pretty)
        }

        #[function("row_to_json"), defaults(&["false"])]
        Stable fn[call](row: Record, is_pretty: Bool) -> Untouched<Json> {
            convert(call, row, is_pretty)
        }
    },
];

fn convert<'a>(call: &Call<'_, 'a>, value: Datum<'_>, is_pretty: bool) -> Result<Datum<'a>> {
    let layout = Layout { comma: if is_pretty { ",\n " } else { "," }, ..Layout::COMPACT };
    let mut output = Output::new(call.result_type, layout);
    Encoder::new(call.context).value(call.argument_types[0], value, &mut output)?;
    Ok(output.finish(call.arena))
}

pub(super) struct BuildArray;

impl RowFunction for BuildArray {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        let (mut output, mut encoder) =
            (Output::new(call.result_type, BUILT), Encoder::new(call.context));
        output.push(Event::OpenArray)?;
        for (&ty, &value) in call.argument_types.iter().zip(arguments) {
            encoder.value(ty, value, &mut output)?;
        }
        output.close(call.arena)
    }
}

pub(super) struct BuildObject;

impl RowFunction for BuildObject {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        if arguments.len() % 2 == 1 {
            let name = call.result_type;
            return Err(SqlError::invalid_parameter("argument list must have even number of elements").with_hint(format!(
                "The arguments of {name}_build_object() must consist of alternating keys and values."
            )));
        }
        let (mut output, mut encoder) =
            (Output::new(call.result_type, BUILT), Encoder::new(call.context));
        output.push(Event::OpenObject)?;
        for (index, (types, pair)) in
            call.argument_types.chunks(2).zip(arguments.chunks(2)).enumerate()
        {
            if pair[0].is_null() {
                let position = 2 * index + 1;
                return Err(null_key(
                    call.result_type,
                    &format!("argument {position}: key must not be null"),
                ));
            }
            output.push(Event::Key(encoder.key(types[0], pair[0])?))?;
            encoder.value(types[1], pair[1], &mut output)?;
        }
        output.close(call.arena)
    }
}

/// The two types report it differently.
pub(super) fn null_key(result: Type, message_of_jsonb: &str) -> SqlError {
    if result == Type::Jsonb {
        return SqlError::invalid_parameter(message_of_jsonb);
    }
    SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key")
}

pub(super) fn misshapen(message: &str) -> SqlError {
    SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
}

fn object_of_texts<'a>(
    call: &Call<'_, 'a>,
    pairs: impl Iterator<Item = (Datum<'a>, Datum<'a>)>,
) -> Result<Datum<'a>> {
    let mut output = Output::new(call.result_type, BUILT);
    output.push(Event::OpenObject)?;
    for (key, value) in pairs {
        output.push(Event::Key(Text::from_datum(key).ok_or_else(|| null_key(Type::Json, ""))?))?;
        output.push(Text::from_datum(value).map_or(Event::Null, Event::String))?;
    }
    output.close(call.arena)
}
