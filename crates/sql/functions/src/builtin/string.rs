//! Functions on strings and `bytea`.

use super::conversion::{spelled_out, text_form};
use crate::declare::{Declaration, RowFunction, Topic, function, operator};
use crate::value::*;
use crate::{Call, Function, Volatility};
use memchr::memmem;
use smallvec::SmallVec;
use std::ops::Range;
use unlatch_types::{
    Bump, Datum, MAX_VALUE_BYTES, Result, SqlError, SqlState, Type, character_count,
    character_offset, unpadded,
};

pub(super) const TOPIC: Topic = &[MEASURING, CUTTING, BUILDING, CONCATENATING];

const MEASURING: &[Declaration] = declare! {
    #[function("length"), function("char_length"), function("character_length")]
    Immutable fn(text: Text) -> Int4 { Ok(length(text)) }

    #[function("length"), function("char_length"), function("character_length")]
    Immutable fn(text: Bpchar) -> Int4 { Ok(length(unpadded(text))) }

    #[function("length"), function("octet_length")]
    Immutable fn(bytes: Bytea) -> Int4 { Ok(bytes.len() as i64) }

    #[function("octet_length")]
    Immutable fn(text: Text) -> Int4 { Ok(text.len() as i64) }

    #[function("octet_length")]
    Immutable fn(text: Bpchar) -> Int4 { Ok(text.len() as i64) }

    #[function("strpos"), function("position")]
    Immutable fn(text: Text, part: Text) -> Int4 {
        Ok(memmem::find(text, part).map_or(0, |at| length(&text[..at]) + 1))
    }

    #[function("starts_with"), operator("^@")]
    Immutable fn(text: Text, prefix: Text) -> Bool { Ok(text.starts_with(prefix)) }

    #[operator("~<~")]
    Immutable fn(a: Text, b: Text) -> Bool { Ok(a < b) }

    #[operator("~<=~")]
    Immutable fn(a: Text, b: Text) -> Bool { Ok(a <= b) }

    #[operator("~>=~")]
    Immutable fn(a: Text, b: Text) -> Bool { Ok(a >= b) }

    #[operator("~>~")]
    Immutable fn(a: Text, b: Text) -> Bool { Ok(a > b) }

    #[function("crc32")]
    Immutable fn(bytes: Bytea) -> Int8 { Ok(crc_fast::crc32_iso_hdlc(bytes).into()) }

    #[function("crc32c")]
    Immutable fn(bytes: Bytea) -> Int8 { Ok(crc_fast::crc32_iscsi(bytes).into()) }

    #[function("ascii")]
    Immutable fn(text: Text) -> Int4 { Ok(as_str(text).chars().next().map_or(0, |c| c as i64)) }
};

const CUTTING: &[Declaration] = declare! {
    #[function("substr"), function("substring")]
    Immutable fn(text: Text, start: Int4) -> Text { Ok(split(text, start - 1).1) }

    #[function("substr"), function("substring")]
    Immutable fn(text: Text, start: Int4, count: Int4) -> Text {
        let Range { start, end } = span(start, count)?;
        Ok(split(split(text, end).0, start).1)
    }

    #[function("substr"), function("substring")]
    Immutable fn(bytes: Bytea, start: Int4) -> Bytea { Ok(slice(bytes, start - 1..i64::MAX)) }

    #[function("substr"), function("substring")]
    Immutable fn(bytes: Bytea, start: Int4, count: Int4) -> Bytea {
        Ok(slice(bytes, span(start, count)?))
    }

    #[function("left")]
    Immutable fn(text: Text, count: Int4) -> Text {
        Ok(split(text, if count < 0 { length(text) + count } else { count }).0)
    }

    #[function("right")]
    Immutable fn(text: Text, count: Int4) -> Text {
        Ok(split(text, if count < 0 { -count } else { length(text) - count }).1)
    }

    #[function("btrim")]
    Immutable fn(text: Text) -> Text { Ok(trim_start(unpadded(text), b" ")) }

    #[function("btrim")]
    Immutable fn(text: Text, set: Text) -> Text { Ok(trim_start(trim_end(text, set), set)) }

    #[function("ltrim")]
    Immutable fn(text: Text) -> Text { Ok(trim_start(text, b" ")) }

    #[function("ltrim")]
    Immutable fn(text: Text, set: Text) -> Text { Ok(trim_start(text, set)) }

    #[function("rtrim")]
    Immutable fn(text: Text) -> Text { Ok(unpadded(text)) }

    #[function("rtrim")]
    Immutable fn(text: Text, set: Text) -> Text { Ok(trim_end(text, set)) }

    #[function("split_part")]
    Immutable fn(text: Text, delimiter: Text, field: Int4) -> Text {
        split_part(text, delimiter, field)
    }
};

const BUILDING: &[Declaration] = declare! {
    #[function("reverse")]
    Immutable fn[call](text: Text) -> Text {
        Ok(call.arena.alloc_str(&as_str(text).chars().rev().collect::<String>()).as_bytes())
    }

    #[function("repeat")]
    Immutable fn[call](text: Text, times: Int4) -> Text {
        cycle(call.arena, text, text.len() * times.max(0) as usize)
    }

    #[function("replace")]
    Immutable fn[call](text: Text, old: Text, new: Text) -> Text {
        join(call.arena, fields(text, old), new)
    }

    #[function("lpad")]
    Immutable fn[call](text: Text, width: Int4) -> Text { pad_left(call.arena, text, width, b" ") }

    #[function("lpad")]
    Immutable fn[call](text: Text, width: Int4, fill: Text) -> Text {
        pad_left(call.arena, text, width, fill)
    }

    #[function("rpad")]
    Immutable fn[call](text: Text, width: Int4) -> Text { pad_right(call.arena, text, width, b" ") }

    #[function("rpad")]
    Immutable fn[call](text: Text, width: Int4, fill: Text) -> Text {
        pad_right(call.arena, text, width, fill)
    }

    #[function("chr")]
    Immutable fn[call](code: Int4) -> Text {
        Ok(call.arena.alloc_str(character(code)?.encode_utf8(&mut [0; 4])).as_bytes())
    }

    #[operator("||")]
    Immutable fn[call](a: Text, b: Text) -> Text { append(call.arena, a, b) }

    #[operator("||")]
    Immutable fn[call](a: Bytea, b: Bytea) -> Bytea { append(call.arena, a, b) }

    #[operator("||")]
    Stable fn[call](a: Text, b: AnyNonArray) -> Text {
        append(call.arena, a, cast_to_text(call, 1, b))
    }

    #[operator("||")]
    Stable fn[call](a: AnyNonArray, b: Text) -> Text {
        append(call.arena, cast_to_text(call, 0, a), b)
    }
};

const CONCATENATING: &[Declaration] = &[
    Declaration::Function(&[function("concat")], Concatenate::<0>::function(&[Type::Any])),
    Declaration::Function(
        &[function("concat_ws")],
        Concatenate::<1>::function(&[Type::Text, Type::Any]),
    ),
];

/// Joins the arguments that are not NULL, by the first if `SEPARATORS` is 1.
struct Concatenate<const SEPARATORS: usize>;

impl<const SEPARATORS: usize> Concatenate<SEPARATORS> {
    const fn function(arguments: &'static [Type]) -> Function {
        Function {
            volatility: Volatility::Stable,
            ..Function::variadic::<Self>(arguments, Type::Text)
        }
    }
}

impl<const SEPARATORS: usize> RowFunction for Concatenate<SEPARATORS> {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        let separator = match arguments[..SEPARATORS] {
            [Datum::Null] => return Ok(Datum::Null),
            [separator] => separator.as_bytes(),
            _ => b"",
        };
        let typed = arguments.iter().zip(call.argument_types).skip(SEPARATORS);
        let present = typed.filter(|(value, _)| !value.is_null());
        let parts: SmallVec<[_; 8]> =
            present.map(|(&value, &ty)| text_form(call, ty, value)).collect();
        join(call.arena, parts.iter().copied(), separator).map(Datum::Bytes)
    }
}

pub(super) fn cast_to_text<'a>(call: &Call<'_, 'a>, argument: usize, value: Datum<'a>) -> &'a [u8] {
    match call.argument_types[argument] {
        Type::Bool => spelled_out(value.as_bool()),
        ty => text_form(call, ty, value),
    }
}

pub(super) fn length(text: &[u8]) -> i64 {
    character_count(text) as i64
}

/// The first `characters`, as far as there are any, and the rest.
pub(super) fn split(text: &[u8], characters: i64) -> (&[u8], &[u8]) {
    text.split_at(character_offset(text, characters.max(0) as usize))
}

/// From SQL's start, which counts from 1, and a count. Either end may lie outside the string.
pub(super) fn span(start: i64, count: i64) -> Result<Range<i64>> {
    if count < 0 {
        return Err(SqlError::new(
            SqlState::SUBSTRING_ERROR,
            "negative substring length not allowed",
        ));
    }
    Ok(start - 1..start - 1 + count)
}

pub(super) fn slice<T>(bytes: &[T], span: Range<i64>) -> &[T] {
    let within = |position: i64| position.clamp(0, bytes.len() as i64) as usize;
    &bytes[within(span.start)..within(span.end)]
}

fn trim_start<'a>(text: &'a [u8], set: &[u8]) -> &'a [u8] {
    let set = as_str(set);
    as_str(text).trim_start_matches(|c| set.contains(c)).as_bytes()
}

fn trim_end<'a>(text: &'a [u8], set: &[u8]) -> &'a [u8] {
    let set = as_str(set);
    as_str(text).trim_end_matches(|c| set.contains(c)).as_bytes()
}

/// What lies between the delimiters. An empty delimiter is found nowhere.
fn fields<'a>(text: &'a [u8], delimiter: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + Clone {
    let most = if delimiter.is_empty() { 1 } else { usize::MAX };
    as_str(text).splitn(most, as_str(delimiter)).map(str::as_bytes)
}

fn split_part<'a>(text: &'a [u8], delimiter: &'a [u8], field: i64) -> Result<&'a [u8]> {
    let mut fields = fields(text, delimiter);
    let index = match field {
        0 => return Err(SqlError::invalid_parameter("field position must not be zero")),
        1.. => field - 1,
        _ => fields.clone().count() as i64 + field,
    };
    Ok(usize::try_from(index).ok().and_then(|index| fields.nth(index)).unwrap_or_default())
}

fn character(code: i64) -> Result<char> {
    let problem = match (code, char::from_u32(code as u32)) {
        (..0, _) => return Err(SqlError::invalid_parameter("character number must be positive")),
        (0, _) => "null character not permitted".to_owned(),
        (_, Some(character)) => return Ok(character),
        (..0x11_0000, None) => format!("requested character not valid for encoding: {code}"),
        (_, None) => format!("requested character too large for encoding: {code}"),
    };
    Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, problem))
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES {
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large"));
    }
    SqlError::check_room(bytes)
}

fn allocate(arena: &Bump, bytes: usize, fill: u8) -> Result<&mut [u8]> {
    check_size(bytes)?;
    let out_of_memory = |_| SqlError::new(SqlState::OUT_OF_MEMORY, "out of memory");
    arena.try_alloc_slice_fill_copy(bytes, fill).map_err(out_of_memory)
}

/// The first `bytes` of `unit` repeated without end.
fn cycle<'a>(arena: &'a Bump, unit: &[u8], bytes: usize) -> Result<&'a [u8]> {
    let Some(&first) = unit.first() else { return Ok(b"") };
    let result = allocate(arena, bytes, first)?;
    if unit.len() > 1 {
        let mut done = unit.len().min(bytes);
        result[..done].copy_from_slice(&unit[..done]);
        while done < bytes {
            result.copy_within(..done.min(bytes - done), done);
            done *= 2;
        }
    }
    Ok(result)
}

fn join<'a, 'p>(
    arena: &'a Bump,
    parts: impl Iterator<Item = &'p [u8]> + Clone,
    separator: &'p [u8],
) -> Result<&'a [u8]> {
    let pieces = parts.flat_map(|part| [separator, part]).skip(1);
    let result = allocate(arena, pieces.clone().map(<[u8]>::len).sum(), 0)?;
    let mut at = 0;
    for piece in pieces {
        result[at..][..piece.len()].copy_from_slice(piece);
        at += piece.len();
    }
    Ok(result)
}

pub(super) fn append<'a>(arena: &'a Bump, first: &[u8], second: &[u8]) -> Result<&'a [u8]> {
    join(arena, [first, second].into_iter(), b"")
}

/// What `text` lacks to be `width` characters long.
fn padding<'a>(arena: &'a Bump, text: &[u8], width: i64, fill: &[u8]) -> Result<&'a [u8]> {
    let (missing, unit) = ((width - length(text)).max(0), length(fill).max(1));
    cycle(arena, fill, (missing / unit) as usize * fill.len() + split(fill, missing % unit).0.len())
}

fn pad_left<'a>(arena: &'a Bump, text: &[u8], width: i64, fill: &[u8]) -> Result<&'a [u8]> {
    append(arena, padding(arena, text, width, fill)?, split(text, width).0)
}

fn pad_right<'a>(arena: &'a Bump, text: &[u8], width: i64, fill: &[u8]) -> Result<&'a [u8]> {
    append(arena, split(text, width).0, padding(arena, text, width, fill)?)
}
