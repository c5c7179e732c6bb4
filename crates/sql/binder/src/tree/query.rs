//! Queries, and the statements that change rows.

use super::{
    Expr, Field, LockedTable, OnConflict, RowCheck, SetOperation, SharedQuery, WorkingTable,
};
use std::sync::Arc;
use unlatch_catalog::Table;
use unlatch_functions::{Body, Function};
use unlatch_types::{Oid, SortOrder, Type, Typmod};

/// A query. Its steps apply in the order of the fields.
///
/// The input row of `filter` and of the grouping's keys and arguments is the row of `from`.
/// With a grouping, that of `having` and `output` is the group's row: its keys, its
/// [marks](Grouping::marks), and its aggregates. `limit` and `offset` refer to outer queries only.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Select {
    /// Without one, the input is one row with no columns.
    pub from: Option<Source>,
    pub filter: Option<Expr>,
    pub grouping: Option<Grouping>,
    pub output: Output,
    pub order: Vec<SortKey>,
    pub distinct: Option<Distinct>,
    pub locks: Vec<LockedTable>,
    /// Both are int8, and null means that there is none.
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
    /// Whether the limit lets through the rows that the order ties with its last.
    pub keeps_ties: bool,
    /// Whether what could reveal a value must not be evaluated for the rows that it leaves out.
    pub is_barrier: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distinct {
    Rows,
    /// The first row for each value of so many leading keys of the order.
    On {
        keys: usize,
    },
}

/// Where rows come from. Expressions within it number columns as the row of the whole FROM does,
/// and a source that uses one of these is lateral.
#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    /// A stored table or a system view.
    Table(Arc<Table>),
    Subquery(Box<Select>),
    /// At least one row. The values of a column all have one type.
    Values(Vec<Vec<Expr>>),
    Functions(Box<FunctionRows>),
    Join(Box<Join>),
    SetOperation(Box<SetOperation>),
    Shared(Arc<SharedQuery>),
    WorkingTable(WorkingTable),
}

/// Calls that run side by side, for as many rows as the longest gives. A scalar one gives one.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct FunctionRows {
    pub calls: Vec<Expr>,
    /// The columns. They belong to no query: their input is each call's value, and the row's number.
    pub values: Vec<Expr>,
}

/// Its row is its two sides' rows, end to end.
#[derive(Debug, Clone, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Source,
    pub right: Source,
    pub condition: Option<Expr>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Grouping {
    /// Without keys there is exactly one group, even if there is no row.
    pub keys: Vec<Expr>,
    /// Positions among the keys. If there are any sets, each groups all the rows by its own keys.
    pub sets: Vec<Vec<usize>>,
    /// The keys that each GROUPING() asks about.
    pub masks: Vec<Vec<usize>>,
    pub aggregates: Vec<AggregateCall>,
    pub having: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AggregateCall {
    pub function: &'static Function,
    /// Empty for `count(*)`.
    pub arguments: Vec<Expr>,
    pub filter: Option<Expr>,
    pub order: Vec<(Expr, SortOrder)>,
    /// The order's keys are then the arguments.
    pub is_distinct: bool,
}

impl Grouping {
    /// How many columns tell the sets apart: one for each mask, and the set's number.
    pub fn marks(&self) -> usize {
        if self.sets.is_empty() { 0 } else { self.masks.len() + 1 }
    }
}

impl AggregateCall {
    /// Those of an ordered-set aggregate that are outside WITHIN GROUP, and so one for each group.
    pub fn direct_arguments(&self) -> &[Expr] {
        match self.function.body {
            Body::Aggregate(body) if body.is_ordered_set => {
                &self.arguments[..self.arguments.len() - self.order.len()]
            }
            _ => &[],
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.0))
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.order.iter_mut().map(|key| &mut key.0);
        self.arguments.iter_mut().chain(&mut self.filter).chain(keys)
    }
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Output {
    /// One for each column, then any that only ORDER BY needs.
    pub values: Vec<Expr>,
    pub columns: Vec<OutputColumn>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OutputColumn {
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
    /// The table and column number (from 1), if the value comes straight from a table.
    pub origin: Option<(Oid, i16)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SortKey {
    /// A position in [`Output::values`].
    pub value: usize,
    pub order: SortOrder,
}

#[derive(Debug, Clone)]
pub struct Insert {
    pub table: Arc<Table>,
    /// Yields whole rows of the table: in its column order, with defaults, and in its types.
    /// A single VALUES row is a query without FROM.
    pub rows: Select,
    pub on_conflict: Option<OnConflict>,
    /// The input row of all but `rows`.
    pub fields: Vec<Field>,
    pub checks: Vec<RowCheck>,
    pub returning: Option<Output>,
    /// Not if it only puts back the rows that a table had.
    pub fires_triggers: bool,
}

#[derive(Debug, Clone)]
pub struct Update {
    pub table: Arc<Table>,
    /// The table, joined with any FROM.
    pub from: Source,
    pub filter: Option<Expr>,
    /// Column positions, ascending, with new values computed from the old row.
    pub assignments: Vec<(usize, Expr)>,
    /// The input row of its expressions, which starts with that of `from`.
    pub fields: Vec<Field>,
    pub checks: Vec<RowCheck>,
    pub returning: Option<Output>,
}

#[derive(Debug, Clone)]
pub struct Delete {
    pub table: Arc<Table>,
    /// The table, joined with any USING.
    pub from: Source,
    pub filter: Option<Expr>,
    /// The input row of its expressions, which starts with that of `from`.
    pub fields: Vec<Field>,
    pub returning: Option<Output>,
}

/// COPY FROM.
#[derive(Debug, Clone)]
pub struct CopyFrom {
    pub table: Arc<Table>,
    /// The column position of each field of a line.
    pub columns: Vec<usize>,
    /// The columns that have a default and may need it. Others that a line lacks are null.
    pub defaults: Vec<(usize, Expr)>,
    /// For each column that is read and holds domains: their constraints, on the subject.
    pub checks: Vec<(usize, Expr)>,
    /// Its input row is the new row.
    pub filter: Option<Expr>,
    pub options: super::CopyOptions,
}

impl Select {
    /// A query that only computes its output from each row.
    pub(crate) fn plain(from: Option<Source>, output: Output) -> Self {
        Self { from, output, ..Self::default() }
    }

    /// Visits every expression within, as [`Expr::walk`] does.
    pub fn walk<'a>(&'a self, level: usize, visit: &mut impl FnMut(&'a Expr, usize)) {
        let (mut own, mut queries) = (Vec::new(), Vec::new());
        self.from.iter().for_each(|source| source.parts(&mut own, &mut queries));
        queries.into_iter().for_each(|query| query.walk(level + 1, visit));
        if let Some(Grouping { keys, aggregates, having, .. }) = &self.grouping {
            own.extend(aggregates.iter().flat_map(AggregateCall::operands));
            own.extend(keys.iter().chain(having));
        }
        own.extend(self.filter.iter().chain(&self.output.values));
        own.extend(self.offset.iter().chain(&self.limit));
        own.into_iter().for_each(|expr| expr.walk(level, visit));
    }

    pub fn walk_mut(&mut self, level: usize, visit: &mut impl FnMut(&mut Expr, usize)) {
        let (own, queries) = self.parts_mut();
        queries.into_iter().for_each(|query| query.walk_mut(level + 1, visit));
        own.into_iter().for_each(|expr| expr.walk_mut(level, visit));
    }

    pub fn is_volatile(&self) -> bool {
        let mut found = !self.locks.is_empty();
        self.walk(0, &mut |expr, _| found |= expr.is_volatile_call());
        found
    }

    /// This query's own expressions, and the subqueries in its FROM.
    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Select>) {
        let (mut own, mut queries) = (Vec::new(), Vec::new());
        self.from.iter_mut().for_each(|source| source.parts_mut(&mut own, &mut queries));
        if let Some(Grouping { keys, aggregates, having, .. }) = &mut self.grouping {
            own.extend(aggregates.iter_mut().flat_map(AggregateCall::operands_mut));
            own.extend(keys.iter_mut().chain(having));
        }
        own.extend(self.filter.iter_mut().chain(&mut self.output.values));
        own.extend(self.offset.iter_mut().chain(&mut self.limit));
        (own, queries)
    }
}

impl Source {
    /// Lists the expressions and the subqueries within.
    pub fn parts<'a>(&'a self, own: &mut Vec<&'a Expr>, queries: &mut Vec<&'a Select>) {
        match self {
            Self::Table(_) | Self::Shared(_) | Self::WorkingTable(_) => {}
            Self::Subquery(query) => queries.push(query),
            Self::Values(rows) => own.extend(rows.iter().flatten()),
            Self::Functions(rows) => own.extend(&rows.calls),
            Self::SetOperation(operation) => operation.queries(queries),
            Self::Join(join) => {
                join.left.parts(own, queries);
                join.right.parts(own, queries);
                own.extend(&join.condition);
            }
        }
    }

    fn parts_mut<'a>(&'a mut self, own: &mut Vec<&'a mut Expr>, queries: &mut Vec<&'a mut Select>) {
        match self {
            Self::Table(_) | Self::Shared(_) | Self::WorkingTable(_) => {}
            Self::Subquery(query) => queries.push(query),
            Self::Values(rows) => own.extend(rows.iter_mut().flatten()),
            Self::Functions(rows) => own.extend(&mut rows.calls),
            Self::SetOperation(operation) => operation.queries_mut(queries),
            Self::Join(join) => {
                join.left.parts_mut(own, queries);
                join.right.parts_mut(own, queries);
                own.extend(&mut join.condition);
            }
        }
    }

    /// How many columns its row has.
    pub fn width(&self) -> usize {
        match self {
            Self::Table(table) => table.columns.len(),
            Self::Subquery(query) => query.output.columns.len(),
            Self::Values(rows) => rows[0].len(),
            Self::Functions(rows) => rows.values.len(),
            Self::SetOperation(operation) => operation.sides[0].values.len(),
            Self::Shared(shared) => shared.statement.columns().map_or(0, <[_]>::len),
            Self::WorkingTable(table) => table.width,
            Self::Join(join) => join.left.width() + join.right.width(),
        }
    }
}
