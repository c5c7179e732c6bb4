//! Comparing a date or a `timestamp` with a value of a wider type.
//!
//! Widening is like the cast, except that it never fails: what the wider type cannot hold becomes
//! a value beyond its range, which is only ever compared.

use crate::value::Any;
use crate::{Call, Function, Volatility, operators_named};
use unlatch_types::datetime::{Date, Timestamp};
use unlatch_types::{Datum, Type};

const WIDEN: Function = Function {
    name: "widen",
    ..scalar!(Immutable fn[call](value: Any) -> Any {
        Ok(widen(call, value, call.argument_types[0], call.result_type).into())
    })
};
static IMMUTABLE_WIDEN: Function = WIDEN;
static STABLE_WIDEN: Function = Function { volatility: Volatility::Stable, ..WIDEN };

/// The wider of the two types is the result's.
pub(crate) fn widen(call: &Call<'_, '_>, value: Datum<'_>, from: Type, other: Type) -> Timestamp {
    let value = match from {
        Type::Date => Date(value.as_int() as i32).midnight(),
        _ => Timestamp(value.as_int()),
    };
    let gains_zone = other == Type::TimestampTz && from != other;
    if gains_zone { value.to_utc(call.context.time_zone()) } else { value }
}

/// A comparison of two types, as one of the wider type alone. An index or a hash join can answer
/// that.
pub struct Widening {
    /// Which operand goes through `widen`.
    pub operand: usize,
    pub widen: &'static Function,
    pub comparison: &'static Function,
}

impl Function {
    pub fn widening(&self) -> Option<Widening> {
        let operand = match (self.comparison?, self.arguments) {
            (
                _,
                [Type::Date, Type::Timestamp] | [Type::Date | Type::Timestamp, Type::TimestampTz],
            ) => 0,
            (
                _,
                [Type::Timestamp, Type::Date] | [Type::TimestampTz, Type::Date | Type::Timestamp],
            ) => 1,
            _ => return None,
        };
        let wider = self.arguments[1 - operand];
        let comparison = operators_named(self.name).iter().find(|it| it.arguments == [wider; 2])?;
        let widen = if wider == Type::Timestamp { &IMMUTABLE_WIDEN } else { &STABLE_WIDEN };
        Some(Widening { operand, widen, comparison })
    }
}
