//! Index methods, and their operator classes.
//!
//! An ordered tree serves every method but GIN, and orders its keys as their type does. So a class
//! decides only which types an index takes, and whether strings are ordered by their bytes.

use IndexMethod::*;
use unlatch_types::{Category, Oid, Type};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum IndexMethod {
    #[default]
    Btree,
    Hash,
    Gist,
    Spgist,
    Brin,
    Gin,
}

#[derive(Debug, PartialEq, Eq)]
pub struct OperatorClass {
    pub oid: Oid,
    pub name: &'static str,
    /// The type that it is for.
    pub input: Oid,
    pub family: Oid,
    pub is_default: bool,
}

impl IndexMethod {
    pub const ALL: [Self; 6] = [Btree, Hash, Gist, Spgist, Brin, Gin];

    pub fn name(self) -> &'static str {
        ["btree", "hash", "gist", "spgist", "brin", "gin"][self as usize]
    }

    pub fn oid(self) -> Oid {
        Oid([403, 405, 783, 4000, 3580, 2742][self as usize])
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.name() == name)
    }

    pub fn classes(self) -> impl Iterator<Item = &'static OperatorClass> {
        let all = CLASSES.iter().chain(crate::extension_class::CLASSES);
        all.filter(move |(method, _)| *method == self).flat_map(|(_, all)| *all)
    }

    pub fn class_named(self, name: &str) -> Option<&'static OperatorClass> {
        self.classes().find(|class| class.name == name)
    }

    pub fn default_class(self, ty: Type) -> Option<&'static OperatorClass> {
        let mut defaults = self.classes().filter(|class| class.is_default);
        let exact = self.classes().find(|it| it.is_default && it.input == ty.base().oid());
        exact.or_else(|| defaults.find(|class| class.accepts(ty)))
    }
}

impl OperatorClass {
    pub fn accepts(&self, ty: Type) -> bool {
        let ty = ty.base();
        self.input == ty.oid()
            || match Type::from_oid(self.input) {
                Some(Type::AnyArray) => ty.element().is_some(),
                Some(Type::AnyEnum) => ty.category() == Category::Enum,
                Some(Type::AnyRange) => ty.subtype().is_some(),
                Some(Type::AnyMultirange) => ty.range().is_some(),
                Some(Type::Record) => ty.is_composite(),
                Some(Type::Text) if ty == Type::Citext => self.name.ends_with("_trgm_ops"),
                Some(Type::Text) => ty == Type::Varchar,
                Some(Type::Inet) => ty == Type::Cidr,
                Some(Type::Varbit) => ty == Type::Bit,
                Some(Type::Oid) => ty.names_object(),
                _ => false,
            }
    }

    /// Whether it ignores collations, as LIKE needs.
    pub fn is_bytewise(&self) -> bool {
        self.name.ends_with("_pattern_ops")
    }
}

const fn usual(oid: u32, name: &'static str, input: u32, family: u32) -> OperatorClass {
    OperatorClass { oid: Oid(oid), name, input: Oid(input), family: Oid(family), is_default: true }
}

const fn other(oid: u32, name: &'static str, input: u32, family: u32) -> OperatorClass {
    OperatorClass { is_default: false, ..usual(oid, name, input, family) }
}

#[rustfmt::skip]
const CLASSES: &[(IndexMethod, &[OperatorClass])] = &[
    (Btree, &[
        usual(10000, "array_ops", 2277, 397), usual(10002, "bit_ops", 1560, 423),
        usual(10003, "bool_ops", 16, 424), usual(10004, "bpchar_ops", 1042, 426),
        other(4219, "bpchar_pattern_ops", 1042, 2097), usual(10006, "bytea_ops", 17, 428),
        usual(10007, "char_ops", 18, 429), other(10009, "cidr_ops", 869, 1974),
        usual(3122, "date_ops", 1082, 434), usual(10069, "enum_ops", 3500, 3522),
        usual(10012, "float4_ops", 700, 1970), usual(3123, "float8_ops", 701, 1970),
        usual(10015, "inet_ops", 869, 1974), usual(1979, "int2_ops", 21, 1976),
        usual(1978, "int4_ops", 23, 1976), usual(3124, "int8_ops", 20, 1976),
        usual(10022, "interval_ops", 1186, 1982), usual(10088, "jsonb_ops", 3802, 4033),
        usual(10026, "macaddr8_ops", 774, 3371), usual(10024, "macaddr_ops", 829, 1984),
        usual(10080, "multirange_ops", 4537, 4199), usual(10028, "name_ops", 19, 1994),
        usual(3125, "numeric_ops", 1700, 1988), usual(1981, "oid_ops", 26, 1989),
        usual(10032, "oidvector_ops", 30, 1991), usual(10067, "pg_lsn_ops", 3220, 3253),
        usual(10076, "range_ops", 3831, 3901), usual(10034, "record_ops", 2249, 2994),
        usual(3126, "text_ops", 25, 1994), other(4217, "text_pattern_ops", 25, 2095),
        usual(10050, "tid_ops", 27, 2789), usual(10038, "time_ops", 1083, 1996),
        usual(3128, "timestamp_ops", 1114, 434), usual(3127, "timestamptz_ops", 1184, 434),
        usual(10041, "timetz_ops", 1266, 2000), usual(10074, "tsquery_ops", 3615, 3683),
        usual(10071, "tsvector_ops", 3614, 3626), usual(10065, "uuid_ops", 2950, 2968),
        usual(10043, "varbit_ops", 1562, 2002), other(10044, "varchar_ops", 25, 1994),
        other(4218, "varchar_pattern_ops", 25, 2095), usual(10053, "xid8_ops", 5069, 5067),
    ]),
    (Hash, &[
        usual(10059, "aclitem_ops", 1033, 2235), usual(10001, "array_ops", 2277, 627),
        usual(10048, "bool_ops", 16, 2222), usual(10005, "bpchar_ops", 1042, 427),
        other(10058, "bpchar_pattern_ops", 1042, 2231), usual(10049, "bytea_ops", 17, 2223),
        usual(10008, "char_ops", 18, 431), usual(10054, "cid_ops", 29, 2226),
        other(10010, "cidr_ops", 869, 1975), usual(10011, "date_ops", 1082, 435),
        usual(10070, "enum_ops", 3500, 3523), usual(10013, "float4_ops", 700, 1971),
        usual(10014, "float8_ops", 701, 1971), usual(10016, "inet_ops", 869, 1975),
        usual(10019, "int2_ops", 21, 1977), usual(10020, "int4_ops", 23, 1977),
        usual(10021, "int8_ops", 20, 1977), usual(10023, "interval_ops", 1186, 1983),
        usual(10089, "jsonb_ops", 3802, 4034), usual(10027, "macaddr8_ops", 774, 3372),
        usual(10025, "macaddr_ops", 829, 1985), usual(10081, "multirange_ops", 4537, 4225),
        usual(10029, "name_ops", 19, 1995), usual(10030, "numeric_ops", 1700, 1998),
        usual(10031, "oid_ops", 26, 1990), usual(10033, "oidvector_ops", 30, 1992),
        usual(10068, "pg_lsn_ops", 3220, 3254), usual(10077, "range_ops", 3831, 3903),
        usual(10035, "record_ops", 2249, 6194), usual(10037, "text_ops", 25, 1995),
        other(10056, "text_pattern_ops", 25, 2229), usual(10055, "tid_ops", 27, 2227),
        usual(10039, "time_ops", 1083, 1997), usual(10046, "timestamp_ops", 1114, 2040),
        usual(10040, "timestamptz_ops", 1184, 1999), usual(10042, "timetz_ops", 1266, 2001),
        usual(10066, "uuid_ops", 2950, 2969), other(10045, "varchar_ops", 25, 1995),
        other(10057, "varchar_pattern_ops", 25, 2229), usual(10052, "xid8_ops", 5069, 5032),
        usual(10051, "xid_ops", 28, 2225),
    ]),
    (Gist, &[
        other(10017, "inet_ops", 869, 3550), usual(10082, "multirange_ops", 4537, 6158),
        usual(10078, "range_ops", 3831, 3919), usual(10075, "tsquery_ops", 3615, 3702),
        usual(10072, "tsvector_ops", 3614, 3655),
    ]),
    (Spgist, &[
        usual(10018, "inet_ops", 869, 3794), usual(10079, "range_ops", 3831, 3474),
        usual(10086, "text_ops", 25, 4017),
    ]),
    (Brin, &[
        usual(10151, "bit_minmax_ops", 1560, 4079), other(10132, "bpchar_bloom_ops", 1042, 4586),
        usual(10131, "bpchar_minmax_ops", 1042, 4076), other(10093, "bytea_bloom_ops", 17, 4578),
        usual(10092, "bytea_minmax_ops", 17, 4064), other(10095, "char_bloom_ops", 18, 4577),
        usual(10094, "char_minmax_ops", 18, 4062), other(10138, "date_bloom_ops", 1082, 4576),
        other(10137, "date_minmax_multi_ops", 1082, 4605),
        usual(10136, "date_minmax_ops", 1082, 4059), other(10117, "float4_bloom_ops", 700, 4582),
        other(10116, "float4_minmax_multi_ops", 700, 4608),
        usual(10115, "float4_minmax_ops", 700, 4070), other(10120, "float8_bloom_ops", 701, 4582),
        other(10119, "float8_minmax_multi_ops", 701, 4608),
        usual(10118, "float8_minmax_ops", 701, 4070), other(10129, "inet_bloom_ops", 869, 4585),
        usual(10130, "inet_inclusion_ops", 869, 4102),
        other(10128, "inet_minmax_multi_ops", 869, 4611),
        other(10127, "inet_minmax_ops", 869, 4075), other(10103, "int2_bloom_ops", 21, 4572),
        other(10102, "int2_minmax_multi_ops", 21, 4602), usual(10101, "int2_minmax_ops", 21, 4054),
        other(10106, "int4_bloom_ops", 23, 4572), other(10105, "int4_minmax_multi_ops", 23, 4602),
        usual(10104, "int4_minmax_ops", 23, 4054), other(10100, "int8_bloom_ops", 20, 4572),
        other(10099, "int8_minmax_multi_ops", 20, 4602), usual(10098, "int8_minmax_ops", 20, 4054),
        other(10147, "interval_bloom_ops", 1186, 4588),
        other(10146, "interval_minmax_multi_ops", 1186, 4613),
        usual(10145, "interval_minmax_ops", 1186, 4078),
        other(10126, "macaddr8_bloom_ops", 774, 4584),
        other(10125, "macaddr8_minmax_multi_ops", 774, 4610),
        usual(10124, "macaddr8_minmax_ops", 774, 4109),
        other(10123, "macaddr_bloom_ops", 829, 4583),
        other(10122, "macaddr_minmax_multi_ops", 829, 4609),
        usual(10121, "macaddr_minmax_ops", 829, 4074), other(10097, "name_bloom_ops", 19, 4579),
        usual(10096, "name_minmax_ops", 19, 4065), other(10155, "numeric_bloom_ops", 1700, 4574),
        other(10154, "numeric_minmax_multi_ops", 1700, 4603),
        usual(10153, "numeric_minmax_ops", 1700, 4055), other(10111, "oid_bloom_ops", 26, 4580),
        other(10110, "oid_minmax_multi_ops", 26, 4606), usual(10109, "oid_minmax_ops", 26, 4068),
        other(10162, "pg_lsn_bloom_ops", 3220, 4590),
        other(10161, "pg_lsn_minmax_multi_ops", 3220, 4615),
        usual(10160, "pg_lsn_minmax_ops", 3220, 4082),
        usual(10159, "range_inclusion_ops", 3831, 4103), other(10108, "text_bloom_ops", 25, 4573),
        usual(10107, "text_minmax_ops", 25, 4056), other(10113, "tid_bloom_ops", 27, 4581),
        other(10114, "tid_minmax_multi_ops", 27, 4607), usual(10112, "tid_minmax_ops", 27, 4069),
        other(10135, "time_bloom_ops", 1083, 4587),
        other(10134, "time_minmax_multi_ops", 1083, 4612),
        usual(10133, "time_minmax_ops", 1083, 4077),
        other(10141, "timestamp_bloom_ops", 1114, 4576),
        other(10140, "timestamp_minmax_multi_ops", 1114, 4605),
        usual(10139, "timestamp_minmax_ops", 1114, 4059),
        other(10144, "timestamptz_bloom_ops", 1184, 4576),
        other(10143, "timestamptz_minmax_multi_ops", 1184, 4605),
        usual(10142, "timestamptz_minmax_ops", 1184, 4059),
        other(10150, "timetz_bloom_ops", 1266, 4575),
        other(10149, "timetz_minmax_multi_ops", 1266, 4604),
        usual(10148, "timetz_minmax_ops", 1266, 4058), other(10158, "uuid_bloom_ops", 2950, 4589),
        other(10157, "uuid_minmax_multi_ops", 2950, 4614),
        usual(10156, "uuid_minmax_ops", 2950, 4081), usual(10152, "varbit_minmax_ops", 1562, 4080),
    ]),
    (Gin, &[
        usual(10064, "array_ops", 2277, 2745), usual(10090, "jsonb_ops", 3802, 4036),
        other(10091, "jsonb_path_ops", 3802, 4037), usual(10073, "tsvector_ops", 3614, 3659),
    ]),
];
