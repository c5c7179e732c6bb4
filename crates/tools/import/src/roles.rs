//! The roles that a database needs, which pg_dump leaves out.
//!
//! Those are its owners, grantees and the roles in its policies and settings; then their members,
//! who hold privileges through them; and then the roles that any of those are members of.

use crate::archive::Entry;
use crate::schema::{Object, Stage};
use crate::source::Source;
use anyhow::Result;
use postgres::Row;
use postgres_protocol::escape::{escape_identifier, escape_literal};
use std::collections::HashSet;

const MENTIONED: &str = "
    SELECT pg_get_userbyid(role)::text FROM pg_database d, LATERAL (
        SELECT refobjid FROM pg_shdepend
        WHERE refclassid = 'pg_authid'::regclass
          AND (dbid = d.oid OR classid = 'pg_database'::regclass AND objid = d.oid)
        UNION SELECT setrole FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole <> 0
    ) mentioned (role)
    WHERE d.datname = current_database()";

/// Before version 16 a membership had no options but ADMIN, hence the way through JSON.
const MEMBERSHIPS: &str = "
    SELECT pg_get_userbyid(roleid)::text, pg_get_userbyid(member)::text, concat_ws(', ',
        'ADMIN ' || admin_option,
        'INHERIT ' || (to_jsonb(m) ->> 'inherit_option'),
        'SET ' || (to_jsonb(m) ->> 'set_option'))
    FROM pg_auth_members m WHERE pg_get_userbyid(member) !~ '^pg_' ORDER BY 1, 2, 3";

const ROLES: &str = "
    SELECT rolname::text AS name, r.oid = 10 AS is_first, rolconfig AS settings,
        shobj_description(r.oid, 'pg_authid') AS comment, rolpassword AS password,
        concat_ws(' ',
            CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN rolcanlogin THEN 'LOGIN' END,
            CASE WHEN rolcreatedb THEN 'CREATEDB' END, CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
            CASE WHEN rolreplication THEN 'REPLICATION' END,
            CASE WHEN rolbypassrls THEN 'BYPASSRLS' END, CASE WHEN NOT rolinherit THEN 'NOINHERIT' END,
            'CONNECTION LIMIT ' || rolconnlimit, 'VALID UNTIL ' || quote_literal(rolvaliduntil)
        ) AS attributes
    FROM (SELECT a.*, (SELECT setconfig FROM pg_db_role_setting
        WHERE setrole = a.oid AND setdatabase = 0) AS rolconfig FROM ";

/// The settings whose value is a list of names, which is stored with SQL's quoting.
const LISTS_OF_NAMES: &[&str] =
    &["search_path", "temp_tablespaces", "session_preload_libraries", "local_preload_libraries"];

/// Marks, in a `CREATE ROLE`, a password that could not be brought along.
pub const PASSWORD_LOST: &str = " PASSWORD NULL";

pub fn read(source: &mut Source, entries: &[Entry]) -> Result<Vec<Object>> {
    let may_read = source.query("SELECT WHERE has_table_privilege('pg_authid', 'SELECT')")?;
    let visible = "(SELECT oid, rolname, rolsuper, rolcanlogin, rolcreatedb, rolcreaterole,
        rolreplication, rolbypassrls, rolinherit, rolconnlimit, rolvaliduntil,
        CASE WHEN rolcanlogin THEN 'hidden' END AS rolpassword FROM pg_roles)";
    let catalog = if may_read.is_empty() { visible } else { "pg_authid" };
    let roles =
        source.query(&format!("{ROLES} {catalog} a) r WHERE rolname !~ '^pg_' ORDER BY 1"))?;
    let memberships = source.query(MEMBERSHIPS)?;
    let memberships: Vec<(String, String, String)> = memberships
        .iter()
        .map(|row| Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?)))
        .collect::<Result<_>>()?;

    let mut needed = HashSet::new();
    for row in source.query(MENTIONED)? {
        needed.insert(row.try_get::<_, String>(0)?);
    }
    // The source records no dependencies on its first superuser.
    for role in &roles {
        let name: String = role.try_get("name")?;
        let names_it = |entry: &Entry| {
            entry.owner == name
                || (matches!(
                    entry.kind.as_str(),
                    "ACL" | "DEFAULT ACL" | "POLICY" | "USER MAPPING"
                ) && entry.create.contains(&name))
        };
        if role.try_get("is_first")? && entries.iter().any(names_it) {
            needed.insert(name);
        }
    }
    follow(&mut needed, memberships.iter().map(|(group, member, _)| (group, member)));
    follow(&mut needed, memberships.iter().map(|(group, member, _)| (member, group)));

    let mut objects = Vec::new();
    for role in &roles {
        if needed.contains(role.try_get::<_, &str>("name")?) {
            objects.extend(define(role)?);
        }
    }
    for (group, member, options) in memberships.iter().filter(|it| needed.contains(&it.1)) {
        let (granted, grantee) = (escape_identifier(group), escape_identifier(member));
        let sql = format!("GRANT {granted} TO {grantee} WITH {options}");
        let object =
            Object::new(Stage::Roles, "MEMBERSHIP", &format!("of {member} in {group}"), sql);
        objects.push(Object { roles: vec![group.clone(), member.clone()], ..object });
    }
    Ok(objects)
}

/// Adds every role that the edges lead to.
fn follow<'a>(
    roles: &mut HashSet<String>,
    edges: impl Iterator<Item = (&'a String, &'a String)> + Clone,
) {
    let mut count = 0;
    while std::mem::replace(&mut count, roles.len()) < count {
        for (from, to) in edges.clone() {
            if roles.contains(from) {
                roles.insert(to.clone());
            }
        }
    }
}

fn define(role: &Row) -> Result<Vec<Object>> {
    let name: &str = role.try_get("name")?;
    let quoted = escape_identifier(name);
    let mut sql = format!("CREATE ROLE {quoted} {}", role.try_get::<_, &str>("attributes")?);
    match role.try_get::<_, Option<&str>>("password")? {
        Some(hash) if hash.starts_with("SCRAM-SHA-256$") => {
            sql += &format!(" PASSWORD {}", escape_literal(hash));
        }
        Some(_) => sql += PASSWORD_LOST,
        None => {}
    }
    let mut objects = vec![Object::new(Stage::Roles, "ROLE", name, sql)];
    if let Some(comment) = role.try_get("comment")? {
        let sql = format!("COMMENT ON ROLE {quoted} IS {}", escape_literal(comment));
        objects.push(Object::new(Stage::Roles, "COMMENT", &format!("ROLE {name}"), sql));
    }
    for setting in role.try_get::<_, Option<Vec<&str>>>("settings")?.unwrap_or_default() {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let values =
            if LISTS_OF_NAMES.contains(&key) { names(value) } else { vec![value.to_owned()] };
        let values: Vec<_> = values.iter().map(|value| escape_literal(value)).collect();
        let sql =
            format!("ALTER ROLE {quoted} SET {} TO {}", escape_identifier(key), values.join(", "));
        objects.push(Object::new(Stage::Roles, "SETTING", &format!("{key} of role {name}"), sql));
    }
    objects.iter_mut().for_each(|object| object.roles.push(name.to_owned()));
    Ok(objects)
}

fn names(list: &str) -> Vec<String> {
    let mut is_quoted = false;
    let names = list.split(|c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    });
    let unquote = |name: &str| match name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => name.to_ascii_lowercase(),
    };
    names.map(str::trim).map(unquote).collect()
}
