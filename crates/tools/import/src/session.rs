//! Connections on which a value prints the same whatever the server's own settings are.

use anyhow::Result;
use postgres::Client;
use unlatch_client::{Endpoint, Explain};

/// A setting that this version of the server lacks is passed over.
const SETTINGS: &str = "
    SELECT pg_catalog.set_config('search_path', '', false);
    SELECT set_config(name, value, false)
    FROM (VALUES
        ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
        ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('array_nulls', 'on'),
        ('standard_conforming_strings', 'on'), ('row_security', 'off'),
        ('check_function_bodies', 'off'), ('client_min_messages', 'error'),
        ('default_transaction_read_only', 'off'), ('default_transaction_isolation', 'read committed'),
        ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0')
    ) wanted (name, value)
    WHERE current_setting(name, true) IS NOT NULL";

/// For running the source's routines, which may name what is in `public` without its schema.
pub const USUAL_SEARCH_PATH: &str = "SET search_path = public";

pub fn open(endpoint: &Endpoint) -> Result<Client> {
    let mut client = endpoint.connect()?;
    prepare(&mut client)?;
    Ok(client)
}

pub fn prepare(client: &mut Client) -> Result<()> {
    client.batch_execute(SETTINGS).explained()
}
