//! Times of day, with or without an offset from Greenwich.

use super::{DAY, HOUR, MINUTE, SECOND, round_micros};
use crate::Datum;
use std::cmp::Ordering;

/// A length of time as a clock shows it. All fields have the same sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub micros: i64,
}

impl Clock {
    pub const fn from_micros(micros: i64) -> Self {
        Self {
            hour: micros / HOUR,
            minute: micros / MINUTE % 60,
            second: micros / SECOND % 60,
            micros: micros % SECOND,
        }
    }

    /// The fields must be small enough not to overflow.
    pub const fn to_micros(self) -> i64 {
        self.hour * HOUR + self.minute * MINUTE + self.second * SECOND + self.micros
    }

    /// A leap second and 24:00 are times of day too.
    pub fn time_of_day(self) -> Option<Time> {
        let is_valid = (0..=24).contains(&self.hour)
            && (0..60).contains(&self.minute)
            && (0..=60).contains(&self.second)
            && (0..=SECOND).contains(&self.micros)
            && self.to_micros() <= DAY;
        is_valid.then(|| Time(self.to_micros()))
    }
}

/// Microseconds since midnight, up to and including 24:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    /// Goes round the clock.
    pub fn plus(self, micros: i64) -> Self {
        Self((self.0 + micros % DAY).rem_euclid(DAY))
    }

    pub fn rounded(self, precision: i32) -> Self {
        round_micros(self.0, precision).map_or(self, Self)
    }
}

impl From<Time> for Datum<'_> {
    fn from(time: Time) -> Self {
        Datum::Int(time.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeTz {
    pub time: Time,
    /// Seconds east of Greenwich.
    pub offset: i32,
}

/// Enough for an offset of twelve days either way.
const OFFSET_BITS: u32 = 21;
const OFFSET_BIAS: i64 = 1 << (OFFSET_BITS - 1);

/// The datum is one integer that sorts as the values do: by the time at Greenwich, and then from
/// east to west.
impl TimeTz {
    pub const MAX_OFFSET: i64 = OFFSET_BIAS - 1;

    pub fn from_datum(datum: Datum<'_>) -> Self {
        let packed = datum.as_int();
        let offset = OFFSET_BIAS - (packed & ((1 << OFFSET_BITS) - 1));
        Self { time: Time((packed >> OFFSET_BITS) + offset * SECOND), offset: offset as i32 }
    }

    /// Microseconds since midnight at Greenwich, which may be negative or more than a day.
    pub fn universal(self) -> i64 {
        self.time.0 - i64::from(self.offset) * SECOND
    }

    /// The same moment on a clock with another offset.
    pub fn at_offset(self, offset: i32) -> Self {
        Self { time: self.time.plus(i64::from(offset - self.offset) * SECOND), offset }
    }
}

impl Ord for TimeTz {
    fn cmp(&self, other: &Self) -> Ordering {
        Datum::from(*self).as_int().cmp(&Datum::from(*other).as_int())
    }
}

impl PartialOrd for TimeTz {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<TimeTz> for Datum<'_> {
    fn from(time: TimeTz) -> Self {
        Datum::Int(time.universal() << OFFSET_BITS | (OFFSET_BIAS - i64::from(time.offset)))
    }
}
