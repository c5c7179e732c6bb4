//! Lengths of time, in three parts that only a calendar can convert into each other.

use super::{
    DAY, DAYS_IN_MONTH, HOUR, MAX_PRECISION, MINUTE, SECOND, Unit, overflow, round_micros,
};
use crate::{Bump, Datum, Result, SqlError, Typmod};
use std::cmp::Ordering;

/// `==` compares the parts. SQL compares the [`span`](Self::span).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const INFINITY: Self = Self { months: i32::MAX, days: i32::MAX, micros: i64::MAX };
    pub const NEGATIVE_INFINITY: Self = Self { months: i32::MIN, days: i32::MIN, micros: i64::MIN };

    #[cold]
    pub fn out_of_range() -> SqlError {
        overflow("interval out of range")
    }

    /// A finite interval, if the parts fit.
    pub fn new(months: i64, days: i64, micros: i128) -> Result<Self> {
        let narrowed = || {
            let (months, days) = (months.try_into().ok()?, days.try_into().ok()?);
            Some(Self { months, days, micros: micros.try_into().ok()? })
        };
        narrowed().filter(|interval| interval.is_finite()).ok_or_else(Self::out_of_range)
    }

    pub const fn from_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// The infinity on this side of zero.
    pub fn infinity(sign: Ordering) -> Result<Self> {
        match sign {
            Ordering::Less => Ok(Self::NEGATIVE_INFINITY),
            Ordering::Equal => Err(Self::out_of_range()),
            Ordering::Greater => Ok(Self::INFINITY),
        }
    }

    /// The datum holds the binary form.
    pub fn from_datum(datum: Datum<'_>) -> Self {
        Self::from_bytes(datum.as_bytes().try_into().expect("an interval has 16 bytes"))
    }

    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        let bits = u128::from_be_bytes(bytes);
        Self { months: bits as i32, days: (bits >> 32) as i32, micros: (bits >> 64) as i64 }
    }

    pub fn to_datum(self, arena: &Bump) -> Datum<'_> {
        Datum::Bytes(arena.alloc(self.to_bytes()))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        let low = u64::from(self.days as u32) << 32 | u64::from(self.months as u32);
        ((self.micros as u128) << 64 | u128::from(low)).to_be_bytes()
    }

    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEGATIVE_INFINITY
    }

    /// Microseconds, if every month had 30 days and every day 24 hours.
    pub fn span(self) -> i128 {
        let (months, days, micros) = self.widened();
        i128::from(months * DAYS_IN_MONTH + days) * i128::from(DAY) + micros
    }

    pub fn sign(self) -> Ordering {
        self.span().cmp(&0)
    }

    /// The parts, with room for arithmetic.
    pub fn widened(self) -> (i64, i64, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    pub fn negated(self) -> Result<Self> {
        Self::default().minus(self)
    }

    pub fn plus(self, other: Self) -> Result<Self> {
        self.plus_multiple(other, 1)
    }

    pub fn minus(self, other: Self) -> Result<Self> {
        self.plus_multiple(other, -1)
    }

    fn plus_multiple(self, other: Self, factor: i64) -> Result<Self> {
        if !self.is_finite() || !other.is_finite() {
            let pull = |side: Self| if side.is_finite() { 0 } else { side.sign() as i64 };
            return Self::infinity((pull(self) + factor * pull(other)).cmp(&0));
        }
        let (left, right) = (self.widened(), other.widened());
        let micros = left.2 + i128::from(factor) * right.2;
        Self::new(left.0 + factor * right.0, left.1 + factor * right.1, micros)
    }

    pub fn times(self, factor: f64) -> Result<Self> {
        if self.is_finite() && factor.is_finite() {
            return self.scaled(|part| part * factor);
        }
        let factor_sign = factor.partial_cmp(&0.0).unwrap_or(Ordering::Equal);
        Self::infinity((self.sign() as i8 * factor_sign as i8).cmp(&0))
    }

    pub fn divided_by(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            return Err(SqlError::division_by_zero());
        }
        if self.is_finite() {
            self.scaled(|part| part / divisor)
        } else {
            self.times(1.0 / divisor)
        }
    }

    /// Fractions of months spill into days, and fractions of days into the time; never upwards.
    fn scaled(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        const DAY_SECONDS: f64 = (DAY / SECOND) as f64;
        let to_six_places = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let spilt_days = to_six_places(months.fract() * DAYS_IN_MONTH as f64);
        let seconds = to_six_places((days.fract() + spilt_days - spilt_days.trunc()) * DAY_SECONDS);
        let carried_days = (seconds / DAY_SECONDS).trunc();
        let micros = scale(self.micros as f64) + (seconds - carried_days * DAY_SECONDS) * 1e6;
        let fits = |part: f64| (f64::from(i32::MIN)..-f64::from(i32::MIN)).contains(&part);
        if !fits(months) || !fits(days) || micros.is_nan() {
            return Err(Self::out_of_range());
        }
        let days = days as i64 + carried_days as i64 + spilt_days as i64;
        Self::new(months as i64, days, micros.round_ties_even() as i128)
    }

    /// Drops what is smaller than the last field of the modifier, and rounds to its precision.
    pub(crate) fn fit(self, typmod: Typmod) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let whole = |unit: i64| Self { micros: self.micros / unit * unit, ..self };
        Ok(match IntervalFields::of(typmod).last {
            Unit::Year => Self { months: self.months / 12 * 12, ..Self::default() },
            Unit::Month => Self { months: self.months, ..Self::default() },
            Unit::Day => Self { micros: 0, ..self },
            Unit::Hour => whole(HOUR),
            Unit::Minute => whole(MINUTE),
            _ => {
                let precision = typmod.interval_precision().unwrap_or(MAX_PRECISION);
                let micros = round_micros(self.micros, precision).ok_or_else(Self::out_of_range)?;
                Self { micros, ..self }
            }
        })
    }
}

/// The `DAY TO MINUTE` of an interval type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalFields {
    pub first: Unit,
    pub last: Unit,
}

impl IntervalFields {
    pub const ALL: Self = Self { first: Unit::Year, last: Unit::Second };
    pub(crate) const ALL_MASK: i32 = 0x7FFF;

    /// From the bits that the parser sets, one for each field.
    pub(crate) fn from_mask(mask: i32) -> Option<Self> {
        use Unit::*;
        let (first, last) = match mask {
            Self::ALL_MASK => (Year, Second),
            0x0004 => (Year, Year),
            0x0006 => (Year, Month),
            0x0002 => (Month, Month),
            0x0008 => (Day, Day),
            0x0408 => (Day, Hour),
            0x0C08 => (Day, Minute),
            0x1C08 => (Day, Second),
            0x0400 => (Hour, Hour),
            0x0C00 => (Hour, Minute),
            0x1C00 => (Hour, Second),
            0x0800 => (Minute, Minute),
            0x1800 => (Minute, Second),
            0x1000 => (Second, Second),
            _ => return None,
        };
        Some(Self { first, last })
    }

    pub(crate) fn of(typmod: Typmod) -> Self {
        Self::from_mask(typmod.0 >> 16).unwrap_or(Self::ALL)
    }

    /// What follows `interval` in the type's name.
    pub(crate) fn suffix(self) -> String {
        match self {
            Self::ALL => String::new(),
            Self { first, last } if first == last => format!(" {first:?}").to_lowercase(),
            Self { first, last } => format!(" {first:?} to {last:?}").to_lowercase(),
        }
    }
}
