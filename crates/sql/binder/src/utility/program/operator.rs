//! CREATE OPERATOR and CREATE CAST.

use super::aggregate::is_relabelled;
use super::invalid_definition;
use crate::binder::Binder;
use crate::error::{refuse, required, syntax_error};
use crate::expression::{callee_of, function_of, type_named};
use crate::names::identifiers;
use crate::utility::option::{boolean_option, text_option};
use crate::{ProgramEdit, ProgramKind, ProgramVerb, RelationName};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CreateCastStmt, DefElem, DefineStmt};
use pg_raw_parse::raw::CoercionContext::*;
use std::sync::Arc;
use unlatch_catalog::{Callee, CastMethod, Operator, Program, UserCast};
use unlatch_functions::{Cast, CastContext, cast_through_text, find_cast};
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

const HINTS: [&str; 6] = ["commutator", "negator", "restrict", "join", "hashes", "merges"];

/// The `name = value` list of CREATE OPERATOR and CREATE AGGREGATE.
pub(super) struct Definition<'n>(pub Vec<&'n DefElem>);

impl<'n> Definition<'n> {
    /// An old spelling ends in `1`.
    pub fn get(&self, name: &str) -> Option<&'n DefElem> {
        self.0
            .iter()
            .copied()
            .rfind(|it| it.defname().map(|it| it.trim_end_matches('1')) == Some(name))
    }

    pub fn name(&self, option: &str) -> Result<Option<Vec<&'n str>>> {
        let parts = |it: &'n DefElem| match it.arg() {
            Node::TypeName(name) => {
                Ok(name.names().iter().filter_map(|part| part.sval()).collect())
            }
            node if let Some(list) = node.as_node_list() => identifiers(list),
            node if let Some(name) = node.as_str() => Ok(vec![name]),
            _ => Err(syntax_error(format!("argument of {option} must be a name"))),
        };
        self.get(option).map(parts).transpose()
    }

    pub fn text(&self, option: &str) -> Result<Option<String>> {
        self.get(option).map(text_option).transpose()
    }

    pub fn flag(&self, option: &str) -> Result<bool> {
        self.get(option).map_or(Ok(false), boolean_option)
    }

    /// Those of these options that are stated, as text.
    pub fn hints(&self, known: &[&str]) -> Result<Vec<(String, String)>> {
        let mut hints = Vec::new();
        for &name in known {
            let text = match self.get(name).map(DefElem::arg) {
                None => continue,
                Some(_) if matches!(name, "hashes" | "merges") => self.flag(name)?.to_string(),
                Some(_) if let Ok(Some(parts)) = self.name(name) => parts.join("."),
                Some(_) => required(self.text(name)?)?,
            };
            hints.push((name.to_owned(), text));
        }
        Ok(hints)
    }
}

pub(super) fn hint_changes<'n>(options: impl Iterator<Item = &'n DefElem>) -> Result<ProgramEdit> {
    let change = |option: &DefElem| match (required(option.defname())?, option.arg()) {
        (name @ ("restrict" | "join"), Node::None) => Ok((name.to_owned(), None)),
        (name, _) if HINTS.contains(&name) => {
            Ok((name.to_owned(), Definition(vec![option]).hints(&[name])?.pop().map(|it| it.1)))
        }
        (name, _) => Err(syntax_error(format!("operator attribute \"{name}\" cannot be changed"))),
    };
    options.map(change).collect::<Result<_>>().map(ProgramEdit::Hints)
}

/// One that merely goes through text is not declared, and so may be defined.
pub(super) fn is_built_in_cast(from: Type, to: Type, found: Option<Cast>) -> bool {
    from != to && found.is_some_and(|it| it.function != Some(cast_through_text(from, to)))
}

impl Binder<'_> {
    pub(super) fn defined_type(
        &mut self,
        definition: &Definition<'_>,
        option: &str,
    ) -> Result<Option<Type>> {
        match definition.get(option).map(DefElem::arg) {
            Some(Node::TypeName(name)) if name.setof => {
                Err(invalid_definition("SETOF type not allowed for operator argument"))
            }
            Some(Node::TypeName(name)) => self.parameter_type(name).map(Some),
            _ => definition.name(option)?.map(|name| type_named(self.names(), &name)).transpose(),
        }
    }

    pub(super) fn create_operator(&mut self, statement: &DefineStmt) -> Result<ProgramVerb> {
        let parts: Vec<_> = statement.defnames().iter().filter_map(|part| part.sval()).collect();
        let (name, definition) =
            (self.qualified_name(&parts)?, Definition(statement.definition().iter().collect()));
        let (left, right) = (
            self.defined_type(&definition, "leftarg")?,
            self.defined_type(&definition, "rightarg")?,
        );
        let function = definition.name("function")?.or(definition.name("procedure")?);
        let function =
            function.ok_or_else(|| invalid_definition("operator function must be specified"))?;
        let right = right
            .ok_or_else(|| invalid_definition("operator right argument type must be specified"))?;
        let operands: Vec<_> = left.into_iter().chain([right]).collect();
        let function = self.exact_function(&function, &operands)?;
        let (result, function, hints) =
            (function.result, callee_of(function), definition.hints(&HINTS)?);
        refuse([(
            !self.is_plain_function(&function)?,
            "an operator that is not a scalar function",
        )])?;
        for (hint, value) in hints.iter().filter(|it| it.1 != "false") {
            let needs_two = !matches!(&**hint, "negator" | "restrict");
            if needs_two && left.is_none() || hint != "commutator" && result != Type::Bool {
                return Err(invalid_definition(format!(
                    "this operator cannot have {}",
                    hint.to_uppercase()
                )));
            }
            if hint == "negator" && *value == name.name {
                return Err(invalid_definition("operator cannot be its own negator"));
            }
        }
        let (oid, schema) = (Oid::INVALID, Oid::INVALID);
        let operator =
            Operator { oid, schema, name: name.name.clone(), operands, result, function, hints };
        let program = Program::Operator(Arc::new(operator));
        Ok(ProgramVerb::Create { name, program, options: Vec::new(), replace: false })
    }

    pub(super) fn create_cast(&mut self, statement: &CreateCastStmt) -> Result<ProgramVerb> {
        let source = self.parameter_type(required(statement.sourcetype())?)?;
        let target = self.parameter_type(required(statement.targettype())?)?;
        if let Some(ty) = [source, target].into_iter().find(|ty| ty.is_pseudo()) {
            return Err(SqlError::new(
                SqlState::WRONG_OBJECT_TYPE,
                format!("data type {ty} is a pseudo-type"),
            ));
        }
        let method = match statement.func() {
            Some(function) => {
                let callee = self.find_routine(ProgramKind::Function, function)?;
                self.check_cast_function(&callee, source, target)?;
                CastMethod::Function(callee)
            }
            None if statement.inout => CastMethod::ThroughText,
            None if source.length() != target.length()
                || source.kind().or(target.kind()).is_some() =>
            {
                return Err(invalid_cast(
                    "source and target data types are not physically compatible",
                ));
            }
            None if source.shares_keys_with(target) => CastMethod::Binary,
            None => {
                return Err(SqlError::unsupported(format!(
                    "a cast from {source} to {target} WITHOUT FUNCTION"
                )));
            }
        };
        if source == target {
            return Err(invalid_cast("source data type and target data type are the same"));
        }
        if is_built_in_cast(source, target, find_cast(source, target)) {
            let message = format!("cast from type {source} to type {target} already exists");
            return Err(SqlError::new(SqlState::DUPLICATE_OBJECT, message));
        }
        let context = match statement.context {
            COERCION_IMPLICIT => CastContext::Implicit,
            COERCION_ASSIGNMENT => CastContext::Assignment,
            _ => CastContext::Explicit,
        };
        let program = Program::Cast(Arc::new(UserCast {
            oid: Oid::INVALID,
            source,
            target,
            context,
            method,
        }));
        let name = RelationName { schema: None, name: String::new() };
        Ok(ProgramVerb::Create { name, program, options: Vec::new(), replace: false })
    }

    fn check_cast_function(&self, callee: &Callee, source: Type, target: Type) -> Result<()> {
        let function = function_of(self.environment.catalog(), callee)?;
        Err(invalid_cast(match *function.arguments {
            [first, ..] if !is_relabelled(source, first) => {
                "argument of cast function must match or be binary-coercible from source data type"
            }
            _ if !is_relabelled(function.result, target) => {
                "return data type of cast function must match or be binary-coercible to target data type"
            }
            _ if !self.is_plain_function(callee)? => "cast function must be a normal function",
            [_] | [_, Type::Int4] | [_, Type::Int4, Type::Bool] => return Ok(()),
            _ => "cast function must take a value, and may take an integer and then a boolean",
        }))
    }
}

fn invalid_cast(message: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message)
}
