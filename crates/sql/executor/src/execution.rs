//! One run of a plan, which may be suspended between rows.

use crate::explain::{Explanation, Measures};
use crate::node::{self, State};
use crate::quantified::Members;
use crate::rows::pack;
use crate::sorter::{Sorted, Sorter};
use crate::{Host, Pooled, Reusable, change, reusable};
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;
use unlatch_binder::{ExplainOptions, Statement};
use unlatch_engine::Snapshot;
use unlatch_planner::{Body, Change, Node, Plan, Safety, SharedChange, WithChanges};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SqlError};

/// Borrows nothing, so that a portal can keep it. Every call must be given the same plan.
#[derive(Default)]
pub struct Execution {
    inputs: Inputs,
    /// Made for these parameters, and run in place of the shared one.
    own_plan: Option<Arc<Plan>>,
    explanation: Option<Box<Explanation>>,
    state: State,
    /// The result of a change, while it is fetched in parts.
    returned: Option<Box<Sorted>>,
    /// Whether the changes of its WITH clause have been made.
    has_started: bool,
    /// Whether [`drop_extras`](Self::drop_extras) may find anything.
    has_extras: bool,
    /// For evaluating outside any batch.
    arena: Bump,
}

reusable!(Execution, |execution| {
    execution.inputs.parameters.clear();
    execution.inputs.snapshot = None;
    execution.has_started = false;
    execution.state.reset();
    execution.arena.scrub();
    if !execution.inputs.bytes.is_empty() {
        execution.inputs.bytes.scrub();
    }
    if execution.has_extras {
        execution.drop_extras();
    }
});

/// What stays the same throughout an execution.
#[derive(Default)]
pub(crate) struct Inputs {
    parameters: Vec<Parameter>,
    bytes: Vec<u8>,
    pub subqueries: Vec<OnceCell<OwnedDatum>>,
    pub members: Vec<OnceCell<Box<Members>>>,
    /// Only under EXPLAIN ANALYZE.
    pub measures: Option<Box<Measures>>,
    pub shared: Vec<node::Shared>,
    pub survey: crate::pruning::Survey,
    pub snapshot: Option<Snapshot>,
    pub refuses_helpers: bool,
}

#[derive(Clone)]
enum Parameter {
    Fixed(Datum<'static>),
    /// A part of [`Inputs::bytes`].
    Bytes(Range<usize>),
}

/// What expressions are evaluated in.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub inputs: &'a Inputs,
    /// The arguments of the current subquery.
    pub outer: &'a [Datum<'a>],
    /// Lasts as long as the current batch.
    pub arena: &'a Bump,
}

pub struct Progress {
    /// How many rows this call sent, or changed if the plan returns none.
    pub rows: u64,
    pub is_finished: bool,
}

impl Inputs {
    #[inline]
    pub fn parameter(&self, number: usize) -> Datum<'_> {
        match &self.parameters[number] {
            Parameter::Fixed(value) => *value,
            Parameter::Bytes(range) => Datum::Bytes(&self.bytes[range.clone()]),
        }
    }

    #[inline]
    pub fn snapshot(&self) -> Result<&Snapshot> {
        self.snapshot.as_ref().ok_or_else(|| SqlError::internal("the statement has no snapshot"))
    }

    /// Asks what may be computed elsewhere, or ahead of its turn, by now.
    pub fn allows(&self, ask: impl FnOnce(&Safety) -> bool) -> bool {
        ask(&Safety { is_known: &|slot| self.subqueries[slot].get().is_some() })
    }

    /// What a helper needs to compute what [`Safety`] allows.
    pub fn copy_for_helper(&self) -> Self {
        Self {
            parameters: self.parameters.clone(),
            bytes: self.bytes.clone(),
            subqueries: self.subqueries.clone(),
            measures: self.measures.as_ref().map(|_| Box::default()),
            snapshot: self.snapshot,
            ..Self::default()
        }
    }

    #[inline(never)]
    fn survey(
        &mut self,
        families: &unlatch_planner::Families,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        let mut survey = std::mem::take(&mut self.survey);
        survey.take(families, &Scope { inputs: self, outer: &[], arena }, host)?;
        self.survey = survey;
        Ok(())
    }

    #[cold]
    fn plan_for(&self, statement: &Statement, host: &mut dyn Host) -> Result<Arc<Plan>> {
        let values: Vec<_> =
            (0..self.parameters.len()).map(|at| self.parameter(at).into()).collect();
        unlatch_planner::plan_for(statement, &values, host).map(Arc::new)
    }

    #[inline(always)]
    fn push(&mut self, value: Datum<'_>) {
        self.parameters.push(match value {
            Datum::Null => Parameter::Fixed(Datum::Null),
            Datum::Bool(value) => Parameter::Fixed(Datum::Bool(value)),
            Datum::Int(value) => Parameter::Fixed(Datum::Int(value)),
            Datum::Float(value) => Parameter::Fixed(Datum::Float(value)),
            Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Parameter::Bytes(self.bytes.len() - bytes.len()..self.bytes.len())
            }
        });
    }
}

impl Execution {
    /// Gives the next parameter the value that `read` makes.
    #[inline(always)]
    pub fn read_parameter<'v>(
        &'v mut self,
        read: impl FnOnce(&'v Bump) -> Result<Datum<'v>>,
    ) -> Result<()> {
        self.inputs.push(read(&self.arena)?);
        Ok(())
    }

    /// Gives the next parameter its value.
    #[inline]
    pub fn push_parameter(&mut self, value: Datum<'_>) {
        self.inputs.push(value);
    }

    /// Computes what follows from the parameters, once they all have values.
    #[inline(always)]
    pub fn prepare(&mut self, plan: &Plan, host: &mut dyn Host) -> Result<()> {
        let is_plain = plan.statement.is_none()
            && plan.families.is_none()
            && plan.cached_subqueries + plan.shared_slots + plan.derived.len() == 0;
        if is_plain { Ok(()) } else { self.prepare_extras(plan, host) }
    }

    #[inline(never)]
    fn drop_extras(&mut self) {
        self.inputs.subqueries.clear();
        self.inputs.members.clear();
        self.inputs.shared.clear();
        self.inputs.survey.clear();
        (self.inputs.measures, self.inputs.refuses_helpers) = (None, false);
        (self.own_plan, self.explanation, self.returned) = (None, None, None);
        self.has_extras = false;
    }

    #[inline(never)]
    fn prepare_extras(&mut self, plan: &Plan, host: &mut dyn Host) -> Result<()> {
        self.has_extras = true;
        if let Some(statement) = &plan.statement {
            self.own_plan = Some(self.inputs.plan_for(statement, host)?);
        }
        let plan = self.own_plan.as_deref().unwrap_or(plan);
        if plan.cached_subqueries > 0 {
            self.inputs.subqueries.resize_with(plan.cached_subqueries, OnceCell::new);
            self.inputs.members.resize_with(plan.cached_subqueries, OnceCell::new);
        }
        if plan.shared_slots > 0 {
            self.inputs.shared.resize_with(plan.shared_slots, Default::default);
        }
        for expr in &plan.derived {
            let scope = Scope { inputs: &self.inputs, outer: &[], arena: &self.arena };
            let value = scope.value(expr, host)?.copy_to(&self.arena);
            self.inputs.push(value);
        }
        match &plan.families {
            Some(families) => self.inputs.survey(families, &self.arena, host),
            None => Ok(()),
        }
    }

    /// Takes the snapshot that it will read, unless it has one.
    #[inline(always)]
    pub fn ensure_snapshot(&mut self, take: impl FnOnce() -> Snapshot) {
        if self.inputs.snapshot.is_none() {
            self.inputs.snapshot = Some(take());
        }
    }

    /// Like [`run`](Self::run), but gives the rows to `emit`, and a change's all at once.
    pub fn divert(
        &mut self,
        plan: &Plan,
        max_rows: u64,
        host: &mut dyn Host,
        emit: change::Emit,
    ) -> Result<u64> {
        let own_plan = self.own_plan.clone();
        self.divert_body(&own_plan.as_deref().unwrap_or(plan).body, max_rows, host, emit)
    }

    fn divert_body(
        &mut self,
        body: &Body,
        max_rows: u64,
        host: &mut dyn Host,
        emit: change::Emit,
    ) -> Result<u64> {
        let scope = Scope { inputs: &self.inputs, outer: &[], arena: &self.arena };
        match body {
            Body::WithChanges(plan) => self.with_changes(plan, host, |it, host| {
                it.divert_body(&plan.main, max_rows, host, emit)
            }),
            Body::Query(node) => {
                node::drain(node, &mut self.state, max_rows, &scope, host, |rows, _, host| {
                    emit(rows, host)
                })
            }
            Body::Change(change) => change::run(change, &scope, host, emit),
        }
    }

    #[cold]
    fn explain(
        &mut self,
        plan: &Plan,
        options: ExplainOptions,
        max_rows: u64,
        host: &mut dyn Host,
    ) -> Result<Progress> {
        if let Some(explanation) = &mut self.explanation {
            return explanation.send(max_rows, host);
        }
        let started = Instant::now();
        if options.analyze {
            self.inputs.measures = Some(Box::default());
            self.divert(plan, u64::MAX, host, &mut |_, _| Ok(()))?;
        }
        let explanation = Explanation::new(plan, options, &self.inputs, started.elapsed(), host)?;
        self.explanation.insert(Box::new(explanation)).send(max_rows, host)
    }

    /// For a query that may start over: helpers could change the order of groups that spill.
    pub(crate) fn refuse_helpers(&mut self) {
        (self.inputs.refuses_helpers, self.has_extras) = (true, true);
    }

    /// Makes a query start over, with the same parameters and snapshot.
    pub(crate) fn rewind(&mut self) {
        self.state = State::default();
    }

    /// Sends the next rows, at most `max_rows`. A change is made in full by the first call.
    #[inline(always)]
    pub fn run(&mut self, plan: &Plan, max_rows: u64, host: &mut dyn Host) -> Result<Progress> {
        match &plan.body {
            Body::Query(node) if self.own_plan.is_none() && plan.explain.is_none() => {
                self.run_query(node, max_rows, host)
            }
            _ => self.run_any(plan, max_rows, host),
        }
    }

    #[inline(never)]
    fn run_any(&mut self, plan: &Plan, max_rows: u64, host: &mut dyn Host) -> Result<Progress> {
        let own_plan = self.own_plan.clone();
        let plan = own_plan.as_deref().unwrap_or(plan);
        if let Some(options) = plan.explain {
            self.has_extras = true;
            return self.explain(plan, options, max_rows, host);
        }
        self.run_body(&plan.body, max_rows, host)
    }

    #[inline(always)]
    fn run_query(&mut self, node: &Node, max_rows: u64, host: &mut dyn Host) -> Result<Progress> {
        let scope = Scope { inputs: &self.inputs, outer: &[], arena: &self.arena };
        // A query of one row needs no pacing, and ends here.
        let Some(first) = node::next(node, &mut self.state, 1, &scope, host)? else {
            return Ok(Progress { rows: 0, is_finished: true });
        };
        let mut rows = first.rows as u64;
        host.send(first)?;
        if !matches!(self.state, State::Finished) {
            rows += self.send_rest(node, max_rows - rows, host)?;
        }
        Ok(Progress { rows, is_finished: rows < max_rows })
    }

    #[cold]
    fn with_changes<T>(
        &mut self,
        plan: &WithChanges,
        host: &mut dyn Host,
        main: impl FnOnce(&mut Self, &mut dyn Host) -> Result<T>,
    ) -> Result<T> {
        if std::mem::replace(&mut self.has_started, true) {
            return main(self, host);
        }
        self.run_changes(&plan.before, host)?;
        let result = main(self, host)?;
        self.run_changes(&plan.after, host).map(|()| result)
    }

    fn run_changes(&self, changes: &[SharedChange], host: &mut dyn Host) -> Result<()> {
        let scope = Scope { inputs: &self.inputs, outer: &[], arena: &self.arena };
        changes.iter().try_for_each(|change| node::run_change(change, &scope, host))
    }

    #[inline(never)]
    fn send_rest(&mut self, node: &Node, max_rows: u64, host: &mut dyn Host) -> Result<u64> {
        self.arena.scrub();
        let scope = Scope { inputs: &self.inputs, outer: &[], arena: &self.arena };
        node::drain(node, &mut self.state, max_rows, &scope, host, |rows, _, host| host.send(rows))
    }

    #[inline(always)]
    fn run_body(&mut self, body: &Body, max_rows: u64, host: &mut dyn Host) -> Result<Progress> {
        let scope = Scope { inputs: &self.inputs, outer: &[], arena: &self.arena };
        let rows = match body {
            Body::WithChanges(plan) => {
                return self
                    .with_changes(plan, host, |it, host| it.run_body(&plan.main, max_rows, host));
            }
            Body::Query(node) => return self.run_query(node, max_rows, host),
            Body::Change(change) => match &change.returning {
                Some(returning) if max_rows != u64::MAX || self.returned.is_some() => {
                    let width = returning.layout.column_count();
                    self.has_extras = true;
                    let returned = match &mut self.returned {
                        Some(returned) => returned,
                        none => none.insert(Box::new(spool(change, width, &scope, host)?)),
                    };
                    send_spooled(returned, width, max_rows, host)?
                }
                _ => {
                    let rows = change::run(change, &scope, host, &mut |row, host| host.send(row))?;
                    return Ok(Progress { rows, is_finished: true });
                }
            },
        };
        Ok(Progress { rows, is_finished: rows < max_rows })
    }
}

/// Makes the change, and keeps the rows that it returns.
fn spool(change: &Change, width: usize, scope: &Scope, host: &mut dyn Host) -> Result<Sorted> {
    let (mut spool, mut bytes) = (Sorter::new(host.work_bytes()), Vec::new());
    change::run(change, scope, host, &mut |row, host| {
        bytes.clear();
        pack((0..width).map(|column| row.value(0, column)), &mut bytes);
        Ok(spool.push(host.storage().engine(), &[], &bytes)?)
    })?;
    Ok(spool.finish()?)
}

fn send_spooled(
    spool: &mut Sorted,
    width: usize,
    max_rows: u64,
    host: &mut dyn Host,
) -> Result<u64> {
    let mut arena = Pooled::<Bump>::default();
    for sent in 0..max_rows {
        let Some(row) = node::next_sorted(spool, width, 1, &arena)? else { return Ok(sent) };
        host.send(row)?;
        host.check_interrupts()?;
        arena.reset();
    }
    Ok(max_rows)
}
