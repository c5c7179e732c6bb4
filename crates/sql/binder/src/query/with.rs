//! WITH.
//!
//! A query that depends on nothing around it becomes a [`SharedQuery`]. Any other is copied to each
//! place that reads it.

use super::range::Range;
use super::scope::Clause;
use super::trail::{Trail, not_recursive};
use crate::binder::Binder;
use crate::error::{At, refuse, required};
use crate::names::identifiers;
use crate::{ExprKind, Location, OutputColumn, Select, SharedQuery, Sharing, Source, Statement};
use crate::{SetKind, SetOperation};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{CommonTableExpr, RangeVar, WithClause};
use pg_raw_parse::raw::{CTEMaterialize, SetOperation::SETOP_UNION};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use unlatch_types::{Result, SqlError, SqlState};

/// What binding a query again counts as, in repeated nodes.
const RETRY_COST: usize = 500;

#[derive(Default)]
pub(crate) struct With {
    /// Those in sight, the innermost last.
    pub(super) named: Vec<NamedQuery>,
    /// Whether the next clause is that of the statement itself.
    pub is_top_level: bool,
    pub changes: Vec<Arc<SharedQuery>>,
    /// A later query of WITH RECURSIVE, which must be bound before the current one.
    awaited: Option<usize>,
    /// The outermost of `named` whose working table the current query reads.
    pub(super) outermost_working: Option<usize>,
    pub(super) recursions: usize,
}

pub(super) struct NamedQuery {
    pub name: String,
    pub aliases: Vec<String>,
    pub location: Location,
    /// How many scopes enclose it.
    pub level: usize,
    pub columns: Vec<OutputColumn>,
    pub progress: Progress,
    pub trails: Vec<Trail>,
}

pub(super) enum Progress {
    Unbound,
    /// It is being bound, and may not be read, for this reason.
    Barred(Bar),
    /// Its recursive term is being bound.
    Recursing {
        recursion: usize,
        is_read: bool,
    },
    /// It waits for another to be bound.
    Waiting,
    Bound {
        body: Body,
        height: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Bar {
    NoUnion,
    FirstTerm,
    Change,
}

pub(super) enum Body {
    Shared(Arc<SharedQuery>),
    Copied { query: Box<Select>, outermost_working: Option<usize>, is_read: bool },
}

impl Binder<'_> {
    /// Binds something with the queries of its WITH clause in sight.
    pub(crate) fn with<T>(
        &mut self,
        clause: Option<&WithClause>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (first, is_top_level) =
            (self.with.named.len(), std::mem::take(&mut self.with.is_top_level));
        let named = clause.map_or(Ok(()), |clause| self.name_queries(clause, is_top_level));
        let bound = named.and_then(|()| bind(self));
        self.with.named.truncate(first);
        bound
    }

    fn name_queries(&mut self, clause: &WithClause, is_top_level: bool) -> Result<()> {
        let items: Vec<_> = clause.ctes().iter().collect();
        let (first, mut names) = (self.with.named.len(), std::collections::HashSet::new());
        for item in &items {
            let name = required(item.ctename())?;
            if !names.insert(name) {
                let message = format!("WITH query name \"{name}\" specified more than once");
                return Err(
                    SqlError::new(SqlState::DUPLICATE_ALIAS, message).at(Location(item.location))
                );
            }
        }
        for item in &items {
            self.with.named.push(NamedQuery {
                name: required(item.ctename())?.to_owned(),
                aliases: identifiers(item.aliascolnames())?
                    .into_iter()
                    .map(str::to_owned)
                    .collect(),
                location: Location(item.location),
                level: self.scopes.len(),
                columns: Vec::new(),
                progress: Progress::Unbound,
                trails: Vec::new(),
            });
            if !clause.recursive {
                // It does not see itself.
                let mut named = required(self.with.named.pop())?;
                let (columns, progress) = self.named_query(item, None, is_top_level)?;
                named.describe(&columns)?;
                self.with.named.push(NamedQuery { progress, ..named });
            }
        }
        let mut pending: Vec<_> = (first..self.with.named.len()).rev().collect();
        while let Some(&index) = pending.last() {
            if let Progress::Bound { .. } = self.with.named[index].progress {
                pending.pop();
                continue;
            }
            match self.named_query(items[index - first], Some(index), is_top_level) {
                Ok((columns, progress)) => {
                    self.with.named[index].describe(&columns)?;
                    self.with.named[index].progress = progress;
                }
                Err(error) => {
                    pending.push(self.with.awaited.take_if(|it| *it >= first).ok_or(error)?);
                    self.with.named[index].progress = Progress::Waiting;
                    self.count_repeated(RETRY_COST)?;
                }
            }
        }
        Ok(())
    }

    /// `own` is its position among the named queries, if it can see itself.
    fn named_query(
        &mut self,
        item: &CommonTableExpr,
        own: Option<usize>,
        is_top_level: bool,
    ) -> Result<(Vec<OutputColumn>, Progress)> {
        let trails = self.trails(item)?;
        match (own, item.ctequery()) {
            (Some(own), Node::SelectStmt(query)) if query.op == SETOP_UNION => {
                self.with.named[own].trails = trails
            }
            _ if !trails.is_empty() => return Err(not_recursive(Location(item.location))),
            _ => {}
        }
        let outside = own.unwrap_or(self.with.named.len());
        let around = self.with.outermost_working.take();
        let measured = self.measured(|binder| binder.named_statement(item, own, is_top_level));
        let outermost_working = self.with.outermost_working.filter(|&read| read < outside);
        self.with.outermost_working = around.into_iter().chain(outermost_working).min();
        let (statement, height) = measured?;

        let columns = statement.columns().unwrap_or_default().to_vec();
        let sharing = sharing(&statement, item.ctematerialized);
        let body = match statement {
            Statement::Select(query) if outermost_working.is_some() || is_correlated(&query) => {
                Body::Copied { query, outermost_working, is_read: false }
            }
            statement => {
                let is_change = !matches!(statement, Statement::Select(_));
                let shared = Arc::new(SharedQuery { statement, sharing, readers: 0.into() });
                self.with.changes.extend(is_change.then(|| shared.clone()));
                Body::Shared(shared)
            }
        };
        Ok((columns, Progress::Bound { body, height }))
    }

    fn named_statement(
        &mut self,
        item: &CommonTableExpr,
        own: Option<usize>,
        is_top_level: bool,
    ) -> Result<Statement> {
        let bar = match item.ctequery() {
            Node::SelectStmt(query) if query.op == SETOP_UNION => Bar::FirstTerm,
            Node::SelectStmt(_) => Bar::NoUnion,
            _ if is_top_level => Bar::Change,
            _ => {
                let message =
                    "WITH clause containing a data-modifying statement must be at the top level";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                    .at(Location(item.location)));
            }
        };
        if let Some(own) = own {
            self.with.named[own].progress = Progress::Barred(bar);
        }
        let Node::SelectStmt(query) = item.ctequery() else { return self.change(item.ctequery()) };
        let mut query = self.query(query, own.filter(|_| query.op == SETOP_UNION))?;
        self.resolve_output(&mut query.output)?;
        Ok(Statement::Select(query))
    }

    /// The query of WITH that a name in FROM means, if any.
    pub(super) fn named_source(&mut self, name: &RangeVar) -> Result<Option<(Source, Range)>> {
        let is_meant = |named: &NamedQuery| Some(named.name.as_str()) == name.relname();
        let found = self.with.named.iter().rposition(is_meant);
        let Some(index) = found.filter(|_| name.schemaname().is_none()) else { return Ok(None) };
        let location = Location(name.location);
        let source = match self.with.named[index].progress {
            Progress::Bound { height, .. } => {
                self.reach(height)?;
                self.read_named(index).at(location)?
            }
            Progress::Unbound => {
                self.with.awaited = Some(index);
                return Err(SqlError::internal("a query of WITH is read before it is bound"));
            }
            _ => self.working_table(index, location)?,
        };
        let named = &self.with.named[index];
        let unlisted = if let Source::WorkingTable(_) = source { named.trails.len() } else { 0 };
        Ok(Some((
            source,
            Range { unlisted, ..Range::new(Some(&named.name), named.columns.clone()) },
        )))
    }

    fn read_named(&mut self, index: usize) -> Result<Source> {
        let NamedQuery { name, level, progress, .. } = &mut self.with.named[index];
        match progress {
            Progress::Bound { body: Body::Shared(shared), .. } => {
                if shared.statement.columns().is_none() {
                    let message = format!("WITH query \"{name}\" does not have a RETURNING clause");
                    return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
                }
                shared.readers.fetch_add(1, Ordering::Relaxed);
                Ok(Source::Shared(shared.clone()))
            }
            Progress::Bound {
                body: Body::Copied { query, outermost_working, is_read }, ..
            } => {
                let is_repeated = std::mem::replace(is_read, true) && query.is_volatile();
                refuse([(is_repeated, "reading a volatile, correlated WITH query twice")])?;
                let read = self.with.outermost_working.into_iter().chain(*outermost_working);
                self.with.outermost_working = read.min();
                let (mut query, further_in, mut nodes) =
                    (query.clone(), self.scopes.len() - *level, 1);
                query.walk_mut(0, &mut |expr, level| {
                    nodes += 1;
                    if let ExprKind::Column { depth, .. } = &mut expr.kind
                        && *depth > level
                    {
                        *depth += further_in;
                    }
                });
                self.count_repeated(nodes).map(|()| Source::Subquery(query))
            }
            _ => Err(SqlError::internal("a query of WITH is not bound")),
        }
    }

    /// Whether a subquery in an expression lies between that level and the current query.
    pub(super) fn is_in_expression_below(&self, level: usize) -> bool {
        let mut between = self.scopes[level..].iter().rev().skip(1);
        between.any(|scope| scope.clause != Clause::FromSubquery)
    }
}

impl NamedQuery {
    pub fn describe(&mut self, columns: &[OutputColumn]) -> Result<()> {
        let (name, available, specified) = (&self.name, columns.len(), self.aliases.len());
        if specified > available {
            let message = format!(
                "WITH query \"{name}\" has {available} columns available but {specified} columns specified"
            );
            return Err(
                SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(self.location)
            );
        }
        self.columns = columns.to_vec();
        self.columns
            .iter_mut()
            .zip(&self.aliases)
            .for_each(|(it, alias)| it.name.clone_from(alias));
        Ok(())
    }
}

fn sharing(statement: &Statement, stated: CTEMaterialize::Type) -> Sharing {
    let Statement::Select(query) = statement else { return Sharing::Required };
    let is_recursive = matches!(&query.from, Some(Source::SetOperation(operation))
        if matches!(**operation, SetOperation { kind: SetKind::Recursion(_), .. }));
    match stated {
        _ if is_recursive || query.is_volatile() => Sharing::Required,
        CTEMaterialize::CTEMaterializeAlways => Sharing::Required,
        CTEMaterialize::CTEMaterializeNever => Sharing::Unwanted,
        _ => Sharing::Preferred,
    }
}

fn is_correlated(query: &Select) -> bool {
    let mut found = false;
    query.walk(0, &mut |expr, level| {
        found |= matches!(expr.kind, ExprKind::Column { depth, .. } if depth > level);
    });
    found
}
