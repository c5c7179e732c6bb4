//! The pieces of a template.

pub(super) const ROMAN_MONTHS: [&str; 12] =
    ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Hour12,
    Hour24,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    /// So many digits of a second.
    Fraction(usize),
    SecondOfDay,
    Meridiem {
        has_dots: bool,
    },
    Era {
        has_dots: bool,
    },
    Century,
    /// With so many digits.
    Year(usize),
    IsoYear(usize),
    YearWithComma,
    Quarter,
    Month,
    MonthName {
        is_short: bool,
    },
    RomanMonth,
    WeekOfYear,
    WeekOfMonth,
    IsoWeek,
    DayOfYear,
    IsoDayOfYear,
    DayOfMonth,
    Weekday,
    IsoWeekday,
    WeekdayName {
        is_short: bool,
    },
    JulianDay,
    ZoneAbbreviation,
    Offset,
    OffsetHours,
    OffsetMinutes,
    /// `FX`: from here on, reading skips no blanks.
    Exact,
}

/// In upper case. None comes after one that it starts with.
const KEYWORDS: &[(&str, Field)] = {
    use Field::*;
    &[
        ("YYYY", Year(4)),
        ("Y,YYY", YearWithComma),
        ("YYY", Year(3)),
        ("YY", Year(2)),
        ("Y", Year(1)),
        ("MM", Month),
        ("MI", Minute),
        ("MS", Millisecond),
        ("MONTH", MonthName { is_short: false }),
        ("MON", MonthName { is_short: true }),
        ("DDD", DayOfYear),
        ("DD", DayOfMonth),
        ("DAY", WeekdayName { is_short: false }),
        ("DY", WeekdayName { is_short: true }),
        ("D", Weekday),
        ("HH24", Hour24),
        ("HH12", Hour12),
        ("HH", Hour12),
        ("SSSSS", SecondOfDay),
        ("SSSS", SecondOfDay),
        ("SS", Second),
        ("US", Microsecond),
        ("A.M.", Meridiem { has_dots: true }),
        ("P.M.", Meridiem { has_dots: true }),
        ("AM", Meridiem { has_dots: false }),
        ("PM", Meridiem { has_dots: false }),
        ("A.D.", Era { has_dots: true }),
        ("B.C.", Era { has_dots: true }),
        ("AD", Era { has_dots: false }),
        ("BC", Era { has_dots: false }),
        ("CC", Century),
        ("FF1", Fraction(1)),
        ("FF2", Fraction(2)),
        ("FF3", Fraction(3)),
        ("FF4", Fraction(4)),
        ("FF5", Fraction(5)),
        ("FF6", Fraction(6)),
        ("FX", Exact),
        ("IDDD", IsoDayOfYear),
        ("ID", IsoWeekday),
        ("IW", IsoWeek),
        ("IYYY", IsoYear(4)),
        ("IYY", IsoYear(3)),
        ("IY", IsoYear(2)),
        ("I", IsoYear(1)),
        ("J", JulianDay),
        ("OF", Offset),
        ("Q", Quarter),
        ("RM", RomanMonth),
        ("TZH", OffsetHours),
        ("TZM", OffsetMinutes),
        ("TZ", ZoneAbbreviation),
        ("WW", WeekOfYear),
        ("W", WeekOfMonth),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Case {
    Upper,
    Lower,
    Capitalized,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern<'t> {
    pub field: Field,
    pub keyword: &'t str,
    pub case: Case,
    /// `FM`: no padding.
    pub is_filled: bool,
    /// `TM`: a name in the locale's language, which is English, without padding.
    pub is_translated: bool,
    /// `TH` or `th`.
    pub ordinal: Option<Case>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Piece<'t> {
    Pattern(Pattern<'t>),
    /// A blank or a punctuation mark, outside quotes.
    Separator(char),
    Literal(char),
}

#[derive(Clone)]
pub(super) struct Pieces<'t> {
    rest: &'t str,
    is_quoted: bool,
}

pub(super) fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

pub(super) fn is_separator(character: char) -> bool {
    character.is_ascii_punctuation() || is_blank(character)
}

impl<'t> Pieces<'t> {
    pub fn new(template: &'t str) -> Self {
        Self { rest: template, is_quoted: false }
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn character(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|first| self.rest = &self.rest[first.len_utf8()..])
    }

    /// A prefix is dropped even if no keyword follows it.
    fn pattern(&mut self) -> Option<Pattern<'t>> {
        let first = self.rest.bytes().next().filter(u8::is_ascii_alphabetic)?;
        let is_filled = self.take("FM") || self.take("fm");
        let is_translated = !is_filled && (self.take("TM") || self.take("tm"));
        let first = self.rest.bytes().next().unwrap_or(first).to_ascii_uppercase();
        let mut candidates = KEYWORDS.iter().filter(|(name, _)| name.as_bytes()[0] == first);
        let (field, keyword, case) = candidates.find_map(|&(name, field)| {
            let keyword = self.rest.get(..name.len()).filter(|it| it.eq_ignore_ascii_case(name))?;
            Some((field, keyword, case_of(keyword, name, field)?))
        })?;
        self.rest = &self.rest[keyword.len()..];
        let ordinal = match () {
            _ if self.take("TH") => Some(Case::Upper),
            _ if self.take("th") => Some(Case::Lower),
            _ => {
                self.take("SP");
                None
            }
        };
        Some(Pattern { field, keyword, case, is_filled, is_translated, ordinal })
    }
}

/// Only the names of months and days may be capitalised.
fn case_of(keyword: &str, name: &str, field: Field) -> Option<Case> {
    let is_name = matches!(field, Field::MonthName { .. } | Field::WeekdayName { .. });
    match keyword.bytes().rposition(|byte| byte.is_ascii_uppercase()) {
        _ if keyword == name => Some(Case::Upper),
        None => Some(Case::Lower),
        Some(0) if is_name => Some(Case::Capitalized),
        Some(_) => None,
    }
}

impl<'t> Iterator for Pieces<'t> {
    type Item = Piece<'t>;

    fn next(&mut self) -> Option<Piece<'t>> {
        loop {
            if !self.is_quoted
                && let Some(pattern) = self.pattern()
            {
                return Some(Piece::Pattern(pattern));
            }
            return Some(match self.character()? {
                '"' => {
                    self.is_quoted = !self.is_quoted;
                    continue;
                }
                '\\' if self.is_quoted => Piece::Literal(self.character().unwrap_or('\\')),
                '\\' if self.take("\"") => Piece::Separator('"'),
                other if is_separator(other) && !self.is_quoted => Piece::Separator(other),
                other => Piece::Literal(other),
            });
        }
    }
}
