//! The nodes of windows, set-returning calls, grouping sets and WITH.

use crate::{Body, Change, Expr, Node, SortKey};
use std::sync::Arc;
pub use unlatch_binder::{Exclusion, Frame, FrameBound, FrameUnit};
use unlatch_functions::{Aggregate, SetReturning, WindowFunction};
use unlatch_types::Type;

/// Yields the input's first `width` columns, then each call's result.
#[derive(Clone)]
pub struct Window {
    /// Sorted by `partition`, and then by `order`.
    pub input: Node,
    pub width: usize,
    pub partition: Vec<SortKey>,
    pub order: Vec<SortKey>,
    pub frame: Frame<Expr>,
    /// Whether any call looks at the frame.
    pub has_frame: bool,
    pub calls: Vec<WindowCall>,
}

#[derive(Clone)]
pub struct WindowCall {
    pub body: WindowBody,
    /// Positions in the input.
    pub arguments: Vec<usize>,
    pub filter: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum WindowBody {
    Function(WindowFunction),
    Aggregate(Aggregate),
    /// An aggregate that picks the least or the greatest value.
    Extreme {
        ty: Type,
        is_greatest: bool,
    },
}

/// Makes the calls side by side for each row, and yields as many rows as the longest gives: the
/// input's first `width` columns, each call's value or NULL, and a number that counts from 1.
#[derive(Clone)]
pub struct Expand {
    pub input: Node,
    pub width: usize,
    pub calls: Vec<SetCall>,
}

#[derive(Clone)]
pub struct SetCall {
    /// Without one, the only argument is the only value.
    pub function: Option<SetReturning>,
    pub arguments: Vec<Expr>,
}

/// Takes rows of keys and then arguments, `width` in all, and yields each once for each set: the
/// set's keys with NULL for the others, its marks, the arguments, and true. An empty set also gets
/// one row that ends in false, so that it has a group even without rows.
#[derive(Clone)]
pub struct GroupingSets {
    pub input: Node,
    pub width: usize,
    pub sets: Vec<GroupingSet>,
}

#[derive(Clone)]
pub struct GroupingSet {
    pub has_key: Vec<bool>,
    /// The results of the GROUPING() calls, and the set's number.
    pub marks: Vec<i64>,
}

/// How an aggregate call sorts the rows of a group before it takes them.
#[derive(Clone)]
pub struct CallOrder {
    pub keys: Vec<SortKey>,
    /// It takes only the first of the rows that have equal keys.
    pub is_distinct: bool,
    /// It takes no row whose first key is NULL.
    pub skips_nulls: bool,
}

/// Reads the rows that an execution keeps in a slot.
#[derive(Clone)]
pub struct SharedRows {
    pub slot: usize,
    pub width: usize,
    /// What fills the slot, unless a change or a recursion does.
    pub query: Option<Arc<Node>>,
    /// How many rows there may be.
    pub estimate: f64,
}

/// Yields the rows of `start`, and then of `step` until that has none. `step` finds the rows of
/// the round before in the slot.
#[derive(Clone)]
pub struct Recursion {
    pub slot: usize,
    pub start: Node,
    pub step: Node,
    pub types: Vec<Type>,
    pub keeps_duplicates: bool,
}

/// A statement whose WITH clause changes rows.
pub struct WithChanges {
    pub before: Vec<SharedChange>,
    pub main: Body,
    pub after: Vec<SharedChange>,
}

/// A change that leaves the rows that it returns in a slot.
pub struct SharedChange {
    pub slot: usize,
    pub change: Change,
}
