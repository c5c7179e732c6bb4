//! The words of dates and times, other than zones.

use crate::datetime::unit::fold;
use crate::datetime::{MONTH_NAMES, Timestamp, WEEKDAY_NAMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    /// `epoch` or an infinity.
    Special(Timestamp),
    Now,
    DaysFromToday(i64),
    /// Midnight at Greenwich.
    AllBalls,
    Month(i64),
    Weekday,
    Meridiem {
        is_afternoon: bool,
    },
    Era {
        is_before_christ: bool,
    },
    /// An hour ahead of the zone before it.
    DaylightSaving,
    Label(Label),
    Filler,
}

/// Says what the next number is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Time,
    JulianDay,
    /// The name of a field, which no number may follow.
    Field,
}

impl Keyword {
    pub fn find(sign: Option<u8>, word: &str) -> Option<Self> {
        Some(match fold(word, &mut Default::default()) {
            b"infinity" if sign == Some(b'-') => Self::Special(Timestamp::NEGATIVE_INFINITY),
            b"infinity" => Self::Special(Timestamp::INFINITY),
            _ if sign.is_some() => return None,
            b"epoch" => Self::Special(Timestamp::UNIX_EPOCH),
            b"now" => Self::Now,
            b"yesterday" => Self::DaysFromToday(-1),
            b"today" => Self::DaysFromToday(0),
            b"tomorrow" => Self::DaysFromToday(1),
            b"allballs" => Self::AllBalls,
            b"am" => Self::Meridiem { is_afternoon: false },
            b"pm" => Self::Meridiem { is_afternoon: true },
            b"ad" => Self::Era { is_before_christ: false },
            b"bc" => Self::Era { is_before_christ: true },
            b"dst" => Self::DaylightSaving,
            b"t" => Self::Label(Label::Time),
            b"j" | b"jd" | b"julian" => Self::Label(Label::JulianDay),
            b"y" | b"m" | b"d" | b"h" | b"mm" | b"s" => Self::Label(Label::Field),
            b"dow" | b"doy" | b"isodow" | b"isoyear" => Self::Label(Label::Field),
            b"at" | b"on" => Self::Filler,
            b"sept" => Self::Month(9),
            b"tues" | b"weds" | b"thur" | b"thurs" => Self::Weekday,
            _ => {
                let matches = |name: &&str| {
                    word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3])
                };
                match MONTH_NAMES.iter().position(matches) {
                    Some(index) => Self::Month(index as i64 + 1),
                    None => WEEKDAY_NAMES.iter().any(matches).then_some(Self::Weekday)?,
                }
            }
        })
    }
}
