//! Roles.

use crate::owners::SERVER;
use crate::source::Sources;
use unlatch_catalog::SUPERUSER_NAME;

pub(crate) const SOURCES: Sources = rows! {
    "pg_authid" | "pg_roles" | "pg_user" | "pg_shadow" of SERVER by []
    |scope, _| for role in scope.role(SUPERUSER_NAME).into_iter() => {
        oid | usesysid: role.oid,
        rolname | usename: &role.name,
        rolsuper | rolinherit | rolcreaterole | rolcreatedb | rolcanlogin: true,
        rolreplication | rolbypassrls | usecreatedb | usesuper | userepl | usebypassrls: true,
        rolconnlimit: -1,
        rolpassword | passwd: "********",
    }
};
