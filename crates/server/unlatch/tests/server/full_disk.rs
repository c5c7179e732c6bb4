//! A real file system that fills up (trap 13).

use crate::process::Server;
use unlatch_harness::{Client, eventually};

const INSERT: &str = "INSERT INTO t SELECT 1, '' FROM generate_series(1, 500)";

/// The SQLSTATE, if the statement fails.
fn failure(client: &mut Client, sql: &str) -> Option<String> {
    client.try_query(sql).unwrap().err().map(|error| error.code)
}

#[test]
fn writers_are_refused_and_readers_served_until_space_returns() {
    let Some(server) = Server::start_on_small_disk(160, &[]) else {
        return eprintln!("skipped: this system allows no mount namespace");
    };
    let ballast = server.data_in_use().join("ballast");
    std::fs::write(&ballast, vec![1; 80 << 20]).unwrap();
    let (mut client, mut open) = (server.connect(), server.connect());
    client.run("CREATE TABLE t (n int, filler char(2000))");
    open.run(&format!("BEGIN; {INSERT}"));

    let mut rows = 0;
    let refusal = loop {
        match failure(&mut client, INSERT) {
            Some(code) => break code,
            None => rows += 500,
        }
    };
    assert_eq!(refusal, "53100");
    open.run("ROLLBACK");
    client.run("CHECKPOINT");
    assert_eq!(client.run("SELECT sum(n) FROM t"), rows.to_string());

    std::fs::remove_file(ballast).unwrap();
    eventually("writing resumes", || failure(&mut client, INSERT).is_none());
    assert_eq!(client.run("SELECT sum(n) FROM t"), (rows + 500).to_string());
}

/// Until they end, nothing can be purged to make room.
#[test]
fn prepared_transactions_can_end() {
    let Some(server) = Server::start_on_small_disk(160, &["max_prepared_transactions=2"]) else {
        return eprintln!("skipped: this system allows no mount namespace");
    };
    std::fs::write(server.data_in_use().join("ballast"), vec![1; 80 << 20]).unwrap();
    let mut client = server.connect();
    client.run("CREATE TABLE t (n int, filler char(2000)); CREATE TABLE paid (n int)");
    client.run("BEGIN; INSERT INTO paid VALUES (1); PREPARE TRANSACTION 'kept'");
    client.run("BEGIN; INSERT INTO paid VALUES (2); PREPARE TRANSACTION 'undone'");
    for insert in [INSERT, "INSERT INTO t VALUES (1, '')"] {
        let refusal = std::iter::repeat_with(|| failure(&mut client, insert)).flatten().next();
        assert_eq!(refusal.as_deref(), Some("53100"));
    }
    client.run("COMMIT PREPARED 'kept'");
    client.run("ROLLBACK PREPARED 'undone'");
    assert_eq!(client.run("TABLE paid"), "1");
}
