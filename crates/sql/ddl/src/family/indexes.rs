//! The indexes of a partitioned table. Each has one in every partition attached to it, or is invalid.

use super::{Occasion, invalid, refuse};
use crate::lock::lock;
use crate::{Host, naming};
use std::sync::Arc;
use unlatch_binder::{Expr, IndexDefinition, ObjectKind, Purpose, RelationName, bind_stored};
use unlatch_catalog::{Change, Index, IndexColumn, IndexKind, IndexState, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// Each partition enforces a key alone, so rows with the same key must share a partition.
pub(crate) fn check_unique(table: &Table, index: &Index) -> Result<()> {
    let Some(key) = table.family.key.as_ref().filter(|_| index.kind != IndexKind::Plain) else {
        return Ok(());
    };
    let noun = match index.kind {
        IndexKind::PrimaryKey => "PRIMARY KEY",
        IndexKind::Exclusion => "EXCLUDE",
        _ => "UNIQUE",
    };
    let unsupported = |message: String| SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message);
    for part in &key.parts {
        let Some(at) = table.position_of_number(part.column) else {
            return Err(unsupported(format!(
                "unsupported {noun} constraint with partition key definition"
            ))
            .with_detail(format!(
                "{noun} constraints cannot be used when partition keys include expressions."
            )));
        };
        let is_compared = |it: &IndexColumn| {
            it.expression.is_none()
                && it.column == at
                && it.operator.as_deref().is_none_or(|it| it == "=")
        };
        if !index.columns.iter().any(is_compared) {
            let message =
                "unique constraint on partitioned table must include all partitioning columns";
            return Err(unsupported(message.into()).with_detail(format!(
                "{noun} constraint on table \"{}\" lacks column \"{}\" which is part of the partition key.",
                table.name, table.columns[at].name
            )));
        }
    }
    Ok(())
}

/// A parent's index in a child's columns.
fn transplanted(index: &Index, parent: &Table, child: &Table) -> Index {
    let mut copy = Index { table: child.oid, parent: Some(index.oid), ..index.clone() };
    for part in &mut copy.columns {
        match &part.expression {
            Some(sql) => part.expression = Some(child.transplant(parent, sql)),
            None => {
                part.column = child.column_position(&parent.columns[part.column].name).unwrap_or(0)
            }
        }
    }
    copy.predicate = index.predicate.as_ref().map(|sql| child.transplant(parent, sql));
    copy.included = child.counterparts(parent, &index.included);
    Index { state: IndexState::Valid, is_clustered: false, is_replica_identity: false, ..copy }
}

/// Whether two indexes of a table have the same entries, and enforce the same.
fn is_alike(host: &mut dyn Host, table: &Table, one: &Index, other: &Index) -> Result<bool> {
    let outline = |it: &Index| {
        let part = |it: &IndexColumn| {
            let column = it.expression.is_none().then_some(it.column);
            (column, it.order, it.class, it.collation, it.operator.clone())
        };
        let parts: Vec<_> = it.columns.iter().map(part).collect();
        (
            it.is_unique(),
            it.method,
            it.nulls_are_equal,
            it.included.clone(),
            it.predicate.is_some(),
            parts,
        )
    };
    let mut bound = |it: &Index| -> Result<Vec<Expr>> {
        it.stored_sql().map(|sql| bind_stored(host, sql, Purpose::IndexKey(table))).collect()
    };
    Ok(outline(one) == outline(other) && bound(one)? == bound(other)?)
}

/// Follows the creation of an index. With ONLY, the partitions' are to be attached one by one.
pub(crate) fn hand_down(host: &mut dyn Host, index: Oid, is_only: bool) -> Result<()> {
    let index = host.current_index(index)?;
    let table = host.current(index.table)?;
    if !table.is_partitioned() {
        return Ok(());
    }
    super::lock_descendants(host, table.oid, LockMode::Share)?;
    for child in table.children().into_iter().filter(|_| !is_only) {
        give(host, (&table, &index), child, Occasion::Added)?;
    }
    update_validity(host, index.oid)
}

/// Attaches an index of the child to this one of its parent, and makes one if there is none.
pub(super) fn give(
    host: &mut dyn Host,
    (parent, index): (&Table, &Index),
    child: Oid,
    occasion: Occasion,
) -> Result<()> {
    SqlError::check_stack()?;
    let child = host.current(child)?;
    let mut copy = transplanted(index, parent, &child);
    for own in child.indexes.iter().filter(|it| it.parent.is_none()) {
        let is_enough = !index.kind.is_constraint() || own.kind == index.kind;
        let is_usable = own.is_valid() || occasion == Occasion::Added;
        if is_enough && is_usable && is_alike(host, &child, own, &copy)? {
            return host.edit_index(own.oid, |own| own.parent = Some(index.oid));
        }
    }
    if copy.kind == IndexKind::PrimaryKey && child.primary_key().is_some() {
        return Err(IndexDefinition::second_primary_key(&child.name));
    }
    check_unique(&child, &copy)?;
    let included = child.positions_of(&copy.included).into_iter().map(|at| &child.columns[at].name);
    let columns: Vec<_> = copy.columns.iter().map(|it| &it.name).chain(included).cloned().collect();
    copy.name = naming::name_for_index(host, &child, copy.kind, &columns);
    naming::claim(host, child.schema, &copy.name)?;
    copy.oid = host.transaction().0.allocate_oid()?;
    copy.tree = host.storage().create_tree_of(child.persistence.tree_kind())?;
    host.change(Change::PutIndex(copy.clone()))?;
    if occasion == Occasion::Created {
        return Ok(());
    }
    let child = host.current(child.oid)?;
    host.build_index(&child, &copy)?;
    hand_down(host, copy.oid, false)
}

fn attached_to(table: &Table, parent: Oid) -> Option<&Arc<Index>> {
    table.indexes.iter().find(|index| index.parent == Some(parent))
}

/// Makes an index of a partitioned table valid or not, and then those above it.
fn update_validity(host: &mut dyn Host, index: Oid) -> Result<()> {
    let mut next = Some(index);
    while let Some(index) = next.map(|oid| host.current_index(oid)).transpose()? {
        let (catalog, table) = (host.catalog(), host.current(index.table)?);
        let is_covered = |child| {
            catalog
                .table(child)
                .and_then(|it| attached_to(it, index.oid))
                .is_some_and(|it| it.is_valid())
        };
        // pg_dump attaches in order, so the last partition is the one most likely to lack its index.
        let is_valid = table.family.children.iter().flat_map(|it| it.all().rev()).all(is_covered);
        if is_valid == index.is_valid() {
            break;
        }
        host.lock_table(table.oid, LockMode::ShareUpdateExclusive)?;
        let state = if is_valid { IndexState::Valid } else { IndexState::Enforced };
        host.edit_index(index.oid, |index| index.state = state)?;
        next = index.parent;
    }
    Ok(())
}

/// ALTER INDEX ATTACH PARTITION.
pub(super) fn attach(
    host: &mut dyn Host,
    parent: &Table,
    index: &Index,
    name: &RelationName,
) -> Result<()> {
    let locked = lock(host, name, LockMode::AccessExclusive)?;
    let Some(own) = locked.index.as_ref().filter(|_| locked.expect(ObjectKind::Index).is_ok())
    else {
        return refuse(
            SqlState::INVALID_OBJECT_DEFINITION,
            format!("\"{}\" is not an index", name.name),
        );
    };
    let child = &locked.table;
    let (unready, different) =
        (SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, SqlState::INVALID_OBJECT_DEFINITION);
    let (state, problem) = if own.parent == Some(index.oid) {
        return update_validity(host, index.oid);
    } else if attached_to(child, index.oid).is_some() {
        (unready, "Another index is already attached for that partition.")
    } else if own.parent.is_some() {
        (unready, "It is already attached to another index.")
    } else if child.partition_parent() != Some(parent.oid) {
        (unready, "It is not an index on any partition of that index's table.")
    } else if !is_alike(host, child, own, &transplanted(index, parent, child))? {
        (different, "The index definitions do not match.")
    } else if index.kind.is_constraint() && !own.kind.is_constraint() {
        (different, "That index belongs to a constraint, but no constraint exists for this one.")
    } else {
        if index.kind == IndexKind::PrimaryKey
            && own.columns.iter().any(|it| !child.columns[it.column].not_null)
        {
            return invalid("invalid primary key definition");
        }
        host.edit_index(own.oid, |own| own.parent = Some(index.oid))?;
        return update_validity(host, index.oid);
    };
    let message =
        format!("cannot attach index \"{}\" as a partition of index \"{}\"", own.name, index.name);
    Err(SqlError::new(state, message).with_detail(problem))
}
