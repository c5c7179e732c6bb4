//! MERGE.

use super::{Run, lock_for, row_of};
use crate::Host;
use crate::execution::Scope;
use crate::table::{self, Newer, OldRow};
use unlatch_binder::MatchKind;
use unlatch_planner::{Action, Merge, MergeAction};
use unlatch_types::{Datum, Result, SqlError, SqlState};

impl Run<'_, '_> {
    pub(super) fn merge(&mut self, plan: &Merge, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        self.for_joined(&plan.rows, scope, host, &mut |run, old, joined, scope, host| {
            let is_unmatched = match old {
                Some(old) => {
                    let own = if let Action::Merge(own) = &run.change.action { own } else { plan };
                    run.merge_target(own, old, joined, scope, host)?
                }
                None => true,
            };
            host.storage().leave_row_queue();
            if is_unmatched
                && let Some(MergeAction::Insert(row)) =
                    run.action(plan, MatchKind::SourceOnly, None, joined, scope, host)?
            {
                let values = run.subject(None, joined).evaluate(row, scope, host)?;
                let values =
                    run.turn_to_place_of(row_of(values, 0, row.values.len(), scope), scope, host)?;
                run.insert_row(values, joined, scope, host)?;
            }
            Ok(())
        })
    }

    /// Acts on a row of the table. True if another's change has left its source row unmatched.
    fn merge_target<'a>(
        &mut self,
        plan: &Merge,
        mut old: OldRow<'a>,
        mut joined: &[Datum],
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let has_source = plan.source_marker.is_none_or(|marker| !joined[marker].is_null());
        let mut is_matched = has_source;
        loop {
            let kind = if is_matched { MatchKind::Both } else { MatchKind::TargetOnly };
            let assignments = match self.action(plan, kind, Some(old), joined, scope, host)? {
                Some(MergeAction::Update(assignments)) => Some(assignments),
                Some(MergeAction::Delete) => None,
                _ => break,
            };
            if self.try_modify(old, joined, assignments, scope, host)? {
                break;
            }
            let newer =
                match table::catch_up(&self.change.table, old, lock_for(assignments), scope, host)?
                {
                    Newer::Version(newer) => newer,
                    Newer::Deleted => return Ok(has_source),
                    Newer::Own => return Err(affected_twice()),
                };
            let subject = self.subject(Some(newer), joined);
            if is_matched && !subject.still_meets(&plan.recheck, old, scope, host)? {
                (is_matched, joined) = (false, &[]);
            }
            old = newer;
        }
        Ok(has_source && !is_matched)
    }

    /// That of the first clause that applies.
    fn action<'m>(
        &self,
        plan: &'m Merge,
        kind: MatchKind,
        old: Option<OldRow>,
        joined: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Option<&'m MergeAction>> {
        for clause in plan.clauses.iter().filter(|clause| clause.kind == kind) {
            if self.subject(old, joined).meets(&clause.conditions, scope, host)? {
                return Ok(Some(&clause.action));
            }
        }
        Ok(None)
    }
}

fn affected_twice() -> SqlError {
    SqlError::new(SqlState::CARDINALITY_VIOLATION, "MERGE command cannot affect row a second time")
        .with_hint("Ensure that not more than one source row matches any one target row.")
}
