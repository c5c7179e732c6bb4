//! `bit` and `bit varying`.
//!
//! A value is packed five bits to a byte, as digits in base three: 1 for a zero, 2 for a one, and
//! 0 past the end. So it needs no length, and values are ordered as their bytes are.

use super::{Codec, wrong_length};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Typmod};

const WEIGHTS: [u8; 5] = [81, 27, 9, 3, 1];

pub fn pack_bits<'a>(bits: &[bool], arena: &'a Bump) -> Datum<'a> {
    let byte = |five: &[bool]| {
        five.iter().zip(WEIGHTS).map(|(&bit, weight)| weight << u8::from(bit)).sum::<u8>()
    };
    Datum::Bytes(arena.alloc_slice_fill_iter(bits.chunks(WEIGHTS.len()).map(byte)))
}

pub fn unpack_bits(value: Datum<'_>) -> Vec<bool> {
    let digits = value.as_bytes().iter().flat_map(|byte| WEIGHTS.map(|weight| byte / weight % 3));
    digits.take_while(|&digit| digit > 0).map(|digit| digit == 2).collect()
}

pub(crate) struct BitString<const IS_VARYING: bool>;
pub(crate) const FIXED_BITS: BitString<false> = BitString;
pub(crate) const VARYING_BITS: BitString<true> = BitString;

impl<const IS_VARYING: bool> Codec for BitString<IS_VARYING> {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let (digits, width, name) = match text.strip_prefix(['x', 'X']) {
            Some(digits) => (digits, 4, "hexadecimal"),
            None => (text.strip_prefix(['b', 'B']).unwrap_or(text), 1, "binary"),
        };
        let mut bits = Vec::new();
        for digit in digits.chars() {
            let value = digit.to_digit(1 << width).ok_or_else(|| {
                SqlError::new(
                    SqlState::INVALID_TEXT_REPRESENTATION,
                    format!("\"{digit}\" is not a valid {name} digit"),
                )
            })?;
            bits.extend((0..width).rev().map(|place| value >> place & 1 == 1));
        }
        Ok(pack_bits(&bits, arena))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        let (count, bytes) = bytes.split_first_chunk().ok_or_else(|| wrong_length(0, 4))?;
        let count = u32::from_be_bytes(*count) as usize;
        if bytes.len() != count.div_ceil(8) {
            return Err(wrong_length(bytes.len(), count.div_ceil(8)));
        }
        let bits: Vec<_> = (0..count).map(|at| bytes[at / 8] << (at % 8) >= 0x80).collect();
        Ok(pack_bits(&bits, arena))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        out.extend(unpack_bits(value).into_iter().map(|bit| b'0' + u8::from(bit)));
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let bits = unpack_bits(value);
        let byte = |eight: &[bool]| {
            (0..).zip(eight).map(|(at, &bit)| u8::from(bit) << (7 - at)).sum::<u8>()
        };
        out.extend((bits.len() as u32).to_be_bytes());
        out.extend(bits.chunks(8).map(byte));
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        explicit: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let (mut bits, wanted) = (unpack_bits(value), typmod.0 as usize);
        let (state, message) = match bits.len() {
            length if length == wanted || IS_VARYING && length < wanted => return Ok(value),
            _ if explicit => {
                bits.resize(wanted, false);
                return Ok(pack_bits(&bits, arena));
            }
            _ if IS_VARYING => (
                SqlState::STRING_DATA_RIGHT_TRUNCATION,
                format!("too long for type bit varying({wanted})"),
            ),
            length => (
                SqlState::STRING_DATA_LENGTH_MISMATCH,
                format!("length {length} does not match type bit({wanted})"),
            ),
        };
        Err(SqlError::new(state, format!("bit string {message}")))
    }
}
