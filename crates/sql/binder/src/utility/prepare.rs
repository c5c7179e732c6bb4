//! PREPARE and EXECUTE.

use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::expression::{can_coerce, resolve_type};
use crate::query::Clause;
use crate::{Destination, Expr, OutputColumn, Statement, Utility, parse};
use pg_raw_parse::nodes::{ExecuteStmt, PrepareStmt};
use unlatch_functions::CastContext;
use unlatch_types::{Result, SqlError, SqlState, Type, Typmod};

impl Binder<'_> {
    pub(super) fn prepare(&mut self, prepare: &PrepareStmt) -> Result<Utility> {
        let types = prepare.argtypes().iter().map(|name| Ok(resolve_type(self, name)?.0));
        Ok(Utility::Prepare {
            name: required(prepare.name())?.to_owned(),
            types: types.collect::<Result<_>>()?,
            declaration: String::new(),
            text: required(prepared_text(self.text))?.to_owned(),
        })
    }

    /// A query whose one row holds the arguments.
    pub(crate) fn execute(&mut self, execute: &ExecuteStmt) -> Result<Statement> {
        let name = required(execute.name())?;
        let types = self.environment.parameters_of(name)?;
        let (expected, given) = (types.len(), execute.params().len());
        if expected != given && expected > 0 {
            let message = format!("wrong number of parameters for prepared statement \"{name}\"");
            let detail = format!("Expected {expected} parameters but got {given}.");
            return Err(syntax_error(message).with_detail(detail));
        }
        let Statement::Select(mut row) = self.any_statement(parse("SELECT")?.node(0)?)? else {
            return Err(malformed());
        };
        for (index, (node, ty)) in execute.params().iter().zip(types).enumerate() {
            let value = self.in_scope(None, Clause::Values, |binder| binder.expression(node))?;
            row.output.values.push(self.argument(value, ty, index + 1)?);
            let column =
                OutputColumn { name: String::new(), ty, typmod: Typmod::NONE, origin: None };
            row.output.columns.push(column);
        }
        self.destination = Some(Destination::Execute(name.to_owned()));
        Ok(Statement::Select(row))
    }

    fn argument(&mut self, value: Expr, ty: Type, number: usize) -> Result<Expr> {
        if !can_coerce(value.ty, ty, CastContext::Assignment) {
            let message = format!(
                "parameter ${number} of type {} cannot be coerced to the expected type {ty}",
                value.ty
            );
            let hint = "You will need to rewrite or cast the expression.";
            let error = SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_hint(hint);
            return Err(error.at(value.location));
        }
        self.coerce(value, ty)
    }
}

/// What follows the AS of a PREPARE. The tree does not say where that is, so the grammar is asked
/// which `as` is the keyword, and not a part of a name or a comment.
fn prepared_text(text: &str) -> Option<&str> {
    let pairs = text.as_bytes().windows(2).enumerate();
    let mut ends = pairs.filter(|(_, pair)| pair.eq_ignore_ascii_case(b"as")).map(|(at, _)| at + 2);
    let completes = |head: &str| parse(&format!("{head} SELECT")).is_ok_and(|it| !it.is_empty());
    ends.find(|&end| completes(&text[..end])).map(|end| text[end..].trim_start())
}
