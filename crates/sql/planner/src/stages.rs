//! Values that need nodes of their own: window calls, and then set-returning calls.
//!
//! Each node adds columns to the row. A [`Row`] lists the expressions that its columns stand for,
//! and the values are finally rewritten to read those.

use crate::expression::position_or_push;
use crate::query::compute;
use crate::{Expand, Expr, Node, Planner, SetCall};
use unlatch_binder::{self as bound, ExprKind, FunctionRows};
use unlatch_functions::Body;
use unlatch_types::{Result, SqlError};

/// Plans a node that yields some values, of which none needs a node of its own.
pub(crate) type Base<'b, 'h> = &'b mut dyn FnMut(&mut Planner<'h>, &[&bound::Expr]) -> Result<Node>;

pub(crate) type Row = Vec<bound::Expr>;

pub(crate) fn is_staged(value: &bound::Expr) -> bool {
    value.find(|expr| expr.is_window_call() || expr.is_set_call()).is_some()
}

impl<'h> Planner<'h> {
    /// A node that yields `values`.
    pub(crate) fn staged(&mut self, values: &[&bound::Expr], base: Base<'_, 'h>) -> Result<Node> {
        if !values.iter().any(|value| is_staged(value)) {
            return base(self, values);
        }
        let (mut row, mut windows) = (Row::new(), Vec::new());
        values.iter().for_each(|value| gather(value, &mut row, &mut windows));
        let mut node = self.staged(&row.iter().collect::<Vec<_>>(), base)?;
        node = self.windows(node, &mut row, windows)?;
        loop {
            let mut calls = Vec::new();
            values.iter().for_each(|value| _ = innermost_sets(value, &row, &mut calls));
            if calls.is_empty() {
                break;
            }
            let planned = calls
                .iter()
                .map(|call| self.set_call(call, |it, values| it.lower_from(&row, values)));
            let planned = planned.collect::<Result<_>>()?;
            node = Node::Expand(Box::new(Expand { input: node, width: row.len(), calls: planned }));
            row.extend(calls.into_iter().cloned());
        }
        Ok(compute(node, self.lower_from(&row, values.iter().copied())?))
    }

    fn lower_from<'e>(
        &mut self,
        row: &Row,
        values: impl IntoIterator<Item = &'e bound::Expr>,
    ) -> Result<Vec<Expr>> {
        let mut values: Vec<_> = values.into_iter().cloned().collect();
        values.iter_mut().for_each(|value| read_from(row, value));
        self.lower_all(&values)
    }

    fn set_call(
        &mut self,
        call: &bound::Expr,
        lower: impl FnOnce(&mut Self, &[bound::Expr]) -> Result<Vec<Expr>>,
    ) -> Result<SetCall> {
        let (function, arguments) = match &call.kind {
            ExprKind::Call { function, arguments }
                if let Body::SetReturning(body) = function.body =>
            {
                (Some(body), &arguments[..])
            }
            _ => (None, std::slice::from_ref(call)),
        };
        Ok(SetCall { function, arguments: lower(self, arguments)? })
    }

    pub(crate) fn function_rows(&mut self, rows: &FunctionRows) -> Result<Node> {
        SqlError::check_stack()?;
        let calls = rows.calls.iter().map(|call| self.set_call(call, Self::lower_sideways));
        let mut calls = calls.collect::<Result<Vec<_>>>()?;
        let values = self.lower_over(calls.len() + 1, &rows.values)?;
        let is_simple = calls.len() == 1 && values.iter().flat_map(Expr::columns).all(|it| it == 0);
        let node = match calls.pop_if(|_| is_simple) {
            Some(SetCall { function: Some(function), arguments }) => {
                Node::Function { function, arguments }
            }
            Some(SetCall { function: None, arguments }) => Node::Values(vec![arguments]),
            None => Node::Expand(Box::new(Expand {
                input: Node::Values(vec![Vec::new()]),
                width: 0,
                calls,
            })),
        };
        Ok(compute(node, values))
    }

    /// Lowers values that belong to no query, and read a row of this width.
    pub(crate) fn lower_over(&mut self, width: usize, values: &[bound::Expr]) -> Result<Vec<Expr>> {
        let around = std::mem::replace(&mut self.node_level, self.level);
        let lowered =
            self.in_frame((0..width).map(Expr::Column).collect(), |it| it.lower_all(values));
        self.node_level = around;
        lowered
    }
}

/// Lists the window calls within a value, and puts what they and the rest of it need in the row.
fn gather<'e>(value: &'e bound::Expr, row: &mut Row, windows: &mut Vec<&'e bound::Expr>) {
    if let ExprKind::Window(call) = &value.kind {
        let keys = call.window.partition.iter().chain(call.window.order.iter().map(|key| &key.0));
        for input in call.arguments.iter().chain(&call.filter).chain(keys) {
            position_or_push(row, input.clone());
        }
        position_or_push(windows, value);
        return;
    }
    let mut add_column = |expr: &bound::Expr, level| match expr.kind {
        ExprKind::Column { depth, index } if depth == level => {
            let kind = ExprKind::Column { depth: 0, index };
            if row.iter().all(|known| known.kind != kind) {
                row.push(bound::Expr { kind, ..*expr });
            }
        }
        _ => {}
    };
    add_column(value, 0);
    value.subquery().inspect(|query| query.walk(1, &mut add_column));
    value.operands().into_iter().for_each(|operand| gather(operand, row, windows));
}

/// Lists the set-returning calls that the row lacks and that need no other. True if there is any.
fn innermost_sets<'e>(value: &'e bound::Expr, row: &Row, calls: &mut Vec<&'e bound::Expr>) -> bool {
    if value.is_window_call() || value.is_set_call() && position(row, &value.kind).is_some() {
        return false;
    }
    let operands = value.operands().into_iter();
    let waits = operands.fold(false, |waits, operand| innermost_sets(operand, row, calls) | waits);
    if value.is_set_call() && !waits {
        position_or_push(calls, value);
    }
    waits || value.is_set_call()
}

/// A cast may have changed an expression's type and nothing else.
fn position(row: &Row, kind: &ExprKind) -> Option<usize> {
    row.iter().position(|known| known.kind == *kind)
}

fn read_from(row: &Row, value: &mut bound::Expr) {
    if (value.is_window_call() || value.is_set_call())
        && let Some(index) = position(row, &value.kind)
    {
        value.kind = ExprKind::Column { depth: 0, index };
        return;
    }
    let mut renumber = |expr: &mut bound::Expr, level| match &mut expr.kind {
        ExprKind::Column { depth, index } if *depth == level => {
            *index = position(row, &ExprKind::Column { depth: 0, index: *index }).unwrap_or(*index);
        }
        _ => {}
    };
    renumber(value, 0);
    if let Some(query) = value.subquery_mut() {
        query.walk_mut(1, &mut renumber);
    }
    value.operands_mut().into_iter().for_each(|operand| read_from(row, operand));
}
