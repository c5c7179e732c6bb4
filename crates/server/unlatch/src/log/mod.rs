//! The log: every `tracing` event, as one line of text or of JSON on standard error.
//!
//! Fields have the names of PostgreSQL's `jsonlog`. An event's level gives its severity, unless it
//! has the field `error_severity`.

mod line;
mod output;

pub use output::flush;

use line::Line;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use unlatch_session::Config;
use unlatch_types::Severity;

// Nothing is ordered by these, so they are relaxed.
static IS_JSON: AtomicBool = AtomicBool::new(false);
/// For each of [`SEVERITIES`].
static IS_LOGGED: [AtomicBool; 4] =
    [AtomicBool::new(false), AtomicBool::new(true), AtomicBool::new(true), AtomicBool::new(true)];

const SEVERITIES: [Severity; 4] =
    [Severity::Debug, Severity::Log, Severity::Warning, Severity::Error];

fn position(level: Level) -> usize {
    match level {
        Level::INFO => 1,
        Level::WARN => 2,
        Level::ERROR => 3,
        _ => 0,
    }
}

pub fn install() {
    tracing_subscriber::registry().with(Log).init();
}

/// From now on, nobody waits for whoever reads the log.
pub fn start_serving(config: &Config) -> std::io::Result<()> {
    follow(config);
    std::panic::set_hook(Box::new(|panic| {
        let trace =
            Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
        tracing::error!(backtrace = trace.map(tracing::field::display), "{panic}");
        // The process may be about to abort.
        flush();
    }));
    output::decouple()
}

pub fn follow(config: &Config) {
    IS_JSON.store(config.log_destination.contains(&"jsonlog"), Relaxed);
    for (is_logged, severity) in IS_LOGGED.iter().zip(SEVERITIES) {
        is_logged.store(config.logs(severity), Relaxed);
    }
}

/// Says why the program ends.
pub fn last_words(error: &anyhow::Error) {
    output::write(&match IS_JSON.load(Relaxed) {
        true => Line::new(Severity::Fatal, format!("{error:#}")).json(),
        false => format!("unlatch: {error:#}\n"),
    });
}

fn render(line: &Line) -> String {
    if IS_JSON.load(Relaxed) { line.json() } else { line.text() }
}

struct Log;

impl<S: Subscriber> Layer<S> for Log {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        // What libraries say for their own debugging may quote a request, with its credentials.
        let is_ours = metadata.module_path().is_some_and(|it| it.starts_with("unlatch"));
        match metadata.is_span() || !is_ours && *metadata.level() > Level::WARN {
            true => Interest::never(),
            false => Interest::sometimes(),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        IS_LOGGED[position(*metadata.level())].load(Relaxed)
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line::new(SEVERITIES[position(*event.metadata().level())], String::new());
        event.record(&mut line);
        output::write(&render(&line));
    }
}
