//! `=`, `<>`, `<`, `<=`, `>` and `>=`.

use super::datetime::widening::widen;
use crate::declare::{Binary, Declaration, Role, Topic};
use crate::value::*;
use crate::{Call, Comparison, Function, Volatility};
use std::cmp::Ordering;
use std::marker::PhantomData;
use unlatch_types::{Datum, Result, Type, key};

/// All six operators for each pair of types, under the rule that orders them.
macro_rules! comparisons {
    ($($rule:ty: $(($left:ident, $right:ident))+;)*) => {
        &[$($(&six::<$rule>(&[Type::$left, Type::$right]),)+)*]
    };
}

pub(super) const TOPIC: Topic = comparisons! {
    Int8: (Int2, Int2) (Int2, Int4) (Int2, Int8) (Int4, Int2) (Int4, Int4) (Int4, Int8)
        (Int8, Int2) (Int8, Int4) (Int8, Int8)
        (Char, Char) (Oid, Oid) (Tid, Tid) (Timestamp, Timestamp) (TimestampTz, TimestampTz)
        (Cid, Cid) (Xid, Xid) (Xid, Int4) (Xid8, Xid8) (Date, Date) (Time, Time) (TimeTz, TimeTz);
    Float8: (Float4, Float4) (Float4, Float8) (Float8, Float4) (Float8, Float8);
    Text: (Text, Text) (Text, Name) (Name, Text) (Name, Name) (Bytea, Bytea) (Uuid, Uuid)
        (Inet, Inet) (Bit, Bit) (Varbit, Varbit) (Macaddr, Macaddr) (Macaddr8, Macaddr8);
    Bpchar: (Bpchar, Bpchar);
    Numeric: (Numeric, Numeric);
    Bool: (Bool, Bool);
    PgLsn: (PgLsn, PgLsn);
    Actual: (AnyArray, AnyArray) (AnyEnum, AnyEnum) (AnyRange, AnyRange) (AnyMultirange, AnyMultirange) (OidVector, OidVector);
    Jsonb: (Jsonb, Jsonb);
    Interval: (Interval, Interval);
    Widened<false>: (Date, Timestamp) (Timestamp, Date);
    Widened<true>: (Date, TimestampTz) (TimestampTz, Date)
        (Timestamp, TimestampTz) (TimestampTz, Timestamp);
};

trait Rule {
    const VOLATILITY: Volatility = Volatility::Immutable;

    fn compare(call: &Call<'_, '_>, left: Datum<'_>, right: Datum<'_>) -> Ordering;

    #[inline(always)]
    fn equals(call: &Call<'_, '_>, left: Datum<'_>, right: Datum<'_>) -> bool {
        Self::compare(call, left, right).is_eq()
    }
}

/// A type's own order serves for all types that are represented and ordered like it.
impl<T: Value> Rule for T {
    #[inline(always)]
    fn compare(_: &Call<'_, '_>, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        T::TYPE.compare(left, right)
    }

    #[inline(always)]
    fn equals(call: &Call<'_, '_>, left: Datum<'_>, right: Datum<'_>) -> bool {
        if key::is_reversible(T::TYPE) {
            left == right
        } else {
            Self::compare(call, left, right).is_eq()
        }
    }
}

/// The order of the type that a polymorphic operator is called with.
struct Actual;

impl Rule for Actual {
    fn compare(call: &Call<'_, '_>, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        call.argument_types[0].compare(left, right)
    }
}

/// Dates and timestamps of different types.
struct Widened<const IS_ZONED: bool>;

impl<const IS_ZONED: bool> Rule for Widened<IS_ZONED> {
    const VOLATILITY: Volatility =
        if IS_ZONED { Volatility::Stable } else { Volatility::Immutable };

    fn compare(call: &Call<'_, '_>, left: Datum<'_>, right: Datum<'_>) -> Ordering {
        let (first, second) = (call.argument_types[0], call.argument_types[1]);
        widen(call, left, first, second).cmp(&widen(call, right, second, first))
    }
}

const COMPARISONS: [Comparison; 6] = [
    Comparison::Equal,
    Comparison::NotEqual,
    Comparison::Less,
    Comparison::LessOrEqual,
    Comparison::Greater,
    Comparison::GreaterOrEqual,
];

/// The operator at `INDEX` in [`COMPARISONS`].
struct Operator<R, const INDEX: usize>(PhantomData<R>);

impl<R: Rule, const INDEX: usize> Operator<R, INDEX> {
    const ROLES: &[Role] = &[Role::Comparison(COMPARISONS[INDEX])];

    const fn declare(arguments: &'static [Type]) -> Declaration {
        let function = Function::binary::<Self>(arguments, Type::Bool);
        Declaration::Function(Self::ROLES, Function { volatility: R::VOLATILITY, ..function })
    }
}

impl<R: Rule, const INDEX: usize> Binary for Operator<R, INDEX> {
    #[inline(always)]
    fn apply<'a>(call: &Call<'_, 'a>, left: Datum<'a>, right: Datum<'a>) -> Result<Datum<'a>> {
        Ok(Datum::Bool(match COMPARISONS[INDEX] {
            Comparison::Equal => R::equals(call, left, right),
            Comparison::NotEqual => !R::equals(call, left, right),
            other => other.holds(R::compare(call, left, right)),
        }))
    }
}

/// The six operators for a type that another crate's topic declares.
pub const fn comparisons_of<T: Value>() -> [Declaration; 6] {
    six::<T>(const { &[T::TYPE; 2] })
}

const fn six<R: Rule>(arguments: &'static [Type]) -> [Declaration; 6] {
    [
        Operator::<R, 0>::declare(arguments),
        Operator::<R, 1>::declare(arguments),
        Operator::<R, 2>::declare(arguments),
        Operator::<R, 3>::declare(arguments),
        Operator::<R, 4>::declare(arguments),
        Operator::<R, 5>::declare(arguments),
    ]
}
