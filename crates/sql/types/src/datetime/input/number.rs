//! The numbers within tokens: integers, fractions, clock readings and offsets.

use super::{Parsed, Problem};
use crate::codec::split_sign;
use crate::datetime::{Clock, SECOND};

const MAX_OFFSET_HOURS: i64 = 15;

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// The integer that `text` starts with, or else zero; and the rest.
pub(super) fn leading_integer(text: &str) -> Parsed<(i64, &str)> {
    let (_, unsigned) = split_sign(text);
    let (digits, rest) = split_digits(unsigned);
    if digits.is_empty() {
        return Ok((0, text));
    }
    Ok((text[..text.len() - rest.len()].parse().or(Err(Problem::FieldOverflow))?, rest))
}

/// Likewise, if it fits in 32 bits.
pub(super) fn leading_field(text: &str) -> Parsed<(i64, &str)> {
    let (value, rest) = leading_integer(text)?;
    i32::try_from(value).map(|_| (value, rest)).or(Err(Problem::FieldOverflow))
}

/// Nothing, or a point and any digits.
pub(super) fn fraction(text: &str) -> Parsed<f64> {
    match text.strip_prefix('.').map(split_digits) {
        None if text.is_empty() => Ok(0.0),
        Some(("", "")) => Ok(0.0),
        Some((_, "")) => text.parse().or(Err(Problem::Syntax)),
        _ => Err(Problem::Syntax),
    }
}

pub(super) fn fraction_in_micros(text: &str) -> Parsed<i64> {
    Ok((fraction(text)? * SECOND as f64).round_ties_even() as i64)
}

/// `H:M[:S[.F]]` or `M:S.F`; with `prefers_seconds`, also `M:S`. The hour may be any size.
pub(super) fn clock(text: &str, prefers_seconds: bool) -> Parsed<Clock> {
    let (first, rest) = leading_integer(text)?;
    let (second, rest) = leading_field(rest.strip_prefix(':').ok_or(Problem::Syntax)?)?;
    let clock = match rest.strip_prefix(':') {
        Some(rest) => {
            let (third, rest) = leading_field(rest)?;
            Clock { hour: first, minute: second, second: third, micros: fraction_in_micros(rest)? }
        }
        None if rest.is_empty() && !prefers_seconds => {
            Clock { hour: first, minute: second, ..Clock::default() }
        }
        None => Clock { hour: 0, minute: first, second, micros: fraction_in_micros(rest)? },
    };
    let is_valid = (0..60).contains(&clock.minute) && (0..=60).contains(&clock.second);
    if is_valid { Ok(clock) } else { Err(Problem::FieldOverflow) }
}

/// Seconds east of Greenwich, from what follows the sign: `H`, `HMM` or `H:M[:S]`.
pub fn parse_offset(is_west: bool, text: &str) -> Result<i32, Problem> {
    let field = |text| leading_field(text).or(Err(Problem::Displacement));
    let (first, mut rest) = field(text)?;
    let mut fields = [first, 0, 0];
    if rest.is_empty() && text.len() > 2 {
        fields = [first / 100, first % 100, 0];
    }
    for place in &mut fields[1..] {
        let Some(text) = rest.strip_prefix(':') else { break };
        (*place, rest) = field(text)?;
    }
    let [hours @ 0..=MAX_OFFSET_HOURS, minutes @ 0..60, seconds @ 0..60] = fields else {
        return Err(Problem::Displacement);
    };
    let seconds = ((hours * 60 + minutes) * 60 + seconds) as i32;
    rest.is_empty().then_some(if is_west { -seconds } else { seconds }).ok_or(Problem::Syntax)
}
