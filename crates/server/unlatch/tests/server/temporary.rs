//! `unlatch serve --temp`.

use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use tempfile::TempDir;
use unlatch_harness::{eventually, postgres};

struct Throwaway {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Throwaway {
    fn start(parent: &Path) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unlatch"));
        command.args(["serve", "--temp"]).env("TMPDIR", parent).current_dir(parent);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn url(&mut self) -> String {
        self.output.by_ref().lines().next().unwrap().unwrap()
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn count(directory: &Path) -> usize {
    directory.read_dir().unwrap().count()
}

#[test]
fn many_serve_at_their_urls_and_leave_nothing() {
    let parent = TempDir::new().unwrap();
    let mut servers = [(); 4].map(|()| Throwaway::start(parent.path()));
    let urls = servers.each_mut().map(Throwaway::url);
    assert_ne!(urls[0].split('@').next(), urls[1].split('@').next());
    for url in &urls {
        let sql = "CREATE TABLE t AS SELECT current_setting('fsync'); TABLE t";
        let output = postgres::program("psql").args([url, "-XAtqwc", sql]).output().unwrap();
        assert_eq!(output.stdout, b"off\n", "{output:?}");
    }
    assert_eq!(count(parent.path()), 4);
    for server in &mut servers {
        kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
        assert!(server.process.wait().unwrap().success());
        assert_eq!(server.output.read_to_end(&mut Vec::new()).unwrap(), 0);
    }
    assert_eq!(count(parent.path()), 0);
}

#[test]
fn what_a_kill_leaves_is_removed() {
    let parent = TempDir::new().unwrap();
    let left = [("unlatch-temp-left/TEMPORARY", ""), ("unlatch-temp-mine/UNLATCH", "")];
    crate::process::write_files(parent.path(), &left);
    let mut server = Throwaway::start(parent.path());
    server.url();
    drop(server);
    eventually("only the user's own directory is left", || count(parent.path()) == 1);
    assert!(parent.path().join("unlatch-temp-mine/UNLATCH").exists());
}
