//! Points in time, from 4714 BC to AD 294276, with or without a zone.

use super::{CalendarDate, DAY, Date, Interval, SECOND, Time, TimeZone, overflow, round_micros};
use crate::{Datum, Result, SqlError};

const FIRST: i64 = CalendarDate::new(-4713, 11, 24).to_days() * DAY;
const END: i64 = CalendarDate::new(294_277, 1, 1).to_days() * DAY;

/// Microseconds since the year 2000 began: in UTC for `timestamptz`, on some wall for `timestamp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEGATIVE_INFINITY: Self = Self(i64::MIN);
    pub const UNIX_EPOCH: Self = Self(CalendarDate::new(1970, 1, 1).to_days() * DAY);
    /// Out of range in every zone, but finite.
    pub(super) const BEYOND: Self = Self(END + 8 * DAY);

    #[inline]
    pub fn now() -> Self {
        Self(Self::UNIX_EPOCH.0 + unlatch_base::clock::microseconds())
    }

    /// `micros` after the start of `date`. It is finite, but not yet [`checked`](Self::checked).
    pub fn from_parts(date: CalendarDate, micros: i64) -> Self {
        let exact = i128::from(date.to_days()) * i128::from(DAY) + i128::from(micros);
        Self(exact.clamp((FIRST - 8 * DAY).into(), Self::BEYOND.0.into()) as i64)
    }

    /// The calendar date of a finite value.
    pub fn calendar(self) -> CalendarDate {
        CalendarDate::from_days(self.0.div_euclid(DAY))
    }

    pub fn time(self) -> Time {
        Time(self.0.rem_euclid(DAY))
    }

    pub fn date(self) -> Date {
        match self {
            Self::INFINITY => Date::INFINITY,
            Self::NEGATIVE_INFINITY => Date::NEGATIVE_INFINITY,
            Self(micros) => Date(micros.div_euclid(DAY) as i32),
        }
    }

    pub const fn is_finite(self) -> bool {
        self.0 != Self::INFINITY.0 && self.0 != Self::NEGATIVE_INFINITY.0
    }

    #[cold]
    pub fn out_of_range() -> SqlError {
        overflow("timestamp out of range")
    }

    /// Fails unless the value is infinite or within the type's range.
    #[inline]
    pub fn checked(self) -> Result<Self> {
        if self.is_finite() { Self::finite(self.0.into()) } else { Ok(self) }
    }

    /// Fails unless `micros` is within the type's range.
    #[inline]
    pub fn finite(micros: i128) -> Result<Self> {
        let is_in_range = (FIRST.into()..END.into()).contains(&micros);
        if is_in_range { Ok(Self(micros as i64)) } else { Err(Self::out_of_range()) }
    }

    /// What clocks in `zone` show at this instant. It is not yet [`checked`](Self::checked).
    #[inline]
    pub fn to_local(self, zone: &TimeZone) -> Self {
        self.shifted(zone.offset_at(self))
    }

    /// The instant at which clocks in `zone` show this. It is not yet [`checked`](Self::checked).
    pub fn to_utc(self, zone: &TimeZone) -> Self {
        self.shifted(-zone.offset_of_local(self))
    }

    /// Later by a zone's offset. It is not yet [`checked`](Self::checked).
    #[inline]
    pub fn shifted(self, seconds: i32) -> Self {
        if !self.is_finite() {
            return self;
        }
        Self(self.0.saturating_add(i64::from(seconds) * SECOND).min(i64::MAX - 1))
    }

    /// Keeps `precision` digits of the second. A half goes away from the year 2000.
    pub fn rounded(self, precision: i32) -> Self {
        round_micros(self.0, precision).filter(|_| self.is_finite()).map_or(self, Self)
    }

    /// Adds the months and then the days as the calendar in `zone` counts them, and then the time.
    pub fn plus(self, interval: Interval, zone: &TimeZone) -> Result<Self> {
        if !interval.is_finite() {
            let end = if interval.months < 0 { Self::NEGATIVE_INFINITY } else { Self::INFINITY };
            return if self.is_finite() || self == end {
                Ok(end)
            } else {
                Err(Self::out_of_range())
            };
        }
        if !self.is_finite() {
            return Ok(self);
        }
        let mut sum = self;
        if interval.months != 0 {
            sum = sum.on_another_day(zone, |date| date.plus_months(interval.months.into()))?;
        }
        if interval.days != 0 {
            sum = sum.on_another_day(zone, |date| date.plus_days(interval.days.into()))?;
        }
        Self::finite(i128::from(sum.0) + i128::from(interval.micros))
    }

    fn on_another_day(
        self,
        zone: &TimeZone,
        choose: impl FnOnce(CalendarDate) -> CalendarDate,
    ) -> Result<Self> {
        let local = self.to_local(zone);
        Self::from_parts(choose(local.calendar()), local.time().0).to_utc(zone).checked()
    }

    /// The time since `earlier`, in days of 24 hours and a rest.
    pub fn since(self, earlier: Self) -> Result<Interval> {
        if !self.is_finite() || !earlier.is_finite() {
            return Interval::infinity(self.cmp(&earlier));
        }
        let micros = self.0.checked_sub(earlier.0).ok_or_else(Interval::out_of_range)?;
        Interval::new(0, micros / DAY, (micros % DAY).into())
    }
}

impl From<Timestamp> for Datum<'_> {
    fn from(timestamp: Timestamp) -> Self {
        Datum::Int(timestamp.0)
    }
}
