//! CREATE FUNCTION and CREATE PROCEDURE.

use super::invalid_definition;
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::expression::{resolve_set_type, variadic_element};
use crate::names::identifiers;
use crate::utility::option::{boolean_option, distinct_options, text_option};
use crate::{Arguments, Location, ProgramVerb, Purpose, RoutineOption, Syntax, Utility};
use crate::{column_position, find_relation, parse, store_expression};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CreateFunctionStmt, DefElem, FunctionParameter, TypeName};
use pg_raw_parse::raw::FunctionParameterMode::*;
use std::sync::Arc;
use unlatch_catalog::{Class, PLPGSQL_LANGUAGE, SQL_LANGUAGE};
use unlatch_catalog::{Column, Parameter, ParameterMode, Program, Routine, RoutineBody, StoredSql};
use unlatch_types::{Privileges, Result, SqlError, SqlState, Type, Volatility};

const MAX_PARAMETERS: usize = 100;

impl Binder<'_> {
    pub(super) fn create_routine(&mut self, statement: &CreateFunctionStmt) -> Result<ProgramVerb> {
        let name = self.qualified_name(&identifiers(statement.funcname())?)?;
        let is_own = |it: &&DefElem| matches!(it.defname(), Some("as" | "language"));
        let (own, others): (Vec<_>, Vec<_>) = statement.options().iter().partition(is_own);
        let (own, options) =
            (distinct_options(own)?, self.routine_options(others, statement.is_procedure)?);
        let stated = |name| own.iter().find(|it| it.defname() == Some(name));
        let language = stated("language").map(|it| text_option(it)).transpose()?;
        let source =
            stated("as").map(|it| identifiers(required(it.arg().as_node_list())?)).transpose()?;
        let body = written_body(language.as_deref(), source.as_deref(), statement.sql_body())?;
        let is_sql = language.is_none_or(|it| it == "sql");
        let language = if is_sql { SQL_LANGUAGE } else { PLPGSQL_LANGUAGE };
        let rights = self.environment.catalog().rights(self.environment.search_path().actor().role);
        rights.require(Class::Language, language, Privileges::USAGE)?;
        let mut routine = Routine::new(&name.name, Type::Void, body);
        routine.is_procedure = statement.is_procedure;
        routine.parameters =
            self.routine_parameters(statement.parameters().iter(), statement.is_procedure)?;
        (routine.result, routine.returns_set) =
            self.routine_result(&routine, statement.return_type())?;
        routine.rows = if routine.returns_set { 1000.0 } else { 0.0 };
        check_determined(&routine, routine.outputs().map(|it| it.ty).chain([routine.result]))?;
        check_pseudo_types(&routine)?;
        if !matches!(statement.sql_body(), Node::None) {
            routine.body = self.standard_body(&routine, statement.sql_body())?;
        }
        let program = Program::Routine(Arc::new(routine));
        Ok(ProgramVerb::Create { name, program, options, replace: statement.replace })
    }

    /// A type without its modifier, or that of a column.
    pub(super) fn parameter_type(&mut self, name: &TypeName) -> Result<Type> {
        if !name.pct_type {
            return Ok(resolve_set_type(self, name)?.0);
        }
        let parts: Vec<_> = name.names().iter().filter_map(|part| part.sval()).collect();
        let (column, table) = required(parts.split_last())?;
        let table = self.qualified_name(table)?;
        let found =
            find_relation(self.environment, &table).ok_or_else(|| table.undefined())?.table();
        Ok(found.columns[column_position(found, column)?].ty.uncollated())
    }

    pub(super) fn routine_parameters<'n>(
        &mut self,
        nodes: impl Iterator<Item = &'n FunctionParameter>,
        is_procedure: bool,
    ) -> Result<Vec<Parameter>> {
        let mut all: Vec<Parameter> = Vec::new();
        for node in nodes {
            let parameter = self.routine_parameter(node).at(Location(node.location))?;
            check_place(&parameter, &all, is_procedure).at(Location(node.location))?;
            all.push(parameter);
        }
        if all.iter().filter(|it| it.mode.is_input()).count() > MAX_PARAMETERS {
            let message = format!("functions cannot have more than {MAX_PARAMETERS} arguments");
            return Err(SqlError::new(SqlState::TOO_MANY_ARGUMENTS, message));
        }
        Ok(all)
    }

    fn routine_parameter(&mut self, node: &FunctionParameter) -> Result<Parameter> {
        let (name, type_name) =
            (node.name().unwrap_or_default().to_owned(), required(node.arg_type())?);
        let ty = self.parameter_type(type_name)?;
        let mode = match node.mode {
            FUNC_PARAM_OUT => ParameterMode::Out,
            FUNC_PARAM_INOUT => ParameterMode::InOut,
            FUNC_PARAM_VARIADIC => ParameterMode::Variadic,
            FUNC_PARAM_TABLE => ParameterMode::Table,
            _ => ParameterMode::In,
        };
        let default = match node.defexpr() {
            _ if type_name.setof => {
                return Err(invalid_definition("functions cannot accept set arguments"));
            }
            _ if mode == ParameterMode::Variadic && variadic_element(ty).is_none() => {
                return Err(invalid_definition("VARIADIC parameter must be an array"));
            }
            Node::None => None,
            _ if !mode.is_input() => {
                return Err(invalid_definition("only input parameters can have default values"));
            }
            value => {
                let (syntax, column) = (Syntax::of_expression(value)?, Column::new(&name, ty));
                Some(store_expression(self.environment, &syntax, Purpose::Default(&column))?)
            }
        };
        Ok(Parameter { name, mode, ty, default })
    }

    fn routine_result(
        &mut self,
        routine: &Routine,
        stated: Option<&TypeName>,
    ) -> Result<(Type, bool)> {
        let outputs: Vec<_> = routine.outputs().map(|it| it.ty).collect();
        let implied = match outputs[..] {
            [] => routine.is_procedure.then_some(Type::Void),
            [only] if !routine.is_procedure => Some(only),
            _ => Some(Type::Record),
        };
        let Some(stated) = stated else {
            let missing = || invalid_definition("function result type must be specified");
            return Ok((implied.ok_or_else(missing)?, false));
        };
        match (self.parameter_type(stated)?, implied) {
            (ty, Some(implied)) if ty != implied => Err(invalid_definition(format!(
                "function result type must be {implied} because of OUT parameters"
            ))),
            (ty, _) => Ok((ty, stated.setof)),
        }
    }

    /// BEGIN ATOMIC or RETURN, whose names are bound once and for all.
    fn standard_body(&mut self, routine: &Routine, body: Node<'_>) -> Result<RoutineBody> {
        if routine.inputs().any(|it| it.ty.is_polymorphic()) {
            let message =
                "SQL function with unquoted function body cannot have polymorphic arguments";
            return Err(invalid_definition(message));
        }
        let types = &Vec::from_iter(routine.parameters.iter().map(|it| it.ty));
        let variables = Arguments { routine, types, stored: None };
        let mut store = |node| -> Result<Arc<StoredSql>> {
            let syntax = match node {
                Node::ReturnStmt(it) => Syntax::of_expression(it.returnval())?,
                Node::SelectStmt(_)
                | Node::InsertStmt(_)
                | Node::UpdateStmt(_)
                | Node::DeleteStmt(_)
                | Node::MergeStmt(_) => Syntax::of_node(node)?,
                _ => {
                    return Err(SqlError::unsupported(
                        "a utility statement in an unquoted function body",
                    ));
                }
            };
            let recorded = self.record_with(&syntax, Some(&variables), |binder| {
                binder.any_statement(parse(syntax.text())?.node(0)?)
            });
            Ok(Arc::new(recorded?.1))
        };
        let Some(outer) = body.as_node_list() else { return store(body).map(RoutineBody::Return) };
        let statements = outer.first().and_then(|it| it.as_node_list()).into_iter().flatten();
        statements.map(store).collect::<Result<_>>().map(RoutineBody::Atomic)
    }

    pub(super) fn routine_options(
        &mut self,
        all: Vec<&DefElem>,
        is_procedure: bool,
    ) -> Result<Vec<RoutineOption>> {
        distinct_options(all.iter().copied().filter(|it| it.defname() != Some("set")).collect())?;
        let option = |it: &DefElem| {
            let name = required(it.defname())?;
            if is_procedure && !matches!(name, "set" | "security" | "transform") {
                let error = invalid_definition("invalid attribute in procedure definition");
                return Err(error.at(Location(it.location)));
            }
            self.routine_option(name, it)
        };
        all.into_iter().map(option).collect()
    }

    fn routine_option(&mut self, name: &str, option: &DefElem) -> Result<RoutineOption> {
        let positive = || match text_option(option)?.parse() {
            Ok(number) if number > 0.0 => Ok(number),
            _ => Err(SqlError::invalid_parameter(format!(
                "{} must be positive",
                name.to_uppercase()
            ))),
        };
        Ok(match (name, option.arg()) {
            ("volatility", _) => RoutineOption::Volatility(match &*text_option(option)? {
                "immutable" => Volatility::Immutable,
                "stable" => Volatility::Stable,
                _ => Volatility::Volatile,
            }),
            ("strict", _) => RoutineOption::Strict(boolean_option(option)?),
            ("security", _) => RoutineOption::SecurityDefiner(boolean_option(option)?),
            ("leakproof", _) => RoutineOption::Leakproof(boolean_option(option)?),
            ("parallel", _) => RoutineOption::Parallel(parallel_safety(&text_option(option)?)?),
            ("cost", _) => RoutineOption::Cost(positive()?),
            ("rows", _) => RoutineOption::Rows(positive()?),
            ("set", Node::VariableSetStmt(set)) => match crate::utility::control::set(self, set)? {
                Utility::Set { name, values, .. } if !values.is_empty() => {
                    RoutineOption::Set(name, values)
                }
                Utility::Keep(name) => RoutineOption::Set(name, Vec::new()),
                Utility::Set { name, .. } | Utility::Reset(name) => {
                    RoutineOption::Reset(Some(name))
                }
                Utility::ResetAll => RoutineOption::Reset(None),
                _ => return Err(SqlError::unsupported("such a SET clause in a function")),
            },
            _ => {
                return Err(SqlError::unsupported(format!(
                    "a function with {}",
                    name.to_uppercase()
                )));
            }
        })
    }
}

pub(super) fn parallel_safety(word: &str) -> Result<u8> {
    match word {
        "safe" | "restricted" | "unsafe" => Ok(word.as_bytes()[0]),
        _ => Err(syntax_error("parameter \"parallel\" must be SAFE, RESTRICTED, or UNSAFE")),
    }
}

/// Whether a language is PL/pgSQL, rather than SQL.
pub(super) fn is_procedural(language: &str) -> Result<bool> {
    refuse([(matches!(language, "c" | "internal"), &format!("LANGUAGE {language}"))])?;
    if !matches!(language, "sql" | "plpgsql") {
        let message = format!("language \"{language}\" does not exist");
        return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
    }
    Ok(language == "plpgsql")
}

/// A body that is not quoted is empty as yet.
fn written_body(
    language: Option<&str>,
    source: Option<&[&str]>,
    unquoted: Node<'_>,
) -> Result<RoutineBody> {
    let is_unquoted = !matches!(unquoted, Node::None);
    let language = language.or(is_unquoted.then_some("sql"));
    let is_procedural =
        is_procedural(language.ok_or_else(|| invalid_definition("no language specified"))?)?;
    Err(invalid_definition(match (source, is_unquoted, is_procedural) {
        (None, true, false) => return Ok(RoutineBody::Atomic(Vec::new())),
        (Some(&[text]), false, false) => return Ok(RoutineBody::Sql(text.to_owned())),
        (Some(&[text]), false, true) => return Ok(RoutineBody::Plpgsql(text.to_owned())),
        (Some([]), ..) => return Err(malformed()),
        (None, false, _) => "no function body specified",
        (Some(_), true, _) => "duplicate function body specified",
        (None, true, true) => "inline SQL function body only valid for language SQL",
        (Some(_), false, _) => "only one AS item needed for this language",
    }))
}

/// Whether a parameter may follow the earlier ones.
fn check_place(new: &Parameter, earlier: &[Parameter], is_procedure: bool) -> Result<()> {
    let (is_input, is_output) = (new.mode.is_input(), new.mode.is_output());
    let clashes = |it: &Parameter| {
        it.name == new.name && (it.mode.is_input() && is_input || it.mode.is_output() && is_output)
    };
    if !new.name.is_empty() && earlier.iter().any(clashes) {
        return Err(invalid_definition(format!(
            "parameter name \"{}\" used more than once",
            new.name
        )));
    }
    let follows_variadic = earlier.iter().any(|it| it.mode == ParameterMode::Variadic);
    let lacks_default = new.default.is_none() && earlier.iter().any(|it| it.default.is_some());
    Err(invalid_definition(match (is_input, follows_variadic, lacks_default) {
        (true, true, _) => "VARIADIC parameter must be the last input parameter",
        (true, _, true) => {
            "input parameters after one with a default value must also have defaults"
        }
        (_, true, _) if is_procedure => "VARIADIC parameter must be the last parameter",
        (_, _, true) if is_procedure => {
            "procedure OUT parameters cannot appear after one with a default value"
        }
        _ => return Ok(()),
    }))
}

/// Fails unless each call's arguments tell what these types stand for.
pub(super) fn check_determined(
    routine: &Routine,
    types: impl IntoIterator<Item = Type>,
) -> Result<()> {
    let family = |ty: Type| ty.name().starts_with("anycompatible");
    let is_range = |ty: Type| ty.name().ends_with("range");
    for ty in types.into_iter().filter(|&ty| ty.is_polymorphic() && ty != Type::Any) {
        let tells = |input: Type| {
            input.is_polymorphic()
                && family(input) == family(ty)
                && (is_range(input) || !is_range(ty))
        };
        if !routine.inputs().any(|it| tells(it.ty)) {
            let detail = format!(
                "A result of type {ty} requires at least one input of a matching polymorphic type."
            );
            return Err(invalid_definition("cannot determine result data type").with_detail(detail));
        }
    }
    Ok(())
}

fn check_pseudo_types(routine: &Routine) -> Result<()> {
    let is_procedural = matches!(routine.body, RoutineBody::Plpgsql(_));
    let (state, language) = match is_procedural {
        true => (SqlState::FEATURE_NOT_SUPPORTED, "PL/pgSQL"),
        false => (SqlState::INVALID_FUNCTION_DEFINITION, "SQL"),
    };
    let is_real = |ty: Type| !ty.is_pseudo() || ty.is_polymorphic() && ty != Type::Any;
    let message = match routine.result {
        Type::Trigger if is_procedural && !routine.parameters.is_empty() => {
            return Err(invalid_definition("trigger functions cannot have declared arguments")
                .with_hint("The arguments of the trigger can be accessed through TG_NARGS and TG_ARGV instead."));
        }
        Type::Trigger if is_procedural => return Ok(()),
        ty if !is_real(ty) && !matches!(ty, Type::Void | Type::Record) => {
            format!("cannot return type {ty}")
        }
        _ => match routine
            .inputs()
            .find(|it| !(is_real(it.ty) || is_procedural && it.ty == Type::Record))
        {
            Some(input) => format!("cannot accept type {}", input.ty),
            None => return Ok(()),
        },
    };
    Err(SqlError::new(state, format!("{language} functions {message}")))
}
