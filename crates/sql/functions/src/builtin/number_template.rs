//! `to_char` and `to_number` for numbers, in the C locale or in American English.

use super::bytes::keep;
use super::conversion::float_to_numeric;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::{self as types, Result, SqlError, SqlState};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("to_char")]
    Stable fn[call](value: Numeric, template: Text) -> Text { keep(call, Template::localized(template, call)?.write_exact(&value)?) }

    #[function("to_char")]
    Stable fn[call](value: Int4, template: Text) -> Text { keep(call, Template::localized(template, call)?.write_exact(&i128::from(value).into())?) }

    #[function("to_char")]
    Stable fn[call](value: Int8, template: Text) -> Text { keep(call, Template::localized(template, call)?.write_exact(&i128::from(value).into())?) }

    #[function("to_char")]
    Stable fn[call](value: Float4, template: Text) -> Text { keep(call, Template::localized(template, call)?.write_float(value, 6)?) }

    #[function("to_char")]
    Stable fn[call](value: Float8, template: Text) -> Text { keep(call, Template::localized(template, call)?.write_float(value, 15)?) }

    #[function("to_number")]
    Stable fn(text: Text, template: Text) -> Nullable<Numeric> {
        (!template.is_empty()).then(|| Template::parse(template)?.read(as_str(text))).transpose()
    }
}];

#[derive(Clone, Copy, PartialEq)]
enum Item {
    /// `0` rather than `9` if it is always shown.
    Digit {
        is_shown: bool,
    },
    Point,
    Group,
    /// What stands here for a value that is not negative, and for one that is.
    Sign(char, char),
    /// `S`: a sign that clings to the digits.
    Anchored,
    Brackets,
    Ordinal {
        is_upper: bool,
    },
    Fill,
    Currency,
    /// `V`: the digits after it are whole ones, of the value times a power of ten.
    Shift,
    Roman {
        is_upper: bool,
    },
    Exponent,
    /// `B` and `C`.
    Nothing,
    Literal(char),
}

const NUMERALS: [(usize, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];
const MAX_FLOAT_PLACES: usize = 350;
/// The length of the longest Roman numeral.
const ROMAN_WIDTH: usize = 15;

/// Those that do not come in both cases here are known in lower case too.
const KEYWORDS: [(&str, Item); 21] = [
    ("V", Item::Shift),
    ("rn", Item::Roman { is_upper: false }),
    ("RN", Item::Roman { is_upper: true }),
    ("EEEE", Item::Exponent),
    ("B", Item::Nothing),
    ("C", Item::Nothing),
    ("9", Item::Digit { is_shown: false }),
    ("0", Item::Digit { is_shown: true }),
    (".", Item::Point),
    ("D", Item::Point),
    (",", Item::Group),
    ("G", Item::Group),
    ("MI", Item::Sign(' ', '-')),
    ("PL", Item::Sign('+', ' ')),
    ("SG", Item::Sign('+', '-')),
    ("S", Item::Anchored),
    ("PR", Item::Brackets),
    ("TH", Item::Ordinal { is_upper: true }),
    ("th", Item::Ordinal { is_upper: false }),
    ("FM", Item::Fill),
    ("L", Item::Currency),
];

struct Template {
    items: Vec<Item>,
    /// For each digit, whether it is a `0`.
    digits: Vec<bool>,
    whole_digits: usize,
}

impl Template {
    /// For writing. In the C locale the currency's sign is a space.
    fn localized(template: &[u8], call: &crate::Call<'_, '_>) -> Result<Self> {
        let mut template = Self::parse(template)?;
        for item in template.items.iter_mut().filter(|item| **item == Item::Currency) {
            if call.context.setting("lc_monetary").is_some_and(|it| it.starts_with("en_US")) {
                *item = Item::Literal('$');
            }
        }
        Ok(template)
    }

    fn parse(template: &[u8]) -> Result<Self> {
        let (mut rest, mut items, mut is_quoted) = (as_str(template), Vec::new(), false);
        while let Some(first) = rest.chars().next() {
            let starts = |word: &str| {
                !is_quoted
                    && (rest.starts_with(word)
                        || word != "TH" && rest.starts_with(&word.to_lowercase()))
            };
            if let Some(&(word, item)) = KEYWORDS.iter().find(|(word, _)| starts(word)) {
                items.push(item);
                rest = &rest[word.len()..];
                continue;
            }
            let mut characters = rest[first.len_utf8()..].chars();
            match first {
                '"' => is_quoted = !is_quoted,
                '\\' if is_quoted || characters.as_str().starts_with('"') => {
                    items.push(Item::Literal(characters.next().unwrap_or(first)))
                }
                _ => items.push(Item::Literal(first)),
            }
            rest = characters.as_str();
        }
        check_combination(&items)
            .map_err(|problem| SqlError::new(SqlState::SYNTAX_ERROR, problem))?;
        let digit =
            |item: &Item| if let Item::Digit { is_shown } = item { Some(*is_shown) } else { None };
        let whole_digits =
            items.iter().take_while(|item| **item != Item::Point).filter_map(digit).count();
        Ok(Self { digits: items.iter().filter_map(digit).collect(), whole_digits, items })
    }

    /// How many digits follow `V`.
    fn shift(&self) -> i32 {
        let after = self.items.iter().skip_while(|item| **item != Item::Shift);
        after.filter(|item| matches!(item, Item::Digit { .. })).count() as i32
    }

    fn is_roman(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Roman { .. }))
    }

    fn write_roman(&self, value: Option<usize>) -> String {
        let numeral = value.and_then(roman).unwrap_or_else(|| "#".repeat(ROMAN_WIDTH));
        let width = if self.items.contains(&Item::Fill) { 0 } else { ROMAN_WIDTH };
        let part = |item: &Item| match *item {
            Item::Roman { is_upper: true } => format!("{numeral:>width$}"),
            Item::Roman { is_upper: false } => format!("{:>width$}", numeral.to_lowercase()),
            Item::Literal(character) => character.into(),
            _ => String::new(),
        };
        self.items.iter().map(part).collect()
    }

    /// Takes the mantissa and the exponent of a finite value.
    fn write_scientific(&self, parts: Option<(String, i64)>) -> String {
        let scale = self.digits.len() - self.whole_digits;
        let Some((mantissa, exponent)) = parts else {
            return format!(" {}.{}", "#".repeat(self.whole_digits), "#".repeat(scale + 4));
        };
        format!("{}{mantissa}e{exponent:+03}", if mantissa.starts_with('-') { "" } else { " " })
    }

    fn write_exact(&self, value: &types::Numeric) -> Result<String> {
        let scale = self.digits.len() - self.whole_digits;
        if self.is_roman() {
            return Ok(self.write_roman(value.to_integer("integer").ok().flatten()));
        } else if self.items.contains(&Item::Exponent) {
            return Ok(
                self.write_scientific(value.scale().map(|_| scientific(value, scale)).transpose()?)
            );
        }
        let value = match self.shift() {
            0 => value.round(scale as i32)?,
            shift => value.times(&format!("1e{shift}").parse()?)?.round(0)?,
        };
        Ok(self.write(&value, scale, value.is_negative()))
    }

    /// A float shows no more digits than it is sure to have.
    fn write_float(&self, value: f64, precision: usize) -> Result<String> {
        if self.is_roman() {
            return Ok(self.write_roman(Some(value.round_ties_even() as usize)));
        } else if self.items.contains(&Item::Exponent) {
            let text = format!(
                "{value:.*e}",
                (self.digits.len() - self.whole_digits).min(MAX_FLOAT_PLACES)
            );
            let parts = text.split_once('e').and_then(|(mantissa, exponent)| {
                Some((mantissa.to_owned(), exponent.parse().ok()?))
            });
            return Ok(self.write_scientific(parts));
        }
        let value = value * 10f64.powi(self.shift());
        let length = if value.is_infinite() {
            "Infinity".len()
        } else {
            format!("{:.0}", value.abs()).len()
        };
        let most = precision.saturating_sub(length);
        let places = most.min(self.digits.len() - self.whole_digits);
        let decimal = if value.is_finite() {
            format!("{value:.places$}").parse()
        } else {
            float_to_numeric(value, 15)
        };
        Ok(self.write(&decimal?, places, value.is_sign_negative() && !value.is_nan()))
    }

    /// What stands in the place of each digit. A blank is a leading zero that is not shown.
    fn places(&self, value: &types::Numeric, scale: usize) -> Vec<char> {
        let text = value.abs().to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        if whole.len() > self.whole_digits {
            return vec!['#'; self.whole_digits + scale];
        }
        let first_shown = self.digits.iter().position(|&is_shown| is_shown).unwrap_or(usize::MAX);
        let mut fraction = fraction;
        if self.items.contains(&Item::Fill) {
            let kept = self.digits[self.whole_digits..]
                .iter()
                .rposition(|&is_shown| is_shown)
                .map_or(0, |last| last + 1);
            fraction =
                &fraction[..fraction.trim_end_matches('0').len().max(kept).min(fraction.len())];
        }
        let whole = if whole == "0" && !fraction.is_empty() { "" } else { whole };
        let padding = (0..self.whole_digits - whole.len())
            .map(|at| if at >= first_shown { '0' } else { ' ' });
        padding.chain(whole.chars()).chain(fraction.chars()).collect()
    }

    fn write(&self, value: &types::Numeric, scale: usize, is_negative: bool) -> String {
        let is_filled = self.items.contains(&Item::Fill);
        let sign = |plus: char, minus: char| {
            Some(if is_negative { minus } else { plus }).filter(|&sign| sign != ' ' || !is_filled)
        };
        let is_number = |item: &Item| matches!(item, Item::Digit { .. } | Item::Point);
        let (mut before, after) = match self.items.iter().position(|item| *item == Item::Anchored) {
            Some(at) if !self.items[at..].iter().any(is_number) => (None, sign('+', '-')),
            Some(at) if self.items[..at].contains(&Item::Point) => (None, sign('+', '-')),
            Some(_) => (sign('+', '-'), None),
            None if self.items.contains(&Item::Brackets) => (sign(' ', '<'), sign(' ', '>')),
            None if self.items.iter().any(|item| matches!(item, Item::Sign(_, '-'))) => {
                (None, None)
            }
            None => (sign(' ', '-'), None),
        };
        let last = self.items.iter().rposition(is_number);
        let (mut places, mut out, mut has_begun) =
            (self.places(value, scale).into_iter(), String::new(), false);
        for (at, item) in self.items.iter().enumerate() {
            let next = match *item {
                Item::Digit { .. } => places.next(),
                Item::Point => {
                    (scale > 0 && value.scale().is_some() || out.ends_with('#')).then_some('.')
                }
                Item::Group => Some(if has_begun { ',' } else { ' ' }),
                _ => None,
            };
            if next.is_some_and(|next| next != ' ') {
                has_begun = true;
                out.extend(before.take());
            }
            out.extend(next.filter(|&next| next != ' ' || !is_filled));
            match *item {
                _ if Some(at) == last => out.extend(after),
                Item::Sign(plus, minus) => out.extend(sign(plus, minus)),
                Item::Currency => out.push(' '),
                Item::Literal(character) => out.push(character),
                Item::Ordinal { is_upper }
                    if !is_negative && !self.items.contains(&Item::Point) && !out.contains('#') =>
                {
                    let suffix = ordinal_suffix(&value.to_string());
                    out += &if is_upper { suffix.to_uppercase() } else { suffix.to_owned() };
                }
                _ => {}
            }
        }
        out
    }

    fn read(&self, text: &str) -> Result<types::Numeric> {
        if self.items.contains(&Item::Exponent) {
            return Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "\"EEEE\" not supported for input",
            ));
        } else if self.is_roman() {
            let skipped = self.items.iter().take_while(|item| !matches!(item, Item::Roman { .. }));
            return read_roman(
                text.chars().skip(skipped.filter(|item| matches!(item, Item::Literal(_))).count()),
            );
        }
        let (mut input, mut number, mut is_negative) =
            (text.chars().peekable(), String::new(), false);
        let is_data = |next: &char| matches!(next, '0'..='9' | '.' | ',' | '+' | '-');
        let places = self.digits.len() - self.whole_digits;
        for item in &self.items {
            match item {
                Item::Digit { .. } | Item::Point => {
                    input.next_if_eq(&' ');
                    if number.is_empty() {
                        is_negative |= input
                            .next_if(|next| "+-<".contains(*next))
                            .is_some_and(|sign| sign != '+');
                    }
                    let fraction = number.split_once('.').map(|(_, fraction)| fraction.len());
                    match input.next() {
                        Some(digit @ '0'..='9') if fraction < Some(places) => number.push(digit),
                        Some('.') if fraction.is_none() && self.items.contains(&Item::Point) => {
                            number.push('.')
                        }
                        Some('-') => is_negative = true,
                        _ => {}
                    }
                    is_negative |= !number.is_empty() && input.peek() == Some(&'-');
                }
                Item::Group => _ = input.next_if_eq(&','),
                Item::Sign(..) => {
                    is_negative |=
                        input.next_if(|next| "+-".contains(*next) || !is_data(next)) == Some('-')
                }
                Item::Currency => _ = input.next_if(|next| !is_data(next)),
                Item::Ordinal { .. } => _ = [(); 2].map(|()| input.next_if(|next| !is_data(next))),
                Item::Literal(_) => _ = input.next(),
                _ => {}
            }
        }
        let value: types::Numeric =
            format!("{}{number}", if is_negative { "-" } else { " " }).parse()?;
        match self.shift() {
            0 => Ok(value),
            shift => value.times(&types::Numeric::from(10).power(&i128::from(-shift).into())?),
        }
    }
}

fn check_combination(items: &[Item]) -> Result<(), &'static str> {
    let count = |wanted: fn(&Item) -> bool| items.iter().filter(|item| wanted(item)).count();
    let (points, romans) =
        (count(|it| *it == Item::Point), count(|it| matches!(it, Item::Roman { .. })));
    let signs = count(|it| matches!(it, Item::Anchored | Item::Brackets))
        + count(|it| matches!(it, Item::Sign(..))).min(1);
    let keywords: Vec<_> = items.iter().filter(|it| !matches!(it, Item::Literal(_))).collect();
    let exponent = keywords.iter().position(|it| **it == Item::Exponent);
    let (shifts, fills) = (count(|it| *it == Item::Shift), count(|it| *it == Item::Fill));
    Err(match exponent {
        _ if points > 1 => "multiple decimal points",
        _ if signs > 1 => "cannot use \"S\" or \"PR\" together with another sign",
        _ if points > 0 && shifts > 0 => "cannot use \"V\" and decimal point together",
        _ if romans > 1 => "cannot use \"RN\" twice",
        _ if romans > 0 && signs + points + shifts > 0 => {
            "\"RN\" is incompatible with other formats"
        }
        Some(at) if at + 1 < keywords.len() => "\"EEEE\" must be the last pattern used",
        Some(_) if signs + shifts + fills + romans > 0 => {
            "\"EEEE\" is incompatible with other formats"
        }
        _ => return Ok(()),
    })
}

/// The mantissa, with so many decimals, and the exponent of a finite value.
fn scientific(value: &types::Numeric, scale: usize) -> Result<(String, i64)> {
    let text = value.abs().to_string();
    let (point, digits) = (text.find('.').unwrap_or(text.len()), text.replace('.', ""));
    let first = digits.find(|digit| digit != '0').unwrap_or(0);
    let kept = &digits[first..digits.len().min(first + scale + 2)];
    let mantissa: types::Numeric = format!("{}.{}", &kept[..1], &kept[1..]).parse()?;
    let mantissa = if value.is_negative() { mantissa.negated() } else { mantissa };
    Ok((mantissa.round(scale as i32)?.to_string(), point as i64 - first as i64 - 1))
}

fn roman(mut value: usize) -> Option<String> {
    (1..4000).contains(&value).then(|| {
        let mut take = |worth: usize| {
            let count = value / worth;
            value %= worth;
            count
        };
        NUMERALS.map(|(worth, letters)| letters.repeat(take(worth))).concat()
    })
}

/// Only the shortest spelling of a number counts.
fn read_roman(text: impl Iterator<Item = char>) -> Result<types::Numeric> {
    let letters =
        text.skip_while(char::is_ascii_whitespace).map(|letter| letter.to_ascii_uppercase());
    let numeral: String =
        letters.take_while(|&letter| "MDCLXVI".contains(letter)).take(ROMAN_WIDTH).collect();
    let (mut rest, mut value) = (numeral.as_str(), 0);
    for (worth, letters) in NUMERALS {
        while let Some(after) = rest.strip_prefix(letters) {
            (rest, value) = (after, value + worth);
        }
    }
    if roman(value).as_ref() != Some(&numeral) {
        return Err(SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid Roman numeral"));
    }
    Ok((value as i128).into())
}

fn ordinal_suffix(digits: &str) -> &'static str {
    match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}
