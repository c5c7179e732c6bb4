//! Groups in memory: their keys, and a column of states for each call.

use crate::batch::Column;
use crate::execution::Scope;
use crate::key_table::{HashKeys, KeyTable, is_own_key};
use crate::parallel::Sink;
use crate::partitions::Partitions;
use crate::rows::Rows;
use crate::{Batch, Host};
use std::ops::Range;
use unlatch_functions::{Accumulators, NO_GROUP};
use unlatch_planner::Aggregate;
use unlatch_types::{Bump, Datum, Result};

const GROUPS_BETWEEN_WEIGHINGS: usize = 32;

pub struct GroupTable {
    pub keys: KeyTable,
    /// As a group's first row had them, the values that its key does not hold.
    originals: Rows,
    /// Their columns.
    replaced: Vec<usize>,
    states: Vec<Box<dyn Accumulators>>,
    /// How often its rows have been partitioned.
    pub level: u32,
    /// Once it is full, the rows of the groups that it lacks.
    pub overflow: Option<Partitions>,
    /// Each morsel that it has had, and how many groups it had before.
    morsels: Vec<(usize, u32)>,
}

impl GroupTable {
    pub fn new(plan: &Aggregate, level: u32) -> Self {
        let types = &plan.key_types;
        let replaced: Vec<_> = (0..types.len()).filter(|&at| !is_own_key(types[at])).collect();
        let mut table = Self {
            keys: KeyTable::new(types.len()),
            originals: Rows::default(),
            replaced,
            states: plan.calls.iter().map(|call| call.function.start_groups()).collect(),
            level,
            overflow: None,
            morsels: Vec::new(),
        };
        table.originals.reset(table.replaced.len());
        table.grow_states();
        table
    }

    /// Without keys there is one group, even of no rows.
    pub fn len(&self) -> usize {
        if self.keys.keys().width() == 0 { 1 } else { self.keys.len() }
    }

    fn grow_states(&mut self) {
        let groups = self.len();
        self.states.iter_mut().for_each(|states| states.grow(groups));
    }

    fn held_bytes(&self) -> usize {
        let states: usize = self.states.iter().map(|states| states.held_bytes()).sum();
        self.keys.held_bytes() + self.originals.held_bytes() + states
    }

    pub fn add<'b>(
        &mut self,
        plan: &Aggregate,
        batch: Batch<'b>,
        arena: &'b Bump,
        host: &mut dyn Host,
    ) -> Result<()> {
        let batch = batch.expanded(arena);
        let groups = match plan.key_types.is_empty() {
            true => None,
            false => Some(self.groups_of(plan, batch, arena, host)?),
        };
        for (states, call) in self.states.iter_mut().zip(&plan.calls) {
            let arguments = &batch.columns[call.arguments.clone()];
            let filtered =
                call.filter.map(|filter| keep_true(groups, batch.columns[filter], arena));
            match filtered.or(groups) {
                Some(groups) => states.scatter(groups, arguments, host)?,
                None => states.update(arguments, batch.rows, host)?,
            }
        }
        Ok(())
    }

    /// Each row's group. A row that has none here goes to the overflow.
    fn groups_of<'b>(
        &mut self,
        plan: &Aggregate,
        batch: Batch<'b>,
        arena: &'b Bump,
        host: &mut dyn Host,
    ) -> Result<&'b [u32]> {
        let keys = HashKeys::of(&plan.key_types, batch, arena);
        let groups = arena.alloc_slice_fill_copy(batch.rows, NO_GROUP);
        self.keys.prefetch(keys);
        let mut row = 0;
        while row < batch.rows && self.overflow.is_none() {
            groups[row] = self.keys.insert(keys.get(row))?;
            if groups[row] as usize == self.originals.len() {
                self.originals.push_with(|at| batch.value(row, self.replaced[at]));
                self.close_if_full(host);
            }
            row += 1;
        }
        self.grow_states();
        let Some(overflow) = &mut self.overflow else { return Ok(groups) };
        for (row, group) in groups.iter_mut().enumerate().skip(row) {
            *group = self.keys.find(keys.get(row));
            if *group == NO_GROUP {
                overflow.push(keys.hashes[row], (0..plan.width).map(|at| batch.value(row, at)));
            }
        }
        overflow.make_room(host).map(|()| &*groups)
    }

    /// It does not depend on where batches end, so the order of the groups does not either.
    #[inline]
    fn close_if_full(&mut self, host: &dyn Host) {
        if self.len().is_multiple_of(GROUPS_BETWEEN_WEIGHINGS) {
            self.grow_states();
            self.overflow =
                (self.held_bytes() > host.hash_bytes()).then(|| Partitions::new(self.level));
        }
    }

    /// The groups that each morsel brought. Those before the first count as that of number zero.
    pub fn arrivals(&self) -> impl Iterator<Item = (usize, Range<u32>)> {
        let starts = std::iter::once((0, 0)).chain(self.morsels.iter().copied());
        let ends = self.morsels.iter().map(|it| it.1).chain([self.len() as u32]);
        starts.zip(ends).map(|((morsel, start), end)| (morsel, start..end))
    }

    /// Takes some groups from another table, whatever room that needs.
    pub fn absorb(&mut self, other: &mut Self, groups: impl Iterator<Item = u32>) -> Result<()> {
        let mut pairs = Vec::new();
        for theirs in groups {
            let own = match self.keys.keys().width() {
                0 => 0,
                _ => self.keys.insert(other.keys.key(theirs))?,
            };
            if own as usize == self.originals.len() {
                self.originals.push_with(|at| other.originals.value(theirs as usize, at));
            }
            pairs.push([own, theirs]);
        }
        self.grow_states();
        let mut calls = self.states.iter_mut().zip(&mut other.states);
        calls.try_for_each(|(own, theirs)| own.absorb(&pairs, &mut **theirs))
    }

    /// The keys of these groups, and then their results.
    pub fn batch<'a>(
        &'a self,
        groups: Range<usize>,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Batch<'a>> {
        let keys = self.keys.keys();
        Batch::from_fn(arena, groups.len(), keys.width() + self.states.len(), |row, column| {
            let group = groups.start + row;
            if let Some(call) = column.checked_sub(keys.width()) {
                return self.states[call].finish(group, arena, host);
            }
            Ok(match self.replaced.binary_search(&column) {
                Ok(at) => self.originals.value(group, at),
                Err(_) => keys.value(group, column),
            })
        })
    }
}

/// The groups, which are all the first if there are none, of the rows that a filter lets through.
fn keep_true<'b>(groups: Option<&[u32]>, filter: Column<'_>, arena: &'b Bump) -> &'b [u32] {
    let group = |(row, passes): (usize, &Datum)| match passes.is_true() {
        true => groups.map_or(0, |groups| groups[row]),
        false => NO_GROUP,
    };
    arena.alloc_slice_fill_iter(filter.iter().enumerate().map(group))
}

/// A table that is being filled from the input.
pub struct Filling<'p>(pub &'p Aggregate, pub GroupTable);

impl Sink for Filling<'_> {
    fn start_morsel(&mut self, number: usize) {
        let groups = self.1.len() as u32;
        // One that brought no group needs no entry.
        self.1.morsels.pop_if(|last| last.1 == groups);
        self.1.morsels.push((number, groups));
    }

    fn take<'b>(&mut self, batch: Batch<'b>, scope: &Scope<'b>, host: &mut dyn Host) -> Result<()> {
        self.1.add(self.0, batch, scope.arena, host)
    }
}
