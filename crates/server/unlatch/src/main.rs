//! The `unlatch` program: its command line, and the server's start and stop.
//!
//! It must not know the protocol or SQL.

mod allocator;
mod check;
mod directory;
mod listen;
mod log;
mod metrics;
mod restore;
mod role;
mod serve;
mod socket_file;
mod systemd;
mod temporary;

use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

const EXAMPLES: &str = "\
Examples:
  unlatch serve           Serve ./data on port 5432, and print the psql command to connect
  unlatch serve --temp    Serve a throw-away database on a free port, and print its URL
  unlatch help serve      Explain a command, with examples

Exit status: 0 for success, 1 for a failure, 2 for a mistake in the arguments or the settings.";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  unlatch completions bash > ~/.local/share/bash-completion/completions/unlatch
  unlatch completions zsh > \"${fpath[1]}/_unlatch\"
  unlatch completions fish > ~/.config/fish/completions/unlatch.fish";

#[derive(Parser)]
#[command(version, about, args_override_self = true, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server in the foreground, until SIGINT or SIGTERM
    Serve(serve::Options),
    /// Verify checksums, trees, space and indexes, after recovering as a start would
    Check(check::Options),
    /// Back up a running server to a directory or to S3, or archive its log
    Backup(unlatch_backup::Options),
    /// Make a data directory from a backup, as of its end or of a point in time
    Restore(restore::Options),
    /// Copy a PostgreSQL database's schema, roles and data, and verify the copy
    Import(unlatch_import::Options),
    /// Show what a server is doing, and what holds it back
    Top(unlatch_top::Options),
    /// Print a script that completes these commands in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    if let Some(outcome) = temporary::act_as_janitor() {
        return ExitCode::from(u8::from(outcome.is_err()));
    }
    allocator::prepare();
    let Arguments { command } = Arguments::parse_from(unlatch_client::private_arguments());
    log::install();
    let outcome = match command {
        Command::Serve(options) => serve::run(&options),
        Command::Check(options) => check::run(&options),
        Command::Backup(options) => unlatch_backup::run(&options),
        Command::Restore(options) => restore::run(&options),
        Command::Import(options) => unlatch_import::run(&options),
        Command::Top(options) => unlatch_top::run(&options),
        Command::Completions { shell } => print_completions(shell),
    };
    let status = match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::last_words(&error);
            ExitCode::from(if error.is::<serve::Mistake>() { 2 } else { 1 })
        }
    };
    log::flush();
    status
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "unlatch", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
