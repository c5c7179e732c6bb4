//! Window calls: one node for each window, above a sort unless the rows are in order already.

use crate::stages::Row;
use crate::{Frame, FrameBound, Node, Planner, Sort, SortKey, Window, WindowBody, WindowCall};
use std::cmp::Reverse;
use unlatch_binder::{self as bound, ExprKind};
use unlatch_functions::{Body, WindowFunction};
use unlatch_types::{Result, SortOrder, SqlError};

/// The calls that share a window.
struct Shared<'e> {
    window: &'e bound::Window,
    /// The partition's, and then the order's.
    keys: Vec<SortKey>,
    calls: Vec<(&'e bound::Expr, &'e bound::WindowCall)>,
}

impl Planner<'_> {
    /// Adds the calls' results to the row, which has all their inputs.
    pub(crate) fn windows(
        &mut self,
        mut node: Node,
        row: &mut Row,
        calls: Vec<&bound::Expr>,
    ) -> Result<Node> {
        let mut sorted_by = Vec::new();
        for Shared { window, mut keys, calls } in by_window(row, calls)? {
            if !sorted_by.starts_with(&keys) {
                sorted_by.clone_from(&keys);
                node = Node::Sort(Box::new(Sort {
                    input: node,
                    keys: keys.clone(),
                    width: row.len(),
                }));
            }
            let planned = calls.iter().map(|(_, call)| window_call(row, call));
            let planned = planned.collect::<Result<Vec<_>>>()?;
            node = Node::Window(Box::new(Window {
                input: node,
                width: row.len(),
                order: keys.split_off(window.partition.len()),
                partition: keys,
                frame: self.frame(&window.frame)?,
                has_frame: planned.iter().any(has_frame),
                calls: planned,
            }));
            row.extend(
                calls
                    .into_iter()
                    .map(|(value, call)| bound::Expr { ty: call.function.result, ..value.clone() }),
            );
        }
        Ok(node)
    }

    fn frame(&mut self, frame: &Frame<bound::Expr>) -> Result<Frame<crate::Expr>> {
        let [start, end] = frame.bounds.each_ref().map(|bound| {
            Result::<_>::Ok(match *bound {
                FrameBound::Unbounded => FrameBound::Unbounded,
                FrameBound::CurrentRow => FrameBound::CurrentRow,
                FrameBound::Offset { ref distance, is_back, in_range } => {
                    FrameBound::Offset { distance: self.lower(distance)?, is_back, in_range }
                }
            })
        });
        Ok(Frame { unit: frame.unit, bounds: [start?, end?], exclusion: frame.exclusion })
    }
}

/// A window comes right after any whose keys start with its own, and so needs no sort. The one
/// whose keys are written first comes last, which leaves the rows in its order.
fn by_window<'e>(row: &Row, calls: Vec<&'e bound::Expr>) -> Result<Vec<Shared<'e>>> {
    let mut all: Vec<Shared<'e>> = Vec::new();
    for value in calls {
        let ExprKind::Window(call) = &value.kind else { continue };
        let window = &call.window;
        if let Some(shared) = all.iter_mut().find(|shared| shared.window == window) {
            shared.calls.push((value, call));
            continue;
        }
        let partition = window.partition.iter().map(|key| (key, SortOrder::ASCENDING));
        let keys = partition.chain(window.order.iter().map(|(key, order)| (key, *order)));
        let keys =
            keys.map(|(key, order)| Ok(SortKey { column: column(row, key)?, ty: key.ty, order }));
        all.push(Shared { window, keys: keys.collect::<Result<_>>()?, calls: vec![(value, call)] });
    }
    let rank = |key: &SortKey| (key.column, key.order.descending, key.order.nulls_first);
    all.sort_by_cached_key(|shared| Reverse(shared.keys.iter().map(rank).collect::<Vec<_>>()));
    Ok(all)
}

fn column(row: &Row, value: &bound::Expr) -> Result<usize> {
    let position = row.iter().position(|known| known == value);
    position.ok_or_else(|| SqlError::internal("a window's input is missing"))
}

fn window_call(row: &Row, call: &bound::WindowCall) -> Result<WindowCall> {
    let extreme = |is_greatest| WindowBody::Extreme { ty: call.function.arguments[0], is_greatest };
    let body = match (call.function.body, call.function.built_in_name()) {
        (Body::Window(function), _) => WindowBody::Function(function),
        (_, "min" | "bool_and" | "every") => extreme(false),
        (_, "max" | "bool_or") => extreme(true),
        (Body::Aggregate(function), _) => WindowBody::Aggregate(function),
        _ => return Err(SqlError::internal("a scalar function is called over a window")),
    };
    Ok(WindowCall {
        body,
        arguments: call.arguments.iter().map(|it| column(row, it)).collect::<Result<_>>()?,
        filter: call.filter.as_ref().map(|filter| column(row, filter)).transpose()?,
    })
}

fn has_frame(call: &WindowCall) -> bool {
    use WindowFunction::{LastValue, NthValue};
    !matches!(call.body, WindowBody::Function(function) if !matches!(function, NthValue | LastValue))
}
