//! The merge join, which a hash join turns into when its table does not fit in memory.
//!
//! Both sides are sorted by their keys. The table then takes as many whole keys as fit, and meets
//! the probes up to its last key. A row whose key is NULL sorts under the empty key, and is the
//! only one of its kind.

use super::hash::{Probes, Table};
use crate::execution::Scope;
use crate::key_index::{NO_ROW, encode_key};
use crate::node::drain_all;
use crate::rows::pack;
use crate::sorter::{Sorted, Sorter};
use crate::{Batch, Host};
use unlatch_planner::{HashJoin, HashSide, Keep};
use unlatch_types::{Datum, Result};

/// The rows of one side, on their way to being sorted.
pub struct Spill {
    sorter: Sorter,
    payload: Vec<u8>,
}

impl Spill {
    fn new(host: &dyn Host) -> Self {
        Self { sorter: Sorter::new(host.work_bytes()), payload: Vec::new() }
    }

    pub fn of_table(table: Table, width: usize, host: &mut dyn Host) -> Result<Self> {
        let mut keys = vec![&[][..]; table.rows.len()];
        for (key, mut row) in table.index.chains() {
            while row != NO_ROW {
                keys[row as usize] = key;
                row = table.index.next(row);
            }
        }
        let mut spill = Self::new(host);
        for (row, key) in keys.into_iter().enumerate() {
            spill.push(key, (0..width).map(|column| table.rows.value(row, column)), host)?;
        }
        Ok(spill)
    }

    pub fn add<'a>(
        &mut self,
        plan: &HashJoin,
        side: &'a HashSide,
        batch: Batch<'a>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (keys, mut key) = (scope.project(&side.keys, batch, host)?, Vec::new());
        for row in 0..batch.rows {
            let values = (0..side.width).map(|column| batch.value(row, column));
            match encode_key(&plan.key_types, keys, row, &mut key) {
                true => self.push(&key, values, host)?,
                false if side.keep == Keep::Unmatched => self.push(&[], values, host)?,
                false => {}
            }
        }
        Ok(())
    }

    fn push<'a>(
        &mut self,
        key: &[u8],
        values: impl Iterator<Item = Datum<'a>>,
        host: &mut dyn Host,
    ) -> Result<()> {
        self.payload.clear();
        pack(values, &mut self.payload);
        Ok(self.sorter.push(host.storage().engine(), key, &self.payload)?)
    }

    fn finish(self, host: &mut dyn Host) -> Result<Stream> {
        let sorted = self.sorter.finish(host.storage().engine())?;
        let mut stream = Stream { sorted, key: Vec::new(), payload: Vec::new(), has_row: false };
        stream.advance()?;
        Ok(stream)
    }
}

/// Sorted rows, with the next one at hand.
struct Stream {
    sorted: Sorted,
    key: Vec<u8>,
    payload: Vec<u8>,
    has_row: bool,
}

impl Stream {
    fn advance(&mut self) -> Result<()> {
        let record = self.sorted.next_record()?;
        self.has_row = record.is_some();
        if let Some(record) = record {
            record.key.clone_into(&mut self.key);
            record.payload.clone_into(&mut self.payload);
        }
        Ok(())
    }
}

pub struct Merge {
    build: Stream,
    probe: Stream,
}

impl Merge {
    pub fn start(
        plan: &HashJoin,
        build: Spill,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Self> {
        let (build, mut probe) = (build.finish(host)?, Spill::new(host));
        drain_all(&plan.probe.input, scope, host, |batch, scope, host| {
            probe.add(plan, &plan.probe, batch, scope, host)
        })?;
        Ok(Self { build, probe: probe.finish(host)? })
    }

    /// Replaces the table's rows with the next ones. False if there are none.
    pub fn fill_table(
        &mut self,
        plan: &HashJoin,
        table: &mut Table,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let (build, budget_bytes) = (&mut self.build, host.work_bytes());
        if !build.has_row {
            return Ok(false);
        }
        table.rows.reset(plan.build.width);
        table.index.clear();
        while build.has_row
            && (table.held_bytes() <= budget_bytes || table.index.find(&build.key) != NO_ROW)
        {
            table.rows.push_packed(&build.payload)?;
            table.index.push(Some(&build.key[..]).filter(|key| !key.is_empty()))?;
            build.advance()?;
            if table.rows.len().is_multiple_of(1024) {
                host.check_interrupts()?;
            }
        }
        Ok(true)
    }

    /// Adds the next probes that no later table could match. False if there are none.
    pub fn fill_probes(
        &mut self,
        table: &Table,
        probes: &mut Probes,
        wanted: usize,
    ) -> Result<bool> {
        let Self { build, probe } = self;
        while probes.rows.len() < wanted
            && probe.has_row
            && (!build.has_row || probe.key < build.key)
        {
            probes.rows.push_packed(&probe.payload)?;
            probes.candidates.push(table.index.find(&probe.key));
            probe.advance()?;
        }
        Ok(probes.rows.len() > 0)
    }
}
