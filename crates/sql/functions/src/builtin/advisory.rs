//! Advisory locks and notifications, by which applications coordinate.

use super::regex::Listed;
use crate::declare::{Declaration, Topic, function};
use crate::value::*;
use crate::{AdvisoryAction, AdvisoryLock, Function, Volatility};
use unlatch_types::{OwnedDatum, Type};

/// Each has an exclusive and a shared form, and takes one key or two halves.
macro_rules! advisory {
    ($name:literal -> $result:ty = $convert:expr, $action:expr) => {
        declare! {
            #[function($name)]
            Volatile fn[call](key: Int8) -> $result {
                call.context.advisory_lock(whole(key, false), $action).map($convert)
            }

            #[function($name)]
            Volatile fn[call](high: Int4, low: Int4) -> $result {
                call.context.advisory_lock(pair(high, low, false), $action).map($convert)
            }

            #[function(concat!($name, "_shared"))]
            Volatile fn[call](key: Int8) -> $result {
                call.context.advisory_lock(whole(key, true), $action).map($convert)
            }

            #[function(concat!($name, "_shared"))]
            Volatile fn[call](high: Int4, low: Int4) -> $result {
                call.context.advisory_lock(pair(high, low, true), $action).map($convert)
            }
        }
    };
}

pub(super) const TOPIC: Topic = &[
    advisory!("pg_advisory_lock" -> Void = drop, AdvisoryAction::Lock { waits: true, for_transaction: false }),
    advisory!("pg_advisory_xact_lock" -> Void = drop, AdvisoryAction::Lock { waits: true, for_transaction: true }),
    advisory!("pg_try_advisory_lock" -> Bool = bool::from, AdvisoryAction::Lock { waits: false, for_transaction: false }),
    advisory!("pg_try_advisory_xact_lock" -> Bool = bool::from, AdvisoryAction::Lock { waits: false, for_transaction: true }),
    advisory!("pg_advisory_unlock" -> Bool = bool::from, AdvisoryAction::Unlock),
    declare! {
        #[function("pg_advisory_unlock_all")]
        Volatile fn[call]() -> Void {
            call.context.release_advisory_locks();
            Ok(())
        }

        #[function("pg_notify")]
        Volatile fn[call](channel: Nullable<Text>, payload: Nullable<Text>) -> Void {
            call.context.notify(channel.map_or("", as_str), payload.map_or("", as_str))
        }
    },
    &[Declaration::Function(
        &[function("pg_listening_channels")],
        Function {
            volatility: Volatility::Stable,
            ..Function::set_returning(&[], Type::Text, |call, _| {
                let names: Vec<_> = call
                    .context
                    .listening_channels()
                    .iter()
                    .map(|it| OwnedDatum::text(it))
                    .collect();
                Ok(Box::new(Listed(names.into_iter())))
            })
        },
    )],
];

fn whole(key: i64, is_shared: bool) -> AdvisoryLock {
    AdvisoryLock { key, is_pair: false, is_shared }
}

fn pair(high: i64, low: i64, is_shared: bool) -> AdvisoryLock {
    AdvisoryLock { key: high << 32 | i64::from(low as u32), is_pair: true, is_shared }
}
