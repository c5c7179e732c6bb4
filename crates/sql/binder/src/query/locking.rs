//! FOR UPDATE and its weaker kin, and the system columns that identify a row.

use super::range::Range;
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::{
    Contention, Destination, Expr, ExprKind, Grouping, JoinKind, Location, LockedTable, Output,
    Source,
};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{Alias, LockingClause, RangeVar, SelectStmt};
use pg_raw_parse::raw::{LockClauseStrength::*, LockWaitPolicy, SetOperation};
use std::sync::Arc;
use unlatch_catalog::{Rows, SystemColumn, Table};
use unlatch_engine::{LockMode, RowLock};
use unlatch_types::{Result, SqlError, SqlState};

pub fn lock_clause_name(mode: RowLock) -> &'static str {
    ["FOR KEY SHARE", "FOR SHARE", "FOR NO KEY UPDATE", "FOR UPDATE"][mode as usize]
}

fn named(clause: &LockingClause) -> impl Iterator<Item = &RangeVar> {
    clause.locked_rels().iter().filter_map(|node| node.try_into().ok())
}

fn mode_of(clause: &LockingClause) -> RowLock {
    match clause.strength {
        LCS_FORKEYSHARE => RowLock::KeyShare,
        LCS_FORSHARE => RowLock::Share,
        LCS_FORNOKEYUPDATE => RowLock::NoKeyUpdate,
        _ => RowLock::Update,
    }
}

fn refusal(mode: RowLock, problem: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{} {problem}", lock_clause_name(mode)))
}

impl Binder<'_> {
    /// Comes before FROM, which must know which tables are locked.
    pub(super) fn note_locking_clauses(&mut self, query: &SelectStmt) {
        for clause in query.locking_clause() {
            let names = named(clause).filter_map(RangeVar::relname).map(str::to_owned).collect();
            self.scope().locked_names.push(names);
        }
    }

    pub(super) fn is_locked(&mut self, name: &RangeVar) -> Result<bool> {
        let called = required(name.alias().and_then(Alias::aliasname).or(name.relname()))?;
        let covers = |names: &Vec<String>| names.is_empty() || names.iter().any(|it| it == called);
        Ok(self.scope().locked_names.iter().any(covers))
    }

    /// Opens a table, with its system columns if the statement may need them.
    pub(super) fn table_in_from(&mut self, name: &RangeVar) -> Result<Arc<Table>> {
        let is_locked = self.is_locked(name)?;
        let lock = if is_locked { LockMode::RowShare } else { LockMode::AccessShare };
        let table = self.open_table(name, lock)?;
        let is_mentioned = |column: &SystemColumn| {
            let name = column.name().as_bytes();
            self.text.as_bytes().windows(name.len()).any(|word| word.eq_ignore_ascii_case(name))
        };
        let is_in_cursor =
            matches!(self.destination, Some(Destination::Cursor(_))) && self.scopes.len() == 1;
        let needs_them = is_locked || is_in_cursor || SystemColumn::ALL.iter().any(is_mentioned);
        Ok(if needs_them { table.with_system_columns() } else { table })
    }

    pub(super) fn locked_tables(
        &mut self,
        query: &SelectStmt,
        from: Option<&Source>,
        grouping: Option<&Grouping>,
        output: &Output,
    ) -> Result<Vec<LockedTable>> {
        let mut locks: Vec<LockedTable> = Vec::new();
        for clause in query.locking_clause() {
            let mode = mode_of(clause);
            check_rows_are_kept(query, grouping.is_some(), mode)?;
            if output.values.iter().any(has_window_call) {
                return Err(refusal(mode, "is not allowed with window functions"));
            }
            if self.scope().has_set_call {
                return Err(refusal(
                    mode,
                    "is not allowed with set-returning functions in the target list",
                ));
            }
            let contention = match clause.wait_policy {
                LockWaitPolicy::LockWaitBlock => Contention::Wait,
                LockWaitPolicy::LockWaitSkip => Contention::Skip,
                _ => Contention::Fail,
            };
            let ranges = &self.scope().ranges;
            let mut chosen: Vec<_> =
                named(clause).map(|name| find_named(ranges, name, mode)).collect::<Result<_>>()?;
            if chosen.is_empty() {
                chosen.extend(ranges.iter().map(|range| (range, None)));
            }
            for (range, location) in chosen {
                let Some((start, table)) = lockable(range, from, mode, location)? else { continue };
                match locks.iter_mut().find(|lock| lock.start == start) {
                    Some(lock) => {
                        lock.mode = lock.mode.max(mode);
                        lock.contention = lock.contention.max(contention);
                    }
                    None => locks.push(LockedTable { table, start, mode, contention }),
                }
            }
        }
        Ok(locks)
    }
}

fn has_window_call(value: &Expr) -> bool {
    let mut found = false;
    value.walk(0, &mut |expr, level| {
        found |= level == 0 && matches!(expr.kind, ExprKind::Window(_))
    });
    found
}

/// Each row of the result must come from one row of each table.
fn check_rows_are_kept(query: &SelectStmt, is_grouped: bool, mode: RowLock) -> Result<()> {
    let problems = [
        (query.op != SetOperation::SETOP_NONE, "is not allowed with UNION/INTERSECT/EXCEPT"),
        (!query.values_lists().is_empty(), "cannot be applied to VALUES"),
        (!query.distinct_clause().is_empty(), "is not allowed with DISTINCT clause"),
        (!query.group_clause().is_empty(), "is not allowed with GROUP BY clause"),
        (!matches!(query.having_clause(), Node::None), "is not allowed with HAVING clause"),
        (is_grouped, "is not allowed with aggregate functions"),
    ];
    problems.iter().find(|it| it.0).map_or(Ok(()), |(_, problem)| Err(refusal(mode, problem)))
}

fn find_named<'a>(
    ranges: &'a [Range],
    name: &RangeVar,
    mode: RowLock,
) -> Result<(&'a Range, Option<Location>)> {
    let (clause, location) = (lock_clause_name(mode), Location(name.location));
    if name.schemaname().is_some() {
        let message = format!("{clause} must specify unqualified relation names");
        return Err(syntax_error(message).at(location));
    }
    let name = required(name.relname())?;
    let range =
        ranges.iter().find(|range| range.name.as_deref() == Some(name)).ok_or_else(|| {
            let message =
                format!("relation \"{name}\" in {clause} clause not found in FROM clause");
            SqlError::new(SqlState::UNDEFINED_TABLE, message).at(location)
        })?;
    Ok((range, Some(location)))
}

/// The range's place and table, unless it has no rows to lock. That is an error if it is `named`.
fn lockable(
    range: &Range,
    from: Option<&Source>,
    mode: RowLock,
    named: Option<Location>,
) -> Result<Option<(usize, Arc<Table>)>> {
    let found = range.start().zip(from).map(|(start, from)| (start, source_at(from, start)));
    let kind = match found {
        Some((_, (Source::Table(_), true))) => {
            return Err(refusal(mode, "cannot be applied to the nullable side of an outer join"));
        }
        Some((start, (Source::Table(table), _))) if matches!(table.rows, Rows::Stored { .. }) => {
            return Ok(Some((start, table.clone())));
        }
        Some((_, (Source::Functions(_) | Source::Values(_), _))) => "a function",
        Some((_, (Source::Shared(_) | Source::WorkingTable(_), _))) => "a WITH query",
        None => "a join",
        Some(_) => {
            let clause = lock_clause_name(mode);
            return Err(SqlError::unsupported(format!(
                "{clause} of a subquery, or of a view that is not updatable,"
            )));
        }
    };
    named.map_or(Ok(None), |at| Err(refusal(mode, &format!("cannot be applied to {kind}")).at(at)))
}

/// The source that has this column, and whether an outer join may make it null.
fn source_at(mut source: &Source, mut column: usize) -> (&Source, bool) {
    let mut is_nullable = false;
    while let Source::Join(join) = source {
        let (side, nulling) = match column.checked_sub(join.left.width()) {
            None => (&join.left, JoinKind::Right),
            Some(rest) => {
                column = rest;
                (&join.right, JoinKind::Left)
            }
        };
        is_nullable |= [nulling, JoinKind::Full].contains(&join.kind);
        source = side;
    }
    (source, is_nullable)
}
