//! Reading a system relation: by the value of a key, where a condition gives one.
//!
//! A plan outlives the size that the schema had when it was made. So every such relation is taken to
//! be large, and a lookup to be cheap. The conditions are all tested again on the rows found.

use crate::key_range::Key;
use crate::query::filter;
use crate::statistics::Facts;
use crate::{Expr, KeyValue, Node, RowExprs};
use std::sync::Arc;
use unlatch_catalog::Table;
use unlatch_types::{OwnedDatum, SortOrder, Type};

const ASSUMED_ROWS: f64 = 20_000.0;
/// How many values a column that is no key is taken to have.
const ASSUMED_VALUES: f64 = 5.0;
/// Keeps a loop join from reading the whole relation for each row, however few it expects.
const REREADING: f64 = 1000.0;

#[derive(Clone)]
pub struct SystemView {
    pub table: Arc<Table>,
    /// The columns that rows can be found by, each with about how many share a value.
    pub keys: Vec<(usize, f64)>,
    /// The first that names its values when the plan runs is used.
    pub lookups: Vec<Lookup>,
    /// Those that it yields.
    pub columns: Vec<usize>,
    pub rows: f64,
}

#[derive(Clone)]
pub struct Lookup {
    pub column: usize,
    pub values: Sought,
}

#[derive(Clone)]
pub enum Sought {
    Values(Vec<Expr>),
    /// Those of an array of this type.
    Elements(Expr, Type),
    /// The one text that a pattern matches, if this function finds that it matches only one.
    Matched(Expr, fn(&str) -> Option<String>),
}

impl SystemView {
    pub(crate) fn new(table: Arc<Table>, keys: Vec<(usize, f64)>) -> Self {
        // It may also be a sequence.
        let rows = if table.kind() == b'S' { 1.0 } else { ASSUMED_ROWS };
        Self { columns: (0..table.columns.len()).collect(), table, keys, lookups: Vec::new(), rows }
    }

    pub(crate) fn facts(&self, column: usize) -> Facts {
        let key = self.keys.iter().find(|key| key.0 == column);
        Facts::assumed(self.rows).with_distinct(key.map_or(ASSUMED_VALUES, |key| self.rows / key.1))
    }

    /// The ways to use the conditions, from the best, each with how many rows it is expected to find.
    fn routes(&self, conditions: &[Expr]) -> Vec<(Lookup, f64, bool)> {
        let mut routes = Vec::new();
        for (&(column, each), condition) in
            self.keys.iter().flat_map(|key| conditions.iter().map(move |it| (key, it)))
        {
            let (value, ty) = (Expr::Column(column), self.table.columns[column].ty);
            if let Some((values, count)) =
                sought(&Key { value, ty, order: SortOrder::ASCENDING }, condition)
            {
                routes.push((Lookup { column, values }, each * count, condition.reads_outer()));
            }
        }
        routes.sort_by(|one, other| one.1.total_cmp(&other.1));
        routes
    }

    /// The rows that meet the conditions, and the cost of finding them. With `is_looped`, some
    /// conditions are those of a join.
    pub(crate) fn estimate(&self, conditions: &[Expr], share: f64, is_looped: bool) -> (f64, f64) {
        let routes = self.routes(conditions);
        let (found, follows_loop) = routes.first().map_or((self.rows, false), |it| (it.1, it.2));
        let is_reread = is_looped && !follows_loop && found > ASSUMED_VALUES;
        let cost = crate::cost::SEEK + found * if is_reread { REREADING } else { 2.0 };
        ((self.rows * share).min(found).max(1.0), cost)
    }

    /// A node whose first columns are these, for the rows that meet the conditions.
    pub(crate) fn node(&self, conditions: Vec<Expr>, needed: Vec<Expr>, rows: f64) -> Node {
        let lookups = self.routes(&conditions).into_iter().map(|route| route.0).collect();
        let count = needed.len();
        let RowExprs { columns, mut values } = RowExprs::new([needed, conditions].concat());
        let view = Node::SystemView(Box::new(Self { lookups, columns, rows, ..self.clone() }));
        crate::query::compute(filter(view, values.split_off(count)), values)
    }
}

/// The values that a condition allows a key, and about how many they are.
fn sought(key: &Key, condition: &Expr) -> Option<(Sought, f64)> {
    match key.value_in(condition) {
        Some(KeyValue::One(value)) => return Some((Sought::Values(vec![value]), 1.0)),
        Some(KeyValue::AnyOf(all)) => return Some((Sought::Values(all.clone()), all.len() as f64)),
        Some(KeyValue::Elements(array, ty)) => return Some((Sought::Elements(array, ty), 10.0)),
        Some(KeyValue::Null) | None => {}
    }
    let Expr::Call(call) = condition else { return None };
    let [text, pattern] = &call.arguments[..] else { return None };
    let only_match = match call.function.name {
        _ if !key.value.is_same(text) || !pattern.is_invariant() => return None,
        "~" => only_match_of_regex,
        "~~" => only_match_of_like,
        _ => return None,
    };
    let is_open = matches!(pattern, Expr::Constant(it @ OwnedDatum::Bytes(_)) if only_match(it.as_datum().as_str()).is_none());
    (!is_open).then(|| (Sought::Matched(pattern.clone(), only_match), 2.0))
}

/// The pattern without its escapes, unless it has a special character that lacks one.
fn literal(pattern: &str, special: &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        text.push(match character {
            '\\' => characters.next().filter(|&it| special.contains(it))?,
            _ if special.contains(character) => return None,
            _ => character,
        });
    }
    Some(text)
}

fn only_match_of_like(pattern: &str) -> Option<String> {
    literal(pattern, "%_\\")
}

fn only_match_of_regex(pattern: &str) -> Option<String> {
    let inner = pattern.strip_prefix('^')?.strip_suffix('$')?;
    let grouped = inner.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
    literal(grouped.unwrap_or(inner), "^$.*+?()[]{}|\\")
}
