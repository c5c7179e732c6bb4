//! Schemas. Whoever puts an object in one holds a weak lock on it, which DROP SCHEMA waits for.

use crate::lock::skip;
use crate::{Host, naming, temporary};
use std::sync::Arc;
use unlatch_binder::{Names, NewRelation, Syntax};
use unlatch_catalog::{Change, Class, OnCommit, Persistence, Schema, TEMPORARY_ALIAS};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

pub(crate) fn create(
    host: &mut dyn Host,
    name: &str,
    if_not_exists: bool,
    owner: Oid,
    elements: &[Syntax],
) -> Result<()> {
    host.rights().require(Class::Database, host.catalog().database_oid(), Privileges::CREATE)?;
    host.rights().require_becoming(owner)?;
    crate::access::mention(host, &[owner])?;
    match claim(host, name) {
        Err(error) if if_not_exists && error.state == SqlState::DUPLICATE_SCHEMA => {
            skip(host, error.state, &error);
            return Ok(());
        }
        claimed => claimed?,
    }
    host.as_role(owner, |host| add(host, name, elements))
}

fn add(host: &mut dyn Host, name: &str, elements: &[Syntax]) -> Result<()> {
    let oid = host.new_oid()?;
    host.change(Change::PutSchema(Schema { oid, name: name.into() }))?;
    let setting = host.transaction().0.path_setting().clone();
    host.transaction().0.follow(&Arc::new(setting.preceded_by(name)));
    let outcome = elements.iter().try_for_each(|element| host.execute(element));
    host.transaction().0.follow(&setting);
    outcome
}

pub(crate) fn claim(host: &mut dyn Host, name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let message = format!("unacceptable schema name \"{name}\"");
        return Err(SqlError::new(SqlState::RESERVED_NAME, message)
            .with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    let exists = name == "information_schema" || host.catalog().schema_named(name).is_some();
    if exists || !naming::try_claim(host, Oid::INVALID, name)? {
        let message = format!("schema \"{name}\" already exists");
        return Err(SqlError::new(SqlState::DUPLICATE_SCHEMA, message));
    }
    Ok(())
}

/// A weak lock is for putting an object in the schema, and any other for the schema's owner.
pub(crate) fn lock(host: &mut dyn Host, name: &str, mode: LockMode) -> Result<Oid> {
    lock_found(host, mode, |host| {
        Names { catalog: host.catalog(), path: host.search_path() }.any_schema(name)
    })
}

pub(crate) fn check_may_create(host: &dyn Host, schema: Oid) -> Result<()> {
    match host.search_path().temporary_schema() == Some(schema) {
        true => temporary::check_allowed(host),
        false => host.rights().require(Class::Schema, schema, Privileges::CREATE),
    }
}

/// The schema for a new object whose name states none.
pub(crate) fn lock_default(host: &mut dyn Host) -> Result<Oid> {
    lock_found(host, LockMode::AccessShare, |host| {
        let message = "no schema has been selected to create in";
        let first = host.search_path().creation_schema();
        first.ok_or_else(|| SqlError::new(SqlState::INVALID_SCHEMA_NAME, message))
    })
}

/// The name may change its meaning during the wait, so the search repeats until two agree.
fn lock_found(
    host: &mut dyn Host,
    mode: LockMode,
    find: impl Fn(&dyn Host) -> Result<Oid>,
) -> Result<Oid> {
    loop {
        let schema = find(host)?;
        match mode {
            LockMode::AccessShare => check_may_create(host, schema)?,
            _ => host.rights().require_owner(schema)?,
        }
        host.lock_table(schema, mode)?;
        if find(host)? == schema {
            return Ok(schema);
        }
    }
}

/// Where a new relation goes, and what that makes of its persistence.
pub(crate) fn for_creation(
    host: &mut dyn Host,
    relation: &NewRelation,
) -> Result<(Oid, Persistence)> {
    let is_temporary = matches!(relation.persistence, Persistence::Temporary(_));
    let schema = match relation.name.schema.as_deref() {
        Some(TEMPORARY_ALIAS) => temporary::schema(host)?,
        Some(name) => lock(host, name, LockMode::AccessShare)?,
        None if is_temporary || host.search_path().creates_temporary() => temporary::schema(host)?,
        None => lock_default(host)?,
    };
    let is_own = host.search_path().temporary_schema() == Some(schema);
    let problem = match relation.persistence {
        Persistence::Permanent if is_own => {
            return Ok((schema, Persistence::Temporary(OnCommit::PreserveRows)));
        }
        Persistence::Unlogged if is_own => {
            "only temporary relations may be created in temporary schemas"
        }
        _ if is_own => return Ok((schema, relation.persistence)),
        _ if host.catalog().schema(schema).is_some_and(Schema::is_temporary) => {
            "cannot create relations in temporary schemas of other sessions"
        }
        _ if is_temporary => "cannot create temporary relation in non-temporary schema",
        _ if Schema::is_built_in(schema) => return Err(system_schema(&relation.name.name)),
        persistence => return Ok((schema, persistence)),
    };
    Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, problem))
}

/// For SET SCHEMA of the object with this name.
pub(crate) fn check_move(host: &dyn Host, from: Oid, to: Oid, name: &str) -> Result<()> {
    if Schema::is_built_in(to) {
        return Err(system_schema(name));
    }
    if [from, to]
        .into_iter()
        .any(|oid| host.catalog().schema(oid).is_some_and(Schema::is_temporary))
    {
        let message = "cannot move objects into or out of temporary schemas";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    Ok(())
}

pub(crate) fn system_schema(name: &str) -> SqlError {
    let message = format!("permission denied to create \"pg_catalog.{name}\"");
    SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
        .with_detail("System catalog modifications are currently disallowed.")
}
