//! Decimals to and from text.

use super::{MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, overflow, power_of_ten};
use crate::codec::{
    invalid_syntax, split_radix, split_sign, trim_blanks, without_separators, write_integer,
};
use crate::{Result, SqlError, Type};
use dashu_int::{IBig, UBig};
use std::fmt;
use std::str::FromStr;

impl FromStr for Numeric {
    type Err = SqlError;

    fn from_str(text: &str) -> Result<Self> {
        let number = trim_blanks(text);
        let (negative, unsigned) = split_sign(number);
        if number.eq_ignore_ascii_case("nan") {
            return Ok(Self::NaN);
        }
        if unsigned.eq_ignore_ascii_case("infinity") || unsigned.eq_ignore_ascii_case("inf") {
            return Ok(Self::infinity(negative));
        }
        let magnitude = match split_radix(unsigned) {
            (10, _) => parse_decimal(unsigned),
            (radix, digits) => without_separators(digits, radix)
                .map(|digits| Self::finite(parse_digits(&digits, radix)?, 0)),
        };
        let magnitude = magnitude.ok_or_else(|| invalid_syntax(Type::Numeric, text))??;
        Ok(if negative { magnitude.negated() } else { magnitude })
    }
}

/// `digits` are valid, and may be none.
fn parse_digits(digits: &str, radix: u32) -> Result<IBig> {
    match digits.trim_start_matches('0') {
        "" => Ok(IBig::ZERO),
        // Too long in any radix, and slow to convert.
        long if long.len() as i64 > 4 * MAX_WHOLE_DIGITS => Err(overflow()),
        digits => UBig::from_str_radix(digits, radix).map(IBig::from).map_err(|_| overflow()),
    }
}

/// `None` for bad syntax.
fn parse_decimal(text: &str) -> Option<Result<Numeric>> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let [whole, fraction] = [whole, fraction]
        .map(|part| if part.is_empty() { Some(part.into()) } else { without_separators(part, 10) });
    let (is_small, exponent) = split_sign(exponent);
    let exponent = without_separators(exponent, 10)?.parse::<i32>().unwrap_or(i32::MAX);
    if exponent > i32::MAX / 2 {
        return Some(Err(overflow()));
    }
    Some(assemble(&whole?, &fraction?, if is_small { -exponent } else { exponent }))
}

fn assemble(whole: &str, fraction: &str, exponent: i32) -> Result<Numeric> {
    let scale = fraction.len() as i64 - i64::from(exponent);
    if scale > MAX_SCALE.into() {
        return Err(overflow());
    }
    let mut digits = smallvec::SmallVec::<[u8; 64]>::from_slice(whole.as_bytes());
    digits.extend_from_slice(fraction.as_bytes());
    let coefficient = parse_digits(&String::from_utf8_lossy(&digits), 10)?;
    match scale {
        0.. => Numeric::finite(coefficient, scale as u32),
        _ if coefficient.is_zero() => Ok(Numeric::ZERO),
        _ if -scale > MAX_WHOLE_DIGITS => Err(overflow()),
        _ => Numeric::finite(coefficient * power_of_ten(-scale as u32), 0),
    }
}

impl Numeric {
    pub(crate) fn write_text(&self, out: &mut Vec<u8>) {
        let value = match self {
            Self::Finite(value) => value,
            Self::NegativeInfinity => return out.extend_from_slice(b"-Infinity"),
            Self::Infinity => return out.extend_from_slice(b"Infinity"),
            Self::NaN => return out.extend_from_slice(b"NaN"),
        };
        if self.is_negative() {
            out.push(b'-');
        }
        let (start, magnitude, scale) = (out.len(), value.magnitude(), value.scale as usize);
        match u128::try_from(&magnitude) {
            Ok(small) => write_integer(small, out),
            Err(_) => out.extend_from_slice(magnitude.to_string().as_bytes()),
        }
        if scale > 0 {
            let leading_zeros = (scale + 1).saturating_sub(out.len() - start);
            out.splice(start..start, std::iter::repeat_n(b'0', leading_zeros));
            out.insert(out.len() - scale, b'.');
        }
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}
