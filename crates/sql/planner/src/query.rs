//! A query's steps as a stack of nodes.

use crate::access::{Need, Ordering};
use crate::{Aggregate, AggregateCall, Expr, Limit, Node, Planner, RowExprs, Sort, SortKey};
use crate::{Scan, StoredTable};
use unlatch_binder::{Grouping, Select, Source};
use unlatch_catalog::Rows;
use unlatch_functions::Body;
use unlatch_types::{OwnedDatum, Result, RowLayout, SortOrder, SqlError};

impl Planner<'_> {
    pub(crate) fn nested(&mut self, query: &Select) -> Result<Node> {
        self.level += 1;
        let node = self.select(query);
        self.level -= 1;
        node
    }

    pub(crate) fn select(&mut self, query: &Select) -> Result<Node> {
        SqlError::check_stack()?;
        let mut values = self.lower_all(&query.output.values)?;
        let keys = sort_keys(query);
        let conditions = self.conditions(query.filter.as_ref())?;
        let mut is_ordered = keys.is_empty();
        let mut node = match (&query.grouping, stored_table(query)?) {
            (Some(grouping), _) => project(self.aggregate(query, grouping, conditions)?, values),
            (None, None) => project(self.computed(query, conditions)?, values),
            (None, Some(table)) => {
                let need = order_need(&keys, &values, query.limit.is_some());
                let (scan, has_order) = self.scan(table, conditions, &need);
                if has_order {
                    is_ordered = true;
                    values.truncate(query.output.columns.len());
                }
                read(scan, values)
            }
        };
        if !is_ordered {
            let layout = RowLayout::new(query.output.columns.iter().map(|column| column.ty));
            node = Node::Sort(Box::new(Sort { input: node, keys, layout }));
        }
        let offset = self.lower_all(&query.offset)?.pop();
        let count = self.lower_all(&query.limit)?.pop();
        if offset.is_some() || count.is_some() {
            node = Node::Limit(Box::new(Limit { input: node, offset, count }));
        }
        Ok(node)
    }

    /// The rows of a source that is not a stored table.
    fn computed(&mut self, query: &Select, conditions: Vec<Expr>) -> Result<Node> {
        let source = match &query.from {
            None => Node::Values(vec![Vec::new()]),
            Some(Source::Table(view)) => Node::SystemView(view.oid),
            Some(Source::Subquery(query)) => self.nested(query)?,
            Some(Source::Values(rows)) => {
                Node::Values(rows.iter().map(|row| self.lower_all(row)).collect::<Result<_>>()?)
            }
            Some(Source::Function { function, arguments }) => {
                let Body::SetReturning(function) = function.body else {
                    return Err(SqlError::unsupported("a scalar function in FROM"));
                };
                Node::Function { function, arguments: self.lower_all(arguments)? }
            }
        };
        Ok(filter(source, conditions))
    }

    fn aggregate(
        &mut self,
        query: &Select,
        grouping: &Grouping,
        conditions: Vec<Expr>,
    ) -> Result<Node> {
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
        let values = self.lower_all(inputs)?;
        let input = match stored_table(query)? {
            Some(table) => match self.extremes(&table, grouping, &conditions, &values) {
                Some(extremes) => extremes,
                None => read(self.scan(table, conditions, &Need::Rows).0, values),
            },
            None => project(self.computed(query, conditions)?, values),
        };
        let key_types = grouping.keys.iter().map(|key| key.ty).collect();
        let node = Node::Aggregate(Box::new(Aggregate { input, input_layout, key_types, calls }));
        Ok(filter(node, self.conditions(grouping.having.as_ref())?))
    }

    /// If every aggregate is the `min` or `max` of an indexed column, the rows that hold those
    /// values. The aggregates of these few rows are the aggregates of all.
    fn extremes(
        &mut self,
        table: &StoredTable,
        grouping: &Grouping,
        conditions: &[Expr],
        values: &[Expr],
    ) -> Option<Node> {
        let is_plain = grouping.keys.is_empty() && !grouping.aggregates.is_empty();
        if !is_plain || conditions.iter().any(Expr::is_volatile) {
            return None;
        }
        let mut firsts = Vec::new();
        for (position, call) in grouping.aggregates.iter().enumerate() {
            let order = match call.function.name {
                "min" => SortOrder::ASCENDING,
                "max" => SortOrder::DESCENDING,
                _ => return None,
            };
            let &Expr::Column(column) = values.get(position)? else { return None };
            let need = Need::FirstValue(Ordering { column, ty: call.arguments[0].ty, order });
            let (scan, true) = self.scan(table.clone(), conditions.to_vec(), &need) else {
                return None;
            };
            let (input, count) = (read(scan, values.to_vec()), Expr::Constant(OwnedDatum::Int(1)));
            firsts.push(Node::Limit(Box::new(Limit { input, offset: None, count: Some(count) })));
        }
        Some(Node::Append(firsts))
    }
}

fn stored_table(query: &Select) -> Result<Option<StoredTable>> {
    match &query.from {
        Some(Source::Table(table)) if matches!(table.rows, Rows::Stored { .. }) => {
            StoredTable::new(table.clone()).map(Some)
        }
        _ => Ok(None),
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

/// Asks for the query's order if it is one of plain columns, which an index might have.
fn order_need(keys: &[SortKey], values: &[Expr], is_limited: bool) -> Need {
    let columns = keys.iter().map(|&SortKey { column, ty, order }| match values[column] {
        Expr::Column(column) => Some(Ordering { column, ty, order }),
        _ => None,
    });
    match columns.collect::<Option<Vec<_>>>() {
        Some(columns) if !columns.is_empty() => Need::Order { columns, is_limited },
        _ => Need::Rows,
    }
}

/// Computes `values` from the scan's rows, decoding only the columns that they use.
fn read(mut scan: Scan, values: Vec<Expr>) -> Node {
    let RowExprs { columns, values } = RowExprs::new(values);
    let used = columns.iter().chain(&scan.filter.columns).copied();
    scan.prefix_bytes = scan.table.layout.prefix_bytes(used);
    let is_in_place = |(at, value): (usize, &Expr)| matches!(value, Expr::Column(c) if *c == at);
    let node = Node::Scan { scan: Box::new(scan), columns };
    if values.iter().enumerate().all(is_in_place) { node } else { project(node, values) }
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

fn filter(input: Node, conditions: Vec<Expr>) -> Node {
    if conditions.is_empty() { input } else { Node::Filter { input: Box::new(input), conditions } }
}
