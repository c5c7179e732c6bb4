//! The merge join. A hash join uses it for a part of its rows that does not fit in memory.
//!
//! The table takes as many rows as fit, and meets the probes up to its last key. If the rows of
//! that key go on, its probes are kept, and meet each further part of them too.

use super::hash::Probes;
use super::stream::Stream;
use super::table::Table;
use crate::Host;
use crate::execution::Scope;
use crate::key_index::NO_ROW;
use crate::key_table::Key;
use crate::row_store::RowStore;
use unlatch_planner::{HashJoin, Keep};
use unlatch_types::{Datum, Result};

/// Sides that come sorted gain nothing from a larger table.
const SORTED_TABLE_BYTES: usize = 32 << 10;

pub struct Merge {
    build: Stream,
    probe: Stream,
    split: Option<Split>,
}

/// A key whose rows take several tables.
struct Split {
    key: Vec<u8>,
    /// Its probes, packed. `None` until they come.
    probes: Option<RowStore>,
    matched: Vec<bool>,
    /// How many of them have met the current table.
    replayed: usize,
    is_last_part: bool,
}

impl Merge {
    pub fn start(
        plan: &HashJoin,
        mut build: Stream,
        mut probe: Stream,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Self> {
        build.advance(plan, &plan.build, scope, host)?;
        probe.advance(plan, &plan.probe, scope, host)?;
        Ok(Self { build, probe, split: None })
    }

    /// Replaces the table's rows with the next ones. False if no more rows can come of the join.
    pub fn fill_table(
        &mut self,
        plan: &HashJoin,
        table: &mut Table,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let Self { build, probe, split } = self;
        split.take_if(|split| split.is_last_part);
        let has_probes = probe.has_row || split.is_some();
        let is_needed = |side: &Keep| *side == Keep::Unmatched;
        if !(build.has_row && (has_probes || is_needed(&plan.build.keep))
            || probe.has_row && is_needed(&plan.probe.keep))
        {
            return Ok(false);
        }
        table.reset(plan, 1);
        let room = if plan.is_sorted { SORTED_TABLE_BYTES } else { host.work_bytes() };
        while build.has_row
            && table.held_bytes() <= room
            && split.as_ref().is_none_or(|it| it.key == build.key)
        {
            table.rows.push_packed(&build.payload)?;
            table
                .index
                .push(Some(&build.key[..]).filter(|key| !key.is_empty()).map(Key::of_bytes))?;
            build.advance(plan, &plan.build, scope, host)?;
            if table.rows.len().is_multiple_of(1024) {
                host.check_interrupts()?;
            }
        }
        let goes_on = build.has_row && table.index.find(Key::of_bytes(&build.key)) != NO_ROW;
        match split {
            Some(split) => (split.replayed, split.is_last_part) = (0, !goes_on),
            None if goes_on => {
                *split = Some(Split {
                    key: build.key.clone(),
                    probes: None,
                    matched: Vec::new(),
                    replayed: 0,
                    is_last_part: false,
                });
            }
            None => {}
        }
        Ok(true)
    }

    /// Adds the next probes for the table. False if there are none.
    pub fn fill_probes(
        &mut self,
        plan: &HashJoin,
        table: &Table,
        probes: &mut Probes,
        wanted: usize,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let Self { build, probe, split } = self;
        let is_due = |probe: &Stream| probe.has_row && (!build.has_row || probe.key < build.key);
        if let Some(split) = split.as_mut().filter(|split| split.probes.is_some() || !is_due(probe))
        {
            let held = split.probes.get_or_insert_with(|| RowStore::new(1));
            while probe.has_row && probe.key == split.key {
                held.push(|_| Datum::Bytes(&probe.payload), host)?;
                probe.advance(plan, &plan.probe, scope, host)?;
                host.check_interrupts()?;
            }
            split.matched.resize(held.len(), false);
            let rows = split.replayed..held.len().min(split.replayed + wanted);
            if !rows.is_empty() {
                (probes.first_held, split.replayed) = (Some(rows.start), rows.end);
                probes.candidates.resize(rows.len(), table.index.find(Key::of_bytes(&split.key)));
                return rows
                    .into_iter()
                    .try_for_each(|row| probes.rows.push_packed(held.value(row, 0)?.as_bytes()))
                    .map(|()| true);
            }
        }
        while probes.rows.len() < wanted && is_due(probe) {
            probes.rows.push_packed(&probe.payload)?;
            probes.candidates.push(table.index.find(Key::of_bytes(&probe.key)));
            probe.advance(plan, &plan.probe, scope, host)?;
        }
        Ok(probes.rows.len() > 0)
    }

    /// Whether a kept probe has a match, if this part of its key's rows is the one to tell.
    pub fn settle(&mut self, held: usize, has_match: bool) -> Option<bool> {
        let split = self.split.as_mut()?;
        let is_open = !split.matched[held];
        split.matched[held] |= has_match;
        (is_open && (has_match || split.is_last_part)).then_some(has_match)
    }
}
