//! Finding the routine, operator, cast or trigger that a statement names.

use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::expression::{callee_of, function_of};
use crate::names::identifiers;
use crate::{Location, ProgramKind, RelationName, find_relation};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::ObjectWithArgs;
use pg_raw_parse::raw::FunctionParameterMode::FUNC_PARAM_DEFAULT;
use unlatch_catalog::{Callee, Program, Routine};
use unlatch_functions::{Function, find_cast, operators_named};
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

pub(super) fn type_list(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

pub(super) fn undefined_function(noun: &str, name: &[&str], types: &[Type]) -> SqlError {
    let message = format!("{noun} {}({}) does not exist", name.join("."), type_list(types));
    SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
}

fn built_in(noun: &str) -> SqlError {
    let message =
        format!("cannot change or drop the {noun} because it is required by the database system");
    SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
}

fn has_types<'p>(
    parameters: impl Iterator<Item = &'p unlatch_catalog::Parameter>,
    types: &[Type],
) -> bool {
    parameters.map(|it| it.ty.oid()).eq(types.iter().map(|ty| ty.oid()))
}

impl Binder<'_> {
    pub(crate) fn find_program(&mut self, kind: ProgramKind, object: Node<'_>) -> Result<Oid> {
        match (kind, object) {
            (ProgramKind::Operator, Node::ObjectWithArgs(it)) => self.find_user_operator(it),
            (_, Node::ObjectWithArgs(it)) => {
                self.find_routine(kind, it)?.routine().ok_or_else(|| built_in("function"))
            }
            (ProgramKind::OperatorClass, _) => {
                self.find_class(&identifiers(required(object.as_node_list())?)?)
            }
            (ProgramKind::Cast, _) => {
                let [from, to] = self.listed_types(required(object.as_node_list())?)?[..] else {
                    return Err(malformed());
                };
                match self.environment.catalog().user_cast(from, to) {
                    Some(cast) => Ok(cast.oid),
                    None if super::operator::is_built_in_cast(from, to, find_cast(from, to)) => {
                        Err(built_in("cast"))
                    }
                    None => {
                        let message = format!("cast from type {from} to type {to} does not exist");
                        Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message))
                    }
                }
            }
            _ => {
                let parts = identifiers(required(object.as_node_list())?)?;
                let (name, table) = required(parts.split_last())?;
                self.find_trigger(&self.qualified_name(table)?, name)
            }
        }
    }

    /// An operator's missing operand is left out.
    pub(super) fn listed_types(
        &mut self,
        list: &pg_raw_parse::list::NodeList,
    ) -> Result<Vec<Type>> {
        let names = list.iter().filter_map(|node| node.try_into().ok());
        names.map(|name| self.parameter_type(name)).collect()
    }

    pub(super) fn find_trigger(&mut self, table: &RelationName, name: &str) -> Result<Oid> {
        table.stated_schema(self.environment)?;
        let found = find_relation(self.environment, table).ok_or_else(|| table.undefined())?;
        let trigger = self.environment.catalog().programs_named(found.oid(), name).next();
        trigger.map(Program::oid).ok_or_else(|| {
            let message = format!("trigger \"{name}\" for table \"{}\" does not exist", table.name);
            SqlError::new(SqlState::UNDEFINED_OBJECT, message)
        })
    }

    fn find_user_operator(&mut self, object: &ObjectWithArgs) -> Result<Oid> {
        let (parts, types) = (identifiers(object.objname())?, self.listed_types(object.objargs())?);
        if matches!(object.objargs().get(1), Some(Node::None)) {
            return Err(crate::error::syntax_error("postfix operators are not supported"));
        }
        let names = self.names();
        let (schemas, symbol) = names.program_schemas(&parts)?;
        let mut named =
            schemas.iter().flat_map(|&schema| names.catalog.programs_named(schema, symbol));
        match named.find(|it| matches!(it, Program::Operator(it) if it.operands == types)) {
            Some(operator) => Ok(operator.oid()),
            None if operators_named(symbol).iter().any(|it| it.arguments == types) => {
                Err(built_in("operator"))
            }
            None => {
                let message = format!("operator does not exist: {symbol} ({})", type_list(&types));
                Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message))
            }
        }
    }

    /// The function with exactly these types of input.
    pub(super) fn exact_function(
        &self,
        name: &[&str],
        types: &[Type],
    ) -> Result<&'static Function> {
        let catalog = self.environment.catalog();
        let takes_them =
            |function: &&Function| match function.routine.and_then(|it| catalog.routine(it.oid)) {
                Some(routine) => has_types(routine.inputs(), types),
                None => function.arguments == types,
            };
        let found = self.functions_called(name, Location::NONE)?.into_iter().find(takes_them);
        found.ok_or_else(|| undefined_function("function", name, types))
    }

    pub(crate) fn find_routine(
        &mut self,
        kind: ProgramKind,
        object: &ObjectWithArgs,
    ) -> Result<Callee> {
        let all = self.functions_called(&identifiers(object.objname())?, Location::NONE)?;
        self.function_among(all, kind, object).map(callee_of)
    }

    /// Those of extensions included.
    pub(crate) fn function_named(
        &mut self,
        kind: ProgramKind,
        object: &ObjectWithArgs,
    ) -> Result<&'static Function> {
        let name = identifiers(object.objname())?;
        let all = self.with_members(&name, |it| it.functions_called(&name, Location::NONE))?;
        self.function_among(all, kind, object)
    }

    fn function_among(
        &mut self,
        all: Vec<&'static Function>,
        kind: ProgramKind,
        object: &ObjectWithArgs,
    ) -> Result<&'static Function> {
        let (name, types) = (identifiers(object.objname())?, self.listed_types(object.objargs())?);
        let catalog = self.environment.catalog();
        let routine_of = |function: &Function| catalog.routine(function.routine?.oid);
        // A procedure may be named with all its parameters, if none is given a mode.
        let is_unmarked = object.objfuncargs().iter().all(|it| it.mode == FUNC_PARAM_DEFAULT);
        let takes_all =
            is_unmarked && matches!(kind, ProgramKind::Procedure | ProgramKind::Routine);
        let is_named = |routine: &Routine| match object.args_unspecified {
            true => {
                kind == ProgramKind::Routine
                    || routine.is_procedure == (kind == ProgramKind::Procedure)
            }
            false => {
                has_types(routine.inputs(), &types)
                    || takes_all && has_types(routine.passed(), &types)
            }
        };
        let mut found: Vec<(&Function, Vec<Type>)> = Vec::new();
        for function in all {
            let (is_meant, inputs) = match routine_of(function) {
                Some(routine) => (is_named(routine), routine.inputs().map(|it| it.ty).collect()),
                None => (
                    object.args_unspecified || function.arguments == types,
                    function.arguments.to_vec(),
                ),
            };
            // One that is earlier on the path hides it.
            if is_meant && found.iter().all(|(_, earlier)| *earlier != inputs) {
                found.push((function, inputs));
            }
        }
        let noun = if kind == ProgramKind::Routine { "function" } else { kind.noun() };
        let function = match found[..] {
            [(only, _)] => only,
            [] if object.args_unspecified => {
                let message = format!("could not find a {noun} named \"{}\"", name.join("."));
                return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
            }
            [] => return Err(undefined_function(noun, &name, &types)),
            _ => {
                let message = format!("{} name \"{}\" is not unique", kind.noun(), name.join("."));
                let hint = format!("Specify the argument list to select the {noun} unambiguously.");
                return Err(SqlError::new(SqlState::AMBIGUOUS_FUNCTION, message).with_hint(hint));
            }
        };
        let actual = match (routine_of(function), function.body) {
            (Some(routine), _) => ProgramKind::of(routine),
            (_, unlatch_functions::Body::Aggregate(_)) => ProgramKind::Aggregate,
            _ => ProgramKind::Function,
        };
        // An aggregate is a function too.
        if ![actual, ProgramKind::Routine].contains(&kind)
            && (actual, kind) != (ProgramKind::Aggregate, ProgramKind::Function)
        {
            let article = if kind == ProgramKind::Aggregate { "an" } else { "a" };
            let message =
                format!("{}({}) is not {article} {noun}", name.join("."), type_list(&types));
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        Ok(function)
    }

    /// Whether it is neither an aggregate nor a procedure, and returns one value.
    pub(super) fn is_plain_function(&self, callee: &Callee) -> Result<bool> {
        let catalog = self.environment.catalog();
        let is_scalar =
            matches!(function_of(catalog, callee)?.body, unlatch_functions::Body::Scalar(_));
        let routine = callee.routine().and_then(|oid| catalog.routine(oid));
        Ok(is_scalar && routine.is_none_or(|it| it.kind() == b'f'))
    }
}
