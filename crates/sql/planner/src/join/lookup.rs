//! System relations in a graph, which take conditions as a table's indexes do.

use super::Joiner;
use super::graph::{ConditionId, Origin};
use super::path::{Path, Step};
use super::set::Set;
use crate::{Expr, Node, SystemView};

impl Joiner<'_, '_> {
    pub(super) fn system_view(&self, relation: usize) -> Option<&SystemView> {
        match &self.graph.relations[relation].origin {
            Origin::Computed { node: Node::SystemView(view), .. } => Some(view),
            _ => None,
        }
    }

    pub(super) fn lookup_path(
        &mut self,
        view: &SystemView,
        relation: usize,
        conditions: Vec<ConditionId>,
    ) -> Path {
        let relations = Set::of(relation);
        let is_looped = !self.graph.read_by(&conditions).is_within(&relations);
        let exprs = self.table_conditions(relation, &conditions, false);
        let (rows, cost) = view.estimate(&exprs, self.selectivity(&conditions), is_looped);
        let step = Step::Lookup { relation, conditions, view: Box::new(view.clone()) };
        // All rows are made before the first is yielded.
        Path { step, relations, rows, cost, startup: cost, is_ordered: false }
    }

    pub(super) fn lookup(
        &mut self,
        (view, rows): (&SystemView, f64),
        relation: usize,
        conditions: &[ConditionId],
        needed: &[usize],
    ) -> Node {
        let first = self.graph.relations[relation].columns.start;
        let needed = needed.iter().map(|column| Expr::Column(column - first)).collect();
        view.node(self.table_conditions(relation, conditions, true), needed, rows)
    }
}
