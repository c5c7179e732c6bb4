//! Finds the row that has a unique key, with no cursor to keep.

use super::ranges::Keys;
use super::{OldRow, RowVersion};
use crate::execution::Scope;
use crate::{Host, Pooled, reusable};
use unlatch_engine::{Cursor, Glance};
use unlatch_planner::Scan;
use unlatch_types::Result;

#[derive(Default)]
struct Buffers {
    key: Vec<u8>,
    row: Cursor,
}

reusable!(Buffers, |buffers| buffers.key.scrub());

pub enum Lookup<'a> {
    Nothing,
    Row(&'a [u8], RowVersion),
    /// It takes a [`Reader`](super::Reader).
    Unsuited,
}

#[inline(always)]
pub fn look_up<'a>(scan: &'a Scan, scope: &Scope<'a>, host: &mut dyn Host) -> Result<Lookup<'a>> {
    let index = match &scan.index {
        Some(index) if index.finds_one_row && scan.guards.is_empty() => index,
        _ => return Ok(Lookup::Unsuited),
    };
    let buffers = &mut *Pooled::<Buffers>::default();
    if !(Keys { columns: &index.columns, scope, host })
        .append_equal(&index.equal, &mut buffers.key)?
    {
        return Ok(Lookup::Nothing);
    }
    let (snapshot, storage) = (scope.inputs.snapshot()?, host.storage());
    let id = match storage.glance(index.tree, &buffers.key, snapshot)? {
        Glance::Absent => return Ok(nothing(scan)),
        Glance::Unclear => return Ok(Lookup::Unsuited),
        Glance::Row(id) => id,
    };
    let (tree, used) = (scan.table.tree, scan.prefix_bytes.unwrap_or(usize::MAX));
    let row = storage.get_truncated(tree, &id.to_key(), used, snapshot, &mut buffers.row)?;
    let Some(row) = row else { return Ok(nothing(scan)) };
    scan.tally.own().count_lookup();
    let (bytes, at) =
        (&*scope.arena.alloc_slice_copy(row.value), RowVersion { id, version: row.version });
    if !scan.filter.values.is_empty() && !passes_filter(scan, bytes, at, scope, host)? {
        return Ok(Lookup::Nothing);
    }
    Ok(Lookup::Row(bytes, at))
}

#[inline(never)]
fn nothing(scan: &Scan) -> Lookup<'static> {
    scan.tally.own().count_scan();
    Lookup::Nothing
}

#[inline(never)]
fn passes_filter<'a>(
    scan: &'a Scan,
    bytes: &'a [u8],
    at: RowVersion,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<bool> {
    let row = OldRow { at, bytes, snapshot: scope.inputs.snapshot()? };
    let batch = row.decode(&scan.table, &scan.filter.columns, scope.arena, host)?;
    Ok(!scope.matching(&scan.filter.values, batch, host)?.is_empty())
}
