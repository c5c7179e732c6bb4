//! The write-ahead log, and positions in it.

use crate::LogPosition::{Flushed, Inserted, Written};
use crate::declare::{Topic, function, operator};
use crate::value::*;
use unlatch_types::{self as types, Result, SqlError, SqlState, Type};

macro_rules! emit_message {
    ($content:ty) => {
        declare! {
            #[function("pg_logical_emit_message")]
            Volatile fn[call](transactional: Bool, prefix: Text, content: $content) -> PgLsn {
                call.context.log_message(transactional, false, prefix, content)
            }

            #[function("pg_logical_emit_message")]
            Volatile fn[call](
                transactional: Bool, prefix: Text, content: $content, flush: Bool
            ) -> PgLsn {
                call.context.log_message(transactional, flush, prefix, content)
            }
        }
    };
}

pub(super) const TOPIC: Topic = &[
    emit_message!(Text),
    emit_message!(Bytea),
    declare! {
        #[function("pg_lsn")]
        Immutable fn(value: Numeric) -> PgLsn {
            value.to_integer("pg_lsn")?.ok_or_else(|| SqlError::invalid_parameter("pg_lsn out of range"))
        }

        #[function("pg_current_wal_insert_lsn")]
        Volatile fn[call]() -> PgLsn { position(call, Inserted) }

        #[function("pg_current_wal_lsn")]
        Volatile fn[call]() -> PgLsn { position(call, Written) }

        #[function("pg_current_wal_flush_lsn")]
        Volatile fn[call]() -> PgLsn { position(call, Flushed) }

        #[function("pg_switch_wal")]
        Volatile fn[call]() -> PgLsn { call.context.switch_log() }

        #[function("pg_wal_lsn_diff"), operator("-")]
        Immutable fn(a: PgLsn, b: PgLsn) -> Numeric { Ok((i128::from(a) - i128::from(b)).into()) }

        #[operator("+")]
        Immutable fn(position: PgLsn, bytes: Numeric) -> PgLsn {
            advance(position, &bytes, "add NaN to")
        }

        #[operator("+")]
        Immutable fn(bytes: Numeric, position: PgLsn) -> PgLsn {
            advance(position, &bytes, "add NaN to")
        }

        #[operator("-")]
        Immutable fn(position: PgLsn, bytes: Numeric) -> PgLsn {
            advance(position, &bytes.negated(), "subtract NaN from")
        }
    },
];

fn position(call: &mut crate::Call<'_, '_>, which: crate::LogPosition) -> Result<u64> {
    call.context.replication().require_primary()?;
    Ok(call.context.log_position(which))
}

fn advance(position: u64, bytes: &types::Numeric, action_if_nan: &str) -> Result<u64> {
    if bytes.is_nan() {
        let message = format!("cannot {action_if_nan} pg_lsn");
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let sum = bytes.plus(&i128::from(position).into())?;
    sum.to_integer(Type::PgLsn)?.ok_or_else(|| SqlError::invalid_parameter("pg_lsn out of range"))
}
