//! SEARCH and CYCLE: further columns in which each row of a recursion tells how it was reached.

use super::with::NamedQuery;
use crate::binder::Binder;
use crate::error::{At, refuse, required, syntax_error};
use crate::query::Clause;
use crate::{Expr, ExprKind, Location, OutputColumn, SetKind, SetRows, SetSide, Source};
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{CTECycleClause, CommonTableExpr};
use unlatch_functions::Construct;
use unlatch_types::{OwnedDatum, Result, SqlError, SqlState, Type};

const DEPTH_FIELD: &str = "*DEPTH*";

/// One such column.
#[derive(Clone)]
pub(super) struct Trail {
    name: String,
    kind: Kind,
    /// The names of the columns that identify a row.
    keys: Vec<String>,
    /// `search` or `cycle`.
    clause: &'static str,
    location: Location,
}

#[derive(Clone)]
enum Kind {
    /// The keys of all rows on the way.
    Path,
    /// The number of steps, and the row's keys.
    Depth,
    /// Whether the row's keys were met on its way, which is the next column.
    Mark { if_cycle: Expr, otherwise: Expr },
}

impl Binder<'_> {
    pub(super) fn trails(&mut self, item: &CommonTableExpr) -> Result<Vec<Trail>> {
        let mut trails = Vec::new();
        if let Some(search) = item.search_clause() {
            trails.push(Trail {
                name: required(search.search_seq_column())?.to_owned(),
                kind: if search.search_breadth_first { Kind::Depth } else { Kind::Path },
                keys: names(search.search_col_list())?,
                clause: "search",
                location: Location(search.location),
            });
        }
        if let Some(cycle) = item.cycle_clause() {
            let path = Trail {
                name: required(cycle.cycle_path_column())?.to_owned(),
                kind: Kind::Path,
                keys: names(cycle.cycle_col_list())?,
                clause: "cycle",
                location: Location(cycle.location),
            };
            let kind = self.in_scope(None, Clause::Values, |binder| binder.cycle_mark(cycle))?;
            let name = required(cycle.cycle_mark_column())?.to_owned();
            trails.extend([Trail { name, kind, ..path.clone() }, path]);
        }
        Ok(trails)
    }

    fn cycle_mark(&mut self, cycle: &CTECycleClause) -> Result<Kind> {
        let mut if_cycle = self.expression(cycle.cycle_mark_value())?;
        let mut otherwise = self.expression(cycle.cycle_mark_default())?;
        self.unify(vec![&mut if_cycle, &mut otherwise], "CYCLE")?;
        self.make_comparable(&mut if_cycle, "an equality")?;
        self.reads_literals_differently = true;
        Ok(Kind::Mark { if_cycle, otherwise })
    }

    /// Adds the trails to both terms of a recursion, and to its columns. `first` are their values
    /// for the first term.
    pub(super) fn follow_trails(
        &mut self,
        index: usize,
        kind: SetKind,
        first: Vec<Expr>,
        [left, right]: [&mut SetSide; 2],
        columns: &mut Vec<OutputColumn>,
    ) -> Result<()> {
        let named = &self.with.named[index];
        let SetKind::Recursion(recursion) = kind else { return Err(not_recursive(named.location)) };
        let (trails, all, own) = (named.trails.clone(), named.columns.clone(), columns.len());
        let misplaced = |problem: &str| {
            let message = format!("with a SEARCH or CYCLE clause, {problem}");
            SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
        };
        let (SetRows::Query(_), SetRows::Query(step)) = (&left.rows, &mut right.rows) else {
            return Err(misplaced("each side of the UNION must be a SELECT"));
        };
        refuse([(step.grouping.is_some(), "SEARCH or CYCLE over a grouped query")])?;
        let start = step.from.as_ref().and_then(|from| working_table_in(from, recursion));
        let start = start.ok_or_else(|| {
            misplaced("the recursive reference must be at the top level of the right-hand SELECT")
        })?;
        let mut before = Vec::new();
        for (at, trail) in (own..).zip(&trails) {
            let value = Expr::column(0, start + at, all[at].ty, all[at].typmod);
            if let Kind::Mark { if_cycle, .. } = &trail.kind {
                let goes_on = self.operator(&["<>"], vec![value.clone(), if_cycle.clone()])?;
                step.filter =
                    Some(Expr::and(step.filter.take().into_iter().chain([goes_on]).collect()));
            }
            before.push(step.add_column(value));
        }
        for (at, trail) in trails.iter().enumerate() {
            let keys =
                trail.positions(&all[..own])?.into_iter().map(|key| right.values[key].clone());
            let value = self.next_on_trail(trail, keys.collect(), &before[at..])?;
            right.values.push(value);
        }
        left.values.extend(first);
        columns.extend_from_slice(&all[own..]);
        Ok(())
    }

    /// `before` starts with the trail of the row that led here.
    fn next_on_trail(&mut self, trail: &Trail, keys: Vec<Expr>, before: &[Expr]) -> Result<Expr> {
        match &trail.kind {
            Kind::Path => self.builtin_call("array_append", vec![before[0].clone(), row(keys)]),
            Kind::Depth => {
                let depth = self.select_field(before[0].clone(), DEPTH_FIELD)?;
                Ok(trail.at_depth(self.operator(&["+"], vec![depth, Expr::integer(1)])?, keys))
            }
            Kind::Mark { if_cycle, otherwise } => {
                let is_cycle = self.over_elements(&["="], row(keys), before[1].clone(), false)?;
                let branches = vec![(is_cycle, if_cycle.clone())];
                Ok(Expr::new(
                    ExprKind::Case { branches, otherwise: otherwise.clone().into() },
                    otherwise.ty,
                ))
            }
        }
    }
}

impl NamedQuery {
    /// Adds the trails to its columns, and returns their values for a row of the first term.
    pub(super) fn start_trails(&mut self) -> Result<Vec<Expr>> {
        let (own, mut values) = (self.columns.len(), Vec::new());
        for trail in &self.trails {
            let column =
                |at: usize| Expr::column(0, at, self.columns[at].ty, self.columns[at].typmod);
            let keys = trail.positions(&self.columns[..own])?.into_iter().map(column).collect();
            let value = match &trail.kind {
                Kind::Path => {
                    let (row, ty) = (row(keys), Type::Record.array_or_self());
                    Expr { typmod: row.typmod, ..Expr::construct(Construct::Array, vec![row], ty) }
                }
                Kind::Depth => trail.at_depth(Expr::constant(OwnedDatum::Int(0), Type::Int8), keys),
                Kind::Mark { otherwise, .. } => otherwise.clone(),
            };
            if self.columns.iter().any(|column| column.name == trail.name) {
                let Trail { clause, name, .. } = trail;
                let message = format!(
                    "{clause} column name \"{name}\" already used in WITH query column list"
                );
                return Err(syntax_error(message).at(trail.location));
            }
            self.columns.push(OutputColumn::computed(&trail.name, &value));
            values.push(value);
        }
        Ok(values)
    }
}

impl Trail {
    fn positions(&self, columns: &[OutputColumn]) -> Result<Vec<usize>> {
        let (clause, mut positions) = (self.clause, Vec::new());
        for key in &self.keys {
            let position = columns.iter().position(|column| column.name == *key).ok_or_else(|| {
                syntax_error(format!("{clause} column \"{key}\" not in WITH query column list"))
            });
            let position = position.at(self.location)?;
            if positions.contains(&position) {
                let message = format!("{clause} column \"{key}\" specified more than once");
                return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message).at(self.location));
            }
            positions.push(position);
        }
        Ok(positions)
    }

    fn at_depth(&self, depth: Expr, mut keys: Vec<Expr>) -> Expr {
        keys.insert(0, depth);
        Expr::record([DEPTH_FIELD.to_owned()].into_iter().chain(self.keys.iter().cloned()), keys)
    }
}

pub(super) fn not_recursive(location: Location) -> SqlError {
    syntax_error("WITH query is not recursive").at(location)
}

fn names(list: &NodeList) -> Result<Vec<String>> {
    list.iter().map(|name| required(name.as_str()).map(str::to_owned)).collect()
}

fn row(keys: Vec<Expr>) -> Expr {
    Expr::record((1..).map(|number| format!("f{number}")), keys)
}

/// Where the working table's columns start in the row of a source, unless a subquery hides them.
fn working_table_in(source: &Source, recursion: usize) -> Option<usize> {
    match source {
        Source::WorkingTable(table) if table.recursion == recursion => Some(0),
        Source::Join(join) => working_table_in(&join.left, recursion)
            .or_else(|| Some(working_table_in(&join.right, recursion)? + join.left.width())),
        _ => None,
    }
}
