//! The signatures of the built-in functions, in the form that the catalog has for others.

use crate::facts::{self, takes};
use std::sync::Arc;
use unlatch_catalog::{Parameter, ParameterMode::*, Routine, RoutineBody, StoredSql};
use unlatch_functions::functions_named;
use unlatch_types::{Oid, Type};

/// It has no body. `None` also if it takes or returns a type that Unlatch lacks.
pub fn built_in_routine(oid: Oid) -> Option<Routine> {
    let fact = facts::FUNCTIONS.with_oid(oid)?;
    let list = |column| {
        let items = fact.text(column).strip_prefix('{').and_then(|it| it.strip_suffix('}'));
        items.into_iter().flat_map(|items| items.split(',')).map(|it| it.trim_matches('"'))
    };
    let inputs = fact.text("proargtypes").split_ascii_whitespace();
    let all: Vec<_> = list("proallargtypes").collect();
    let (mut modes, mut names) = (list("proargmodes"), list("proargnames"));
    let mut parameters = Vec::new();
    for ty in if all.is_empty() { inputs.clone().collect() } else { all } {
        let letter = modes.next().and_then(|mode| mode.bytes().next());
        let mode = [Out, InOut, Variadic].into_iter().find(|&it| Some(it as u8) == letter);
        let (name, ty) =
            (names.next().unwrap_or_default().into(), Type::from_oid(Oid(ty.parse().ok()?))?);
        parameters.push(Parameter { name, mode: mode.unwrap_or(In), ty, default: None });
    }
    let name = fact.text("proname");
    let function = functions_named(name).iter().find(|it| takes(it, inputs.clone()));
    let defaults = function.into_iter().flat_map(|it| it.defaults).rev();
    for (parameter, text) in
        parameters.iter_mut().rev().filter(|it| it.mode.is_input()).zip(defaults)
    {
        let text = format!("SELECT '{}'", text.replace('\'', "''"));
        parameter.default = Some(Arc::new(StoredSql { text, ..StoredSql::default() }));
    }
    let routine = Routine::new(name, fact.ty("prorettype")?, RoutineBody::Sql(String::new()));
    Some(Routine { oid, parameters, returns_set: fact.text("proretset") == "t", ..routine })
}
