//! Pseudo-random numbers. A seed gives the same ones as in PostgreSQL.

use crate::declare::{Topic, defaults, function, named};
use crate::value::*;
use unlatch_types::{self as types, Result, SqlError};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("setseed")]
    Volatile fn[call](seed: Float8) -> Void {
        if !(-1.0..=1.0).contains(&seed) {
            return Err(SqlError::invalid_parameter(format!("setseed parameter {seed} is out of allowed range [-1,1]")));
        }
        *call.context.random() = Random::seeded((seed * ((1u64 << 52) - 1) as f64) as i64 as u64);
        Ok(())
    }

    #[function("random")]
    Volatile fn[call]() -> Float8 { Ok(call.context.random().fraction()) }

    #[function("random"), named(&["min", "max"])]
    Volatile fn[call](low: Int4, high: Int4) -> Int4 { call.context.random().between(low, high) }

    #[function("random"), named(&["min", "max"])]
    Volatile fn[call](low: Int8, high: Int8) -> Int8 { call.context.random().between(low, high) }

    #[function("random"), named(&["min", "max"])]
    Volatile fn[call](low: Numeric, high: Numeric) -> Numeric { call.context.random().between_decimals(&low, &high) }

    #[function("random_normal"), named(&["mean", "stddev"]), defaults(&["0", "1"])]
    Volatile fn[call](mean: Float8, deviation: Float8) -> Float8 {
        // The method of Box and Muller.
        let [radius, angle] = [(); 2].map(|()| 1.0 - call.context.random().fraction());
        Ok(deviation * ((-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * angle).sin()) + mean)
    }
}];

/// A session's generator: xoroshiro128** by Blackman and Vigna.
pub struct Random([u64; 2]);

impl Default for Random {
    fn default() -> Self {
        Self::seeded(fastrand::u64(..))
    }
}

fn backwards() -> SqlError {
    SqlError::invalid_parameter("lower bound must be less than or equal to upper bound")
}

impl Random {
    /// By SplitMix64.
    fn seeded(seed: u64) -> Self {
        Self([1u64, 2].map(|step| {
            let word = seed.wrapping_add(step.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            let word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
            word ^ word >> 31
        }))
    }

    fn word(&mut self) -> u64 {
        let [first, second] = self.0;
        let mixed = first ^ second;
        self.0 = [first.rotate_left(24) ^ mixed ^ mixed << 16, mixed.rotate_left(37)];
        first.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    fn fraction(&mut self) -> f64 {
        (self.word() >> 12) as f64 / (1u64 << 52) as f64
    }

    fn up_to(&mut self, most: u64) -> u64 {
        if most == 0 {
            return 0;
        }
        loop {
            let drawn = self.word() >> most.leading_zeros();
            if drawn <= most {
                return drawn;
            }
        }
    }

    fn between(&mut self, low: i64, high: i64) -> Result<i64> {
        if low > high {
            Err(backwards())
        } else {
            Ok(low.wrapping_add_unsigned(self.up_to(high.abs_diff(low))))
        }
    }

    /// With as many decimals as either bound has.
    fn between_decimals(
        &mut self,
        low: &types::Numeric,
        high: &types::Numeric,
    ) -> Result<types::Numeric> {
        let width = high.minus(low)?;
        if width.scale().is_none() {
            return Err(SqlError::invalid_parameter("bounds cannot be NaN or infinity"));
        } else if width.is_negative() {
            return Err(backwards());
        }
        let most = width.to_string();
        let first = most.find(|digit| ('1'..='9').contains(&digit)).unwrap_or(most.len());
        loop {
            let digit = |(at, most): (usize, u8)| match most {
                _ if at < first || most == b'.' => char::from(most),
                _ => char::from(
                    b'0' + self.up_to(if at == first { (most - b'0').into() } else { 9 }) as u8,
                ),
            };
            let drawn: String = most.bytes().enumerate().map(digit).collect();
            if drawn <= most {
                return low.plus(&drawn.parse()?);
            }
        }
    }
}
