//! `unlatch top`, as it reports without a terminal.

use crate::process::Server;
use std::process::{Command, Output};
use unlatch_harness::{Client, Message, PASSWORD, eventually};

fn top(port: u16) -> Output {
    let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
    let mut command = Command::new(env!("CARGO_BIN_EXE_unlatch"));
    command.args(["top", "--interval", "0.2", &url]).env("PGPASSWORD", PASSWORD).output().unwrap()
}

/// The first report that has this verdict, with single spaces.
fn report_with(server: &Server, verdict: &str) -> String {
    let mut report = String::new();
    eventually(verdict, || {
        let output = top(server.port);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(!text.contains(|it: char| it.is_control() && it != '\n'), "{text:?}");
        report = text.split(' ').filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ");
        report.lines().nth(1).is_some_and(|line| line.starts_with(verdict))
    });
    report
}

#[test]
fn it_names_the_bottleneck() {
    let server = Server::start(&["wait_sample_interval=10ms"]);
    let idle = report_with(&server, "No bottleneck: the server is idle.");
    assert!(idle.contains("commits 0/s") && !idle.contains("unlatch top */"), "{idle}");

    let mut busy = server.connect();
    busy.send(&[Message::query("SELECT pg_sleep(600)")]);
    let report = report_with(&server, "Sleep: ");
    assert!(
        report.contains("in SELECT pg_sleep($1)") && report.contains("active 1 of 1"),
        "{report}"
    );
}

#[test]
fn it_draws_the_blockers_of_another_database() {
    let server = Server::start(&["wait_sample_interval=10ms"]);
    let mut observer = server.connect();
    observer.run("CREATE DATABASE shop");
    let [mut holder, mut first, mut second] = [(); 3].map(|()| {
        let parameters = [("user", "postgres"), ("database", "shop")];
        Client::login(server.port, &parameters, PASSWORD).unwrap().unwrap()
    });
    holder.run("CREATE TABLE stock (item text PRIMARY KEY); CREATE TABLE other ()");
    holder.run("INSERT INTO stock VALUES (E'\\x1b[2J茶')");
    holder.run("BEGIN; DELETE FROM stock");
    first.send(&[Message::query("BEGIN; LOCK other; DELETE /* \x07\n */ FROM stock")]);
    assert!(first.waits(&mut observer));
    second.send(&[Message::query("TABLE other")]);

    let report =
        report_with(&server, &format!("A blocker: pid {}, idle in transaction", holder.pid));
    for expected in [
        "holds stock where item = \u{FFFD}[2J茶, and 2 connections wait".to_owned(),
        format!("\n{} idle in transaction ", holder.pid),
        format!("\n└ {} row item = ", first.pid),
        format!("└ {} table other ", second.pid),
        " other (the whole table)".to_owned(),
    ] {
        assert!(report.contains(&expected), "{expected} is not in:\n{report}");
    }
}

#[test]
fn it_fails_without_a_server() {
    let mut server = Server::start(&[]);
    server.stop(rustix::process::Signal::TERM);
    let output = top(server.port);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
}
