//! Inheritance and partitioning.
//!
//! The rest of this crate changes one table. What is here checks such a change against the table's
//! parents, and repeats it for its children.

mod alter;
mod bound;
mod columns;
mod constraints;
mod indexes;
mod key;
mod link;

pub(crate) use alter::alter;
pub(crate) use columns::with_inherited;
pub(crate) use constraints::{check_inheritable, merge_with_inherited};
pub(crate) use indexes::{check_unique, hand_down as hand_down_index};
pub(crate) use link::{change, join_new, leave};

use crate::Host;
use unlatch_binder::{RelationName, find_relation};
use unlatch_catalog::{Bond, Object, Relation, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// Why a child is to get what its parent has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    /// The child is new, and so empty.
    Created,
    /// It has become a child.
    Linked,
    /// The parent has gained something.
    Added,
}

fn refuse<T>(state: SqlState, message: impl Into<String>) -> Result<T> {
    Err(SqlError::new(state, message))
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    refuse(SqlState::INVALID_TABLE_DEFINITION, message)
}

fn notice(host: &mut dyn Host, message: String) {
    host.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
}

/// Locks the descendants of a locked table, each before its children are looked up.
pub(crate) fn lock_descendants(
    host: &mut dyn Host,
    table: Oid,
    mode: LockMode,
) -> Result<Vec<Oid>> {
    let (mut all, mut seen, mut next) = (vec![table], std::collections::HashSet::new(), 0);
    while let Some(&parent) = all.get(next) {
        next += 1;
        for child in host.current(parent)?.children().into_iter().filter(|&it| seen.insert(it)) {
            host.lock_table(child, mode)?;
            let found =
                host.catalog().table(child).filter(|it| it.family.parents.contains(&parent));
            all.extend(found.map(|it| it.oid));
        }
    }
    Ok(all.split_off(1))
}

/// Locks a table and its partitions, and makes the plans that use any of them stale.
pub(crate) fn touch(host: &mut dyn Host, table: Oid, mode: LockMode) -> Result<()> {
    host.lock_table(table, mode)?;
    let partitions = lock_partitions(host, table, mode)?;
    partitions.into_iter().chain([table]).try_for_each(|oid| host.edit(oid, |_| {}))
}

pub(crate) fn lock_partitions(host: &mut dyn Host, table: Oid, mode: LockMode) -> Result<Vec<Oid>> {
    match host.current(table)?.is_partitioned() {
        true => lock_descendants(host, table, mode),
        false => Ok(Vec::new()),
    }
}

/// Statements lock a partition after its parent, and so must its DROP, which changes both.
pub(crate) fn lock_parent_first(host: &mut dyn Host, name: &RelationName) -> Result<()> {
    let parent = match find_relation(host, name) {
        Some(Relation::Table(table)) if crate::access::may_drop(host, table.oid).is_ok() => {
            table.partition_parent()
        }
        _ => None,
    };
    parent.map_or(Ok(()), |parent| host.lock_table(parent, LockMode::AccessExclusive))
}

/// A table's children, and the foreign keys that refer to its rows through a table above it.
pub(crate) fn dependents(host: &dyn Host, table: &Table) -> Vec<(Object, Bond)> {
    let bond = if table.is_partitioned() { Bond::Automatic } else { Bond::Normal };
    let children = table.children().into_iter().map(|child| (Object::whole(child), bond));
    let keys = host.catalog().references_above(table);
    children.chain(keys.map(|(owner, key)| (key.object(owner.oid), Bond::Normal))).collect()
}
