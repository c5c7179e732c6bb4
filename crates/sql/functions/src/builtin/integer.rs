//! Arithmetic and bit operators on integers.

use crate::declare::{Topic, function, operator};
use crate::value::*;
use unlatch_types::{Result, SqlError};

macro_rules! arithmetic {
    ($left:ty, $right:ty => $result:ty) => {
        declare! {
            #[operator("+")]
            Immutable fn(a: $left, b: $right) -> $result { <$result>::checked(a.checked_add(b)) }

            #[operator("-")]
            Immutable fn(a: $left, b: $right) -> $result { <$result>::checked(a.checked_sub(b)) }

            #[operator("*")]
            Immutable fn(a: $left, b: $right) -> $result { <$result>::checked(a.checked_mul(b)) }

            #[operator("/")]
            Immutable fn(a: $left, b: $right) -> $result {
                <$result>::checked(a.checked_div(divisor(b)?))
            }
        }
    };
}

macro_rules! of_one_width {
    ($int:ty) => {
        declare! {
            #[operator("%"), function("mod")]
            Immutable fn(a: $int, b: $int) -> $int { Ok(a.wrapping_rem(divisor(b)?)) }

            #[operator("+")]
            Immutable fn(a: $int) -> $int { Ok(a) }

            #[operator("-")]
            Immutable fn(a: $int) -> $int { <$int>::checked(a.checked_neg()) }

            #[operator("@"), function("abs")]
            Immutable fn(a: $int) -> $int { <$int>::checked(a.checked_abs()) }

            #[operator("~")]
            Immutable fn(a: $int) -> $int { Ok(!a) }

            #[operator("&")]
            Immutable fn(a: $int, b: $int) -> $int { Ok(a & b) }

            #[operator("|")]
            Immutable fn(a: $int, b: $int) -> $int { Ok(a | b) }

            #[operator("#")]
            Immutable fn(a: $int, b: $int) -> $int { Ok(a ^ b) }

            #[operator("<<")]
            Immutable fn(a: $int, by: Int4) -> $int { Ok(<$int>::wrapped(a << shift::<$int>(by))) }

            #[operator(">>")]
            Immutable fn(a: $int, by: Int4) -> $int { Ok(a >> shift::<$int>(by)) }
        }
    };
}

pub(super) const TOPIC: Topic = &[
    arithmetic!(Int2, Int2 => Int2),
    arithmetic!(Int2, Int4 => Int4),
    arithmetic!(Int2, Int8 => Int8),
    arithmetic!(Int4, Int2 => Int4),
    arithmetic!(Int4, Int4 => Int4),
    arithmetic!(Int4, Int8 => Int8),
    arithmetic!(Int8, Int2 => Int8),
    arithmetic!(Int8, Int4 => Int8),
    arithmetic!(Int8, Int8 => Int8),
    of_one_width!(Int2),
    of_one_width!(Int4),
    of_one_width!(Int8),
];

#[inline]
fn divisor(value: i64) -> Result<i64> {
    if value == 0 { Err(SqlError::division_by_zero()) } else { Ok(value) }
}

/// PostgreSQL leaves a shift to the processor, which takes the count modulo 32 or 64.
#[inline]
fn shift<T: Integer>(count: i64) -> u32 {
    count as u32 % T::BITS.max(32)
}
