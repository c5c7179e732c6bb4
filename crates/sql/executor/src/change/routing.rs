//! Changes to a table's descendants: finding a new row's partition, and moving an updated row.

use super::firing::Deed;
use super::subject::Subject;
use super::{Run, row_of};
use crate::batch::{collect, single};
use crate::execution::Scope;
use crate::partition_key::{is_within, route};
use crate::table::{OldRow, generated};
use crate::{Batch, Host};
use unlatch_binder::Field;
use unlatch_engine::{RowId, RowLock};
use unlatch_planner::{Action, Assignments, Branch, Change, KeyExprs, Members, RowExprs};
use unlatch_types::{Datum, Oid, Result, SqlError, SqlState};

fn evaluate<'a>(
    exprs: &'a RowExprs,
    row: &[Datum<'a>],
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<&'a [Datum<'a>]> {
    let RowExprs { columns, values } = exprs;
    let input = Batch::from_fn(scope.arena, 1, columns.len(), |_, at| Ok(row[columns[at]]))?;
    Ok(row_of(scope.project(values, input, host)?, 0, values.len(), scope))
}

/// Whether a row is outside the bounds of the partition.
pub(super) fn leaves(
    change: &Change,
    row: &[Datum],
    scope: &Scope,
    host: &mut dyn Host,
) -> Result<bool> {
    for fence in change.table.fences() {
        let key = evaluate(&fence.key.values, row, scope, host)?;
        if !is_within(fence, key, host)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The plan for the table that a new row of the root belongs in, and the row in that one's columns.
pub fn place<'p: 'a, 'a>(
    root: &'p Change,
    members: &'p Members<Change>,
    row: &'a [Datum<'a>],
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<(&'p Change, &'a [Datum<'a>])> {
    let mut branch = &members.root;
    while let Some(key) = &branch.key {
        let values = evaluate(&key.values, row, scope, host)?;
        let member =
            route(branch, key, values, host)?.map(|slot| members.enter(branch, slot, host));
        let Some(member) = member.transpose()?.flatten() else {
            return Err(no_partition(branch, key, values, host));
        };
        if let Some(inner) = &member.branch {
            branch = inner;
            continue;
        }
        let change = member.change(root, host)?;
        if member.has_same_columns {
            return Ok((change, row));
        }
        let own = scope.arena.alloc_slice_fill_copy(member.table.columns.len(), Datum::Null);
        member.columns.iter().zip(row).for_each(|(&at, &value)| own[at] = value);

        return Ok((change, own));
    }
    Ok((root, row))
}

#[cold]
fn no_partition(branch: &Branch, key: &KeyExprs, values: &[Datum], host: &dyn Host) -> SqlError {
    let table = &branch.table;
    let names = key.definition.parts.iter().map(|part| {
        match (&part.expression, table.position_of_number(part.column)) {
            (Some(sql), _) => sql.text.trim_start_matches("SELECT ").to_owned(),
            (None, at) => unlatch_binder::quote_identifier(&table.columns[at.unwrap_or(0)].name),
        }
    });
    let names = names.collect::<Vec<_>>().join(", ");
    let numbers: Vec<_> = table.columns.iter().map(|column| column.number).collect();
    let texts: Vec<_> =
        key.types.iter().zip(values).map(|(ty, &it)| ty.to_text(it, host)).collect();
    let message = format!("no partition of relation \"{}\" found for row", table.name);
    let detail =
        format!("Partition key of the failing row contains ({names}) = ({}).", texts.join(", "));
    SqlError::new(SqlState::CHECK_VIOLATION, message)
        .with_any_detail(host.may_see(table.oid, &numbers).then_some(detail))
        .with_table(&*table.schema_name, &table.name)
}

impl<'p> Run<'p, '_> {
    fn turn_to(&mut self, change: &'p Change) {
        self.change = change;
        self.writer.turn_to(&change.table);
    }

    /// Turns to the table that a new row belongs in, and gives the row in that one's columns.
    #[inline]
    pub(super) fn turn_to_place_of<'a>(
        &mut self,
        row: &'a [Datum<'a>],
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [Datum<'a>]>
    where
        'p: 'a,
    {
        let Some(members) = &self.root.members else { return Ok(row) };
        let (change, row) = place(self.root, members, row, scope, host)?;
        self.turn_to(change);
        Ok(row)
    }

    /// Turns to the table that a row of the join was found in. Its OID follows the row's id.
    pub(super) fn turn_to_table_of(&mut self, joined: &[Datum], host: &mut dyn Host) -> Result<()> {
        let root = self.root;
        let Some(members) = root.members.as_ref().filter(|it| it.table.reaches_descendants())
        else {
            return Ok(());
        };
        let oid = Oid(joined[1].as_int() as u32);
        if oid != self.change.table.definition.oid {
            self.turn_to(members.find(oid, host)?.change(root, host)?);
        }
        Ok(())
    }

    /// As [`try_modify`](Self::try_modify), for values that may take the row out of its partition.
    #[inline(never)]
    pub(super) fn try_update_or_move(
        &mut self,
        old: OldRow,
        joined: &[Datum],
        (assignments, values): (&Assignments, &[Datum]),
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let row = self.whole_row(old, (&assignments.columns, values), scope, host)?;
        if let Some(is_moved) = self.try_move_if_astray((old, row), joined, scope, host)? {
            return Ok(is_moved);
        }

        Ok(self.writer.update(old, assignments, values, scope, host)?
            && self.report(Some(old), Some(old.at.id), joined, scope, host).map(|()| true)?)
    }

    /// The old row with new values in some columns.
    pub(super) fn whole_row<'a>(
        &self,
        old: OldRow<'a>,
        (columns, values): (&[usize], &[Datum<'a>]),
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [Datum<'a>]> {
        let table = &self.change.table;
        collect(scope.arena, table.layout.column_count(), |column| {
            match columns.binary_search(&column) {
                Ok(at) => Ok(values[at]),
                Err(_) => old.value(table, column, scope.arena, host),
            }
        })
    }

    /// `None` if the new row stays in its table.
    pub(super) fn try_move_if_astray(
        &mut self,
        (old, row): (OldRow, &[Datum]),
        joined: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Option<bool>> {
        match &self.root.members {
            Some(members) if leaves(self.change, row, scope, host)? => {
                let row = generated::complete(&self.change.table, row, scope, host)?;
                self.try_move(members, (old, row), joined, scope, host).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Deletes a row, and inserts its new version wherever that belongs.
    fn try_move(
        &mut self,
        members: &Members<Change>,
        (old, row): (OldRow, &[Datum]),
        joined: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let (source, root) = (self.change, self.root);
        if let Action::Insert(..) = root.action {
            let message = "invalid ON UPDATE specification";
            let detail =
                "The result tuple would appear in a different partition than the original tuple.";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_detail(detail));
        }
        let (triggers, deed) = (self.triggers(), Deed { is_move: true, ..Deed::DELETE });
        if let Some(triggers) = triggers.filter(|it| it.has_before(deed.operation)) {
            if !self.try_hold(old, RowLock::Update, host)? {
                return Ok(false);
            }
            if triggers.before(deed, Some(old), None, scope, host)?.is_none() {
                return Ok(true);
            }
        }
        if !self.writer.move_out(old, (row, members.table.oid), scope, host)? {
            return Ok(false);
        }
        if let Some(triggers) = triggers {
            triggers.after(deed, (Some(old), None), &mut self.writer, scope, host)?;
        }
        let columns = &members.find(source.table.definition.oid, host)?.columns;
        let row = scope
            .arena
            .alloc_slice_fill_with(root.table.layout.column_count(), |at| row[columns[at]]);
        let row = self.turn_to_place_of(row, scope, host)?;
        self.writer.is_moving = true;
        let id = self.write_new(row, scope, host)?;
        self.writer.is_moving = false;
        id.map_or(Ok(()), |id| self.report_move(source, old, id, joined, scope, host))
            .map(|()| true)
    }

    /// As [`report`](Self::report), for an old row that was in another table.
    fn report_move(
        &mut self,
        source: &Change,
        old: OldRow,
        id: RowId,
        joined: &[Datum],
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        self.accept(Some(old), Some(id), scope, host)?;

        let (Some(theirs), Some(own)) = (&source.returning, &self.change.returning) else {
            return Ok(());
        };
        let (snapshot, arena) = (host.storage().renew(old.snapshot), scope.arena);
        let before = Subject { table: &source.table, old: Some(old), new: None, joined };
        let new = Some((id, self.writer.written(), &snapshot));
        let after = Subject { table: &self.change.table, new, ..before };
        let columns = collect(arena, own.values.fields.len(), |at| {
            let value = match theirs.values.fields[at] {
                field @ Field::Old(_) => before.field(field, arena, host)?,
                _ => after.field(own.values.fields[at], arena, host)?,
            };
            Ok(single(value, arena))
        })?;
        (self.emit)(scope.project(&own.values.values, Batch { columns, rows: 1 }, host)?, host)
    }
}
