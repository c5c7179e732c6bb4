//! OWNER TO, REASSIGN OWNED and DROP OWNED.

use super::grant::{Editor, store_defaults};
use super::{CHANGING, lock_protection, lock_role, membership, mention, protect};
use crate::drop::{self, Behavior};
use crate::lock::Locked;
use crate::{Host, sequence};
use unlatch_binder::ProtectionChange;
use unlatch_catalog::{AccessChange, Class, DefaultPrivileges, Object, Part, Protection};
use unlatch_catalog::{RoleUse, Rows};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

/// A part of ALTER TABLE.
pub(crate) fn change_protection(
    host: &mut dyn Host,
    Locked { table, index }: &Locked,
    change: ProtectionChange,
) -> Result<()> {
    let mut protection = host.catalog().protection(table.oid);
    match (change, &table.rows) {
        (ProtectionChange::Owner(owner), _) if owner == protection.owner => return Ok(()),
        (ProtectionChange::Owner(_), _) if let Some(index) = index => {
            let message = format!("cannot change owner of index \"{}\"", index.name);
            let warning = SqlError::warning(SqlState::WRONG_OBJECT_TYPE, message);
            host.notice(warning.with_hint("Change the ownership of the index's table instead."));
            return Ok(());
        }
        (ProtectionChange::Owner(_), Rows::Sequence(it)) if it.owner.is_some() => {
            let message = format!("cannot change owner of sequence \"{}\"", table.name);
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        (ProtectionChange::Owner(owner), _) => return set(host, table.oid, owner),
        (ProtectionChange::EnableRowSecurity(it), _) => protection.row_security.is_enabled = it,
        (ProtectionChange::ForceRowSecurity(it), _) => protection.row_security.is_forced = it,
    }
    protect(host, Object::whole(table.oid), protection)
}

pub(super) fn set(host: &mut dyn Host, object: Oid, owner: Oid) -> Result<()> {
    host.rights().require_owner(object)?;
    if host.catalog().principal(object) != object {
        let message = format!(
            "cannot alter {}, which is part of another object",
            host.catalog().label(object)
        );
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    if lock_protection(host, object, CHANGING)?.owner == owner {
        return Ok(());
    }
    check_transfer(host, object, owner)?;
    transfer(host, object, owner)
}

/// Nobody gains by it what dropping the object and making it anew would not give.
fn check_transfer(host: &dyn Host, object: Oid, owner: Oid) -> Result<()> {
    let (catalog, rights) = (host.catalog(), host.rights());
    rights.require_owner(object)?;
    rights.require_becoming(owner)?;
    match (catalog.class_of(object), catalog.schema_of(object)) {
        _ if rights.is_superuser() => Ok(()),
        (Class::Database, _) if !rights.attributes.creates_databases => {
            Err(SqlError::denied("permission denied to change owner of database"))
        }
        (Class::Schema, _) => {
            rights.require(Class::Database, catalog.database_oid(), Privileges::CREATE)
        }
        (_, Some(schema)) if !schema.is_temporary() => {
            catalog.rights(owner).require(Class::Schema, schema.oid, Privileges::CREATE)
        }
        _ => Ok(()),
    }
}

/// The new owner takes the old one's place in every grant. A table's sequences go with it.
fn transfer(host: &mut dyn Host, object: Oid, owner: Oid) -> Result<()> {
    mention(host, &[owner])?;
    for oid in sequence::owned_by(host, Object::whole(object)).into_iter().chain([object]) {
        let old = lock_protection(host, oid, CHANGING)?;
        let columns = host.catalog().protected(oid).filter(|(it, _)| it.part != Part::Whole);
        let columns = columns.filter_map(|(column, it)| Some((column, it.acl.clone()?)));
        for (column, acl) in columns.collect::<Vec<_>>() {
            protect(host, column, Protection::of_column(acl.transferred(old.owner, owner)))?;
        }
        let acl = old.acl.as_ref().map(|acl| acl.transferred(old.owner, owner));
        protect(host, Object::whole(oid), Protection { owner, acl, ..old })?;
    }
    Ok(())
}

/// What mentions these roles, in this database and among the databases themselves.
fn uses(host: &mut dyn Host, roles: &[Oid], verb: &str) -> Result<Vec<(Oid, Object, RoleUse)>> {
    let mut all = Vec::new();
    for &role in roles {
        if !host.rights().acts_for(role) {
            return Err(SqlError::denied(format!("permission denied to {verb} objects")));
        }
        let name = lock_role(host, role, LockMode::AccessShare)?.name;
        if role < Oid::FIRST_USER {
            let message = format!(
                "cannot {verb} objects owned by role {name} because they are required by the database system"
            );
            return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message));
        }
        all.extend(host.catalog().uses_of_role(role).map(|(object, how)| (role, object, how)));
        for database in host.catalog().databases() {
            let own = database.protection.uses().into_iter().filter(|it| it.0 == role);
            all.extend(own.map(|(_, how)| (role, Object::whole(database.oid), how)));
        }
    }
    Ok(all)
}

pub(super) fn reassign(host: &mut dyn Host, roles: &[Oid], owner: Oid) -> Result<()> {
    if !host.rights().acts_for(owner) {
        return Err(SqlError::denied("permission denied to reassign objects"));
    }
    for (role, Object { oid, .. }, how) in uses(host, roles, "reassign")? {
        // Default privileges are not recorded as objects are, and so stay.
        if how == RoleUse::Owner && lock_protection(host, oid, CHANGING)?.owner == role {
            set(host, oid, owner)?;
        }
    }
    Ok(())
}

pub(super) fn drop_owned(host: &mut dyn Host, roles: &[Oid], cascade: bool) -> Result<()> {
    let mut doomed = Vec::new();
    for (role, object, how) in uses(host, roles, "drop")? {
        match how {
            RoleUse::Owner if host.catalog().database(object.oid).is_some() => {}
            RoleUse::Owner => doomed.push(object),
            RoleUse::Privileges => revoke_all(host, object, role)?,
            RoleUse::Policy => {
                let table = host.catalog().principal(object.oid);
                host.lock_table(table, LockMode::AccessExclusive)?;
                let Some(mut policy) = host.catalog().policy(object.oid).cloned() else { continue };
                policy.roles.retain(|&it| it != role);
                doomed.extend(policy.roles.is_empty().then_some(object));
                host.change(AccessChange::PutPolicy(policy).into())?;
            }
        }
    }
    membership::remove(host, |_, it| roles.contains(&it.grantor))?;
    drop::objects(host, &doomed, if cascade { Behavior::Cascade } else { Behavior::Restrict })
}

fn revoke_all(host: &mut dyn Host, object: Object, role: Oid) -> Result<()> {
    let without = |host: &dyn Host, class, owner, acl| {
        let mut editor = Editor { catalog: host.catalog(), class, owner, acl };
        editor.exclude(role).map(|()| editor.acl)
    };
    if let Some(owner) = host.catalog().default_privileges_with_oid(object.oid).map(|it| it.role) {
        lock_role(host, owner, CHANGING)?;
        let Some(old) = host.catalog().default_privileges_with_oid(object.oid) else {
            return Ok(());
        };
        let acl = without(host, old.class, owner, old.acl.clone())?;
        let new = DefaultPrivileges { acl, ..*old };
        return store_defaults(host, new);
    }
    let old = lock_protection(host, object.oid, CHANGING)?;
    let new = match object.part {
        Part::Column(number) => {
            let acl = host.catalog().column_acl(object.oid, number).cloned().unwrap_or_default();
            Protection::of_column(without(host, Class::Column, old.owner, acl)?)
        }
        _ => {
            let class = host.catalog().class_of(object.oid);
            Protection { acl: Some(without(host, class, old.owner, old.acl_for(class))?), ..old }
        }
    };
    protect(host, object, new)
}
