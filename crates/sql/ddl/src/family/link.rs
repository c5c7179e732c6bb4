//! Making a table the child of another, and ending that.

use super::{Occasion, bound, columns, constraints, indexes, key, lock_descendants, refuse, touch};
use crate::lock::{Locked, lock, lock_with};
use crate::{Host, foreign_key};
use std::sync::Arc;
use unlatch_binder::{
    BoundDefinition, FamilyChange, Lineage, RelationName, check_own_if_temporary,
};
use unlatch_catalog::{Constraint, Descent, PartitionBound, Rule, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

fn wrong_kind<T>(message: impl Into<String>) -> Result<T> {
    refuse(SqlState::WRONG_OBJECT_TYPE, message)
}

/// Gives a table that has just got its columns the rest of what its lineage means.
pub(crate) fn join_new(host: &mut dyn Host, table: Oid, lineage: &Lineage) -> Result<()> {
    lineage.key.iter().try_for_each(|key| key::define(host, table, key))?;
    for &parent in &lineage.parents {
        let (parent, child) = (host.current(parent)?, host.current(table)?);
        check_may_link(host, &parent, &child, lineage.bound.is_some())?;
        let bound = lineage.bound.as_ref().map(|it| bound::resolve(host, &parent, &child.name, it));
        link(host, &parent, &child, bound.transpose()?, Occasion::Created)?;
    }
    Ok(())
}

pub(crate) fn change(host: &mut dyn Host, locked: &Locked, change: &FamilyChange) -> Result<()> {
    let table = &*host.current(locked.table.oid)?;
    match (change, &locked.index) {
        (FamilyChange::Inherit(parent), None) => inherit(host, table, parent),
        (FamilyChange::Disinherit(parent), None) => disinherit(host, table, parent),
        _ if !table.is_partitioned() => {
            wrong_kind(format!("\"{}\" is not partitioned", locked.relation().name()))
        }
        (FamilyChange::AttachIndex(name), Some(index)) => indexes::attach(host, table, index, name),
        (FamilyChange::Attach(..), Some(index)) => refuse(
            SqlState::INVALID_OBJECT_DEFINITION,
            format!("\"{}\" is not a partitioned table", index.name),
        ),
        (FamilyChange::Attach(name, bound), None) => attach(host, table, name, bound),
        (FamilyChange::Detach { name, is_concurrent }, None) => {
            detach(host, table, name, *is_concurrent)
        }
        (FamilyChange::FinishDetach(name), None) => {
            let name = &partition_named(host, table, name)?.name;
            let message = format!("cannot complete detaching partition \"{name}\"");
            Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_detail("There's no pending concurrent detach."))
        }
        _ => wrong_kind(format!(
            "ALTER action cannot be performed on relation \"{}\"",
            locked.relation().name()
        )),
    }
}

fn check_may_link(
    host: &dyn Host,
    parent: &Table,
    child: &Table,
    is_partition: bool,
) -> Result<()> {
    if is_partition {
        host.check_not_in_use(parent, "CREATE TABLE .. PARTITION OF")?;
    }
    let name = &parent.name;
    match (is_partition, parent.is_temporary(), child.is_temporary()) {
        (false, ..) if parent.is_partitioned() => {
            wrong_kind(format!("cannot inherit from partitioned table \"{name}\""))
        }
        (false, ..) if parent.is_partition() => {
            wrong_kind(format!("cannot inherit from partition \"{name}\""))
        }
        (_, true, false) => wrong_kind(format!(
            "a permanent relation cannot descend from temporary relation \"{name}\""
        )),
        (true, false, true) => wrong_kind(format!(
            "a temporary relation cannot be a partition of permanent relation \"{name}\""
        )),
        _ if parent.oid == child.oid
            || host.catalog().ancestors(parent.oid).contains(&child.oid) =>
        {
            Err(SqlError::new(SqlState::DUPLICATE_TABLE, "circular inheritance not allowed")
                .with_detail(format!("\"{name}\" is already a child of \"{}\".", child.name)))
        }
        _ if child.family.parents.contains(&parent.oid) => refuse(
            SqlState::DUPLICATE_TABLE,
            format!("relation \"{name}\" would be inherited from more than once"),
        ),
        _ => Ok(()),
    }
}

fn link(
    host: &mut dyn Host,
    parent: &Table,
    child: &Table,
    bound: Option<PartitionBound>,
    occasion: Occasion,
) -> Result<()> {
    let is_partition = bound.is_some();
    crate::program::trigger::check_may_be_child(host, child)?;

    if occasion == Occasion::Linked {
        columns::check_compatible(parent, child)?;
    }
    host.edit(child.oid, |child| {
        child.family.parents.push(parent.oid);
        child.family.bound = bound.map(Arc::new);
        child.columns.iter_mut().for_each(|column| column.is_only_inherited |= is_partition);
    })?;
    for constraint in &parent.constraints {
        constraints::hand_down(host, (parent, constraint), child.oid, occasion)?;
    }
    if !is_partition {
        return Ok(());
    }
    parent
        .indexes
        .iter()
        .try_for_each(|it| indexes::give(host, (parent, it), child.oid, occasion))?;
    crate::program::trigger::inherit(host, parent, child.oid)?;
    bound::narrow_default(host, parent.oid, child.oid)
}

fn lock_table(host: &mut dyn Host, name: &RelationName, mode: LockMode) -> Result<Arc<Table>> {
    let table = lock(host, name, mode)?.user_table()?;
    check_own_if_temporary(host, &table).map(|()| table)
}

fn check_may_change_parents(table: &Table) -> Result<()> {
    match table {
        _ if table.of_type.is_some() => wrong_kind("cannot change inheritance of typed table"),
        _ if table.is_partition() => wrong_kind("cannot change inheritance of a partition"),
        _ if table.is_partitioned() => wrong_kind("cannot change inheritance of partitioned table"),
        _ => Ok(()),
    }
}

fn inherit(host: &mut dyn Host, child: &Table, parent: &RelationName) -> Result<()> {
    check_may_change_parents(child)?;
    let parent = lock_table(host, parent, LockMode::ShareUpdateExclusive)?;
    // Two statements could otherwise close a circle together.
    lock_descendants(host, child.oid, LockMode::AccessShare)?;
    check_may_link(host, &parent, child, false)?;
    link(host, &parent, child, None, Occasion::Linked)
}

fn disinherit(host: &mut dyn Host, child: &Table, parent: &RelationName) -> Result<()> {
    check_may_change_parents(child)?;
    let parent = lock_with(host, parent, LockMode::AccessShare, &|_, _| Ok(()))?.table;
    if !child.family.parents.contains(&parent.oid) {
        let message =
            format!("relation \"{}\" is not a parent of relation \"{}\"", parent.name, child.name);
        return refuse(SqlState::UNDEFINED_TABLE, message);
    }
    unlink(host, parent.oid, child)
}

/// What the child had from this parent alone becomes its own.
fn unlink(host: &mut dyn Host, parent: Oid, child: &Table) -> Result<()> {
    let mut child = child.clone();
    child.family.parents.retain(|&it| it != parent);
    child.family.bound = None;
    let (catalog, unlinked) = (host.catalog(), child.clone());
    for column in &mut child.columns {
        column.is_only_inherited &= catalog.column_inheritances(&unlinked, &column.name) > 0;
    }
    for constraint in &mut child.constraints {
        if catalog.constraint_inheritances(&unlinked, constraint) == 0 {
            constraint.descent = Descent::default();
        }
    }
    host.edit(child.oid, |table| *table = child)
}

fn attach(
    host: &mut dyn Host,
    parent: &Table,
    name: &RelationName,
    bound: &BoundDefinition,
) -> Result<()> {
    // A statement with the old bounds would take the default partition for the new one's rows.
    if parent.family.children.as_ref().is_some_and(|it| it.default_partition().is_some()) {
        host.lock_table(parent.oid, LockMode::AccessExclusive)?;
    }
    let child = lock_table(host, name, LockMode::AccessExclusive)?;
    let descendants = lock_descendants(host, child.oid, LockMode::AccessExclusive)?;
    check_may_attach(host, parent, &child)?;
    check_may_link(host, parent, &child, true)?;
    let bound = bound::resolve(host, parent, &child.name, bound)?;
    link(host, parent, &child, Some(bound), Occasion::Linked)?;
    for column in parent.columns.iter().filter(|column| column.identity.is_some()) {
        for &table in descendants.iter().chain([&child.oid]) {
            columns::share_identity(host, table, &column.name, Some(column))?;
        }
    }
    touch(host, child.oid, LockMode::AccessExclusive)?;
    let Some(misfit) = bound::find_misfit(host, child.oid)? else { return Ok(()) };
    let message =
        format!("partition constraint of relation \"{}\" is violated by some row", misfit.name);
    Err(SqlError::new(SqlState::CHECK_VIOLATION, message)
        .with_table(&*misfit.schema_name, &misfit.name))
}

fn check_may_attach(host: &dyn Host, parent: &Table, child: &Table) -> Result<()> {
    host.check_not_in_use(child, "ATTACH PARTITION")?;
    let name = &child.name;
    let referred = |it: &Constraint| {
        if let Rule::ForeignKey(key) = &it.rule { Some(key.parent) } else { None }
    };
    let referred: Vec<_> = parent.constraints.iter().filter_map(referred).collect();
    let identity = child.columns.iter().find(|column| column.identity.is_some());
    let extra = child.columns.iter().find(|column| parent.column_position(&column.name).is_none());
    match child {
        _ if child.is_partition() => wrong_kind(format!("\"{name}\" is already a partition")),
        _ if child.of_type.is_some() => wrong_kind("cannot attach a typed table as partition"),
        _ if !child.family.parents.is_empty() => {
            wrong_kind("cannot attach inheritance child as partition")
        }
        _ if child.family.children.is_some() && !child.is_partitioned() => {
            wrong_kind("cannot attach inheritance parent as partition")
        }
        _ if let Some(column) = identity => refuse(
            SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!(
                "table \"{name}\" being attached contains an identity column \"{}\"",
                column.name
            ),
        ),
        _ if let Some(column) = extra => refuse(
            SqlState::DATATYPE_MISMATCH,
            format!(
                "table \"{name}\" contains column \"{}\" not found in parent \"{}\"",
                column.name, parent.name
            ),
        ),
        _ if referred.iter().any(|&it| host.catalog().ancestors(it).contains(&child.oid)) => {
            refuse(
                SqlState::OBJECT_IN_USE,
                format!(
                    "cannot attach table \"{name}\" because a foreign key refers to one of its partitions"
                ),
            )
        }
        _ if referred.contains(&child.oid) => refuse(
            SqlState::FEATURE_NOT_SUPPORTED,
            format!(
                "cannot attach table \"{name}\" as a partition because it is referenced by a foreign key"
            ),
        ),
        _ => Ok(()),
    }
}

fn partition_named(host: &mut dyn Host, parent: &Table, name: &RelationName) -> Result<Arc<Table>> {
    // To own the parent is enough.
    let is_partition = |host: &dyn Host, oid| {
        if host.catalog().table(oid).and_then(|it| it.partition_parent()) == Some(parent.oid) {
            return Ok(());
        }
        let message = format!(
            "relation \"{}\" is not a partition of relation \"{}\"",
            name.name, parent.name
        );
        refuse(SqlState::UNDEFINED_TABLE, message)
    };
    lock_with(host, name, LockMode::AccessExclusive, &is_partition)?.user_table()
}

fn detach(
    host: &mut dyn Host,
    parent: &Table,
    name: &RelationName,
    is_concurrent: bool,
) -> Result<()> {
    if is_concurrent
        && parent.family.children.as_ref().is_some_and(|it| it.default_partition().is_some())
    {
        let message = "cannot detach partitions concurrently when a default partition exists";
        return refuse(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message);
    }
    let child = partition_named(host, parent, name)?;
    let descendants = lock_descendants(host, child.oid, LockMode::AccessExclusive)?;
    foreign_key::check_unreferenced(host, &child)?;
    unlink(host, parent.oid, &child)?;
    crate::program::trigger::disinherit(host, child.oid)?;
    for index in child.indexes.iter().filter(|index| index.parent.is_some()) {
        host.edit_index(index.oid, |index| index.parent = None)?;
    }
    // Its parts of the parent's foreign keys are now keys in their own right.
    for constraint in child.constraints.iter().filter(|it| it.descent.origin.is_some()) {
        if let Rule::ForeignKey(key) = &constraint.rule {
            foreign_key::hold_parent(host, key.parent)?;
        }
    }
    for column in child.columns.iter().filter(|column| column.identity.is_some()) {
        for &table in descendants.iter().chain([&child.oid]) {
            columns::share_identity(host, table, &column.name, None)?;
        }
    }
    touch(host, child.oid, LockMode::AccessExclusive)?;
    bound::touch_default(host, parent.oid).map(drop)
}

/// Precedes the drop of a table.
pub(crate) fn leave(host: &mut dyn Host, table: &Table) -> Result<()> {
    let Some(parent) = table.partition_parent() else { return Ok(()) };
    host.lock_table(parent, LockMode::AccessExclusive)?;
    if host.catalog().table(parent).is_none() {
        return Ok(());
    }
    bound::touch_default(host, parent).map(drop)
}
