//! GRANT and REVOKE of privileges.
//!
//! The grantor of a privilege is the object's owner, or has the grant option by a chain of grants
//! that leads back to the owner.

use super::{CHANGING, dependent_privileges, invalid_grant, lock_protection, lock_role};
use super::{mention, protect};
use crate::Host;
use std::collections::BTreeMap;
use unlatch_binder::{Grant, column_position};
use unlatch_catalog::{AccessChange, Acl, Catalog, Change, Class, DefaultPrivileges, Object};
use unlatch_catalog::{Part, Protection, Relation};
use unlatch_engine::LockMode;
use unlatch_types::{AclItem, Oid, Privileges, Result, SqlError, SqlState, Type};

/// A list that is being changed, with what it is about.
pub(super) struct Editor<'a> {
    pub catalog: &'a Catalog,
    pub class: Class,
    pub owner: Oid,
    pub acl: Acl,
}

impl Editor<'_> {
    fn options_of(&self, role: Oid) -> Privileges {
        self.catalog.rights(role).held_by(&self.acl, self.class, self.owner).grantable
    }

    /// Also takes away what was granted on the strength of a lost option.
    fn subtract(&mut self, item: AclItem, cascade: bool) -> Result<()> {
        let mut pending = vec![item];
        while let Some(item) = pending.pop() {
            let lost = self.acl.subtract(item) - self.options_of(item.grantee);
            let passed_on = self.acl.iter().filter(|it| it.grantor == item.grantee);
            for it in passed_on.filter(|it| it.privileges.intersects(lost)) {
                if !cascade {
                    return Err(dependent_privileges());
                }
                pending.push(AclItem::new(it.grantee, it.grantor, lost));
            }
        }
        Ok(())
    }

    /// Takes away all that a role has, and all that it has given.
    pub fn exclude(&mut self, role: Oid) -> Result<()> {
        let own = self.acl.iter().filter(|it| it.grantee == role || it.grantor == role);
        own.copied().collect::<Vec<_>>().into_iter().try_for_each(|it| self.subtract(it, true))
    }

    fn check_not_circular(&self, item: AclItem) -> Result<()> {
        if item.grantee == AclItem::PUBLIC {
            return Err(invalid_grant("grant options can only be granted to roles"));
        }
        let mut without = Editor { acl: self.acl.clone(), ..*self };
        for &own in self.acl.iter().filter(|it| it.grantee == item.grantee) {
            without.subtract(own, true)?;
        }
        if !without.options_of(item.grantor).contains(item.grantable) {
            return Err(invalid_grant("grant options cannot be granted back to your own grantor"));
        }
        Ok(())
    }

    fn apply(&mut self, grant: &Grant, grantor: Oid, privileges: Privileges) -> Result<()> {
        for &grantee in &grant.grantees {
            let plain = AclItem::new(grantee, grantor, privileges);
            let with_option = AclItem { grantable: privileges, ..plain };
            let option_alone = AclItem { privileges: Privileges::NONE, ..with_option };
            match (grant.is_revoke, grant.has_option) {
                (false, false) => self.acl.add(plain),
                (false, true) => {
                    self.check_not_circular(with_option)?;
                    self.acl.add(with_option);
                }
                (true, false) => self.subtract(plain, grant.cascade)?,
                (true, true) => self.subtract(option_alone, grant.cascade)?,
            }
        }
        Ok(())
    }
}

/// Of the roles that the current one acts for, the one that may grant the most of what is wanted,
/// and how much that is.
fn best_grantor(host: &dyn Host, acl: &Acl, owner: Oid, wanted: Privileges) -> (Oid, Privileges) {
    let rights = host.rights();
    if rights.is_superuser() {
        return (owner, wanted);
    }
    let options = |role| {
        let own = acl.iter().filter(|it| it.grantee == role).map(|it| it.grantable);
        if role == owner { wanted } else { own.fold(Privileges::NONE, |all, it| all | it) & wanted }
    };
    let candidates = rights.inherited().iter().rev().map(|&role| (role, options(role)));
    candidates.max_by_key(|(_, it)| it.0.count_ones()).unwrap_or((rights.role, Privileges::NONE))
}

/// Whoever has no privilege at all on an object gets an error, and others only a warning.
fn check_any_privilege(host: &dyn Host, class: Class, oid: Oid) -> Result<()> {
    let rights = host.rights();
    let on_column = |(object, _): (Object, _)| matches!(object.part, Part::Column(it) if rights.held_on_column(oid, it).privileges.any());
    let held = rights.held(class, oid);
    let has_any =
        (held.privileges | held.grantable).any() || host.catalog().protected(oid).any(on_column);
    has_any.then_some(()).ok_or_else(|| host.catalog().denial(oid))
}

/// The object's class, and those of the stated privileges that it can have.
fn applicable(host: &mut dyn Host, oid: Oid, grant: &Grant) -> Result<(Class, Privileges)> {
    let catalog = host.catalog();
    let wrong_kind = |message| Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    let class = match (catalog.relation(oid), catalog.class_of(oid)) {
        (Some(Relation::Index(it, _)), _) => {
            return wrong_kind(format!("\"{}\" is an index", it.name));
        }
        (Some(it), Class::Table) if grant.class == Class::Sequence => {
            return wrong_kind(format!("\"{}\" is not a sequence", it.name()));
        }
        (Some(_), class) => class,
        _ if let Some(Type::Array(_)) = catalog.type_with_oid(oid) => {
            return Err(invalid_grant("cannot set privileges of array types")
                .with_hint("Set the privileges of the element type instead."));
        }
        _ => grant.class,
    };
    let stated = grant.privileges.unwrap_or(class.privileges());
    match class {
        _ if class.privileges().contains(stated) => {}
        Class::Sequence => {
            let message = "a sequence only supports USAGE, SELECT, and UPDATE privileges";
            host.notice(SqlError::warning(SqlState::INVALID_GRANT_OPERATION, message));
        }
        _ => return Err(invalid_grant("invalid privilege type USAGE for table")),
    }
    Ok((class, stated & class.privileges()))
}

pub(super) fn on(host: &mut dyn Host, oid: Oid, grant: &Grant) -> Result<()> {
    let (class, privileges) = applicable(host, oid, grant)?;
    check_any_privilege(host, class, oid)?;
    let (principal, owner) = (host.catalog().principal(oid), host.catalog().owner_of(oid));
    let stored = lock_protection(host, principal, CHANGING)?;
    let protection = if principal == oid {
        stored
    } else {
        Protection { owner, ..host.catalog().protection(oid) }
    };
    mention(host, &grant.grantees)?;
    let (owner, whole) = (protection.owner, protection.acl_for(class));
    if privileges.any() {
        let acl = change(host, (Object::whole(oid), class, owner), [&whole; 2], privileges, grant)?;
        protect(host, Object::whole(oid), Protection { acl: Some(acl), ..protection })?;
    }
    for (number, privileges) in columns(host, oid, privileges, grant)? {
        let (object, old) = (Object::column(oid, number), host.catalog().column_acl(oid, number));
        let old = old.cloned().unwrap_or_default();
        let both = whole.iter().chain(&*old).copied().collect();
        let acl = change(host, (object, Class::Column, owner), [&old, &both], privileges, grant)?;
        protect(host, object, Protection::of_column(acl))?;
    }
    Ok(())
}

/// What the statement does to each column. What it revokes on a table, it revokes on those too.
fn columns(
    host: &dyn Host,
    oid: Oid,
    on_whole: Privileges,
    grant: &Grant,
) -> Result<BTreeMap<i16, Privileges>> {
    let mut columns = BTreeMap::new();
    let Some(table) = host.catalog().table(oid) else { return Ok(columns) };
    let implied = on_whole & Class::Column.privileges();
    for (object, protection) in host.catalog().protected(oid) {
        if let (Part::Column(number), Some(_)) = (object.part, &protection.acl) {
            columns.extend((grant.is_revoke && implied.any()).then_some((number, implied)));
        }
    }
    let table = table.with_system_columns();
    for (name, privileges) in &grant.on_columns {
        *columns.entry(table.columns[column_position(&table, name)?].number).or_default() |=
            *privileges;
    }
    Ok(columns)
}

/// The new form of the list `own`, changed as far as `all` gives the current role the options.
fn change(
    host: &mut dyn Host,
    (object, class, owner): (Object, Class, Oid),
    [own, all]: [&Acl; 2],
    wanted: Privileges,
    grant: &Grant,
) -> Result<Acl> {
    let (grantor, allowed) = best_grantor(host, all, owner, wanted);
    let held = host.rights().held_by(all, class, owner);
    if !(allowed | held.privileges | host.rights().held(class, object.oid).privileges).any() {
        return Err(host.catalog().denial(object.oid));
    }
    if !allowed.any() || (allowed != wanted && grant.privileges.is_some()) {
        let amount = if allowed.any() { "not all" } else { "no" };
        let (state, outcome) = match grant.is_revoke {
            true => (SqlState::PRIVILEGE_NOT_REVOKED, "could be revoked"),
            false => (SqlState::PRIVILEGE_NOT_GRANTED, "were granted"),
        };
        let label = host.catalog().label(object.oid);
        let name = label.split_once(' ').map_or("", |(_, name)| name);
        host.notice(SqlError::warning(
            state,
            format!("{amount} privileges {outcome} for \"{name}\""),
        ));
    }
    mention(host, &[grantor])?;
    let mut editor = Editor { catalog: host.catalog(), class, owner, acl: own.clone() };
    // On a column, the option may come from the table's list, which has its own check.
    let inherited = AclItem { grantable: allowed, ..AclItem::new(grantor, Oid::INVALID, allowed) };
    let is_from_table = class == Class::Column && !editor.options_of(grantor).contains(allowed);
    if is_from_table {
        editor.acl.add(inherited);
    }
    editor.apply(grant, grantor, allowed)?;
    editor.acl.subtract(inherited);
    Ok(editor.acl)
}

/// ALTER DEFAULT PRIVILEGES.
pub(super) fn by_default(
    host: &mut dyn Host,
    roles: &[Oid],
    schemas: &[Oid],
    grant: &Grant,
) -> Result<()> {
    if !grant.class.privileges().contains(grant.privileges.unwrap_or_default()) {
        return Err(invalid_grant("invalid privilege type USAGE for relation"));
    }
    mention(host, &grant.grantees)?;
    for &role in roles {
        if !host.rights().acts_for(role) {
            return Err(SqlError::denied("permission denied to change default privileges"));
        }
        lock_role(host, role, CHANGING)?;
        for &schema in schemas {
            lock_protection(host, schema, LockMode::AccessShare)?;
            change_defaults(host, role, Some(schema), grant)?;
        }
        if schemas.is_empty() {
            change_defaults(host, role, None, grant)?;
        }
    }
    Ok(())
}

fn change_defaults(
    host: &mut dyn Host,
    role: Oid,
    schema: Option<Oid>,
    grant: &Grant,
) -> Result<()> {
    let (catalog, class) = (host.catalog(), grant.class);
    let mut defaults =
        catalog.default_privileges(role, schema, class).cloned().unwrap_or_else(|| {
            DefaultPrivileges {
                oid: Oid::INVALID,
                role,
                schema,
                class,
                acl: usual(role, schema, class),
            }
        });
    let mut editor = Editor { catalog, class, owner: role, acl: defaults.acl };
    editor.apply(grant, role, grant.privileges.unwrap_or(class.privileges()))?;
    defaults.acl = editor.acl.sorted();
    store_defaults(host, defaults)
}

/// The default privileges that need no record.
fn usual(role: Oid, schema: Option<Oid>, class: Class) -> Acl {
    if schema.is_some() { Acl::default() } else { class.default_acl(role).sorted() }
}

pub(super) fn store_defaults(host: &mut dyn Host, mut defaults: DefaultPrivileges) -> Result<()> {
    let is_usual = defaults.acl == usual(defaults.role, defaults.schema, defaults.class);
    match defaults.oid {
        Oid::INVALID if is_usual => return Ok(()),
        oid if is_usual => return host.change(Change::Remove(oid)),
        Oid::INVALID => defaults.oid = host.new_oid()?,
        _ => {}
    }
    host.change(AccessChange::PutDefaults(defaults).into())
}
