//! Takes the rest of a scan away from a running node, and makes the node's state for each morsel.
//!
//! The nodes between the top and the scan are its *spine*. Each of them yields for a row the same,
//! whatever other rows it has had, except that a hash join sweeps its table after the last.

use super::{Morsel, Morsels, Parallelism};
use crate::execution::Scope;
use crate::node::State;
use crate::node::family::{self, Members};
use crate::node::join::{Hashing, Looping, Table};
use crate::table::Reader;
use crate::{Host, Pooled};
use std::sync::Arc;
use unlatch_planner::{Expr, FamilyOrder, FamilyScan, Node, Scan};
use unlatch_types::Result;

pub struct Split<'p> {
    pub node: &'p Node,
    /// The scan of a table, or of a family.
    bottom: &'p Node,
    pub morsels: Morsels,
    /// From the top down.
    joins: Vec<Join>,
    /// Each with its id, if it is that of a family's member.
    scans: Vec<(&'p Scan, Option<u32>)>,
    /// Whether more is done to a row than copying it for the leader would take.
    has_work: bool,
}

enum Join {
    Hash(Arc<Table>),
    Loop,
}

impl<'p> Split<'p> {
    /// Unless it returns `None`, the state yields only the rows that it has fetched already.
    pub(super) fn take(
        node: &'p Node,
        state: &mut State,
        (allowed, is_ordered): (Parallelism, bool),
        scope: &Scope<'p>,
        host: &mut dyn Host,
    ) -> Result<Option<Box<Self>>> {
        let (morsels, joins, scans) = (Morsels::new(allowed), Vec::new(), Vec::new());
        let mut split =
            Box::new(Self { node, bottom: node, morsels, joins, scans, has_work: false });
        if !split.survey(node, state, None, scope, host)?
            || split.morsels.are_all_claimed()
            || is_ordered && !split.has_work && !allowed.is_forced
        {
            return Ok(None);
        }
        give_up_remainder(state);
        Ok(Some(split))
    }

    /// Notes what is on a spine, and what is left of its scans. False if that cannot be shared.
    fn survey(
        &mut self,
        mut node: &'p Node,
        mut state: &State,
        member: Option<u32>,
        scope: &Scope<'p>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let allows = |exprs: &[Expr]| scope.inputs.allows(|safety| safety.allows_all(exprs));
        loop {
            if member.is_none() {
                self.bottom = node;
            }
            (node, state) = match (node, state) {
                (Node::Filter { input, conditions }, _) if allows(conditions) => {
                    self.has_work = true;
                    (&**input, state)
                }
                (Node::Project { input, values, .. }, _) if allows(values) => {
                    self.has_work |= values.iter().any(|value| !matches!(value, Expr::Column(_)));
                    (&**input, state)
                }
                (Node::HashJoin(plan), State::HashJoin(join))
                    if let Some((table, input)) = join.shareable()
                        && allows(&plan.probe.keys)
                        && allows(&plan.conditions.values) =>
                {
                    self.joins.push(Join::Hash(table.clone()));
                    (&plan.probe.input, input)
                }
                (Node::LoopJoin(plan), State::LoopJoin(join))
                    if scope.inputs.allows(|it| it.allows_node(&plan.inner)) =>
                {
                    self.joins.push(Join::Loop);
                    (&plan.outer, &join.outer)
                }
                (Node::Family(scan), State::Family(members)) if member.is_none() => {
                    return self.survey_family(scan, members, scope, host);
                }
                (Node::Scan { scan, .. }, _) if allows(&scan.filter.values) => {
                    return self.survey_scan(scan, state, member, scope, host);
                }
                _ => return Ok(false),
            };
            self.has_work |= !self.joins.is_empty();
        }
    }

    fn survey_family(
        &mut self,
        scan: &'p FamilyScan,
        members: &Members,
        scope: &Scope<'p>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        if !matches!(scan.order, FamilyOrder::InTurn { .. }) {
            return Ok(false);
        }
        let unread = members.unread().map(|id| (id, &State::Unopened));
        for (id, state) in members.current().into_iter().chain(unread) {
            family::check_statistics(scan, id, host)?;
            if !self.survey(&family::plan_of(scan, id, host)?.node, state, Some(id), scope, host)? {
                return Ok(false);
            }
            host.check_interrupts()?;
        }
        Ok(true)
    }

    fn survey_scan(
        &mut self,
        scan: &'p Scan,
        state: &State,
        member: Option<u32>,
        scope: &Scope<'p>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let spans = match state {
            State::Scan(reader) => reader.remainder(scan),
            State::Unopened => Reader::open(scan, scope, host)?.remainder(scan),
            _ => Some(Vec::new()),
        };
        let Some(spans) = spans else { return Ok(false) };
        for span in spans {
            self.morsels.add(self.scans.len(), span, scan.index.is_some());
        }
        self.scans.push((scan, member));
        self.has_work |= !scan.filter.values.is_empty()
            || scan.index.as_ref().is_some_and(|index| !index.is_covering);
        Ok(true)
    }

    /// The state that yields a morsel's rows or, given none, those that come after all morsels.
    pub(super) fn state_for(&self, morsel: Option<&Morsel>) -> State {
        let bottom = morsel.map_or(State::Finished, |morsel| {
            let (scan, member) = self.scans[morsel.source];
            let state = State::Scan(Reader::of_span(scan, &morsel.span));
            match member {
                Some(id) => Members::only(id, state),
                None => state,
            }
        });
        self.joins.iter().rfold(bottom, |input, join| match join {
            Join::Hash(table) => Hashing::over(table.clone(), input, morsel.is_none()),
            Join::Loop => {
                let mut join = Pooled::<Looping>::default();
                join.outer = input;
                State::LoopJoin(join)
            }
        })
    }

    pub(super) fn note_helpers(&self, helpers: usize, scope: &Scope<'_>) {
        scope
            .inputs
            .measures
            .iter()
            .for_each(|measures| measures.note_helpers(self.bottom, helpers));
    }
}

fn give_up_remainder(mut state: &mut State) {
    loop {
        state = match state {
            State::HashJoin(join) => join.share(),
            State::LoopJoin(join) => &mut join.outer,
            State::Family(members) => members.give_up_unread(),
            State::Scan(reader) => return reader.give_up_remainder(),
            other => return *other = State::Finished,
        };
    }
}
