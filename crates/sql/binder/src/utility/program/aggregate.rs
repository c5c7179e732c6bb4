//! CREATE AGGREGATE.

use super::invalid_definition;
use super::lookup::undefined_function;
use super::operator::Definition;
use super::routine::{check_determined, parallel_safety};
use crate::binder::Binder;
use crate::error::{refuse, required};
use crate::expression::{Notation, Substitution, callee_of, choose_function};
use crate::{Location, ProgramVerb};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::DefineStmt;
use std::sync::Arc;
use unlatch_catalog::{Accumulating, AggregateParts, Callee, Parameter, ParameterMode, Program};
use unlatch_catalog::{Routine, RoutineBody};
use unlatch_functions::{Function, find_cast};
use unlatch_types::{Bump, Result, SqlError, SqlState, Type, Volatility};

const HINTS: [&str; 5] = ["sortop", "sspace", "msspace", "finalfunc_modify", "mfinalfunc_modify"];

/// To choose a function for polymorphic types, each is played by one that converts to no other.
const UNDERSTUDIES: [(Type, Type); 5] = [
    (Type::AnyElement, Type::Tid),
    (Type::AnyNonArray, Type::Tid),
    (Type::AnyArray, Type::Tid.array_or_self()),
    (Type::AnyCompatible, Type::Xid),
    (Type::AnyCompatibleArray, Type::Xid.array_or_self()),
];

fn mismatch(message: String) -> SqlError {
    SqlError::new(SqlState::DATATYPE_MISMATCH, message)
}

impl Binder<'_> {
    pub(super) fn create_aggregate(&mut self, statement: &DefineStmt) -> Result<ProgramVerb> {
        let parts: Vec<_> = statement.defnames().iter().filter_map(|part| part.sval()).collect();
        let (name, definition) =
            (self.qualified_name(&parts)?, Definition(statement.definition().iter().collect()));
        let is_ordered = matches!(statement.args().get(1), Some(Node::Integer(it)) if it.ival >= 0);
        refuse([(is_ordered, "a user-defined ordered-set aggregate")])?;
        let mut routine = Routine::new(&name.name, Type::Void, RoutineBody::Atomic(Vec::new()));
        if definition.get("stype").is_none() || definition.get("sfunc").is_none() {
            return Err(invalid_definition("aggregate stype and sfunc must be specified"));
        }
        routine.parameters = self.aggregate_parameters(statement, &definition)?;
        let (plain, result) = self.accumulating(&routine, &definition, "")?;
        let mut moving = None;
        if definition.0.iter().any(|it| it.defname().is_some_and(|name| name.starts_with('m'))) {
            let (way, its_result) = self.accumulating(&routine, &definition, "m")?;
            if its_result != result {
                return Err(invalid_definition(format!(
                    "moving-aggregate implementation returns type {its_result}, but plain implementation returns type {result}"
                )));
            }
            moving = Some(way);
        }
        check_determined(&routine, [result]).map_err(|it| mismatch(it.message.clone()))?;
        let combine =
            self.state_function(&definition, "combinefunc", &[plain.state; 2])?.map(|it| it.0);
        if definition.get("serialfunc").or(definition.get("deserialfunc")).is_some() {
            return Err(invalid_definition(
                "serialization functions may be specified only when the aggregate transition data type is internal",
            ));
        }
        routine.parallel =
            definition.text("parallel")?.map_or(Ok(b'u'), |word| parallel_safety(&word))?;
        routine.body = RoutineBody::Aggregate(Box::new(AggregateParts {
            plain,
            moving,
            combine,
            hints: definition.hints(&HINTS)?,
        }));
        (routine.result, routine.volatility, routine.cost) = (result, Volatility::Immutable, 1.0);
        let program = Program::Routine(Arc::new(routine));
        Ok(ProgramVerb::Create { name, program, options: Vec::new(), replace: statement.replace })
    }

    fn aggregate_parameters(
        &mut self,
        statement: &DefineStmt,
        definition: &Definition<'_>,
    ) -> Result<Vec<Parameter>> {
        if !statement.oldstyle {
            let listed =
                statement.args().first().and_then(|it| it.as_node_list()).into_iter().flatten();
            return self.routine_parameters(listed.filter_map(|node| node.try_into().ok()), false);
        }
        let base = definition.text("basetype")?;
        let base =
            base.ok_or_else(|| invalid_definition("aggregate input type must be specified"))?;
        if base.eq_ignore_ascii_case("any") {
            return Ok(Vec::new());
        }
        let ty = required(self.defined_type(definition, "basetype")?)?;
        Ok(vec![Parameter { name: String::new(), mode: ParameterMode::In, ty, default: None }])
    }

    /// What the options with this prefix say, and the type of its result.
    fn accumulating(
        &mut self,
        routine: &Routine,
        definition: &Definition<'_>,
        prefix: &str,
    ) -> Result<(Accumulating, Type)> {
        let option = |name: &str| format!("{prefix}{name}");
        let missing =
            |name| invalid_definition(format!("aggregate {} must be specified", option(name)));
        let state =
            self.defined_type(definition, &option("stype"))?.ok_or_else(|| missing("stype"))?;
        if state.is_pseudo() && !state.is_polymorphic() {
            return Err(invalid_definition(format!(
                "aggregate transition data type cannot be {state}"
            )));
        }
        let initial = definition.text(&option("initcond"))?;
        if let Some(text) = initial.as_ref().filter(|_| !state.is_polymorphic()) {
            state.parse_text(text, self.environment.context(), &Bump::new())?;
        }
        check_determined(routine, [state])?;
        let types: Vec<_> = [state].into_iter().chain(routine.inputs().map(|it| it.ty)).collect();
        let (step, is_strict) = self
            .state_function(definition, &option("sfunc"), &types)?
            .ok_or_else(|| missing("sfunc"))?;
        if is_strict
            && initial.is_none()
            && !types.get(1).is_some_and(|&first| is_relabelled(first, state))
        {
            return Err(invalid_definition(
                "must not omit initial value when transition function is strict and transition type is not compatible with input type",
            ));
        }
        let inverse = match prefix {
            "" => None,
            _ => Some(
                self.state_function(definition, "minvfunc", &types)?
                    .ok_or_else(|| missing("invfunc"))?,
            ),
        };
        if inverse.as_ref().is_some_and(|it| it.1 != is_strict) {
            return Err(invalid_definition(
                "strictness of aggregate's forward and inverse transition functions must match",
            ));
        }
        let finish_takes_arguments = definition.flag(&option("finalfunc_extra"))?;
        let finished = if finish_takes_arguments { &types[..] } else { &types[..1] };
        let finish = definition.name(&option("finalfunc"))?;
        let finish = finish.map(|name| self.aggregate_part(&name, finished)).transpose()?;
        if finish_takes_arguments && finish.is_some_and(|it| it.0.strict) {
            return Err(invalid_definition(
                "final function with extra arguments must not be declared STRICT",
            ));
        }
        let (inverse, result, finish) = (
            inverse.map(|it| it.0),
            finish.map_or(state, |it| it.1),
            finish.map(|it| callee_of(it.0)),
        );
        Ok((Accumulating { state, initial, step, inverse, finish, finish_takes_arguments }, result))
    }

    /// A function that returns the type of its first argument, and whether it is strict.
    fn state_function(
        &self,
        definition: &Definition<'_>,
        option: &str,
        types: &[Type],
    ) -> Result<Option<(Callee, bool)>> {
        let Some(name) = definition.name(option)? else { return Ok(None) };
        let (function, result) = self.aggregate_part(&name, types)?;
        if result != types[0] {
            return Err(mismatch(format!(
                "return type of transition function {} is not {}",
                name.join("."),
                types[0]
            )));
        }
        Ok(Some((callee_of(function), function.strict)))
    }

    /// The function that takes these types as they are, and the type of its result.
    fn aggregate_part(&self, name: &[&str], types: &[Type]) -> Result<(&'static Function, Type)> {
        let undefined = || undefined_function("function", name, types);
        let (function, result) = match self.exact_function(name, types) {
            Ok(exact) => (exact, exact.result),
            Err(_) => {
                let played =
                    |&ty: &Type| UNDERSTUDIES.iter().find(|it| it.0 == ty).map_or(ty, |it| it.1);
                let given: Vec<_> = types.iter().map(played).collect();
                let mut all = self.functions_called(name, Location::NONE)?;
                all.retain(|it| it.arguments.len() == types.len() && !it.variadic);
                let function = choose_function(&all, &given, Notation::default())
                    .map_err(|_| undefined())?
                    .declared();
                if !given.iter().zip(function.arguments).all(|(&from, &to)| is_relabelled(from, to))
                {
                    return Err(mismatch(format!(
                        "function {function:?} requires run-time type coercion"
                    )));
                }
                let result = Substitution::infer(function.arguments, &given)
                    .ok_or_else(undefined)?
                    .apply(function.result)?;
                let is_played = types.iter().any(|ty| ty.is_polymorphic());
                (
                    function,
                    UNDERSTUDIES
                        .iter()
                        .find(|it| is_played && it.1 == result)
                        .map_or(result, |it| it.0),
                )
            }
        };
        if !self.is_plain_function(&callee_of(function))? {
            return Err(undefined());
        }
        Ok((function, result))
    }
}

/// Whether a value of one type is a value of the other as it is.
pub(super) fn is_relabelled(from: Type, to: Type) -> bool {
    to.is_polymorphic()
        || from == to
        || find_cast(from.base(), to).is_some_and(|it| it.function.is_none())
}
