//! What the scripts in `tests/slt/concurrency` cannot say: tables of cases, pipelines, sockets.

use crate::process::{Server, on_either_server};
use crate::protocol::batch;
use unlatch_harness::{Client, Message};

/// Each mode, and which of the modes in this order it conflicts with.
const LOCK_MODES: [(&str, &str); 8] = [
    ("ACCESS SHARE", ".......x"),
    ("ROW SHARE", "......xx"),
    ("ROW EXCLUSIVE", "....xxxx"),
    ("SHARE UPDATE EXCLUSIVE", "...xxxxx"),
    ("SHARE", "..xx.xxx"),
    ("SHARE ROW EXCLUSIVE", "..xxxxxx"),
    ("EXCLUSIVE", ".xxxxxxx"),
    ("ACCESS EXCLUSIVE", "xxxxxxxx"),
];

#[test]
fn table_locks_conflict_as_documented() {
    on_either_server(|port| {
        let [mut holder, mut asker] = [port; 2].map(Client::connect);
        holder.run("CREATE TABLE t ()");
        for (held, conflicts) in LOCK_MODES {
            holder.run(&format!("BEGIN; LOCK t IN {held} MODE"));
            let outcomes = LOCK_MODES.map(|(asked, _)| {
                let outcome = asker.try_query(&format!("BEGIN; LOCK t IN {asked} MODE NOWAIT"));
                asker.run("ROLLBACK");
                outcome
                    .unwrap()
                    .map_or_else(|error| error.code.replace("55P03", "x"), |_| ".".into())
            });
            assert_eq!(outcomes.concat(), conflicts, "while {held} is held");
            holder.run("ROLLBACK");
        }
    });
}

#[test]
fn a_deadlock_fails_exactly_one_transaction() {
    let row = |id| format!("UPDATE t1 SET n = n + 1 WHERE id = {id}");
    let table = |id| format!("LOCK t{id}");
    let key = |id| format!("INSERT INTO t2 VALUES ({id})");
    on_either_server(|port| {
        let mut clients = [port; 2].map(Client::connect);
        clients[0].run(
            "CREATE TABLE t1 (id int PRIMARY KEY, n int); CREATE TABLE t2 (id int PRIMARY KEY)",
        );
        clients[0].run("INSERT INTO t1 VALUES (1, 0), (2, 0)");
        for take in [&row as &dyn Fn(i32) -> String, &table, &key] {
            for (client, id) in clients.iter_mut().zip([1, 2]) {
                client.run(&format!("SET deadlock_timeout = '20ms'; BEGIN; {}", take(id)));
            }
            for (client, id) in clients.iter_mut().zip([2, 1]) {
                client.send(&[Message::query(take(id))]);
            }
            let errors = clients.iter_mut().filter_map(|client| client.outcome().unwrap().err());
            assert_eq!(errors.map(|error| error.code).collect::<Vec<_>>(), ["40P01"]);
            clients.iter_mut().for_each(|client| drop(client.run("COMMIT")));
        }
        assert_eq!(clients[0].run("SELECT n FROM t1"), "1\n1");
    });
}

/// Trap 12: the client ends the wait only after it has seen the earlier replies.
#[test]
fn a_pipeline_that_waits_still_delivers_what_came_before() {
    on_either_server(|port| {
        let [mut client, mut holder] = [port; 2].map(Client::connect);
        holder.run("CREATE TABLE t (n int); CREATE TABLE log (n int); INSERT INTO t VALUES (0)");
        for hold in ["UPDATE t SET n = n + 1", "LOCK t"] {
            holder.run(&format!("BEGIN; {hold}"));
            client.send(
                &[batch(&["INSERT INTO log VALUES (1)"]), batch(&["UPDATE t SET n = n + 10"])]
                    .concat(),
            );
            assert_eq!(client.replies_until(b'Z'), "1 2 C(INSERT 0 1) Z(I)");
            holder.run("COMMIT");
            assert_eq!(client.replies_until(b'Z'), "1 2 C(UPDATE 1) Z(I)");
        }
        assert_eq!(holder.run("SELECT n FROM t"), "21");
    });
}

#[test]
fn a_client_that_vanishes_is_rolled_back() {
    on_either_server(|port| {
        let mut survivor = Client::connect(port);
        survivor.run("CREATE TABLE t (n int); INSERT INTO t VALUES (0)");
        for last_words in [
            vec![],
            vec![Message::new(b'X')],
            vec![Message::query("COPY t FROM STDIN"), Message::copy_data("5\n")],
            vec![Message::query("SELECT generate_series(1, 1000000000000)")],
        ] {
            let mut client = Client::connect(port);
            client.run("BEGIN; UPDATE t SET n = 100");
            client.send(&last_words);
            drop(client);
            survivor.run("UPDATE t SET n = n + 1");
        }
        assert_eq!(survivor.run("SELECT n FROM t"), "4");
    });
}

#[test]
fn an_idle_connection_can_be_terminated() {
    on_either_server(|port| {
        let [mut victim, mut other] = [port; 2].map(Client::connect);
        other.run("CREATE TABLE t (n int)");
        victim.run("BEGIN; LOCK t");
        assert_eq!(other.run(&format!("SELECT pg_terminate_backend({})", victim.pid)), "t");
        assert_eq!(victim.replies_until(b'Z'), "E(57P01) EOF");
        assert_eq!(other.run("SELECT count(*) FROM t"), "0");
    });
}

#[test]
fn neither_a_slow_reader_nor_long_work_holds_up_its_worker() {
    let server = Server::start(&["worker_threads=1"]);
    let [mut slow, mut busy, mut other] = [(); 3].map(|()| server.connect());
    busy.send(&[Message::query("SELECT count(*) FROM generate_series(1, 1000000000000)")]);
    slow.send(&[Message::query("SELECT n, repeat('x', 4000) FROM generate_series(1, 10000) AS n")]);
    assert_eq!(slow.receive().tag, b'T');
    for n in 0..50 {
        assert_eq!(other.run(&format!("SELECT {n}")), n.to_string());
    }
    for n in 1..=10000 {
        assert_eq!(slow.receive().values()[0], Some(n.to_string().as_bytes()));
    }
    assert_eq!(slow.replies_until(b'Z'), "C(SELECT 10000) Z(I)");
}

#[test]
fn a_commit_is_visible_to_all_once_it_is_acknowledged() {
    let server = Server::start(&[]);
    server.connect().run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)");
    let mut values: Vec<_> = std::thread::scope(|scope| {
        let count = || {
            let [mut writer, mut reader] = [(); 2].map(|()| server.connect());
            let step = |_| {
                let written = writer.run("UPDATE t SET n = n + 1 WHERE id = 1 RETURNING n");
                assert_eq!(reader.run(&format!("SELECT n >= {written} FROM t")), "t");
                written.parse::<u32>().unwrap()
            };
            (0..100).map(step).collect::<Vec<_>>()
        };
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(count)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    values.sort();
    assert!(values.into_iter().eq(1..=800));
}

#[test]
fn a_name_that_one_commit_frees_stays_with_the_commit_that_takes_it() {
    let server = Server::start(&[]);
    let (mut first, mut second, mut observer) =
        (server.connect(), server.connect(), server.connect());
    for round in 0..40 {
        first.run("BEGIN; CREATE TABLE a (); ALTER TABLE a RENAME TO b");
        second.send(&[Message::query(format!("CREATE TABLE a AS SELECT {round} AS round"))]);
        assert!(second.waits(&mut observer));
        first.run("COMMIT");
        assert!(second.outcome().unwrap().is_ok());
        assert_eq!(observer.run("SELECT round FROM a"), round.to_string());
        observer.run("DROP TABLE a, b");
    }
}

#[test]
fn an_old_snapshot_reads_no_newer_index() {
    on_either_server(|port| {
        let (mut old, mut writer) = (Client::connect(port), Client::connect(port));
        writer.run("CREATE TABLE t AS SELECT n FROM generate_series(1, 5000) AS n");
        old.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        writer.run("UPDATE t SET n = -7 WHERE n = 7");
        writer.run("CREATE INDEX ON t (n)");
        // The writer's plan is there to be shared.
        assert_eq!(writer.run("SELECT count(*) FROM t WHERE n = 7"), "0");
        assert_eq!(old.run("SELECT count(*) FROM t WHERE n = 7"), "1");
    });
}

#[test]
fn a_change_of_key_waits_for_key_share() {
    on_either_server(|port| {
        let (mut holder, mut writer) = (Client::connect(port), Client::connect(port));
        writer.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)");
        holder.run("BEGIN; SELECT * FROM t FOR KEY SHARE");
        writer.run("SET lock_timeout = 10; UPDATE t SET n = 1");
        let error = writer.try_query("UPDATE t SET id = 2").unwrap().err();
        assert_eq!(error.map(|error| error.code).as_deref(), Some("55P03"));
    });
}
