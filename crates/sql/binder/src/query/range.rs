//! The names that an item of FROM brings into a query.

use super::through_view::Derivation;
use crate::error::required;
use crate::names::identifiers;
use crate::permission::Watch;
use crate::{Expr, Location, Output, OutputColumn};
use pg_raw_parse::nodes::Alias;
use std::borrow::Cow;
use std::sync::Arc;
use unlatch_catalog::{TEMPORARY_ALIAS, Table};
use unlatch_types::{Result, SqlError, SqlState, Type, Typmod};

/// An item of FROM, a join of two, or the table that a statement changes.
#[derive(Clone)]
pub(crate) struct Range {
    pub name: Option<String>,
    pub columns: Vec<OutputColumn>,
    pub table: Option<Arc<Table>>,
    pub values: Values,
    /// Whether its name can qualify a column.
    pub shows_name: bool,
    /// Whether its columns can be named without it.
    pub shows_columns: bool,
    /// It is the left side of a RIGHT or FULL join whose right side is being bound.
    pub is_barred: bool,
    /// It is a function of one column, which is then its whole row too.
    pub is_scalar: bool,
    /// If it may lack a row: the column of FROM that is null just then, and its type.
    pub marker: Option<(usize, Type)>,
    /// How many of its last columns `*` leaves out, besides the system's.
    pub unlisted: usize,
    /// One for each table within it whose privileges are checked.
    pub watches: Vec<Watch>,
    /// Where FROM has it, if notes are taken.
    pub item: Option<crate::deparse::Key>,
    /// For a view that a statement changes. The row of FROM then has its table's columns instead.
    pub derivation: Option<Arc<Derivation>>,
}

/// What a range's columns stand for in the row of FROM.
#[derive(Clone)]
pub(crate) enum Values {
    /// The columns from this position on.
    At(usize),
    Joined(Vec<Expr>),
}

impl Range {
    pub fn new(name: Option<&str>, columns: Vec<OutputColumn>) -> Self {
        Self {
            name: name.map(str::to_owned),
            columns,
            table: None,
            values: Values::At(0),
            shows_name: true,
            shows_columns: true,
            is_barred: false,
            is_scalar: false,
            marker: None,
            unlisted: 0,
            watches: Vec::new(),
            item: None,
            derivation: None,
        }
    }

    pub fn of_table(table: &Arc<Table>) -> Self {
        let columns = table.columns.iter().map(|column| OutputColumn {
            name: column.name.clone(),
            ty: column.ty,
            typmod: column.typmod,
            origin: Some((table.oid, column.number)),
        });
        let range = Self::new(Some(&table.name), columns.collect());
        Self { table: Some(table.clone()), unlisted: table.gained_columns, ..range }
    }

    pub fn watched(self, watch: Option<Watch>) -> Self {
        Self { watches: watch.into_iter().collect(), ..self }
    }

    pub fn aliased(mut self, alias: Option<&Alias>) -> Result<Self> {
        let Some(alias) = alias else { return Ok(self) };
        let (name, columns) = (required(alias.aliasname())?, identifiers(alias.colnames())?);
        let (available, specified) = (self.listed().len(), columns.len());
        if specified > available {
            let kind = if self.start().is_some() { "table" } else { "join expression" };
            let message = format!(
                "{kind} \"{name}\" has {available} columns available but {specified} columns specified"
            );
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        for (column, name) in self.columns.iter_mut().zip(columns) {
            column.name = name.to_owned();
        }
        Ok(Self { name: Some(name.to_owned()), ..self })
    }

    /// Where its columns start in the row of FROM, unless it is a join.
    pub fn start(&self) -> Option<usize> {
        if let Values::At(start) = self.values { Some(start) } else { None }
    }

    /// A column, as seen from a query `depth` levels further in.
    pub fn value(&self, depth: usize, index: usize, location: Location) -> Expr {
        let value = self.unread_value(depth, index, location);
        for watch in &self.watches {
            match self.values {
                Values::At(_) => watch.note(watch.start + index),
                Values::Joined(_) => watch.note_value(&value),
            }
        }
        value
    }

    fn unread_value(&self, depth: usize, index: usize, location: Location) -> Expr {
        if let (Some(derivation), Some(start)) = (&self.derivation, self.start()) {
            let value = Expr { location, ..derivation.values[index].clone().moved(depth, start) };
            return match self.marker.filter(|_| derivation.position(index).is_none()) {
                Some((at, ty)) => {
                    value.unless(Expr::column(depth, at, ty, Typmod::NONE).null_test())
                }
                None => value,
            };
        }
        let column = &self.columns[index];
        let mut value = match &self.values {
            Values::At(start) => Expr::column(0, start + index, column.ty, column.typmod),
            Values::Joined(values) => values[index].clone(),
        };
        value.walk_mut(0, &mut |expr, _| expr.location = location);
        value.moved(depth, 0)
    }

    /// What it adds to the row of FROM.
    pub fn row(&self) -> Cow<'_, [OutputColumn]> {
        match &self.derivation {
            Some(derivation) => Self::of_table(&derivation.row).columns.into(),
            None => Cow::Borrowed(&self.columns),
        }
    }

    /// Its columns but the system's.
    pub fn listed(&self) -> &[OutputColumn] {
        let system = self.table.as_ref().map_or(0, |it| it.columns.len() - it.own_columns().len());
        &self.columns[..self.columns.len() - system - self.unlisted]
    }

    /// All the columns, as `*` lists them.
    pub fn star(&self, depth: usize, location: Location) -> Output {
        let values = (0..self.listed().len()).map(|index| self.value(depth, index, location));
        Output { values: values.collect(), columns: self.listed().to_vec() }
    }

    pub(super) fn described(&self) -> Vec<(OutputColumn, Expr)> {
        let values = (0..).map(|index| self.unread_value(0, index, Location::NONE));
        self.listed().iter().cloned().zip(values).collect()
    }

    pub(super) fn hide(&mut self, with_name: bool) {
        self.shows_columns = false;
        self.shows_name &= !with_name;
        // A chain of joins would otherwise keep a copy of all columns for each link.
        if self.name.is_none() && self.start().is_none() {
            (self.columns, self.values) = (Vec::new(), Values::Joined(Vec::new()));
        }
    }

    /// Its table, unless an alias hides that.
    fn named_table(&self) -> Option<&Table> {
        self.table.as_deref().filter(|table| Some(&table.name) == self.name.as_ref())
    }

    pub(super) fn is_called(&self, schema: Option<&str>, name: &str) -> bool {
        let is_in = |schema: &str| {
            self.table.as_ref().is_some_and(|table| {
                let is_alias = table.is_temporary() && schema == TEMPORARY_ALIAS;
                (is_alias || *table.schema_name == *schema) && table.name == name
            })
        };
        self.shows_name && self.name.as_deref() == Some(name) && schema.is_none_or(is_in)
    }

    /// Tables of different schemas may share a name, since the schema tells them apart.
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        let tables = self.named_table().zip(other.named_table());
        other.shows_name
            && other.name.as_ref().is_some_and(|name| self.is_called(None, name))
            && tables.is_none_or(|(one, other)| one.oid == other.oid)
    }

    pub(super) fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = (0..self.columns.len()).filter(|&index| self.columns[index].name == name);
        match (found.next(), found.next()) {
            (first, None) => Ok(first),
            _ => Err(ambiguous_column(name)),
        }
    }

    pub(super) fn check_not_barred(&self) -> Result<()> {
        if !self.is_barred {
            return Ok(());
        }
        let name = self.name.as_deref().unwrap_or("unnamed_join");
        Err(invalid_reference(SqlState::INVALID_COLUMN_REFERENCE, name)
            .with_detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."))
    }
}

pub(super) fn ambiguous_column(name: &str) -> SqlError {
    SqlError::new(SqlState::AMBIGUOUS_COLUMN, format!("column reference \"{name}\" is ambiguous"))
}

pub(super) fn invalid_reference(state: SqlState, table: &str) -> SqlError {
    SqlError::new(state, format!("invalid reference to FROM-clause entry for table \"{table}\""))
}
