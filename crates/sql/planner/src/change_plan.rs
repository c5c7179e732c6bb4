//! The plans of the statements that change or lock rows.

use crate::{Expr, Node, Scan, StoredTable};
use std::sync::Arc;
use unlatch_binder::{Contention, CopyOptions, Field, MatchKind};
use unlatch_catalog::Index;
use unlatch_engine::RowLock;
use unlatch_types::RowLayout;

/// A statement that writes to a table.
pub struct Change {
    pub table: StoredTable,
    pub action: Action,
    pub returning: Option<Returning>,
    /// What each new row must meet, and the view that says so.
    pub checks: Vec<(String, ChangeExprs)>,
    /// If the rows are in the table's descendants, or go there.
    pub members: Option<Box<crate::Members<Change>>>,
    /// A view always has them, even if none fires.
    pub triggers: Option<Box<crate::Triggers>>,
}

/// Expressions over the row that is being changed, and over what it is joined with.
#[derive(Clone, Default)]
pub struct ChangeExprs {
    /// What each column of the input is.
    pub fields: Vec<Field>,
    pub values: Vec<Expr>,
}

pub struct Returning {
    pub values: ChangeExprs,
    pub layout: RowLayout,
}

pub enum Action {
    /// The node yields whole rows of the table.
    Insert(Node, Option<Box<OnConflict>>),
    Copy(CopyIn),
    Update(Target, Assignments),
    Delete(Target),
    Merge(Merge),
}

/// The rows that a statement updates or deletes.
pub struct Target {
    pub rows: TargetRows,
    /// Each condition, for a row that another transaction changed after it was found.
    pub recheck: Vec<ChangeExprs>,
}

pub enum TargetRows {
    Scan(Box<Scan>),
    /// It yields a row's id, and then the joined fields.
    Join(Node),
}

#[derive(Clone)]
pub struct Assignments {
    pub columns: Vec<usize>,
    /// Values that several of the others need. They follow the fields in those others' input.
    pub shared: Vec<Expr>,
    pub values: ChangeExprs,
    /// The indexes that have one of the columns.
    pub indexes: Vec<Arc<Index>>,
    /// The positions in `columns` of those that are part of a key.
    pub keys: Vec<usize>,
    /// Whether the values may take the row out of its partition.
    pub may_move: bool,
}

pub struct OnConflict {
    pub arbiters: Vec<Arc<Index>>,
    pub takes_any: bool,
    /// With the conditions for it. The joined fields are the proposed row's columns.
    pub update: Option<(Assignments, ChangeExprs)>,
}

pub struct Merge {
    /// It yields a row's id or null, and then the joined fields.
    pub rows: Node,
    /// The joined field that is null where a row has no source.
    pub source_marker: Option<usize>,
    /// Each condition of the join.
    pub recheck: Vec<ChangeExprs>,
    pub clauses: Vec<MergeClause>,
}

pub struct MergeClause {
    pub kind: MatchKind,
    pub conditions: ChangeExprs,
    pub action: MergeAction,
}

pub enum MergeAction {
    Insert(ChangeExprs),
    Update(Assignments),
    Delete,
    Nothing,
}

pub struct CopyIn {
    /// The column of each field of a line.
    pub columns: Vec<usize>,
    pub defaults: Vec<(usize, Expr)>,
    /// Their input is the new row.
    pub conditions: Vec<Expr>,
    /// Evaluated for their errors. The input of each is its column alone.
    pub checks: Vec<(usize, Expr)>,
    pub options: CopyOptions,
}

/// Locks the rows that each input row was made from. If one has changed, it makes the input row
/// again, or drops it.
#[derive(Clone)]
pub struct Lock {
    /// It yields `values`, and then the columns of FROM from which they can be computed again.
    pub input: Node,
    pub width: usize,
    pub tables: Vec<LockedTable>,
    /// The inner ones first.
    pub rechecks: Vec<Recheck>,
    pub values: Vec<Expr>,
}

#[derive(Clone)]
pub struct LockedTable {
    pub table: StoredTable,
    pub mode: RowLock,
    pub contention: Contention,
    pub key_columns: Vec<usize>,
    /// Where the row's id is in the input.
    pub id: usize,
    /// Those of its columns that are in the input, each with its position there.
    pub columns: Vec<(usize, usize)>,
    pub family: Option<Arc<crate::LockedFamily>>,
}

#[derive(Clone)]
pub struct Recheck {
    pub conditions: Vec<Expr>,
    /// For an outer join, the columns that become null if they fail. Otherwise the row is dropped.
    pub optional: Option<Vec<usize>>,
}
