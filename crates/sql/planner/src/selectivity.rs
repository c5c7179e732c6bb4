//! Estimates the share of rows that meet a condition.

use crate::{Expr, Planner};
use unlatch_catalog::Table;

const ASSUMED_ROWS: f64 = 1000.0;

/// What is known of a column's values.
pub(crate) struct Facts {
    pub distinct: f64,
}

impl Facts {
    pub fn assumed(rows: f64) -> Self {
        Self { distinct: rows.max(1.0) }
    }
}

impl Planner<'_> {
    pub(crate) fn facts(&mut self, _table: &Table, _column: usize) -> Facts {
        Facts::assumed(ASSUMED_ROWS)
    }
}

pub(crate) fn of(condition: &Expr, facts: &mut dyn FnMut(usize) -> Facts) -> f64 {
    let distinct = condition.columns().into_iter().map(|column| facts(column).distinct);
    if condition.as_equality().is_some() { 1.0 / distinct.fold(1.0, f64::max) } else { 0.3 }
}
