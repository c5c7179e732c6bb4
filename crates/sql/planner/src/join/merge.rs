//! Merge joins of two tables whose indexes give the order of a key. They pay where that order is
//! the query's too, or where the indexes hold all that is needed.

use super::Joiner;
use super::graph::ConditionId;
use super::path::{Path, Step};
use crate::access::{Need, Ordering};
use crate::{Expr, JoinKind, cost};

use unlatch_types::{Result, SortOrder, Type, key};

/// For fewer rows, no method is slow.
const LEAST_ROWS: f64 = 1000.0;

pub(super) fn sorted_by((column, ty): (usize, Type)) -> Need {
    let order = vec![Ordering { value: Expr::Column(column), ty, order: SortOrder::ASCENDING }];
    // Wanting only the first row makes an index in that order win over any sort.
    Need { order, wanted: Some(1.0), ..Need::ROWS }
}

impl Joiner<'_, '_> {
    /// `is_outermost` says that the query's order bears on it.
    pub(super) fn merge_path(
        &mut self,
        kind: JoinKind,
        [left, right]: [&Path; 2],
        on: &[ConditionId],
        rows: f64,
        is_outermost: bool,
    ) -> Result<Option<Path>> {
        if left.rows.min(right.rows) < LEAST_ROWS {
            return Ok(None);
        }
        for (at, &id) in on.iter().enumerate() {
            let Some(side) = self.key_side(id, &left.relations, &right.relations) else { continue };
            let Some((operands, ty)) = self.graph.conditions[id].expr.as_equality() else {
                continue;
            };
            let (&Expr::Column(one), &Expr::Column(other)) = (operands[side], operands[1 - side])
            else {
                continue;
            };
            let Some(left) = self.sorted_path(left, one, ty)? else { continue };
            let Some(right) = self.sorted_path(right, other, ty)? else { continue };
            let is_key = |column| column == one || column == other && kind == JoinKind::Inner;
            let is_ordered = is_outermost
                && matches!(self.need.order[..], [Ordering { value: Expr::Column(column), ty: wanted, order }]
                    if is_key(column) && order == SortOrder::ASCENDING && wanted.shares_keys_with(ty));
            let pairs = left.rows * right.rows * self.selectivity(&[id]);
            let mut on = on.to_vec();
            on.swap(0, at);
            return Ok(Some(Path {
                relations: left.relations.union(&right.relations),
                rows,
                cost: left.cost
                    + right.cost
                    + (left.rows + right.rows) * cost::MERGE
                    + pairs * cost::JOINED_ROW,
                startup: LEAST_ROWS * cost::FETCH,
                is_ordered,
                step: Step::Merge { kind, sides: [left.into(), right.into()], on },
            }));
        }
        Ok(None)
    }

    /// The rows of a scan in the order of one of the graph's columns, if an index has that.
    fn sorted_path(&mut self, scan: &Path, column: usize, ty: Type) -> Result<Option<Path>> {
        let Step::Scan { relation, ref conditions, .. } = scan.step else { return Ok(None) };
        let (own, table) =
            (self.graph.relations[relation].columns.clone(), self.table(relation)?.clone());
        let (exprs, key) =
            (self.table_conditions(relation, conditions, false), (column - own.start, ty));
        let estimate = self.planner.estimate_scan(&table, &exprs, &sorted_by(key))?;
        if !estimate.has_order || table.definition.reaches_descendants() {
            return Ok(None);
        }
        let mut used = self
            .values
            .iter()
            .chain(self.graph.conditions.iter().map(|it| &it.expr))
            .flat_map(Expr::columns);
        let is_covered =
            key::is_reversible(ty) && used.all(|it| it == column || !own.contains(&it));
        Ok(Some(Path {
            step: Step::Sorted { relation, conditions: conditions.clone(), column: key },
            relations: scan.relations.clone(),
            rows: scan.rows,
            cost: if is_covered {
                estimate.cost * cost::ENTRY / cost::FETCH
            } else {
                estimate.cost
            },
            startup: estimate.startup,
            is_ordered: false,
        }))
    }
}
