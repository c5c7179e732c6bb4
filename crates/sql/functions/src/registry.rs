//! Finding declarations by name or by types. The indexes are built on first use.

use crate::builtin::TOPICS;
use crate::declare::{Declaration, Role, Topic};
use crate::{Cast, Function};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use unlatch_types::Type;

type Overloads = FxHashMap<&'static str, Vec<&'static Function>>;

#[derive(Default)]
struct Registry {
    functions: Overloads,
    operators: Overloads,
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
    for declaration in TOPICS.iter().chain(&included).copied().flatten().copied().flatten() {
        match declaration {
            Declaration::Function(roles, function) => {
                let function = roles.iter().fold(*function, |function, role| match *role {
                    Role::Named(parameter_names) => Function { parameter_names, ..function },
                    Role::Defaults(defaults) => Function { defaults, ..function },
                    Role::Outputs(columns) => Function { columns, ..function },
                    _ => function,
                });
                roles.iter().for_each(|&role| registry.add_function(role, &function));
            }
            &Declaration::Relabel(context, from, to) => {
                registry.add_cast(from, to, Cast { context, function: None });
            }
        }
    }
    registry
});

impl Registry {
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
    REGISTRY.functions.get(name).map_or(&[], Vec::as_slice)
}

/// Every prefix and infix operator with this symbol. LIKE is `~~`, as the parser has it.
pub fn operators_named(symbol: &str) -> &'static [&'static Function] {
    REGISTRY.operators.get(symbol).map_or(&[], Vec::as_slice)
}

pub(crate) fn declared_cast(from: Type, to: Type) -> Option<Cast> {
    REGISTRY.casts.get(&(from, to)).copied()
}
