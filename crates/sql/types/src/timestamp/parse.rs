//! Timestamps from text: ISO 8601, numeric dates in month-day-year order, and month names.
//!
//! The text is cut into tokens, each of which fills in some [`Fields`]; then those are checked.

use super::calendar::Date;
use super::zone::clock_seconds;
use super::{DAY, SECOND, TimeZone, Timestamp};
use crate::codec::{is_blank, split_sign, trim_blanks};
use crate::{Environment, Result, SqlError, SqlState, Type};
use smallvec::SmallVec;

const HOUR: i64 = 3600 * SECOND;
const MAX_TEXT_BYTES: usize = 150;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

enum Problem {
    Syntax,
    FieldOverflow,
    /// A month or a day that no date has: the order may be another.
    FieldOrder,
    Displacement,
    UnknownZone(String),
    OutOfRange,
}

type Parsed<T> = Result<T, Problem>;

#[derive(Default)]
struct Fields<'a> {
    /// The date's numbers, in the order written.
    numbers: SmallVec<[&'a str; 3]>,
    named_month: Option<i64>,
    days_from_today: Option<i64>,
    /// Microseconds since midnight.
    time: Option<i64>,
    is_afternoon: Option<bool>,
    is_before_christ: Option<bool>,
    zone: Option<Zone>,
}

enum Zone {
    SecondsEast(i32),
    Named(TimeZone),
}

impl Timestamp {
    /// A `zoned` timestamp is read in the zone that the text names, or else in the session's. Any
    /// other ignores the zone.
    pub(crate) fn parse(text: &str, zoned: bool, environment: &dyn Environment) -> Result<Self> {
        parse(trim_blanks(text), zoned, environment).map_err(|problem| problem.report(text, zoned))
    }
}

fn parse(text: &str, zoned: bool, environment: &dyn Environment) -> Parsed<Timestamp> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    let local_now = || environment.transaction_timestamp().to_local(environment.time_zone());
    match () {
        _ if is("infinity") || is("+infinity") => return Ok(Timestamp::INFINITY),
        _ if is("-infinity") => return Ok(Timestamp::NEGATIVE_INFINITY),
        _ if is("epoch") => return Ok(Timestamp::UNIX_EPOCH),
        _ if is("now") || is("now()") => {
            return Ok(if zoned { environment.transaction_timestamp() } else { local_now() });
        }
        _ if text.len() > MAX_TEXT_BYTES => return Err(Problem::Syntax),
        _ => {}
    }
    let fields = Fields::read(text)?;
    let time = fields.time_of_day()?;
    let days = match fields.days_from_today {
        Some(days) if !fields.has_date() => local_now().0.div_euclid(DAY) + days,
        Some(_) => return Err(Problem::Syntax),
        None => fields.date()?.to_days(),
    };
    // The margin keeps a shift by any zone clear of the infinities.
    let local =
        days.checked_mul(DAY).filter(|start| start.unsigned_abs() < (i64::MAX - 8 * DAY) as u64);
    let local = Timestamp(local.ok_or(Problem::OutOfRange)? + time);
    let result = match &fields.zone {
        _ if !zoned => local,
        Some(Zone::SecondsEast(seconds)) => local.shifted(|| -seconds),
        Some(Zone::Named(zone)) => local.to_utc(zone),
        None => local.to_utc(environment.time_zone()),
    };
    result.checked().map_err(|_| Problem::OutOfRange)
}

fn set_once<T>(field: &mut Option<T>, value: T) -> Parsed<()> {
    field.replace(value).map_or(Ok(()), |_| Err(Problem::Syntax))
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

fn number(digits: &str) -> Parsed<i64> {
    if digits.is_empty() || !digits.chars().all(is_digit) {
        return Err(Problem::Syntax);
    }
    digits.parse::<i32>().map(i64::from).map_err(|_| Problem::FieldOverflow)
}

/// The position of the name that `word` spells out or shortens in the usual way.
fn find_name(names: &[&str], word: &str) -> Option<usize> {
    let is_short = word.len() == 3 || ["sept", "tues", "thur", "thurs"].contains(&word);
    names.iter().position(|&name| name == word || is_short && name.starts_with(word))
}

impl<'a> Fields<'a> {
    fn read(mut text: &'a str) -> Parsed<Self> {
        let mut fields = Self::default();
        while let Some(first) = text.chars().next() {
            text = match first {
                _ if is_blank(first) || first == ',' => &text[1..],
                '-' | '/' | '.' if fields.is_within_date() => &text[1..],
                '+' | '-' => fields.read_offset(text)?,
                '0'..='9' => fields.read_number(text)?,
                'a'..='z' | 'A'..='Z' => fields.read_word(text)?,
                _ => return Err(Problem::Syntax),
            };
        }
        Ok(fields)
    }

    fn date_parts(&self) -> usize {
        self.numbers.len() + usize::from(self.named_month.is_some())
    }

    fn has_date(&self) -> bool {
        self.date_parts() > 0
    }

    fn is_within_date(&self) -> bool {
        matches!(self.date_parts(), 1 | 2) && self.time.is_none()
    }

    fn read_number(&mut self, text: &'a str) -> Parsed<&'a str> {
        let (digits, rest) = split_while(text, is_digit);
        if rest.starts_with(':') || self.date_parts() == 3 {
            let (clock, rest) = split_while(text, |c| is_digit(c) || c == ':' || c == '.');
            set_once(&mut self.time, parse_time(clock)?)?;
            return Ok(rest);
        }
        if !self.has_date() && digits.len() >= 6 && !rest.starts_with(['-', '/', '.']) {
            let (year, month_and_day) = digits.split_at(digits.len() - 4);
            let (month, day) = month_and_day.split_at(2);
            // A two-digit year comes last, where it cannot be taken for a month.
            self.numbers.extend(if year.len() == 2 {
                [month, day, year]
            } else {
                [year, month, day]
            });
        } else {
            self.numbers.push(digits);
        }
        Ok(rest)
    }

    fn read_offset(&mut self, text: &'a str) -> Parsed<&'a str> {
        let (is_west, rest) = split_sign(text);
        let (clock, rest) = split_while(trim_blanks(rest), |c| is_digit(c) || c == ':');
        let seconds = match clock.len() {
            0 => return Err(Problem::Syntax),
            length @ 3.. if !clock.contains(':') => {
                clock_seconds(&format!("{}:{}", &clock[..length - 2], &clock[length - 2..]))
            }
            _ => clock_seconds(clock),
        };
        let seconds =
            seconds.filter(|&seconds| seconds < 16 * 3600).ok_or(Problem::Displacement)?;
        set_once(&mut self.zone, Zone::SecondsEast(if is_west { -seconds } else { seconds }))?;
        Ok(rest)
    }

    fn read_word(&mut self, text: &'a str) -> Parsed<&'a str> {
        let (word, rest) = split_while(text, |c| c.is_ascii_alphabetic());
        if word.eq_ignore_ascii_case("t") && rest.starts_with(is_digit) && self.date_parts() == 3 {
            return Ok(rest);
        }
        let word = word.to_ascii_lowercase();
        match word.as_str() {
            "at" | "on" => {}
            "am" | "pm" => set_once(&mut self.is_afternoon, word == "pm")?,
            "ad" | "bc" => set_once(&mut self.is_before_christ, word == "bc")?,
            "yesterday" => set_once(&mut self.days_from_today, -1)?,
            "today" => set_once(&mut self.days_from_today, 0)?,
            "tomorrow" => set_once(&mut self.days_from_today, 1)?,
            _ if find_name(&WEEKDAYS, &word).is_some() => {}
            _ => match find_name(&MONTHS, &word) {
                Some(index) => set_once(&mut self.named_month, index as i64 + 1)?,
                None => return self.read_zone_name(text),
            },
        }
        Ok(rest)
    }

    fn read_zone_name(&mut self, text: &'a str) -> Parsed<&'a str> {
        let (name, rest) = split_while(text, |c| c.is_ascii_alphanumeric() || "/_+-:".contains(c));
        let zone = TimeZone::in_expression(name).ok_or_else(|| match name.contains('/') {
            true => Problem::UnknownZone(name.to_ascii_lowercase()),
            false => Problem::Syntax,
        })?;
        set_once(&mut self.zone, Zone::Named(zone))?;
        Ok(rest)
    }

    fn time_of_day(&self) -> Parsed<i64> {
        let time = self.time.unwrap_or(0);
        match self.is_afternoon {
            None => Ok(time),
            Some(_) if time >= 13 * HOUR => Err(Problem::FieldOverflow),
            Some(is_afternoon) => Ok(time % (12 * HOUR) + i64::from(is_afternoon) * 12 * HOUR),
        }
    }

    fn date(&self) -> Parsed<Date> {
        let (year, month, day) = match (self.named_month, &*self.numbers) {
            (Some(month), &[year, day]) if year.len() > 2 => (year, month, day),
            (Some(month), &[day, year]) => (year, month, day),
            (None, &[year, month, day]) if year.len() > 2 => (year, number(month)?, day),
            (None, &[month, day, year]) => (year, number(month)?, day),
            _ => return Err(Problem::Syntax),
        };
        let year = match (number(year)?, self.is_before_christ == Some(true)) {
            (short @ ..70, false) if year.len() <= 2 => short + 2000,
            (short, false) if year.len() <= 2 => short + 1900,
            (0, _) => return Err(Problem::FieldOverflow),
            (year, true) => 1 - year,
            (year, false) => year,
        };
        let date = Date { year, month, day: number(day)? };
        if !(1..=12).contains(&date.month) || !(1..=31).contains(&date.day) {
            return Err(Problem::FieldOrder);
        }
        if date.exists() { Ok(date) } else { Err(Problem::FieldOverflow) }
    }
}

/// `H:M[:S[.F]]`, `M:S.F` or `HHMM[SS[.F]]`. A leap second and 24:00 run over into what follows.
fn parse_time(text: &str) -> Parsed<i64> {
    let (clock, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let fields: SmallVec<[&str; 3]> = clock.split(':').collect();
    let [hour, minute, second] = match *fields {
        [hour, minute, second] => [hour, minute, second],
        [hour, minute] if fraction.is_empty() => [hour, minute, "0"],
        [minute, second] => ["0", minute, second],
        [joined] if joined.len() == 4 => [&joined[..2], &joined[2..], "0"],
        [joined] if joined.len() == 6 => [&joined[..2], &joined[2..4], &joined[4..]],
        _ => return Err(Problem::Syntax),
    };
    let fraction = match fraction {
        "" | "." => 0.0,
        _ => fraction.parse::<f64>().map_err(|_| Problem::Syntax)?,
    };
    let (hour, minute, second) = (number(hour)?, number(minute)?, number(second)?);
    if hour > 24 || minute > 59 || second > 60 {
        return Err(Problem::FieldOverflow);
    }
    let micros = (fraction * SECOND as f64).round_ties_even() as i64;
    let time = hour * HOUR + (minute * 60 + second) * SECOND + micros;
    if time <= DAY { Ok(time) } else { Err(Problem::FieldOverflow) }
}

impl Problem {
    #[cold]
    fn report(self, text: &str, zoned: bool) -> SqlError {
        let quoting = |state, what: &str| SqlError::new(state, format!("{what}: \"{text}\""));
        let overflow =
            || quoting(SqlState::DATETIME_FIELD_OVERFLOW, "date/time field value out of range");
        match self {
            Self::Syntax => {
                let ty = if zoned { Type::TimestampTz.to_string() } else { "timestamp".to_owned() };
                let what = format!("invalid input syntax for type {ty}");
                quoting(SqlState::INVALID_DATETIME_FORMAT, &what)
            }
            Self::FieldOverflow => overflow(),
            Self::FieldOrder => {
                overflow().with_hint("Perhaps you need a different \"DateStyle\" setting.")
            }
            Self::Displacement => quoting(
                SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE,
                "time zone displacement out of range",
            ),
            Self::UnknownZone(name) => TimeZone::not_recognized(&name),
            Self::OutOfRange => {
                quoting(SqlState::DATETIME_FIELD_OVERFLOW, "timestamp out of range")
            }
        }
    }
}
