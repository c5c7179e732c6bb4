//! The kinds of value that a setting can have, and their text forms.

use super::views::is_secret;
use std::borrow::Cow;
use std::sync::Arc;
use unlatch_catalog::PathSetting;
use unlatch_sysviews::Setting as Description;
use unlatch_types::{DateStyle, Encoding, IntervalStyle, TimeZone};
use unlatch_types::{Result, SqlError, SqlState, parse_bool, truncate_name};

pub trait Kind {
    type Value;

    fn parse(&self, name: &str, text: &str) -> Result<Self::Value>;

    /// For a kind whose text may give only a part of the value.
    fn change(&self, name: &str, text: &str, _current: &Self::Value) -> Result<Self::Value> {
        self.parse(name, text)
    }

    fn show(&self, value: &Self::Value) -> String;

    /// What `pg_settings` says of it, given what SHOW prints.
    fn describe(&self, shown: &str) -> Description {
        Description { kind: "string", value: shown.to_owned(), ..Description::default() }
    }
}

fn invalid(name: &str, text: &str) -> SqlError {
    SqlError::invalid_parameter(format!("invalid value for parameter \"{name}\": \"{text}\""))
}

pub struct Flag;

impl Kind for Flag {
    type Value = bool;

    fn parse(&self, name: &str, text: &str) -> Result<bool> {
        let message = || format!("parameter \"{name}\" requires a Boolean value");
        parse_bool(text).ok_or_else(|| SqlError::invalid_parameter(message()))
    }

    fn show(&self, value: &bool) -> String {
        if *value { "on" } else { "off" }.to_owned()
    }

    fn describe(&self, shown: &str) -> Description {
        Description { kind: "bool", ..ANY_TEXT.describe(shown) }
    }
}

/// Suffixes with their sizes, from the least.
type Scale = &'static [(&'static str, i64)];

const MEMORY: Scale =
    &[("B", 1), ("kB", 1 << 10), ("MB", 1 << 20), ("GB", 1 << 30), ("TB", 1 << 40)];
const SECOND: i64 = 1_000_000;
const TIME: Scale = &[
    ("us", 1),
    ("ms", 1000),
    ("s", SECOND),
    ("min", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
];

/// What a number without a suffix counts.
#[derive(Clone, Copy)]
pub struct Unit {
    name: &'static str,
    size: i64,
    scale: Scale,
}

pub const COUNT: Unit = Unit { name: "", size: 1, scale: &[] };
pub const BYTES: Unit = Unit { name: " B", size: 1, scale: MEMORY };
pub const KILOBYTES: Unit = Unit { name: " kB", size: 1 << 10, scale: MEMORY };
pub const PAGES: Unit = Unit { name: " 8kB", size: 8 << 10, scale: MEMORY };
pub const MEGABYTES: Unit = Unit { name: " MB", size: 1 << 20, scale: MEMORY };
pub const MILLISECONDS: Unit = Unit { name: " ms", size: 1000, scale: TIME };
pub const SECONDS: Unit = Unit { name: " s", size: SECOND, scale: TIME };
pub const MINUTES: Unit = Unit { name: " min", size: 60 * SECOND, scale: TIME };

/// A unit, and the least and the greatest number of it. The value is a plain count, or is in
/// bytes or microseconds.
pub struct Integer(pub Unit, pub i32, pub i32);

impl Kind for Integer {
    type Value = i64;

    fn describe(&self, shown: &str) -> Description {
        Description {
            kind: "integer",
            ..Real(self.0, self.1.into(), self.2.into()).describe(shown)
        }
    }

    fn parse(&self, name: &str, text: &str) -> Result<i64> {
        let &Self(unit, least, greatest) = self;
        let count = unit.count(name, &in_decimal(text))?.round_ties_even();
        if !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&count) {
            return Err(invalid(name, text).with_hint("Value exceeds integer range."));
        }
        let (count, unit_name) = (count as i32, unit.name);
        if !(least..=greatest).contains(&count) {
            return Err(SqlError::invalid_parameter(format!(
                "{count}{unit_name} is outside the valid range for parameter \"{name}\" \
                 ({least}{unit_name} .. {greatest}{unit_name})"
            )));
        }
        Ok(i64::from(count) * unit.size)
    }

    fn show(&self, &value: &i64) -> String {
        match self.0.scale.iter().rfind(|(_, size)| value > 0 && value % size == 0) {
            Some((suffix, size)) => format!("{}{suffix}", value / size),
            None => (value / self.0.size).to_string(),
        }
    }
}

/// The permissions of a file.
pub struct Mode;

impl Mode {
    const NUMBER: Integer = Integer(COUNT, 0, 0o777);
}

impl Kind for Mode {
    type Value = i64;

    fn describe(&self, shown: &str) -> Description {
        Description { value: shown.to_owned(), ..Self::NUMBER.describe(shown) }
    }

    fn parse(&self, name: &str, text: &str) -> Result<i64> {
        Self::NUMBER.parse(name, text)
    }

    fn show(&self, value: &i64) -> String {
        format!("{value:04o}")
    }
}

/// An integer may be written in hexadecimal after `0x`, or in octal after `0`.
fn in_decimal(text: &str) -> Cow<'_, str> {
    let (digits, radix) = match text.trim_start().strip_prefix('0') {
        Some(rest) if rest.starts_with(['x', 'X']) => (&rest[1..], 16),
        Some(rest) if !rest.contains(['.', 'e', 'E']) => (rest, 8),
        _ => return text.into(),
    };
    let end = digits.find(|it: char| !it.is_digit(radix.max(10))).unwrap_or(digits.len());
    i64::from_str_radix(&digits[..end], radix)
        .map_or(text.into(), |it| format!("{it}{}", &digits[end..]).into())
}

impl Unit {
    /// How many of this unit a number with any suffix is.
    fn count(self, name: &str, text: &str) -> Result<f64> {
        let digits = text.trim().trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        let number: f64 = digits.trim_end().parse().map_err(|_| invalid(name, text))?;
        let size = match &text.trim()[digits.len()..] {
            "" => self.size,
            suffix => self.size_of(suffix).ok_or_else(|| self.explain(invalid(name, text)))?,
        };
        Ok(number * size as f64 / self.size as f64)
    }

    fn size_of(self, suffix: &str) -> Option<i64> {
        self.scale.iter().find(|(known, _)| *known == suffix).map(|&(_, size)| size)
    }

    fn explain(self, error: SqlError) -> SqlError {
        let Some(((last, _), others)) = self.scale.split_last() else { return error };
        let others: String = others.iter().map(|(suffix, _)| format!("\"{suffix}\", ")).collect();
        error.with_hint(format!("Valid units for this parameter are {others}and \"{last}\"."))
    }
}

/// A unit, and the least and the greatest number of it.
pub struct Real(pub Unit, pub f64, pub f64);

impl Kind for Real {
    type Value = f64;

    fn describe(&self, shown: &str) -> Description {
        let text = |it: f64| if it < 1e15 { it.to_string() } else { format!("{it:.5e}") };
        Description {
            kind: "real",
            value: self.0.count("", shown).map(text).unwrap_or_default(),
            unit: Some(self.0.name.trim()).filter(|it| !it.is_empty()),
            limits: Some((text(self.1), text(self.2))),
            ..Description::default()
        }
    }

    fn parse(&self, name: &str, text: &str) -> Result<f64> {
        let &Self(unit, least, greatest) = self;
        let count = unit.count(name, text)?;
        if !(least..=greatest).contains(&count) {
            let message =
                format!("{count}{} is outside the valid range for parameter \"{name}\"", unit.name);
            return Err(SqlError::invalid_parameter(message));
        }
        Ok(count)
    }

    fn show(&self, &count: &f64) -> String {
        let least_units = count * self.0.size as f64;
        match least_units.fract() == 0.0 && !self.0.scale.is_empty() {
            true => Integer(self.0, 0, 0).show(&(least_units as i64)),
            false => count.to_string(),
        }
    }
}

/// One of some words. If `on` and `off` are among them, so are their other spellings.
pub struct Choice(pub &'static [&'static str]);

impl Kind for Choice {
    type Value = &'static str;

    fn describe(&self, shown: &str) -> Description {
        Description { kind: "enum", choices: self.0, ..ANY_TEXT.describe(shown) }
    }

    fn parse(&self, name: &str, text: &str) -> Result<&'static str> {
        let find = |word: &str| self.0.iter().copied().find(|it| it.eq_ignore_ascii_case(word));
        find(text).or_else(|| find(&Flag.show(&parse_bool(text)?))).ok_or_else(|| {
            invalid(name, text).with_hint(format!("Available values: {}.", self.0.join(", ")))
        })
    }

    fn show(&self, value: &&'static str) -> String {
        (*value).to_owned()
    }
}

/// One of some words, kept as its position among them.
pub struct Rank(pub &'static [&'static str]);

impl Kind for Rank {
    type Value = u8;

    fn describe(&self, shown: &str) -> Description {
        Choice(self.0).describe(shown)
    }

    fn parse(&self, name: &str, text: &str) -> Result<u8> {
        let word = Choice(self.0).parse(name, text)?;
        Ok(self.0.iter().take_while(|&&it| it != word).count() as u8)
    }

    fn show(&self, &rank: &u8) -> String {
        self.0[usize::from(rank)].to_owned()
    }
}

/// Any number of some words, between commas.
pub struct Choices(pub &'static [&'static str]);

impl Kind for Choices {
    type Value = Vec<&'static str>;

    fn describe(&self, shown: &str) -> Description {
        Description { choices: self.0, ..ANY_TEXT.describe(shown) }
    }

    fn parse(&self, name: &str, text: &str) -> Result<Self::Value> {
        let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
        words.map(|word| Choice(self.0).parse(name, word)).collect()
    }

    fn show(&self, value: &Self::Value) -> String {
        value.join(",")
    }
}

/// A kind of which only the values that are shown like one of these can be honoured (R10).
pub struct Only<K>(pub K, pub &'static [&'static str]);

impl<K: Kind> Kind for Only<K> {
    type Value = K::Value;

    fn describe(&self, shown: &str) -> Description {
        self.0.describe(shown)
    }

    fn parse(&self, name: &str, text: &str) -> Result<K::Value> {
        let value = self.0.parse(name, text)?;
        if !self.1.contains(&&*self.0.show(&value)) {
            let to = if is_secret(name) { String::new() } else { format!(" to \"{text}\"") };
            return Err(SqlError::unsupported(format_args!("setting \"{name}\"{to}")));
        }
        Ok(value)
    }

    fn show(&self, value: &K::Value) -> String {
        self.0.show(value)
    }
}

/// Text, in the canonical spelling that the function gives it.
pub struct Text(pub fn(&str) -> Cow<'static, str>);

impl Kind for Text {
    type Value = Cow<'static, str>;

    fn parse(&self, _: &str, text: &str) -> Result<Self::Value> {
        Ok(self.0(text))
    }

    fn show(&self, value: &Self::Value) -> String {
        value.to_string()
    }
}

pub const ANY_TEXT: Text = Text(|text| text.to_owned().into());

/// Cut like a name, with all but printable ASCII escaped.
pub const LABEL: Text = Text(|text| {
    let escape = |byte: u8| match byte {
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    truncate_name(text).bytes().map(escape).collect()
});

pub struct Encodings;

impl Kind for Encodings {
    type Value = Encoding;

    fn parse(&self, name: &str, text: &str) -> Result<Encoding> {
        Encoding::known_as(text).ok_or_else(|| invalid(name, text))?;
        Encoding::named(text)
    }

    fn show(&self, value: &Encoding) -> String {
        value.name().to_owned()
    }
}

pub struct Dates;

impl Kind for Dates {
    type Value = DateStyle;

    fn parse(&self, name: &str, text: &str) -> Result<DateStyle> {
        self.change(name, text, &DateStyle::default())
    }

    fn change(&self, name: &str, text: &str, current: &DateStyle) -> Result<DateStyle> {
        current.changed_by(text).map_err(|detail| invalid(name, text).with_detail(detail))
    }

    fn show(&self, value: &DateStyle) -> String {
        value.to_string()
    }
}

pub struct Intervals;

impl Kind for Intervals {
    type Value = IntervalStyle;

    fn parse(&self, name: &str, text: &str) -> Result<IntervalStyle> {
        Ok(IntervalStyle::named(Choice(IntervalStyle::NAMES).parse(name, text)?)
            .unwrap_or_default())
    }

    fn show(&self, value: &IntervalStyle) -> String {
        IntervalStyle::NAMES[*value as usize].to_owned()
    }
}

pub struct TextSearch;

impl Kind for TextSearch {
    type Value = Cow<'static, str>;

    fn parse(&self, name: &str, text: &str) -> Result<Self::Value> {
        let configuration =
            unlatch_types::search::Configuration::named(text).ok_or_else(|| invalid(name, text))?;
        Ok(format!("pg_catalog.{}", configuration.name()).into())
    }

    fn show(&self, value: &Self::Value) -> String {
        value.to_string()
    }
}

pub struct SelfGrant;

impl Kind for SelfGrant {
    type Value = Cow<'static, str>;

    fn parse(&self, name: &str, text: &str) -> Result<Self::Value> {
        let is_option = |it: &str| matches!(&*it.trim().to_ascii_lowercase(), "set" | "inherit");
        let is_valid = text.trim().is_empty() || text.split(',').all(is_option);
        is_valid.then(|| text.to_owned().into()).ok_or_else(|| invalid(name, text))
    }

    fn show(&self, value: &Self::Value) -> String {
        value.to_string()
    }
}

pub struct Zone;

impl Kind for Zone {
    type Value = TimeZone;

    fn parse(&self, name: &str, text: &str) -> Result<TimeZone> {
        TimeZone::parse(text).ok_or_else(|| invalid(name, text))
    }

    fn show(&self, value: &TimeZone) -> String {
        value.name().to_owned()
    }
}

pub struct Path;

impl Kind for Path {
    type Value = (Arc<PathSetting>, String);

    fn parse(&self, name: &str, text: &str) -> Result<Self::Value> {
        let names = PathSetting::parse(text).ok_or_else(|| {
            let message = format!("invalid value for parameter \"{name}\": \"{text}\"");
            SqlError::invalid_parameter(message).with_detail("List syntax is invalid.")
        })?;
        Ok((Arc::new(names), text.to_owned()))
    }

    fn show(&self, (_, text): &Self::Value) -> String {
        text.clone()
    }
}

pub fn cannot_change(name: &str, why: &str) -> SqlError {
    let message = format!("parameter \"{name}\" cannot be changed{why}");
    SqlError::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, message)
}
