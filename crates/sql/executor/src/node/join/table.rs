//! The rows of a hash join's build side, which several tasks may probe at once.

use crate::batch::{Column, gather};
use crate::execution::Scope;
use crate::key_index::{KeyIndex, NO_ROW};
use crate::key_table::HashKeys;
use crate::rows::Rows;
use crate::{Batch, Host};
use unlatch_base::sync::{AtomicBool, Ordering};
use unlatch_planner::{HashJoin, HashSide, JoinKind, Keep};
use unlatch_types::{Bump, Result};

/// Some rows of one side, at least one, with their keys.
#[derive(Clone, Copy)]
pub struct Keyed<'a> {
    pub batch: Batch<'a>,
    pub keys: HashKeys<'a>,
}

impl<'a> Keyed<'a> {
    pub fn of(
        plan: &HashJoin,
        side: &'a HashSide,
        batch: Batch<'a>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Self> {
        let keys =
            HashKeys::of(&plan.key_types, scope.project(&side.keys, batch, host)?, scope.arena);
        Ok(Self { batch, keys })
    }
}

#[derive(Default)]
pub struct Table {
    pub rows: Rows,
    pub index: KeyIndex,
    /// Which rows have had a match, if the join needs to know. The accesses are relaxed: the flags
    /// are swept only once all helpers have ended.
    matched: Vec<AtomicBool>,
}

impl Table {
    /// Empties it, for keys of so many values.
    pub fn reset(&mut self, plan: &HashJoin, key_width: usize) {
        self.rows.reset(plan.build.width);
        self.index.reset(key_width);
    }

    pub fn held_bytes(&self) -> usize {
        self.rows.held_bytes() + self.index.held_bytes()
    }

    pub fn add(&mut self, plan: &HashJoin, Keyed { batch, keys }: Keyed<'_>) -> Result<()> {
        self.index.prefetch(keys);
        for row in 0..batch.rows {
            let key = (!keys.has_null(row)).then(|| keys.get(row));
            if key.is_some() || plan.build.keep == Keep::Unmatched {
                self.rows.push(batch, row);
                self.index.push(key)?;
            }
        }
        Ok(())
    }

    /// Ends the adding.
    pub fn close(&mut self, plan: &HashJoin) {
        let rows = if plan.build.keep == Keep::None { 0 } else { self.rows.len() };
        self.matched.clear();
        self.matched.resize_with(rows, AtomicBool::default);
    }

    /// How many rows have to be looked at once all probes have been.
    pub fn rows_to_sweep(&self) -> usize {
        self.matched.len()
    }

    #[inline]
    pub fn is_matched(&self, row: u32) -> bool {
        self.matched.get(row as usize).is_some_and(|it| it.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn mark_matched(&self, row: u32) {
        if let Some(flag) = self.matched.get(row as usize).filter(|_| !self.is_matched(row)) {
            flag.store(true, Ordering::Relaxed);
        }
    }

    /// For each key, its first row. The table has no key with a NULL.
    pub fn look_up<'a>(&self, keys: HashKeys<'_>, arena: &'a Bump) -> &'a mut [u32] {
        self.index.prefetch(keys);
        arena.alloc_slice_fill_with(keys.hashes.len(), |row| self.index.find(keys.get(row)))
    }

    /// Whether the first row with a probe's key is the only one that matters.
    pub fn needs_one_try(&self, plan: &HashJoin) -> bool {
        !self.index.has_duplicates()
            || !yields_pairs(plan)
                && plan.build.keep == Keep::None
                && plan.conditions.values.is_empty()
    }

    /// If it [needs one try](Self::needs_one_try), all that these probes yield. It copies no row.
    pub fn join<'a>(
        &'a self,
        plan: &'a HashJoin,
        probes: Keyed<'a>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Batch<'a>> {
        let (arena, batch) = (scope.arena, probes.batch);
        let found = self.look_up(probes.keys, arena);
        if !plan.conditions.values.is_empty() {
            let tried = positions(found, |row| row != NO_ROW, arena);
            let pairs = self.beside(plan, &plan.conditions.columns, batch, tried, found, arena);
            let mut passed =
                scope.matching(&plan.conditions.values, pairs, host)?.iter().peekable();
            for (position, &probe) in (0..).zip(tried) {
                if passed.next_if_eq(&&position).is_none() {
                    found[probe as usize] = NO_ROW;
                }
            }
        }
        if plan.build.keep != Keep::None {
            found.iter().for_each(|&row| self.mark_matched(row));
        }
        let yields = [false, true].map(|it| it && yields_pairs(plan) || keeps(plan.probe.keep, it));
        let kept = positions(found, |row| yields[usize::from(row != NO_ROW)], arena);
        Ok(self.beside(plan, &plan.columns, batch, kept, found, arena))
    }

    /// Some columns of the probes at these positions, and of the rows that they have found.
    fn beside<'a>(
        &'a self,
        plan: &HashJoin,
        columns: &[usize],
        probes: Batch<'a>,
        positions: &[u32],
        found: &[u32],
        arena: &'a Bump,
    ) -> Batch<'a> {
        if positions.is_empty() {
            return Batch::EMPTY;
        }
        let column = |&column: &usize| -> Column<'a> {
            match column.checked_sub(plan.probe.width) {
                None if positions.len() == probes.rows => probes.columns[column],
                None => gather(probes.columns[column], positions, arena),
                Some(own) => {
                    self.rows.gather(own, positions.iter().map(|&at| found[at as usize]), arena)
                }
            }
        };
        Batch {
            columns: arena.alloc_slice_fill_iter(columns.iter().map(column)),
            rows: positions.len(),
        }
    }
}

fn positions<'a>(found: &[u32], is_wanted: impl Fn(u32) -> bool, arena: &'a Bump) -> &'a [u32] {
    let (positions, mut count) = (arena.alloc_slice_fill_copy(found.len(), 0), 0);
    for (position, &row) in (0..).zip(found) {
        positions[count] = position;
        count += usize::from(is_wanted(row));
    }
    &positions[..count]
}

pub fn yields_pairs(plan: &HashJoin) -> bool {
    !matches!(plan.kind, JoinKind::Semi | JoinKind::Anti)
}

pub fn keeps(keep: Keep, has_match: bool) -> bool {
    keep == if has_match { Keep::Matched } else { Keep::Unmatched }
}
