//! The names and ids of the text search configurations, each of which has one dictionary.

use crate::Oid;

/// In the order of their ids.
pub const LANGUAGES: [&str; 29] = [
    "arabic",
    "armenian",
    "basque",
    "catalan",
    "danish",
    "dutch",
    "english",
    "estonian",
    "finnish",
    "french",
    "german",
    "greek",
    "hindi",
    "hungarian",
    "indonesian",
    "irish",
    "italian",
    "lithuanian",
    "nepali",
    "norwegian",
    "portuguese",
    "romanian",
    "russian",
    "serbian",
    "spanish",
    "swedish",
    "tamil",
    "turkish",
    "yiddish",
];
const FIRST_DICTIONARY: u32 = 13270;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Configuration {
    Simple,
    /// A place in [`LANGUAGES`].
    Snowball(usize),
}

impl Configuration {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Simple].into_iter().chain((0..LANGUAGES.len()).map(Self::Snowball))
    }

    /// The name may have the prefix `pg_catalog.`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("pg_catalog.").unwrap_or(name);
        Self::all().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    pub fn with_oid(oid: Oid) -> Option<Self> {
        Self::all().find(|it| it.oid() == oid)
    }

    pub fn with_dictionary(oid: Oid) -> Option<Self> {
        Self::all().find(|it| it.dictionary_oid() == oid)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Simple => "simple",
            Self::Snowball(language) => LANGUAGES[language],
        }
    }

    pub fn oid(self) -> Oid {
        match self {
            Self::Simple => Oid(3748),
            Self::Snowball(_) => Oid(self.dictionary_oid().0 + 1),
        }
    }

    pub fn dictionary_name(self) -> String {
        format!("{}{}", self.name(), if self == Self::Simple { "" } else { "_stem" })
    }

    pub fn dictionary_oid(self) -> Oid {
        match self {
            Self::Simple => Oid(3765),
            Self::Snowball(language) => Oid(FIRST_DICTIONARY + 2 * language as u32),
        }
    }
}
