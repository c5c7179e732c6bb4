//! Which columns an expression can see.

use crate::binder::Binder;
use crate::error::{At, required};
use crate::names::{is_system_column, split_qualified};
use crate::{AggregateCall, Expr, Location, OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::ColumnRef;
use std::sync::Arc;
use unlatch_catalog::{Schema, Table};
use unlatch_types::{Result, SqlError, SqlState};

/// One level of query.
pub(crate) struct Scope {
    pub range: Option<Range>,
    /// The clause that is being bound.
    pub clause: Clause,
    pub aggregates: Vec<AggregateCall>,
    /// A set-returning call that is to be the query's source.
    pub set_call: Option<Source>,
}

/// An item of FROM, or the table that a statement changes.
pub(crate) struct Range {
    pub name: Option<String>,
    pub columns: Vec<OutputColumn>,
    pub table: Option<Arc<Table>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clause {
    SelectList,
    Having,
    OrderBy,
    FromFunction,
    Where,
    GroupBy,
    Limit,
    Offset,
    Values,
    Update,
    Returning,
    Default,
}

impl Clause {
    pub fn allows_aggregates(self) -> bool {
        matches!(self, Self::SelectList | Self::Having | Self::OrderBy)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::SelectList => "SELECT",
            Self::Having => "HAVING",
            Self::OrderBy => "ORDER BY",
            Self::FromFunction => "functions in FROM",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Limit => "LIMIT",
            Self::Offset => "OFFSET",
            Self::Values => "VALUES",
            Self::Update => "UPDATE",
            Self::Returning => "RETURNING",
            Self::Default => "DEFAULT expressions",
        }
    }
}

impl Scope {
    pub fn columns(&self) -> &[OutputColumn] {
        self.range.as_ref().map_or(&[], |range| &range.columns)
    }
}

impl Range {
    pub fn of_table(table: &Arc<Table>) -> Self {
        let columns = table.columns.iter().zip(1..).map(|(column, number)| OutputColumn {
            name: column.name.clone(),
            ty: column.ty,
            typmod: column.typmod,
            origin: Some((table.oid, number)),
        });
        let name = Some(table.name.clone());
        Self { name, columns: columns.collect(), table: Some(table.clone()) }
    }

    fn is_called(&self, schema: Option<&str>, name: &str) -> bool {
        let is_in = |schema| {
            let stated = Schema::named(schema).map(|schema| schema.oid);
            self.table.as_ref().is_some_and(|it| Some(it.schema) == stated && it.name == name)
        };
        self.name.as_deref() == Some(name) && schema.is_none_or(is_in)
    }

    fn find(&self, name: &str) -> Result<Option<usize>> {
        let mut found = (0..self.columns.len()).filter(|&index| self.columns[index].name == name);
        match (found.next(), found.next()) {
            (None, _) if self.table.is_some() && is_system_column(name) => {
                Err(SqlError::unsupported(format!("the system column \"{name}\"")))
            }
            (first, None) => Ok(first),
            _ => {
                let message = format!("column reference \"{name}\" is ambiguous");
                Err(SqlError::new(SqlState::AMBIGUOUS_COLUMN, message))
            }
        }
    }
}

/// The qualifiers of a column reference, and its name unless it ends in `*`.
pub(super) fn reference_parts(reference: &ColumnRef) -> Result<(Vec<&str>, Option<&str>)> {
    let mut parts: Vec<_> = reference.fields().iter().map(Node::as_str).collect();
    let last = required(parts.pop())?;
    Ok((parts.into_iter().map(required).collect::<Result<_>>()?, last))
}

impl Binder<'_> {
    pub(crate) fn in_scope<T>(
        &mut self,
        range: Option<Range>,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.scopes.push(Scope { range, clause, aggregates: Vec::new(), set_call: None });
        let bound = self.nested(bind);
        self.scopes.pop();
        bound
    }

    /// The innermost.
    pub(crate) fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("expressions are bound inside `in_scope`")
    }

    /// Every visible range with its depth, the innermost first.
    fn ranges(&self) -> impl Iterator<Item = (usize, &Range)> {
        let scopes = self.scopes.iter().rev().enumerate();
        scopes.filter_map(|(depth, scope)| Some((depth, scope.range.as_ref()?)))
    }

    pub(crate) fn column(&mut self, reference: &ColumnRef) -> Result<Expr> {
        Ok(self.described_column(reference)?.0)
    }

    pub(super) fn described_column(
        &mut self,
        reference: &ColumnRef,
    ) -> Result<(Expr, &OutputColumn)> {
        let location = Location(reference.location);
        if self.scope().clause == Clause::Default {
            let message = "cannot use column reference in DEFAULT expression";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(location));
        }
        let (depth, range, index) = self.find_column(reference).at(location)?;
        let column = &range.columns[index];
        Ok((Expr::column(depth, index, column.ty, column.typmod).located(location), column))
    }

    fn find_column(&self, reference: &ColumnRef) -> Result<(usize, &Range, usize)> {
        let whole_row = || SqlError::unsupported("a whole-row reference");
        let (qualifiers, name) = reference_parts(reference)?;
        let name = name.ok_or_else(whole_row)?;
        let undefined = |shown| {
            SqlError::new(SqlState::UNDEFINED_COLUMN, format!("column {shown} does not exist"))
        };
        if let Some(qualifier) = qualifiers.last() {
            let (depth, range) = self.find_range(&qualifiers)?;
            let index =
                range.find(name)?.ok_or_else(|| undefined(format!("{qualifier}.{name}")))?;
            return Ok((depth, range, index));
        }
        for (depth, range) in self.ranges() {
            if let Some(index) = range.find(name)? {
                return Ok((depth, range, index));
            }
        }
        if self.ranges().any(|(_, range)| range.is_called(None, name)) {
            return Err(whole_row());
        }
        Err(undefined(format!("\"{name}\"")))
    }

    pub(super) fn find_range(&self, qualifiers: &[&str]) -> Result<(usize, &Range)> {
        let (schema, name) = split_qualified(qualifiers)?;
        if let Some(found) = self.ranges().find(|(_, range)| range.is_called(schema, name)) {
            return Ok(found);
        }
        let is_returning = self.scopes.iter().any(|scope| scope.clause == Clause::Returning);
        if is_returning && matches!(name, "old" | "new") {
            return Err(SqlError::unsupported("OLD or NEW in RETURNING"));
        }
        let hides = |range: &&Range| range.table.as_ref().is_some_and(|table| table.name == name);
        let alias = self.ranges().map(|(_, range)| range).find(hides);
        Err(match alias.and_then(|range| range.name.as_ref()) {
            Some(alias) => SqlError::new(
                SqlState::UNDEFINED_TABLE,
                format!("invalid reference to FROM-clause entry for table \"{name}\""),
            )
            .with_hint(format!("Perhaps you meant to reference the table alias \"{alias}\".")),
            None => SqlError::new(
                SqlState::UNDEFINED_TABLE,
                format!("missing FROM-clause entry for table \"{name}\""),
            ),
        })
    }
}
