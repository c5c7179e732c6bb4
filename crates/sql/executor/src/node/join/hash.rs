//! The hash join.
//!
//! The build side's rows are put in a table, and the probe side's look up their matches. If the
//! table outgrows `work_mem`, the join becomes a [`Merge`], which fills it a part at a time.

use super::merge::Merge;
use super::stream::{Spill, encode_join_key};
use crate::execution::Scope;
use crate::key_index::{KeyIndex, NO_ROW};
use crate::node::{self, State};
use crate::rows::Rows;
use crate::{Batch, Host};
use unlatch_planner::{HashJoin, JoinKind, Keep};
use unlatch_types::{Bump, Result};

/// Rows of the build side.
#[derive(Default)]
pub struct Table {
    pub rows: Rows,
    pub index: KeyIndex,
}

impl Table {
    pub fn held_bytes(&self) -> usize {
        self.rows.held_bytes() + self.index.held_bytes()
    }
}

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
    table: Table,
    /// Which of the table's rows have had a match, if the join needs to know.
    matched: Vec<bool>,
    /// Once the table has met all its probes, how many of its rows have been looked at since.
    swept: Option<usize>,
    input: State,
    merge: Option<Merge>,
    probes: Probes,
    /// The first probe that may have further matches, and whether it has had one.
    current: usize,
    has_match: bool,
    pairs: Vec<Pair>,
    key: Vec<u8>,
}

impl Hashing {
    pub fn open(plan: &HashJoin, scope: &Scope, host: &mut dyn Host) -> Result<State> {
        let (mut join, mut spill) = (Box::<Self>::default(), None::<Spill>);
        if plan.is_sorted {
            return join.merging(plan, None, scope, host);
        }
        let Self { table, key, .. } = &mut *join;
        table.rows.reset(plan.build.width);
        let budget_bytes = host.work_bytes();
        node::drain_all(&plan.build.input, scope, host, |batch, scope, host| {
            if let Some(spill) = &mut spill {
                return spill.add(plan, &plan.build, batch, scope, host);
            }
            let keys = scope.project(&plan.build.keys, batch, host)?;
            for row in 0..batch.rows {
                let has_key = encode_join_key(plan, keys, row, key);
                if has_key || plan.build.keep == Keep::Unmatched {
                    table.rows.push(batch, row);
                    table.index.push(has_key.then_some(key))?;
                }
            }
            if table.held_bytes() > budget_bytes {
                spill = Some(Spill::of_table(std::mem::take(table), plan.build.width, host)?);
            }
            Ok(())
        })?;
        if spill.is_some() {
            return join.merging(plan, spill, scope, host);
        } else if join.table.rows.len() == 0 && plan.probe.keep != Keep::Unmatched {
            return Ok(State::Finished);
        }
        join.start_table(plan);
        Ok(State::HashJoin(join))
    }

    fn merging(
        mut self: Box<Self>,
        plan: &HashJoin,
        build: Option<Spill>,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<State> {
        self.merge = Some(Merge::start(plan, build, scope, host)?);
        Ok(if self.next_table(plan, scope, host)? {
            State::HashJoin(self)
        } else {
            State::Finished
        })
    }

    fn start_table(&mut self, plan: &HashJoin) {
        let rows = if plan.build.keep == Keep::None { 0 } else { self.table.rows.len() };
        (self.matched, self.swept) = (vec![false; rows], None);
    }

    /// False if there are no more rows to build on.
    fn next_table(&mut self, plan: &HashJoin, scope: &Scope, host: &mut dyn Host) -> Result<bool> {
        let Some(merge) = &mut self.merge else { return Ok(false) };
        let has_table = merge.fill_table(plan, &mut self.table, scope, host)?;
        if has_table {
            self.start_table(plan);
        }
        Ok(has_table)
    }

    pub fn next<'a>(
        &'a mut self,
        plan: &'a HashJoin,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if self.swept.is_none()
            && self.current == self.probes.rows.len()
            && !self.next_probes(plan, wanted, scope, host)?
        {
            self.swept = Some(0);
        }
        self.pairs.clear();
        match self.swept {
            None => self.probe(plan, wanted, scope, host)?,
            Some(swept) if swept < self.matched.len() => {
                let rows = swept..self.matched.len().min(swept + wanted);
                self.swept = Some(rows.end);
                let kept = rows.filter(|&row| keeps(plan.build.keep, self.matched[row]));
                self.pairs.extend(kept.map(|row| [NO_ROW, row as u32]));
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
        let Self { table, probes, key, .. } = self;
        probes.rows.reset(plan.probe.width);
        probes.candidates.clear();
        (self.current, probes.first_held) = (0, None);
        if let Some(merge) = &mut self.merge {
            return merge.fill_probes(plan, table, probes, wanted, scope, host);
        }
        let batch = node::next(&plan.probe.input, &mut self.input, wanted, scope, host)?;
        let Some(batch) = batch else { return Ok(false) };
        let keys = scope.project(&plan.probe.keys, batch, host)?;
        for row in 0..batch.rows {
            let has_key = encode_join_key(plan, keys, row, key);
            let first = if has_key { table.index.find(key) } else { NO_ROW };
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
        let yields_pairs = !matches!(plan.kind, JoinKind::Semi | JoinKind::Anti);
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
                || !yields_pairs && is_decided && self.matched.get(*candidate as usize) == Some(&true);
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
                if let Some(matched) = self.matched.get_mut(row as usize) {
                    *matched = true;
                }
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

fn keeps(keep: Keep, has_match: bool) -> bool {
    keep == if has_match { Keep::Matched } else { Keep::Unmatched }
}
