//! The operator classes of extensions. Each extension has a block of OIDs for its own.

use crate::IndexMethod::{self, *};
use crate::{Index, OperatorClass};
use unlatch_types::Extension::{self, *};
use unlatch_types::{Oid, Type};

const FIRST_OID: u32 = 15000;
const BLOCK: u32 = 50;

/// The extension in whose block an OID is.
pub fn extension_of_class(oid: Oid) -> Option<Extension> {
    Extension::ALL.get((oid.0.checked_sub(FIRST_OID)? / BLOCK) as usize).copied()
}

impl OperatorClass {
    /// The extension without which a database lacks it.
    pub fn extension(&self) -> Option<Extension> {
        extension_of_class(self.oid)
    }
}

impl Index {
    /// Those whose operator classes it uses.
    pub(crate) fn extensions(&self) -> impl Iterator<Item = Extension> {
        self.columns.iter().filter_map(|column| {
            column
                .class
                .or_else(|| self.method.default_class(Type::from_oid(column.ty)?))?
                .extension()
        })
    }

    /// Whether it has an entry for each term of a row's values, and not one for the row.
    #[inline]
    pub fn is_inverted(&self) -> bool {
        self.method != Btree && self.has_terms()
    }

    #[cold]
    fn has_terms(&self) -> bool {
        let has_terms = |column: &crate::IndexColumn| {
            matches!(Type::from_oid(column.ty), Some(Type::TsVector | Type::Hstore))
                || column.class.is_some_and(|class| class.extension() == Some(Trigrams))
        };
        self.method == Gin
            || (self.method == Gist
                && self.kind == crate::IndexKind::Plain
                && self.columns.iter().any(has_terms))
    }
}

const fn class(
    of: Extension,
    number: u32,
    name: &'static str,
    input: u32,
    is_default: bool,
) -> OperatorClass {
    let oid = Oid(FIRST_OID + BLOCK * of as u32 + number);
    OperatorClass { oid, name, input: Oid(input), family: oid, is_default }
}

#[rustfmt::skip]
pub(crate) const CLASSES: &[(IndexMethod, &[OperatorClass])] = &[
    (Btree, &[
        class(Citext, 0, "citext_ops", 16385, true),
        class(Citext, 1, "citext_pattern_ops", 16385, false),
        class(Hstore, 0, "btree_hstore_ops", 16388, true),
    ]),
    (Gin, &[
        class(BtreeGin, 0, "bit_ops", 1560, true), class(BtreeGin, 1, "bool_ops", 16, true),
        class(BtreeGin, 2, "bpchar_ops", 1042, true), class(BtreeGin, 3, "bytea_ops", 17, true),
        class(BtreeGin, 4, "char_ops", 18, true), class(BtreeGin, 5, "cidr_ops", 650, true),
        class(BtreeGin, 6, "date_ops", 1082, true), class(BtreeGin, 7, "enum_ops", 3500, true),
        class(BtreeGin, 8, "float4_ops", 700, true), class(BtreeGin, 9, "float8_ops", 701, true),
        class(BtreeGin, 10, "inet_ops", 869, true), class(BtreeGin, 11, "int2_ops", 21, true),
        class(BtreeGin, 12, "int4_ops", 23, true), class(BtreeGin, 13, "int8_ops", 20, true),
        class(BtreeGin, 14, "interval_ops", 1186, true),
        class(BtreeGin, 15, "macaddr8_ops", 774, true),
        class(BtreeGin, 16, "macaddr_ops", 829, true), class(BtreeGin, 17, "money_ops", 790, true),
        class(BtreeGin, 18, "name_ops", 19, true), class(BtreeGin, 19, "numeric_ops", 1700, true),
        class(BtreeGin, 20, "oid_ops", 26, true), class(BtreeGin, 21, "text_ops", 25, true),
        class(BtreeGin, 22, "time_ops", 1083, true),
        class(BtreeGin, 23, "timestamp_ops", 1114, true),
        class(BtreeGin, 24, "timestamptz_ops", 1184, true),
        class(BtreeGin, 25, "timetz_ops", 1266, true), class(BtreeGin, 26, "uuid_ops", 2950, true),
        class(BtreeGin, 27, "varbit_ops", 1562, true),
        class(BtreeGin, 28, "varchar_ops", 1043, true),
        class(Hstore, 1, "gin_hstore_ops", 16388, true),
        class(Trigrams, 0, "gin_trgm_ops", 25, false),
    ]),
    (Gist, &[
        class(BtreeGist, 0, "gist_bit_ops", 1560, true),
        class(BtreeGist, 1, "gist_bool_ops", 16, true),
        class(BtreeGist, 2, "gist_bpchar_ops", 1042, true),
        class(BtreeGist, 3, "gist_bytea_ops", 17, true),
        class(BtreeGist, 4, "gist_cash_ops", 790, true),
        class(BtreeGist, 5, "gist_cidr_ops", 650, true),
        class(BtreeGist, 6, "gist_date_ops", 1082, true),
        class(BtreeGist, 7, "gist_enum_ops", 3500, true),
        class(BtreeGist, 8, "gist_float4_ops", 700, true),
        class(BtreeGist, 9, "gist_float8_ops", 701, true),
        class(BtreeGist, 10, "gist_inet_ops", 869, true),
        class(BtreeGist, 11, "gist_int2_ops", 21, true),
        class(BtreeGist, 12, "gist_int4_ops", 23, true),
        class(BtreeGist, 13, "gist_int8_ops", 20, true),
        class(BtreeGist, 14, "gist_interval_ops", 1186, true),
        class(BtreeGist, 15, "gist_macaddr8_ops", 774, true),
        class(BtreeGist, 16, "gist_macaddr_ops", 829, true),
        class(BtreeGist, 17, "gist_numeric_ops", 1700, true),
        class(BtreeGist, 18, "gist_oid_ops", 26, true),
        class(BtreeGist, 19, "gist_text_ops", 25, true),
        class(BtreeGist, 20, "gist_time_ops", 1083, true),
        class(BtreeGist, 21, "gist_timestamp_ops", 1114, true),
        class(BtreeGist, 22, "gist_timestamptz_ops", 1184, true),
        class(BtreeGist, 23, "gist_timetz_ops", 1266, true),
        class(BtreeGist, 24, "gist_uuid_ops", 2950, true),
        class(BtreeGist, 25, "gist_vbit_ops", 1562, true),
        class(Hstore, 2, "gist_hstore_ops", 16388, true),
        class(Trigrams, 1, "gist_trgm_ops", 25, false),
    ]),
    (Hash, &[
        class(Citext, 2, "citext_ops", 16385, true),
        class(Hstore, 3, "hash_hstore_ops", 16388, true),
    ]),
];
