//! Running the subcommands that work on a server.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use unlatch_harness::PASSWORD;

/// Runs in `home`, with none of the caller's variables.
pub fn command(home: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unlatch"));
    command.current_dir(home).env_clear().env("HOME", home).env("UNLATCH_PASSWORD", PASSWORD);
    command.arg(subcommand);
    command
}

pub fn url(port: u16) -> String {
    format!("postgres://postgres:{PASSWORD}@127.0.0.1:{port}")
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    Outcome::of(spawn(command)).success()
}

#[track_caller]
pub fn fail(command: &mut Command) -> String {
    Outcome::of(spawn(command)).failure()
}

pub struct Outcome {
    code: Option<i32>,
    /// Standard output, and then standard error.
    printed: String,
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code(), printed }
    }

    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.printed);
        self.printed
    }

    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{}", self.printed);
        self.printed
    }
}
