//! `count`, `sum`, `avg`, `min`, `max` and their like. All of them pass over NULLs.

use super::{float, string};
use crate::declare::{Declaration, Topic, function};
use crate::grouped::{Compact, not_combinable};
use crate::value::*;
use crate::{Accumulator, Function};
use std::cmp::Ordering;
use std::marker::PhantomData;
use unlatch_types::{
    self as types, Bump, Datum, Environment, OwnedDatum, Result, ShortNumeric, Type,
};

macro_rules! aggregates {
    ($($name:literal ($($argument:ty),*) -> $result:ty = $state:ty;)*) => {
        &[$(Declaration::Function(
            &[function($name)],
            Function::compact_aggregate::<$state>(&[$(<$argument>::TYPE),*], <$result>::TYPE),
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
    },
    &[string_agg(&[Type::Text; 2]), string_agg(&[Type::Bytea; 2])],
    extremes!(Int2, Int4, Int8, Float4, Float8, Numeric, Text, Bpchar, Bytea, Inet),
    extremes!(Oid, Tid, PgLsn, Date, Time, TimeTz, Timestamp, TimestampTz, Interval),
];

const fn string_agg(arguments: &'static [Type]) -> Declaration {
    let roles = const { &[function("string_agg")] };
    Declaration::Function(roles, Function::aggregate::<Joined>(arguments, arguments[0]))
}

#[inline(always)]
fn present<'c, 'a>(column: &'c [Datum<'a>]) -> impl Iterator<Item = Datum<'a>> + 'c {
    column.iter().copied().filter(|value| !value.is_null())
}

#[derive(Default)]
struct Count(usize);

impl Compact for Count {
    fn absorb(&mut self, other: Self) -> Result<()> {
        self.0 += other.0;
        Ok(())
    }
}

impl Accumulator for Count {
    #[inline(always)]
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
trait Total: Default + Send + 'static {
    /// Whether the order of its values can change neither the result, nor whether it overflows.
    const IS_EXACT: bool = false;

    /// Adds another exact total.
    fn absorb(&mut self, _other: Self) -> Result<()> {
        Err(not_combinable())
    }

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
    const IS_EXACT: bool = true;

    fn absorb(&mut self, other: Self) -> Result<()> {
        self.0 += other.0;
        Ok(())
    }

    #[inline(always)]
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
        quotient(self.0.into(), divisor, arena)
    }
}

fn quotient(total: types::Numeric, divisor: Option<u64>, arena: &Bump) -> Result<Datum<'_>> {
    Ok(match divisor {
        Some(divisor) => total.divided_by(&i128::from(divisor).into())?.to_datum(arena),
        None => total.to_datum(arena),
    })
}

/// The sum of its two parts.
#[derive(Default)]
struct DecimalTotal {
    /// It has as many decimals as the total.
    short: ShortNumeric,
    /// What has not fitted there.
    long: Option<Box<types::Numeric>>,
    /// How many of the values have so many decimals.
    widest: u64,
}

impl DecimalTotal {
    fn total(&self) -> Result<types::Numeric> {
        let short = self.short.into();
        self.long.as_ref().map(|long| long.plus(&short)).unwrap_or(Ok(short))
    }

    #[inline(always)]
    fn count_scale(&mut self, scale: u32) {
        self.widest = match scale.cmp(&self.short.scale) {
            Ordering::Greater => 1,
            order => self.widest + u64::from(order.is_eq()),
        };
    }

    #[cold]
    fn add_long(&mut self, value: &types::Numeric) -> Result<()> {
        let total = self.total()?.plus(value)?;
        self.short = ShortNumeric { coefficient: 0, scale: total.scale().unwrap_or(0) };
        self.long = Some(Box::new(total));
        Ok(())
    }
}

impl Total for DecimalTotal {
    const IS_EXACT: bool = true;

    fn absorb(&mut self, other: Self) -> Result<()> {
        match self.short.plus(other.short).filter(|_| other.long.is_none()) {
            Some(sum) => self.short = sum,
            None => self.add_long(&other.total()?)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, column: &[Datum<'_>]) -> Result<u64> {
        let mut count = 0;
        for value in column {
            let Datum::Bytes(packed) = *value else { continue };
            count += 1;
            if let Some(value) = ShortNumeric::unpack(packed)
                && let Some(sum) = self.short.plus(value)
            {
                self.count_scale(value.scale);
                self.short = sum;
            } else {
                let value = types::Numeric::from_datum(*value);
                self.count_scale(value.scale().unwrap_or(0));
                self.add_long(&value)?;
            }
        }
        Ok(count)
    }

    fn subtract(&mut self, column: &[Datum<'_>]) -> Result<bool> {
        for packed in present(column) {
            let value = types::Numeric::from_datum(packed);
            let is_finite = self.long.as_ref().is_none_or(|long| long.scale().is_some());
            let is_widest = is_finite && value.scale() == Some(self.short.scale);
            if value.scale().is_none() || is_widest && self.widest == 1 {
                return Ok(false);
            }
            self.widest -= u64::from(is_widest);
            match ShortNumeric::unpack(packed.as_bytes()).and_then(|it| self.short.minus(it)) {
                Some(difference) => self.short = difference,
                None => self.add_long(&value.negated())?,
            }
        }
        Ok(true)
    }

    fn result<'a>(&self, divisor: Option<u64>, arena: &'a Bump) -> Result<Datum<'a>> {
        match (&self.long, divisor) {
            (None, None) => Ok(self.short.to_datum(arena)),
            _ => quotient(self.total()?, divisor, arena),
        }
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

impl<T: Value + 'static> Total for FloatTotal<T> {
    #[inline(always)]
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

impl<T: Total, const IS_AVERAGE: bool> Compact for Totalling<T, IS_AVERAGE> {
    const IS_COMBINABLE: bool = T::IS_EXACT;

    fn absorb(&mut self, other: Self) -> Result<()> {
        self.count += other.count;
        self.total.absorb(other.total)
    }
}

impl<T: Total, const IS_AVERAGE: bool> Accumulator for Totalling<T, IS_AVERAGE> {
    #[inline(always)]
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

impl Compact for NarrowSum {
    fn absorb(&mut self, other: Self) -> Result<()> {
        self.0.absorb(other.0)
    }
}

impl Accumulator for NarrowSum {
    #[inline(always)]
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
            Function::compact_aggregate::<Least<T>>(types, T::TYPE),
        ),
        Declaration::Function(
            const { &[function("max")] },
            Function::compact_aggregate::<Greatest<T>>(types, T::TYPE),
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
    #[inline(always)]
    fn beats(later: Datum<'_>, earlier: Datum<'_>) -> bool {
        let order = T::TYPE.compare(later, earlier);
        if order.is_eq() { T::TYPE != Type::Bpchar } else { order.is_gt() == IS_GREATEST }
    }

    #[inline(always)]
    fn consider(&mut self, column: &[Datum<'_>]) {
        let (mut best, mut winner) = (self.0.as_datum(), None);
        for (at, &value) in column.iter().enumerate() {
            if !value.is_null() && (best.is_null() || Self::beats(value, best)) {
                (best, winner) = (value, Some(at));
            }
        }
        if let Some(at) = winner.filter(|_| best != self.0.as_datum()) {
            self.0 = column[at].into();
        }
    }
}

impl<T: Value + 'static, const IS_GREATEST: bool> Compact for Extreme<T, IS_GREATEST> {
    fn absorb(&mut self, other: Self) -> Result<()> {
        self.consider(&[other.0.as_datum()]);
        Ok(())
    }
}

impl<T: Value, const IS_GREATEST: bool> Accumulator for Extreme<T, IS_GREATEST> {
    #[inline(always)]
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        self.consider(arguments[0]);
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
