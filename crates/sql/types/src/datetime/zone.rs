//! Time zones, by IANA name, POSIX rule or offset.

use super::calendar::DAYS_IN_CYCLE;
use super::output::write_offset;
use super::{Interval, SECOND, Timestamp};
use crate::codec::split_sign;
use crate::{DefaultEnvironment, SqlError, Typmod};
use jiff::tz::{AmbiguousOffset, Offset};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

const HOUR_SECONDS: i32 = 3600;
const MAX_OFFSET_SECONDS: i32 = 168 * HOUR_SECONDS - 1;
const MAX_NAME_BYTES: usize = 255;
/// How many names a thread remembers.
const MAX_REMEMBERED: usize = 1024;
/// When a POSIX zone without rules of its own saves daylight.
const DEFAULT_POSIX_RULES: &str = ",M3.2.0,M11.1.0";
/// 2038, in Unix time. No zone takes up a new abbreviation after it.
const END_OF_HISTORY: i64 = 1 << 31;

#[derive(Clone, Debug)]
pub struct TimeZone(Arc<Zone>);

#[derive(Debug)]
struct Zone {
    name: String,
    rules: Rules,
    history: OnceLock<Vec<Period>>,
}

#[derive(Debug)]
enum Rules {
    /// Seconds east of Greenwich, and their abbreviation.
    Fixed(i32, String),
    Changing(jiff::tz::TimeZone),
}

/// A stretch of time during which a zone's clocks are not changed.
#[derive(Debug)]
pub(super) struct Period {
    pub start: Timestamp,
    pub offset: i32,
    pub is_daylight_saving: bool,
    pub abbreviation: String,
}

impl TimeZone {
    fn new(name: String, rules: Rules) -> Self {
        Self(Arc::new(Zone { name, rules, history: OnceLock::new() }))
    }

    pub fn utc() -> &'static Self {
        static UTC: LazyLock<TimeZone> = LazyLock::new(TimeZone::new_utc);
        &UTC
    }

    fn new_utc() -> Self {
        Self::new("UTC".to_owned(), Rules::Fixed(0, "UTC".to_owned()))
    }

    /// Reads a value of the `TimeZone` setting. A bare number is hours east of Greenwich, and so
    /// is `INTERVAL '…'`; in any other offset, such as `UTC+3`, plus means west, as POSIX has it.
    pub fn parse(text: &str) -> Option<Self> {
        let seconds = match text.split_at_checked("interval".len()) {
            Some((word, quoted)) if word.eq_ignore_ascii_case("interval") => {
                let text = quoted.trim_start().strip_prefix('\'')?.strip_suffix('\'')?;
                let interval = Interval::parse(text, Typmod::NONE, &DefaultEnvironment).ok()?;
                (interval.months == 0 && interval.days == 0).then_some(interval.micros / SECOND)?
                    as f64
            }
            _ => match text.parse::<f64>() {
                Ok(hours) => hours * f64::from(HOUR_SECONDS),
                Err(_) => return Self::named(text),
            },
        };
        (seconds.abs() <= MAX_OFFSET_SECONDS.into()).then(|| Self::fixed(seconds as i32))
    }

    /// The zone that is always `seconds` east of Greenwich.
    pub fn fixed(seconds: i32) -> Self {
        // A function that is given an abbreviation asks again for every row.
        thread_local!(static LATEST: RefCell<Option<TimeZone>> = const { RefCell::new(None) });
        LATEST.with_borrow_mut(|latest| {
            latest.take_if(|zone| zone.only_offset() != Some(seconds));
            latest.get_or_insert_with(|| Self::new_fixed(seconds)).clone()
        })
    }

    fn new_fixed(seconds: i32) -> Self {
        let [east, west] = [seconds, -seconds].map(|seconds| {
            let mut text = Vec::new();
            write_offset(seconds, false, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        });
        let west = if seconds == 0 { "-00" } else { &west };
        Self::new(format!("<{east}>{west}"), Rules::Fixed(seconds, east))
    }

    /// By IANA name or POSIX rule. Each thread keeps what it has found, so that a name can be
    /// looked up for every row without touching memory that another thread writes.
    pub fn named(text: &str) -> Option<Self> {
        thread_local! {
            static FOUND: RefCell<BTreeMap<String, TimeZone>> = const { RefCell::new(BTreeMap::new()) };
        }
        FOUND.with_borrow_mut(|found| {
            if let Some(zone) = found.get(text) {
                return Some(zone.clone());
            }
            let zone = Self::load(text)?;
            if found.len() == MAX_REMEMBERED {
                found.clear();
            }
            found.insert(text.to_owned(), zone.clone());
            Some(zone)
        })
    }

    fn load(text: &str) -> Option<Self> {
        if text.len() > MAX_NAME_BYTES {
            return None;
        }
        if text.eq_ignore_ascii_case("UTC") {
            return Some(Self::new_utc());
        }
        if let Ok(zone) = jiff::tz::TimeZone::get(text) {
            return Some(Self::new(zone.iana_name()?.to_owned(), Rules::Changing(zone)));
        }
        let name = text.to_ascii_uppercase();
        let rules = posix_without_daylight_saving(&name).or_else(|| {
            let rules = if name.contains(',') { "" } else { DEFAULT_POSIX_RULES };
            jiff::tz::TimeZone::posix(&format!("{name}{rules}")).ok().map(Rules::Changing)
        })?;
        Some(Self::new(name, rules))
    }

    pub fn not_recognized(name: &str) -> SqlError {
        SqlError::invalid_parameter(format!("time zone \"{name}\" not recognized"))
    }

    /// What `SHOW TimeZone` prints.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Seconds east of Greenwich at an instant.
    #[inline]
    pub fn offset_at(&self, instant: Timestamp) -> i32 {
        match &self.0.rules {
            Rules::Fixed(seconds, _) => *seconds,
            Rules::Changing(zone) => zone.to_offset(equivalent_instant(instant)).seconds(),
        }
    }

    /// Seconds east of Greenwich when clocks show `local`. A time that they skip is read by the
    /// old offset, and one that they repeat by the new.
    pub fn offset_of_local(&self, local: Timestamp) -> i32 {
        let zone = match &self.0.rules {
            Rules::Fixed(seconds, _) => return *seconds,
            Rules::Changing(zone) => zone,
        };
        let shown = Offset::UTC.to_datetime(equivalent_instant(local));
        match zone.to_ambiguous_timestamp(shown).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
        }
    }

    pub fn write_abbreviation_at(&self, instant: Timestamp, out: &mut Vec<u8>) {
        match &self.0.rules {
            Rules::Fixed(_, abbreviation) => out.extend_from_slice(abbreviation.as_bytes()),
            Rules::Changing(zone) => {
                let info = zone.to_offset_info(equivalent_instant(instant));
                out.extend_from_slice(info.abbreviation().as_bytes());
            }
        }
    }

    /// The offset of a zone that has never had another.
    pub(super) fn only_offset(&self) -> Option<i32> {
        let (first, rest) = self.history().split_first()?;
        rest.iter().all(|period| period.offset == first.offset).then_some(first.offset)
    }

    /// From the earliest.
    pub(super) fn history(&self) -> &[Period] {
        self.0.history.get_or_init(|| match &self.0.rules {
            Rules::Fixed(offset, abbreviation) => vec![Period {
                start: Timestamp::NEGATIVE_INFINITY,
                offset: *offset,
                is_daylight_saving: false,
                abbreviation: abbreviation.clone(),
            }],
            Rules::Changing(zone) => periods(zone),
        })
    }
}

/// What the clocks of a zone show at some instant.
pub struct ZoneReading {
    pub name: String,
    pub abbreviation: String,
    /// Seconds east of Greenwich.
    pub offset: i32,
    pub is_daylight_saving: bool,
}

impl ZoneReading {
    /// Of every zone that has an IANA name.
    pub fn all(instant: Timestamp) -> impl Iterator<Item = Self> {
        jiff::tz::db().available().filter_map(move |name| {
            let zone = jiff::tz::TimeZone::get(name.as_str()).ok()?;
            let info = zone.to_offset_info(equivalent_instant(instant));
            Some(Self {
                name: name.to_string(),
                abbreviation: info.abbreviation().to_owned(),
                offset: info.offset().seconds(),
                is_daylight_saving: info.dst().is_dst(),
            })
        })
    }
}

fn periods(zone: &jiff::tz::TimeZone) -> Vec<Period> {
    // A POSIX rule holds in all years alike, so a few of them tell everything.
    let since =
        if zone.iana_name().is_some() { jiff::Timestamp::MIN } else { jiff::Timestamp::UNIX_EPOCH };
    let changes = zone.following(since).map(|change| change.timestamp());
    let starts = [since].into_iter().chain(changes);
    let period = |start: jiff::Timestamp| {
        let info = zone.to_offset_info(start);
        Period {
            start: Timestamp(Timestamp::UNIX_EPOCH.0 + start.as_second() * SECOND),
            offset: info.offset().seconds(),
            is_daylight_saving: info.dst().is_dst(),
            abbreviation: info.abbreviation().to_owned(),
        }
    };
    starts.take_while(|start| start.as_second() < END_OF_HISTORY).map(period).collect()
}

/// The library's years end at 9999. Rules repeat with the calendar long before that.
fn equivalent_instant(timestamp: Timestamp) -> jiff::Timestamp {
    const CYCLE: i64 = DAYS_IN_CYCLE * 86_400;
    let seconds = timestamp.0.div_euclid(SECOND).max(-20 * CYCLE);
    let seconds = if seconds > CYCLE { CYCLE + seconds % CYCLE } else { seconds };
    jiff::Timestamp::from_second(seconds - Timestamp::UNIX_EPOCH.0 / SECOND)
        .unwrap_or(jiff::Timestamp::MIN)
}

/// A label, which may be left out, and `H[:M[:S]]` west of Greenwich.
fn posix_without_daylight_saving(text: &str) -> Option<Rules> {
    let (label, offset) = match text.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>')?,
        None => text.split_at(text.find(|c: char| c.is_ascii_digit() || "+-,".contains(c))?),
    };
    let (is_east, clock) = split_sign(offset);
    let mut fields = clock.split(':');
    let mut seconds = 0;
    for (unit, field) in [HOUR_SECONDS, 60, 1].into_iter().zip(&mut fields) {
        let limit = if unit == HOUR_SECONDS { 168 } else { 60 };
        let is_valid = |value: &u8| *value < limit && !field.starts_with('+');
        seconds += unit * i32::from(field.parse().ok().filter(is_valid)?);
    }
    let offset = if is_east { seconds } else { -seconds };
    fields.next().is_none().then(|| Rules::Fixed(offset, label.to_owned()))
}
