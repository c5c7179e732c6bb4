//! Operators and functions of `inet`, `cidr`, `macaddr` and `macaddr8`.

use super::bytes::keep;
use crate::CastContext::{Assignment, Implicit};
use crate::declare::{Declaration, Topic, cast, function, operator};
use crate::value::*;
use unlatch_types::{Network, Result, SqlError, SqlState, Type, widened_address};

macro_rules! hardware_addresses {
    ($($ty:ident)*) => {
        declare! {$(
            #[function("trunc")]
            Immutable fn[call](a: $ty) -> $ty { keep(call, [&a[..3], &[0; 5][..a.len() - 3]].concat()) }

            #[operator("~")]
            Immutable fn[call](a: $ty) -> $ty { Ok(call.arena.alloc_slice_fill_iter(a.iter().map(|a| !a))) }

            #[operator("&")]
            Immutable fn[call](a: $ty, b: $ty) -> $ty { Ok(call.arena.alloc_slice_fill_with(a.len(), |at| a[at] & b[at])) }

            #[operator("|")]
            Immutable fn[call](a: $ty, b: $ty) -> $ty { Ok(call.arena.alloc_slice_fill_with(a.len(), |at| a[at] | b[at])) }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    &[Declaration::Relabel(Implicit, Type::Cidr, Type::Inet)],
    hardware_addresses!(Macaddr Macaddr8),
    declare! {
        #[cast(Implicit)]
        Immutable fn[call](a: Macaddr) -> Macaddr8 { keep(call, widened_address(a)) }

        #[cast(Implicit)]
        Immutable fn[call](a: Macaddr8) -> Macaddr {
            if a[3..5] != [0xFF, 0xFE] {
                let message = "macaddr8 data out of range to convert to macaddr";
                return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
            }
            keep(call, [&a[..3], &a[5..]].concat())
        }

        #[function("macaddr8_set7bit")]
        Immutable fn[call](a: Macaddr8) -> Macaddr8 { keep(call, [&[a[0] | 2], &a[1..]].concat()) }

        #[function("abbrev")]
        Immutable fn[call](a: Inet) -> Text { keep(call, Type::Inet.to_text(a.to_datum(call.arena), call.context)) }

        #[function("abbrev")]
        Immutable fn[call](a: Cidr) -> Text { keep(call, format!("{}/{}", abbreviated(a), a.prefix)) }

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

/// A network's address without the parts that lie wholly beyond its prefix.
fn abbreviated(a: Network) -> String {
    let (host, prefix) = (a.host(), usize::from(a.prefix));
    if host.contains('.') {
        let unused = (usize::from(a.bits) - prefix) / 8;
        return host.rsplitn(unused.min(3) + 1, '.').last().unwrap_or_default().to_owned();
    }
    let word = |at: usize| (a.address >> (112 - 16 * at)) as u16;
    let words: Vec<_> = (0..prefix.div_ceil(16).max(2)).map(word).collect();
    let zeros =
        |start: usize| start..start + words[start..].iter().take_while(|&&it| it == 0).count();
    let longest =
        (0..words.len()).rev().map(zeros).max_by_key(ExactSizeIterator::len).unwrap_or_default();
    let spelled =
        |words: &[u16]| words.iter().map(|it| format!("{it:x}")).collect::<Vec<_>>().join(":");
    match longest.is_empty() {
        true => spelled(&words),
        false => {
            format!("{}::{}", spelled(&words[..longest.start]), spelled(&words[longest.end..]))
        }
    }
}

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
