//! The objects themselves. Each is immutable: a change makes a new one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use unlatch_engine::TreeId;
use unlatch_types::{Oid, SortOrder, Type, Typmod};

#[derive(Debug, Clone)]
pub struct Table {
    /// Also the table's id in the lock manager.
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub columns: Vec<Column>,
    pub rows: Rows,
    /// In the order of their OIDs.
    pub indexes: Vec<Arc<Index>>,
    pub version: TableVersion,
}

/// Where a table's rows are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rows {
    /// `overflow` holds the values that are too large to stay in their row.
    Stored { tree: TreeId, overflow: TreeId },
    /// Computed by a system view, which the table's OID names. `kind` is its `relkind`.
    Computed { kind: u8 },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
    pub not_null: bool,
    /// As SQL text, so that the disk format does not depend on the binder's types.
    pub default: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Index {
    pub oid: Oid,
    /// The index is in this table's schema, and is locked by locking the table.
    pub table: Oid,
    /// Also the name of its constraint.
    pub name: String,
    pub kind: IndexKind,
    pub columns: Vec<IndexColumn>,
    pub tree: TreeId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexKind {
    Plain,
    Unique,
    UniqueConstraint,
    PrimaryKey,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexColumn {
    /// A position in [`Table::columns`].
    pub column: usize,
    pub order: SortOrder,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Role {
    pub oid: Oid,
    pub name: String,
    /// `SCRAM-SHA-256$iterations:salt$stored key:server key`.
    pub verifier: String,
}

/// Names one state of one table and its indexes. No two states share a version, committed or not,
/// so a plan that was made inside a transaction never passes for another's. It is not stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableVersion(u64);

impl TableVersion {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // Relaxed: only uniqueness matters.
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Table {
    /// A table without indexes.
    pub fn new(oid: Oid, schema: Oid, name: String, columns: Vec<Column>, rows: Rows) -> Self {
        let version = TableVersion::fresh();
        Self { oid, schema, name, columns, rows, indexes: Vec::new(), version }
    }

    pub fn column_position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub fn primary_key(&self) -> Option<&Index> {
        self.indexes.iter().map(|index| &**index).find(|index| index.kind == IndexKind::PrimaryKey)
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl Column {
    /// A column that may be null and has no default.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.to_owned(), ty, typmod: Typmod::NONE, not_null: false, default: None }
    }
}

impl Index {
    pub fn is_unique(&self) -> bool {
        self.kind != IndexKind::Plain
    }
}

impl IndexKind {
    pub fn is_constraint(self) -> bool {
        matches!(self, Self::UniqueConstraint | Self::PrimaryKey)
    }
}
