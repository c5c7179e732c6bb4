//! Estimates for a family: which members' samples stand for it, and how many members a scan reads.

use crate::selectivity::Estimator;
use crate::{Expr, Statistics};
use unlatch_catalog::{Catalog, Table};
use unlatch_types::Oid;

const SAMPLED_MEMBERS: usize = 8;

impl Statistics {
    /// Members at even steps through the family, and how many each stands for.
    pub fn representatives(root: &Table, catalog: &Catalog) -> (Vec<Oid>, f64) {
        let mut all = catalog.descendants(root.oid);
        all.push(root.oid);
        all.retain(|&oid| catalog.table(oid).is_some_and(|table| !table.is_partitioned()));
        let step = all.len().div_ceil(SAMPLED_MEMBERS).max(1);
        let chosen: Vec<_> = all.iter().copied().step_by(step).collect();
        let weight = all.len() as f64 / chosen.len().max(1) as f64;
        (chosen, weight)
    }

    /// About how many members are left by the conditions on the partition key.
    pub(crate) fn members_read(&self, root: &Table, conditions: &[Expr]) -> f64 {
        let Some(key) = &root.family.key else { return self.members };
        let is_key = |column: usize| {
            key.parts.iter().any(|part| root.position_of_number(part.column) == Some(column))
        };
        let on_key = conditions.iter().filter(|it| it.columns().into_iter().all(is_key));
        let mut estimator = Estimator { facts: &|column| self.column(column), has_guessed: false };
        (self.members * estimator.all(on_key)).max(1.0)
    }
}
