//! Turns the chosen path into nodes, each of which yields only the columns that are still needed.

use super::Joiner;
use super::graph::{ConditionId, Origin};
use super::merge::sorted_by;
use super::path::{Path, Step};
use crate::access::Need;
use crate::expression::position_or_push;
use crate::query::{compute, distinct, filter};
use crate::{Expr, HashJoin, HashSide, JoinKind, Keep, LoopJoin, Node, RowExprs};
use std::rc::Rc;
use unlatch_types::{Result, SqlError};

impl Joiner<'_, '_> {
    /// A node whose first columns are the `needed` ones, of which none is listed twice.
    pub(super) fn build(&mut self, path: &Path, needed: &[usize]) -> Result<Node> {
        SqlError::check_stack()?;
        Ok(match &path.step {
            &Step::Scan { relation, ref conditions, is_first } => {
                self.read(relation, conditions, &self.need_of(relation, is_first), needed)?.0
            }
            &Step::Sorted { relation, ref conditions, column } => {
                match self.read(relation, conditions, &sorted_by(column), needed)? {
                    (node, true) => node,
                    _ => return Err(SqlError::internal("a side of a merge join has no order")),
                }
            }
            Step::Merge { kind, sides, on } => {
                let join = self.hash_join(*kind, sides, on.split_at(1), false, needed)?;
                Node::HashJoin(Box::new(HashJoin { rows: path.rows, is_sorted: true, ..join }))
            }
            &Step::Computed(relation) => {
                let relation = &mut self.graph.relations[relation];
                let Origin::Computed { node, lateral } = &mut relation.origin else {
                    return Err(SqlError::internal("a stored table is not scanned"));
                };
                self.graph.passed.append(lateral);
                let node = std::mem::replace(node, Node::Values(Vec::new()));
                let first = relation.columns.start;
                compute(node, needed.iter().map(|column| Expr::Column(column - first)).collect())
            }
            Step::Lookup { relation, conditions, view } => {
                self.lookup((view, path.rows), *relation, conditions, needed)
            }
            Step::Filter(input, conditions) => {
                let mut columns = needed.to_vec();
                let exprs = conditions.iter().map(|&id| self.graph.conditions[id].expr.clone());
                let exprs: Vec<_> = exprs.collect();
                let exprs =
                    exprs.into_iter().map(|it| self.localize(it, input, &mut columns)).collect();
                filter(self.build(input, &columns)?, exprs)
            }
            Step::Distinct(input, keys) => {
                let (mut columns, mut types) = (needed.to_vec(), Vec::new());
                keys.iter().for_each(|key| _ = position_or_push(&mut columns, key.0));
                for column in &columns {
                    types.extend(keys.iter().find(|key| key.0 == *column).map(|key| key.1));
                }
                distinct(self.build(input, &columns)?, types)
            }
            Step::Hash { kind, sides, on, builds_left } => {
                let join = self.hash_join(*kind, sides, (on, &[]), *builds_left, needed)?;
                Node::HashJoin(Box::new(HashJoin { rows: path.rows, ..join }))
            }
            Step::Loop { kind, outer, inner } => {
                let join = self.loop_join(*kind, outer, inner, needed)?;
                Node::LoopJoin(Box::new(LoopJoin { rows: path.rows, ..join }))
            }
        })
    }

    fn read(
        &mut self,
        relation: usize,
        conditions: &[ConditionId],
        need: &Need,
        needed: &[usize],
    ) -> Result<(Node, bool)> {
        let first = self.graph.relations[relation].columns.start;
        let conditions = self.table_conditions(relation, conditions, true);
        let values = needed.iter().map(|column| Expr::Column(column - first)).collect();
        self.planner.read_table(self.table(relation)?.clone(), conditions, need, values)
    }

    /// Makes an expression read the `columns` of a path, to which it adds. Any others come from
    /// loop joins further out.
    pub(super) fn localize(
        &mut self,
        mut expr: Expr,
        input: &Path,
        columns: &mut Vec<usize>,
    ) -> Expr {
        expr.replace_columns(|column| match self.yields(input, column) {
            true => Expr::Column(position_or_push(columns, column)),
            false => Expr::Outer(self.graph.slot(column, &mut self.planner.captures)),
        });
        expr
    }

    fn yields(&self, path: &Path, column: usize) -> bool {
        path.relations.contains(self.graph.relation_of(column))
    }

    fn own_columns(&self, path: &Path, needed: &[usize]) -> Vec<usize> {
        needed.iter().copied().filter(|&column| self.yields(path, column)).collect()
    }

    /// Its keys come from the conditions `on`, and not from the `others`.
    fn hash_join(
        &mut self,
        kind: JoinKind,
        [left, right]: &[Rc<Path>; 2],
        (on, others): (&[ConditionId], &[ConditionId]),
        builds_left: bool,
        needed: &[usize],
    ) -> Result<HashJoin> {
        let mut keeps = match kind {
            JoinKind::Inner => [Keep::None, Keep::None],
            JoinKind::Left | JoinKind::Anti => [Keep::Unmatched, Keep::None],
            JoinKind::Semi => [Keep::Matched, Keep::None],
            JoinKind::Full => [Keep::Unmatched, Keep::Unmatched],
        };
        let mut paths = [&**left, &**right];
        if builds_left {
            paths.reverse();
            keeps.reverse();
        }
        let mut columns = paths.map(|path| self.own_columns(path, needed));
        let (mut keys, mut key_types, mut rest) =
            ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for &id in on {
            let expr = self.graph.conditions[id].expr.clone();
            let side = self.key_side(id, &paths[0].relations, &paths[1].relations);
            let Some((side, (operands, ty))) = side.zip(expr.as_equality()) else {
                rest.push(expr);
                continue;
            };
            for (at, operand) in [operands[side], operands[1 - side]].into_iter().enumerate() {
                keys[at].push(self.localize(operand.clone(), paths[at], &mut columns[at]));
            }
            key_types.push(ty);
        }
        rest.extend(others.iter().map(|&id| self.graph.conditions[id].expr.clone()));
        for expr in &mut rest {
            expr.replace_columns(|column| {
                let Some(at) = (0..2).find(|&at| self.yields(paths[at], column)) else {
                    return Expr::Outer(self.graph.slot(column, &mut self.planner.captures));
                };
                position_or_push(&mut columns[at], column);
                Expr::Column(column)
            });
        }
        let (row, mut conditions) = (columns.concat(), RowExprs::new(rest));
        conditions.columns = positions(&conditions.columns, &row);
        let mut side = |at: usize| {
            let (input, keys) =
                (self.build(paths[at], &columns[at])?, std::mem::take(&mut keys[at]));
            Result::<_>::Ok(HashSide { input, width: columns[at].len(), keys, keep: keeps[at] })
        };
        let (probe, build, columns) = (side(0)?, side(1)?, positions(needed, &row));
        Ok(HashJoin {
            kind,
            probe,
            build,
            key_types,
            is_sorted: false,
            conditions,
            columns,
            rows: 0.0,
        })
    }

    fn loop_join(
        &mut self,
        kind: JoinKind,
        outer: &Path,
        inner: &Path,
        needed: &[usize],
    ) -> Result<LoopJoin> {
        let (mut outer_columns, inner_columns) =
            (self.own_columns(outer, needed), self.own_columns(inner, needed));
        let before = self.graph.passed.len();
        let inner = self.build(inner, &inner_columns)?;
        let mut slots = Vec::new();
        for column in self.graph.passed.split_off(before) {
            let slot = self.graph.slot(column, &mut self.planner.captures);
            if self.yields(outer, column) {
                self.graph.passed.pop();
                position_or_push(&mut slots, (slot, position_or_push(&mut outer_columns, column)));
            }
        }
        let (outer, outer_width) = (self.build(outer, &outer_columns)?, outer_columns.len());
        let columns = positions(needed, &[outer_columns, inner_columns].concat());
        Ok(LoopJoin { kind, outer, outer_width, inner, slots, columns, rows: 0.0 })
    }
}

fn positions(columns: &[usize], row: &[usize]) -> Vec<usize> {
    columns.iter().filter_map(|column| row.iter().position(|other| other == column)).collect()
}
