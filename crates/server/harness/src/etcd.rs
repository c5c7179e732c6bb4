//! A throw-away etcd of one member.

use crate::{eventually, lasting_port, repository};
use rustix::process::{Pid, Signal, kill_process};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// One of etcd's programs: under `$ETCD`, or else where `make` installs them.
fn program(name: &str) -> Command {
    let prefix = std::env::var_os("ETCD").map(PathBuf::from);
    let path = prefix.unwrap_or_else(|| repository().join(".tools/etcd")).join("bin").join(name);
    assert!(path.exists(), "{} is missing: run `make tools`, or set ETCD", path.display());
    let mut command = Command::new(path);
    command.env_clear().stdout(Stdio::null()).stderr(Stdio::null());
    command
}

pub struct Etcd {
    pub port: u16,
    command: Command,
    process: Child,
    home: TempDir,
}

impl Etcd {
    pub fn start() -> Self {
        let (home, port) = (TempDir::new().unwrap(), lasting_port());
        let [clients, peers] = [port, lasting_port()].map(|it| format!("http://127.0.0.1:{it}"));
        let mut command = program("etcd");
        command.current_dir(home.path()).args(["--data-dir", "data"]);
        command.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        command.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        command.args(["--initial-cluster", &format!("default={peers}")]);
        let etcd = Self { port, process: command.spawn().unwrap(), command, home };
        etcd.await_ready();
        etcd
    }

    /// Runs etcdctl, and gives what it printed if it succeeded.
    pub fn control(&self, arguments: &[&str]) -> Option<String> {
        let mut command = program("etcdctl");
        command.arg(format!("--endpoints=127.0.0.1:{}", self.port)).args(arguments);
        let output = command.stdout(Stdio::piped()).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Kills it, and deletes its data.
    pub fn wipe(&mut self) {
        self.kill();
        std::fs::remove_dir_all(self.home.path().join("data")).unwrap();
    }

    /// Has it run again, whatever was done to it.
    pub fn revive(&mut self) {
        if self.process.try_wait().unwrap().is_some() {
            self.process = self.command.spawn().unwrap();
            self.await_ready();
        }
        self.signal(Signal::CONT);
    }

    fn await_ready(&self) {
        eventually("etcd answers", || self.control(&["endpoint", "status"]).is_some());
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.kill();
    }
}
