//! CREATE, ALTER and DROP DATABASE. Each is one ordinary transaction.

use crate::lock::skip;
use crate::{Host, access, table};
use unlatch_binder::DatabaseChange;
use unlatch_catalog::{Change, Counter, Database, Rows};
use unlatch_engine::{Cursor, Direction, LockMode, TreeId};
use unlatch_types::{Oid, Result, SqlError, SqlState};

const COPIED_AT_ONCE: usize = 1024;
/// Its lock keeps apart those who give a database a name. No database has this OID.
const NAMES: Oid = Oid(2);

pub(crate) fn create(host: &mut dyn Host, database: &Database, template: &str) -> Result<()> {
    let owner = database.protection.owner;
    require_creator(host, "create")?;
    host.rights().require_becoming(owner)?;
    let may_copy = |host: &dyn Host| match host.catalog().database_named(template) {
        Some(it) if !it.is_template && !host.rights().owns(it.oid) => {
            Err(SqlError::denied(format!("permission denied to copy database \"{template}\"")))
        }
        _ => Ok(()),
    };
    may_copy(host)?;
    access::mention(host, &[owner])?;
    let template = lock(host, template, LockMode::Share)?.ok_or_else(|| {
        let message = format!("template database \"{template}\" does not exist");
        SqlError::new(SqlState::INVALID_CATALOG_NAME, message)
    })?;
    may_copy(host)?;
    check_name_is_free(host, &database.name)?;
    check_unused(host, &template, "source database", false)?;
    let (view, storage) = host.transaction();
    let (oid, mut objects) = (view.allocate_oid()?, view.objects_of(storage, template.oid)?);
    let source = view.shared().committed().catalog(template.oid);
    for object in &mut objects {
        match object {
            Change::Access(change) => access::mention(host, &change.roles())?,
            Change::PutIndex(index) => index.tree = copy_tree(host, index.tree)?,
            Change::PutTable(table) => {
                match (&mut table.rows, source.table(table.oid).map(|it| &it.rows)) {
                    (Rows::Stored { tree, overflow }, _) => {
                        (*tree, *overflow) = (copy_tree(host, *tree)?, copy_tree(host, *overflow)?);
                    }
                    (Rows::Sequence(copy), Some(Rows::Sequence(live))) => {
                        let (view, storage) = host.transaction();
                        copy.counter =
                            Counter::new(view.allocate_oid()?, live.counter.read(storage).0);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    let (view, storage) = host.transaction();
    view.copy_database(storage, (template.oid, oid), objects)?;
    claim(host, &database.name)?;
    host.change(Change::PutDatabase(Database { oid, ..database.clone() }))
}

pub(crate) fn alter(host: &mut dyn Host, name: &str, changes: &[DatabaseChange]) -> Result<()> {
    let is_rename = matches!(changes, [DatabaseChange::Name(_)]);
    let mode = if is_rename { LockMode::AccessExclusive } else { LockMode::ShareUpdateExclusive };
    let old = lock_as_owner(host, name, mode)?.ok_or_else(|| undefined(name))?;
    let mut new = old.clone();
    changes.iter().for_each(|change| change.apply(&mut new));
    let is_current = old.oid == host.catalog().database_oid();
    if is_current && !new.allows_connections {
        return Err(SqlError::invalid_parameter(
            "cannot disallow connections for current database",
        ));
    }
    if is_rename {
        require_creator(host, "rename")?;
        claim(host, &new.name)?;
        if is_current {
            let message = "current database cannot be renamed";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        check_unused(host, &old, "database", false)?;
    }
    host.change(Change::PutDatabase(new))
}

fn require_creator(host: &dyn Host, verb: &str) -> Result<()> {
    let rights = host.rights();
    let may = rights.is_superuser() || rights.attributes.creates_databases;
    may.then_some(())
        .ok_or_else(|| SqlError::denied(format!("permission denied to {verb} database")))
}

/// Keeps the name free until the transaction ends.
pub(crate) fn claim(host: &mut dyn Host, name: &str) -> Result<()> {
    host.lock_database(NAMES, LockMode::Exclusive)?;
    check_name_is_free(host, name)
}

fn check_name_is_free(host: &dyn Host, name: &str) -> Result<()> {
    host.catalog().database_named(name).map_or(Ok(()), |_| {
        Err(SqlError::new(
            SqlState::DUPLICATE_DATABASE,
            format!("database \"{name}\" already exists"),
        ))
    })
}

fn copy_tree(host: &mut dyn Host, from: TreeId) -> Result<TreeId> {
    let (to, snapshot) = (host.storage().create_tree_of(from.kind())?, host.storage().snapshot());
    let mut cursor = Cursor::default();
    cursor.seek(from, &[], None, Direction::Forward);
    while host.storage().fetch(&mut cursor, &snapshot, COPIED_AT_ONCE)? {
        cursor.entries().try_for_each(|entry| host.storage().load(to, entry.key, entry.value))?;
        host.check_interrupts()?;
    }
    Ok(to)
}

pub(crate) fn drop(host: &mut dyn Host, name: &str, if_exists: bool, force: bool) -> Result<()> {
    let Some(database) = lock_as_owner(host, name, LockMode::AccessExclusive)? else {
        if !if_exists {
            return Err(undefined(name));
        }
        skip(host, SqlState::SUCCESSFUL_COMPLETION, &undefined(name));
        return Ok(());
    };
    if database.is_template {
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, "cannot drop a template database"));
    }
    if database.oid == host.catalog().database_oid() {
        return Err(SqlError::new(
            SqlState::OBJECT_IN_USE,
            "cannot drop the currently open database",
        ));
    }
    check_unused(host, &database, "database", force)?;
    let (view, storage) = host.transaction();
    for object in view.objects_of(storage, database.oid)? {
        match object {
            Change::PutTable(table) => table::drop_rows(host, &table.rows)?,
            Change::PutIndex(index) => host.storage().drop_tree(index.tree)?,
            _ => {}
        }
    }
    access::forget_settings(host, database.oid)?;
    host.change(Change::RemoveDatabase(database.oid))
}

pub(crate) fn undefined(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_CATALOG_NAME, format!("database \"{name}\" does not exist"))
}

pub(crate) fn lock_as_owner(
    host: &mut dyn Host,
    name: &str,
    mode: LockMode,
) -> Result<Option<Database>> {
    let check = |host: &dyn Host| {
        host.catalog().database_named(name).map_or(Ok(()), |it| host.rights().require_owner(it.oid))
    };
    check(host)?;
    let database = lock(host, name, mode)?;
    check(host).map(|()| database)
}

fn lock(host: &mut dyn Host, name: &str, mode: LockMode) -> Result<Option<Database>> {
    let mut locked = None;
    loop {
        match host.catalog().database_named(name) {
            Some(&Database { oid, .. }) if locked != Some(oid) => {
                host.lock_database(oid, mode)?;
                locked = Some(oid);
            }
            found => return Ok(found.cloned()),
        }
    }
}

/// The caller's lock keeps new connections out.
pub(crate) fn check_unused(
    host: &mut dyn Host,
    database: &Database,
    noun: &str,
    force: bool,
) -> Result<()> {
    let detail = match host.await_departures(database.oid, force)? {
        // Locking again takes in the commits of those who left meanwhile (trap 6).
        0 => return host.lock_database(database.oid, LockMode::Share),
        1 => "There is 1 other session using the database.".to_owned(),
        count => format!("There are {count} other sessions using the database."),
    };
    let message = format!("{noun} \"{}\" is being accessed by other users", database.name);
    Err(SqlError::new(SqlState::OBJECT_IN_USE, message).with_detail(detail))
}
