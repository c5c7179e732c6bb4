//! Picking the fields of a template out of text.

use super::assemble::{Convention, Found, Slot};
use super::pattern::{Field, Pattern, Piece, Pieces, ROMAN_MONTHS, is_blank, is_separator};
use unlatch_types::datetime::{MONTH_NAMES, WEEKDAY_NAMES, ZoneName, overflow};
use unlatch_types::{Environment, Result, SqlError, SqlState};

const MAX_ABBREVIATION_LETTERS: usize = 10;

/// Either the text or the template may end first.
pub(super) fn read<'s>(
    text: &'s str,
    template: &str,
    environment: &dyn Environment,
) -> Result<Found<'s>> {
    let mut reader = Reader {
        text,
        rest: text,
        is_exact: false,
        skipped: 0,
        found: Found::default(),
        environment,
    };
    let mut pieces = Pieces::new(template).peekable();
    let mut is_first = true;
    while let Some(piece) = pieces.next().filter(|_| !reader.rest.is_empty()) {
        reader.is_exact |= matches!(piece, Piece::Pattern(Pattern { field: Field::Exact, .. }));
        if std::mem::take(&mut is_first) || matches!(piece, Piece::Pattern(_)) {
            reader.skip_blanks();
        }
        match piece {
            Piece::Pattern(pattern) => {
                let is_abutted = pattern.ordinal.is_none() && pieces.peek().is_some_and(is_digits);
                reader.field(pattern, is_abutted)?;
                reader.skipped = 0;
                reader.skip_blanks();
            }
            _ if reader.is_exact => reader.skip_character(),
            Piece::Separator(_) if reader.rest.starts_with(is_separator) => reader.skip_character(),
            Piece::Separator(_) => reader.skipped -= 1,
            Piece::Literal(_) if reader.skipped > 0 => reader.skipped -= 1,
            Piece::Literal(_) => reader.skip_character(),
        }
    }
    Ok(reader.found)
}

/// As the SQL standard has it: text and template agree in every character, and end together.
pub(super) fn read_exactly<'s>(
    text: &'s str,
    template: &str,
    environment: &dyn Environment,
) -> Result<Found<'s>> {
    let found = Found::default();
    let mut reader = Reader { text, rest: text, is_exact: true, skipped: 0, found, environment };
    let mut pieces = Pieces::new(template).peekable();
    while let Some(piece) = pieces.next() {
        match piece {
            _ if reader.rest.is_empty() => {
                return Err(malformed("input string is too short for datetime format"));
            }
            Piece::Pattern(pattern) => {
                reader.field(
                    pattern,
                    pattern.ordinal.is_none() && pieces.peek().is_some_and(is_digits),
                )?;
            }
            Piece::Separator(due) | Piece::Literal(due) if reader.rest.starts_with(due) => {
                reader.skip_character()
            }
            Piece::Separator(due) | Piece::Literal(due) => {
                return Err(malformed(format!("unmatched format character \"{due}\"")));
            }
        }
    }
    match reader.rest.trim_start() {
        "" => Ok(reader.found),
        _ => Err(malformed("trailing characters remain in input string after datetime format")),
    }
}

fn is_digits(piece: &Piece<'_>) -> bool {
    use Field::*;
    match piece {
        Piece::Pattern(Pattern { field, .. }) => {
            !matches!(field, Meridiem { .. } | Era { .. } | MonthName { .. } | WeekdayName { .. })
                && !matches!(field, RomanMonth | ZoneAbbreviation | Offset | OffsetHours | Exact)
        }
        Piece::Separator(character) | Piece::Literal(character) => character.is_ascii_digit(),
    }
}

pub(super) fn malformed(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message)
}

fn invalid_value(text: &str, pattern: Pattern<'_>, detail: impl Into<String>) -> SqlError {
    malformed(format!("invalid value \"{text}\" for \"{}\"", pattern.keyword)).with_detail(detail)
}

struct Reader<'s, 'e> {
    text: &'s str,
    rest: &'s str,
    is_exact: bool,
    /// How many more characters than the template has were passed since the last field.
    skipped: isize,
    found: Found<'s>,
    environment: &'e dyn Environment,
}

impl Reader<'_, '_> {
    fn skip_blanks(&mut self) {
        while !self.is_exact && self.rest.starts_with(is_blank) {
            self.skip_character();
            self.skipped += 1;
        }
    }

    fn skip_character(&mut self) {
        self.rest = self.rest.strip_prefix(|_| true).unwrap_or_default();
    }

    /// If digits follow in the template, a number `is_abutted` and has a fixed width.
    fn field(&mut self, pattern: Pattern<'_>, is_abutted: bool) -> Result<()> {
        use Field::*;
        self.found.follow(convention(pattern.field))?;
        self.found.is_twelve_hour |= matches!(pattern.field, Hour12 | Meridiem { .. });
        let cut = |is_short| move |name: &'static str| if is_short { &name[..3] } else { name };
        let (slot, value) = match pattern.field {
            Exact => return Ok(()),
            ZoneAbbreviation | Offset | OffsetHours => return self.zone(pattern, is_abutted),
            Meridiem { has_dots: false } => (Slot::Afternoon, self.word(pattern, &["am", "pm"])?),
            Meridiem { has_dots: true } => {
                (Slot::Afternoon, self.word(pattern, &["a.m.", "p.m."])?)
            }
            Era { has_dots: false } => (Slot::BeforeChrist, self.word(pattern, &["ad", "bc"])?),
            Era { has_dots: true } => (Slot::BeforeChrist, self.word(pattern, &["a.d.", "b.c."])?),
            MonthName { is_short } => {
                (Slot::Month, self.word(pattern, &MONTH_NAMES.map(cut(is_short)))? + 1)
            }
            WeekdayName { is_short } => {
                (Slot::Weekday, self.word(pattern, &WEEKDAY_NAMES.map(cut(is_short)))? + 1)
            }
            RomanMonth => (Slot::Month, self.word(pattern, &ROMAN_MONTHS)? + 1),
            YearWithComma => (Slot::Year, self.year_with_comma(pattern)?),
            _ => self.numeric_field(pattern, is_abutted)?,
        };
        if pattern.ordinal.is_some() && is_digits(&Piece::Pattern(pattern)) {
            self.skip_character();
            self.skip_character();
        }
        self.found.set(slot, value, pattern.keyword)
    }

    fn numeric_field(&mut self, pattern: Pattern<'_>, is_abutted: bool) -> Result<(Slot, i64)> {
        use Field::*;
        let width = match pattern.field {
            Hour12 | Hour24 | OffsetMinutes => 2,
            Millisecond | IsoDayOfYear => 3,
            Microsecond => 6,
            Fraction(digits) => digits,
            IsoWeekday => 1,
            _ => pattern.keyword.len(),
        };
        let before = self.rest.len();
        let value = self.number(pattern, is_abutted.then_some(width))?;
        let length = before - self.rest.len();
        let scaled = |digits: usize| value * 10i64.pow(digits.saturating_sub(length) as u32);
        Ok(match pattern.field {
            Hour12 | Hour24 => (Slot::Hour, value),
            Minute => (Slot::Minute, value),
            Second => (Slot::Second, value),
            Millisecond => (Slot::Millisecond, scaled(3)),
            Microsecond => (Slot::Microsecond, scaled(6)),
            Fraction(digits) => {
                self.found.precision = Some(digits as i32);
                (Slot::Microsecond, scaled(6))
            }
            SecondOfDay => (Slot::SecondOfDay, value),
            Century => (Slot::Century, value),
            Year(digits) | IsoYear(digits) => {
                self.found.has_long_year = digits > 2;
                (Slot::Year, if digits < 4 && length < 4 { nearest_to_2020(value) } else { value })
            }
            Month => (Slot::Month, value),
            WeekOfYear | IsoWeek => (Slot::WeekOfYear, value),
            WeekOfMonth => (Slot::WeekOfMonth, value),
            DayOfYear | IsoDayOfYear => (Slot::DayOfYear, value),
            DayOfMonth => (Slot::DayOfMonth, value),
            Weekday => (Slot::Weekday, value),
            IsoWeekday => (Slot::Weekday, if value >= 7 { 1 } else { value + 1 }),
            JulianDay => (Slot::JulianDay, value),
            OffsetMinutes => {
                self.found.is_west.get_or_insert(false);
                (Slot::OffsetMinutes, value)
            }
            // A quarter says nothing of the day.
            _ => (Slot::Ignored, 0),
        })
    }

    /// The position of the longest of `words` that the text goes on with.
    fn word(&mut self, pattern: Pattern<'_>, words: &[&str]) -> Result<i64> {
        let is_next = |word: &str| {
            self.rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let matching = words.iter().enumerate().filter(|(_, word)| is_next(word));
        let Some((position, word)) = matching.max_by_key(|(_, word)| word.len()) else {
            let found = self.rest.split(is_blank).next().unwrap_or_default();
            let detail = "The given value did not match any of the allowed values for this field.";
            return Err(invalid_value(found, pattern, detail));
        };
        self.rest = &self.rest[word.len()..];
        Ok(position as i64)
    }

    fn number(&mut self, pattern: Pattern<'_>, width: Option<usize>) -> Result<i64> {
        let (text, keyword) = (self.rest.trim_start_matches(is_blank), pattern.keyword);
        let width = width.filter(|_| !pattern.is_filled);
        let sign = usize::from(text.starts_with(['+', '-']));
        let digits = text
            .bytes()
            .take(width.unwrap_or(usize::MAX))
            .skip(sign)
            .take_while(u8::is_ascii_digit)
            .count();
        let (number, rest) = text.split_at(sign + digits);
        let shown = || text.chars().take(width.unwrap_or(keyword.len())).collect::<String>();
        let hint = "If your source string is not fixed-width, try using the \"FM\" modifier.";
        match width {
            Some(width) if text.len() < width => {
                let detail =
                    format!("Field requires {width} characters, but only {} remain.", text.len());
                let message = format!("source string too short for \"{keyword}\" formatting field");
                return Err(malformed(message).with_detail(detail).with_hint(hint));
            }
            _ if digits == 0 => {
                return Err(invalid_value(&shown(), pattern, "Value must be an integer."));
            }
            Some(width @ 1..) if number.len() < width => {
                let detail = format!(
                    "Field requires {width} characters, but only {} could be parsed.",
                    number.len()
                );
                return Err(invalid_value(&shown(), pattern, detail).with_hint(hint));
            }
            _ => self.rest = rest,
        }
        number.parse::<i32>().map(i64::from).map_err(|_| too_large(pattern))
    }

    fn year_with_comma(&mut self, pattern: Pattern<'_>) -> Result<i64> {
        let thousands = self.number(pattern, None)?;
        let rest = self
            .rest
            .strip_prefix(',')
            .ok_or_else(|| malformed("invalid input string for \"Y,YYY\""))?;
        self.rest = rest;
        let digits = rest.bytes().take(3).take_while(u8::is_ascii_digit).count();
        let year = thousands * 1000 + self.number(pattern, Some(digits))?;
        self.found.has_long_year = true;
        i32::try_from(year).map(i64::from).map_err(|_| too_large(pattern))
    }

    fn zone(&mut self, pattern: Pattern<'_>, is_abutted: bool) -> Result<()> {
        let (rest, keyword) = (self.rest, pattern.keyword);
        let letters =
            rest.bytes().take(MAX_ABBREVIATION_LETTERS).take_while(u8::is_ascii_alphabetic).count();
        if pattern.field == Field::ZoneAbbreviation && letters > 0 {
            let known =
                |length| Some((ZoneName::abbreviation(&rest[..length], self.environment)?, length));
            let (zone, length) = (1..=letters).rev().find_map(known).ok_or_else(|| {
                invalid_value(rest, pattern, "Time zone abbreviation is not recognized.")
            })?;
            (self.found.abbreviation, self.found.is_west, self.rest) =
                (Some(zone), None, &rest[length..]);
            return Ok(());
        }
        self.found.is_west = Some(match rest.strip_prefix(['+', '-', ' ']) {
            Some(unsigned) => std::mem::replace(&mut self.rest, unsigned).starts_with('-'),
            // The minus may have been taken for a separator.
            None => self.skipped > 0 && self.text[..self.text.len() - rest.len()].ends_with('-'),
        });
        let hours = self.number(pattern, is_abutted.then_some(2))?;
        self.found.set(Slot::OffsetHours, hours, keyword)?;
        if let Some(rest) =
            self.rest.strip_prefix(':').filter(|_| pattern.field != Field::OffsetHours)
        {
            self.rest = rest;
            let minutes = self.number(pattern, is_abutted.then_some(2))?;
            self.found.set(Slot::OffsetMinutes, minutes, keyword)?;
        }
        Ok(())
    }
}

fn too_large(pattern: Pattern<'_>) -> SqlError {
    overflow(format!("value for \"{}\" in source string is out of range", pattern.keyword))
}

fn convention(field: Field) -> Option<Convention> {
    use Field::*;
    match field {
        IsoYear(_) | IsoWeek | IsoDayOfYear | IsoWeekday => Some(Convention::IsoWeeks),
        Year(_) | YearWithComma | Month | MonthName { .. } | RomanMonth => {
            Some(Convention::Gregorian)
        }
        WeekOfYear | WeekOfMonth | DayOfYear | DayOfMonth | Weekday => Some(Convention::Gregorian),
        _ => None,
    }
}

fn nearest_to_2020(short_year: i64) -> i64 {
    short_year
        + match short_year {
            ..70 | 100..520 => 2000,
            70..100 => 1900,
            _ => 1000,
        }
}
