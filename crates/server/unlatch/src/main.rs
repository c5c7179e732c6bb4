//! The `unlatch` program: its command line, and the server's start and stop.
//!
//! It must not know the protocol or SQL.

mod allocator;
mod check;
mod directory;
mod listen;
mod serve;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

#[derive(Parser)]
#[command(version, about, args_override_self = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server in the foreground, until SIGINT or SIGTERM
    #[command(
        after_help = "A new data directory gets the superuser and the database \"postgres\". \
        The password\ncomes from UNLATCH_PASSWORD, or is generated and stored in DIR/password."
    )]
    Serve(serve::Options),
    /// Verify checksums, trees, space and indexes, after recovering as a start would
    Check(check::Options),
}

fn main() -> ExitCode {
    allocator::prepare();
    let Arguments { command } = Arguments::parse_from(unlatch_client::private_arguments());
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr);
    // Reporting a failed write would panic, if standard error is what has been closed.
    log.with_target(false).log_internal_errors(false).init();
    let outcome = match command {
        Command::Serve(options) => serve::run(&options),
        Command::Check(options) => check::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("unlatch: {error:#}");
            ExitCode::FAILURE
        }
    }
}
