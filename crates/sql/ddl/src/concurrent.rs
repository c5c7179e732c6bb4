//! Building and dropping an index while writers go on.
//!
//! Each step commits the index's next [`IndexState`], and then waits for the transactions that may
//! still work with the one before. A failure or a crash leaves the index invalid where it was.
//!
//! 1. `Unready`: its name is taken. A tree is built from one snapshot, which nobody else writes to.
//! 2. `Maintained`: writers put and remove entries. Those of the rows that changed between the
//!    snapshot and now are then corrected, each under its row's lock.
//! 3. `Enforced`: no entry is stale, so writers can check uniqueness. Then the rest is checked.
//! 4. `Valid`. A snapshot that is older than this does not use it (trap 10).

use crate::lock::{as_owner, reserve};
use crate::{Host, index, naming, reindex};
use unlatch_binder::{Alter, Alteration, FamilyChange, ObjectKind, SchemaChange, find_relation};
use unlatch_catalog::{Bond, Change, Index, IndexKind, IndexState, Object, Timing};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result};

/// What conflicts with every writer's lock, and with everyone's.
const WRITERS: LockMode = LockMode::Share;
const USERS: LockMode = LockMode::AccessExclusive;
/// How long a table's users are held up, at first, by an attempt to lock it.
const FIRST_PATIENCE: std::time::Duration = std::time::Duration::from_millis(20);

/// What does not exist, or is of the wrong kind, gets its error from the plain form.
pub(crate) fn execute(host: &mut dyn Host, change: &SchemaChange) -> Result<()> {
    let name = match change {
        SchemaChange::CreateIndex { table, .. } => &table.name,
        SchemaChange::Drop { names, .. } if let [name] = &names[..] => name,
        SchemaChange::Alter(alter) => {
            await_lull(host, alter)?;
            return crate::execute(change, host);
        }
        _ => return reindex::run(host, change, true),
    };
    // Nobody else uses a temporary table.
    let is_shared = find_relation(host, name).is_some_and(|it| !it.table().is_temporary());
    let reserved = if is_shared { reserve(host, name, &as_owner)? } else { None };
    match (change, reserved) {
        (SchemaChange::CreateIndex { if_not_exists, index, .. }, Some(reserved)) => {
            let table = reserved.with_rows()?;
            index::check_unpartitioned(&table, "CREATE INDEX CONCURRENTLY")?;
            if !index::is_wanted(host, &table, *if_not_exists, index)? {
                return Ok(());
            }
            let index = index::add_empty(host, table.oid, index)?;
            build(host, &index)?;
            host.edit_index(index.oid, |index| index.state = IndexState::Valid)
        }
        (_, Some(reserved)) => match &reserved.index {
            Some(index) if is_needed(host, index) => crate::execute(change, host),
            Some(index) => {
                index::check_unpartitioned(&reserved.table, "DROP INDEX CONCURRENTLY")?;
                remove(host, index)
            }
            None => reserved.expect(ObjectKind::Index),
        },
        (_, None) => crate::execute(change, host),
    }
}

/// Locks the table that a partition is to leave, without making its users queue behind a long
/// transaction. The detachment itself is then the plain one.
fn await_lull(host: &mut dyn Host, alter: &Alter) -> Result<()> {
    let [Alteration::Family(FamilyChange::Detach { name, .. })] = &alter.actions[..] else {
        return Ok(());
    };
    let Some(parent) = reserve(host, &alter.name, &as_owner)? else { return Ok(()) };
    let child = find_relation(host, name).map(|it| it.table().clone());
    let Some(child) = child.filter(|it| it.partition_parent() == Some(parent.table.oid)) else {
        return Ok(());
    };
    // Doubling it makes sure of an end, however the transactions overlap.
    let mut patience = FIRST_PATIENCE;
    loop {
        host.await_lockers(child.oid, USERS)?;
        host.await_lockers(parent.table.oid, USERS)?;
        if host.lock_table_within(parent.table.oid, USERS, patience)? {
            return Ok(());
        }
        patience *= 2;
    }
}

fn is_needed(host: &dyn Host, index: &Index) -> bool {
    let mut dependents = host.catalog().dependents(Object::whole(index.oid));
    index.kind.is_constraint()
        || index.parent.is_some()
        || dependents.any(|(_, bond)| bond == Bond::Normal)
}

/// Commits a state, and waits until all of `lockers` know of it.
fn enter(host: &mut dyn Host, index: Oid, state: IndexState, lockers: LockMode) -> Result<()> {
    host.edit_index(index, |index| index.state = state)?;
    let table = host.current_index(index)?.table;
    announce(host, table, lockers)
}

fn announce(host: &mut dyn Host, table: Oid, lockers: LockMode) -> Result<()> {
    host.restart_transaction()?;
    host.await_lockers(table, lockers)
}

/// Takes an index that this transaction has added, up to the last step.
fn build(host: &mut dyn Host, index: &Index) -> Result<()> {
    enter(host, index.oid, IndexState::Unready, WRITERS)?;
    index::rebuild(host, index, IndexState::Maintained)?;
    announce(host, index.table, WRITERS)?;
    let (table, index) = (host.current(index.table)?, host.current_index(index.oid)?);
    host.reconcile_index(&table, &index)?;
    enter(host, index.oid, IndexState::Enforced, WRITERS)?;
    if index.is_unique() {
        // A writer that checks may have passed a key just before one that does not put it too.
        host.await_lockers(table.oid, WRITERS)?;
        host.check_uniqueness(&table, &index)?;
    }
    Ok(())
}

/// Readers stop using it before writers stop keeping it up, and those before its tree goes.
fn remove(host: &mut dyn Host, index: &Index) -> Result<()> {
    enter(host, index.oid, index.state.min(IndexState::Enforced), USERS)?;
    enter(host, index.oid, IndexState::Unready, USERS)?;
    index::remove(host, index)
}

/// Builds a twin, and has the two exchange their trees. So the index keeps its OID, and with that
/// its constraint and whatever depends on it. Its table must be reserved.
pub(crate) fn rebuild(host: &mut dyn Host, old: &Index) -> Result<()> {
    let schema = host.current(old.table)?.schema;
    let claim = |host: &mut dyn Host, label| {
        let is_free = |name: &str| host.catalog().relation_in(schema, name).is_none();
        let name = naming::free_name(&old.name, label, is_free);
        naming::claim(host, schema, &name).map(|()| name)
    };
    let twin = Index {
        oid: host.transaction().0.allocate_oid()?,
        name: claim(host, "ccnew")?,
        kind: old.kind.min(IndexKind::Unique),
        tree: host.storage().create_tree_of(old.tree.kind())?,
        // SET CONSTRAINTS cannot name it, so it leaves the earlier checks to the original.
        timing: if old.timing == Timing::NotDeferrable {
            old.timing
        } else {
            Timing::InitiallyDeferred
        },
        parent: None,
        is_clustered: false,
        is_replica_identity: false,
        ..old.clone()
    };
    host.change(Change::PutIndex(twin.clone()))?;
    build(host, &twin)?;
    let tree = host.current_index(twin.oid)?.tree;
    host.edit_index(old.oid, |index| (index.tree, index.state) = (tree, IndexState::Valid))?;
    let name = claim(host, "ccold")?;
    naming::release(host, schema, &twin.name)?;
    let retired =
        Index { name, tree: old.tree, state: old.state.min(IndexState::Enforced), ..twin };
    host.change(Change::PutIndex(retired.clone()))?;
    remove(host, &retired)?;
    host.restart_transaction()
}
