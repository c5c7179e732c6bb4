//! An OR whose alternatives different indexes answer. Each index gets a scan of its own, which
//! leaves out the rows of those before it.

use crate::access::{Estimate, Need};
use crate::{Expr, Planner, StoredTable, cost};
use unlatch_types::{Oid, Result};

const MAX_ALTERNATIVES: usize = 256;

/// The conditions of each scan, and what they come to.
pub(crate) struct Scans {
    pub conditions: Vec<Vec<Expr>>,
    pub estimate: Estimate,
}

impl Planner<'_> {
    /// Several scans that together find the rows that meet the conditions, if they beat one.
    pub(crate) fn several_scans(
        &mut self,
        table: &StoredTable,
        conditions: &[Expr],
        need: &Need,
    ) -> Result<Option<Scans>> {
        let is_choice = |it: &Expr| matches!(it, Expr::Or(all) if all.len() <= MAX_ALTERNATIVES);
        if table.definition.indexes.len() < 2
            || !conditions.iter().any(is_choice)
            || conditions.iter().any(Expr::is_volatile)
        {
            return Ok(None);
        }
        let single = self.estimate_one_scan(table, conditions, need)?;
        let total = |it: &Estimate| need.total_cost(it.rows, it.startup, it.cost, it.has_order);
        for at in (0..conditions.len()).filter(|&at| is_choice(&conditions[at])) {
            let mut others = conditions.to_vec();
            let Some(groups) = self.by_index(table, others.remove(at), &others)? else { continue };
            let estimate =
                Estimate { rows: single.rows, startup: cost::SEEK, cost: 0.0, has_order: false };
            let (mut scans, mut earlier) = (Scans { conditions: Vec::new(), estimate }, Vec::new());
            for group in groups {
                let own = if let [only] = &group[..] {
                    only.conjuncts().to_vec()
                } else {
                    vec![Expr::Or(group.clone())]
                };
                scans.estimate.cost +=
                    self.estimate_one_scan(table, &[&own[..], &others].concat(), &Need::ROWS)?.cost;
                // The order stays, as a security barrier's conditions must come before the others.
                scans.conditions.push([&others[..at], &own, &others[at..], &earlier].concat());
                let is_met = Expr::Coalesce(vec![Expr::Or(group), Expr::boolean(false)]);
                earlier.push(Expr::Not(is_met.into()));
            }
            if total(&scans.estimate) < total(&single) {
                return Ok(Some(scans));
            }
        }
        Ok(None)
    }

    /// The alternatives, grouped by the index that each narrows, if there are several such groups.
    fn by_index(
        &mut self,
        table: &StoredTable,
        choice: Expr,
        others: &[Expr],
    ) -> Result<Option<Vec<Vec<Expr>>>> {
        let (mut unvisited, mut groups) = (vec![choice], Vec::<(Oid, Vec<Expr>)>::new());
        while let Some(alternative) = unvisited.pop() {
            if let Expr::Or(all) = alternative {
                unvisited.extend(all.into_iter().rev());
                continue;
            }
            let own = alternative.conjuncts();
            let Some(index) = self.index_narrowed(table, &[own, others].concat(), own.len())?
            else {
                return Ok(None);
            };
            match groups.iter_mut().find(|group| group.0 == index) {
                Some((_, group)) => group.push(alternative),
                None => groups.push((index, vec![alternative])),
            }
        }
        Ok((groups.len() > 1).then(|| groups.into_iter().map(|(_, group)| group).collect()))
    }
}
