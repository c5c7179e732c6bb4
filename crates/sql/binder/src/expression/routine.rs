//! Calls of what the catalog defines: its functions, aggregates, operators and casts.

use super::coercion::{can_coerce, relabel};
use super::collation;
use super::overload::{Notation, choose_function};
use super::polymorphism::Substitution;
use crate::binder::Binder;
use crate::error::{malformed, required};
use crate::names::{Names, split_qualified};
use crate::stored::Pins;
use crate::{Expr, Location, Purpose};
use std::sync::Arc;
use unlatch_catalog::{Accumulating, Callee, CastMethod, Catalog, Column, PG_CATALOG};
use unlatch_catalog::{ParameterMode, Pin, Program, Routine, UserCast};
use unlatch_functions::{CastContext, Construct, Folding, Function, Mode, RoutineId, Signature};
use unlatch_functions::{cast_through_text, functions_named, operators_named};
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

/// The offset of the pins that belong to no one place in their text.
const ANYWHERE: u32 = u32::MAX;

type Candidates = Vec<&'static Function>;

/// Each output of a routine, as a column of its result.
pub fn output_names(routine: &Routine) -> impl Iterator<Item = String> {
    routine.outputs().zip(1..).map(|(output, number)| match &*output.name {
        "" => format!("column{number}"),
        name => name.to_owned(),
    })
}

/// What a variadic parameter of this type takes for each argument.
pub(crate) fn variadic_element(ty: Type) -> Option<Type> {
    match ty {
        Type::AnyArray => Some(Type::AnyElement),
        Type::AnyCompatibleArray => Some(Type::AnyCompatible),
        Type::Any => Some(Type::Any),
        _ => ty.element(),
    }
}

fn signature(routine: &Routine) -> Signature {
    let variadic = routine.passed().last().is_some_and(|it| it.mode == ParameterMode::Variadic);
    let mut arguments: Vec<_> = routine.passed().map(|it| it.ty).collect();
    if let Some(last) = arguments.last_mut().filter(|_| variadic) {
        *last = variadic_element(*last).unwrap_or(*last);
    }
    let mut columns: Vec<_> =
        output_names(routine).zip(routine.outputs().map(|it| it.ty)).collect();
    if columns.len() == 1 && !routine.is_procedure && routine.outputs().all(|it| it.name.is_empty())
    {
        columns.clear();
    }
    Signature {
        id: RoutineId { oid: routine.oid, schema: routine.schema },
        name: routine.name.clone(),
        arguments,
        parameter_names: routine.passed().map(|it| it.name.clone()).collect(),
        defaults: routine.passed().filter(|it| it.default.is_some()).count(),
        variadic,
        result: routine.result,
        columns,
        volatility: routine.volatility,
        strict: routine.is_strict,
        mode: if routine.returns_set { Mode::SetReturning } else { Mode::Scalar },
    }
}

/// The function that an object names.
pub fn function_of(catalog: &Catalog, callee: &Callee) -> Result<&'static Function> {
    let found = match callee {
        Callee::Routine(oid) => catalog.routine(*oid).map(|it| signature(it).intern()),
        Callee::BuiltIn(name, types) => (functions_named(name).iter().copied())
            .find(|it| it.arguments.iter().map(|ty| ty.oid()).eq(types.iter().copied())),
    };
    found.ok_or_else(|| dropped_function(callee.routine().unwrap_or_default()))
}

pub fn dropped_function(oid: Oid) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("function with OID {oid} does not exist"))
}

pub(crate) fn callee_of(function: &Function) -> Callee {
    let Function { name, arguments, routine, .. } = *function.declared();
    let built_in = || Callee::BuiltIn(name.into(), arguments.iter().map(|ty| ty.oid()).collect());
    routine.map_or_else(built_in, |id| Callee::Routine(id.oid))
}

/// Like [`can_coerce`], with the catalog's casts too.
pub fn can_convert(catalog: &Catalog, from: Type, to: Type, context: CastContext) -> bool {
    match (catalog.user_cast(from.base(), to.base()), from.base(), to.base()) {
        (Some(cast), ..) => cast.context <= context,
        (_, Type::Array(from), Type::Array(to)) => {
            can_convert(catalog, from.get(), to.get(), context)
        }
        _ => can_coerce(from, to, context),
    }
}

impl<'a> Names<'a> {
    /// The schemas where a routine or an operator is sought, and its bare name.
    pub(crate) fn program_schemas<'n>(self, parts: &[&'n str]) -> Result<(Vec<Oid>, &'n str)> {
        let (schema, name) = split_qualified(self.catalog, parts)?;
        let is_lasting = |&schema: &Oid| Some(schema) != self.path.temporary_schema();
        let schemas = match schema {
            Some(schema) => vec![self.schema(schema)?],
            None => self.path.schemas().filter(is_lasting).collect(),
        };
        Ok((schemas, name))
    }

    /// The functions that a name may mean, in the order of the search path.
    fn candidates(
        self,
        parts: &[&str],
        built_in: &[&'static Function],
        function: impl Fn(&Program) -> Option<&'static Function>,
    ) -> Result<Candidates> {
        let ((schemas, name), mut all) = (self.program_schemas(parts)?, Vec::new());
        for &schema in &schemas {
            all.extend(built_in.iter().filter(|_| schema == PG_CATALOG));
            all.extend(self.catalog.programs_named(schema, name).filter_map(&function));
        }
        all.extend(built_in.iter().filter(|_| !schemas.contains(&PG_CATALOG)));
        Ok(all)
    }
}

impl Binder<'_> {
    pub(crate) fn can_convert(&self, from: Type, to: Type, context: CastContext) -> bool {
        can_convert(self.environment.catalog(), from, to, context)
    }

    fn pin(&mut self, offset: u32, oid: Oid) {
        if let Pins::Recording(pins) = &mut self.pins {
            pins.push((offset, Pin::Object(oid)));
        }
    }

    /// What a stored text has pinned here, if it is one that is being bound.
    fn pinned_programs(&self, offset: u32) -> Option<impl Iterator<Item = &Program>> {
        let Pins::Replaying(sql) = &self.pins else { return None };
        Some(sql.pins_at(offset).filter_map(|pin| match pin {
            Pin::Object(oid) => self.environment.catalog().program(*oid),
            _ => None,
        }))
    }

    pub(crate) fn functions_called(&self, name: &[&str], location: Location) -> Result<Candidates> {
        let function = |program: &Program| match program {
            Program::Routine(routine) => Some(signature(routine).intern()),
            _ => None,
        };
        let built_in = || Ok(self.builtin_name(name)?.map_or(&[][..], functions_named));
        match self.pinned_programs(location.0 as u32).map(|mut all| all.find_map(function)) {
            Some(Some(pinned)) => Ok(vec![pinned]),
            Some(None) => built_in().map(<[_]>::to_vec),
            None => self.names().candidates(name, built_in()?, function),
        }
    }

    /// An operator of the catalog is a call of its function.
    pub(super) fn operators_called(&self, name: &[&str], operands: usize) -> Result<Candidates> {
        let (catalog, symbol) = (self.environment.catalog(), *required(name.last())?);
        let function = |program: &Program| match program {
            Program::Operator(it) if it.name == symbol && it.operands.len() == operands => {
                function_of(catalog, &it.function).ok()
            }
            _ => None,
        };
        let built_in = self.builtin_name(name).map(|it| it.map_or(&[][..], operators_named));
        match self.pinned_programs(ANYWHERE) {
            // Its schema may have another name by now.
            Some(pinned) => Ok(pinned
                .filter_map(function)
                .chain(built_in.unwrap_or(&[]).iter().copied())
                .collect()),
            // A foreign key's statements see every row, so the search path has no say in them.
            None if self.environment.search_path().is_trusted() => built_in.map(<[_]>::to_vec),
            None => self.names().candidates(name, built_in?, function),
        }
    }

    /// The operator of the catalog that a stored text means by a symbol, if `function` is its.
    pub(crate) fn pinned_operator(&self, symbol: &str, function: &Function) -> Option<Oid> {
        let is_meant = |program: &&Program| matches!(program, Program::Operator(it) if it.name == symbol && it.function == callee_of(function));
        self.pinned_programs(ANYWHERE)?.find(is_meant).map(Program::oid)
    }

    /// Notes which operator of the catalog was chosen, if one was.
    pub(super) fn pin_operator(&mut self, name: &[&str], function: &Function) -> Result<()> {
        if !matches!(self.pins, Pins::Recording(_)) {
            return Ok(());
        }
        let (names, callee) = (self.names(), callee_of(function));
        let (schemas, symbol) = names.program_schemas(name)?;
        let mut named = schemas.iter().flat_map(|&it| names.catalog.programs_named(it, symbol));
        let chosen = named.find(|it| matches!(it, Program::Operator(it) if it.function == callee));
        let chosen = chosen.map(Program::oid);
        drop(named);
        chosen.into_iter().for_each(|oid| self.pin(ANYWHERE, oid));
        Ok(())
    }

    /// Fails unless the role may call a function, or the text is only being defined.
    pub(crate) fn check_execute(&self, function: &Function) -> Result<()> {
        let is_defined_only = matches!(self.pins, Pins::Recording(_))
            || self.notes.is_some()
            || self.permissions.is_waived;
        if function.extension.is_some() && !is_defined_only {
            return self.check_member(function);
        }
        let Some(id) = function.routine.filter(|_| !is_defined_only) else { return Ok(()) };
        let (catalog, path) = (self.environment.catalog(), self.environment.search_path());
        catalog.rights(path.actor().role).require_execute([id.oid])?;
        match catalog.routine(id.oid).map(|it| it.parts()) {
            Some(parts) if !parts.is_empty() => {
                catalog.rights(catalog.owner_of(id.oid)).require_execute(parts)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn routine_of(&self, function: &Function) -> Result<Arc<Routine>> {
        let oid = required(function.routine)?.oid;
        self.environment.catalog().routine(oid).cloned().ok_or_else(|| dropped_function(oid))
    }

    /// The instance of a routine for some arguments, and a value for each of its parameters.
    pub(crate) fn routine_call(
        &mut self,
        template: &'static Function,
        arguments: Vec<Expr>,
        notation: Notation<'_>,
        location: Location,
    ) -> Result<(&'static Function, Vec<Expr>)> {
        let routine = self.routine_of(template)?;
        if let Some(offset) = location.offset() {
            self.pin(offset as u32, routine.oid);
        }
        let groups = self.group_arguments(&routine, template, arguments, notation)?;
        let each = groups.iter().flat_map(|it| it.values.iter().map(|value| (it.taken, value.ty)));
        let collated =
            collation::derive(Vec::from_iter(each.clone().map(|it| it.1)).into_iter(), false)?;
        let (taken, given): (Vec<_>, Vec<_>) = each.map(|it| (it.0, it.1.uncollated())).unzip();
        let substitution = Substitution::infer(&taken, &given).ok_or_else(|| {
            SqlError::new(SqlState::DATATYPE_MISMATCH, "polymorphic arguments are not all alike")
        })?;
        let actual =
            |ty| substitution.apply(ty).map(|ty| collated.as_ref().map_or(ty, |it| it(ty)));
        let mut values = Vec::with_capacity(groups.len());
        for Group { taken, values: given, is_packed } in groups {
            let ty = match given[0].ty {
                ty if taken == Type::Record && ty != Type::Unknown => ty.base(),
                _ => actual(taken)?,
            };
            let given = given.into_iter().map(|value| self.coerce(value, ty));
            let mut given = given.collect::<Result<Vec<_>>>()?;
            values.push(match is_packed {
                true => Expr::construct(Construct::Array, given, ty.array()?),
                false => required(given.pop())?,
            });
        }
        let types: Vec<_> = values.iter().map(|value| value.ty).collect();
        let mut signature = signature(&routine);
        for (_, ty) in &mut signature.columns {
            *ty = substitution.apply(*ty)?;
        }
        if let Some(parts) = routine.aggregate() {
            let mut folding = |way, sliding| self.folding(way, &substitution, &types, sliding);
            let sliding = parts.moving.as_ref().map(|way| folding(way, None)).transpose()?;
            signature.mode = Mode::Aggregate(folding(&parts.plain, sliding)?);
        }
        let result = actual(routine.result)?;
        self.depend_on_type(result)?;
        Ok((signature.intern().instance(&types, result), values))
    }

    fn group_arguments(
        &mut self,
        routine: &Routine,
        template: &Function,
        arguments: Vec<Expr>,
        notation: Notation<'_>,
    ) -> Result<Vec<Group>> {
        let empty = |taken| Group { taken, values: Vec::new(), is_packed: false };
        let mut groups: Vec<_> = routine.passed().map(|it| empty(it.ty)).collect();
        let (positions, last) =
            (notation.positions(template, arguments.len()), groups.len().max(1) - 1);
        for (position, argument) in required(positions)?.into_iter().zip(arguments) {
            let group = &mut groups[position.min(last)];
            if position >= last && template.variadic && !notation.is_spread {
                (group.taken, group.is_packed) = (template.arguments[last], true);
            }
            group.values.push(argument);
        }
        for (group, parameter) in groups.iter_mut().zip(routine.passed()) {
            if group.values.is_empty() {
                let (sql, column) =
                    (required(parameter.default.as_ref())?, Column::new("", parameter.ty));
                let mut value = self.stored_expression(sql, Purpose::Default(&column))?;
                value.walk_mut(0, &mut |part, _| part.location = Location::NONE);
                group.values.push(value);
            }
        }
        Ok(groups)
    }

    /// A call of the function that an object names.
    fn callee_call(&mut self, callee: &Callee, arguments: Vec<Expr>) -> Result<Expr> {
        let template = function_of(self.environment.catalog(), callee)?;
        let given: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
        let notation = Notation { is_spread: template.variadic, ..Notation::default() };
        let function = choose_function(&[template], &given, notation).map_err(|_| {
            let message = format!("function {template:?} cannot take the types of this call");
            SqlError::new(SqlState::DATATYPE_MISMATCH, message)
        })?;
        self.plain_call(function, arguments, notation)
    }

    /// A call of a chosen function, with its arguments in order.
    pub(super) fn plain_call(
        &mut self,
        function: &'static Function,
        arguments: Vec<Expr>,
        notation: Notation<'_>,
    ) -> Result<Expr> {
        let (function, arguments) = match function.routine {
            Some(_) => self.routine_call(function, arguments, notation, Location::NONE)?,
            None => (function, self.arguments_for(function, arguments)?),
        };
        Ok(Expr::call(function, arguments, function.result))
    }

    fn folding(
        &mut self,
        way: &Accumulating,
        substitution: &Substitution,
        arguments: &[Type],
        sliding: Option<&'static Folding>,
    ) -> Result<&'static Folding> {
        let state = substitution.apply(way.state)?;
        let all = [&[state], arguments].concat();
        let mut instance = |callee: &Callee, types: &[Type]| {
            let call = self.callee_call(callee, types.iter().copied().map(Expr::null).collect())?;
            let crate::ExprKind::Call { function, arguments } = call.kind else {
                return Err(malformed());
            };
            Ok(function.instance(&Vec::from_iter(arguments.iter().map(|it| it.ty)), call.ty))
        };
        let finished = if way.finish_takes_arguments { &all[..] } else { &all[..1] };
        let folding = Folding {
            state,
            initial: way.initial.clone(),
            step: instance(&way.step, &all)?,
            inverse: way.inverse.as_ref().map(|it| instance(it, &all)).transpose()?,
            finish: way.finish.as_ref().map(|it| instance(it, finished)).transpose()?,
            sliding,
        };
        Ok(folding.intern())
    }

    pub(super) fn user_cast(
        &mut self,
        cast: &UserCast,
        value: Expr,
        explicit: bool,
    ) -> Result<Expr> {
        self.pin(ANYWHERE, cast.oid);
        let converted = match &cast.method {
            CastMethod::Binary => value,
            CastMethod::ThroughText => {
                let function = cast_through_text(value.ty, cast.target);
                self.constrained(Expr::call(function, vec![value], cast.target))?
            }
            CastMethod::Function(callee) => {
                let function = function_of(self.environment.catalog(), callee)?;
                let count = self.check_execute(function).map(|()| function.arguments.len())?;
                let arguments = [value, Expr::integer(-1), Expr::boolean(explicit)];
                self.callee_call(callee, arguments.into_iter().take(count).collect())?
            }
        };
        Ok(if converted.ty == cast.target { converted } else { relabel(converted, cast.target) })
    }
}

/// The arguments for one parameter.
struct Group {
    /// The type that is declared for each.
    taken: Type,
    values: Vec<Expr>,
    /// Whether they make an array.
    is_packed: bool,
}
