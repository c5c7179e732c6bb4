//! Functions on `bytea`: digests, encodings, and single bytes and bits.

use super::string::{append, check_size, slice, span};
use crate::Call;
use crate::declare::{Topic, function};
use crate::value::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;
use unlatch_types::{self as types, Encoding, Result, SqlError, SqlState};

const BASE64_LINE_BYTES: usize = 76;

macro_rules! digests {
    ($($name:literal $hash:ty;)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn[call](bytes: Bytea) -> Bytea { keep(call, <$hash>::digest(bytes)) }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    digests!("sha224" sha2::Sha224; "sha256" sha2::Sha256; "sha384" sha2::Sha384; "sha512" sha2::Sha512;),
    declare! {
        #[function("md5")]
        Immutable fn[call](text: Text) -> Text { encode(call, &md5::Md5::digest(text), "hex") }

        #[function("md5")]
        Immutable fn[call](bytes: Bytea) -> Text { encode(call, &md5::Md5::digest(bytes), "hex") }

        #[function("encode")]
        Immutable fn[call](bytes: Bytea, format: Text) -> Text { encode(call, bytes, as_str(format)) }

        #[function("decode")]
        Immutable fn[call](text: Text, format: Text) -> Bytea {
            match &*as_str(format).to_ascii_lowercase() {
                "hex" => types::parse_hex(as_str(text), call.arena),
                "escape" => types::parse_escaped(text, call.arena),
                "base64" => {
                    let symbols: Vec<_> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
                    let invalid = |error| SqlError::invalid_parameter(format!("invalid base64 sequence: {error}"));
                    keep(call, BASE64_STANDARD.decode(symbols).map_err(invalid)?)
                }
                other => Err(unknown_format(other)),
            }
        }

        #[function("convert_to")]
        Stable fn[call](text: Text, to: Name) -> Bytea { keep(call, encoding(to)?.encode(text)?) }

        #[function("convert")]
        Stable fn[call](bytes: Bytea, from: Name, to: Name) -> Bytea { keep(call, encoding(to)?.encode(encoding(from)?.decode(bytes)?.as_bytes())?) }

        #[function("convert_from")]
        Stable fn[call](bytes: Bytea, from: Name) -> Text { keep(call, &*encoding(from)?.decode(bytes)?) }

        #[function("bit_length")]
        Immutable fn(bytes: Bytea) -> Int4 { Int4::checked(8 * bytes.len() as i64) }

        #[function("bit_count")]
        Immutable fn(bytes: Bytea) -> Int8 { Ok(bytes.iter().map(|byte| i64::from(byte.count_ones())).sum()) }

        #[function("position")]
        Immutable fn(bytes: Bytea, part: Bytea) -> Int4 { Ok(memchr::memmem::find(bytes, part).map_or(0, |at| at as i64 + 1)) }

        #[function("reverse")]
        Immutable fn[call](bytes: Bytea) -> Bytea { Ok(call.arena.alloc_slice_fill_iter(bytes.iter().rev().copied())) }

        #[function("btrim")]
        Immutable fn(bytes: Bytea, set: Bytea) -> Bytea { Ok(trim_start(trim_end(bytes, set), set)) }

        #[function("ltrim")]
        Immutable fn(bytes: Bytea, set: Bytea) -> Bytea { Ok(trim_start(bytes, set)) }

        #[function("rtrim")]
        Immutable fn(bytes: Bytea, set: Bytea) -> Bytea { Ok(trim_end(bytes, set)) }

        #[function("overlay")]
        Immutable fn[call](bytes: Bytea, new: Bytea, start: Int4) -> Bytea { overlay(call, bytes, new, start, new.len() as i64) }

        #[function("overlay")]
        Immutable fn[call](bytes: Bytea, new: Bytea, start: Int4, count: Int4) -> Bytea { overlay(call, bytes, new, start, count) }

        #[function("get_byte")]
        Immutable fn(bytes: Bytea, at: Int4) -> Int4 { Ok(bytes[index(at, bytes.len())?].into()) }

        #[function("get_bit")]
        Immutable fn(bytes: Bytea, at: Int8) -> Int4 { Ok((bytes[index(at, 8 * bytes.len())? / 8] >> (at % 8) & 1).into()) }

        #[function("set_byte")]
        Immutable fn[call](bytes: Bytea, at: Int4, value: Int4) -> Bytea {
            let result = call.arena.alloc_slice_copy(bytes);
            result[index(at, bytes.len())?] = value as u8;
            Ok(result)
        }

        #[function("set_bit")]
        Immutable fn[call](bytes: Bytea, at: Int8, value: Int4) -> Bytea {
            let (result, at) = (call.arena.alloc_slice_copy(bytes), index(at, 8 * bytes.len())?);
            result[at / 8] = result[at / 8] & !(1 << (at % 8)) | new_bit(value)? << (at % 8);
            Ok(result)
        }
    },
];

pub(super) fn keep<'a>(call: &Call<'_, 'a>, bytes: impl AsRef<[u8]>) -> Result<&'a [u8]> {
    check_size(bytes.as_ref().len())?;
    Ok(call.arena.alloc_slice_copy(bytes.as_ref()))
}

fn encode<'a>(call: &Call<'_, 'a>, bytes: &[u8], format: &str) -> Result<&'a [u8]> {
    let mut text = Vec::new();
    match &*format.to_ascii_lowercase() {
        "hex" => text.extend(
            bytes
                .iter()
                .flat_map(|byte| [byte >> 4, byte & 15])
                .map(|digit| b"0123456789abcdef"[usize::from(digit)]),
        ),
        "escape" => bytes.iter().for_each(|&byte| match byte {
            0 | 128.. => text.extend(format!("\\{byte:03o}").bytes()),
            b'\\' => text.extend(b"\\\\"),
            _ => text.push(byte),
        }),
        "base64" => {
            for line in bytes.chunks(BASE64_LINE_BYTES / 4 * 3) {
                text.extend(BASE64_STANDARD.encode(line).bytes());
                text.extend((line.len() == BASE64_LINE_BYTES / 4 * 3).then_some(b'\n'));
            }
        }
        other => return Err(unknown_format(other)),
    }
    keep(call, text)
}

fn unknown_format(format: &str) -> SqlError {
    SqlError::invalid_parameter(format!("unrecognized encoding: \"{format}\""))
}

fn encoding(name: &[u8]) -> Result<Encoding> {
    Encoding::named(as_str(name))
}

fn trim_start<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[bytes.iter().take_while(|byte| set.contains(byte)).count()..]
}

fn trim_end<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[..bytes.iter().rposition(|byte| !set.contains(byte)).map_or(0, |last| last + 1)]
}

fn overlay<'a>(
    call: &Call<'_, 'a>,
    bytes: &[u8],
    new: &[u8],
    start: i64,
    count: i64,
) -> Result<&'a [u8]> {
    let head = append(call.arena, slice(bytes, span(1, start - 1)?), new)?;
    append(call.arena, head, slice(bytes, Int4::checked(start + count)? - 1..i64::MAX))
}

pub(super) fn index(at: i64, length: usize) -> Result<usize> {
    usize::try_from(at).ok().filter(|&at| at < length).ok_or_else(|| {
        let message = format!("index {at} out of valid range, 0..{}", length as i64 - 1);
        SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

pub(super) fn new_bit(value: i64) -> Result<u8> {
    if value & !1 == 0 {
        Ok(value as u8)
    } else {
        Err(SqlError::invalid_parameter("new bit must be 0 or 1"))
    }
}
