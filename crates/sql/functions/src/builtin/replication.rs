//! Replicas, and the stream that feeds them and backups.

use crate::declare::{Topic, defaults, function, named};
use crate::value::*;
use std::time::Duration;
use unlatch_types::{Result, SqlError, Timestamp};

/// What these functions ask of the server.
pub trait Replication {
    /// Answers one request of a follower.
    fn answer_follower(&mut self, request: &[u8]) -> Result<Vec<u8>>;

    /// None on a primary.
    fn replay(&self) -> Option<Replay>;

    /// False if it did not finish within `patience`.
    fn promote(&mut self, patience: Option<Duration>) -> Result<bool>;

    fn drop_slot(&mut self, name: &str) -> Result<()>;

    fn require_primary(&self) -> Result<()>;

    fn require_replica(&self) -> Result<()>;
}

/// How far a replica is.
pub struct Replay {
    pub received: u64,
    pub applied: u64,
    pub last_commit: Option<Timestamp>,
}

pub(super) const TOPIC: Topic = &[declare! {
    #[function("unlatch_stream")]
    Volatile fn[call](request: Bytea) -> Bytea {
        let reply = call.context.replication().answer_follower(request)?;
        Ok(call.arena.alloc_slice_copy(&reply))
    }

    #[function("pg_last_wal_receive_lsn")]
    Volatile fn[call]() -> Nullable<PgLsn> {
        Ok(call.context.replication().replay().map(|it| it.received))
    }

    #[function("pg_last_wal_replay_lsn")]
    Volatile fn[call]() -> Nullable<PgLsn> {
        Ok(call.context.replication().replay().map(|it| it.applied))
    }

    #[function("pg_last_xact_replay_timestamp")]
    Volatile fn[call]() -> Nullable<TimestampTz> {
        Ok(call.context.replication().replay().and_then(|it| it.last_commit))
    }

    #[function("pg_is_wal_replay_paused")]
    Volatile fn[call]() -> Bool { call.context.replication().require_replica().map(|()| false) }

    #[function("pg_promote"), named(&["wait", "wait_seconds"]), defaults(&["true", "60"])]
    Volatile fn[call](waits: Bool, seconds: Int4) -> Bool {
        let seconds = u64::try_from(seconds).ok().filter(|&it| it > 0).ok_or_else(|| {
            let message = "\"wait_seconds\" must not be negative or zero";
            SqlError::new(unlatch_types::SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message)
        })?;
        call.context.replication().promote(waits.then(|| Duration::from_secs(seconds)))
    }

    #[function("pg_drop_replication_slot")]
    Volatile fn[call](name: Name) -> Void {
        call.context.replication().drop_slot(&String::from_utf8_lossy(name))
    }
}];
