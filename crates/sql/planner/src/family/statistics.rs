//! Choosing the few members whose samples stand for a whole family.

use crate::Statistics;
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
}
