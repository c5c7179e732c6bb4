//! A query's steps as a stack of nodes.

use crate::access::{Need, Ordering};
use crate::join::Input;
use crate::sort::sorted;
use crate::subquery::is_volatile_call;
use crate::{Aggregate, AggregateCall, Expr, Limit, Node, Planner, RowExprs, SortKey};
use crate::{Scan, StoredTable, cost};
use unlatch_binder::{self as bound, ExprKind, Grouping, Select, Source};
use unlatch_catalog::Rows;
use unlatch_functions::Body;
use unlatch_types::{OwnedDatum, Result, RowLayout, SortOrder, SqlError, Type};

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
        let (mut node, is_ordered) = match &query.grouping {
            Some(grouping) => {
                let values = self.lower_all(&query.output.values)?;
                (project(self.aggregate(query, grouping)?, values), keys.is_empty())
            }
            None => {
                let wanted =
                    count.as_ref().map(|_| count.iter().chain(&offset).map(cost::row_count).sum());
                let values: Vec<_> = query.output.values.iter().collect();
                self.rows(Input::of(query), &values, &keys, wanted)?
            }
        };
        if !is_ordered {
            let types = query.output.values.iter().map(|value| value.ty).collect();
            node = sorted(node, keys, types, query.output.columns.len());
        }
        if offset.is_some() || count.is_some() {
            node = Node::Limit(Box::new(Limit { input: node, offset, count }));
        }
        Ok(node)
    }

    fn aggregate(&mut self, query: &Select, grouping: &Grouping) -> Result<Node> {
        let mut inputs: Vec<_> = grouping.keys.iter().collect();
        let mut calls = Vec::new();
        for call in &grouping.aggregates {
            let Body::Aggregate(function) = call.function.body else {
                return Err(SqlError::internal("a scalar function is called as an aggregate"));
            };
            let first = inputs.len();
            inputs.extend(&call.arguments);
            calls.push(AggregateCall { function, arguments: first..inputs.len() });
        }
        let input_layout = RowLayout::new(inputs.iter().map(|input| input.ty));
        let input = match self.extremes(query, grouping, &inputs)? {
            Some(extremes) => extremes,
            None => self.rows(Input::of(query), &inputs, &[], None)?.0,
        };
        let key_types = grouping.keys.iter().map(|key| key.ty).collect();
        let node = Node::Aggregate(Box::new(Aggregate { input, input_layout, key_types, calls }));
        Ok(filter(node, self.conditions(grouping.having.as_ref())?))
    }

    /// If every aggregate is the `min` or `max` of an indexed column, the rows that hold those
    /// values. The aggregates of these few rows are the aggregates of all.
    fn extremes(
        &mut self,
        query: &Select,
        grouping: &Grouping,
        inputs: &[&bound::Expr],
    ) -> Result<Option<Node>> {
        let orders = grouping.aggregates.iter().map(|call| match call.function.name {
            "min" => Some(SortOrder::ASCENDING),
            "max" => Some(SortOrder::DESCENDING),
            _ => None,
        });
        let is_column =
            |input: &&bound::Expr| matches!(input.kind, ExprKind::Column { depth: 0, .. });
        let is_plain =
            grouping.keys.is_empty() && !inputs.is_empty() && inputs.iter().all(is_column);
        let (Some(Source::Table(table)), Some(orders), true) =
            (&query.from, orders.collect::<Option<Vec<_>>>(), is_plain)
        else {
            return Ok(None);
        };
        // Giving up means lowering the filter again, which nested subqueries would multiply.
        let mut is_simple = matches!(table.rows, Rows::Stored { .. });
        query.filter.iter().for_each(|it| {
            it.walk(0, &mut |expr, _| {
                is_simple &= expr.subquery().is_none() && !is_volatile_call(expr);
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
            let (scan, true) = self.scan(table.clone(), conditions.clone(), &need)? else {
                return Ok(None);
            };
            let (input, count) = (read(scan, values.clone()), Expr::Constant(OwnedDatum::Int(1)));
            firsts.push(Node::Limit(Box::new(Limit { input, offset: None, count: Some(count) })));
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
    scan.prefix_bytes = scan.table.layout.prefix_bytes(used);
    compute(Node::Scan { scan: Box::new(scan), columns }, values)
}

/// A node whose first columns are these values of the input's.
pub(crate) fn compute(input: Node, values: Vec<Expr>) -> Node {
    let is_in_place = |(at, value): (usize, &Expr)| matches!(value, Expr::Column(c) if *c == at);
    if values.iter().enumerate().all(is_in_place) { input } else { project(input, values) }
}

/// One row for each value of the input's first columns, which have these types.
pub(crate) fn distinct(input: Node, key_types: Vec<Type>) -> Node {
    let input_layout = RowLayout::new(key_types.iter().copied());
    Node::Aggregate(Box::new(Aggregate { input, input_layout, key_types, calls: Vec::new() }))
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
