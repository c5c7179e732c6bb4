//! Tables, transactions and snapshots that outgrow the cache (R8).

use crate::process::Server;
use rustix::process::Signal;

const TOTALS: &str = "SELECT count(*), sum(n) FROM t";

/// About 13 MB of rows under a cache of 1 MB.
fn start() -> Server {
    let server = Server::start(&["shared_buffers=1MB"]);
    server.connect().run(
        "CREATE TABLE t (id int PRIMARY KEY, n int, filler char(200));
         INSERT INTO t SELECT id, 1, '' FROM generate_series(1, 60000) AS id",
    );
    server
}

#[test]
fn a_large_table_survives_both_kinds_of_stop() {
    let mut server = start();
    for (signal, sum) in [(Signal::KILL, 120_000), (Signal::TERM, 180_000), (Signal::KILL, 240_000)]
    {
        server.connect().run("UPDATE t SET n = n + 1");
        server.restart(signal);
        let mut client = server.connect();
        assert_eq!(client.run(TOTALS), format!("60000|{sum}"));
        assert_eq!(client.run("SELECT sum(id) FROM t WHERE id > 59990"), "599955");
    }
}

#[test]
fn a_large_transaction_rolls_back() {
    let mut server = start();
    let mut client = server.connect();
    let changes =
        "BEGIN; UPDATE t SET n = 5, id = -id, filler = 'x'; DELETE FROM t WHERE id < -40000";
    client.run(changes);
    assert_eq!(client.run(TOTALS), "40000|200000");
    client.run("ROLLBACK");
    assert_eq!(client.run(TOTALS), "60000|60000");

    client.run(changes);
    server.connect().run("CHECKPOINT");
    server.restart(Signal::KILL);
    assert_eq!(server.connect().run(TOTALS), "60000|60000");
    assert_eq!(server.connect().run("SELECT id FROM t WHERE id < 3 ORDER BY id"), "1\n2");
}

#[test]
fn an_old_snapshot_outlasts_changes_to_every_row() {
    let server = start();
    let (mut old, mut writer) = (server.connect(), server.connect());
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    writer.run("UPDATE t SET n = 2, filler = 'x'");
    writer.run("DELETE FROM t WHERE id > 10");
    writer.run("CHECKPOINT");
    assert_eq!(old.run(TOTALS), "60000|60000");
    assert_eq!(old.run("SELECT n FROM t WHERE id = 31415"), "1");
    old.run("COMMIT");
    assert_eq!(old.run(TOTALS), "10|20");
}

#[test]
fn a_deep_expression_fails_alone() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    let error = client.try_query(&format!("SELECT 1{}", " + 1".repeat(100_000))).unwrap().err();
    assert_eq!(error.map(|error| error.code).as_deref(), Some("54001"));
    assert_eq!(client.run("SELECT 1"), "1");
}
