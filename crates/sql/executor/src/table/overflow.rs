//! Values that are stored outside their row, so that they may be large, and are not rewritten
//! when another column changes.
//!
//! A value is a chain of rows in the table's overflow tree. Each holds the 6-byte id of the next
//! (zero in the last) and then up to [`CHUNK_BYTES`] of the value. The table's row holds the id
//! of the first, and then the value's length as a little-endian `u32`. Chunks never change, and
//! are removed by the transaction that removes the reference, so a snapshot that sees a row sees
//! its values.

use crate::{Host, Pooled};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_engine::{Cursor, RowId, Snapshot};
use unlatch_planner::StoredTable;
use unlatch_types::{Bump, Datum, Result, SqlError};

/// A longer row has its largest values moved out.
pub const INLINE_ROW_BYTES: usize = 2000;
/// Two chunks fill a page.
const CHUNK_BYTES: usize = 3960;
const ID_BYTES: usize = 6;
/// Moving a shorter value would save little.
const LEAST_MOVED_BYTES: usize = 24;

/// Moves values out, the largest first, until the row is short or none is worth moving.
pub fn shorten<'a>(
    table: &StoredTable,
    values: &mut [Datum<'a>],
    arena: &'a Bump,
    host: &mut dyn Host,
    is_frozen: bool,
) -> Result<()> {
    let inline_bytes =
        |value: &Datum| if let Datum::Bytes(bytes) = value { bytes.len() } else { 0 };
    while table.layout.encoded_bytes(values) > INLINE_ROW_BYTES
        && let Some(largest) = values.iter_mut().max_by_key(|value| inline_bytes(value))
        && inline_bytes(largest) >= LEAST_MOVED_BYTES
    {
        let value = largest.as_bytes();
        let (mut next, mut chunk) = ([0; ID_BYTES], Pooled::<Vec<u8>>::default());
        for part in value.chunks(CHUNK_BYTES).rev() {
            host.check_interrupts()?;
            chunk.clear();
            chunk.extend_from_slice(&next);
            chunk.extend_from_slice(part);
            next = super::writer::append(table.overflow, &chunk, is_frozen, host)?.to_key();
        }
        let reference = [&next[..], &(value.len() as u32).to_le_bytes()].concat();
        *largest = Datum::OutOfLine(arena.alloc_slice_copy(&reference));
    }
    Ok(())
}

/// The value itself, read in if it is out of line.
#[inline(always)]
pub fn resolve<'a>(
    table: &StoredTable,
    value: Datum<'a>,
    snapshot: &Snapshot,
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Datum<'a>> {
    let Datum::OutOfLine(reference) = value else { return Ok(value) };
    read_in(table, reference, snapshot, arena, host)
}

#[inline(never)]
fn read_in<'a>(
    table: &StoredTable,
    reference: &[u8],
    snapshot: &Snapshot,
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Datum<'a>> {
    let mut bytes = ArenaVec::with_capacity_in(parse(table, reference)?.1, arena);
    visit_chunks(table, reference, snapshot, host, &mut |_, part, _| {
        bytes.extend_from_slice_copy(part);
        Ok(())
    })?;
    Ok(Datum::Bytes(bytes.into_bump_slice()))
}

/// Removes those of a row's values in these columns that are out of line.
#[inline]
pub fn remove(
    table: &StoredTable,
    row: &[u8],
    columns: impl IntoIterator<Item = usize>,
    snapshot: &Snapshot,
    host: &mut dyn Host,
) -> Result<()> {
    for column in columns {
        // A dropped column has no definition, but may still have a value.
        if table.definition.columns.get(column).is_none_or(|it| it.ty.is_variable_length())
            && let Datum::OutOfLine(reference) = table.layout.decode(row, column)?
        {
            visit_chunks(table, reference, snapshot, host, &mut |id, _, host| {
                Ok(host.storage().remove(table.overflow, &id.to_key())?)
            })?;
        }
    }
    Ok(())
}

pub fn has_values_out_of_line(table: &StoredTable, row: &[u8]) -> bool {
    table.definition.columns.iter().enumerate().any(|(position, column)| {
        column.ty.is_variable_length()
            && matches!(table.layout.decode(row, position), Ok(Datum::OutOfLine(_)))
    })
}

type Visit<'a> = &'a mut dyn FnMut(RowId, &[u8], &mut dyn Host) -> Result<()>;

fn visit_chunks(
    table: &StoredTable,
    reference: &[u8],
    snapshot: &Snapshot,
    host: &mut dyn Host,
    visit: Visit,
) -> Result<()> {
    let (mut id, mut left) = parse(table, reference)?;
    let mut cursor = Pooled::<Cursor>::default();
    while left > 0 {
        host.check_interrupts()?;
        let chunk = host.storage().get(table.overflow, &id.to_key(), snapshot, &mut cursor)?;
        let (next, part) = chunk
            .and_then(|chunk| chunk.value.split_at_checked(ID_BYTES))
            .filter(|(_, part)| part.len() == left.min(CHUNK_BYTES))
            .ok_or_else(|| damaged(table))?;
        visit(id, part, host)?;
        (id, left) = (RowId::from_key(next), left - part.len());
    }
    Ok(())
}

/// The first chunk's id, and the value's length.
fn parse(table: &StoredTable, reference: &[u8]) -> Result<(RowId, usize)> {
    match reference.split_last_chunk() {
        Some((id, length)) if id.len() == ID_BYTES => {
            Ok((RowId::from_key(id), u32::from_le_bytes(*length) as usize))
        }
        _ => Err(damaged(table)),
    }
}

fn damaged(table: &StoredTable) -> SqlError {
    SqlError::corrupted(format!("a large value in table \"{}\" is damaged", table.definition.name))
}
