//! `uuid-ossp`.

use crate::pgcrypto::{hash, random};
use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};
use unlatch_functions::declare::{Topic, function, named};
use unlatch_functions::value::*;
use unlatch_types::{Bump, Result};

/// From 1582 to 1970, in tenths of a microsecond.
const GREGORIAN_TICKS: u128 = 122_192_928_000_000_000;

macro_rules! constants {
    ($($name:literal $bits:literal)*) => {
        declare! {$(
            #[function($name)]
            Immutable fn() -> Uuid { Ok(const { &u128::to_be_bytes($bits) }) }
        )*}
    };
}

pub(crate) const TOPIC: Topic = &[
    constants! {
        "uuid_nil" 0
        "uuid_ns_dns" 0x6ba7b810_9dad_11d1_80b4_00c04fd430c8
        "uuid_ns_url" 0x6ba7b811_9dad_11d1_80b4_00c04fd430c8
        "uuid_ns_oid" 0x6ba7b812_9dad_11d1_80b4_00c04fd430c8
        "uuid_ns_x500" 0x6ba7b814_9dad_11d1_80b4_00c04fd430c8
    },
    declare! {
        #[function("uuid_generate_v1"), function("uuid_generate_v1mc")]
        Volatile fn[call]() -> Uuid { Ok(stamped(&timed()?, 1, call.arena)) }

        #[function("uuid_generate_v3"), named(&["namespace", "name"])]
        Immutable fn[call](space: Uuid, name: Text) -> Uuid { Ok(stamped(&hash::<md5::Md5>(&[space, name]), 3, call.arena)) }

        #[function("uuid_generate_v4")]
        Volatile fn[call]() -> Uuid { Ok(stamped(&random(16)?, 4, call.arena)) }

        #[function("uuid_generate_v5"), named(&["namespace", "name"])]
        Immutable fn[call](space: Uuid, name: Text) -> Uuid { Ok(stamped(&hash::<sha1::Sha1>(&[space, name]), 5, call.arena)) }
    },
];

/// The time, which never repeats on one worker, and a random multicast address.
fn timed() -> Result<Vec<u8>> {
    thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    LAST.set(((now.as_nanos() / 100 + GREGORIAN_TICKS) as u64).max(LAST.get() + 1));
    let (ticks, mut rest) = (LAST.get().to_be_bytes(), random(8)?);
    rest[2] |= 1;
    Ok([&ticks[4..], &ticks[2..4], &ticks[..2], &rest].concat())
}

fn stamped<'a>(bytes: &[u8], version: u8, arena: &'a Bump) -> &'a [u8] {
    let id = arena.alloc_slice_copy(&bytes[..16]);
    (id[6], id[8]) = (id[6] & 0x0F | version << 4, id[8] & 0x3F | 0x80);
    id
}
