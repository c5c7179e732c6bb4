//! Indexes, and the constraints that they enforce.

use crate::{
    Catalog, IndexMethod, Object, OperatorClass, Part, Relation, StoredSql, Table, Timing,
};
use std::sync::Arc;
use unlatch_engine::{TreeId, Vintage};
use unlatch_types::{Collation, Oid, SortOrder, Type};

#[derive(Debug, Clone, PartialEq)]
pub struct Index {
    pub oid: Oid,
    /// The index is in this table's schema, and is locked by locking the table.
    pub table: Oid,
    /// Also the name of its constraint.
    pub name: String,
    pub kind: IndexKind,
    pub method: IndexMethod,
    pub columns: Vec<IndexColumn>,
    pub tree: TreeId,
    /// Only the rows that meet it have entries.
    pub predicate: Option<Arc<StoredSql>>,
    /// The numbers of the columns in INCLUDE.
    pub included: Vec<i16>,
    /// NULLS NOT DISTINCT.
    pub nulls_are_equal: bool,
    pub timing: Timing,
    /// What `WITH (...)` said.
    pub options: Vec<(String, String)>,
    pub state: IndexState,
    /// The index of the partitioned table above, of which this one is a part.
    pub parent: Option<Oid>,
    /// Whether CLUSTER orders the table by it.
    pub is_clustered: bool,
    pub is_replica_identity: bool,
    /// A snapshot must include it to read the index. The catalog sets it, and does not store it.
    pub built: Vintage,
}

/// Those from `Unique` on are unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexKind {
    Plain,
    Exclusion,
    Unique,
    UniqueConstraint,
    PrimaryKey,
}

/// How far a concurrent build has come. One that fails leaves its index where it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexState {
    /// Writers ignore it.
    Unready,
    /// Writers keep up their rows' entries, but those of other rows may be wrong.
    Maintained,
    /// Its entries are right, and writers check uniqueness. Older rows may still be duplicates.
    Enforced,
    Valid,
}

#[derive(Debug, Clone, PartialEq)]
pub struct IndexColumn {
    /// A position in [`Table::columns`], unless there is an expression.
    pub column: usize,
    pub expression: Option<Arc<StoredSql>>,
    /// What it is called among the index's columns.
    pub name: String,
    /// Of the column or the expression.
    pub ty: Oid,
    pub order: SortOrder,
    /// Unless it is the default for the type and the method.
    pub class: Option<&'static OperatorClass>,
    /// What COLLATE said.
    pub collation: Option<Collation>,
    /// In an exclusion constraint: two rows conflict if every column's operator holds for them.
    pub operator: Option<String>,
    /// What SET STATISTICS said.
    pub statistics: Option<i16>,
}

impl Index {
    /// A valid B-tree index of all rows.
    pub fn new(oid: Oid, table: Oid, name: &str, columns: Vec<IndexColumn>, tree: TreeId) -> Self {
        Self {
            oid,
            table,
            name: name.to_owned(),
            kind: IndexKind::Plain,
            method: IndexMethod::Btree,
            columns,
            tree,
            predicate: None,
            included: Vec::new(),
            nulls_are_equal: false,
            timing: Timing::NotDeferrable,
            options: Vec::new(),
            state: IndexState::Valid,
            parent: None,
            is_clustered: false,
            is_replica_identity: false,
            built: Vintage::default(),
        }
    }

    /// Its entries are those of `now`, unless the state that it is put into had them already.
    pub(crate) fn date(&mut self, before: &Catalog, now: Vintage) {
        self.built = match before.relation(self.oid) {
            Some(Relation::Index(old, _)) if old.tree == self.tree && old.is_valid() => old.built,
            _ => now,
        };
    }

    #[inline]
    pub fn is_unique(&self) -> bool {
        self.kind >= IndexKind::Unique
    }

    #[inline]
    pub fn is_valid(&self) -> bool {
        self.state == IndexState::Valid
    }

    /// What the comment on its constraint is about.
    pub fn constraint_object(&self) -> Object {
        Object { oid: self.oid, part: Part::Constraint(0) }
    }

    /// Follows its table's columns, once the one at this position is gone.
    pub fn close_gap(&mut self, position: usize) {
        self.columns.iter_mut().for_each(|part| part.column -= usize::from(part.column > position));
    }

    /// Whether it goes when the column at this position is dropped.
    pub fn uses_column(&self, position: usize) -> bool {
        self.columns.iter().any(|part| part.expression.is_none() && part.column == position)
    }

    /// Its expressions and its predicate.
    pub fn stored_sql(&self) -> impl Iterator<Item = &Arc<StoredSql>> {
        self.columns.iter().flat_map(|part| &part.expression).chain(&self.predicate)
    }

    /// Whether it has every row, by the values of columns.
    pub fn is_plain(&self) -> bool {
        self.stored_sql().next().is_none()
    }

    /// Whether its keys are anything but those of the table's columns, in their own order.
    pub fn is_computed(&self, table: &Table) -> bool {
        let is_reordered = |part: &IndexColumn| {
            let ty = table.columns[part.column].ty;
            part.key_type(ty) != ty
        };
        !self.is_plain()
            || self.kind == IndexKind::Exclusion
            || self.is_inverted()
            || self.columns.iter().any(is_reordered)
    }

    /// The places of its columns, in the order in which its keys have them. An exclusion constraint
    /// has those that must be equal first, so that rows which may conflict are together.
    pub fn key_order(&self) -> Vec<usize> {
        let mut places = Vec::from_iter(0..self.columns.len());
        places.sort_by_key(|&place| !self.columns[place].is_equated());
        places
    }
}

impl Table {
    /// The indexes that writers keep up, as they must treat them.
    pub fn written_indexes(&self) -> Vec<Arc<Index>> {
        let written = self.indexes.iter().filter_map(|index| match index.state {
            IndexState::Unready => None,
            IndexState::Maintained => {
                Some(Arc::new(Index { kind: IndexKind::Plain, ..Index::clone(index) }))
            }
            IndexState::Enforced | IndexState::Valid => Some(index.clone()),
        });
        written.collect()
    }

    pub fn index_named(&self, name: &str) -> Option<&Arc<Index>> {
        self.indexes.iter().find(|index| index.name == name)
    }
}

impl IndexColumn {
    /// A column in ascending order.
    pub fn new(column: usize, name: &str, ty: Type) -> Self {
        Self {
            column,
            expression: None,
            name: name.to_owned(),
            ty: ty.oid(),
            order: SortOrder::ASCENDING,
            class: None,
            collation: None,
            operator: None,
            statistics: None,
        }
    }

    pub fn is_equated(&self) -> bool {
        self.operator.as_deref() == Some("=")
    }

    /// The type whose order the keys have, for values of this one.
    pub fn key_type(&self, ty: Type) -> Type {
        let is_bytewise = self.class.is_some_and(OperatorClass::is_bytewise);
        let collation = if is_bytewise { Some(Collation::DEFAULT) } else { self.collation };
        let collated = collation.map_or(ty, |collation| ty.collated(collation, false));
        if collated.ordering_collation() == ty.ordering_collation() { ty } else { collated }
    }
}

impl IndexKind {
    pub fn is_constraint(self) -> bool {
        !matches!(self, Self::Plain | Self::Unique)
    }
}
