//! Operator classes, which only partition keys can have.

use crate::binder::Binder;
use crate::error::{refuse, required};
use crate::expression::function_of;
use crate::names::{Names, identifiers};
use crate::{ProgramKind, ProgramVerb};

use pg_raw_parse::nodes::{CreateOpClassStmt, ObjectWithArgs};
use std::sync::Arc;
use unlatch_catalog::{Callee, IndexMethod, KeyClass, Program};
use unlatch_functions::Volatility;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

/// The kinds of items.
const OPERATOR: i32 = 1;
const FUNCTION: i32 = 2;

impl Binder<'_> {
    pub(super) fn create_class(&mut self, statement: &CreateOpClassStmt) -> Result<ProgramVerb> {
        let method = method_named(required(statement.amname())?)?;
        refuse([
            (
                !matches!(method, IndexMethod::Btree | IndexMethod::Hash),
                "an operator class for a method other than btree and hash",
            ),
            (statement.is_default, "a default operator class"),
            (!statement.opfamilyname().is_empty(), "an operator family"),
        ])?;
        let (input, mut function) = (self.parameter_type(required(statement.datatype())?)?, None);
        let ((symbols, number), mut operators) = (KeyClass::items(method), Vec::new());
        for item in statement.items() {
            match (item.itemtype, item.name()) {
                (OPERATOR, Some(name)) => {
                    operators.push((item.number, self.own_operator(name, input)?))
                }
                (FUNCTION, Some(name)) if item.number == number => {
                    function = Some(self.find_routine(ProgramKind::Function, name)?)
                }
                _ => return Err(other_items()),
            }
        }
        operators.sort_unstable();
        let is_complete = operators.into_iter().eq((1..).zip(symbols.iter().copied()));
        let function = function.filter(|_| is_complete).ok_or_else(other_items)?;
        self.check_support(method, &function, input)?;
        let parts: Vec<_> = statement.opclassname().iter().filter_map(|it| it.sval()).collect();
        let (name, oid, schema) = (self.qualified_name(&parts)?, Oid::INVALID, Oid::INVALID);
        let class = KeyClass { oid, schema, name: name.name.clone(), method, input, function };
        let program = Program::KeyClass(Arc::new(class));
        Ok(ProgramVerb::Create { name, program, options: Vec::new(), replace: false })
    }

    /// The symbol of an operator, if that is a built-in one between two values of this type.
    fn own_operator<'n>(&mut self, operator: &'n ObjectWithArgs, input: Type) -> Result<&'n str> {
        let (parts, stated) =
            (identifiers(operator.objname())?, self.listed_types(operator.objargs())?);
        let (schemas, symbol) = self.names().program_schemas(&parts)?;
        let catalog = self.environment.catalog();
        let mut named = schemas.iter().flat_map(|&schema| catalog.programs_named(schema, symbol));
        let is_users = named.any(|it| it.identifying_types() == [input, input]);
        match is_users || stated.iter().any(|&ty| ty != input) {
            true => Err(other_items()),
            false => Ok(symbol),
        }
    }

    fn check_support(&self, method: IndexMethod, callee: &Callee, input: Type) -> Result<()> {
        let function = function_of(self.environment.catalog(), callee)?;
        let (second, result, message) = match method {
            IndexMethod::Hash => (
                Type::Int8,
                Type::Int8,
                "hash function 2 must take a value and a bigint, and return bigint",
            ),
            _ => (
                input,
                Type::Int4,
                "ordering comparison functions must take two values and return integer",
            ),
        };
        if (function.arguments, function.result) != (&[input, second][..], result)
            || !self.is_plain_function(callee)?
        {
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        refuse([(
            method == IndexMethod::Hash && function.volatility != Volatility::Immutable,
            "a hash function that is not immutable",
        )])
    }

    /// Takes the name of a method, followed by that of a class.
    pub(super) fn find_class(&self, parts: &[&str]) -> Result<Oid> {
        let (method, name) = required(parts.split_first())?;
        self.names().key_class(method_named(method)?, name)?.ok_or_else(|| {
            let name = name.join(".");
            let message =
                format!("operator class \"{name}\" does not exist for access method \"{method}\"");
            SqlError::new(SqlState::UNDEFINED_OBJECT, message)
        })
    }
}

impl Names<'_> {
    pub(crate) fn key_class(self, method: IndexMethod, parts: &[&str]) -> Result<Option<Oid>> {
        let (schemas, name) = self.program_schemas(parts)?;
        let mut named =
            schemas.iter().flat_map(|&schema| self.catalog.programs_named(schema, name));
        Ok(named
            .find(|it| matches!(it, Program::KeyClass(it) if it.method == method))
            .map(Program::oid))
    }
}

pub(super) fn method_named(name: &str) -> Result<IndexMethod> {
    IndexMethod::named(name).ok_or_else(|| {
        SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("access method \"{name}\" does not exist"),
        )
    })
}

fn other_items() -> SqlError {
    SqlError::unsupported(
        "an operator class with other items than its type's built-in operators and one function",
    )
}
