//! The owner of each object of a database, and what has been granted on it.

use super::role::predefined::{DATABASE_OWNER, READ_ALL_STATS};
use super::{AccessChange, Acl, Class, Policy, RowSecurity};
use crate::dependency::Edge;
use crate::{Bond, Catalog, Object, PUBLIC, Part, Relation, Rows, SUPERUSER, TableVersion};
use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};
use std::sync::Arc;
use unlatch_types::{AclItem, Extension, Oid, Privileges, parse_bool};

/// The system relations that are not open to all: they hold passwords, rows or the server's files.
const SECRET_CATALOGS: &str = "pg_authid pg_config pg_file_settings pg_hba_file_rules \
    pg_ident_file_mappings pg_largeobject pg_replication_origin_status pg_shadow pg_statistic \
    pg_statistic_ext_data pg_user_mapping";

/// Those that are open to `pg_read_all_stats`.
const MEMORY_VIEWS: &str =
    "pg_aios pg_backend_memory_contexts pg_shmem_allocations pg_shmem_allocations_numa";

pub const SQL_LANGUAGE: Oid = Oid(14);
pub const PLPGSQL_LANGUAGE: Oid = Oid(13682);

/// The languages in which routines can be written.
pub const LANGUAGES: [(Oid, &str); 2] = [(SQL_LANGUAGE, "sql"), (PLPGSQL_LANGUAGE, "plpgsql")];

#[derive(Debug, Clone, PartialEq)]
pub struct Protection {
    /// A column has none of its own.
    pub owner: Oid,
    /// Without one, the [default](Class::default_acl) holds.
    pub acl: Option<Acl>,
    pub row_security: RowSecurity,
}

/// What a role's new objects of one class start with.
#[derive(Debug, Clone, PartialEq)]
pub struct DefaultPrivileges {
    pub oid: Oid,
    pub role: Oid,
    /// With a schema they add to those without, which replace the class's own.
    pub schema: Option<Oid>,
    pub class: Class,
    pub acl: Acl,
}

/// Why a role cannot be dropped. The discriminant is `pg_shdepend.deptype`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum RoleUse {
    Privileges = b'a',
    Owner = b'o',
    Policy = b'r',
}

#[derive(Clone, Default)]
pub(crate) struct Protections {
    records: RedBlackTreeMapSync<Object, Protection>,
    defaults: RedBlackTreeMapSync<Oid, DefaultPrivileges>,
    default_keys: RedBlackTreeMapSync<(Oid, Option<Oid>, Class), Oid>,
    pub(super) policies: RedBlackTreeMapSync<Oid, Arc<Policy>>,
    /// The inverse of the above, by role.
    uses: RedBlackTreeSetSync<(Oid, Object, RoleUse)>,
    /// Changes whenever someone's rights may have.
    pub version: Option<TableVersion>,
}

impl Protection {
    pub fn new(owner: Oid) -> Self {
        Self { owner, acl: None, row_security: RowSecurity::default() }
    }

    pub fn of_column(acl: Acl) -> Self {
        Self { acl: Some(acl).filter(|acl| !acl.is_empty()), ..Self::new(SUPERUSER) }
    }

    /// Everything for the owner, and these privileges for all.
    pub(crate) fn open_to_all(owner: Oid, class: Class, privileges: Privileges) -> Self {
        let items = [(owner, class.privileges()), (AclItem::PUBLIC, privileges)];
        let acl = items.into_iter().map(|(grantee, given)| AclItem::new(grantee, owner, given));
        Self { acl: Some(acl.collect()), ..Self::new(owner) }
    }

    pub fn acl_for(&self, class: Class) -> Acl {
        self.acl.clone().unwrap_or_else(|| class.default_acl(self.owner))
    }

    pub fn uses(&self) -> Vec<(Oid, RoleUse)> {
        uses(self.owner, self.acl.as_ref())
    }
}

fn uses(owner: Oid, acl: Option<&Acl>) -> Vec<(Oid, RoleUse)> {
    let others = acl.into_iter().flat_map(Acl::roles).filter(|&role| role != owner);
    let mut uses: Vec<_> = others.map(|role| (role, RoleUse::Privileges)).collect();
    uses.push((owner, RoleUse::Owner));
    uses.sort();
    uses.dedup();
    uses
}

impl Protections {
    /// Whether it is a policy, or a set of default privileges.
    pub fn holds(&self, oid: Oid) -> bool {
        self.policies.contains_key(&oid) || self.defaults.contains_key(&oid)
    }

    fn uses_by(&self, object: Object) -> Vec<(Oid, Object, RoleUse)> {
        let mut all = self.records.get(&object).map(Protection::uses).unwrap_or_default();
        all.extend(
            self.defaults.get(&object.oid).iter().flat_map(|it| uses(it.role, Some(&it.acl))),
        );
        let targets = self.policies.get(&object.oid).into_iter().flat_map(|it| &it.roles);
        all.extend(targets.map(|&role| (role, RoleUse::Policy)));
        let droppable = all.into_iter().filter(|&(role, _)| role >= Oid::FIRST_USER);
        droppable.map(|(role, how)| (role, object, how)).collect()
    }

    fn edges(&self, oid: Oid) -> Vec<Edge> {
        let schema = self.defaults.get(&oid).and_then(|it| it.schema);
        let to_schema = schema.map(|it| (Object::whole(it), Object::whole(oid), Bond::Automatic));
        self.policies.get(&oid).map_or_else(|| to_schema.into_iter().collect(), |it| it.edges())
    }
}

impl Catalog {
    pub(crate) fn apply_access(&mut self, change: &AccessChange) {
        let object = change.object();
        self.edit_protections(object, |all| match change {
            AccessChange::Adopt(_, it) | AccessChange::Protect(_, it) => {
                all.records.insert_mut(object, it.clone());
            }
            AccessChange::PutDefaults(it) => {
                all.default_keys.insert_mut((it.role, it.schema, it.class), it.oid);
                all.defaults.insert_mut(it.oid, it.clone());
            }
            AccessChange::PutPolicy(it) => all.policies.insert_mut(it.oid, Arc::new(it.clone())),
            _ => _ = all.records.remove_mut(&object),
        });
        if let AccessChange::Protect(..) | AccessChange::PutPolicy(_) = change {
            self.protections.version = Some(TableVersion::fresh());
        }
    }

    /// Removes what [`Protections::holds`].
    pub(crate) fn remove_access_object(&mut self, oid: Oid) {
        self.edit_protections(Object::whole(oid), |all| {
            if let Some(it) = all.defaults.get(&oid) {
                all.default_keys.remove_mut(&(it.role, it.schema, it.class));
            }
            all.defaults.remove_mut(&oid);
            all.policies.remove_mut(&oid);
            all.version = Some(TableVersion::fresh());
        });
    }

    /// Keeps the inverse maps in step with a change to one object.
    fn edit_protections(&mut self, object: Object, edit: impl FnOnce(&mut Protections)) {
        let all = &mut self.protections;
        let edges = all.edges(object.oid);
        all.uses_by(object).iter().for_each(|it| _ = all.uses.remove_mut(it));
        edit(all);
        all.uses_by(object).into_iter().for_each(|it| all.uses.insert_mut(it));
        self.dependents.replace(edges, all.edges(object.oid));
    }

    pub(super) fn recorded(&self, object: Object) -> Option<&Protection> {
        self.protections.records.get(&object)
    }

    /// The object and those of its columns that have a record.
    pub fn protected(&self, oid: Oid) -> impl Iterator<Item = (Object, &Protection)> {
        let records = self.protections.records.range(Object::whole(oid)..);
        records.map(|(&object, it)| (object, it)).take_while(move |(it, _)| it.oid == oid)
    }

    /// The functions of an extension that have a record.
    pub(crate) fn protected_members(&self, extension: Oid) -> impl Iterator<Item = Object> {
        let blocks = Extension::with_oid(extension).map(Extension::function_oids).into_iter();
        let records = &self.protections.records;
        blocks
            .flat_map(|it| records.range(Object::whole(it.start)..Object::whole(it.end)))
            .map(|it| *it.0)
    }

    /// Of an object of any kind, or of a database.
    pub fn protection(&self, oid: Oid) -> Protection {
        let found = self.recorded(Object::whole(oid));
        let found = found.or_else(|| self.database(oid).map(|it| &it.protection));
        found.cloned().unwrap_or_else(|| self.initial_protection(oid))
    }

    /// What an object has before anyone changes it, if the server made it.
    pub fn initial_protection(&self, oid: Oid) -> Protection {
        let open = Protection::open_to_all;
        let is_among = |names: &str, name| names.split(' ').any(|it| it == name);
        match self.table(oid) {
            _ if oid >= Oid::FIRST_USER => Protection::new(SUPERUSER),
            Some(table) if is_among(MEMORY_VIEWS, &*table.name) => {
                let mut acl = Class::Table.default_acl(SUPERUSER);
                acl.add(AclItem::new(READ_ALL_STATS, SUPERUSER, Privileges::SELECT));
                Protection { acl: Some(acl), ..Protection::new(SUPERUSER) }
            }
            Some(table) if is_among(SECRET_CATALOGS, &*table.name) => {
                open(SUPERUSER, Class::Table, Privileges::NONE)
            }
            Some(_) => open(SUPERUSER, Class::Table, Privileges::SELECT),
            None if oid == crate::PG_TOAST => Protection::new(SUPERUSER),
            None if oid == PUBLIC => open(DATABASE_OWNER, Class::Schema, Privileges::USAGE),
            None if self.schema(oid).is_some() => open(SUPERUSER, Class::Schema, Privileges::USAGE),
            None => Protection::new(SUPERUSER),
        }
    }

    /// The object whose owner is this one's too: the table of an index, a policy, a trigger
    /// or a row type, the element type of an array type, and the range of a multirange.
    /// Otherwise the object itself.
    pub fn principal(&self, oid: Oid) -> Oid {
        match (self.relation(oid), self.policy(oid)) {
            (Some(relation), _) => relation.table().oid,
            (_, Some(policy)) => policy.table,
            _ if let Some(trigger) = self.trigger(oid) => trigger.table,
            _ => self
                .user_type(crate::owner(oid))
                .and_then(|it| it.ty().range().filter(|_| it.ty().domain().is_none()))
                .map_or(crate::owner(oid), |range| range.oid()),
        }
    }

    pub fn owner_of(&self, oid: Oid) -> Oid {
        self.protection(self.principal(oid)).owner
    }

    /// Whose privileges count for what a view reads, unless the current role's do.
    pub fn definer_of(&self, view: &crate::Table) -> Option<Oid> {
        let is_invokers = view.option("security_invoker").and_then(parse_bool) == Some(true);
        (!is_invokers).then(|| self.owner_of(view.oid))
    }

    /// What has been granted on a column.
    pub fn column_acl(&self, table: Oid, number: i16) -> Option<&Acl> {
        self.recorded(Object::column(table, number))?.acl.as_ref()
    }

    pub fn class_of(&self, oid: Oid) -> Class {
        match self.relation(oid) {
            Some(Relation::Table(it)) if matches!(it.rows, Rows::Sequence(_)) => Class::Sequence,
            Some(_) => Class::Table,
            None if self.schema(oid).is_some() => Class::Schema,
            None if self.routine(oid).is_some() || Extension::of_function(oid).is_some() => {
                Class::Function
            }
            None if self.database(oid).is_some() => Class::Database,
            None if self.type_with_oid(oid).is_some() => Class::Type,
            None if LANGUAGES.iter().any(|it| it.0 == oid) => Class::Language,
            None => Class::Other,
        }
    }

    /// The objects of this database that mention a role.
    pub fn uses_of_role(&self, role: Oid) -> impl Iterator<Item = (Object, RoleUse)> {
        let from = (role, Object::whole(Oid::INVALID), RoleUse::Privileges);
        let uses = self.protections.uses.range(from..).take_while(move |it| it.0 == role);
        uses.map(|&(_, object, how)| (object, how))
    }

    pub fn default_privileges(
        &self,
        role: Oid,
        schema: Option<Oid>,
        class: Class,
    ) -> Option<&DefaultPrivileges> {
        self.default_privileges_with_oid(
            *self.protections.default_keys.get(&(role, schema, class))?,
        )
    }

    pub fn default_privileges_with_oid(&self, oid: Oid) -> Option<&DefaultPrivileges> {
        self.protections.defaults.get(&oid)
    }

    pub fn all_default_privileges(&self) -> impl Iterator<Item = &DefaultPrivileges> {
        self.protections.defaults.values()
    }

    /// What follows from a change to an object: the records of its dropped parts go, and if it is
    /// new, then it is its `creator`'s.
    pub(crate) fn consequences(&self, oid: Oid, creator: Option<Oid>) -> Vec<AccessChange> {
        let dropped = self.protected(oid).map(|(it, _)| it).filter(|&it| !self.is_protectable(it));
        let mut changes: Vec<_> = dropped.map(AccessChange::Forget).collect();
        let first = creator.and_then(|creator| self.first_protection(oid, creator));
        changes.extend(first.map(|protection| AccessChange::Adopt(oid, protection)));
        changes
    }

    fn is_protectable(&self, object: Object) -> bool {
        match object.part {
            Part::Column(number) if number < 0 => self.table(object.oid).is_some(),
            _ => self.exists(object) || self.class_of(object.oid) == Class::Language,
        }
    }

    fn first_protection(&self, oid: Oid, owner: Oid) -> Option<Protection> {
        let is_temporary_schema = self.schema(oid).is_some_and(|it| it.is_temporary());
        if !self.exists(Object::whole(oid)) || self.principal(oid) != oid || is_temporary_schema {
            return None;
        }
        let owner = match self.table(oid).map(|table| &table.rows) {
            Some(Rows::Sequence(it)) => it.owner.map_or(owner, |it| self.owner_of(it.table)),
            _ => owner,
        };
        let mut protection = Protection::new(owner);
        if !self.protections.defaults.is_empty() {
            let (class, schema) = (self.class_of(oid), self.schema_of(oid).map(|it| it.oid));
            let usual = class.default_acl(owner).sorted();
            let stated = |schema| self.default_privileges(owner, schema, class).map(|it| &it.acl);
            let added = schema.and_then(|it| stated(Some(it))).map_or(&[][..], |acl| acl);
            let acl: Acl = stated(None).unwrap_or(&usual).iter().chain(added).copied().collect();
            protection.acl = Some(acl.sorted()).filter(|acl| *acl != usual);
        }
        Some(protection).filter(|it| *it != Protection::new(SUPERUSER))
    }
}
