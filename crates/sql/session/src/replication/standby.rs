//! A connection to a replica.
//!
//! The applier takes no table locks, so nothing keeps the schema still for a statement. Instead the
//! statement keeps the catalog that it began with, and reads the data as it was under that catalog.
//! So does a whole transaction, if it keeps its snapshot.
//!
//! Invariants:
//! 1. A snapshot is announced before the catalog is read, and stays so until the statement ends.
//!    So none of that catalog's trees is freed, even if a later commit drops it.
//! 2. The applier publishes a catalog before its commit is visible. So a snapshot is of the
//!    connection's catalog if that is still the latest after the snapshot was taken.

use crate::backend::Core;
use std::time::Duration;
use unlatch_base::wait;
use unlatch_binder::{Isolation, TransactionModes, Utility};
use unlatch_catalog::{Persistence, Table};
use unlatch_engine::{LockMode, Snapshot};
use unlatch_types::{Result, SqlError, SqlState};

#[derive(Clone, Copy)]
pub enum Footing {
    Primary,
    /// On a primary that holds its role by a lease.
    Leased,
    /// It has run no statement yet.
    Unknown,
    /// With the latest snapshot that is known to be of the connection's catalog.
    Standby(Snapshot),
}

impl Core {
    /// Begins a statement, unless the connection is known to be on a primary.
    #[cold]
    pub fn find_footing(&mut self) {
        if matches!(self.footing, Footing::Leased) {
            return self.await_lease();
        }
        if !self.settings.in_hot_standby {
            self.footing = Footing::Primary;
            self.catalog.thaw();
            if self.sender.is_none() {
                self.storage.depend_on(self.database.engine.barrier());
                if self.database.engine.is_leased() {
                    self.footing = Footing::Leased;
                    self.await_lease();
                }
            }
            return;
        }
        self.transaction.is_read_only = true;
        if self.transaction.first_snapshot.is_none() || !self.transaction.keeps_snapshot() {
            let announced = self.storage.snapshot();
            let since = self.catalog.freeze_at_latest();
            self.storage.depend_on(since);
            self.footing = Footing::Standby(announced.including(since));
        }
    }

    /// Without a lease it might read what a new primary has changed. Whoever gave the lease either
    /// renews it soon, or ends the process.
    fn await_lease(&self) {
        while !self.database.engine.has_lease() {
            wait::sleep(Duration::from_millis(10));
        }
    }

    /// Sees the latest commits that the statement can.
    #[inline(always)]
    pub fn fresh_snapshot(&mut self) -> Snapshot {
        let fresh = self.storage.snapshot();
        let Footing::Standby(known) = &mut self.footing else { return fresh };
        std::hint::cold_path();
        if self.catalog.is_latest() {
            *known = fresh;
        }
        *known
    }

    #[inline]
    pub fn is_on_standby(&self) -> bool {
        matches!(self.footing, Footing::Standby(_))
    }

    pub fn forbid_on_standby(&self, command: &str) -> Result<()> {
        if self.is_on_standby() {
            let message = format!("cannot execute {command} during recovery");
            return Err(SqlError::new(SqlState::READ_ONLY_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    /// Refuses those that a read-only transaction may run on a primary, but that write.
    #[cold]
    pub fn admit_on_standby(&self, utility: &Utility) -> Result<()> {
        use Utility::*;
        match utility {
            Lock(lock) if lock.mode <= LockMode::RowExclusive => Ok(()),
            Lock(_) | Listen(_) | Notify { .. } | Maintenance(_) => {
                self.forbid_on_standby(utility.tag())
            }
            PrepareTransaction(_) | FinishPrepared { .. } => self.forbid_on_standby(utility.tag()),
            _ => Ok(()),
        }
    }

    #[cold]
    pub fn check_modes_on_standby(&self, modes: TransactionModes) -> Result<()> {
        let refusal = |message| SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message);
        match modes {
            TransactionModes { read_only: Some(false), .. } => {
                Err(refusal("cannot set transaction read-write mode during recovery"))
            }
            TransactionModes { isolation: Some(Isolation::Serializable), .. } => {
                Err(refusal("cannot use serializable mode in a hot standby")
                    .with_hint("You can use REPEATABLE READ instead."))
            }
            _ => Ok(()),
        }
    }

    /// A replica has such a table, but none of its rows.
    pub fn forbid_unlogged_on_standby(&self, table: &Table) -> Result<()> {
        if self.is_on_standby() && table.persistence == Persistence::Unlogged {
            let message = "cannot access temporary or unlogged relations during recovery";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        Ok(())
    }
}
