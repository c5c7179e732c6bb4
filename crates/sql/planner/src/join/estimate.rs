//! Estimates for a graph's relations and conditions.

use super::Joiner;
use super::graph::{ConditionId, Origin};
use super::path::{Path, Step};
use super::set::Set;
use crate::access::Need;
use crate::selectivity::Estimator;
use crate::statistics::{Facts, Statistics};
use crate::{Expr, StoredTable};
use std::sync::Arc;
use unlatch_types::{Result, SqlError};

impl Joiner<'_, '_> {
    pub(super) fn table(&self, relation: usize) -> Result<&StoredTable> {
        match &self.graph.relations[relation].origin {
            Origin::Table(table) => Ok(table),
            Origin::Computed { .. } => Err(SqlError::internal("a computed relation is scanned")),
        }
    }

    pub(super) fn scan_path(
        &mut self,
        relation: usize,
        conditions: Vec<ConditionId>,
        is_first: bool,
    ) -> Result<Path> {
        let (exprs, need) =
            (self.table_conditions(relation, &conditions, false), self.need_of(relation, is_first));
        let table = self.table(relation)?.clone();
        let estimate = self.planner.estimate_scan(&table, &exprs, &need)?;
        Ok(Path {
            step: Step::Scan { relation, conditions, is_first },
            relations: Set::of(relation),
            rows: estimate.rows,
            cost: estimate.cost,
            startup: estimate.startup,
            is_ordered: estimate.has_order,
        })
    }

    /// The conditions in the table's own columns. Those of other relations get real slots only
    /// if the scan `is_chosen`.
    pub(super) fn table_conditions(
        &mut self,
        relation: usize,
        conditions: &[ConditionId],
        is_chosen: bool,
    ) -> Vec<Expr> {
        let own = self.graph.relations[relation].columns.clone();
        let guards = self.graph.relations[relation].guards.clone();
        let rewrite = |&id: &ConditionId| {
            let mut expr = self.graph.conditions[id].expr.clone();
            expr.replace_columns(|column| match (own.contains(&column), is_chosen) {
                (true, _) => Expr::Column(column - own.start),
                (false, true) => Expr::Outer(self.graph.slot(column, &mut self.planner.captures)),
                (false, false) => Expr::Outer(column),
            });
            expr
        };
        guards.iter().chain(conditions).map(rewrite).collect()
    }

    /// What the query needs of a table, if its scan comes first.
    pub(super) fn need_of(&self, relation: usize, is_first: bool) -> Need {
        let own = &self.graph.relations[relation].columns;
        let mut columns = self.need.order.iter().flat_map(|key| key.value.columns());
        if !is_first || !columns.all(|column| own.contains(&column)) {
            return Need::ROWS;
        }
        let mut need = self.need.clone();
        for key in &mut need.order {
            key.value.replace_columns(|column| Expr::Column(column - own.start));
        }
        need
    }

    /// Looks up the statistics of every table, unless there is nothing to join.
    pub(super) fn load_statistics(&mut self) -> Result<()> {
        for relation in self.graph.relations.iter().filter(|_| self.graph.relations.len() > 1) {
            self.statistics.push(match &relation.origin {
                Origin::Table(table) => Some(self.planner.statistics(table)?),
                Origin::Computed { .. } => None,
            });
        }
        Ok(())
    }

    fn facts(&self, column: usize) -> Arc<Facts> {
        let position = self.graph.relation_of(column);
        let relation = &self.graph.relations[position];
        let statistics: Option<&Statistics> =
            self.statistics.get(position).and_then(Option::as_deref);
        match (statistics, &relation.origin) {
            (Some(statistics), _) => statistics.column(column - relation.columns.start),
            _ if let Some(view) = self.system_view(position) => {
                view.facts(column - relation.columns.start).into()
            }
            (None, Origin::Computed { node, .. }) => Facts::assumed(node.estimated_rows()).into(),
            (None, Origin::Table(_)) => Facts::assumed(1.0).into(),
        }
    }

    pub(super) fn distinct_values(&self, column: usize) -> f64 {
        self.facts(column).distinct
    }

    /// The share of rows that meet all the conditions.
    pub(super) fn selectivity(&mut self, conditions: &[ConditionId]) -> f64 {
        conditions.iter().map(|&id| self.condition_selectivity(id)).product()
    }

    /// Likewise for pairs of rows. The columns of a join's key are seldom independent.
    pub(super) fn join_selectivity(&mut self, conditions: &[ConditionId]) -> f64 {
        let mut each: Vec<f64> =
            conditions.iter().map(|&id| self.condition_selectivity(id)).collect();
        each.sort_by(|one, other| other.total_cmp(one));
        each.into_iter().fold(1.0, |weaker: f64, stronger| weaker.sqrt() * stronger)
    }

    fn condition_selectivity(&mut self, id: ConditionId) -> f64 {
        self.graph.conditions[id].selectivity.unwrap_or_else(|| {
            let mut estimator =
                Estimator { facts: &|column| self.facts(column), has_guessed: false };
            let share = estimator.all([&self.graph.conditions[id].expr]);
            self.graph.conditions[id].selectivity = Some(share);
            share
        })
    }
}
