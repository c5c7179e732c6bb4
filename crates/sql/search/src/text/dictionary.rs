//! From tokens to lexemes: lower case, stop words and stems.

use super::parser::Parser;
use super::token::{Kind, Token};
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::sync::OnceLock;
use unlatch_functions::value::as_str;
use unlatch_functions::{Call, Context};
use unlatch_types::search::{Configuration, LANGUAGES, MAX_LEXEME_BYTES};
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// A longer word is hardly of any language.
const MAX_STEMMED_BYTES: usize = 1000;
const TOKENS_BETWEEN_CHECKS: usize = 1024;

pub enum Dictionary {
    Simple,
    Snowball {
        language: usize,
        algorithm: Algorithm,
        stop_words: &'static FxHashSet<&'static [u8]>,
    },
}

/// A language's stemmer and stop words.
fn resources(language: &str) -> Option<(Algorithm, &'static str)> {
    macro_rules! languages {
        ($($name:literal $algorithm:ident)*; $($bare:literal $bare_algorithm:ident)*) => {
            match language {
                $($name => Some((Algorithm::$algorithm, include_str!(concat!("stop_words/", $name, ".txt")))),)*
                $($bare => Some((Algorithm::$bare_algorithm, "")),)*
                _ => None,
            }
        };
    }
    languages! {
        "danish" Danish "dutch" Dutch "english" English "finnish" Finnish "french" French
        "german" German "hungarian" Hungarian "italian" Italian "norwegian" Norwegian
        "portuguese" Portuguese "russian" Russian "spanish" Spanish "swedish" Swedish
        "turkish" Turkish;
        "arabic" Arabic "greek" Greek "romanian" Romanian "tamil" Tamil
    }
}

impl Dictionary {
    pub fn of(configuration: Configuration) -> Result<Self> {
        static STOP_WORDS: [OnceLock<FxHashSet<&[u8]>>; LANGUAGES.len()] =
            [const { OnceLock::new() }; _];
        let Configuration::Snowball(language) = configuration else { return Ok(Self::Simple) };
        let name = configuration.name();
        let (algorithm, listed) = resources(name)
            .ok_or_else(|| SqlError::unsupported(format_args!("the stemmer for {name}")))?;
        let stop_words = STOP_WORDS[language]
            .get_or_init(|| listed.split_whitespace().map(str::as_bytes).collect());
        Ok(Self::Snowball { language, algorithm, stop_words })
    }

    /// The configuration whose own dictionary it is.
    pub fn configuration(&self) -> Configuration {
        match *self {
            Self::Simple => Configuration::Simple,
            Self::Snowball { language, .. } => Configuration::Snowball(language),
        }
    }

    /// `None` for a stop word.
    pub fn lexeme<'t>(&self, word: &'t [u8]) -> Option<Cow<'t, [u8]>> {
        let has_capitals = word.iter().any(u8::is_ascii_uppercase);
        let lower =
            if has_capitals { Cow::Owned(word.to_ascii_lowercase()) } else { Cow::Borrowed(word) };
        match *self {
            _ if word.is_empty() => None,
            Self::Snowball { stop_words, .. } if stop_words.contains(&*lower) => None,
            Self::Snowball { algorithm, .. } if word.len() <= MAX_STEMMED_BYTES => {
                let stem = match (Stemmer::create(algorithm).stem(as_str(&lower)), &*lower) {
                    // PostgreSQL's Snowball is newer here: "added" is "add", and not "ad".
                    (stem, [b'a' | b'e' | b'o', one, other, _, ..])
                        if algorithm == Algorithm::English && stem.len() == 2 && one == other =>
                    {
                        lower[..3].to_vec()
                    }
                    (stem, _) if stem.as_bytes() == &*lower || stem.is_empty() => {
                        return Some(lower);
                    }
                    (stem, _) => stem.into_owned().into_bytes(),
                };
                Some(stem.into())
            }
            _ => Some(lower),
        }
    }
}

/// A configuration, ready for use.
pub struct Analyzer {
    ascii: Dictionary,
    letters: Dictionary,
}

impl Analyzer {
    pub fn new(configuration: Configuration) -> Result<Self> {
        let english = Configuration::named("english").filter(|_| configuration.name() == "russian");
        Ok(Self {
            ascii: Dictionary::of(english.unwrap_or(configuration))?,
            letters: Dictionary::of(configuration)?,
        })
    }

    pub fn with_oid(oid: i64) -> Result<Self> {
        Self::new(
            Configuration::with_oid(Oid(oid as u32))
                .ok_or_else(|| undefined("configuration", oid))?,
        )
    }

    pub fn current(call: &Call<'_, '_>) -> Result<Self> {
        Self::new(current_configuration(call)?)
    }

    pub fn dictionary(&self, kind: Kind) -> Option<&Dictionary> {
        match kind {
            Kind::AsciiWord | Kind::AsciiCompound | Kind::AsciiPart => Some(&self.ascii),
            Kind::Word | Kind::Compound | Kind::Part => Some(&self.letters),
            _ => kind.is_indexed().then_some(&Dictionary::Simple),
        }
    }

    /// Visits each token with its lexeme, if it has one. Those of an indexed kind take a place.
    pub fn analyze<'t>(
        &self,
        text: &'t [u8],
        context: &mut dyn Context,
        visit: &mut dyn FnMut(Token<'t>, Option<Cow<'t, [u8]>>) -> Result<()>,
    ) -> Result<()> {
        for (token, count) in Parser::new(text).zip(1usize..) {
            if token.text.len() > MAX_LEXEME_BYTES {
                context.notice(SqlError::notice(
                    SqlState::PROGRAM_LIMIT_EXCEEDED,
                    "word is too long to be indexed",
                ));
            } else {
                visit(token, self.dictionary(token.kind).and_then(|it| it.lexeme(token.text)))?;
            }
            if count.is_multiple_of(TOKENS_BETWEEN_CHECKS) {
                context.check_interrupts()?;
            }
        }
        Ok(())
    }
}

pub fn current_configuration(call: &Call<'_, '_>) -> Result<Configuration> {
    let name = call.context.setting("default_text_search_config").unwrap_or_default();
    Configuration::named(&name).ok_or_else(|| undefined("configuration", name))
}

pub fn undefined(kind: &str, name: impl std::fmt::Display) -> SqlError {
    SqlError::new(
        SqlState::UNDEFINED_OBJECT,
        format!("text search {kind} \"{name}\" does not exist"),
    )
}

/// Declares functions twice: with a configuration as their first argument, and with the default.
macro_rules! configured {
    ($($name:literal fn[$call:ident, $analyzer:ident]($($argument:ident: $ty:ty),*) -> $result:ty $body:block)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn[$call](configuration: Regconfig $(, $argument: $ty)*) -> $result {
                let $analyzer = &Analyzer::with_oid(configuration)?;
                $body
            }

            #[function($name)]
            Stable fn[$call]($($argument: $ty),*) -> $result {
                let $analyzer = &Analyzer::current($call)?;
                $body
            }
        )*}
    };
}

pub(crate) use configured;
