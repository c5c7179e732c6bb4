//! Markers that tie each SQL type to the Rust type in which a function's body handles it.

use std::marker::PhantomData;
use unlatch_types::{self as types, Bump, Datum, Result, SqlError, Type, datetime, json, search};

pub trait Value {
    const TYPE: Type;
    const IS_NULLABLE: bool = false;
    type Native<'a>;

    /// `None` if the body must not run.
    fn from_datum(datum: Datum<'_>) -> Option<Self::Native<'_>>;

    fn to_datum<'a>(native: Self::Native<'a>, arena: &'a Bump) -> Datum<'a>;
}

macro_rules! values {
    ($(
        $($marker:ident)+: $native:ty =
            |$datum:ident| $from:expr, |$value:pat_param, $arena:pat_param| $to:expr;
    )*) => {$($(
        pub struct $marker;

        impl Value for $marker {
            const TYPE: Type = Type::$marker;
            type Native<'a> = $native;

            #[inline(always)]
            fn from_datum($datum: Datum<'_>) -> Option<Self::Native<'_>> {
                (!$datum.is_null()).then(|| $from)
            }

            #[inline(always)]
            fn to_datum<'a>($value: Self::Native<'a>, $arena: &'a Bump) -> Datum<'a> {
                $to
            }
        }
    )+)*};
}

values! {
    Bool: bool = |datum| datum.as_bool(), |value, _| Datum::Bool(value);
    Int2 Int4 Int8 Char Oid Regclass Regtype Regnamespace Regrole Tid Xid Xid8: i64 =
        |datum| datum.as_int(), |value, _| Datum::Int(value);
    Regproc Regprocedure Regoper Regoperator Regcollation Regconfig Regdictionary: i64 =
        |datum| datum.as_int(), |value, _| Datum::Int(value);
    PgLsn: u64 = |datum| datum.as_int() as u64, |value, _| Datum::Int(value as i64);
    Float4 Float8: f64 = |datum| datum.as_float(), |value, _| Datum::Float(value);
    Numeric: types::Numeric =
        |datum| types::Numeric::from_datum(datum), |value, arena| value.to_datum(arena);
    Text Varchar Bpchar Name NodeTree Citext Bytea Uuid Macaddr Macaddr8: &'a [u8] =
        |datum| datum.as_bytes(), |value, _| Datum::Bytes(value);
    Timestamp TimestampTz: types::Timestamp =
        |datum| types::Timestamp(datum.as_int()), |value, _| value.into();
    Date: datetime::Date = |datum| datetime::Date(datum.as_int() as i32), |value, _| value.into();
    Time: datetime::Time = |datum| datetime::Time(datum.as_int()), |value, _| value.into();
    TimeTz: datetime::TimeTz = |datum| datetime::TimeTz::from_datum(datum), |value, _| value.into();
    Interval: datetime::Interval =
        |datum| datetime::Interval::from_datum(datum), |value, arena| value.to_datum(arena);
    Any AnyNonArray AnyElement AnyArray AnyEnum AnyRange AnyMultirange AnyCompatible AnyCompatibleArray Record
    Int4Range Int8Range NumRange DateRange TsRange TsTzRange
    Int4Multirange Int8Multirange NumMultirange DateMultirange TsMultirange TsTzMultirange: Datum<'a> = |datum| datum, |value, _| value;
    OidVector: Datum<'a> = |datum| datum, |value, _| value;
    Json: json::Json<'a> = |datum| json::Json::Text(datum.as_bytes()), |value, _| value.to_datum();
    Jsonb: json::Json<'a> =
        |datum| json::Json::Binary(json::Jsonb::from_datum(datum)), |value, _| value.to_datum();
    Inet Cidr: types::Network = |datum| types::Network::from_datum(datum), |value, arena| value.to_datum(arena);
    Bit Varbit: Vec<bool> = |datum| types::unpack_bits(datum), |value, arena| types::pack_bits(&value, arena);
    AclItem: types::AclItem = |datum| types::AclItem::from_datum(datum), |value, arena| value.to_datum(arena);
    Jsonpath: Datum<'a> = |datum| datum, |value, _| value;
    Hstore: json::Jsonb<'a> = |datum| json::Jsonb::from_datum(datum), |value, _| value.to_datum();
    TsVector: search::Vector<'a> =
        |datum| search::Vector::from_datum(datum), |value, arena| value.to_datum(arena);
    TsQuery: search::Query<'a> = |datum| search::Query::from_datum(datum), |value, _| value.to_datum();
    Void: () = |_datum| (), |(), _| Datum::VOID;
}

/// An array of a built-in type. `Array::read` and `ArrayBuilder` work on the value.
pub struct ArrayOf<T>(PhantomData<T>);

impl<T: Value> Value for ArrayOf<T> {
    const TYPE: Type = T::TYPE.array_or_self();
    type Native<'a> = Datum<'a>;

    fn from_datum(datum: Datum<'_>) -> Option<Datum<'_>> {
        Any::from_datum(datum)
    }

    fn to_datum<'a>(array: Self::Native<'a>, _: &'a Bump) -> Datum<'a> {
        array
    }
}

/// A `jsonb` value, for the functions that `json` lacks.
pub struct Parsed;

impl Value for Parsed {
    const TYPE: Type = Type::Jsonb;
    type Native<'a> = json::Jsonb<'a>;

    fn from_datum(datum: Datum<'_>) -> Option<json::Jsonb<'_>> {
        Any::from_datum(datum).map(json::Jsonb::from_datum)
    }

    fn to_datum<'a>(value: Self::Native<'a>, _: &'a Bump) -> Datum<'a> {
        value.to_datum()
    }
}

/// A value that the body handles as a datum.
pub struct Untouched<T>(PhantomData<T>);

impl<T: Value> Value for Untouched<T> {
    const TYPE: Type = T::TYPE;
    type Native<'a> = Datum<'a>;

    fn from_datum(datum: Datum<'_>) -> Option<Datum<'_>> {
        Any::from_datum(datum)
    }

    fn to_datum<'a>(value: Self::Native<'a>, _: &'a Bump) -> Datum<'a> {
        value
    }
}

pub struct Nullable<T>(PhantomData<T>);

impl<T: Value> Value for Nullable<T> {
    const TYPE: Type = T::TYPE;
    const IS_NULLABLE: bool = true;
    type Native<'a> = Option<T::Native<'a>>;

    #[inline]
    fn from_datum(datum: Datum<'_>) -> Option<Self::Native<'_>> {
        Some(T::from_datum(datum))
    }

    #[inline]
    fn to_datum<'a>(native: Self::Native<'a>, arena: &'a Bump) -> Datum<'a> {
        native.map_or(Datum::Null, |native| T::to_datum(native, arena))
    }
}

/// Integers of every width are computed in 64 bits, and then checked.
pub trait Integer: Value {
    const BITS: u32;

    /// Keeps the low bits.
    #[inline]
    fn wrapped(value: i64) -> i64 {
        value << (64 - Self::BITS) >> (64 - Self::BITS)
    }

    /// `None` stands for a value that even 64 bits could not hold.
    #[inline]
    fn checked(value: impl Into<Option<i64>>) -> Result<i64> {
        let value = value.into().filter(|&value| Self::wrapped(value) == value);
        value.ok_or_else(|| SqlError::out_of_range(Self::TYPE))
    }
}

impl Integer for Int2 {
    const BITS: u32 = 16;
}

impl Integer for Int4 {
    const BITS: u32 = 32;
}

impl Integer for Int8 {
    const BITS: u32 = 64;
}

/// A string argument as characters.
pub fn as_str(text: &[u8]) -> &str {
    Datum::Bytes(text).as_str()
}
