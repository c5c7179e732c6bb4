//! The server's log.

use crate::process::{Server, serve};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use tempfile::TempDir;
use unlatch_harness::{Client, Message, eventually};

fn entries(server: &Server) -> Vec<Value> {
    server.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn logged_statements(server: &Server) -> Vec<String> {
    let messages = entries(server).into_iter().map(|it| it["message"].as_str().unwrap().to_owned());
    messages.filter(|it| it.starts_with("statement: ") || it.starts_with("execute: ")).collect()
}

#[test]
fn json_lines_tell_of_a_connection_and_its_errors() {
    let server =
        Server::start(&["log_destination=jsonlog", "log_connections=on", "log_disconnections=on"]);
    let mut client = server.connect();
    let pid = client.pid;
    client.try_query("SELECT 1 / 0").unwrap().unwrap_err();
    client.run("DO 'BEGIN RAISE NOTICE ''unheard''; RAISE LOG ''heard''; END'");
    client.run("SET log_min_error_statement = panic");
    client.try_query("SELECT 2 / 0").unwrap().unwrap_err();
    client.run("SET log_min_messages = fatal");
    client.try_query("SELECT 3 / 0").unwrap().unwrap_err();
    drop(client);
    eventually("the end is logged", || server.log().contains("disconnection: session time: 0:0"));
    let own: Vec<_> = entries(&server).into_iter().filter(|it| it["pid"] == pid).collect();
    assert!(own.iter().all(|it| it["user"] == "postgres" && it["dbname"] == "postgres"));
    let summary = |it: &Value| json!([it["error_severity"], it["message"], it["statement"]]);
    let expected = [
        json!(["LOG", "connection authorized", null]),
        json!(["ERROR", "division by zero", "SELECT 1 / 0"]),
        json!(["LOG", "heard", null]),
        json!(["ERROR", "division by zero", null]),
    ];
    assert_eq!(own[..own.len() - 1].iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(
        (&own[0]["remote_host"], &own[1]["state_code"]),
        (&json!("127.0.0.1"), &json!("22012"))
    );
}

#[test]
fn log_statement_chooses_by_kind() {
    let server = Server::start(&["log_destination=jsonlog"]);
    let mut client = server.connect();
    let statements =
        ["CREATE TABLE IF NOT EXISTS t (n int)", "INSERT INTO t VALUES (7)", "TABLE t"];
    for (level, count) in [("none", 0), ("ddl", 1), ("mod", 2), ("all", 3)] {
        client.run(&format!("SET log_statement = '{level}'"));
        let before = logged_statements(&server).len();
        statements.iter().for_each(|sql| _ = client.run(sql));
        let expected: Vec<_> =
            statements[..count].iter().map(|it| format!("statement: {it}")).collect();
        assert_eq!(logged_statements(&server)[before..], expected);
    }
    let (parse, bind) = (Message::parse("", "SELECT 42", &[]), Message::bind("", "", 0, &[]));
    client.exchange(&[parse, bind, Message::execute("", 0), Message::sync()]);
    assert_eq!(logged_statements(&server).last().unwrap(), "execute: SELECT 42");
}

#[test]
fn a_client_cannot_forge_a_line_or_leave_a_password() {
    for form in ["stderr", "jsonlog"] {
        let server = Server::start(&["log_statement=all", &format!("log_destination={form}")]);
        let (mut client, before) = (server.connect(), server.log().len());
        client
            .try_query("SELECT '\nforged\rforged\u{2028}forged\x1b[2J'::int")
            .unwrap()
            .unwrap_err();
        client.run("CREATE ROLE ann PASSWORD 'hunter2'");
        client.try_query("CREATE ROLE ann PASSWORD 'hunter2'").unwrap().unwrap_err();
        client.try_query("ALTER ROLE ann PASSWORD 'hunter2").unwrap().unwrap_err();
        let log = &server.log()[before..];
        assert!(log.contains("forged") && log.contains("CREATE ROLE ann"), "{log}");
        assert!(!log.contains("hunter2") && !log.contains(['\r', '\u{2028}', '\x1b']), "{log}");
        assert!(log.lines().all(|line| line.starts_with(['2', '{'])), "{log}");
    }
}

#[test]
fn a_reload_changes_the_form() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run("ALTER SYSTEM SET log_destination = jsonlog");
    client.run("SELECT pg_reload_conf()");
    assert!(server.log().ends_with("\"message\":\"the configuration was reloaded\"}\n"));
}

#[test]
fn a_log_that_nobody_reads_stalls_nobody() {
    let home = TempDir::new().unwrap();
    let mut command = serve(home.path());
    let mut process =
        command.args(["-c", "log_statement=all"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
    let ready = lines.find(|line| line.contains("psql -h")).unwrap();
    let port = ready.split(' ').skip_while(|&word| word != "-p").nth(1).unwrap();
    let outcome = std::panic::catch_unwind(|| {
        let mut client = Client::connect(port.parse().unwrap());
        // Each is logged six times as long.
        let long = format!("SELECT 1 -- {}", "\x1b".repeat(100_000));
        (0..16).for_each(|_| assert_eq!(client.run(&long), "1"));
    });
    let is_counted = outcome.is_ok() && lines.any(|line| line.contains("lines were dropped"));
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(is_counted);
}
