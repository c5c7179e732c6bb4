//! What the executor runs. A plan is immutable, and shared by the executions that use it.

use crate::{
    CallOrder, Change, Expand, Expr, GroupingSets, Lock, Recursion, RowExprs, Rules, SharedRows,
    Statistics, Window, WithChanges,
};
use std::sync::Arc;
use unlatch_catalog::{Index, Rows, Table};
use unlatch_engine::TreeId;
use unlatch_functions::{self as functions, SetReturning};
use unlatch_monitor::RelationTally;
use unlatch_types::{Result, RowLayout, SortOrder, SqlError, Type};

pub struct Plan {
    pub body: Body,
    /// If set, its result is a description of the body.
    pub explain: Option<unlatch_binder::ExplainOptions>,
    /// Computed from the parameters before the body runs, and numbered after them.
    pub derived: Vec<Expr>,
    /// How many subqueries run at most once.
    pub cached_subqueries: usize,
    /// How many sets of [`SharedRows`] it keeps.
    pub shared_slots: usize,
    pub families: Option<Box<crate::Families>>,
    /// The indexes that rows are found through.
    pub indexes: Vec<Arc<Index>>,
    /// What its choices rest on.
    pub statistics: Vec<Arc<Statistics>>,
    /// Kept if each execution should have a plan for its own parameters.
    pub statement: Option<Box<unlatch_binder::Statement>>,
}

pub enum Body {
    Query(Node),
    Change(Box<Change>),
    WithChanges(Box<WithChanges>),
}

/// A source of rows. It may yield further columns after those that its user reads.
#[derive(Clone)]
pub enum Node {
    /// Yields the columns at these positions of the table.
    Scan {
        scan: Box<Scan>,
        columns: Vec<usize>,
    },
    SystemView(Box<crate::SystemView>),
    /// The rows of a table and its descendants.
    Family(Arc<crate::FamilyScan>),
    Values(Vec<Vec<Expr>>),
    Function {
        function: SetReturning,
        arguments: Vec<Expr>,
    },
    /// The rows of each input in turn.
    Append(Vec<Node>),
    Filter {
        input: Box<Node>,
        conditions: Vec<Expr>,
    },
    /// Volatile values must be computed row by row, or their effects would come in another order.
    Project {
        input: Box<Node>,
        values: Vec<Expr>,
        is_volatile: bool,
    },
    Aggregate(Box<Aggregate>),
    Sort(Box<Sort>),
    Lock(Box<Lock>),
    Limit(Box<Limit>),
    /// The first of each run of rows that have equal keys.
    Firsts {
        input: Box<Node>,
        keys: Vec<SortKey>,
    },
    Window(Box<Window>),
    Expand(Box<Expand>),
    GroupingSets(Box<GroupingSets>),
    Shared(SharedRows),
    Recursion(Box<Recursion>),
    HashJoin(Box<HashJoin>),
    LoopJoin(Box<LoopJoin>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    /// The left rows that have a match, each once.
    Semi,
    /// The left rows that have none.
    Anti,
}

/// Looks up each row of one side among the rows of the other. Without keys it tries every pair.
#[derive(Clone)]
pub struct HashJoin {
    /// Either side may be the left one.
    pub kind: JoinKind,
    pub probe: HashSide,
    pub build: HashSide,
    pub key_types: Vec<Type>,
    /// Both sides come in the order of their keys, so it merges them, and keeps the probe side's order.
    pub is_sorted: bool,
    /// What a match needs besides equal keys. Its row is the probe side's, then the build side's.
    pub conditions: RowExprs,
    /// The columns of that row to yield.
    pub columns: Vec<usize>,
    pub rows: f64,
}

#[derive(Clone)]
pub struct HashSide {
    pub input: Node,
    /// How many of the input's leading columns are in use.
    pub width: usize,
    pub keys: Vec<Expr>,
    pub keep: Keep,
}

/// The rows of one side that a join yields by themselves, with NULLs for the other side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    None,
    Matched,
    Unmatched,
}

/// Runs the inner side for each outer row. Every row that it yields is a match.
#[derive(Clone)]
pub struct LoopJoin {
    pub kind: JoinKind,
    pub outer: Node,
    pub outer_width: usize,
    pub inner: Node,
    /// Each [`Expr::Outer`] that it fills for the inner side, with the outer column to fill it from.
    pub slots: Vec<(usize, usize)>,
    /// Positions in the outer row followed by the inner.
    pub columns: Vec<usize>,
    pub rows: f64,
}

/// A table, with what is needed to read and write its rows.
#[derive(Clone)]
pub struct StoredTable {
    pub definition: Arc<Table>,
    pub tree: TreeId,
    pub overflow: TreeId,
    pub layout: RowLayout,
    /// Only for a writer, and only if there are any.
    pub rules: Option<Arc<Rules>>,
    /// Only for a writer.
    pub tally: Option<Arc<RelationTally>>,
}

impl StoredTable {
    /// Only for a writer.
    pub fn fences(&self) -> &[crate::Fence] {
        self.rules.as_ref().map_or(&[], |rules| &rules.fences)
    }

    /// For a view whose INSTEAD OF triggers take its changes. Its trees are never used.
    pub(crate) fn of_view(definition: Arc<Table>) -> Self {
        let (tree, layout) = (TreeId::ROOT, definition.row_layout());
        Self { definition, tree, overflow: tree, layout, rules: None, tally: None }
    }

    pub fn is_view(&self) -> bool {
        self.tree == TreeId::ROOT
    }

    pub fn new(definition: Arc<Table>) -> Result<Self> {
        let Rows::Stored { tree, overflow } = definition.rows else {
            let is_view = matches!(definition.rows, Rows::Query(_));
            return Err(SqlError::unsupported(if is_view {
                "changing rows through a view"
            } else {
                "changing a system catalog"
            }));
        };
        let layout = definition.row_layout();
        Ok(Self { definition, tree, overflow, layout, rules: None, tally: None })
    }
}

/// Finds the rows of a table that meet some conditions.
#[derive(Clone)]
pub struct Scan {
    pub table: StoredTable,
    /// The conditions that do not depend on the row. They are checked once.
    pub guards: Vec<Expr>,
    pub index: Option<IndexScan>,
    /// The only rows to read. With neither these nor an index, the whole table is read.
    pub ids: Option<Box<KeyValue>>,
    /// The conditions that the index does not ensure.
    pub filter: RowExprs,
    /// How much of each row is read, if not all of it.
    pub prefix_bytes: Option<usize>,
    /// Whether a system column is read.
    pub reads_versions: bool,
    /// How many rows it is expected to find, and at what cost.
    pub rows: f64,
    pub cost: f64,
    /// The index's, or else the table's.
    pub tally: Arc<RelationTally>,
}

/// No row matches a value that is NULL.
#[derive(Clone)]
pub struct IndexScan {
    pub index: Arc<Index>,
    pub tree: TreeId,
    /// Each of the index's columns, in terms of the table's.
    pub keys: Vec<Expr>,
    /// The type and order of each.
    pub columns: Vec<(Type, SortOrder)>,
    /// The values of the leading columns.
    pub equal: Vec<Expr>,
    pub next_column: KeyRange,
    pub backward: bool,
    /// The table's columns that can be read from the leading parts of a key.
    pub legible: Vec<usize>,
    /// Whether no others are in use, so that the rows need not be fetched.
    pub is_covering: bool,
    /// Whether `equal` is the whole key of an index that is unique at all times.
    pub finds_one_row: bool,
}

#[derive(Clone)]
pub enum KeyRange {
    All,
    /// The column has one of these values, and the later columns lie in the range.
    At(KeyValue, Box<KeyRange>),
    /// The strings that start as this LIKE pattern does.
    Like(Expr),
    Union(Vec<KeyRange>),
    /// All that an inverted index is asked.
    Terms(Box<crate::Probe>),
    /// In the index's order. It excludes NULL, even without bounds.
    Between {
        start: Option<KeyBound>,
        end: Option<KeyBound>,
    },
}

#[derive(Clone)]
pub enum KeyValue {
    One(Expr),
    Null,
    AnyOf(Vec<Expr>),
    /// Those of an array of this type.
    Elements(Expr, Type),
}

#[derive(Clone)]
pub struct KeyBound {
    pub value: Expr,
    pub inclusive: bool,
}

/// Takes rows of keys and then arguments. Yields rows of keys and then results.
/// If a call has an order, the input is sorted by the keys.
#[derive(Clone)]
pub struct Aggregate {
    pub input: Node,
    /// How many of the input's leading columns are in use.
    pub width: usize,
    pub key_types: Vec<Type>,
    pub calls: Vec<AggregateCall>,
}

#[derive(Clone)]
pub struct AggregateCall {
    pub function: functions::Aggregate,
    /// Positions in the input.
    pub arguments: std::ops::Range<usize>,
    pub filter: Option<usize>,
    pub order: Option<CallOrder>,
}

#[derive(Clone)]
pub struct Sort {
    pub input: Node,
    pub keys: Vec<SortKey>,
    /// How many of the input's leading columns are yielded.
    pub width: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub struct SortKey {
    pub column: usize,
    pub ty: Type,
    pub order: SortOrder,
}

#[derive(Clone)]
pub struct Limit {
    pub input: Node,
    pub offset: Option<Expr>,
    pub count: Option<Expr>,
    /// If there are any, further rows count for nothing while they have the same of these.
    pub ties: Vec<SortKey>,
}

impl Plan {
    #[inline]
    pub fn change(&self) -> Option<&Change> {
        // Settles the commonest case without the search through WITH clauses.
        if matches!(self.body, Body::Query(_)) || self.explain.is_some_and(|it| !it.analyze) {
            return None;
        }
        self.body.change()
    }
}

impl Body {
    fn change(&self) -> Option<&Change> {
        match self {
            Body::Query(_) => None,
            Body::WithChanges(with) => with.main.change(),
            Body::Change(change) => Some(change),
        }
    }
}
