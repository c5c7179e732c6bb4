//! Collations. The default orders strings by their bytes.

use crate::{DefinedType, Kind, Oid, Type};
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Collation {
    name: &'static str,
}

/// The collations that order by bytes, besides `default`.
const BYTEWISE: [&str; 5] = ["C", "POSIX", "ucs_basic", "pg_c_utf8", "pg_unicode_fast"];

impl Collation {
    pub const DEFAULT: Self = Self { name: "default" };

    pub fn named(name: &str) -> Option<Self> {
        let mut names = BYTEWISE.into_iter().chain([Self::DEFAULT.name]);
        names.find(|&known| known == name).map(|name| Self { name })
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn is_bytewise(self) -> bool {
        true
    }

    pub(crate) fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        left.cmp(right)
    }

    /// Bytes that are ordered as the collation orders the text. Different texts may share them.
    pub(crate) fn sort_key(self, text: &[u8]) -> Vec<u8> {
        text.to_vec()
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
