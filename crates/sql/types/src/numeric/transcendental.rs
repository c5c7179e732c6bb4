//! Roots, powers and logarithms, with the result scales that PostgreSQL gives.
//!
//! They are computed in binary fixed point, with guard bits, and rounded once.

use super::arithmetic::{Rounding, divide};
use super::{Finite, MAX_WHOLE_DIGITS, Numeric, overflow, power_of_ten};
use crate::{Result, SqlError, SqlState};
use dashu_int::IBig;
use dashu_int::ops::{BitTest, SquareRoot, UnsignedAbs};
use std::f64::consts::{LN_10, LOG2_10, LOG10_E};

/// A result has about this many significant digits, or more.
const SIGNIFICANT_DIGITS: i64 = 16;
const MAX_RESULT_SCALE: u32 = 1000;
const GUARD_BITS: usize = 64;
/// Beyond this, e to a power overflows or rounds to zero.
const MAX_EXPONENT: f64 = 6000.0;
/// A whole power of up to so many bits is computed exactly.
const MAX_EXACT_BITS: usize = 1 << 20;

/// For a result whose first digit is near this power of ten.
fn result_scale(exponent: i64, operands: &[&Finite]) -> u32 {
    let least = operands.iter().map(|operand| operand.scale).max().unwrap_or(0);
    (SIGNIFICANT_DIGITS - exponent).max(least.into()).min(MAX_RESULT_SCALE.into()) as u32
}

fn bits_for(digits: i64) -> usize {
    (digits.max(0) as f64 * LOG2_10) as usize + GUARD_BITS
}

fn rounded(fixed: IBig, bits: usize, scale: u32) -> Result<Numeric> {
    ratio(&fixed, &(IBig::ONE << bits), scale)
}

fn ratio(dividend: &IBig, divisor: &IBig, scale: u32) -> Result<Numeric> {
    Numeric::finite(
        divide(&(dividend * power_of_ten(scale)), divisor, Rounding::HalfAwayFromZero),
        scale,
    )
}

/// The logarithm of (1 + z) / (1 - z), for z from 0 to 1/3.
fn log_series(z: IBig, bits: usize) -> IBig {
    let square = (&z * &z) >> bits;
    let (mut sum, mut power, mut divisor) = (IBig::ZERO, z, 1u32);
    while !power.is_zero() {
        sum += &power / divisor;
        (power, divisor) = ((power * &square) >> bits, divisor + 2);
    }
    sum << 1
}

/// `bits` must cover the result's whole digits too.
fn exp_fixed(exponent: IBig, bits: usize) -> IBig {
    let one = IBig::ONE << bits;
    let halvings = (exponent.bit_len() + 8).saturating_sub(bits);
    let small = IBig::from((&exponent).unsigned_abs()) >> halvings;
    let (mut sum, mut term, mut count) = (IBig::ZERO, one.clone(), 1u32);
    while !term.is_zero() {
        sum += &term;
        (term, count) = (((term * &small) >> bits) / count, count + 1);
    }
    let power = (0..halvings).fold(sum, |power, _| (&power * &power) >> bits);
    if exponent < IBig::ZERO { (one << bits) / power } else { power }
}

impl Finite {
    fn to_fixed(&self, bits: usize) -> IBig {
        (&self.coefficient << bits) / power_of_ten(self.scale)
    }

    fn approximately(&self) -> f64 {
        format!("{}e-{}", self.coefficient, self.scale).parse().unwrap_or(f64::NAN)
    }

    /// The decimal logarithm of the magnitude, roughly.
    fn order_of_magnitude(&self) -> f64 {
        let digits = self.magnitude().to_string();
        let leading = format!("{}.{}", &digits[..1], &digits[1..digits.len().min(17)]);
        let exponent = digits.len() as f64 - 1.0 - f64::from(self.scale);
        leading.parse().map_or(0.0, f64::log10) + exponent
    }

    /// The power of ten of the logarithm's first digit, roughly.
    fn log_exponent(&self) -> i64 {
        if (0.9..=1.1).contains(&self.approximately()) {
            let coefficient = &self.coefficient - power_of_ten(self.scale);
            return Self { coefficient, scale: self.scale }.exponent().unwrap_or(0);
        }
        (self.order_of_magnitude() * LN_10).abs().log10() as i64
    }

    /// Of the magnitude, which is not zero.
    fn log_fixed(&self, bits: usize) -> IBig {
        let (mut above, mut below) = (IBig::from(self.magnitude()), power_of_ten(self.scale));
        let doublings = above.bit_len() as i64 - below.bit_len() as i64;
        *(if doublings < 0 { &mut above } else { &mut below }) <<=
            doublings.unsigned_abs() as usize;
        let z = ((&above - &below) << bits) / (above + below);
        let near_one = z.signum() * log_series(z.unsigned_abs().into(), bits);
        match doublings {
            0 => near_one,
            _ => near_one + log_series((IBig::ONE << bits) / 3, bits) * doublings,
        }
    }

    fn sqrt_at(&self, scale: u32) -> Result<Numeric> {
        let square = self.magnitude() * power_of_ten(2 * scale + 2).unsigned_abs()
            / power_of_ten(self.scale).unsigned_abs();
        Numeric::finite((IBig::from(square.sqrt()) + 5) / 10, scale)
    }

    fn as_whole(&self) -> Option<IBig> {
        let unit = power_of_ten(self.scale);
        (&self.coefficient % &unit).is_zero().then(|| &self.coefficient / unit)
    }

    /// Of a base that is not zero, and is positive unless the exponent is whole.
    fn power(&self, exponent: &Self) -> Result<Numeric> {
        let whole = exponent.as_whole();
        let small = whole.as_ref().and_then(|whole| i32::try_from(whole).ok());
        let spare_bits = bits_for(exponent.exponent().unwrap_or(0));
        let logarithm = |bits| {
            (self.log_fixed(bits + spare_bits) * &exponent.coefficient
                / power_of_ten(exponent.scale))
                >> spare_bits
        };
        let (digits, most) = match small {
            Some(small) => (f64::from(small) * self.order_of_magnitude(), MAX_WHOLE_DIGITS as f64),
            None => {
                (logarithm(32).to_f64().value() / 2f64.powi(32) * LOG10_E, MAX_EXPONENT * LOG10_E)
            }
        };
        if digits > most {
            return Err(overflow());
        } else if digits + 1.0 < -f64::from(MAX_RESULT_SCALE) {
            return Ok(Numeric::scaled(0, MAX_RESULT_SCALE));
        }
        let scale = result_scale(digits as i64, &[self, exponent]);
        let base_bits = self.coefficient.bit_len().max(4 * self.scale as usize);
        if let Some(small) =
            small.filter(|it| it.unsigned_abs() as usize * base_bits <= MAX_EXACT_BITS)
        {
            let times = small.unsigned_abs();
            let (above, below) =
                (self.coefficient.pow(times as usize), power_of_ten(self.scale * times));
            return if small < 0 {
                ratio(&below, &above, scale)
            } else {
                ratio(&above, &below, scale)
            };
        } else if digits > MAX_EXPONENT * LOG10_E {
            return Err(SqlError::unsupported("a power with so many digits"));
        }
        let bits = bits_for(i64::from(scale) + digits.max(0.0) as i64);
        let is_negative = self.coefficient < IBig::ZERO && whole.is_some_and(|whole| whole.bit(0));
        rounded(exp_fixed(logarithm(bits), bits) * if is_negative { -1 } else { 1 }, bits, scale)
    }
}

impl Numeric {
    pub fn sqrt(&self) -> Result<Self> {
        let Self::Finite(value) = self else { return self.sqrt_at(0) };
        self.sqrt_at(result_scale(value.exponent().unwrap_or(0).div_euclid(4) * 2 + 1, &[value]))
    }

    pub fn sqrt_at(&self, scale: u32) -> Result<Self> {
        check_root(self.is_negative())?;
        if let Self::Finite(value) = self { value.sqrt_at(scale) } else { Ok(self.clone()) }
    }

    pub fn exp(&self) -> Result<Self> {
        let Self::Finite(value) = self else {
            return Ok(if self.is_negative() { Self::ZERO } else { self.clone() });
        };
        let digits = match value.approximately() {
            MAX_EXPONENT.. => return Err(overflow()),
            exponent if exponent <= -MAX_EXPONENT => return Ok(Self::scaled(0, MAX_RESULT_SCALE)),
            exponent => (exponent * LOG10_E) as i64,
        };
        let scale = result_scale(digits, &[value]);
        let bits = bits_for(i64::from(scale) + digits.max(0));
        rounded(exp_fixed(value.to_fixed(bits), bits), bits, scale)
    }

    pub fn ln(&self) -> Result<Self> {
        check_logarithm(self.is_zero(), self.is_negative())?;
        let Self::Finite(value) = self else { return Ok(self.clone()) };
        let scale = result_scale(value.log_exponent(), &[value]);
        let bits = bits_for(scale.into());
        rounded(value.log_fixed(bits), bits, scale)
    }

    pub fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NaN);
        }
        check_logarithm(
            self.is_zero() || base.is_zero(),
            self.is_negative() || base.is_negative(),
        )?;
        let (value, base) = match (self, base) {
            (Self::Finite(value), Self::Finite(base)) => (value, base),
            (Self::Finite(_), _) => return Ok(Self::ZERO),
            (_, Self::Finite(_)) => return Ok(Self::Infinity),
            _ => return Ok(Self::NaN),
        };
        let (above, below) = (value.log_exponent(), base.log_exponent());
        let scale = result_scale(above - below, &[value, base]);
        let bits = bits_for(i64::from(scale) + above.max(0) - 2 * below.min(0));
        match base.log_fixed(bits) {
            divisor if divisor.is_zero() => Err(SqlError::division_by_zero()),
            divisor => ratio(&value.log_fixed(bits), &divisor, scale),
        }
    }

    pub fn power(&self, exponent: &Self) -> Result<Self> {
        let one = Self::from(1);
        if self.is_nan() || exponent.is_nan() {
            return Ok(if *self == one || exponent.is_zero() { one } else { Self::NaN });
        }
        let is_whole = exponent.truncate(0)? == *exponent;
        check_power(self.is_zero() && exponent.is_negative(), self.is_negative() && !is_whole)?;
        match (self, exponent) {
            (Self::Finite(base), Self::Finite(times)) if self.is_zero() => {
                let scale =
                    if is_whole { result_scale(0, &[base, times]) } else { result_scale(0, &[]) };
                Self::from(i128::from(exponent.is_zero())).round(scale as i32)
            }
            (Self::Finite(base), Self::Finite(exponent)) => base.power(exponent),
            _ if self.abs() == one || exponent.is_zero() => Ok(one),
            _ if (self.abs() > one) == exponent.is_negative() => Ok(Self::ZERO),
            _ => Ok(Self::infinity(self.is_negative() && exponent.remainder(&2.into())? == one)),
        }
    }
}

fn check(fails: bool, state: SqlState, message: &str) -> Result<()> {
    if fails { Err(SqlError::new(state, message)) } else { Ok(()) }
}

pub fn check_root(is_negative: bool) -> Result<()> {
    let message = "cannot take square root of a negative number";
    check(is_negative, SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)
}

pub fn check_logarithm(is_zero: bool, is_negative: bool) -> Result<()> {
    let state = SqlState::INVALID_ARGUMENT_FOR_LOGARITHM;
    check(is_negative, state, "cannot take logarithm of a negative number")?;
    check(is_zero, state, "cannot take logarithm of zero")
}

pub fn check_power(inverts_zero: bool, is_complex: bool) -> Result<()> {
    let state = SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION;
    check(inverts_zero, state, "zero raised to a negative power is undefined")?;
    check(
        is_complex,
        state,
        "a negative number raised to a non-integer power yields a complex result",
    )
}
