//! Time zones, by IANA name, POSIX rule or offset.

use super::calendar::DAYS_IN_CYCLE;
use super::{SECOND, Timestamp, write_offset};
use crate::SqlError;
use crate::codec::split_sign;
use jiff::tz::{AmbiguousOffset, Offset};
use std::borrow::Cow;

const HOUR_SECONDS: i32 = 3600;
const MAX_OFFSET_SECONDS: i32 = 168 * HOUR_SECONDS - 1;

#[derive(Clone, Debug)]
pub struct TimeZone {
    name: Cow<'static, str>,
    rules: Rules,
}

#[derive(Clone, Debug)]
enum Rules {
    /// Seconds east of Greenwich.
    Fixed(i32),
    Changing(jiff::tz::TimeZone),
}

impl TimeZone {
    pub fn utc() -> &'static Self {
        static UTC: TimeZone = TimeZone { name: Cow::Borrowed("UTC"), rules: Rules::Fixed(0) };
        &UTC
    }

    /// Reads a value of the `TimeZone` setting. A bare number is hours east of Greenwich; in any
    /// other offset, such as `+03:00` or `UTC+3`, plus means west, as POSIX has it.
    pub fn parse(text: &str) -> Option<Self> {
        let Ok(hours) = text.parse::<f64>() else { return Self::named(text) };
        let seconds = hours * f64::from(HOUR_SECONDS);
        (seconds.abs() <= MAX_OFFSET_SECONDS.into()).then(|| Self::fixed(seconds as i32))
    }

    /// The zone that is always `seconds` east of Greenwich.
    pub fn fixed(seconds: i32) -> Self {
        let mut name = vec![b'<'];
        write_offset(seconds, &mut name);
        name.push(b'>');
        write_offset(-seconds, &mut name);
        let name = String::from_utf8_lossy(&name).into_owned();
        Self { name: name.into(), rules: Rules::Fixed(seconds) }
    }

    /// A zone as `AT TIME ZONE` or a timestamp's text names it: abbreviations count too.
    pub fn in_expression(text: &str) -> Option<Self> {
        abbreviation(text).map(Self::fixed).or_else(|| Self::named(text))
    }

    fn named(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("UTC") {
            return Some(Self::utc().clone());
        }
        if let Ok(zone) = jiff::tz::TimeZone::get(text) {
            let name = zone.iana_name()?.to_owned();
            return Some(Self { name: name.into(), rules: Rules::Changing(zone) });
        }
        let name = text.to_ascii_uppercase();
        let rules = match posix_offset(&name) {
            Some(seconds) => Rules::Fixed(seconds),
            None => Rules::Changing(jiff::tz::TimeZone::posix(&name).ok()?),
        };
        Some(Self { name: name.into(), rules })
    }

    pub fn not_recognized(name: &str) -> SqlError {
        SqlError::invalid_parameter(format!("time zone \"{name}\" not recognized"))
    }

    /// What `SHOW TimeZone` prints.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Seconds east of Greenwich at an instant.
    #[inline]
    pub(super) fn offset_at(&self, instant: Timestamp) -> i32 {
        match &self.rules {
            Rules::Fixed(seconds) => *seconds,
            Rules::Changing(zone) => zone.to_offset(equivalent_instant(instant)).seconds(),
        }
    }

    /// Seconds east of Greenwich when clocks show `local`. A time that they skip is read by the
    /// old offset, and one that they repeat by the new.
    pub(super) fn offset_of_local(&self, local: Timestamp) -> i32 {
        let zone = match &self.rules {
            Rules::Fixed(seconds) => return *seconds,
            Rules::Changing(zone) => zone,
        };
        let shown = Offset::UTC.to_datetime(equivalent_instant(local));
        match zone.to_ambiguous_timestamp(shown).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
        }
    }
}

/// The library's years end at 9999. Rules repeat with the calendar long before that.
fn equivalent_instant(timestamp: Timestamp) -> jiff::Timestamp {
    const CYCLE: i64 = DAYS_IN_CYCLE * 86_400;
    let seconds = timestamp.0.div_euclid(SECOND);
    let seconds = if seconds > CYCLE { CYCLE + seconds % CYCLE } else { seconds };
    jiff::Timestamp::from_second(seconds - Timestamp::UNIX_EPOCH.0 / SECOND)
        .unwrap_or(jiff::Timestamp::MIN)
}

/// A POSIX zone without daylight saving, whose label may be left out.
fn posix_offset(text: &str) -> Option<i32> {
    let offset = match text.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>')?.1,
        None => text.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
    };
    let (is_east, clock) = split_sign(offset);
    let seconds = clock_seconds(clock).filter(|&seconds| seconds <= MAX_OFFSET_SECONDS)?;
    Some(if is_east { seconds } else { -seconds })
}

/// Reads `H[:M[:S]]`.
pub(super) fn clock_seconds(clock: &str) -> Option<i32> {
    let mut fields = clock.split(':');
    let mut seconds = 0;
    for (unit, field) in [HOUR_SECONDS, 60, 1].into_iter().zip(&mut fields) {
        let value = field.parse::<u8>().ok().filter(|&value| unit == HOUR_SECONDS || value < 60)?;
        seconds += unit * i32::from(value);
    }
    fields.next().is_none().then_some(seconds)
}

/// The widely used abbreviations whose offset has never changed.
fn abbreviation(text: &str) -> Option<i32> {
    let hours = match text.to_ascii_lowercase().as_str() {
        "hst" => -10,
        "akst" => -9,
        "pst" | "akdt" => -8,
        "mst" | "pdt" => -7,
        "cst" | "mdt" => -6,
        "est" | "cdt" => -5,
        "ast" | "edt" => -4,
        "adt" => -3,
        "z" | "zulu" | "ut" | "utc" | "gmt" | "wet" => 0,
        "bst" | "cet" | "met" => 1,
        "cest" | "eet" | "sast" => 2,
        "eest" => 3,
        "awst" | "hkt" => 8,
        "jst" | "kst" => 9,
        "aest" => 10,
        "aedt" => 11,
        "nzst" => 12,
        "nzdt" => 13,
        _ => return None,
    };
    Some(hours * HOUR_SECONDS)
}
