//! Index entries, and filling a new index.

use super::entries::sort_entries;
use super::{Differences, exclusion, stored_value, terms, violation};
use crate::{Host, Pooled};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_catalog::{Index, IndexKind};
use unlatch_engine::{Cursor, MAX_KEY_BYTES, RowId, Snapshot};
use unlatch_planner::StoredTable;
use unlatch_types::{Bump, Datum, Result, SqlError, Type, key};

pub const ROW_ID_BYTES: usize = 6;
const KEYS_AT_ONCE: usize = 512;

/// A stored row, with what it takes to read its values.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub table: &'a StoredTable,
    pub id: RowId,
    pub bytes: &'a [u8],
    /// One that sees the row's out-of-line values.
    pub snapshot: &'a Snapshot,
    pub arena: &'a Bump,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn value(&self, column: usize, host: &mut dyn Host) -> Result<Datum<'a>> {
        stored_value(self.table, self.bytes, column, self.snapshot, self.arena, host)
    }

    /// The keys of an index with expressions or a predicate, or none if it leaves this row out.
    #[inline(never)]
    pub fn computed_keys(
        &self,
        index: &Index,
        host: &mut dyn Host,
    ) -> Result<Option<Vec<(Type, Datum<'a>)>>> {
        let mut all = self.table.rules.iter().flat_map(|rules| &rules.indexes);
        let Some(computed) = all.find(|it| it.oid == index.oid) else { return Ok(None) };
        let values = if self.meets(&computed.predicate, host)? {
            self.evaluate(&computed.keys, host)?
        } else {
            &[]
        };
        Ok(Some(computed.types.iter().copied().zip(values.iter().copied()).collect()))
    }

    /// Sets `key` to that of the row's entry, or empties it if there is to be none. True if no
    /// other row may have the same values. For an inverted index it is a list: see [`terms::keys`].
    pub fn index_key(&self, index: &Index, key: &mut Vec<u8>, host: &mut dyn Host) -> Result<bool> {
        key.clear();
        let computed =
            if self.table.rules.is_some() { self.computed_keys(index, host)? } else { None };
        let mut is_unique = index.is_unique();
        for (place, part) in index.columns.iter().enumerate() {
            let (ty, value) = match &computed {
                None => {
                    (self.table.definition.columns[part.column].ty, self.value(part.column, host)?)
                }
                Some(keys) if keys.is_empty() => return Ok(false),
                Some(values) if index.is_inverted() => {
                    terms::list(index, values, self.id, key);
                    return Ok(false);
                }
                Some(keys) => keys[place],
            };
            key::encode(ty, value, part.order, key);
            is_unique &= !value.is_null() || index.nulls_are_equal;
        }
        key.extend_from_slice(&self.id.to_key());
        if key.len() > MAX_KEY_BYTES {
            return Err(violation::key_too_long(&self.table.definition, index, key.len()));
        }
        Ok(is_unique)
    }
}

/// Fills a new, empty index with the rows that a fresh snapshot sees, sorting in `budget_bytes`.
/// The caller's lock must keep writers out.
pub fn build_index(
    table: &StoredTable,
    index: &Index,
    budget_bytes: usize,
    host: &mut dyn Host,
) -> Result<()> {
    let snapshot = host.storage().snapshot();
    let mut entries = sort_entries(table, index, &snapshot, budget_bytes, host)?;
    let (mut previous, mut arena) = (Vec::new(), Pooled::<Bump>::default());
    loop {
        let mut keys = ArenaVec::with_capacity_in(KEYS_AT_ONCE, &arena);
        while keys.len() < KEYS_AT_ONCE
            && let Some((key, is_unique)) = entries.next_key()?
        {
            let values = &key[..key.len() - ROW_ID_BYTES];
            if is_unique {
                if values == previous {
                    let id = RowId::from_key(key);
                    return Err(duplicated(table, index, id, &snapshot, host)?);
                }
                values.clone_into(&mut previous);
            }
            keys.push(&*arena.alloc_slice_copy(key));
        }
        if keys.is_empty() {
            break;
        }
        host.storage().load_ascending(index.tree, keys.into_bump_slice())?;
        arena.reset();
        host.check_interrupts()?;
    }
    match index.kind {
        IndexKind::Exclusion => exclusion::check_all(table, index, host),
        _ => Ok(()),
    }
}

/// Fails unless the index holds exactly the entries that building it now would give.
pub fn verify_index(
    table: &StoredTable,
    index: &Index,
    budget_bytes: usize,
    host: &mut dyn Host,
) -> Result<()> {
    let mut differences = Differences::find(table, index, budget_bytes, host)?;
    differences.next_key()?.map_or(Ok(()), |key| {
        let (index, table, RowId(row)) =
            (&index.name, &table.definition.name, RowId::from_key(key));
        Err(SqlError::corrupted(format!(
            "index \"{index}\" and table \"{table}\" disagree about row {row}"
        )))
    })
}

pub(super) fn duplicated(
    table: &StoredTable,
    index: &Index,
    id: RowId,
    snapshot: &Snapshot,
    host: &mut dyn Host,
) -> Result<SqlError> {
    let mut cursor = Cursor::default();
    let entry = host.storage().get(table.tree, &id.to_key(), snapshot, &mut cursor)?;
    let bytes = entry.ok_or_else(|| SqlError::internal("a row vanished from a snapshot"))?.value;
    violation::duplicated_in_build(
        Row { table, id, bytes, snapshot, arena: &Bump::new() },
        index,
        host,
    )
}
