//! `smallint`, `integer` and `bigint`.

use super::{Codec, exactly, invalid_syntax, split_sign, trim_blanks};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};

macro_rules! integer_codec {
    ($name:ident, $native:ty) => {
        pub(crate) struct $name;

        impl Codec for $name {
            fn parse_text<'a>(
                &self,
                text: &'a str,
                _: &dyn Environment,
                _: &'a Bump,
            ) -> Result<Datum<'a>> {
                match text.parse::<$native>() {
                    Ok(value) => Ok(Datum::Int(value.into())),
                    Err(_) => parse_any_form::<$native>(text, Type::$name).map(Datum::Int),
                }
            }

            fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
                Ok(Datum::Int(<$native>::from_be_bytes(exactly(bytes)?).into()))
            }

            fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
                write_integer(value.as_int() as $native, out);
            }

            fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
                out.extend_from_slice(&(value.as_int() as $native).to_be_bytes());
            }
        }
    };
}

integer_codec!(Int2, i16);
integer_codec!(Int4, i32);
integer_codec!(Int8, i64);

#[inline]
pub(crate) fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The number, if it is just one to nine digits.
#[inline(always)]
pub(crate) fn few_digits(bytes: &[u8]) -> Option<u32> {
    let append = |number: u32, &byte: &u8| {
        let digit = u32::from(byte).wrapping_sub(b'0'.into());
        (digit < 10).then(|| number * 10 + digit)
    };
    if (1..=9).contains(&bytes.len()) { bytes.iter().try_fold(0, append) } else { None }
}

#[cold]
fn parse_any_form<T: TryFrom<i128> + Into<i64>>(text: &str, ty: Type) -> Result<i64> {
    let (negative, unsigned) = split_sign(trim_blanks(text));
    let (radix, digits) = split_radix(unsigned);
    let digits = without_separators(digits, radix).ok_or_else(|| invalid_syntax(ty, text))?;
    let magnitude = i128::from_str_radix(&digits, radix).ok();
    let value = magnitude.and_then(|value| T::try_from(if negative { -value } else { value }).ok());
    value.map(T::into).ok_or_else(|| value_out_of_range(ty, text))
}

pub(super) fn value_out_of_range(ty: Type, text: &str) -> SqlError {
    let message = format!("value \"{text}\" is out of range for type {ty}");
    SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message)
}

/// Takes off `0x`, `0o` or `0b`, and the underscore that may follow it.
pub(crate) fn split_radix(text: &str) -> (u32, &str) {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return (10, text),
    };
    (radix, text[2..].strip_prefix('_').unwrap_or(&text[2..]))
}

/// The digits, if there are some and each underscore stands between two.
pub(crate) fn without_separators(digits: &str, radix: u32) -> Option<std::borrow::Cow<'_, str>> {
    let is_group = |group: &str| !group.is_empty() && group.chars().all(|c| c.is_digit(radix));
    if is_group(digits) {
        return Some(digits.into());
    }
    digits.split('_').all(is_group).then(|| digits.replace('_', "").into())
}
