//! Describes a plan for EXPLAIN.

mod describe;
mod expression;
mod price;

use crate::{Node, Plan};
use describe::Describer;
use price::Price;
use std::fmt::Write;
use std::time::Duration;
use unlatch_binder::ExplainOptions;
use unlatch_types::{Environment, Result};

/// What a node did, over all the times that it ran.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    pub loops: u64,
    pub rows: u64,
    /// Includes its inputs'.
    pub time: Duration,
    /// The most helpers that shared one run.
    pub helpers: usize,
}

/// What a run of the plan showed.
pub struct Profile<'a> {
    pub measure: &'a dyn Fn(&Node) -> Option<Measure>,
    /// The ids of the members that a scan may read.
    pub members: &'a dyn Fn(&crate::FamilyScan) -> Vec<u32>,
    pub time: Duration,
}

/// One step of a plan.
#[derive(Default)]
struct Entry {
    kind: &'static str,
    is_change: bool,
    /// What follows the kind in a text, such as ` on accounts`.
    suffix: String,
    /// The same for JSON.
    attributes: Vec<(&'static str, String)>,
    details: Vec<(&'static str, String)>,
    rows: f64,
    price: Price,
    measure: Option<Measure>,
    inputs: Vec<Entry>,
    /// What it is to its parent, if not an input.
    role: Option<&'static str>,
    /// How its parent names its columns.
    columns: Vec<String>,
}

/// The rows that EXPLAIN yields.
pub fn explain(
    plan: &Plan,
    options: ExplainOptions,
    profile: &Profile,
    environment: &dyn Environment,
) -> Result<Vec<String>> {
    let mut describer = Describer::new(profile, environment);
    let entry = describer.body(&plan.body)?;
    let summary = options.summary.then_some(milliseconds(profile.time));
    if options.is_json {
        let summary =
            summary.map_or(String::new(), |time| format!(",\n    \"Execution Time\": {time:.3}"));
        let mut plan = String::new();
        entry.write_json(options, 4, &mut plan);
        return Ok(vec![format!("[\n  {{\n    \"Plan\": {plan}{summary}\n  }}\n]")]);
    }
    let mut lines = Vec::new();
    entry.write_text(options, 0, &mut lines);
    lines.extend(summary.map(|time| format!("Execution Time: {time:.3} ms")));
    Ok(lines)
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl Measure {
    /// The rows and the milliseconds of an average run.
    fn per_loop(self) -> (f64, f64) {
        let loops = self.loops.max(1) as f64;
        (self.rows as f64 / loops, milliseconds(self.time) / loops)
    }
}

impl Entry {
    /// A row's bytes, if each column has eight.
    fn width(&self) -> usize {
        8 * self.columns.len()
    }

    fn helpers(&self) -> Option<usize> {
        self.measure.map(|measure| measure.helpers).filter(|&helpers| helpers > 0)
    }

    fn write_text(&self, options: ExplainOptions, mut indent: usize, lines: &mut Vec<String>) {
        if let Some(role) = self.role {
            lines.push(format!("{:indent$}{role}", ""));
            indent += 2;
        }
        let arrow = if indent == 0 { "" } else { "->  " };
        let mut line = format!("{:indent$}{arrow}{}{}", "", self.kind, self.suffix);
        if options.estimates {
            let ([startup, total], width) = (self.price.shown(), self.width());
            line += &format!("  (cost={startup}..{total} rows={:.0} width={width})", self.rows);
        }
        if let Some(measure) = self.measure {
            let (rows, time) = measure.per_loop();
            let time = if options.timing { format!("time={time:.3} ") } else { String::new() };
            line += &format!(" (actual {time}rows={rows:.2} loops={})", measure.loops);
        }
        lines.push(line);
        indent += arrow.len() + 2;
        lines
            .extend(self.helpers().map(|count| format!("{:indent$}Workers Launched: {count}", "")));
        lines.extend(
            self.details.iter().map(|(name, text)| format!("{:indent$}{name}: {text}", "")),
        );
        self.inputs.iter().for_each(|input| input.write_text(options, indent, lines));
    }

    fn write_json(&self, options: ExplainOptions, indent: usize, out: &mut String) {
        let mut fields = match self.is_change {
            true => vec![("Node Type", quoted("ModifyTable")), ("Operation", quoted(self.kind))],
            false => vec![("Node Type", quoted(self.kind))],
        };
        fields.extend(self.role.map(|role| ("Parent Relationship", quoted(role))));
        fields.extend(
            self.attributes.iter().chain(&self.details).map(|(name, text)| (*name, quoted(text))),
        );
        if options.estimates {
            fields.extend(["Startup Cost", "Total Cost"].into_iter().zip(self.price.shown()));
            fields.push(("Plan Rows", format!("{:.0}", self.rows)));
            fields.push(("Plan Width", self.width().to_string()));
        }
        if let Some(measure) = self.measure {
            let (rows, time) = measure.per_loop();
            fields.extend(options.timing.then(|| ("Actual Total Time", format!("{time:.3}"))));
            fields.extend([
                ("Actual Rows", format!("{rows:.2}")),
                ("Actual Loops", measure.loops.to_string()),
            ]);
        }
        fields.extend(self.helpers().map(|count| ("Workers Launched", count.to_string())));
        for (at, (name, value)) in fields.iter().enumerate() {
            let _ = write!(
                out,
                "{}\n{:indent$}  \"{name}\": {value}",
                if at == 0 { '{' } else { ',' },
                ""
            );
        }
        for (at, input) in self.inputs.iter().enumerate() {
            let opening =
                if at == 0 { format!("\n{:indent$}  \"Plans\": [", "") } else { String::new() };
            let _ = write!(out, ",{opening}\n{:indent$}    ", "");
            input.write_json(options, indent + 4, out);
        }
        if !self.inputs.is_empty() {
            let _ = write!(out, "\n{:indent$}  ]", "");
        }
        let _ = write!(out, "\n{:indent$}}}", "");
    }
}

fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        ..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
