//! PostgreSQL 18's programs, and a throw-away server to record from.

use crate::{Client, PASSWORD, eventually, repository};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// One of PostgreSQL's programs: under `$PG18`, or else where `make` installs them.
pub fn program(name: &str) -> Command {
    let prefix = std::env::var_os("PG18").map(PathBuf::from);
    let path =
        prefix.unwrap_or_else(|| repository().join(".tools/postgresql")).join("bin").join(name);
    assert!(path.exists(), "{} is missing: run `make tools`, or set PG18", path.display());
    Command::new(path)
}

/// One of the client programs, set to reach the superuser's database on a port of this machine.
pub fn client(name: &str, port: u16) -> Command {
    let mut command = program(name);
    command.env_clear().env("PGHOST", "127.0.0.1").env("PGPORT", port.to_string());
    command.env("PGUSER", "postgres").env("PGPASSWORD", PASSWORD);
    command
}

pub struct Postgres {
    pub port: u16,
    process: Child,
    _home: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let home = TempDir::new().unwrap();
        std::fs::write(home.path().join("password"), PASSWORD).unwrap();
        if geteuid().is_root() {
            std::os::unix::fs::chown(home.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = "-U postgres -A scram-sha-256 --pwfile=password -E UTF8 --no-locale -N";
        let initdb = server_program("initdb", home.path()).args(options.split(' ')).output();
        let initdb = initdb.expect("initdb should run; as root, `nobody` must be able to reach it");
        assert!(initdb.status.success(), "{}", String::from_utf8_lossy(&initdb.stderr));

        let port =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let mut command = server_program("postgres", home.path());
        command.args(["-F", "-k", "", "-h", "127.0.0.1", "-p", &port.to_string()]);
        command.args(["-c", "shared_preload_libraries=pg_stat_statements"]);
        let process = command.stderr(Stdio::null()).spawn().unwrap();
        let postgres = Self { port, process, _home: home };
        eventually("PostgreSQL accepts connections", || postgres.administrator().is_some());
        postgres
    }

    /// Makes the database `postgres` as good as new.
    pub fn reset(&self) {
        let mut administrator = self.administrator().expect("PostgreSQL runs");
        administrator.run("DROP DATABASE postgres (FORCE)");
        administrator.run("CREATE DATABASE postgres");
    }

    fn administrator(&self) -> Option<Client> {
        let parameters = [("user", "postgres"), ("database", "template1")];
        Client::login(self.port, &parameters, PASSWORD).ok()?.ok()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::QUIT);
        let _ = self.process.wait();
    }
}

fn server_program(name: &str, home: &Path) -> Command {
    let mut command = program(name);
    command.current_dir(home).env("PGDATA", "data").env("TZ", "UTC");
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
