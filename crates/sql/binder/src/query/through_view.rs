//! Changing a table's rows through a view.
//!
//! Such a statement is bound as one on the table. Its row of FROM has the table's columns, and the
//! view is only a [`Range`] whose names stand for expressions over those. A view of a view is made
//! by binding its select list against the inner one's range, so nothing is rewritten afterwards.
//! A view with an INSTEAD OF trigger for the statement stands in for the table.

use super::range::Range;
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::required;
use crate::stored::{Pins, view_query};
use crate::{
    CheckReason, Environment, Expr, ExprKind, OutputColumn, RowCheck, Select, Source, parse,
};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{RangeVar, SelectStmt};
use pg_raw_parse::raw::SetOperation;
use std::collections::BTreeMap;
use std::sync::Arc;
use unlatch_catalog::{Operation, Rows, StoredSql, SystemColumn, Table, TriggerMoment};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState, Type};

/// How a relation's columns and rows derive from those of the table that is changed.
#[derive(Clone)]
pub(crate) struct Derivation {
    pub table: Arc<Table>,
    /// The same with its system columns, which is the input of all the expressions here.
    pub row: Arc<Table>,
    /// One for each column of the relation.
    pub values: Vec<Expr>,
    /// By the table's positions: the default of the outermost view that has one.
    pub defaults: BTreeMap<usize, Arc<StoredSql>>,
    /// A view and its column that has a default, which no column of the table can take.
    pub stray_default: Option<(String, String)>,
    /// Whether the outermost view computes all its columns.
    shows_no_columns: bool,
    /// The innermost view's first.
    conditions: Vec<Condition>,
}

#[derive(Clone)]
struct Condition {
    view: String,
    test: Expr,
    /// Whether new rows must meet it.
    is_checked: bool,
    is_barrier: bool,
}

/// Why a view's rows cannot be changed.
pub(crate) struct Obstacle {
    view: String,
    pub reason: &'static str,
}

type Derived = Result<Derivation, Obstacle>;

const NO_COLUMNS: &str = "have no updatable columns";

impl Derivation {
    /// `shown` is the table as a view's text knows it, with its system columns.
    fn identity(table: Arc<Table>, shown: &Table) -> Self {
        let mut row = table.with_system_columns();
        if table.kind() == b'v' {
            Arc::make_mut(&mut row).columns.extend(SystemColumn::ALL.map(SystemColumn::column));
        }
        let place = |number| row.columns.iter().position(|column| column.number == number);
        let places = shown.columns.iter().filter_map(|column| place(column.number));
        let values = places.map(|at| Expr::of_column(&row, at)).collect();
        Self {
            table,
            row,
            values,
            defaults: BTreeMap::new(),
            stray_default: None,
            shows_no_columns: false,
            conditions: Vec::new(),
        }
    }

    /// Where a column is in the table, if it is one of the table's own.
    pub fn position(&self, column: usize) -> Option<usize> {
        let value = &self.values[column];
        let ExprKind::Column { index, .. } = value.kind else { return None };
        self.table.columns.get(index).filter(|own| own.ty == value.ty).map(|_| index)
    }

    /// The same, for a statement that assigns to the column.
    pub fn assigned_position(&self, view: &Table, column: usize, verb: &str) -> Result<usize> {
        if self.shows_no_columns {
            return Err(Obstacle { view: view.name.clone(), reason: NO_COLUMNS }.refusal(verb));
        }
        self.position(column)
            .ok_or_else(|| not_assignable(verb, &view.name, &view.columns[column].name))
    }

    /// Puts a view on top, given its select list and its WHERE.
    fn under(mut self, view: &Table, mut values: Vec<Expr>, filter: Option<Expr>) -> Self {
        // The view may have gained columns since the view that names it was made.
        values.truncate(view.columns.len());
        let inner = std::mem::replace(&mut self.values, values);
        let is_system = |it: &Expr| matches!(it.kind, ExprKind::Column { index, .. } if index >= self.table.columns.len());
        self.shows_no_columns = self.values.iter().all(|it| !inner.contains(it) || is_system(it));
        for (at, column) in view.columns.iter().enumerate() {
            match (self.position(at), &column.default) {
                (Some(position), Some(sql)) => _ = self.defaults.insert(position, sql.clone()),
                (None, Some(_)) => {
                    self.stray_default = Some((view.name.clone(), column.name.clone()))
                }
                (_, None) => {}
            }
        }
        let check = view.option("check_option");
        if check.is_some_and(|check| check.eq_ignore_ascii_case("cascaded")) {
            self.conditions.iter_mut().for_each(|condition| condition.is_checked = true);
        }
        let (is_checked, is_barrier) = (check.is_some(), view.is_security_barrier());
        let view = view.name.clone();
        self.conditions.extend(filter.map(|test| Condition { view, test, is_checked, is_barrier }));
        self
    }
}

pub(super) fn not_assignable(verb: &str, view: &str, column: &str) -> SqlError {
    let message = format!("cannot {verb} column \"{column}\" of view \"{view}\"");
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
        .with_detail("View columns that are not columns of their base relation are not updatable.")
}

impl Obstacle {
    fn refusal(&self, verb: &str) -> SqlError {
        let message = format!("cannot {verb} view \"{}\"", self.view);
        SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .with_detail(self.explanation())
            .with_hint("To enable it, provide an INSTEAD OF trigger.")
    }

    pub fn explanation(&self) -> String {
        format!("Views that {} are not automatically updatable.", self.reason)
    }
}

impl Range {
    /// What the rows of this target are in.
    pub(super) fn changed_table(&self) -> Result<Arc<Table>> {
        required(self.derivation.as_ref().map(|it| it.row.clone()).or(self.table.clone()))
    }

    /// What the statement names, if that passes its changes on.
    pub(super) fn view(&self) -> Option<&Table> {
        self.derivation.as_ref().and(self.table.as_deref())
    }

    fn conditions(&self) -> impl Iterator<Item = (&Condition, Expr)> {
        let all = self.derivation.iter().flat_map(|it| &it.conditions);
        all.map(|it| (it, it.test.clone().moved(0, self.start().unwrap_or_default())))
    }

    /// A statement's condition, limited to the rows that this target shows. Behind a security
    /// barrier, whatever could reveal a value is evaluated for those rows alone.
    pub(super) fn restrict(&self, stated: Option<Expr>) -> Option<Expr> {
        let mut all = Vec::new();
        let mut barrier = None;
        let conditions = self.conditions().map(|(it, test)| (test, it.is_barrier));
        for (test, is_barrier) in conditions.chain(stated.map(|test| (test, false))) {
            match &barrier {
                Some(passed) => all.extend(test.guarded_by(passed)),
                None => all.push(test),
            }
            if is_barrier {
                barrier = Some(Expr::and(all.clone()));
            }
        }
        if all.len() > 1 { Some(Expr::and(all)) } else { all.pop() }
    }

    /// Those of WITH CHECK OPTION.
    pub(super) fn checks(&self) -> Vec<RowCheck> {
        let checked = self.conditions().filter(|(it, _)| it.is_checked);
        checked
            .map(|(it, condition)| RowCheck {
                reason: CheckReason::View(it.view.clone()),
                condition,
            })
            .collect()
    }
}

impl Expr {
    /// An expression over one table's row, for a query in which that row starts at `start`, and as
    /// seen from `depth` levels further in.
    pub(super) fn moved(mut self, depth: usize, start: usize) -> Self {
        self.walk_mut(0, &mut |expr, level| {
            if let ExprKind::Column { depth: own, index } = &mut expr.kind
                && *own == level
            {
                (*own, *index) = (level + depth, start + *index);
            }
        });
        self
    }

    /// The parts that AND joins.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::And(operands) => operands.iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// Whether it is a condition that can neither fail nor pass a value on.
    pub(super) fn reveals_nothing(&self) -> bool {
        use ExprKind::{Call, Column, Constant, Parameter};
        let is_plain = |it: &Expr| matches!(it.kind, Column { .. } | Constant(_) | Parameter(_));
        match &self.kind {
            Call { function, arguments } => {
                function.comparison.is_some() && arguments.iter().all(is_plain)
            }
            _ => is_plain(self),
        }
    }

    /// The parts of a condition. Those that reveal nothing stay open to indexes.
    fn guarded_by(self, passed: &Expr) -> Vec<Expr> {
        let guarded = |part: &Expr| {
            let (branches, otherwise) =
                (vec![(passed.clone(), part.clone())], Expr::boolean(false).into());
            Expr::new(ExprKind::Case { branches, otherwise }, Type::Bool)
        };
        self.conjuncts()
            .into_iter()
            .map(|it| if it.reveals_nothing() { it.clone() } else { guarded(it) })
            .collect()
    }
}

fn partly_taken(view: &Table) -> SqlError {
    let message = format!("cannot merge into view \"{}\"", view.name);
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_detail(
        "MERGE is not supported for views with INSTEAD OF triggers for some actions but not all.",
    )
}

impl Binder<'_> {
    /// For a statement that does `verb` to a view.
    pub(super) fn through_view(
        &mut self,
        view: &Arc<Table>,
        verb: &str,
        operations: &[Operation],
    ) -> Result<Derivation> {
        let derived = self.derivation(view, LockMode::RowExclusive, operations)?;
        derived.map_err(|obstacle| obstacle.refusal(verb))
    }

    /// How many of these operations a relation's triggers take in its place.
    pub(super) fn taken_instead(&self, view: &Table, operations: &[Operation]) -> usize {
        let triggers = || self.environment.catalog().triggers_of(view.oid);
        let is_taken = |operation: &&Operation| {
            triggers().any(|it| {
                it.moment == TriggerMoment::InsteadOf && it.operations.contains(operation)
            })
        };
        operations.iter().filter(is_taken).count()
    }

    /// The source for a [changed table](Range::changed_table). A view's rows all have one id.
    pub(super) fn changed_rows(&mut self, row: Arc<Table>) -> Result<Source> {
        if row.kind() != b'v' {
            return Ok(Source::Table(row));
        }
        let view = required(self.environment.catalog().table(row.oid))?.clone();
        let mut rows = Select::all_of(self.rows_of(view.clone())?, &view);
        for column in &row.columns[view.columns.len()..] {
            let value = Expr::new(ExprKind::Constant(OwnedDatum::Int(0)), column.ty);
            rows.output.columns.push(OutputColumn::computed(&column.name, &value));
            rows.output.values.push(value);
        }
        Ok(Source::Subquery(rows.into()))
    }

    /// The table under a view whose rows a query locks, if they are that table's. The view's
    /// condition must then [restrict](Range::restrict) the query.
    pub(super) fn locked_view(&mut self, view: &Arc<Table>) -> Result<Option<Derivation>> {
        self.derivation(view, LockMode::RowShare, &[]).map(Result::ok)
    }

    /// Descends through the views that pass their changes on, to the relation that takes them.
    fn derivation(
        &mut self,
        relation: &Arc<Table>,
        lock: LockMode,
        operations: &[Operation],
    ) -> Result<Derived> {
        let taken = self.taken_instead(relation, operations);
        // A MERGE that only does nothing asks nothing of the view.
        let is_taken = taken == operations.len() && (taken > 0 || lock == LockMode::RowExclusive);
        let (Rows::Query(sql), false) = (&relation.rows, is_taken) else {
            self.note_places(relation, Some);
            let mut table = Table::clone(required(self.environment.catalog().table(relation.oid))?);
            table.family.reach = relation.family.reach;
            return Ok(Ok(Derivation::identity(table.into(), &relation.with_system_columns())));
        };
        let step = |binder: &mut Binder<'_>| {
            let parsed = parse(binder.text)?;
            binder.derive(relation, view_query(parsed.node(0)?)?, lock, |it, inner| {
                it.derivation(inner, lock, operations)
            })
        };
        let pins = Pins::Replaying(sql.clone());
        let (derived, _) = self.behind_view(relation, |it| it.within(&sql.text, pins, step))?;
        if let Ok(derivation) = &derived {
            if taken > 0 {
                return Err(partly_taken(relation));
            }
            self.note_places(relation, |column| derivation.position(column));
        }
        Ok(derived)
    }

    /// One view's step. `descend` takes the others, from the relation that it reads.
    fn derive(
        &mut self,
        view: &Table,
        query: &SelectStmt,
        lock: LockMode,
        descend: impl FnOnce(&mut Self, &Arc<Table>) -> Result<Derived>,
    ) -> Result<Derived> {
        let obstacle = |reason| Ok(Err(Obstacle { view: view.name.clone(), reason }));
        let name = match only_relation(query) {
            Ok(name) => name,
            Err(reason) => return obstacle(reason),
        };
        if !matches!(self.kind_of(name)?, b'r' | b'p' | b'v') {
            return obstacle(NOT_SINGLE);
        }
        let inner = self.open_table(name, lock)?;
        let derivation = match descend(self, &inner)? {
            Ok(derivation) => Arc::new(derivation),
            obstructed => return Ok(obstructed),
        };
        let shown = inner.with_system_columns();
        let range = Range {
            derivation: Some(derivation.clone()),
            ..Range::of_table(&shown).watched(self.watch(&shown, lock == LockMode::RowExclusive))
        };
        self.in_scope(Some(range.aliased(name.alias())?), Clause::SelectList, |binder| {
            let mut output = binder.output(query.target_list().iter())?;
            if !binder.scope().summaries.is_empty() {
                return obstacle("return aggregate functions");
            }
            if output.values.iter().any(|value| value.find(Expr::is_window_call).is_some()) {
                return obstacle(WINDOWS);
            }
            if binder.scope().has_set_call {
                return obstacle("return set-returning functions");
            }
            binder.resolve_output(&mut output)?;
            let filter = binder.filter(query.where_clause(), Clause::Where)?;
            Ok(Ok(Arc::unwrap_or_clone(derivation).under(view, output.values, filter)))
        })
    }

    /// That of a relation in a view's text. A system catalog has none that takes changes.
    fn kind_of(&self, name: &RangeVar) -> Result<u8> {
        let oid = self.pinned_oid(name)?;
        let table = self.environment.catalog().table(oid).filter(|_| oid >= Oid::FIRST_USER);
        Ok(table.map_or(0, |table| table.kind()))
    }
}

const NOT_SINGLE: &str = "do not select from a single table or view";
const WINDOWS: &str = "return window functions";

/// The relation whose rows a query's are, one for one, as far as its clauses tell.
fn only_relation(query: &SelectStmt) -> Result<&RangeVar, &'static str> {
    let is_stated = |node| !matches!(node, Node::None);
    let obstacles = [
        (!query.distinct_clause().is_empty(), "contain DISTINCT"),
        (!query.group_clause().is_empty(), "contain GROUP BY"),
        (is_stated(query.having_clause()), "contain HAVING"),
        (query.op != SetOperation::SETOP_NONE, "contain UNION, INTERSECT, or EXCEPT"),
        (query.with_clause().is_some(), "contain WITH"),
        (
            is_stated(query.limit_count()) || is_stated(query.limit_offset()),
            "contain LIMIT or OFFSET",
        ),
        (!query.window_clause().is_empty(), WINDOWS),
        (query.from_clause().len() != 1, NOT_SINGLE),
    ];
    match (obstacles.into_iter().find(|it| it.0), query.from_clause().first()) {
        (Some((_, reason)), _) => Err(reason),
        (_, Some(Node::RangeVar(name))) => Ok(name),
        _ => Err(NOT_SINGLE),
    }
}

/// The numbers of a view's columns that can be assigned to, unless no row of it can be changed.
/// INSTEAD OF triggers count for these operations.
pub fn updatable_columns(
    environment: &mut dyn Environment,
    view: &Arc<Table>,
    operations: &[Operation],
) -> Result<Option<Vec<i16>>> {
    let derived =
        Binder::inspecting(environment, "").derivation(view, LockMode::AccessShare, operations)?;
    Ok(derived.ok().map(|derivation| {
        let updatable = (0..view.columns.len()).filter(|&at| derivation.position(at).is_some());
        updatable.map(|at| view.columns[at].number).collect()
    }))
}

/// WITH CHECK OPTION needs a view that passes changes on, whatever becomes of them further in.
pub fn check_check_option(environment: &mut dyn Environment, view: &Table) -> Result<()> {
    let (Rows::Query(sql), Some(_)) = (&view.rows, view.option("check_option")) else {
        return Ok(());
    };
    let mut binder = Binder::inspecting(environment, &sql.text);
    binder.pins = Pins::Replaying(sql.clone());
    let stop = |_: &mut Binder<'_>, inner: &Arc<Table>| {
        Ok(Ok(Derivation::identity(inner.clone(), &inner.with_system_columns())))
    };
    let obstacle = match binder.derive(
        view,
        view_query(parse(&sql.text)?.node(0)?)?,
        LockMode::AccessShare,
        stop,
    )? {
        Ok(derivation) if !derivation.shows_no_columns => return Ok(()),
        Ok(_) => Obstacle { view: view.name.clone(), reason: NO_COLUMNS },
        Err(obstacle) => obstacle,
    };
    let message = "WITH CHECK OPTION is supported only on automatically updatable views";
    Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(obstacle.explanation()))
}
