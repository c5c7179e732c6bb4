//! The constraints that a child has from its parents. Only a partition has their foreign keys.

use super::{Occasion, invalid, notice, refuse};
use crate::drop::Behavior;
use crate::{Host, constraint, naming};
use unlatch_binder::{Purpose, bind_stored};
use unlatch_catalog::{Constraint, Descent, ForeignKey, Rule, Table, Validity};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// A parent's rule in a child's columns.
fn transplanted(rule: &Rule, parent: &Table, child: &Table) -> Rule {
    match rule {
        Rule::Check(sql) => Rule::Check(child.transplant(parent, sql)),
        Rule::NotNull(column) => Rule::NotNull(child.counterpart(parent, *column).unwrap_or(0)),
        Rule::ForeignKey(key) => {
            let mut cleared = child.counterparts(parent, &key.cleared);
            cleared.sort_unstable();
            let columns = child.counterparts(parent, &key.columns);
            Rule::ForeignKey(ForeignKey { columns, cleared, ..key.clone() })
        }
    }
}

fn is_same_rule(host: &mut dyn Host, table: &Table, one: &Rule, other: &Rule) -> Result<bool> {
    let (Rule::Check(one), Rule::Check(other)) = (one, other) else { return Ok(one == other) };
    let purpose = Purpose::Check(table);
    Ok(bind_stored(host, one, purpose)? == bind_stored(host, other, purpose)?)
}

/// Gives a child one of its parent's constraints, unless it has that already.
pub(super) fn hand_down(
    host: &mut dyn Host,
    (parent, handed): (&Table, &Constraint),
    child: Oid,
    occasion: Occasion,
) -> Result<()> {
    SqlError::check_stack()?;
    if !parent.hands_down(handed) {
        return Ok(());
    }
    let child = &*host.current(child)?;
    let rule = transplanted(&handed.rule, parent, child);
    let origin = matches!(rule, Rule::ForeignKey(_)).then_some(handed.number);
    let known = child.constraints.iter().find(|own| match &rule {
        Rule::Check(_) => own.name == handed.name,
        Rule::NotNull(_) => own.rule == rule,
        Rule::ForeignKey(_) => own.rule == rule && own.descent.origin.is_none(),
    });
    if let Some(own) = known {
        if !is_same_rule(host, child, &own.rule, &rule)? {
            return Err(different_definition(child, &own.name, occasion));
        }
        let is_stated = occasion == Occasion::Created && matches!(rule, Rule::NotNull(_));
        let is_only_inherited =
            own.descent.is_only_inherited || (parent.is_partitioned() && !is_stated);
        let own = Constraint { descent: Descent { is_only_inherited, origin }, ..own.clone() };
        return adopt(host, child, own, handed, occasion);
    }
    let is_required = origin.is_none() && occasion == Occasion::Linked;
    if is_required {
        return Err(missing(child, &rule, &handed.name));
    }
    let copy = add_copy(host, child, handed, rule, origin, occasion)?;
    let child = host.current(child.oid)?;
    child
        .children()
        .into_iter()
        .try_for_each(|it| hand_down(host, (&child, &copy), it, Occasion::Added))
}

fn add_copy(
    host: &mut dyn Host,
    child: &Table,
    handed: &Constraint,
    rule: Rule,
    origin: Option<i16>,
    occasion: Occasion,
) -> Result<Constraint> {
    let is_free = |name: &str| !constraint::is_name_taken(child, name);
    let mut names =
        (1..).map(|number| naming::free_name(&handed.name, &number.to_string(), |_| true));
    let name = match &rule {
        Rule::NotNull(_) if !is_free(&handed.name) => None,
        Rule::ForeignKey(_) if !is_free(&handed.name) => names.find(|name| is_free(name)),
        _ => Some(handed.name.clone()),
    };
    let columns = match &rule {
        Rule::NotNull(column) => child.positions_of(&[*column]),
        // Nobody may delete a key that its rows refer to, even in a partition of that table.
        Rule::ForeignKey(key) if occasion == Occasion::Linked => {
            crate::foreign_key::hold_parent(host, key.parent).map(|()| Vec::new())?
        }
        Rule::ForeignKey(key) => {
            host.lock_table(key.parent, LockMode::ShareRowExclusive).map(|()| Vec::new())?
        }
        Rule::Check(_) => Vec::new(),
    };
    let columns: Vec<_> = columns.into_iter().map(|at| child.columns[at].name.clone()).collect();
    let mut copy = constraint::new(child, name.as_deref(), &columns, rule)?;
    (copy.validity, copy.descent) = (handed.validity, Descent { is_only_inherited: true, origin });
    match (copy.validity, occasion) {
        (Validity::NotValid, Occasion::Created) if origin.is_none() => {
            copy.validity = Validity::Valid
        }
        (Validity::Valid, Occasion::Linked | Occasion::Added) => {
            constraint::validate(host, child.oid, &copy)?
        }
        _ => {}
    }
    host.edit(child.oid, |child| child.put_constraint(copy.clone())).map(|()| copy)
}

/// Makes a constraint that the child has stand for its parent's, if it is as strict.
fn adopt(
    host: &mut dyn Host,
    child: &Table,
    mut own: Constraint,
    handed: &Constraint,
    occasion: Occasion,
) -> Result<()> {
    let is_weaker = own.validity > handed.validity;
    let is_not_null = matches!(own.rule, Rule::NotNull(_));
    if own.descent.origin.is_some()
        && own.enforced_key().is_some() != handed.enforced_key().is_some()
    {
        let message = format!(
            "constraint \"{}\" enforceability conflicts with constraint \"{}\" on relation \"{}\"",
            handed.name, own.name, child.name
        );
        return refuse(SqlState::INVALID_OBJECT_DEFINITION, message);
    }
    match (own.no_inherit, is_weaker) {
        (true, _) if occasion == Occasion::Created => {
            let message =
                format!("cannot define not-null constraint \"{}\" with NO INHERIT", own.name);
            return refuse(SqlState::DATATYPE_MISMATCH, message);
        }
        (false, true) if occasion == Occasion::Created => own.validity = Validity::Valid,
        (false, true) if own.descent.origin.is_some() => {
            let before = host.current(child.oid)?;
            constraint::make_valid(host, child.oid, &own)?;
            return follow_changes(host, &before, false, false);
        }
        (true, _) | (_, true) if is_not_null && occasion == Occasion::Added => {
            let message =
                format!("incompatible constraint \"{}\" on relation \"{}\"", own.name, child.name);
            return refuse(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message);
        }
        (true, _) | (_, true) => return Err(conflict(child, &own)),
        _ if occasion == Occasion::Added && matches!(own.rule, Rule::Check(_)) => {
            notice(host, format!("merging constraint \"{}\" with inherited definition", own.name));
        }
        _ => {}
    }
    host.edit(child.oid, |child| child.put_constraint(own))
}

/// For a child's constraint that is weaker than its parent's.
fn conflict(child: &Table, own: &Constraint) -> SqlError {
    let kind = match own.validity {
        _ if own.no_inherit => "non-inherited",
        Validity::NotEnforced => "NOT ENFORCED",
        _ => "NOT VALID",
    };
    let (name, child) = (&own.name, &child.name);
    let message =
        format!("constraint \"{name}\" conflicts with {kind} constraint on relation \"{child}\"");
    SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message)
}

fn different_definition(
    Table { name: child, .. }: &Table,
    name: &str,
    occasion: Occasion,
) -> SqlError {
    let (state, message) = match occasion {
        Occasion::Created => (
            SqlState::DUPLICATE_OBJECT,
            format!(
                "check constraint name \"{name}\" appears multiple times but with different expressions"
            ),
        ),
        Occasion::Linked => (
            SqlState::DATATYPE_MISMATCH,
            format!(
                "child table \"{child}\" has different definition for check constraint \"{name}\""
            ),
        ),
        Occasion::Added => (
            SqlState::DUPLICATE_OBJECT,
            format!("constraint \"{name}\" for relation \"{child}\" already exists"),
        ),
    };
    SqlError::new(state, message)
}

fn missing(child: &Table, rule: &Rule, name: &str) -> SqlError {
    let message = match *rule {
        Rule::NotNull(column) if let Some(at) = child.position_of_number(column) => format!(
            "column \"{}\" in child table \"{}\" must be marked NOT NULL",
            child.columns[at].name, child.name
        ),
        _ => format!("child table is missing constraint \"{name}\""),
    };
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

/// True if a CHECK that a table declares is one that it has only inherited, and now has itself too.
pub(crate) fn merge_with_inherited(
    host: &mut dyn Host,
    table: &Table,
    declared: &Constraint,
    is_new: bool,
) -> Result<bool> {
    let known = table.constraint_named(&declared.name).filter(|it| it.descent.is_only_inherited);
    let Some(known) = known.filter(|_| is_new || !table.is_partition()) else { return Ok(false) };
    if !is_same_rule(host, table, &known.rule, &declared.rule)? {
        return Ok(false);
    }
    let is_dropped =
        declared.validity == Validity::NotEnforced && known.validity != Validity::NotEnforced;
    let is_unproven = (declared.validity, known.validity) == (Validity::Valid, Validity::NotValid);
    if declared.no_inherit || is_dropped || is_unproven {
        return Err(conflict(table, if is_unproven { known } else { declared }));
    }
    notice(host, format!("merging constraint \"{}\" with inherited definition", known.name));
    let mut merged =
        Constraint { validity: known.validity.min(declared.validity), ..known.clone() };
    merged.descent.is_only_inherited = table.is_partition();
    if merged.validity == Validity::Valid && known.validity != Validity::Valid {
        constraint::validate(host, table.oid, &merged)?;
    }
    host.edit(table.oid, |table| table.put_constraint(merged)).map(|()| true)
}

/// Fails if a table, which was like `before`, has lost or changed a constraint that it inherits.
pub(super) fn check_inherited_are_kept(host: &dyn Host, before: &Table) -> Result<()> {
    let (table, unready) = (host.current(before.oid)?, SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
    for old in &before.constraints {
        let (name, relation) = (&old.name, &table.name);
        match table.constraint(old.number) {
            _ if host.catalog().constraint_inheritances(before, old) == 0 => {}
            None => {
                return invalid(format!(
                    "cannot drop inherited constraint \"{name}\" of relation \"{relation}\""
                ));
            }
            Some(new) if new.name != *name && old.descent.origin.is_none() => {
                return invalid(format!("cannot rename inherited constraint \"{name}\""));
            }
            Some(new)
                if new.no_inherit
                    || new.rule != old.rule
                    || new.enforced_key().is_some() != old.enforced_key().is_some() =>
            {
                return refuse(
                    unready,
                    format!("cannot alter constraint \"{name}\" on relation \"{relation}\""),
                );
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// Repeats for a table's children what has become of its constraints since it was like `before`.
pub(super) fn follow_changes(
    host: &mut dyn Host,
    before: &Table,
    is_only: bool,
    cascade: bool,
) -> Result<()> {
    SqlError::check_stack()?;
    let table = host.current(before.oid)?;
    let handed =
        |table: &Table, number| table.constraint(number).filter(|it| table.hands_down(it)).cloned();
    let mut numbers: Vec<_> =
        before.constraints.iter().chain(&table.constraints).map(|it| it.number).collect();
    numbers.sort_unstable();
    numbers.dedup();
    for (old, new) in numbers.into_iter().map(|it| (handed(before, it), handed(&table, it))) {
        if old == new {
            continue;
        }
        for child in table.children() {
            match (&old, &new) {
                (Some(old), Some(new)) => revise(host, (before, old), new, child, is_only)?,
                (Some(old), None) => {
                    // One that became NO INHERIT stays with the children too.
                    let is_kept = table.constraint(old.number).is_some()
                        || is_only && !table.is_partitioned();
                    withdraw(host, (before, old), child, is_kept, cascade)?;
                }
                (None, Some(new))
                    if is_only && host.current(child)?.copy_of(&table, new).is_none() =>
                {
                    return invalid("constraint must be added to child tables too");
                }
                (None, new) => new
                    .iter()
                    .try_for_each(|it| hand_down(host, (&table, it), child, Occasion::Added))?,
            }
        }
    }
    Ok(())
}

fn revise(
    host: &mut dyn Host,
    (parent, old): (&Table, &Constraint),
    new: &Constraint,
    child: Oid,
    is_only: bool,
) -> Result<()> {
    let child = host.current(child)?;
    let Some(own) = child.copy_of(parent, old) else { return Ok(()) };
    let mut revised = own.clone();
    if new.name != old.name && own.name == old.name && own.descent.origin.is_none() {
        constraint::check_name(&child, &new.name)?;
        revised.name.clone_from(&new.name);
    }
    if new.rule != old.rule {
        revised.rule = transplanted(&new.rule, parent, &child);
    }
    if new.validity != old.validity {
        revised.validity = new.validity;
    }
    if revised == *own {
        return Ok(());
    }
    if is_only {
        return invalid(format!("constraint \"{}\" must be changed in child tables too", old.name));
    }
    if revised.validity == Validity::Valid && own.validity != Validity::Valid {
        constraint::validate(host, child.oid, &revised)?;
    }
    host.edit(child.oid, |child| child.put_constraint(revised))?;
    follow_changes(host, &child, false, false)
}

/// Follows the loss of a parent's constraint.
fn withdraw(
    host: &mut dyn Host,
    (parent, old): (&Table, &Constraint),
    child: Oid,
    is_kept: bool,
    cascade: bool,
) -> Result<()> {
    let child = host.current(child)?;
    let Some(own) = child.copy_of(parent, old) else { return Ok(()) };
    if is_kept {
        let own = Constraint { descent: Descent::default(), ..own.clone() };
        return host.edit(child.oid, |child| child.put_constraint(own));
    }
    if !own.descent.is_only_inherited || host.catalog().constraint_inheritances(&child, own) > 0 {
        return Ok(());
    }
    if let Rule::NotNull(column) = own.rule {
        crate::not_null::check_droppable(&child, column)?;
    }
    let behavior = if cascade { Behavior::Cascade } else { Behavior::Restrict };
    crate::drop::objects(host, &[own.object(child.oid)], behavior)?;
    follow_changes(host, &child, false, cascade)
}

/// A partitioned table has no rows of its own for a NO INHERIT constraint to be about.
pub(crate) fn check_inheritable(table: &Table) -> Result<()> {
    let kept = table.constraints.iter().filter(|it| it.no_inherit && table.is_partitioned());
    match kept.map(|it| &it.rule).min_by_key(|it| matches!(it, Rule::NotNull(_))) {
        Some(Rule::NotNull(_)) => refuse(
            SqlState::FEATURE_NOT_SUPPORTED,
            "not-null constraints on partitioned tables cannot be NO INHERIT",
        ),
        Some(_) => invalid(format!(
            "cannot add NO INHERIT constraint to partitioned table \"{}\"",
            table.name
        )),
        None => Ok(()),
    }
}
