//! Giving a materialized view its rows.

use super::index::Row;
use super::{Writer, fetch};
use crate::execution::{Inputs, Scope};
use crate::node::Pace;
use crate::sorter::Sorter;
use crate::{Batch, Host, Pooled};
use unlatch_engine::{Cursor, Direction, RowId, Snapshot};
use unlatch_planner::StoredTable;
use unlatch_types::{Bump, Datum, Result, RowLayout, SqlError, SqlState};

fn values_of<'a>(rows: Batch<'a>, row: usize) -> Vec<Datum<'a>> {
    (0..rows.width()).map(|column| rows.value(row, column)).collect()
}

/// Adds rows that every snapshot sees, to trees that this statement has created.
pub fn load_rows(table: &StoredTable, rows: Batch<'_>, host: &mut dyn Host) -> Result<()> {
    let (mut writer, arena) =
        (Writer::new(table, host.storage().snapshot()), Pooled::<Bump>::default());
    let scope = Scope { inputs: &Inputs::default(), outer: &[], arena: &arena };
    writer.freeze();
    (0..rows.rows())
        .try_for_each(|row| writer.insert(&values_of(rows, row), &scope, host).map(drop))
}

/// Changes only the rows that differ. It sorts the new rows together with the old by their bytes,
/// so it needs no equality for their types, and takes `1.0` to differ from `1.00`.
pub struct Refresh<'a> {
    table: &'a StoredTable,
    layout: RowLayout,
    /// An old row has its id as the payload.
    rows: Sorter,
    bytes: Vec<u8>,
}

impl<'a> Refresh<'a> {
    pub fn new(table: &'a StoredTable, host: &dyn Host) -> Self {
        let layout = RowLayout::new(table.definition.columns.iter().map(|column| column.ty));
        Self { table, layout, rows: Sorter::new(host.work_bytes()), bytes: Vec::new() }
    }

    /// Takes some of the rows that the table is to have.
    pub fn push(&mut self, rows: Batch<'_>, host: &mut dyn Host) -> Result<()> {
        (0..rows.rows()).try_for_each(|row| self.sort(&values_of(rows, row), &[], host))
    }

    fn sort(&mut self, values: &[Datum], id: &[u8], host: &mut dyn Host) -> Result<()> {
        self.bytes.clear();
        self.layout.encode(values, &mut self.bytes)?;
        Ok(self.rows.push(host.storage().engine(), &self.bytes, id)?)
    }

    fn sort_old_rows(&mut self, snapshot: &Snapshot, host: &mut dyn Host) -> Result<()> {
        let (table, mut cursor, mut pace) = (self.table, Cursor::default(), Pace::start());
        cursor.seek(table.tree, &[], None, Direction::Forward);
        while host.storage().fetch(&mut cursor, snapshot, pace.rows)? {
            for entry in cursor.entries() {
                let id = RowId::from_key(entry.key);
                let row = Row { table, id, bytes: entry.value, snapshot, arena: &pace.arena };
                let values = (0..self.layout.column_count()).map(|at| row.value(at, host));
                self.sort(&values.collect::<Result<Vec<_>>>()?, entry.key, host)?;
            }
            pace.end_batch(host)?;
        }
        Ok(())
    }

    /// The caller's lock must keep writers out. Rows are deleted first, to free their keys.
    pub fn apply(mut self, host: &mut dyn Host) -> Result<()> {
        let snapshot = host.storage().snapshot();
        self.sort_old_rows(&snapshot, host)?;
        let Self { table, layout, rows, .. } = self;
        let (mut all, mut added) = (rows.finish()?, Sorter::new(host.work_bytes()));
        let (mut writer, mut arena, inputs) =
            (Writer::new(table, snapshot), Bump::new(), Inputs::default());
        let mut group = Group::default();
        loop {
            let record = all.next_record()?;
            if record.as_ref().is_none_or(|record| record.key != group.bytes) {
                group.check_distinct(table, &layout)?;
                for _ in group.old.len()..group.new {
                    added.push(host.storage().engine(), &group.bytes, &[])?;
                }
                for id in group.old.drain(..).skip(std::mem::take(&mut group.new)) {
                    if let Some(old) = fetch(table, id, &snapshot, &arena, host)? {
                        writer.delete(
                            old,
                            &Scope { inputs: &inputs, outer: &[], arena: &arena },
                            host,
                        )?;
                    }
                }
                arena.reset();
                host.check_interrupts()?;
            }
            let Some(record) = record else { break };
            record.key.clone_into(&mut group.bytes);
            match record.payload {
                [] => group.new += 1,
                id => group.old.push(RowId::from_key(id)),
            }
        }
        let mut added = added.finish()?;
        while let Some(record) = added.next_record()? {
            let scope = Scope { inputs: &inputs, outer: &[], arena: &arena };
            writer.insert(&decode(&layout, record.key)?, &scope, host)?;
            arena.reset();
            host.check_interrupts()?;
        }
        Ok(())
    }
}

fn decode<'a>(layout: &RowLayout, bytes: &'a [u8]) -> Result<Vec<Datum<'a>>> {
    let mut values = vec![Datum::Null; layout.column_count()];
    layout.decode_row(bytes, &mut values).map(|()| values)
}

/// Identical rows.
#[derive(Default)]
struct Group {
    bytes: Vec<u8>,
    old: Vec<RowId>,
    new: usize,
}

impl Group {
    fn check_distinct(&self, table: &StoredTable, layout: &RowLayout) -> Result<()> {
        if self.new < 2 || decode(layout, &self.bytes)?.iter().any(|value| value.is_null()) {
            return Ok(());
        }
        let message = format!(
            "new data for materialized view \"{}\" contains duplicate rows without any null columns",
            table.definition.name
        );
        Err(SqlError::new(SqlState::CARDINALITY_VIOLATION, message))
    }
}
