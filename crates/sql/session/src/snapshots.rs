//! Snapshots that one transaction exports and others take up, as the workers of `pg_dump` do.

use crate::backend::Core;
use crate::transaction::Transaction;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use unlatch_base::sync::SpinLock;
use unlatch_catalog::Catalog;
use unlatch_engine::SharedSnapshot;
use unlatch_types::{Result, SqlError, SqlState};

/// Those whose transactions are open, by their names.
#[derive(Default)]
pub struct Exports {
    open: SpinLock<HashMap<String, Arc<Export>>>,
    count: AtomicU32,
}

pub struct Export {
    snapshot: SharedSnapshot,
    /// It tells which indexes the snapshot may use (trap 10).
    catalog: Arc<Catalog>,
    is_serializable: bool,
    is_read_only: bool,
}

impl Export {
    fn check_fit_for(&self, importer: &Transaction) -> Result<()> {
        let message = match importer.is_serializable() {
            true if importer.defers() => {
                "a snapshot-importing transaction must not be READ ONLY DEFERRABLE"
            }
            true if !self.is_serializable => {
                "a serializable transaction cannot import a snapshot from a non-serializable \
                 transaction"
            }
            true if self.is_read_only && !importer.is_read_only => {
                "a non-read-only serializable transaction cannot import a snapshot from a \
                 read-only transaction"
            }
            _ => return Ok(()),
        };
        Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
    }
}

/// What a transaction keeps until it ends.
#[derive(Default)]
pub struct HeldSnapshots {
    exported: Vec<String>,
    imported: Option<Arc<Export>>,
}

impl HeldSnapshots {
    pub fn has_exported(&self) -> bool {
        !self.exported.is_empty()
    }
}

impl Core {
    /// `pg_export_snapshot`.
    pub fn export_snapshot(&mut self) -> Result<String> {
        if !self.savepoints.is_empty() {
            let message = "cannot export a snapshot from a subtransaction";
            return Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        let (catalog, snapshot) = (self.catalog.snapshot_state(), self.snapshot());
        let export = Arc::new(Export {
            snapshot: self.storage.share(&snapshot),
            catalog,
            is_serializable: self.transaction.is_serializable(),
            is_read_only: self.transaction.is_read_only,
        });
        let exports = &self.database.exports;
        // Relaxed: only uniqueness matters.
        let number = exports.count.fetch_add(1, Ordering::Relaxed);
        let name = format!("{:08X}-{number:08X}-1", self.process_id);
        exports.open.lock().insert(name.clone(), export);
        self.transaction.has_loose_ends = true;
        self.held_snapshots.exported.push(name.clone());
        Ok(name)
    }

    /// SET TRANSACTION SNAPSHOT.
    pub fn import_snapshot(&mut self, name: &str) -> Result<()> {
        let refuse = |state, message: &str| Err(SqlError::new(state, message));
        if self.transaction.first_snapshot.is_some() || !self.savepoints.is_empty() {
            let message = "SET TRANSACTION SNAPSHOT must be called before any query";
            return refuse(SqlState::ACTIVE_SQL_TRANSACTION, message);
        }
        if !self.transaction.keeps_snapshot() {
            let message = "a snapshot-importing transaction must have isolation level \
                           SERIALIZABLE or REPEATABLE READ";
            return refuse(SqlState::FEATURE_NOT_SUPPORTED, message);
        }
        if !name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F' | b'-')) {
            return Err(SqlError::invalid_parameter(format!(
                "invalid snapshot identifier: \"{name}\""
            )));
        }
        let Some(export) = self.database.exports.open.lock().get(name).cloned() else {
            return refuse(
                SqlState::UNDEFINED_OBJECT,
                &format!("snapshot \"{name}\" does not exist"),
            );
        };
        if export.catalog.database_oid() != self.catalog.database_oid() {
            let message = "cannot import a snapshot from a different database";
            return refuse(SqlState::FEATURE_NOT_SUPPORTED, message);
        }
        export.check_fit_for(&self.transaction)?;
        let snapshot = match self.transaction.is_serializable() {
            true => {
                self.storage.adopt_serializable(&export.snapshot, self.transaction.is_read_only)?
            }
            false => self.storage.adopt(&export.snapshot),
        };
        self.catalog.keep_snapshot_of(export.catalog.clone());
        self.transaction.first_snapshot = Some(snapshot);
        self.transaction.has_loose_ends = true;
        self.held_snapshots.imported = Some(export);
        Ok(())
    }

    pub fn drop_held_snapshots(&mut self) {
        for name in std::mem::take(&mut self.held_snapshots).exported {
            // Dropped only after the lock, since that takes another.
            let _export = self.database.exports.open.lock().remove(&name);
        }
    }
}
