//! The routines, operators, casts and triggers that are not built in.

use crate::classes::options;
use crate::facts;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use unlatch_catalog::{Callee, CastMethod, Operator, ParameterMode, Program, Routine};
use unlatch_catalog::{RoutineBody, Timing, TreeOf, Trigger, UserCast};
use unlatch_types::{CastContext, Oid, OwnedDatum, Type, Volatility};

pub(crate) fn routine<'a>(scope: &'a Scope<'_>, oid: Oid) -> impl Iterator<Item = &'a Routine> {
    scope.routine(oid).into_iter().map(|it| &**it)
}

fn operator<'a>(scope: &'a Scope<'_>, oid: Oid) -> Option<&'a Operator> {
    if let Program::Operator(it) = scope.program(oid)? { Some(it) } else { None }
}

fn cast<'a>(scope: &'a Scope<'_>, oid: Oid) -> Option<&'a UserCast> {
    if let Program::Cast(it) = scope.program(oid)? { Some(it) } else { None }
}

/// The operator whose row has these operands, the first of which is invalid for a prefix one.
fn operator_named(scope: &Scope<'_>, schema: Oid, name: &str, operands: [Oid; 2]) -> Oid {
    let mut own = scope.programs_named(schema, name).filter_map(|it| operator(scope, it.oid()));
    let own = own.find(|it| operands_of(it) == operands).map(|it| it.oid);
    own.or_else(|| facts::operator(name, operands)).unwrap_or_default()
}

fn operands_of(operator: &Operator) -> [Oid; 2] {
    let mut oids = operator.operands.iter().rev().map(|it| it.oid());
    let right = oids.next().unwrap_or_default();
    [oids.next().unwrap_or_default(), right]
}

fn hint<'a>(hints: &'a [(String, String)], name: &str) -> Option<&'a str> {
    hints.iter().find(|it| it.0 == name).map(|it| &*it.1)
}

/// The operator that a hint names.
fn partner(scope: &Scope<'_>, it: &Operator, name: &str, operands: [Oid; 2]) -> Oid {
    hint(&it.hints, name)
        .map_or(Oid::INVALID, |name| operator_named(scope, it.schema, name, operands))
}

pub(crate) fn function<'a>(callee: impl Into<Option<&'a Callee>>) -> Oid {
    match callee.into() {
        Some(Callee::Routine(oid)) => *oid,
        Some(Callee::BuiltIn(name, types)) => facts::function(name, types).unwrap_or_default(),
        None => Oid::INVALID,
    }
}

pub(crate) fn language(routine: &Routine) -> &'static str {
    match routine.body {
        RoutineBody::Plpgsql(_) => "plpgsql",
        RoutineBody::Aggregate(_) => "internal",
        _ => "sql",
    }
}

pub(crate) fn source(routine: &Routine) -> &str {
    match &routine.body {
        RoutineBody::Sql(text) | RoutineBody::Plpgsql(text) => text,
        RoutineBody::Aggregate(_) => "aggregate_dummy",
        _ => "",
    }
}

fn has_modes(routine: &Routine) -> bool {
    routine.parameters.iter().any(|it| it.mode != ParameterMode::In)
}

fn variadic_element(routine: &Routine) -> Oid {
    let last = routine.parameters.iter().find(|it| it.mode == ParameterMode::Variadic);
    last.map_or(Oid::INVALID, |it| match it.ty {
        Type::AnyArray => Type::AnyElement.oid(),
        Type::AnyCompatibleArray => Type::AnyCompatible.oid(),
        ty => ty.element().unwrap_or(ty).oid(),
    })
}

/// Each with a zero byte after it.
fn packed_arguments(trigger: &Trigger) -> OwnedDatum {
    OwnedDatum::Bytes(trigger.arguments.iter().flat_map(|it| it.bytes().chain([0])).collect())
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_proc" of PROGRAMS by [oid: OBJECT, proname: PROGRAM_NAME, pronamespace: IN_SCHEMA]
    |scope, oid| for it in routine(scope, oid) => {
        oid: oid,
        proname: &it.name,
        pronamespace: it.schema,
        proowner: scope.owner_of(oid),
        prolang: facts::LANGUAGES.oid_named("lanname", language(it)),
        procost: f64::from(it.cost),
        prorows: f64::from(it.rows),
        provariadic: variadic_element(it),
        prokind: it.kind(),
        prosecdef: it.is_security_definer,
        proleakproof: it.is_leakproof,
        proisstrict: it.is_strict,
        proretset: it.returns_set,
        provolatile: match it.volatility {
            Volatility::Immutable => b'i',
            Volatility::Stable => b's',
            Volatility::Volatile => b'v',
        },
        proparallel: it.parallel,
        pronargs: it.inputs().count(),
        pronargdefaults: it.parameters.iter().filter(|it| it.default.is_some()).count(),
        prorettype: it.result,
        proargtypes: Value::list(it.inputs().map(|it| it.ty)),
        proallargtypes: has_modes(it).then(|| Value::list(it.parameters.iter().map(|it| it.ty))),
        proargmodes: has_modes(it)
            .then(|| Value::list(it.parameters.iter().map(|it| it.mode as u8))),
        proargnames: it.parameters.iter().any(|it| !it.name.is_empty())
            .then(|| Value::list(it.parameters.iter().map(|it| &it.name))),
        proargdefaults: it.parameters.iter().any(|it| it.default.is_some())
            .then(|| TreeOf::Default.tree(oid, 0)),
        prosrc: source(it),
        prosqlbody: matches!(it.body, RoutineBody::Atomic(_) | RoutineBody::Return(_))
            .then(|| TreeOf::Query.tree(oid, 0)),
        proacl: scope.acl(oid),
        proconfig: options(&it.settings),
    }

    "pg_aggregate" of PROGRAMS by [aggfnoid: OBJECT]
    |scope, oid| for (routine, it) in
        routine(scope, oid).filter_map(|it| Some((it, it.aggregate()?))) => {
        aggfnoid: oid,
        aggkind: b'n',
        aggtransfn: function(&it.plain.step),
        aggfinalfn: function(&it.plain.finish),
        aggcombinefn: function(&it.combine),
        aggmtransfn: function(it.moving.as_ref().map(|it| &it.step)),
        aggminvtransfn: function(it.moving.as_ref().and_then(|it| it.inverse.as_ref())),
        aggmfinalfn: function(it.moving.as_ref().and_then(|it| it.finish.as_ref())),
        aggfinalextra: it.plain.finish_takes_arguments,
        aggmfinalextra: it.moving.as_ref().is_some_and(|it| it.finish_takes_arguments),
        aggfinalmodify | aggmfinalmodify: b'r',
        aggsortop: hint(&it.hints, "sortop").zip(routine.inputs().next())
            .map_or(Oid::INVALID, |(name, input)|
                operator_named(scope, routine.schema, name, [input.ty.oid(); 2])),
        aggtranstype: it.plain.state,
        aggtransspace: hint(&it.hints, "sspace").and_then(|it| it.parse::<i32>().ok()).unwrap_or(0),
        aggmtranstype: it.moving.as_ref().map_or(Oid::INVALID, |it| it.state.oid()),
        agginitval: it.plain.initial.as_ref(),
        aggminitval: it.moving.as_ref().and_then(|it| it.initial.as_ref()),
    }

    "pg_operator" of PROGRAMS by [oid: OBJECT, oprname: PROGRAM_NAME]
    |scope, oid| for (it, [left, right]) in
        operator(scope, oid).into_iter().map(|it| (it, operands_of(it))) => {
        oid: oid,
        oprname: &it.name,
        oprnamespace: it.schema,
        oprowner: scope.owner_of(oid),
        oprkind: if left == Oid::INVALID { b'l' } else { b'b' },
        oprcanmerge: hint(&it.hints, "merges").is_some_and(|it| it != "false"),
        oprcanhash: hint(&it.hints, "hashes").is_some_and(|it| it != "false"),
        oprleft: left,
        oprright: right,
        oprresult: it.result,
        oprcom: partner(scope, it, "commutator", [right, left]),
        oprnegate: partner(scope, it, "negator", [left, right]),
        oprcode: function(&it.function),
    }

    "pg_cast" of PROGRAMS by [oid: OBJECT, castsource | castfunc: ANY_CAST]
    |scope, oid| for it in cast(scope, oid).into_iter() => {
        oid: oid,
        castsource: it.source,
        casttarget: it.target,
        castfunc: function(if let CastMethod::Function(callee) =
            &it.method { Some(callee) } else { None }),
        castcontext: match it.context {
            CastContext::Implicit => b'i',
            CastContext::Assignment => b'a',
            CastContext::Explicit => b'e',
        },
        castmethod: match it.method {
            CastMethod::Function(_) => b'f',
            CastMethod::ThroughText => b'i',
            CastMethod::Binary => b'b',
        },
    }

    "pg_trigger" of TABLES by [oid: OBJECT, tgrelid: OBJECT.several()]
    |scope, table| for it in scope.triggers_of(table) => {
        oid: it.oid,
        tgrelid: table,
        tgparentid: it.parent.unwrap_or_default(),
        tgname: &it.name,
        tgfoid: function(&it.function),
        tgtype: it.type_bits(),
        tgenabled: it.firing as u8,
        tgconstrrelid: it.referenced_table.unwrap_or_default(),
        tgconstraint: it.constraint_oid(),
        tgdeferrable: it.timing.is_some_and(|it| it != Timing::NotDeferrable),
        tginitdeferred: it.timing == Some(Timing::InitiallyDeferred),
        tgnargs: it.arguments.len(),
        tgattr: Value::list(it.columns.clone()),
        tgargs: packed_arguments(it),
        tgqual: it.condition.as_ref().map(|_| TreeOf::Check.tree(it.oid, 0)),
        tgoldtable: it.old_table.as_ref(),
        tgnewtable: it.new_table.as_ref(),
    }
};
