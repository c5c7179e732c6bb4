//! The one form that programs write, `2001-02-03 04:05:06.789+01`, read without tokens.

use super::number::{parse_offset, split_digits};
use crate::codec::few_digits;
use crate::datetime::{CalendarDate, Clock, MAX_PRECISION, Timestamp};

/// The date, and what follows it.
#[inline]
pub(super) fn date(text: &str) -> Option<(CalendarDate, &str)> {
    let (head, rest) = text.split_at_checked(10)?;
    let [year @ .., b'-', m, mm, b'-', d, dd] = *head.as_bytes().first_chunk::<10>()? else {
        return None;
    };
    let date = CalendarDate::new(number(&year)?, number(&[m, mm])?, number(&[d, dd])?);
    (date.year > 0 && date.exists()).then_some((date, rest))
}

/// What the clocks show, and their offset if it is given. `None` leaves the text to the general
/// reader, which also words every error.
#[inline]
pub(super) fn timestamp(text: &str) -> Option<(Timestamp, Option<i32>)> {
    let (date, rest) = date(text)?;
    let (head, mut rest) = rest.split_at_checked(9)?;
    let [b' ' | b'T', h, hh, b':', m, mm, b':', s, ss] = *head.as_bytes() else { return None };
    let [hour @ 0..24, minute @ 0..60, second @ 0..60] =
        [number(&[h, hh])?, number(&[m, mm])?, number(&[s, ss])?]
    else {
        return None;
    };
    let mut clock = Clock { hour, minute, second, micros: 0 };
    if let Some((digits, after)) = rest.strip_prefix('.').map(split_digits) {
        let missing = (MAX_PRECISION as usize).checked_sub(digits.len())?;
        (clock.micros, rest) = (number(digits.as_bytes())? * 10i64.pow(missing as u32), after);
    }
    let offset = match *rest.as_bytes() {
        [] => None,
        [b'Z'] | [b'+', b'0', b'0'] => Some(0),
        [sign @ (b'+' | b'-'), b'0'..=b'9', b'0'..=b'9', ref minutes @ ..]
            if matches!(minutes, [] | [b':', b'0'..=b'9', b'0'..=b'9']) =>
        {
            Some(parse_offset(sign == b'-', &rest[1..]).ok()?)
        }
        _ => return None,
    };
    Some((Timestamp::from_parts(date, clock.to_micros()), offset))
}

#[inline(always)]
fn number(digits: &[u8]) -> Option<i64> {
    few_digits(digits).map(i64::from)
}
