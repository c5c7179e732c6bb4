//! A query of WITH RECURSIVE that reads itself, and the places where it may not.

use super::with::{Bar, Progress};
use crate::binder::Binder;
use crate::error::At;
use crate::{Expr, Source, WorkingTable};
use crate::{JoinKind, Location, OutputColumn, Select, SetKind, SetOperation, SetRows, SetSide};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SelectStmt;
use unlatch_types::{Result, SqlError, SqlState, Type};

impl Binder<'_> {
    /// Lets the recursive term read rows with the columns of the first term. Returns that term's
    /// values for the columns of SEARCH and CYCLE.
    pub(super) fn open_working_table(
        &mut self,
        index: usize,
        first: &[OutputColumn],
    ) -> Result<Vec<Expr>> {
        let named = &mut self.with.named[index];
        named.describe(first)?;
        for column in named.columns.iter_mut().filter(|column| column.ty == Type::Unknown) {
            column.ty = Type::Text;
        }
        named.progress = Progress::Recursing { recursion: self.with.recursions, is_read: false };
        self.with.recursions += 1;
        named.start_trails()
    }

    pub(super) fn working_table(&mut self, index: usize, location: Location) -> Result<Source> {
        let is_in_expression = self.is_in_expression_below(self.with.named[index].level);
        let named = &mut self.with.named[index];
        let name = &named.name;
        let malformed = |fault| {
            invalid_recursion(format!("recursive query \"{name}\" {fault}")).at(named.location)
        };
        let place = match &mut named.progress {
            Progress::Barred(Bar::NoUnion) => {
                return Err(malformed(
                    "does not have the form non-recursive-term UNION [ALL] recursive-term",
                ));
            }
            Progress::Barred(Bar::Change) => {
                return Err(malformed("must not contain data-modifying statements"));
            }
            Progress::Barred(Bar::FirstTerm) => "within its non-recursive term",
            Progress::Recursing { .. } if is_in_expression => "within a subquery",
            Progress::Recursing { is_read: true, .. } => "more than once",
            Progress::Recursing { recursion, is_read } => {
                *is_read = true;
                let outermost = self.with.outermost_working.map_or(index, |it| it.min(index));
                self.with.outermost_working = Some(outermost);
                let (recursion, width) = (*recursion, named.columns.len());
                return Ok(Source::WorkingTable(WorkingTable { recursion, width, location }));
            }
            _ => {
                let message = "mutual recursion between WITH items is not implemented";
                return Err(
                    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(named.location)
                );
            }
        };
        Err(misplaced(name, place).at(location))
    }

    /// Checks the union, which is a recursion if it has read its working table.
    pub(super) fn close_working_table(
        &mut self,
        index: usize,
        query: &SelectStmt,
        [first, step]: [&SetSide; 2],
        columns: &[OutputColumn],
    ) -> Result<SetKind> {
        let named = &self.with.named[index];
        let Progress::Recursing { recursion, is_read: true } = named.progress else {
            return Ok(SetKind::Union);
        };
        let clauses = [
            (!query.sort_clause().is_empty(), "ORDER BY"),
            (!matches!(query.limit_offset(), Node::None), "OFFSET"),
            (!matches!(query.limit_count(), Node::None), "LIMIT"),
        ];
        if let Some((_, clause)) = clauses.into_iter().find(|clause| clause.0) {
            let message = format!("{clause} in a recursive query is not implemented");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        Placement { name: &named.name, recursion }.side(step, None)?;
        for (index, (own, overall)) in named.columns.iter().zip(columns).enumerate() {
            if (own.ty, own.typmod) != (overall.ty, overall.typmod) && own.ty != Type::Record {
                let message = format!(
                    "recursive query \"{}\" column {} has type {} in non-recursive term but type {} overall",
                    named.name,
                    index + 1,
                    own.ty.format(own.typmod),
                    overall.ty.format(overall.typmod),
                );
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message)
                    .with_hint("Cast the output of the non-recursive term to the correct type.")
                    .at(first.values[index].location));
            }
        }
        // PostgreSQL cannot hash these, and so refuses a query that here might never end.
        if !query.all && columns.iter().any(|it| matches!(it.ty, Type::Bit | Type::Varbit)) {
            let message = "could not implement recursive UNION";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                .with_detail("All column datatypes must be hashable."));
        }
        Ok(SetKind::Recursion(recursion))
    }
}

/// Finds a working table whose rows would not just add up from round to round. `place` is what
/// encloses the part that is searched, if that forbids one.
struct Placement<'a> {
    name: &'a str,
    recursion: usize,
}

impl Placement<'_> {
    fn side(&self, side: &SetSide, place: Option<&str>) -> Result<()> {
        match &side.rows {
            SetRows::Query(query) => self.query(query, place),
            SetRows::Operation(operation) => self.operation(operation, place),
        }
    }

    fn operation(&self, operation: &SetOperation, place: Option<&str>) -> Result<()> {
        let places = match (operation.kind, operation.keeps_duplicates) {
            // A view numbers its own recursions.
            (SetKind::Recursion(number), _) if number == self.recursion => return Ok(()),
            (SetKind::Intersect, true) => [Some("within INTERSECT"); 2],
            (SetKind::Except, all) => [all.then_some("within EXCEPT"), Some("within EXCEPT")],
            _ => [None; 2],
        };
        operation
            .sides
            .iter()
            .zip(places)
            .try_for_each(|(side, own)| self.side(side, own.or(place)))
    }

    fn query(&self, query: &Select, place: Option<&str>) -> Result<()> {
        let aggregates = query.grouping.as_ref().is_some_and(|it| !it.aggregates.is_empty());
        query.from.iter().try_for_each(|source| self.source(source, place, aggregates))
    }

    fn source(&self, source: &Source, place: Option<&str>, aggregates: bool) -> Result<()> {
        SqlError::check_stack()?;
        match source {
            Source::WorkingTable(table) if table.recursion == self.recursion => match place {
                Some(place) => Err(misplaced(self.name, place).at(table.location)),
                None if aggregates => Err(invalid_recursion(
                    "aggregate functions are not allowed in a recursive query's recursive term",
                )),
                None => Ok(()),
            },
            Source::Subquery(query) => self.query(query, place),
            Source::SetOperation(operation) => self.operation(operation, place),
            Source::Join(join) => {
                let place = |kept| match join.kind {
                    kind if kind == JoinKind::Inner || kind == kept => place,
                    _ => Some("within an outer join"),
                };
                self.source(&join.left, place(JoinKind::Left), aggregates)?;
                self.source(&join.right, place(JoinKind::Right), aggregates)
            }
            _ => Ok(()),
        }
    }
}

fn misplaced(name: &str, place: &str) -> SqlError {
    invalid_recursion(format!("recursive reference to query \"{name}\" must not appear {place}"))
}

fn invalid_recursion(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_RECURSION, message)
}
