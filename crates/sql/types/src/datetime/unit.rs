//! The names of units and fields, as intervals, `extract` and `date_trunc` take them.

/// The lengths of time come first, from the shortest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Timezone,
    TimezoneHour,
    TimezoneMinute,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
}

/// PostgreSQL ignores what follows this many letters of a word.
pub(super) const SIGNIFICANT_LETTERS: usize = 10;

/// The letters of `word` that count, in lower case.
pub(super) fn fold<'b>(word: &str, buffer: &'b mut [u8; SIGNIFICANT_LETTERS]) -> &'b [u8] {
    let folded = &mut buffer[..word.len().min(SIGNIFICANT_LETTERS)];
    folded.copy_from_slice(&word.as_bytes()[..folded.len()]);
    folded.make_ascii_lowercase();
    folded
}

impl Unit {
    /// A length of time, or a part of an offset.
    pub fn named(word: &str) -> Option<Self> {
        Some(match fold(word, &mut Default::default()) {
            b"us" | b"usec" | b"usecs" | b"usecond" | b"useconds" | b"microsecon" => {
                Self::Microsecond
            }
            b"ms" | b"msec" | b"msecs" | b"msecond" | b"mseconds" | b"millisecon" => {
                Self::Millisecond
            }
            b"s" | b"sec" | b"secs" | b"second" | b"seconds" => Self::Second,
            b"m" | b"min" | b"mins" | b"minute" | b"minutes" => Self::Minute,
            b"h" | b"hr" | b"hrs" | b"hour" | b"hours" => Self::Hour,
            b"d" | b"day" | b"days" => Self::Day,
            b"w" | b"week" | b"weeks" => Self::Week,
            b"mon" | b"mons" | b"month" | b"months" => Self::Month,
            b"qtr" | b"quarter" => Self::Quarter,
            b"y" | b"yr" | b"yrs" | b"year" | b"years" => Self::Year,
            b"dec" | b"decs" | b"decade" | b"decades" => Self::Decade,
            b"c" | b"cent" | b"century" | b"centuries" => Self::Century,
            b"mil" | b"mils" | b"millennium" | b"millennia" => Self::Millennium,
            b"timezone" => Self::Timezone,
            b"timezone_h" => Self::TimezoneHour,
            b"timezone_m" => Self::TimezoneMinute,
            _ => return None,
        })
    }

    /// Anything that `extract` can be asked for.
    pub fn field_named(word: &str) -> Option<Self> {
        Self::named(word).or_else(|| {
            Some(match fold(word, &mut Default::default()) {
                b"mm" => Self::Minute,
                b"dow" => Self::DayOfWeek,
                b"isodow" => Self::IsoDayOfWeek,
                b"doy" => Self::DayOfYear,
                b"isoyear" => Self::IsoYear,
                b"j" | b"jd" | b"julian" => Self::Julian,
                b"epoch" => Self::Epoch,
                _ => return None,
            })
        })
    }

    /// The length of a day or of a shorter unit.
    pub const fn micros(self) -> Option<i64> {
        Some(match self {
            Self::Microsecond => 1,
            Self::Millisecond => 1000,
            Self::Second => super::SECOND,
            Self::Minute => super::MINUTE,
            Self::Hour => super::HOUR,
            Self::Day => super::DAY,
            _ => return None,
        })
    }

    /// The length of a month or of a longer unit.
    pub const fn months(self) -> Option<i64> {
        Some(match self {
            Self::Month => 1,
            Self::Quarter => 3,
            Self::Year => 12,
            Self::Decade => 120,
            Self::Century => 1200,
            Self::Millennium => 12_000,
            _ => return None,
        })
    }
}
