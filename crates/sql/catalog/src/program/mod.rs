//! The objects that are code, or that say when code runs: routines, operators, casts and triggers.
//!
//! No statement locks a routine, an operator or a cast to use it. Instead every change to one is a
//! new [`Programs::version`], which is part of every search path, and so outdates every plan. The
//! exception is a new PL/pgSQL body, which is looked up at each call.

mod encoding;
mod routine;
mod trigger;

pub use routine::*;
pub use trigger::*;

use crate::IndexMethod;
use crate::dependency::{Edge, needs};
use crate::{Bond, Catalog, Object, PG_CATALOG, Table, TableVersion};
use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};
use std::sync::Arc;
use unlatch_types::{CastContext, Oid, Type};

#[derive(Debug, Clone, PartialEq)]
pub enum Program {
    Routine(Arc<Routine>),
    Operator(Arc<Operator>),
    Cast(Arc<UserCast>),
    Trigger(Arc<Trigger>),
    KeyClass(Arc<KeyClass>),
}

/// A function that another object calls.
#[derive(Debug, Clone, PartialEq)]
pub enum Callee {
    /// By its name and the OIDs of its arguments' types.
    BuiltIn(String, Vec<Oid>),
    Routine(Oid),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Operator {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    /// A prefix operator has one.
    pub operands: Vec<Type>,
    pub result: Type,
    pub function: Callee,
    /// COMMUTATOR, RESTRICT and the other hints to a planner, as they were written.
    pub hints: Vec<(String, String)>,
}

/// An operator class for partition keys, whose operators are built in. No index can have it.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyClass {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub method: IndexMethod,
    pub input: Type,
    /// Hashes a value with a seed, or compares two. A comparison has to agree with the operators,
    /// so it is never called.
    pub function: Callee,
}

impl KeyClass {
    /// The operators of a method's classes, from strategy 1 on, and the number of their function.
    pub fn items(method: IndexMethod) -> (&'static [&'static str], i32) {
        match method {
            IndexMethod::Hash => (&["="], 2),
            _ => (&["<", "<=", "=", ">=", ">"], 1),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct UserCast {
    pub oid: Oid,
    pub source: Type,
    pub target: Type,
    pub context: CastContext,
    pub method: CastMethod,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CastMethod {
    Function(Callee),
    ThroughText,
    /// The value stays as it is.
    Binary,
}

#[derive(Clone, Default)]
pub(crate) struct Programs {
    all: RedBlackTreeMapSync<u32, Program>,
    /// Each with its schema, or a trigger with its table.
    names: RedBlackTreeSetSync<(Oid, String, Oid)>,
    casts: RedBlackTreeMapSync<(Oid, Oid), Oid>,
    pub version: Option<TableVersion>,
}

impl Callee {
    pub fn routine(&self) -> Option<Oid> {
        if let Self::Routine(oid) = self { Some(*oid) } else { None }
    }
}

impl Program {
    pub fn oid(&self) -> Oid {
        match self {
            Self::Routine(it) => it.oid,
            Self::Operator(it) => it.oid,
            Self::Cast(it) => it.oid,
            Self::Trigger(it) => it.oid,
            Self::KeyClass(it) => it.oid,
        }
    }

    /// Its schema, or a trigger's table.
    pub fn container(&self) -> Oid {
        match self {
            Self::Routine(it) => it.schema,
            Self::Operator(it) => it.schema,
            Self::Cast(_) => PG_CATALOG,
            Self::Trigger(it) => it.table,
            Self::KeyClass(it) => it.schema,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Routine(it) => &it.name,
            Self::Operator(it) => &it.name,
            Self::Cast(_) => "",
            Self::Trigger(it) => &it.name,
            Self::KeyClass(it) => &it.name,
        }
    }

    /// The types that tell it from others of its name.
    pub fn identifying_types(&self) -> Vec<Type> {
        match self {
            Self::Routine(it) => it.inputs().map(|it| it.ty).collect(),
            Self::Operator(it) => it.operands.clone(),
            Self::Cast(it) => vec![it.source, it.target],
            Self::Trigger(_) | Self::KeyClass(_) => Vec::new(),
        }
    }

    /// What no other object of its container may be called. No name in SQL has a zero byte.
    pub fn unique_name(&self) -> String {
        let types: Vec<_> = self.identifying_types().iter().map(|ty| ty.oid().0).collect();
        let kind = match self {
            Self::Operator(_) => "operator",
            Self::KeyClass(it) => it.method.name(),
            _ => "",
        };
        format!("\0{kind}{types:?}{}", self.name())
    }

    /// The same, with the definitions that its types have now.
    fn with_current_types(&self, catalog: &Catalog) -> Self {
        let mut program = self.clone();
        let types: Vec<&mut Type> = match &mut program {
            Self::Routine(it) => Arc::make_mut(it).types_mut(),
            Self::Operator(it) => {
                let Operator { operands, result, .. } = Arc::make_mut(it);
                operands.iter_mut().chain([result]).collect()
            }
            Self::Cast(it) => {
                let UserCast { source, target, .. } = Arc::make_mut(it);
                vec![source, target]
            }
            Self::KeyClass(it) => vec![&mut Arc::make_mut(it).input],
            Self::Trigger(_) => Vec::new(),
        };
        types.into_iter().for_each(|ty| *ty = catalog.current_type(*ty));
        program
    }

    /// What it needs, besides its container.
    pub fn needed(&self) -> Vec<Oid> {
        let mut all: Vec<_> = self.identifying_types().into_iter().map(Type::oid).collect();
        match self {
            Self::Routine(it) => all.extend(it.needed()),
            Self::Operator(it) => {
                all.extend(it.function.routine().into_iter().chain([it.result.oid()]))
            }
            Self::Cast(it) if let CastMethod::Function(function) = &it.method => {
                all.extend(function.routine());
            }
            Self::KeyClass(it) => {
                all.extend(it.function.routine().into_iter().chain([it.input.oid()]))
            }
            Self::Cast(_) => {}
            Self::Trigger(it) => {
                all.extend(it.function.routine());
                all.extend(it.condition.iter().flat_map(|sql| sql.objects()));
            }
        }
        all.retain(|&oid| oid != self.oid());
        all
    }

    pub(crate) fn edges(&self) -> Vec<Edge> {
        let (own, container) = (Object::whole(self.oid()), Object::whole(self.container()));
        let mut edges = Vec::from_iter(needs(own, self.needed()));
        match self {
            Self::Trigger(trigger) => edges.extend(trigger.edges()),
            Self::Cast(_) => {}
            _ => edges.push((container, own, Bond::Normal)),
        }
        edges
    }
}

impl Catalog {
    pub fn program(&self, oid: Oid) -> Option<&Program> {
        self.programs.all.get(&oid.0)
    }

    /// In the order of their OIDs.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.programs.all.values()
    }

    pub fn routine(&self, oid: Oid) -> Option<&Arc<Routine>> {
        if let Program::Routine(routine) = self.program(oid)? { Some(routine) } else { None }
    }

    pub fn trigger(&self, oid: Oid) -> Option<&Arc<Trigger>> {
        if let Program::Trigger(trigger) = self.program(oid)? { Some(trigger) } else { None }
    }

    pub fn key_class(&self, oid: Oid) -> Option<&Arc<KeyClass>> {
        if let Program::KeyClass(class) = self.program(oid)? { Some(class) } else { None }
    }

    /// Those of a schema or a table from this name on, by name.
    fn programs_from(
        &self,
        container: Oid,
        name: &str,
    ) -> impl Iterator<Item = &Program> + use<'_> {
        let entries = self.programs.names.range((container, name.to_owned(), Oid::INVALID)..);
        entries.take_while(move |it| it.0 == container).filter_map(|it| self.program(it.2))
    }

    /// The routines and operators of a schema that have a name, or such a trigger of a table.
    pub fn programs_named(&self, container: Oid, name: &str) -> impl Iterator<Item = &Program> {
        self.programs_from(container, name).take_while(move |it| it.name() == name)
    }

    /// By name, which is the order in which they fire.
    pub fn triggers_of(&self, table: Oid) -> impl Iterator<Item = &Arc<Trigger>> {
        self.programs_from(table, "").filter_map(|it| self.trigger(it.oid()))
    }

    pub fn user_casts(&self) -> impl Iterator<Item = Oid> {
        self.programs.casts.values().copied()
    }

    pub fn user_cast(&self, source: Type, target: Type) -> Option<&Arc<UserCast>> {
        let oid = self.programs.casts.get(&(source.oid(), target.oid()))?;
        if let Program::Cast(cast) = self.program(*oid)? { Some(cast) } else { None }
    }

    pub(crate) fn set_program(&mut self, oid: Oid, new: Option<&Program>) {
        let (old, new) = (self.program(oid).cloned(), new.map(|it| it.with_current_types(self)));
        let edges = |it: &Option<Program>| it.as_ref().map(Program::edges).unwrap_or_default();
        self.dependents.replace(edges(&old), edges(&new));
        let entry = |it: &Program| (it.container(), it.name().to_owned(), oid);
        let Programs { all, names, casts, .. } = &mut self.programs;
        if let Some(old) = &old {
            all.remove_mut(&oid.0);
            names.remove_mut(&entry(old));
            if let Program::Cast(cast) = old {
                casts.remove_mut(&(cast.source.oid(), cast.target.oid()));
            }
        }
        if let Some(new) = &new {
            all.insert_mut(oid.0, new.clone());
            names.insert_mut(entry(new));
            if let Program::Cast(cast) = new {
                casts.insert_mut((cast.source.oid(), cast.target.oid()), oid);
            }
        }
        for (program, is_new) in [(&old, false), (&new, true)] {
            if let Some(Program::Trigger(it)) = program
                && it.timing.is_some()
            {
                let entry = (it.name.clone(), oid);
                match is_new {
                    true => self.constraint_names.insert_mut(entry),
                    false => _ = self.constraint_names.remove_mut(&entry),
                }
            }
        }
        if let (Some(Program::Routine(old)), Some(Program::Routine(new))) = (&old, &new)
            && old.plans_like(new)
        {
            return;
        }
        match new.or(old) {
            Some(Program::Trigger(trigger)) => {
                if let Some(table) = self.table(trigger.table) {
                    self.install(Table::clone(table));
                }
            }
            _ => self.programs.version = Some(TableVersion::fresh()),
        }
    }

    /// Moves it over to the current definitions of its types, if it is a program.
    pub(crate) fn update_program(&mut self, oid: Oid) {
        if let Some(stale) = self.program(oid).filter(|it| it.with_current_types(self) != **it) {
            self.set_program(oid, Some(&stale.clone()));
        }
    }
}
