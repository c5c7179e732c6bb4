//! Keeping up with a primary, through every interruption.

use super::*;
use rustix::process::Signal;
use std::io::Write;
use std::process::Stdio;

const BANK: &str = "CREATE TABLE accounts (id int PRIMARY KEY, balance int);
    INSERT INTO accounts SELECT id, 0 FROM generate_series(1, 500) id;
    CREATE TABLE transfers (id serial PRIMARY KEY, amount int, memo text)";
const TRANSFER: &str =
    "\\set a random(1, 250)\n\\set b random(251, 500)\n\\set amount random(1, 99)
    BEGIN;
    UPDATE accounts SET balance = balance - :amount WHERE id = :a;
    UPDATE accounts SET balance = balance + :amount WHERE id = :b;
    INSERT INTO transfers (amount, memo) VALUES (:amount, repeat('m', 500));
    END;";
const IS_BALANCED: &str = "SELECT sum(balance) = 0 AND sum(balance) FILTER (WHERE id > 250) =
    (SELECT coalesce(sum(amount), 0) FROM transfers) FROM accounts";
const CONTENT: &str = "SELECT (SELECT md5(string_agg(a::text, '' ORDER BY id)) FROM accounts a),
    (SELECT md5(string_agg(t::text, '' ORDER BY id)) FROM transfers t)";

#[test]
fn kills_of_either_side_under_load_leave_the_same_books() {
    let mut primary = primary(&["max_wal_size=2MB"]);
    primary.connect().run(BANK);
    let mut replica = replica(&primary, "one", &["max_wal_size=2MB"]);
    for round in 0..4 {
        let mut command = postgres::client("pgbench", primary.port);
        command.args(["-n", "-c", "4", "-T", "60", "-f", "-"]).stdin(Stdio::piped());
        let mut load = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        load.stdin.take().unwrap().write_all(TRANSFER.as_bytes()).unwrap();
        let watch = |replica: &Server| {
            let mut reader = replica.connect();
            let goal = reader.run("SELECT count(*) + 300 FROM transfers");
            eventually("transfers arrive", || {
                assert_eq!(reader.run(IS_BALANCED), "t");
                reader.run(&format!("SELECT count(*) >= {goal} FROM transfers")) == "t"
            });
            reader.run("CHECKPOINT");
        };
        watch(&replica);
        replica.restart(if round == 0 { Signal::TERM } else { Signal::KILL });
        watch(&replica);
        primary.restart(if round == 1 { Signal::TERM } else { Signal::KILL });
        load.wait().unwrap();
    }
    catch_up(&replica, &primary);
    assert_eq!(replica.connect().run(CONTENT), primary.connect().run(CONTENT));
    assert!(!replica.log().contains("new copy"));
    assert!(replica.stop(Signal::TERM).success());
    assert_eq!(replica.check(), Ok(()));
}

#[test]
fn a_large_transaction_that_began_before_the_copy_arrives_whole() {
    let primary = primary(&["max_wal_size=2MB"]);
    let mut writer = primary.connect();
    let fill = "INSERT INTO t SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 10000) n";
    writer.run("CREATE TABLE t (n int, text text)");
    writer.run(&format!("BEGIN; {fill}; SAVEPOINT s; {fill}; ROLLBACK TO s"));
    let mut replica = replica(&primary, "one", &[]);
    writer.run(fill);
    for server in [&primary, &replica] {
        catch_up(&replica, &primary);
        server.connect().run("CHECKPOINT");
    }
    replica.restart(Signal::KILL);
    assert_eq!(replica.connect().run("SELECT count(*) FROM t"), "0");
    writer.run("COMMIT");
    catch_up(&replica, &primary);
    assert_eq!(replica.connect().run("SELECT count(*), sum(n) FROM t"), "20000|100010000");
}

#[test]
fn the_log_is_kept_for_a_replica_that_is_away_but_only_so_much() {
    let mut primary = primary(&["max_wal_size=2MB", "max_slot_wal_keep_size=40MB"]);
    primary.connect().run("CREATE TABLE t (n int)");
    let mut replica = replica(&primary, "one", &[]);
    let write_segments = |primary: &Server, count| {
        for statement in ["INSERT INTO t VALUES (1)", "SELECT pg_switch_wal()"].repeat(count) {
            primary.connect().run(statement);
        }
        primary.connect().run("CHECKPOINT");
    };
    replica.stop(Signal::TERM);
    primary.restart(Signal::KILL);
    write_segments(&primary, 2);
    primary.restart(Signal::KILL);
    assert_eq!(primary.connect().run("SELECT active FROM pg_replication_slots"), "f");
    replica.respawn();
    replica.await_ready();
    catch_up(&replica, &primary);
    assert!(!replica.log().contains("new copy"));

    replica.stop(Signal::KILL);
    write_segments(&primary, 3);
    assert_eq!(primary.connect().run("SELECT count(*) FROM pg_replication_slots"), "0");
    assert!(primary.data().join("log").read_dir().unwrap().count() <= 3);
    replica.respawn();
    await_own_restart(&mut replica);
    catch_up(&replica, &primary);
    assert_eq!(replica.connect().run("SELECT count(*) FROM t"), "5");
    assert!(!replica.log().contains("old data"));
}

#[test]
fn only_replication_roles_may_follow_and_no_password_shows() {
    let primary = primary(&[]);
    let mut admin = primary.connect();
    admin.run("CREATE ROLE copier LOGIN PASSWORD 'hush-hush'");
    let url = format!("postgres://copier:hush-hush@127.0.0.1:{}", primary.port);
    let home = tempfile::TempDir::new().unwrap();
    let refused = crate::process::serve(home.path()).args(["--follow", &url]).output().unwrap();
    let complaint = String::from_utf8(refused.stderr).unwrap();
    assert!(!refused.status.success() && complaint.contains("REPLICATION"), "{complaint}");
    assert_eq!(code(&mut admin, "SELECT unlatch_stream('')"), "55000");

    admin.run("ALTER ROLE copier REPLICATION");
    let replica = Server::start_with(|command| _ = command.args(["--follow", &url]));
    let sql =
        "SELECT usename, application_name, state, sync_state, replay_lsn = pg_current_wal_lsn()
        FROM pg_stat_replication";
    eventually("it streams", || admin.run(sql) == "copier|walreceiver|streaming|async|t");
    let receiver =
        replica.connect().run("SELECT status, sender_port, conninfo FROM pg_stat_wal_receiver");
    assert!(receiver.starts_with(&format!("streaming|{}|", primary.port)), "{receiver}");
    let arguments =
        std::fs::read_to_string(replica.data_in_use().parent().unwrap().with_file_name("cmdline"));
    for text in [complaint, receiver, replica.log(), arguments.unwrap()] {
        assert!(text.contains("copier") && !text.contains("hush"), "{text}");
    }
}
