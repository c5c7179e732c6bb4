//! Queries and expressions that the catalog keeps.
//!
//! Each is bound once while its [`Pins`] are recorded, and from then on with those pins in place of
//! the catalog's names. So it means the same to everyone, and `DEFAULT 'now'` keeps its time.

use crate::binder::Binder;
use crate::error::malformed;
use crate::query::{Clause, Range, own_columns};
use crate::{Environment, Expr, ExprKind, Parameters, Select, Source, Syntax, parse};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SelectStmt;
use std::sync::Arc;
use unlatch_catalog::{Column, Pin, Rows, StoredSql, SystemColumn, Table};
use unlatch_engine::LockMode;
use unlatch_functions::{NEXT_IDENTITY, Volatility};
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState, Type, Typmod};

pub(crate) enum Pins {
    None,
    Recording(Vec<(u32, Pin)>),
    Replaying(Arc<StoredSql>),
}

/// What a stored expression is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Default(&'a Column),
    /// A value in a bound, for this part of the key.
    PartitionBound(&'a Column),
    /// These are over the row of a table.
    Generated(&'a Table, &'a Column),
    /// ALTER COLUMN TYPE's USING, with the column as it will be.
    Transform(&'a Table, &'a Column),
    Check(&'a Table),
    IndexKey(&'a Table),
    IndexPredicate(&'a Table),
    PartitionKey(&'a Table),
    Policy(&'a Table),
}

impl<'a> Purpose<'a> {
    /// That of a column's own expression.
    pub fn of(table: &'a Table, column: &'a Column) -> Self {
        if column.is_generated { Self::Generated(table, column) } else { Self::Default(column) }
    }

    fn table(self) -> Option<&'a Table> {
        match self {
            Self::Default(_) | Self::PartitionBound(_) => None,
            Self::PartitionKey(table) | Self::Policy(table) => Some(table),
            Self::Generated(table, _) | Self::Transform(table, _) => Some(table),
            Self::Check(table) | Self::IndexKey(table) | Self::IndexPredicate(table) => Some(table),
        }
    }

    fn clause(self) -> Clause {
        match self {
            Self::Default(_) => Clause::Default,
            Self::Generated(..) => Clause::Generated,
            Self::Transform(..) => Clause::Transform,
            Self::Check(_) => Clause::Check,
            Self::Policy(_) => Clause::Policy,
            Self::IndexKey(_) => Clause::IndexKey,
            Self::PartitionKey(_) => Clause::PartitionKey,
            Self::PartitionBound(_) => Clause::PartitionBound,
            Self::IndexPredicate(_) => Clause::IndexPredicate,
        }
    }
}

/// Checks an expression, and locks what it names against being dropped.
pub fn store_expression(
    environment: &mut dyn Environment,
    syntax: &Syntax,
    purpose: Purpose<'_>,
) -> Result<Arc<StoredSql>> {
    let mut binder = Binder::new(environment, Parameters::None, "");
    let table = purpose.table().cloned().map(Arc::new);
    let (expr, mut sql) =
        binder.record(syntax, |it| it.expression_text(table.as_ref(), purpose))?;
    if let Some(table) = table {
        let used = own_columns(&expr).into_iter().filter_map(|(at, _)| table.columns.get(at));
        sql.columns = used.map(|column| (column.number, column.name.clone())).collect();
        sql.columns.sort();
        sql.columns.dedup();
        sql.table_name = table.name.clone();
    }
    Ok(Arc::new(sql))
}

pub fn bind_stored(
    environment: &mut dyn Environment,
    sql: &Arc<StoredSql>,
    purpose: Purpose<'_>,
) -> Result<Expr> {
    Binder::new(environment, Parameters::None, "").stored_expression(sql, purpose)
}

/// What a column that has just been added holds in the rows that there are.
pub fn initial_value(
    environment: &mut dyn Environment,
    table: &Table,
    position: usize,
) -> Result<Expr> {
    let (mut binder, column) =
        (Binder::new(environment, Parameters::None, ""), &table.columns[position]);
    match &column.default {
        Some(sql) => binder.stored_expression(sql, Purpose::of(table, column)),
        None => binder.default_value(column),
    }
}

/// Whether a view's query uses a column: whether it would mean something else without that name.
pub fn view_uses_column(
    environment: &mut dyn Environment,
    query: &Arc<StoredSql>,
    (table, number): (Oid, i16),
) -> Result<bool> {
    let mut hidden = StoredSql::clone(query);
    let mut is_visible = false;
    for (_, pin) in &mut hidden.pins {
        if let Pin::Relation { oid, columns } = pin
            && let Some((_, name)) = columns.iter_mut().find(|it| (*oid, it.0) == (table, number))
        {
            name.clear();
            is_visible = true;
        }
    }
    if !is_visible || renames_columns(parse(&query.text)?.node(0)?) {
        return Ok(is_visible);
    }
    let mut binder = Binder::inspecting(environment, "");
    let original = binder.stored_query(query)?;
    Ok(binder.stored_query(&Arc::new(hidden)).ok().is_none_or(|other| other != original))
}

/// Binds the query of a view or of a materialized view, for the current role to run.
pub fn bind_query(
    environment: &mut dyn Environment,
    query: &Arc<StoredSql>,
) -> Result<Box<Select>> {
    let mut binder = Binder::new(environment, Parameters::None, "");
    let query = binder.stored_query(query)?;
    binder.check_permissions().map(|()| query)
}

/// Whether two rows conflict in an exclusion constraint. The input is one's keys, of these types and
/// with these operators, and then the other's.
pub fn bind_conflict(environment: &mut dyn Environment, keys: &[(Type, &str)]) -> Result<Expr> {
    let mut binder = Binder::new(environment, Parameters::None, "");
    let tests = keys.iter().enumerate().map(|(place, &(ty, operator))| {
        let sides = [place, keys.len() + place].map(|at| Expr::column(0, at, ty, Typmod::NONE));
        binder.in_scope(None, Clause::Check, |binder| binder.operator(&[operator], sides.into()))
    });
    tests.collect::<Result<_>>().map(Expr::and)
}

/// An alias's list of column names goes by position, and so depends on every column.
fn renames_columns(statement: Node<'_>) -> bool {
    let Ok(query) = view_query(statement) else { return true };
    let mut found = false;
    pg_raw_parse::walk::walk(Node::SelectStmt(query), |node| {
        let alias = match node {
            Node::RangeVar(range) => range.alias(),
            Node::JoinExpr(join) => join.alias(),
            _ => None,
        };
        found |= alias.is_some_and(|alias| !alias.colnames().is_empty());
    });
    found
}

impl Binder<'_> {
    /// Binds a text of its own, and returns it in the form to keep.
    pub(crate) fn record<T>(
        &mut self,
        syntax: &Syntax,
        bind: impl FnOnce(&mut Binder<'_>) -> Result<T>,
    ) -> Result<(T, StoredSql)> {
        self.record_with(syntax, None, bind)
    }

    /// Likewise, for a text that may use variables.
    pub(crate) fn record_with<T>(
        &mut self,
        Syntax(text): &Syntax,
        variables: Option<&dyn crate::Variables>,
        bind: impl FnOnce(&mut Binder<'_>) -> Result<T>,
    ) -> Result<(T, StoredSql)> {
        let (bound, Pins::Recording(mut pins)) = self.unchecked(|it| {
            it.within_routine(text, Pins::Recording(Vec::new()), variables, bind)
        })?
        else {
            return Err(malformed());
        };
        // Only a query has relations of its own.
        let is_query = pins.iter().any(|(_, pin)| matches!(pin, Pin::Relation { .. }));
        let opened = Vec::from_iter(pins.iter().filter_map(|(_, pin)| match pin {
            Pin::Fields { oid, .. } => Some(*oid),
            _ => None,
        }));
        pins.retain(|(_, pin)| {
            is_query || !matches!(pin, Pin::Column(oid, _) if !opened.contains(oid))
        });
        pins.sort_by_key(|(offset, pin)| {
            (*offset, if let Pin::Column(oid, number) = *pin { Some((oid, number)) } else { None })
        });
        pins.dedup();
        let (table_name, columns) = Default::default();
        let sql = StoredSql { text: text.clone(), pins, table_name, columns };
        for oid in sql.objects().filter(|&oid| oid >= Oid::FIRST_USER) {
            self.environment.lock_table(oid, LockMode::AccessShare)?;
        }
        Ok((bound, sql))
    }

    pub(crate) fn stored_expression(
        &mut self,
        sql: &Arc<StoredSql>,
        purpose: Purpose<'_>,
    ) -> Result<Expr> {
        let table = purpose.table().map(|table| under_pinned_names(table, sql));
        let pins = Pins::Replaying(sql.clone());
        Ok(self.within(&sql.text, pins, |it| it.expression_text(table.as_ref(), purpose))?.0)
    }

    fn expression_text(
        &mut self,
        table: Option<&Arc<Table>>,
        purpose: Purpose<'_>,
    ) -> Result<Expr> {
        let parsed = parse(self.text)?;
        let (node, range) =
            (parsed.target()?.val(), table.map(|it| Range::of_table(&it.with_system_columns())));
        let mut expr = self.in_scope(range, purpose.clause(), |binder| binder.expression(node))?;
        table.into_iter().try_for_each(|table| fix_system_columns(&mut expr, table, purpose))?;
        let (column, what) = match purpose {
            Purpose::Default(column) => (column, "default expression"),
            Purpose::PartitionBound(column) => (column, "partition bound"),
            Purpose::Generated(table, column) => {
                check_generation(&expr, table)?;
                (column, "default expression")
            }
            Purpose::Transform(_, column) => (column, "USING expression"),
            Purpose::Policy(_) => return self.coerce_argument(expr, Type::Bool, "POLICY"),
            Purpose::Check(_) => return self.coerce_argument(expr, Type::Bool, "CHECK"),
            Purpose::IndexPredicate(_) => {
                return immutable(self.coerce_argument(expr, Type::Bool, "WHERE")?, purpose);
            }
            Purpose::IndexKey(_) | Purpose::PartitionKey(_) => {
                self.resolve_unknown(&mut expr)?;
                return immutable(expr, purpose);
            }
        };
        let expr = match expr.ty {
            Type::Unknown => expr,
            _ => self.assign_type(expr, column, what)?,
        };
        self.assign(expr, column)
    }

    /// What a column holds when a statement gives it no value. A generated one gets its own later.
    pub(crate) fn default_value(&mut self, column: &Column) -> Result<Expr> {
        match &column.default {
            Some(sql) if column.identity.is_some() => {
                let mut value = self.stored_expression(sql, Purpose::Default(column))?;
                value.walk_mut(0, &mut |expr, _| match &mut expr.kind {
                    ExprKind::Call { function, .. } if function.name == NEXT_IDENTITY.name => {
                        *function = &NEXT_IDENTITY
                    }
                    _ => {}
                });
                Ok(value)
            }
            _ if column.is_generated => Ok(Expr { typmod: column.typmod, ..Expr::null(column.ty) }),
            Some(sql) => self.stored_expression(sql, Purpose::Default(column)),
            _ => self.type_default(column).and_then(|value| self.assign(value, column)),
        }
    }

    /// The query of the CREATE VIEW statement that is being bound.
    pub(crate) fn view_text(&mut self) -> Result<Box<Select>> {
        let parsed = parse(self.text)?;
        self.select(view_query(parsed.node(0)?)?)
    }

    pub(crate) fn stored_query(&mut self, sql: &Arc<StoredSql>) -> Result<Box<Select>> {
        Ok(self.within(&sql.text, Pins::Replaying(sql.clone()), |it| it.view_text())?.0)
    }

    /// The source for a relation in FROM.
    pub(crate) fn rows_of(&mut self, table: Arc<Table>) -> Result<Source> {
        let Rows::Query(sql) = &table.rows else { return self.permitted_rows(table) };
        let mut query = self.behind_view(&table, |it| it.stored_query(sql))?;
        query.is_barrier = table.is_security_barrier();
        check_column_types(&table, &query)?;
        // The view may have gained columns since the view that names it was made.
        let is_whole = query.output.columns.len() == table.columns.len();
        let source = Source::Subquery(query);
        Ok(if is_whole { source } else { Source::Subquery(Select::all_of(source, &table).into()) })
    }
}

pub(crate) fn view_query(statement: Node<'_>) -> Result<&SelectStmt> {
    let query = match statement {
        Node::ViewStmt(view) => view.query(),
        Node::CreateTableAsStmt(view) => view.query(),
        _ => Node::None,
    };
    if let Node::SelectStmt(query) = query { Ok(query) } else { Err(malformed()) }
}

/// The table as an expression over its row knows it.
pub(crate) fn under_pinned_names(table: &Table, sql: &StoredSql) -> Arc<Table> {
    let original = table.original.clone().or_else(|| Some(Arc::new(table.clone())));
    let mut table = Table { name: sql.table_name.clone(), original, ..table.clone() };
    for column in &mut table.columns {
        let pinned = sql.columns.iter().find(|(number, _)| *number == column.number);
        column.name = pinned.map(|(_, name)| name.clone()).unwrap_or_default();
    }
    Arc::new(table)
}

/// A field of a composite type may have changed its type since the view that reads it was made.
fn check_column_types(view: &Table, query: &Select) -> Result<()> {
    let mut pairs = view.columns.iter().zip(&query.output.columns);
    let changed = pairs.find(|(old, new)| old.ty.oid() != new.ty.oid());
    changed.filter(|_| view.oid >= Oid::FIRST_USER).map_or(Ok(()), |(old, new)| {
        let message = format!(
            "column \"{}\" of view \"{}\" has type {}, but its query now gives {}",
            old.name, view.name, old.ty, new.ty
        );
        Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
    })
}

/// A stored expression has the row's own columns alone. Only `tableoid` is known without the row.
fn fix_system_columns(expr: &mut Expr, table: &Table, purpose: Purpose<'_>) -> Result<()> {
    let takes_oid = matches!(purpose, Purpose::Check(_) | Purpose::Generated(..));
    let mut refused = None;
    expr.walk_mut(0, &mut |expr, level| {
        let index = match expr.kind {
            ExprKind::Column { depth, index } if depth == level => index,
            _ => return,
        };
        match index.checked_sub(table.own_columns().len()).map(|at| SystemColumn::ALL[at]) {
            Some(SystemColumn::TableOid) if takes_oid => {
                expr.kind = ExprKind::Constant(OwnedDatum::Int(table.oid.0.into()));
            }
            column => refused = refused.or(column),
        }
    });
    refused.map_or(Ok(()), |column| {
        let state = if takes_oid {
            SqlState::INVALID_COLUMN_REFERENCE
        } else {
            SqlState::FEATURE_NOT_SUPPORTED
        };
        let place = purpose.clause().name();
        Err(SqlError::new(
            state,
            format!("cannot use system column \"{}\" in {place}", column.name()),
        ))
    })
}

fn immutable(expr: Expr, purpose: Purpose<'_>) -> Result<Expr> {
    if expr.calls(|volatility| volatility != Volatility::Immutable) {
        let place = purpose.clause().without_subqueries().unwrap_or_default();
        let message = format!("functions in {place} must be marked IMMUTABLE");
        return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
    }
    Ok(expr)
}

fn check_generation(expr: &Expr, table: &Table) -> Result<()> {
    let invalid = |message| SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message);
    let mut used = own_columns(expr).into_iter().filter_map(|(at, _)| table.columns.get(at));
    if let Some(Column { name, .. }) = used.find(|column| column.is_generated) {
        let message =
            format!("cannot use generated column \"{name}\" in column generation expression");
        let detail = "A generated column cannot reference another generated column.";
        return Err(invalid(message).with_detail(detail));
    }
    if expr.calls(|volatility| volatility != Volatility::Immutable) {
        return Err(invalid("generation expression is not immutable".to_owned()));
    }
    Ok(())
}

impl Expr {
    pub fn may_vary_by_row(&self) -> bool {
        self.calls(|volatility| volatility == Volatility::Volatile)
    }

    /// Whether it calls a function of such a volatility.
    pub fn calls(&self, matches: impl Fn(Volatility) -> bool) -> bool {
        let mut found = false;
        self.walk(0, &mut |expr, _| {
            if let ExprKind::Call { function, arguments } = &expr.kind {
                // Joining a text with another value is as stable as that value's text.
                let is_fixed = function.name == "||"
                    && arguments.iter().all(|it| it.ty.has_immutable_output());
                found |= matches(if is_fixed && function.volatility == Volatility::Stable {
                    Volatility::Immutable
                } else {
                    function.volatility
                });
            }
        });
        found
    }
}
