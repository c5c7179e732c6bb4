//! What each kind of work costs, where reading one row of a whole table costs 1.
//!
//! These are rough ratios for pages that are in the cache.

use crate::{Expr, Node};
use unlatch_types::OwnedDatum;

pub const CONDITION: f64 = 0.5;
/// Starting to read a whole table. It makes a small table use its indexes, in case it grows.
pub const WHOLE_TABLE: f64 = 60.0;
/// Finding a key's place in an index.
pub const SEEK: f64 = 15.0;
/// Finding the row that an index entry names.
pub const FETCH: f64 = 10.0;
pub const HASH_TABLE: f64 = 40.0;
pub const HASH_BUILD: f64 = 4.0;
pub const HASH_PROBE: f64 = 2.0;
/// From about this many rows on, a hash table outgrows the usual `work_mem`.
pub const HASH_ROWS: f64 = 100_000.0;
/// Sorting a row of such a join on disk.
pub const SPILL: f64 = 6.0;
pub const MERGE: f64 = 2.0;
/// Reading an entry of an index, without its row.
pub const ENTRY: f64 = 2.0;
/// Starting the inner side of a loop join.
pub const LOOP: f64 = 8.0;
/// Starting on one more partition.
pub const MEMBER: f64 = LOOP + SEEK;
pub const JOINED_ROW: f64 = 1.0;

pub fn of_sort(rows: f64, kept: f64) -> f64 {
    rows * (2.0 + kept.min(rows).max(1.0).log2() / 2.0)
}

/// The cost of the first `wanted` of so many rows.
pub fn of_first(wanted: f64, rows: f64, startup: f64, cost: f64) -> f64 {
    startup + (cost - startup) * (wanted / rows.max(1.0)).min(1.0)
}

/// How many rows a node of unknown size is taken to yield.
const ASSUMED_ROWS: f64 = 100.0;

impl Node {
    pub fn estimated_rows(&self) -> f64 {
        match self {
            Self::Scan { scan, .. } => scan.rows,
            Self::SystemView(view) => view.rows,
            Self::Family(scan) => scan.rows,
            Self::HashJoin(join) => join.rows,
            Self::LoopJoin(join) => join.rows,
            Self::Values(rows) => rows.len() as f64,
            Self::Append(inputs) => inputs.iter().map(Self::estimated_rows).sum(),
            Self::Filter { input, .. } => (input.estimated_rows() / 3.0).max(1.0),
            Self::Project { input, .. } => input.estimated_rows(),
            Self::Aggregate(it) if it.key_types.is_empty() => 1.0,
            Self::Aggregate(it) => it.input.estimated_rows().powf(0.8),
            Self::Window(window) => window.input.estimated_rows(),
            Self::Firsts { input, .. } => input.estimated_rows().powf(0.8),
            Self::Expand(expand) => expand.input.estimated_rows() * ASSUMED_ROWS / 10.0,
            Self::GroupingSets(it) => it.input.estimated_rows() * it.sets.len() as f64,
            Self::Shared(rows) => rows.estimate,
            Self::Lock(lock) => lock.input.estimated_rows(),
            Self::Sort(sort) => sort.input.estimated_rows(),
            Self::Limit(limit) => {
                limit.input.estimated_rows().min(limit.count.as_ref().map_or(f64::MAX, row_count))
            }
            _ => ASSUMED_ROWS,
        }
    }
}

/// The likely value of a LIMIT or an OFFSET.
pub fn row_count(count: &Expr) -> f64 {
    match count {
        Expr::Constant(OwnedDatum::Int(count)) => (*count as f64).max(1.0),
        Expr::Constant(_) => f64::MAX,
        _ => ASSUMED_ROWS / 4.0,
    }
}
