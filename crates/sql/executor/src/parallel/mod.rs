//! Lets idle workers help with a long scan.
//!
//! No plan is parallel. A scan starts alone, and only once it has lasted, and a worker is idle, is
//! the rest of it [split](split) into [morsels](morsels), which the leader and a [crew](crew) of
//! helpers claim in turn. Each takes a morsel's rows through the filters, projections and joins
//! above the scan. Then it either keeps them in a [`Sink`] of its own, such as a sorter or a table
//! of groups, or leaves them for the leader to [pass on](ordered) in the order of the morsels.
//!
//! Invariants:
//! 1. Helpers exist only within one call that reads all of a node's rows. The leader holds the
//!    snapshot and the locks for them.
//! 2. The leader never waits for a morsel that nobody has claimed, and a helper never waits for it.
//! 3. Rows reach the node above in the order that they would have had without helpers.

mod crew;
mod morsels;
mod ordered;
mod split;

pub use crew::{Job, Turn, share};
pub use morsels::{Morsel, Morsels};
pub use ordered::gather;
pub use split::Split;

use crate::execution::{Inputs, Scope};
use crate::node::{self, Pace, State};
use crate::{Batch, Host};
use std::time::{Duration, Instant};
use unlatch_base::wait;
use unlatch_planner::Node;
use unlatch_types::{Datum, Result, SqlError};

/// A scan that has lasted so long is likely to last long enough for a helper to be worth calling.
const PATIENCE: Duration = Duration::from_micros(600);
const BATCHES_BETWEEN_LOOKS: u32 = 8;

/// A connection's stand-in.
pub trait Assistant: Send {
    fn act(&mut self, work: &mut dyn FnMut(&mut dyn Host));

    /// Those that it would have sent to the client.
    fn take_notices(&mut self) -> Vec<SqlError>;
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Query,
    Maintenance,
}

#[derive(Clone, Copy)]
pub struct Parallelism {
    /// The most for one scan.
    pub helpers: usize,
    /// For tests: morsels are tiny, and helpers are called at once, even from busy workers.
    pub is_forced: bool,
}

/// Takes in rows in any order. Each who shares a scan has one.
pub trait Sink: Send {
    /// The rows that follow are those of this morsel. The numbers rise, from one.
    fn start_morsel(&mut self, number: usize);

    fn take<'b>(&mut self, batch: Batch<'b>, scope: &Scope<'b>, host: &mut dyn Host) -> Result<()>;

    /// No morsel is left.
    fn settle(&mut self) {}
}

/// Decides when to split a node that is being drained.
pub struct Watch {
    batches_to_wait: u32,
    /// Whether its rows would have to be copied for the leader.
    is_ordered: bool,
    has_looked: bool,
    first_seen: Option<Instant>,
}

impl Watch {
    const NEVER: u32 = u32::MAX;

    /// One who may stop reading cannot have helpers read ahead.
    #[inline]
    pub fn for_rows(max_rows: u64) -> Self {
        let batches_to_wait = if max_rows > i64::MAX as u64 { 2 } else { Self::NEVER };
        Self { batches_to_wait, is_ordered: true, has_looked: false, first_seen: None }
    }

    #[inline]
    pub fn is_due(&mut self) -> bool {
        self.batches_to_wait -= u32::from(self.batches_to_wait != Self::NEVER);
        self.batches_to_wait == 0
    }

    #[inline(never)]
    pub fn split<'p>(
        &mut self,
        node: &'p Node,
        state: &mut State,
        scope: &Scope<'p>,
        host: &mut dyn Host,
    ) -> Result<Option<Box<Split<'p>>>> {
        let allowed = host.parallelism(Purpose::Query);
        let is_first_look = !std::mem::replace(&mut self.has_looked, true);
        if allowed.helpers > 0 && !allowed.is_forced && (is_first_look || !self.is_time()) {
            self.batches_to_wait = BATCHES_BETWEEN_LOOKS;
            return Ok(None);
        }
        self.batches_to_wait = Self::NEVER;
        if allowed.helpers == 0 || scope.inputs.refuses_helpers {
            return Ok(None);
        }
        Split::take(node, state, (allowed, self.is_ordered), scope, host)
    }

    fn is_time(&mut self) -> bool {
        let now = wait::now();
        now >= *self.first_seen.get_or_insert(now) + PATIENCE && wait::has_idle_worker()
    }
}

/// What one who shares a query's scan computes with.
struct Desk<T> {
    inputs: Inputs,
    /// How many rows to ask for at a time.
    batch_rows: usize,
    kept: T,
}

impl<T> Desk<T> {
    fn new(inputs: &Inputs, kept: T) -> Self {
        Self { inputs: inputs.copy_for_helper(), batch_rows: Pace::start().rows, kept }
    }

    /// Passes on a node's rows while `take` wants more. True if it came to their end.
    fn read(
        &mut self,
        (node, outer): (&Node, &[Datum<'_>]),
        state: &mut State,
        turn: &mut Turn,
        host: &mut dyn Host,
        mut take: impl for<'b> FnMut(&mut T, Batch<'b>, &Scope<'b>, &mut dyn Host) -> Result<bool>,
    ) -> Result<bool> {
        let mut pace = Pace { rows: self.batch_rows, ..Pace::start() };
        loop {
            let scope = Scope { inputs: &self.inputs, outer, arena: &pace.arena };
            let wanted = pace.rows.min(Turn::BATCH_ROWS);
            let Some(batch) = node::next(node, state, wanted, &scope, host)? else {
                return Ok(true);
            };
            if batch.rows > 0 && !take(&mut self.kept, batch, &scope, host)? {
                return Ok(false);
            }
            pace.end_batch(host)?;
            self.batch_rows = pace.rows;
            turn.give_way();
        }
    }

    /// Hands in what it has measured.
    fn close(self, leader: &Inputs) -> T {
        if let Some((all, own)) = leader.measures.as_ref().zip(self.inputs.measures) {
            all.absorb(*own);
        }
        self.kept
    }
}

struct Folding<'s, S> {
    split: &'s Split<'s>,
    outer: &'s [Datum<'s>],
    sink: std::marker::PhantomData<fn(S)>,
}

impl<S: Sink> Folding<'_, S> {
    fn read(
        &self,
        desk: &mut Desk<S>,
        state: &mut State,
        turn: &mut Turn,
        host: &mut dyn Host,
    ) -> Result<()> {
        let source = (self.split.node, self.outer);
        desk.read(source, state, turn, host, |sink, batch, scope, host| {
            sink.take(batch, scope, host).map(|()| true)
        })
        .map(drop)
    }
}

impl<S: Sink> Job for Folding<'_, S> {
    type Share = Desk<S>;

    fn work(
        &self,
        desk: &mut Desk<S>,
        morsel: &Morsel,
        turn: &mut Turn,
        host: &mut dyn Host,
    ) -> Result<()> {
        desk.kept.start_morsel(morsel.number);
        self.read(desk, &mut self.split.state_for(Some(morsel)), turn, host)
    }

    fn settle(&self, desk: &mut Desk<S>) {
        desk.kept.settle();
    }
}

/// Gives all of a node's rows to sinks. It returns the leader's, and those of any helpers.
pub fn fold<'p, S: Sink>(
    node: &'p Node,
    start: &dyn Fn() -> S,
    scope: &Scope<'p>,
    host: &mut dyn Host,
) -> Result<(S, Vec<S>)> {
    let (mut sink, mut state) = (start(), State::Unopened);
    let limits = (u64::MAX, Watch { is_ordered: false, ..Watch::for_rows(u64::MAX) });
    let (_, split) = node::drain_until_split(
        node,
        &mut state,
        limits,
        scope,
        host,
        &mut |batch, scope, host| sink.take(batch, scope, host),
    )?;
    match split {
        None => Ok((sink, Vec::new())),
        Some(split) => fold_shared(&split, (sink, state), start, scope, host),
    }
}

#[inline(never)]
fn fold_shared<S: Sink>(
    split: &Split<'_>,
    (sink, mut state): (S, State),
    start: &dyn Fn() -> S,
    scope: &Scope<'_>,
    host: &mut dyn Host,
) -> Result<(S, Vec<S>)> {
    let job = Folding { split, outer: scope.outer, sink: std::marker::PhantomData };
    let (mut own, new_desk) = (Desk::new(scope.inputs, sink), || Desk::new(scope.inputs, start()));
    let desks = share(&job, &split.morsels, &new_desk, host, |leader, host| {
        leader.recruit(host);
        job.read(&mut own, &mut state, &mut Turn::unlimited(), host)?;
        leader.work_off(&mut own, host)
    })?;
    own.kept.start_morsel(split.morsels.next_number());
    job.read(&mut own, &mut split.state_for(None), &mut Turn::unlimited(), host)?;
    split.note_helpers(desks.len(), scope);
    Ok((own.close(scope.inputs), desks.into_iter().map(|desk| desk.close(scope.inputs)).collect()))
}
