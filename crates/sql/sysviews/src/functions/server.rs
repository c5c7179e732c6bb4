//! What pools and health checks ask about the server.

use unlatch_functions::declare;
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;

pub(super) const TOPIC: Topic = &[declare! {
    #[function("pg_postmaster_start_time")]
    Stable fn[call]() -> TimestampTz { Ok(call.context.server_started()) }

    #[function("pg_conf_load_time")]
    Stable fn[call]() -> TimestampTz { Ok(call.context.settings_loaded()) }

    #[function("pg_reload_conf")]
    Volatile fn[call]() -> Bool { call.context.reload_settings() }

    // The statistics views are never read from a snapshot, and nothing waits to be flushed to them.
    #[function("pg_stat_clear_snapshot"), function("pg_stat_force_next_flush")]
    Volatile fn() -> Void { Ok(()) }

    #[function("pg_jit_available")]
    Volatile fn() -> Bool { Ok(false) }
}];
