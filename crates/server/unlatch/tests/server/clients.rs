//! Real drivers, ORMs and poolers, driven by the applications in `tests/clients`.
//!
//! An application finds its server in `DATABASE_URL` or libpq's variables, checks its own results,
//! and exits with 0. `make clients` installs what they need.

use crate::process::on_either_server;
use std::process::Command;
use unlatch_harness::{PASSWORD, repository};

/// A program that `make clients` installs, given its path in `.tools`.
fn installed(path: &str) -> Command {
    let path = repository().join(".tools").join(path);
    assert!(path.exists(), "{} is missing: run `make tools`", path.display());
    Command::new(path)
}

/// Runs a command in a directory of `tests/clients`, against a port, and gives what it printed.
#[track_caller]
fn run(directory: &str, command: &mut Command, port: u16) -> String {
    command.current_dir(repository().join("tests/clients").join(directory));
    let password = PASSWORD.replace(' ', "%20");
    let url = format!("postgresql://postgres:{password}@127.0.0.1:{port}/postgres");
    command.env("DATABASE_URL", url).env("PGHOST", "127.0.0.1").env("PGPORT", port.to_string());
    command.env("PGUSER", "postgres").env("PGPASSWORD", PASSWORD).env("PGDATABASE", "postgres");
    let output = command.output().unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}\n{printed}\n{errors}");
    printed
}

/// Runs an application against a server of its own.
fn application(directory: &str, command: &mut Command) {
    on_either_server(|port| drop(run(directory, command, port)));
}

/// Runs an example, whose file the manual must show in full.
fn example(directory: &str, file: &str, command: &mut Command) {
    let read = |path: &str| std::fs::read_to_string(repository().join(path)).unwrap();
    let source = read(&format!("tests/clients/{directory}/{file}"));
    assert!(read("docs/clients.md").contains(&source), "docs/clients.md differs from {file}");
    on_either_server(|port| assert_eq!(run(directory, command, port), "1 Ada\n"));
}

fn python() -> Command {
    installed("clients-python/bin/python")
}

#[test]
fn python_example() {
    example("python", "example.py", python().arg("example.py"));
}

fn pytest(file: &str) {
    application(
        "python",
        python().args(["-m", "pytest", "--tb=short", "-p", "no:cacheprovider", file]),
    );
}

#[test]
fn psycopg() {
    pytest("test_psycopg.py");
}

#[test]
fn asyncpg() {
    pytest("test_asyncpg.py");
}

#[test]
fn sqlalchemy_and_alembic() {
    pytest("test_sqlalchemy.py");
}

#[test]
fn django() {
    application(
        "python",
        python().args(["-m", "django", "test", "--settings=library.settings"]).arg("library"),
    );
}
