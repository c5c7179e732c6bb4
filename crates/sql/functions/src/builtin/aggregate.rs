//! `count`, `sum`, `avg`, `min`, `max` and their like. All of them pass over NULLs.

use super::{float, string};
use crate::declare::{Declaration, Topic, function};
use crate::value::*;
use crate::{Accumulator, Function};
use std::cmp::Ordering;
use std::marker::PhantomData;
use unlatch_types::{self as types, Bump, Datum, Environment, OwnedDatum, Result, Type};

macro_rules! aggregates {
    ($($name:literal ($($argument:ty),*) -> $result:ty = $state:ty;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function::aggregate::<$state>(&[$(<$argument>::TYPE),*], <$result>::TYPE),
        )),*]
    };
}

macro_rules! extremes {
    ($($ty:ty),*) => {
        aggregates! {$(
            "min"($ty) -> $ty = Least<$ty>;
            "max"($ty) -> $ty = Greatest<$ty>;
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    aggregates! {
        "count"() -> Int8 = Count;
        "count"(Any) -> Int8 = Count;
        "sum"(Int2) -> Int8 = NarrowSum;
        "sum"(Int4) -> Int8 = NarrowSum;
        "sum"(Int8) -> Numeric = Sum<IntegerTotal>;
        "sum"(Numeric) -> Numeric = Sum<DecimalTotal>;
        "sum"(Float4) -> Float4 = Sum<FloatTotal<Float4>>;
        "sum"(Float8) -> Float8 = Sum<FloatTotal<Float8>>;
        "avg"(Int2) -> Numeric = Average<IntegerTotal>;
        "avg"(Int4) -> Numeric = Average<IntegerTotal>;
        "avg"(Int8) -> Numeric = Average<IntegerTotal>;
        "avg"(Numeric) -> Numeric = Average<DecimalTotal>;
        "avg"(Float4) -> Float8 = Average<FloatTotal<Float8>>;
        "avg"(Float8) -> Float8 = Average<FloatTotal<Float8>>;
        "sum"(Interval) -> Interval = Sum<IntervalTotal>;
        "avg"(Interval) -> Interval = Average<IntervalTotal>;
        "bool_and"(Bool) -> Bool = Least<Bool>;
        "every"(Bool) -> Bool = Least<Bool>;
        "bool_or"(Bool) -> Bool = Greatest<Bool>;
        "string_agg"(Text, Text) -> Text = Joined;
        "string_agg"(Bytea, Bytea) -> Bytea = Joined;
    },
    extremes!(Int2, Int4, Int8, Float4, Float8, Numeric, Text, Bpchar, Bytea, Inet),
    extremes!(Oid, Tid, PgLsn, Date, Time, TimeTz, Timestamp, TimestampTz, Interval),
];

fn present<'c, 'a>(column: &'c [Datum<'a>]) -> impl Iterator<Item = Datum<'a>> + 'c {
    column.iter().copied().filter(|value| !value.is_null())
}

#[derive(Default)]
struct Count(usize);

impl Accumulator for Count {
    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        _: &dyn Environment,
    ) -> Result<()> {
        self.0 += arguments.first().map_or(rows, |column| present(column).count());
        Ok(())
    }

    fn retract(&mut self, arguments: &[&[Datum<'_>]], rows: usize) -> Result<bool> {
        self.0 -= arguments.first().map_or(rows, |column| present(column).count());
        Ok(true)
    }

    fn finish<'a>(&self, _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::Int(self.0 as i64))
    }
}

/// A running total in some arithmetic.
trait Total: Default + Send {
    /// Adds a column's values, and counts them.
    fn add(&mut self, column: &[Datum<'_>]) -> Result<u64>;

    /// Takes a column's values out again, if that leaves what adding only the others would have.
    fn subtract(&mut self, _column: &[Datum<'_>]) -> Result<bool> {
        Ok(false)
    }

    /// The total, or given a `divisor`, their quotient.
    fn result<'a>(&self, divisor: Option<u64>, arena: &'a Bump) -> Result<Datum<'a>>;
}

/// It would take 2^64 rows to overflow.
#[derive(Default)]
struct IntegerTotal(i128);

impl Total for IntegerTotal {
    fn add(&mut self, column: &[Datum<'_>]) -> Result<u64> {
        let (mut partial, mut nulls) = (0i64, 0);
        for value in column {
            match *value {
                Datum::Int(value) => match partial.checked_add(value) {
                    Some(sum) => partial = sum,
                    None => {
                        std::hint::cold_path();
                        self.0 += i128::from(value);
                    }
                },
                _ => {
                    std::hint::cold_path();
                    nulls += 1;
                }
            }
        }
        self.0 += i128::from(partial);
        Ok(column.len() as u64 - nulls)
    }

    fn subtract(&mut self, column: &[Datum<'_>]) -> Result<bool> {
        self.0 -= present(column).map(|value| i128::from(value.as_int())).sum::<i128>();
        Ok(true)
    }

    fn result<'a>(&self, divisor: Option<u64>, arena: &'a Bump) -> Result<Datum<'a>> {
        DecimalTotal(self.0.into(), 0).result(divisor, arena)
    }
}

/// The total, and how many of its values have as many decimals as it has.
struct DecimalTotal(types::Numeric, u64);

impl Default for DecimalTotal {
    fn default() -> Self {
        Self(types::Numeric::ZERO, 0)
    }
}

impl Total for DecimalTotal {
    fn add(&mut self, column: &[Datum<'_>]) -> Result<u64> {
        present(column).try_fold(0, |count, value| {
            let value = types::Numeric::from_datum(value);
            self.1 = match value.scale().cmp(&self.0.scale()) {
                Ordering::Greater => 1,
                order => self.1 + u64::from(order.is_eq()),
            };
            self.0 = self.0.plus(&value)?;
            Ok(count + 1)
        })
    }

    fn subtract(&mut self, column: &[Datum<'_>]) -> Result<bool> {
        for value in present(column).map(types::Numeric::from_datum) {
            let is_widest = value.scale() == self.0.scale();
            if value.scale().is_none() || is_widest && self.1 == 1 {
                return Ok(false);
            }
            self.1 -= u64::from(is_widest);
            self.0 = self.0.minus(&value)?;
        }
        Ok(true)
    }

    fn result<'a>(&self, divisor: Option<u64>, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(match divisor {
            Some(divisor) => self.0.divided_by(&i128::from(divisor).into())?.to_datum(arena),
            None => self.0.to_datum(arena),
        })
    }
}

#[derive(Default)]
struct IntervalTotal(types::datetime::Interval);

impl Total for IntervalTotal {
    fn add(&mut self, column: &[Datum<'_>]) -> Result<u64> {
        column.iter().filter_map(|&value| Interval::from_datum(value)).try_fold(
            0,
            |count, value| {
                self.0 = self.0.plus(value)?;
                Ok(count + 1)
            },
        )
    }

    fn subtract(&mut self, column: &[Datum<'_>]) -> Result<bool> {
        for value in column.iter().filter_map(|&value| Interval::from_datum(value)) {
            if !value.is_finite() {
                return Ok(false);
            }
            self.0 = self.0.minus(value)?;
        }
        Ok(true)
    }

    fn result<'a>(&self, divisor: Option<u64>, arena: &'a Bump) -> Result<Datum<'a>> {
        let result = divisor.map_or(Ok(self.0), |divisor| self.0.divided_by(divisor as f64));
        Ok(result?.to_datum(arena))
    }
}

struct FloatTotal<T>(f64, PhantomData<fn(T)>);

impl<T> Default for FloatTotal<T> {
    /// Negative zero is the one that changes no sum.
    fn default() -> Self {
        Self(-0.0, PhantomData)
    }
}

impl<T: Value> Total for FloatTotal<T> {
    fn add(&mut self, column: &[Datum<'_>]) -> Result<u64> {
        present(column).map(Datum::as_float).try_fold(0, |count, value| {
            self.0 = float::checked::<T>(self.0 + value, [self.0, value], true)?;
            Ok(count + 1)
        })
    }

    fn result<'a>(&self, divisor: Option<u64>, _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::Float(divisor.map_or(self.0, |divisor| self.0 / divisor as f64)))
    }
}

#[derive(Default)]
struct Totalling<T, const IS_AVERAGE: bool> {
    total: T,
    count: u64,
}

type Sum<T> = Totalling<T, false>;
type Average<T> = Totalling<T, true>;

impl<T: Total, const IS_AVERAGE: bool> Accumulator for Totalling<T, IS_AVERAGE> {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        self.count += self.total.add(arguments[0])?;
        Ok(())
    }

    fn retract(&mut self, arguments: &[&[Datum<'_>]], _: usize) -> Result<bool> {
        self.count -= present(arguments[0]).count() as u64;
        self.total.subtract(arguments[0])
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        if self.count == 0 {
            return Ok(Datum::Null);
        }
        self.total.result(IS_AVERAGE.then_some(self.count), arena)
    }
}

/// A sum of integers that is returned as a `bigint`.
#[derive(Default)]
struct NarrowSum(Sum<IntegerTotal>);

impl Accumulator for NarrowSum {
    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        environment: &dyn Environment,
    ) -> Result<()> {
        self.0.update(arguments, rows, environment)
    }

    fn retract(&mut self, arguments: &[&[Datum<'_>]], rows: usize) -> Result<bool> {
        self.0.retract(arguments, rows)
    }

    fn finish<'a>(&self, _: &'a Bump) -> Result<Datum<'a>> {
        if self.0.count == 0 {
            return Ok(Datum::Null);
        }
        Int8::checked(i64::try_from(self.0.total.0).ok()).map(Datum::Int)
    }
}

struct Extreme<T, const IS_GREATEST: bool>(OwnedDatum, PhantomData<fn(T)>);

/// `min` and `max` for a type that another crate's topic declares.
pub const fn extremes_of<T: Value + 'static>() -> [Declaration; 2] {
    let types = const { &[T::TYPE] };
    [
        Declaration::Function(
            const { &[function("min")] },
            Function::aggregate::<Least<T>>(types, T::TYPE),
        ),
        Declaration::Function(
            const { &[function("max")] },
            Function::aggregate::<Greatest<T>>(types, T::TYPE),
        ),
    ]
}

type Least<T> = Extreme<T, false>;
type Greatest<T> = Extreme<T, true>;

impl<T, const IS_GREATEST: bool> Default for Extreme<T, IS_GREATEST> {
    fn default() -> Self {
        Self(OwnedDatum::Null, PhantomData)
    }
}

impl<T: Value, const IS_GREATEST: bool> Extreme<T, IS_GREATEST> {
    /// Of equal values that look different, PostgreSQL keeps the later, except for `char(n)`.
    #[inline]
    fn choose<'a>(earlier: Datum<'a>, later: Datum<'a>) -> Datum<'a> {
        let order = T::TYPE.compare(later, earlier);
        let wins =
            if order.is_eq() { T::TYPE != Type::Bpchar } else { order.is_gt() == IS_GREATEST };
        if wins { later } else { earlier }
    }
}

impl<T: Value, const IS_GREATEST: bool> Accumulator for Extreme<T, IS_GREATEST> {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        let Some(best) = present(arguments[0]).reduce(Self::choose) else { return Ok(()) };
        let so_far = self.0.as_datum();
        if so_far.is_null() || Self::choose(so_far, best) != so_far {
            self.0 = best.into();
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.0.as_datum().copy_to(arena))
    }
}

#[derive(Default)]
struct Joined(Option<Vec<u8>>);

impl Accumulator for Joined {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        for (&value, &separator) in arguments[0].iter().zip(arguments[1]) {
            let Some(value) = Text::from_datum(value) else { continue };
            let separator = self.0.as_ref().and(Text::from_datum(separator)).unwrap_or_default();
            let text = self.0.get_or_insert_default();
            string::check_size(text.len() + separator.len() + value.len())?;
            text.extend_from_slice(separator);
            text.extend_from_slice(value);
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(self.0.as_deref().map_or(Datum::Null, Datum::Bytes).copy_to(arena))
    }
}
