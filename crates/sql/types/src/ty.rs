//! Types, and the table of the built-in ones.

use crate::codec::{self, Codec};
use crate::datetime::Interval;
use crate::defined::Handle;
use crate::json::Jsonb;
use crate::{Bump, Datum, Environment, Kind, Result, Typmod, numeric};
use std::cmp::Ordering;
use std::fmt;

/// The id of a catalog object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub u32);

impl Oid {
    pub const INVALID: Self = Self(0);
    /// The role that a new data directory has.
    pub const SUPERUSER: Self = Self(10);
    /// Lower ids belong to built-in objects.
    pub const FIRST_USER: Self = Self(16384);
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Oid> for Datum<'_> {
    fn from(oid: Oid) -> Self {
        Datum::Int(oid.0.into())
    }
}

/// What overload resolution groups types by. The discriminant is `pg_type.typcategory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Category {
    Array = b'A',
    Boolean = b'B',
    Composite = b'C',
    DateTime = b'D',
    Enum = b'E',
    Network = b'I',
    Numeric = b'N',
    Pseudo = b'P',
    Range = b'R',
    String = b'S',
    Timespan = b'T',
    User = b'U',
    Bits = b'V',
    Unknown = b'X',
    Internal = b'Z',
}

/// How a row holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Bool,
    U8,
    I16,
    I32,
    U32,
    I64,
    F32,
    F64,
    Variable,
}

/// How values are ordered, and so how keys hold them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Bool,
    Signed,
    Unsigned,
    Float,
    Decimal,
    /// By [`Interval::span`].
    Span,
    /// See `json/order.rs`.
    Document,
    /// Byte by byte, which for strings is the C collation.
    Bytewise,
    /// Likewise, ignoring trailing blanks.
    Padded,
    /// Likewise, in lower case.
    Caseless,
    /// By the codec's `sort_key`.
    Keyed,
    /// By the parts of the value, or by the type's definition: see `derived.rs`.
    Derived,
}

struct Definition {
    oid: Oid,
    name: &'static str,
    array_name: &'static str,
    sql_name: &'static str,
    length: i16,
    category: Category,
    storage: Storage,
    order: Order,
    codec: &'static dyn Codec,
}

macro_rules! types {
    ($($(#[$doc:meta])* $variant:ident = $oid:literal $name:literal $sql_name:literal
        $length:literal $category:ident $storage:ident $order:ident $codec:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Type {
            $($(#[$doc])* $variant,)*
            /// Made by [`Type::array`], and taken apart by [`Type::element`].
            Array(Element),
            /// An enum, a domain, a composite or a range of the catalog: see [`Type::kind`].
            Defined(Handle),
        }

        enum Line {
            $($variant,)*
            Array,
            Defined,
        }

        impl Type {
            /// The built-in types, without their arrays.
            pub const ALL: &[Type] = &[$(Type::$variant,)*];

            /// A built-in type, or an array of one.
            #[inline]
            pub fn from_oid(oid: Oid) -> Option<Type> {
                match oid.0 {
                    $($oid => Some(Type::$variant),)*
                    _ => crate::derived::built_in_with_oid(oid),
                }
            }

            /// Its place in [`DEFINITIONS`].
            #[inline(always)]
            const fn line(self) -> usize {
                (match self {
                    $(Type::$variant => Line::$variant,)*
                    Type::Array(_) => Line::Array,
                    Type::Defined(_) => Line::Defined,
                }) as usize
            }
        }

        const DEFINITIONS: &[Definition] = &[$(Definition {
            oid: Oid($oid),
            name: $name,
            array_name: concat!("_", $name),
            sql_name: $sql_name,
            length: $length,
            category: Category::$category,
            storage: Storage::$storage,
            order: Order::$order,
            codec: &codec::$codec,
        },)* DERIVED, DERIVED];
    };
}

/// What arrays and defined types have in common.
const DERIVED: Definition = Definition {
    oid: Oid::INVALID,
    name: "",
    array_name: "",
    sql_name: "",
    length: -1,
    category: Category::Array,
    storage: Storage::Variable,
    order: Order::Derived,
    codec: &codec::Pseudo,
};

/// A type that is not an array: its line in the table, or its handle counted from the table's end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Element(u32);

impl Element {
    #[inline]
    pub const fn get(self) -> Type {
        match self.0.checked_sub(Type::ALL.len() as u32) {
            Some(handle) => Type::Defined(Handle(handle)),
            None => Type::ALL[self.0 as usize],
        }
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.get(), f)
    }
}

types! {
    // variant    OID  typname       name in messages              typlen category storage  order    codec
    Bool        = 16   "bool"        "boolean"                     1  Boolean  Bool     Bool     Boolean;
    Bytea       = 17   "bytea"       "bytea"                       -1 User     Variable Bytewise Bytea;
    /// The one-byte `"char"` of the system catalogs.
    Char        = 18   "char"        "\"char\""                    1  Internal U8       Signed   SingleByte;
    Name        = 19   "name"        "name"                        64 String   Variable Bytewise Name;
    Int8        = 20   "int8"        "bigint"                      8  Numeric  I64      Signed   Int8;
    Int2        = 21   "int2"        "smallint"                    2  Numeric  I16      Signed   Int2;
    Int4        = 23   "int4"        "integer"                     4  Numeric  I32      Signed   Int4;
    Text        = 25   "text"        "text"                        -1 String   Variable Bytewise Text;
    Oid         = 26   "oid"         "oid"                         4  Numeric  U32      Signed   ObjectId;
    Tid         = 27   "tid"         "tid"                         6  User     I64      Signed   TupleId;
    Json        = 114  "json"        "json"                        -1 User     Variable Bytewise TextualJson;
    Xid         = 28   "xid"         "xid"                         4  User     U32      Signed   ObjectId;
    Float4      = 700  "float4"      "real"                        4  Numeric  F32      Float    Float4;
    Float8      = 701  "float8"      "double precision"            8  Numeric  F64      Float    Float8;
    /// A string literal or a parameter whose type is not yet decided.
    Unknown     = 705  "unknown"     "unknown"                     -2 Unknown  Variable Bytewise Text;
    /// `char(n)`.
    Bpchar      = 1042 "bpchar"      "character"                   -1 String   Variable Padded   Bpchar;
    Varchar     = 1043 "varchar"     "character varying"           -1 String   Variable Bytewise Varchar;
    Date        = 1082 "date"        "date"                        4  DateTime I32      Signed   Day;
    Time        = 1083 "time"        "time without time zone"      8  DateTime I64      Signed   LocalTime;
    Timestamp   = 1114 "timestamp"   "timestamp without time zone" 8  DateTime I64      Signed   LocalTimestamp;
    TimestampTz = 1184 "timestamptz" "timestamp with time zone"    8  DateTime I64      Signed   ZonedTimestamp;
    Interval    = 1186 "interval"    "interval"                    16 Timespan Variable Span     Duration;
    TimeTz      = 1266 "timetz"      "time with time zone"         12 DateTime I64      Signed   ZonedTime;
    Numeric     = 1700 "numeric"     "numeric"                     -1 Numeric  Variable Decimal  Decimal;
    Regclass    = 2205 "regclass"    "regclass"                    4  Numeric  U32      Signed   Regclass;
    Regtype     = 2206 "regtype"     "regtype"                     4  Numeric  U32      Signed   Regtype;
    Regnamespace = 4089 "regnamespace" "regnamespace"              4  Numeric  U32      Signed   Regnamespace;
    Regrole     = 4096 "regrole"     "regrole"                     4  Numeric  U32      Signed   Regrole;
    Regproc     = 24   "regproc"     "regproc"                     4  Numeric  U32      Signed   Regproc;
    Regprocedure = 2202 "regprocedure" "regprocedure"              4  Numeric  U32      Signed   Regprocedure;
    Regoper     = 2203 "regoper"     "regoper"                     4  Numeric  U32      Signed   Regoper;
    Regoperator = 2204 "regoperator" "regoperator"                 4  Numeric  U32      Signed   Regoperator;
    Regcollation = 4191 "regcollation" "regcollation"              4  Numeric  U32      Signed   Regcollation;
    /// Says where the catalog keeps an expression.
    NodeTree    = 194  "pg_node_tree" "pg_node_tree"               -1 Internal Variable Bytewise Text;
    Cid         = 29   "cid"         "cid"                         4  User     U32      Signed   ObjectId;
    Int2Vector  = 22   "int2vector"  "int2vector"                  -1 Array    Variable Derived  SMALL_INTEGERS;
    OidVector   = 30   "oidvector"   "oidvector"                   -1 Array    Variable Derived  OBJECT_IDS;
    /// The name of a cursor.
    Refcursor   = 1790 "refcursor"   "refcursor"                   -1 User     Variable Bytewise Text;
    /// What a trigger's function is declared to return.
    Trigger     = 2279 "trigger"     "trigger"                     4  Pseudo   Variable Bytewise Pseudo;
    /// In a signature: takes an argument of any type as it is, even `unknown`.
    Any         = 2276 "any"         "\"any\""                     4  Pseudo   Variable Bytewise Pseudo;
    Void        = 2278 "void"        "void"                        4  Pseudo   U8       Signed   Void;
    /// In a signature: takes an argument of any known type as it is.
    AnyNonArray = 2776 "anynonarray" "anynonarray"                 4  Pseudo   Variable Bytewise Pseudo;
    Cidr        = 650  "cidr"        "cidr"                        -1 Network  Variable Bytewise NETWORK;
    Inet        = 869  "inet"        "inet"                        -1 Network  Variable Bytewise HOST;
    Bit         = 1560 "bit"         "bit"                         -1 Bits     Variable Bytewise FIXED_BITS;
    Varbit      = 1562 "varbit"      "bit varying"                 -1 Bits     Variable Bytewise VARYING_BITS;
    AclItem     = 1033 "aclitem"     "aclitem"                     16 User     Variable Bytewise Granted;
    Uuid        = 2950 "uuid"        "uuid"                        16 User     Variable Bytewise UniqueId;
    PgLsn       = 3220 "pg_lsn"      "pg_lsn"                      8  User     I64      Unsigned LogPosition;
    Jsonb       = 3802 "jsonb"       "jsonb"                       -1 User     Variable Document ParsedJson;
    Jsonpath    = 4072 "jsonpath"    "jsonpath"                    -1 User     Variable Keyed    PathText;
    TsVector    = 3614 "tsvector"    "tsvector"                    -1 User     Variable Keyed    Lexemes;
    TsQuery     = 3615 "tsquery"     "tsquery"                     -1 User     Variable Keyed    TextQuery;
    Regconfig   = 3734 "regconfig"   "regconfig"                   4  Numeric  U32      Signed   Regconfig;
    Regdictionary = 3769 "regdictionary" "regdictionary"           4  Numeric  U32      Signed   Regdictionary;
    /// This and the next belong to [extensions](crate::Extension).
    Citext      = 16385 "citext"     "citext"                      -1 String   Variable Caseless Text;
    Hstore      = 16388 "hstore"     "hstore"                      -1 User     Variable Document Pairs;
    Xid8        = 5069 "xid8"        "xid8"                        8  User     I64      Signed   Int8;

    Int4Range   = 3904 "int4range"   "int4range"                   -1 Range    Variable Derived  Int4Range;
    NumRange    = 3906 "numrange"    "numrange"                    -1 Range    Variable Derived  NumRange;
    TsRange     = 3908 "tsrange"     "tsrange"                     -1 Range    Variable Derived  TsRange;
    TsTzRange   = 3910 "tstzrange"   "tstzrange"                   -1 Range    Variable Derived  TsTzRange;
    DateRange   = 3912 "daterange"   "daterange"                   -1 Range    Variable Derived  DateRange;
    Int8Range   = 3926 "int8range"   "int8range"                   -1 Range    Variable Derived  Int8Range;
    Int4Multirange = 4451 "int4multirange" "int4multirange"        -1 Range    Variable Derived  Int4Ranges;
    NumMultirange  = 4532 "nummultirange"  "nummultirange"         -1 Range    Variable Derived  NumRanges;
    TsMultirange   = 4533 "tsmultirange"   "tsmultirange"          -1 Range    Variable Derived  TsRanges;
    TsTzMultirange = 4534 "tstzmultirange" "tstzmultirange"        -1 Range    Variable Derived  TsTzRanges;
    DateMultirange = 4535 "datemultirange" "datemultirange"        -1 Range    Variable Derived  DateRanges;
    Int8Multirange = 4536 "int8multirange" "int8multirange"        -1 Range    Variable Derived  Int8Ranges;
    Macaddr     = 829  "macaddr"     "macaddr"                     6  User     Variable Bytewise SIX_OCTETS;
    Macaddr8    = 774  "macaddr8"    "macaddr8"                    8  User     Variable Bytewise EIGHT_OCTETS;
    /// A composite value that says what its fields are. In a signature it takes any composite.
    Record      = 2249 "record"      "record"                      -1 Pseudo   Variable Derived  AnonymousRecord;

    // In a signature, these stand for one type, which the arguments must have exactly.
    AnyElement  = 2283 "anyelement"  "anyelement"                  4  Pseudo   Variable Bytewise Pseudo;
    AnyArray    = 2277 "anyarray"    "anyarray"                    -1 Pseudo   Variable Bytewise Pseudo;
    AnyEnum     = 3500 "anyenum"     "anyenum"                     4  Pseudo   Variable Bytewise Pseudo;
    AnyRange    = 3831 "anyrange"    "anyrange"                    -1 Pseudo   Variable Bytewise Pseudo;
    AnyMultirange = 4537 "anymultirange" "anymultirange"           -1 Pseudo   Variable Bytewise Pseudo;
    // And these for another, to which the arguments are converted.
    AnyCompatible         = 5077 "anycompatible"         "anycompatible"         4  Pseudo Variable Bytewise Pseudo;
    AnyCompatibleArray    = 5078 "anycompatiblearray"    "anycompatiblearray"    -1 Pseudo Variable Bytewise Pseudo;
    AnyCompatibleNonArray = 5079 "anycompatiblenonarray" "anycompatiblenonarray" 4  Pseudo Variable Bytewise Pseudo;
    AnyCompatibleRange    = 5080 "anycompatiblerange"    "anycompatiblerange"    -1 Pseudo Variable Bytewise Pseudo;
    AnyCompatibleMultirange = 4538 "anycompatiblemultirange" "anycompatiblemultirange" -1 Pseudo Variable Bytewise Pseudo;
}

impl Type {
    #[inline]
    const fn definition(self) -> &'static Definition {
        &DEFINITIONS[self.line()]
    }

    /// The type of the arrays of this one. Those of an array type are of that type too, with more
    /// dimensions. [`array`](Self::array) checks that SQL has such a type.
    pub const fn array_or_self(self) -> Type {
        match self {
            Self::Array(_) => self,
            Self::Defined(handle) => Self::Array(Element(Self::ALL.len() as u32 + handle.0)),
            _ => Self::Array(Element(self.line() as u32)),
        }
    }

    /// The type of the elements of an array, or of a domain over one.
    #[inline]
    pub fn element(self) -> Option<Type> {
        let Self::Array(element) = self.base().vector_as_array() else { return None };
        Some(element.get())
    }

    /// Calls `work` with the type's codec.
    #[inline(always)]
    fn with_codec<T>(self, work: impl FnOnce(&dyn Codec) -> T) -> T {
        match self {
            Self::Array(_) | Self::Defined(_) => work(self.derived_codec().get()),
            _ => work(self.definition().codec),
        }
    }

    /// By `pg_type.typname`, which is what the parser turns SQL's spellings into.
    pub fn from_name(name: &str) -> Option<Type> {
        let find = |name| Self::ALL.iter().copied().find(|ty| ty.definition().name == name);
        let found = find(name).or_else(|| find(name.strip_prefix('_')?)?.array().ok());
        found.filter(|ty| ty.extension().is_none())
    }

    #[inline]
    pub fn oid(self) -> Oid {
        match self {
            Self::Array(_) | Self::Defined(_) => self.derived_oid(),
            _ => self.definition().oid,
        }
    }

    /// `pg_type.typname`, such as `int4`. `Display` gives the name in messages, such as `integer`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Array(element) => match element.get() {
                Self::Defined(handle) => &handle.get().array_name,
                built_in => built_in.definition().array_name,
            },
            Self::Defined(handle) => &handle.get().definition.name,
            _ => self.definition().name,
        }
    }

    /// `pg_type.typlen`, which a row description carries.
    #[inline]
    pub fn length(self) -> i16 {
        if self.base().labels().is_some() { 4 } else { self.base().definition().length }
    }

    #[inline]
    pub fn category(self) -> Category {
        match self.base().kind() {
            None => self.base().definition().category,
            Some(Kind::Enum(_)) => Category::Enum,
            Some(Kind::Range(_) | Kind::Multirange(_)) => Category::Range,
            Some(_) => Category::Composite,
        }
    }

    /// Whether overload resolution favours it within its category.
    pub const fn is_preferred(self) -> bool {
        matches!(
            self,
            Self::Bool
                | Self::Text
                | Self::Oid
                | Self::Float8
                | Self::TimestampTz
                | Self::Interval
                | Self::Inet
                | Self::Varbit
        )
    }

    /// Whether it stands in a signature for the type of whatever argument is given.
    pub const fn is_polymorphic(self) -> bool {
        matches!(self.definition().category, Category::Pseudo)
            && !matches!(self, Self::Void | Self::Record | Self::Trigger)
    }

    /// Whether ORDER BY and indexes accept it.
    pub fn is_ordered(self) -> bool {
        !self.contains(Self::lacks_order)
    }

    const fn lacks_order(self) -> bool {
        self.is_polymorphic()
            || matches!(self, Self::Void | Self::Unknown | Self::Json | Self::Jsonpath)
    }

    /// Whether its values are [`Datum::Bytes`], and so may be stored out of line.
    pub fn is_variable_length(self) -> bool {
        matches!(self.storage(), Storage::Variable)
    }

    /// Whether it is a date, a time, a timestamp or an interval.
    pub fn is_temporal(self) -> bool {
        matches!(self.category(), Category::DateTime | Category::Timespan)
    }

    /// Whether the same text always reads as the same value, whatever the session and the time.
    /// If not, a plan that holds the value of such a literal is good for one session and moment.
    pub fn has_immutable_input(self) -> bool {
        !self.contains(Self::reads_with_session)
    }

    /// Whether it is an `oid` whose text is the name of its object.
    pub const fn names_object(self) -> bool {
        matches!(self.definition().name.as_bytes(), [b'r', b'e', b'g', ..])
    }

    /// Likewise, where the name must be looked up in the catalog.
    pub const fn names_catalog_object(self) -> bool {
        self.names_object() && !matches!(self, Self::Regconfig | Self::Regdictionary)
    }

    fn reads_with_session(self) -> bool {
        self == Self::AclItem
            || self.names_catalog_object()
            || self.range().unwrap_or(self).subtype().unwrap_or(self).is_temporal()
    }

    /// Whether the same value always gives the same text, whatever the session.
    pub fn has_immutable_output(self) -> bool {
        !self.contains(|ty| match ty {
            Self::Time | Self::TimeTz => false,
            Self::Bytea | Self::Float4 | Self::Float8 | Self::Record => true,
            _ => ty.reads_with_session(),
        })
    }

    /// Whether equal values of the two types have equal keys, so that an index on one answers a
    /// comparison with the other.
    pub fn shares_keys_with(self, other: Type) -> bool {
        if let (Some(element), Some(other)) = (self.element(), other.element()) {
            return element.shares_keys_with(other);
        }
        let family = |ty: Type| match ty.base() {
            Self::Int2 | Self::Int4 => Self::Int8,
            Self::Float4 => Self::Float8,
            Self::Cidr => Self::Inet,
            Self::Bit => Self::Varbit,
            Self::Name | Self::Varchar => Self::Text,
            named if named.names_object() => Self::Oid,
            other => other,
        };
        family(self) == family(other) && self.ordering_collation() == other.ordering_collation()
    }

    #[inline]
    pub(crate) fn storage(self) -> Storage {
        self.base().definition().storage
    }

    #[inline]
    pub(crate) const fn order(self) -> Order {
        self.definition().order
    }

    /// Orders two values, neither of them NULL, as their keys are ordered.
    #[inline(always)]
    pub fn compare(self, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        match self.order() {
            Order::Bool => left.as_bool().cmp(&right.as_bool()),
            Order::Signed => left.as_int().cmp(&right.as_int()),
            Order::Unsigned => (left.as_int() as u64).cmp(&(right.as_int() as u64)),
            Order::Float => {
                codec::float_rank(left.as_float()).cmp(&codec::float_rank(right.as_float()))
            }
            Order::Decimal => numeric::compare_packed(left.as_bytes(), right.as_bytes()),
            Order::Span => {
                Interval::from_datum(left).span().cmp(&Interval::from_datum(right).span())
            }
            Order::Document => Jsonb::from_datum(left).compare(Jsonb::from_datum(right)),
            Order::Bytewise => left.as_bytes().cmp(right.as_bytes()),
            Order::Padded => {
                codec::unpadded(left.as_bytes()).cmp(codec::unpadded(right.as_bytes()))
            }
            Order::Caseless | Order::Keyed => self.compare_by_key(left, right),
            Order::Derived => self.compare_derived(left, right),
        }
    }

    #[inline(never)]
    fn compare_by_key(self, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        if self.order() == Order::Keyed {
            return self.sort_key(left).cmp(&self.sort_key(right));
        }
        let [left, right] =
            [left, right].map(|it| it.as_bytes().iter().map(u8::to_ascii_lowercase));
        left.cmp(right)
    }

    #[inline(never)]
    pub(crate) fn sort_key(self, value: Datum<'_>) -> Vec<u8> {
        match self.order() {
            Order::Caseless => value.as_bytes().to_ascii_lowercase(),
            _ => self.definition().codec.sort_key(value),
        }
    }

    /// Reads the text form. Bytes from a client pass [`validate_text`](crate::validate_text) first.
    /// A column's modifier is applied afterwards, by [`apply_typmod`](Self::apply_typmod).
    #[inline]
    pub fn parse_text<'a>(
        self,
        text: &'a str,
        environment: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        self.with_codec(|codec| codec.parse_text(text, environment, arena))
    }

    /// Like [`parse_text`](Self::parse_text), for bytes as they came from a client.
    #[inline(always)]
    pub fn parse_bytes<'a>(
        self,
        bytes: &'a [u8],
        environment: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        if let Self::Int4 | Self::Int8 = self
            && let Some(value) = codec::few_digits(bytes)
        {
            return Ok(Datum::Int(value.into()));
        }
        self.parse_text(codec::validate_text(bytes)?, environment, arena)
    }

    /// Like [`parse_text`](Self::parse_text), for text that is meant for this modifier: in an
    /// `interval year`, `'1'` is a year. The modifier must still be applied.
    #[inline]
    pub fn parse_text_for<'a>(
        self,
        typmod: Typmod,
        text: &'a str,
        environment: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        match self {
            Self::Interval => Ok(Interval::parse(text, typmod, environment)?.to_datum(arena)),
            _ => self.parse_text(text, environment, arena),
        }
    }

    /// Reads the binary form: 08P01 if `bytes` is too short, 22P03 if it is too long.
    #[inline]
    pub fn parse_binary<'a>(self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        self.with_codec(|codec| codec.parse_binary(bytes, arena))
    }

    /// Appends the text form of a value that is not NULL.
    #[inline(always)]
    pub fn write_text(self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        match self {
            Self::Int4 | Self::Int8 => match value.as_int() {
                digit @ 0..10 => out.push(b'0' + digit as u8),
                value => codec::write_integer(value, out),
            },
            _ => self.with_codec(|codec| codec.write_text(value, environment, out)),
        }
    }

    /// Appends the binary form of a value that is not NULL.
    #[inline]
    pub fn write_binary(self, value: Datum<'_>, out: &mut Vec<u8>) {
        self.with_codec(|codec| codec.write_binary(value, out));
    }

    /// The text form for a message, in which NULL reads `null`.
    pub fn to_text(self, value: Datum<'_>, environment: &dyn Environment) -> String {
        if value.is_null() {
            return "null".to_owned();
        }
        let mut text = Vec::new();
        self.write_text(value, environment, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    /// Checks and packs the numbers in parentheses after the type's name.
    pub fn typmod(self, modifiers: &[i32]) -> Result<Typmod> {
        Typmod::new(if let Self::Array(element) = self { element.get() } else { self }, modifiers)
    }

    /// Pads, rounds or rejects a value so that it fits. An `explicit` cast cuts a string that an
    /// assignment would reject. NULL and [`Typmod::NONE`] change nothing.
    #[inline]
    pub fn apply_typmod<'a>(
        self,
        value: Datum<'a>,
        typmod: Typmod,
        explicit: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        if typmod.is_none() || value.is_null() {
            return Ok(value);
        }
        self.with_codec(|codec| codec.apply_typmod(value, typmod, explicit, arena))
    }

    /// The name with its modifier, such as `character varying(10)`.
    pub fn format(self, typmod: Typmod) -> String {
        match self.uncollated() {
            Self::Array(element) => format!("{}[]", element.get().format(typmod)),
            ty => typmod.format(ty),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.uncollated() {
            Self::Array(element) => write!(f, "{}[]", element.get()),
            ty @ Self::Defined(_) => f.write_str(ty.name()),
            ty => f.write_str(ty.definition().sql_name),
        }
    }
}
