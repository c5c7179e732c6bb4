//! Dates, times, timestamps and intervals from text.
//!
//! The text is cut into tokens by their shape (`token.rs`). For a point in time, each token then
//! fills in some fields that must still be empty (`fields.rs`, `reader.rs`).
//!
//! The environment is asked only for what decides the result, so that a caller can tell whether
//! a literal means the same in every session.

mod canonical;
mod fields;
mod interval;
mod iso_duration;
mod keyword;
mod number;
mod reader;
mod token;

pub use number::parse_offset;

use super::{Date, Time, TimeTz, TimeZone, Timestamp, overflow};
use crate::{Environment, Result, SqlError, SqlState};
use reader::Reader;

// The most that the tokens of each type may hold, counting one byte between them.
const MAX_DATE_BYTES: usize = 129;
const MAX_TIMESTAMP_BYTES: usize = 153;

/// Why text is not a value.
#[derive(Debug, PartialEq, Eq)]
pub enum Problem {
    Syntax,
    FieldOverflow,
    /// A month or a day that no date has: the order may be another.
    FieldOrder,
    Displacement,
    UnknownZone(String),
    /// Beyond the range of the type that is named.
    OutOfRange(&'static str),
}

type Parsed<T> = Result<T, Problem>;

impl Problem {
    #[cold]
    pub fn report(self, text: &str, type_name: &str) -> SqlError {
        let quoting = |state, what: &str| SqlError::new(state, format!("{what}: \"{text}\""));
        match self {
            Self::Syntax => {
                let what = format!("invalid input syntax for type {type_name}");
                quoting(SqlState::INVALID_DATETIME_FORMAT, &what)
            }
            Self::FieldOverflow => {
                quoting(SqlState::DATETIME_FIELD_OVERFLOW, "date/time field value out of range")
            }
            Self::FieldOrder => (Self::FieldOverflow.report(text, type_name))
                .with_hint("Perhaps you need a different \"DateStyle\" setting."),
            Self::Displacement => quoting(
                SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE,
                "time zone displacement out of range",
            ),
            Self::UnknownZone(name) => TimeZone::not_recognized(&name),
            Self::OutOfRange(what) => overflow(format!("{what} out of range: \"{text}\"")),
        }
    }
}

impl Date {
    pub(crate) fn parse(text: &str, environment: &dyn Environment) -> Result<Self> {
        if let Some((date, "")) = canonical::date(text) {
            return Self::from_days(date.to_days());
        }
        let date = Reader::moment(text, MAX_DATE_BYTES, environment).and_then(|fields| {
            let Some(special) = fields.special else {
                return Self::from_days(fields.date.to_days()).or(Err(Problem::OutOfRange("date")));
            };
            Ok(special.date())
        });
        date.map_err(|problem| problem.report(text, "date"))
    }
}

impl Timestamp {
    /// A `zoned` timestamp is read in the zone that the text names, or else in the session's. Any
    /// other ignores the zone.
    pub(crate) fn parse(text: &str, zoned: bool, environment: &dyn Environment) -> Result<Self> {
        if let Some((local, offset)) = canonical::timestamp(text) {
            let offset =
                || offset.unwrap_or_else(|| environment.time_zone().offset_of_local(local));
            return Ok(if zoned { local.shifted(-offset()) } else { local });
        }
        let timestamp = Reader::moment(text, MAX_TIMESTAMP_BYTES, environment).and_then(|fields| {
            if let Some(special) = fields.special {
                return Ok(special);
            }
            let local = Self::from_parts(fields.date, fields.clock.to_micros());
            let offset = if zoned { fields.offset_of_local(local, environment) } else { 0 };
            local.shifted(-offset).checked().or(Err(Problem::OutOfRange("timestamp")))
        });
        let type_name = if zoned { "timestamp with time zone" } else { "timestamp" };
        timestamp.map_err(|problem| problem.report(text, type_name))
    }
}

impl Time {
    pub(crate) fn parse(text: &str, environment: &dyn Environment) -> Result<Self> {
        let fields = Reader::time_of_day(text, MAX_DATE_BYTES, environment);
        Ok(Self(fields.map_err(|problem| problem.report(text, "time"))?.clock.to_micros()))
    }
}

impl TimeTz {
    pub(crate) fn parse(text: &str, environment: &dyn Environment) -> Result<Self> {
        let fields = Reader::time_of_day(text, MAX_DATE_BYTES, environment)
            .map_err(|problem| problem.report(text, "time with time zone"))?;
        Ok(Self {
            time: Time(fields.clock.to_micros()),
            offset: fields.offset_of_time(environment),
        })
    }
}
