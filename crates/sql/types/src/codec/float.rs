//! `real` and `double precision`.

use super::{Codec, append, exactly, invalid_syntax, split_sign, trim_blanks};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};
use std::fmt::LowerExp;
use std::str::FromStr;

macro_rules! float_codec {
    ($name:ident, $native:ty) => {
        pub(crate) struct $name;

        impl Codec for $name {
            fn parse_text<'a>(
                &self,
                text: &'a str,
                _: &dyn Environment,
                _: &'a Bump,
            ) -> Result<Datum<'a>> {
                parse::<$native>(text, Type::$name).map(Datum::Float)
            }

            fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
                Ok(Datum::Float(<$native>::from_be_bytes(exactly(bytes)?).into()))
            }

            fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
                let (value, digits) = (value.as_float() as $native, <$native>::DIGITS as i32);
                write(value, digits, session.extra_float_digits(), out);
            }

            fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
                out.extend_from_slice(&(value.as_float() as $native).to_be_bytes());
            }
        }
    };
}

float_codec!(Float4, f32);
float_codec!(Float8, f64);

/// An integer that sorts as SQL sorts floats: both zeros alike, and every NaN above infinity.
#[inline]
pub(crate) fn float_rank(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    match value {
        _ if value.is_nan() => i64::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}

fn parse<T: FromStr + Into<f64>>(text: &str, ty: Type) -> Result<f64> {
    let number = trim_blanks(text);
    let value: f64 = number.parse::<T>().map_err(|_| invalid_syntax(ty, text))?.into();
    let mantissa = split_sign(number).1.split(['e', 'E']).next().unwrap_or_default();
    let is_finite_and_not_zero = mantissa.contains(|c| matches!(c, '1'..='9'));
    if is_finite_and_not_zero && (value == 0.0 || value.is_infinite()) {
        let message = format!("\"{number}\" is out of range for type {ty}");
        return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    }
    Ok(value)
}

/// The digits of `1.25e3` and the like, without a sign, and the first one's power of ten.
fn split_scientific(text: &str) -> (String, i32) {
    let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
    (mantissa.replace(['-', '.'], ""), exponent.parse().expect("an exponent is a number"))
}

fn rounded(value: impl LowerExp, digits: usize) -> (String, i32) {
    split_scientific(&format!("{value:.*e}", digits - 1))
}

/// The fewest digits that identify `value`. Unlike Rust, PostgreSQL rounds a tie to even, and
/// avoids a decimal that lies exactly between two floats.
fn shortest<T: Copy + LowerExp + FromStr + Into<f64>>(value: T) -> (String, i32) {
    const ALWAYS_ENOUGH: usize = 17;
    let is_unambiguous = |(digits, exponent): &(String, i32)| {
        let Ok(whole @ 1..) = digits.parse::<u128>() else { return true };
        let nudged = [-1, 1].map(|nudge| (whole * 10u128.pow(20)).wrapping_add_signed(nudge));
        nudged.iter().all(|nudged| {
            let text = format!("{nudged}e{}", exponent - 19 - digits.len() as i32);
            text.parse::<T>().is_ok_and(|read| read.into() == value.into().abs())
        })
    };
    let own = split_scientific(&format!("{value:e}"));
    let length = own.0.len();
    let longer = (length + 1..ALWAYS_ENOUGH).map(|digits| rounded(value, digits));
    let mut candidates = [rounded(value, length), own].into_iter().chain(longer);
    candidates.find(is_unambiguous).unwrap_or_else(|| rounded(value, ALWAYS_ENOUGH))
}

/// With extra digits, the shortest text that reads back the same; without, rounded like `%g`.
fn write<T>(value: T, digits: i32, extra: i32, out: &mut Vec<u8>)
where
    T: Copy + LowerExp + FromStr + Into<f64>,
{
    let wide: f64 = value.into();
    if wide.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if wide.is_sign_negative() {
        out.push(b'-');
    }
    if wide.is_infinite() {
        return out.extend_from_slice(b"Infinity");
    }
    let precision = (digits + extra.min(0)).max(1);
    let (mantissa, exponent) =
        if extra > 0 { shortest(value) } else { rounded(value, precision as usize) };
    let mantissa = &mantissa[..mantissa.trim_end_matches('0').len().max(1)];

    let point = |fraction: &str| if fraction.is_empty() { "" } else { "." };
    if exponent < -4 || exponent >= precision {
        let (first, rest) = mantissa.split_at(1);
        append(out, format_args!("{first}{}{rest}e{exponent:+03}", point(rest)));
    } else if exponent < 0 {
        let width = mantissa.len() + (-exponent - 1) as usize;
        append(out, format_args!("0.{mantissa:0>width$}"));
    } else {
        let width = exponent as usize + 1;
        let (whole, rest) = mantissa.split_at(width.min(mantissa.len()));
        append(out, format_args!("{whole:0<width$}{}{rest}", point(rest)));
    }
}
