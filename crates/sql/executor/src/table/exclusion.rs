//! Exclusion constraints.
//!
//! A writer puts its entry first, and then compares its row with those of the entries around it,
//! whoever wrote them. So of two that conflict, at least one finds the other, and waits for it.
//!
//! Keys start with the columns that must be equal, and only entries that share those are read. If
//! what remains is one range that must not overlap, the checked entries are disjoint and in order,
//! so the nearest one on each side ends the search.

use super::index::Row;
use super::{fetch_latest, violation};
use crate::batch::{collect, single};
use crate::events::{Event, queue};
use crate::execution::{Inputs, Scope};
use crate::node::Pace;
use crate::{Batch, Host, Pooled};
use unlatch_catalog::{Index, Timing};
use unlatch_engine::{Blocker, Cursor, Direction, Newest, RowId};
use unlatch_planner::{Expr, StoredTable};
use unlatch_types::{Bump, Datum, Result, SqlError, Type, key};

/// Most searches end at the first.
const KEYS_AT_ONCE: usize = 8;

pub enum Conflict {
    With(RowId),
    /// With what an open transaction has written or deleted.
    Possible(Blocker),
}

struct Search<'a> {
    row: Row<'a>,
    index: &'a Index,
    test: &'a Expr,
    values: Vec<(Type, Datum<'a>)>,
    ends_at_neighbour: bool,
}

/// Checks a row whose entry has just been put, now or when the constraint is due.
#[cold]
pub fn enforce(row: Row, index: &Index, key: &[u8], host: &mut dyn Host) -> Result<()> {
    if index.timing == Timing::NotDeferrable {
        return check(row, index, key, false, host);
    }
    queue(Event::Duplicated { table: index.table, index: index.oid, key }, host)?;
    Ok(())
}

/// Checks the row of an entry, if it still has that entry.
pub fn recheck(table: &StoredTable, index: &Index, key: &[u8], host: &mut dyn Host) -> Result<()> {
    let arena = Pooled::<Bump>::default();
    let Some(row) = fetch_latest(table, RowId::from_key(key), &arena, host)? else { return Ok(()) };
    let row = Row::of(table, row, &arena);
    if row.has_entry(index, key, host)? { check(row, index, key, false, host) } else { Ok(()) }
}

/// Checks every row, once a new index has all its entries.
pub fn check_all(table: &StoredTable, index: &Index, host: &mut dyn Host) -> Result<()> {
    let (snapshot, mut cursor, mut pace) =
        (&host.storage().snapshot(), Cursor::default(), Pace::start());
    let mut key = Vec::new();
    cursor.seek(table.tree, &[], None, Direction::Forward);
    while host.storage().fetch(&mut cursor, snapshot, pace.rows)? {
        for entry in cursor.entries() {
            let id = RowId::from_key(entry.key);
            let row = Row { table, id, bytes: entry.value, snapshot, arena: &pace.arena };
            row.index_key(index, &mut key, host)?;
            check(row, index, &key, true, host)?;
        }
        pace.end_batch(host)?;
    }
    Ok(())
}

fn check(row: Row, index: &Index, key: &[u8], is_build: bool, host: &mut dyn Host) -> Result<()> {
    while let Some(conflict) = find(row, index, key, host)? {
        match conflict {
            Conflict::Possible(blocker) => host.wait_for(blocker)?,
            Conflict::With(id) => {
                if let Some(other) = fetch_latest(row.table, id, row.arena, host)? {
                    let rows = [row, Row::of(row.table, other, row.arena)];
                    return Err(violation::excluded(rows, index, is_build, host)?);
                }
            }
        }
    }
    host.storage().leave_row_queue();
    Ok(())
}

/// `own` is the key of the row's entry.
pub fn find(row: Row, index: &Index, own: &[u8], host: &mut dyn Host) -> Result<Option<Conflict>> {
    let values = row.computed_keys(index, host)?.unwrap_or_default();
    if values.is_empty() || values.iter().any(|(_, value)| value.is_null()) {
        return Ok(None);
    }
    let mut computed = row.table.rules.iter().flat_map(|rules| &rules.indexes);
    let test = computed.find(|it| it.oid == index.oid).and_then(|it| it.conflict.as_ref());
    let test = test.ok_or_else(|| SqlError::internal("an exclusion constraint has no test"))?;
    let (mut shared, mut others) = (Vec::new(), Vec::new());
    for (place, &(ty, value)) in index.key_order().into_iter().zip(&values) {
        match &index.columns[place] {
            part if part.is_equated() => key::encode(ty, value, part.order, &mut shared),
            part => {
                others.push(part.operator.as_deref() == Some("&&") && ty.base().subtype().is_some())
            }
        }
    }
    let search = Search { row, index, test, values, ends_at_neighbour: others == [true] };
    let (mut cursor, mut above) = (Pooled::<Cursor>::default(), own[..shared.len()].to_vec());
    let above = key::advance_past_prefix(&mut above).then_some(&above[..]);
    cursor.seek(index.tree, own, above, Direction::Forward);
    if let Some(conflict) = search.along(&mut cursor, host)? {
        return Ok(Some(conflict));
    }
    cursor.seek(index.tree, &own[..shared.len()], Some(own), Direction::Backward);
    let conflict = search.along(&mut cursor, host)?;
    if conflict.is_none() {
        host.storage().follow_moved_deletions(index.tree, &own[..shared.len()], row.snapshot)?;
    }
    Ok(conflict)
}

impl Search<'_> {
    fn along(&self, cursor: &mut Cursor, host: &mut dyn Host) -> Result<Option<Conflict>> {
        let (mut single, mut arena) = (Pooled::<Cursor>::default(), Pooled::<Bump>::default());
        while !cursor.is_finished() {
            host.storage().fetch_unjudged(cursor, KEYS_AT_ONCE)?;
            for key in cursor.entries().map(|entry| entry.key) {
                let id = RowId::from_key(key);
                if id == self.row.id {
                    continue;
                }
                let (tree, snapshot) = (self.index.tree, self.row.snapshot);
                match host.storage().newest(tree, key, snapshot, &mut single)? {
                    Newest::Deleted { .. } => {}
                    Newest::Blocked(blocker) => {
                        if self.may_conflict(key, &arena, host)? {
                            return Ok(Some(Conflict::Possible(blocker)));
                        }
                    }
                    Newest::Committed(_) | Newest::Own(_) => {
                        match self.conflicts_now(key, &arena, host)? {
                            Some(true) => return Ok(Some(Conflict::With(id))),
                            Some(false) if self.ends_at_neighbour => return Ok(None),
                            _ => {}
                        }
                    }
                }
            }
            arena.reset();
            host.check_interrupts()?;
        }
        Ok(None)
    }

    /// `None` unless the latest committed or own version of the entry's row has that entry.
    fn conflicts_now(&self, key: &[u8], arena: &Bump, host: &mut dyn Host) -> Result<Option<bool>> {
        match fetch_latest(self.row.table, RowId::from_key(key), arena, host)? {
            Some(other) => self.conflicts(Row::of(self.row.table, other, arena), key, host),
            None => Ok(None),
        }
    }

    /// For an entry that another is putting or removing. In doubt, it may.
    fn may_conflict(&self, key: &[u8], arena: &Bump, host: &mut dyn Host) -> Result<bool> {
        if let Some(conflicts) = self.conflicts_now(key, arena, host)? {
            return Ok(conflicts);
        }
        let (id, mut cursor) = (RowId::from_key(key), Pooled::<Cursor>::default());
        cursor.seek_prefix(self.row.table.tree, &id.to_key(), Direction::Forward);
        host.storage().fetch_unjudged(&mut cursor, 1)?;
        let Some(written) = cursor.entries().next().filter(|it| !it.value.is_empty()) else {
            return Ok(true);
        };
        let other = Row { id, bytes: written.value, arena, ..self.row };
        // Its values out of line cannot be read yet.
        Ok(self.conflicts(other, key, host).ok().flatten().unwrap_or(true))
    }

    fn conflicts(&self, other: Row, key: &[u8], host: &mut dyn Host) -> Result<Option<bool>> {
        if !other.has_entry(self.index, key, host)? {
            return Ok(None);
        }
        let its = other.computed_keys(self.index, host)?.unwrap_or_default();
        let (both, arena) = ([&self.values[..], &its].concat(), other.arena);
        let columns = collect(arena, both.len(), |at| Ok(single(both[at].1, arena)))?;
        let scope = Scope { inputs: &Inputs::default(), outer: &[], arena };
        let matching =
            scope.matching(std::slice::from_ref(self.test), Batch { columns, rows: 1 }, host)?;
        Ok(Some(!matching.is_empty()))
    }
}
