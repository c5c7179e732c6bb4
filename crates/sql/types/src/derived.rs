//! What arrays and defined types do differently from the built-in types in the table.

use crate::codec::{Arrayed, Based, Codec, Composite, Enumerated, Multiranged, Ranged, unpadded};
use crate::key::{self, SortOrder};
use crate::{
    Array, Category, Collation, Datum, Kind, Oid, Range, Record, Result, SqlError, SqlState, Type,
    Typmod,
};
use std::cmp::Ordering;

/// The OID of each of PostgreSQL's built-in types, and that of its array type.
#[rustfmt::skip]
const ARRAY_OIDS: &[(u32, u32)] = &[
    (16, 1000), (17, 1001), (18, 1002), (19, 1003), (20, 1016), (21, 1005), (22, 1006), (23, 1007),
    (24, 1008), (25, 1009), (26, 1028), (27, 1010), (28, 1011), (29, 1012), (30, 1013), (114, 199),
    (650, 651), (700, 1021), (701, 1022), (774, 775), (829, 1040), (869, 1041), (1033, 1034),
    (1042, 1014), (1043, 1015), (1082, 1182), (1083, 1183), (1114, 1115), (1184, 1185),
    (1186, 1187), (1266, 1270), (1560, 1561), (1562, 1563), (1700, 1231), (1790, 2201),
    (2202, 2207), (2203, 2208), (2204, 2209), (2205, 2210), (2206, 2211), (2249, 2287),
    (2275, 1263), (2950, 2951), (2970, 2949), (3220, 3221), (3614, 3643), (3615, 3645),
    (3734, 3735), (3769, 3770), (3802, 3807), (3904, 3905), (3906, 3907), (3908, 3909),
    (3910, 3911), (3912, 3913), (3926, 3927), (4072, 4073), (4089, 4090), (4096, 4097),
    (4191, 4192), (4451, 6150), (4532, 6151), (4533, 6152), (4534, 6153), (4535, 6155),
    (4536, 6157), (5038, 5039), (5069, 271), (16385, 16386), (16388, 16389), (13342, 13341), (13345, 13344), (13347, 13346),
    (13353, 13352), (13355, 13354),
];

/// The built-in types that are not in the table.
pub(crate) fn built_in_with_oid(oid: Oid) -> Option<Type> {
    let Some(&(element, _)) = ARRAY_OIDS.iter().find(|&&(_, array)| array == oid.0) else {
        return crate::standard_domains::with_oid(oid);
    };
    Type::from_oid(Oid(element)).map(Type::array_or_self)
}

fn array_oid(element: Oid) -> Option<Oid> {
    if element >= Oid::FIRST_USER {
        return Some(Oid(element.0 + 1));
    }
    let position = ARRAY_OIDS.binary_search_by_key(&element.0, |&(oid, _)| oid).ok()?;
    Some(Oid(ARRAY_OIDS[position].1))
}

pub(crate) enum DerivedCodec {
    Array(Arrayed),
    Based(Based),
    Composite(Composite),
    Enum(Enumerated),
    Range(Ranged),
    Multirange(Multiranged),
}

impl DerivedCodec {
    pub fn get(&self) -> &dyn Codec {
        match self {
            Self::Array(codec) => codec,
            Self::Based(codec) => codec,
            Self::Composite(codec) => codec,
            Self::Enum(codec) => codec,
            Self::Range(codec) => codec,
            Self::Multirange(codec) => codec,
        }
    }
}

impl Type {
    /// The type of the arrays whose elements are of this one, or 42704.
    pub fn array(self) -> Result<Type> {
        if matches!(self, Self::Array(_)) || array_oid(self.oid()).is_none() {
            let message = format!("could not find array type for data type {self}");
            return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
        }
        Ok(self.array_or_self())
    }

    /// Whether no column can have it.
    pub fn is_pseudo(self) -> bool {
        matches!(self.element().unwrap_or(self).category(), Category::Pseudo | Category::Unknown)
    }

    /// Whether its values are [`Record`]s.
    pub fn is_composite(self) -> bool {
        self == Self::Record || self.fields().is_some()
    }

    /// The type and the modifier that describe a column of a result to a client.
    #[inline]
    pub fn described(self, typmod: Typmod) -> (Type, Typmod) {
        match self {
            Self::Defined(_) => self.base_with_typmod(typmod),
            _ if self.element().unwrap_or(self) == Self::Record => (self, Typmod::NONE),
            _ => (self, typmod),
        }
    }

    /// Like [`compare`](Self::compare), with NULL equal to itself and above all else.
    #[inline]
    pub fn compare_nulls_last(self, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        match (left.is_null(), right.is_null()) {
            (false, false) => self.compare(left, right),
            (left, right) => left.cmp(&right),
        }
    }

    /// The collation, if it orders strings otherwise than by their bytes.
    pub fn ordering_collation(self) -> Option<Collation> {
        self.collation().map(|(collation, _)| collation).filter(|each| !each.is_bytewise())
    }

    #[inline(never)]
    pub(crate) fn derived_oid(self) -> Oid {
        let oid = match self {
            Self::Array(element) => array_oid(element.get().oid()),
            _ => self.defined().map(|definition| definition.oid),
        };
        oid.unwrap_or(Oid::INVALID)
    }

    #[inline(never)]
    pub(crate) fn derived_codec(self) -> DerivedCodec {
        match (self, self.kind()) {
            (Self::Array(element), _) => DerivedCodec::Array(Arrayed(self, element.get())),
            (_, Some(Kind::Enum(labels))) => DerivedCodec::Enum(Enumerated(self, labels)),
            (_, Some(Kind::Range(_))) => DerivedCodec::Range(Ranged(self)),
            (_, Some(&Kind::Multirange(range))) => DerivedCodec::Multirange(Multiranged(range)),
            (_, Some(Kind::Domain(_) | Kind::Collated { .. })) => {
                let (base, typmod) = self.base_with_typmod(Typmod::NONE);
                DerivedCodec::Based(Based(base, typmod))
            }
            _ => DerivedCodec::Composite(Composite(self)),
        }
    }

    /// The part of a string that its collation orders.
    fn collated_text(self, value: Datum<'_>) -> &[u8] {
        if self.base() == Self::Bpchar { unpadded(value.as_bytes()) } else { value.as_bytes() }
    }

    #[inline(never)]
    pub(crate) fn compare_derived(self, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        match self.arrangement() {
            Arrangement::As(base) => base.compare(left, right),
            Arrangement::Array => Array::read(self, left).compare(Array::read(self, right)),
            Arrangement::Record => Record::read(self, left).compare(Record::read(self, right)),
            Arrangement::Range => Range::read(self, left).compare(Range::read(self, right)),
            Arrangement::Collated(collation) => {
                collation.compare(self.collated_text(left), self.collated_text(right))
            }
        }
    }

    /// The ascending key of a value that is not NULL.
    #[inline(never)]
    pub(crate) fn encode_derived_key(self, value: Datum<'_>, out: &mut Vec<u8>) {
        let arrangement = self.arrangement();
        out.extend((!matches!(arrangement, Arrangement::As(_))).then_some(key::MIDDLE));
        match arrangement {
            Arrangement::As(base) => key::encode(base, value, SortOrder::ASCENDING, out),
            Arrangement::Array => Array::read(self, value).encode_key(out),
            Arrangement::Record => Record::read(self, value).encode_key(out),
            Arrangement::Range => Range::read(self, value).encode_key(out),
            Arrangement::Collated(collation) => {
                key::encode_bytes(&collation.sort_key(self.collated_text(value)), out);
                if collation.is_deterministic() {
                    key::encode_bytes(self.collated_text(value), out);
                }
            }
        }
    }

    fn arrangement(self) -> Arrangement {
        let base = self.base();
        match (base, base.kind()) {
            (Self::Array(_) | Self::Int2Vector | Self::OidVector, _) => Arrangement::Array,
            (_, Some(Kind::Enum(_))) => Arrangement::As(Self::Bytea),
            _ if base.is_composite() => Arrangement::Record,
            _ if let Some(range) = base.range() => Arrangement::As(range.array_or_self()),
            _ if base == self => Arrangement::Range,
            _ => self.ordering_collation().map_or(Arrangement::As(base), Arrangement::Collated),
        }
    }
}

/// How the values of a type are ordered.
enum Arrangement {
    As(Type),
    Array,
    Record,
    Range,
    Collated(Collation),
}
