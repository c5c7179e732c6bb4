//! Window functions, which the executor computes, and `in_range`, which bounds a RANGE frame.

use crate::declare::{Declaration, Topic, function};
use crate::value::*;
use crate::{Function, WindowFunction};
use std::cmp::Ordering;
use unlatch_types::datetime::{self as dt, TimeZone};
use unlatch_types::{self as types, Result, SqlError, SqlState, Type};

macro_rules! window_functions {
    ($($name:literal ($($argument:ident),*) -> $result:ident = $which:ident;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function::window(&[$(Type::$argument),*], Type::$result, WindowFunction::$which),
        )),*]
    };
}

/// Whether `value <= base + offset`; with `back`, `- offset`; without `less`, `>=`.
macro_rules! in_range {
    ($($volatility:ident $ty:ident, $offset:ident: $compare:expr;)*) => {
        declare! {$(
            #[function("in_range")]
            $volatility fn[call](value: $ty, base: $ty, offset: $offset, back: Bool, less: Bool) -> Bool {
                let order: Ordering = $compare(value, base, offset, back, call.context.time_zone())?;
                Ok(if less { order.is_le() } else { order.is_ge() })
            }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    window_functions! {
        "row_number"() -> Int8 = RowNumber;
        "rank"() -> Int8 = Rank;
        "dense_rank"() -> Int8 = DenseRank;
        "percent_rank"() -> Float8 = PercentRank;
        "cume_dist"() -> Float8 = CumulativeDistribution;
        "ntile"(Int4) -> Int4 = Tile;
        "lag"(AnyElement) -> AnyElement = Lag;
        "lag"(AnyElement, Int4) -> AnyElement = Lag;
        "lag"(AnyCompatible, Int4, AnyCompatible) -> AnyCompatible = Lag;
        "lead"(AnyElement) -> AnyElement = Lead;
        "lead"(AnyElement, Int4) -> AnyElement = Lead;
        "lead"(AnyCompatible, Int4, AnyCompatible) -> AnyCompatible = Lead;
        "first_value"(AnyElement) -> AnyElement = NthValue;
        "nth_value"(AnyElement, Int4) -> AnyElement = NthValue;
        "last_value"(AnyElement) -> AnyElement = LastValue;
    },
    in_range! {
        Immutable Int2, Int2: integers;
        Immutable Int2, Int4: integers;
        Immutable Int2, Int8: integers;
        Immutable Int4, Int2: integers;
        Immutable Int4, Int4: integers;
        Immutable Int4, Int8: integers;
        Immutable Int8, Int8: integers;
        Immutable Float4, Float8: floats;
        Immutable Float8, Float8: floats;
        Immutable Numeric, Numeric: decimals;
        Immutable Date, Interval: dates;
        Immutable Time, Interval: times;
        Immutable TimeTz, Interval: zoned_times;
        Immutable Timestamp, Interval: local_timestamps;
        Stable TimestampTz, Interval: timestamps;
        Immutable Interval, Interval: intervals;
    },
];

fn check_offset(is_valid: bool) -> Result<()> {
    let message = "invalid preceding or following size in window function";
    let error = || SqlError::new(SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, message);
    is_valid.then_some(()).ok_or_else(error)
}

// Each of the following orders `value` against `base` moved by `offset`. An infinite step back from
// an infinite base may end anywhere, so every value counts as equal to it.

fn integers(value: i64, base: i64, offset: i64, back: bool, _: &TimeZone) -> Result<Ordering> {
    check_offset(offset >= 0)?;
    Ok(i128::from(value).cmp(&(i128::from(base) + i128::from(if back { -offset } else { offset }))))
}

fn floats(value: f64, base: f64, offset: f64, back: bool, _: &TimeZone) -> Result<Ordering> {
    check_offset(offset >= 0.0)?;
    if value.is_nan() || base.is_nan() {
        return Ok(value.is_nan().cmp(&base.is_nan()));
    }
    let bound = if back { base - offset } else { base + offset };
    Ok(value.partial_cmp(&bound).unwrap_or(Ordering::Equal))
}

fn decimals(
    value: types::Numeric,
    base: types::Numeric,
    offset: types::Numeric,
    back: bool,
    _: &TimeZone,
) -> Result<Ordering> {
    check_offset(!offset.is_nan() && offset >= types::Numeric::ZERO)?;
    if value.is_nan() || base.is_nan() {
        return Ok(value.is_nan().cmp(&base.is_nan()));
    }
    let bound = if back { base.minus(&offset)? } else { base.plus(&offset)? };
    Ok(if bound.is_nan() { Ordering::Equal } else { value.cmp(&bound) })
}

fn timestamps(
    value: types::Timestamp,
    base: types::Timestamp,
    offset: dt::Interval,
    back: bool,
    zone: &TimeZone,
) -> Result<Ordering> {
    check_offset(offset.sign().is_ge())?;
    if !offset.is_finite() && !base.is_finite() && back == (base.0 > 0) {
        return Ok(Ordering::Equal);
    }
    Ok(value.0.cmp(&base.plus(if back { offset.negated()? } else { offset }, zone)?.0))
}

fn local_timestamps(
    value: types::Timestamp,
    base: types::Timestamp,
    offset: dt::Interval,
    back: bool,
    _: &TimeZone,
) -> Result<Ordering> {
    timestamps(value, base, offset, back, TimeZone::utc())
}

fn dates(
    value: dt::Date,
    base: dt::Date,
    offset: dt::Interval,
    back: bool,
    _: &TimeZone,
) -> Result<Ordering> {
    timestamps(value.midnight(), base.midnight(), offset, back, TimeZone::utc())
}

/// A time does not wrap at midnight here, and days and months do not move it.
fn times(
    value: dt::Time,
    base: dt::Time,
    offset: dt::Interval,
    back: bool,
    zone: &TimeZone,
) -> Result<Ordering> {
    integers(value.0, base.0, offset.micros, back, zone)
}

fn zoned_times(
    value: dt::TimeTz,
    base: dt::TimeTz,
    offset: dt::Interval,
    back: bool,
    zone: &TimeZone,
) -> Result<Ordering> {
    let instants = integers(value.universal(), base.universal(), offset.micros, back, zone)?;
    Ok(instants.then(base.offset.cmp(&value.offset)))
}

fn intervals(
    value: dt::Interval,
    base: dt::Interval,
    offset: dt::Interval,
    back: bool,
    _: &TimeZone,
) -> Result<Ordering> {
    check_offset(offset.sign().is_ge())?;
    if !offset.is_finite() && !base.is_finite() && back == base.sign().is_gt() {
        return Ok(Ordering::Equal);
    }
    Ok(value.span().cmp(&if back { base.minus(offset)? } else { base.plus(offset)? }.span()))
}
