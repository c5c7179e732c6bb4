//! Operators and functions of `inet` and `cidr`.

use super::bytes::keep;
use crate::CastContext::{Assignment, Implicit};
use crate::declare::{Declaration, Topic, cast, function, operator};
use crate::value::*;
use unlatch_types::{Network, Result, SqlError, SqlState, Type};

pub(super) const TOPIC: Topic = &[
    &[Declaration::Relabel(Implicit, Type::Cidr, Type::Inet)],
    declare! {
        #[cast(Assignment), function("network")]
        Immutable fn(a: Inet) -> Cidr { Ok(a.network()) }

        #[cast(Assignment)]
        Immutable fn[call](a: Inet) -> Text { keep(call, format!("{}/{}", a.host(), a.prefix)) }

        #[cast(Assignment)]
        Immutable fn[call](a: Inet) -> Varchar { keep(call, format!("{}/{}", a.host(), a.prefix)) }

        #[function("host")]
        Immutable fn[call](a: Inet) -> Text { keep(call, a.host()) }

        #[function("family")]
        Immutable fn(a: Inet) -> Int4 { Ok(if a.bits == 32 { 4 } else { 6 }) }

        #[function("masklen")]
        Immutable fn(a: Inet) -> Int4 { Ok(a.prefix.into()) }

        #[function("broadcast")]
        Immutable fn(a: Inet) -> Inet { Ok(Network { address: a.address | a.host_mask(), ..a }) }

        #[function("netmask")]
        Immutable fn(a: Inet) -> Inet { Ok(Network { address: all_ones(a) ^ a.host_mask(), prefix: a.bits, ..a }) }

        #[function("hostmask")]
        Immutable fn(a: Inet) -> Inet { Ok(Network { address: a.host_mask(), prefix: a.bits, ..a }) }

        #[function("set_masklen")]
        Immutable fn(a: Inet, prefix: Int4) -> Inet { with_prefix(a, prefix) }

        #[function("set_masklen")]
        Immutable fn(a: Cidr, prefix: Int4) -> Cidr { with_prefix(a, prefix).map(Network::network) }

        #[function("inet_same_family")]
        Immutable fn(a: Inet, b: Inet) -> Bool { Ok(a.bits == b.bits) }

        #[function("inet_merge")]
        Immutable fn(a: Inet, b: Inet) -> Cidr {
            same_family(a, b, "merge")?;
            let shared = (a.address ^ b.address).leading_zeros() as u8 - (128 - a.bits);
            Ok(Network { prefix: shared.min(a.prefix).min(b.prefix), ..a }.network())
        }

        #[operator("<<")]
        Immutable fn(a: Inet, b: Inet) -> Bool { Ok(contains(b, a) && a.prefix > b.prefix) }

        #[operator("<<=")]
        Immutable fn(a: Inet, b: Inet) -> Bool { Ok(contains(b, a)) }

        #[operator(">>")]
        Immutable fn(a: Inet, b: Inet) -> Bool { Ok(contains(a, b) && a.prefix < b.prefix) }

        #[operator(">>=")]
        Immutable fn(a: Inet, b: Inet) -> Bool { Ok(contains(a, b)) }

        #[operator("&&")]
        Immutable fn(a: Inet, b: Inet) -> Bool { Ok(contains(a, b) || contains(b, a)) }

        #[operator("~")]
        Immutable fn(a: Inet) -> Inet { Ok(Network { address: a.address ^ all_ones(a), ..a }) }

        #[operator("&")]
        Immutable fn(a: Inet, b: Inet) -> Inet { Ok(Network { address: a.address & b.address, ..same_family(a, b, "AND")? }) }

        #[operator("|")]
        Immutable fn(a: Inet, b: Inet) -> Inet { Ok(Network { address: a.address | b.address, ..same_family(a, b, "OR")? }) }

        #[operator("+")]
        Immutable fn(a: Inet, distance: Int8) -> Inet { moved(a, distance.into()) }

        #[operator("+")]
        Immutable fn(distance: Int8, a: Inet) -> Inet { moved(a, distance.into()) }

        #[operator("-")]
        Immutable fn(a: Inet, distance: Int8) -> Inet { moved(a, -i128::from(distance)) }

        #[operator("-")]
        Immutable fn(a: Inet, b: Inet) -> Int8 {
            same_family(a, b, "subtract")?;
            a.address.checked_signed_diff(b.address).and_then(|it| it.try_into().ok()).ok_or_else(out_of_range)
        }
    },
];

fn all_ones(a: Network) -> u128 {
    Network { prefix: 0, ..a }.host_mask()
}

fn contains(outer: Network, inner: Network) -> bool {
    outer.bits == inner.bits
        && outer.prefix <= inner.prefix
        && outer.address ^ inner.address <= outer.host_mask()
}

fn with_prefix(a: Network, prefix: i64) -> Result<Network> {
    match prefix {
        -1 => Ok(Network { prefix: a.bits, ..a }),
        0.. if prefix <= a.bits.into() => Ok(Network { prefix: prefix as u8, ..a }),
        _ => Err(SqlError::invalid_parameter(format!("invalid mask length: {prefix}"))),
    }
}

/// The first, with the longer of the two prefixes.
fn same_family(a: Network, b: Network, verb: &str) -> Result<Network> {
    if a.bits != b.bits {
        return Err(SqlError::invalid_parameter(format!(
            "cannot {verb} inet values of different sizes"
        )));
    }
    Ok(Network { prefix: a.prefix.max(b.prefix), ..a })
}

fn moved(a: Network, distance: i128) -> Result<Network> {
    let address = a.address.checked_add_signed(distance).filter(|&address| address <= all_ones(a));
    Ok(Network { address: address.ok_or_else(out_of_range)?, ..a })
}

fn out_of_range() -> SqlError {
    SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "result is out of range")
}
