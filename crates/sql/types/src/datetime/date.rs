//! Days, from 4714 BC to AD 5874897.

use super::{CalendarDate, DAY, Timestamp, overflow};
use crate::{Datum, Result};

const FIRST: i64 = CalendarDate::new(-4713, 11, 24).to_days();
const END: i64 = CalendarDate::new(5_874_898, 1, 1).to_days();

/// Days since the year 2000 began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub i32);

impl Date {
    pub const INFINITY: Self = Self(i32::MAX);
    pub const NEGATIVE_INFINITY: Self = Self(i32::MIN);

    pub fn from_days(days: i64) -> Result<Self> {
        let is_in_range = (FIRST..END).contains(&days);
        if is_in_range { Ok(Self(days as i32)) } else { Err(overflow("date out of range")) }
    }

    pub const fn is_finite(self) -> bool {
        self.0 != Self::INFINITY.0 && self.0 != Self::NEGATIVE_INFINITY.0
    }

    pub fn calendar(self) -> CalendarDate {
        CalendarDate::from_days(self.0.into())
    }

    pub fn plus_days(self, days: i64) -> Result<Self> {
        if self.is_finite() { Self::from_days(i64::from(self.0) + days) } else { Ok(self) }
    }

    /// The day's start, not yet [`checked`](Timestamp::checked). A day too late for a timestamp
    /// gives one that is out of range, but still compares as it should.
    pub fn midnight(self) -> Timestamp {
        match self {
            Self::INFINITY => Timestamp::INFINITY,
            Self::NEGATIVE_INFINITY => Timestamp::NEGATIVE_INFINITY,
            Self(days) => Timestamp(i64::from(days).saturating_mul(DAY).min(Timestamp::BEYOND.0)),
        }
    }
}

impl From<Date> for Datum<'_> {
    fn from(date: Date) -> Self {
        Datum::Int(date.0.into())
    }
}
