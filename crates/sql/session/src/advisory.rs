//! Advisory locks. A connection may take one many times, for itself or for its transaction, and
//! holds it in the shared table while any of those remains.

use crate::backend::Backend;
use rustc_hash::FxHashMap;
use unlatch_engine::{LockMode, Resource, Session};
use unlatch_functions::{AdvisoryAction, AdvisoryLock, Context};
use unlatch_types::{Oid, Result, SqlError, SqlState};

type Lock = (Resource, LockMode);

#[derive(Default)]
pub struct AdvisoryLocks {
    held: FxHashMap<Lock, Holds>,
    /// Those that the transaction holds, in the order in which it took them.
    of_transaction: Vec<Lock>,
}

#[derive(Default)]
struct Holds {
    by_session: u64,
    by_transaction: bool,
}

impl AdvisoryLocks {
    pub fn mark(&self) -> usize {
        self.of_transaction.len()
    }

    /// The transaction's, unless the connection holds one of their keys for itself too.
    pub fn separable(&self) -> Option<Vec<Lock>> {
        let is_lasting = |lock| self.held.get(&lock).is_some_and(|holds| holds.by_session > 0);
        let is_shared = |&(key, _): &Lock| {
            is_lasting((key, LockMode::Share)) || is_lasting((key, LockMode::Exclusive))
        };
        (!self.of_transaction.iter().any(is_shared)).then(|| self.of_transaction.clone())
    }

    /// Gives up what the transaction has taken since `mark`.
    pub fn release_to(&mut self, mark: usize, storage: &mut Session) {
        for lock in self.of_transaction.split_off(mark) {
            self.lessen(lock, storage, |holds| holds.by_transaction = false);
        }
    }

    /// Gives up all that the connection has taken for itself.
    pub fn release_lasting(&mut self, storage: &mut Session) {
        for lock in self.held.keys().copied().collect::<Vec<_>>() {
            self.lessen(lock, storage, |holds| holds.by_session = 0);
        }
        self.held.shrink_to_fit();
    }

    fn lessen(&mut self, lock: Lock, storage: &mut Session, change: impl FnOnce(&mut Holds)) {
        let Some(holds) = self.held.get_mut(&lock) else { return };
        change(holds);
        if holds.by_session == 0 && !holds.by_transaction {
            self.held.remove(&lock);
            storage.unlock_resource(lock.0, lock.1);
        }
    }
}

impl Backend<'_> {
    /// False if the lock was not free, or was not held.
    pub fn act_on_advisory_lock(
        &mut self,
        database: Oid,
        lock: AdvisoryLock,
        action: AdvisoryAction,
    ) -> Result<bool> {
        let AdvisoryLock { key, is_pair, is_shared } = lock;
        let mode = if is_shared { LockMode::Share } else { LockMode::Exclusive };
        let lock = (Resource::Advisory { space: database.0, key: key as u64, is_pair }, mode);
        match action {
            AdvisoryAction::Lock { waits, for_transaction } => {
                self.take(lock, waits, for_transaction)
            }
            AdvisoryAction::Unlock => Ok(self.give_up(lock)),
        }
    }

    fn take(&mut self, lock: Lock, waits: bool, for_transaction: bool) -> Result<bool> {
        let (resource, mode) = lock;
        if !self.core.advisory_locks.held.contains_key(&lock)
            && !self.core.storage.try_lock_resource(resource, mode)
        {
            if !waits {
                return Ok(false);
            }
            self.wait_for_lock(|storage, limits| storage.lock_resource(resource, mode, limits))?;
        }
        let locks = &mut self.core.advisory_locks;
        let holds = locks.held.entry(lock).or_default();
        if !for_transaction {
            holds.by_session += 1;
        } else if !std::mem::replace(&mut holds.by_transaction, true) {
            locks.of_transaction.push(lock);
            self.core.transaction.has_loose_ends = true;
        }
        Ok(true)
    }

    fn give_up(&mut self, lock: Lock) -> bool {
        let locks = &mut self.core.advisory_locks;
        if locks.held.get(&lock).is_some_and(|holds| holds.by_session > 0) {
            locks.lessen(lock, &mut self.core.storage, |holds| holds.by_session -= 1);
            return true;
        }
        let message = format!("you don't own a lock of type {:?}Lock", lock.1);
        self.notice(SqlError::warning(SqlState::WARNING, message));
        false
    }
}
