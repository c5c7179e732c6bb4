//! `make_date` and its like: values from numbers.

use crate::declare::{Topic, defaults, function, named};
use crate::value::*;
use unlatch_types::datetime::{self as dt, CalendarDate, Clock, Problem, ZoneName, overflow};
use unlatch_types::datetime::{HOUR, MINUTE, SECOND};
use unlatch_types::{Environment, Result, SqlError, SqlState};

const TIMESTAMP_FIELDS: &[&str] = &["year", "month", "mday", "hour", "min", "sec", "timezone"];
const INTERVAL_FIELDS: &[&str] = &["years", "months", "weeks", "days", "hours", "mins", "secs"];

pub(crate) const TOPIC: Topic = &[declare! {
    #[function("make_date"), named(&["year", "month", "day"])]
    Immutable fn(year: Int4, month: Int4, day: Int4) -> Date {
        dt::Date::from_days(date(year, month, day)?.to_days())
    }

    #[function("make_time"), named(&["hour", "min", "sec"])]
    Immutable fn(hour: Int4, minute: Int4, second: Float8) -> Time { time(hour, minute, second) }

    #[function("make_timestamp"), named(TIMESTAMP_FIELDS.split_at(6).0)]
    Immutable fn(year: Int4, month: Int4, day: Int4, hour: Int4, minute: Int4, second: Float8)
        -> Timestamp { timestamp(date(year, month, day)?, time(hour, minute, second)?) }

    #[function("make_timestamptz"), named(TIMESTAMP_FIELDS.split_at(6).0)]
    Stable fn[call](year: Int4, month: Int4, day: Int4, hour: Int4, minute: Int4, second: Float8)
        -> TimestampTz
    {
        let local = timestamp(date(year, month, day)?, time(hour, minute, second)?)?;
        local.to_utc(call.context.time_zone()).checked()
    }

    #[function("make_timestamptz"), named(TIMESTAMP_FIELDS)]
    Stable fn[call](
        year: Int4, month: Int4, day: Int4, hour: Int4, minute: Int4, second: Float8, zone: Text
    ) -> TimestampTz {
        let local = timestamp(date(year, month, day)?, time(hour, minute, second)?)?;
        local.shifted(-offset_or_name(as_str(zone), call.context)?.offset_of_local(local)).checked()
    }

    #[function("make_interval"), named(INTERVAL_FIELDS), defaults(&["0"; 7])]
    Immutable fn(
        years: Int4, months: Int4, weeks: Int4, days: Int4, hours: Int4, mins: Int4, secs: Float8
    ) -> Interval {
        let micros = (secs * SECOND as f64).round_ties_even();
        if secs.is_finite() && !micros.is_finite() {
            let message = "value out of range: overflow";
            return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
        }
        let fits = |count: i64| i32::try_from(count).is_ok();
        if !(fits(years * 12) && fits(weeks * 7) && (i64::MIN as f64..i64::MAX as f64).contains(&micros)) {
            return Err(dt::Interval::out_of_range());
        }
        let micros = i128::from(hours * HOUR + mins * MINUTE) + micros as i128;
        dt::Interval::new(years * 12 + months, weeks * 7 + days, micros)
    }

    #[function("to_timestamp")]
    Immutable fn(unix_seconds: Float8) -> TimestampTz {
        let seconds = unix_seconds + (dt::Timestamp::UNIX_EPOCH.0 / SECOND) as f64;
        match seconds {
            f64::INFINITY => Ok(dt::Timestamp::INFINITY),
            f64::NEG_INFINITY => Ok(dt::Timestamp::NEGATIVE_INFINITY),
            _ if seconds.is_nan() => Err(overflow("timestamp cannot be NaN")),
            _ => dt::Timestamp::finite((seconds * SECOND as f64).round_ties_even() as i128),
        }
    }
}];

/// A negative year is before Christ.
fn date(year: i64, month: i64, day: i64) -> Result<CalendarDate> {
    let date = CalendarDate::new(year + i64::from(year < 0), month, day);
    if year == 0 || !date.exists() {
        return Err(overflow(format!("date field value out of range: {year}-{month:02}-{day:02}")));
    }
    Ok(date)
}

fn time(hour: i64, minute: i64, second: f64) -> Result<dt::Time> {
    let micros = (second * SECOND as f64).round_ties_even();
    let clock = Clock { hour, minute, ..Clock::from_micros(micros as i64) };
    let clock = Clock { second: micros as i64 / SECOND, ..clock };
    clock.time_of_day().filter(|_| (0.0..=MINUTE as f64).contains(&micros)).ok_or_else(|| {
        overflow(format!("time field value out of range: {hour}:{minute:02}:{second:02}"))
    })
}

fn timestamp(date: CalendarDate, time: dt::Time) -> Result<dt::Timestamp> {
    dt::Timestamp::from_parts(date, time.0).checked()
}

/// Unlike in a POSIX rule, plus means east here.
fn offset_or_name<'a>(text: &'a str, environment: &dyn Environment) -> Result<ZoneName<'a>> {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        let message = format!("invalid input syntax for type numeric time zone: \"{text}\"");
        return Err(SqlError::invalid_parameter(message)
            .with_hint("Numeric time zones must have \"-\" or \"+\" as first character."));
    }
    let digits = text.strip_prefix(['+', '-']).ok_or(Problem::Syntax);
    match digits.and_then(|digits| dt::parse_offset(text.starts_with('-'), digits)) {
        Ok(offset) => Ok(ZoneName::Standard(offset)),
        Err(Problem::Syntax) => ZoneName::resolve(text, environment),
        Err(_) => {
            Err(SqlError::invalid_parameter(format!("numeric time zone \"{text}\" out of range")))
        }
    }
}
