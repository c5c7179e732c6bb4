//! A query's steps as a stack of nodes.

use crate::access::{Need, Ordering};
use crate::join::Input;
use crate::sort::sorted;
use crate::stages::is_staged;
use crate::{Aggregate, Expr, Limit, Node, Planner, RowExprs, SortKey};
use crate::{Scan, StoredTable, cost, lock};
use unlatch_binder::{self as bound, Distinct, ExprKind, Grouping, Select, Source};
use unlatch_catalog::Rows;
use unlatch_types::{OwnedDatum, Result, SortOrder, SqlError, Type};

impl Planner<'_> {
    pub(crate) fn nested(&mut self, query: &Select) -> Result<Node> {
        self.level += 1;
        let around = std::mem::replace(&mut self.node_level, self.level);
        let node = self.select(query);
        self.node_level = around;
        self.level -= 1;
        node
    }

    pub(crate) fn select(&mut self, query: &Select) -> Result<Node> {
        SqlError::check_stack()?;
        let keys = sort_keys(query);
        let offset = self.lower_all(&query.offset)?.pop();
        let count = self.lower_all(&query.limit)?.pop();
        let wanted = count.as_ref().map(|_| count.iter().chain(&offset).map(cost::row_count).sum());
        let rechecked = lock::rechecked_columns(query);
        let values: Vec<_> = query.output.values.iter().chain(&rechecked).collect();
        let (mut node, is_ordered) = self.output(query, &values, &keys, wanted)?;
        let is_compared = query.keeps_ties || query.distinct.is_some() || !query.locks.is_empty();
        let width = if is_compared { values.len() } else { query.output.columns.len() };
        let types = values.iter().map(|value| value.ty);
        if query.distinct == Some(Distinct::Rows) {
            node = distinct(node, types.clone().collect());
        }
        if !is_ordered && !keys.is_empty() {
            node = sorted(node, keys.clone(), types.collect(), width);
        }
        if !query.locks.is_empty() {
            node = self.lock(node, query, &rechecked)?;
        }
        if let Some(Distinct::On { keys: leading }) = query.distinct {
            node = Node::Firsts { input: Box::new(node), keys: keys[..leading].to_vec() };
        }
        if offset.is_some() || count.is_some() {
            let ties = if query.keeps_ties { keys } else { Vec::new() };
            node = Node::Limit(Box::new(Limit { input: node, offset, count, ties }));
        }
        Ok(node)
    }

    /// A node that yields these values, and whether these come in the order of the keys.
    fn output(
        &mut self,
        query: &Select,
        values: &[&bound::Expr],
        keys: &[SortKey],
        wanted: Option<f64>,
    ) -> Result<(Node, bool)> {
        let keeps_order = query.grouping.is_none() && query.distinct != Some(Distinct::Rows);
        if keeps_order && !values.iter().any(|value| is_staged(value)) {
            return self.rows(
                Input::of(query),
                values,
                keys,
                wanted.filter(|_| query.distinct.is_none()),
            );
        }
        let node = self.staged(values, &mut |planner, values| match &query.grouping {
            Some(grouping) => {
                let values = planner.lower_all(values.iter().copied())?;
                Ok(project(planner.groups(query, grouping)?, values))
            }
            None => Ok(planner.rows(Input::of(query), values, &[], None)?.0),
        })?;
        Ok((node, false))
    }

    /// If every aggregate is the `min` or `max` of an indexed column, the rows that hold those
    /// values. The aggregates of these few rows are the aggregates of all.
    pub(crate) fn extremes(
        &mut self,
        query: &Select,
        grouping: &Grouping,
        inputs: &[&bound::Expr],
    ) -> Result<Option<Node>> {
        let orders = grouping.aggregates.iter().map(|call| match call.function.built_in_name() {
            _ if call.operands().count() > 1 => None,
            "min" => Some(SortOrder::ASCENDING),
            "max" => Some(SortOrder::DESCENDING),
            _ => None,
        });
        let is_column =
            |input: &&bound::Expr| matches!(input.kind, ExprKind::Column { depth: 0, .. });
        let is_plain = grouping.keys.is_empty()
            && grouping.sets.is_empty()
            && !inputs.is_empty()
            && inputs.iter().all(is_column);
        let (Some(Source::Table(table)), Some(orders), true) =
            (&query.from, orders.collect::<Option<Vec<_>>>(), is_plain)
        else {
            return Ok(None);
        };
        // Giving up means lowering the filter again, which nested subqueries would multiply.
        let mut is_simple = matches!(table.rows, Rows::Stored { .. });
        query.filter.iter().for_each(|it| {
            it.walk(0, &mut |expr, _| {
                is_simple &= expr.subquery().is_none() && !expr.is_volatile_call();
            })
        });
        if !is_simple {
            return Ok(None);
        }
        let (table, conditions) =
            (StoredTable::new(table.clone())?, self.conditions(query.filter.as_ref())?);
        let (values, mut firsts) = (self.lower_all(inputs.iter().copied())?, Vec::new());
        for ((value, input), order) in values.iter().zip(inputs).zip(orders) {
            let order = vec![Ordering { value: value.clone(), ty: input.ty, order }];
            let need = Need { order, wanted: Some(1.0), skips_nulls: true };
            let (input, true) =
                self.read_table(table.clone(), conditions.clone(), &need, values.clone())?
            else {
                return Ok(None);
            };
            let count = Expr::Constant(OwnedDatum::Int(1));
            firsts.push(Node::Limit(Box::new(Limit {
                input,
                offset: None,
                count: Some(count),
                ties: Vec::new(),
            })));
        }
        Ok(Some(Node::Append(firsts)))
    }
}

fn sort_keys(query: &Select) -> Vec<SortKey> {
    let keys = query.order.iter().map(|key| SortKey {
        column: key.value,
        ty: query.output.values[key.value].ty,
        order: key.order,
    });
    keys.collect()
}

/// Computes `values` from the scan's rows, decoding only the columns that they use.
pub(crate) fn read(mut scan: Scan, values: Vec<Expr>) -> Node {
    let RowExprs { columns, values } = RowExprs::new(values);
    let used = columns.iter().chain(&scan.filter.columns).copied();
    if let Some(index) = &mut scan.index {
        index.is_covering = used.clone().all(|column| index.legible.contains(&column));
    }
    let stored = scan.table.layout.column_count();
    scan.reads_versions = used.clone().any(|column| column >= stored);
    scan.prefix_bytes = scan.table.layout.prefix_bytes(used.filter(|&column| column < stored));
    compute(Node::Scan { scan: Box::new(scan), columns }, values)
}

/// A node whose first columns are these values of the input's.
pub(crate) fn compute(input: Node, values: Vec<Expr>) -> Node {
    let is_in_place = |(at, value): (usize, &Expr)| matches!(value, Expr::Column(c) if *c == at);
    if values.iter().enumerate().all(is_in_place) { input } else { project(input, values) }
}

/// One row for each value of the input's first columns, which have these types.
pub(crate) fn distinct(input: Node, key_types: Vec<Type>) -> Node {
    if key_types.is_empty() {
        return Node::Firsts { input: Box::new(input), keys: Vec::new() };
    }
    let width = key_types.len();
    Node::Aggregate(Box::new(Aggregate { input, width, key_types, calls: Vec::new() }))
}

fn project(input: Node, values: Vec<Expr>) -> Node {
    match input {
        Node::Values(rows) if matches!(&rows[..], [row] if row.is_empty()) => {
            Node::Values(vec![values])
        }
        input => {
            let is_volatile = values.iter().any(Expr::is_volatile);
            Node::Project { input: Box::new(input), values, is_volatile }
        }
    }
}

pub(crate) fn filter(input: Node, conditions: Vec<Expr>) -> Node {
    if conditions.is_empty() { input } else { Node::Filter { input: Box::new(input), conditions } }
}
