//! Points in time, from 4714 BC to AD 294276, with or without a zone.

mod calendar;
mod parse;
mod zone;

pub use zone::TimeZone;

use crate::codec::write_integer;
use crate::{Datum, Result, SqlError, SqlState};
use calendar::Date;
use std::time::{SystemTime, UNIX_EPOCH};

/// The most digits of a second that a timestamp holds.
pub const MAX_PRECISION: i32 = 6;

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
const FIRST: i64 = Date { year: -4713, month: 11, day: 24 }.to_days() * DAY;
const END: i64 = Date { year: 294_277, month: 1, day: 1 }.to_days() * DAY;

/// Microseconds since the year 2000 began: in UTC for `timestamptz`, on some wall for `timestamp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEGATIVE_INFINITY: Self = Self(i64::MIN);
    pub const UNIX_EPOCH: Self = Self(Date { year: 1970, month: 1, day: 1 }.to_days() * DAY);

    #[inline]
    pub fn now() -> Self {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let micros = elapsed.as_secs() as i64 * SECOND + i64::from(elapsed.subsec_micros());
        Self(Self::UNIX_EPOCH.0 + micros)
    }

    pub const fn is_finite(self) -> bool {
        self.0 != Self::INFINITY.0 && self.0 != Self::NEGATIVE_INFINITY.0
    }

    /// Fails unless the value is infinite or within the type's range.
    #[inline]
    pub fn checked(self) -> Result<Self> {
        if (FIRST..END).contains(&self.0) || !self.is_finite() {
            return Ok(self);
        }
        Err(SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, "timestamp out of range"))
    }

    /// What clocks in `zone` show at this instant. It is not yet [`checked`](Self::checked).
    #[inline]
    pub fn to_local(self, zone: &TimeZone) -> Self {
        self.shifted(|| zone.offset_at(self))
    }

    /// The instant at which clocks in `zone` show this. It is not yet [`checked`](Self::checked).
    pub fn to_utc(self, zone: &TimeZone) -> Self {
        self.shifted(|| -zone.offset_of_local(self))
    }

    #[inline]
    fn shifted(self, seconds: impl FnOnce() -> i32) -> Self {
        if self.is_finite() { Self(self.0 + i64::from(seconds()) * SECOND) } else { self }
    }

    /// Keeps `precision` digits of the second. A half goes away from the year 2000.
    pub fn rounded(self, precision: i32) -> Self {
        if !self.is_finite() {
            return self;
        }
        let unit = 10i64.pow((MAX_PRECISION - precision.clamp(0, MAX_PRECISION)) as u32);
        Self((self.0 + self.0.signum() * (unit / 2)) / unit * unit)
    }

    /// Writes ISO 8601 with a blank for the `T`; given a zone, in that zone and with its offset.
    pub(crate) fn write(self, zone: Option<&TimeZone>, out: &mut Vec<u8>) {
        if !self.is_finite() {
            return out.extend_from_slice(if self.0 < 0 { b"-infinity" } else { b"infinity" });
        }
        let offset = zone.map(|zone| zone.offset_at(self));
        let Self(local) = self.shifted(|| offset.unwrap_or(0));
        let Date { year, month, day } = Date::from_days(local.div_euclid(DAY));
        let seconds = local.rem_euclid(DAY) / SECOND;
        write_padded(if year > 0 { year } else { 1 - year }, 4, out);
        let fields = [month, day, seconds / 3600, seconds / 60 % 60, seconds % 60];
        for (separator, field) in b"-- ::".iter().zip(fields) {
            out.push(*separator);
            write_padded(field, 2, out);
        }
        if let fraction @ 1.. = local.rem_euclid(SECOND) {
            out.push(b'.');
            write_padded(fraction, MAX_PRECISION as u32, out);
            while out.pop_if(|digit| *digit == b'0').is_some() {}
        }
        if let Some(offset) = offset {
            write_offset(offset, out);
        }
        if year <= 0 {
            out.extend_from_slice(b" BC");
        }
    }
}

fn write_padded(value: i64, width: u32, out: &mut Vec<u8>) {
    let digits = value.checked_ilog10().unwrap_or(0) + 1;
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits) as usize));
    write_integer(value, out);
}

/// `+HH`, with minutes and seconds only as far as they are needed.
fn write_offset(offset: i32, out: &mut Vec<u8>) {
    let seconds = i64::from(offset.abs());
    out.push(if offset < 0 { b'-' } else { b'+' });
    write_padded(seconds / 3600, 2, out);
    for (rest, field) in [(seconds % 3600, seconds / 60 % 60), (seconds % 60, seconds % 60)] {
        if rest != 0 {
            out.push(b':');
            write_padded(field, 2, out);
        }
    }
}

impl From<Timestamp> for Datum<'_> {
    fn from(timestamp: Timestamp) -> Self {
        Datum::Int(timestamp.0)
    }
}
