//! CHECK constraints, and the events that foreign keys and deferrable keys act on later.

use super::index::{ROW_ID_BYTES, Row};
use super::{OldRow, exclusion, fetch_latest, violation};
use crate::batch::{collect, single};
use crate::events::{Event, queue};
use crate::execution::{Inputs, Scope};
use crate::{Batch, Host, Pooled};
use unlatch_catalog::{Index, IndexKind};
use unlatch_engine::{Cursor, Newest, Occupant, RowId};
use unlatch_planner::{RowExprs, Rules, StoredTable};
use unlatch_types::{Bump, Datum, OwnedDatum, Result};

impl<'a> Row<'a> {
    fn input(&self, exprs: &RowExprs, host: &mut dyn Host) -> Result<Batch<'a>> {
        let column = |at: usize| Ok(single(self.value(exprs.columns[at], host)?, self.arena));
        Ok(Batch { columns: collect(self.arena, exprs.columns.len(), column)?, rows: 1 })
    }

    pub fn evaluate(&self, exprs: &RowExprs, host: &mut dyn Host) -> Result<&'a [Datum<'a>]> {
        let scope = Scope { inputs: &Inputs::default(), outer: &[], arena: self.arena };
        let values = scope.project(&exprs.values, self.input(exprs, host)?, host)?;
        collect(self.arena, exprs.values.len(), |at| Ok(values.value(0, at).copy_to(self.arena)))
    }

    pub fn meets(&self, conditions: &RowExprs, host: &mut dyn Host) -> Result<bool> {
        let scope = Scope { inputs: &Inputs::default(), outer: &[], arena: self.arena };
        Ok(!scope.matching(&conditions.values, self.input(conditions, host)?, host)?.is_empty())
    }

    pub fn owned(&self, columns: &[usize], host: &mut dyn Host) -> Result<Box<[OwnedDatum]>> {
        columns.iter().map(|&column| Ok(self.value(column, host)?.into())).collect()
    }

    pub fn of(
        table: &'a StoredTable,
        OldRow { at, bytes, snapshot }: OldRow<'a>,
        arena: &'a Bump,
    ) -> Self {
        Self { table, id: at.id, bytes, snapshot, arena }
    }
}

#[inline(never)]
pub fn check_policies<'a>(
    rules: &'a Rules,
    (row, is_update): (Row<'a>, bool),
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<()> {
    for policy in rules.policies.iter().filter(|it| it.is_update == is_update) {
        if scope
            .matching(&policy.conditions.values, row.input(&policy.conditions, host)?, host)?
            .is_empty()
        {
            return Err(unlatch_types::SqlError::denied(&policy.message));
        }
    }
    Ok(())
}

pub fn check(rules: &Rules, row: Row, host: &mut dyn Host) -> Result<()> {
    for &column in &rules.required {
        if row.value(column, host)?.is_null() {
            return Err(violation::null_value(row, column, host)?);
        }
    }
    for (name, condition) in &rules.checks {
        if row.evaluate(condition, host)?[0] == Datum::Bool(false) {
            return Err(violation::failed_check(row, name, host)?);
        }
    }
    row.check_bounds(host)
}

/// Queues the events for a row that has been inserted, updated or deleted.
pub fn announce(
    rules: &Rules,
    old: Option<Row>,
    new: Option<Row>,
    host: &mut dyn Host,
) -> Result<()> {
    for watch in &rules.watches {
        let (constraint, columns) = (watch.constraint, &watch.columns);
        if let (Some(old), Some(new)) = (old, new) {
            let mut is_same = true;
            for &column in columns {
                is_same &= old.value(column, host)?.is_identical(new.value(column, host)?);
            }
            if is_same {
                continue;
            }
        }
        match (watch.is_parent, old, new) {
            (false, _, Some(new)) => queue(Event::Refers { constraint, row: new.id }, host)?,
            (true, Some(row), _) => {
                let (parent, old) = (watch.parent, row.owned(columns, host)?);
                let new = new.map(|new| new.owned(columns, host)).transpose()?.unwrap_or_default();
                if !old.contains(&OwnedDatum::Null) {
                    queue(Event::Released { constraint, parent, old, new }, host)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// These columns of a row as it is now, unless it has been deleted.
pub fn current_values(
    table: &StoredTable,
    id: RowId,
    columns: &[usize],
    host: &mut dyn Host,
) -> Result<Option<Box<[OwnedDatum]>>> {
    let arena = Pooled::<Bump>::default();
    let row = fetch_latest(table, id, &arena, host)?;
    row.map(|row| Row::of(table, row, &arena).owned(columns, host)).transpose()
}

/// Fails if an entry of this transaction's is still there, and so is another with its values.
pub fn recheck_unique(
    table: &StoredTable,
    index: &Index,
    key: &[u8],
    host: &mut dyn Host,
) -> Result<()> {
    if index.kind == IndexKind::Exclusion {
        return exclusion::recheck(table, index, key, host);
    }
    let (snapshot, mut cursor) = (host.storage().snapshot(), Pooled::<Cursor>::default());
    if !matches!(host.storage().newest(index.tree, key, &snapshot, &mut cursor)?, Newest::Own(_)) {
        return Ok(());
    }
    loop {
        match host.storage().occupant(
            index.tree,
            &key[..key.len() - ROW_ID_BYTES],
            key,
            &snapshot,
        )? {
            Occupant::Blocked(blocker) => host.wait_for(blocker)?,
            Occupant::Nobody => break,
            Occupant::Live(_) => {
                let arena = Bump::new();
                let Some(row) = fetch_latest(table, RowId::from_key(key), &arena, host)? else {
                    break;
                };
                return Err(violation::duplicate_key(Row::of(table, row, &arena), index, host)?);
            }
        }
    }
    host.storage().leave_row_queue();
    Ok(())
}
