//! Which columns an expression can see.

use super::Summary;
use super::range::{Range, Values, ambiguous_column, invalid_reference};
use crate::binder::Binder;
use crate::error::{At, required};
use crate::expression::NamedWindow;
use crate::names::split_qualified;
use crate::{Expr, FrameUnit, Location, OutputColumn};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::ColumnRef;
use unlatch_types::{Result, SqlError, SqlState};

/// One level of query.
pub(crate) struct Scope {
    /// All that FROM has named so far. A join comes after its sides.
    pub ranges: Vec<Range>,
    /// Earlier ranges are out of sight, as those outside a join are for its condition.
    first_visible: usize,
    /// The row of FROM.
    row: Vec<OutputColumn>,
    /// The clause that is being bound.
    pub clause: Clause,
    pub summaries: Vec<Summary>,
    pub windows: Vec<NamedWindow>,
    pub has_set_call: bool,
    /// Whether the item of FROM that is being bound may be missing from an outer join's rows.
    pub is_optional: bool,
    /// The query's FOR UPDATE and the like: the ranges that they name, or none for all.
    pub locked_names: Vec<Vec<String>>,
    /// Where the columns of the table that is being changed start in the row.
    pub target_start: usize,
    /// The tables under policies whose rows are locked, each with where its columns start.
    pub(super) governed: Vec<(usize, super::policies::Governed)>,
    /// Where `merge_action()` is in the row.
    pub merge_action: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clause {
    SelectList,
    Having,
    OrderBy,
    DistinctOn,
    Filter,
    /// PARTITION BY or ORDER BY.
    Window,
    Frame(FrameUnit),
    /// The only row of VALUES in an INSERT.
    InsertedRow,
    FromFunction,
    FromSubquery,
    Sample,
    JoinOn,
    Where,
    GroupBy,
    Limit,
    Offset,
    Values,
    Update,
    Returning,
    MergeWhen,
    Default,
    Generated,
    Transform,
    Check,
    IndexKey,
    IndexPredicate,
    Call,
    TriggerWhen,
    PartitionKey,
    PartitionBound,
    Policy,
}

impl Clause {
    pub fn allows_aggregates(self) -> bool {
        matches!(
            self,
            Self::SelectList | Self::Having | Self::OrderBy | Self::DistinctOn | Self::Window
        )
    }

    pub fn allows_windows(self) -> bool {
        matches!(self, Self::SelectList | Self::OrderBy | Self::DistinctOn)
    }

    pub fn allows_sets(self) -> bool {
        self.allows_windows()
            || matches!(self, Self::GroupBy | Self::Window | Self::FromFunction | Self::InsertedRow)
    }

    pub fn is_frame(self) -> bool {
        matches!(self, Self::Frame(_))
    }

    /// What an expression here is called, if it may have no subquery.
    pub fn without_subqueries(self) -> Option<&'static str> {
        match self {
            Self::Default => Some("DEFAULT expression"),
            Self::Generated => Some("column generation expression"),
            Self::Transform => Some("transform expression"),
            Self::Check => Some("check constraint"),
            Self::IndexKey => Some("index expression"),
            Self::PartitionKey => Some("partition key expression"),
            Self::PartitionBound => Some("partition bound"),
            Self::IndexPredicate => Some("index predicate"),
            Self::Call => Some("CALL argument"),
            Self::TriggerWhen => Some("trigger WHEN condition"),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::SelectList => "SELECT",
            Self::Having => "HAVING",
            Self::OrderBy => "ORDER BY",
            Self::FromFunction => "functions in FROM",
            Self::FromSubquery => "FROM clause of their own query level",
            Self::Sample => "TABLESAMPLE",
            Self::JoinOn => "JOIN conditions",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Limit => "LIMIT",
            Self::Offset => "OFFSET",
            Self::Values | Self::InsertedRow => "VALUES",
            Self::DistinctOn => "DISTINCT ON",
            Self::Filter => "FILTER",
            Self::Window => "window definitions",
            Self::Frame(FrameUnit::Rows) => "window ROWS",
            Self::Frame(FrameUnit::Range) => "window RANGE",
            Self::Frame(FrameUnit::Groups) => "window GROUPS",
            Self::Update => "UPDATE",
            Self::Returning => "RETURNING",
            Self::MergeWhen => "MERGE WHEN conditions",
            Self::Default => "DEFAULT expressions",
            Self::Generated => "column generation expressions",
            Self::Transform => "transform expressions",
            Self::Check => "check constraints",
            Self::Policy => "policy expressions",
            Self::IndexKey => "index expressions",
            Self::PartitionKey => "partition key expressions",
            Self::PartitionBound => "partition bound",
            Self::IndexPredicate => "index predicates",
            Self::Call => "CALL arguments",
            Self::TriggerWhen => "trigger WHEN conditions",
        }
    }
}

impl Scope {
    /// The row of FROM.
    pub fn columns(&self) -> &[OutputColumn] {
        &self.row
    }

    /// Appends a range's columns to the row of FROM.
    pub fn add(&mut self, mut range: Range) {
        range.watches.iter_mut().for_each(|watch| watch.start = self.row.len());
        let values = Values::At(self.row.len());
        self.row.extend_from_slice(&range.row());
        self.ranges.push(Range { values, ..range });
    }

    /// Appends columns that no name reaches.
    pub fn add_nameless(&mut self, columns: &[OutputColumn]) {
        self.row.extend_from_slice(columns);
    }

    /// The range that a column of the row of FROM comes from.
    pub fn range_at(&self, column: usize) -> Option<&Range> {
        self.ranges.iter().rfind(|range| range.start().is_some_and(|start| start <= column))
    }

    pub fn visible(&self) -> &[Range] {
        self.ranges.get(self.first_visible..).unwrap_or_default()
    }

    /// The column that an unqualified name means here.
    pub fn find(&self, name: &str) -> Result<Option<(&Range, usize)>> {
        let mut found = None;
        for range in self.visible().iter().filter(|range| range.shows_columns) {
            let Some(index) = range.find(name)? else { continue };
            if found.replace((range, index)).is_some() {
                return Err(ambiguous_column(name));
            }
            range.check_not_barred()?;
        }
        Ok(found)
    }

    /// No range from `middle` on may share its name with one between `first` and `middle`.
    pub(super) fn check_names(&self, first: usize, middle: usize) -> Result<()> {
        let (earlier, later) = (&self.ranges[first..middle], &self.ranges[middle..]);
        let clash = later.iter().find(|range| earlier.iter().any(|it| it.clashes_with(range)));
        let Some(name) = clash.and_then(|range| range.name.as_ref()) else { return Ok(()) };
        let message = format!("table name \"{name}\" specified more than once");
        Err(SqlError::new(SqlState::DUPLICATE_ALIAS, message))
    }
}

/// The qualifiers of a column reference, and its name unless it ends in `*`.
pub(crate) fn reference_parts(reference: &ColumnRef) -> Result<(Vec<&str>, Option<&str>)> {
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
        let (ranges, row, summaries, windows, has_set_call) = Default::default();
        let (locked_names, target_start, merge_action) = Default::default();
        let mut scope = Scope {
            ranges,
            first_visible: 0,
            row,
            clause,
            summaries,
            windows,
            has_set_call,
            is_optional: false,
            locked_names,
            target_start,
            governed: Vec::new(),
            merge_action,
        };
        range.into_iter().for_each(|range| scope.add(range));
        self.scopes.push(scope);
        let bound = self.nested(bind);
        self.scopes.pop();
        bound
    }

    /// The innermost.
    pub(crate) fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("expressions are bound inside `in_scope`")
    }

    /// Binds a clause that is a part of the current one.
    pub(crate) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> T) -> T {
        let around = std::mem::replace(&mut self.scope().clause, clause);
        let bound = bind(self);
        self.scope().clause = around;
        bound
    }

    /// Binds with the innermost scope's ranges before `first` out of sight.
    pub(super) fn seeing_from<T>(&mut self, first: usize, bind: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.scope().first_visible, first);
        let bound = bind(self);
        self.scope().first_visible = before;
        bound
    }

    /// Every visible range with its depth, the innermost first.
    fn ranges(&self) -> impl Iterator<Item = (usize, &Range)> {
        let scopes = self.scopes.iter().rev().enumerate();
        scopes.flat_map(|(depth, scope)| scope.visible().iter().map(move |range| (depth, range)))
    }

    /// Those out of sight too.
    fn all_ranges(&self) -> impl Iterator<Item = &Range> {
        self.scopes.iter().rev().flat_map(|scope| &scope.ranges)
    }

    pub(crate) fn column(&mut self, reference: &ColumnRef) -> Result<Expr> {
        Ok(self.described_column(reference)?.0)
    }

    pub(super) fn described_column(
        &mut self,
        reference: &ColumnRef,
    ) -> Result<(Expr, Option<&OutputColumn>)> {
        let location = Location(reference.location);
        if let clause @ (Clause::Default | Clause::PartitionBound) = self.scope().clause {
            let place = clause.without_subqueries().unwrap_or_default();
            let message = format!("cannot use column reference in {place}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(location));
        }
        if let Some(variable) = self.variable(reference)? {
            return Ok((variable, None));
        }
        self.note_reference(reference);
        if let Some(row) = self.whole_row_reference(reference).at(location)? {
            return Ok((row, None));
        }
        if let Some(call) = self.attribute_call(reference)? {
            return Ok((call, None));
        }
        if matches!(self.pins, crate::stored::Pins::Recording(_)) {
            let (_, range, index) = self.find_column(reference).at(location)?;
            self.pin_columns([range.columns[index].origin]);
        }
        let (depth, range, index) = self.find_column(reference).at(location)?;
        Ok((range.value(depth, index, location), Some(&range.columns[index])))
    }

    /// Whether a reference means something in FROM, or several things there.
    pub(crate) fn names_column(&self, reference: &ColumnRef) -> bool {
        let found = self.whole_row_reference(reference).and_then(|row| match row {
            Some(_) => Ok(()),
            None => self.find_column(reference).map(drop),
        });
        found.err().is_none_or(|error| error.state == SqlState::AMBIGUOUS_COLUMN)
    }

    pub(crate) fn find_column(&self, reference: &ColumnRef) -> Result<(usize, &Range, usize)> {
        let (qualifiers, name) = reference_parts(reference)?;
        let name = required(name)?;
        let undefined = |shown| {
            let message = format!("column {shown} does not exist");
            self.suggest_column(SqlError::new(SqlState::UNDEFINED_COLUMN, message), name)
        };
        if let Some(qualifier) = qualifiers.last() {
            let (depth, range) = self.find_range(&qualifiers)?;
            let index =
                range.find(name)?.ok_or_else(|| undefined(format!("{qualifier}.{name}")))?;
            return Ok((depth, range, index));
        }
        for (depth, scope) in self.scopes.iter().rev().enumerate() {
            if let Some((range, index)) = scope.find(name)? {
                return Ok((depth, range, index));
            }
        }
        Err(undefined(format!("\"{name}\"")))
    }

    /// Adds a hint if one or two columns are spelled nearly like `name`.
    #[cold]
    fn suggest_column(&self, error: SqlError, name: &str) -> SqlError {
        let (mut least, mut nearest) = ((name.len() / 2).min(3), Vec::new());
        for (_, range) in self.ranges() {
            let Some(table) = &range.name else { continue };
            for column in range.columns.iter().filter(|it| it.name.len().abs_diff(name.len()) <= 3)
            {
                let distance = strsim::levenshtein(&column.name, name);
                if distance < least {
                    (least, nearest) = (distance, Vec::new());
                }
                if distance == least && column.origin.is_none_or(|(_, number)| number > 0) {
                    nearest.push(format!("the column \"{table}.{}\"", column.name));
                }
            }
        }
        match nearest.len() {
            1 | 2 => {
                error.with_hint(format!("Perhaps you meant to reference {}.", nearest.join(" or ")))
            }
            _ => error,
        }
    }

    pub(crate) fn find_range(&self, qualifiers: &[&str]) -> Result<(usize, &Range)> {
        let (schema, name) = split_qualified(self.environment.catalog(), qualifiers)?;
        let mut called = self.ranges().filter(|(_, range)| range.is_called(schema, name));
        if let Some((depth, range)) = called.next() {
            if called.next().is_some_and(|(other, _)| other == depth) {
                let message = format!("table reference \"{name}\" is ambiguous");
                return Err(SqlError::new(SqlState::AMBIGUOUS_ALIAS, message));
            }
            return range.check_not_barred().map(|()| (depth, range));
        }
        Err(self.missing_range(name))
    }

    fn missing_range(&self, name: &str) -> SqlError {
        let is_meant = |range: &&Range| {
            range.name.as_deref() == Some(name)
                || range.table.as_ref().is_some_and(|table| table.name == name)
        };
        let Some(alias) = self.all_ranges().find(is_meant).and_then(|it| it.name.as_ref()) else {
            let message = format!("missing FROM-clause entry for table \"{name}\"");
            return SqlError::new(SqlState::UNDEFINED_TABLE, message);
        };
        let error = invalid_reference(SqlState::UNDEFINED_TABLE, name);
        if alias != name && self.ranges().any(|(_, range)| range.is_called(None, alias)) {
            let hint = format!("Perhaps you meant to reference the table alias \"{alias}\".");
            return error.with_hint(hint);
        }
        let error = error.with_detail(format!(
            "There is an entry for table \"{alias}\", but it cannot be referenced from this part \
             of the query."
        ));
        let needs_lateral = |scope: &Scope| {
            scope.first_visible == usize::MAX
                && scope.ranges.iter().any(|range| range.is_called(None, alias) && !range.is_barred)
        };
        match self.scopes.iter().any(needs_lateral) {
            true => error
                .with_hint("To reference that table, you must mark this subquery with LATERAL."),
            false => error,
        }
    }
}
