//! TABLESAMPLE. A hash of a row's id decides whether the row is in the sample.
//!
//! A *rule* is one integer: a seed, and below it the limit that a hash of 32 bits must stay under.

use crate::Call;
use unlatch_types::{Datum, Result, SqlError, SqlState};

/// One more than a hash has, since the limit for a hundred percent is above them all.
const LIMIT_BITS: u32 = 33;

pub(super) fn rule<'a>(_: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let invalid = |message| SqlError::new(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message);
    if arguments[0].is_null() {
        return Err(invalid("TABLESAMPLE parameter cannot be null"));
    }
    let seed = match arguments.get(1) {
        Some(Datum::Null) => {
            let message = "TABLESAMPLE REPEATABLE parameter cannot be null";
            return Err(SqlError::new(SqlState::INVALID_TABLESAMPLE_REPEAT, message));
        }
        // The sum makes 0 of -0.
        Some(seed) => scramble((seed.as_float() + 0.0).to_bits()),
        None => getrandom::u64().map_err(|_| SqlError::internal("could not generate a seed"))?,
    };
    let percent = arguments[0].as_float();
    if !(0.0..=100.0).contains(&percent) {
        return Err(invalid("sample percentage must be between 0 and 100"));
    }
    let limit = (percent / 100.0 * (1_u64 << 32) as f64).round() as u64;
    Ok(Datum::Int((seed << LIMIT_BITS | limit) as i64))
}

pub(super) fn contains<'a>(_: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let [rule, id, run] = [0, 1, 2].map(|at| arguments[at].as_int() as u64);
    let hash = scramble(scramble(rule >> LIMIT_BITS) ^ (id / run)) >> 32;
    Ok(Datum::Bool(hash < rule % (1 << LIMIT_BITS)))
}

/// One step of SplitMix64 (Steele, Lea and Flood 2014).
fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
