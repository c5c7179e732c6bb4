//! Finds the members of a family that a scan must read.

use crate::batch::collect;
use crate::execution::Scope;
use crate::table::Keys;
use crate::{Host, Pooled};
use std::ops::Range;
use unlatch_catalog::Strategy;
use unlatch_planner::{Branch, Families, FamilyScan, KeyExprs, KeyRange, Pruning};
use unlatch_types::{Datum, Result, SqlError};

/// The members that each of a plan's scans may read, by id.
///
/// They are locked before the statement takes its snapshot, which therefore sees the work of
/// whoever held one of them, such as a TRUNCATE and the load that followed it (trap 6).
#[derive(Default)]
pub struct Survey {
    /// First, for each scan, where its ids end.
    numbers: Vec<u32>,
    scans: usize,
}

impl Survey {
    #[inline]
    pub fn clear(&mut self) {
        self.numbers.clear();
    }

    pub fn take(&mut self, families: &Families, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        self.scans = families.scans.len();
        self.numbers.clear();
        self.numbers.resize(self.scans, 0);
        for scan in &families.scans {
            Search { scan, is_late: false, scope }.add_all(&mut self.numbers, host)?;
            self.numbers[scan.number] = self.numbers.len() as u32;
        }
        Ok(())
    }

    #[inline]
    pub fn of(&self, scan: &FamilyScan) -> &[u32] {
        let start = scan.number.checked_sub(1).map_or(self.scans, |it| self.numbers[it] as usize);
        &self.numbers[start..self.numbers[scan.number] as usize]
    }
}

pub struct Search<'s, 'a> {
    pub scan: &'a FamilyScan,
    /// Whether subqueries and outer rows may be asked for their values.
    pub is_late: bool,
    pub scope: &'s Scope<'a>,
}

impl<'a> Search<'_, 'a> {
    /// Locks the members that may have rows, and adds the ids of those that are not partitioned.
    pub fn add_all(&self, ids: &mut Vec<u32>, host: &mut dyn Host) -> Result<()> {
        self.add(&self.scan.members.root, ids, host)
    }

    fn add(&self, branch: &'a Branch, ids: &mut Vec<u32>, host: &mut dyn Host) -> Result<()> {
        SqlError::check_stack()?;
        let pruning = branch.late.as_ref().filter(|_| self.is_late).or(branch.early.as_ref());
        let (run, listed): (Range<usize>, _) = match pruning.zip(branch.key.as_ref()) {
            None => (0..branch.directory.tables.len(), Vec::new()),
            Some((pruning, key)) => {
                let value = |at| self.scope.value(&pruning.equal[at], host);
                let equal = collect(self.scope.arena, pruning.equal.len(), value)?;
                match equal.len() == key.types.len() {
                    _ if equal.iter().any(|value| value.is_null()) => return Ok(()),
                    true => (route(branch, key, equal).map_or(0..0, |it| it..it + 1), Vec::new()),
                    false => (0..0, self.slots(branch, key, pruning, equal, host)?),
                }
            }
        };
        for slot in run.chain(listed) {
            let Some(member) = self.scan.members.enter(branch, slot, host)? else { continue };
            match &member.branch {
                Some(inner) => self.add(inner, ids, host)?,
                None => ids.push(member.id),
            }
        }
        Ok(())
    }

    /// Those that may have keys which start with `equal` and go on as the pruning says.
    #[inline(never)]
    fn slots(
        &self,
        branch: &Branch,
        key: &KeyExprs,
        pruning: &'a Pruning,
        equal: &[Datum<'a>],
        host: &mut dyn Host,
    ) -> Result<Vec<usize>> {
        let mut keys = Keys { columns: &pruning.parts, scope: self.scope, host };
        let mut slots = Vec::new();
        if key.definition.strategy == Strategy::Hash {
            let mut add = |values: &[Datum]| slots.extend(route(branch, key, values));
            each_key(&mut keys, &pruning.next_part, &mut equal.to_vec(), &mut add)?;
        } else {
            let mut prefix = Vec::new();
            key.definition.strategy.address(&key.types, equal, &mut prefix);
            for (start, end) in keys.spans(&pruning.next_part, equal.len(), &prefix)? {
                branch.directory.add_overlapping(&start, &end, &mut slots);
            }
            // A later part may be NULL.
            slots.extend(branch.directory.default.filter(|_| key.types.len() > 1));
        }
        slots.sort_unstable();
        slots.dedup();
        Ok(slots)
    }
}

/// Visits each key that starts with `values` and goes on as the range lists.
fn each_key<'a>(
    keys: &mut Keys<'a, '_>,
    range: &'a KeyRange,
    values: &mut Vec<Datum<'a>>,
    visit: &mut dyn FnMut(&[Datum]),
) -> Result<()> {
    match range {
        KeyRange::At(next, rest) => keys.values(next)?.into_iter().try_for_each(|value| {
            values.push(value);
            each_key(keys, rest, values, visit).inspect(|()| _ = values.pop())
        }),
        KeyRange::Union(ranges) => {
            ranges.iter().try_for_each(|it| each_key(keys, it, values, visit))
        }
        _ => {
            visit(values);
            Ok(())
        }
    }
}

/// The slot of the partition that has a key.
#[inline]
pub fn route(branch: &Branch, key: &KeyExprs, values: &[Datum]) -> Option<usize> {
    let mut buffer = Pooled::<Vec<u8>>::default();
    branch.directory.route(key.definition.strategy.address(&key.types, values, &mut buffer))
}
