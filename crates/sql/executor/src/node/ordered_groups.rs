//! Aggregates with DISTINCT, ORDER BY or WITHIN GROUP.
//!
//! The rows come group by group. Each such call sorts those of the current group for itself.

use super::peers::Peers;
use super::{State, next};
use crate::batch::{Column, gather};
use crate::execution::Scope;
use crate::rows::Rows;
use crate::sorter::Sorter;
use crate::{Batch, Host, Pooled};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_functions::{Accumulation, Context};
use unlatch_planner::{Aggregate, AggregateCall, CallOrder, SortKey};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SortOrder, key};

const ROWS_AT_ONCE: usize = 256;

pub struct OrderedGroups {
    input: State,
    keys: Vec<SortKey>,
    peers: Peers,
    current: Option<Group>,
}

struct Group {
    keys: Vec<OwnedDatum>,
    calls: Vec<Running>,
}

struct Running {
    accumulator: Accumulation,
    sorter: Sorter,
    sorted_rows: u64,
}

impl OrderedGroups {
    pub fn open(plan: &Aggregate, host: &dyn Host) -> State {
        let key = |(column, &ty)| SortKey { column, ty, order: SortOrder::ASCENDING };
        let keys = plan.key_types.iter().enumerate().map(key).collect();
        let current = plan.key_types.is_empty().then(|| Group::new(plan, Batch::EMPTY, 0, host));
        let (input, peers) = Default::default();
        State::OrderedGroups(Box::new(Self { input, keys, peers, current }))
    }

    pub fn next<'a>(
        &mut self,
        plan: &'a Aggregate,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let (arena, mut values) = (scope.arena, ArenaVec::new_in(scope.arena));
        // Each row ends one group at most.
        let room = if self.keys.is_empty() { ROWS_AT_ONCE } else { wanted };
        match next(&plan.input, &mut self.input, room, scope, host)? {
            Some(batch) if batch.rows == 0 => {}
            Some(batch) => {
                let (batch, mut first) = (batch.expanded(arena), 0);
                for row in 0..=batch.rows {
                    let starts = row < batch.rows
                        && !self.keys.is_empty()
                        && self.peers.starts_run(&self.keys, |at| batch.value(row, at));
                    if let Some(group) =
                        self.current.as_mut().filter(|_| starts || row == batch.rows)
                    {
                        let columns = batch.columns.iter().map(|column| &column[first..row]);
                        let columns = arena.alloc_slice_fill_iter(columns);
                        group.add(plan, Batch { columns, rows: row - first }, host)?;
                    }
                    if starts {
                        let ended = self.current.replace(Group::new(plan, batch, row, host));
                        ended.map_or(Ok(()), |group| group.finish(plan, &mut values, host))?;
                        first = row;
                    }
                }
            }
            None => {
                self.input = State::Finished;
                let Some(group) = self.current.take() else { return Ok(None) };
                group.finish(plan, &mut values, host)?;
            }
        }
        let width = self.keys.len() + plan.calls.len();
        let value = |row, column| Ok(values[row * width + column]);
        Batch::from_fn(arena, values.len() / width, width, value).map(Some)
    }
}

impl Group {
    fn new(plan: &Aggregate, batch: Batch<'_>, row: usize, host: &dyn Host) -> Self {
        let start = |call: &AggregateCall| Running {
            accumulator: call.function.start(),
            sorter: Sorter::new(host.work_bytes()),
            sorted_rows: 0,
        };
        Self {
            keys: (0..plan.key_types.len()).map(|key| batch.value(row, key).into()).collect(),
            calls: plan.calls.iter().map(start).collect(),
        }
    }

    fn add(&mut self, plan: &Aggregate, batch: Batch<'_>, host: &mut dyn Host) -> Result<()> {
        for (running, call) in self.calls.iter_mut().zip(&plan.calls) {
            match &call.order {
                Some(order) => running.sort(call, order, batch, host)?,
                None => update(&mut running.accumulator, call, batch.columns, batch.rows, host)?,
            }
        }
        Ok(())
    }

    /// Appends the group's row.
    fn finish<'a>(
        self,
        plan: &Aggregate,
        values: &mut ArenaVec<'a, Datum<'a>>,
        host: &mut dyn Host,
    ) -> Result<()> {
        let arena = unlatch_types::Bump::behind(values);
        values.extend(self.keys.iter().map(|key| key.as_datum().copy_to(arena)));
        for (running, call) in self.calls.into_iter().zip(&plan.calls) {
            values.push(running.finish(call, arena, host)?);
        }
        Ok(())
    }
}

impl Running {
    fn sort(
        &mut self,
        call: &AggregateCall,
        order: &CallOrder,
        batch: Batch<'_>,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (mut key, mut payload) = (Pooled::<Vec<u8>>::default(), Pooled::<Vec<u8>>::default());
        for row in 0..batch.rows {
            if call.filter.is_some_and(|filter| !batch.value(row, filter).is_true())
                || order.skips_nulls && batch.value(row, order.keys[0].column).is_null()
            {
                continue;
            }
            key.clear();
            for part in &order.keys {
                key::encode(part.ty, batch.value(row, part.column), part.order, &mut key);
            }
            payload.clear();
            crate::rows::pack(call.arguments.clone().map(|at| batch.value(row, at)), &mut payload);
            self.sorter.push(host.storage().engine(), &key, &payload)?;
            self.sorted_rows += 1;
        }
        Ok(())
    }

    fn finish<'a>(
        mut self,
        call: &AggregateCall,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Datum<'a>> {
        let Some(order) = &call.order else { return self.accumulator.finish(arena, host) };
        self.accumulator.expect(self.sorted_rows, &mut order.keys.iter().map(|key| key.order));
        let (mut sorted, width) = (self.sorter.finish()?, call.arguments.len());
        let (mut rows, mut last) = (Rows::default(), Pooled::<Vec<u8>>::default());
        loop {
            rows.reset(width);
            while rows.len() < ROWS_AT_ONCE
                && let Some(record) = sorted.next_record()?
            {
                if !order.is_distinct || record.key != *last {
                    record.key.clone_into(&mut last);
                    rows.push_packed(record.payload)?;
                }
            }
            let scratch = Pooled::<Bump>::default();
            let column = |column| rows.gather(column, 0..rows.len() as u32, &scratch);
            self.accumulator.update(
                scratch.alloc_slice_fill_with(width, column),
                rows.len(),
                host,
            )?;
            if rows.len() < ROWS_AT_ONCE {
                return self.accumulator.finish(arena, host);
            }
            host.check_interrupts()?;
        }
    }
}

/// Gives one call those of the rows that its filter lets through.
#[inline]
fn update(
    state: &mut Accumulation,
    call: &AggregateCall,
    columns: &[Column],
    rows: usize,
    context: &mut dyn Context,
) -> Result<()> {
    let arguments = &columns[call.arguments.clone()];
    let filter = call.filter.map_or(&[][..], |filter| columns[filter]);
    if filter.iter().all(|passes| passes.is_true()) {
        return state.update(arguments, rows, context);
    }
    let kept: Vec<_> = (0..rows as u32).filter(|&row| filter[row as usize].is_true()).collect();
    if kept.is_empty() {
        return Ok(());
    }
    let arena = Pooled::<Bump>::default();
    let arguments = arguments.iter().map(|column| gather(column, &kept, &arena));
    state.update(arena.alloc_slice_fill_iter(arguments), kept.len(), context)
}
