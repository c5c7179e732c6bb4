//! `.slt` scripts: SQL, each statement with what PostgreSQL answered.
//!
//! Records are separated by blank lines. To add one, write `statement` or `query` above the SQL
//! and run `make record`, which fills in the rest:
//!
//! ```text
//! # Lines that start with `#` are comments.
//! statement ok INSERT 0 2
//! INSERT INTO t VALUES (1, ''), (2, NULL)
//!
//! query int4 text rowsort
//! SELECT * FROM t
//! ----
//! 1 | ""
//! 2 | NULL
//!
//! statement error 22012
//! SELECT 1 / 0
//! ```
//!
//! | You write | Meaning |
//! |---|---|
//! | `rowsort` in the header | the rows are compared in sorted order |
//! | `connection NAME` above the header | runs on that connection, which opens at first use |
//! | `statement waits` | must wait for a lock; the script goes on meanwhile |
//! | `...` as the SQL | stands for the statement that waits on this connection |
//! | `\.` as the last line | the lines after the first are data for `COPY FROM STDIN` |

use crate::{Client, Message, Outcome, ServerError, repository};
use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

/// Every script of the repository.
pub fn all() -> Vec<PathBuf> {
    fn under(path: PathBuf) -> Vec<PathBuf> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| under(entry.unwrap().path())).collect(),
            Err(_) => Vec::from_iter((path.extension() == Some("slt".as_ref())).then_some(path)),
        }
    }
    let mut paths = under(repository().join("tests/slt"));
    paths.sort();
    paths
}

/// Runs a script, and replaces its expectations with the server's answers.
pub fn record(path: &Path, port: u16) {
    let (script, mut runner) = (std::fs::read_to_string(path).unwrap(), Runner::new(port));
    let records: Vec<_> = paragraphs(&script).map(|(_, lines)| runner.answer(&lines).0).collect();
    std::fs::write(path, records.join("\n\n") + "\n").unwrap();
}

/// Runs a script, and describes each answer that differs from the recorded one.
pub fn check(path: &Path, port: u16) -> Vec<String> {
    let (script, mut runner) = (std::fs::read_to_string(path).unwrap(), Runner::new(port));
    let compare = |(line, lines): (usize, Vec<&str>)| {
        let (expected, (actual, error)) = (lines.join("\n"), runner.answer(&lines));
        let reason = error.map_or(String::new(), |error| format!("\n({})", error.message));
        let place = format!("{}:{line}", path.display());
        (actual != expected).then(|| format!("{place}\n{expected}\n~~~ but got\n{actual}{reason}"))
    };
    paragraphs(&script).filter_map(compare).collect()
}

/// Each run of lines that are not blank, with the number of its first line.
fn paragraphs(script: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let mut lines = (1..).zip(script.lines());
    std::iter::from_fn(move || {
        let (number, first) = lines.find(|(_, line)| !line.is_empty())?;
        let rest = lines.by_ref().map(|(_, line)| line).take_while(|line| !line.is_empty());
        Some((number, std::iter::once(first).chain(rest).collect()))
    })
}

struct Runner {
    port: u16,
    connections: HashMap<String, Client>,
    /// Asks which of the others wait.
    observer: Option<Client>,
}

impl Runner {
    fn new(port: u16) -> Self {
        Self { port, connections: HashMap::new(), observer: None }
    }

    /// Runs one record, and writes it anew with the server's answer.
    fn answer(&mut self, lines: &[&str]) -> (String, Option<ServerError>) {
        let is_preamble = |line: &str| line.starts_with('#') || line.starts_with("connection ");
        let (preamble, rest) =
            lines.split_at(lines.iter().take_while(|it| is_preamble(it)).count());
        let Some((header, rest)) = rest.split_first() else { return (preamble.join("\n"), None) };
        let words: Vec<_> = header.split(' ').collect();
        assert!(matches!(words[0], "statement" | "query"), "not a record's header: {header}");
        let sql = rest.split(|&line| line == "----").next().unwrap_or_default();

        let name = preamble.iter().find_map(|line| line.strip_prefix("connection "));
        let connect = || Client::connect(self.port);
        let client = self.connections.entry(name.unwrap_or("").to_owned()).or_insert_with(connect);
        client.send(&messages(sql));

        let waits =
            words.contains(&"waits") && client.waits(self.observer.get_or_insert_with(connect));
        let outcome =
            (!waits).then(|| client.outcome().unwrap_or_else(|it| panic!("{sql:?}: {it}")));
        let (header, rows) = match &outcome {
            None => ("statement waits".to_owned(), Vec::new()),
            Some(Err(error)) => (format!("statement error {}", error.code), Vec::new()),
            Some(Ok(outcome)) => render(outcome, &sql.join(" "), words.contains(&"rowsort")),
        };
        let rows: Vec<_> = rows.iter().map(String::as_str).collect();
        ([preamble, &[&header], sql, &rows].concat().join("\n"), outcome.and_then(Result::err))
    }
}

fn messages(sql: &[&str]) -> Vec<Message> {
    match sql {
        ["..."] => Vec::new(),
        [copy, data @ .., "\\."] => {
            let data: String = data.iter().flat_map(|&line| [line, "\n"]).collect();
            vec![Message::query(copy), Message::copy_data(data), Message::copy_done()]
        }
        _ => vec![Message::query(sql.join("\n"))],
    }
}

/// The header, and the lines below the SQL.
fn render(outcome: &Outcome, sql: &str, sorts_rows: bool) -> (String, Vec<String>) {
    let Some(types) = &outcome.types else {
        // Most tags only repeat the statement's first words.
        let is_obvious = sql.to_uppercase().starts_with(&outcome.tag);
        let tag = if is_obvious { String::new() } else { format!(" {}", outcome.tag) };
        return (format!("statement ok{tag}"), Vec::new());
    };
    let mut header = "query".to_owned();
    for oid in types {
        match TYPE_NAMES.iter().find(|(known, _)| known == oid) {
            Some((_, name)) => write!(header, " {name}").unwrap(),
            None => write!(header, " {oid}").unwrap(),
        }
    }
    let line = |row: &Vec<Option<String>>| match row.as_slice() {
        [] => "()".to_owned(),
        _ => row.iter().map(|value| render_value(value.as_deref())).collect::<Vec<_>>().join(" | "),
    };
    let mut rows: Vec<_> = outcome.rows.iter().map(line).collect();
    if sorts_rows {
        header.push_str(" rowsort");
        rows.sort();
    }
    rows.insert(0, "----".to_owned());
    (header, rows)
}

/// A value as it is, or in quotes where it could be mistaken for another.
fn render_value(value: Option<&str>) -> String {
    let Some(text) = value else { return "NULL".to_owned() };
    let is_ambiguous = matches!(text, "" | "NULL")
        || text.trim() != text
        || text.starts_with('"')
        || text.contains(|it: char| it == '|' || it.is_control());
    if is_ambiguous { format!("{text:?}") } else { text.to_owned() }
}

const TYPE_NAMES: &[(i32, &str)] = &[
    (16, "bool"),
    (17, "bytea"),
    (18, "char"),
    (19, "name"),
    (20, "int8"),
    (21, "int2"),
    (23, "int4"),
    (25, "text"),
    (26, "oid"),
    (700, "float4"),
    (701, "float8"),
    (1042, "bpchar"),
    (1043, "varchar"),
    (1082, "date"),
    (1114, "timestamp"),
    (1184, "timestamptz"),
    (1186, "interval"),
    (1700, "numeric"),
    (2205, "regclass"),
    (2206, "regtype"),
    (2278, "void"),
    (3220, "pg_lsn"),
];
