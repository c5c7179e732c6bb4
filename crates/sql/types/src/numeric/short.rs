//! Decimals whose digits fit a machine word, as nearly all do. They are worked on in their packed
//! form, and whatever does not fit is left to [`Numeric`].

use super::{MAX_SCALE, Numeric};
use crate::{Bump, Datum};
use std::cmp::Ordering;

pub(super) const POWERS_OF_TEN: [i64; 19] = {
    let (mut powers, mut exponent) = ([1; 19], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[derive(Clone, Copy, Debug, Default)]
pub struct ShortNumeric {
    pub coefficient: i64,
    pub scale: u32,
}

impl ShortNumeric {
    /// `None` for a longer value, an infinity or NaN.
    #[inline(always)]
    pub fn unpack(packed: &[u8]) -> Option<Self> {
        let length = packed.len() as u32;
        // Two loads that may overlap serve the usual lengths without a branch among them.
        let coefficient = match length {
            4..=8 => {
                let [low, high] = [packed.first_chunk()?, packed.last_chunk()?]
                    .map(|half| u64::from(u32::from_le_bytes(*half)));
                (high << 32 | low << (64 - 8 * length)) as i64 >> (80 - 8 * length)
            }
            3 => (packed[2] as i8).into(),
            9..=10 => i64::from_le_bytes(*packed.last_chunk()?) >> (80 - 8 * length),
            _ => return None,
        };
        Some(Self { coefficient, scale: u16::from_le_bytes(*packed.first_chunk()?).into() })
    }

    #[inline(always)]
    pub fn to_datum(self, arena: &Bump) -> Datum<'_> {
        let Self { coefficient, scale } = self;
        let packed = arena.alloc(((coefficient as u128) << 16 | u128::from(scale)).to_le_bytes());
        let bits = i64::BITS - (coefficient ^ coefficient >> 63).leading_zeros();
        Datum::Bytes(&packed[..3 + bits as usize / 8])
    }

    /// Both coefficients at the greater scale, and that scale.
    #[inline(always)]
    fn aligned(self, other: Self) -> Option<(i64, i64, u32)> {
        if self.scale == other.scale {
            return Some((self.coefficient, other.coefficient, self.scale));
        }
        let scale = self.scale.max(other.scale);
        let raise =
            |it: Self| it.coefficient.checked_mul(*POWERS_OF_TEN.get((scale - it.scale) as usize)?);
        Some((raise(self)?, raise(other)?, scale))
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Option<Self> {
        let (left, right, scale) = self.aligned(other)?;
        Some(Self { coefficient: left.checked_add(right)?, scale })
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Option<Self> {
        let (left, right, scale) = self.aligned(other)?;
        Some(Self { coefficient: left.checked_sub(right)?, scale })
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Option<Self> {
        let scale = Some(self.scale + other.scale).filter(|&scale| scale <= MAX_SCALE)?;
        Some(Self { coefficient: self.coefficient.checked_mul(other.coefficient)?, scale })
    }

    #[inline(always)]
    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        self.aligned(other).map(|(left, right, _)| left.cmp(&right))
    }

    /// As [`Numeric::significant_digits`], but as pairs, and the last of an odd number ends in zero.
    #[inline]
    pub(crate) fn digit_pairs(self, pairs: &mut [u8; 10]) -> Option<(&[u8], i64)> {
        let mut magnitude = self.coefficient.unsigned_abs();
        let logarithm = magnitude.checked_ilog10()?;
        let mut count = logarithm as usize / 2 + 1;
        let mut unfilled = pairs[..count].iter_mut().rev();
        if logarithm % 2 == 0 {
            (*unfilled.next()?, magnitude) = ((magnitude % 10 * 10) as u8, magnitude / 10);
        }
        for pair in unfilled {
            (*pair, magnitude) = ((magnitude % 100) as u8, magnitude / 100);
        }
        while pairs[count - 1] == 0 {
            count -= 1;
        }
        Some((&pairs[..count], i64::from(logarithm) - i64::from(self.scale)))
    }
}

impl From<ShortNumeric> for Numeric {
    #[inline]
    fn from(value: ShortNumeric) -> Self {
        Self::scaled(value.coefficient.into(), value.scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key;

    #[test]
    fn agrees_with_long_arithmetic() {
        let arena = Bump::new();
        let edges = (0..64).flat_map(|bit| [(1 << bit), (1i64 << bit).wrapping_sub(1), -1 << bit]);
        let coefficients = edges.chain(POWERS_OF_TEN).enumerate();
        let values: Vec<_> = coefficients
            .map(|(at, coefficient)| ShortNumeric { coefficient, scale: [0, 2, 2, 21][at % 4] })
            .collect();
        let is_same = |short: Option<ShortNumeric>, long: crate::Result<Numeric>| {
            short.is_none_or(|it| it.to_datum(&arena) == long.unwrap().to_datum(&arena))
        };
        for &one in &values {
            let long = Numeric::from(one);
            let unpacked = ShortNumeric::unpack(long.to_datum(&arena).as_bytes()).unwrap();
            assert_eq!((unpacked.coefficient, unpacked.scale), (one.coefficient, one.scale));
            let (mut short_key, mut long_key) = (Vec::new(), Vec::new());
            let order = crate::SortOrder::ASCENDING;
            key::encode(crate::Type::Numeric, one.to_datum(&arena), order, &mut short_key);
            key::encode_numeric(&long, &mut long_key);
            assert_eq!(short_key, long_key, "{one:?}");
            for &other in &values {
                assert!(is_same(one.plus(other), long.plus(&other.into())));
                assert!(is_same(one.minus(other), long.minus(&other.into())));
                assert!(is_same(one.times(other), long.times(&other.into())));
                assert!(one.compare(other).is_none_or(|it| it == long.cmp(&other.into())));
            }
        }
    }
}
