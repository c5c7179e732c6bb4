//! Functions that rewrite strings: `format`, quoting, radixes and translation.

use super::bytes::keep;
use super::conversion::text_form;
use super::string::{append, cast_to_text, check_size, length, span, split};
use crate::declare::{Declaration, RowFunction, Topic, function};
use crate::value::*;
use crate::{Call, Function, Volatility};
use rustc_hash::FxHashMap;
use unlatch_types::{Datum, Result, SqlError, SqlState, Type};

macro_rules! radixes {
    ($($name:literal $format:literal)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn[call](value: Int4) -> Text { keep(call, format!($format, value as u32)) }

            #[function($name)]
            Immutable fn[call](value: Int8) -> Text { keep(call, format!($format, value)) }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    radixes!("to_bin" "{:b}" "to_oct" "{:o}" "to_hex" "{:x}"),
    &[Declaration::Function(
        &[function("format")],
        Function {
            volatility: Volatility::Stable,
            ..Function::variadic::<Format>(&[Type::Text, Type::Any], Type::Text)
        },
    )],
    declare! {
        #[function("format")]
        Stable fn[call](template: Text) -> Text { format(call, as_str(template), &[]) }

        #[function("quote_ident")]
        Immutable fn[call](name: Text) -> Text { keep(call, call.context.quote_identifier(as_str(name))) }

        #[function("quote_literal")]
        Immutable fn[call](text: Text) -> Text { keep(call, literal(Some(text))) }

        #[function("quote_literal")]
        Stable fn[call](value: AnyElement) -> Text { keep(call, literal(Some(cast_to_text(call, 0, value)))) }

        #[function("quote_nullable")]
        Immutable fn[call](text: Nullable<Text>) -> Text { keep(call, literal(text)) }

        #[function("quote_nullable")]
        Stable fn[call](value: Nullable<AnyElement>) -> Text {
            keep(call, literal(value.map(|value| cast_to_text(call, 0, value))))
        }

        #[function("bit_length")]
        Immutable fn(text: Text) -> Int4 { Int4::checked(8 * text.len() as i64) }

        #[function("translate")]
        Immutable fn[call](text: Text, from: Text, to: Text) -> Text {
            let (mut images, mut table) = (as_str(to).chars(), FxHashMap::default());
            for original in as_str(from).chars() {
                table.entry(original).or_insert(images.next());
            }
            let image = |original| table.get(&original).copied().unwrap_or(Some(original));
            keep(call, as_str(text).chars().filter_map(image).collect::<String>())
        }

        #[function("overlay")]
        Immutable fn[call](text: Text, new: Text, start: Int4) -> Text { overlay(call, text, new, start, length(new)) }

        #[function("overlay")]
        Immutable fn[call](text: Text, new: Text, start: Int4, count: Int4) -> Text { overlay(call, text, new, start, count) }
    },
];

fn overlay<'a>(
    call: &Call<'_, 'a>,
    text: &[u8],
    new: &[u8],
    start: i64,
    count: i64,
) -> Result<&'a [u8]> {
    let head = append(call.arena, split(text, span(1, start - 1)?.end).0, new)?;
    append(call.arena, head, split(text, Int4::checked(start + count)? - 1).1)
}

fn literal(text: Option<&[u8]>) -> String {
    let Some(text) = text.map(as_str) else { return "NULL".to_owned() };
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
}

struct Format;

impl RowFunction for Format {
    const SPREADS_NULL: bool = true;

    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        if arguments[0].is_null() {
            return Ok(Datum::Null);
        }
        let typed = arguments.iter().zip(call.argument_types).skip(1);
        let texts: Vec<_> = typed
            .map(|(&value, &ty)| (!value.is_null()).then(|| text_form(call, ty, value)))
            .collect();
        format(call, arguments[0].as_str(), &texts).map(Datum::Bytes)
    }
}

/// A specifier is `%[position$][-][width or *[position$]]type`.
fn format<'a>(
    call: &Call<'_, 'a>,
    mut rest: &str,
    arguments: &[Option<&[u8]>],
) -> Result<&'a [u8]> {
    let (mut out, mut last) = (String::new(), 0);
    let mut argument = |position: Option<usize>| {
        last = position.unwrap_or(last + 1);
        let found = arguments.get(last - 1).copied();
        found.ok_or_else(|| SqlError::invalid_parameter("too few arguments for format()"))
    };
    while let Some((plain, specifier)) = rest.split_once('%') {
        out.push_str(plain);
        rest = specifier;
        if take(&mut rest, '%') {
            out.push('%');
            continue;
        }
        let (position, mut is_left) = (take_position(&mut rest)?, false);
        while take(&mut rest, '-') {
            is_left = true;
        }
        let width = match take(&mut rest, '*') {
            true => argument(take_position(&mut rest)?)?.map_or(Ok(0), |text| {
                Type::Int4.parse_text(as_str(text), call.context, call.arena).map(Datum::as_int)
            })?,
            false => take_number(&mut rest)?.unwrap_or(0) as i64,
        };
        let kind = rest
            .chars()
            .next()
            .ok_or_else(|| bad_specifier("unterminated format() type specifier".into()))?;
        if !"sIL".contains(kind) {
            return Err(bad_specifier(format!("unrecognized format() type specifier \"{kind}\"")));
        }
        rest = &rest[1..];
        let text = convert(call, kind, argument(position)?)?;
        let missing = (width.abs() - length(text.as_bytes())).max(0) as usize;
        check_size(out.len() + text.len() + missing)?;
        let padding = " ".repeat(missing);
        out.extend(if is_left || width < 0 { [text, padding] } else { [padding, text] });
    }
    keep(call, out + rest)
}

fn convert(call: &Call<'_, '_>, kind: char, value: Option<&[u8]>) -> Result<String> {
    match (kind, value.map(as_str)) {
        ('L', _) => Ok(literal(value)),
        ('I', Some(name)) => Ok(call.context.quote_identifier(name)),
        ('I', None) => {
            let message = "null values cannot be formatted as an SQL identifier";
            Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message))
        }
        (_, text) => Ok(text.unwrap_or_default().to_owned()),
    }
}

fn take(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

fn take_number(rest: &mut &str) -> Result<Option<usize>> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let number = (!digits.is_empty()).then(|| digits.parse::<i32>().map(|number| number as usize));
    number
        .transpose()
        .map_err(|_| SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range"))
}

fn take_position(rest: &mut &str) -> Result<Option<usize>> {
    let mut after = *rest;
    match take_number(&mut after)?.filter(|_| take(&mut after, '$')) {
        None => Ok(None),
        Some(0) => Err(SqlError::invalid_parameter(
            "format specifies argument 0, but arguments are numbered from 1",
        )),
        position => {
            *rest = after;
            Ok(position)
        }
    }
}

fn bad_specifier(message: String) -> SqlError {
    SqlError::invalid_parameter(message).with_hint("For a single \"%\" use \"%%\".")
}
