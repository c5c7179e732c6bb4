//! `date`, `time`, `timetz`, `timestamp`, `timestamptz` and `interval`.

use super::{Codec, exactly};
use crate::datetime::{DAY, Date, Interval, Time, TimeTz, overflow};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Timestamp, Typmod};

/// What the binary form of a `timetz` may be offset by.
const MAX_OFFSET_SECONDS: u32 = 16 * 3600 - 1;

pub(crate) struct Day;

impl Codec for Day {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Date::parse(text, environment).map(Datum::from)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Date(i32::from_be_bytes(exactly(bytes)?)).plus_days(0).map(Datum::from)
    }

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        Date(value.as_int() as i32).write(environment.date_style(), out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&(value.as_int() as i32).to_be_bytes());
    }
}

fn time_of_day(micros: i64) -> Result<Time> {
    if (0..=DAY).contains(&micros) { Ok(Time(micros)) } else { Err(overflow("time out of range")) }
}

pub(crate) struct LocalTime;

impl Codec for LocalTime {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Time::parse(text, environment).map(Datum::from)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        time_of_day(i64::from_be_bytes(exactly(bytes)?)).map(Datum::from)
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        Time(value.as_int()).write(out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&value.as_int().to_be_bytes());
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        _: bool,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(Time(value.as_int()).rounded(typmod.0).into())
    }
}

/// The binary form counts the offset westwards.
pub(crate) struct ZonedTime;

impl Codec for ZonedTime {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        TimeTz::parse(text, environment).map(Datum::from)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        let [micros @ .., a, b, c, d] = exactly::<12>(bytes)?;
        let (time, west) =
            (time_of_day(i64::from_be_bytes(micros))?, i32::from_be_bytes([a, b, c, d]));
        if west.unsigned_abs() > MAX_OFFSET_SECONDS {
            let message = "time zone displacement out of range";
            return Err(SqlError::new(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, message));
        }
        Ok(TimeTz { time, offset: -west }.into())
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        TimeTz::from_datum(value).write(out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let TimeTz { time, offset } = TimeTz::from_datum(value);
        out.extend_from_slice(&time.0.to_be_bytes());
        out.extend_from_slice(&(-offset).to_be_bytes());
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        _: bool,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        let TimeTz { time, offset } = TimeTz::from_datum(value);
        Ok(TimeTz { time: time.rounded(typmod.0), offset }.into())
    }
}

pub(crate) struct Duration;

impl Codec for Duration {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(Interval::parse(text, Typmod::NONE, environment)?.to_datum(arena))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        exactly::<16>(bytes).map(|_| Datum::Bytes(bytes))
    }

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        Interval::from_datum(value).write(environment.interval_style(), out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        _: bool,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(Interval::from_datum(value).fit(typmod)?.to_datum(arena))
    }
}

/// The two differ only in whether text is in the session's zone.
pub(crate) enum TimestampCodec {
    LocalTimestamp,
    ZonedTimestamp,
}

pub(crate) use TimestampCodec::{LocalTimestamp, ZonedTimestamp};

impl Codec for TimestampCodec {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Timestamp::parse(text, matches!(self, ZonedTimestamp), environment).map(Datum::from)
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Timestamp(i64::from_be_bytes(exactly(bytes)?)).checked().map(Datum::from)
    }

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        let zone = matches!(self, ZonedTimestamp).then(|| environment.time_zone());
        Timestamp(value.as_int()).write(zone, environment.date_style(), out);
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&value.as_int().to_be_bytes());
    }

    fn apply_typmod<'a>(
        &self,
        value: Datum<'a>,
        typmod: Typmod,
        _: bool,
        _: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(Timestamp(value.as_int()).rounded(typmod.0).into())
    }
}
