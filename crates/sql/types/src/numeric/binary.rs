//! Decimals to and from the wire's binary form, which is made of big-endian 16-bit words:
//! the number of digits, the first digit's power, the sign, the scale, then digits in base 10,000.

use super::{MAX_SCALE, Numeric, power_of_ten};
use crate::codec::wrong_length;
use crate::{Result, SqlError, SqlState};
use dashu_int::IBig;

pub(super) const BASE: u16 = 10_000;
const HEADER_BYTES: usize = 8;
pub(super) const POSITIVE: u16 = 0;
pub(super) const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;
/// It means nothing, but it is what PostgreSQL sends.
const SCALE_OF_INFINITY: u16 = 32;

fn invalid(what: &str) -> SqlError {
    let message = format!("invalid {what} in external \"numeric\" value");
    SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}

fn write_words(words: impl IntoIterator<Item = u16>, out: &mut Vec<u8>) {
    out.extend(words.into_iter().flat_map(u16::to_be_bytes));
}

/// By halves, so that a long number does not take quadratic time.
fn join_digits(digits: &[[u8; 2]]) -> IBig {
    match digits {
        [] => IBig::ZERO,
        &[digit] => u16::from_be_bytes(digit).into(),
        _ => {
            let (high, low) = digits.split_at(digits.len() / 2);
            join_digits(high) * power_of_ten(4 * low.len() as u32) + join_digits(low)
        }
    }
}

impl Numeric {
    pub(crate) fn parse_binary(bytes: &[u8]) -> Result<Self> {
        let short = || wrong_length(bytes.len(), HEADER_BYTES);
        let (header, digits) = bytes.as_chunks().0.split_first_chunk().ok_or_else(short)?;
        let [count, power, sign, scale] = header.map(u16::from_be_bytes);
        let expected = HEADER_BYTES + 2 * usize::from(count);
        if bytes.len() != expected {
            return Err(wrong_length(bytes.len(), expected));
        }
        if u32::from(scale) > MAX_SCALE {
            return Err(invalid("scale"));
        }
        if digits.iter().any(|&digit| u16::from_be_bytes(digit) >= BASE) {
            return Err(invalid("digit"));
        }
        let coefficient = match sign {
            POSITIVE => join_digits(digits),
            NEGATIVE => -join_digits(digits),
            NAN => return Ok(Self::NaN),
            INFINITY => return Ok(Self::Infinity),
            NEGATIVE_INFINITY => return Ok(Self::NegativeInfinity),
            _ => return Err(invalid("sign")),
        };
        // Digits beyond the scale are cut off.
        let shift = 4 * (i32::from(power as i16) + 1 - i32::from(count)) + i32::from(scale);
        let factor = power_of_ten(shift.unsigned_abs());
        let coefficient = if shift < 0 { coefficient / factor } else { coefficient * factor };
        Self::finite(coefficient, scale.into())
    }

    pub(crate) fn write_binary(&self, out: &mut Vec<u8>) {
        let (sign, scale) = match self {
            Self::Finite(value) if self.is_negative() => (NEGATIVE, value.scale as u16),
            Self::Finite(value) => (POSITIVE, value.scale as u16),
            Self::NegativeInfinity => (NEGATIVE_INFINITY, SCALE_OF_INFINITY),
            Self::Infinity => (INFINITY, SCALE_OF_INFINITY),
            Self::NaN => (NAN, 0),
        };
        let Some((decimals, exponent)) = self.significant_digits() else {
            return write_words([0, 0, sign, scale], out);
        };
        let leading_zeros = 3 - exponent.rem_euclid(4) as usize;
        let count = (leading_zeros + decimals.len()).div_ceil(4);
        write_words([count as u16, exponent.div_euclid(4) as u16, sign, scale], out);
        let decimal = |place: usize| {
            let digit = place.checked_sub(leading_zeros).and_then(|at| decimals.as_bytes().get(at));
            digit.map_or(0, |digit| u16::from(digit - b'0'))
        };
        let digit =
            |index| (4 * index..4 * index + 4).fold(0, |sum, place| sum * 10 + decimal(place));
        write_words((0..count).map(digit), out);
    }
}
