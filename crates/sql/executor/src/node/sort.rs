//! ORDER BY.

use crate::execution::Scope;
use crate::parallel::{self, Sink};
use crate::rows::{pack, unpack};
use crate::sorter::{Sorted, Sorter};
use crate::{Batch, Host, Pooled};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_planner::{Sort, SortKey};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SortOrder, Type, key};

/// Sorts the input, of which only the first `wanted` rows will be read.
pub fn sort(plan: &Sort, wanted: u64, scope: &Scope, host: &mut dyn Host) -> Result<Box<Sorted>> {
    let budget_bytes = host.work_bytes();
    let start = || Sorting {
        plan,
        sorter: Sorter::for_first(wanted as usize, budget_bytes),
        morsel: None,
        too_late: OwnedDatum::Null,
    };
    let (own, others) = parallel::fold(&plan.input, &start, scope, host)?;
    Ok(Box::new(own.sorter.finish_with(others.into_iter().map(|it| it.sorter).collect())?))
}

struct Sorting<'p> {
    plan: &'p Sort,
    sorter: Sorter,
    /// It ends each key, so that equal rows keep their order whoever has sorted them.
    morsel: Option<i64>,
    /// Unless NULL, a value of the first key that has proved too late for the wanted rows.
    too_late: OwnedDatum,
}

impl Sink for Sorting<'_> {
    fn start_morsel(&mut self, number: usize) {
        self.morsel = Some(number as i64);
    }

    fn take<'b>(&mut self, batch: Batch<'b>, _: &Scope<'b>, host: &mut dyn Host) -> Result<()> {
        let (mut key, mut payload) = (Pooled::<Vec<u8>>::default(), Pooled::<Vec<u8>>::default());
        let (key, payload, engine) = (&mut *key, &mut *payload, host.storage().engine());
        let first = self.plan.keys.first();
        for row in 0..batch.rows {
            if first.is_some_and(|it| {
                follows(it, batch.value(row, it.column), self.too_late.as_datum())
            }) {
                continue;
            }
            key.clear();
            for part in &self.plan.keys {
                key::encode(part.ty, batch.value(row, part.column), part.order, key);
            }
            if let Some(morsel) = self.morsel {
                key::encode(Type::Int8, Datum::Int(morsel), SortOrder::ASCENDING, key);
            }
            if self.sorter.wants(key) {
                payload.clear();
                pack((0..self.plan.width).map(|column| batch.value(row, column)), payload);
                self.sorter.push(engine, key, payload)?;
            } else if let Some(value) = first.map(|it| batch.value(row, it.column))
                && !value.is_null()
                && value != self.too_late.as_datum()
            {
                self.too_late = value.into();
            }
        }
        Ok(())
    }

    fn settle(&mut self) {
        self.sorter.sort();
    }
}

/// False also if either is NULL.
#[inline(always)]
fn follows(key: &SortKey, value: Datum<'_>, other: Datum<'_>) -> bool {
    let (later, earlier) = if key.order.descending { (other, value) } else { (value, other) };
    !other.is_null() && !value.is_null() && key.ty.compare(later, earlier).is_gt()
}

/// The next records' payloads, which are packed rows of this width.
pub fn next_sorted<'a>(
    sorted: &mut Sorted,
    width: usize,
    wanted: usize,
    arena: &'a Bump,
) -> Result<Option<Batch<'a>>> {
    let mut rows = ArenaVec::with_capacity_in(wanted, arena);
    while rows.len() < wanted
        && let Some(record) = sorted.next_record()?
    {
        rows.push(&*arena.alloc_slice_copy(record.payload));
    }
    let batch = Batch::from_fn(arena, rows.len(), width, |row, _| unpack(&mut rows[row]))?;
    Ok((batch.rows > 0).then_some(batch))
}
