//! Pulls batches from a plan's nodes.
//!
//! The plan is shared, so what a node remembers between batches is in a [`State`]. A node that
//! remembers nothing hands its state on to its input.

mod aggregate;
mod expand;
pub mod family;
pub mod join;
mod limit;
mod lock;
mod ordered_groups;
mod peers;
mod sort;
mod system_view;
mod window;
mod with;

pub use sort::next_sorted;
pub use with::{Shared, run_change};

use crate::batch::collect;
use crate::execution::Scope;
use crate::parallel::{self, Split, Watch};
use crate::sorter::Sorted;
use crate::table::{self, Lookup, OldRow, Reader};
use crate::{Batch, Host, Pooled};
use unlatch_functions::Generator;
use unlatch_planner::{Expr, Node, Scan};
use unlatch_types::{Bump, Datum, Result, SqlError};

const MAX_BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 128 << 10;

#[derive(Default)]
pub enum State {
    #[default]
    Unopened,
    Scan(Pooled<Reader>),
    SystemView(Box<system_view::Listing>),
    Values {
        next_row: usize,
    },
    Function(Box<dyn Generator>),
    Append(Vec<State>),
    Family(Pooled<family::Members>),
    Groups(Box<aggregate::Groups>),
    Sorted(Box<Sorted>),
    Lock(Pooled<lock::Locking>),
    Limit(Pooled<limit::Window>),
    HashJoin(Box<join::Hashing>),
    LoopJoin(Pooled<join::Looping>),
    OrderedGroups(Box<ordered_groups::OrderedGroups>),
    Firsts(Box<peers::Firsts>),
    Ties(Box<peers::Ties>),
    Window(Box<window::Windowing>),
    Expand(Box<expand::Expanding>),
    GroupingSets(Box<expand::Regrouping>),
    Shared {
        next_row: usize,
    },
    Recursion(Box<with::Recursing>),
    Finished,
}

impl State {
    #[inline(always)]
    pub fn reset(&mut self) {
        match std::mem::take(self) {
            // Saves a call that would find nothing to drop.
            empty @ (Self::Unopened | Self::Finished) => std::mem::forget(empty),
            other => drop(other),
        }
    }
}

/// Paces a loop over batches: it sizes them so that their values fit the processor's cache,
/// however large each is, and lets other work run between them.
pub struct Pace {
    pub arena: Pooled<Bump>,
    pub rows: usize,
}

impl Pace {
    #[inline]
    pub fn start() -> Self {
        Self { arena: Pooled::default(), rows: 4 }
    }

    #[inline]
    pub fn end_batch(&mut self, host: &mut dyn Host) -> Result<()> {
        let used = self.arena.allocated_bytes() - self.arena.chunk_capacity();
        if used < BATCH_BYTES / 2 {
            self.rows = MAX_BATCH_ROWS.min(self.rows * 2);
        } else if used > BATCH_BYTES * 2 {
            self.rows = self.rows.div_ceil(2);
        }
        self.arena.reset();
        host.check_interrupts()
    }
}

/// Passes a node's next rows to `consume`, and counts them. Fewer than `max_rows` were the last.
pub fn drain(
    node: &Node,
    state: &mut State,
    max_rows: u64,
    scope: &Scope,
    host: &mut dyn Host,
    mut consume: impl for<'b> FnMut(Batch<'b>, &Scope<'b>, &mut dyn Host) -> Result<()>,
) -> Result<u64> {
    let watch = Watch::for_rows(max_rows);
    match drain_until_split(node, state, (max_rows, watch), scope, host, &mut consume)? {
        (rows, None) => Ok(rows),
        (rows, Some(split)) => {
            Ok(rows + parallel::gather(&split, state, scope, host, &mut consume)?)
        }
    }
}

/// Like [`drain`], but it stops early if the rest is to be shared with helpers.
#[inline(always)]
pub fn drain_until_split<'p>(
    node: &'p Node,
    state: &mut State,
    (max_rows, mut watch): (u64, Watch),
    scope: &Scope<'p>,
    host: &mut dyn Host,
    consume: &mut impl for<'b> FnMut(Batch<'b>, &Scope<'b>, &mut dyn Host) -> Result<()>,
) -> Result<(u64, Option<Box<Split<'p>>>)> {
    let (mut pace, mut rows) = (Pace::start(), 0);
    while rows < max_rows {
        let inner = Scope { arena: &pace.arena, ..*scope };
        let wanted = (max_rows - rows).min(pace.rows as u64) as usize;
        let Some(batch) = next(node, state, wanted, &inner, host)? else { break };
        if batch.rows > 0 {
            rows += batch.rows as u64;
            consume(batch, &inner, host)?;
        }
        if let State::Finished = state {
            break;
        }
        pace.end_batch(host)?;
        if watch.is_due()
            && let Some(split) = watch.split(node, state, scope, host)?
        {
            return Ok((rows, Some(split)));
        }
    }
    Ok((rows, None))
}

/// Passes all of a node's rows to `consume`.
pub fn drain_all(
    node: &Node,
    scope: &Scope,
    host: &mut dyn Host,
    consume: impl for<'b> FnMut(Batch<'b>, &Scope<'b>, &mut dyn Host) -> Result<()>,
) -> Result<u64> {
    drain(node, &mut State::Unopened, u64::MAX, scope, host, consume)
}

/// At most `wanted` rows and maybe none, or `None` at the end.
#[inline(always)]
pub fn next<'a>(
    node: &'a Node,
    state: &'a mut State,
    wanted: usize,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Batch<'a>>> {
    match (&scope.inputs.measures, node, &*state) {
        (None, Node::Scan { scan, columns }, State::Unopened) => {
            start_scan(node, scan, columns, state, wanted, scope, host)
        }
        (None, ..) => advance(node, state, wanted, scope, host),
        (Some(measures), ..) => {
            let is_first = matches!(state, State::Unopened);
            measures.take(node, is_first, || advance(node, state, wanted, scope, host))
        }
    }
}

#[inline(never)]
fn start_scan<'a>(
    node: &'a Node,
    scan: &'a Scan,
    columns: &[usize],
    state: &'a mut State,
    wanted: usize,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Batch<'a>>> {
    let batch = match table::look_up(scan, scope, host)? {
        Lookup::Unsuited => return advance(node, state, wanted, scope, host),
        Lookup::Nothing => None,
        Lookup::Row(bytes, at) => {
            let row = OldRow { at, bytes, snapshot: scope.inputs.snapshot()? };
            Some(row.decode(&scan.table, columns, scope.arena, host)?)
        }
    };
    // `Unopened` has nothing to drop.
    std::mem::forget(std::mem::replace(state, State::Finished));
    Ok(batch)
}

fn advance<'a>(
    node: &'a Node,
    state: &'a mut State,
    wanted: usize,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Batch<'a>>> {
    SqlError::check_stack()?;
    if let State::Unopened = state {
        *state = open(node, scope, host)?;
    }
    let arena = scope.arena;
    Ok(match (node, state) {
        (Node::Filter { input, conditions }, state) => {
            let Some(batch) = next(input, state, wanted, scope, host)? else { return Ok(None) };
            Some(batch.select(scope.matching(conditions, batch, host)?, arena))
        }
        (Node::Project { input, values, is_volatile }, state) => {
            let batch = next(input, state, if *is_volatile { 1 } else { wanted }, scope, host)?;
            batch.map(|batch| scope.project(values, batch, host)).transpose()?
        }
        (Node::Scan { scan, columns }, State::Scan(reader)) => {
            let Some(found) = reader.next(scan, wanted, scope, host)? else { return Ok(None) };
            let snapshot = scope.inputs.snapshot()?;
            Some(table::decode(&scan.table, columns, found, snapshot, arena, host)?)
        }
        (_, State::SystemView(rows)) => rows.next(wanted, arena)?,
        (Node::Values(rows), State::Values { next_row }) => {
            next_values(rows, next_row, wanted, scope, host)?
        }
        (_, State::Function(generator)) => {
            let values = arena.alloc_slice_fill_copy(wanted, Datum::Null);
            let rows = generator.fill(arena, values)?;
            (rows > 0).then(|| Batch { columns: arena.alloc([&values[..rows]]), rows })
        }
        (Node::Append(inputs), State::Append(states)) => {
            for (input, state) in inputs.iter().zip(states) {
                if let Some(batch) = next(input, state, wanted, scope, host)? {
                    return Ok(Some(batch));
                }
            }
            None
        }
        (Node::Aggregate(plan), State::Groups(groups)) => groups.next(plan, wanted, arena, host)?,
        (Node::Sort(plan), State::Sorted(rows)) => next_sorted(rows, plan.width, wanted, arena)?,
        (Node::Lock(plan), State::Lock(locking)) => locking.next(plan, wanted, scope, host)?,
        (Node::Limit(plan), State::Limit(window)) => window.next(plan, wanted, scope, host)?,
        (Node::HashJoin(plan), State::HashJoin(join)) => join.next(plan, wanted, scope, host)?,
        (Node::LoopJoin(plan), State::LoopJoin(join)) => join.next(plan, wanted, scope, host)?,
        (_, State::Finished) => None,
        (node, state) => next_of_rarer(node, state, wanted, scope, host)?,
    })
}

/// Kept apart, so that the commonest nodes do not pay for its stack frame.
#[inline(never)]
fn next_of_rarer<'a>(
    node: &'a Node,
    state: &'a mut State,
    wanted: usize,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Batch<'a>>> {
    match (node, state) {
        (Node::Aggregate(plan), State::OrderedGroups(it)) => it.next(plan, wanted, scope, host),
        (Node::Firsts { input, keys }, State::Firsts(it)) => {
            it.next(input, keys, wanted, scope, host)
        }
        (Node::Limit(plan), State::Ties(it)) => {
            it.next(&plan.input, &plan.ties, wanted, scope, host)
        }
        (Node::Family(scan), State::Family(it)) => it.next(scan, wanted, scope, host),
        (Node::Window(plan), State::Window(it)) => it.next(plan, wanted, scope, host),
        (Node::Expand(plan), State::Expand(it)) => it.next(plan, wanted, scope, host),
        (Node::GroupingSets(plan), State::GroupingSets(it)) => it.next(plan, wanted, scope, host),
        (Node::Shared(plan), State::Shared { next_row }) => {
            with::next_shared(plan, next_row, wanted, scope, host)
        }
        (Node::Recursion(plan), State::Recursion(it)) => it.next(plan, wanted, scope, host),
        _ => Err(SqlError::internal("a plan node has another node's state")),
    }
}

fn open<'a>(node: &'a Node, scope: &Scope<'a>, host: &mut dyn Host) -> Result<State> {
    Ok(match node {
        Node::Filter { .. } | Node::Project { .. } => State::Unopened,
        Node::Scan { scan, .. } => State::Scan(Reader::open(scan, scope, host)?),
        Node::SystemView(view) => State::SystemView(system_view::Listing::open(view, scope, host)?),
        Node::Values(_) => State::Values { next_row: 0 },
        Node::Function { function, arguments } => {
            let values = |index: usize| scope.value(&arguments[index], host);
            let arguments = collect(scope.arena, arguments.len(), values)?;
            State::Function(
                scope
                    .lending_snapshot(host, |host| function.start(host, scope.arena, arguments))?,
            )
        }
        Node::Append(inputs) => State::Append(inputs.iter().map(|_| State::Unopened).collect()),
        Node::Family(scan) => family::open(scan, scope, host)?,
        Node::Firsts { .. } => State::Firsts(Box::default()),
        Node::Window(plan) => window::Windowing::open(plan, scope, host)?,
        Node::Expand(_) => State::Expand(Box::default()),
        Node::GroupingSets(_) => State::GroupingSets(Box::default()),
        Node::Shared(_) => State::Shared { next_row: 0 },
        Node::Recursion(plan) => with::Recursing::open(plan),
        Node::Aggregate(plan) if plan.calls.iter().any(|call| call.order.is_some()) => {
            ordered_groups::OrderedGroups::open(plan, host)
        }
        Node::Aggregate(plan) => State::Groups(aggregate::Groups::gather(plan, scope, host)?),
        Node::Sort(plan) => State::Sorted(sort::sort(plan, u64::MAX, scope, host)?),
        Node::Lock(plan) => lock::open(plan, host)?,
        Node::Limit(plan) => limit::open(plan, scope, host)?,
        Node::HashJoin(plan) => join::Hashing::open(plan, scope, host)?,
        Node::LoopJoin(_) => State::LoopJoin(Pooled::default()),
    })
}

fn next_values<'a>(
    rows: &'a [Vec<Expr>],
    next_row: &mut usize,
    wanted: usize,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Batch<'a>>> {
    let rows = &rows[*next_row..rows.len().min(*next_row + wanted)];
    let Some(first) = rows.first() else { return Ok(None) };
    *next_row += rows.len();
    let value = |row: usize, column: usize| scope.value(&rows[row][column], host);
    Batch::from_fn(scope.arena, rows.len(), first.len(), value).map(Some)
}
