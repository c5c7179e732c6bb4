//! From stored definitions back to text, exactly as PostgreSQL prints them.
//!
//! A stored text is parsed and bound again, with [`Notes`] taken. The printer then walks the
//! parser's tree, and asks the notes for types and for what names mean. Names are those of the
//! moment, and every implicit cast that could change a choice of operator is spelled out.

mod call;
mod change;
mod column;
mod constant;
mod definition;
mod expression;
mod from;
mod json;
mod json_query;
mod locking;
mod naming;
mod notes;
mod operator;
mod order;
mod partition;
mod phrase;
mod query;
mod routine;
mod table;
mod with;

pub(crate) use definition::restated;
pub use definition::{definition, routine_definition};
pub(crate) use notes::{Key, Notes};

use crate::binder::Binder;
use crate::error::required;
use crate::quote_identifier;
use column::Place;
use naming::Item;
use std::collections::{HashMap, HashSet};
use unlatch_catalog::Routine;
use unlatch_functions::Style;
use unlatch_types::{Result, Type};

/// The indentation of a nested query, and that of the lines of a list or of CASE.
const STEP: i32 = 8;
const SMALL_STEP: i32 = 4;
/// From here on indentation grows more slowly, and wraps around.
const DEEP: i32 = 40;
/// Ends a line. No SQL text holds this character, so it tells our lines from those in a string.
const BREAK: char = '\0';

struct Printer<'n, 'e> {
    binder: &'n mut Binder<'e>,
    notes: &'n Notes,
    style: Style,
    indentation: i32,
    /// One for each query that encloses what is being printed, the innermost last.
    levels: Vec<Level>,
    items: HashMap<Key, Item>,
    /// For each column printed so far, how many levels enclose its table.
    levels_read: Vec<usize>,
    /// Whether columns go without their table's name, whatever the query.
    is_unqualified: bool,
    /// The one whose body is being printed.
    routine: Option<Routine>,
}

#[derive(Default)]
struct Level {
    /// How many items and joins its FROM has.
    count: usize,
    names: HashSet<String>,
    /// For a table that is in no FROM: the name that the text has for it, and the printed one.
    subject: Option<(String, String)>,
    has_computed_merge: bool,
    named_queries: Vec<String>,
    /// The name of each output column, and the input column that it copies.
    outputs: Vec<(String, Option<Place>)>,
    /// The name and the text of each entry of WINDOW.
    windows: Vec<(String, String)>,
    /// For each window with an order: its name, and the type of its first key.
    window_orders: Vec<(Key, Option<String>, Type)>,
}

impl Binder<'_> {
    /// Runs `bind` while notes are taken, and then `print` with them.
    fn deparse<T>(
        &mut self,
        style: Style,
        bind: impl FnOnce(&mut Self) -> Result<()>,
        print: impl FnOnce(&mut Printer<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        self.notes = Some(Box::default());
        bind(self)?;
        let notes = required(self.notes.take())?;
        let (indentation, levels, items, levels_read, is_unqualified, routine) = Default::default();
        let binder = self;
        print(&mut Printer {
            binder,
            notes: &notes,
            style,
            indentation,
            levels,
            items,
            levels_read,
            is_unqualified,
            routine,
        })
    }
}

impl Printer<'_, '_> {
    fn level(&mut self) -> Result<&mut Level> {
        required(self.levels.last_mut())
    }

    fn indented<T>(&mut self, step: i32, print: impl FnOnce(&mut Self) -> T) -> T {
        self.indentation += step;
        let printed = print(self);
        self.indentation -= step;
        printed
    }

    /// Starts a line, `shift` from the current indentation and then `margin` further in.
    fn line(&self, shift: i32, margin: i32) -> String {
        if !self.style.has_lines {
            return String::new();
        }
        let width = match (self.indentation + shift).max(0) {
            width @ ..DEEP => width,
            width => (DEEP + (width - DEEP) / SMALL_STEP) % DEEP,
        };
        format!("{BREAK}{}", " ".repeat((width + margin) as usize))
    }

    fn line_or_blank(&self) -> String {
        if self.style.has_lines { self.line(0, 0) } else { " ".to_owned() }
    }

    /// What comes before the first keyword of a statement.
    fn opening(&self) -> &'static str {
        if self.style.has_lines { " " } else { "" }
    }

    /// Starts a line with a keyword of the current query.
    fn clause(&self, keyword: &str, margin: i32) -> String {
        format!("{} {keyword} ", self.line(-STEP, margin))
    }

    /// Whether `item` is too long for the last line of `text`.
    fn overflows(&self, text: &str, item: &str) -> bool {
        let line = text.rsplit([BREAK, '\n']).next().unwrap_or_default();
        self.style.width.is_some_and(|width| line.len() + item.len() > width)
    }
}

fn starts_line(text: &str) -> bool {
    text.starts_with(BREAK)
}

fn is_multiline(text: &str) -> bool {
    text.strip_prefix(BREAK).unwrap_or(text).contains([BREAK, '\n'])
}

/// Turns the breaks into lines without trailing blanks.
fn finished(text: &str) -> String {
    let lines = text.split(BREAK).map(|line| line.trim_end_matches(' '));
    lines.collect::<Vec<_>>().join("\n")
}

fn quoted_name(parts: &[&str]) -> String {
    parts.iter().map(|part| quote_identifier(part)).collect::<Vec<_>>().join(".")
}

fn name_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| quote_identifier(name.as_ref())).collect::<Vec<_>>().join(", ")
}
