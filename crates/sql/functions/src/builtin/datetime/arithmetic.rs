//! Sums and differences, `age`, `justify_*` and OVERLAPS.

use super::conversion::{in_range, midnight};
use super::{no_zone, zone_named};
use crate::Call;
use crate::declare::{Topic, function, operator};
use crate::value::*;
use std::cmp::Ordering;
use unlatch_types::Result;
use unlatch_types::datetime::{self as dt, DAY, DAYS_IN_MONTH, TimeZone, overflow};

/// `+` both ways round and `-`, of a type and an interval, from the function that adds.
macro_rules! moved_by_intervals {
    ($volatility:ident $ty:ty => $result:ty, $add:expr) => {
        declare! {
            #[operator("+")]
            $volatility fn[call](start: $ty, step: Interval) -> $result { $add(call, start, step) }

            #[operator("+")]
            $volatility fn[call](step: Interval, start: $ty) -> $result { $add(call, start, step) }

            #[operator("-")]
            $volatility fn[call](start: $ty, step: Interval) -> $result {
                $add(call, start, step.negated()?)
            }
        }
    };
}

/// Each period is two ends; or given `$add`, also a start and a length.
macro_rules! overlaps {
    ($ty:ty) => {
        declare! {
            #[function("overlaps")]
            Immutable fn(a: Nullable<$ty>, b: Nullable<$ty>, c: Nullable<$ty>, d: Nullable<$ty>)
                -> Nullable<Bool> { Ok(overlaps([a, b], [c, d])) }
        }
    };
    ($volatility:ident $ty:ty, $add:expr) => {
        declare! {
            #[function("overlaps")]
            $volatility fn[call](
                a: Nullable<$ty>, b: Nullable<Interval>, c: Nullable<$ty>, d: Nullable<$ty>
            ) -> Nullable<Bool> { Ok(overlaps(period(call, a, b, $add)?, [c, d])) }

            #[function("overlaps")]
            $volatility fn[call](
                a: Nullable<$ty>, b: Nullable<$ty>, c: Nullable<$ty>, d: Nullable<Interval>
            ) -> Nullable<Bool> { Ok(overlaps([a, b], period(call, c, d, $add)?)) }

            #[function("overlaps")]
            $volatility fn[call](
                a: Nullable<$ty>, b: Nullable<Interval>, c: Nullable<$ty>, d: Nullable<Interval>
            ) -> Nullable<Bool> { Ok(overlaps(period(call, a, b, $add)?, period(call, c, d, $add)?)) }
        }
    };
}

pub(crate) const TOPIC: Topic = &[
    moved_by_intervals!(Immutable Date => Timestamp, add_to_date),
    moved_by_intervals!(Immutable Time => Time, add_to_time),
    moved_by_intervals!(Immutable TimeTz => TimeTz, add_to_zoned_time),
    moved_by_intervals!(Immutable Timestamp => Timestamp, add_to_local),
    moved_by_intervals!(Stable TimestampTz => TimestampTz, add_to_instant),
    overlaps!(Time),
    overlaps!(TimeTz),
    overlaps!(Timestamp),
    overlaps!(TimestampTz),
    overlaps!(Immutable Time, add_to_time),
    overlaps!(Immutable Timestamp, add_to_local),
    overlaps!(Stable TimestampTz, add_to_instant),
    declare! {
        #[operator("+")]
        Immutable fn(date: Date, days: Int4) -> Date { date.plus_days(days) }

        #[operator("+")]
        Immutable fn(days: Int4, date: Date) -> Date { date.plus_days(days) }

        #[operator("-")]
        Immutable fn(date: Date, days: Int4) -> Date { date.plus_days(-days) }

        #[operator("-")]
        Immutable fn(later: Date, earlier: Date) -> Int4 {
            if !later.is_finite() || !earlier.is_finite() {
                return Err(overflow("cannot subtract infinite dates"));
            }
            Ok(i64::from(later.0) - i64::from(earlier.0))
        }

        #[operator("+"), function("timestamp")]
        Immutable fn(date: Date, time: Time) -> Timestamp { on_date(date, time.0) }

        #[operator("+")]
        Immutable fn(time: Time, date: Date) -> Timestamp { on_date(date, time.0) }

        #[operator("+"), function("timestamptz")]
        Immutable fn(date: Date, time: TimeTz) -> TimestampTz { on_date(date, time.universal()) }

        #[operator("+")]
        Immutable fn(time: TimeTz, date: Date) -> TimestampTz { on_date(date, time.universal()) }

        #[function("timestamptz")]
        Stable fn[call](date: Date, time: Time) -> TimestampTz {
            on_date(date, time.0)?.to_utc(call.context.time_zone()).checked()
        }

        #[operator("-")]
        Immutable fn(later: Time, earlier: Time) -> Interval {
            Ok(dt::Interval::from_micros(later.0 - earlier.0))
        }

        #[operator("-")]
        Immutable fn(later: Timestamp, earlier: Timestamp) -> Interval { later.since(earlier) }

        #[operator("-")]
        Immutable fn(later: TimestampTz, earlier: TimestampTz) -> Interval { later.since(earlier) }

        #[function("date_add")]
        Stable fn[call](start: TimestampTz, step: Interval) -> TimestampTz {
            add_to_instant(call, start, step)
        }

        #[function("date_subtract")]
        Stable fn[call](start: TimestampTz, step: Interval) -> TimestampTz {
            add_to_instant(call, start, step.negated()?)
        }

        #[function("date_add")]
        Immutable fn[call](start: TimestampTz, step: Interval, zone: Text) -> TimestampTz {
            start.plus(step, &zone_named(call, zone)?)
        }

        #[function("date_subtract")]
        Immutable fn[call](start: TimestampTz, step: Interval, zone: Text) -> TimestampTz {
            start.plus(step.negated()?, &zone_named(call, zone)?)
        }

        #[function("age")]
        Immutable fn(later: Timestamp, earlier: Timestamp) -> Interval {
            age(later, earlier, no_zone())
        }

        #[function("age")]
        Immutable fn[call](later: TimestampTz, earlier: TimestampTz) -> Interval {
            age(later, earlier, call.context.time_zone())
        }

        #[function("age")]
        Stable fn[call](earlier: Timestamp) -> Interval { age(today(call), earlier, no_zone()) }

        #[function("age")]
        Stable fn[call](earlier: TimestampTz) -> Interval {
            let zone = call.context.time_zone();
            age(today(call).to_utc(zone), earlier, zone)
        }

        #[operator("-")]
        Immutable fn(interval: Interval) -> Interval { interval.negated() }

        #[operator("+")]
        Immutable fn(left: Interval, right: Interval) -> Interval { left.plus(right) }

        #[operator("-")]
        Immutable fn(left: Interval, right: Interval) -> Interval { left.minus(right) }

        #[operator("*")]
        Immutable fn(interval: Interval, factor: Float8) -> Interval { interval.times(factor) }

        #[operator("*")]
        Immutable fn(factor: Float8, interval: Interval) -> Interval { interval.times(factor) }

        #[operator("/")]
        Immutable fn(interval: Interval, divisor: Float8) -> Interval {
            interval.divided_by(divisor)
        }

        #[function("justify_hours")]
        Immutable fn(interval: Interval) -> Interval {
            justify(interval, |(months, days, micros)| {
                let total = i128::from(days) * i128::from(DAY) + micros;
                (months, (total / i128::from(DAY)) as i64, total % i128::from(DAY))
            })
        }

        #[function("justify_days")]
        Immutable fn(interval: Interval) -> Interval {
            justify(interval, |(months, days, micros)| {
                let total = months * DAYS_IN_MONTH + days;
                (total / DAYS_IN_MONTH, total % DAYS_IN_MONTH, micros)
            })
        }

        #[function("justify_interval")]
        Immutable fn(interval: Interval) -> Interval {
            let days = (interval.span() / i128::from(DAY)) as i64;
            let micros = interval.span() % i128::from(DAY);
            justify(interval, |_| (days / DAYS_IN_MONTH, days % DAYS_IN_MONTH, micros))
        }
    },
];

fn add_to_date(_: &Call<'_, '_>, date: dt::Date, step: dt::Interval) -> Result<dt::Timestamp> {
    midnight(date)?.plus(step, no_zone())
}

fn add_to_time(_: &Call<'_, '_>, time: dt::Time, step: dt::Interval) -> Result<dt::Time> {
    if !step.is_finite() {
        return Err(overflow("cannot add infinite interval to time"));
    }
    Ok(time.plus(step.micros))
}

fn add_to_zoned_time(
    call: &Call<'_, '_>,
    zoned: dt::TimeTz,
    step: dt::Interval,
) -> Result<dt::TimeTz> {
    Ok(dt::TimeTz { time: add_to_time(call, zoned.time, step)?, ..zoned })
}

fn add_to_local(
    _: &Call<'_, '_>,
    local: dt::Timestamp,
    step: dt::Interval,
) -> Result<dt::Timestamp> {
    local.plus(step, no_zone())
}

fn add_to_instant(
    call: &Call<'_, '_>,
    instant: dt::Timestamp,
    step: dt::Interval,
) -> Result<dt::Timestamp> {
    instant.plus(step, call.context.time_zone())
}

fn on_date(date: dt::Date, micros: i64) -> Result<dt::Timestamp> {
    let start = midnight(date)?;
    if start.is_finite() { in_range(dt::Timestamp(start.0 + micros)) } else { Ok(start) }
}

fn today(call: &Call<'_, '_>) -> dt::Timestamp {
    call.context.transaction_timestamp().to_local(call.context.time_zone()).date().midnight()
}

/// Subtracts field by field. A month that is borrowed has the length of the earlier one's month.
fn age(later: dt::Timestamp, earlier: dt::Timestamp, zone: &TimeZone) -> Result<dt::Interval> {
    if !later.is_finite() || !earlier.is_finite() {
        return dt::Interval::infinity(later.cmp(&earlier));
    }
    if later < earlier {
        return age(earlier, later, zone)?.negated();
    }
    let (end, start) = (later.to_local(zone), earlier.to_local(zone));
    let (to, from) = (end.calendar(), start.calendar());
    let micros = end.time().0 - start.time().0;
    let days = to.day - from.day + micros.div_euclid(DAY);
    let months = (to.year - from.year) * 12 + to.month - from.month - i64::from(days < 0);
    let days = if days < 0 { days + from.days_in_month() } else { days };
    dt::Interval::new(months, days, micros.rem_euclid(DAY).into())
}

type Parts = (i64, i64, i128);

fn justify(interval: dt::Interval, spread: impl FnOnce(Parts) -> Parts) -> Result<dt::Interval> {
    if !interval.is_finite() {
        return Ok(interval);
    }
    let (months, days, micros) = spread(interval.widened());
    dt::Interval::new(months, days, micros)
}

fn period<T: Copy>(
    call: &Call<'_, '_>,
    start: Option<T>,
    length: Option<dt::Interval>,
    add: fn(&Call<'_, '_>, T, dt::Interval) -> Result<T>,
) -> Result<[Option<T>; 2]> {
    Ok([start, start.zip(length).map(|(start, length)| add(call, start, length)).transpose()?])
}

/// A period includes its start but not its end. An end that is NULL is taken to be the later one.
fn overlaps<T: Copy + Ord>(first: [Option<T>; 2], second: [Option<T>; 2]) -> Option<bool> {
    let ordered = |ends: [Option<T>; 2]| match ends {
        [Some(one), Some(other)] => Some((one.min(other), Some(one.max(other)))),
        [one, other] => Some((one.or(other)?, None)),
    };
    let (first, second) = (ordered(first)?, ordered(second)?);
    let (earlier, later) = match first.0.cmp(&second.0) {
        Ordering::Less => (first, second),
        Ordering::Greater => (second, first),
        Ordering::Equal => return first.1.and(second.1).and(Some(true)),
    };
    if later.0 < earlier.1? { Some(true) } else { later.1.and(Some(false)) }
}
