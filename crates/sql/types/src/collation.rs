//! Collations. The default orders strings by their bytes; the others that differ from it are ICU's.
//!
//! Strings that a collation does not tell apart are ordered by their bytes, so only equal strings
//! are equal, unless it was created as nondeterministic.

use crate::{Casing, DefinedType, Directory, Kind, Names, Oid, Type};
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_collator::{Collator, CollatorBorrowed};
use icu_locale_core::{LanguageIdentifier, Locale};
use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

#[derive(Clone, Copy, Debug)]
pub struct Collation {
    name: &'static str,
    collator: Option<&'static CollatorBorrowed<'static>>,
    /// Of one that CREATE COLLATION made.
    oid: Option<Oid>,
    is_deterministic: bool,
}

/// The collations that order by bytes.
const BYTEWISE: [&str; 6] = ["default", "C", "POSIX", "ucs_basic", "pg_c_utf8", "pg_unicode_fast"];

const NONDETERMINISTIC: &str = ", nondeterministic";

static LOADED: LazyLock<Mutex<HashMap<&'static str, Collation>>> = LazyLock::new(Mutex::default);

impl Collation {
    pub const DEFAULT: Self =
        Self { name: BYTEWISE[0], collator: None, oid: None, is_deterministic: true };

    /// ICU's are `unicode`, and a language tag followed by `-x-icu`.
    pub fn built_in(name: &str) -> Option<Self> {
        if let Some(name) = BYTEWISE.into_iter().find(|&known| known == name) {
            return Some(Self { name, ..Self::DEFAULT });
        }
        let tag = if name == "unicode" { "und" } else { name.strip_suffix("-x-icu")? };
        tag.parse::<LanguageIdentifier>().ok().filter(|it| it.to_string() == tag)?;
        Self::DEFAULT.load(name, Some(tag))
    }

    /// One of the catalog's. `locale` is ICU's, or the name of one that orders by bytes.
    pub fn defined(oid: Oid, locale: &str, is_deterministic: bool) -> Option<Self> {
        let suffix = if is_deterministic { "" } else { NONDETERMINISTIC };
        let new = Self { oid: Some(oid), is_deterministic, ..Self::DEFAULT };
        new.load(
            &format!("{locale} #{oid}{suffix}"),
            Some(locale).filter(|it| !BYTEWISE.contains(it)),
        )
    }

    /// Reads what [`name`](Self::name) gives.
    pub fn named(name: &str) -> Option<Self> {
        let Some((locale, rest)) = name.split_once(" #") else { return Self::built_in(name) };
        let oid = Oid(rest.trim_end_matches(NONDETERMINISTIC).parse().ok()?);
        Self::defined(oid, locale, !rest.ends_with(NONDETERMINISTIC))
    }

    fn load(self, name: &str, locale: Option<&str>) -> Option<Self> {
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = loaded.get(name) {
            return Some(known);
        }
        let collator = match locale {
            Some(locale) => Some(&*Box::leak(collator(locale)?.into())),
            None => None,
        };
        let name = &*name.to_owned().leak();
        Some(*loaded.entry(name).or_insert(Self { name, collator, ..self }))
    }

    /// A built-in one's name. For any other it is its definition, which no RENAME changes.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn oid(self) -> Option<Oid> {
        self.oid
    }

    pub fn is_deterministic(self) -> bool {
        self.is_deterministic
    }

    /// What SQL calls it, quoted.
    pub fn sql_name(self, names: &dyn Names) -> String {
        let defined = self.oid.and_then(|oid| Directory::COLLATIONS.name(names, oid, false));
        defined.unwrap_or_else(|| names.quote(self.name))
    }

    pub fn casing(self) -> Casing {
        match self.name {
            name if name.starts_with("pg_c_utf8") => Casing::Simple,
            name if name.starts_with("pg_unicode_fast") => Casing::Full,
            _ if self.is_bytewise() => Casing::Ascii,
            name if matches!(name.get(..3), Some("tr-" | "tr " | "az-" | "az ")) => Casing::Turkic,
            _ => Casing::Linguistic,
        }
    }

    pub fn is_bytewise(self) -> bool {
        self.collator.is_none()
    }

    pub(crate) fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        let order = self.collator.map_or(Ordering::Equal, |it| it.compare_utf8(left, right));
        if self.is_deterministic { order.then_with(|| left.cmp(right)) } else { order }
    }

    /// Bytes that are ordered as the collator orders the text. Different texts may share them.
    pub(crate) fn sort_key(self, text: &[u8]) -> Vec<u8> {
        let mut key = Vec::new();
        if let Some(collator) = self.collator {
            let Ok(()) = collator.write_sort_key_utf8_to(text, &mut key);
        }
        key
    }
}

/// `None` for a malformed locale, or one with a keyword that would not be followed.
fn collator(locale: &str) -> Option<CollatorBorrowed<'static>> {
    let (locale, mut options) = (locale.parse::<Locale>().ok()?, CollatorOptions::default());
    for (key, value) in locale.extensions.unicode.keywords.iter() {
        match (key.as_str(), value.to_string().as_str()) {
            ("ks", "level1") => options.strength = Some(Strength::Primary),
            ("ks", "level2") => options.strength = Some(Strength::Secondary),
            ("ks", "level3") => options.strength = Some(Strength::Tertiary),
            ("ks", "level4") => options.strength = Some(Strength::Quaternary),
            ("ks", "identic") => options.strength = Some(Strength::Identical),
            ("ka", "shifted") => options.alternate_handling = Some(AlternateHandling::Shifted),
            ("kc", "" | "true") => options.case_level = Some(CaseLevel::On),
            // The collator reads the first three itself, and always normalises.
            ("co" | "kf" | "kn" | "kk", _) | ("ka", "noignore") | ("kc", "false") => {}
            _ => return None,
        }
    }
    Collator::try_new((&locale).into(), options).ok()
}

impl PartialEq for Collation {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Collation {}

impl Hash for Collation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Type {
    /// False if its collation can hold different strings to be equal.
    pub fn is_deterministic(self) -> bool {
        self.collation().is_none_or(|(collation, _)| collation.is_deterministic)
    }

    pub fn is_collatable(self) -> bool {
        let ty = self.element().unwrap_or(self).base();
        matches!(ty, Self::Text | Self::Varchar | Self::Bpchar | Self::Name)
    }

    /// The collation, unless it is the implicit default, and whether it is explicit.
    #[inline]
    pub fn collation(self) -> Option<(Collation, bool)> {
        match self {
            Self::Array(element) => element.get().collation(),
            _ => match *self.kind()? {
                Kind::Collated { collation, explicit, .. } => Some((collation, explicit)),
                Kind::Domain(ref domain) => domain.base.collation(),
                _ => None,
            },
        }
    }

    /// Gives a collation to a collatable type, or to an array's elements.
    pub fn collated(self, collation: Collation, explicit: bool) -> Type {
        if let Self::Array(element) = self {
            return element.get().collated(collation, explicit).array_or_self();
        }
        let base = self.uncollated();
        if collation == Collation::DEFAULT && !explicit && base.collation().is_none() {
            return base;
        }
        let kind = Kind::Collated { base, collation, explicit };
        DefinedType { oid: base.oid(), schema: Oid::INVALID, name: base.name().into(), kind }
            .intern()
    }

    /// The type as it is named. A domain keeps the collation of its definition.
    #[inline]
    pub fn uncollated(self) -> Type {
        match (self, self.kind()) {
            (Self::Array(element), _) => element.get().uncollated().array_or_self(),
            (_, Some(&Kind::Collated { base, .. })) => base,
            _ => self,
        }
    }
}
