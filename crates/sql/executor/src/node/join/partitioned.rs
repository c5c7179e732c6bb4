//! A hash join whose table does not fit in memory. Both sides are partitioned by their keys, and
//! then joined a part at a time. A part that is still too large is sorted and merged.
//!
//! A row of a part is the values of its key, and then its columns.

use super::merge::Merge;
use super::stream::Stream;
use super::table::{Keyed, Table};
use crate::execution::Scope;
use crate::key_index::NO_ROW;
use crate::key_table::HashKeys;
use crate::node::{Pace, drain_all};
use crate::partitions::{Part, Partitions};
use crate::rows::pack;
use crate::sorter::Sorter;
use crate::{Batch, Host};
use unlatch_planner::{HashJoin, HashSide, Keep};
use unlatch_types::{Bump, Datum, Result};

const ROWS_AT_ONCE: usize = 1024;

/// The rows of one side, on their way to its parts.
pub struct Spill {
    parts: Partitions,
    /// A row with a NULL in its key matches nothing, so such rows go to each part in turn.
    keyless_rows: u64,
}

impl Spill {
    fn new() -> Self {
        Self { parts: Partitions::new(0), keyless_rows: 0 }
    }

    #[inline]
    fn push<'v>(&mut self, hash: Option<u64>, values: impl Iterator<Item = Datum<'v>>) {
        self.keyless_rows += u64::from(hash.is_none());
        self.parts.push(hash.unwrap_or(self.keyless_rows), values);
    }

    pub fn of_table(plan: &HashJoin, table: Table, host: &mut dyn Host) -> Result<Self> {
        let mut keys = vec![None; table.rows.len()];
        for (key, mut row) in table.index.chains() {
            while row != NO_ROW {
                keys[row as usize] = Some(key);
                row = table.index.next(row);
            }
        }
        let mut spill = Self::new();
        for (row, key) in keys.into_iter().enumerate() {
            let values =
                (0..plan.key_types.len()).map(|at| key.map_or(Datum::Null, |it| it.value(at)));
            let columns = (0..plan.build.width).map(|column| table.rows.value(row, column));
            spill.push(key.map(|key| key.hash), values.chain(columns));
            if row.is_multiple_of(ROWS_AT_ONCE) {
                spill.parts.make_room(host)?;
                host.check_interrupts()?;
            }
        }
        Ok(spill)
    }

    pub fn add(
        &mut self,
        side: &HashSide,
        Keyed { batch, keys }: Keyed<'_>,
        host: &mut dyn Host,
    ) -> Result<()> {
        for row in 0..batch.rows {
            let has_key = !keys.has_null(row);
            if has_key || side.keep == Keep::Unmatched {
                let columns = (0..side.width).map(|column| batch.value(row, column));
                self.push(has_key.then_some(keys.hashes[row]), keys.values(row).chain(columns));
            }
        }
        self.parts.make_room(host)
    }
}

pub struct Partitioned {
    /// The build side's and the probe side's, the next pair last.
    unjoined: Vec<(Part, Part)>,
    probes: Part,
}

/// What the next pair of parts has come to.
pub enum Start {
    Table,
    Merge(Box<Merge>),
    Nothing,
}

impl Partitioned {
    pub fn new(plan: &HashJoin, build: Spill, scope: &Scope, host: &mut dyn Host) -> Result<Self> {
        let mut probe = Spill::new();
        drain_all(&plan.probe.input, scope, host, |batch, scope, host| {
            let rows = Keyed::of(plan, &plan.probe, batch, scope, host)?;
            probe.add(&plan.probe, rows, host)
        })?;
        let yields = |(build, probe): &(Part, Part)| {
            (!build.is_empty() || plan.probe.keep == Keep::Unmatched)
                && (!probe.is_empty() || plan.build.keep == Keep::Unmatched)
        };
        let unjoined =
            build.parts.into_parts().zip(probe.parts.into_parts()).filter(yields).collect();
        Ok(Self { unjoined, probes: Part::default() })
    }

    pub fn start_next(
        &mut self,
        plan: &HashJoin,
        table: &mut Table,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Start> {
        let Some((build, probes)) = self.unjoined.pop() else { return Ok(Start::Nothing) };
        let (mut unread, mut pace) = (build.clone(), Pace::start());
        table.reset(plan, plan.key_types.len());
        while let Some(rows) = read(plan, &plan.build, &mut unread, pace.rows, &pace.arena)? {
            table.add(plan, rows)?;
            if table.held_bytes() > host.hash_bytes() {
                *table = Table::default();
                let build = sorted(plan, &plan.build, build, host)?;
                let probe = sorted(plan, &plan.probe, probes, host)?;
                return Ok(Start::Merge(Merge::start(plan, build, probe, scope, host)?.into()));
            }
            pace.end_batch(host)?;
        }
        self.probes = probes;
        Ok(Start::Table)
    }

    pub fn next_probes<'a>(
        &'a mut self,
        plan: &HashJoin,
        wanted: usize,
        arena: &'a Bump,
    ) -> Result<Option<Keyed<'a>>> {
        read(plan, &plan.probe, &mut self.probes, wanted, arena)
    }
}

fn read<'a>(
    plan: &HashJoin,
    side: &HashSide,
    part: &'a mut Part,
    wanted: usize,
    arena: &'a Bump,
) -> Result<Option<Keyed<'a>>> {
    let batch = part.next(plan.key_types.len() + side.width, wanted, arena)?;
    Ok(batch.map(|Batch { columns, rows }| {
        let (keys, columns) = columns.split_at(plan.key_types.len());
        Keyed { batch: Batch { columns, rows }, keys: HashKeys::of_normalized(keys, rows, arena) }
    }))
}

/// In an order that means nothing, but is the same for both sides.
fn sorted(plan: &HashJoin, side: &HashSide, mut part: Part, host: &mut dyn Host) -> Result<Stream> {
    let (mut sorter, mut pace) = (Sorter::new(host.work_bytes()), Pace::start());
    let (mut key, mut payload) = (Vec::new(), Vec::new());
    while let Some(Keyed { batch, keys }) = read(plan, side, &mut part, pace.rows, &pace.arena)? {
        for row in 0..batch.rows {
            key.clear();
            if !keys.has_null(row) {
                // Only the key of a NULL is empty, even in a join without keys.
                key.push(0);
                pack(keys.values(row), &mut key);
            }
            payload.clear();
            pack((0..side.width).map(|column| batch.value(row, column)), &mut payload);
            sorter.push(host.storage().engine(), &key, &payload)?;
        }
        pace.end_batch(host)?;
    }
    Ok(Stream::of(sorter.finish()?))
}
