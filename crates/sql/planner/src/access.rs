//! Chooses how to reach a table's rows.
//!
//! Each usable index makes a [`Path`], and the one with the highest [`Merit`] wins. There are no
//! statistics yet, so any index that narrows the scan is taken to beat reading the whole table.

use crate::{Expr, IndexScan, KeyBound, KeyRange, Planner, RowExprs, Scan, StoredTable, cost};
use unlatch_catalog::{Index, Table};
use unlatch_functions::Comparison::{self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
use unlatch_types::{SortOrder, Type};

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

pub(crate) struct Estimate {
    pub rows: f64,
    pub startup: f64,
    pub cost: f64,
    pub has_order: bool,
}

/// A condition that an index could ensure: the column compares so with one of the values.
struct Restriction<'a> {
    condition: usize,
    column: usize,
    comparison: Comparison,
    values: Vec<&'a Expr>,
}

struct Path {
    scan: IndexScan,
    /// The conditions that the scan ensures.
    ensured: Vec<usize>,
    merit: Merit,
}

/// Compared field by field.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    is_unique: bool,
    equal_columns: usize,
    bounds: usize,
    has_order: bool,
}

impl Planner<'_> {
    pub(crate) fn estimate_scan(
        &mut self,
        table: &Table,
        conditions: &[Expr],
        need: &Need,
    ) -> Estimate {
        let best = self.best_path(table, conditions, need).map(|(_, path)| path);
        let rows = (1000.0 * 0.1_f64.powi(conditions.len() as i32)).max(1.0);
        let cost = if best.is_some() { cost::SEEK + rows * cost::FETCH } else { 1000.0 };
        Estimate { rows, startup: 0.0, cost, has_order: best.is_some_and(|it| it.merit.has_order) }
    }

    fn best_path<'t>(
        &self,
        table: &'t Table,
        conditions: &[Expr],
        need: &Need,
    ) -> Option<(&'t std::sync::Arc<Index>, Path)> {
        let restrictions = conditions.iter().enumerate();
        let restrictions: Vec<_> =
            restrictions.filter_map(|(at, expr)| restriction(table, at, expr)).collect();
        (table.indexes.iter().rev())
            .filter(|index| self.host.can_read(index))
            .map(|index| (index, path(table, index, &restrictions, need)))
            .filter(|(_, path)| {
                !path.ensured.is_empty() || path.merit.has_order && need.wanted.is_some()
            })
            .max_by_key(|(_, path)| path.merit)
    }

    /// The scan for the rows that meet the conditions, and whether it has the order asked for.
    pub(crate) fn scan(
        &mut self,
        table: StoredTable,
        conditions: Vec<Expr>,
        need: &Need,
    ) -> (Scan, bool) {
        let (guards, conditions): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(Expr::is_invariant);
        let best = self.best_path(&table.definition, &conditions, need);

        let (mut index, mut ensured, mut has_order) = (None, Vec::new(), false);
        if let Some((chosen, path)) = best {
            self.indexes.push(chosen.clone());
            (index, ensured, has_order) = (Some(path.scan), path.ensured, path.merit.has_order);
        }
        let rest = conditions.into_iter().enumerate().filter(|(at, _)| !ensured.contains(at));
        let filter = RowExprs::new(rest.map(|(_, condition)| condition).collect());
        (Scan { table, guards, index, filter, prefix_bytes: None, rows: 1000.0 }, has_order)
    }
}

fn restriction<'a>(table: &Table, condition: usize, expr: &'a Expr) -> Option<Restriction<'a>> {
    let Expr::Or(alternatives) = expr else {
        let (column, comparison, value) = column_comparison(table, expr)?;
        return Some(Restriction { condition, column, comparison, values: vec![value] });
    };
    let (column, ..) = column_comparison(table, alternatives.first()?)?;
    let values = alternatives.iter().map(|alternative| {
        let (other, comparison, value) = column_comparison(table, alternative)?;
        (other == column && comparison == Equal).then_some(value)
    });
    let values = values.collect::<Option<_>>()?;
    Some(Restriction { condition, column, comparison: Equal, values })
}

/// Reads `column < value` and the like, if the column's keys order both as the operator does.
fn column_comparison<'a>(table: &Table, expr: &'a Expr) -> Option<(usize, Comparison, &'a Expr)> {
    let Expr::Call(call) = expr else { return None };
    let comparison = call.function.comparison?;
    let (column, comparison, value) = match &call.arguments[..] {
        [Expr::Column(column), value] => (*column, comparison, value),
        [value, Expr::Column(column)] => (*column, comparison.commuted(), value),
        _ => return None,
    };
    let ty = table.columns[column].ty;
    let shares_keys = call.function.arguments.iter().all(|&other| ty.shares_keys_with(other));
    (shares_keys && value.is_invariant()).then_some((column, comparison, value))
}

fn path(table: &Table, index: &Index, restrictions: &[Restriction], need: &Need) -> Path {
    let columns = index.columns.iter().map(|key| (table.columns[key.column].ty, key.order));
    let (equal, next_column) = (Vec::new(), KeyRange::All);
    let columns = columns.collect();
    let scan = IndexScan { tree: index.tree, columns, equal, next_column, backward: false };
    let mut path = Path { scan, ensured: Vec::new(), merit: Merit::default() };
    for key in &index.columns {
        let on_column: Vec<_> = restrictions.iter().filter(|on| on.column == key.column).collect();
        if !path.restrict(&on_column, key.order.descending) {
            break;
        }
    }
    path.merit.is_unique = index.is_unique() && path.merit.equal_columns == index.columns.len();
    if let Some(backward) = path.direction_for(table, index, need) {
        path.scan.backward = backward;
        path.merit.has_order = true;
        if let (true, KeyRange::All) = (need.skips_nulls, &path.scan.next_column) {
            path.scan.next_column = KeyRange::Between { start: None, end: None };
        }
    }
    path
}

impl Path {
    /// Applies the restrictions on the next column. True if they leave it one value.
    fn restrict(&mut self, restrictions: &[&Restriction], descending: bool) -> bool {
        let equalities = restrictions.iter().filter(|on| on.comparison == Equal);
        if let Some(equality) = equalities.min_by_key(|on| on.values.len()) {
            self.ensured.push(equality.condition);
            self.merit.equal_columns += 1;
            match &equality.values[..] {
                &[value] => self.scan.equal.push(value.clone()),
                all => {
                    self.scan.next_column = KeyRange::AnyOf(all.iter().copied().cloned().collect());
                }
            }
            return equality.values.len() == 1;
        }
        let mut bound = |strict: Comparison, inclusive: Comparison| {
            let on = restrictions.iter().find(|on| [strict, inclusive].contains(&on.comparison))?;
            self.ensured.push(on.condition);
            self.merit.bounds += 1;
            Some(KeyBound { value: on.values[0].clone(), inclusive: on.comparison == inclusive })
        };
        let (low, high) = (bound(Greater, GreaterOrEqual), bound(Less, LessOrEqual));
        if self.merit.bounds > 0 {
            let (start, end) = if descending { (high, low) } else { (low, high) };
            self.scan.next_column = KeyRange::Between { start, end };
        }
        false
    }

    /// Whether to scan backward, if either direction gives the order.
    fn direction_for(&self, table: &Table, index: &Index, need: &Need) -> Option<bool> {
        let (wanted, skips_nulls) =
            (Some(&need.order).filter(|it| !it.is_empty())?, need.skips_nulls);
        let (fixed, varying) = index.columns.split_at(self.scan.equal.len());
        let mut varying = varying.iter();
        let mut backward = None;
        for &Ordering { ref value, ty, order } in wanted {
            let &Expr::Column(column) = value else { return None };
            let definition = &table.columns[column];
            if !ty.shares_keys_with(definition.ty) {
                return None;
            }
            if !skips_nulls && fixed.iter().any(|key| key.column == column) {
                continue;
            }
            let key = varying.next().filter(|key| key.column == column)?;
            let reversed = key.order.descending != order.descending;
            let nulls_agree = (key.order.nulls_first != order.nulls_first) == reversed;
            if *backward.get_or_insert(reversed) != reversed
                || !(nulls_agree || skips_nulls || definition.not_null)
            {
                return None;
            }
        }
        Some(backward.unwrap_or(false))
    }
}
