//! Row locks, ON CONFLICT and MERGE.

use super::{Expr, Output, Source};
use std::sync::Arc;
use unlatch_catalog::{Index, Table};
use unlatch_engine::RowLock;

/// A column of the input row of a statement that changes rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// Of the table: in the new row once there is one, and otherwise in the old.
    Target(usize),
    /// Of what the table is joined with, or of the row that an INSERT proposed.
    Joined(usize),
    /// Null if there is no such row.
    Old(usize),
    New(usize),
    /// The `xmax` of a row that was deleted, or that an INSERT updated instead.
    Locker,
    /// What `merge_action()` gives.
    Action,
}

/// A table in FROM whose rows a query locks. It has its system columns.
#[derive(Debug, Clone, PartialEq)]
pub struct LockedTable {
    pub table: Arc<Table>,
    /// Where its columns start in the row of FROM.
    pub start: usize,
    pub mode: RowLock,
    pub contention: Contention,
}

/// What to do about a row that another has locked. Of two clauses, the later variant counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contention {
    Wait,
    Skip,
    Fail,
}

#[derive(Debug, Clone)]
pub struct OnConflict {
    /// The unique indexes whose conflicts it handles.
    pub arbiters: Vec<Arc<Index>>,
    /// Whether it names none, and so handles those of a partition's own indexes too.
    pub takes_any: bool,
    /// If the arbiters are inferred, only those count whose predicates follow from this.
    pub stated: Option<Expr>,
    /// Without one, DO NOTHING.
    pub update: Option<ConflictUpdate>,
}

#[derive(Debug, Clone)]
pub struct ConflictUpdate {
    pub assignments: Vec<(usize, Expr)>,
    pub filter: Option<Expr>,
}

/// A condition that each new row must meet.
#[derive(Debug, Clone)]
pub struct RowCheck {
    pub reason: CheckReason,
    pub condition: Expr,
}

#[derive(Debug, Clone)]
pub enum CheckReason {
    /// This view would not show the row otherwise. It is checked once the row has been written.
    View(String),
    /// For inserted or for updated rows, before any constraint. Its input is the table's row.
    Policy { message: String, is_update: bool },
}

#[derive(Debug, Clone)]
pub struct Merge {
    pub table: Arc<Table>,
    /// The source joined with the table, keeping the unmatched rows that some clause is for.
    pub from: Source,
    /// If `from` has rows without a source: a column that is null in just those.
    pub source_marker: Option<Expr>,
    pub clauses: Vec<MergeClause>,
    /// The input row of its expressions, which starts with that of `from`.
    pub fields: Vec<Field>,
    pub checks: Vec<RowCheck>,
    pub returning: Option<Output>,
}

#[derive(Debug, Clone)]
pub struct MergeClause {
    pub kind: MatchKind,
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatchKind {
    Both,
    TargetOnly,
    SourceOnly,
}

#[derive(Debug, Clone)]
pub enum MergeAction {
    /// A whole row of the table.
    Insert(Vec<Expr>),
    Update(Vec<(usize, Expr)>),
    Delete,
    Nothing,
}
