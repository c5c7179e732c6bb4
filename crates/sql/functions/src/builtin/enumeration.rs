//! The functions of enums, which look at an argument's type rather than at its value.

use crate::Call;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::{ArrayBuilder, Datum, Result, SqlError, SqlState};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("enum_first")]
    Stable fn[call](_value: Nullable<AnyEnum>) -> AnyEnum { values(call).next().ok_or_else(|| empty(call)) }

    #[function("enum_last")]
    Stable fn[call](_value: Nullable<AnyEnum>) -> AnyEnum { values(call).next_back().ok_or_else(|| empty(call)) }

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

fn empty(call: &Call<'_, '_>) -> SqlError {
    let message = format!("enum {} contains no values", call.argument_types[0]);
    SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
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
    ArrayBuilder::collect(ty, values(call).filter(is_within), call.arena)
}
