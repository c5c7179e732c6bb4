//! Sources of rows that are made of whole queries: set operations, and the queries of WITH.

use super::{Expr, Location, Select, Statement};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use unlatch_types::Type;

#[derive(Debug, Clone, PartialEq)]
pub struct SetOperation {
    pub kind: SetKind,
    /// ALL.
    pub keeps_duplicates: bool,
    pub sides: [SetSide; 2],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetKind {
    Union,
    Intersect,
    Except,
    /// A union whose right side runs again and again, on the rows that it last found, as the
    /// [working table](super::Source::WorkingTable) with this number.
    Recursion(usize),
}

#[derive(Debug, Clone, PartialEq)]
pub struct SetSide {
    pub rows: SetRows,
    /// The operation's columns. They belong to no query: their input is a row of `rows`.
    pub values: Vec<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SetRows {
    Query(Box<Select>),
    Operation(Box<SetOperation>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct WorkingTable {
    pub recursion: usize,
    pub width: usize,
    pub location: Location,
}

/// A query of WITH that depends on nothing around it, so that one run serves all its readers.
/// Walks do not enter it.
#[derive(Debug)]
pub struct SharedQuery {
    pub statement: Statement,
    pub sharing: Sharing,
    pub(crate) readers: AtomicUsize,
}

/// Whether each reader may run the query for itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Required,
    Preferred,
    Unwanted,
}

/// A statement whose WITH clause changes rows.
#[derive(Debug, Clone)]
pub struct WithChanges {
    /// Each runs once and in full, whether or not anything reads it.
    pub changes: Vec<Arc<SharedQuery>>,
    pub main: Statement,
}

impl SharedQuery {
    pub fn readers(&self) -> usize {
        self.readers.load(Ordering::Relaxed)
    }
}

impl PartialEq for SharedQuery {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl SetOperation {
    pub fn types(&self) -> Vec<Type> {
        self.sides[0].values.iter().map(|value| value.ty).collect()
    }

    pub(super) fn queries<'a>(&'a self, queries: &mut Vec<&'a Select>) {
        for side in &self.sides {
            match &side.rows {
                SetRows::Query(query) => queries.push(query),
                SetRows::Operation(operation) => operation.queries(queries),
            }
        }
    }

    pub(super) fn queries_mut<'a>(&'a mut self, queries: &mut Vec<&'a mut Select>) {
        for side in &mut self.sides {
            match &mut side.rows {
                SetRows::Query(query) => queries.push(query),
                SetRows::Operation(operation) => operation.queries_mut(queries),
            }
        }
    }
}
