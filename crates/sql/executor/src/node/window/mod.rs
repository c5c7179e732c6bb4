//! Window functions, over rows that come sorted by partition and then by the window's order.
//!
//! One partition at a time is put in a store. As the current row advances, no bound of its frame
//! ever moves back, so each is a cursor that passes over the partition once (`frame`), and an
//! aggregate takes in and gives up only the rows that enter and leave (`sliding`).

mod frame;
mod sliding;

use super::State;
use super::expand::Held;
use super::peers::Peers;
use crate::execution::Scope;
use crate::row_store::RowStore;
use crate::{Batch, Host};
use bumpalo::collections::Vec as ArenaVec;
use frame::{Cursors, Pieces};
use sliding::Sliding;
use unlatch_functions::WindowFunction;
use unlatch_planner::{Window, WindowBody, WindowCall};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState};

pub struct Windowing {
    input: Held,
    partitions: Peers,
    peers: Peers,
    /// Each row of the partition, followed by the number of its group of peers.
    rows: RowStore,
    current: usize,
    cursors: Cursors,
    calls: Vec<CallState>,
}

#[derive(Default)]
struct CallState {
    sliding: Sliding,
    /// For `ntile`: how many, and the row that they start from.
    tiles: Option<(usize, usize)>,
}

impl Windowing {
    pub fn open<'a>(plan: &'a Window, scope: &Scope<'a>, host: &mut dyn Host) -> Result<State> {
        let (input, partitions, peers, current, calls) = Default::default();
        let (rows, cursors) = (RowStore::new(plan.width + 1), Cursors::open(plan, scope, host)?);
        let window = Self { input, partitions, peers, rows, current, cursors, calls };
        Ok(State::Window(Box::new(window)))
    }

    pub fn next<'a>(
        &mut self,
        plan: &'a Window,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let (arena, width) = (scope.arena, plan.width + plan.calls.len());
        let mut values = ArenaVec::with_capacity_in(wanted * width, arena);
        while values.len() < wanted * width {
            if self.current == self.rows.len() {
                self.load_partition(plan, scope, host)?;
            }
            if self.rows.len() == 0 {
                break;
            }
            let (page, row) = self.rows.find(self.current)?;
            values.extend((0..plan.width).map(|column| page.value(row, column).copy_to(arena)));
            let frame = self.cursors.advance(plan, &mut self.rows, self.current, arena, host)?;
            for (index, call) in plan.calls.iter().enumerate() {
                values.push(self.value(index, call, &frame, arena, host)?);
            }
            self.current += 1;
        }
        let value = |row, column| Ok(values[row * width + column]);
        let batch = Batch::from_fn(arena, values.len() / width, width, value)?;
        Ok((batch.rows > 0).then_some(batch))
    }

    /// Leaves the store empty if there is no other.
    fn load_partition(&mut self, plan: &Window, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        self.rows.clear();
        self.cursors.restart();
        self.calls.clear();
        self.calls.resize_with(plan.calls.len(), CallState::default);
        self.current = 0;
        let (mut pace, mut group) = (None, 0);
        loop {
            while self.input.is_spent() {
                let pace = pace.get_or_insert_with(super::Pace::start);
                let scope = Scope { arena: &pace.arena, ..*scope };
                if !self.input.refill((&plan.input, plan.width), pace.rows, &scope, host)? {
                    return Ok(());
                }
                pace.end_batch(host)?;
            }
            let (held, row) = (&self.input.rows, self.input.next);
            let value = |column| held.value(row, column);
            if self.partitions.starts_run(&plan.partition, value) && self.rows.len() > 0 {
                return Ok(());
            }
            group += i64::from(self.peers.starts_run(&plan.order, value) || self.rows.len() == 0);
            self.rows
                .push(|at| if at < plan.width { value(at) } else { Datum::Int(group) }, host)?;
            self.input.next += 1;
        }
    }

    fn value<'a>(
        &mut self,
        index: usize,
        call: &WindowCall,
        frame: &Pieces,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Datum<'a>> {
        let function = match call.body {
            WindowBody::Function(function) => function,
            _ => return self.calls[index].sliding.value(call, frame, &mut self.rows, arena, host),
        };
        let (peers, count) = (&self.cursors.peers, self.rows.len());
        let source = match function {
            WindowFunction::RowNumber => return Ok(Datum::Int(self.current as i64 + 1)),
            WindowFunction::Rank => return Ok(Datum::Int(peers.start as i64 + 1)),
            WindowFunction::DenseRank => return Ok(Datum::Int(self.cursors.group)),
            WindowFunction::PercentRank => {
                return Ok(Datum::Float(peers.start as f64 / (count - 1).max(1) as f64));
            }
            WindowFunction::CumulativeDistribution => {
                return Ok(Datum::Float(peers.end as f64 / count as f64));
            }
            WindowFunction::Tile => return self.tile(index, call),
            WindowFunction::Lag | WindowFunction::Lead => {
                let Some(distance) = self.number(call, 1)? else { return Ok(Datum::Null) };
                let step = if function == WindowFunction::Lag { -distance } else { distance };
                let row = self.current.checked_add_signed(step as isize).filter(|&row| row < count);
                let default = call.arguments.get(2).map(|&column| (self.current, column));
                row.map(|row| (row, call.arguments[0])).or(default)
            }
            WindowFunction::NthValue => {
                let Some(number) = self.number(call, 1)? else { return Ok(Datum::Null) };
                let number =
                    positive(number, "nth_value", SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE)?;
                frame.iter().cloned().flatten().nth(number - 1).map(|row| (row, call.arguments[0]))
            }
            WindowFunction::LastValue => {
                frame.iter().cloned().flatten().next_back().map(|row| (row, call.arguments[0]))
            }
        };
        let Some((row, column)) = source else { return Ok(Datum::Null) };
        Ok(self.rows.value(row, column)?.copy_to(arena))
    }

    /// An integer argument at the current row, which is 1 if the call leaves it out.
    fn number(&mut self, call: &WindowCall, position: usize) -> Result<Option<i64>> {
        let Some(&column) = call.arguments.get(position) else { return Ok(Some(1)) };
        let value = self.rows.value(self.current, column)?;
        Ok((!value.is_null()).then(|| value.as_int()))
    }

    /// The first tiles have one row more than the others.
    fn tile(&mut self, index: usize, call: &WindowCall) -> Result<Datum<'static>> {
        if self.calls[index].tiles.is_none()
            && let Some(tiles) = self.number(call, 0)?
        {
            let tiles = positive(tiles, "ntile", SqlState::INVALID_ARGUMENT_FOR_NTILE)?;
            self.calls[index].tiles = Some((tiles, self.current));
        }
        let Some((tiles, first)) = self.calls[index].tiles else { return Ok(Datum::Null) };
        let (size, larger) = (self.rows.len() / tiles, self.rows.len() % tiles);
        let row = self.current - first;
        let tile = if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size };
        Ok(Datum::Int(tile as i64 + 1))
    }
}

fn positive(number: i64, function: &str, state: SqlState) -> Result<usize> {
    let error =
        || SqlError::new(state, format!("argument of {function} must be greater than zero"));
    usize::try_from(number).ok().filter(|&number| number > 0).ok_or_else(error)
}
