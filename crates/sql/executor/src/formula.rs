//! An expression that is evaluated by itself, with no query started and no value copied.

use crate::Host;
use crate::execution::{Inputs, Scope};
use unlatch_functions::{Call, Scalar};
use unlatch_planner::{Expr, Plan};
use unlatch_types::{Bump, Datum, Result, SqlError, Type};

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

    /// Whether it only calls functions of one or two integers or booleans, and gives such a one.
    pub fn is_of_words(&self, result: Type) -> bool {
        is_of_words(&self.0, result, 0)
    }

    /// For one that [is of words](Self::is_of_words), whose values then stay in registers.
    #[inline(always)]
    pub fn evaluate_word(
        &self,
        parameter: &impl Fn(usize) -> Word,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<Word> {
        word(&self.0, parameter, arena, host)
    }
}

/// An integer or a boolean, or `None` for NULL.
pub type Word = Option<i64>;

/// Shallow enough to need no check of the stack.
const MAX_WORD_DEPTH: usize = 16;

#[inline(always)]
pub fn to_word(value: &Datum<'_>) -> Word {
    match *value {
        Datum::Int(value) => Some(value),
        Datum::Bool(value) => Some(value.into()),
        _ => None,
    }
}

#[inline(always)]
pub fn from_word(word: Word, ty: Type) -> Datum<'static> {
    match (word, ty) {
        (None, _) => Datum::Null,
        (Some(value), Type::Bool) => Datum::Bool(value != 0),
        (Some(value), _) => Datum::Int(value),
    }
}

fn is_of_words(expr: &Expr, ty: Type, depth: usize) -> bool {
    matches!(ty, Type::Bool | Type::Int2 | Type::Int4 | Type::Int8)
        && match expr {
            Expr::Constant(_) | Expr::Outer(_) => true,
            Expr::Call(call) => {
                let mut arguments = call.arguments.iter().zip(&call.argument_types);
                depth < MAX_WORD_DEPTH
                    && (1..=2).contains(&call.arguments.len())
                    && call.arguments.len() == call.argument_types.len()
                    && arguments.all(|(expr, &ty)| is_of_words(expr, ty, depth + 1))
            }
            _ => false,
        }
}

#[inline(always)]
fn word(
    expr: &Expr,
    parameter: &impl Fn(usize) -> Word,
    arena: &Bump,
    host: &mut dyn Host,
) -> Result<Word> {
    match expr {
        Expr::Constant(value) => Ok(to_word(&value.as_datum())),
        Expr::Outer(position) => Ok(parameter(*position)),
        Expr::Call(call) => call_on_words(call, parameter, arena, host),
        _ => unreachable!("it is of words"),
    }
}

fn call_on_words(
    call: &unlatch_planner::Call,
    parameter: &impl Fn(usize) -> Word,
    arena: &Bump,
    host: &mut dyn Host,
) -> Result<Word> {
    let first = word(&call.arguments[0], parameter, arena, host)?;
    let second = match call.arguments.get(1) {
        Some(second) => word(second, parameter, arena, host)?,
        None => None,
    };
    match first.zip(second).and_then(|(left, right)| in_place(call, left, right)) {
        None => call_body(call, [first, second], arena, host),
        known => Ok(known),
    }
}

/// What the commonest operators give, unless they fail.
#[inline(always)]
fn in_place(call: &unlatch_planner::Call, left: i64, right: i64) -> Option<i64> {
    let value = match (call.body, call.function.name.as_bytes()) {
        (Scalar::Routine(_), _) => return None,
        (_, b"+") => left.checked_add(right)?,
        (_, b"-") => left.checked_sub(right)?,
        (_, b"*") => left.checked_mul(right)?,
        (_, b"/") => left.checked_div(right)?,
        (_, b"%") => left.checked_rem(right)?,
        (_, b"=") => (left == right).into(),
        (_, b"<>") => (left != right).into(),
        (_, b"<") => (left < right).into(),
        (_, b"<=") => (left <= right).into(),
        (_, b">") => (left > right).into(),
        (_, b">=") => (left >= right).into(),
        _ => return None,
    };
    match call.result_type {
        Type::Int2 => i16::try_from(value).ok().map(i64::from),
        Type::Int4 => i32::try_from(value).ok().map(i64::from),
        _ => Some(value),
    }
}

#[inline(never)]
fn call_body(
    call: &unlatch_planner::Call,
    words: [Word; 2],
    arena: &Bump,
    host: &mut dyn Host,
) -> Result<Word> {
    let (argument_types, result_type) = (&call.argument_types[..], call.result_type);
    let mut arguments = [Datum::Null; 2];
    for ((argument, word), &ty) in arguments.iter_mut().zip(words).zip(argument_types) {
        *argument = from_word(word, ty);
    }
    let context = &mut Call { context: host, arena, argument_types, result_type };
    call.body.call(context, &arguments[..argument_types.len()]).map(|value| to_word(&value))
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
