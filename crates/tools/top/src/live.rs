//! The display on a terminal. Another thread takes the readings, so a server that does not answer
//! never keeps a key from working.

use crate::period::Period;
use crate::reading::{Reader, Reading};
use crate::{Options, page, text};
use anyhow::{Context, Result};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::style::Stylize;
use ratatui::text::Span;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use unlatch_client::ServerArguments;

/// How far back the figures reach, unless the interval is longer.
const WINDOW: Duration = Duration::from_secs(5);
/// A reading that is this late is remarked on.
const PATIENCE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(100);

pub fn run(options: &Options, reader: Reader, first: Reading) -> Result<()> {
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    let (server, interval) = (options.server.clone(), options.interval);
    let (sender, periods) = mpsc::channel();
    let mut source = Source { server, interval, reader: Some(reader), recent: [first].into() };
    std::thread::spawn(move || while sender.send(source.next()).is_ok() {});

    let outcome =
        ratatui::try_init().context("could not set up the terminal").and_then(|mut terminal| {
            Display {
                interval,
                period: None,
                failure: None,
                heard: Instant::now(),
                is_paused: false,
            }
            .run(&mut terminal, &periods, &is_signalled)
        });
    // It fails only if the terminal is gone.
    let _ = ratatui::try_restore();
    outcome
}

struct Source {
    server: ServerArguments,
    interval: Duration,
    reader: Option<Reader>,
    /// Those within the window, from the oldest.
    recent: VecDeque<Reading>,
}

impl Source {
    /// Connects again if the last call failed.
    fn next(&mut self) -> Result<Period> {
        let mut reader = match self.reader.take() {
            Some(reader) => reader,
            None => {
                std::thread::sleep(self.interval);
                let mut reader = Reader::connect(&self.server)?;
                self.recent = [reader.read(None)?].into();
                reader
            }
        };
        std::thread::sleep(self.interval);
        let kept = (WINDOW.div_duration_f64(self.interval) as usize).max(1);
        self.recent.drain(..self.recent.len().saturating_sub(kept));
        let reading = reader.read(self.recent.front())?;
        self.reader = Some(reader);
        self.recent.push_back(reading.clone());
        Ok(Period::between(&self.recent[0], reading))
    }
}

struct Display {
    interval: Duration,
    period: Option<Period>,
    failure: Option<String>,
    heard: Instant,
    is_paused: bool,
}

impl Display {
    fn run(
        mut self,
        terminal: &mut DefaultTerminal,
        periods: &mpsc::Receiver<Result<Period>>,
        is_signalled: &AtomicBool,
    ) -> Result<()> {
        let (mut is_stale, mut shown_note) = (true, Span::default());
        while !is_signalled.load(Ordering::Relaxed) {
            for outcome in periods.try_iter() {
                self.failure = outcome.as_ref().err().map(|it| text::printable(&format!("{it:#}")));
                self.period = outcome.ok().filter(|_| !self.is_paused).or(self.period.take());
                (self.heard, is_stale) = (Instant::now(), true);
            }
            if std::mem::take(&mut is_stale) || shown_note != self.note() {
                shown_note = self.note();
                terminal.draw(|frame| match &self.period {
                    Some(it) => page::draw(it, self.note(), frame.area(), frame.buffer_mut()),
                    None => frame.render_widget(self.note(), frame.area()),
                })?;
            }
            if !event::poll(TICK)? {
                continue;
            }
            is_stale = true;
            let Event::Key(key) = event::read()? else { continue };
            match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                (KeyCode::Char('q' | 'Q') | KeyCode::Esc, _) | (KeyCode::Char('c'), true) => break,
                (KeyCode::Char('l'), true) => terminal.clear()?,
                (KeyCode::Char(' '), _) => self.is_paused = !self.is_paused,
                _ => {}
            }
        }
        Ok(())
    }

    fn note(&self) -> Span<'static> {
        let silence = self.heard.elapsed();
        match &self.failure {
            Some(failure) => format!("Reconnecting: {failure}").red(),
            None if silence > self.interval + PATIENCE => {
                format!("The server has not answered for {} s.", silence.as_secs()).red()
            }
            None if self.is_paused => "Paused. Space goes on.".cyan(),
            None if self.period.is_none() => "Measuring…".into(),
            None => "q quits, space pauses".dim(),
        }
    }
}
