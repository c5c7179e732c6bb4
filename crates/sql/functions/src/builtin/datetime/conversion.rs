//! The current time, casts, and conversions between zones.

use crate::CastContext::{Assignment, Implicit};
use crate::declare::{Topic, cast, function};
use crate::value::*;
use unlatch_types::datetime::{self as dt, SECOND, TimeZone, ZoneName, overflow};
use unlatch_types::{Datum, Environment, Result, SqlError, Type};

pub(crate) const TOPIC: Topic = &[declare! {
    #[function("now"), function("transaction_timestamp")]
    Stable fn[call]() -> TimestampTz { Ok(call.context.transaction_timestamp()) }

    #[function("statement_timestamp")]
    Stable fn[call]() -> TimestampTz { Ok(call.context.statement_timestamp()) }

    #[function("clock_timestamp")]
    Volatile fn() -> TimestampTz { Ok(dt::Timestamp::now()) }

    #[function("isfinite")]
    Immutable fn(date: Date) -> Bool { Ok(date.is_finite()) }

    #[function("isfinite")]
    Immutable fn(local: Timestamp) -> Bool { Ok(local.is_finite()) }

    #[function("isfinite")]
    Immutable fn(instant: TimestampTz) -> Bool { Ok(instant.is_finite()) }

    #[function("isfinite")]
    Immutable fn(interval: Interval) -> Bool { Ok(interval.is_finite()) }

    #[cast(Implicit)]
    Immutable fn(date: Date) -> Timestamp { midnight(date) }

    #[cast(Implicit)]
    Stable fn[call](date: Date) -> TimestampTz {
        in_range(midnight(date)?.to_utc(call.context.time_zone()))
    }

    #[cast(Implicit)]
    Immutable fn(time: Time) -> Interval { Ok(dt::Interval::from_micros(time.0)) }

    #[cast(Implicit)]
    Stable fn[call](time: Time) -> TimeTz {
        let zone = call.context.time_zone();
        let today = call.context.transaction_timestamp().to_local(zone).calendar();
        let offset = zone.offset_of_local(dt::Timestamp::from_parts(today, time.0));
        Ok(dt::TimeTz { time, offset })
    }

    #[cast(Assignment)]
    Immutable fn(time: TimeTz) -> Time { Ok(time.time) }

    #[cast(Assignment), function("date")]
    Immutable fn(local: Timestamp) -> Date { Ok(local.date()) }

    #[cast(Assignment)]
    Immutable fn(local: Timestamp) -> Nullable<Time> { Ok(local.is_finite().then(|| local.time())) }

    #[cast(Implicit), function("timezone")]
    Stable fn[call](local: Timestamp) -> TimestampTz {
        local.to_utc(call.context.time_zone()).checked()
    }

    #[cast(Assignment), function("date")]
    Stable fn[call](instant: TimestampTz) -> Date {
        instant.to_local(call.context.time_zone()).date().plus_days(0)
    }

    #[cast(Assignment)]
    Stable fn[call](instant: TimestampTz) -> Nullable<Time> {
        Ok(time_in(call.context.time_zone(), instant).map(|zoned| zoned.time))
    }

    #[cast(Assignment)]
    Stable fn[call](instant: TimestampTz) -> Nullable<TimeTz> {
        Ok(time_in(call.context.time_zone(), instant))
    }

    #[cast(Assignment), function("timezone")]
    Stable fn[call](instant: TimestampTz) -> Timestamp {
        instant.to_local(call.context.time_zone()).checked()
    }

    #[cast(Assignment)]
    Immutable fn(interval: Interval) -> Time {
        if !interval.is_finite() {
            return Err(overflow("cannot convert infinite interval to time"));
        }
        Ok(dt::Time(0).plus(interval.micros))
    }

    #[function("timezone")]
    Immutable fn[call](name: Text, local: Timestamp) -> TimestampTz {
        shift(local, || Ok(-ZoneName::resolve(as_str(name), call.context)?.offset_of_local(local)))
    }

    #[function("timezone")]
    Immutable fn[call](name: Text, instant: TimestampTz) -> Timestamp {
        shift(instant, || Ok(ZoneName::resolve(as_str(name), call.context)?.offset_at(instant)))
    }

    #[function("timezone")]
    Stable fn[call](name: Text, time: TimeTz) -> TimeTz {
        let zone = ZoneName::resolve(as_str(name), call.context)?;
        Ok(time.at_offset(zone.offset_at(call.context.transaction_timestamp())))
    }

    #[function("timezone")]
    Stable fn[call](time: TimeTz) -> TimeTz {
        Ok(time.at_offset(call.context.time_zone().offset_at(call.context.transaction_timestamp())))
    }

    #[function("timezone")]
    Immutable fn[call](zone: Interval, local: Timestamp) -> TimestampTz {
        shift(local, || Ok(-offset(zone, call.context)?))
    }

    #[function("timezone")]
    Immutable fn[call](zone: Interval, instant: TimestampTz) -> Timestamp {
        shift(instant, || offset(zone, call.context))
    }

    #[function("timezone")]
    Immutable fn[call](zone: Interval, time: TimeTz) -> TimeTz {
        Ok(time.at_offset(offset(zone, call.context)?))
    }
}];

pub(super) fn midnight(date: dt::Date) -> Result<dt::Timestamp> {
    in_range(date.midnight())
}

pub(super) fn in_range(of_date: dt::Timestamp) -> Result<dt::Timestamp> {
    of_date.checked().map_err(|_| overflow("date out of range for timestamp"))
}

fn time_in(zone: &TimeZone, instant: dt::Timestamp) -> Option<dt::TimeTz> {
    let offset = zone.offset_at(instant);
    instant.is_finite().then(|| dt::TimeTz { time: instant.shifted(offset).time(), offset })
}

/// An infinity stays as it is, even in a zone that does not exist.
fn shift(value: dt::Timestamp, seconds: impl FnOnce() -> Result<i32>) -> Result<dt::Timestamp> {
    if value.is_finite() { value.shifted(seconds()?).checked() } else { Ok(value) }
}

/// Seconds east of Greenwich.
fn offset(zone: dt::Interval, environment: &dyn Environment) -> Result<i32> {
    let problem = match zone.micros / SECOND {
        _ if !zone.is_finite() => "must be finite",
        _ if zone.months != 0 || zone.days != 0 => "must not include months or days",
        seconds if seconds.abs() > dt::TimeTz::MAX_OFFSET => "is out of range",
        seconds => return Ok(seconds as i32),
    };
    let text = Type::Interval.to_text(Datum::Bytes(&zone.to_bytes()), environment);
    Err(SqlError::invalid_parameter(format!("interval time zone \"{text}\" {problem}")))
}
