//! Operator classes, of which the only kind is one that gives hash partitions their function.

use crate::binder::Binder;
use crate::error::{refuse, required};
use crate::expression::function_of;
use crate::names::{Names, identifiers};
use crate::{ProgramKind, ProgramVerb};

use pg_raw_parse::nodes::CreateOpClassStmt;
use std::sync::Arc;
use unlatch_catalog::{Callee, HashClass, IndexMethod, Program};
use unlatch_functions::Volatility;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type};

/// The kinds of items, each with the number that a hash class gives it.
const EQUALITY: (i32, i32) = (1, 1);
const SEEDED_HASH: (i32, i32) = (2, 2);

impl Binder<'_> {
    pub(super) fn create_class(&mut self, statement: &CreateOpClassStmt) -> Result<ProgramVerb> {
        let method = method_named(required(statement.amname())?)?;
        refuse([
            (method != IndexMethod::Hash, "an operator class for a method other than hash"),
            (statement.is_default, "a default operator class"),
            (!statement.opfamilyname().is_empty(), "an operator family"),
        ])?;
        let (input, mut function) = (self.parameter_type(required(statement.datatype())?)?, None);
        for item in statement.items() {
            match ((item.itemtype, item.number), item.name()) {
                (EQUALITY, Some(name)) if identifiers(name.objname())?.last() == Some(&"=") => {}
                (SEEDED_HASH, Some(name)) => {
                    function = Some(self.find_routine(ProgramKind::Function, name)?)
                }
                _ => return Err(other_items()),
            }
        }
        let function = function.ok_or_else(other_items)?;
        self.check_hash_function(&function, input)?;
        let parts: Vec<_> = statement.opclassname().iter().filter_map(|it| it.sval()).collect();
        let (name, oid, schema) = (self.qualified_name(&parts)?, Oid::INVALID, Oid::INVALID);
        let class = HashClass { oid, schema, name: name.name.clone(), input, function };
        let program = Program::HashClass(Arc::new(class));
        Ok(ProgramVerb::Create { name, program, options: Vec::new(), replace: false })
    }

    fn check_hash_function(&self, callee: &Callee, input: Type) -> Result<()> {
        let function = function_of(self.environment.catalog(), callee)?;
        if (function.arguments, function.result) != (&[input, Type::Int8][..], Type::Int8)
            || !self.is_plain_function(callee)?
        {
            let message = "hash function 2 must take a value and a bigint, and return bigint";
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        refuse([(
            function.volatility != Volatility::Immutable,
            "a hash function that is not immutable",
        )])
    }

    /// Takes the name of a method, followed by that of a class.
    pub(super) fn find_class(&self, parts: &[&str]) -> Result<Oid> {
        let (method, name) = required(parts.split_first())?;
        let found = match method_named(method)? {
            IndexMethod::Hash => self.names().hash_class(name)?,
            _ => None,
        };
        found.ok_or_else(|| {
            let name = name.join(".");
            let message =
                format!("operator class \"{name}\" does not exist for access method \"{method}\"");
            SqlError::new(SqlState::UNDEFINED_OBJECT, message)
        })
    }
}

impl Names<'_> {
    pub(crate) fn hash_class(self, parts: &[&str]) -> Result<Option<Oid>> {
        let (schemas, name) = self.program_schemas(parts)?;
        let mut named =
            schemas.iter().flat_map(|&schema| self.catalog.programs_named(schema, name));
        Ok(named.find(|it| matches!(it, Program::HashClass(_))).map(Program::oid))
    }
}

fn method_named(name: &str) -> Result<IndexMethod> {
    IndexMethod::named(name).ok_or_else(|| {
        SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("access method \"{name}\" does not exist"),
        )
    })
}

fn other_items() -> SqlError {
    SqlError::unsupported("a hash operator class with other items than OPERATOR 1 = and FUNCTION 2")
}
