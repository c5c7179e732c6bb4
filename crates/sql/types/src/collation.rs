//! Collations. The default orders strings by their bytes; the others that differ from it are ICU's.
//!
//! All are deterministic: strings that a collation does not tell apart are ordered by their bytes,
//! so only equal strings are equal.

use crate::{Casing, DefinedType, Kind, Oid, Type};
use icu_collator::options::CollatorOptions;
use icu_collator::{Collator, CollatorBorrowed};
use icu_locale_core::LanguageIdentifier;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

#[derive(Clone, Copy, Debug)]
pub struct Collation {
    name: &'static str,
    collator: Option<&'static CollatorBorrowed<'static>>,
}

/// The collations that order by bytes.
const BYTEWISE: [&str; 6] = ["default", "C", "POSIX", "ucs_basic", "pg_c_utf8", "pg_unicode_fast"];

static LOADED: LazyLock<Mutex<HashMap<&'static str, Collation>>> = LazyLock::new(Mutex::default);

impl Collation {
    pub const DEFAULT: Self = Self { name: BYTEWISE[0], collator: None };

    /// ICU's are `unicode`, and a language tag followed by `-x-icu`.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(name) = BYTEWISE.into_iter().find(|&known| known == name) {
            return Some(Self { name, collator: None });
        }
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = loaded.get(name) {
            return Some(known);
        }
        let tag = if name == "unicode" { "und" } else { name.strip_suffix("-x-icu")? };
        let language = tag.parse::<LanguageIdentifier>().ok().filter(|it| it.to_string() == tag)?;
        let collator = Collator::try_new((&language).into(), CollatorOptions::default()).ok()?;
        let name = &*name.to_owned().leak();
        Some(
            *loaded
                .entry(name)
                .or_insert(Self { name, collator: Some(Box::leak(collator.into())) }),
        )
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn casing(self) -> Casing {
        match self.name {
            "pg_c_utf8" => Casing::Simple,
            "pg_unicode_fast" => Casing::Full,
            _ if self.is_bytewise() => Casing::Ascii,
            name if name.starts_with("tr-") || name.starts_with("az-") => Casing::Turkic,
            _ => Casing::Linguistic,
        }
    }

    pub fn is_bytewise(self) -> bool {
        self.collator.is_none()
    }

    pub(crate) fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        let order = self.collator.map_or(Ordering::Equal, |it| it.compare_utf8(left, right));
        order.then_with(|| left.cmp(right))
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
