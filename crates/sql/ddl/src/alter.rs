//! ALTER of a relation as a whole, and COMMENT.

use crate::lock::{Locked, lock, lock_to_alter};
use crate::{Host, column, constraint, naming, rewrite, schema, sequence, tuning, typed_table};
use unlatch_binder::{Alter, Alteration, ColumnChange, Comment, ObjectKind, column_position};
use unlatch_binder::{
    ConstraintDefinition, ProtectionChange, Purpose, Tune, store_expression, update_options,
};
use unlatch_catalog::{Change, Object, Persistence, Schema, TEMPORARY_ALIAS, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState};

pub(crate) fn run(host: &mut dyn Host, alter: &Alter) -> Result<()> {
    if alter.kind == ObjectKind::Schema {
        return alter_schema(host, alter);
    }
    let modes =
        alter.actions.iter().map(|action| match action {
            Alteration::Constraint(change) => constraint::lock_for(change),
            Alteration::Family(
                unlatch_binder::FamilyChange::Attach(..)
                | unlatch_binder::FamilyChange::AttachIndex(_),
            ) => LockMode::ShareUpdateExclusive,
            Alteration::Rename(_) if alter.kind == ObjectKind::Index => {
                LockMode::ShareUpdateExclusive
            }
            Alteration::Triggers { .. } => LockMode::ShareRowExclusive,
            Alteration::Options { kind: ObjectKind::View, .. } => LockMode::AccessExclusive,
            Alteration::Options { .. }
            | Alteration::ClusterOn(_)
            | Alteration::KeyStatistics(..)
            | Alteration::Column(
                _,
                ColumnChange::Tuning(Tune::Statistics(_) | Tune::Options { .. }),
            ) => LockMode::ShareUpdateExclusive,
            _ => LockMode::AccessExclusive,
        });
    let mode = modes.max().unwrap_or(LockMode::AccessExclusive);
    let Some(locked) = lock_to_alter(host, &alter.name, alter.if_exists, mode)? else {
        return Ok(());
    };
    // ALTER TABLE takes a relation of any kind, and so does ALTER INDEX RENAME.
    let actual = ObjectKind::of(locked.relation());
    let is_rename = matches!(alter.actions[..], [Alteration::Rename(_)]);
    let takes_any =
        alter.kind == ObjectKind::Table || (alter.kind == ObjectKind::Index && is_rename);
    locked.expect(if takes_any { actual } else { alter.kind })?;
    if is_rename && actual != ObjectKind::Index {
        host.lock_table(locked.table.oid, LockMode::AccessExclusive)?;
    }
    host.check_not_in_use(&locked.table, "ALTER TABLE")?;
    check_conversions(host, &locked.table, &alter.actions)?;
    for action in &alter.actions {
        if !applies_to(action, actual) {
            let message =
                format!("ALTER action cannot be performed on relation \"{}\"", alter.name.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        typed_table::check_alteration(&locked.table, action)?;
        crate::family::alter(host, (&locked, mode), action, alter.is_only)?;
    }
    Ok(())
}

/// In PostgreSQL every USING sees the old row. Here the changes of type are made in turn.
fn check_conversions(host: &mut dyn Host, table: &Table, actions: &[Alteration]) -> Result<()> {
    let mut converted: Vec<&String> = Vec::new();
    for action in actions {
        let Alteration::Column(name, ColumnChange::Type { ty, using, .. }) = action else {
            continue;
        };
        let mut is_tangled = converted.contains(&name);
        if let Some(using) = using.as_ref().filter(|_| !converted.is_empty()) {
            let column = unlatch_catalog::Column::new(name, *ty);
            let stored = store_expression(host, using, Purpose::Transform(table, &column))?;
            is_tangled |= stored.columns.iter().any(|(_, used)| converted.contains(&used));
        }
        if is_tangled {
            return Err(SqlError::unsupported(
                "using a column whose type the same statement changes",
            ));
        }
        converted.push(name);
    }
    Ok(())
}

fn applies_to(action: &Alteration, kind: ObjectKind) -> bool {
    use ObjectKind::*;
    match action {
        Alteration::Rename(_) | Alteration::Protection(ProtectionChange::Owner(_)) => true,
        Alteration::Family(_) => matches!(kind, Table | Index),
        Alteration::SetSchema(_) => kind != Index,
        Alteration::Options { kind: checked_for, .. } => kind == *checked_for && kind != Sequence,
        Alteration::SetPersistence(_) => matches!(kind, Table | Sequence),
        Alteration::Column(_, ColumnChange::Rename(_)) => {
            matches!(kind, Table | View | MaterializedView)
        }
        Alteration::Column(_, ColumnChange::Default(_)) => matches!(kind, Table | View),
        Alteration::Column(_, ColumnChange::Tuning(_))
        | Alteration::ClusterOn(_)
        | Alteration::ReplicaIdentity(..) => {
            matches!(kind, Table | MaterializedView)
        }
        Alteration::Placement => matches!(kind, Table | MaterializedView | Index),
        Alteration::KeyStatistics(..) => true,
        _ => kind == Table,
    }
}

pub(crate) fn apply(host: &mut dyn Host, locked: &Locked, action: &Alteration) -> Result<()> {
    let table = host.current(locked.table.oid)?;
    match action {
        Alteration::AddColumn { definition, constraints, if_not_exists } => {
            if !column::add(host, &table, definition, *if_not_exists)? {
                return Ok(());
            }
            // Every row has the same value, so if that is not null no row need be read.
            let is_filled =
                host.current(table.oid)?.columns[table.columns.len()].missing != OwnedDatum::Null;
            constraints.iter().try_for_each(|it| {
                let is_met = is_filled && matches!(it, ConstraintDefinition::NotNull(_));
                constraint::add(host, table.oid, it, is_met)
            })
        }
        Alteration::DropColumn { name, if_exists, cascade } => {
            column::drop(host, &table, name, *if_exists, *cascade)
        }
        Alteration::Column(name, change) => column::change(host, &table, name, change),
        Alteration::Constraint(change) => constraint::alter(host, table.oid, change),
        Alteration::Rename(name) => {
            schema::check_may_create(host, table.schema)?;
            naming::claim(host, table.schema, name)?;
            naming::release(host, table.schema, locked.relation().name())?;
            match &locked.index {
                Some(index) => host.edit_index(index.oid, |index| index.name = name.clone()),
                None => host.edit(table.oid, |table| table.name = name.clone()),
            }
        }
        Alteration::Family(change) => crate::family::change(host, locked, change),
        Alteration::ClusterOn(index) => tuning::cluster_on(host, &table, index.as_deref()),
        Alteration::ReplicaIdentity(kind, index) => {
            tuning::set_replica_identity(host, &table, *kind, index.as_deref())
        }
        Alteration::KeyStatistics(number, target) => match &locked.index {
            Some(index) => tuning::set_key_statistics(host, index, *number, *target),
            None => Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "cannot refer to non-index column by number",
            )),
        },
        Alteration::Of(ty) => typed_table::set_type(host, &table, *ty),
        Alteration::Placement => Ok(()),
        Alteration::Protection(change) => crate::access::change_protection(host, locked, *change),
        Alteration::Triggers { .. } => {
            crate::program::trigger::set_firing(host, &table, action, false)
        }
        Alteration::SetSchema(name) => set_schema(host, &table, name),
        Alteration::SetPersistence(persistence) => set_persistence(host, &table, *persistence),
        Alteration::Options { reset, set, .. } => match &locked.index {
            Some(index) => {
                host.edit_index(index.oid, |it| update_options(&mut it.options, reset, set))
            }
            None => {
                host.edit(table.oid, |it| update_options(&mut it.options, reset, set))?;
                crate::view::check_options(host, table.oid)
            }
        },
    }
}

fn set_persistence(host: &mut dyn Host, table: &Table, persistence: Persistence) -> Result<()> {
    if table.is_temporary() {
        let message = format!(
            "cannot change logged status of table \"{}\" because it is temporary",
            table.name
        );
        return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
    }
    if table.persistence == persistence {
        return Ok(());
    }
    host.edit(table.oid, |table| table.persistence = persistence)?;
    if table.kind() == b'r' { rewrite::run(host, table, None) } else { Ok(()) }
}

fn set_schema(host: &mut dyn Host, table: &Table, name: &str) -> Result<()> {
    let refused = |message| Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    if matches!(&table.rows, unlatch_catalog::Rows::Sequence(it) if it.owner.is_some()) {
        return refused("cannot move an owned sequence into another schema");
    }
    let is_temporary = host.catalog().schema_named(name).is_some_and(Schema::is_temporary);
    if is_temporary || name == TEMPORARY_ALIAS || table.is_temporary() {
        return refused("cannot move objects into or out of temporary schemas");
    }
    let schema = match schema::lock(host, name, LockMode::AccessShare)? {
        it if Schema::is_built_in(it) => return Err(schema::system_schema(&table.name)),
        schema if schema == table.schema => return Ok(()),
        schema => schema,
    };
    let mut moved = sequence::owned_by(host, Object::whole(table.oid));
    moved.push(table.oid);
    moved.into_iter().try_for_each(|oid| move_table(host, oid, schema))
}

fn move_table(host: &mut dyn Host, oid: Oid, schema: Oid) -> Result<()> {
    host.lock_table(oid, LockMode::AccessExclusive)?;
    let table = host.current(oid)?;
    for name in table.indexes.iter().map(|index| &index.name).chain([&table.name]) {
        naming::claim(host, schema, name)?;
        naming::release(host, table.schema, name)?;
    }
    host.edit(oid, |table| table.schema = schema)
}

fn alter_schema(host: &mut dyn Host, alter: &Alter) -> Result<()> {
    let oid = schema::lock(host, &alter.name.name, LockMode::AccessExclusive)?;
    let [Alteration::Rename(name)] = &alter.actions[..] else { return Ok(()) };
    if alter.name.name.starts_with("pg_") || Schema::is_built_in(oid) {
        return Err(SqlError::unsupported("renaming a system schema"));
    }
    host.rights().require(
        unlatch_catalog::Class::Database,
        host.catalog().database_oid(),
        unlatch_types::Privileges::CREATE,
    )?;
    schema::claim(host, name)?;
    naming::release(host, Oid::INVALID, &alter.name.name)?;
    host.change(Change::PutSchema(Schema { oid, name: name.as_str().into() }))
}

pub(crate) fn comment(host: &mut dyn Host, comment: &Comment) -> Result<()> {
    let mode = LockMode::ShareUpdateExclusive;
    let object = match (comment.kind, &comment.column) {
        (ObjectKind::Schema, _) => Object::whole(schema::lock(host, &comment.name.name, mode)?),
        (kind, None) => {
            let locked = lock(host, &comment.name, mode)?;
            locked.expect(kind).map(|()| Object::whole(locked.relation().oid()))?
        }
        (_, Some(it))
            if let Some(field) = crate::types::field_to_comment(host, &comment.name, it)? =>
        {
            field
        }
        (kind, Some(column)) => {
            let locked = lock(host, &comment.name, mode)?;
            let is_view = locked.index.is_none() && locked.table.query().is_some();
            locked.expect(if is_view { ObjectKind::of(locked.relation()) } else { kind })?;
            let position = column_position(&locked.table, column)?;
            Object::column(locked.table.oid, locked.table.columns[position].number)
        }
    };
    host.change(Change::Comment(object, comment.text.as_str().into()))
}
