//! `to_char`, `to_date` and `to_timestamp`: dates and times by a template such as `YYYY-MM-DD`.

mod assemble;
mod pattern;
mod read;
mod write;

use crate::Call;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::datetime::{self as dt, Problem};
use unlatch_types::{Environment, Result, Type};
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

/// Reads text that fits a template exactly. Returns the type that the template's fields make up,
/// the local time, and the zone's offset east in seconds.
pub fn read_datetime(
    text: &str,
    template: &str,
    environment: &dyn Environment,
) -> Result<(Type, dt::Timestamp, i32)> {
    use pattern::Field::*;
    let (mut has_date, mut has_time, mut has_zone) = (false, false, false);
    for piece in pattern::Pieces::new(template) {
        let pattern::Piece::Pattern(pattern) = piece else { continue };
        match pattern.field {
            Hour12
            | Hour24
            | Minute
            | Second
            | Millisecond
            | Microsecond
            | Fraction(_)
            | SecondOfDay
            | Meridiem { .. } => has_time = true,
            ZoneAbbreviation | Offset | OffsetHours | OffsetMinutes => has_zone = true,
            Exact => {}
            _ => has_date = true,
        }
    }
    let found = read::read_exactly(text, template, environment)?;
    let ty = match (has_date, has_time, has_zone) {
        (true, true, true) => Type::TimestampTz,
        (true, true, false) => Type::Timestamp,
        (true, false, false) => Type::Date,
        (false, true, true) => Type::TimeTz,
        (false, true, false) => Type::Time,
        (_, false, true) => return Err(read::malformed("datetime format is zoned but not timed")),
        _ => return Err(read::malformed("datetime format is not dated and not timed")),
    };
    let (date, time) = found.assemble(text)?;
    let local = dt::Timestamp::from_parts(date, time.0);
    Ok((ty, local, found.zone().map_or(0, |zone| zone.offset_of_local(local))))
}

fn to_char<'a>(
    call: &Call<'_, 'a>,
    subject: Option<Subject<'_>>,
    template: &[u8],
) -> Result<Option<&'a [u8]>> {
    let Some(subject) = subject.filter(|_| !template.is_empty()) else { return Ok(None) };
    Ok(Some(call.arena.alloc_slice_copy(&subject.write(as_str(template))?)))
}
