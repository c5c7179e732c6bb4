//! Functions of dates, times and intervals.

pub(super) mod arithmetic;
pub(super) mod construction;
pub(super) mod conversion;
pub(super) mod field;
pub(super) mod series;
pub(super) mod template;
pub(super) mod truncation;
pub(super) mod widening;

use crate::Call;
use crate::value::as_str;
use unlatch_types::datetime::{TimeZone, ZoneName};
use unlatch_types::{Result, SqlError, SqlState, Type};

/// The zone of a `timestamp`'s arithmetic, whose clocks never change.
fn no_zone() -> &'static TimeZone {
    TimeZone::utc()
}

fn zone_named(call: &Call<'_, '_>, name: &[u8]) -> Result<TimeZone> {
    Ok(ZoneName::resolve(as_str(name), call.context)?.into_zone())
}

#[cold]
fn unit_not_recognized(name: &[u8], ty: Type) -> SqlError {
    let name = as_str(name).to_ascii_lowercase();
    SqlError::invalid_parameter(format!("unit \"{name}\" not recognized for type {ty}"))
}

#[cold]
fn unit_not_supported(name: &[u8], ty: Type) -> SqlError {
    let name = as_str(name).to_ascii_lowercase();
    let message = format!("unit \"{name}\" not supported for type {ty}");
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}
