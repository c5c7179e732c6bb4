//! The current time, and conversions between zones.

use crate::CastContext::{Assignment, Implicit};
use crate::declare::{Topic, cast, function};
use crate::value::*;
use unlatch_types::{self as types, Result, TimeZone};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("now"), function("transaction_timestamp")]
    Stable fn[call]() -> TimestampTz { Ok(call.context.transaction_timestamp()) }

    #[function("statement_timestamp")]
    Stable fn[call]() -> TimestampTz { Ok(call.context.statement_timestamp()) }

    #[function("clock_timestamp")]
    Volatile fn() -> TimestampTz { Ok(types::Timestamp::now()) }

    #[cast(Implicit), function("timezone")]
    Stable fn[call](local: Timestamp) -> TimestampTz {
        local.to_utc(call.context.time_zone()).checked()
    }

    #[cast(Assignment), function("timezone")]
    Stable fn[call](instant: TimestampTz) -> Timestamp {
        instant.to_local(call.context.time_zone()).checked()
    }

    #[function("timezone")]
    Immutable fn(name: Text, local: Timestamp) -> TimestampTz {
        local.to_utc(&zone(name)?).checked()
    }

    #[function("timezone")]
    Immutable fn(name: Text, instant: TimestampTz) -> Timestamp {
        instant.to_local(&zone(name)?).checked()
    }

    #[function("isfinite")]
    Immutable fn(local: Timestamp) -> Bool { Ok(local.is_finite()) }

    #[function("isfinite")]
    Immutable fn(instant: TimestampTz) -> Bool { Ok(instant.is_finite()) }
}];

fn zone(name: &[u8]) -> Result<TimeZone> {
    let name = as_str(name);
    Ok(types::datetime::ZoneName::resolve(name, &types::DefaultEnvironment)?.into_zone())
}
