//! A connection's temporary schema. Nothing of it is logged, so a crash leaves nothing to clean up.

use crate::drop::{self, Behavior};
use crate::{Host, foreign_key, table};
use unlatch_catalog::{Change, Class, Object, OnCommit, Persistence, Schema};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result};

pub(crate) fn check_allowed(host: &dyn Host) -> Result<()> {
    host.forbid_if_restricted("create temporary objects")?;
    host.rights().require(Class::Database, host.catalog().database_oid(), Privileges::TEMPORARY)
}

/// Makes it if it must.
pub(crate) fn schema(host: &mut dyn Host) -> Result<Oid> {
    check_allowed(host)?;
    if let Some(schema) = host.search_path().temporary_schema() {
        return Ok(schema);
    }
    let (oid, name) = (host.new_oid()?, host.transaction().0.temporary_schema_name().into());
    host.change(Change::PutSchema(Schema { oid, name }))?;
    Ok(oid)
}

/// For DISCARD, and for the connection's end.
pub fn discard_temporary(host: &mut dyn Host) -> Result<()> {
    host.transaction().0.refresh();
    let schema = host.search_path().temporary_schema().map(Object::whole);
    drop::objects(host, schema.as_slice(), Behavior::CascadeQuietly)
}

/// Does what ON COMMIT asked for.
pub fn before_commit(host: &mut dyn Host) -> Result<()> {
    let with_action = |host: &dyn Host, action| -> Vec<_> {
        let schema = host.search_path().temporary_schema();
        let tables = schema.into_iter().flat_map(|schema| host.catalog().tables_in(schema));
        tables
            .filter(|it| it.persistence == Persistence::Temporary(action))
            .map(|it| it.oid)
            .collect()
    };
    let mut emptied = Vec::new();
    for oid in with_action(host, OnCommit::DeleteRows) {
        host.lock_table(oid, LockMode::AccessExclusive)?;
        emptied.push(host.current(oid)?);
    }
    foreign_key::extend_truncation(host, &mut emptied, false)?;
    emptied.iter().try_for_each(|table| table::empty(host, table))?;
    let dropped: Vec<_> =
        with_action(host, OnCommit::Drop).into_iter().map(Object::whole).collect();
    drop::objects(host, &dropped, Behavior::CascadeQuietly)
}
