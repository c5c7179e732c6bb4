//! Finding and locking the relations that a statement names.

use crate::Host;
use std::sync::Arc;
use unlatch_binder::{Lock, Maintenance, ObjectKind, RelationName, column_position, lock_relation};
use unlatch_catalog::{Class, Index, Relation, Rows, TEMPORARY_ALIAS, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

/// A table that is locked, and its index if that is what was named.
pub(crate) struct Locked {
    pub table: Arc<Table>,
    pub index: Option<Arc<Index>>,
}

impl From<Relation<'_>> for Locked {
    fn from(relation: Relation<'_>) -> Self {
        match relation {
            Relation::Table(table) => Self { table: table.clone(), index: None },
            Relation::Index(index, table) => {
                Self { table: table.clone(), index: Some(index.clone()) }
            }
        }
    }
}

impl Locked {
    pub fn relation(&self) -> Relation<'_> {
        self.index
            .as_ref()
            .map_or(Relation::Table(&self.table), |it| Relation::Index(it, &self.table))
    }

    /// Fails unless it is of this kind, and not a system catalog.
    pub fn expect(&self, kind: ObjectKind) -> Result<()> {
        let name = self.relation().name();
        if ObjectKind::of(self.relation()) != kind {
            let article = if kind == ObjectKind::Index { "an" } else { "a" };
            let message = format!("\"{name}\" is not {article} {}", kind.noun());
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        if let Rows::Computed { .. } = self.table.rows {
            let message = format!("permission denied: \"{name}\" is a system catalog");
            return Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
        }
        Ok(())
    }

    /// The table, if it is one that a user may change.
    pub fn user_table(self) -> Result<Arc<Table>> {
        self.expect(ObjectKind::Table).map(|()| self.table)
    }

    /// The same, or a materialized view.
    pub fn with_rows(self) -> Result<Arc<Table>> {
        match ObjectKind::of(self.relation()) {
            ObjectKind::MaterializedView => Ok(self.table),
            _ => self.user_table(),
        }
    }
}

/// Fails if a name states a schema that does not exist. The temporary one always seems to.
fn check_schema(host: &dyn Host, name: &RelationName) -> Result<()> {
    match name.schema.as_deref() {
        Some(TEMPORARY_ALIAS) => Ok(()),
        _ => name.stated_schema(host).map(drop),
    }
}

/// What it takes to lock a relation for a statement.
pub(crate) type Permission<'a> = &'a dyn Fn(&dyn Host, Oid) -> Result<()>;

pub(crate) fn as_owner(host: &dyn Host, table: Oid) -> Result<()> {
    host.rights().require_owner(table)
}

pub(crate) fn as_maintainer(host: &dyn Host, table: Oid) -> Result<()> {
    host.rights().require(Class::Table, table, Privileges::MAINTAIN)
}

/// Asks before the wait, so that a stranger cannot hold up a table's users, and again after it.
fn lock_if_allowed(
    host: &mut dyn Host,
    name: &RelationName,
    mode: LockMode,
    permission: Permission,
) -> Result<Option<Locked>> {
    let take = |host: &mut (dyn Host + '_), table| {
        permission(host, table)?;
        host.lock_table(table, mode)
    };
    let locked = lock_relation(host, name, take)?.map(Locked::from);
    locked.iter().try_for_each(|it| permission(host, it.table.oid))?;
    Ok(locked)
}

/// For its owner.
pub(crate) fn lock_if_exists(
    host: &mut dyn Host,
    name: &RelationName,
    mode: LockMode,
) -> Result<Option<Locked>> {
    lock_if_allowed(host, name, mode, &as_owner)
}

/// For its owner.
pub(crate) fn lock(host: &mut dyn Host, name: &RelationName, mode: LockMode) -> Result<Locked> {
    lock_with(host, name, mode, &as_owner)
}

pub(crate) fn lock_with(
    host: &mut dyn Host,
    name: &RelationName,
    mode: LockMode,
    permission: Permission,
) -> Result<Locked> {
    check_schema(host, name)?;
    lock_if_allowed(host, name, mode, permission)?.ok_or_else(|| name.undefined())
}

/// For whoever has a privilege on it.
pub(crate) fn lock_for(
    host: &mut dyn Host,
    name: &RelationName,
    mode: LockMode,
    privilege: Privileges,
) -> Result<Locked> {
    lock_with(host, name, mode, &|host, table| {
        host.rights().require(Class::Table, table, privilege)
    })
}

/// Finds a relation, and [reserves](Host::reserve_table) its table.
pub(crate) fn reserve(
    host: &mut dyn Host,
    name: &RelationName,
    permission: Permission,
) -> Result<Option<Locked>> {
    let take = |host: &mut (dyn Host + '_), table| {
        permission(host, table)?;
        host.reserve_table(table)
    };
    Ok(lock_relation(host, name, take)?.map(Locked::from))
}

/// Locks what an ALTER names.
pub(crate) fn lock_to_alter(
    host: &mut dyn Host,
    name: &RelationName,
    if_exists: bool,
    mode: LockMode,
) -> Result<Option<Locked>> {
    if if_exists && lock_if_exists(host, name, mode)?.is_none() {
        let bare = RelationName { schema: None, ..name.clone() };
        skip(host, SqlState::SUCCESSFUL_COMPLETION, &bare.undefined());
        return Ok(None);
    }
    let locked = lock(host, name, mode)?;
    unlatch_binder::check_own_if_temporary(host, &locked.table)?;
    Ok(Some(locked))
}

/// Locks what a DROP names. `state` and `kind` are for saying that it does not exist.
pub(crate) fn lock_to_drop(
    host: &mut dyn Host,
    name: &RelationName,
    if_exists: bool,
    (state, kind): (SqlState, &str),
) -> Result<Option<Locked>> {
    crate::family::lock_parent_first(host, name)?;
    let locked = lock_if_allowed(host, name, LockMode::AccessExclusive, &crate::access::may_drop)?;
    if locked.is_none() {
        let missing = || SqlError::new(state, format!("{kind} \"{}\" does not exist", name.name));
        let error = check_schema(host, name).err().unwrap_or_else(missing);
        if !if_exists {
            return Err(error);
        }
        skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
    }
    Ok(locked)
}

/// Reports what IF EXISTS or IF NOT EXISTS has kept from being an error.
pub(crate) fn skip(host: &mut dyn Host, state: SqlState, error: &dyn std::fmt::Display) {
    host.notice(SqlError::notice(state, format!("{error}, skipping")));
}

/// Any one will do.
fn privileges_to_lock(mode: LockMode) -> Privileges {
    Privileges::lettered(match mode {
        LockMode::AccessShare => "rawdDm",
        _ if mode <= LockMode::RowExclusive => "awdDm",
        _ => "wdDm",
    })
}

/// LOCK TABLE.
pub fn lock_tables(statement: &Lock, host: &mut dyn Host) -> Result<()> {
    host.transaction().0.refresh();
    for unlatch_binder::TableName { name, is_only } in &statement.tables {
        check_schema(host, name)?;
        let take = |host: &mut dyn Host, role, table| {
            host.catalog().rights(role).require(
                Class::Table,
                table,
                privileges_to_lock(statement.mode),
            )?;
            let id = host.catalog().lock_id(table);
            if statement.nowait && !host.storage().try_lock_table(id, statement.mode) {
                let message = format!("could not obtain lock on relation \"{name}\"");
                return Err(SqlError::new(SqlState::LOCK_NOT_AVAILABLE, message));
            }
            host.lock_table(table, statement.mode)
        };
        let current = host.rights().role;
        let found = lock_relation(host, name, |host, table| take(host, current, table))?;
        let found = found.ok_or_else(|| name.undefined())?;
        if let ObjectKind::Index | ObjectKind::Sequence | ObjectKind::MaterializedView =
            ObjectKind::of(found)
        {
            let message = format!("cannot lock relation \"{}\"", found.name());
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        // A view's lock extends to what it reads.
        let (mut pending, mut seen) =
            (vec![(current, found.oid())], std::collections::HashSet::new());
        while let Some((role, oid)) = pending.pop() {
            take(host, role, oid)?;
            let Some(table) = host.catalog().table(oid) else { continue };
            // Whoever may lock a table may lock its children.
            let children = table.children().into_iter().filter(|_| !is_only);
            pending.extend(children.map(|it| (Oid::SUPERUSER, it)).filter(|&it| seen.insert(it)));
            if let Rows::Query(query) = &table.rows {
                let role = host.catalog().definer_of(table).unwrap_or(current);
                pending.extend(
                    crate::view::relations(query)
                        .map(|it| (role, it))
                        .filter(|&it| seen.insert(it)),
                );
            }
        }
    }
    Ok(())
}

fn may_maintain(host: &dyn Host, table: Oid) -> Result<()> {
    if host.rights().owns(host.catalog().database_oid()) {
        Ok(())
    } else {
        as_maintainer(host, table)
    }
}

/// VACUUM and ANALYZE. Old versions are purged as they expire (R9), and the planner keeps no
/// statistics, so what is left is to lock and check what the statement names.
pub fn maintain(statement: &Maintenance, host: &mut dyn Host) -> Result<()> {
    host.transaction().0.refresh();
    for (name, columns) in &statement.tables {
        let verb = if statement.vacuum { "vacuum" } else { "analyze" };
        check_schema(host, name)?;
        let Locked { table, index } =
            match lock_with(host, name, LockMode::ShareUpdateExclusive, &may_maintain) {
                Err(error) if error.state == SqlState::INSUFFICIENT_PRIVILEGE => {
                    let message =
                        format!("permission denied to {verb} \"{}\", skipping it", name.name);
                    host.notice(SqlError::warning(SqlState::WARNING, message));
                    continue;
                }
                locked => locked?,
            };
        if index.is_some() || !(table.is_table() || table.materialized.is_some()) {
            let message = format!(
                "skipping \"{}\" --- cannot {verb} non-tables or special system tables",
                name.name
            );
            host.notice(SqlError::warning(SqlState::WARNING, message));
            continue;
        }
        for column in columns {
            column_position(&table, column)?;
        }
    }
    Ok(())
}
