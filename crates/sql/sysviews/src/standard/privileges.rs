//! The privileges that the current roles have given or been given, and those roles.

use super::data_type::name_of;
use super::routines::own_names;
use super::{names, table};
use crate::classes::sequence;
use crate::owners::*;
use crate::programs::routine;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::types_of;
use crate::value::Value;
use unlatch_catalog::{Class, Column, Table, predefined};
use unlatch_types::{AclItem, Oid, Privileges};

/// One privilege from one role to another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Grant {
    grantor: Oid,
    grantee: Oid,
    privilege: &'static str,
    is_grantable: bool,
}

/// The views whose names start with `role_` leave out what concerns the current roles only as PUBLIC.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Roles,
    RolesAndPublic,
}

impl Grant {
    fn listed(
        scope: &Scope<'_>,
        object: Oid,
        acl: &[AclItem],
        (wanted, audience): (Privileges, Audience),
    ) -> Vec<Self> {
        let (rights, owner) = (scope.own_rights(), scope.owner_of(object));
        let concerns = |it: &&AclItem| match it.grantee {
            AclItem::PUBLIC => audience == Audience::RolesAndPublic || rights.acts_for(it.grantor),
            grantee => rights.acts_for(grantee) || rights.acts_for(it.grantor),
        };
        let each = acl.iter().filter(concerns).flat_map(
            |&AclItem { grantee, grantor, privileges, grantable }| {
                let is_owner = grantee != AclItem::PUBLIC && scope.rights(grantee).acts_for(owner);
                (privileges & wanted).each().map(move |(one, privilege)| Self {
                    grantor,
                    grantee,
                    privilege,
                    is_grantable: is_owner || grantable.contains(one),
                })
            },
        );
        each.collect()
    }

    /// Those on an object that have one of these letters.
    fn on(
        scope: &Scope<'_>,
        oid: Oid,
        class: Class,
        letters: &str,
        audience: Audience,
    ) -> Vec<Self> {
        let acl = scope.protection(oid).acl_for(class);
        Self::listed(scope, oid, &acl, (Privileges::lettered(letters), audience))
    }

    fn value(self, scope: &Scope<'_>, column: &str) -> Option<Value> {
        Some(match column {
            "grantor" => scope.role_name(self.grantor).into(),
            "grantee" if self.grantee == AclItem::PUBLIC => "PUBLIC".into(),
            "grantee" => scope.role_name(self.grantee).into(),
            "privilege_type" => self.privilege.into(),
            "is_grantable" => self.is_grantable.into(),
            "with_hierarchy" => (self.privilege == "SELECT").into(),
            _ => return None,
        })
    }
}

fn on_table<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
    audience: Audience,
) -> impl Iterator<Item = (&'a Table, Grant)> {
    let grants = move || Grant::on(scope, oid, Class::Table, "arwdDxt", audience);
    table(scope, oid).flat_map(move |table| grants().into_iter().map(move |it| (table, it)))
}

fn on_columns<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
    audience: Audience,
) -> Vec<(&'a Table, &'a Column, Grant)> {
    let mut all = Vec::new();
    for table in table(scope, oid) {
        let whole = Grant::on(scope, oid, Class::Table, "arwx", audience);
        for column in &table.columns {
            let acl = scope.column_acl(oid, column.number).map_or(&[][..], |it| it);
            let mut grants = Grant::listed(scope, oid, acl, (Class::Column.privileges(), audience));
            grants.extend(&whole);
            grants.sort();
            grants.dedup();
            all.extend(grants.into_iter().map(|it| (table, column, it)));
        }
    }
    all
}

/// USAGE of a sequence, a domain or a composite type, with its kind, its schema and its name.
fn usages<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
    audience: Audience,
) -> Vec<((&'static str, Oid, &'a str), Grant)> {
    let of_sequence =
        sequence(scope, oid).map(|(it, _)| (Class::Sequence, ("SEQUENCE", it.schema, &*it.name)));
    let of_type = types_of(scope, oid).into_iter().take(1).filter_map(|(ty, schema)| {
        let kind =
            if ty.domain().is_some() { "DOMAIN" } else { ty.is_composite().then_some("TYPE")? };
        Some((Class::Type, (kind, schema, name_of(ty).1)))
    });
    let each = of_sequence.chain(of_type).flat_map(|(class, object)| {
        Grant::on(scope, oid, class, "U", audience).into_iter().map(move |it| (object, it))
    });
    each.collect()
}

fn memberships<'a>(scope: &'a Scope<'_>) -> impl Iterator<Item = (&'a str, Oid, bool)> {
    let own = scope.roles().filter(|it| scope.own_rights().acts_for(it.oid));
    own.flat_map(|member| {
        let granted = member.memberships.iter().map(|it| (it.role, it.is_admin));
        let is_owner = scope.owner_of(scope.database_oid()) == member.oid;
        let all = granted.chain(is_owner.then_some((predefined::DATABASE_OWNER, false)));
        all.map(|(role, is_admin)| (&*member.name, role, is_admin))
    })
}

macro_rules! privileges {
    ($audience:ident: $tables:literal $columns:literal $routines:literal $usages:literal $types:literal) => {
        rows! {
            $tables of TABLES by [table_name: NAME.several(), table_schema: IN_SCHEMA_NAMED]
            |scope, oid| for (table, it) in on_table(scope, oid, Audience::$audience) => {
                ..|column| it.value(scope, column)
                    .or_else(|| names(scope, [("table", table.schema, &table.name)])(column))
            }

            $columns of TABLES by [table_name: NAME.several(), table_schema: IN_SCHEMA_NAMED]
            |scope, oid| for (table, own, it) in on_columns(scope, oid, Audience::$audience) => {
                column_name: &own.name,
                ..|column| it.value(scope, column)
                    .or_else(|| names(scope, [("table", table.schema, &table.name)])(column))
            }

            $routines of PROGRAMS by [routine_name: PROGRAM_NAME]
            |scope, oid| for (routine, it) in routine(scope, oid).flat_map(|routine| {
                let grants = Grant::on(scope, oid, Class::Function, "X", Audience::$audience);
                grants.into_iter().map(move |it| (routine, it))
            }) => {
                ..|column| it.value(scope, column).or_else(|| own_names(scope, column, routine))
            }

            $usages of OBJECTS by [object_name: NAME]
            |scope, oid| for ((kind, schema, name), it) in usages(scope, oid, Audience::$audience)
                .into_iter().filter(|it| it.0.0 != "TYPE") => {
                object_type: kind,
                ..|column| it.value(scope, column)
                    .or_else(|| names(scope, [("object", schema, name)])(column))
            }

            $types of OBJECTS by [udt_name: NAME]
            |scope, oid| for ((_, schema, name), it) in usages(scope, oid, Audience::$audience)
                .into_iter().filter(|it| it.0.0 == "TYPE") => {
                privilege_type: "TYPE USAGE",
                ..|column| it.value(scope, column)
                    .or_else(|| names(scope, [("udt", schema, name)])(column))
            }
        }
    };
}

pub(crate) const SOURCES: Sources = privileges! {
    RolesAndPublic: "table_privileges" "column_privileges" "routine_privileges" "usage_privileges"
    "udt_privileges"
};

pub(crate) const OF_ROLES: Sources = privileges! {
    Roles: "role_table_grants" "role_column_grants" "role_routine_grants" "role_usage_grants"
    "role_udt_grants"
};

pub(crate) const ROLES: Sources = rows! {
    "enabled_roles" of SERVER by []
    |scope, _| for role in scope.roles().filter(|it| scope.own_rights().acts_for(it.oid)) => {
        role_name: &role.name,
    }

    "applicable_roles" of SERVER by []
    |scope, _| for (member, role, is_admin) in memberships(scope) => {
        grantee: member,
        role_name: scope.role_name(role),
        is_grantable: is_admin,
    }

    "administrable_role_authorizations" of SERVER by []
    |scope, _| for (member, role, is_admin) in memberships(scope).filter(|it| it.2) => {
        grantee: member,
        role_name: scope.role_name(role),
        is_grantable: is_admin,
    }
};
