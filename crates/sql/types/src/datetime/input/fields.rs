//! The fields of a point in time, and which of them a number is meant for.

use super::keyword::Keyword;
use super::number::{fraction_in_micros, leading_field, split_digits};
use super::{Parsed, Problem};
use crate::Environment;
use crate::datetime::{CalendarDate, Clock, DateOrder, Timestamp, ZoneName};
use smallvec::SmallVec;

/// A set of fields. Text may give each only once.
pub(super) type Given = u16;

pub(super) const YEAR: Given = 1;
pub(super) const MONTH: Given = 1 << 1;
pub(super) const DAY: Given = 1 << 2;
pub(super) const DATE: Given = YEAR | MONTH | DAY;
pub(super) const DAY_OF_YEAR: Given = 1 << 3;
pub(super) const TIME: Given = 1 << 4;
pub(super) const ZONE: Given = 1 << 5;
pub(super) const DAYLIGHT_SAVING: Given = 1 << 6;
pub(super) const DST_WORD: Given = 1 << 7;
pub(super) const MERIDIEM: Given = 1 << 8;
pub(super) const ERA: Given = 1 << 9;
pub(super) const WEEKDAY: Given = 1 << 10;

#[derive(Default)]
pub(super) struct Fields<'a> {
    pub given: Given,
    /// Stands for the whole value.
    pub special: Option<Timestamp>,
    pub date: CalendarDate,
    pub clock: Clock,
    pub zone: Option<ZoneName<'a>>,
    pub is_afternoon: bool,
    pub is_before_christ: bool,
    /// Whether the year was computed, and so is neither short nor of an era.
    pub is_julian: bool,
    has_short_year: bool,
}

impl Fields<'_> {
    pub fn has(&self, fields: Given) -> bool {
        self.given & fields == fields
    }

    pub fn claim(&mut self, fields: Given) -> Parsed<()> {
        if self.given & fields != 0 {
            return Err(Problem::Syntax);
        }
        self.given |= fields;
        Ok(())
    }

    /// A whole date in one token, such as `1999-01-08`, `8/Jan/99` or `1999.008`.
    pub fn read_date(&mut self, mut text: &str, environment: &dyn Environment) -> Parsed<()> {
        let (mut numbers, mut has_named_month) = (SmallVec::<[&str; 3]>::new(), false);
        while !text.is_empty() {
            text = text.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
            let (mut part, mut rest) = split_digits(text);
            if part.is_empty() {
                rest = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
                part = &text[..text.len() - rest.len()];
                let Some(Keyword::Month(month)) = Keyword::find(None, part) else {
                    return Err(Problem::Syntax);
                };
                (self.date.month, has_named_month) = (month, true);
                self.claim(MONTH)?;
            } else {
                numbers.push(part);
            }
            text = rest.get(1..).unwrap_or_default();
        }
        for number in numbers {
            self.read_number(number, has_named_month, environment)?;
        }
        (self.given & !(DAY_OF_YEAR | ZONE) == DATE).then_some(()).ok_or(Problem::Syntax)
    }

    /// A number on its own is the next field of the date, or else the time.
    pub fn read_number(
        &mut self,
        text: &str,
        has_named_month: bool,
        environment: &dyn Environment,
    ) -> Parsed<()> {
        let (value, rest) = leading_field(text)?;
        if rest.len() == text.len() {
            return Err(Problem::Syntax);
        }
        if !rest.is_empty() {
            self.clock.micros = fraction_in_micros(rest)?;
        }
        let is_long = text.len() >= 3;
        let order = || environment.date_style().order;
        let field = match self.given & DATE {
            YEAR if text.len() == 3 && (1..=366).contains(&value) => {
                self.date.day = value;
                return self.claim(DAY_OF_YEAR | MONTH | DAY);
            }
            0 if is_long => YEAR,
            0 => match order() {
                DateOrder::YearFirst => YEAR,
                DateOrder::DayFirst => DAY,
                DateOrder::MonthFirst => MONTH,
            },
            YEAR | DAY => MONTH,
            MONTH if has_named_month && (is_long || order() == DateOrder::YearFirst) => YEAR,
            MONTH => DAY,
            given if given == YEAR | MONTH => {
                if has_named_month && is_long && self.has_short_year {
                    // What was taken for the year was the day, as in `08-Jan-1999`.
                    (self.date.day, self.date.year) = (self.date.year, value);
                    self.has_short_year = false;
                    return self.claim(DAY);
                }
                DAY
            }
            given if given == MONTH | DAY => YEAR,
            DATE => return self.read_joined_time(text),
            _ => return Err(Problem::Syntax),
        };
        match field {
            YEAR => (self.date.year, self.has_short_year) = (value, !is_long),
            MONTH => self.date.month = value,
            _ => self.date.day = value,
        }
        self.claim(field)
    }

    /// `YYMMDD` with a year of any length while the date is incomplete, or else a joined time.
    pub fn read_joined(&mut self, text: &str) -> Parsed<()> {
        if self.has(DATE) || text.len() < 6 || !split_digits(text).1.is_empty() {
            return self.read_joined_time(text);
        }
        let (year, rest) = text.split_at(text.len() - 4);
        self.claim(DATE)?;
        self.date = CalendarDate::new(leading_field(year)?.0, pair(rest, 0), pair(rest, 1));
        self.has_short_year = year.len() == 2;
        Ok(())
    }

    /// `HHMM[SS][.F]`.
    pub fn read_joined_time(&mut self, text: &str) -> Parsed<()> {
        let (digits, fraction) = split_digits(text);
        if !fraction.is_empty() {
            self.clock.micros = fraction_in_micros(fraction)?;
        }
        self.clock.second = match digits.len() {
            4 => 0,
            6 => pair(digits, 2),
            _ => return Err(Problem::Syntax),
        };
        (self.clock.hour, self.clock.minute) = (pair(digits, 0), pair(digits, 1));
        self.claim(TIME)
    }

    /// Applies the era and AM or PM, and checks as much of the date as is given.
    pub fn settle(&mut self) -> Parsed<()> {
        if self.has(YEAR) && !self.is_julian {
            self.date.year = match self.date.year {
                year @ ..70 if self.has_short_year && !self.is_before_christ => year + 2000,
                year if self.has_short_year && !self.is_before_christ => year + 1900,
                ..=0 => return Err(Problem::FieldOverflow),
                year if self.is_before_christ => 1 - year,
                year => year,
            };
        }
        if self.has(DAY_OF_YEAR) {
            self.date = CalendarDate::new(self.date.year, 1, 1).plus_days(self.date.day - 1);
        }
        if self.has(MONTH) && !(1..=12).contains(&self.date.month)
            || self.has(DAY) && !(1..=31).contains(&self.date.day)
        {
            return Err(Problem::FieldOrder);
        }
        if self.has(DATE) && !self.date.exists() || self.has(MERIDIEM) && self.clock.hour > 12 {
            return Err(Problem::FieldOverflow);
        }
        if self.has(MERIDIEM) {
            self.clock.hour = self.clock.hour % 12 + if self.is_afternoon { 12 } else { 0 };
        }
        Ok(())
    }

    pub fn offset_of_local(&self, local: Timestamp, environment: &dyn Environment) -> i32 {
        match &self.zone {
            None => environment.time_zone().offset_of_local(local),
            Some(zone) => zone.offset_of_local(local),
        }
    }

    /// Without a date, the offset is today's.
    pub fn offset_of_time(&self, environment: &dyn Environment) -> i32 {
        let date = match self.zone {
            Some(ZoneName::Standard(seconds)) => return seconds,
            _ if self.has(DATE) => self.date,
            _ => environment.transaction_timestamp().to_local(environment.time_zone()).calendar(),
        };
        self.offset_of_local(Timestamp::from_parts(date, self.clock.to_micros()), environment)
    }
}

/// The value of the pair of digits at `index`.
fn pair(digits: &str, index: usize) -> i64 {
    let digit = |at: usize| i64::from(digits.as_bytes()[at] - b'0');
    digit(2 * index) * 10 + digit(2 * index + 1)
}
