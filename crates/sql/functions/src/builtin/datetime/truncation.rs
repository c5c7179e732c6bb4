//! `date_trunc` and `date_bin`.

use super::{no_zone, unit_not_recognized, unit_not_supported, zone_named};
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::datetime::{self as dt, CalendarDate, TimeZone, Unit, overflow};
use unlatch_types::{Result, SqlError, SqlState, Type};

pub(crate) const TOPIC: Topic = &[declare! {
    #[function("date_trunc")]
    Immutable fn(name: Text, local: Timestamp) -> Timestamp {
        truncate(local, length(name, Type::Timestamp)?, no_zone())
    }

    #[function("date_trunc")]
    Stable fn[call](name: Text, instant: TimestampTz) -> TimestampTz {
        truncate(instant, length(name, Type::TimestampTz)?, call.context.time_zone())
    }

    #[function("date_trunc")]
    Immutable fn[call](name: Text, instant: TimestampTz, zone: Text) -> TimestampTz {
        let zone = zone_named(call, zone)?;
        truncate(instant, length(name, Type::TimestampTz)?, &zone)
    }

    #[function("date_trunc")]
    Immutable fn(name: Text, interval: Interval) -> Interval {
        let unit = length(name, Type::Interval)?;
        let whole = |count: i64, size: i64| count / size * size;
        Ok(match (unit.months(), unit.micros()) {
            (None, None) => return Err(unit_not_supported(name, Type::Interval)
                .with_detail("Months usually have fractional weeks.")),
            _ if !interval.is_finite() => interval,
            (Some(size), _) => {
                dt::Interval { months: whole(interval.months.into(), size) as i32, days: 0, micros: 0 }
            }
            _ if unit == Unit::Day => dt::Interval { micros: 0, ..interval },
            (_, Some(size)) => dt::Interval { micros: whole(interval.micros, size), ..interval },
        })
    }

    #[function("date_bin")]
    Immutable fn(stride: Interval, local: Timestamp, origin: Timestamp) -> Timestamp {
        bin(stride, local, origin)
    }

    #[function("date_bin")]
    Immutable fn(stride: Interval, instant: TimestampTz, origin: TimestampTz) -> TimestampTz {
        bin(stride, instant, origin)
    }
}];

fn length(name: &[u8], ty: Type) -> Result<Unit> {
    let unit = Unit::named(as_str(name)).ok_or_else(|| unit_not_recognized(name, ty))?;
    if unit <= Unit::Millennium { Ok(unit) } else { Err(unit_not_supported(name, ty)) }
}

fn truncate(value: dt::Timestamp, unit: Unit, zone: &TimeZone) -> Result<dt::Timestamp> {
    if !value.is_finite() {
        return Ok(value);
    }
    let local = value.to_local(zone);
    // Within a day the offset is kept, so that a repeated hour stays the one that it was.
    if let Some(size) = unit.micros().filter(|_| unit < Unit::Day) {
        return dt::Timestamp(value.0 - local.0.rem_euclid(size)).checked();
    }
    if unit == Unit::Day {
        return dt::Timestamp(local.0 - local.0.rem_euclid(dt::DAY)).to_utc(zone).checked();
    }
    let date = local.calendar();
    let start_of_years = |size: i64, first: i64| {
        CalendarDate::new(date.year - (date.year - first).rem_euclid(size), 1, 1)
    };
    let start = match unit {
        Unit::Week => date.plus_days(1 - date.iso_weekday()),
        Unit::Month => CalendarDate { day: 1, ..date },
        Unit::Quarter => CalendarDate::new(date.year, date.month - (date.month - 1) % 3, 1),
        Unit::Year => start_of_years(1, 0),
        Unit::Decade => start_of_years(10, 0),
        Unit::Century => start_of_years(100, 1),
        _ => start_of_years(1000, 1),
    };
    dt::Timestamp::from_parts(start, 0).to_utc(zone).checked()
}

fn bin(stride: dt::Interval, value: dt::Timestamp, origin: dt::Timestamp) -> Result<dt::Timestamp> {
    if !value.is_finite() {
        return Ok(value);
    }
    if !origin.is_finite() {
        return Err(overflow("origin out of range"));
    }
    if !stride.is_finite() {
        return Err(overflow("timestamps cannot be binned into infinite intervals"));
    }
    if stride.months != 0 {
        let message = "timestamps cannot be binned into intervals containing months or years";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let size = i64::try_from(stride.span()).map_err(|_| dt::Interval::out_of_range())?;
    if size <= 0 {
        return Err(overflow("stride must be greater than zero"));
    }
    let distance = value.0.checked_sub(origin.0).ok_or_else(dt::Interval::out_of_range)?;
    dt::Timestamp::finite(i128::from(value.0) - i128::from(distance.rem_euclid(size)))
}
