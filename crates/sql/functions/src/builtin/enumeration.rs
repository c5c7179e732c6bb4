//! The functions of enums, which look at an argument's type rather than at its value.

use crate::Call;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::{ArrayBuilder, Datum, Result, SqlError, SqlState};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("enum_first")]
    Stable fn[call](_value: Nullable<AnyEnum>) -> AnyEnum { usable(call, values(call).next()) }

    #[function("enum_last")]
    Stable fn[call](_value: Nullable<AnyEnum>) -> AnyEnum { usable(call, values(call).next_back()) }

    #[function("enum_range")]
    Stable fn[call](_value: Nullable<AnyEnum>) -> AnyArray { range(call, None, None) }

    #[function("enum_range")]
    Stable fn[call](first: Nullable<AnyEnum>, last: Nullable<AnyEnum>) -> AnyArray {
        range(call, first, last)
    }
}];

fn values(call: &Call<'_, '_>) -> impl DoubleEndedIterator<Item = Datum<'static>> + use<> {
    let labels = call.argument_types[0].labels().map_or(&[][..], |labels| labels.all());
    labels.iter().map(|label| Datum::Bytes(&label.rank))
}

fn usable<'a>(call: &Call<'_, '_>, value: Option<Datum<'a>>) -> Result<Datum<'a>> {
    let ty = call.argument_types[0];
    let value = value.ok_or_else(|| {
        let message = format!("enum {ty} contains no values");
        SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
    })?;
    ty.usable_label(value, call.context)
}

fn range<'a>(
    call: &Call<'_, 'a>,
    first: Option<Datum<'_>>,
    last: Option<Datum<'_>>,
) -> Result<Datum<'a>> {
    let ty = call.argument_types[0];
    let is_within = |&value: &Datum<'_>| {
        first.is_none_or(|first| ty.compare(first, value).is_le())
            && last.is_none_or(|last| ty.compare(value, last).is_le())
    };
    let within = values(call).filter(is_within).map(|value| ty.usable_label(value, call.context));
    ArrayBuilder::collect(ty, within.collect::<Result<Vec<_>>>()?, call.arena)
}
