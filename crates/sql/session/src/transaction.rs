//! Transactions, and the blocks that group statements into them.

use crate::backend::{Backend, Core};
use crate::notifications::Posted;
use crate::settings::{Flag, ISOLATION, Kind, Values};
use unlatch_binder::{Isolation, TransactionModes};
use unlatch_engine::{Durability, Snapshot};
use unlatch_types::{Result, SqlError, SqlState, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    /// No transaction is open.
    Idle,
    /// A transaction of one statement so far, which ends with its query string or at Sync.
    Single,
    /// Likewise, of several statements.
    Implicit,
    /// After BEGIN.
    Explicit,
    /// After an error within BEGIN. All since the last savepoint is rolled back already.
    Failed,
}

pub struct Transaction {
    pub block: Block,
    pub started: Timestamp,
    isolation: Isolation,
    pub is_read_only: bool,
    is_deferrable: bool,
    /// The first statement's, which REPEATABLE READ keeps.
    pub first_snapshot: Option<Snapshot>,
    /// Whether its end must see to savepoints, cursors, advisory locks or notifications.
    pub has_loose_ends: bool,
}

/// In the order of [`ISOLATION`]'s names.
const LEVELS: [Isolation; 4] = [
    Isolation::Serializable,
    Isolation::RepeatableRead,
    Isolation::ReadCommitted,
    Isolation::ReadUncommitted,
];

/// The settings that show and set the open transaction's modes.
pub const MODE_SETTINGS: [&str; 3] =
    ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];
pub const MODE_DESCRIPTION: &str = "A mode of the current transaction.";

/// The modes that are given, as texts for [`MODE_SETTINGS`].
pub fn mode_texts(modes: TransactionModes) -> [Option<String>; 3] {
    let name = |level| ISOLATION.0.iter().zip(LEVELS).find(|&(_, known)| known == level);
    let flag = |mode: Option<bool>| mode.map(|mode| Flag.show(&mode));
    let isolation = modes.isolation.and_then(name).map(|(name, _)| name.to_string());
    [isolation, flag(modes.read_only), flag(modes.deferrable)]
}

impl Transaction {
    #[inline]
    pub fn new(block: Block, started: Timestamp, settings: &Values) -> Self {
        Self {
            block,
            started,
            isolation: LEVELS[usize::from(settings.default_transaction_isolation)],
            is_read_only: settings.default_transaction_read_only,
            is_deferrable: settings.default_transaction_deferrable,
            first_snapshot: None,
            has_loose_ends: false,
        }
    }

    #[inline]
    pub fn keeps_snapshot(&self) -> bool {
        matches!(self.isolation, Isolation::RepeatableRead | Isolation::Serializable)
    }

    #[inline]
    pub fn is_serializable(&self) -> bool {
        self.isolation == Isolation::Serializable
    }

    /// Whether it has yet to wait for a snapshot that is safe.
    #[inline]
    pub fn defers(&self) -> bool {
        self.is_deferrable
            && self.is_serializable()
            && self.is_read_only
            && self.first_snapshot.is_none()
    }

    pub fn is_in_block(&self) -> bool {
        !matches!(self.block, Block::Idle | Block::Single)
    }

    /// Notes that further statements share the transaction.
    #[inline]
    pub fn continue_implicitly(&mut self) {
        if self.block == Block::Single {
            self.block = Block::Implicit;
        }
    }

    /// A failed block admits only the statements that end it.
    #[inline]
    pub fn admit(&self, ends_block: bool) -> Result<()> {
        if self.block == Block::Failed && !ends_block {
            return Err(SqlError::new(
                SqlState::IN_FAILED_SQL_TRANSACTION,
                "current transaction is aborted, commands ignored until end of transaction block",
            ));
        }
        Ok(())
    }

    #[inline]
    pub fn check_writable(&self, command: impl std::fmt::Display) -> Result<()> {
        if self.is_read_only {
            let message = format!("cannot execute {command} in a read-only transaction");
            return Err(SqlError::new(SqlState::READ_ONLY_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub fn forbid_block(&self, command: &str) -> Result<()> {
        if self.is_in_block() {
            let message = format!("{command} cannot run inside a transaction block");
            return Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub fn require_begin(&self, command: &str) -> Result<()> {
        match self.block {
            Block::Explicit | Block::Failed => Ok(()),
            _ => Err(only_in_blocks(command)),
        }
    }

    /// The transaction that AND CHAIN opens after this one.
    pub fn successor(&self, started: Timestamp) -> Self {
        Self {
            block: Block::Explicit,
            started,
            first_snapshot: None,
            has_loose_ends: false,
            ..*self
        }
    }

    fn set_modes(&mut self, modes: TransactionModes) -> Result<()> {
        let isolation = modes.isolation.unwrap_or(self.isolation);
        let too_late = match modes {
            _ if self.first_snapshot.is_none() => None,
            _ if isolation != self.isolation => {
                Some("SET TRANSACTION ISOLATION LEVEL must be called")
            }
            TransactionModes { read_only: Some(false), .. } if self.is_read_only => {
                Some("transaction read-write mode must be set")
            }
            TransactionModes { deferrable: Some(_), .. } => {
                Some("SET TRANSACTION [NOT] DEFERRABLE must be called")
            }
            _ => None,
        };
        if let Some(what) = too_late {
            let message = format!("{what} before any query");
            return Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        self.isolation = isolation;
        self.is_read_only = modes.read_only.unwrap_or(self.is_read_only);
        self.is_deferrable = modes.deferrable.unwrap_or(self.is_deferrable);
        Ok(())
    }

    fn mode_position(name: &str) -> Option<usize> {
        MODE_SETTINGS.iter().position(|known| known.eq_ignore_ascii_case(name))
    }
}

impl Core {
    /// What SHOW prints.
    pub fn show(&self, name: &str) -> Option<String> {
        let Some(mode) = Transaction::mode_position(name) else { return self.settings.show(name) };
        let Transaction { isolation, is_read_only, is_deferrable, .. } = self.transaction;
        let (read_only, deferrable) = (Some(is_read_only), Some(is_deferrable));
        mode_texts(TransactionModes { isolation: Some(isolation), read_only, deferrable })[mode]
            .take()
    }

    /// SET or SET LOCAL; without a value, RESET.
    pub fn set(&mut self, name: &str, text: Option<&str>, is_local: bool) -> Result<()> {
        let Some(mode) = Transaction::mode_position(name) else {
            return self.change_setting(name, text, is_local);
        };
        let name = MODE_SETTINGS[mode];
        let Some(text) = text else {
            let message = format!("parameter \"{name}\" cannot be reset");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        };
        let mut modes = TransactionModes::default();
        match mode {
            0 => modes.isolation = Some(LEVELS[usize::from(ISOLATION.parse(name, text)?)]),
            1 => modes.read_only = Some(Flag.parse(name, text)?),
            _ => modes.deferrable = Some(Flag.parse(name, text)?),
        }
        self.set_modes(modes)
    }

    pub fn set_modes(&mut self, modes: TransactionModes) -> Result<()> {
        if self.is_on_standby() {
            self.check_modes_on_standby(modes)?;
        }
        let Transaction { isolation, is_read_only, .. } = self.transaction;
        let message = match modes {
            _ if self.savepoints.is_empty() => return self.transaction.set_modes(modes),
            TransactionModes { isolation: Some(level), .. } if level != isolation => {
                "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction"
            }
            TransactionModes { read_only: Some(false), .. } if is_read_only => {
                "cannot set transaction read-write mode inside a read-only transaction"
            }
            TransactionModes { deferrable: Some(_), .. } => {
                "SET TRANSACTION [NOT] DEFERRABLE cannot be called within a subtransaction"
            }
            _ => return self.transaction.set_modes(modes),
        };
        Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, message))
    }

    /// The snapshot for a statement whose tables are locked and whose plan is checked.
    #[inline(always)]
    pub fn snapshot(&mut self) -> Snapshot {
        match &self.transaction.first_snapshot {
            Some(first) if self.transaction.keeps_snapshot() => self.storage.renew(first),
            Some(_) => self.fresh_snapshot(),
            None if self.transaction.keeps_snapshot() => self.take_kept_snapshot(),
            None => {
                let snapshot = self.fresh_snapshot();
                *self.transaction.first_snapshot.insert(snapshot)
            }
        }
    }

    fn take_kept_snapshot(&mut self) -> Snapshot {
        let snapshot = match self.transaction.is_serializable() && !self.is_on_standby() {
            true => self.storage.begin_serializable(self.stays_read_only()),
            false => self.fresh_snapshot(),
        };
        self.catalog.keep_snapshot();
        *self.transaction.first_snapshot.insert(snapshot)
    }

    /// The end of a savepoint or of a routine's SET clause may make it writable again.
    fn stays_read_only(&self) -> bool {
        self.transaction.is_read_only
            && self.savepoints.is_empty()
            && !self.nesting.runtime.is_running()
    }

    /// Does not wait for the log: the client's reply does (R3).
    #[inline(always)]
    pub fn commit(&mut self, client: &mut dyn crate::client::Client) -> Result<()> {
        if self.constraints.has_deferred() {
            self.check_deferred(client).inspect_err(|_| self.rollback())?;
        }
        if self.catalog.search_path().temporary_schema().is_some() && self.storage.has_written() {
            self.unattended(unlatch_ddl::before_commit).inspect_err(|_| self.rollback())?;
        }
        if self.transaction.has_loose_ends {
            self.commit_with_loose_ends()
        } else {
            self.commit_changes()
        }
    }

    #[cold]
    fn commit_with_loose_ends(&mut self) -> Result<()> {
        let posted = self.notifications.post(self.process_id).inspect_err(|_| self.rollback())?;
        let outcome = self.commit_changes();
        if posted.is_some() {
            self.storage.await_floor();
        }
        self.tie_loose_ends(outcome.is_ok(), posted);
        outcome
    }

    #[cold]
    pub fn tie_loose_ends(&mut self, is_committed: bool, posted: Option<Posted>) {
        self.transaction.has_loose_ends = false;
        self.savepoints.clear();
        self.drop_held_snapshots();
        self.cursors.end_transaction(is_committed);
        self.notifications.end_transaction(is_committed, posted);
        self.advisory_locks.release_to(0, &mut self.storage);
    }

    #[inline(always)]
    fn commit_changes(&mut self) -> Result<()> {
        let (durability, awaits_replay) = match self.settings.synchronous_commit {
            "on" => (Durability::Synchronous, false),
            "off" => (Durability::Asynchronous, false),
            // A failover could take such a commit back.
            "local" if !self.database.engine.is_leased() => (Durability::Local, false),
            level => {
                (Durability::Synchronous, level == "remote_apply" && self.storage.has_written())
            }
        };
        let turn = self.catalog.has_changes().then(|| self.database.catalog.lock_publication());
        let outcome = self
            .storage
            .commit(durability, || turn.iter().for_each(|turn| self.catalog.publish(turn)));
        drop(turn);
        let ends = if outcome.is_ok() { &self.board.commits } else { &self.board.rollbacks };
        ends.add(1);
        self.end_transaction(outcome.is_ok());
        if awaits_replay {
            self.storage.await_replay();
        }
        Ok(outcome?)
    }

    pub fn rollback(&mut self) {
        // A failed block has been rolled back already, unless it has a savepoint.
        let is_open = match self.transaction.block {
            Block::Failed => !self.savepoints.is_empty(),
            block => block != Block::Idle,
        };
        self.board.rollbacks.add(is_open.into());
        self.storage.rollback();
        self.end_transaction(false);
        self.release_reserved_table();
        if self.transaction.has_loose_ends {
            self.tie_loose_ends(false, None);
        }
    }

    /// Rolls back after an error. An explicit block then waits for the client to end it.
    pub fn abort(&mut self) {
        // A panic leaves its statement's checks and cascades queued.
        self.constraints.due = None;
        self.unwind_routines();
        let block = self.transaction.block;
        if self.savepoints.is_empty() {
            self.rollback();
        } else {
            self.undo_to_innermost_savepoint();
        }
        if let Block::Explicit | Block::Failed = block {
            self.transaction.block = Block::Failed;
        }
    }

    #[inline(always)]
    pub fn end_transaction(&mut self, is_committed: bool) {
        self.catalog.end_transaction();
        self.constraints.end_transaction();
        self.settings.end_transaction(is_committed);
        self.transaction.block = Block::Idle;
    }
}

impl Backend<'_> {
    /// Precedes each query of a serializable transaction.
    #[cold]
    pub fn prepare_serializable(&mut self) -> Result<()> {
        if self.core.is_on_standby() {
            let isolation = Some(Isolation::Serializable);
            self.core
                .check_modes_on_standby(TransactionModes { isolation, ..Default::default() })?;
        }
        if self.core.transaction.defers() { self.await_safe_snapshot() } else { Ok(()) }
    }

    /// For READ ONLY DEFERRABLE. It is as slow as the serializable writers, and then never fails.
    #[cold]
    pub fn await_safe_snapshot(&mut self) -> Result<()> {
        let mut safe = None;
        while safe.is_none() && self.core.stays_read_only() {
            self.wait_for_lock(|storage, limits| {
                storage.try_safe_snapshot(limits).map(|it| safe = it)
            })?;
            self.poll_interrupts()?;
        }
        if safe.is_some() {
            self.core.catalog.keep_snapshot();
            self.core.transaction.first_snapshot = safe;
        }
        Ok(())
    }
}

pub fn only_in_blocks(command: &str) -> SqlError {
    let message = format!("{command} can only be used in transaction blocks");
    SqlError::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message)
}
