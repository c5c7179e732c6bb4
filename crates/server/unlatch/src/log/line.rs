//! The two forms of a line. In neither can what an event says start another line.

use serde_json::Value;
use std::fmt::{Debug, Write};
use tracing::field::{Field, Visit};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use unlatch_types::Severity;

/// A statement can be a thousand times as long.
const MAX_FIELD_BYTES: usize = 1 << 20;
/// In text, this field is set apart, for the reader to copy into a shell.
const COMMAND: &str = "connect_with";

pub struct Line {
    time: String,
    severity: String,
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Line {
    pub fn new(severity: Severity, message: String) -> Self {
        let mut time = String::new();
        _ = SystemTime.format_time(&mut Writer::new(&mut time));
        Self { time, severity: severity.as_str().into(), message, fields: Vec::new() }
    }

    pub fn text(&self) -> String {
        let mut text = format!("{} {}: ", self.time, self.severity);
        push_escaped(&mut text, &self.message, "");
        for (name, value) in &self.fields {
            let is_plain = |it: char| it.is_alphanumeric() || "_-.:/".contains(it);
            match value {
                Value::String(command) if *name == COMMAND => {
                    text.push_str(". Connect with:\n\n    ");
                    push_escaped(&mut text, command, "");
                    text.push('\n');
                }
                Value::String(word) if !word.is_empty() && word.chars().all(is_plain) => {
                    _ = write!(text, " {name}={word}");
                }
                Value::String(words) => {
                    _ = write!(text, " {name}=\"");
                    push_escaped(&mut text, words, "\"\\");
                    text.push('"');
                }
                number => _ = write!(text, " {name}={number}"),
            }
        }
        text + "\n"
    }

    pub fn json(&self) -> String {
        let [time, severity, message] =
            [&self.time, &self.severity, &self.message].map(|it| Value::from(it.as_str()));
        let mut text =
            format!(r#"{{"timestamp":{time},"error_severity":{severity},"message":{message}"#);
        self.fields.iter().for_each(|(name, value)| _ = write!(text, r#","{name}":{value}"#));
        // JSON allows these in a string, but some readers end a line at them.
        LINE_BREAKS.iter().fold(text + "}\n", |text, &letter| match text.contains(letter) {
            true => text.replace(letter, &format!("\\u{:04x}", u32::from(letter))),
            false => text,
        })
    }
}

const LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

fn push_escaped(out: &mut String, text: &str, also: &str) {
    for letter in text.chars() {
        match letter.is_control() || LINE_BREAKS.contains(&letter) || also.contains(letter) {
            true => out.extend(letter.escape_default()),
            false => out.push(letter),
        }
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, text: &str) {
        let kept = &text[..text.floor_char_boundary(MAX_FIELD_BYTES)];
        let text = if kept.len() < text.len() { format!("{kept}...") } else { kept.to_owned() };
        match field.name() {
            "message" => self.message = text,
            "error_severity" => self.severity = text,
            name => self.fields.push((name, text.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}
