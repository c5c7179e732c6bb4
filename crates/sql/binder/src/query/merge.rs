//! MERGE.

use super::modify::result_targets;
use super::range::Range;
use super::scope::Clause;
use super::select::own_columns;
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::names::is_system_column;
use crate::{Expr, Join, JoinKind, Location, MatchKind, Merge, MergeAction, MergeClause};
use crate::{OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{MergeStmt, MergeWhenClause};
use pg_raw_parse::raw::{CmdType, MergeMatchKind};
use unlatch_catalog::{Operation, Table};
use unlatch_types::{Privileges, Result, SqlError, SqlState, Type, Typmod};

fn kind_of(clause: &MergeWhenClause) -> MatchKind {
    match clause.match_kind {
        MergeMatchKind::MERGE_WHEN_MATCHED => MatchKind::Both,
        MergeMatchKind::MERGE_WHEN_NOT_MATCHED_BY_SOURCE => MatchKind::TargetOnly,
        _ => MatchKind::SourceOnly,
    }
}

impl Binder<'_> {
    pub(crate) fn merge(&mut self, merge: &MergeStmt) -> Result<Merge> {
        if merge.with_clause().is_some_and(|with| with.recursive) {
            return Err(syntax_error("WITH RECURSIVE is not supported for MERGE statement"));
        }
        check_reachable(merge)?;
        let has = |kind| merge.merge_when_clauses().iter().any(|clause| kind_of(clause) == kind);
        let kind = match (has(MatchKind::SourceOnly), has(MatchKind::TargetOnly)) {
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        };
        let operations = merge.merge_when_clauses().iter().filter_map(|it| match it.command_type {
            CmdType::CMD_INSERT => Some(Operation::Insert),
            CmdType::CMD_UPDATE => Some(Operation::Update),
            CmdType::CMD_DELETE => Some(Operation::Delete),
            _ => None,
        });
        let (table, range) =
            self.target_table(merge.relation(), "merge into", &Vec::from_iter(operations))?;
        self.in_scope(None, Clause::JoinOn, |binder| {
            let (mut left, mut source_marker) = (binder.source(merge.source_relation())?, None);
            if has(MatchKind::TargetOnly) {
                let (marked, marker) = binder.marked(left)?;
                (left, source_marker) = (marked, Some(marker));
            }
            let right = binder.changed_rows(range.changed_table()?)?;
            let target = binder.add_merge_target(range)?;
            let condition = binder.filter(merge.join_condition(), Clause::JoinOn)?;
            let range = &binder.scope().ranges[target];
            let (condition, checks) = (range.restrict(condition), range.checks());
            let clauses = merge.merge_when_clauses().iter();
            let clauses = clauses.map(|clause| binder.merge_clause(clause, &table, target));
            let clauses = clauses.collect::<Result<_>>()?;
            let scope = binder.scope();
            scope.merge_action = Some(scope.columns().len());
            scope.add_nameless(&[OutputColumn::computed("", &Expr::null(Type::Text))]);
            let (fields, returning) = binder.returning(merge.returning_clause(), target)?;
            let from = Source::Join(Join { kind, left, right, condition }.into());
            Ok(Merge {
                table: table.clone(),
                from,
                source_marker,
                clauses,
                fields,
                checks,
                returning,
            })
        })
    }

    fn add_merge_target(&mut self, range: Range) -> Result<usize> {
        let scope = self.scope();
        let name = required(range.name.as_deref())?;
        if scope.ranges.iter().any(|other| other.is_called(None, name)) {
            let message = format!("name \"{name}\" specified more than once");
            return Err(SqlError::new(SqlState::DUPLICATE_ALIAS, message)
                .with_detail("The name is used both as MERGE target table and data source."));
        }
        scope.target_start = scope.columns().len();
        scope.add(range);
        Ok(scope.ranges.len() - 1)
    }

    /// Binds a WHEN clause, which cannot see the side that its rows lack.
    fn merge_clause(
        &mut self,
        clause: &MergeWhenClause,
        table: &Table,
        target: usize,
    ) -> Result<MergeClause> {
        let (kind, ranges) = (kind_of(clause), self.scope().ranges.clone());
        let lacking = match kind {
            MatchKind::Both => 0..0,
            MatchKind::TargetOnly => 0..target,
            MatchKind::SourceOnly => target..target + 1,
        };
        self.scope().ranges[lacking].iter_mut().for_each(|range| range.hide(true));
        let mut condition = self.filter(clause.condition(), Clause::MergeWhen)?;
        for (index, location) in condition.iter().flat_map(own_columns) {
            let name = &self.scope().columns()[index].name;
            let is_of_target = ranges[target].start().is_some_and(|start| index >= start);
            if is_of_target && is_system_column(name) && name != "tableoid" {
                let message =
                    format!("cannot use system column \"{name}\" in MERGE WHEN condition");
                return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(location));
            }
        }
        if kind == MatchKind::TargetOnly {
            // The rows that a view does not show have no match either.
            condition = ranges[target].restrict(condition);
        }
        let action = match clause.command_type {
            CmdType::CMD_INSERT => {
                self.scope().clause = Clause::Values;
                let targets =
                    self.targets((table, &ranges[target]), clause.target_list(), clause.override_)?;
                let given = self.inserted_row(clause.values(), &targets)?;
                MergeAction::Insert(self.whole_row(&targets, given)?.values)
            }
            CmdType::CMD_UPDATE => MergeAction::Update(self.assignments(
                result_targets(clause.target_list())?,
                table,
                target,
            )?),
            CmdType::CMD_DELETE => {
                self.note_write(Privileges::DELETE, []);
                MergeAction::Delete
            }
            _ => {
                self.note_write(Privileges::SELECT, []);
                MergeAction::Nothing
            }
        };
        self.scope().ranges = ranges;
        Ok(MergeClause { kind, condition, action })
    }

    pub(crate) fn merge_action(&mut self, location: Location) -> Result<Expr> {
        let mut scopes = self.scopes.iter().rev().enumerate();
        let found = scopes.find_map(|(depth, scope)| Some((depth, scope.merge_action?)));
        let (depth, index) = found.ok_or_else(|| {
            let message =
                "MERGE_ACTION() can only be used in the RETURNING list of a MERGE command";
            syntax_error(message).at(location)
        })?;
        Ok(Expr::column(depth, index, Type::Text, Typmod::NONE).located(location))
    }
}

fn check_reachable(merge: &MergeStmt) -> Result<()> {
    let mut is_closed = [false; 3];
    for clause in merge.merge_when_clauses() {
        let is_unconditional = matches!(clause.condition(), Node::None);
        if std::mem::replace(&mut is_closed[kind_of(clause) as usize], is_unconditional) {
            let message = "unreachable WHEN clause specified after unconditional WHEN clause";
            return Err(syntax_error(message));
        }
    }
    Ok(())
}
