//! The costs that EXPLAIN shows, by which a PostgreSQL coordinator chooses what to push down.
//!
//! The planner keeps only its scans' costs, so the others are worked out again from the same ratios.

use super::Entry;
use crate::{Node, cost};

/// What PostgreSQL charges for reading a row: its `cpu_tuple_cost`.
const UNIT: f64 = 0.01;

/// The work up to the first row, and up to the last.
#[derive(Clone, Copy, Default)]
pub(super) struct Price {
    pub startup: f64,
    pub total: f64,
}

impl Price {
    /// On PostgreSQL's scale.
    pub fn shown(self) -> [String; 2] {
        [self.startup, self.total].map(|work| format!("{:.2}", work * UNIT))
    }

    /// For a node whose entry has its rows, and its inputs with their prices.
    pub fn of(node: &Node, entry: &Entry) -> Self {
        let below: f64 = entry.inputs.iter().map(|input| input.price.total).sum();
        let (startup, total) = match (node, &entry.inputs[..]) {
            (Node::Scan { .. }, _) => (entry.price.startup, entry.price.total + below),
            (Node::Sort(_), [input, ..]) => {
                let sorted = below + cost::of_sort(input.rows, input.rows);
                (sorted, sorted + entry.rows)
            }
            (Node::Aggregate(_) | Node::GroupingSets(_), [input, ..]) => {
                let grouped = below + input.rows * cost::HASH_PROBE;
                (grouped, grouped + entry.rows)
            }
            (Node::Limit(_), [Entry { price, rows, .. }, ..]) => {
                (price.startup, cost::of_first(entry.rows, *rows, price.startup, price.total))
            }
            (Node::HashJoin(join), [probe, build, ..]) => {
                let built = cost::HASH_TABLE + build.rows * cost::HASH_BUILD;
                let each = match join.key_types.is_empty() {
                    true => build.rows * cost::CONDITION,
                    false => cost::HASH_PROBE,
                };
                let joined = probe.rows * each + entry.rows * cost::JOINED_ROW;
                (probe.price.startup + build.price.total + built, below + built + joined)
            }
            (Node::LoopJoin(_), [outer, inner, ..]) => {
                let loops = outer.rows * (cost::LOOP + inner.price.total);
                (outer.price.startup + inner.price.startup, outer.price.total + loops)
            }
            (_, inputs) => (inputs.first().map_or(0.0, |it| it.price.startup), below + entry.rows),
        };
        Self { startup, total: total.max(startup) }
    }
}
