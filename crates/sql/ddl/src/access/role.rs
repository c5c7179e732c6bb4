//! CREATE ROLE, ALTER ROLE and DROP ROLE.

use super::{CHANGING, lock_protection, lock_role, membership, password};
use crate::drop::describe;
use crate::lock::skip;
use crate::{Host, naming};
use unlatch_binder::{MembershipChange, RoleOptions, Utility};
use unlatch_catalog::{AccessChange, Attributes, CatalogView, Rights, Role, RoleUse, SUPERUSER};
use unlatch_catalog::{SettingDefaults, undefined_role};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// The attributes that only those who have them may give or take away.
const EXCLUSIVE: [&str; 4] = ["SUPERUSER", "CREATEDB", "REPLICATION", "BYPASSRLS"];

fn denied(verb: &str, detail: impl Into<String>) -> SqlError {
    SqlError::denied(format!("permission denied to {verb} role")).with_detail(detail)
}

fn check_attributes(rights: &Rights, verb: &str, stated: [bool; 7]) -> Result<()> {
    let all = Attributes::NAMES.into_iter().zip(stated).zip(rights.attributes.flags());
    for ((name, is_stated), has) in all {
        if is_stated && !has && !rights.is_superuser() && EXCLUSIVE.contains(&name) {
            let detail =
                format!("Only roles with the {name} attribute may give it or take it away.");
            return Err(denied(verb, detail));
        }
    }
    Ok(())
}

fn check_manages(rights: &Rights, verb: &str, role: &Role) -> Result<()> {
    match role.attributes.is_superuser {
        _ if rights.is_superuser() => Ok(()),
        true => Err(denied(verb, format!("Only a superuser may {verb} a superuser."))),
        false if rights.attributes.creates_roles && rights.administers(role.oid) => Ok(()),
        false => {
            let needed = "the CREATEROLE attribute and the ADMIN option";
            Err(denied(verb, format!("It takes {needed} on role \"{}\".", role.name)))
        }
    }
}

fn check_not_reserved(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        return Err(SqlError::new(
            SqlState::RESERVED_NAME,
            format!("role name \"{name}\" is reserved"),
        )
        .with_detail("Role names starting with \"pg_\" are reserved."));
    }
    Ok(())
}

fn claim(host: &mut dyn Host, name: &str) -> Result<()> {
    check_not_reserved(name)?;
    let is_free = host.catalog().role(name).is_none()
        && naming::await_claim(host, |_, storage| CatalogView::claim_role_name(storage, name))?;
    is_free.then_some(()).ok_or_else(|| {
        SqlError::new(SqlState::DUPLICATE_OBJECT, format!("role \"{name}\" already exists"))
    })
}

fn store(host: &mut dyn Host, mut role: Role, options: &RoleOptions) -> Result<()> {
    for (flag, stated) in role.attributes.flags_mut().into_iter().zip(options.flags) {
        *flag = stated.unwrap_or(*flag);
    }
    if role.oid == SUPERUSER && !role.attributes.is_superuser {
        return Err(SqlError::new(
            SqlState::FEATURE_NOT_SUPPORTED,
            "permission denied to alter role",
        )
        .with_detail("The bootstrap superuser must have the SUPERUSER attribute."));
    }
    role.connection_limit = options.connection_limit.unwrap_or(role.connection_limit);
    role.valid_until = options.valid_until.or(role.valid_until);
    role.password = match &options.password {
        Some(Some(stated)) => password::verifier(host, stated)?,
        Some(None) => None,
        None => role.password,
    };
    host.change(AccessChange::PutRole(role).into())
}

fn add_members(host: &mut dyn Host, roles: &[Oid], members: &[Oid], is_admin: bool) -> Result<()> {
    let (roles, members, is_admin) = (roles.into(), members.into(), is_admin.then_some(true));
    membership::change(host, &MembershipChange { roles, members, is_admin, ..Default::default() })
}

pub(super) fn create(host: &mut dyn Host, name: &str, options: &RoleOptions) -> Result<()> {
    let rights = host.rights();
    let creator = Some(rights.role).filter(|_| !rights.is_superuser());
    if creator.is_some() && !rights.attributes.creates_roles {
        return Err(denied("create", "Only roles with the CREATEROLE attribute may create roles."));
    }
    check_attributes(&rights, "create", options.flags.map(|it| it == Some(true)))?;
    claim(host, name)?;
    let oid = host.transaction().0.allocate_oid()?;
    store(host, Role::new(oid, name), options)?;
    add_members(host, &options.member_of, &[oid], false)?;
    if let Some(creator) = creator {
        let administration = MembershipChange {
            roles: vec![oid],
            members: vec![creator],
            is_admin: Some(true),
            inherits: Some(false),
            can_set: Some(false),
            ..Default::default()
        };
        host.as_role(SUPERUSER, |host| membership::change(host, &administration))?;
        let options = host.routine_setting("createrole_self_grant", &[])?.1;
        let [inherits, can_set] =
            ["inherit", "set"].map(|it| Some(options.to_ascii_lowercase().contains(it)));
        if !options.trim().is_empty() {
            let own = MembershipChange { is_admin: None, inherits, can_set, ..administration };
            membership::change(host, &own)?;
        }
    }
    add_members(host, &[oid], &options.members, false)?;
    add_members(host, &[oid], &options.admins, true)
}

/// Checks before it waits for the lock, and again with it.
fn lock_checked(
    host: &mut dyn Host,
    oid: Oid,
    mode: LockMode,
    check: impl Fn(&Rights, &Role) -> Result<()>,
) -> Result<Role> {
    host.catalog().role_with_oid(oid).map_or(Ok(()), |role| check(&host.rights(), role))?;
    let role = lock_role(host, oid, mode)?;
    check(&host.rights(), &role).map(|()| role)
}

pub(super) fn alter(host: &mut dyn Host, oid: Oid, options: &RoleOptions) -> Result<()> {
    let own = RoleOptions { password: None, members: Vec::new(), ..options.clone() };
    let role = lock_checked(host, oid, CHANGING, |rights, role| {
        check_not_reserved(&role.name)?;
        let is_own_affair = options.password.is_none() || rights.role == oid;
        if own != RoleOptions::default() || !is_own_affair || role.attributes.is_superuser {
            check_manages(rights, "alter", role)?;
        }
        check_attributes(rights, "alter", options.flags.map(|it| it.is_some()))
    })?;
    store(host, role, options)?;
    add_members(host, &[oid], &options.members, false)
}

/// Whether the connection acts as this role, or would after RESET ROLE.
fn is_in_use(host: &dyn Host, role: Oid) -> bool {
    [host.rights().role, host.outer_role(), host.session_role()].contains(&role)
}

pub(super) fn rename(host: &mut dyn Host, oid: Oid, name: &str) -> Result<()> {
    if is_in_use(host, oid) {
        let message = "current user cannot be renamed";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let role = lock_checked(host, oid, CHANGING, |rights, role| {
        check_not_reserved(&role.name).and_then(|()| check_manages(rights, "rename", role))
    })?;
    claim(host, name)?;
    CatalogView::release_role_name(host.storage(), &role.name)?;
    host.change(AccessChange::PutRole(Role { name: name.into(), ..role }).into())
}

pub(super) fn comment(host: &mut dyn Host, oid: Oid, text: Option<&str>) -> Result<()> {
    let role = lock_checked(host, oid, CHANGING, |rights, it| check_manages(rights, "alter", it))?;
    let comment = text.filter(|it| !it.is_empty()).map(str::to_owned);
    host.change(AccessChange::PutRole(Role { comment, ..role }).into())
}

pub(super) fn set_default(
    host: &mut dyn Host,
    role: Oid,
    database: Oid,
    setting: &Utility,
) -> Result<()> {
    match (role, database) {
        (Oid::INVALID, Oid::INVALID) => {
            host.rights().require_superuser("alter settings globally")?;
            lock_role(host, SUPERUSER, CHANGING)?;
        }
        (Oid::INVALID, _) => {
            host.rights().require_owner(database)?;
            lock_protection(host, database, CHANGING)?;
        }
        _ => {
            lock_checked(host, role, CHANGING, |rights, role| {
                check_not_reserved(&role.name)?;
                if rights.role == role.oid { Ok(()) } else { check_manages(rights, "alter", role) }
            })?;
            if database != Oid::INVALID {
                lock_protection(host, database, LockMode::AccessShare)?;
            }
        }
    }
    let mut values = host.catalog().setting_defaults(database, role).to_vec();
    host.edit_settings(&mut values, setting)?;
    host.change(AccessChange::PutSettings(SettingDefaults { database, role, values }).into())
}

/// Removes the settings of a role or a database that is being dropped.
pub(crate) fn forget_settings(host: &mut dyn Host, oid: Oid) -> Result<()> {
    let all =
        host.catalog().all_setting_defaults().filter(|it| it.role == oid || it.database == oid);
    let emptied: Vec<_> = all.map(|it| SettingDefaults { values: Vec::new(), ..*it }).collect();
    emptied.into_iter().try_for_each(|it| host.change(AccessChange::PutSettings(it).into()))
}

pub(super) fn drop(host: &mut dyn Host, names: &[String], if_exists: bool) -> Result<()> {
    if !host.rights().is_superuser() && !host.rights().attributes.creates_roles {
        return Err(denied("drop", "Only roles with the CREATEROLE attribute may drop roles."));
    }
    let mut doomed: Vec<Role> = Vec::new();
    for name in names {
        let oid = match host.catalog().role(name) {
            Some(role) if doomed.iter().any(|it| it.oid == role.oid) => continue,
            Some(role) => role.oid,
            None if if_exists => {
                skip(host, SqlState::SUCCESSFUL_COMPLETION, &undefined_role(name));
                continue;
            }
            None => return Err(undefined_role(name)),
        };
        if is_in_use(host, oid) {
            return Err(SqlError::new(SqlState::OBJECT_IN_USE, "current user cannot be dropped"));
        }
        let check = |rights: &Rights, role: &Role| check_manages(rights, "drop", role);
        doomed.push(lock_checked(host, oid, LockMode::AccessExclusive, check)?);
    }
    let is_doomed = |oid| doomed.iter().any(|it| it.oid == oid);
    membership::remove(host, |member, it| is_doomed(member) || is_doomed(it.role))?;
    for role in &doomed {
        check_unused(host, role)?;
        forget_settings(host, role.oid)?;
        CatalogView::release_role_name(host.storage(), &role.name)?;
        host.change(AccessChange::RemoveRole(role.oid).into())?;
    }
    Ok(())
}

fn check_unused(host: &mut dyn Host, Role { oid, name, .. }: &Role) -> Result<()> {
    let refusal = |message| SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message);
    if *oid < Oid::FIRST_USER {
        let reason = "it is required by the database system";
        return Err(refusal(format!("cannot drop role {name} because {reason}")));
    }
    let (cluster, catalog) = (host.transaction().0.shared().committed(), host.catalog());
    let line = |how, object: String| match how {
        RoleUse::Owner => format!("owner of {object}"),
        RoleUse::Privileges => format!("privileges for {object}"),
        RoleUse::Policy => format!("target of {object}"),
    };
    let mut lines: Vec<_> =
        catalog.uses_of_role(*oid).map(|(object, how)| line(how, describe(host, object))).collect();
    for database in catalog.databases() {
        let uses = database.protection.uses().into_iter().filter(|(role, _)| role == oid);
        lines.extend(uses.map(|(_, how)| line(how, catalog.label(database.oid))));
        match cluster.catalog(database.oid).uses_of_role(*oid).count() {
            _ if database.oid == catalog.database_oid() => {}
            0 => {}
            1 => lines.push(format!("1 object in database {}", database.name)),
            count => lines.push(format!("{count} objects in database {}", database.name)),
        }
    }
    for member in catalog.roles() {
        lines.extend(member.memberships.iter().filter(|it| it.grantor == *oid).map(|it| {
            let role = catalog.role_name(it.role);
            format!("privileges for membership of role {} in role {role}", member.name)
        }));
    }
    if lines.is_empty() {
        return Ok(());
    }
    lines.truncate(crate::drop::MOST_LISTED);
    let message = format!("role \"{name}\" cannot be dropped because some objects depend on it");
    Err(refusal(message).with_detail(lines.join("\n")))
}
