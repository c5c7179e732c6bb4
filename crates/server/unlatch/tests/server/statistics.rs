//! `pg_stat_statements` and `pg_stat_database`. The statistics of tables have a script.

use crate::process::{Server, on_either_server};
use unlatch_harness::{Client, Message, PASSWORD, eventually};

fn connect_and_reset(port: u16) -> Client {
    let mut client = Client::connect(port);
    client.run("CREATE EXTENSION pg_stat_statements");
    client.run("CREATE TABLE t (id int PRIMARY KEY, name text)");
    client.run("SELECT pg_stat_statements_reset()");
    client
}

fn listed(client: &mut Client, columns: &str) -> String {
    client.run(&format!(
        "SELECT {columns} FROM public.pg_stat_statements WHERE query !~ 'pg_stat_' \
         ORDER BY query COLLATE \"C\""
    ))
}

#[test]
fn statements_that_differ_in_their_constants_are_counted_together() {
    on_either_server(|port| {
        let mut client = connect_and_reset(port);
        for sql in [
            "INSERT INTO t VALUES (1, 'a'), (-2, 'it''s')",
            "INSERT INTO t VALUES (3, 'b'), (4, 'c');",
            "SELECT name FROM t WHERE id = 1",
            "select  NAME from t where id=-2 -- spelled otherwise",
            "SELECT name FROM t WHERE id = 9",
            "SELECT id - 1, name::varchar(5) FROM t WHERE id IN (1, 3) ORDER BY 2, 1 LIMIT 7",
            "SELECT id - 2, name::varchar(5) FROM t WHERE id IN (1, 3, 4) ORDER BY 2, 1 LIMIT 1",
            "UPDATE t SET name = NULL WHERE name IS NOT NULL AND 1.5e-3 < id",
            "BEGIN; SAVEPOINT one; SAVEPOINT two; COMMIT",
        ] {
            client.run(sql);
        }
        client.exchange(&[Message::query("SELECT 1 / (id - id) FROM t")]);
        let expected = [
            "1|0|BEGIN",
            "1|0|COMMIT",
            "2|4|INSERT INTO t VALUES ($1, $2), ($3, $4)",
            "2|0|SAVEPOINT $1",
            "2|3|SELECT id - $1, name::varchar(5) FROM t WHERE id IN ($2 /*, ... */) ORDER BY 2, 1 LIMIT $3",
            "3|2|SELECT name FROM t WHERE id = $1",
            "1|3|UPDATE t SET name = $1 WHERE name IS NOT NULL AND $2 < id",
        ];
        assert_eq!(listed(&mut client, "calls, rows, query"), expected.join("\n"));
    });
}

#[test]
fn a_prepared_statement_is_counted_once_for_each_portal_and_again_after_a_reset() {
    on_either_server(|port| {
        let (mut client, mut other) = (connect_and_reset(port), Client::connect(port));
        let text = "SELECT pg_sleep(0.002) FROM generate_series(1, 3)";
        let run = |client: &mut Client, rows| {
            let parts = [Message::execute("", rows), Message::execute("", rows), Message::sync()];
            client.send(&[Message::bind("", "s", 0, &[])]);
            client.exchange(&parts[usize::from(rows == 0)..]);
        };
        for client in [&mut client, &mut other] {
            client.exchange(&[Message::parse("s", text, &[]), Message::sync()]);
            run(client, 0);
        }
        let columns = "calls, rows, 6 <= min_exec_time AND min_exec_time <= mean_exec_time, \
            abs(min_exec_time + max_exec_time - total_exec_time) < 0.001, \
            abs(max_exec_time - mean_exec_time - stddev_exec_time) < 0.001";
        assert_eq!(listed(&mut client, columns), "2|6|t|t|t");
        let id = other.pid;
        let joined = format!(
            "SELECT calls FROM pg_stat_activity JOIN pg_stat_statements ON queryid = query_id \
             WHERE pid = {id}"
        );
        assert_eq!(client.run(&joined), "2");

        client.run("SELECT pg_stat_statements_reset(minmax_only => true)");
        assert_eq!(listed(&mut client, "calls, min_exec_time, max_exec_time"), "2|0|0");
        client.run("SELECT pg_stat_statements_reset()");
        assert_eq!(listed(&mut client, "calls"), "");
        run(&mut other, 2);
        assert_eq!(listed(&mut client, "calls, rows"), "1|3");
    });
}

#[test]
fn the_statements_of_others_are_hidden() {
    on_either_server(|port| {
        let mut client = connect_and_reset(port);
        client.run("CREATE ROLE guest; CREATE ROLE watcher IN ROLE pg_monitor");
        client.run("SELECT pg_stat_statements_reset()");
        client.run("TABLE t");
        let others = "SELECT DISTINCT query, queryid IS NULL FROM pg_stat_statements \
            WHERE userid = 10 AND query !~ 'pg_stat_|SET'";
        client.run("SET ROLE guest");
        assert_eq!(client.run(others), "<insufficient privilege>|t");
        let refusal = client.try_query("SELECT pg_stat_statements_reset()").unwrap().unwrap_err();
        assert_eq!(refusal.code, "42501");
        client.run("SET ROLE watcher");
        assert_eq!(client.run(others), "TABLE t|f");
    });
}

#[test]
fn the_list_of_statements_is_bounded_and_holds_no_password() {
    let server = Server::start(&["pg_stat_statements.max=100"]);
    let mut client = connect_and_reset(server.port);
    for number in 0..300 {
        client.run(&format!("SELECT 1 AS rare_{number}"));
        client.run("TABLE t");
    }
    let kept = "SELECT count(*) BETWEEN 90 AND 100, max(calls), \
        (SELECT dealloc > 0 FROM pg_stat_statements_info) FROM pg_stat_statements";
    assert_eq!(client.run(kept), "t|300|t");

    client.run("SELECT pg_stat_statements_reset()");
    client.run("CREATE ROLE one PASSWORD 'hush' /* the password is hush */");
    client.run("DO $$ BEGIN ALTER ROLE one PASSWORD 'hush'; END $$");
    client.run("ALTER ROLE one PASSWORD $$hush$$");
    assert_eq!(listed(&mut client, "count(*) OVER (), query ~ 'hush'"), "3|f\n3|f\n3|f");
}

#[test]
fn a_database_counts_its_transactions_sessions_and_rows() {
    on_either_server(|port| {
        let mut watcher = Client::connect(port);
        watcher.run("CREATE DATABASE shop");
        let connect = || {
            let parameters = [("user", "postgres"), ("database", "shop")];
            Client::login(port, &parameters, PASSWORD).unwrap().unwrap()
        };
        let (mut one, mut other) = (connect(), connect());
        one.run("CREATE TABLE t AS SELECT generate_series(1, 2) AS id");
        for client in [&mut one, &mut other] {
            client.run("SET deadlock_timeout = '20 ms'; SELECT pg_stat_force_next_flush()");
        }
        one.run("SELECT pg_stat_reset()");

        one.run("BEGIN; UPDATE t SET id = 3 WHERE id = 1");
        other.run("BEGIN; DELETE FROM t WHERE id = 2");
        one.send(&[Message::query("DELETE FROM t WHERE id = 2")]);
        other.exchange(&[Message::query("DELETE FROM t WHERE id = 1")]);
        one.replies_until(b'Z');
        for client in [&mut one, &mut other] {
            client.run("ROLLBACK");
            client.run("INSERT INTO t VALUES (7), (8)");
        }
        let kill = format!("SELECT pg_terminate_backend({}, 10000)", other.pid);
        assert_eq!(watcher.run(&kill), "t");
        drop(one);
        let figures = "SELECT numbackends, xact_commit, xact_rollback, deadlocks, sessions_killed, \
            tup_inserted, stats_reset IS NOT NULL FROM pg_stat_database WHERE datname = 'shop'";
        eventually("both have left", || watcher.run(figures).starts_with("0|"));
        assert_eq!(watcher.run(figures), "0|3|2|1|1|4|t");
    });
}

#[test]
fn spills_reads_and_sizes_are_counted() {
    let server = Server::start(&["shared_buffers=2MB"]);
    let (mut client, mut holder) = (server.connect(), server.connect());
    client.run("CREATE TABLE t AS SELECT n, repeat('x', 1000) FROM generate_series(1, 6000) n");
    client.run("SET work_mem = '1MB'; SELECT FROM (TABLE t ORDER BY n DESC OFFSET 5999) last");
    client.run("CHECKPOINT");
    let figures = "SELECT blks_read > 300, temp_files > 0, temp_bytes > 5e6, wal_bytes > 6e6, \
        num_requested > 1, buffers_written + buffers_clean > 700 \
        FROM pg_stat_database, pg_stat_wal, pg_stat_checkpointer, pg_stat_bgwriter \
        WHERE datname = 'postgres'";
    assert_eq!(client.run(figures), "t|t|t|t|t|t");

    let size = client.run("SELECT pg_database_size('postgres')");
    assert_eq!(client.run(&format!("SELECT {size} BETWEEN 6e6 AND 8e6")), "t");
    holder.run("BEGIN; LOCK t");
    assert_eq!(client.run("SELECT pg_database_size('postgres')"), size, "it does not wait");
}
