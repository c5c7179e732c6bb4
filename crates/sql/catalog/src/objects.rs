//! The objects themselves. Each is immutable: a change makes a new one.

use crate::{Constraint, Index, IndexKind, Rule, Sequence, StoredSql};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use unlatch_engine::{TreeId, TreeKind};
use unlatch_types::{Oid, OwnedDatum, RowLayout, Type, Typmod};

/// A relation that has columns: a table, a view or a sequence.
#[derive(Debug, Clone)]
pub struct Table {
    pub oid: Oid,
    pub schema: Oid,
    /// The catalog keeps it up to date.
    pub schema_name: Arc<str>,
    pub name: String,
    /// In the order of their numbers.
    pub columns: Vec<Column>,
    /// The number and type of each dropped column, for which the stored rows still have a place.
    pub dropped: Vec<(i16, Type)>,
    pub rows: Rows,
    pub persistence: Persistence,
    /// What `WITH (...)` said.
    pub options: Vec<(String, String)>,
    /// With one, the stored rows are those of a materialized view.
    pub materialized: Option<Materialized>,
    /// The composite type whose fields are a typed table's columns.
    pub of_type: Option<Oid>,
    /// Its `relreplident`.
    pub replica_identity: u8,
    pub constraints: Vec<Constraint>,
    /// In the order of their OIDs.
    pub indexes: Vec<Arc<Index>>,
    /// The catalog keeps them up to date.
    pub members: crate::Members,
    pub family: crate::Family,
    /// Set by DISABLE TRIGGER ALL: changes to its rows are not held to foreign keys.
    pub suspends_keys: bool,
    /// In a stored text's copy: how many of its last columns were added since. They have no names
    /// there, and show only in the whole row.
    pub gained_columns: usize,
    /// In such a copy: the table under the names that it has now.
    pub original: Option<Arc<Table>>,
    pub version: TableVersion,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Materialized {
    pub query: Arc<StoredSql>,
    pub is_populated: bool,
}

/// Where a table's rows are.
#[derive(Debug, Clone, PartialEq)]
pub enum Rows {
    /// `overflow` holds the values that are too large to stay in their row.
    Stored {
        tree: TreeId,
        overflow: TreeId,
    },
    /// Computed by a system view, which the table's OID names. `kind` is its `relkind`.
    Computed {
        kind: u8,
    },
    /// A view's.
    Query(Arc<StoredSql>),
    Sequence(Sequence),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Persistence {
    Permanent,
    Unlogged,
    Temporary(OnCommit),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnCommit {
    PreserveRows,
    DeleteRows,
    Drop,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// Counts from 1, and unlike a position stays the same when another column is dropped.
    pub number: i16,
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
    /// Whether it has a valid not-null constraint. See also [`Table::not_null_constraint`].
    pub not_null: bool,
    pub default: Option<Arc<StoredSql>>,
    /// Whether the default is an expression over the row, which the column always holds.
    pub is_generated: bool,
    /// Whether it was declared VIRTUAL. It is stored all the same.
    pub is_virtual: bool,
    /// With one, the default draws from a sequence that belongs to the column.
    pub identity: Option<Identity>,
    /// Its value in the rows that were stored before it was added.
    pub missing: OwnedDatum,
    /// It goes when no parent has it any longer.
    pub is_only_inherited: bool,
    pub tuning: Tuning,
}

/// What statements have said of a column's storage and statistics. Only the catalogs read it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tuning {
    pub statistics: Option<i16>,
    /// Its `attstorage`, unless that is its type's.
    pub storage: Option<u8>,
    /// Its `attcompression`.
    pub compression: Option<u8>,
    pub options: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    Always,
    ByDefault,
}

/// Names one state of one table and its indexes. No two states share a version, committed or not,
/// so a plan that was made inside a transaction never passes for another's. It is not stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableVersion(u64);

impl TableVersion {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // Relaxed: only uniqueness matters.
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Table {
    /// A permanent table without indexes. It numbers the columns.
    pub fn new(oid: Oid, schema: Oid, name: String, mut columns: Vec<Column>, rows: Rows) -> Self {
        columns.iter_mut().zip(1..).for_each(|(column, number)| column.number = number);
        Self {
            oid,
            schema,
            schema_name: Arc::default(),
            name,
            columns,
            dropped: Vec::new(),
            rows,
            persistence: Persistence::Permanent,
            options: Vec::new(),
            materialized: None,
            of_type: None,
            replica_identity: b'd',
            constraints: Vec::new(),
            indexes: Vec::new(),
            members: Default::default(),
            family: Default::default(),
            suspends_keys: false,
            gained_columns: 0,
            original: None,
            version: TableVersion::fresh(),
        }
    }

    /// Its `relkind`.
    pub fn kind(&self) -> u8 {
        match self.rows {
            Rows::Stored { .. } if self.materialized.is_some() => b'm',
            Rows::Stored { .. } if self.is_partitioned() => b'p',
            Rows::Stored { .. } => b'r',
            Rows::Computed { kind } => kind,
            Rows::Query(_) => b'v',
            Rows::Sequence(_) => b'S',
        }
    }

    /// That of a view or of a materialized view.
    pub fn query(&self) -> Option<&Arc<StoredSql>> {
        match &self.rows {
            Rows::Query(query) => Some(query),
            _ => self.materialized.as_ref().map(|it| &it.query),
        }
    }

    /// Its query, defaults and CHECK constraints.
    pub fn stored_sql(&self) -> impl Iterator<Item = &Arc<StoredSql>> {
        let checks = self.constraints.iter().filter_map(|constraint| match &constraint.rule {
            Rule::Check(sql) => Some(sql),
            _ => None,
        });
        self.columns.iter().flat_map(|column| &column.default).chain(checks).chain(self.query())
    }

    #[inline]
    pub fn is_temporary(&self) -> bool {
        matches!(self.persistence, Persistence::Temporary(_))
    }

    pub fn row_layout(&self) -> RowLayout {
        let live = self.own_columns().iter().map(|it| (it.number, it.ty, it.missing.as_datum()));
        RowLayout::with_history(live, &self.dropped)
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn is_security_barrier(&self) -> bool {
        self.option("security_barrier").and_then(unlatch_types::parse_bool) == Some(true)
    }

    pub fn position_of_number(&self, number: i16) -> Option<usize> {
        self.own_columns().binary_search_by_key(&number, |column| column.number).ok()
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
        Self {
            number: 0,
            name: name.to_owned(),
            ty,
            typmod: Typmod::NONE,
            not_null: false,
            default: None,
            is_generated: false,
            is_virtual: false,
            identity: None,
            missing: OwnedDatum::Null,
            is_only_inherited: false,
            tuning: Tuning::default(),
        }
    }
}

impl Persistence {
    /// Of the trees of a table and of its indexes.
    pub fn tree_kind(self) -> TreeKind {
        match self {
            Self::Permanent => TreeKind::Logged,
            Self::Unlogged => TreeKind::Unlogged,
            Self::Temporary(_) => TreeKind::Temporary,
        }
    }
}
