//! Aggregates, with and without GROUP BY.
//!
//! Groups gather in a hash table. Once that is full it takes no new group: the rows of other
//! groups go to a sorter instead, and are aggregated afterwards, one group at a time.

use super::drain_all;
use crate::batch::{Column, gather};
use crate::execution::Scope;
use crate::sorter::{Sorted, Sorter};
use crate::{Batch, Host, Pooled};
use rustc_hash::FxHashMap;
use unlatch_functions::{Accumulation, Context};
use unlatch_planner::{Aggregate, AggregateCall};
use unlatch_types::{Bump, OwnedDatum, Result, SortOrder, key};

/// An estimate of what a group takes for each key and each aggregate, and for itself.
const OVERHEAD_BYTES: usize = 64;

struct Group {
    /// As its first row had them.
    keys: Box<[OwnedDatum]>,
    accumulators: Box<[Accumulation]>,
}

impl Group {
    fn new(plan: &Aggregate, batch: Batch, row: usize) -> Self {
        Self {
            keys: (0..plan.key_types.len()).map(|key| batch.value(row, key).into()).collect(),
            accumulators: plan.calls.iter().map(|call| call.function.start()).collect(),
        }
    }

    /// Takes in rows, given as full columns.
    #[inline]
    fn update(
        &mut self,
        plan: &Aggregate,
        columns: &[Column],
        rows: usize,
        host: &mut dyn Host,
    ) -> Result<()> {
        let mut calls = self.accumulators.iter_mut().zip(&plan.calls);
        calls.try_for_each(|(state, call)| update(state, call, columns, rows, host))
    }
}

/// Gives one call those of the rows that its filter lets through.
#[inline]
pub fn update(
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

/// The groups that are yet to be yielded.
pub struct Groups {
    finished: std::vec::IntoIter<Group>,
    spilled: Option<Spilled>,
}

impl Groups {
    pub fn gather(plan: &Aggregate, scope: &Scope, host: &mut dyn Host) -> Result<Box<Self>> {
        if plan.key_types.is_empty() {
            let mut all = Group::new(plan, Batch::EMPTY, 0);
            drain_all(&plan.input, scope, host, |batch, scope, host| {
                all.update(plan, batch.expanded(scope.arena).columns, batch.rows, host)
            })?;
            return Ok(Box::new(Self { finished: vec![all].into_iter(), spilled: None }));
        }
        let mut table = GroupTable::default();
        drain_all(&plan.input, scope, host, |batch, scope, host| {
            table.add(plan, batch.expanded(scope.arena), scope.arena, host)
        })?;
        let rows = table.overflow.map(|rows| rows.finish(host.storage().engine())).transpose()?;
        let spilled = rows.map(|rows| Spilled { rows, key: Vec::new(), group: None });
        Ok(Box::new(Self { finished: table.groups.into_iter(), spilled }))
    }

    pub fn next<'a>(
        &mut self,
        plan: &Aggregate,
        wanted: usize,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let mut groups: Vec<Group> = self.finished.by_ref().take(wanted).collect();
        while let Some(spilled) = &mut self.spilled
            && groups.len() < wanted
            && let Some(group) = spilled.next_group(plan, host)?
        {
            groups.push(group);
        }
        let keys = plan.key_types.len();
        let batch =
            Batch::from_fn(
                arena,
                groups.len(),
                keys + plan.calls.len(),
                |row, column| match groups[row].keys.get(column) {
                    Some(key) => Ok(key.as_datum().copy_to(arena)),
                    None => groups[row].accumulators[column - keys].finish(arena, host),
                },
            )?;
        Ok((batch.rows > 0).then_some(batch))
    }
}

#[derive(Default)]
struct GroupTable {
    positions: FxHashMap<Box<[u8]>, usize>,
    groups: Vec<Group>,
    bytes: usize,
    overflow: Option<Sorter>,
}

impl GroupTable {
    fn add(
        &mut self,
        plan: &Aggregate,
        batch: Batch,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (mut key, mut payload) = (Pooled::<Vec<u8>>::default(), Pooled::<Vec<u8>>::default());
        let one_row = arena.alloc_slice_copy(batch.columns);
        for row in 0..batch.rows {
            key.clear();
            for (column, &ty) in plan.key_types.iter().enumerate() {
                key::encode(ty, batch.value(row, column), SortOrder::ASCENDING, &mut key);
            }
            let position = match (self.positions.get(&key[..]), &mut self.overflow) {
                (Some(&position), _) => position,
                (None, None) => self.insert(&key, Group::new(plan, batch, row), host.work_bytes()),
                (None, Some(overflow)) => {
                    payload.clear();
                    plan.input_layout.encode_with(|at| batch.value(row, at), &mut payload)?;
                    overflow.push(host.storage().engine(), &key, &payload)?;
                    continue;
                }
            };
            for (place, column) in one_row.iter_mut().zip(batch.columns) {
                *place = &column[row..=row];
            }
            self.groups[position].update(plan, one_row, 1, host)?;
        }
        Ok(())
    }

    fn insert(&mut self, key: &[u8], group: Group, budget_bytes: usize) -> usize {
        let parts = 1 + group.keys.len() + group.accumulators.len();
        self.bytes += 2 * key.len() + parts * OVERHEAD_BYTES;
        if self.bytes > budget_bytes {
            self.overflow = Some(Sorter::new(budget_bytes));
        }
        self.positions.insert(key.into(), self.groups.len());
        self.groups.push(group);
        self.groups.len() - 1
    }
}

/// Rows in the order of their keys, and the group that the last one read belongs to.
struct Spilled {
    rows: Sorted,
    key: Vec<u8>,
    group: Option<Group>,
}

impl Spilled {
    fn next_group(&mut self, plan: &Aggregate, host: &mut dyn Host) -> Result<Option<Group>> {
        let mut arena = Pooled::<Bump>::default();
        while let Some(record) = self.rows.next_record()? {
            host.check_interrupts()?;
            arena.reset();
            let row = Batch::decode(&plan.input_layout, &[record.payload], &arena)?;
            let finished = self.group.take_if(|_| record.key != self.key);
            record.key.clone_into(&mut self.key);
            let group = self.group.get_or_insert_with(|| Group::new(plan, row, 0));
            group.update(plan, row.columns, 1, host)?;
            if finished.is_some() {
                return Ok(finished);
            }
        }
        Ok(self.group.take())
    }
}
