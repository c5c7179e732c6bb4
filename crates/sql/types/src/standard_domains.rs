//! The domains of `information_schema`, which are built in.

use crate::{DefinedType, Domain, Kind, Oid, Type, Typmod};
use std::sync::LazyLock;

pub const INFORMATION_SCHEMA: Oid = Oid(13328);

/// Each one's array type has the OID before its own.
const DEFINITIONS: [(u32, &str, Type, i32); 5] = [
    (13342, "cardinal_number", Type::Int4, -1),
    (13345, "character_data", Type::Varchar, -1),
    (13347, "sql_identifier", Type::Name, -1),
    (13353, "time_stamp", Type::TimestampTz, 2),
    (13355, "yes_or_no", Type::Varchar, 7),
];

pub static STANDARD_DOMAINS: LazyLock<[Type; 5]> = LazyLock::new(|| {
    DEFINITIONS.map(|(oid, name, base, typmod)| {
        let kind = Kind::Domain(Domain { base, typmod: Typmod(typmod) });
        DefinedType { oid: Oid(oid), schema: INFORMATION_SCHEMA, name: name.into(), kind }.intern()
    })
});

pub(crate) fn with_oid(oid: Oid) -> Option<Type> {
    DEFINITIONS.iter().position(|it| it.0 == oid.0).map(|at| STANDARD_DOMAINS[at])
}
