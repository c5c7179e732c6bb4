//! Triggers. A partitioned table's row triggers are copied to each of its partitions.

use crate::Host;
use crate::lock::lock_for;
use std::sync::Arc;
use unlatch_binder::{
    Alteration, TriggerDefinition, column_position, repeated_column, store_trigger_condition,
};
use unlatch_catalog::{Change, Firing, Object, Operation, Program, Table, Trigger, TriggerMoment};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

pub(super) fn create(host: &mut dyn Host, definition: &TriggerDefinition) -> Result<()> {
    let locked =
        lock_for(host, &definition.table, LockMode::ShareRowExclusive, Privileges::TRIGGER)?;
    let (table, mut trigger) = (locked.table.clone(), definition.trigger.clone());
    locked.expect(unlatch_binder::ObjectKind::of(locked.relation()))?;
    check_kind(if locked.index.is_some() { b'i' } else { table.kind() }, &table, &trigger)?;
    if trigger.moment == TriggerMoment::InsteadOf
        && (definition.condition.is_some() || !definition.columns.is_empty())
    {
        return Err(not_supported(
            "INSTEAD OF triggers cannot have WHEN conditions or column lists",
        ));
    }
    trigger.table = table.oid;
    if let Some(name) = &definition.referenced_table {
        trigger.referenced_table =
            Some(lock_for(host, name, LockMode::AccessShare, Privileges::TRIGGER)?.table.oid);
    }
    if let Some(syntax) = &definition.condition {
        trigger.condition = Some(store_trigger_condition(host, syntax, &table, &trigger)?);
    }
    for name in &definition.columns {
        let number = table.columns[column_position(&table, name)?].number;
        if trigger.columns.contains(&number) {
            return Err(repeated_column(name));
        }
        trigger.columns.push(number);
    }
    add(host, &table, trigger, definition.replace)
}

fn not_supported(message: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

fn check_kind(kind: u8, table: &Table, trigger: &Trigger) -> Result<()> {
    let (is_instead, truncates) = (
        trigger.moment == TriggerMoment::InsteadOf,
        trigger.operations.contains(&Operation::Truncate),
    );
    let has_transitions = trigger.old_table.is_some() || trigger.new_table.is_some();
    let detail = match kind {
        b'r' | b'p' if is_instead => "Tables cannot have INSTEAD OF triggers.",
        b'v' if !is_instead && trigger.is_for_each_row => {
            "Views cannot have row-level BEFORE or AFTER triggers."
        }
        b'v' if truncates || has_transitions => {
            "Views cannot have TRUNCATE triggers or transition tables."
        }
        b'r' | b'p' | b'v' if trigger.is_for_each_row && truncates => {
            return Err(not_supported("TRUNCATE FOR EACH ROW triggers are not supported"));
        }
        b'v' if is_instead && !trigger.is_for_each_row => {
            return Err(not_supported("INSTEAD OF triggers must be FOR EACH ROW"));
        }
        b'r' | b'p'
            if trigger.is_for_each_row
                && has_transitions
                && (kind == b'p' || !table.family.parents.is_empty()) =>
        {
            return Err(not_supported(
                "ROW triggers with transition tables are not supported on partitions, their parents or inheritance children",
            ));
        }
        b'r' | b'p' | b'v' => return Ok(()),
        _ => "Only tables and views can.",
    };
    let message = format!("relation \"{}\" cannot have such a trigger", table.name);
    Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message).with_detail(detail))
}

/// Adds it to a table, and to the table's partitions.
fn add(host: &mut dyn Host, table: &Table, trigger: Trigger, replace: bool) -> Result<()> {
    SqlError::check_stack()?;
    let check = |old: &Program| match old {
        Program::Trigger(old)
            if old.timing.is_some() || old.parent.is_some() && trigger.parent.is_none() =>
        {
            let message = format!(
                "trigger \"{}\" for relation \"{}\" is a constraint trigger or a partition's copy",
                old.name, table.name
            );
            Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message))
        }
        _ => Ok(()),
    };
    let oid =
        super::put(host, Program::Trigger(Arc::new(trigger.clone())), replace.then_some(&check))?;
    let partitions = if trigger.is_for_each_row && table.is_partitioned() {
        table.children()
    } else {
        Vec::new()
    };
    let trigger = Trigger { oid, ..trigger };
    partitions
        .into_iter()
        .try_for_each(|partition| copy_to(host, &trigger, table, partition, replace))
}

fn copy_to(
    host: &mut dyn Host,
    trigger: &Trigger,
    parent: &Table,
    partition: Oid,
    replace: bool,
) -> Result<()> {
    host.lock_table(partition, LockMode::ShareRowExclusive)?;
    let partition = host.current(partition)?;
    let copy = Trigger {
        table: partition.oid,
        parent: Some(trigger.oid),
        columns: partition.counterparts(parent, &trigger.columns),
        condition: trigger.condition.as_ref().map(|sql| partition.transplant(parent, sql)),
        ..trigger.clone()
    };
    add(host, &partition, copy, replace)
}

/// Gives a new partition its parent's row triggers.
pub(crate) fn inherit(host: &mut dyn Host, parent: &Table, partition: Oid) -> Result<()> {
    let triggers: Vec<_> =
        host.catalog().triggers_of(parent.oid).filter(|it| it.is_for_each_row).cloned().collect();
    triggers.iter().try_for_each(|trigger| copy_to(host, trigger, parent, partition, false))
}

/// Takes them from a partition that is detached.
pub(crate) fn disinherit(host: &mut dyn Host, partition: Oid) -> Result<()> {
    let copies = host.catalog().triggers_of(partition).filter(|it| it.parent.is_some());
    let copies: Vec<_> = copies.map(|it| Object::whole(it.oid)).collect();
    crate::drop::objects(host, &copies, crate::drop::Behavior::CascadeQuietly)
}

/// A table whose row triggers have transition tables cannot be a partition or a child.
pub(crate) fn check_may_be_child(host: &dyn Host, table: &Table) -> Result<()> {
    let mut triggers = host.catalog().triggers_of(table.oid);
    match triggers
        .find(|it| it.is_for_each_row && it.old_table.as_ref().or(it.new_table.as_ref()).is_some())
    {
        Some(trigger) => Err(not_supported(&format!(
            "trigger \"{}\" prevents table \"{}\" from becoming a partition or an inheritance child",
            trigger.name, table.name
        ))),
        None => Ok(()),
    }
}

/// Fails if it is a copy, which only goes with its original.
pub(super) fn check_own(host: &dyn Host, trigger: &Trigger) -> Result<()> {
    let Some(parent) = trigger.parent else { return Ok(()) };
    let [own, parent] =
        [trigger.oid, parent].map(|oid| crate::drop::describe(host, Object::whole(oid)));
    Err(SqlError::new(
        SqlState::DEPENDENT_OBJECTS_STILL_EXIST,
        format!("cannot drop {own} because {parent} requires it"),
    )
    .with_hint(format!("You can drop {parent} instead.")))
}

/// The trigger, and its copies at every level, each with its table locked.
fn with_copies(
    host: &mut dyn Host,
    trigger: &Arc<Trigger>,
    mode: LockMode,
) -> Result<Vec<Arc<Trigger>>> {
    let (mut all, mut unvisited) = (Vec::new(), vec![trigger.oid]);
    while let Some(oid) = unvisited.pop() {
        let Some(table) = host.catalog().trigger(oid).map(|it| it.table) else { continue };
        host.lock_table(table, mode)?;
        all.extend(host.catalog().trigger(oid).cloned());
        unvisited.extend(host.catalog().dependents(Object::whole(oid)).map(|(copy, _)| copy.oid));
    }
    Ok(all)
}

pub(super) fn rename(host: &mut dyn Host, trigger: &Arc<Trigger>, name: &str) -> Result<()> {
    if trigger.parent.is_some() {
        return Err(not_supported(&format!(
            "cannot rename trigger \"{}\", which is a partition's copy",
            trigger.name
        )));
    }
    let all = with_copies(host, trigger, LockMode::AccessExclusive)?
        .into_iter()
        .filter(|it| it.name != name);
    all.into_iter().try_for_each(|it| super::relocate(host, Program::Trigger(it), None, Some(name)))
}

/// ENABLE or DISABLE TRIGGER, of one trigger or of all.
pub(crate) fn set_firing(
    host: &mut dyn Host,
    table: &Table,
    action: &Alteration,
    recurses: bool,
) -> Result<()> {
    let &Alteration::Triggers { ref name, firing, includes_keys } = action else { return Ok(()) };
    let name = name.as_deref();
    if includes_keys {
        let descendants = if recurses && table.is_partitioned() {
            host.catalog().descendants(table.oid)
        } else {
            Vec::new()
        };
        descendants
            .into_iter()
            .chain([table.oid])
            .try_for_each(|it| switch_keys(host, it, firing == Firing::Disabled))?;
    }
    let named =
        host.catalog().triggers_of(table.oid).filter(|it| name.is_none_or(|name| it.name == name));
    let named: Vec<_> = named.cloned().collect();
    if let (Some(name), []) = (name, &named[..]) {
        let message = format!("trigger \"{name}\" for table \"{}\" does not exist", table.name);
        return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
    }
    for trigger in named {
        for it in if recurses {
            with_copies(host, &trigger, LockMode::ShareRowExclusive)?
        } else {
            vec![trigger]
        } {
            host.change(Change::PutProgram(Program::Trigger(Arc::new(Trigger {
                firing,
                ..Trigger::clone(&it)
            }))))?;
        }
    }
    Ok(())
}

/// PostgreSQL keeps foreign keys by triggers, so that disabling all of a table's suspends them.
fn switch_keys(host: &mut dyn Host, table: Oid, are_suspended: bool) -> Result<()> {
    host.lock_table(table, LockMode::ShareRowExclusive)?;
    let current = host.current(table)?;
    let has_keys = current.constraints.iter().any(|it| it.enforced_key().is_some())
        || host.catalog().references_to(table).next().is_some();
    if current.suspends_keys == (are_suspended && has_keys) {
        return Ok(());
    }
    host.rights().require_superuser("switch the triggers of foreign keys")?;
    host.edit(table, |table| table.suspends_keys = are_suspended)
}
