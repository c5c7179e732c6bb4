//! The statements about roles, owners, privileges and policies, and who may run any DDL at all.
//!
//! Whoever mentions a role in the catalog holds a weak lock on it, which DROP ROLE waits for.
//! Whoever changes a role or an object's protection holds one that keeps out its own kind.

mod grant;
mod membership;
mod owner;
pub mod password;
mod policy;
mod role;

pub(crate) use owner::change_protection;
pub(crate) use role::forget_settings;

use crate::Host;
use unlatch_binder::{AccessStatement, SchemaChange};
use unlatch_catalog::{AccessChange, Change, Database, Object, Protection, Rights, Role};
use unlatch_engine::LockMode;
use unlatch_types::{AclItem, Oid, Result, SqlError, SqlState};

const CHANGING: LockMode = LockMode::ShareUpdateExclusive;

/// Comes before every change to the schema. A statement checks privileges where it finds and locks
/// what it names, and is listed here once it does.
pub fn admit(host: &mut dyn Host, change: &SchemaChange) -> Result<()> {
    use SchemaChange::*;
    let role = host.rights().role;
    mention(host, &[role])?;
    match change {
        Concurrently(change) => admit(host, change),
        CreateTable(_) | CreateTableAs { .. } | CreateView(_) | CreateSequence(..) => Ok(()),
        CreateSchema { .. } | CreateDatabase { .. } | DropDatabase { .. } => Ok(()),
        Program(_) => Ok(()),
        Type(_) | AlterSequence { .. } | Drop { .. } | Truncate { .. } | Alter(_) => Ok(()),
        Comment(_) | Reindex(..) | CreateIndex { .. } | Access(..) => Ok(()),
        CommentOnType { .. } | Extension(_) => Ok(()),
        CommentOnConstraint { .. } | Refresh { .. } | ReindexDatabase | Cluster(..) => Ok(()),
        AlterDatabase(..) | Auxiliary(_) | DropNothing { .. } => Ok(()),
    }
}

pub(crate) fn execute(host: &mut dyn Host, statement: &AccessStatement) -> Result<()> {
    use AccessStatement::*;
    match statement {
        CreateRole(name, options) => role::create(host, name, options),
        AlterRole(oid, options) => role::alter(host, *oid, options),
        RenameRole(oid, name) => role::rename(host, *oid, name),
        CommentOnRole(oid, text) => role::comment(host, *oid, text.as_deref()),
        DropRoles { names, if_exists } => role::drop(host, names, *if_exists),
        Membership(change) => membership::change(host, change),
        SetDefault { role, database, setting } => {
            role::set_default(host, *role, *database, setting)
        }
        SetOwner { object, owner } => owner::set(host, *object, *owner),
        ReassignOwned { roles, owner } => owner::reassign(host, roles, *owner),
        DropOwned { roles, cascade } => owner::drop_owned(host, roles, *cascade),
        Grant(objects, grant) => objects.iter().try_for_each(|&it| grant::on(host, it, grant)),
        DefaultPrivileges { roles, schemas, grant } => {
            grant::by_default(host, roles, schemas, grant)
        }
        Policy { table, name, verb } => policy::execute(host, table, name, verb),
    }
}

impl dyn Host + '_ {
    /// The current role's.
    pub(crate) fn rights(&self) -> Rights<'_> {
        self.catalog().rights(self.search_path().actor().role)
    }

    /// Runs as another role.
    pub(crate) fn as_role<T>(&mut self, role: Oid, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.transaction().0.borrow_role(Some(role));
        let outcome = work(self);
        self.transaction().0.borrow_role(before);
        outcome
    }
}

/// An object may be dropped by its owner, and by its schema's.
pub(crate) fn may_drop(host: &dyn Host, object: Oid) -> Result<()> {
    let rights = host.rights();
    let owns_schema = host.catalog().schema_of(object).is_some_and(|it| rights.owns(it.oid));
    if owns_schema { Ok(()) } else { rights.require_owner(object) }
}

fn vanished(what: &str, oid: Oid) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_OBJECT, format!("{what} {oid} was concurrently dropped"))
}

fn lock_role(host: &mut dyn Host, oid: Oid, mode: LockMode) -> Result<Role> {
    host.lock_database(oid, mode)?;
    host.catalog().role_with_oid(oid).cloned().ok_or_else(|| vanished("role", oid))
}

/// Keeps roles from being dropped until the transaction ends.
pub(crate) fn mention(host: &mut dyn Host, roles: &[Oid]) -> Result<()> {
    let mut droppable = roles.iter().filter(|&&it| it != AclItem::PUBLIC && it >= Oid::FIRST_USER);
    droppable.try_for_each(|&role| lock_role(host, role, LockMode::AccessShare).map(drop))
}

/// Locks an object of any kind, or a database, and gives its protection.
fn lock_protection(host: &mut dyn Host, oid: Oid, mode: LockMode) -> Result<Protection> {
    match host.catalog().database(oid) {
        Some(_) => host.lock_database(oid, mode)?,
        None => host.lock_table(oid, mode)?,
    }
    let catalog = host.catalog();
    let exists = oid < Oid::FIRST_USER
        || catalog.database(oid).is_some()
        || catalog.exists(Object::whole(catalog.principal(oid)));
    exists.then(|| catalog.protection(oid)).ok_or_else(|| vanished("object", oid))
}

fn protect(host: &mut dyn Host, object: Object, protection: Protection) -> Result<()> {
    host.change(match host.catalog().database(object.oid) {
        Some(database) => Change::PutDatabase(Database { protection, ..database.clone() }),
        None => AccessChange::Protect(object, protection).into(),
    })
}

fn invalid_grant(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_GRANT_OPERATION, message)
}

fn dependent_privileges() -> SqlError {
    SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist")
        .with_hint("Use CASCADE to revoke them too.")
}
