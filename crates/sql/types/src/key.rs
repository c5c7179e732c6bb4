//! Values as bytes that sort as the values do, for indexes and sorts.
//!
//! Equal values have equal keys, and no key is a prefix of another, so the keys of several columns
//! can be joined. Not all can be decoded: they forget a numeric's scale and trailing blanks.
//!
//! | Value    | Key                                                                              |
//! |----------|----------------------------------------------------------------------------------|
//! | NULL     | `00` if first, `FF` if last; no other key starts with either                     |
//! | integer  | `80 + n`, or `7F - n` if negative; then its `n` significant bytes, big-endian    |
//! | float    | the integer that has its rank                                                    |
//! | interval | two integers: its span in days, and the microseconds that are left               |
//! | bytes    | `80`; the bytes, with `00` as `01 01` and `01` as `01 02`; `00`                  |
//! | numeric  | its class; then its exponent, digit pairs plus 1, and `00`, inverted if negative |
//! | array    | `80`; each element's key; `00`; its rank, lengths and lower bounds as integers   |
//! | record   | `80`; each field's key, or `FE` for NULL, up to the last that is not NULL; `FF`  |
//! | range    | `80`; `00` if empty, or else `01` and each bound's key with a byte for its side  |
//!
//! A descending key is the ascending one inverted.

use crate::codec::{float_rank, unpadded};
use crate::datetime::{DAY, Interval};
use crate::json::Jsonb;
use crate::ty::Order;
use crate::{Datum, Numeric, ShortNumeric, Type};

const NULL_FIRST: u8 = 0x00;
const NULL_LAST: u8 = 0xFF;
pub(crate) const MIDDLE: u8 = 0x80;
const END: u8 = 0;
const ESCAPE: u8 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SortOrder {
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortOrder {
    pub const ASCENDING: Self = Self { descending: false, nulls_first: false };
    pub const DESCENDING: Self = Self { descending: true, nulls_first: true };

    /// The order in which a backward scan meets the same keys.
    pub const fn reversed(self) -> Self {
        Self { descending: !self.descending, nulls_first: !self.nulls_first }
    }
}

/// Appends the key of one value.
#[inline(always)]
pub fn encode(ty: Type, value: Datum<'_>, order: SortOrder, out: &mut Vec<u8>) {
    match (ty, value, order.descending) {
        (Type::Int4 | Type::Int8, Datum::Int(value), false) => encode_integer(value, out),
        _ => encode_any(ty, value, order, out),
    }
}

fn encode_any(ty: Type, value: Datum<'_>, order: SortOrder, out: &mut Vec<u8>) {
    if value.is_null() {
        return out.push(if order.nulls_first { NULL_FIRST } else { NULL_LAST });
    }
    let start = out.len();
    match ty.order() {
        Order::Signed => encode_integer(value.as_int(), out),
        Order::Unsigned => encode_integer(value.as_int() ^ i64::MIN, out),
        Order::Bool => out.push(MIDDLE + u8::from(value.as_bool())),
        Order::Float => encode_integer(float_rank(value.as_float()), out),
        Order::Bytewise => encode_bytes(value.as_bytes(), out),
        Order::Padded => encode_bytes(unpadded(value.as_bytes()), out),
        Order::Span => encode_span(Interval::from_datum(value).span(), out),
        Order::Document => Jsonb::from_datum(value).encode_key(out),
        Order::Decimal => match ShortNumeric::unpack(value.as_bytes()) {
            Some(short) => encode_short_numeric(short, out),
            None => encode_numeric(&Numeric::unpack(value.as_bytes()), out),
        },
        Order::Caseless | Order::Keyed => encode_bytes(&ty.sort_key(value), out),
        Order::Derived => ty.encode_derived_key(value, out),
    }
    if order.descending {
        invert(&mut out[start..]);
    }
}

/// Whether a value of this type can be read back from its key.
#[inline(always)]
pub fn is_reversible(ty: Type) -> bool {
    matches!(ty.order(), Order::Signed | Order::Bool | Order::Bytewise)
}

/// Takes the key of a [reversible](is_reversible) value off the front of `key`.
pub fn decode<'a>(
    ty: Type,
    order: SortOrder,
    key: &mut &[u8],
    arena: &'a crate::Bump,
) -> Option<Datum<'a>> {
    let first = *key.split_off_first()?;
    if first == NULL_FIRST || first == NULL_LAST {
        return Some(Datum::Null);
    }
    let mask = if order.descending { u8::MAX } else { 0 };
    let mut next = || key.split_off_first().map(|byte| byte ^ mask);
    Some(match (ty.order(), first ^ mask) {
        (Order::Bool, first) => Datum::Bool(first != MIDDLE),
        (Order::Bytewise, _) => {
            let mut bytes = bumpalo::collections::Vec::new_in(arena);
            loop {
                match next()? {
                    END => break Datum::Bytes(bytes.into_bump_slice()),
                    ESCAPE => bytes.push(next()?.checked_sub(1)?),
                    byte => bytes.push(byte),
                }
            }
        }
        (_, first) => {
            let (sign, length) =
                if first < MIDDLE { (-1, MIDDLE - 1 - first) } else { (0, first - MIDDLE) };
            Datum::Int(
                (0..length)
                    .try_fold(sign, |value: i64, _| Some(value << 8 | i64::from(next()?)))?,
            )
        }
    })
}

/// Appended to the keys of the columns before it, these bound a column's values that are not
/// NULL, in either order: the first is at or below them all, the second above.
pub const NOT_NULL_BOUNDS: (u8, u8) = (NULL_FIRST + 1, NULL_LAST);

/// Turns `key` into the least byte string above everything that starts with it. False, leaving it
/// empty, if there is none.
pub fn advance_past_prefix(key: &mut Vec<u8>) -> bool {
    while let Some(last) = key.pop() {
        if last != u8::MAX {
            key.push(last + 1);
            return true;
        }
    }
    false
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[inline]
pub(crate) fn encode_integer(value: i64, out: &mut Vec<u8>) {
    let magnitude = if value < 0 { !value } else { value };
    let length = 8 - magnitude.leading_zeros() as u8 / 8;
    let mut key = [if value < 0 { MIDDLE - 1 - length } else { MIDDLE + length }; 9];
    key[1..].copy_from_slice(&value.wrapping_shl(64 - 8 * u32::from(length)).to_be_bytes());
    // Copying a constant length and cutting it back is cheaper than copying a variable one.
    let end = out.len() + 1 + usize::from(length);
    out.extend_from_slice(&key);
    out.truncate(end);
}

fn encode_span(micros: i128, out: &mut Vec<u8>) {
    encode_integer(micros.div_euclid(DAY.into()) as i64, out);
    encode_integer(micros.rem_euclid(DAY.into()) as i64, out);
}

pub(crate) fn encode_bytes(mut bytes: &[u8], out: &mut Vec<u8>) {
    out.push(MIDDLE);
    while let Some(at) = memchr::memchr2(END, ESCAPE, bytes) {
        out.extend_from_slice(&bytes[..at]);
        out.extend_from_slice(&[ESCAPE, bytes[at] + 1]);
        bytes = &bytes[at + 1..];
    }
    out.extend_from_slice(bytes);
    out.push(END);
}

pub(crate) fn encode_numeric(value: &Numeric, out: &mut Vec<u8>) {
    out.push(MIDDLE.wrapping_add_signed(value.class()));
    let Some((digits, exponent)) = value.significant_digits() else { return };
    let pairs = digits.as_bytes().chunks(2);
    let pairs = pairs.map(|pair| (pair[0] - b'0') * 10 + pair.get(1).map_or(0, |low| low - b'0'));
    encode_digits(pairs, exponent, value.is_negative(), out);
}

fn encode_short_numeric(value: ShortNumeric, out: &mut Vec<u8>) {
    out.push(MIDDLE.wrapping_add_signed(value.coefficient.signum() as i8));
    if let Some((pairs, exponent)) = value.digit_pairs(&mut [0; 10]) {
        encode_digits(pairs.iter().copied(), exponent, value.coefficient < 0, out);
    }
}

#[inline]
fn encode_digits(
    pairs: impl Iterator<Item = u8>,
    exponent: i64,
    is_negative: bool,
    out: &mut Vec<u8>,
) {
    let start = out.len();
    encode_integer(exponent, out);
    out.extend(pairs.map(|pair| pair + 1));
    out.push(END);
    if is_negative {
        invert(&mut out[start..]);
    }
}
