//! DROP, with RESTRICT and CASCADE.
//!
//! For another kind of object to take part, the catalog must know its edges, and [`describe`] and
//! [`remove`] its kind.

use crate::lock::{lock_to_drop, skip};
use crate::{Host, column, index, schema, table};
use std::collections::{HashSet, VecDeque};
use unlatch_binder::{ObjectKind, RelationName, quote_identifier, view_uses_column};
use unlatch_catalog::{Bond, Change, IndexMethod, Object, Part, Program, Relation, Rows};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// How many dependents a message lists.
pub(crate) const MOST_LISTED: usize = 100;

pub(crate) fn named(
    host: &mut dyn Host,
    kind: ObjectKind,
    names: &[RelationName],
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let mut targets = Vec::new();
    for name in names {
        let found = match kind {
            ObjectKind::Schema => find_schema(host, &name.name, if_exists)?,
            _ => find_relation(host, kind, name, if_exists)?,
        };
        targets.extend(found.map(Object::whole));
    }
    objects(host, &targets, if cascade { Behavior::Cascade } else { Behavior::Restrict })
}

fn find_schema(host: &mut dyn Host, name: &str, if_exists: bool) -> Result<Option<Oid>> {
    match schema::lock(host, name, LockMode::AccessExclusive) {
        Ok(it) if unlatch_catalog::Schema::is_built_in(it) => Err(SqlError::new(
            SqlState::DEPENDENT_OBJECTS_STILL_EXIST,
            format!("cannot drop schema {name} because it is required by the database system"),
        )),
        Err(error) if if_exists && error.state == SqlState::INVALID_SCHEMA_NAME => {
            skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
            Ok(None)
        }
        found => found.map(Some),
    }
}

fn find_relation(
    host: &mut dyn Host,
    kind: ObjectKind,
    name: &RelationName,
    if_exists: bool,
) -> Result<Option<Oid>> {
    let state = match kind {
        ObjectKind::Index => SqlState::UNDEFINED_OBJECT,
        _ => SqlState::UNDEFINED_TABLE,
    };
    let Some(locked) = lock_to_drop(host, name, if_exists, (state, kind.noun()))? else {
        return Ok(None);
    };
    locked.expect(kind)?;
    let whole = Object::whole(locked.relation().oid());
    let owner = match (&locked.index, &locked.table.rows) {
        (Some(index), _) if let Some(parent) = index.parent => {
            Some(describe(host, Object::whole(parent)))
        }
        (Some(index), _) if index.kind.is_constraint() => {
            Some(format!("constraint {} on table {}", index.name, locked.table.name))
        }
        (_, Rows::Sequence(sequence)) => (sequence.owner.filter(|owner| owner.is_identity))
            .map(|owner| describe(host, Object::column(owner.table, owner.column))),
        _ => None,
    };
    if let Some(owner) = owner {
        let message = format!("cannot drop {} because {owner} requires it", describe(host, whole));
        return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_hint(format!("You can drop {owner} instead.")));
    }
    Ok(Some(whole.oid))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Behavior {
    Restrict,
    Cascade,
    CascadeQuietly,
}

/// Drops objects, and what depends on them.
pub(crate) fn objects(host: &mut dyn Host, targets: &[Object], behavior: Behavior) -> Result<()> {
    let doomed = Doomed::find(host, targets)?;
    doomed.spare_hashed_tables(host)?;
    match behavior {
        _ if doomed.cascaded.is_empty() => {}
        Behavior::Restrict => return Err(doomed.refusal(host, targets)),
        Behavior::Cascade => doomed.announce(host),
        Behavior::CascadeQuietly => {}
    }
    // Before their indexes, which would take the blame.
    for target in targets.iter().filter(|target| target.part == Part::Whole) {
        if let Some(table) = host.catalog().table(target.oid).cloned() {
            host.check_not_in_use(&table, "DROP TABLE")?;
        }
    }
    for &object in doomed.order.iter().rev() {
        if host.catalog().exists(object) && !doomed.has_container_of(object) {
            remove(host, object)?;
        }
    }
    Ok(())
}

#[derive(Default)]
struct Doomed {
    /// Each comes after something that it depends on.
    order: Vec<Object>,
    all: HashSet<Object>,
    /// Those that only CASCADE may drop, each with what it depends on.
    cascaded: Vec<(Object, Object)>,
}

impl Doomed {
    /// Locks each object before it asks for its dependents, so that it can gain none. What goes
    /// anyway is found first, so that it does not count as a cascade.
    fn find(host: &mut dyn Host, targets: &[Object]) -> Result<Self> {
        let mut doomed = Self::default();
        let mut automatic: VecDeque<_> = targets.iter().map(|&it| (it, None)).collect();
        let mut normal = VecDeque::new();
        while let Some((object, cause)) = automatic.pop_front().or_else(|| normal.pop_front()) {
            if doomed.all.contains(&object) || doomed.has_container_of(object) {
                continue;
            }
            host.lock_table(host.catalog().principal(object.oid), LockMode::AccessExclusive)?;
            // It may have been dropped, or moved to another schema, during the wait.
            if !host.catalog().exists(object) || cause.is_some_and(|it| has_left(host, object, it))
            {
                continue;
            }
            doomed.all.insert(object);
            doomed.order.push(object);
            doomed.cascaded.extend(cause.map(|cause| (object, cause)));
            for (dependent, bond) in dependents(host, object)? {
                match bond {
                    Bond::Automatic => automatic.push_back((dependent, None)),
                    Bond::Normal => normal.push_back((dependent, Some(object))),
                }
            }
        }
        Ok(doomed)
    }

    /// PostgreSQL lets a hash class outlive its function, and so keeps the tables that use it.
    fn spare_hashed_tables(&self, host: &dyn Host) -> Result<()> {
        let catalog = host.catalog();
        let loses_function = |&(object, cause): &(Object, Object)| {
            matches!(catalog.program(object.oid), Some(Program::KeyClass(it)) if it.method == IndexMethod::Hash)
                && matches!(catalog.program(cause.oid), Some(Program::Routine(_)))
                && catalog.dependents(object).next().is_some()
        };
        if self.cascaded.iter().any(loses_function) {
            return Err(SqlError::unsupported(
                "dropping the function of a hash operator class in use",
            ));
        }
        Ok(())
    }

    fn has_container_of(&self, object: Object) -> bool {
        let whole = self.all.contains(&Object::whole(object.oid));
        match object.part {
            Part::Whole => false,
            Part::Column(_) | Part::Constraint(_) => whole,
            Part::Default(number) => {
                whole || self.all.contains(&Object::column(object.oid, number))
            }
        }
    }

    fn lines(&self, line: impl Fn(Object, Object) -> String) -> String {
        let listed = self.cascaded.iter().take(MOST_LISTED);
        let mut lines: Vec<_> = listed.map(|&(object, cause)| line(object, cause)).collect();
        if let more @ 1.. = self.cascaded.len() - lines.len() {
            lines.push(format!("and {more} other objects"));
        }
        lines.join("\n")
    }

    fn refusal(&self, host: &dyn Host, targets: &[Object]) -> SqlError {
        let message = match targets {
            [only] => {
                format!("cannot drop {} because other objects depend on it", describe(host, *only))
            }
            _ => "cannot drop desired object(s) because other objects depend on them".to_owned(),
        };
        let line =
            |it, cause| format!("{} depends on {}", describe(host, it), describe(host, cause));
        SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_detail(self.lines(line))
            .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
    }

    fn announce(&self, host: &mut dyn Host) {
        let lines = self.lines(|object, _| format!("drop cascades to {}", describe(host, object)));
        let notice = |message| SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message);
        host.notice(match self.cascaded.len() {
            1 => notice(lines),
            count => notice(format!("drop cascades to {count} other objects")).with_detail(lines),
        });
    }
}

fn has_left(host: &dyn Host, object: Object, cause: Object) -> bool {
    let catalog = host.catalog();
    catalog.schema(cause.oid).is_some_and(|schema| catalog.schema_of(object.oid) != Some(schema))
}

pub(crate) fn dependents(host: &mut dyn Host, object: Object) -> Result<Vec<(Object, Bond)>> {
    let mut found: Vec<_> = host.catalog().dependents(object).collect();
    if let (Part::Whole, Some(table)) = (object.part, host.catalog().table(object.oid)) {
        found.extend(crate::family::dependents(host, table));
    }
    let Part::Column(number) = object.part else { return Ok(found) };
    let Some(table) = host.catalog().table(object.oid).cloned() else { return Ok(found) };
    let position = table.position_of_number(number);
    let indexes = table.indexes.iter().filter(|it| position.is_some_and(|at| it.uses_column(at)));
    found.extend(indexes.map(|index| (Object::whole(index.oid), Bond::Automatic)));
    let of_table = host.catalog().dependents(Object::whole(table.oid));
    let of_table = of_table.filter(|(it, _)| it.part == Part::Whole);
    let views: Vec<_> =
        of_table.filter_map(|(it, _)| host.catalog().table(it.oid).cloned()).collect();
    for view in views {
        if let Some(query) = view.query()
            && view_uses_column(host, query, (table.oid, number))?
        {
            found.push((Object::whole(view.oid), Bond::Normal));
        }
    }
    Ok(found)
}

/// As messages name it.
pub(crate) fn describe(host: &dyn Host, object: Object) -> String {
    let catalog = host.catalog();
    if let Some(installed) = catalog.installed(object.oid) {
        return format!("extension {}", installed.extension.name());
    }
    if unlatch_types::Extension::of_function(object.oid).is_some() {
        return catalog.label(object.oid);
    }
    if let Some(policy) = catalog.policy(object.oid) {
        return format!(
            "policy {} on {}",
            policy.name,
            describe(host, Object::whole(policy.table))
        );
    }
    if let Some(it) = catalog.default_privileges_with_oid(object.oid) {
        let (kind, role) = (it.class.noun(), catalog.role_name(it.role));
        return format!("default privileges on new {kind}s belonging to role {role}");
    }
    if let Some(it) = catalog.auxiliary(object.oid) {
        return format!("{} {}", it.kind().noun(), quote_identifier(&it.name));
    }
    if let Some(program) = catalog.program(object.oid) {
        return crate::program::describe(host, program);
    }
    if let Some(ty) = catalog.user_type(object.oid) {
        return crate::types::describe(host, ty, object.part);
    }
    let Some(relation) = catalog.relation(object.oid) else {
        let name = catalog.schema(object.oid).map_or("", |schema| &schema.name);
        return format!("schema {}", quote_identifier(name));
    };
    let name = host.context().relation_name(object.oid).unwrap_or_default();
    let whole = format!("{} {name}", ObjectKind::of(relation).noun());
    let table = relation.table();
    let column = |number| table.position_of_number(number).map_or("", |at| &table.columns[at].name);
    match object.part {
        Part::Whole => whole,
        Part::Constraint(number) => {
            format!("constraint {} on {whole}", table.constraint(number).map_or("", |it| &it.name))
        }
        Part::Column(number) => format!("column {} of {whole}", column(number)),
        Part::Default(number) => format!("default value for column {} of {whole}", column(number)),
    }
}

fn remove(host: &mut dyn Host, Object { oid, part }: Object) -> Result<()> {
    let (table, index) = match host.catalog().relation(oid) {
        Some(Relation::Table(table)) => (table.clone(), None),
        Some(Relation::Index(index, table)) => (table.clone(), Some(index.clone())),
        None if let Some(ty) = host.catalog().user_type(oid).cloned() => {
            return crate::types::remove(host, (*ty).clone(), part);
        }
        None => return host.change(Change::Remove(oid)),
    };
    // The deferred checks of a constraint go with it.
    if !matches!(part, Part::Constraint(_)) {
        host.check_not_in_use(&table, if index.is_some() { "DROP INDEX" } else { "DROP TABLE" })?;
    }
    let position = |number| table.position_of_number(number).unwrap_or_default();
    match (part, index) {
        (_, Some(index)) => index::remove(host, &index),
        (Part::Constraint(number), _) => {
            host.change(Change::Comment(Object { oid, part }, "".into()))?;
            host.edit(oid, |it| it.remove_constraint(number))
        }
        (Part::Column(number), _) => column::remove(host, oid, position(number)),
        (Part::Default(number), _) => column::set_expression(host, oid, position(number), None),
        (Part::Whole, _) => {
            table.indexes.iter().try_for_each(|index| index::remove(host, index))?;
            crate::family::leave(host, &table)?;
            table::drop_rows(host, &table.rows)?;
            host.change(Change::Remove(oid))
        }
    }
}
