//! LIKE and ILIKE.

use super::bytes::keep;
use crate::Call;
use crate::declare::{Topic, function, operator};
use crate::value::*;
use unlatch_types::{Casing, Result, SqlError, SqlState};

/// Steps of one match between two checks for a cancel.
const STEPS_BETWEEN_CHECKS: u32 = 1 << 18;

macro_rules! like {
    ($subject:ty, $pattern:ty, $unit:ident, $like:literal, $not_like:literal) => {
        declare! {
            #[operator($like)]
            Immutable fn[call](text: $subject, pattern: $pattern) -> Bool {
                matches(call, text, pattern, Unit::$unit)
            }

            #[operator($not_like)]
            Immutable fn[call](text: $subject, pattern: $pattern) -> Bool {
                Ok(!matches(call, text, pattern, Unit::$unit)?)
            }
        }
    };
}

pub(super) const TOPIC: Topic = &[
    like!(Text, Text, Character, "~~", "!~~"),
    like!(Bpchar, Text, Character, "~~", "!~~"),
    like!(Name, Text, Character, "~~", "!~~"),
    like!(Bytea, Bytea, Byte, "~~", "!~~"),
    like!(Text, Text, Caseless, "~~*", "!~~*"),
    like!(Bpchar, Text, Caseless, "~~*", "!~~*"),
    like!(Name, Text, Caseless, "~~*", "!~~*"),
    declare! {
        #[function("like_escape")]
        Immutable fn[call](pattern: Text, escape: Text) -> Text {
            Ok(call.arena.alloc_str(&with_backslashes(as_str(pattern), as_str(escape))?).as_bytes())
        }

        #[function("like_escape")]
        Immutable fn[call](pattern: Bytea, escape: Bytea) -> Bytea {
            let [pattern, escape] = [pattern, escape].map(|bytes| bytes.iter().copied().map(char::from).collect::<String>());
            keep(call, with_backslashes(&pattern, &escape)?.chars().map(|it| it as u8).collect::<Vec<_>>())
        }
    },
];

/// What `_` stands for, and how two of them compare.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Byte,
    Character,
    Caseless,
}

impl Unit {
    fn skip(self, text: &[u8]) -> Option<&[u8]> {
        let bytes = if self == Self::Byte { 1 } else { text.first()?.leading_ones().max(1) };
        text.get(bytes as usize..)
    }

    /// The text from the first place where what follows a `%` could match.
    #[inline]
    fn seek<'t>(self, text: &'t [u8], pattern: &[u8]) -> Option<&'t [u8]> {
        let found = match *pattern {
            [] | [b'%' | b'_' | b'\\', ..] => return Some(text),
            [byte, ..] if self == Self::Caseless => {
                memchr::memchr2(byte.to_ascii_lowercase(), byte.to_ascii_uppercase(), text)
            }
            // Two bytes make far fewer false starts, but only a long text repays a cleverer search.
            [first, second, ..] if !b"%_\\".contains(&second) => match text.len() {
                ..64 => text.windows(2).position(|pair| pair == [first, second]),
                _ => memchr::memmem::find(text, &[first, second]),
            },
            [byte, ..] => memchr::memchr(byte, text),
        };
        found.map(|at| &text[at..])
    }

    fn equal(self, a: u8, b: u8) -> bool {
        a == b || self == Self::Caseless && a.eq_ignore_ascii_case(&b)
    }
}

#[inline]
fn matches(call: &mut Call<'_, '_>, text: &[u8], pattern: &[u8], unit: Unit) -> Result<bool> {
    if unit == Unit::Caseless
        && let casing = call.argument_types[0].casing()
        && casing != Casing::Ascii
    {
        let [text, pattern] = [text, pattern].map(|it| casing.lower(as_str(it)));
        return matches_units(call, text.as_bytes(), pattern.as_bytes(), Unit::Character);
    }
    matches_units(call, text, pattern, unit)
}

/// On a mismatch only the latest `%` takes more: whatever an earlier one could take, it can too.
fn matches_units(
    call: &mut Call<'_, '_>,
    mut text: &[u8],
    mut pattern: &[u8],
    unit: Unit,
) -> Result<bool> {
    let mut after_percent = None;
    let mut steps = 0u32;
    while let Some((&first, rest)) = text.split_first() {
        let next = match pattern {
            [b'%'] => return Ok(true),
            [b'%', tail @ ..] => {
                after_percent = unit.seek(text, tail).zip(Some(tail));
                after_percent
            }
            [b'_', tail @ ..] => unit.skip(text).zip(Some(tail)),
            [b'\\'] => {
                let message = "LIKE pattern must not end with escape character";
                return Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, message));
            }
            [b'\\', byte, tail @ ..] | [byte, tail @ ..] => {
                unit.equal(first, *byte).then_some((rest, tail))
            }
            [] => None,
        };
        let retry = || {
            after_percent = after_percent
                .and_then(|(text, tail)| Some((unit.seek(unit.skip(text)?, tail)?, tail)));
            after_percent
        };
        let Some(next) = next.or_else(retry) else { return Ok(false) };
        (text, pattern) = next;
        steps = steps.wrapping_add(1);
        if steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            call.context.check_interrupts()?;
        }
    }
    Ok(pattern.iter().all(|&byte| byte == b'%'))
}

/// Rewrites a pattern that has an ESCAPE clause into one that needs none.
fn with_backslashes(pattern: &str, escape: &str) -> Result<String> {
    let mut escapes = escape.chars();
    let escape = escapes.next();
    if escapes.next().is_some() {
        return Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    let mut rewritten = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                rewritten.extend(['\\'].into_iter().chain(characters.next()))
            }
            '\\' => rewritten.push_str("\\\\"),
            _ => rewritten.push(character),
        }
    }
    Ok(rewritten)
}
