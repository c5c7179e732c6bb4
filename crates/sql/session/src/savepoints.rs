//! Savepoints: where each part of a transaction's state stood, so that it can go back there.
//!
//! Savepoints are numbered as they are made. A portal or a cursor notes the latest number when it
//! is opened, and so belongs to every savepoint whose number is not above its own.

use crate::backend::Core;
use crate::session::Request;
use crate::settings;
use crate::transaction::Block;
use unlatch_types::{Result, SqlError, SqlState};

#[derive(Default)]
pub struct Savepoints {
    open: Vec<Savepoint>,
    pub latest_number: u64,
}

struct Savepoint {
    name: Box<str>,
    number: u64,
    storage: unlatch_engine::Savepoint,
    catalog_changes: usize,
    settings: settings::Mark,
    is_read_only: bool,
    advisory_locks: usize,
    notifications: usize,
    constraints: crate::constraints::Mark,
}

impl Savepoints {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn clear(&mut self) {
        self.open = Vec::new();
    }

    /// An error undoes what was opened with this number or a higher one.
    pub fn innermost_number(&self) -> u64 {
        self.open.last().map_or(0, |savepoint| savepoint.number)
    }

    /// How many changes of the catalog an error would leave in place.
    pub fn safe_catalog_changes(&self) -> usize {
        self.open.last().map_or(0, |savepoint| savepoint.catalog_changes)
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.open.iter().rposition(|savepoint| &*savepoint.name == name).ok_or_else(|| {
            let message = format!("savepoint \"{name}\" does not exist");
            SqlError::new(SqlState::INVALID_SAVEPOINT_SPECIFICATION, message)
        })
    }
}

impl Core {
    pub fn define_savepoint(&mut self, name: &str) -> Result<()> {
        self.transaction.require_begin("SAVEPOINT").map(|()| self.push_savepoint(name))
    }

    pub fn push_savepoint(&mut self, name: &str) {
        self.transaction.has_loose_ends = true;
        self.savepoints.latest_number += 1;
        self.savepoints.open.push(Savepoint {
            name: name.into(),
            number: self.savepoints.latest_number,
            storage: self.storage.savepoint(),
            catalog_changes: self.catalog.count_changes(),
            settings: self.settings.mark(),
            is_read_only: self.transaction.is_read_only,
            advisory_locks: self.advisory_locks.mark(),
            notifications: self.notifications.mark(),
            constraints: self.constraints.mark(),
        });
    }

    /// Releases the innermost.
    pub fn pop_savepoint(&mut self) {
        if let Some(savepoint) = self.savepoints.open.pop() {
            self.transaction.is_read_only = savepoint.is_read_only;
        }
    }

    pub fn release_savepoint(&mut self, name: &str) -> Result<()> {
        self.transaction.require_begin("RELEASE SAVEPOINT")?;
        let position = self.savepoints.position(name)?;
        self.transaction.is_read_only = self.savepoints.open[position].is_read_only;
        self.savepoints.open.truncate(position);
        Ok(())
    }

    pub fn rollback_to_savepoint(&mut self, name: &str) -> Result<()> {
        self.transaction.require_begin("ROLLBACK TO SAVEPOINT")?;
        let position = self.savepoints.position(name)?;
        self.savepoints.open.truncate(position + 1);
        self.undo_to_innermost_savepoint();
        self.transaction.block = Block::Explicit;
        self.request =
            Some(Box::new(Request::ClosePortalsSince(self.savepoints.innermost_number())));
        Ok(())
    }

    pub fn undo_to_innermost_savepoint(&mut self) {
        let Some(savepoint) = self.savepoints.open.last() else { return };
        self.cursors.close_since(savepoint.number);
        self.storage.rollback_to(&savepoint.storage);
        self.catalog.rollback_to(savepoint.catalog_changes);
        self.constraints.rollback_to(savepoint.constraints);
        self.settings.rollback_to(&savepoint.settings);
        self.transaction.is_read_only = savepoint.is_read_only;
        self.advisory_locks.release_to(savepoint.advisory_locks, &mut self.storage);
        self.notifications.rollback_to(savepoint.notifications);
    }
}
