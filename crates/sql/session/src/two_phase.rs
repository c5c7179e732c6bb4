//! PREPARE TRANSACTION, COMMIT PREPARED and ROLLBACK PREPARED. The engine keeps the transactions
//! open and durable; this keeps their names. A name comes and goes only once that is durable (R3).

use crate::backend::Core;
use crate::client::{Absent, Client};
use std::collections::{BTreeMap, BTreeSet};
use unlatch_base::sync::SpinLock;
use unlatch_catalog::{Catalog, Pending};
use unlatch_engine::PreparedTransaction;
use unlatch_types::{Oid, Result, SqlError, SqlState, Timestamp};

const MAX_NAME_BYTES: usize = 199;
/// Above every process id.
const FIRST_OWNER: u32 = 1 << 31;

#[derive(Default)]
pub struct PreparedTransactions(SpinLock<Register>);

#[derive(Default)]
struct Register {
    by_name: BTreeMap<String, Entry>,
    /// Their ids in locks.
    owners: BTreeSet<u32>,
}

struct Entry {
    pending: Pending,
    owner: u32,
    state: State,
}

enum State {
    Preparing,
    Ready(Box<PreparedTransaction>),
    Finishing,
}

impl PreparedTransactions {
    /// Takes in those that a start or a promotion has made again.
    pub fn adopt(&self, resumed: impl Iterator<Item = (Pending, PreparedTransaction)>) {
        for (pending, transaction) in resumed {
            self.0.lock().add(pending, transaction.owner(), State::Ready(transaction.into()));
        }
    }

    pub fn list(&self) -> Vec<Pending> {
        let register = self.0.lock();
        let shown = register.by_name.values().filter(|it| !matches!(it.state, State::Preparing));
        let mut all: Vec<_> = shown.map(|it| it.pending.clone()).collect();
        drop(register);
        all.sort_by_key(|it| it.prepared);
        all
    }

    /// For a database that is to be dropped, renamed or copied.
    pub fn check_none_in(&self, database: Oid, catalog: &Catalog) -> Result<()> {
        let detail = match self.list().iter().filter(|it| it.database == database).count() {
            0 => return Ok(()),
            1 => "There is 1 prepared transaction using the database.".to_owned(),
            count => format!("There are {count} prepared transactions using the database."),
        };
        let name = catalog.databases().find(|it| it.oid == database).map_or("", |it| &it.name);
        let message = format!("database \"{name}\" is being accessed by other users");
        Err(SqlError::new(SqlState::OBJECT_IN_USE, message).with_detail(detail))
    }

    /// Takes the name, and gives an id for locks.
    fn reserve(&self, pending: &Pending, limit: usize) -> Result<u32> {
        let (register, name) = (&mut *self.0.lock(), &pending.name);
        if name.len() > MAX_NAME_BYTES {
            let message = format!("transaction identifier \"{name}\" is too long");
            return Err(SqlError::invalid_parameter(message));
        }
        if limit == 0 {
            let message = "prepared transactions are disabled";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Set \"max_prepared_transactions\" to a nonzero value."));
        }
        if register.by_name.contains_key(name) {
            let message = format!("transaction identifier \"{name}\" is already in use");
            return Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message));
        }
        if register.by_name.len() >= limit {
            let message = "maximum number of prepared transactions reached";
            return Err(SqlError::new(SqlState::OUT_OF_MEMORY, message).with_hint(format!(
                "Increase \"max_prepared_transactions\" (currently {limit})."
            )));
        }
        let mut owner =
            register.owners.last().and_then(|it| it.checked_add(1)).unwrap_or(FIRST_OWNER);
        while register.owners.contains(&owner) {
            owner += 1;
        }
        register.add(pending.clone(), owner, State::Preparing);
        Ok(owner)
    }

    /// Takes a transaction out, for the caller alone to finish, if `check` lets it.
    fn claim(
        &self,
        name: &str,
        check: impl FnOnce(&Pending) -> Result<()>,
    ) -> Result<(Pending, Box<PreparedTransaction>)> {
        let refuse = |state, problem| {
            let message = format!("prepared transaction with identifier \"{name}\" {problem}");
            Err(SqlError::new(state, message))
        };
        let register = &mut *self.0.lock();
        let entry = register.by_name.get_mut(name);
        let Some(entry) = entry.filter(|it| !matches!(it.state, State::Preparing)) else {
            return refuse(SqlState::UNDEFINED_OBJECT, "does not exist");
        };
        check(&entry.pending)?;
        match std::mem::replace(&mut entry.state, State::Finishing) {
            State::Ready(transaction) => Ok((entry.pending.clone(), transaction)),
            _ => refuse(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, "is busy"),
        }
    }

    /// Ends a reservation or a claim. With no transaction, the name is free again.
    fn settle(&self, name: &str, transaction: Option<Box<PreparedTransaction>>) {
        let register = &mut *self.0.lock();
        match (transaction, register.by_name.get_mut(name)) {
            (Some(transaction), Some(entry)) => entry.state = State::Ready(transaction),
            _ => _ = register.by_name.remove(name).map(|it| register.owners.remove(&it.owner)),
        }
    }
}

impl Register {
    fn add(&mut self, pending: Pending, owner: u32, state: State) {
        self.owners.insert(owner);
        self.by_name.insert(pending.name.clone(), Entry { pending, owner, state });
    }
}

fn cannot_prepare(what: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, format!("cannot PREPARE {what}"))
}

impl Core {
    /// On failure the caller rolls back.
    pub fn prepare_transaction(&mut self, name: &str, client: &mut dyn Client) -> Result<()> {
        if self.constraints.has_deferred() {
            self.check_deferred(client)?;
        }
        self.refresh_catalog();
        self.check_detachable()?;
        let advisory = self.advisory_locks.separable().ok_or_else(|| {
            cannot_prepare(
                "while holding both session-level and transaction-level locks on the same object",
            )
        })?;
        let pending = Pending {
            name: name.to_owned(),
            number: self.storage.transaction_number()?,
            prepared: Timestamp::now(),
            owner: self.catalog.current_role(),
            database: self.catalog.database_oid(),
            changes: self.catalog.changes().into(),
        };
        let register = &self.database.prepared;
        let owner = register.reserve(&pending, self.settings.max_prepared_transactions as usize)?;
        let prepared = self.storage.prepare(owner, advisory, &pending.encode());
        register.settle(name, Some(prepared.inspect_err(|_| register.settle(name, None))?.into()));
        self.end_transaction(true);
        self.tie_loose_ends(false, None);
        Ok(())
    }

    /// Refuses a transaction that is tied to its connection.
    fn check_detachable(&self) -> Result<()> {
        let locks = self.storage.locked_tables().iter().map(|lock| lock.0);
        let has_temporary_schema = self.catalog.search_path().temporary_schema().is_some();
        let deed = match () {
            _ if self.cursors.has_new_held() => "created a cursor WITH HOLD",
            _ if has_temporary_schema && self.catalog.involves_temporary(locks) => {
                "operated on temporary objects"
            }
            _ if self.held_snapshots.has_exported() => "exported snapshots",
            _ if self.notifications.mark() > 0 => "executed LISTEN, UNLISTEN, or NOTIFY",
            _ => return Ok(()),
        };
        Err(cannot_prepare(&format!("a transaction that has {deed}")))
    }

    pub fn finish_prepared(&mut self, name: &str, commits: bool) -> Result<()> {
        self.refresh_catalog();
        let (role, database) = (self.catalog.current_role(), self.catalog.database_oid());
        let is_superuser = self.catalog.is_superuser(role);
        let (pending, mut transaction) = self.database.prepared.claim(name, |pending| {
            if pending.owner != role && !is_superuser {
                let message = "permission denied to finish prepared transaction";
                return Err(SqlError::denied(message)
                    .with_hint("Must be superuser or the user that prepared the transaction."));
            }
            if pending.database != database {
                let message = "prepared transaction belongs to another database";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(
                    "Connect to the database where the transaction was prepared to finish it.",
                ));
            }
            Ok(())
        })?;
        let outcome = if commits {
            let catalog = &self.database.catalog;
            let turn = (!pending.changes.is_empty()).then(|| catalog.lock_publication());
            transaction.commit(|| turn.iter().for_each(|it| catalog.publish(it, &pending.changes)))
        } else {
            transaction.rollback(&mut self.storage)
        };
        // One that has ended is dropped first, so that its id has no locks when it is free.
        let unfinished = Some(transaction).filter(|_| outcome.is_err());
        self.database.prepared.settle(name, unfinished);
        outcome?;
        self.commit(&mut Absent::default())
    }
}
