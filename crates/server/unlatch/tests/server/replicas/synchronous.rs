//! Commits that wait for replicas.

use super::*;
use rustix::process::Signal;
use unlatch_harness::Message;

/// Sends a change, and returns once the primary's own disk has it.
fn start_commit(client: &mut Client, observer: &mut Client, sql: &str) {
    let before = observer.run("SELECT pg_current_wal_insert_lsn()");
    client.send(&[Message::query(sql)]);
    let is_durable = format!("SELECT pg_current_wal_flush_lsn() > '{before}'");
    eventually("the commit is durable", || observer.run(&is_durable) == "t");
}

fn require(client: &mut Client, names: &str) {
    client.run(&format!("ALTER SYSTEM SET synchronous_standby_names = '{names}'"));
    client.run("SELECT pg_reload_conf()");
    eventually("it is in force", || client.run("SHOW synchronous_standby_names") == names);
}

#[test]
fn nobody_sees_a_commit_that_the_replica_lacks() {
    let mut primary = primary(&["synchronous_standby_names=one", "max_connections=3"]);
    let mut replica = replica(&primary, "ONE", &[]);
    let (mut writer, mut observer) = (primary.connect(), primary.connect());
    writer.run("CREATE TABLE t (n int)");
    replica.stop(Signal::KILL);
    for level in ["local", "off"] {
        writer.run(&format!(
            "BEGIN; SET LOCAL synchronous_commit = {level}; INSERT INTO t VALUES (0); END"
        ));
    }
    start_commit(&mut writer, &mut observer, "INSERT INTO t VALUES (1)");
    assert_eq!(observer.run(&format!("SELECT pg_cancel_backend({})", writer.pid)), "t");
    assert_eq!(observer.run("SELECT pg_sleep(0.05), sum(n), count(*) FROM t"), "|0|2");
    assert!(!writer.has_reply());

    // A stop neither hangs nor acknowledges, and the start shows nothing until the replica has it.
    assert!(primary.stop(Signal::TERM).success());
    assert!(writer.try_receive().is_err());
    primary.respawn();
    primary.await_ready();
    let mut clients = [(); 3].map(|()| primary.connect());
    clients[0].send(&[Message::query("SELECT sum(n) FROM t")]);
    std::thread::sleep(std::time::Duration::from_millis(50));
    assert!(!clients[0].has_reply());
    replica.respawn();
    assert_eq!(clients[0].outcome().unwrap().unwrap().rows, [[Some("1".to_owned())]]);

    // After a stop at which the replica had everything, reading does not wait.
    drop(clients);
    assert!(primary.stop(Signal::TERM).success());
    replica.stop(Signal::TERM);
    primary.respawn();
    primary.await_ready();
    assert_eq!(primary.connect().run("SELECT sum(n) FROM t"), "1");
}

#[test]
fn priorities_and_quorums_are_those_of_postgresql() {
    let primary = primary(&[]);
    let (mut first, second) = (replica(&primary, "a", &[]), replica(&primary, "b-2", &[]));
    let (mut writer, mut admin, mut reader) =
        (primary.connect(), primary.connect(), second.connect());
    writer.run("CREATE TABLE t (n int)");
    for text in ["ANY (a)", "0 (a)", "3 (a, b)", "a b", "b-2", "a,"] {
        let sql = format!("ALTER SYSTEM SET synchronous_standby_names = '{text}'");
        assert_eq!(code(&mut admin, &sql), "22023");
    }
    let states = "SELECT string_agg(sync_priority || sync_state, ' ' ORDER BY application_name)
        FROM pg_stat_replication";
    for (names, expected) in [
        ("\"b-2\", a", "2potential 1sync"),
        ("FIRST 2 (a, *)", "1sync 2sync"),
        ("a", "1sync 0async"),
        ("any 2 (a, \"b-2\")", "1quorum 1quorum"),
    ] {
        require(&mut admin, names);
        eventually(names, || admin.run(states) == expected);
    }
    writer.run("SET synchronous_commit = remote_apply");
    for count in 1..=10 {
        writer.run("INSERT INTO t VALUES (1)");
        assert_eq!(reader.run("SELECT count(*) FROM t"), count.to_string());
    }

    // The replica that has the commit does not show it either.
    first.stop(Signal::KILL);
    start_commit(&mut writer, &mut admin, "INSERT INTO t VALUES (1)");
    let is_ahead = "SELECT pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()";
    eventually("one replica has it", || reader.run(is_ahead) == "t");
    assert_eq!(reader.run("SELECT pg_sleep(0.02), count(*) FROM t"), "|10");
    assert!(!writer.has_reply());
    require(&mut admin, "ANY 1 (a, \"b-2\")");
    writer.outcome().unwrap().unwrap();
    assert_eq!(reader.run("SELECT count(*) FROM t"), "11");
}

#[test]
fn a_crash_of_the_primary_shows_no_other_replica_what_the_required_one_lacks() {
    let mut primary = primary(&["synchronous_standby_names=one"]);
    let (mut required, other) = (replica(&primary, "one", &[]), replica(&primary, "other", &[]));
    let (mut writer, mut reader) = (primary.connect(), other.connect());
    writer.run("CREATE TABLE t (n int)");
    catch_up(&other, &primary);
    required.stop(Signal::KILL);
    start_commit(&mut writer, &mut primary.connect(), "INSERT INTO t VALUES (1)");
    let end = primary.connect().run("SELECT pg_current_wal_flush_lsn()");
    primary.restart(Signal::KILL);
    let has_new_log = format!("SELECT pg_last_wal_receive_lsn() > '{end}'");
    eventually("it follows again", || reader.run(&has_new_log) == "t");
    reader.run("SELECT pg_sleep(0.05)");
    assert_eq!(reader.run("SELECT count(*) FROM t"), "0");
    required.respawn();
    eventually("the commit is settled", || reader.run("SELECT count(*) FROM t") == "1");
}

#[test]
fn a_stop_does_not_wait_for_object_ids_that_wait_for_a_replica() {
    let mut primary = primary(&[]);
    let _other = replica(&primary, "other", &[]);
    let (mut writer, mut admin) = (primary.connect(), primary.connect());
    require(&mut admin, "absent");
    start_commit(&mut writer, &mut admin, "CREATE TABLE t (n int)");
    assert!(primary.stop(Signal::TERM).success());
    assert!(writer.try_receive().is_err());
}
