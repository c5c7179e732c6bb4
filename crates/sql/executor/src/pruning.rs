//! Finds the members of a family that a scan must read.

use crate::Host;
use crate::batch::collect;
use crate::execution::Scope;
use crate::partition_key::route;
use crate::table::Keys;
use std::ops::Range;
use unlatch_catalog::Strategy;
use unlatch_planner::{Branch, Families, FamilyScan, KeyExprs, KeyRange, KeySet, Pruning};
use unlatch_planner::{Member, MemberScan};
use unlatch_types::{Datum, Oid, Result, SqlError};

/// The members that each of a plan's scans may read.
///
/// They are locked before the statement takes its snapshot, which therefore sees the work of
/// whoever held one of them, such as a TRUNCATE and the load that followed it (trap 6). A scan that
/// prunes later chooses among these, so it meets no index that is younger than the snapshot.
#[derive(Default)]
pub struct Survey {
    /// Tables, each with its member's id. A scan that prunes late has them in the order of their
    /// OIDs, and any other in the order in which it reads them.
    found: Vec<(Oid, u32)>,
    /// For each scan.
    ends: Vec<usize>,
}

impl Survey {
    #[inline]
    pub fn clear(&mut self) {
        self.found.clear();
        self.ends.clear();
    }

    pub fn take(&mut self, families: &Families, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        self.clear();
        for scan in &families.scans {
            let (start, search) = (self.found.len(), Search { scan, surveyed: None, scope });
            search.add(&scan.members.root, &mut self.found, host)?;
            if scan.prunes_late {
                self.found[start..].sort_unstable();
            }
            self.ends.push(self.found.len());
        }
        Ok(())
    }

    #[inline]
    fn of(&self, scan: &FamilyScan) -> &[(Oid, u32)] {
        &self.found
            [scan.number.checked_sub(1).map_or(0, |it| self.ends[it])..self.ends[scan.number]]
    }

    /// The members that hold rows.
    pub fn leaves<'s>(&self, scan: &'s FamilyScan) -> impl Iterator<Item = &'s Member<MemberScan>> {
        self.of(scan)
            .iter()
            .filter_map(|it| scan.members.get(it.1))
            .filter(|it| it.branch.is_none())
    }
}

/// Lists the members that a scan which starts now must read.
#[inline]
pub fn members_to_read<'a>(
    scan: &'a FamilyScan,
    found: &mut Vec<(Oid, u32)>,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<()> {
    let surveyed = scope.inputs.survey.of(scan);
    if scan.prunes_late {
        return Search { scan, surveyed: Some(surveyed), scope }.add(
            &scan.members.root,
            found,
            host,
        );
    }
    found.extend_from_slice(surveyed);
    Ok(())
}

struct Search<'s, 'a> {
    scan: &'a FamilyScan,
    /// Once there is a survey, subqueries and outer rows may be asked for their values.
    surveyed: Option<&'a [(Oid, u32)]>,
    scope: &'s Scope<'a>,
}

impl<'a> Search<'_, 'a> {
    fn add(
        &self,
        branch: &'a Branch,
        found: &mut Vec<(Oid, u32)>,
        host: &mut dyn Host,
    ) -> Result<()> {
        SqlError::check_stack()?;
        let pruning =
            branch.late.as_ref().filter(|_| self.surveyed.is_some()).or(branch.early.as_ref());
        let (run, listed) = match pruning.zip(branch.key.as_ref()) {
            None => (0..branch.directory.tables.len(), Vec::new()),
            Some((pruning, key)) => self.slots(branch, key, pruning, host)?,
        };
        for slot in run.chain(listed) {
            let (oid, members) = (branch.directory.tables[slot], &self.scan.members);
            let member = match self.surveyed {
                None => members.enter(branch, slot, host)?,
                Some(all) => all
                    .binary_search_by_key(&oid, |it| it.0)
                    .ok()
                    .and_then(|at| members.get(all[at].1)),
            };
            let Some(member) = member else { continue };
            if member.branch.is_none() || self.scan.prunes_late && self.surveyed.is_none() {
                found.push((oid, member.id));
            }
            member.branch.iter().try_for_each(|inner| self.add(inner, found, host))?;
        }
        Ok(())
    }

    /// The slots that may have such keys, in order. A single key's needs no list.
    fn slots(
        &self,
        branch: &Branch,
        key: &KeyExprs,
        pruning: &'a Pruning,
        host: &mut dyn Host,
    ) -> Result<(Range<usize>, Vec<usize>)> {
        let keys = match pruning {
            Pruning::Keys(keys) => keys,
            Pruning::All(each) | Pruning::Any(each) => {
                let mut all = Vec::new();
                for pruning in each {
                    let (run, listed) = self.slots(branch, key, pruning, host)?;
                    all.extend(run.chain(listed));
                }
                all.sort_unstable();
                let needed = if let Pruning::All(_) = pruning { each.len() } else { 1 };
                let kept = all.chunk_by(|one, other| one == other).filter(|it| it.len() >= needed);
                return Ok((0..0, kept.map(|it| it[0]).collect()));
            }
        };
        let equal = collect(self.scope.arena, keys.equal.len(), |at| {
            self.scope.value(&keys.equal[at], host)
        })?;
        Ok(match equal.len() == key.types.len() {
            _ if equal.iter().any(|value| value.is_null()) => (0..0, Vec::new()),
            true => (route(branch, key, equal, host)?.map_or(0..0, |it| it..it + 1), Vec::new()),
            false => (0..0, self.slots_after(branch, key, keys, equal, host)?),
        })
    }

    /// Those that may have keys which start with `equal` and go on as the set says.
    #[inline(never)]
    fn slots_after(
        &self,
        branch: &Branch,
        key: &KeyExprs,
        set: &'a KeySet,
        equal: &[Datum<'a>],
        host: &mut dyn Host,
    ) -> Result<Vec<usize>> {
        let mut keys = Keys { columns: &set.parts, scope: self.scope, host };
        let mut slots = Vec::new();
        if key.definition.strategy == Strategy::Hash {
            let mut add = |values: &[Datum], host: &mut dyn Host| {
                route(branch, key, values, host).map(|it| slots.extend(it))
            };
            each_key(&mut keys, &set.next_part, &mut equal.to_vec(), &mut add)?;
        } else {
            let mut prefix = Vec::new();
            key.definition.strategy.address(&key.types, equal, &mut prefix);
            for (start, end) in keys.spans(&set.next_part, equal.len(), &prefix)? {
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

type KeyVisitor<'v> = dyn FnMut(&[Datum], &mut dyn Host) -> Result<()> + 'v;

/// Visits each key that starts with `values` and goes on as the range lists.
fn each_key<'a>(
    keys: &mut Keys<'a, '_>,
    range: &'a KeyRange,
    values: &mut Vec<Datum<'a>>,
    visit: &mut KeyVisitor<'_>,
) -> Result<()> {
    match range {
        KeyRange::At(next, rest) => keys.values(next)?.into_iter().try_for_each(|value| {
            values.push(value);
            each_key(keys, rest, values, visit).inspect(|()| _ = values.pop())
        }),
        KeyRange::Union(ranges) => {
            ranges.iter().try_for_each(|it| each_key(keys, it, values, visit))
        }
        _ => visit(values, keys.host),
    }
}
