//! Plans FROM and WHERE.
//!
//! `gather` makes a graph of relations and conditions, and `rewrite` simplifies it. `search` finds
//! its cheapest `path`, by the figures of `estimate`, and `build` turns that into nodes.

mod build;
mod estimate;
mod gather;
mod graph;
mod lookup;
mod merge;
mod path;
mod push_down;
mod rewrite;
mod search;
mod set;

pub(crate) use gather::{Input, as_join, guarded_table};
pub(crate) use graph::Graph;

use crate::access::{Need, Ordering};
use crate::query::compute;
use crate::{Expr, Node, Planner, SortKey, Statistics};
use gather::Place;
use graph::Group;
use set::Set;
use std::sync::Arc;
use unlatch_binder as bound;
use unlatch_types::Result;

struct Joiner<'p, 'h> {
    planner: &'p mut Planner<'h>,
    graph: Graph,
    /// In the graph's columns.
    need: Need,
    /// What the query computes from each row.
    values: Vec<Expr>,
    /// For each relation.
    statistics: Vec<Option<Arc<Statistics>>>,
}

impl Planner<'_> {
    /// A node that yields `values` for each row of the input, and whether these come in the order
    /// of the keys. `wanted` estimates how many rows will be read, if not all.
    pub(crate) fn rows(
        &mut self,
        input: Input<'_>,
        values: &[&bound::Expr],
        keys: &[SortKey],
        wanted: Option<f64>,
    ) -> Result<(Node, bool)> {
        let mut group = Group::default();
        self.graphs.push(Graph::default());
        let values = self.gather(input, values, Place::TOP, &mut group);
        let (mut graph, values) = (self.graphs.pop().unwrap_or_default(), values?);
        graph.lift_conditions(&mut group)?;
        graph.rewrite(&mut group, &Set::default())?;

        let order = keys.iter().map(|&SortKey { column, ty, order }| Ordering {
            value: values[column].clone(),
            ty,
            order,
        });
        let need = Need { order: order.collect(), wanted, skips_nulls: false };
        let mut joiner = Joiner { planner: self, graph, need, values, statistics: Vec::new() };
        joiner.load_statistics()?;
        joiner.planner.has_guessed = false;
        let path = joiner.search(&group, &[], 0)?;
        joiner.planner.depends_on_values |=
            joiner.planner.has_guessed && joiner.statistics.len() > 1;
        let mut columns = Vec::new();
        let values = std::mem::take(&mut joiner.values)
            .into_iter()
            .map(|value| joiner.localize(value, &path, &mut columns));
        let values: Vec<Expr> = values.collect();
        let node = joiner.build(&path, &columns)?;
        Ok((compute(node, values), path.is_ordered || keys.is_empty()))
    }
}
