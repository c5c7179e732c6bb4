//! Chooses how to reach a table's rows: through the cheapest index, or by reading them all.
//!
//! A lookup of a whole unique key needs no statistics, so its plan never goes stale.

use crate::key_range::{Key, Narrowing, narrow};
use crate::selectivity::Estimator;
use crate::statistics::Statistics;
use crate::{Expr, IndexScan, KeyRange, KeyValue, Planner, RowExprs, Scan, StoredTable, cost};
use std::sync::Arc;
use unlatch_catalog::{Index, Table, Timing};
use unlatch_types::{Oid, Result, SortOrder, SqlError, SqlState, Type, key};

/// What the query would like of its rows.
#[derive(Clone)]
pub(crate) struct Need {
    pub order: Vec<Ordering>,
    /// About how many of them it will read, if not all.
    pub wanted: Option<f64>,
    /// Rows in which the order's value is NULL are of no use.
    pub skips_nulls: bool,
}

#[derive(Clone)]
pub(crate) struct Ordering {
    pub value: Expr,
    pub ty: Type,
    pub order: SortOrder,
}

impl Need {
    /// The conditions that drop the rows which it has no use for.
    pub fn null_tests(&self) -> impl Iterator<Item = Expr> {
        let keys = self.order.iter().filter(|_| self.skips_nulls);
        keys.map(|key| Expr::Not(Box::new(Expr::IsNull(Box::new(key.value.clone())))))
    }

    pub const ROWS: Self = Self { order: Vec::new(), wanted: None, skips_nulls: false };

    /// What the query costs in the end, given rows at this cost.
    pub fn total_cost(&self, rows: f64, startup: f64, cost: f64, has_order: bool) -> f64 {
        let wanted = self.wanted.unwrap_or(f64::MAX);
        match has_order || self.order.is_empty() {
            true => cost::of_first(wanted, rows, startup, cost),
            false => cost + cost::of_sort(rows, wanted),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub rows: f64,
    pub startup: f64,
    pub cost: f64,
    pub has_order: bool,
}

/// A way through an index.
struct Route {
    scan: IndexScan,
    /// As in [`Narrowing::used`].
    used: Vec<(usize, bool)>,
    has_order: bool,
}

impl Planner<'_> {
    /// The scan for the table's own rows that meet the conditions, and whether it has the order
    /// asked for. See also [`read_table`](Self::read_table).
    pub(crate) fn scan(
        &mut self,
        table: StoredTable,
        conditions: Vec<Expr>,
        need: &Need,
    ) -> Result<(Scan, bool)> {
        check_populated(&table.definition)?;
        let (route, Estimate { rows, cost, has_order, .. }) =
            self.choose(&table, &conditions, need)?;
        let ids = row_ids(&table, &conditions).map(Box::new);
        let (index, used) = route.map(|route| (route.scan, route.used)).unzip();
        self.indexes.extend(index.as_ref().map(|scan| scan.index.clone()));
        let used = used.unwrap_or_default();
        let rest =
            conditions.into_iter().enumerate().filter(|&(at, _)| !used.contains(&(at, true)));
        let (guards, mut filter): (_, Vec<_>) =
            rest.map(|(_, condition)| condition).partition(Expr::is_invariant);
        if !index.as_ref().is_some_and(|it| matches!(it.next_column, KeyRange::Between { .. })) {
            filter.extend(need.null_tests());
        }
        let filter = RowExprs::new(filter);
        let reads_versions = filter.columns.iter().any(|&it| it >= table.layout.column_count());
        let prefix_bytes = None;
        let tally = self.host.tally(index.as_ref().map_or(table.definition.oid, |it| it.index.oid));
        let scan = Scan {
            table,
            guards,
            index,
            ids,
            filter,
            reads_versions,
            prefix_bytes,
            rows,
            cost,
            tally,
        };
        Ok((scan, has_order))
    }

    pub(crate) fn estimate_scan(
        &mut self,
        table: &StoredTable,
        conditions: &[Expr],
        need: &Need,
    ) -> Result<Estimate> {
        match self.several_scans(table, conditions, need)? {
            Some(scans) => Ok(scans.estimate),
            None => self.estimate_one_scan(table, conditions, need),
        }
    }

    pub(crate) fn estimate_one_scan(
        &mut self,
        table: &StoredTable,
        conditions: &[Expr],
        need: &Need,
    ) -> Result<Estimate> {
        Ok(self.choose(table, conditions, need)?.1)
    }

    /// The best index for the conditions, if one of the `first` narrows it.
    pub(crate) fn index_narrowed(
        &mut self,
        table: &StoredTable,
        conditions: &[Expr],
        first: usize,
    ) -> Result<Option<Oid>> {
        let route = self.choose(table, conditions, &Need::ROWS)?.0;
        Ok(route
            .filter(|route| route.used.iter().any(|&(at, _)| at < first))
            .map(|route| route.scan.index.oid))
    }

    fn choose(
        &mut self,
        table: &StoredTable,
        conditions: &[Expr],
        need: &Need,
    ) -> Result<(Option<Route>, Estimate)> {
        if let Some(ids) = row_ids(table, conditions) {
            let rows = KeyRange::At(ids, KeyRange::All.into()).seeks();
            return Ok((
                None,
                Estimate { rows, startup: 0.0, cost: rows * cost::FETCH, has_order: false },
            ));
        }
        let mut routes = Vec::new();
        for index in &table.definition.indexes {
            if self.host.can_read(index)
                && let Some(keys) = self.keys(index, &table.definition, conditions)?
            {
                routes.extend(Route::through(index, keys, &table.definition, conditions, need));
            }
        }
        if let Some(unique) = routes.iter().position(|route: &Route| route.scan.finds_one_row) {
            let cost = cost::SEEK + cost::FETCH;
            let estimate = Estimate { rows: 1.0, startup: cost::SEEK, cost, has_order: true };
            return Ok((
                Some(routes.swap_remove(unique)),
                Estimate { has_order: !need.order.is_empty(), ..estimate },
            ));
        }
        if routes.is_empty() && self.is_for_member {
            return Ok((None, Estimate { rows: 1.0, startup: 0.0, cost: 0.0, has_order: false }));
        }
        let statistics = self.statistics(table)?;
        let mut estimator =
            Estimator { facts: &|column| statistics.column(column), has_guessed: false };
        let rows = (statistics.rows * estimator.all(conditions)).max(1.0);
        let each_row = 1.0 + cost::CONDITION * conditions.len() as f64;
        let cost = cost::WHOLE_TABLE + statistics.rows * each_row;
        let mut best =
            (None, Estimate { rows, startup: cost::WHOLE_TABLE, cost, has_order: false });
        let total = |it: &Estimate| need.total_cost(it.rows, it.startup, it.cost, it.has_order);
        let narrowing = routes.iter().filter(|route| !route.used.is_empty()).count();
        for route in routes {
            let estimate = route.estimate(&statistics, &mut estimator, conditions, rows);
            if total(&estimate) < total(&best.1) {
                best = (Some(route), estimate);
            }
        }
        let further_members = statistics.members_read(&table.definition, conditions) - 1.0;
        best.1.cost += further_members * cost::MEMBER;
        let taken = usize::from(best.0.as_ref().is_some_and(Route::is_safe));
        self.has_guessed |= estimator.has_guessed;
        self.depends_on_values |= estimator.has_guessed && narrowing > taken;
        // Only a value can show that a condition is an index's predicate or has its expression.
        let has_computed = table.definition.indexes.iter().any(|index| !index.is_plain());
        self.depends_on_values |=
            has_computed && narrowing == 0 && self.parameters > self.values.len();
        Ok(best)
    }

    /// `None` if the index may lack a row that meets the conditions.
    fn keys(
        &mut self,
        index: &Index,
        table: &Table,
        conditions: &[Expr],
    ) -> Result<Option<Vec<Key>>> {
        let parts = index.columns.iter();
        if !index.is_computed(table) {
            let keys = parts.map(|it| Key {
                value: Expr::Column(it.column),
                ty: table.columns[it.column].ty,
                order: it.order,
            });
            return Ok(Some(keys.collect()));
        }
        // A view does not see the columns that were added after it.
        let mut used = index.stored_sql().flat_map(|sql| &sql.columns);
        if used.any(|&(number, _)| table.own_columns().iter().all(|it| it.number != number)) {
            return Ok(None);
        }
        let known = self.computed_indexes.iter().position(|it| it.oid == index.oid);
        if known.is_none() {
            self.computed_indexes.push(Planner::new(self.host, 0).computed_index(table, index)?);
        }
        let computed = &self.computed_indexes[known.unwrap_or(self.computed_indexes.len() - 1)];

        let keys = computed.keys.over_table().zip(&computed.types).zip(parts);
        let keys = keys.map(|((value, &ty), part)| Key { value, ty, order: part.order });
        Ok(computed.has_all_that_meet(conditions).then(|| keys.collect()))
    }
}

/// The values that the conditions allow for `ctid`, if they name them.
pub(crate) fn row_ids(table: &StoredTable, conditions: &[Expr]) -> Option<KeyValue> {
    let key = Key {
        value: Expr::Column(table.layout.column_count()),
        ty: Type::Tid,
        order: SortOrder::ASCENDING,
    };
    conditions.iter().find_map(|condition| key.value_in(condition))
}

fn check_populated(table: &Table) -> Result<()> {
    if table.materialized.as_ref().is_some_and(|view| !view.is_populated) {
        let message = format!("materialized view \"{}\" has not been populated", table.name);
        return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .with_hint("Use the REFRESH MATERIALIZED VIEW command."));
    }
    Ok(())
}

impl Route {
    /// `None` if the index neither narrows the rows nor orders them.
    fn through(
        index: &Arc<Index>,
        keys: Vec<Key>,
        table: &Table,
        conditions: &[Expr],
        need: &Need,
    ) -> Option<Self> {
        let Narrowing { range, used } = match index.is_inverted() {
            true => crate::inverted::narrow(index, &keys, conditions)?,
            false => narrow(&keys, conditions, true),
        };
        let (equal, mut range) = range.split_equal();
        let backward = direction(&keys, equal.len(), table, need).filter(|_| !index.is_inverted());
        if need.skips_nulls && backward.is_some() && matches!(range, KeyRange::All) {
            range = KeyRange::Between { start: None, end: None };
        }
        let legible = keys.iter().map_while(|key| match key.value {
            Expr::Column(column) if key::is_reversible(key.ty) && !index.is_inverted() => {
                Some(column)
            }
            _ => None,
        });
        let scan = IndexScan {
            index: index.clone(),
            tree: index.tree,
            columns: keys.iter().map(|key| (key.ty, key.order)).collect(),
            keys: keys.iter().map(|key| key.value.clone()).collect(),
            finds_one_row: index.is_unique()
                && index.timing == Timing::NotDeferrable
                && equal.len() == keys.len(),
            equal,
            next_column: range,
            backward: backward == Some(true),
            legible: legible.collect(),
            is_covering: false,
        };
        let has_order = backward.is_some();
        (has_order || !used.is_empty()).then_some(Self { scan, used, has_order })
    }

    /// Whether it narrows the rows for any values that its parameters are likely to have.
    fn is_safe(&self) -> bool {
        !self.used.is_empty() && !matches!(self.scan.next_column, KeyRange::Like(_))
    }

    fn estimate(
        &self,
        statistics: &Statistics,
        estimator: &mut Estimator,
        conditions: &[Expr],
        rows: f64,
    ) -> Estimate {
        let share = estimator.all(self.used.iter().map(|&(at, _)| &conditions[at]));
        // Between routes that find next to nothing, the one that uses more conditions is safer.
        let entries = (statistics.rows * share).max(1.0 + 1.0 / (1.0 + self.used.len() as f64));
        let tests = (0..conditions.len()).filter(|&at| !self.used.contains(&(at, true))).count();
        let each = cost::FETCH + cost::CONDITION * tests as f64;
        let cost = cost::SEEK * self.scan.next_column.seeks() + entries * each;
        Estimate { rows: rows.min(entries), startup: cost::SEEK, cost, has_order: self.has_order }
    }
}

/// Whether to scan backward, if either direction gives the order. The first `fixed` keys have one
/// value each.
fn direction(keys: &[Key], fixed: usize, table: &Table, need: &Need) -> Option<bool> {
    let (fixed, varying) = keys.split_at(fixed);
    let (mut varying, mut backward) = (varying.iter(), None);
    for Ordering { value, ty, order } in &need.order {
        let is_it = |key: &Key| key.value.is_same(value) && key.ty.shares_keys_with(*ty);
        if !need.skips_nulls && fixed.iter().any(is_it) {
            continue;
        }
        let key = varying.next().filter(|key| is_it(key))?;
        let reversed = key.order.descending != order.descending;
        let nulls_agree = (key.order.nulls_first != order.nulls_first) == reversed;
        let has_no_nulls = matches!(*value, Expr::Column(column) if table.columns[column].not_null);
        if *backward.get_or_insert(reversed) != reversed
            || !(nulls_agree || need.skips_nulls || has_no_nulls)
        {
            return None;
        }
    }
    (!need.order.is_empty()).then_some(backward == Some(true))
}
