//! The columns that a stored table has without storing them.
//!
//! A statement that needs them works with a copy of the table that has them as its last columns,
//! so that planning treats them like any others.

use crate::{Column, Rows, Table};
use std::sync::Arc;
use unlatch_types::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SystemColumn {
    /// The row's id, which an update keeps.
    Ctid,
    /// A number for the row's version.
    Xmin,
    TableOid,
    /// Zero, since no reader sees a mark of whoever is changing or locking the row.
    Xmax,
    /// Zero, since statements have no numbers.
    Cmin,
    Cmax,
}

impl SystemColumn {
    pub const ALL: [Self; 6] =
        [Self::Ctid, Self::Xmin, Self::TableOid, Self::Xmax, Self::Cmin, Self::Cmax];

    pub fn name(self) -> &'static str {
        ["ctid", "xmin", "tableoid", "xmax", "cmin", "cmax"][self as usize]
    }

    pub fn column(self) -> Column {
        let (number, ty) = [
            (-1, Type::Tid),
            (-2, Type::Xid),
            (-6, Type::Oid),
            (-4, Type::Xid),
            (-3, Type::Cid),
            (-5, Type::Cid),
        ][self as usize];
        Column { number, not_null: true, ..Column::new(self.name(), ty) }
    }
}

impl Table {
    pub fn with_system_columns(self: &Arc<Self>) -> Arc<Self> {
        if !matches!(self.rows, Rows::Stored { .. } | Rows::Computed { kind: b'r' }) {
            return self.clone();
        }
        let mut table = Self::clone(self);
        table.columns.extend(SystemColumn::ALL.map(SystemColumn::column));
        Arc::new(table)
    }

    /// Without the system columns. The first of those, if it has them, is the row's id.
    pub fn own_columns(&self) -> &[Column] {
        match &self.columns[..] {
            [own @ .., id, _, _, _, _, _] if id.name == SystemColumn::Ctid.name() => own,
            all => all,
        }
    }

    /// The columns that a foreign key could refer to, which FOR KEY SHARE protects.
    pub fn key_columns(&self) -> Vec<usize> {
        let unique = self.indexes.iter().filter(|index| index.is_unique() && index.is_plain());
        let mut columns: Vec<_> = unique.flat_map(|it| &it.columns).map(|it| it.column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}
