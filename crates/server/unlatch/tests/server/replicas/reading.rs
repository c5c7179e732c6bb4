//! What a replica's clients see.

use super::*;
use unlatch_harness::repository;

const ALTERATIONS: &str = "
    CREATE TABLE a (id serial PRIMARY KEY, n int, t text); INSERT INTO a (n) VALUES (1), (2);
    CREATE TABLE b (LIKE a INCLUDING ALL); CREATE TYPE mood AS ENUM ('sad');
    BEGIN; ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b; COMMIT;
    BEGIN; SAVEPOINT s; DROP TABLE a; CREATE TABLE lost (); ROLLBACK TO s; ALTER TABLE a ADD m mood; COMMIT;
    ALTER TYPE mood ADD VALUE 'glad'; ALTER TYPE mood RENAME TO temper; INSERT INTO a (m) VALUES ('glad');
    CREATE INDEX CONCURRENTLY ON b (n); ALTER TABLE b ALTER n TYPE numeric; REINDEX TABLE b;
    ALTER SEQUENCE a_id_seq RESTART 70; SELECT setval('a_id_seq', 77); ALTER TABLE b DROP t;
    CREATE TEMPORARY TABLE fleeting (n serial); COMMENT ON TABLE b IS 'x'; COMMENT ON TABLE b IS NULL;
    CREATE ROLE gone; GRANT SELECT (n) ON b TO gone; CREATE POLICY p ON b TO gone USING (true);
    ALTER ROLE gone SET work_mem = '1MB'; ALTER ROLE gone RESET ALL; DROP OWNED BY gone; DROP ROLE gone;
    CREATE SCHEMA s; CREATE VIEW s.v AS SELECT * FROM b; ALTER SCHEMA s RENAME TO z;
    CREATE FUNCTION z.f() RETURNS int RETURN 1; CREATE SCHEMA y; ALTER VIEW z.v SET SCHEMA y; DROP SCHEMA z CASCADE;
    CREATE TABLE p (k int) PARTITION BY LIST (k); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
    CREATE TABLE p2 (k int); ALTER TABLE p ATTACH PARTITION p2 DEFAULT; INSERT INTO p VALUES (1), (2);
    ALTER TABLE p DETACH PARTITION p1; CREATE MATERIALIZED VIEW m AS TABLE p; REFRESH MATERIALIZED VIEW m;
    CREATE DATABASE other; CREATE DATABASE short; ALTER DATABASE other RENAME TO another; DROP DATABASE short;
    BEGIN; CREATE TABLE two_phase AS SELECT 1 AS n; PREPARE TRANSACTION 'x'; COMMIT PREPARED 'x';";

#[test]
fn every_kind_of_object_is_the_same_as_on_the_primary() {
    let mut primary = primary(&["max_prepared_transactions=2"]);
    let replica = replica(&primary, "one", &[]);
    let altering = primary.data().join("script.sql");
    std::fs::write(&altering, ALTERATIONS).unwrap();
    for script in [repository().join("tests/dump/shop.sql"), altering] {
        run_program(
            "psql",
            &primary,
            &["-Xq", "-v", "ON_ERROR_STOP=1", "-f", script.to_str().unwrap()],
        );
    }
    // A restart makes the prepared transaction anew, and has the sequences stand where the log says.
    primary
        .connect()
        .run("BEGIN; ALTER TABLE two_phase ADD m int DEFAULT 4; PREPARE TRANSACTION 'y'");
    primary.restart(rustix::process::Signal::TERM);
    primary.connect().run("COMMIT PREPARED 'y'");
    catch_up(&replica, &primary);
    let dump = |server| {
        run_program("pg_dumpall", server, &["--restrict-key=same", "--no-unlogged-table-data"])
    };
    let (copy, original) = (dump(&replica), dump(&primary));
    copy.lines().zip(original.lines()).for_each(|(copy, original)| assert_eq!(copy, original));
    assert!(copy.len() == original.len() && copy.contains("\n1\t4\n"));

    let clerk = [("user", "clerk"), ("database", "another")];
    let mut client = Client::login(replica.port, &clerk, "secret").unwrap().unwrap();
    primary.connect().run("DROP DATABASE another");
    catch_up(&replica, &primary);
    assert!(!matches!(client.try_query("SELECT 1"), Ok(Ok(_))));
}

#[test]
fn a_long_reader_keeps_its_tables_and_holds_nothing_up() {
    let primary = primary(&[]);
    let mut writer = primary.connect();
    for table in ["dropped", "emptied", "rewritten", "changed"] {
        writer.run(&format!("CREATE TABLE {table} AS SELECT n FROM generate_series(1, 5000) n"));
    }
    let replica = replica(&primary, "one", &[]);
    let (mut reader, mut cursor, mut fresh) =
        (replica.connect(), replica.connect(), replica.connect());
    let sums = "SELECT (SELECT sum(n) FROM dropped), (SELECT sum(n) FROM emptied),
        (SELECT sum(n) FROM rewritten), (SELECT sum(n) FROM changed WHERE n < 9999)";
    let before = reader.run(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {sums}"));
    cursor.run("BEGIN; DECLARE c CURSOR FOR TABLE dropped; FETCH c");

    writer.run(
        "DROP TABLE dropped; TRUNCATE emptied; ALTER TABLE rewritten ALTER n TYPE bigint USING -n",
    );
    writer.run("DELETE FROM changed WHERE n > 2; CREATE INDEX ON changed (n)");
    // The primary soon puts new trees where the dropped ones were.
    for round in 0..12 {
        writer.run(&format!("CREATE TABLE new{round} AS SELECT 7 AS n; SELECT pg_sleep(0.02)"));
    }
    catch_up(&replica, &primary);
    fresh.run("CHECKPOINT");
    assert_eq!(
        fresh.run("SELECT (TABLE new11), (SELECT min(n) FROM rewritten), count(*) FROM changed"),
        "7|-5000|2"
    );
    assert_eq!(code(&mut fresh, "TABLE dropped"), "42P01");
    assert_eq!(reader.run(sums), before);
    assert_eq!(cursor.run("MOVE 4998 IN c; FETCH c"), "5000");
    assert_eq!(cursor.run("SELECT count(*) FROM emptied"), "0");

    let mut replica = replica;
    replica.restart(rustix::process::Signal::KILL);
    assert_eq!(replica.connect().run("TABLE new0"), "7");
    replica.stop(rustix::process::Signal::TERM);
    assert_eq!(replica.check(), Ok(()));
}

#[test]
fn statements_are_consistent_while_the_schema_changes_under_them() {
    let primary = primary(&["fsync=off"]);
    let mut writer = primary.connect();
    writer.run(
        "CREATE TABLE parts (n int) PARTITION BY HASH (n); CREATE TABLE total AS SELECT 0 AS n;
        CREATE TABLE even PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE plain (n int); CREATE INDEX i ON plain (n)",
    );
    let replica = replica(&primary, "one", &["fsync=off"]);
    let check = "SELECT n, n = (SELECT count(*) FROM parts), n = (SELECT count(*) FROM plain WHERE n >= 1) FROM total";
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut reader = replica.connect();
                while let seen = reader.run(check)
                    && seen != "60|t|t"
                {
                    assert!(seen.ends_with("|t|t"), "{seen}");
                }
            });
        }
        for round in 1..=60 {
            let change = [
                "DROP INDEX i; CREATE INDEX i ON plain (n)",
                "ALTER TABLE plain ALTER n TYPE int USING n + 1",
                "CLUSTER plain USING i",
            ];
            writer.run(&format!(
                "TRUNCATE parts; INSERT INTO parts SELECT generate_series(1, {round}); {};
                INSERT INTO plain VALUES (1); UPDATE total SET n = {round}",
                change[round % 3]
            ));
        }
    });
}

#[test]
fn every_write_is_refused_as_on_a_standby_of_postgresql() {
    let primary = primary(&["max_prepared_transactions=1"]);
    primary.connect().run(
        "CREATE TABLE t (n serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES;
        CREATE UNLOGGED TABLE u (n int PRIMARY KEY); INSERT INTO u VALUES (1)",
    );
    let replica = replica(&primary, "one", &["max_prepared_transactions=1"]);
    let mut client = replica.connect();
    let refusals = [
        (
            "25006",
            "INSERT INTO t VALUES (2) | UPDATE t SET n = 3 | DELETE FROM t | TRUNCATE t \
            | WITH d AS (DELETE FROM t) SELECT 1 | SELECT * FROM t FOR KEY SHARE | SELECT nextval('t_n_seq') \
            | SELECT setval('t_n_seq', 9) | CREATE TEMPORARY TABLE x () | SELECT 1 INTO x | CREATE ROLE r \
            | CREATE DATABASE d | LISTEN c | NOTIFY c | SELECT pg_notify('c', '') | SELECT txid_current() \
            | VACUUM t | ANALYZE t | REINDEX TABLE t | BEGIN; LOCK t | BEGIN; PREPARE TRANSACTION 'p' \
            | COMMIT PREPARED 'p' | SELECT pg_logical_emit_message(false, 'a', 'b') \
            | DO 'BEGIN COMMIT; DELETE FROM t; END' | SET default_transaction_read_only = off; DELETE FROM t",
        ),
        (
            "0A000",
            "BEGIN READ WRITE | SET transaction_read_only = off | BEGIN ISOLATION LEVEL SERIALIZABLE \
            | TABLE u | SELECT * FROM u WHERE n = 1",
        ),
        ("55000", "SELECT pg_current_wal_lsn() | SELECT pg_switch_wal()"),
    ];
    for (expected, statements) in refusals {
        for sql in statements.split(" | ") {
            assert_eq!(code(&mut client, sql), expected, "{sql}");
            client.run("ROLLBACK");
        }
    }
    let allowed = "BEGIN; LOCK t IN ROW EXCLUSIVE MODE; SELECT pg_advisory_lock(1); UNLISTEN *; COMMIT;
        SELECT pg_is_in_recovery(), current_setting('transaction_read_only'), n, is_called FROM t, t_n_seq";
    assert_eq!(client.run(allowed), "t|on|1|t");
    client.run("DISCARD ALL");
    client.run("SET default_transaction_isolation = serializable");
    assert_eq!(code(&mut client, "TABLE t"), "0A000");

    let ports = format!("host=127.0.0.1,127.0.0.1 port={},{}", replica.port, primary.port);
    for (wanted, is_replica) in [("read-write", "f\n"), ("primary", "f\n"), ("standby", "t\n")] {
        let target = format!("{ports} target_session_attrs={wanted}");
        let arguments = ["-XAt", "-c", "SELECT pg_is_in_recovery()", &target];
        assert_eq!(run_program("psql", &primary, &arguments), is_replica);
    }
}
