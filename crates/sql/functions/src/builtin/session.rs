//! What a connection can ask about itself and its server, or do to them.

use crate::CastContext::Explicit;
use crate::declare::{Topic, cast, function};
use crate::value::*;
use crate::{Call, Signal};
use std::env::consts::{ARCH, OS};
use std::time::Duration;
use unlatch_types::{self as types, Array, ArrayBuilder, Datum, Result, SqlError, SqlState, Type};

const LONGEST_NAP_SECONDS: f64 = 86_400.0;

pub(super) const TOPIC: Topic = &[declare! {
    #[function("version")]
    Stable fn[call]() -> Text {
        let version = as_str(setting(call, b"server_version")?);
        Ok(keep(call, &format!("PostgreSQL {version} on {ARCH}-{OS}, {}-bit", usize::BITS)))
    }

    #[function("current_database")]
    Stable fn[call]() -> Name { Ok(keep(call, call.context.database_name())) }

    #[function("current_user"), function("getpgusername")]
    Stable fn[call]() -> Name { Ok(keep(call, &call.context.user_name())) }

    #[function("session_user")]
    Stable fn[call]() -> Name { Ok(keep(call, &call.context.session_user_name())) }

    #[function("current_schema")]
    Stable fn[call]() -> Nullable<Name> {
        Ok(call.context.current_schema().map(|name| keep(call, &name)))
    }

    #[function("pg_backend_pid")]
    Stable fn[call]() -> Int4 { Ok(call.context.backend_pid().into()) }

    #[function("inet_client_addr")]
    Stable fn[call]() -> Nullable<Inet> { Ok(call.context.addresses().map(|ends| ends[0].ip().into())) }

    #[function("inet_client_port")]
    Stable fn[call]() -> Nullable<Int4> { Ok(call.context.addresses().map(|ends| ends[0].port().into())) }

    #[function("inet_server_addr")]
    Stable fn[call]() -> Nullable<Inet> { Ok(call.context.addresses().map(|ends| ends[1].ip().into())) }

    #[function("inet_server_port")]
    Stable fn[call]() -> Nullable<Int4> { Ok(call.context.addresses().map(|ends| ends[1].port().into())) }

    #[function("txid_current")]
    Stable fn[call]() -> Nullable<Int8> { transaction_number(call, true) }

    #[function("txid_current_if_assigned")]
    Stable fn[call]() -> Nullable<Int8> { transaction_number(call, false) }

    #[function("pg_current_xact_id")]
    Stable fn[call]() -> Nullable<Xid8> { transaction_number(call, true) }

    #[cast(Explicit)]
    Immutable fn(number: Xid8) -> Xid { Ok((number as u32).into()) }

    #[function("pg_column_size")]
    Stable fn[call](value: Any) -> Int4 {
        // A value of variable length counts with a header, as in PostgreSQL.
        let length = i64::from(call.argument_types[0].length());
        Ok(if length > 0 { length } else { value.as_bytes().len() as i64 + if length == -1 { 4 } else { 1 } })
    }

    #[function("pg_current_xact_id_if_assigned")]
    Stable fn[call]() -> Nullable<Xid8> { transaction_number(call, false) }

    #[function("pg_typeof")]
    Stable fn[call](_value: Nullable<Any>) -> Regtype { Ok(call.argument_types[0].oid().0.into()) }

    #[function("current_setting")]
    Stable fn[call](name: Text) -> Text { setting(call, name) }

    #[function("current_setting")]
    Stable fn[call](name: Text, may_be_missing: Bool) -> Nullable<Text> {
        match setting(call, name) {
            Err(error) if may_be_missing && error.state == SqlState::UNDEFINED_OBJECT => Ok(None),
            value => value.map(Some),
        }
    }

    #[function("set_config")]
    Volatile fn[call](name: Nullable<Text>, value: Nullable<Text>, local: Nullable<Bool>) -> Text {
        let name = name.ok_or_else(|| {
            SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "SET requires parameter name")
        })?;
        call.context.set_setting(as_str(name), value.map(as_str), local == Some(true))?;
        setting(call, name)
    }

    #[function("pg_sleep")]
    Volatile fn[call](seconds: Float8) -> Void { sleep(call, seconds) }

    #[function("pg_sleep_for")]
    Volatile fn[call](length: Interval) -> Void { sleep(call, length.span() as f64 / 1e6) }

    #[function("pg_sleep_until")]
    Volatile fn[call](end: TimestampTz) -> Void {
        sleep(call, end.0.saturating_sub(types::Timestamp::now().0) as f64 / 1e6)
    }

    #[function("pg_export_snapshot")]
    Volatile fn[call]() -> Text { call.context.export_snapshot().map(|name| keep(call, &name)) }

    #[function("pg_notification_queue_usage")]
    Volatile fn[call]() -> Float8 { Ok(call.context.notification_backlog()) }

    #[function("pg_blocking_pids")]
    Volatile fn[call](pid: Int4) -> ArrayOf<Int4> { blockers(call, pid, false) }

    #[function("pg_safe_snapshot_blocking_pids")]
    Volatile fn[call](pid: Int4) -> ArrayOf<Int4> { blockers(call, pid, true) }

    #[function("pg_isolation_test_session_is_blocked")]
    Volatile fn[call](pid: Int4, others: ArrayOf<Int4>) -> Bool {
        let (blockers, is_deferring) = call.context.blockers_of(pid as u32);
        let is_blocker = |other: Datum| !other.is_null() && blockers.contains(&other.as_int());
        Ok(is_deferring || Array::read(call.argument_types[1], others).iter().any(is_blocker))
    }

    #[function("pg_cancel_backend")]
    Volatile fn[call](pid: Int4) -> Bool { signal(call, pid, Signal::Cancel) }

    #[function("pg_terminate_backend"), crate::declare::named(&["pid", "timeout"]), crate::declare::defaults(&["0"])]
    Volatile fn[call](pid: Int4, milliseconds: Int8) -> Bool { terminate_within(call, pid, milliseconds) }

    #[function("pg_prewarm")]
    Volatile fn[call](relation: Nullable<Regclass>) -> Int8 {
        let oid = relation.ok_or_else(|| SqlError::invalid_parameter("relation cannot be null"))?;
        Ok(call.context.prewarm(types::Oid(oid as u32))? as i64)
    }
}];

fn keep<'a>(call: &Call<'_, 'a>, text: &str) -> &'a [u8] {
    call.arena.alloc_slice_copy(text.as_bytes())
}

fn setting<'a>(call: &Call<'_, 'a>, name: &[u8]) -> Result<&'a [u8]> {
    let name = as_str(name);
    call.context.check_may_examine(name)?;
    call.context.setting(name).map(|value| keep(call, &value)).ok_or_else(|| {
        let message = format!("unrecognized configuration parameter \"{name}\"");
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

fn sleep(call: &mut Call<'_, '_>, mut seconds: f64) -> Result<()> {
    while seconds > 0.0 {
        call.context.sleep(Duration::from_secs_f64(seconds.min(LONGEST_NAP_SECONDS)))?;
        seconds -= LONGEST_NAP_SECONDS;
    }
    Ok(())
}

fn signal(call: &mut Call<'_, '_>, pid: i64, signal: Signal) -> Result<bool> {
    if !u32::try_from(pid).map_or(Ok(false), |pid| call.context.signal_backend(pid, signal))? {
        let message = format!("PID {pid} is not a PostgreSQL backend process");
        call.context.notice(SqlError::warning(SqlState::WARNING, message));
        return Ok(false);
    }
    // A connection that signals itself must not finish the statement first.
    call.context.check_interrupts().map(|()| true)
}

fn blockers<'a>(call: &Call<'_, 'a>, pid: i64, of_safe_snapshot: bool) -> Result<Datum<'a>> {
    let (pids, is_deferring) = call.context.blockers_of(pid as u32);
    let pids = pids.into_iter().filter(|_| is_deferring == of_safe_snapshot);
    ArrayBuilder::collect(Type::Int4, pids.map(Datum::Int), call.arena)
}

fn transaction_number(call: &mut Call<'_, '_>, assign: bool) -> Result<Option<i64>> {
    Ok(call.context.transaction_number(assign)?.map(|number| number as i64))
}

/// Ends a connection, and waits until it is gone.
fn terminate_within(call: &mut Call<'_, '_>, pid: i64, milliseconds: i64) -> Result<bool> {
    use std::time::{Duration, Instant};
    let negative =
        SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "\"timeout\" must not be negative");
    let limit = Duration::from_millis(u64::try_from(milliseconds).map_err(|_| negative)?);
    let started = Instant::now();
    if !signal(call, pid, Signal::Terminate)? {
        return Ok(false);
    }
    while !limit.is_zero() && call.context.signal_backend(pid as u32, Signal::Terminate)? {
        if started.elapsed() >= limit {
            let message = format!(
                "backend with PID {pid} did not terminate within {milliseconds} milliseconds"
            );
            call.context.notice(SqlError::warning(SqlState::WARNING, message));
            return Ok(false);
        }
        call.context.sleep(Duration::from_millis(2))?;
    }
    Ok(true)
}
