//! Making and reading `uuid`s.

use crate::declare::{Topic, function, named};
use crate::value::*;
use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};
use unlatch_types::{self as types, Bump, Result, SqlError};

/// From 1970, and from 1582, to 2000.
const UNIX_MICROSECONDS: i64 = 946_684_800_000_000;
const GREGORIAN_MICROSECONDS: i64 = UNIX_MICROSECONDS + 12_219_292_800_000_000;

pub(super) const TOPIC: Topic = &[declare! {
    #[function("gen_random_uuid"), function("uuidv4")]
    Volatile fn[call]() -> Uuid { Ok(stamp(random()?, 4, call.arena)) }

    #[function("uuidv7")]
    Volatile fn[call]() -> Uuid { ordered(ascending_ticks(), call.arena) }

    #[function("uuidv7"), named(&["shift"])]
    Volatile fn[call](shift: Interval) -> Uuid {
        let ticks = ascending_ticks();
        let now = types::Timestamp((ticks >> 12) as i64 * 1000 - UNIX_MICROSECONDS);
        let milliseconds = now.plus(shift, call.context.time_zone())?.0.saturating_add(UNIX_MICROSECONDS) / 1000;
        if !(0..1 << 48).contains(&milliseconds) {
            return Err(types::Timestamp::out_of_range());
        }
        ordered((milliseconds as u64) << 12 | ticks & 0xFFF, call.arena)
    }

    #[function("uuid_extract_version")]
    Immutable fn(id: Uuid) -> Nullable<Int2> { Ok(version(id).map(i64::from)) }

    #[function("uuid_extract_timestamp")]
    Immutable fn(id: Uuid) -> Nullable<TimestampTz> {
        let high = id.first_chunk().map_or(0, |high| u64::from_be_bytes(*high));
        Ok(match version(id) {
            Some(1) => {
                let tenths = (high & 0xFFF) << 48 | (high >> 16 & 0xFFFF) << 32 | high >> 32;
                Some(types::Timestamp((tenths / 10) as i64 - GREGORIAN_MICROSECONDS))
            }
            Some(7) => Some(types::Timestamp((high >> 16) as i64 * 1000 - UNIX_MICROSECONDS)),
            _ => None,
        })
    }
}];

/// From the operating system, since applications use these as secrets.
fn random() -> Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|_| SqlError::internal("could not generate random values"))?;
    Ok(u128::from_be_bytes(bytes))
}

/// The time in 4096ths of a millisecond, which never repeats on one worker.
fn ascending_ticks() -> u64 {
    thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    LAST.set(((now.as_nanos() * 4096 / 1_000_000) as u64).max(LAST.get() + 1));
    LAST.get()
}

fn ordered(ticks: u64, arena: &Bump) -> Result<&[u8]> {
    let ticks = u128::from(ticks);
    Ok(stamp(ticks >> 12 << 80 | (ticks & 0xFFF) << 64 | random()? >> 64, 7, arena))
}

fn stamp(bits: u128, version: u8, arena: &Bump) -> &[u8] {
    let bytes = arena.alloc(bits.to_be_bytes());
    (bytes[6], bytes[8]) = (bytes[6] & 0x0F | version << 4, bytes[8] & 0x3F | 0x80);
    bytes
}

fn version(id: &[u8]) -> Option<u8> {
    (id[8] >> 6 == 0b10).then_some(id[6] >> 4)
}
