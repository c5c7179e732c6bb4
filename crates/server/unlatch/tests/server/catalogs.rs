//! The system catalogs, as PostgreSQL's own programs see them on both servers.

use crate::process::Server;
use unlatch_harness::postgres::{Postgres, client};
use unlatch_harness::{Client, repository};

/// What a program prints. It must succeed, and print no error.
#[track_caller]
fn run(program: &str, port: u16, arguments: &[&str]) -> String {
    let mut command = client(program, port);
    let output =
        command.current_dir(repository().join("tests/psql")).args(arguments).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !errors.contains("ERROR"), "{arguments:?}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_same_lines(ours: &str, theirs: &str) {
    let mut pairs = ours.lines().zip(theirs.lines());
    pairs.by_ref().for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(ours.lines().count(), theirs.lines().count());
}

#[test]
fn psql_describes_a_schema_as_it_does_on_postgresql() {
    let (postgres, server) = (Postgres::start(), Server::start(&["fsync=off"]));
    for script in ["schema.sql", "describe.psql", "reflect.sql"] {
        let [ours, theirs] =
            [server.port, postgres.port].map(|port| run("psql", port, &["-XAf", script]));
        assert_same_lines(&ours, &theirs);
    }
    run("psql", server.port, &["-XAf", "unequal.psql"]);

    // Only the statistics that Unlatch never has are of types that it lacks.
    let columns = "SELECT c.oid, c.oid::regclass, relkind, attname, format_type(atttypid, NULL)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE c.oid < 16000 AND relkind IN ('r', 'v') AND attnum > 0
            AND relname !~ '^_|^pg_statistic_ext_data$|^pg_stats_ext$'
        ORDER BY 1, attnum";
    let [ours, theirs] =
        [server.port, postgres.port].map(|port| Client::connect(port).run(columns));
    assert_same_lines(&ours, &theirs);
}

#[test]
fn every_system_relation_is_read_or_refused() {
    let server = Server::start(&["fsync=off"]);
    run("psql", server.port, &["-Xf", "schema.sql"]);
    let names =
        "SELECT oid::regclass, relkind = 'r' AND relnamespace = 11 FROM pg_class WHERE oid < 16384";
    let mut client = server.connect();
    for line in run("psql", server.port, &["-XAtc", names]).lines() {
        let (name, is_catalog) = line.split_once('|').unwrap();
        if let Err(error) = client.try_query(&format!("TABLE {name}")).unwrap() {
            assert!(
                is_catalog == "f" && format!("{error:?}").contains("0A000"),
                "{name}: {error:?}"
            );
        }
    }
}

#[test]
fn lookups_go_by_keys() {
    let server = Server::start(&["fsync=off"]);
    let mut client = server.connect();
    for query in [
        "SELECT c.oid, nspname FROM pg_class c LEFT JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relname OPERATOR(pg_catalog.~) '^(t)$' COLLATE pg_catalog.default",
        "SELECT attname, typname, adbin FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
            JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum
            WHERE relname IN ('a', 'b') AND attnum > 0",
        "SELECT conname FROM pg_constraint WHERE confrelid = ANY ('{1,2}')",
        "SELECT k.column_name, u.table_name FROM information_schema.table_constraints c
            JOIN information_schema.key_column_usage k USING (constraint_schema, constraint_name)
            JOIN information_schema.constraint_column_usage u USING (constraint_schema, constraint_name)
            WHERE c.table_name = 't'",
    ] {
        let plan = client.run(&format!("EXPLAIN (COSTS OFF) {query}"));
        let scans = plan.matches("System View Scan").count();
        assert!(scans > 0 && scans == plan.matches("Lookup Key").count(), "{plan}");
    }
}

#[test]
fn databases_are_made_and_dropped_by_their_programs() {
    let server = Server::start(&["fsync=off"]);
    let listed =
        || server.connect().run("SELECT count(*) FROM pg_database WHERE datname = 'my shop'");
    assert!(run("pg_isready", server.port, &[]).contains("accepting connections"));
    run("createdb", server.port, &["my shop"]);
    assert_eq!(listed(), "1");
    run("dropdb", server.port, &["my shop"]);
    assert_eq!(listed(), "0");
}
