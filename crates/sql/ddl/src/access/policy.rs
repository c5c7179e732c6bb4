//! CREATE POLICY and its kin.

use super::mention;
use crate::Host;
use crate::lock::{lock, lock_if_exists, skip};
use unlatch_binder::{PolicyClauses, PolicyVerb, Purpose, RelationName, Syntax, store_expression};
use unlatch_catalog::{AccessChange, Change, Object, Policy, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

pub(super) fn execute(
    host: &mut dyn Host,
    table: &RelationName,
    name: &str,
    verb: &PolicyVerb,
) -> Result<()> {
    let may_be_missing = *verb == PolicyVerb::Drop { if_exists: true };
    if may_be_missing && lock_if_exists(host, table, LockMode::AccessExclusive)?.is_none() {
        skip(host, SqlState::SUCCESSFUL_COMPLETION, &table.undefined());
        return Ok(());
    }
    let table = lock(host, table, LockMode::AccessExclusive)?.user_table()?;
    let policy = match (verb, find(host, &table, name)) {
        (&PolicyVerb::Create { command, is_permissive, ref clauses }, _) => {
            let (table_oid, name) = (table.oid, name.to_owned());
            let (oid, roles, using, check) = (Oid::INVALID, Vec::new(), None, None);
            let new =
                Policy { oid, table: table_oid, name, command, is_permissive, roles, using, check };
            let policy = with_clauses(host, &table, new, clauses)?;
            check_name_is_free(host, &table, &policy.name)?;
            Policy { oid: host.new_oid()?, ..policy }
        }
        (_, Err(error)) if may_be_missing => {
            skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
            return Ok(());
        }
        (PolicyVerb::Alter(clauses), old) => with_clauses(host, &table, old?, clauses)?,
        (PolicyVerb::Rename(name), old) => {
            check_name_is_free(host, &table, name)?;
            Policy { name: name.clone(), ..old? }
        }
        (PolicyVerb::Comment(text), old) => {
            return host.change(Change::Comment(Object::whole(old?.oid), text.as_str().into()));
        }
        (PolicyVerb::Drop { .. }, old) => return host.change(Change::Remove(old?.oid)),
    };
    host.change(AccessChange::PutPolicy(policy).into())
}

fn find(host: &dyn Host, table: &Table, name: &str) -> Result<Policy> {
    host.catalog().policies_of(table.oid).find(|it| it.name == name).cloned().ok_or_else(|| {
        let message = format!("policy \"{name}\" for table \"{}\" does not exist", table.name);
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

fn check_name_is_free(host: &dyn Host, table: &Table, name: &str) -> Result<()> {
    find(host, table, name).map_or(Ok(()), |_| {
        let message = format!("policy \"{name}\" for table \"{}\" already exists", table.name);
        Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message))
    })
}

fn with_clauses(
    host: &mut dyn Host,
    table: &Table,
    old: Policy,
    PolicyClauses { roles, using, check }: &PolicyClauses,
) -> Result<Policy> {
    let misplaced = |message| Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
    match old.command {
        Some(Privileges::SELECT | Privileges::DELETE) if check.is_some() => {
            return misplaced("WITH CHECK cannot be applied to SELECT or DELETE");
        }
        Some(Privileges::INSERT) if using.is_some() => {
            return misplaced("only WITH CHECK expression allowed for INSERT");
        }
        _ => mention(host, roles)?,
    }
    let mut store = |syntax: &Option<Syntax>| {
        syntax.as_ref().map(|it| store_expression(host, it, Purpose::Policy(table))).transpose()
    };
    Ok(Policy {
        using: store(using)?.or(old.using),
        check: store(check)?.or(old.check),
        roles: if roles.is_empty() { old.roles } else { roles.clone() },
        ..old
    })
}
