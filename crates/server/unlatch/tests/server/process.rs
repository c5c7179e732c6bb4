//! The server under test.

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use tempfile::TempDir;
use unlatch_harness::postgres::Postgres;
use unlatch_harness::{Client, PASSWORD, eventually};

/// `unlatch serve` in `home`, where its data directory is by default.
pub fn serve(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unlatch"));
    command.current_dir(home).env("UNLATCH_PASSWORD", PASSWORD).arg("serve");
    // Two workers on any machine, and little memory, since many servers run at once.
    command.args(["-p", "0", "-c", "worker_threads=2", "-c", "shared_buffers=32MB"]);
    // A server that is killed would leave its socket in /tmp.
    command.args(["-c", "unix_socket_directories="]);
    command
}

pub struct Server {
    pub port: u16,
    command: Command,
    process: Child,
    home: TempDir,
}

impl Server {
    /// Settings are written `name=value`.
    pub fn start(settings: &[&str]) -> Self {
        Self::start_with(|command| {
            command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        })
    }

    pub fn start_with(adjust: impl FnOnce(&mut Command)) -> Self {
        let home = TempDir::new().unwrap();
        let mut command = serve(home.path());
        adjust(&mut command);
        Self::start_in(home, command)
    }

    /// Starts on a directory that holds these files, given by name and content.
    pub fn start_with_files(files: &[(&str, &str)], settings: &[&str]) -> Self {
        Self::start_with(|command| {
            write_files(&command.get_current_dir().unwrap().join("data"), files);
            command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        })
    }

    /// Starts with the data directory on a file system of its own, which only the server sees.
    /// None where users may not have a mount namespace.
    pub fn start_on_small_disk(megabytes: u32, settings: &[&str]) -> Option<Self> {
        let home = TempDir::new().unwrap();
        let unshare = || {
            let mut command = Command::new("unshare");
            let mount = format!("mount -t tmpfs -o size={megabytes}m none data && exec \"$@\"");
            command.args(["--map-root-user", "--mount", "sh", "-c", &mount, "sh"]);
            command.current_dir(home.path()).env("UNLATCH_PASSWORD", PASSWORD);
            command
        };
        std::fs::create_dir(home.path().join("data")).unwrap();
        unshare().arg("true").status().ok().filter(ExitStatus::success)?;
        let (mut command, server) = (unshare(), serve(home.path()));
        command.arg(server.get_program()).args(server.get_args());
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        Some(Self::start_in(home, command))
    }

    /// The data directory, as the running server sees it.
    pub fn data_in_use(&self) -> PathBuf {
        format!("/proc/{}/cwd/data", self.process.id()).into()
    }

    pub fn start_in(home: TempDir, mut command: Command) -> Self {
        let process = spawn(&mut command, home.path());
        let mut server = Self { port: 0, command, process, home };
        server.await_ready();
        server
    }

    pub fn connect(&self) -> Client {
        Client::connect(self.port)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// Runs `unlatch check`, and gives its complaint if it has one.
    pub fn check(&self) -> Result<(), String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unlatch"));
        let output = command.arg("check").current_dir(self.home.path()).output().unwrap();
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    }

    /// What the server has printed since it last started.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.home.path().join("log")).unwrap()
    }

    pub fn limit_open_files(&self, limit: u64) {
        let limit = Rlimit { current: Some(limit), maximum: Some(limit) };
        prlimit(Some(Pid::from_child(&self.process)), Resource::Nofile, limit).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.await_exit()
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("the server exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }

    /// For its later starts. They override the earlier ones.
    pub fn add_arguments(&mut self, arguments: &[&str]) {
        self.command.args(arguments);
    }

    /// Starts a server that has exited again, without waiting for its recovery.
    pub fn respawn(&mut self) {
        self.process = spawn(&mut self.command, self.home.path());
    }

    pub fn restart(&mut self, signal: Signal) {
        self.stop(signal);
        self.respawn();
        self.await_ready();
    }

    pub fn await_ready(&mut self) {
        eventually("the server is ready", || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the server exited");
            self.log().ends_with('\n') && self.log().contains(" -U postgres")
        });
        let log = self.log();
        let (_, rest) = log.rsplit_once(" -p ").expect("it says how to connect");
        self.port = rest.split(' ').next().unwrap().parse().unwrap();
    }
}

pub fn write_files(directory: &Path, files: &[(&str, impl AsRef<[u8]>)]) {
    for (name, content) in files {
        let file = directory.join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }
}

fn spawn(command: &mut Command, home: &Path) -> Child {
    command.stderr(File::create(home.join("log")).unwrap()).spawn().unwrap()
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

/// Runs a test of behaviour that Unlatch shares with PostgreSQL, given the server's port.
///
/// With `TEST_ON_POSTGRES` set it runs on PostgreSQL, which checks the test itself.
pub fn on_either_server(test: impl FnOnce(u16)) {
    if std::env::var_os("TEST_ON_POSTGRES").is_some() {
        test(Postgres::start().port);
    } else {
        test(Server::start(&[]).port);
    }
}
