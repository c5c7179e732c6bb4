//! The hash join.
//!
//! The build side's rows are put in a table, and the probe side's look up their matches. If the
//! table outgrows its memory, the join is [`Partitioned`]. Sides that come sorted are joined by a
//! [`Merge`]. Both fill the table a part at a time.

use super::merge::Merge;
use super::partitioned::{Partitioned, Spill, Start};
use super::stream::Stream;
use super::table::{Keyed, Table, keeps, yields_pairs};
use crate::execution::Scope;
use crate::key_index::NO_ROW;
use crate::node::{self, State};
use crate::rows::Rows;
use crate::{Batch, Host};
use std::sync::Arc;
use unlatch_planner::{HashJoin, Keep};
use unlatch_types::{Bump, Result, SqlError};

/// Rows of the probe side.
#[derive(Default)]
pub struct Probes {
    pub rows: Rows,
    /// For each, the next row of the table to try.
    pub candidates: Vec<u32>,
    /// If they are among those that a [`Merge`] keeps, the number of the first.
    pub first_held: Option<usize>,
}

/// A row of the probes and one of the table. Either may be [`NO_ROW`].
type Pair = [u32; 2];

#[derive(Default)]
pub struct Hashing {
    table: Arc<Table>,
    /// Once the table has met all its probes, how many of its rows have been looked at since.
    swept: Option<usize>,
    /// Whether the table has other probes too, so that sweeping it is left until later.
    has_share: bool,
    source: Source,
    merge: Option<Merge>,
    probes: Probes,
    /// The first probe that may have further matches, and whether it has had one.
    current: usize,
    has_match: bool,
    pairs: Vec<Pair>,
}

/// Where the probes come from, unless there is a merge.
#[derive(Default)]
struct Source {
    input: State,
    parts: Option<Box<Partitioned>>,
}

impl Source {
    /// `None` at the end, and then perhaps no rows this time.
    fn next<'a>(
        &'a mut self,
        plan: &'a HashJoin,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Option<Keyed<'a>>>> {
        if let Some(parts) = &mut self.parts {
            return Ok(parts.next_probes(plan, wanted, scope.arena)?.map(Some));
        }
        Ok(match node::next(&plan.probe.input, &mut self.input, wanted, scope, host)? {
            Some(batch) if batch.rows > 0 => {
                Some(Some(Keyed::of(plan, &plan.probe, batch, scope, host)?))
            }
            other => other.map(|_| None),
        })
    }
}

impl Hashing {
    pub fn open(plan: &HashJoin, scope: &Scope, host: &mut dyn Host) -> Result<State> {
        let mut join = Box::<Self>::default();
        if plan.is_sorted {
            join.merge =
                Some(Merge::start(plan, Stream::default(), Stream::default(), scope, host)?);
        } else if let Some(spill) = build(plan, unshared(&mut join.table)?, scope, host)? {
            join.source.parts = Some(Box::new(Partitioned::new(plan, spill, scope, host)?));
        } else {
            let may_yield = join.table.rows.len() > 0 || plan.probe.keep == Keep::Unmatched;
            return Ok(if may_yield { State::HashJoin(join) } else { State::Finished });
        }
        let has_table = join.next_table(plan, scope, host)?;
        Ok(if has_table { State::HashJoin(join) } else { State::Finished })
    }

    /// The table and the state of the probe side, if that has more rows and all meet this table.
    pub fn shareable(&self) -> Option<(&Arc<Table>, &State)> {
        let is_plain = self.merge.is_none() && self.source.parts.is_none() && self.swept.is_none();
        is_plain.then_some((&self.table, &self.source.input))
    }

    /// Makes it one of several that probe its table, and gives the state of the probe side.
    pub fn share(&mut self) -> &mut State {
        self.has_share = true;
        &mut self.source.input
    }

    /// Probes a shared table with the rows of `input`. The last to do so sweeps it too.
    pub fn over(table: Arc<Table>, input: State, is_last: bool) -> State {
        let source = Source { input, parts: None };
        State::HashJoin(Box::new(Self { table, source, has_share: !is_last, ..Self::default() }))
    }

    /// False if there are no more rows to build on.
    fn next_table(&mut self, plan: &HashJoin, scope: &Scope, host: &mut dyn Host) -> Result<bool> {
        if self.merge.is_none() && self.source.parts.is_none() {
            return Ok(false);
        }
        let table = unshared(&mut self.table)?;
        loop {
            if let Some(merge) = &mut self.merge
                && merge.fill_table(plan, table, scope, host)?
            {
                break;
            }
            let Some(parts) = &mut self.source.parts else { return Ok(false) };
            match parts.start_next(plan, table, scope, host)? {
                Start::Merge(merge) => self.merge = Some(*merge),
                Start::Table => break self.merge = None,
                Start::Nothing => return Ok(false),
            }
        }
        table.close(plan);
        self.swept = None;
        Ok(true)
    }

    pub fn next<'a>(
        &'a mut self,
        plan: &'a HashJoin,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if self.swept.is_none() && self.merge.is_none() && self.table.needs_one_try(plan) {
            let probes = self.source.next(plan, wanted, scope, host)?;
            self.swept = probes.is_none().then_some(0);
            let Some(Some(probes)) = probes else { return Ok(Some(Batch::EMPTY)) };
            return self.table.join(plan, probes, scope, host).map(Some);
        }
        if self.swept.is_none()
            && self.current == self.probes.rows.len()
            && !self.next_probes(plan, wanted, scope, host)?
        {
            self.swept = Some(0);
        }
        self.pairs.clear();
        match self.swept {
            None => self.probe(plan, wanted, scope, host)?,
            Some(swept) if swept < self.table.rows_to_sweep() && !self.has_share => {
                let rows = swept as u32..self.table.rows_to_sweep().min(swept + wanted) as u32;
                self.swept = Some(rows.end as usize);
                let kept = rows.filter(|&row| keeps(plan.build.keep, self.table.is_matched(row)));
                self.pairs.extend(kept.map(|row| [NO_ROW, row]));
            }
            Some(_) => return Ok(self.next_table(plan, scope, host)?.then_some(Batch::EMPTY)),
        }
        Ok(Some(self.batch(plan, &plan.columns, &self.pairs, scope.arena)))
    }

    /// False if the table has met all its probes.
    fn next_probes(
        &mut self,
        plan: &HashJoin,
        wanted: usize,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let Self { table, probes, .. } = self;
        probes.rows.reset(plan.probe.width);
        probes.candidates.clear();
        (self.current, probes.first_held) = (0, None);
        if let Some(merge) = &mut self.merge {
            return merge.fill_probes(plan, table, probes, wanted, scope, host);
        }
        let Some(rows) = self.source.next(plan, wanted, scope, host)? else { return Ok(false) };
        let Some(Keyed { batch, keys }) = rows else { return Ok(true) };
        for (row, &first) in table.look_up(keys, scope.arena).iter().enumerate() {
            if first != NO_ROW || plan.probe.keep == Keep::Unmatched {
                probes.rows.push(batch, row);
                probes.candidates.push(first);
            }
        }
        Ok(true)
    }

    /// Tries the next pairs with equal keys, and leaves those to yield in `pairs`.
    fn probe(
        &mut self,
        plan: &HashJoin,
        wanted: usize,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let yields_pairs = yields_pairs(plan);
        let needs_one = !yields_pairs && plan.build.keep == Keep::None;
        let is_decided = plan.conditions.values.is_empty();
        // `tried` has the pairs, and after a probe's last one a pair without a row of the table.
        let mut tried = bumpalo::collections::Vec::with_capacity_in(wanted + 1, scope.arena);
        let (first, mut room) = (self.current, wanted);
        while room > 0
            && let Some(candidate) = self.probes.candidates.get_mut(self.current)
        {
            let is_done = needs_one && self.has_match && self.current == first
                // Without conditions, the rows of a key are all matched together.
                || !yields_pairs && is_decided && self.table.is_matched(*candidate);
            let row = if is_done { NO_ROW } else { *candidate };
            tried.push([self.current as u32, row]);
            if row == NO_ROW {
                self.current += 1;
                room -= usize::from(plan.probe.keep != Keep::None);
            } else {
                *candidate =
                    if needs_one && is_decided { NO_ROW } else { self.table.index.next(row) };
                room -= 1;
            }
        }
        let passed = self.test(plan, &tried, scope, host)?;
        let mut passed = passed.iter();
        for &pair @ [probe, row] in &tried {
            if row == NO_ROW {
                let has_match = std::mem::take(&mut self.has_match);
                let verdict = match self.merge.as_mut().zip(self.probes.first_held) {
                    Some((merge, first)) => merge.settle(first + probe as usize, has_match),
                    None => Some(has_match),
                };
                if verdict.is_some_and(|has_match| keeps(plan.probe.keep, has_match)) {
                    self.pairs.push(pair);
                }
            } else if passed.next() != Some(&false) {
                self.has_match = true;
                self.table.mark_matched(row);
                self.pairs.extend(yields_pairs.then_some(pair));
            }
        }
        Ok(())
    }

    /// Whether each pair of two rows meets the conditions. Empty if there are none.
    fn test(
        &self,
        plan: &HashJoin,
        tried: &[Pair],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Vec<bool>> {
        if plan.conditions.values.is_empty() {
            return Ok(Vec::new());
        }
        let pairs: Vec<Pair> = tried.iter().copied().filter(|pair| pair[1] != NO_ROW).collect();
        let batch = self.batch(plan, &plan.conditions.columns, &pairs, scope.arena);
        let mut passed = vec![false; pairs.len()];
        for &position in scope.matching(&plan.conditions.values, batch, host)? {
            passed[position as usize] = true;
        }
        Ok(passed)
    }

    fn batch<'a>(
        &'a self,
        plan: &HashJoin,
        columns: &[usize],
        pairs: &[Pair],
        arena: &'a Bump,
    ) -> Batch<'a> {
        let columns = columns.iter().map(|&column| match column.checked_sub(plan.probe.width) {
            None => self.probes.rows.gather(column, pairs.iter().map(|pair| pair[0]), arena),
            Some(column) => self.table.rows.gather(column, pairs.iter().map(|pair| pair[1]), arena),
        });
        Batch { columns: arena.alloc_slice_fill_iter(columns), rows: pairs.len() }
    }
}

fn unshared(table: &mut Arc<Table>) -> Result<&mut Table> {
    Arc::get_mut(table).ok_or_else(|| SqlError::internal("a shared hash table is to be changed"))
}

/// Fills the table. If the rows are too many, it returns them all instead.
fn build(
    plan: &HashJoin,
    table: &mut Table,
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<Option<Spill>> {
    let (mut spill, budget_bytes) = (None::<Spill>, host.hash_bytes());
    table.reset(plan, plan.key_types.len());
    node::drain_all(&plan.build.input, scope, host, |batch, scope, host| {
        let rows = Keyed::of(plan, &plan.build, batch, scope, host)?;
        if let Some(spill) = &mut spill {
            return spill.add(&plan.build, rows, host);
        }
        table.add(plan, rows)?;
        if table.held_bytes() > budget_bytes {
            spill = Some(Spill::of_table(plan, std::mem::take(table), host)?);
        }
        Ok(())
    })?;
    table.close(plan);
    Ok(spill)
}
