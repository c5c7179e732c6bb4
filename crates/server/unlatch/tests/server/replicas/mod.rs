//! `unlatch serve --follow`.

mod following;
mod reading;
mod roles;
mod synchronous;

use crate::process::Server;
use unlatch_harness::{Client, PASSWORD, eventually, postgres};

fn url(server: &Server, name: &str) -> String {
    format!("postgres://postgres:{PASSWORD}@127.0.0.1:{}?application_name={name}", server.port)
}

/// One that others can find again after a restart.
fn primary(settings: &[&str]) -> Server {
    let mut server = Server::start(settings);
    server.add_arguments(&["-p", &server.port.to_string()]);
    server
}

fn replica(primary: &Server, name: &str, settings: &[&str]) -> Server {
    let mut server = Server::start_with(|command| {
        command.args(["--follow", &url(primary, name)]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
    });
    server.add_arguments(&["-p", &server.port.to_string()]);
    let mut client = server.connect();
    eventually("it follows", || client.run("SELECT count(*) FROM pg_stat_wal_receiver") == "1");
    server
}

/// A former primary refuses clients until it has heard from the new one.
fn connect_when_admitted(server: &Server) -> Client {
    let mut client = None;
    eventually("the server admits clients", || {
        client =
            Client::login(server.port, &[("user", "postgres")], PASSWORD).ok().and_then(Result::ok);
        client.is_some()
    });
    client.unwrap()
}

#[track_caller]
fn catch_up(replica: &Server, primary: &Server) {
    let end = primary.connect().run("SELECT pg_current_wal_insert_lsn()");
    let (mut client, sql) =
        (connect_when_admitted(replica), format!("SELECT pg_last_wal_replay_lsn() >= '{end}'"));
    eventually("the replica catches up", || client.run(&sql) == "t");
}

/// For one that has taken a new copy.
fn await_own_restart(replica: &mut Server) {
    eventually("the replica restarts", || replica.log().matches(" is ready on ").count() == 2);
    replica.await_ready();
}

#[track_caller]
fn code(client: &mut Client, sql: &str) -> String {
    client.try_query(sql).unwrap().expect_err(sql).code
}

#[track_caller]
fn run_program(name: &str, server: &Server, arguments: &[&str]) -> String {
    let output = postgres::client(name, server.port).args(arguments).output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
