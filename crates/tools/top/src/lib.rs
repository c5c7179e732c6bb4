//! `unlatch top`: what a server is doing, and what holds it back.
//!
//! It takes a `reading` of the views at each interval. Two of those make a `period`, of which
//! there is a `verdict`, and which the `page` shows, be it on a terminal or as plain text.
//!
//! It must know of the server only what SQL tells any client.

mod blockers;
mod live;
mod page;
mod period;
mod reading;
mod text;
mod verdict;

use anyhow::{Result, ensure};
use period::Period;
use reading::Reader;
use std::io::{ErrorKind, IsTerminal, Write};
use std::time::Duration;
use unlatch_client::ServerArguments;

/// Of a plain report.
const REPORT_COLUMNS: u16 = 120;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  unlatch top                        Watch the server in ./data. Press q to quit.
  unlatch top postgres://me@db/shop  Watch another, as a role that has pg_monitor.
  unlatch top --once -i 5            Print a report of the next five seconds.")]
pub struct Options {
    #[command(flatten)]
    server: ServerArguments,

    /// Print one plain report, as happens whenever the output is not a terminal
    #[arg(long)]
    once: bool,

    /// The time between two readings, from 0.1 to 10
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = parse_interval)]
    interval: Duration,
}

fn parse_interval(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!((0.1..=10.0).contains(&seconds), "it must be from 0.1 to 10");
    Ok(Duration::from_secs_f64(seconds))
}

pub fn run(options: &Options) -> Result<()> {
    let mut reader = Reader::connect(&options.server)?;
    let first = reader.read(None)?;
    if !options.once && std::io::stdout().is_terminal() {
        return live::run(options, reader, first);
    }
    std::thread::sleep(options.interval);
    let period = Period::between(&first, reader.read(Some(&first))?);
    let report = page::as_text(&period, REPORT_COLUMNS);
    match std::io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
