//! The `DateStyle` and `IntervalStyle` settings.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DateFormat {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DateOrder {
    #[default]
    MonthFirst,
    DayFirst,
    YearFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DateStyle {
    pub format: DateFormat,
    pub order: DateOrder,
}

impl DateStyle {
    /// Applies a list of key words, which may leave either half as it is. The error is a detail
    /// for the message.
    pub fn changed_by(self, words: &str) -> Result<Self, String> {
        let (mut format, mut order, mut rest) = (None, None, self);
        let mut agree = true;
        for word in words.split(',').filter(|_| !words.trim().is_empty()) {
            let word = word.trim().trim_matches('"').to_ascii_lowercase();
            let mut set_format = |new| format.replace(new).is_none_or(|old| old == new);
            let mut set_order = |new| order.replace(new).is_none_or(|old| old == new);
            agree &= match word.as_str() {
                "iso" => set_format(DateFormat::Iso),
                "sql" => set_format(DateFormat::Sql),
                "german" => {
                    rest.order = DateOrder::DayFirst;
                    set_format(DateFormat::German)
                }
                "default" => {
                    rest = Self::default();
                    true
                }
                "ymd" => set_order(DateOrder::YearFirst),
                "dmy" => set_order(DateOrder::DayFirst),
                "mdy" | "us" => set_order(DateOrder::MonthFirst),
                _ if word.starts_with("postgres") => set_format(DateFormat::Postgres),
                _ if word.starts_with("euro") => set_order(DateOrder::DayFirst),
                _ if word.starts_with("noneuro") => set_order(DateOrder::MonthFirst),
                _ => return Err(format!("Unrecognized key word: \"{word}\".")),
            };
        }
        if !agree {
            return Err("Conflicting \"DateStyle\" specifications.".to_owned());
        }
        Ok(Self { format: format.unwrap_or(rest.format), order: order.unwrap_or(rest.order) })
    }
}

impl fmt::Display for DateStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = ["ISO", "SQL", "Postgres", "German"][self.format as usize];
        write!(f, "{format}, {}", ["MDY", "DMY", "YMD"][self.order as usize])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

impl IntervalStyle {
    /// The setting's values, in the order of the variants.
    pub const NAMES: &[&str] = &["postgres", "postgres_verbose", "sql_standard", "iso_8601"];

    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Postgres, Self::PostgresVerbose, Self::SqlStandard, Self::Iso8601];
        all.into_iter().find(|&style| Self::NAMES[style as usize].eq_ignore_ascii_case(name))
    }
}
