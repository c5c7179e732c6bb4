//! An expression that is evaluated by itself, with no query started and no value copied.

use crate::execution::{Inputs, Scope};
use crate::{Batch, Host};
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
        OneRow { parameters, columns: &[], arena }.value(&self.0, host)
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

/// What an expression is evaluated over, with none of a batch's bookkeeping.
#[derive(Clone, Copy)]
struct OneRow<'a> {
    parameters: &'a [Datum<'a>],
    /// The inputs of the innermost `Let` or `Apply`.
    columns: &'a [Datum<'a>],
    arena: &'a Bump,
}

impl<'a> OneRow<'a> {
    #[inline(always)]
    fn value(&self, expr: &'a Expr, host: &mut dyn Host) -> Result<Datum<'a>> {
        match expr {
            Expr::Constant(value) => Ok(value.as_datum()),
            Expr::Outer(position) => Ok(self.parameters[*position]),
            Expr::Call(call) => self.call(call, host),
            _ => self.compound(expr, host),
        }
    }

    fn call(&self, call: &'a unlatch_planner::Call, host: &mut dyn Host) -> Result<Datum<'a>> {
        SqlError::check_stack()?;
        let (one, two);
        let arguments: &[Datum<'a>] = match &call.arguments[..] {
            [only] => {
                one = [self.value(only, host)?];
                &one
            }
            [left, right] => {
                two = [self.value(left, host)?, self.value(right, host)?];
                &two
            }
            all => self.values(all, host)?,
        };
        let (argument_types, result_type) = (&call.argument_types, call.result_type);
        let site = &mut Call { context: host, arena: self.arena, argument_types, result_type };
        call.body.call(site, arguments)
    }

    fn values(&self, exprs: &'a [Expr], host: &mut dyn Host) -> Result<&'a [Datum<'a>]> {
        let values = self.arena.alloc_slice_fill_copy(exprs.len(), Datum::Null);
        for (value, expr) in values.iter_mut().zip(exprs) {
            *value = self.value(expr, host)?;
        }
        Ok(values)
    }

    /// An operand that cannot matter is not evaluated.
    fn compound(&self, expr: &'a Expr, host: &mut dyn Host) -> Result<Datum<'a>> {
        SqlError::check_stack()?;
        match expr {
            Expr::Column(column) => Ok(self.columns[*column]),
            Expr::And(operands) => self.junction(operands, false, host),
            Expr::Or(operands) => self.junction(operands, true, host),
            Expr::Not(operand) => Ok(match self.value(operand, host)? {
                Datum::Bool(value) => Datum::Bool(!value),
                null => null,
            }),
            Expr::IsNull(operand) => Ok(Datum::Bool(self.value(operand, host)?.is_null())),
            Expr::Case(branches) => {
                for (when, then) in branches {
                    if self.value(when, host)?.is_true() {
                        return self.value(then, host);
                    }
                }
                Ok(Datum::Null)
            }
            Expr::Coalesce(operands) => {
                let mut values = operands.iter().map(|operand| self.value(operand, host));
                values.find(|value| !matches!(value, Ok(Datum::Null))).unwrap_or(Ok(Datum::Null))
            }
            Expr::Let(it) => {
                Self { columns: self.values(&it.inputs, host)?, ..*self }.value(&it.body, host)
            }
            Expr::Apply(it) if it.per_element.is_none() => {
                let columns = self.values(std::slice::from_ref(&it.value), host)?;
                Self { columns, ..*self }.value(&it.body, host)
            }
            _ => self.as_batch(expr, host),
        }
    }

    /// AND or OR, whose result is `decisive` as soon as an operand is.
    fn junction(
        &self,
        operands: &'a [Expr],
        decisive: bool,
        host: &mut dyn Host,
    ) -> Result<Datum<'a>> {
        let mut result = Datum::Bool(!decisive);
        for operand in operands {
            match self.value(operand, host)? {
                Datum::Null => result = Datum::Null,
                value if value.is_true() == decisive => return Ok(value),
                _ => {}
            }
        }
        Ok(result)
    }

    #[inline(never)]
    fn as_batch(&self, expr: &'a Expr, host: &mut dyn Host) -> Result<Datum<'a>> {
        let Self { parameters, columns, arena } = *self;
        let scope = Scope { inputs: &Inputs::default(), outer: parameters, arena };
        let columns = arena.alloc_slice_fill_iter(columns.iter().map(std::slice::from_ref));
        let row = scope.project(std::slice::from_ref(expr), Batch { columns, rows: 1 }, host)?;
        Ok(row.value(0, 0).copy_to(arena))
    }
}
