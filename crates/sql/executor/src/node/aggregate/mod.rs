//! Aggregates, with and without GROUP BY.
//!
//! Groups gather in a hash table. Once that is full it takes no new group: the rows of other
//! groups are partitioned instead, and each part is aggregated afterwards in the same way.
//!
//! Helpers fill tables of their own, which are then combined in the order of the morsels, so that
//! the groups come as they would have. If any was full, they are combined a part at a time.

mod table;

use super::{Pace, drain_all};
use crate::execution::Scope;
use crate::partitions::{PARTS, Part, part_of};
use crate::{Batch, Host, parallel};
use table::{Filling, GroupTable};
use unlatch_planner::Aggregate;
use unlatch_types::{Bump, Result};

/// The groups that are yet to be yielded.
pub struct Groups {
    current: GroupTable,
    yielded: usize,
    /// The next one last.
    postponed: Vec<Postponed>,
    /// The tables that shared the input, if any of them was full.
    shares: Vec<GroupTable>,
}

/// All that there is of some groups.
#[derive(Default)]
struct Postponed {
    level: u32,
    /// For each of the shares, its groups among them.
    begun: Vec<Vec<u32>>,
    rows: Vec<Part>,
}

impl Groups {
    pub fn gather(plan: &Aggregate, scope: &Scope, host: &mut dyn Host) -> Result<Box<Self>> {
        let start = || Filling(plan, GroupTable::new(plan, 0));
        let (own, others) = if plan.calls.iter().all(|call| call.function.is_combinable()) {
            parallel::fold(&plan.input, &start, scope, host)?
        } else {
            let mut own = start();
            drain_all(&plan.input, scope, host, |batch, scope, host| {
                own.1.add(plan, batch, scope.arena, host)
            })?;
            (own, Vec::new())
        };
        let mut groups = Box::new(Self {
            current: own.1,
            yielded: 0,
            postponed: Vec::new(),
            shares: Vec::new(),
        });
        if others.is_empty() {
            groups.postpone_overflow();
            return Ok(groups);
        }
        groups.shares.push(std::mem::replace(&mut groups.current, start().1));
        groups.shares.extend(others.into_iter().map(|other| other.1));
        if groups.shares.iter().any(|share| share.overflow.is_some()) {
            groups.postpone_shares(host)?;
        } else {
            groups.combine_shares(host)?;
        }
        Ok(groups)
    }

    fn postpone_overflow(&mut self) {
        let level = self.current.level + 1;
        let Some(overflow) = self.current.overflow.take() else { return };
        let parts = overflow.into_parts().rev().filter(|part| !part.is_empty());
        self.postponed.extend(parts.map(|part| Postponed {
            level,
            begun: Vec::new(),
            rows: vec![part],
        }));
    }

    fn combine_shares(&mut self, host: &mut dyn Host) -> Result<()> {
        let (mut shares, mut arrivals) = (std::mem::take(&mut self.shares), Vec::new());
        for (at, share) in shares.iter().enumerate() {
            arrivals.extend(share.arrivals().map(|(morsel, groups)| (morsel, at, groups)));
        }
        arrivals.sort_by_key(|&(morsel, ..)| morsel);
        for (_, at, groups) in arrivals {
            for start in groups.clone().step_by(super::MAX_BATCH_ROWS) {
                let some = (start..groups.end).take(super::MAX_BATCH_ROWS);
                self.current.absorb(&mut shares[at], some)?;
                host.check_interrupts()?;
            }
        }
        Ok(())
    }

    fn postpone_shares(&mut self, host: &mut dyn Host) -> Result<()> {
        let begun = vec![Vec::new(); self.shares.len()];
        self.postponed.resize_with(PARTS, || Postponed {
            level: 1,
            begun: begun.clone(),
            rows: Vec::new(),
        });
        for (at, share) in self.shares.iter_mut().enumerate() {
            for group in 0..share.len() as u32 {
                self.postponed[part_of(share.keys.key(group).hash, 0)].begun[at].push(group);
                if group.is_multiple_of(super::MAX_BATCH_ROWS as u32) {
                    host.check_interrupts()?;
                }
            }
            let parts = share.overflow.take().into_iter().flat_map(|it| it.into_parts());
            self.postponed.iter_mut().zip(parts).for_each(|(it, part)| it.rows.push(part));
        }
        Ok(())
    }

    pub fn next<'a>(
        &'a mut self,
        plan: &Aggregate,
        wanted: usize,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if self.yielded == self.current.len() {
            let Some(postponed) = self.postponed.pop() else { return Ok(None) };
            self.take_up(plan, postponed, host)?;
        }
        let groups = self.yielded..self.current.len().min(self.yielded + wanted);
        self.yielded = groups.end;
        self.current.batch(groups, arena, host).map(Some)
    }

    #[cold]
    fn take_up(
        &mut self,
        plan: &Aggregate,
        postponed: Postponed,
        host: &mut dyn Host,
    ) -> Result<()> {
        (self.current, self.yielded) = (GroupTable::new(plan, postponed.level), 0);
        for (share, groups) in self.shares.iter_mut().zip(postponed.begun) {
            self.current.absorb(share, groups.into_iter())?;
        }
        let mut pace = Pace::start();
        for mut part in postponed.rows {
            while let Some(batch) = part.next(plan.width, pace.rows, &pace.arena)? {
                self.current.add(plan, batch, &pace.arena, host)?;
                pace.end_batch(host)?;
            }
        }
        self.postpone_overflow();
        Ok(())
    }
}
