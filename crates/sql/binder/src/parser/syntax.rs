//! A part of a statement as text of its own, to be bound later.
#![allow(unsafe_code)]

use crate::error::{malformed, required};
use crate::{Parsed, parse};
use pg_raw_parse::list::{CastNodeList, NodeList};
use pg_raw_parse::nodes::{ResTarget, SelectStmt};
use pg_raw_parse::walk::{Recurse, walk_manual};
use pg_raw_parse::{Node, deparse, make};
use std::ffi::c_void;
use std::ops::ControlFlow;
use unlatch_types::{Oid, Result, SqlError};

/// The C code that copies, prints and compares a tree recurses unchecked.
const MAX_HEIGHT: usize = 400;

/// A statement. For an expression, it is a SELECT of that alone.
#[derive(Debug, Clone, PartialEq)]
pub struct Syntax(pub(crate) String);

unsafe extern "C" {
    /// The parser's own comparison of two trees, which ignores locations.
    fn equal(left: *const c_void, right: *const c_void) -> bool;
}

fn is_same<T>(left: &T, right: &T) -> bool {
    // SAFETY: this module passes only nodes of live trees, and `equal` reads and keeps nothing else.
    unsafe { equal((&raw const *left).cast(), (&raw const *right).cast()) }
}

/// For a list that the parser's crate declares to hold one kind of node, though it holds others too.
pub(crate) fn untyped<T>(list: &CastNodeList<T>) -> &NodeList {
    // SAFETY: `CastNodeList` is a transparent wrapper of a `NodeList`.
    unsafe { &*(&raw const *list).cast() }
}

impl Syntax {
    /// The parser does not say where a node ends, so the text is printed from the tree. It is
    /// checked to read back as the same tree.
    pub(crate) fn of_expression(node: Node<'_>) -> Result<Self> {
        check_height(node, MAX_HEIGHT)?;
        let query = make::owned(|memory| {
            let target = memory.make_res_target(None, memory.empty(), memory.make_unique(node));
            let mut query = memory.make_node::<SelectStmt>();
            query.as_mut().set_target_list(memory.make_list(&[target]));
            query
        });
        let syntax = Self::print(Node::SelectStmt(&query))?;
        let original = required(query.target_list().first())?;
        if !parse(&syntax.0).is_ok_and(|it| it.target().is_ok_and(|read| is_same(read, original))) {
            return Err(SqlError::unsupported("storing an expression of this form"));
        }
        Ok(syntax)
    }

    /// Likewise for a statement within another.
    pub(crate) fn of_node(statement: Node<'_>) -> Result<Self> {
        check_height(statement, MAX_HEIGHT)?;
        let syntax = Self::print(statement)?;
        let reads_back = |read| match (statement, read) {
            (Node::SelectStmt(one), Node::SelectStmt(other)) => is_same(one, other),
            (Node::InsertStmt(one), Node::InsertStmt(other)) => is_same(one, other),
            (Node::UpdateStmt(one), Node::UpdateStmt(other)) => is_same(one, other),
            (Node::DeleteStmt(one), Node::DeleteStmt(other)) => is_same(one, other),
            (Node::MergeStmt(one), Node::MergeStmt(other)) => is_same(one, other),
            _ => false,
        };
        if !reads_back(parse(&syntax.0)?.node(0)?) {
            return Err(SqlError::unsupported("storing a statement of this form"));
        }
        Ok(syntax)
    }

    pub(crate) fn of_statement(text: &str) -> Self {
        Self(text.to_owned())
    }

    fn print(statement: Node<'_>) -> Result<Self> {
        let printed = deparse(statement)
            .map_err(|it| SqlError::unsupported(format!("storing SQL ({it})")))?;
        Ok(Self(printed.as_str().to_owned()))
    }

    /// The default of a column that draws from a sequence.
    pub fn next_value(sequence: Oid) -> Self {
        Self(format!("SELECT pg_catalog.nextval('{sequence}')"))
    }

    pub fn column(name: &str) -> Self {
        Self(format!("SELECT {}", crate::quote_identifier(name)))
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

impl Parsed<'_> {
    /// The expression that a [`Syntax`] holds.
    pub(crate) fn target(&self) -> Result<&ResTarget> {
        let Node::SelectStmt(query) = self.node(0)? else { return Err(malformed()) };
        required(query.target_list().first())
    }
}

fn check_height(node: Node<'_>, room: usize) -> Result<()> {
    SqlError::check_stack()?;
    let room = room.checked_sub(1).ok_or_else(SqlError::stack_depth)?;
    let failure = walk_manual(node, |child| match check_height(child, room) {
        Ok(()) => ControlFlow::Continue(Recurse::No),
        Err(error) => ControlFlow::Break(error),
    });
    failure.map_or(Ok(()), Err)
}
