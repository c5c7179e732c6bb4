//! What one role may do.

use super::role::predefined::*;
use super::{Acl, Attributes, Class, Membership};
use crate::{Catalog, Relation, SUPERUSER, Table, TableVersion};
use std::collections::HashSet;
use unlatch_types::{AclItem, Oid, Privileges, Result, SqlError};

/// Whom statements run as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Actor {
    pub role: Oid,
    /// The setting. Without it, a statement that policies would affect fails.
    pub row_security: bool,
}

/// While two are equal, whatever one was allowed the other is allowed too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Standing {
    pub actor: Actor,
    version: Option<TableVersion>,
    /// Whether the server itself wrote the statement, so that neither privileges nor policies apply.
    pub is_trusted: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Held {
    pub privileges: Privileges,
    pub grantable: Privileges,
}

pub struct Rights<'a> {
    catalog: &'a Catalog,
    pub role: Oid,
    pub attributes: Attributes,
    /// The role and those whose privileges it inherits, the nearest first.
    inherited: Vec<Oid>,
}

impl Default for Actor {
    fn default() -> Self {
        Self { role: SUPERUSER, row_security: true }
    }
}

impl Standing {
    pub(crate) fn unversioned() -> Self {
        Self { actor: Actor::default(), version: None, is_trusted: false }
    }
}

impl Catalog {
    pub(crate) fn standing(&self, actor: Actor) -> Standing {
        // The later of the two names the state of both, as each change takes a fresh version.
        Standing {
            actor,
            version: self.protections.version.max(Some(self.globals.roles.version)),
            is_trusted: false,
        }
    }

    pub fn is_superuser(&self, role: Oid) -> bool {
        role == SUPERUSER || self.role_with_oid(role).is_some_and(|it| it.attributes.is_superuser)
    }

    pub fn rights(&self, role: Oid) -> Rights<'_> {
        // The first superuser is always one.
        let absent = Attributes { is_superuser: role == SUPERUSER, ..Attributes::default() };
        let attributes = self.role_with_oid(role).map_or(absent, |it| it.attributes);
        Rights { catalog: self, role, attributes, inherited: self.reached(role, |it| it.inherits) }
    }

    /// The role, and those that such memberships lead to from it, the nearest first.
    pub fn reached(&self, role: Oid, follows: impl Fn(&Membership) -> bool) -> Vec<Oid> {
        let database_owner = self.database(self.database_oid()).map(|it| it.protection.owner);
        let (mut roles, mut seen, mut next) = (vec![role], HashSet::new(), 0);
        while let Some(&member) = roles.get(next) {
            let granted = self.role_with_oid(member).into_iter().flat_map(|it| &it.memberships);
            let granted = granted.filter(|it| follows(it)).map(|it| it.role);
            let implied = (database_owner == Some(member)).then_some(DATABASE_OWNER);
            roles.extend(granted.chain(implied).filter(|&it| seen.insert(it)));
            next += 1;
        }
        roles
    }

    /// An object's noun and bare name, for a refusal.
    pub fn label(&self, oid: Oid) -> String {
        let name = match self.relation(oid) {
            Some(Relation::Index(index, _)) => return format!("index {}", index.name),
            Some(Relation::Table(table)) => return table_label(table),
            None if let Some(it) = self.auxiliary(oid) => {
                return format!("{} {}", it.kind().noun(), it.name);
            }
            None if let Some(it) = super::LANGUAGES.iter().find(|it| it.0 == oid) => it.1.into(),
            None if let Some(schema) = self.schema(oid) => schema.name.to_string(),
            None if let Some(database) = self.database(oid) => database.name.clone(),
            None if let Some(ty) = self.type_with_oid(oid) => ty.to_string(),
            None if let Some(routine) = self.routine(oid) => {
                let noun = match routine.kind() {
                    b'p' => "procedure",
                    b'a' => "aggregate",
                    _ => "function",
                };
                return format!("{noun} {}", routine.name);
            }
            None if let Some(it) = unlatch_types::Extension::of_function(oid) => {
                format!("of extension {}", it.name())
            }
            None if let Some(program) = self.program(oid) => program.name().to_owned(),
            None => oid.to_string(),
        };
        format!("{} {name}", self.class_of(oid).noun())
    }

    pub fn denial(&self, oid: Oid) -> SqlError {
        SqlError::denied(format!("permission denied for {}", self.label(oid)))
    }
}

fn table_label(table: &Table) -> String {
    let noun = match table.kind() {
        b'v' => "view",
        b'm' => "materialized view",
        b'S' => "sequence",
        _ => "table",
    };
    format!("{noun} {}", table.name)
}

impl Rights<'_> {
    pub fn is_superuser(&self) -> bool {
        self.attributes.is_superuser
    }

    /// Whether it has the privileges of a role.
    pub fn acts_for(&self, role: Oid) -> bool {
        self.is_superuser() || self.inherited.contains(&role)
    }

    /// Whether what is given to this role, or to PUBLIC, reaches it. A superuser is no exception.
    pub fn is_among(&self, grantee: Oid) -> bool {
        grantee == AclItem::PUBLIC || self.inherited.contains(&grantee)
    }

    pub fn inherited(&self) -> &[Oid] {
        &self.inherited
    }

    pub fn is_member_of(&self, role: Oid) -> bool {
        self.is_superuser() || self.catalog.reached(self.role, |_| true).contains(&role)
    }

    /// Whether it may SET ROLE.
    pub fn can_become(&self, role: Oid) -> bool {
        self.is_superuser() || self.catalog.reached(self.role, |it| it.can_set).contains(&role)
    }

    pub fn require_becoming(&self, role: Oid) -> Result<()> {
        self.can_become(role).then_some(()).ok_or_else(|| {
            let name = self.catalog.role_name(role);
            SqlError::denied(format!("must be able to SET ROLE \"{name}\""))
        })
    }

    /// Whether it has the ADMIN option on a role.
    pub fn administers(&self, role: Oid) -> bool {
        let all = || self.catalog.reached(self.role, |_| true);
        self.is_superuser() || self.admin_among(&all(), role).is_some()
    }

    /// The first of these roles that was itself given the ADMIN option on `role`.
    pub fn admin_among(&self, members: &[Oid], role: Oid) -> Option<Oid> {
        let mut members = members.iter().filter_map(|&it| self.catalog.role_with_oid(it));
        let grants = |it: &Membership| it.role == role && it.is_admin;
        members.find(|member| member.memberships.iter().any(grants)).map(|member| member.oid)
    }

    pub fn owns(&self, object: Oid) -> bool {
        self.is_superuser() || self.acts_for(self.catalog.owner_of(object))
    }

    pub fn require_owner(&self, object: Oid) -> Result<()> {
        let refusal =
            || SqlError::denied(format!("must be owner of {}", self.catalog.label(object)));
        self.owns(object).then_some(()).ok_or_else(refusal)
    }

    /// `action` completes "must be superuser to".
    pub fn require_superuser(&self, action: &str) -> Result<()> {
        let refusal = || SqlError::denied(format!("must be superuser to {action}"));
        self.is_superuser().then_some(()).ok_or_else(refusal)
    }

    /// Fails unless it has the privileges of a predefined role.
    pub fn require_role(&self, role: Oid, action: &str) -> Result<()> {
        self.acts_for(role).then_some(()).ok_or_else(|| {
            let name = self.catalog.role_name(role);
            SqlError::denied(format!("permission denied to {action}"))
                .with_detail(format!("It takes the privileges of the \"{name}\" role."))
        })
    }

    /// What a list gives it. An owner may always grant, even what it has revoked from itself.
    pub fn held_by(&self, acl: &Acl, class: Class, owner: Oid) -> Held {
        let mut held = Held::default();
        for item in acl.iter().filter(|item| self.is_among(item.grantee)) {
            held.privileges |= item.privileges;
            held.grantable |= item.grantable;
        }
        if self.acts_for(owner) {
            held.grantable = class.privileges();
        }
        held
    }

    pub fn held(&self, class: Class, object: Oid) -> Held {
        let (catalog, all) = (self.catalog, class.privileges());
        if self.is_superuser() {
            return Held { privileges: all, grantable: all };
        }
        // An array type has the privileges of its elements' type.
        let element =
            || catalog.type_with_oid(object).filter(|it| it.domain().is_none())?.element();
        let element = if class == Class::Type { element() } else { None };
        let object = element.map_or(object, |it| it.oid());
        if catalog.schema(object).is_some_and(|schema| schema.is_temporary()) {
            return Held::default();
        }
        let (owner, acl) = (catalog.owner_of(object), catalog.protection(object).acl);
        let mut held = self.held_by(&acl.unwrap_or_else(|| class.default_acl(owner)), class, owner);
        held.privileges |= self.held_everywhere(class) & all;
        if class == Class::Table && object < Oid::FIRST_USER {
            held.privileges = held.privileges - Privileges::lettered("awdD");
        }
        held
    }

    /// What the predefined roles give.
    fn held_everywhere(&self, class: Class) -> Privileges {
        let given: &[_] = match class {
            Class::Table | Class::Sequence => {
                &[(READ_ALL_DATA, "r"), (WRITE_ALL_DATA, "awd"), (MAINTAIN, "m")]
            }
            Class::Schema => &[(READ_ALL_DATA, "U"), (WRITE_ALL_DATA, "U")],
            _ => &[],
        };
        let given = given.iter().filter(|(role, _)| self.acts_for(*role));
        given.fold(Privileges::NONE, |all, (_, letters)| all | Privileges::lettered(letters))
    }

    /// What it has on a column, apart from what it has on the whole table.
    pub fn held_on_column(&self, table: Oid, number: i16) -> Held {
        let held = |acl| self.held_by(acl, Class::Column, self.catalog.owner_of(table));
        self.catalog.column_acl(table, number).map(held).unwrap_or_default()
    }

    /// Whether it has any of the privileges.
    pub fn has(&self, class: Class, object: Oid, privileges: Privileges) -> bool {
        self.is_superuser() || self.held(class, object).privileges.intersects(privileges)
    }

    pub fn require(&self, class: Class, object: Oid, privileges: Privileges) -> Result<()> {
        self.has(class, object, privileges).then_some(()).ok_or_else(|| self.catalog.denial(object))
    }

    pub fn require_execute(&self, routines: impl IntoIterator<Item = Oid>) -> Result<()> {
        routines
            .into_iter()
            .try_for_each(|it| self.require(Class::Function, it, Privileges::EXECUTE))
    }

    /// Whether it has a privilege on the table, or else on each of these columns. Where there
    /// are none, any column will do.
    pub fn has_on_columns(&self, table: Oid, numbers: &[i16], privilege: Privileges) -> bool {
        let has = |number| self.held_on_column(table, number).privileges.intersects(privilege);
        let has_any = || {
            let mut parts = self.catalog.protected(table).map(|(object, _)| object.part);
            parts.any(
                |part| matches!(part, crate::Part::Column(number) if number > 0 && has(number)),
            )
        };
        self.has(Class::Table, table, privilege)
            || if numbers.is_empty() { has_any() } else { numbers.iter().all(|&it| has(it)) }
    }

    /// Whether an error may repeat the values in these columns of any row of a table.
    pub fn may_see(&self, table: Oid, numbers: &[i16]) -> bool {
        !self.is_under_policies(table) && self.has_on_columns(table, numbers, Privileges::SELECT)
    }

    /// Whether a table's policies decide which of its rows the role sees and writes.
    pub fn is_under_policies(&self, table: Oid) -> bool {
        let security = self.catalog.row_security(table);
        security.is_enabled
            && !(self.is_superuser() || self.attributes.bypasses_row_security)
            && (security.is_forced || !self.owns(table))
    }
}
