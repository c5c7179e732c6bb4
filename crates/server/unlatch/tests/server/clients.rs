//! Real drivers, ORMs and poolers, driven by the applications in `tests/clients`.
//!
//! An application finds its server in `DATABASE_URL`, `JDBC_URL` or libpq's variables, checks its own results,
//! and exits with 0. `make clients` installs what they need.

use crate::process::on_either_server;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use unlatch_harness::{Client, PASSWORD, eventually, postgres, repository};

/// A file that `make clients` installs, given its path in `.tools`.
fn tool(path: &str) -> PathBuf {
    let path = repository().join(".tools").join(path);
    assert!(path.exists(), "{} is missing: run `make tools`", path.display());
    path
}

fn installed(path: &str) -> Command {
    Command::new(tool(path))
}

/// Runs a command in a directory of `tests/clients`, against a port, and gives what it printed.
#[track_caller]
fn run(directory: &str, command: &mut Command, port: u16) -> String {
    command.current_dir(repository().join("tests/clients").join(directory));
    let password = PASSWORD.replace(' ', "%20");
    let url = format!("postgresql://postgres:{password}@127.0.0.1:{port}/postgres");
    let jdbc =
        format!("jdbc:postgresql://127.0.0.1:{port}/postgres?user=postgres&password={password}");
    command.env("JDBC_URL", jdbc);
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

fn java(class: &str) -> Command {
    let driver = tool("clients-java/postgresql.jar");
    let mut command = Command::new("java");
    command.env("CLASSPATH", std::env::join_paths([driver, tool("clients-java")]).unwrap());
    command.arg(class);
    command
}

#[test]
fn pgjdbc() {
    example("java", "Example.java", &mut java("Example"));
    application("java", &mut java("Payroll"));
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(tool(&format!("clients-node/{script}.js")));
    command
}

#[test]
fn node_postgres() {
    example("node", "example.ts", &mut node("example"));
    application("node", &mut node("shop"));
}

#[test]
fn postgres_js() {
    application("node", &mut node("blog"));
}

#[test]
fn pgx() {
    example("go", "example.go", &mut installed("clients-go/example"));
    application("go", installed("clients-go/bank").arg("-test.timeout=2m"));
}

#[test]
fn tokio_postgres() {
    example("rust", "example.rs", &mut installed("clients-rust/debug/example"));
    application("rust", &mut installed("clients-rust/debug/sensors"));
}

/// PgBouncer in transaction mode, with two connections to the server.
struct Pooler {
    port: u16,
    process: Child,
}

impl Pooler {
    fn start(server: u16) -> Self {
        let home = tempfile::TempDir::new().unwrap();
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
        let port = free.unwrap().port();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={server}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 2\n"
        );
        std::fs::write(home.path().join("settings"), settings).unwrap();
        std::fs::write(home.path().join("users"), format!("\"postgres\" \"{PASSWORD}\"\n"))
            .unwrap();
        let mut command = installed("pgbouncer/pgbouncer");
        command.current_dir(&home).env("LD_LIBRARY_PATH", tool("pgbouncer").join("lib"));
        if rustix::process::geteuid().is_root() {
            command.arg("--user=nobody");
        }
        let process = command.arg("settings").stderr(Stdio::null()).spawn().unwrap();
        let pooler = Self { port, process };
        eventually("PgBouncer listens", || Client::open(port).is_ok());
        pooler
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn pgbouncer() {
    on_either_server(|port| {
        let pooler = Pooler::start(port);
        let pgbench = |words: &str| {
            run(".", postgres::program("pgbench").args(words.split(' ')), pooler.port);
        };
        pgbench("--initialize");
        pgbench("--client=8 --transactions=25 --protocol=extended");
        let mut clients = ["Europe/Oslo", "Asia/Tokyo", "UTC"].map(|zone| {
            let parameters = [("user", "postgres"), ("TimeZone", zone)];
            (zone, Client::login(pooler.port, &parameters, PASSWORD).unwrap().unwrap())
        });
        // Each keeps its own settings on the connections that they share.
        for (zone, client) in &mut clients {
            let sql = "SELECT current_setting('TimeZone'), count(*),
                sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts) FROM pgbench_history";
            assert_eq!(client.run(sql), format!("{zone}|200|t"));
        }
    });
}
