//! Nodes that make several rows of each: set-returning calls, and grouping sets.

use super::{State, next};
use crate::batch::{Column, collect, single};
use crate::execution::Scope;
use crate::rows::Rows;
use crate::{Batch, Host};
use unlatch_functions::Generator;
use unlatch_planner::{Expand, GroupingSets, Node, SetCall};
use unlatch_types::{Bump, Datum, Result};

/// The rows of a node, held so that they can be taken one at a time.
#[derive(Default)]
pub struct Held {
    state: State,
    pub rows: Rows,
    /// The first that is not yet taken.
    pub next: usize,
}

impl Held {
    pub fn is_spent(&self) -> bool {
        self.next == self.rows.len()
    }

    /// Replaces the rows by the node's next ones, which may be none. False at its end.
    pub fn refill(
        &mut self,
        (node, width): (&Node, usize),
        wanted: usize,
        scope: &Scope<'_>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        self.next = 0;
        self.rows.reset(width);
        let Some(batch) = next(node, &mut self.state, wanted, scope, host)? else {
            self.state = State::Finished;
            return Ok(false);
        };
        self.rows.extend(batch);
        Ok(true)
    }
}

#[derive(Default)]
pub struct Expanding {
    input: Held,
    /// One for each call on the current row, or none between rows.
    calls: Vec<Running>,
    yielded: i64,
}

enum Running {
    Set(Box<dyn Generator>),
    Once,
    Ended,
}

impl Expanding {
    /// Yields rows for one row of the input at a time.
    pub fn next<'a>(
        &'a mut self,
        plan: &'a Expand,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let Self { input, calls, yielded } = self;
        if input.is_spent() && !input.refill((&plan.input, plan.width), wanted, scope, host)? {
            return Ok(None);
        }
        if input.is_spent() {
            return Ok(Some(Batch::EMPTY));
        }
        let arena = scope.arena;
        let columns =
            arena.alloc_slice_fill_copy::<Column<'a>>(plan.width + plan.calls.len() + 1, &[]);
        let row = &*arena.alloc_slice_fill_with(plan.width, |column| {
            single(input.rows.value(input.next, column), arena)
        });
        columns[..plan.width].copy_from_slice(row);
        let row = Batch { columns: row, rows: 1 };
        if calls.is_empty() {
            *yielded = 0;
            plan.calls
                .iter()
                .try_for_each(|it| start(it, row, scope, host).map(|it| calls.push(it)))?;
        }
        // Most sets are short, and each call must clear this many places.
        let (room, mut rows) = (wanted.min(8 + *yielded as usize), 0);
        for ((call, running), column) in
            plan.calls.iter().zip(&mut *calls).zip(&mut columns[plan.width..])
        {
            let values = arena.alloc_slice_fill_copy(room, Datum::Null);
            let count = match running {
                Running::Set(generator) => generator.fill(arena, values)?,
                Running::Once => {
                    values[0] = scope.project(&call.arguments, row, host)?.value(0, 0);
                    1
                }
                Running::Ended => 0,
            };
            if count < room || matches!(running, Running::Once) {
                *running = Running::Ended;
            }
            (rows, *column) = (rows.max(count), values);
        }
        let numbers =
            arena.alloc_slice_fill_with(rows, |row| Datum::Int(*yielded + 1 + row as i64));
        columns[plan.width + plan.calls.len()] = numbers;
        columns[plan.width..].iter_mut().for_each(|column| *column = &column[..rows]);
        *yielded += rows as i64;
        if calls.iter().all(|call| matches!(call, Running::Ended)) {
            calls.clear();
            input.next += 1;
        }
        Ok(Some(if rows == 0 { Batch::EMPTY } else { Batch { columns, rows } }))
    }
}

fn start<'a>(
    call: &'a SetCall,
    row: Batch<'a>,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Running> {
    let Some(function) = call.function else { return Ok(Running::Once) };
    let values = scope.project(&call.arguments, row, host)?;
    let arguments = collect(scope.arena, call.arguments.len(), |at| Ok(values.value(0, at)))?;
    Ok(Running::Set(
        scope.lending_snapshot(host, |host| function.start(host, scope.arena, arguments))?,
    ))
}

/// Yields the held rows once for each grouping set.
#[derive(Default)]
pub struct Regrouping {
    input: Held,
    set: usize,
    is_input_finished: bool,
}

impl Regrouping {
    pub fn next<'a>(
        &'a mut self,
        plan: &'a GroupingSets,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let (input, arena) = (&mut self.input, scope.arena);
        if !self.is_input_finished && input.is_spent() {
            self.set += 1;
            input.next = 0;
            if self.set == plan.sets.len() || input.rows.len() == 0 {
                self.set = 0;
                self.is_input_finished =
                    !input.refill((&plan.input, plan.width), wanted, scope, host)?;
            }
        }
        if self.is_input_finished {
            // An empty set has its group even without rows.
            let is_empty = |&set: &usize| !plan.sets[set].has_key.contains(&true);
            let Some(set) = (self.set..plan.sets.len()).find(is_empty) else { return Ok(None) };
            self.set = set + 1;
            let columns = row_of_set(plan, set, false, |_| single(Datum::Null, arena), arena);
            return Ok(Some(Batch { columns, rows: 1 }));
        }
        let rows = input.next as u32..input.rows.len().min(input.next + wanted) as u32;
        if rows.is_empty() {
            return Ok(Some(Batch::EMPTY));
        }
        input.next += rows.len();
        let held = &input.rows;
        let column = |column| held.gather(column, rows.clone(), arena);
        Ok(Some(Batch {
            columns: row_of_set(plan, self.set, true, column, arena),
            rows: rows.len(),
        }))
    }
}

fn row_of_set<'a>(
    plan: &GroupingSets,
    set: usize,
    is_real: bool,
    column: impl Fn(usize) -> Column<'a>,
    arena: &'a Bump,
) -> &'a [Column<'a>] {
    let set = &plan.sets[set];
    let (keys, marks) = (set.has_key.len(), set.marks.len());
    arena.alloc_slice_fill_with(plan.width + marks + 1, |at| match at {
        _ if at < keys && set.has_key[at] => column(at),
        _ if at < keys => single(Datum::Null, arena),
        _ if at < keys + marks => single(Datum::Int(set.marks[at - keys]), arena),
        _ if at < plan.width + marks => column(at - marks),
        _ => single(Datum::Bool(is_real), arena),
    })
}
