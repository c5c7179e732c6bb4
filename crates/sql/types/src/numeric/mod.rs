//! Exact decimals of any length.
//!
//! A finite value is an integer and a scale, the number of its digits that follow the point. The
//! integer needs no heap up to 38 digits. In a [`Datum`] and in a row a value is packed:
//!
//! | Bytes    | Content, little-endian                                              |
//! |----------|---------------------------------------------------------------------|
//! | 2        | the scale, or `FFFD`, `FFFE`, `FFFF` for -Infinity, Infinity and NaN |
//! | the rest | the integer, in two's complement                                    |

mod arithmetic;
mod binary;
mod short;
mod short_forms;
mod text;
mod transcendental;

pub use short::ShortNumeric;
pub use transcendental::{check_logarithm, check_power, check_root};

use crate::{Bump, Datum, Result, SqlError, SqlState};
use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use std::cmp::Ordering;

const MAX_SCALE: u32 = 16383;
/// The most digits before the point.
const MAX_WHOLE_DIGITS: i64 = 131_072;

const PACKED_NEGATIVE_INFINITY: u16 = 0xFFFD;
const PACKED_INFINITY: u16 = 0xFFFE;
const PACKED_NAN: u16 = 0xFFFF;

/// Ordered as in SQL: the scale does not count, and NaN equals itself and is above all else.
#[derive(Clone, Debug)]
pub enum Numeric {
    NegativeInfinity,
    Finite(Finite),
    Infinity,
    NaN,
}

#[derive(Clone, Debug)]
pub struct Finite {
    coefficient: IBig,
    scale: u32,
}

fn power_of_ten(exponent: u32) -> IBig {
    match 10u128.checked_pow(exponent) {
        Some(power) => power.into(),
        None => IBig::from(10).pow(exponent as usize),
    }
}

fn overflow() -> SqlError {
    SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
}

impl Finite {
    /// The coefficient that the value has at a scale no less than its own.
    fn coefficient_at(&self, scale: u32) -> IBig {
        match scale - self.scale {
            0 => self.coefficient.clone(),
            more => &self.coefficient * power_of_ten(more),
        }
    }

    /// Both coefficients at the greater scale, and that scale.
    fn aligned(&self, other: &Self) -> (IBig, IBig, u32) {
        let scale = self.scale.max(other.scale);
        (self.coefficient_at(scale), other.coefficient_at(scale), scale)
    }

    fn magnitude(&self) -> UBig {
        (&self.coefficient).unsigned_abs()
    }

    /// The power of ten of the first digit. Zero has none.
    fn exponent(&self) -> Option<i64> {
        let magnitude = self.magnitude();
        let logarithm = match u128::try_from(&magnitude) {
            Ok(small) => small.checked_ilog10()?.into(),
            Err(_) => magnitude.ilog(&UBig::from(10u8)) as i64,
        };
        Some(logarithm - i64::from(self.scale))
    }
}

impl Numeric {
    pub const ZERO: Self = Self::Finite(Finite { coefficient: IBig::ZERO, scale: 0 });

    fn finite(coefficient: IBig, scale: u32) -> Result<Self> {
        let value = Finite { coefficient, scale };
        // A decimal digit takes more than three bits, so most values need no counting.
        let is_long = value.coefficient.bit_len() as i64 > 3 * MAX_WHOLE_DIGITS;
        if scale > MAX_SCALE || is_long && value.exponent() >= Some(MAX_WHOLE_DIGITS) {
            return Err(overflow());
        }
        Ok(Self::Finite(value))
    }

    /// With `scale` of the digits after the point.
    pub fn scaled(digits: i128, scale: u32) -> Self {
        Self::Finite(Finite { coefficient: digits.into(), scale })
    }

    fn infinity(negative: bool) -> Self {
        if negative { Self::NegativeInfinity } else { Self::Infinity }
    }

    /// -2 and 2 for the infinities, 3 for NaN, and otherwise the sign.
    pub(crate) fn class(&self) -> i8 {
        match self {
            Self::NegativeInfinity => -2,
            Self::Finite(value) => value.coefficient.cmp(&IBig::ZERO) as i8,
            Self::Infinity => 2,
            Self::NaN => 3,
        }
    }

    pub fn is_negative(&self) -> bool {
        self.class() < 0
    }

    pub fn is_zero(&self) -> bool {
        self.class() == 0
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::NaN)
    }

    /// How many digits follow the point, if the value is finite.
    pub fn scale(&self) -> Option<u32> {
        let Self::Finite(value) = self else { return None };
        Some(value.scale)
    }

    /// The digits from the first to the last that is not zero, and the first one's power of ten.
    pub(crate) fn significant_digits(&self) -> Option<(String, i64)> {
        let Self::Finite(value) = self else { return None };
        let exponent = value.exponent()?;
        let mut digits = value.magnitude().to_string();
        digits.truncate(digits.trim_end_matches('0').len());
        Some((digits, exponent))
    }

    /// Rounds to an integer of type `T`, which errors call `type_name`. `None` if it does not fit.
    pub fn to_integer<T: TryFrom<i128>>(
        &self,
        type_name: impl std::fmt::Display,
    ) -> Result<Option<T>> {
        let Self::Finite(whole) = self.round(0)? else {
            let what = if self.is_nan() { "NaN" } else { "infinity" };
            let message = format!("cannot convert {what} to {type_name}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        };
        Ok(i128::try_from(whole.coefficient).ok().and_then(|value| value.try_into().ok()))
    }

    pub fn from_datum(datum: Datum<'_>) -> Self {
        Self::unpack(datum.as_bytes())
    }

    pub(crate) fn unpack(packed: &[u8]) -> Self {
        if let Some(short) = ShortNumeric::unpack(packed) {
            return short.into();
        }
        let (header, digits) = packed.split_first_chunk().expect("a packed numeric has a header");
        match u16::from_le_bytes(*header) {
            PACKED_NEGATIVE_INFINITY => Self::NegativeInfinity,
            PACKED_INFINITY => Self::Infinity,
            PACKED_NAN => Self::NaN,
            scale => Self::Finite(Finite {
                coefficient: IBig::from_le_bytes(digits),
                scale: scale.into(),
            }),
        }
    }

    pub fn to_datum<'a>(&self, arena: &'a Bump) -> Datum<'a> {
        self.pack(|header, digits| {
            let packed = arena.alloc_slice_fill_copy(2 + digits.len(), 0);
            packed[..2].copy_from_slice(&header);
            packed[2..].copy_from_slice(digits);
            Datum::Bytes(packed)
        })
    }

    /// Hands over the two parts of the packed form.
    #[inline]
    pub(crate) fn pack<T>(&self, take: impl FnOnce([u8; 2], &[u8]) -> T) -> T {
        let pack = |header: u16, digits: &[u8]| take(header.to_le_bytes(), digits);
        match self {
            Self::NegativeInfinity => pack(PACKED_NEGATIVE_INFINITY, &[]),
            Self::Infinity => pack(PACKED_INFINITY, &[]),
            Self::NaN => pack(PACKED_NAN, &[]),
            Self::Finite(Finite { coefficient, scale }) => match i128::try_from(coefficient) {
                Ok(small) => {
                    let bits = i128::BITS - (small ^ small >> 127).leading_zeros();
                    pack(*scale as u16, &small.to_le_bytes()[..bits as usize / 8 + 1])
                }
                Err(_) => pack(*scale as u16, &coefficient.to_le_bytes()),
            },
        }
    }
}

#[inline]
pub(crate) fn compare_packed(left: &[u8], right: &[u8]) -> Ordering {
    let short = || ShortNumeric::unpack(left)?.compare(ShortNumeric::unpack(right)?);
    short().unwrap_or_else(|| compare_long(left, right))
}

#[cold]
fn compare_long(left: &[u8], right: &[u8]) -> Ordering {
    Numeric::unpack(left).cmp(&Numeric::unpack(right))
}

impl From<i128> for Numeric {
    fn from(value: i128) -> Self {
        Self::Finite(Finite { coefficient: value.into(), scale: 0 })
    }
}

impl Ord for Numeric {
    fn cmp(&self, other: &Self) -> Ordering {
        let (Self::Finite(left), Self::Finite(right)) = (self, other) else {
            return self.class().cmp(&other.class());
        };
        let (left, right, _) = left.aligned(right);
        left.cmp(&right)
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}
