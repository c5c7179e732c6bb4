//! `generate_series`.

use crate::declare::{Declaration, Topic, function};
use crate::{Function, Generator};
use unlatch_types::{Bump, Datum, Numeric, Result, SqlError, Type};

macro_rules! series {
    ($($ty:ident: $start:expr;)*) => {
        &[$(
            series!(@one $start, $ty, $ty, $ty),
            series!(@one $start, $ty, $ty, $ty, $ty),
        )*]
    };
    (@one $start:expr, $result:ident, $($argument:ident),+) => {
        Declaration::Function(
            &[function("generate_series")],
            Function::set_returning(&[$(Type::$argument),+], Type::$result, |_, values| $start(values)),
        )
    };
}

pub(super) const TOPIC: Topic = &[series! {
    Int4: Integers::start;
    Int8: Integers::start;
    Numeric: Decimals::start;
}];

pub(super) fn zero_step() -> SqlError {
    SqlError::invalid_parameter("step size cannot equal zero")
}

pub(super) struct Integers {
    next: i64,
    step: i64,
    remaining: u128,
}

impl Integers {
    pub(super) fn start(arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
        let (next, last) = (arguments[0].as_int(), arguments[1].as_int());
        let step = arguments.get(2).map_or(1, |step| step.as_int());
        let span = i128::from(last) - i128::from(next) + i128::from(step);
        let remaining = span.checked_div(step.into()).ok_or_else(zero_step)?.max(0) as u128;
        Ok(Box::new(Self { next, step, remaining }))
    }
}

impl Generator for Integers {
    fn fill<'a>(&mut self, _: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        let count = self.remaining.min(out.len() as u128) as usize;
        for place in &mut out[..count] {
            *place = Datum::Int(self.next);
            self.next = self.next.wrapping_add(self.step);
        }
        self.remaining -= count as u128;
        Ok(count)
    }
}

struct Decimals {
    next: Numeric,
    last: Numeric,
    step: Numeric,
}

impl Decimals {
    fn start(arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
        let next = finite(arguments[0], "start value")?;
        let last = finite(arguments[1], "stop value")?;
        let step = arguments.get(2).map_or(Ok(1.into()), |&step| finite(step, "step size"))?;
        if step.is_zero() { Err(zero_step()) } else { Ok(Box::new(Self { next, last, step })) }
    }
}

fn finite(argument: Datum<'_>, role: &str) -> Result<Numeric> {
    let problem = match Numeric::from_datum(argument) {
        value @ Numeric::Finite(_) => return Ok(value),
        Numeric::NaN => "NaN",
        _ => "infinity",
    };
    Err(SqlError::invalid_parameter(format!("{role} cannot be {problem}")))
}

impl Generator for Decimals {
    fn fill<'a>(&mut self, arena: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        for (count, place) in out.iter_mut().enumerate() {
            if self.next.cmp(&self.last) == self.step.cmp(&Numeric::ZERO) {
                return Ok(count);
            }
            *place = self.next.to_datum(arena);
            self.next = self.next.plus(&self.step)?;
        }
        Ok(out.len())
    }
}
