//! CREATE, ALTER and DROP of routines, operators, casts and triggers.

mod routine;
pub(crate) mod trigger;

use crate::drop::{self, Behavior};
use crate::lock::skip;
use crate::{Host, naming, schema};
use std::sync::Arc;
use unlatch_binder::{
    NewRelation, ProgramChange, ProgramEdit, ProgramKind, ProgramVerb, RelationName,
};
use unlatch_binder::{RoutineOption, quote_identifier};
use unlatch_catalog::{Change, Class, Object, Persistence, Program, Schema, TEMPORARY_ALIAS};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result, SqlError, SqlState};

pub(crate) fn execute(host: &mut dyn Host, change: &ProgramChange) -> Result<()> {
    match &change.verb {
        ProgramVerb::Create { name, program, options, replace } => {
            create(host, name, program.clone(), options, *replace)
        }
        ProgramVerb::CreateTrigger(definition) => trigger::create(host, definition),
        ProgramVerb::Alter(oid, edit) => alter(host, *oid, edit),
        ProgramVerb::Drop { targets, missing, cascade } => {
            missing.iter().for_each(|error| skip(host, SqlState::SUCCESSFUL_COMPLETION, error));
            for &oid in targets {
                crate::access::may_drop(host, oid)?;
                match lock(host, oid)? {
                    Program::Routine(it) if change.kind == ProgramKind::Function => {
                        routine::check_not_aggregate(&it)?;
                    }
                    Program::Trigger(it) => trigger::check_own(host, &it)?,
                    _ => {}
                }
            }
            let targets: Vec<_> = targets.iter().copied().map(Object::whole).collect();
            drop::objects(
                host,
                &targets,
                if *cascade { Behavior::Cascade } else { Behavior::Restrict },
            )
        }
    }
}

/// Locks a program that the binder found, or a trigger's table.
fn lock(host: &mut dyn Host, oid: Oid) -> Result<Program> {
    host.lock_table(host.catalog().principal(oid), LockMode::AccessExclusive)?;
    host.catalog().program(oid).cloned().ok_or_else(|| {
        SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("object with OID {oid} was dropped concurrently"),
        )
    })
}

/// The program that has the same name and types in the same place.
fn namesake(host: &dyn Host, program: &Program) -> Option<Oid> {
    if let Program::Cast(cast) = program {
        return host.catalog().user_cast(cast.source, cast.target).map(|it| it.oid);
    }
    let mut named = host.catalog().programs_named(program.container(), program.name());
    named.find(|it| it.unique_name() == program.unique_name()).map(Program::oid)
}

fn claim(host: &mut dyn Host, program: &Program) -> Result<()> {
    if namesake(host, program).is_none()
        && naming::try_claim(host, program.container(), &program.unique_name())?
    {
        return Ok(());
    }
    let state = match program {
        Program::Routine(_) | Program::Operator(_) => SqlState::DUPLICATE_FUNCTION,
        Program::Cast(_) | Program::Trigger(_) | Program::KeyClass(_) => SqlState::DUPLICATE_OBJECT,
    };
    let message = match program {
        Program::Routine(it) => {
            format!("function \"{}\" already exists with same argument types", it.name)
        }
        _ => format!("{} already exists", describe(host, program)),
    };
    Err(SqlError::new(state, message))
}

/// Changes what a program is called, or where it is. `None` leaves a part as it is.
fn identify(program: &mut Program, oid: Option<Oid>, schema: Option<Oid>, name: Option<&str>) {
    let (own_oid, own_schema, own_name) = match program {
        Program::Routine(it) => {
            let it = Arc::make_mut(it);
            (&mut it.oid, Some(&mut it.schema), Some(&mut it.name))
        }
        Program::Operator(it) => {
            let it = Arc::make_mut(it);
            (&mut it.oid, Some(&mut it.schema), Some(&mut it.name))
        }
        Program::KeyClass(it) => {
            let it = Arc::make_mut(it);
            (&mut it.oid, Some(&mut it.schema), Some(&mut it.name))
        }
        Program::Cast(it) => (&mut Arc::make_mut(it).oid, None, None),
        Program::Trigger(it) => {
            let it = Arc::make_mut(it);
            (&mut it.oid, None, Some(&mut it.name))
        }
    };
    *own_oid = oid.unwrap_or(*own_oid);
    own_schema.into_iter().zip(schema).for_each(|(own, new)| *own = new);
    own_name.into_iter().zip(name).for_each(|(own, new)| new.clone_into(own));
}

/// Adds a new program, or replaces its namesake if `replaces` finds nothing against that.
fn put(
    host: &mut dyn Host,
    mut program: Program,
    replaces: Option<CheckReplaced<'_>>,
) -> Result<Oid> {
    let oid = match namesake(host, &program).zip(replaces) {
        Some((oid, check)) => {
            if host.catalog().trigger(oid).is_none() {
                host.rights().require_owner(oid)?;
                lock(host, oid)?;
            }
            host.catalog().program(oid).map_or(Ok(()), check).map(|()| oid)?
        }
        None => claim(host, &program).and_then(|()| host.new_oid())?,
    };
    for ty in program.needed().into_iter().map(unlatch_catalog::owner) {
        if host.catalog().user_type(ty).is_some() {
            host.rights().require(Class::Type, ty, Privileges::USAGE)?;
        }
    }
    match &program {
        Program::Routine(it) => host.rights().require_execute(it.parts())?,
        Program::Operator(it) => host.rights().require_execute(it.function.routine())?,
        _ => {}
    }
    identify(&mut program, Some(oid), None, None);
    for needed in
        program.needed().into_iter().filter(|&it| it >= Oid::FIRST_USER).map(unlatch_catalog::owner)
    {
        host.lock_table(needed, LockMode::AccessShare)?;
        if !host.catalog().exists(Object::whole(needed)) {
            return Err(unlatch_binder::dropped_function(needed));
        }
    }
    host.change(Change::PutProgram(program)).map(|()| oid)
}

fn create(
    host: &mut dyn Host,
    name: &RelationName,
    mut program: Program,
    options: &[RoutineOption],
    replace: bool,
) -> Result<()> {
    if let Program::KeyClass(_) = program {
        host.rights().require_superuser("create an operator class")?;
    }
    if let Program::Cast(cast) = &program {
        let (rights, [source, target]) =
            (host.rights(), [cast.source, cast.target].map(|it| it.oid()));
        rights.require_owner(source).or_else(|_| rights.require_owner(target))?;
    } else {
        let (name, persistence) = (name.clone(), Persistence::Permanent);
        let place = NewRelation { name, persistence, if_not_exists: false, options: Vec::new() };
        identify(&mut program, None, Some(schema::for_creation(host, &place)?.0), None);
    }
    let Program::Routine(new) = &mut program else { return put(host, program, None).map(|_| ()) };
    routine::apply(host, Arc::make_mut(new), options)?;
    let new = new.clone();
    let check = |old: &Program| match old {
        Program::Routine(old) => routine::check_replacement(old, &new),
        _ => Ok(()),
    };
    let oid = put(host, program, replace.then_some(&check))?;
    // Its body may call it.
    host.check_routine(oid)
}

fn alter(host: &mut dyn Host, oid: Oid, edit: &ProgramEdit) -> Result<()> {
    host.rights().require_owner(oid)?;
    let mut program = lock(host, oid)?;
    match (edit, &mut program) {
        (ProgramEdit::Comment(text), _) => {
            return host.change(Change::Comment(Object::whole(oid), text.as_str().into()));
        }
        (ProgramEdit::Rename(name), Program::Trigger(it)) => {
            return trigger::rename(host, it, name);
        }
        (ProgramEdit::Rename(name), _) => return relocate(host, program, None, Some(name)),
        (ProgramEdit::SetSchema(name), _) => {
            let is_temporary = |schema: Option<&Schema>| schema.is_some_and(Schema::is_temporary);
            let catalog = host.catalog();
            if name == TEMPORARY_ALIAS
                || is_temporary(catalog.schema_named(name))
                || is_temporary(catalog.schema_of(oid))
            {
                let message = "cannot move objects into or out of temporary schemas";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            return match schema::lock(host, name, LockMode::AccessShare)? {
                schema if Schema::is_built_in(schema) => Err(schema::system_schema(program.name())),
                schema if schema == program.container() => Ok(()),
                schema => relocate(host, program, Some(schema), None),
            };
        }
        (ProgramEdit::Options(options), Program::Routine(it)) => {
            routine::check_not_aggregate(it)?;
            routine::apply(host, Arc::make_mut(it), options)?;
        }
        (ProgramEdit::Hints(changes), Program::Operator(it)) => {
            let hints = &mut Arc::make_mut(it).hints;
            hints.retain(|(name, _)| changes.iter().all(|change| change.0 != *name));
            hints.extend(
                changes.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))),
            );
        }
        _ => return Err(SqlError::internal("the change is for another kind of object")),
    }
    host.change(Change::PutProgram(program))
}

fn relocate(
    host: &mut dyn Host,
    old: Program,
    schema: Option<Oid>,
    name: Option<&str>,
) -> Result<()> {
    let mut new = old.clone();
    if !matches!(old, Program::Trigger(_)) {
        host.rights().require(
            Class::Schema,
            schema.unwrap_or(old.container()),
            Privileges::CREATE,
        )?;
    }
    identify(&mut new, None, schema, name);
    claim(host, &new)?;
    naming::release(host, old.container(), &old.unique_name())?;
    host.change(Change::PutProgram(new))
}

/// As messages name it.
pub(crate) fn describe(host: &dyn Host, program: &Program) -> String {
    let names = host.context().names();
    let types = program.identifying_types().into_iter().map(|ty| names.format_type(ty, None));
    let types: Vec<_> = types.collect();
    let is_visible = host.search_path().listed().any(|schema| schema == program.container());
    let schema = host.catalog().schema(program.container()).filter(|_| !is_visible);
    let prefix = schema.map_or(String::new(), |it| format!("{}.", quote_identifier(&it.name)));
    match program {
        Program::Routine(it) => {
            format!("function {prefix}{}({})", quote_identifier(&it.name), types.join(","))
        }
        Program::Operator(it) => format!("operator {prefix}{}({})", it.name, types.join(",")),
        Program::KeyClass(it) => {
            let (name, method) = (quote_identifier(&it.name), it.method.name());
            format!("operator class {prefix}{name} for access method {method}")
        }
        Program::Cast(_) => format!("cast from {}", types.join(" to ")),
        Program::Trigger(it) => {
            format!("trigger {} on {}", it.name, drop::describe(host, Object::whole(it.table)))
        }
    }
}

/// Fails if the program that has the name may not be replaced.
type CheckReplaced<'a> = &'a dyn Fn(&Program) -> Result<()>;
