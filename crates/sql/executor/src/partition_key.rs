//! Which partition a key belongs to.

use crate::{Host, Pooled};
use unlatch_catalog::Address;
use unlatch_functions::{Body, Call};
use unlatch_planner::{Branch, Fence, KeyExprs};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState, partition_hash};

/// The slot of the partition that has a key.
#[inline]
pub fn route(
    branch: &Branch,
    key: &KeyExprs,
    values: &[Datum],
    host: &mut dyn Host,
) -> Result<Option<usize>> {
    Ok(branch.directory.route(address(key, values, &mut Pooled::<Vec<u8>>::default(), host)?))
}

pub fn is_within(fence: &Fence, values: &[Datum], host: &mut dyn Host) -> Result<bool> {
    Ok(fence.admits(address(&fence.key, values, &mut Pooled::<Vec<u8>>::default(), host)?))
}

#[inline]
fn address<'b>(
    key: &KeyExprs,
    values: &[Datum],
    buffer: &'b mut Vec<u8>,
    host: &mut dyn Host,
) -> Result<Address<'b>> {
    match key.hashers.iter().any(Option::is_some) {
        true => hash_by_classes(key, values, host).map(Address::Hash),
        false => Ok(key.definition.strategy.address(&key.types, values, buffer)),
    }
}

#[inline(never)]
fn hash_by_classes(key: &KeyExprs, values: &[Datum], host: &mut dyn Host) -> Result<u64> {
    let (arena, mut hash) = (Pooled::<Bump>::default(), 0);
    for (at, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_null()) {
        let own = match key.hashers[at] {
            Some(function) if let Body::Scalar(body) = function.body => {
                let (argument_types, result_type) = (function.arguments, function.result);
                let mut call = Call { context: host, arena: &arena, argument_types, result_type };
                match body.call(
                    &mut call,
                    &[value.copy_to(&arena), Datum::Int(partition_hash::SEED as i64)],
                )? {
                    Datum::Int(own) => own as u64,
                    _ => return Err(null_hash(function.name)),
                }
            }
            _ => partition_hash::of_value(key.types[at], value),
        };
        hash = partition_hash::combine(hash, own);
    }
    Ok(hash)
}

fn null_hash(function: &str) -> SqlError {
    SqlError::new(
        SqlState::NULL_VALUE_NOT_ALLOWED,
        format!("hash function {function} returned NULL"),
    )
}
