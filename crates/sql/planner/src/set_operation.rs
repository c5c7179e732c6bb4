//! UNION, INTERSECT and EXCEPT.
//!
//! All of them append their sides. The latter two then count each side's copies of each row, in an
//! aggregate, and yield the row as often as follows from the two counts.

use crate::query::{compute, distinct, filter};
use crate::with::Working;
use crate::{Aggregate, AggregateCall, Call, Expand, Expr, Node, Planner, Recursion, SetCall};
use unlatch_binder::{SetKind, SetOperation, SetRows, SetSide};
use unlatch_functions::{Body, Function, functions_named, operators_named};
use unlatch_types::{OwnedDatum, Result, SqlError, Type};

impl Planner<'_> {
    pub(crate) fn set_operation(&mut self, operation: &SetOperation) -> Result<Node> {
        SqlError::check_stack()?;
        let (types, keeps_duplicates) = (operation.types(), operation.keeps_duplicates);
        let [left, right] = &operation.sides;
        match operation.kind {
            SetKind::Union => {
                let all = self.appended(operation, keeps_duplicates)?;
                Ok(if keeps_duplicates { all } else { distinct(all, types) })
            }
            SetKind::Recursion(recursion) => {
                let (start, slot) = (self.set_side(left)?, self.slots.add());
                self.slots.working.push(Working { recursion, slot, reads: 0 });
                let step = self.set_side(right)?;
                self.slots.working.pop();
                Ok(Node::Recursion(Box::new(Recursion {
                    slot,
                    start,
                    step,
                    types,
                    keeps_duplicates,
                })))
            }
            kind => {
                let width = types.len();
                let counted = counted([self.set_side(left)?, self.set_side(right)?], types)?;
                repeated(counted, width, kind == SetKind::Intersect, keeps_duplicates)
            }
        }
    }

    /// The rows of both sides. If duplicates are removed afterwards, inner unions may keep theirs.
    fn appended(&mut self, union: &SetOperation, needs_duplicates: bool) -> Result<Node> {
        SqlError::check_stack()?;
        let mut inputs = Vec::new();
        for side in &union.sides {
            let node = match &side.rows {
                SetRows::Operation(inner)
                    if inner.kind == SetKind::Union
                        && !needs_duplicates
                        && inner.types() == union.types() =>
                {
                    self.appended(inner, false)?
                }
                _ => self.set_side(side)?,
            };
            match node {
                Node::Append(all) if inputs.is_empty() => inputs = all,
                Node::Append(all) => inputs.extend(all),
                node => inputs.push(node),
            }
        }
        Ok(Node::Append(inputs))
    }

    fn set_side(&mut self, side: &SetSide) -> Result<Node> {
        let node = match &side.rows {
            SetRows::Query(query) => self.nested(query)?,
            SetRows::Operation(operation) => self.set_operation(operation)?,
        };
        Ok(compute(node, self.lower_over(side.values.len(), &side.values)?))
    }
}

/// Each different row, a constant, and how often each side has the row.
fn counted(sides: [Node; 2], mut key_types: Vec<Type>) -> Result<Node> {
    let width = key_types.len();
    let tags = [[integer(0), Expr::NULL], [Expr::NULL, integer(0)]];
    let tagged = sides.into_iter().zip(tags).map(|(side, tags)| {
        // The constant makes a key even for rows without columns.
        compute(side, (0..width).map(Expr::Column).chain([integer(0)]).chain(tags).collect())
    });
    let Body::Aggregate(function) = builtin(functions_named("count"), &[Type::Any])?.body else {
        return Err(SqlError::internal("count is not an aggregate"));
    };
    let count =
        |at: usize| AggregateCall { function, arguments: at..at + 1, filter: None, order: None };
    key_types.push(Type::Int8);
    Ok(Node::Aggregate(Box::new(Aggregate {
        input: Node::Append(tagged.collect()),
        width: key_types.len() + 2,
        key_types,
        calls: vec![count(width + 1), count(width + 2)],
    })))
}

fn repeated(
    input: Node,
    width: usize,
    is_intersection: bool,
    keeps_duplicates: bool,
) -> Result<Node> {
    let [left, right] = [width + 1, width + 2].map(Expr::Column);
    if !keeps_duplicates {
        let wanted = if is_intersection { ">" } else { "=" };
        return Ok(filter(
            input,
            vec![operator(left, ">", integer(0))?, operator(right, wanted, integer(0))?],
        ));
    }
    let copies = match is_intersection {
        true => Expr::Case(vec![
            (operator(left.clone(), "<", right.clone())?, left),
            (Expr::boolean(true), right),
        ]),
        false => operator(left, "-", right)?,
    };
    let Body::SetReturning(series) =
        builtin(functions_named("generate_series"), &[Type::Int8; 2])?.body
    else {
        return Err(SqlError::internal("generate_series returns no set"));
    };
    let calls = vec![SetCall { function: Some(series), arguments: vec![integer(1), copies] }];
    Ok(Node::Expand(Box::new(Expand { input, width: width + 3, calls })))
}

fn integer(value: i64) -> Expr {
    Expr::Constant(OwnedDatum::Int(value))
}

fn operator(left: Expr, symbol: &str, right: Expr) -> Result<Expr> {
    let function = builtin(operators_named(symbol), &[Type::Int8; 2])?;
    let Body::Scalar(body) = function.body else {
        return Err(SqlError::internal("an operator is not scalar"));
    };
    let (arguments, argument_types) = (vec![left, right], function.arguments.to_vec());
    Ok(Expr::Call(Box::new(Call {
        function,
        body,
        arguments,
        argument_types,
        result_type: function.result,
    })))
}

fn builtin(all: &[&'static Function], arguments: &[Type]) -> Result<&'static Function> {
    let found = all.iter().find(|function| function.arguments == arguments);
    found.copied().ok_or_else(|| SqlError::internal("a built-in function is missing"))
}
