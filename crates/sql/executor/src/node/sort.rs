//! ORDER BY.

use super::drain_all;
use crate::execution::Scope;
use crate::sorter::{Sorted, Sorter};
use crate::{Batch, Host};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_planner::Sort;
use unlatch_types::{Bump, Result, RowLayout, key};

/// Sorts the input, of which only the first `wanted` rows will be read.
pub fn sort(plan: &Sort, wanted: u64, scope: &Scope, host: &mut dyn Host) -> Result<Box<Sorted>> {
    let mut sorter = Sorter::for_first(wanted as usize, host.work_bytes());
    let (mut key, mut payload) = (Vec::new(), Vec::new());
    drain_all(&plan.input, scope, host, |batch, _, host| {
        for row in 0..batch.rows {
            key.clear();
            for part in &plan.keys {
                key::encode(part.ty, batch.value(row, part.column), part.order, &mut key);
            }
            if sorter.wants(&key) {
                payload.clear();
                plan.layout.encode_with(|column| batch.value(row, column), &mut payload)?;
                sorter.push(host.storage().engine(), &key, &payload)?;
            }
        }
        Ok(())
    })?;
    Ok(Box::new(sorter.finish(host.storage().engine())?))
}

/// The next records' payloads, which are rows of this layout.
pub fn next_sorted<'a>(
    sorted: &mut Sorted,
    layout: &RowLayout,
    wanted: usize,
    arena: &'a Bump,
) -> Result<Option<Batch<'a>>> {
    let mut rows = ArenaVec::with_capacity_in(wanted, arena);
    while rows.len() < wanted
        && let Some(record) = sorted.next_record()?
    {
        rows.push(&*arena.alloc_slice_copy(record.payload));
    }
    (!rows.is_empty()).then(|| Batch::decode(layout, &rows, arena)).transpose()
}
