//! Databases and schemas.

use crate::owners::*;
use crate::source::Sources;
use unlatch_types::Oid;

pub(crate) const UTF8: i32 = 6;
pub(crate) const DEFAULT_TABLESPACE: Oid = Oid(1663);

pub(crate) const SOURCES: Sources = rows! {
    "pg_database" of SERVER by []
    |scope, _| for database in scope.databases() => {
        oid: database.oid,
        datname: &database.name,
        datdba: database.protection.owner,
        encoding: UTF8,
        datlocprovider: b'c',
        datistemplate: database.is_template,
        datallowconn: database.allows_connections,
        datconnlimit: database.connection_limit,
        datacl: database.protection.acl.as_ref(),
        dattablespace: DEFAULT_TABLESPACE,
        datcollate | datctype: "C",
    }

    "pg_namespace" of SCHEMAS by [oid: OBJECT, nspname: SCHEMA_NAME]
    |scope, oid| for schema in scope.schema(oid).into_iter() => {
        oid: oid,
        nspname: &schema.name,
        nspacl: scope.acl(oid),
        nspowner: scope.owner_of(oid),
    }
};
