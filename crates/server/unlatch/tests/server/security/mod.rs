//! TLS, the rules for logins, the Unix socket, and the limits on connections, as libpq meets them.

mod crowds;
mod passwords;
mod rules;
mod socket;
mod tls;

use crate::process::Server;
use rustix::process::Signal;
use std::process::Output;
use unlatch_harness::{eventually, postgres};

/// What psql prints for a statement, or else its complaint. `connection` adds to the usual one.
fn psql(server: &Server, connection: &str, sql: &str) -> Result<String, String> {
    let mut psql = postgres::client("psql", server.port);
    psql.current_dir(server.data()).env("HOME", server.data());
    printed(
        psql.args(["-XAtw", "-c", sql, &format!("dbname=postgres {connection}")]).output().unwrap(),
    )
}

fn printed(output: Output) -> Result<String, String> {
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn assert_admits(server: &Server, connection: &str) {
    assert_eq!(psql(server, connection, "SELECT 1").as_deref(), Ok("1"), "{connection}");
}

#[track_caller]
fn assert_refuses(server: &Server, connection: &str, reason: &str) {
    let outcome = psql(server, connection, "SELECT 1");
    assert!(outcome.as_ref().is_err_and(|it| it.contains(reason)), "{connection}: {outcome:?}");
}

fn write(server: &Server, file: &str, text: &str) {
    std::fs::write(server.data().join(file), text).unwrap();
}

/// What the server logged of it, if it refused.
fn reload(server: &Server) -> Result<(), String> {
    let before = server.log().len();
    server.signal(Signal::HUP);
    eventually("the server has reloaded", || server.log()[before..].contains(" reloaded"));
    let log = server.log().split_off(before);
    if log.contains("not reloaded") { Err(log) } else { Ok(()) }
}

#[track_caller]
fn follow(server: &Server, rules: &str) {
    write(server, "pg_hba.conf", rules);
    reload(server).unwrap();
}
