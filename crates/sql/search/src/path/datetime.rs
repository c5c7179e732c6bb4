//! Dates and times in a path, which JSON has only as strings.

use std::cmp::Ordering;
use unlatch_functions::{Call, read_datetime};
use unlatch_types::datetime::{MAX_PRECISION, TimeTz};
use unlatch_types::json::Jsonb;
use unlatch_types::jsonpath::Method;
use unlatch_types::{Datum, DefaultEnvironment, Result, SqlError, SqlState, Timestamp, Type};

/// What is tried without a template.
const ISO_TEMPLATES: [&str; 13] = [
    "YYYY-MM-DD",
    "HH24:MI:SS.USTZ",
    "HH24:MI:SSTZ",
    "HH24:MI:SS.US",
    "HH24:MI:SS",
    "YYYY-MM-DD HH24:MI:SS.USTZ",
    "YYYY-MM-DD HH24:MI:SSTZ",
    "YYYY-MM-DD\"T\"HH24:MI:SS.USTZ",
    "YYYY-MM-DD\"T\"HH24:MI:SSTZ",
    "YYYY-MM-DD HH24:MI:SS.US",
    "YYYY-MM-DD HH24:MI:SS",
    "YYYY-MM-DD\"T\"HH24:MI:SS.US",
    "YYYY-MM-DD\"T\"HH24:MI:SS",
];

#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub ty: Type,
    pub value: Datum<'static>,
    /// Seconds east, with which a `timestamptz` is shown.
    offset: i32,
}

fn has_zone(ty: Type) -> bool {
    matches!(ty, Type::TimeTz | Type::TimestampTz)
}

fn has_date(ty: Type) -> bool {
    !matches!(ty, Type::Time | Type::TimeTz)
}

fn check_zone_use(from: Type, to: Type, uses_zone: bool) -> Result<()> {
    if has_zone(from) != has_zone(to) && !uses_zone {
        let message = format!(
            "cannot convert value from {} to {} without time zone usage",
            from.name(),
            to.name()
        );
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
            .with_hint("Use *_tz() function for time zone support."));
    }
    Ok(())
}

impl Moment {
    /// The argument is `datetime`'s template, or another method's precision.
    pub fn read(
        text: &str,
        method: Method,
        argument: Option<Jsonb<'_>>,
        uses_zone: bool,
        call: &mut Call<'_, '_>,
    ) -> Result<Self> {
        let problem = |message| {
            SqlError::new(SqlState::INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION, message)
        };
        let unknown =
            || problem(format!("{} format is not recognized: \"{text}\"", method.spelling()));
        let read = |template: &str| Self::new(read_datetime(text, template, call.context)?);
        if let (Method::Datetime, Some(template)) = (method, argument) {
            return read(Datum::Bytes(template.payload()).as_str());
        }
        let found = ISO_TEMPLATES
            .into_iter()
            .find_map(|template| read(template).ok())
            .ok_or_else(unknown)?;
        let ty = match method {
            Method::Date => Type::Date,
            Method::Time => Type::Time,
            Method::TimeTz => Type::TimeTz,
            Method::Timestamp => Type::Timestamp,
            Method::TimestampTz => Type::TimestampTz,
            _ => found.ty,
        };
        let is_convertible = match ty {
            Type::Time => found.ty != Type::Date,
            Type::TimeTz => !matches!(found.ty, Type::Date | Type::Timestamp),
            _ => has_date(found.ty),
        };
        let mut moment = if is_convertible {
            found.converted(ty, uses_zone, call)?
        } else {
            return Err(unknown());
        };
        if let Some(precision) = argument {
            let precision = precision.as_numeric().to_integer::<i32>(Type::Int4)?;
            let precision = precision
                .ok_or_else(|| problem("time precision is out of range for type integer".into()))?;
            let typmod = ty.typmod(&[precision.min(MAX_PRECISION)])?;
            moment.value =
                Datum::Int(ty.apply_typmod(moment.value, typmod, true, call.arena)?.as_int());
        }
        Ok(moment)
    }

    fn new((ty, local, offset): (Type, Timestamp, i32)) -> Result<Self> {
        let value = match ty {
            Type::Date => local.checked()?.date().into(),
            Type::Time => local.time().into(),
            Type::TimeTz => TimeTz { time: local.time(), offset }.into(),
            _ => local.shifted(-offset).checked()?.into(),
        };
        Ok(Self { ty, value, offset })
    }

    fn converted(self, ty: Type, uses_zone: bool, call: &mut Call<'_, '_>) -> Result<Self> {
        if ty == self.ty {
            return Ok(self);
        }
        check_zone_use(self.ty, ty, uses_zone)?;
        let value = call.cast(self.value, self.ty, ty)?.as_int();
        let offset = if ty == Type::TimestampTz {
            call.context.time_zone().offset_at(Timestamp(value))
        } else {
            0
        };
        Ok(Self { ty, value: Datum::Int(value), offset })
    }

    /// `None` if one has a date and the other has none.
    pub fn compare(
        self,
        other: Self,
        uses_zone: bool,
        call: &mut Call<'_, '_>,
    ) -> Result<Option<Ordering>> {
        if has_date(self.ty) != has_date(other.ty) {
            return Ok(None);
        }
        let wider = if has_zone(self.ty) || other.ty == Type::Date { self.ty } else { other.ty };
        let (left, right) =
            (self.converted(wider, uses_zone, call)?, other.converted(wider, uses_zone, call)?);
        Ok(Some(wider.compare(left.value, right.value)))
    }

    /// In ISO 8601's extended form.
    pub fn to_text(self) -> String {
        let (ty, local, offset) = match self.ty {
            Type::TimestampTz => (
                Type::Timestamp,
                Timestamp(self.value.as_int()).shifted(self.offset).into(),
                self.offset,
            ),
            Type::TimeTz => (
                Type::Time,
                TimeTz::from_datum(self.value).time.into(),
                TimeTz::from_datum(self.value).offset,
            ),
            other => (other, self.value, 0),
        };
        let written = ty.to_text(local, &DefaultEnvironment);
        let (time, era) = written.split_at(written.find(" BC").unwrap_or(written.len()));
        let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
        let zone =
            has_zone(self.ty).then(|| format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60));
        format!("{}{}{era}", time.replace(' ', "T"), zone.unwrap_or_default())
    }
}
