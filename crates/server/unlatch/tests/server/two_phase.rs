//! Prepared transactions keep their changes and their locks, through kills and clean stops.

use crate::process::Server;
use rustix::process::Signal;
use unlatch_harness::{Client, Message, PASSWORD};

fn start() -> (Server, Client) {
    let server = Server::start(&["max_prepared_transactions=3"]);
    let mut client = server.connect();
    client.run(
        "CREATE TABLE accounts (id int PRIMARY KEY, balance int, note text);
         INSERT INTO accounts SELECT id, 100 FROM generate_series(1, 5) AS id",
    );
    (server, client)
}

fn prepare(client: &mut Client, name: &str, sql: &str) {
    client.run(&format!("BEGIN; {sql}; PREPARE TRANSACTION '{name}'"));
}

/// The SQLSTATE, or `ok`.
fn attempt(client: &mut Client, sql: &str) -> String {
    client.try_query(sql).unwrap().map_or_else(|error| error.code, |_| "ok".to_owned())
}

fn restarted(server: &mut Server, signal: Signal) -> Client {
    server.restart(signal);
    let mut client = server.connect();
    client.run("SET lock_timeout = '20ms'");
    client
}

#[test]
fn changes_and_locks_outlast_restarts() {
    let (mut server, mut client) = start();
    client.run("CREATE TABLE guarded ()");
    prepare(
        &mut client,
        "pay",
        "UPDATE accounts SET balance = 0 WHERE id = 1;
         UPDATE accounts SET balance = 70, note = repeat('x', 30000) WHERE id = 1;
         SAVEPOINT s; DELETE FROM accounts; ROLLBACK TO s;
         DELETE FROM accounts WHERE id = 2; INSERT INTO accounts VALUES (6, 130);
         SELECT FROM accounts WHERE id = 3 FOR KEY SHARE;
         LOCK guarded IN SHARE MODE; SELECT pg_advisory_xact_lock(7)",
    );
    prepare(&mut client, "void", "UPDATE accounts SET balance = -1 WHERE id = 3");
    client.run("CHECKPOINT");
    for signal in [Signal::KILL, Signal::TERM, Signal::KILL] {
        client = restarted(&mut server, signal);
        let listed = client.run("SELECT gid, owner, database FROM pg_prepared_xacts");
        assert_eq!(listed, "pay|postgres|postgres\nvoid|postgres|postgres");
        assert_eq!(client.run("SELECT count(*), sum(balance) FROM accounts"), "5|500");
        for blocked in [
            "UPDATE accounts SET balance = 1 WHERE id = 1",
            "INSERT INTO accounts VALUES (6, 0)",
            "INSERT INTO guarded DEFAULT VALUES",
            "SELECT pg_advisory_lock(7)",
        ] {
            assert_eq!(attempt(&mut client, blocked), "55P03", "{blocked}");
        }
    }
    client.run("ROLLBACK PREPARED 'void'");
    assert_eq!(attempt(&mut client, "DELETE FROM accounts WHERE id = 3"), "55P03");
    client
        .run("UPDATE accounts SET balance = 101 WHERE id = 3; INSERT INTO accounts VALUES (7, 7)");
    client = restarted(&mut server, Signal::KILL);
    client.run("COMMIT PREPARED 'pay'");
    client.run("SELECT pg_advisory_lock(7); INSERT INTO guarded DEFAULT VALUES");
    client = restarted(&mut server, Signal::KILL);
    assert_eq!(
        client.run("SELECT id, balance, length(note) FROM accounts ORDER BY id"),
        "1|70|30000\n3|101|NULL\n4|100|NULL\n5|100|NULL\n6|130|NULL\n7|7|NULL"
    );
    assert_eq!(client.run("SELECT count(*) FROM pg_prepared_xacts"), "0");
    server.stop(Signal::TERM);
    assert_eq!(server.check(), Ok(()));
}

#[test]
fn a_load_outlasts_a_restart() {
    let (mut server, mut client) = start();
    client.run("CREATE TABLE numbers (n int); INSERT INTO numbers VALUES (-1)");
    let load =
        "INSERT INTO numbers SELECT generate_series(1, 200); DELETE FROM numbers WHERE n > 100";
    prepare(&mut client, "load", load);
    client.run("INSERT INTO numbers VALUES (-2)");
    client = restarted(&mut server, Signal::KILL);
    client.run("COMMIT PREPARED 'load'");
    assert_eq!(client.run("SELECT count(*), sum(n) FROM numbers"), "102|5047");
}

#[test]
fn definitions_outlast_restarts() {
    let (mut server, mut client) = start();
    client.run("CREATE TABLE old (); CREATE ROLE clerk; GRANT SELECT ON accounts TO clerk");
    prepare(
        &mut client,
        "migration",
        "DROP TABLE old; CREATE TABLE new (id serial PRIMARY KEY, word text);
         INSERT INTO new (word) SELECT 'w' || n FROM generate_series(1, 3000) AS n;
         CREATE INDEX by_word ON new (word); COMMENT ON COLUMN new.word IS 'a word';
         CREATE TABLE fleeting (); DROP TABLE fleeting; REVOKE SELECT ON accounts FROM clerk",
    );
    prepare(&mut client, "abandoned", "CREATE TABLE never AS SELECT 1");
    server.stop(Signal::KILL);
    assert_eq!(server.check(), Ok(()));
    server.respawn();
    server.await_ready();
    server.connect().run("CREATE TABLE bystander AS SELECT 5 AS five");
    client = restarted(&mut server, Signal::KILL);
    let mut clerk = server.connect();
    clerk.run("SET ROLE clerk; SELECT FROM accounts");
    assert_eq!(attempt(&mut client, "TABLE new"), "42P01");
    assert_eq!(attempt(&mut client, "TABLE old"), "55P03");
    assert_eq!(attempt(&mut clerk, "COMMIT PREPARED 'migration'"), "42501");
    client.run("COMMIT PREPARED 'migration'");
    client.run("ROLLBACK PREPARED 'abandoned'");
    assert_eq!(attempt(&mut clerk, "SELECT FROM accounts"), "42501");
    for _ in 0..2 {
        assert_eq!(client.run("INSERT INTO new (word) VALUES ('') RETURNING id > 3000"), "t");
        assert_eq!(client.run("SELECT id FROM new WHERE word = 'w2999'"), "2999");
        let others = "SELECT to_regclass('old'), to_regclass('never'), col_description('new'::regclass, 2), five FROM bystander";
        assert_eq!(client.run(others), "NULL|NULL|a word|5");
        client = restarted(&mut server, Signal::KILL);
    }
    server.stop(Signal::TERM);
    assert_eq!(server.check(), Ok(()));
}

#[test]
fn unlogged_changes_outlast_only_clean_stops() {
    let (mut server, mut client) = start();
    client.run("CREATE UNLOGGED TABLE cache (id int PRIMARY KEY); INSERT INTO cache VALUES (0)");
    prepare(&mut client, "kept", "INSERT INTO cache VALUES (1)");
    prepare(&mut client, "lost", "INSERT INTO cache VALUES (2); DELETE FROM accounts WHERE id = 1");
    client = restarted(&mut server, Signal::TERM);
    client.run("COMMIT PREPARED 'kept'");
    assert_eq!(client.run("TABLE cache"), "0\n1");
    restarted(&mut server, Signal::KILL).run("INSERT INTO cache VALUES (2), (3), (4)");
    client = restarted(&mut server, Signal::TERM);
    client.run("COMMIT PREPARED 'lost'");
    assert_eq!(client.run("TABLE cache"), "2\n3\n4");
    assert_eq!(client.run("SELECT count(*) FROM accounts"), "4");
}

#[test]
fn waiters_go_on_waiting_for_the_prepared_transaction() {
    let (server, mut client) = start();
    let (mut waiter, mut observer) = (server.connect(), server.connect());
    client.run("BEGIN; UPDATE accounts SET balance = 1 WHERE id = 1; SELECT FROM accounts WHERE id = 2 FOR SHARE");
    waiter.send(&[Message::query(
        "UPDATE accounts SET balance = balance + 1 WHERE id = 1 RETURNING balance",
    )]);
    assert!(waiter.waits(&mut observer));
    let blockers = format!("SELECT pg_blocking_pids({})", waiter.pid);
    assert_eq!(observer.run(&blockers), format!("{{{}}}", client.pid));
    client.run("PREPARE TRANSACTION 'p'");
    assert_eq!(observer.run(&blockers), "{0}");
    // The connection's next lock of the same kind is one of its own.
    client.run("SELECT FROM accounts WHERE id = 2 FOR SHARE");
    assert_eq!(
        attempt(&mut client, "SELECT FROM accounts WHERE id = 2 FOR UPDATE NOWAIT"),
        "55P03"
    );
    observer.run("COMMIT PREPARED 'p'");
    assert_eq!(waiter.outcome().unwrap().unwrap().rows, [[Some("2".to_owned())]]);
}

#[test]
fn a_prepared_transaction_wins_serialization_conflicts() {
    let (mut server, mut client) = start();
    let withdraw = |id| {
        format!(
            "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT sum(balance) FROM accounts;
             UPDATE accounts SET balance = -400 WHERE id = {id}"
        )
    };
    prepare(&mut client, "first", &withdraw(1));
    assert_eq!(attempt(&mut client, &withdraw(2)), "40001");
    client = restarted(&mut server, Signal::KILL);
    assert_eq!(attempt(&mut client, &withdraw(2)), "40001");
    client.run("COMMIT PREPARED 'first'");
    assert_eq!(attempt(&mut client, &withdraw(2)), "ok");
}

#[test]
fn refusals_roll_back() {
    let (server, mut client) = start();
    client.run("CREATE TEMP TABLE scratch ()");
    prepare(&mut client, "taken", "SELECT");
    for (sql, name, code) in [
        ("TABLE scratch", "p", "0A000"),
        ("DROP TABLE scratch", "p", "0A000"),
        ("NOTIFY channel", "p", "0A000"),
        ("DECLARE c CURSOR WITH HOLD FOR SELECT", "p", "0A000"),
        ("SELECT pg_export_snapshot()", "p", "0A000"),
        ("SELECT pg_advisory_lock(1), pg_advisory_xact_lock(1)", "p", "0A000"),
        ("SELECT", "taken", "42710"),
        ("SELECT", &"n".repeat(200), "22023"),
    ] {
        let all = format!("BEGIN; DELETE FROM accounts; {sql}; PREPARE TRANSACTION '{name}'");
        assert_eq!(attempt(&mut client, &all), code, "{sql}");
        assert_eq!(client.run("SELECT count(*) FROM accounts"), "5");
    }
    assert_eq!(attempt(&mut client, "COMMIT PREPARED 'p'"), "42704");
    assert_eq!(attempt(&mut client, "SELECT; COMMIT PREPARED 'taken'"), "25001");
    client.run("CREATE DATABASE other");
    let login =
        Client::login(server.port, &[("user", "postgres"), ("database", "other")], PASSWORD);
    let mut elsewhere = login.unwrap().unwrap();
    assert_eq!(attempt(&mut elsewhere, "COMMIT PREPARED 'taken'"), "0A000");
    prepare(&mut elsewhere, "second", "SELECT");
    assert_eq!(attempt(&mut client, "DROP DATABASE other (FORCE)"), "55006");
    prepare(&mut client, "third", "SELECT");
    assert_eq!(attempt(&mut client, "BEGIN; PREPARE TRANSACTION 'fourth'"), "53200");
}
