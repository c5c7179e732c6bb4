//! PostgreSQL's own pg_dump, pg_dumpall and pg_restore, unmodified, in both directions.

use crate::process::{Server, on_either_server};
use std::path::Path;
use tempfile::TempDir;
use unlatch_harness::postgres::{self, Postgres};
use unlatch_harness::{Client, PASSWORD, repository};

#[track_caller]
fn run(program: &str, port: u16, options: &str, file: Option<&Path>) -> String {
    let mut command = postgres::program(program);
    command.env_clear().env("PGPASSWORD", PASSWORD).env("PGTZ", "UTC");
    command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-U", "postgres"]);
    let output = command.args(options.split(' ')).args(file).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "{program} {options}: {complaint}");
    String::from_utf8(output.stdout).unwrap()
}

/// Without the comments, which name the server's version.
pub fn dump(program: &str, port: u16, options: &str) -> String {
    let text = run(program, port, &format!("--restrict-key=same {options}"), None);
    text.lines().filter(|line| !line.starts_with("--")).flat_map(|line| [line, "\n"]).collect()
}

#[track_caller]
pub fn assert_same(actual: &str, expected: &str) {
    for (number, (actual, expected)) in actual.lines().zip(expected.lines()).enumerate() {
        assert_eq!(actual, expected, "line {}", number + 1);
    }
    assert_eq!(actual.len(), expected.len());
}

pub fn load(port: u16, database: &str, script: &Path) {
    run("psql", port, &format!("-Xq -v ON_ERROR_STOP=1 -d {database} -f"), Some(script));
}

#[test]
fn a_database_goes_from_postgresql_to_unlatch_and_back() {
    let (postgres, unlatch, folder) =
        (Postgres::start(), Server::start(&[]), TempDir::new().unwrap());
    let (theirs, ours) = (postgres.port, unlatch.port);
    load(theirs, "postgres", &repository().join("tests/dump/shop.sql"));
    let original = dump("pg_dump", theirs, "postgres");
    assert!(original.contains("\nHigh Street\t2\t"));

    // Roles come with pg_dumpall, all but the one that every server has.
    let (script, everything) = (folder.path().join("all.sql"), dump("pg_dumpall", theirs, "-w"));
    std::fs::write(&script, everything.replace("CREATE ROLE postgres;", "")).unwrap();
    load(ours, "postgres", &script);
    assert_same(&dump("pg_dump", ours, "postgres"), &original);
    assert_same(&dump("pg_dumpall", ours, "-w"), &everything);

    let ways = [(ours, theirs, "-Fc"), (ours, theirs, "-Fd -j2"), (theirs, ours, "-Fd -j2")];
    for (number, (from, to, format)) in ways.into_iter().enumerate() {
        let (copy, archive) = (format!("copy{number}"), folder.path().join(number.to_string()));
        run("pg_dump", from, &format!("{format} --no-sync -d postgres -f"), Some(&archive));
        Client::connect(to).run(&format!("CREATE DATABASE {copy}"));
        run("pg_restore", to, &format!("--exit-on-error -j2 -d {copy}"), Some(&archive));
        assert_same(&dump("pg_dump", to, &copy), &original);
    }
}

fn error(client: &mut Client, sql: &str) -> String {
    let code = client.try_query(sql).unwrap().expect_err(sql).code;
    client.run("ROLLBACK");
    code
}

#[test]
fn an_imported_snapshot_outlives_its_exporter_and_its_changes() {
    on_either_server(|port| {
        let [mut exporter, mut importer, mut writer] = [port; 3].map(Client::connect);
        writer
            .run("CREATE TABLE t AS SELECT n AS id, 0 AS version FROM generate_series(1, 2000) n");
        exporter.run("BEGIN; INSERT INTO t VALUES (0, 0)");
        let name = exporter.run("SELECT pg_export_snapshot()");
        let import =
            format!("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{name}'");
        writer.run("UPDATE t SET version = 1");
        assert_eq!(
            error(&mut importer, &format!("BEGIN; SET TRANSACTION SNAPSHOT '{name}'")),
            "0A000"
        );
        assert_eq!(error(&mut importer, &import.replace(';', "; SELECT 1;")), "25001");
        importer.run(&import);
        exporter.run("COMMIT");
        // Only the importer now keeps the old versions from being purged.
        for _ in 0..10 {
            writer.run("UPDATE t SET version = version + 1; SELECT pg_sleep(0.02)");
        }
        writer.run("DELETE FROM t WHERE id > 1000");
        writer.run("CREATE INDEX ON t (version, id)");
        assert_eq!(importer.run("SELECT count(*), max(version) FROM t"), "2000|0");
        assert_eq!(importer.run("SELECT id FROM t WHERE version = 0 AND id = 1500"), "1500");
        importer.run("COMMIT");
        assert_eq!(error(&mut importer, &import), "42704");
    });
}
