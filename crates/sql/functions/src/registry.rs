//! Finding declarations by name or by types. The indexes are built on first use.

use crate::builtin::TOPICS;
use crate::declare::{Declaration, Role, Topic};
use crate::{Body, Call, Cast, Function};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use unlatch_types::{Datum, Extension, Result, SqlError, Type};

type Overloads = FxHashMap<&'static str, Vec<&'static Function>>;

#[derive(Default)]
struct Registry {
    functions: Overloads,
    operators: Overloads,
    /// The functions and operators of extensions.
    members: Overloads,
    casts: FxHashMap<(Type, Type), Cast>,
}

static INCLUDED: Mutex<Vec<&[Topic]>> = Mutex::new(Vec::new());

/// Adds the declarations of a crate above this one. It must come before the first lookup.
pub fn include(topics: &'static [Topic]) {
    let mut included = INCLUDED.lock().unwrap_or_else(PoisonError::into_inner);
    if !included.iter().any(|&known| std::ptr::eq(known, topics)) {
        included.push(topics);
    }
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    let included = INCLUDED.lock().unwrap_or_else(PoisonError::into_inner).concat();
    TOPICS.iter().chain(&included).for_each(|topic| registry.add(topic, None));
    registry
});

impl Registry {
    fn add(&mut self, topic: Topic, extension: Option<Extension>) {
        for declaration in topic.iter().copied().flatten() {
            match *declaration {
                Declaration::Function(roles, function) => {
                    let function = Function { extension, ..function };
                    let function = roles.iter().fold(function, |function, role| match *role {
                        Role::Named(parameter_names) => Function { parameter_names, ..function },
                        Role::Defaults(defaults) => Function { defaults, ..function },
                        Role::Outputs(columns) => Function { columns, ..function },
                        _ => function,
                    });
                    roles.iter().for_each(|&role| self.add_function(role, &function));
                }
                Declaration::Relabel(context, from, to) => {
                    self.add_cast(from, to, Cast { context, function: None });
                }
                Declaration::Extension(extension, topic) => self.add(topic, Some(extension)),
            }
        }
    }

    fn add_function(&mut self, role: Role, declared: &Function) {
        let named =
            |name, comparison| &*Box::leak(Box::new(Function { name, comparison, ..*declared }));
        let (overloads, function) = match role {
            Role::Function(name) => (&mut self.functions, named(name, None)),
            Role::Operator(symbol) => (&mut self.operators, named(symbol, None)),
            Role::Comparison(which) => (&mut self.operators, named(which.symbol(), Some(which))),
            Role::Named(_) | Role::Defaults(_) | Role::Outputs(_) => return,
            Role::Cast(context) => {
                let cast = Cast { context, function: Some(named(declared.result.name(), None)) };
                return self.add_cast(declared.arguments[0], declared.result, cast);
            }
        };
        let overloads = if function.extension.is_some() { &mut self.members } else { overloads };
        let overloads = overloads.entry(function.name).or_default();
        let is_new = || {
            overloads.iter().all(|other| {
                (other.arguments, other.variadic) != (function.arguments, function.variadic)
            })
        };
        debug_assert!(is_new(), "{function:?} is declared twice");
        overloads.push(function);
    }

    fn add_cast(&mut self, from: Type, to: Type, cast: Cast) {
        let earlier = self.casts.insert((from, to), cast);
        debug_assert!(earlier.is_none(), "the cast from {from} to {to} is declared twice");
    }
}

/// Every scalar, aggregate and set-returning function of this name in `pg_catalog`.
pub fn functions_named(name: &str) -> &'static [&'static Function] {
    REGISTRY.functions.get(name).map_or_else(|| crate::systematic::named(name), Vec::as_slice)
}

/// Every prefix and infix operator with this symbol. LIKE is `~~`, as the parser has it.
pub fn operators_named(symbol: &str) -> &'static [&'static Function] {
    REGISTRY.operators.get(symbol).map_or(&[], Vec::as_slice)
}

/// The functions or operators of this name in all extensions.
pub fn members_named(name: &str) -> &'static [&'static Function] {
    REGISTRY.members.get(name).map_or(&[], Vec::as_slice)
}

pub fn all_members() -> impl Iterator<Item = &'static Function> {
    REGISTRY.members.values().flatten().copied()
}

/// Those of `pg_catalog`, and then those of extensions.
pub fn all_operators(symbol: &str) -> impl Iterator<Item = &'static Function> + use<> {
    operators_named(symbol).iter().chain(members_named(symbol)).copied()
}

impl<'a> Call<'_, 'a> {
    /// Calls the scalar function or the operator of `pg_catalog` that takes exactly these types.
    pub fn invoke(
        &mut self,
        name: &str,
        types: &[Type],
        arguments: &[Datum<'a>],
    ) -> Result<Datum<'a>> {
        let mut all = functions_named(name).iter().chain(operators_named(name));
        match all.find(|it| it.arguments == types) {
            Some(function) => self.run(function, types, function.result, arguments),
            None => Err(SqlError::internal(format!("no built-in {name} takes {types:?}"))),
        }
    }

    /// Applies the cast between two built-in types.
    pub fn cast(&mut self, value: Datum<'a>, from: Type, to: Type) -> Result<Datum<'a>> {
        match crate::find_cast(from, to).map(|cast| cast.function) {
            Some(Some(function)) => self.run(function, &[from], to, &[value]),
            Some(None) => Ok(value),
            None => Err(SqlError::internal(format!("no cast leads from {from} to {to}"))),
        }
    }

    fn run(
        &mut self,
        function: &Function,
        argument_types: &[Type],
        result_type: Type,
        arguments: &[Datum<'a>],
    ) -> Result<Datum<'a>> {
        let Body::Scalar(body) = function.body else {
            return Err(SqlError::internal(format!("{function:?} is not scalar")));
        };
        let (context, arena) = (&mut *self.context, self.arena);
        body.call(&mut Call { context, arena, argument_types, result_type }, arguments)
    }
}

pub(crate) fn declared_cast(from: Type, to: Type) -> Option<Cast> {
    REGISTRY.casts.get(&(from, to)).copied()
}
