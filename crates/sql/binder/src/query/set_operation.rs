//! UNION, INTERSECT and EXCEPT.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::{Expr, Location, OutputColumn, SetKind, SetOperation, SetRows, SetSide, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SelectStmt;
use pg_raw_parse::raw::SetOperation::{SETOP_INTERSECT, SETOP_NONE, SETOP_UNION};
use unlatch_types::{Result, Type};

/// A side, and the columns that it has before they are converted.
type Side = (SetSide, Vec<OutputColumn>);

impl Binder<'_> {
    /// `recursion` is the query of WITH RECURSIVE that this is, if it is one.
    pub(super) fn set_source(
        &mut self,
        query: &SelectStmt,
        recursion: Option<usize>,
    ) -> Result<Source> {
        self.scope().clause = Clause::FromSubquery;
        let (operation, columns) = self.set_operation(query, recursion)?;
        self.scope().add(Range::new(None, columns));
        Ok(Source::SetOperation(operation))
    }

    fn set_operation(
        &mut self,
        query: &SelectStmt,
        recursion: Option<usize>,
    ) -> Result<(Box<SetOperation>, Vec<OutputColumn>)> {
        let (mut kind, name) = match query.op {
            SETOP_UNION => (SetKind::Union, "UNION"),
            SETOP_INTERSECT => (SetKind::Intersect, "INTERSECT"),
            _ => (SetKind::Except, "EXCEPT"),
        };
        let (mut left, own) = self.set_side(required(query.larg())?)?;
        let trails =
            recursion.map_or(Ok(Vec::new()), |named| self.open_working_table(named, &own))?;
        let (mut right, _) = self.set_side(required(query.rarg())?)?;
        if left.values.len() != right.values.len() {
            let message = format!("each {name} query must have the same number of columns");
            let location = right.values.first().map_or(Location::NONE, |first| first.location);
            return Err(syntax_error(message).at(location));
        }
        let mut columns = Vec::with_capacity(own.len());
        for (index, column) in own.into_iter().enumerate() {
            let (ty, typmod) = self.unify_sides([&mut left, &mut right], index, name)?;
            if kind != SetKind::Union || !query.all {
                self.make_comparable(&mut left.values[index], "an equality")?;
            }
            columns.push(OutputColumn { ty, typmod, origin: None, ..column });
        }
        if let Some(named) = recursion {
            kind = self.close_working_table(named, query, [&left, &right], &columns)?;
            if !trails.is_empty() {
                self.follow_trails(named, kind, trails, [&mut left, &mut right], &mut columns)?;
            }
        }
        self.note_output(query, &columns);
        Ok((
            Box::new(SetOperation { kind, keeps_duplicates: query.all, sides: [left, right] }),
            columns,
        ))
    }

    fn set_side(&mut self, query: &SelectStmt) -> Result<Side> {
        let (rows, columns, locations): (_, _, Vec<_>) = if is_bare_operation(query) {
            let (operation, columns) = self.nested(|binder| binder.set_operation(query, None))?;
            let locations = operation.sides[0].values.iter().map(|it| it.location).collect();
            (SetRows::Operation(operation), columns, locations)
        } else {
            let query = self.select_untyped(query)?;
            let locations = query.output.values.iter().map(|value| value.location).collect();
            let columns = query.output.columns.iter().zip(&query.output.values);
            let columns =
                columns.map(|(it, value)| OutputColumn::computed(&it.name, value)).collect();
            (SetRows::Query(query), columns, locations)
        };
        let value = |(index, column): (usize, &OutputColumn)| {
            Expr::column(0, index, column.ty, column.typmod).located(locations[index])
        };
        Ok((SetSide { rows, values: columns.iter().enumerate().map(value).collect() }, columns))
    }

    /// An untyped literal or parameter takes the type within its query, and others after it.
    fn unify_sides(
        &mut self,
        mut sides: [&mut SetSide; 2],
        index: usize,
        name: &str,
    ) -> Result<(Type, unlatch_types::Typmod)> {
        let values = sides.iter_mut().map(|side| match &mut side.rows {
            SetRows::Query(query) if side.values[index].ty == Type::Unknown => {
                &mut query.output.values[index]
            }
            _ => &mut side.values[index],
        });
        let (ty, typmod) = self.unify(values.collect(), name)?;
        for side in sides {
            if let SetRows::Query(query) = &mut side.rows {
                query.output.columns[index].ty = query.output.values[index].ty;
            }
            side.values[index].ty = ty;
        }
        Ok((ty, typmod))
    }
}

/// Whether it is a set operation without clauses of its own.
pub(crate) fn is_bare_operation(query: &SelectStmt) -> bool {
    query.op != SETOP_NONE
        && query.with_clause().is_none()
        && query.sort_clause().is_empty()
        && query.locking_clause().is_empty()
        && matches!((query.limit_count(), query.limit_offset()), (Node::None, Node::None))
}
