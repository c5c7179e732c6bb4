//! `extract`, which is exact, and `date_part`, which gives the same as a float.

use super::conversion::midnight;
use super::{unit_not_recognized, unit_not_supported};
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::datetime::{self as dt, CalendarDate, Clock, DAY, SECOND, TimeZone, Unit};
use unlatch_types::{self as types, Result, Type};

macro_rules! fields {
    ($volatility:ident $ty:ty, |$call:ident, $name:ident, $value:ident| $field:expr) => {
        declare! {
            #[function("extract")]
            $volatility fn[$call]($name: Text, $value: $ty) -> Nullable<Numeric> { $field?.exact() }

            #[function("date_part")]
            $volatility fn[$call]($name: Text, $value: $ty) -> Nullable<Float8> { Ok($field?.float()) }
        }
    };
}

pub(crate) const TOPIC: Topic = &[
    fields!(Immutable Time, |_call, name, time| of_time(name, time, None)),
    fields!(Immutable TimeTz, |_call, name, zoned| of_time(name, zoned.time, Some(zoned.offset))),
    fields!(Immutable Timestamp, |_call, name, local| of_timestamp(name, local, None)),
    fields!(Stable TimestampTz, |call, name, instant| {
        of_timestamp(name, instant, Some(call.context.time_zone()))
    }),
    fields!(Immutable Interval, |_call, name, interval| of_interval(name, interval)),
    declare! {
        #[function("extract")]
        Immutable fn(name: Text, date: Date) -> Nullable<Numeric> { of_date(name, date)?.exact() }

        #[function("date_part")]
        Immutable fn(name: Text, date: Date) -> Nullable<Float8> {
            Ok(of_timestamp(name, midnight(date)?, None)?.float())
        }
    },
];

enum Field {
    Whole(i64),
    /// So many units, and microseconds beyond them, in a unit of that many microseconds.
    Fractional {
        whole: i64,
        micros: i128,
        unit: i64,
    },
    Infinite {
        is_negative: bool,
    },
    /// A field of an infinity that goes round rather than growing.
    Undefined,
}

impl Field {
    fn seconds(whole: i64, micros: i128) -> Self {
        Self::Fractional { whole, micros, unit: SECOND }
    }

    fn exact(self) -> Result<Option<types::Numeric>> {
        Ok(Some(match self {
            Self::Whole(value) => i128::from(value).into(),
            Self::Fractional { whole, micros, unit: DAY } => {
                let fraction = types::Numeric::from(micros).divided_by(&i128::from(DAY).into())?;
                fraction.plus(&i128::from(whole).into())?
            }
            Self::Fractional { whole, micros, unit } => {
                types::Numeric::scaled(i128::from(whole) * i128::from(unit) + micros, unit.ilog10())
            }
            Self::Infinite { is_negative: false } => types::Numeric::Infinity,
            Self::Infinite { is_negative: true } => types::Numeric::NegativeInfinity,
            Self::Undefined => return Ok(None),
        }))
    }

    fn float(self) -> Option<f64> {
        Some(match self {
            Self::Whole(value) => value as f64,
            Self::Fractional { whole, micros, unit } => whole as f64 + micros as f64 / unit as f64,
            Self::Infinite { is_negative: false } => f64::INFINITY,
            Self::Infinite { is_negative: true } => f64::NEG_INFINITY,
            Self::Undefined => return None,
        })
    }

    /// What becomes of a field when the value is infinite.
    fn of_infinity(grows: bool, is_negative: bool) -> Self {
        if grows { Self::Infinite { is_negative } } else { Self::Undefined }
    }
}

fn find(name: &[u8], ty: Type, field: impl FnOnce(Unit) -> Option<Field>) -> Result<Field> {
    let unit = Unit::field_named(as_str(name)).ok_or_else(|| unit_not_recognized(name, ty))?;
    field(unit).ok_or_else(|| unit_not_supported(name, ty))
}

fn of_clock(unit: Unit, micros: i64) -> Option<Field> {
    let Clock { hour, minute, second, micros } = Clock::from_micros(micros);
    Some(match unit {
        Unit::Microsecond => Field::Whole(second * SECOND + micros),
        Unit::Millisecond => {
            Field::Fractional { whole: second * 1000, micros: micros.into(), unit: 1000 }
        }
        Unit::Second => Field::seconds(second, micros.into()),
        Unit::Minute => Field::Whole(minute),
        Unit::Hour => Field::Whole(hour),
        _ => return None,
    })
}

fn of_offset(unit: Unit, offset: Option<i32>) -> Option<Field> {
    let seconds = i64::from(offset?);
    Some(Field::Whole(match unit {
        Unit::Timezone => seconds,
        Unit::TimezoneHour => seconds / 3600,
        Unit::TimezoneMinute => seconds / 60 % 60,
        _ => return None,
    }))
}

fn of_calendar(unit: Unit, date: CalendarDate) -> Option<Field> {
    let without_zero = |year: i64| if year > 0 { year } else { year - 1 };
    Some(Field::Whole(match unit {
        Unit::Day => date.day,
        Unit::Week => date.iso_week().1,
        Unit::Month => date.month,
        Unit::Quarter => (date.month + 2) / 3,
        Unit::Year => without_zero(date.year),
        Unit::Decade => date.year.div_euclid(10),
        Unit::Century => date.period(100),
        Unit::Millennium => date.period(1000),
        Unit::DayOfWeek => date.weekday(),
        Unit::IsoDayOfWeek => date.iso_weekday(),
        Unit::DayOfYear => date.day_of_year(),
        Unit::IsoYear => without_zero(date.iso_week().0),
        Unit::Julian => date.julian_day(),
        _ => return None,
    }))
}

fn grows_with_dates(unit: Unit) -> bool {
    (Unit::Year..=Unit::Millennium).contains(&unit)
        || matches!(unit, Unit::IsoYear | Unit::Julian | Unit::Epoch)
}

fn of_date(name: &[u8], date: dt::Date) -> Result<Field> {
    find(name, Type::Date, |unit| {
        let field = match unit {
            Unit::Epoch => Field::Whole(
                i64::from(date.0) * (DAY / SECOND) - dt::Timestamp::UNIX_EPOCH.0 / SECOND,
            ),
            _ => of_calendar(unit, date.calendar())?,
        };
        Some(if date.is_finite() {
            field
        } else {
            Field::of_infinity(grows_with_dates(unit), date.0 < 0)
        })
    })
}

fn of_time(name: &[u8], time: dt::Time, offset: Option<i32>) -> Result<Field> {
    let ty = if offset.is_some() { Type::TimeTz } else { Type::Time };
    find(name, ty, |unit| match unit {
        Unit::Epoch => Some(Field::seconds((-offset.unwrap_or(0)).into(), time.0.into())),
        _ => of_clock(unit, time.0).or_else(|| of_offset(unit, offset)),
    })
}

fn of_timestamp(name: &[u8], value: dt::Timestamp, zone: Option<&TimeZone>) -> Result<Field> {
    let ty = if zone.is_some() { Type::TimestampTz } else { Type::Timestamp };
    find(name, ty, |unit| {
        if !value.is_finite() {
            return Some(Field::of_infinity(grows_with_dates(unit), value.0 < 0));
        }
        if unit == Unit::Epoch {
            return Some(Field::seconds(
                0,
                i128::from(value.0) - i128::from(dt::Timestamp::UNIX_EPOCH.0),
            ));
        }
        let offset = zone.map(|zone| zone.offset_at(value));
        let local = value.shifted(offset.unwrap_or(0));
        if unit == Unit::Julian {
            let whole = local.calendar().julian_day();
            return Some(Field::Fractional { whole, micros: local.time().0.into(), unit: DAY });
        }
        of_clock(unit, local.time().0)
            .or_else(|| of_offset(unit, offset))
            .or_else(|| of_calendar(unit, local.calendar()))
    })
}

fn of_interval(name: &[u8], interval: dt::Interval) -> Result<Field> {
    /// A year has 365 days and a quarter.
    const YEAR_SECONDS: i64 = 31_557_600;
    let (months, days, micros) = interval.widened();
    find(name, Type::Interval, |unit| {
        let field = match unit {
            Unit::Day => Field::Whole(days),
            Unit::Week => Field::Whole(days / 7),
            Unit::Month => Field::Whole(months % 12),
            Unit::Quarter => Field::Whole(months % 12 / 3 + if months < 0 { -1 } else { 1 }),
            Unit::Epoch => {
                let days = months % 12 * dt::DAYS_IN_MONTH + days;
                Field::seconds(months / 12 * YEAR_SECONDS + days * (DAY / SECOND), micros)
            }
            _ => of_clock(unit, interval.micros)
                .or_else(|| Some(Field::Whole(months / unit.months()?)))?,
        };
        let grows = matches!(unit, Unit::Hour | Unit::Day) || grows_with_dates(unit);
        Some(if interval.is_finite() { field } else { Field::of_infinity(grows, months < 0) })
    })
}
