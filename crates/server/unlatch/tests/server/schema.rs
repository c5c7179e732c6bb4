//! What a restart leaves of each kind of object, and what one database sees of another.

use crate::process::Server;
use rustix::process::Signal;
use unlatch_harness::{Client, PASSWORD};

fn connect_to(server: &Server, database: &str) -> Client {
    let parameters = [("user", "postgres"), ("database", database)];
    Client::login(server.port, &parameters, PASSWORD).unwrap().unwrap()
}

#[test]
fn a_crash_empties_unlogged_tables_and_repeats_no_sequence_value() {
    let mut server = Server::start(&[]);
    server.connect().run(
        "CREATE UNLOGGED TABLE u (id serial PRIMARY KEY); INSERT INTO u DEFAULT VALUES;
         CREATE TABLE t (gone int, a int); INSERT INTO t VALUES (0, 1);
         ALTER TABLE t DROP gone, ADD b text DEFAULT 'b'; CREATE VIEW v AS SELECT a || b FROM t",
    );
    server.restart(Signal::TERM);
    let mut client = server.connect();
    assert_eq!(client.run("INSERT INTO u DEFAULT VALUES RETURNING id"), "2");
    assert_eq!(client.run("SELECT count(*) FROM u"), "2");
    client.run("CREATE TEMP TABLE temporary AS SELECT 1");
    client.run("CHECKPOINT");
    client.run("SELECT nextval('u_id_seq') FROM generate_series(3, 100)");

    server.restart(Signal::KILL);
    let mut client = server.connect();
    assert_eq!(client.run("SELECT count(*) FROM u"), "0");
    assert_eq!(client.run("SELECT count(*) FROM pg_class WHERE relname = 'temporary'"), "0");
    assert_eq!(client.run("INSERT INTO u DEFAULT VALUES RETURNING id > 100"), "t");
    assert_eq!(client.run("SELECT * FROM v"), "1b");
}

#[test]
fn a_database_is_a_copy_of_its_template() {
    let mut server = Server::start(&[]);
    let mut client = server.connect();
    client.run("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES");
    client.run("CREATE DATABASE copy TEMPLATE postgres");
    client.run("DROP TABLE t");
    assert_eq!(connect_to(&server, "copy").run("INSERT INTO t DEFAULT VALUES RETURNING id"), "2");

    server.restart(Signal::KILL);
    let mut user = connect_to(&server, "copy");
    assert_eq!(user.run("SELECT sum(id) FROM t WHERE id > 0"), "3");
    user.run("CREATE TEMP TABLE temporary AS SELECT 1");
    let mut client = server.connect();
    client.run("DROP DATABASE copy WITH (FORCE)");
    client.run("CREATE DATABASE copy");
    let count = "SELECT count(*) FROM pg_class WHERE relname IN ('t', 'temporary')";
    assert_eq!(connect_to(&server, "copy").run(count), "0");
}

#[test]
fn partitions_and_their_indexes_survive_a_crash() {
    let mut server = Server::start(&[]);
    // The first partition is older than its parent, and so is loaded before it.
    server.connect().run(
        "CREATE TYPE size AS ENUM ('small', 'large');
         CREATE TABLE early (n int NOT NULL, size size NOT NULL); CREATE UNIQUE INDEX ON early (size, n);
         CREATE TABLE t (size size, n int, UNIQUE (size, n)) PARTITION BY LIST (size);
         ALTER TABLE t ATTACH PARTITION early FOR VALUES IN ('small');
         CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY RANGE (n);
         CREATE TABLE low PARTITION OF rest FOR VALUES FROM (MINVALUE) TO (5);
         CREATE TABLE parent (a int CHECK (a > 0)); CREATE TABLE child () INHERITS (parent);
         INSERT INTO t VALUES ('small', 1), ('large', 2); INSERT INTO child VALUES (7)",
    );
    server.restart(Signal::KILL);
    let mut client = server.connect();
    let upsert = "INSERT INTO t VALUES ('large', 2) ON CONFLICT (size, n) DO UPDATE SET n = 3
                  RETURNING tableoid::regclass";
    assert_eq!(client.run(upsert), "low");
    assert_eq!(
        client.run("UPDATE t SET size = 'small' WHERE n = 3 RETURNING tableoid::regclass"),
        "early"
    );
    assert_eq!(client.run("SELECT sum(n) FROM t WHERE size = 'small'"), "4");
    client.run("ALTER TABLE parent DROP CONSTRAINT parent_a_check; UPDATE parent SET a = -a");
    assert_eq!(client.run("SELECT a FROM child"), "-7");
}

#[test]
fn extensions_and_their_users_survive_a_crash() {
    let mut server = Server::start(&[]);
    server.connect().run(
        "CREATE SCHEMA tools; CREATE EXTENSION citext SCHEMA tools; CREATE EXTENSION pg_trgm;
         CREATE EXTENSION hstore; DROP EXTENSION hstore;
         CREATE TABLE t (names tools.citext[], note text CHECK (similarity(note, 'x') < 1));
         CREATE INDEX ON t USING gin (names, note gin_trgm_ops);
         INSERT INTO t VALUES ('{Ann}', 'needle'), ('{Bob}', 'needle')",
    );
    server.restart(Signal::KILL);
    let mut client = server.connect();
    assert_eq!(client.run("SELECT count(*) FROM pg_extension"), "3");
    client.run("INSERT INTO t VALUES ('{ANN}', 'needles')");
    let search = "SELECT count(*) FROM t WHERE names @> '{ann}' AND note LIKE '%eedl%'";
    assert_eq!(client.run(search), "2");
    assert!(client.run(&format!("EXPLAIN {search}")).contains("Index Scan"));
}

#[test]
fn definitions_outlast_a_crash() {
    let mut server = Server::start(&[]);
    server.connect().run(
        "CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE t (name text COLLATE anycase CONSTRAINT named NOT NULL UNIQUE, code text,
                         during int4range, EXCLUDE USING gist (during WITH &&));
         CREATE INDEX i ON t (code COLLATE \"C\" text_pattern_ops) WITH (fillfactor = 70);
         CREATE STATISTICS s (ndistinct) ON name, code FROM t;
         COMMENT ON CONSTRAINT named ON t IS 'always';
         INSERT INTO t VALUES ('Ann', 'a', '[1,5)');
         CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t;
         CREATE VIEW v AS SELECT * FROM t WHERE code = 'a' WITH CHECK OPTION",
    );
    let definitions = "SELECT pg_get_indexdef('i'::regclass), pg_get_statisticsobjdef(s.oid),
            obj_description(c.oid, 'pg_constraint')
        FROM pg_statistic_ext s, pg_constraint c WHERE conname = 'named'";
    let before = server.connect().run(definitions);
    assert!(before.ends_with("|always"), "{before}");

    server.restart(Signal::KILL);
    let mut client = server.connect();
    assert_eq!(client.run(definitions), before);
    for (row, code) in [
        ("'ANN', 'a', NULL", "23505"),
        ("'Bob', 'a', '[4,6)'", "23P01"),
        ("'Bob', 'b', NULL", "44000"),
    ] {
        let outcome = client.try_query(&format!("INSERT INTO v VALUES ({row})")).unwrap();
        assert_eq!(outcome.unwrap_err().code, code);
    }
    client.run("INSERT INTO v VALUES ('Bob', 'a')");
    assert_eq!(client.run("TABLE m"), "1");
    assert_eq!(client.run("REFRESH MATERIALIZED VIEW m; TABLE m"), "2");
}

#[test]
fn a_database_can_be_renamed_and_closed() {
    let mut server = Server::start(&[]);
    let mut client = server.connect();
    client.run("CREATE DATABASE old");
    connect_to(&server, "old").run("CREATE TABLE t AS SELECT 7");
    client.run("ALTER DATABASE old RENAME TO new; COMMENT ON DATABASE new IS 'moved'");
    client.run("ALTER DATABASE new ALLOW_CONNECTIONS false IS_TEMPLATE true");
    for (sql, code) in [
        ("RENAME TO other", "0A000"),
        ("RENAME TO new", "42P04"),
        ("ALLOW_CONNECTIONS false", "22023"),
    ] {
        let outcome = client.try_query(&format!("ALTER DATABASE postgres {sql}")).unwrap();
        assert_eq!(outcome.unwrap_err().code, code);
    }

    server.restart(Signal::KILL);
    let login = Client::login(server.port, &[("user", "postgres"), ("database", "new")], PASSWORD);
    assert_eq!(login.unwrap().err().unwrap().code, "55000");
    let mut client = server.connect();
    let properties = "SELECT datistemplate, shobj_description(oid, 'pg_database') FROM pg_database";
    assert_eq!(client.run(&format!("{properties} WHERE datname = 'new'")), "t|moved");
    client.run("ALTER DATABASE new ALLOW_CONNECTIONS true");
    assert_eq!(connect_to(&server, "new").run("TABLE t"), "7");
}

#[test]
fn dropping_a_hash_function_takes_no_table_along() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run(
        "CREATE FUNCTION tens(value int, seed int8) RETURNS int8 IMMUTABLE RETURN value / 10;
         CREATE OPERATOR CLASS by_tens FOR TYPE int USING hash
           AS OPERATOR 1 =, FUNCTION 2 tens(int, int8);
         CREATE TABLE t (k int) PARTITION BY HASH (k by_tens);
         CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         INSERT INTO t VALUES (25)",
    );
    let refusal = client.try_query("DROP FUNCTION tens CASCADE").unwrap().err();
    assert_eq!(refusal.map(|it| it.code).as_deref(), Some("0A000"));
    assert_eq!(client.run("SELECT k FROM t"), "25");
}
