//! Powers, logarithms and number theory.

use super::float::checked;
use crate::declare::{Topic, function, operator};
use crate::value::*;
use unlatch_types::{
    self as types, Result, SqlError, SqlState, check_logarithm, check_power, check_root,
};

const MAX_FACTORIAL: i64 = 32_177;

pub(super) const TOPIC: Topic = &[declare! {
    #[function("sqrt"), operator("|/")]
    Immutable fn(x: Float8) -> Float8 { check_root(x < 0.0).map(|()| x.sqrt()) }

    #[function("cbrt"), operator("||/")]
    Immutable fn(x: Float8) -> Float8 { Ok(x.cbrt()) }

    #[function("exp")]
    Immutable fn(x: Float8) -> Float8 { checked::<Float8>(x.exp(), [x, x], x.is_infinite()) }

    #[function("ln")]
    Immutable fn(x: Float8) -> Float8 { check_logarithm(x == 0.0, x < 0.0).map(|()| x.ln()) }

    #[function("log"), function("log10")]
    Immutable fn(x: Float8) -> Float8 { check_logarithm(x == 0.0, x < 0.0).map(|()| x.log10()) }

    #[function("power"), function("pow"), operator("^")]
    Immutable fn(x: Float8, y: Float8) -> Float8 {
        check_power(x == 0.0 && y < 0.0, x < 0.0 && y.floor() < y)?;
        checked::<Float8>(x.powf(y), [x, y], x == 0.0 || x.is_infinite() || y.is_infinite())
    }

    #[function("sqrt")]
    Immutable fn(x: Numeric) -> Numeric { x.sqrt() }

    #[function("exp")]
    Immutable fn(x: Numeric) -> Numeric { x.exp() }

    #[function("ln")]
    Immutable fn(x: Numeric) -> Numeric { x.ln() }

    #[function("log"), function("log10")]
    Immutable fn(x: Numeric) -> Numeric { x.log(&10.into()) }

    #[function("log")]
    Immutable fn(base: Numeric, x: Numeric) -> Numeric { x.log(&base) }

    #[function("power"), function("pow"), operator("^")]
    Immutable fn(x: Numeric, y: Numeric) -> Numeric { x.power(&y) }

    #[function("min_scale")]
    Immutable fn(x: Numeric) -> Nullable<Int4> { Ok(least_scale(&x).map(i64::from)) }

    #[function("trim_scale")]
    Immutable fn(x: Numeric) -> Numeric { x.truncate(least_scale(&x).unwrap_or(0)) }

    #[function("factorial")]
    Immutable fn[call](n: Int8) -> Numeric {
        let problem = match n {
            ..0 => "factorial of a negative number is undefined",
            0..=MAX_FACTORIAL => {
                return (2..=n).try_fold(types::Numeric::from(1), |product, factor| {
                    call.context.check_interrupts()?;
                    product.times(&i128::from(factor).into())
                });
            }
            _ => "value overflows numeric format",
        };
        Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, problem))
    }

    #[function("gcd")]
    Immutable fn(a: Int4, b: Int4) -> Int4 { Int4::checked(gcd(a, b).try_into().ok()) }

    #[function("gcd")]
    Immutable fn(a: Int8, b: Int8) -> Int8 { Int8::checked(gcd(a, b).try_into().ok()) }

    #[function("lcm")]
    Immutable fn(a: Int4, b: Int4) -> Int4 { Int4::checked(lcm(a, b)) }

    #[function("lcm")]
    Immutable fn(a: Int8, b: Int8) -> Int8 { Int8::checked(lcm(a, b)) }

    #[function("gcd")]
    Immutable fn[call](a: Numeric, b: Numeric) -> Numeric { decimal_gcd(call, &a, &b) }

    #[function("lcm")]
    Immutable fn[call](a: Numeric, b: Numeric) -> Numeric {
        let divisor = decimal_gcd(call, &a, &b)?;
        let Some(scale) = divisor.scale().filter(|_| !divisor.is_zero()) else { return Ok(divisor) };
        a.whole_quotient(&divisor)?.times(&b)?.abs().round(scale as i32)
    }

    #[function("width_bucket")]
    Immutable fn(x: Float8, low: Float8, high: Float8, count: Int4) -> Int4 {
        check_buckets(count, x.is_nan() || low.is_nan() || high.is_nan(), low.is_finite() && high.is_finite(), low == high)?;
        // Halves cannot overflow.
        let unit = if (high - low).is_finite() { 1.0 } else { 0.5 };
        let share = (x * unit - low * unit) / (high * unit - low * unit);
        bucket(&x, &low, &high, count, || Ok(((share * count as f64) as i64).min(count - 1)))
    }

    #[function("width_bucket")]
    Immutable fn(x: Numeric, low: Numeric, high: Numeric, count: Int4) -> Int4 {
        check_buckets(count, x.is_nan() || low.is_nan() || high.is_nan(), low.scale().and(high.scale()).is_some(), low == high)?;
        bucket(&x, &low, &high, count, || {
            let passed = x.minus(&low)?.times(&i128::from(count).into())?;
            Ok(passed.whole_quotient(&high.minus(&low)?)?.to_integer("integer")?.unwrap_or(0))
        })
    }
}];

fn least_scale(value: &types::Numeric) -> Option<i32> {
    value.scale()?;
    let text = value.to_string();
    Some(
        text.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len() as i32),
    )
}

fn gcd(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn lcm(a: i64, b: i64) -> Option<i64> {
    (a.unsigned_abs() / gcd(a, b).max(1)).checked_mul(b.unsigned_abs())?.try_into().ok()
}

fn decimal_gcd(
    call: &mut crate::Call,
    a: &types::Numeric,
    b: &types::Numeric,
) -> Result<types::Numeric> {
    let Some((first, second)) = a.scale().zip(b.scale()) else { return Ok(types::Numeric::NaN) };
    let (mut a, mut b) = (a.abs(), b.abs());
    while !b.is_zero() {
        call.context.check_interrupts()?;
        (b, a) = (a.remainder(&b)?, b);
    }
    a.round(first.max(second) as i32)
}

fn check_buckets(count: i64, has_nan: bool, is_bounded: bool, is_empty: bool) -> Result<()> {
    let problem = match count {
        ..1 => "count must be greater than zero",
        _ if has_nan => "operand, lower bound, and upper bound cannot be NaN",
        _ if !is_bounded => "lower and upper bounds must be finite",
        _ if is_empty => "lower bound cannot equal upper bound",
        _ => return Ok(()),
    };
    Err(SqlError::new(SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, problem))
}

/// `passed` counts the whole buckets before a value that lies between the bounds.
fn bucket<T: PartialOrd>(
    x: &T,
    low: &T,
    high: &T,
    count: i64,
    passed: impl FnOnce() -> Result<i64>,
) -> Result<i64> {
    match if low < high { (x < low, x >= high) } else { (x > low, x <= high) } {
        (true, _) => Ok(0),
        (_, true) => Int4::checked(count + 1),
        _ => Ok(passed()? + 1),
    }
}
