//! Queries, and the statements that change rows.

use super::Expr;
use std::sync::Arc;
use unlatch_catalog::Table;
use unlatch_functions::Function;
use unlatch_types::{Oid, SortOrder, Type, Typmod};

/// A query. Its steps apply in the order of the fields.
///
/// The input row of `filter` and of the grouping's keys and arguments is the row of `from`.
/// With a grouping, that of `having` and `output` is the group's row: its keys, then its
/// aggregates. `limit` and `offset` refer to outer queries only.
#[derive(Debug, Clone, PartialEq)]
pub struct Select {
    /// Without one, the input is one row with no columns.
    pub from: Option<Source>,
    pub filter: Option<Expr>,
    pub grouping: Option<Grouping>,
    pub output: Output,
    pub order: Vec<SortKey>,
    /// Both are int8, and null means that there is none.
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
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
    /// Rows of one column.
    Function {
        function: &'static Function,
        arguments: Vec<Expr>,
    },
    Join(Box<Join>),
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

#[derive(Debug, Clone, PartialEq)]
pub struct Grouping {
    /// Without keys there is exactly one group, even if there is no row.
    pub keys: Vec<Expr>,
    pub aggregates: Vec<AggregateCall>,
    pub having: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AggregateCall {
    pub function: &'static Function,
    /// Empty for `count(*)`.
    pub arguments: Vec<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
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
    /// Its input row is the new row.
    pub returning: Option<Output>,
}

#[derive(Debug, Clone)]
pub struct Update {
    pub table: Arc<Table>,
    pub filter: Option<Expr>,
    /// Column positions, ascending, with new values computed from the old row.
    pub assignments: Vec<(usize, Expr)>,
    /// Its input row is the new row.
    pub returning: Option<Output>,
}

#[derive(Debug, Clone)]
pub struct Delete {
    pub table: Arc<Table>,
    pub filter: Option<Expr>,
    /// Its input row is the old row.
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
    /// Visits every expression within, as [`Expr::walk`] does.
    pub fn walk<'a>(&'a self, level: usize, visit: &mut impl FnMut(&'a Expr, usize)) {
        let (mut own, mut queries) = (Vec::new(), Vec::new());
        self.from.iter().for_each(|source| source.parts(&mut own, &mut queries));
        queries.into_iter().for_each(|query| query.walk(level + 1, visit));
        if let Some(Grouping { keys, aggregates, having }) = &self.grouping {
            own.extend(aggregates.iter().flat_map(|call| &call.arguments));
            own.extend(keys.iter().chain(having));
        }
        own.extend(self.filter.iter().chain(&self.output.values));
        own.extend(self.offset.iter().chain(&self.limit));
        own.into_iter().for_each(|expr| expr.walk(level, visit));
    }

    /// This query's own expressions, and the subqueries in its FROM.
    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Select>) {
        let (mut own, mut queries) = (Vec::new(), Vec::new());
        self.from.iter_mut().for_each(|source| source.parts_mut(&mut own, &mut queries));
        if let Some(Grouping { keys, aggregates, having }) = &mut self.grouping {
            own.extend(aggregates.iter_mut().flat_map(|call| &mut call.arguments));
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
            Self::Table(_) => {}
            Self::Subquery(query) => queries.push(query),
            Self::Values(rows) => own.extend(rows.iter().flatten()),
            Self::Function { arguments, .. } => own.extend(arguments),
            Self::Join(join) => {
                join.left.parts(own, queries);
                join.right.parts(own, queries);
                own.extend(&join.condition);
            }
        }
    }

    fn parts_mut<'a>(&'a mut self, own: &mut Vec<&'a mut Expr>, queries: &mut Vec<&'a mut Select>) {
        match self {
            Self::Table(_) => {}
            Self::Subquery(query) => queries.push(query),
            Self::Values(rows) => own.extend(rows.iter_mut().flatten()),
            Self::Function { arguments, .. } => own.extend(arguments),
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
            Self::Function { .. } => 1,
            Self::Join(join) => join.left.width() + join.right.width(),
        }
    }
}
