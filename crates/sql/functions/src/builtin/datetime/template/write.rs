//! Filling in a template.

use super::pattern::{Case, Field, Pattern, Piece, Pieces, ROMAN_MONTHS};
use crate::builtin::string::check_size;
use unlatch_types::datetime::{CalendarDate, Clock, DAYS_IN_MONTH, Interval, TimeZone, Timestamp};
use unlatch_types::datetime::{MONTH_NAMES, SECOND, WEEKDAY_NAMES, write_padded};
use unlatch_types::{Result, SqlError, SqlState};

/// The longest name of a month or a day.
const NAME_WIDTH: usize = 9;

pub(super) struct Subject<'z> {
    /// Of an interval: its years, months and days, each counted from 0.
    date: CalendarDate,
    clock: Clock,
    is_interval: bool,
    zone: Option<(&'z TimeZone, Timestamp)>,
}

enum Shown {
    /// A value, and the least number of its digits.
    Number(i64, usize),
    /// A word, and the width that blanks fill it up to.
    Word(&'static str, usize),
    /// Already in the output.
    Written,
}

impl<'z> Subject<'z> {
    pub fn of_timestamp(value: Timestamp, zone: Option<&'z TimeZone>) -> Option<Self> {
        let local = zone.map_or(value, |zone| value.to_local(zone));
        value.is_finite().then(|| Self {
            date: local.calendar(),
            clock: Clock::from_micros(local.time().0),
            is_interval: false,
            zone: zone.map(|zone| (zone, value)),
        })
    }

    pub fn of_interval(interval: Interval) -> Option<Self> {
        let (months, days, _) = interval.widened();
        interval.is_finite().then(|| Self {
            date: CalendarDate::new(months / 12, months % 12, days),
            clock: Clock::from_micros(interval.micros),
            is_interval: true,
            zone: None,
        })
    }

    pub fn write(&self, template: &str) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(template.len() + 16);
        for piece in Pieces::new(template) {
            match piece {
                Piece::Pattern(pattern) => self.write_pattern(pattern, &mut out)?,
                Piece::Separator(character) | Piece::Literal(character) => {
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
            check_size(out.len())?;
        }
        Ok(out)
    }

    fn write_pattern(&self, pattern: Pattern<'_>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match self.show(pattern, out)? {
            Shown::Number(value, digits) => {
                out.extend((value < 0).then_some(b'-'));
                write_padded(value.abs(), digits as u32, out);
                if let Some(case) = pattern.ordinal {
                    write_word(ordinal_suffix(value.abs()), case, out);
                }
            }
            Shown::Word(word, width) => {
                write_word(word, pattern.case, out);
                if !pattern.is_filled {
                    out.resize(out.len().max(start + width), b' ');
                }
            }
            Shown::Written if pattern.case == Case::Lower => out[start..].make_ascii_lowercase(),
            Shown::Written => {}
        }
        Ok(())
    }

    fn show(&self, pattern: Pattern<'_>, out: &mut Vec<u8>) -> Result<Shown> {
        use Field::*;
        let (date, Clock { hour, minute, second, micros }) = (self.date, self.clock);
        let padded =
            |value, digits| Shown::Number(value, if pattern.is_filled { 0 } else { digits });
        // In some fields a minus takes the place of a digit.
        let fixed = |value: i64, width: usize| Shown::Number(value, width - usize::from(value < 0));
        let narrow = |value, width| {
            if pattern.is_filled { Shown::Number(value, 0) } else { fixed(value, width) }
        };
        let year = |year: i64, digits: usize| {
            let year = if self.is_interval || year > 0 { year } else { 1 - year };
            padded(if digits < 4 { year % 10i64.pow(digits as u32) } else { year }, digits)
        };
        Ok(match pattern.field {
            Hour12 if hour % 12 == 0 => padded(12, if hour < 0 { 3 } else { 2 }),
            Hour12 => padded(hour % 12, 2),
            Hour24 => padded(hour, 2),
            Minute => padded(minute, 2),
            Second => padded(second, 2),
            Millisecond => fixed(micros / 1000, 3),
            Microsecond => fixed(micros, 6),
            Fraction(digits) => fixed(micros / 10i64.pow(6 - digits as u32), digits),
            SecondOfDay => Shown::Number(self.clock.to_micros() / SECOND, 0),
            Meridiem { has_dots } => Shown::Word(
                [["AM", "PM"], ["A.M.", "P.M."]][usize::from(has_dots)]
                    [usize::from(hour % 24 >= 12)],
                0,
            ),
            Century => padded(if self.is_interval { date.year / 100 } else { date.period(100) }, 2),
            Year(digits) => year(date.year, digits),
            IsoYear(digits) => year(self.day().iso_week().0, digits),
            YearWithComma => {
                let year = if self.is_interval { date.year } else { date.year_of_era() };
                out.extend_from_slice(format!("{},", year / 1000).as_bytes());
                fixed(year % 1000, 3)
            }
            Quarter if date.month == 0 => Shown::Written,
            Quarter => Shown::Number((date.month - 1) / 3 + 1, 0),
            Month => padded(date.month, 2),
            RomanMonth if date.month == 0 && date.year == 0 => Shown::Written,
            RomanMonth => {
                let is_negative = date.month < 0 || date.month == 0 && date.year < 0;
                Shown::Word(
                    ROMAN_MONTHS[(date.month - i64::from(!is_negative)).rem_euclid(12) as usize],
                    4,
                )
            }
            WeekOfYear => narrow((self.day_of_year() - 1) / 7 + 1, 2),
            WeekOfMonth => Shown::Number((date.day - 1) / 7 + 1, 0),
            IsoWeek => padded(self.day().iso_week().1, 2),
            DayOfYear => narrow(self.day_of_year(), 3),
            IsoDayOfYear => padded((self.day().iso_week().1 - 1) * 7 + self.day().iso_weekday(), 3),
            DayOfMonth => narrow(date.day, 2),
            JulianDay => Shown::Number(self.day().julian_day(), 0),
            Exact => Shown::Written,
            _ if self.is_interval => return Err(not_for_intervals()),
            _ => self.show_of_calendar(pattern, out),
        })
    }

    /// The fields that an interval lacks.
    fn show_of_calendar(&self, pattern: Pattern<'_>, out: &mut Vec<u8>) -> Shown {
        let date = self.date;
        let name = |name: &'static str, is_short| match is_short {
            true => Shown::Word(&name[..3], 0),
            false => Shown::Word(name, if pattern.is_translated { 0 } else { NAME_WIDTH }),
        };
        let offset = || i64::from(self.zone.map_or(0, |(zone, instant)| zone.offset_at(instant)));
        match pattern.field {
            Field::Era { has_dots } => {
                return Shown::Word(
                    [["AD", "BC"], ["A.D.", "B.C."]][usize::from(has_dots)]
                        [usize::from(date.year <= 0)],
                    0,
                );
            }
            Field::MonthName { is_short } => {
                return name(MONTH_NAMES[date.month as usize - 1], is_short);
            }
            Field::WeekdayName { is_short } => {
                return name(WEEKDAY_NAMES[date.weekday() as usize], is_short);
            }
            Field::Weekday => return Shown::Number(date.weekday() + 1, 0),
            Field::IsoWeekday => return Shown::Number(date.iso_weekday(), 0),
            Field::OffsetMinutes => write_padded(offset().abs() / 60 % 60, 2, out),
            field @ (Field::Offset | Field::OffsetHours) => {
                let (offset, is_whole) = (offset(), field == Field::Offset);
                out.push(if offset < 0 { b'-' } else { b'+' });
                write_padded(
                    offset.abs() / 3600,
                    if is_whole && pattern.is_filled { 0 } else { 2 },
                    out,
                );
                if is_whole && offset % 3600 != 0 {
                    out.push(b':');
                    write_padded(offset.abs() / 60 % 60, 2, out);
                }
            }
            _ => self
                .zone
                .iter()
                .for_each(|(zone, instant)| zone.write_abbreviation_at(*instant, out)),
        }
        Shown::Written
    }

    /// A real date. An interval's fields run over into each other to make one.
    fn day(&self) -> CalendarDate {
        let start = CalendarDate::new(self.date.year, 1, 1);
        start.plus_months(self.date.month - 1).plus_days(self.date.day - 1)
    }

    fn day_of_year(&self) -> i64 {
        let CalendarDate { year, month, day } = self.date;
        if self.is_interval {
            (year * 12 + month) * DAYS_IN_MONTH + day
        } else {
            self.date.day_of_year()
        }
    }
}

fn write_word(word: &str, case: Case, out: &mut Vec<u8>) {
    out.extend(word.bytes().map(|byte| match case {
        Case::Upper => byte.to_ascii_uppercase(),
        Case::Lower => byte.to_ascii_lowercase(),
        Case::Capitalized => byte,
    }));
}

fn ordinal_suffix(value: i64) -> &'static str {
    match (value / 10 % 10, value % 10) {
        (1, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    }
}

fn not_for_intervals() -> SqlError {
    let message = "invalid format specification for an interval value";
    SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message)
        .with_hint("Intervals are not tied to specific calendar dates.")
}
