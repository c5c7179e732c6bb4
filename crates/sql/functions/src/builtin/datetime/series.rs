//! `generate_series` over timestamps.

use super::{no_zone, zone_named};
use crate::builtin::series::zero_step;
use crate::declare::{Declaration, Topic, function};
use crate::function::StartFn;
use crate::{Function, Generator, Volatility};
use std::cmp::Ordering;
use unlatch_types::datetime::{Interval, TimeZone, Timestamp};
use unlatch_types::{Bump, Datum, Result, SqlError, Type};

const fn series(volatility: Volatility, arguments: &'static [Type], start: StartFn) -> Declaration {
    let declared =
        Function { volatility, ..Function::set_returning(arguments, arguments[0], start) };
    Declaration::Function(const { &[function("generate_series")] }, declared)
}

pub(crate) const TOPIC: Topic = &[&[
    series(
        Volatility::Immutable,
        &[Type::Timestamp, Type::Timestamp, Type::Interval],
        |_, arguments| start(arguments, no_zone().clone()),
    ),
    series(
        Volatility::Stable,
        &[Type::TimestampTz, Type::TimestampTz, Type::Interval],
        |call, arguments| start(arguments, call.context.time_zone().clone()),
    ),
    series(
        Volatility::Immutable,
        &[Type::TimestampTz, Type::TimestampTz, Type::Interval, Type::Text],
        |call, arguments| start(arguments, zone_named(call, arguments[3].as_bytes())?),
    ),
]];

struct Moments {
    next: Timestamp,
    last: Timestamp,
    step: Interval,
    zone: TimeZone,
}

fn start(arguments: &[Datum<'_>], zone: TimeZone) -> Result<Box<dyn Generator>> {
    let (next, last) = (Timestamp(arguments[0].as_int()), Timestamp(arguments[1].as_int()));
    let step = Interval::from_datum(arguments[2]);
    if !step.is_finite() {
        return Err(SqlError::invalid_parameter("step size cannot be infinite"));
    }
    if step.sign() == Ordering::Equal {
        return Err(zero_step());
    }
    Ok(Box::new(Moments { next, last, step, zone }))
}

impl Generator for Moments {
    fn fill<'a>(&mut self, _: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        let direction = self.step.sign();
        for (count, place) in out.iter_mut().enumerate() {
            if self.next.cmp(&self.last) == direction {
                return Ok(count);
            }
            *place = self.next.into();
            self.next = self.next.plus(self.step, &self.zone)?;
        }
        Ok(out.len())
    }
}
