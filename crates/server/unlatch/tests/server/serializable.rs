//! SERIALIZABLE: each write skew is found where room for marks runs short, and readers can defer.

use crate::process::{Server, on_either_server};
use unlatch_harness::{Client, Message, eventually};

const BEGIN: &str = "BEGIN ISOLATION LEVEL SERIALIZABLE";

/// Two transactions each overwrite what the other read: the first by `read`, the second by `write`.
/// In between, after the first has committed, others do what they like.
fn assert_skew_is_found(read: &str, meanwhile: &str, write: &str) {
    on_either_server(|port| {
        let [mut first, mut second] = [(); 2].map(|()| Client::connect(port));
        first.run(
            "CREATE TABLE flag AS SELECT false AS is_set;
             CREATE TABLE items (id int PRIMARY KEY, name text, tags int[]);
             INSERT INTO items SELECT 2 * n, repeat('n', 99) || n, ARRAY[n] FROM generate_series(1, 5000) AS n;
             CREATE INDEX by_name ON items (name); CREATE INDEX ON items USING gin (tags);
             SET enable_seqscan = off; SET default_transaction_isolation = serializable",
        );
        second.run(&format!("{BEGIN}; TABLE flag"));
        first.run(&format!("{read}; UPDATE flag SET is_set = true"));
        first.run(meanwhile);
        let outcome = second.try_query(&format!("{write}; COMMIT")).unwrap();
        assert_eq!(
            outcome.map(drop).map_err(|error| error.code),
            Err("40001".to_owned()),
            "{read}"
        );
    });
}

fn repeated(times: u32, statement: &str) -> String {
    format!("DO $$ BEGIN FOR n IN 1..{times} LOOP {statement}; END LOOP; END $$")
}

#[test]
fn many_reads_cover_the_whole_tree() {
    let points = repeated(3000, "PERFORM FROM items WHERE id = 2 * n + 1");
    assert_skew_is_found(&points, "", "INSERT INTO items VALUES (5999)");
    let spans = repeated(100, "PERFORM FROM items WHERE id BETWEEN 10 * n AND 10 * n + 1");
    assert_skew_is_found(&spans, "", "INSERT INTO items VALUES (11)");
}

#[test]
fn later_commits_push_no_read_out() {
    let crowd = "PERFORM FROM items WHERE id = n + 9; PERFORM FROM items WHERE id BETWEEN n + 9 AND n + 11; COMMIT";
    for read in ["SELECT FROM items WHERE id = 1", "SELECT FROM items WHERE id < 2"] {
        assert_skew_is_found(read, &repeated(2000, crowd), "INSERT INTO items VALUES (1)");
    }
}

#[test]
fn long_keys_and_inverted_indexes_are_covered() {
    let (name, write) =
        ("repeat('n', 99) || 'x'", "INSERT INTO items VALUES (1, repeat('n', 99) || 'x', '{0}')");
    assert_skew_is_found(&format!("SELECT FROM items WHERE name = {name}"), "", write);
    assert_skew_is_found("SELECT FROM items WHERE tags @> '{0}'", "", write);
}

#[test]
fn reads_outlast_their_trees() {
    let (read, write) = ("SELECT FROM items WHERE name = 'x'", "INSERT INTO items VALUES (1, 'x')");
    assert_skew_is_found(read, "DROP INDEX by_name", write);
    assert_skew_is_found("SELECT FROM items WHERE id = 2", "", "TRUNCATE items");
}

#[test]
fn a_deferrable_reader_waits_for_a_safe_snapshot() {
    on_either_server(|port| {
        let [mut pivot, mut other, mut reader] = [(); 3].map(|()| Client::connect(port));
        other.run("CREATE TABLE a AS SELECT 0 AS n; CREATE TABLE b AS SELECT 0 AS n");
        pivot.run(&format!("{BEGIN}; TABLE a"));
        other.run(&format!("{BEGIN}; UPDATE a SET n = 1; COMMIT"));
        reader.send(&[Message::query(format!(
            "{BEGIN} READ ONLY DEFERRABLE; SELECT a.n + b.n FROM a, b"
        ))]);
        let blockers = format!("SELECT pg_safe_snapshot_blocking_pids({})", reader.pid);
        eventually("the reader waits", || other.run(&blockers) == format!("{{{}}}", pivot.pid));
        pivot.run("UPDATE b SET n = 10; COMMIT");
        assert_eq!(reader.outcome().unwrap().unwrap().rows, [[Some("11".to_owned())]]);
    });
}

/// PostgreSQL lets both commit, though in either order one would have done something else.
#[test]
fn an_upsert_that_does_nothing_has_read_the_row_in_its_way() {
    let server = Server::start(&[]);
    let (mut first, mut second) = (server.connect(), server.connect());
    first.run("CREATE TABLE seats (id int PRIMARY KEY); INSERT INTO seats VALUES (1); CREATE TABLE log ()");
    first.run(&format!("{BEGIN}; INSERT INTO seats VALUES (1) ON CONFLICT DO NOTHING"));
    second.run(&format!("{BEGIN}; TABLE log; DELETE FROM seats WHERE id = 1; COMMIT"));
    let outcome = first.try_query("INSERT INTO log DEFAULT VALUES").unwrap();
    assert_eq!(outcome.unwrap_err().code, "40001");
}

/// Long enough for purge to move a deletion to the side tree. Before that the outcome is the same.
const AGE: &str = "SELECT pg_sleep(0.8)";

/// The booking that the reader sees would have been in the way of its own.
#[test]
fn an_exclusion_check_depends_on_an_old_deletion() {
    let server = Server::start(&[]);
    let (mut first, mut second) = (server.connect(), server.connect());
    first.run(
        "CREATE TABLE stays (id int PRIMARY KEY, days int4range, EXCLUDE USING gist (days WITH &&));
         INSERT INTO stays VALUES (1, '[1,5)')",
    );
    assert_eq!(first.run(&format!("{BEGIN}; SELECT days FROM stays WHERE id = 1")), "[1,5)");
    second.run(&format!("{BEGIN}; DELETE FROM stays WHERE id = 1; COMMIT"));
    second.run(AGE);
    let outcome = first.try_query("INSERT INTO stays VALUES (2, '[2,3)'); COMMIT").unwrap();
    assert_eq!(outcome.unwrap_err().code, "40001");
}

#[test]
fn a_row_that_left_its_partition_long_ago_cannot_be_locked() {
    on_either_server(|port| {
        let [mut locker, mut mover] = [(); 2].map(|()| Client::connect(port));
        mover.run(
            "CREATE TABLE t (k int) PARTITION BY LIST (k);
             CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
             CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1)",
        );
        locker.run("BEGIN; DECLARE c CURSOR FOR SELECT k FROM t FOR UPDATE");
        mover.run("UPDATE t SET k = 2");
        mover.run(AGE);
        assert_eq!(locker.try_query("FETCH c").unwrap().unwrap_err().code, "40001");
    });
}
