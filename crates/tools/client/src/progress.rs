//! Progress on standard error: a bar on a terminal, and elsewhere a line now and then.

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

const BETWEEN_LINES: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Unit {
    Bytes,
    /// Things with this plural name.
    Count(&'static str),
}

/// One step of a tool's work, which several threads may advance. Dropping it erases the bar.
pub struct Progress {
    bar: ProgressBar,
    unit: Unit,
    next_line: Mutex<Duration>,
}

impl Progress {
    /// `total` may be an estimate.
    pub fn start(title: &str, unit: Unit, total: Option<u64>) -> Self {
        let amount = match (unit, total) {
            (Unit::Bytes, Some(_)) => "{bytes} of {total_bytes}, {bytes_per_sec}".to_owned(),
            (Unit::Bytes, None) => "{bytes}, {bytes_per_sec}".to_owned(),
            (Unit::Count(things), Some(_)) => format!("{{human_pos}} of {{human_len}} {things}"),
            (Unit::Count(things), None) => format!("{{human_pos}} {things}"),
        };
        let template = match total {
            Some(_) => format!("{{prefix}} [{{bar:24}}] {amount}, {{eta}} left {{wide_msg}}"),
            None => format!("{{prefix}} {{spinner}} {amount} {{wide_msg}}"),
        };
        let style = ProgressStyle::with_template(&template);
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = bar.with_style(style).with_prefix(title.to_owned());
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self { bar, unit, next_line: Mutex::new(BETWEEN_LINES) }
    }

    pub fn advance(&self, by: u64) {
        self.bar.inc(by);
        if self.bar.length().is_some_and(|total| total < self.bar.position()) {
            self.bar.set_length(self.bar.position());
        }
        if self.bar.is_hidden()
            && let Ok(mut next_line) = self.next_line.try_lock()
            && self.bar.elapsed() >= *next_line
        {
            *next_line = self.bar.elapsed() + BETWEEN_LINES;
            let total = self.bar.length().map(|total| format!(" of {}", self.amount(total)));
            let done = self.amount(self.bar.position());
            self.note(&format!("{}: {done}{}", self.bar.prefix(), total.unwrap_or_default()));
        }
    }

    /// Names what is being worked on, beside the bar.
    pub fn working_on(&self, name: &str) {
        self.bar.set_message(name.to_owned());
    }

    /// Prints a line that stays, above the bar.
    pub fn note(&self, line: &str) {
        // Work goes on if nobody reads standard error any more.
        self.bar.suspend(|| drop(writeln!(std::io::stderr(), "{line}")));
    }

    /// Replaces the bar with a line that says how much was done, and in what time.
    pub fn finish(self) {
        let (done, seconds) = (self.amount(self.bar.position()), self.bar.elapsed().as_secs_f64());
        self.bar.finish_and_clear();
        self.note(&format!("{}: {done} in {seconds:.1} s", self.bar.prefix()));
    }

    fn amount(&self, amount: u64) -> String {
        match self.unit {
            Unit::Bytes => HumanBytes(amount).to_string(),
            Unit::Count(things) => format!("{} {things}", HumanCount(amount)),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
