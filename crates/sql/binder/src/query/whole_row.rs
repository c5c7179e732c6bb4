//! The name of an item of FROM, used as a value.
//!
//! Where an outer join finds no row for the item, that value is NULL, and not a row of NULLs. So
//! such an item gets a *marker*: a column that is null only then. The row of FROM is laid out before
//! the expressions are bound, which is why the syntax is searched for these names beforehand.

use super::range::Range;
use super::scope::reference_parts;
use crate::binder::Binder;
use crate::error::required;
use crate::{Expr, Join, JoinKind, Location, OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::ColumnRef;
use pg_raw_parse::raw::JoinType;
use pg_raw_parse::walk::{Recurse, walk_manual};
use std::ops::ControlFlow;
use unlatch_catalog::Rows;
use unlatch_types::{Oid, Result, SqlError, Type, Typmod};

impl Binder<'_> {
    /// Notes the names that may stand for whole rows in a statement that has these items of FROM.
    pub(super) fn note_whole_rows(&mut self, statement: Node<'_>, from: &NodeList) -> Result<()> {
        let mut unvisited: Vec<_> = from.iter().collect();
        while let Some(item) = unvisited.pop() {
            match item {
                Node::JoinExpr(join) if join.jointype == JoinType::JOIN_INNER => {
                    unvisited.extend([join.larg(), join.rarg()]);
                }
                Node::JoinExpr(_) => return self.note_names_within(statement),
                _ => {}
            }
        }
        Ok(())
    }

    fn note_names_within(&mut self, node: Node<'_>) -> Result<()> {
        SqlError::check_stack()?;
        match node {
            Node::ColumnRef(reference) => {
                let (qualifiers, last) = reference_parts(reference)?;
                let (range, attribute) =
                    qualifiers.last().map_or((last, None), |&range| (Some(range), last));
                if let Some(range) = range {
                    self.attributes
                        .entry(range.to_owned())
                        .or_default()
                        .insert(attribute.unwrap_or_default().to_owned());
                }
                return Ok(());
            }
            // There `name.*` stands for the columns.
            Node::ResTarget(target)
                if let Node::ColumnRef(reference) = target.val()
                    && reference_parts(reference)?.1.is_none() =>
            {
                return Ok(());
            }
            _ => {}
        }
        let failure = walk_manual(node, |child| match self.note_names_within(child) {
            Ok(()) => ControlFlow::Continue(Recurse::No),
            Err(error) => ControlFlow::Break(error),
        });
        failure.map_or(Ok(()), Err)
    }

    /// Marks the item of FROM that was bound last, if its whole row may need that.
    pub(super) fn marked_if_needed(&mut self, source: Source) -> Result<Source> {
        let scope = required(self.scopes.last())?;
        let range = required(scope.ranges.last())?;
        let mut asked = range.name.iter().filter_map(|name| self.attributes.get(name)).flatten();
        if scope.is_optional
            && asked.any(|name| {
                name.is_empty() || range.columns.iter().all(|column| column.name != *name)
            })
        {
            return Ok(self.marked(source)?.0);
        }
        Ok(source)
    }

    /// The item of FROM that was bound last with a marker, and that marker.
    pub(super) fn marked(&mut self, source: Source) -> Result<(Source, Expr)> {
        let scope = self.scope();
        let end = scope.columns().len();
        let (source, index, ty) = match source {
            Source::Table(table) if matches!(table.rows, Rows::Stored { .. }) => {
                let (start, own) = (end - table.columns.len(), table.own_columns().len());
                let table =
                    if own < table.columns.len() { table } else { table.with_system_columns() };
                scope.add_nameless(&Range::of_table(&table).columns[end - start..]);
                (Source::Table(table), start + own, Type::Tid)
            }
            left => {
                let marker = Expr::boolean(true);
                scope.add_nameless(&[OutputColumn::computed("", &marker)]);
                let right = Source::Values(vec![vec![marker]]);
                let join = Join { kind: JoinKind::Inner, left, right, condition: None };
                (Source::Join(join.into()), end, Type::Bool)
            }
        };
        required(scope.ranges.last_mut())?.marker = Some((index, ty));
        Ok((source, Expr::column(0, index, ty, Typmod::NONE)))
    }

    /// `range.name` is `name(range)`, if the range has no such column and there is such a function.
    pub(super) fn attribute_call(&mut self, reference: &ColumnRef) -> Result<Option<Expr>> {
        let (qualifiers, Some(name)) = reference_parts(reference)? else { return Ok(None) };
        let location = Location(reference.location);
        let found = (!qualifiers.is_empty()).then(|| self.find_range(&qualifiers).ok()).flatten();
        match found {
            Some((depth, range)) if matches!(range.find(name), Ok(None)) => {
                self.call_on_row(name, range.whole_row(depth, location), location)
            }
            _ => Ok(None),
        }
    }

    /// The row that a reference means, if it is `name.*`, or a name that only a range has.
    pub(super) fn whole_row_reference(&self, reference: &ColumnRef) -> Result<Option<Expr>> {
        let (depth, range) = match reference_parts(reference)? {
            (qualifiers, None) if !qualifiers.is_empty() => self.find_range(&qualifiers)?,
            (qualifiers, Some(name)) if qualifiers.is_empty() => {
                let is_called = |scope: &super::Scope| {
                    scope.visible().iter().any(|it| it.is_called(None, name))
                };
                if !self.scopes.iter().any(is_called) {
                    return Ok(None);
                }
                for scope in &self.scopes {
                    if scope.find(name)?.is_some() {
                        return Ok(None);
                    }
                }
                self.find_range(&[name])?
            }
            _ => return Ok(None),
        };
        Ok(Some(range.whole_row(depth, Location(reference.location))))
    }
}

impl Range {
    fn whole_row(&self, depth: usize, location: Location) -> Expr {
        if self.is_scalar {
            return self.value(depth, 0, location);
        }
        let width = self.listed().len() + self.table.as_ref().map_or(0, |it| it.gained_columns);
        let values = (0..width).map(|index| self.value(depth, index, location)).collect();
        let row = match &self.table {
            Some(table) if table.oid >= Oid::FIRST_USER => {
                Expr::row(table.original.as_ref().unwrap_or(table).row_type(), Typmod::NONE, values)
            }
            _ => Expr::record(self.columns.iter().map(|column| column.name.clone()), values),
        };
        match self.marker {
            Some((index, ty)) => {
                row.unless(Expr::column(depth, index, ty, Typmod::NONE).null_test())
            }
            None => row,
        }
        .located(location)
    }
}
