//! Arithmetic on `real` and `double precision`.

use crate::declare::{Topic, function, operator};
use crate::value::*;
use unlatch_types::{Result, SqlError, SqlState, Type};

macro_rules! arithmetic {
    ($left:ty, $right:ty => $result:ty) => {
        declare! {
            #[operator("+")]
            Immutable fn(a: $left, b: $right) -> $result { checked::<$result>(a + b, [a, b], true) }

            #[operator("-")]
            Immutable fn(a: $left, b: $right) -> $result { checked::<$result>(a - b, [a, b], true) }

            #[operator("*")]
            Immutable fn(a: $left, b: $right) -> $result {
                checked::<$result>(a * b, [a, b], a == 0.0 || b == 0.0)
            }

            #[operator("/")]
            Immutable fn(a: $left, b: $right) -> $result {
                if b == 0.0 && !a.is_nan() {
                    return Err(SqlError::division_by_zero());
                }
                checked::<$result>(a / b, [a, b], a == 0.0 || b.is_infinite())
            }
        }
    };
}

macro_rules! signs {
    ($float:ty) => {
        declare! {
            #[operator("+")]
            Immutable fn(a: $float) -> $float { Ok(a) }

            #[operator("-")]
            Immutable fn(a: $float) -> $float { Ok(-a) }

            #[operator("@"), function("abs")]
            Immutable fn(a: $float) -> $float { Ok(a.abs()) }
        }
    };
}

pub(super) const TOPIC: Topic = &[
    arithmetic!(Float4, Float4 => Float4),
    arithmetic!(Float4, Float8 => Float8),
    arithmetic!(Float8, Float4 => Float8),
    arithmetic!(Float8, Float8 => Float8),
    signs!(Float4),
    signs!(Float8),
    declare! {
        #[function("round")]
        Immutable fn(a: Float8) -> Float8 { Ok(a.round_ties_even()) }

        #[function("trunc")]
        Immutable fn(a: Float8) -> Float8 { Ok(a.trunc()) }

        #[function("ceil"), function("ceiling")]
        Immutable fn(a: Float8) -> Float8 { Ok(a.ceil()) }

        #[function("floor")]
        Immutable fn(a: Float8) -> Float8 { Ok(a.floor()) }

        #[function("sign")]
        Immutable fn(a: Float8) -> Float8 { Ok(f64::from(a > 0.0) - f64::from(a < 0.0)) }

        #[function("pi")]
        Immutable fn() -> Float8 { Ok(std::f64::consts::PI) }


    },
];

/// Rounds a result to its type. It may be infinite only if an operand is.
#[inline]
pub(super) fn checked<T: Value>(result: f64, operands: [f64; 2], may_be_zero: bool) -> Result<f64> {
    let result = if T::TYPE == Type::Float4 { f64::from(result as f32) } else { result };
    let problem = match result {
        _ if result.is_infinite() && operands.iter().all(|operand| operand.is_finite()) => {
            "overflow"
        }
        0.0 if !may_be_zero => "underflow",
        _ => return Ok(result),
    };
    let message = format!("value out of range: {problem}");
    Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message))
}
