//! PostgreSQL's grammar.
//!
//! The C parser keeps its state in thread-local variables, so a coroutine must never yield inside
//! it (trap 16). It cannot: the parser calls none of our code. It is table-driven and does not
//! recurse, but the tree that it returns may be arbitrarily deep. The binder bounds its own descent,
//! and so does [`Syntax`] before it copies and prints a part.

mod appetite;
mod continuation;
mod failure;
mod syntax;

pub use syntax::Syntax;
pub(crate) use syntax::untyped;

use crate::binder::Binder;
use crate::error::{in_characters, required};
use crate::{Bound, Environment, Parameters, Statement, StatementKind, Utility};
use pg_raw_parse::nodes::RawStmt;
use pg_raw_parse::raw::TransactionStmtKind::{
    TRANS_STMT_COMMIT, TRANS_STMT_PREPARE, TRANS_STMT_ROLLBACK, TRANS_STMT_ROLLBACK_TO,
};
use pg_raw_parse::{Node, Owned, StmtList};
use unlatch_base::memory::Reservation;
use unlatch_types::Result;

/// The statements of one query string.
pub struct Parsed<'a> {
    text: &'a str,
    statements: Owned<StmtList>,
    _memory: Reservation,
}

pub fn parse(text: &str) -> Result<Parsed<'_>> {
    let memory = Reservation::new(appetite::bytes_to_parse(text))?;
    let result = pg_raw_parse::parse(text).or_else(|error| {
        let Some(blanked) = continuation::without_comments(text) else {
            return Err(failure::describe(text, &error));
        };
        pg_raw_parse::parse(&blanked).map_err(|error| {
            let mut error = failure::describe(&blanked, &error);
            error.position = error.position.map(|it| continuation::position_in(text, &blanked, it));
            error
        })
    })?;
    Ok(Parsed { text, statements: result.into_inner(), _memory: memory })
}

impl<'a> Parsed<'a> {
    pub fn len(&self) -> usize {
        self.statements.len()
    }

    pub fn is_empty(&self) -> bool {
        self.statements.is_empty()
    }

    /// One statement's own part of the query string.
    pub fn text(&self, index: usize) -> &'a str {
        let own = |statement: &RawStmt| {
            let rest = self.text.get(usize::try_from(statement.stmt_location).ok()?..)?;
            match usize::try_from(statement.stmt_len).ok()? {
                0 => Some(rest),
                length => rest.get(..length),
            }
        };
        self.statements.get(index).and_then(own).unwrap_or(self.text)
    }

    pub fn kind(&self, index: usize) -> StatementKind {
        use Node::*;
        match self.node(index) {
            Ok(SelectStmt(_) | InsertStmt(_) | UpdateStmt(_) | DeleteStmt(_) | MergeStmt(_)) => {
                StatementKind::Plannable
            }
            Ok(TransactionStmt(statement))
                if matches!(
                    statement.kind,
                    TRANS_STMT_COMMIT
                        | TRANS_STMT_PREPARE
                        | TRANS_STMT_ROLLBACK
                        | TRANS_STMT_ROLLBACK_TO
                ) =>
            {
                StatementKind::EndsTransaction
            }
            _ => StatementKind::Other,
        }
    }

    pub fn is_call(&self, index: usize) -> bool {
        matches!(self.node(index), Ok(Node::CallStmt(_)))
    }

    /// Binds one statement, and locks the tables that a query or COPY uses.
    pub fn bind(
        &self,
        index: usize,
        parameters: Parameters<'_>,
        environment: &mut dyn Environment,
    ) -> Result<Bound> {
        self.bind_with(index, Binder::new(environment, parameters, self.text(index)))
    }

    /// Binds a statement that will not be run, and so takes no privileges.
    pub fn inspect(
        &self,
        index: usize,
        parameters: Parameters<'_>,
        environment: &mut dyn Environment,
    ) -> Result<Bound> {
        let mut binder = Binder::new(environment, parameters, self.text(index));
        binder.permissions = crate::permission::Permissions::waived();
        self.bind_with(index, binder)
    }

    fn bind_with(&self, index: usize, binder: Binder<'_>) -> Result<Bound> {
        let mut bound =
            binder.statement(self.node(index)?).map_err(|error| in_characters(error, self.text))?;
        if let Statement::Utility(Utility::Prepare { declaration, .. }) = &mut bound.statement {
            self.text.clone_into(declaration);
        }
        Ok(bound)
    }

    pub(crate) fn node(&self, index: usize) -> Result<Node<'_>> {
        Ok(required(self.statements.get(index))?.stmt())
    }
}

/// The text that a string literal stands for.
pub fn string_literal(written: &str) -> Result<String> {
    let query = format!("SELECT {written}");
    let parsed = parse(&query).map_err(|error| error.within(&query))?;
    let Node::A_Const(constant) = parsed.target()?.val() else {
        return Err(crate::error::malformed());
    };
    let Some(pg_raw_parse::ConstValue::String(text)) = constant.val() else {
        return Err(crate::error::malformed());
    };
    Ok(text.to_owned())
}

/// A name as SQL must spell it: bare if that reads back as the same name anywhere.
pub fn quote_identifier(name: &str) -> String {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    // Between them, these two places reject every keyword that is reserved in some way.
    let is_free =
        || pg_raw_parse::parse(&format!("SAVEPOINT {name}; SELECT f({name} => 1)")).is_ok();
    if name.bytes().all(is_plain) && is_free() {
        return name.to_owned();
    }
    format!("\"{}\"", name.replace('"', "\"\""))
}
