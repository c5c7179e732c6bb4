//! Dates, times of day, timestamps, intervals and time zones.

mod calendar;
mod date;
mod input;
mod interval;
mod interval_output;
mod output;
mod style;
mod time;
mod timestamp;
mod unit;
mod zone;
mod zone_name;

pub use calendar::{CalendarDate, MONTH_NAMES, WEEKDAY_NAMES};
pub use date::Date;
pub use input::{Problem, parse_offset};
pub use interval::{Interval, IntervalFields};
pub use output::write_padded;
pub use style::{DateFormat, DateOrder, DateStyle, IntervalStyle};
pub use time::{Clock, Time, TimeTz};
pub use timestamp::Timestamp;
pub use unit::Unit;
pub use zone::{TimeZone, ZoneReading};
pub use zone_name::ZoneName;

use crate::{SqlError, SqlState};

/// The most digits of a second that a value holds.
pub const MAX_PRECISION: i32 = 6;

// Lengths of time, in microseconds.
pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// How long an interval's month is taken to be where no calendar says.
pub const DAYS_IN_MONTH: i64 = 30;

/// 22008, with this message.
#[cold]
pub fn overflow(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
}

/// Keeps `precision` digits of a second. A half goes away from zero.
fn round_micros(micros: i64, precision: i32) -> Option<i64> {
    let unit = 10i64.pow((MAX_PRECISION - precision.clamp(0, MAX_PRECISION)) as u32);
    Some(micros.checked_add(micros.signum() * (unit / 2))? / unit * unit)
}
