//! Unlatch servers as the shards of a stock PostgreSQL coordinator, through postgres_fdw.

use crate::process::Server;
use std::process::Command;
use unlatch_harness::postgres::{self, Postgres};
use unlatch_harness::{Client, PASSWORD, repository};

/// A port, and a database there.
type Place = (u16, &'static str);

/// What psql prints for one of the scripts in `tests/shards`, errors included.
fn psql((port, database): Place, script: &str, variables: &[String]) -> String {
    let printed = tempfile::NamedTempFile::new().unwrap();
    let mut command = postgres::client("psql", port);
    command.current_dir(repository().join("tests/shards")).args(["-X", "-d", database]);
    command.args(variables.iter().flat_map(|it| ["-v", it])).args(["-f", script]);
    let file = || printed.as_file().try_clone().unwrap();
    assert!(command.stdout(file()).stderr(file()).status().unwrap().success());
    std::fs::read_to_string(printed.path()).unwrap()
}

fn transcript(coordinator: Place, shards: [Place; 2]) -> String {
    let mut variables = vec![format!("password={PASSWORD}")];
    for (number, shard @ (port, database)) in shards.into_iter().enumerate() {
        assert!(!psql(shard, "shard.sql", &[]).contains("ERROR"));
        variables.extend([format!("port{number}={port}"), format!("database{number}={database}")]);
    }
    psql(coordinator, "coordinator.sql", &variables)
}

#[test]
fn a_coordinator_cannot_tell_the_shards_from_postgresql() {
    let postgres = Postgres::start();
    let [first, second, over_postgres, over_unlatch] = ["a", "b", "c", "d"].map(|name| {
        Client::connect(postgres.port).run(&format!("CREATE DATABASE {name}"));
        (postgres.port, name)
    });
    let expected = transcript(over_postgres, [first, second]);
    assert_eq!(expected.matches("ERROR").count(), 10, "{expected}");
    let shards = [(); 2].map(|()| Server::start(&["fsync=off"]));
    let actual = transcript(over_unlatch, shards.each_ref().map(|it| (it.port, "postgres")));
    let mut pairs = expected.split("\n\n").zip(actual.split("\n\n"));
    if let Some((expected, actual)) = pairs.find(|(expected, actual)| expected != actual) {
        panic!("over PostgreSQL:\n{expected}\nover Unlatch:\n{actual}");
    }
    assert_eq!(actual, expected);
}

#[test]
fn the_example_balances_its_books() {
    let mut command = Command::new(repository().join("examples/shards/run.sh"));
    command.env("UNLATCH", env!("CARGO_BIN_EXE_unlatch")).env("SHARDS", "2");
    command.env("SCALE", "1").env("CLIENTS", "3").env("TRANSACTIONS", "60");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains(" 180 |") && report.ends_with("The books balance.\n"), "{report}");
}
