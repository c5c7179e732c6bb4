//! The extensions that are built in.
//!
//! Each has the same OID in every database, from a block at the start of the users' range. So
//! clients and `pg_dump` take it for a user's object, and its type and that type's array have the
//! next two OIDs, as a table's row type has.

use crate::{Oid, Type};

macro_rules! extensions {
    ($($variant:ident $name:literal $version:literal $comment:literal;)*) => {
        /// The order decides their OIDs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Extension { $($variant),* }

        impl Extension {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn version(self) -> &'static str {
                [$($version),*][self as usize]
            }

            pub fn comment(self) -> &'static str {
                [$($comment),*][self as usize]
            }
        }
    };
}

extensions! {
    Citext "citext" "1.8" "data type for case-insensitive character strings";
    Hstore "hstore" "1.8" "data type for storing sets of (key, value) pairs";
    BtreeGin "btree_gin" "1.3" "support for indexing common datatypes in GIN";
    BtreeGist "btree_gist" "1.8" "support for indexing common datatypes in GiST";
    FuzzyMatch "fuzzystrmatch" "1.2" "determine similarities and distance between strings";
    Prewarm "pg_prewarm" "1.2" "prewarm relation data";
    Trigrams "pg_trgm" "1.6" "text similarity measurement and index searching based on trigrams";
    Crypto "pgcrypto" "1.4" "cryptographic functions";
    Unaccent "unaccent" "1.1" "text search dictionary that removes accents";
    Uuid "uuid-ossp" "1.1" "generate universally unique identifiers (UUIDs)";
    Statements "pg_stat_statements" "1.12" "track planning and execution statistics of all SQL statements executed";
    Plpgsql "plpgsql" "1.0" "PL/pgSQL procedural language";
}

impl Extension {
    /// The first OID that is free for other objects.
    pub const END_OF_OIDS: Oid = Oid(Oid::FIRST_USER.0 + 3 * 64);

    /// From here on, each extension has a block of OIDs under which the privileges on its
    /// functions are kept. Like those of other objects, they are three apart.
    pub const FUNCTION_OIDS: Oid = Oid(Oid::FIRST_USER.0 + 3 * 1_360_000_000);
    const FUNCTION_SLOTS: u32 = 1 << 20;

    /// It is stored, so it follows from the signature alone.
    pub fn function_oid(self, name: &str, arguments: &[Type]) -> Oid {
        let words = name.bytes().map(u32::from).chain(arguments.iter().map(|it| it.oid().0));
        let hash = words.fold(0x811c_9dc5, |hash, word| (hash ^ word).wrapping_mul(0x0100_0193));
        Oid(self.function_oids().start.0 + 3 * (hash % Self::FUNCTION_SLOTS))
    }

    pub fn function_oids(self) -> std::ops::Range<Oid> {
        let start = Self::FUNCTION_OIDS.0 + 3 * Self::FUNCTION_SLOTS * self as u32;
        Oid(start)..Oid(start + 3 * Self::FUNCTION_SLOTS)
    }

    pub fn of_function(oid: Oid) -> Option<Self> {
        let block = oid.0.checked_sub(Self::FUNCTION_OIDS.0)? / (3 * Self::FUNCTION_SLOTS);
        Self::ALL.get(block as usize).copied()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name() == name)
    }

    pub fn with_oid(oid: Oid) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.oid() == oid)
    }

    pub const fn oid(self) -> Oid {
        match self {
            // Every database has it, so a dump leaves it out.
            Self::Plpgsql => Oid(13678),
            _ => Oid(Oid::FIRST_USER.0 + 3 * self as u32),
        }
    }

    /// Whether others than superusers may switch it on.
    pub fn is_trusted(self) -> bool {
        !matches!(self, Self::Prewarm | Self::Statements)
    }

    /// The type that it adds.
    pub fn ty(self) -> Option<Type> {
        Type::from_oid(Oid(self.oid().0 + 1))
    }
}

impl Type {
    /// The extension without which a database lacks this type, or the elements of this array.
    pub fn extension(self) -> Option<Extension> {
        match self {
            Self::Citext => Some(Extension::Citext),
            Self::Hstore => Some(Extension::Hstore),
            Self::Array(element) => element.get().extension(),
            _ => None,
        }
    }
}
