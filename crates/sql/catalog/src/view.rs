//! One connection's view of the catalog: what is committed, and its own changes on top.
//!
//! A statement locks its tables, calls [`CatalogView::refresh`], checks its plan, and only then
//! takes its snapshot. DDL publishes before it unlocks, so the statement sees every change to the
//! tables that it holds (trap 6).

use crate::{Catalog, Change, Index, SharedCatalog, store};
use std::ops::Deref;
use std::sync::Arc;
use unlatch_engine::{Blocker, Session, TreeId};
use unlatch_types::{Oid, Result};

pub struct CatalogView {
    shared: Arc<SharedCatalog>,
    generation: u64,
    current: Arc<Catalog>,
    changes: Vec<Change>,
    /// Whether the transaction keeps one snapshot.
    keeps_snapshot: bool,
    /// The state when that snapshot was taken, once `current` has moved on.
    at_snapshot: Option<Arc<Catalog>>,
}

/// The outcome of asking for a name.
pub enum Claim {
    Granted,
    Taken,
    /// An open transaction has taken or freed it: wait, then ask again.
    Blocked(Blocker),
}

impl CatalogView {
    pub fn new(shared: Arc<SharedCatalog>) -> Self {
        let generation = shared.generation();
        let current = shared.committed();
        let changes = Vec::new();
        Self { shared, generation, current, changes, keeps_snapshot: false, at_snapshot: None }
    }

    /// Takes in what others have committed. It is one load if they have committed nothing.
    #[inline]
    pub fn refresh(&mut self) {
        if self.shared.generation() != self.generation {
            self.reload();
        }
    }

    #[cold]
    fn reload(&mut self) {
        self.remember_snapshot_state();
        self.generation = self.shared.generation();
        self.current = self.shared.committed();
        for change in &self.changes {
            Arc::make_mut(&mut self.current).apply(change);
        }
    }

    /// To be called when the transaction takes a snapshot that later statements will use too.
    #[inline]
    pub fn keep_snapshot(&mut self) {
        self.keeps_snapshot = true;
    }

    /// Whether [`Self::can_read`] might refuse an index, in which case a plan that others made
    /// must not be used unchecked.
    #[inline]
    pub fn may_hide_indexes(&self) -> bool {
        self.at_snapshot.is_some()
    }

    /// Whether the transaction may find rows through this index. One that was built after its
    /// snapshot lacks the row versions that the snapshot sees (trap 10). Writers keep up every
    /// index regardless.
    #[inline]
    pub fn can_read(&self, index: &Index) -> bool {
        self.at_snapshot.as_ref().is_none_or(|then| then.relation(index.oid).is_some())
    }

    fn remember_snapshot_state(&mut self) {
        if self.keeps_snapshot && self.at_snapshot.is_none() {
            self.at_snapshot = Some(self.current.clone());
        }
    }

    /// Whether this transaction made the tree of a table's rows, by CREATE TABLE or TRUNCATE, after
    /// its first `earlier` changes.
    pub fn created_tree(&self, rows: TreeId, earlier: usize) -> bool {
        let committed = self.shared.committed();
        let has_tree = |table: &crate::Table| matches!(table.rows, crate::Rows::Stored { tree, .. } if tree == rows);
        let first = self.changes.iter().position(|change| match change {
            Change::PutTable(table) => {
                has_tree(table) && !committed.table(table.oid).is_some_and(|old| has_tree(old))
            }
            _ => false,
        });
        first >= Some(earlier)
    }

    pub fn allocate_oid(&self) -> Result<Oid> {
        self.shared.allocate_oid()
    }

    /// Reserves a name for a new relation, before the [`Change`] that adds it.
    pub fn claim_name(&self, storage: &mut Session, schema: Oid, name: &str) -> Result<Claim> {
        store::claim_name(storage, schema, name)
    }

    /// Makes a change in this transaction, which must hold the lock of the table concerned.
    pub fn change(&mut self, storage: &mut Session, change: Change) -> Result<()> {
        if let Change::Remove(oid) = change
            && let Some(relation) = self.relation(oid)
        {
            store::release_name(storage, relation.table().schema, relation.name())?;
        }
        store::write(storage, &change)?;
        self.remember_snapshot_state();
        Arc::make_mut(&mut self.current).apply(&change);
        self.changes.push(change);
        Ok(())
    }

    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn count_changes(&self) -> usize {
        self.changes.len()
    }

    /// Forgets all but the first changes, once storage has undone the others.
    pub fn rollback_to(&mut self, changes: usize) {
        if self.changes.len() > changes {
            self.changes.truncate(changes);
            self.reload();
        }
    }

    /// Shows this transaction's changes to all. It is the `publish` step of the storage commit.
    #[inline]
    pub fn publish(&self) {
        if self.has_changes() {
            self.shared.publish(&self.changes);
        }
    }

    /// To be called after every commit and rollback.
    #[inline]
    pub fn end_transaction(&mut self) {
        self.keeps_snapshot = false;
        self.at_snapshot = None;
        if self.has_changes() {
            self.changes = Vec::new();
            self.reload();
        }
    }
}

impl Deref for CatalogView {
    type Target = Catalog;

    #[inline]
    fn deref(&self) -> &Catalog {
        &self.current
    }
}
