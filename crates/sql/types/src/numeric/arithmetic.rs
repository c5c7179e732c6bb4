//! Arithmetic, with the result scales that PostgreSQL gives.

use super::{Finite, MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, power_of_ten};
use crate::{Result, SqlError, SqlState};
use dashu_int::IBig;
use dashu_int::ops::{DivRem, UnsignedAbs};

/// A quotient has about this many significant digits, or more.
const QUOTIENT_DIGITS: i64 = 16;
const MAX_QUOTIENT_SCALE: i64 = 1000;

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfAwayFromZero,
    TowardZero,
    Up,
    Down,
}

pub(super) fn divide(dividend: &IBig, divisor: &IBig, rounding: Rounding) -> IBig {
    let (quotient, remainder) = dividend.div_rem(divisor);
    let away = remainder.signum() * divisor.signum();
    match rounding {
        Rounding::HalfAwayFromZero if remainder.unsigned_abs() << 1 >= divisor.unsigned_abs() => {
            quotient + away
        }
        Rounding::Up => quotient + away.max(IBig::ZERO),
        Rounding::Down => quotient + away.min(IBig::ZERO),
        _ => quotient,
    }
}

impl Finite {
    /// A negative scale rounds to tens, hundreds and so on.
    fn at_scale(&self, scale: i32, rounding: Rounding) -> Result<Numeric> {
        let scale = scale.clamp(-MAX_WHOLE_DIGITS as i32 - 1, MAX_SCALE as i32);
        let Ok(dropped @ 1..) = u32::try_from(self.scale as i32 - scale) else {
            return Numeric::finite(self.coefficient_at(scale as u32), scale as u32);
        };
        let kept = divide(&self.coefficient, &power_of_ten(dropped), rounding);
        match u32::try_from(scale) {
            Ok(scale) => Numeric::finite(kept, scale),
            Err(_) => Numeric::finite(kept * power_of_ten(scale.unsigned_abs()), 0),
        }
    }

    /// The position and the value of the first digit in base 10,000.
    fn leading_group(&self) -> (i64, IBig) {
        let Some(exponent) = self.exponent() else { return (0, IBig::ZERO) };
        let position = exponent.div_euclid(4);
        let magnitude = IBig::from(self.magnitude());
        let following = position * 4 + i64::from(self.scale);
        let power = power_of_ten(following.unsigned_abs() as u32);
        (position, if following < 0 { magnitude * power } else { magnitude / power })
    }

    /// Clients see this scale, so it follows PostgreSQL's estimate, which is made in base 10,000.
    fn quotient_scale(&self, divisor: &Self) -> u32 {
        let ((above, first), (below, divisor_first)) =
            (self.leading_group(), divisor.leading_group());
        let groups = above - below - i64::from(first <= divisor_first);
        let least = self.scale.max(divisor.scale).into();
        (QUOTIENT_DIGITS - 4 * groups).max(least).min(MAX_QUOTIENT_SCALE) as u32
    }

    fn quotient(&self, divisor: &Self, scale: u32, rounding: Rounding) -> Result<Numeric> {
        let (dividend, divisor, _) = self.aligned(divisor);
        Numeric::finite(divide(&(dividend * power_of_ten(scale)), &divisor, rounding), scale)
    }
}

impl Numeric {
    pub fn negated(&self) -> Self {
        match self {
            Self::Finite(Finite { coefficient, scale }) => {
                Self::Finite(Finite { coefficient: -coefficient, scale: *scale })
            }
            Self::NaN => Self::NaN,
            infinite => Self::infinity(!infinite.is_negative()),
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.negated() } else { self.clone() }
    }

    pub fn sign(&self) -> Self {
        if self.is_nan() { Self::NaN } else { i128::from(self.class().signum()).into() }
    }

    pub fn plus(&self, other: &Self) -> Result<Self> {
        match (self, other) {
            (Self::Finite(left), Self::Finite(right)) => {
                let (left, right, scale) = left.aligned(right);
                Self::finite(left + right, scale)
            }
            (special, Self::Finite(_)) | (Self::Finite(_), special) => Ok(special.clone()),
            _ => Ok(if self == other { self.clone() } else { Self::NaN }),
        }
    }

    pub fn minus(&self, other: &Self) -> Result<Self> {
        self.plus(&other.negated())
    }

    pub fn times(&self, other: &Self) -> Result<Self> {
        let (Self::Finite(left), Self::Finite(right)) = (self, other) else {
            let is_undefined = [self, other].iter().any(|side| side.is_nan() || side.is_zero());
            let negative = self.is_negative() != other.is_negative();
            return Ok(if is_undefined { Self::NaN } else { Self::infinity(negative) });
        };
        let scale = left.scale + right.scale;
        let product = Finite { coefficient: &left.coefficient * &right.coefficient, scale };
        product.at_scale(scale as i32, Rounding::HalfAwayFromZero)
    }

    pub fn divided_by(&self, divisor: &Self) -> Result<Self> {
        self.divide_with(divisor, |left, right| {
            left.quotient(right, left.quotient_scale(right), Rounding::HalfAwayFromZero)
        })
    }

    /// The quotient without its fraction.
    pub fn whole_quotient(&self, divisor: &Self) -> Result<Self> {
        self.divide_with(divisor, |left, right| left.quotient(right, 0, Rounding::TowardZero))
    }

    fn divide_with(
        &self,
        divisor: &Self,
        finite: impl FnOnce(&Finite, &Finite) -> Result<Self>,
    ) -> Result<Self> {
        match (self, divisor) {
            (Self::NaN, _) | (_, Self::NaN) => Ok(Self::NaN),
            _ if divisor.is_zero() => Err(SqlError::division_by_zero()),
            (Self::Finite(left), Self::Finite(right)) => finite(left, right),
            (Self::Finite(_), _) => Ok(Self::ZERO),
            (_, Self::Finite(_)) => Ok(Self::infinity(self.is_negative() != divisor.is_negative())),
            _ => Ok(Self::NaN),
        }
    }

    pub fn remainder(&self, divisor: &Self) -> Result<Self> {
        match (self, divisor) {
            (Self::NaN, _) | (_, Self::NaN) => Ok(Self::NaN),
            _ if divisor.is_zero() => Err(SqlError::division_by_zero()),
            (Self::Finite(left), Self::Finite(right)) => {
                let (left, right, scale) = left.aligned(right);
                Self::finite(left % right, scale)
            }
            (Self::Finite(_), _) => Ok(self.clone()),
            _ => Ok(Self::NaN),
        }
    }

    fn at_scale(&self, scale: i32, rounding: Rounding) -> Result<Self> {
        match self {
            Self::Finite(value) => value.at_scale(scale, rounding),
            special => Ok(special.clone()),
        }
    }

    pub fn round(&self, scale: i32) -> Result<Self> {
        self.at_scale(scale, Rounding::HalfAwayFromZero)
    }

    pub fn truncate(&self, scale: i32) -> Result<Self> {
        self.at_scale(scale, Rounding::TowardZero)
    }

    pub fn ceiling(&self) -> Result<Self> {
        self.at_scale(0, Rounding::Up)
    }

    pub fn floor(&self) -> Result<Self> {
        self.at_scale(0, Rounding::Down)
    }

    /// The value as a column of `numeric(precision, scale)` holds it.
    pub(crate) fn fit(&self, precision: i32, scale: i32) -> Result<Self> {
        let rounded = self.round(scale)?;
        let whole_digits = precision - scale;
        let problem = match &rounded {
            Self::NaN => return Ok(rounded),
            Self::Finite(value) if value.exponent() < Some(whole_digits.into()) => {
                return Ok(rounded);
            }
            Self::Finite(_) if whole_digits == 0 => {
                "must round to an absolute value less than 1".to_owned()
            }
            Self::Finite(_) => {
                format!("must round to an absolute value less than 10^{whole_digits}")
            }
            _ => "cannot hold an infinite value".to_owned(),
        };
        Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow")
            .with_detail(format!("A field with precision {precision}, scale {scale} {problem}.")))
    }
}
