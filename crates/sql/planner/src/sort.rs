//! ORDER BY. As in PostgreSQL, a volatile value that is no key is computed after the sort, so
//! that its effects come in order, and a LIMIT spares them.

use crate::{Expr, Node, Sort, SortKey};
use unlatch_types::Type;

/// Sorts a node whose columns have these types, and yields the first `width` of them.
pub(crate) fn sorted(
    mut input: Node,
    keys: Vec<SortKey>,
    mut types: Vec<Type>,
    width: usize,
) -> Node {
    let mut after: Vec<Expr> = (0..width).map(Expr::Column).collect();
    if let Node::Project { values, is_volatile: true, .. } = &mut input {
        for (column, late) in after.iter_mut().enumerate() {
            let is_key = keys.iter().any(|key| key.column == column);
            if !is_key && values[column].is_volatile() && can_wait(&values[column]) {
                *late = std::mem::replace(&mut values[column], Expr::NULL);
                carry_arguments(late, values, &mut types);
            }
        }
    }
    let is_volatile = after.iter().any(Expr::is_volatile);
    let width = if is_volatile { types.len() } else { width };
    let sort = Node::Sort(Box::new(Sort { input, keys, width }));
    if is_volatile {
        Node::Project { input: Box::new(sort), values: after, is_volatile }
    } else {
        sort
    }
}

/// Whether all that a volatile value reads of the row are arguments of calls, whose types are known.
fn can_wait(value: &Expr) -> bool {
    match value {
        Expr::Call(call) => call.arguments.iter().all(|it| !it.is_volatile() || can_wait(it)),
        other => !other.reads_input(),
    }
}

/// Makes those arguments further columns of the sorted row.
fn carry_arguments(value: &mut Expr, row: &mut Vec<Expr>, types: &mut Vec<Type>) {
    let Expr::Call(call) = value else { return };
    for (argument, &ty) in call.arguments.iter_mut().zip(&call.argument_types) {
        if argument.is_volatile() {
            carry_arguments(argument, row, types);
        } else if argument.reads_input() {
            row.push(std::mem::replace(argument, Expr::Column(types.len())));
            types.push(ty);
        }
    }
}
