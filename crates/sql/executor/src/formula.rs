//! An expression that is evaluated by itself, with no query started and no value copied.

use crate::Host;
use crate::execution::{Inputs, Scope};
use unlatch_functions::Call;
use unlatch_planner::{Expr, Plan};
use unlatch_types::{Bump, Datum, Result, SqlError};

pub struct Formula(Expr);

impl Formula {
    /// That of a plan with so many parameters, if all it does is compute one value from them.
    pub fn of(plan: &Plan, parameters: usize) -> Option<Self> {
        plan.only_value(parameters).map(Self)
    }

    #[inline]
    pub fn evaluate<'a>(
        &'a self,
        parameters: &'a [Datum<'a>],
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Datum<'a>> {
        value(&self.0, parameters, arena, host)
    }
}

#[inline(always)]
fn value<'a>(
    expr: &'a Expr,
    outer: &'a [Datum<'a>],
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Datum<'a>> {
    match expr {
        Expr::Constant(value) => Ok(value.as_datum()),
        Expr::Outer(position) => Ok(outer[*position]),
        _ => compute(expr, outer, arena, host),
    }
}

/// Calls are made directly. What is rarer is a batch of one row.
fn compute<'a>(
    expr: &'a Expr,
    outer: &'a [Datum<'a>],
    arena: &'a Bump,
    host: &mut dyn Host,
) -> Result<Datum<'a>> {
    SqlError::check_stack()?;
    let Expr::Call(call) = expr else {
        let scope = Scope { inputs: &Inputs::default(), outer, arena };
        return Ok(scope.value(expr, host)?.copy_to(arena));
    };
    let mut few = [Datum::Null; 3];
    let arguments = match few.get_mut(..call.arguments.len()) {
        Some(few) => few,
        None => arena.alloc_slice_fill_copy(call.arguments.len(), Datum::Null),
    };
    for (argument, expr) in arguments.iter_mut().zip(&call.arguments) {
        *argument = value(expr, outer, arena, host)?;
    }
    let (argument_types, result_type) = (&call.argument_types, call.result_type);
    call.body.call(&mut Call { context: host, arena, argument_types, result_type }, arguments)
}
