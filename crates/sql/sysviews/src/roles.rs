//! Roles, what they have been granted, and row security policies.

use crate::classes::options;
use crate::dependencies::Address;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use unlatch_catalog::{Acl, Class, Object, Policy, Role, TreeOf};
use unlatch_types::{AclItem, Oid, OwnedDatum, Privileges, Result};

const HIDDEN_PASSWORD: &str = "********";

/// Serves the columns that the catalogs of roles share.
fn attribute(scope: &Scope<'_>, role: &Role, column: &str) -> Option<Value> {
    let it = role.attributes;
    Some(match column {
        "oid" | "usesysid" => role.oid.into(),
        "rolname" | "usename" => (&role.name).into(),
        "rolsuper" | "usesuper" => it.is_superuser.into(),
        "rolinherit" => it.inherits.into(),
        "rolcreaterole" => it.creates_roles.into(),
        "rolcreatedb" | "usecreatedb" => it.creates_databases.into(),
        "rolcanlogin" => it.can_log_in.into(),
        "rolreplication" | "userepl" => it.replicates.into(),
        "rolbypassrls" | "usebypassrls" => it.bypasses_row_security.into(),
        "rolconnlimit" => role.connection_limit.into(),
        "rolvaliduntil" | "valuntil" => role.valid_until.into(),
        "rolconfig" | "useconfig" => options(scope.setting_defaults(Oid::INVALID, role.oid)),
        _ => return None,
    })
}

fn users<'a>(scope: &'a Scope<'_>, can_log_in: bool) -> impl Iterator<Item = &'a Role> {
    scope.roles().filter(move |it| it.attributes.can_log_in == can_log_in)
}

/// Its `polcmd`, and the keyword.
fn command(policy: &Policy) -> (u8, &'static str) {
    match policy.command {
        Some(Privileges::SELECT) => (b'r', "SELECT"),
        Some(Privileges::INSERT) => (b'a', "INSERT"),
        Some(Privileges::UPDATE) => (b'w', "UPDATE"),
        Some(_) => (b'd', "DELETE"),
        None => (b'*', "ALL"),
    }
}

/// Its USING and its WITH CHECK.
fn trees(it: &Policy) -> [Option<String>; 2] {
    [(&it.using, TreeOf::PolicyUsing), (&it.check, TreeOf::PolicyCheck)]
        .map(|(sql, kind)| sql.as_ref().map(|_| kind.tree(it.oid, 0)))
}

fn condition(scope: &Scope<'_>, it: &Policy, which: usize) -> Result<Option<OwnedDatum>> {
    trees(it)[which].as_ref().map(|tree| scope.expression(tree, it.table)).transpose()
}

fn target_names(scope: &Scope<'_>, it: &Policy) -> Value {
    let name =
        |&role: &Oid| if role == AclItem::PUBLIC { "public".into() } else { scope.role_name(role) };
    Value::list(it.roles.iter().map(name).collect::<std::collections::BTreeSet<_>>())
}

/// The built-in objects that start with a list of privileges.
fn initially_granted(scope: &Scope<'_>, oid: Oid) -> Option<(Address, Acl)> {
    let acl = scope.initial_protection(oid).acl.filter(|_| oid < Oid::FIRST_USER)?;
    Some((Address::of(scope, Object::whole(oid))?, acl))
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_authid" of SERVER by []
    |scope, _| for role in scope.roles() => {
        rolpassword: role.password.as_ref().map(|it| &it.0),
        ..|column| attribute(scope, role, column)
    }

    "pg_roles" of SERVER by []
    |scope, _| for role in scope.roles() => {
        rolpassword: HIDDEN_PASSWORD,
        ..|column| attribute(scope, role, column)
    }

    "pg_shadow" of SERVER by []
    |scope, _| for role in users(scope, true) => {
        passwd: role.password.as_ref().map(|it| &it.0),
        ..|column| attribute(scope, role, column)
    }

    "pg_user" of SERVER by []
    |scope, _| for role in users(scope, true) => {
        passwd: HIDDEN_PASSWORD,
        ..|column| attribute(scope, role, column)
    }

    "pg_group" of SERVER by []
    |scope, _| for group in users(scope, false) => {
        groname: &group.name,
        grosysid: group.oid,
        grolist: Value::list(
            scope.roles().filter(|it| it.memberships.iter().any(|it| it.role == group.oid))
                .map(|it| it.oid)
        ),
    }

    "pg_auth_members" of SERVER by []
    |scope, _| for (member, it) in
        scope.roles().flat_map(|role| role.memberships.iter().map(move |it| (role, it))) => {
        oid: it.oid,
        roleid: it.role,
        member: member.oid,
        grantor: it.grantor,
        admin_option: it.is_admin,
        inherit_option: it.inherits,
        set_option: it.can_set,
    }

    "pg_shdescription" of SERVER by []
    |scope, _| for (role, comment) in
        scope.roles().filter_map(|it| Some((it.oid, it.comment.as_ref()?))) => {
        objoid: role,
        classoid: Address::new("pg_authid", role).class(),
        description: comment,
    }

    "pg_shdescription" of SERVER by []
    |scope, _| for (database, comment) in
        scope.databases().filter_map(|it| Some((it.oid, it.comment.as_ref()?))) => {
        objoid: database,
        classoid: Address::new("pg_database", database).class(),
        description: comment,
    }

    "pg_db_role_setting" of SERVER by []
    |scope, _| for it in scope.all_setting_defaults() => {
        setdatabase: it.database,
        setrole: it.role,
        setconfig: options(&it.values),
    }

    "pg_default_acl" of SERVER by []
    |scope, _| for it in scope.all_default_privileges() => {
        oid: it.oid,
        defaclrole: it.role,
        defaclnamespace: it.schema.unwrap_or_default(),
        defaclobjtype: match it.class {
            Class::Sequence => b'S',
            Class::Function => b'f',
            Class::Type => b'T',
            Class::Schema => b'n',
            _ => b'r',
        },
        defaclacl: &it.acl,
    }

    "pg_init_privs" of OBJECTS by [objoid: OBJECT]
    |scope, oid| for (address, acl) in initially_granted(scope, oid).into_iter() => {
        objoid: oid,
        classoid: address.class(),
        privtype: b'i',
        initprivs: &acl,
    }

    // Only for the objects of this database.
    "pg_shdepend" of SERVER by []
    |scope, _| for (role, address, how) in scope.roles().flat_map(|role| {
        scope.uses_of_role(role.oid)
            .filter_map(|(it, how)| Some((role.oid, Address::of(scope, it)?, how)))
    }) => {
        dbid: scope.database_oid(),
        classid: address.class(),
        objid: address.oid,
        objsubid: address.column,
        refclassid: Address::new("pg_authid", role).class(),
        refobjid: role,
        deptype: how as u8,
    }

    "pg_policy" of TABLES by [oid | polrelid: OBJECT]
    |scope, table| for it in scope.policies_of(table) => {
        oid: it.oid,
        polname: &it.name,
        polrelid: table,
        polcmd: command(it).0,
        polpermissive: it.is_permissive,
        polroles: Value::list(it.roles.clone()),
        polqual: trees(it)[0].as_ref(),
        polwithcheck: trees(it)[1].as_ref(),
    }

    "pg_policies" of TABLES by [tablename: NAME]
    |scope, oid| for (table, it) in
        scope.table(oid).into_iter().cycle().zip(scope.policies_of(oid)) => {
        schemaname: &table.schema_name,
        tablename: &table.name,
        policyname: &it.name,
        permissive: if it.is_permissive { "PERMISSIVE" } else { "RESTRICTIVE" },
        roles: target_names(scope, it),
        cmd: command(it).1,
        qual: condition(scope, it, 0)?,
        with_check: condition(scope, it, 1)?,
    }
};
