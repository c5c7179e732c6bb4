//! `to_char`, `to_date` and `to_timestamp`: dates and times by a template such as `YYYY-MM-DD`.

mod assemble;
mod pattern;
mod read;
mod write;

use crate::Call;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::Result;
use unlatch_types::datetime::{self as dt, Problem};
use write::Subject;

pub(crate) const TOPIC: Topic = &[declare! {
    #[function("to_char")]
    Stable fn[call](local: Timestamp, template: Text) -> Nullable<Text> {
        to_char(call, Subject::of_timestamp(local, None), template)
    }

    #[function("to_char")]
    Stable fn[call](instant: TimestampTz, template: Text) -> Nullable<Text> {
        to_char(call, Subject::of_timestamp(instant, Some(call.context.time_zone())), template)
    }

    #[function("to_char")]
    Stable fn[call](interval: Interval, template: Text) -> Nullable<Text> {
        to_char(call, Subject::of_interval(interval), template)
    }

    #[function("timeofday")]
    Volatile fn[call]() -> Nullable<Text> {
        let now = Subject::of_timestamp(dt::Timestamp::now(), Some(call.context.time_zone()));
        to_char(call, now, b"Dy Mon DD HH24:MI:SS.US YYYY TZ")
    }

    #[function("to_date")]
    Stable fn[call](text: Text, template: Text) -> Date {
        let text = as_str(text);
        let (date, _) = read::read(text, as_str(template), call.context)?.assemble(text)?;
        dt::Date::from_days(date.to_days()).map_err(|_| Problem::OutOfRange("date").report(text, ""))
    }

    #[function("to_timestamp")]
    Stable fn[call](text: Text, template: Text) -> TimestampTz {
        let text = as_str(text);
        let found = read::read(text, as_str(template), call.context)?;
        let (date, time) = found.assemble(text)?;
        let local = dt::Timestamp::from_parts(date, time.0);
        let instant = match found.zone() {
            Some(zone) => local.shifted(-zone.offset_of_local(local)),
            None => local.to_utc(call.context.time_zone()),
        };
        Ok(instant.checked()?.rounded(found.precision.unwrap_or(dt::MAX_PRECISION)))
    }
}];

fn to_char<'a>(
    call: &Call<'_, 'a>,
    subject: Option<Subject<'_>>,
    template: &[u8],
) -> Result<Option<&'a [u8]>> {
    let Some(subject) = subject.filter(|_| !template.is_empty()) else { return Ok(None) };
    Ok(Some(call.arena.alloc_slice_copy(&subject.write(as_str(template))?)))
}
