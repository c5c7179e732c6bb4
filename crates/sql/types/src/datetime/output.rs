//! Dates, times and timestamps as text.

use super::{
    CalendarDate, Clock, Date, DateFormat, DateOrder, DateStyle, MAX_PRECISION, MONTH_NAMES, Time,
    TimeTz, TimeZone, Timestamp, WEEKDAY_NAMES,
};
use crate::codec::write_integer;

/// With zeros before it, up to `width` digits.
#[inline(always)]
pub fn write_padded(value: i64, width: u32, out: &mut Vec<u8>) {
    match (width, value) {
        (2, 0..100) => out.extend_from_slice(&digits::<2>(value)),
        (4, 0..10_000) => out.extend_from_slice(&digits::<4>(value)),
        (6, 0..1_000_000) => out.extend_from_slice(&digits::<6>(value)),
        _ => write_any_width(value, width, out),
    }
}

fn write_any_width(value: i64, width: u32, out: &mut Vec<u8>) {
    let digits = value.checked_ilog10().unwrap_or(0) + 1;
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits) as usize));
    write_integer(value, out);
}

#[inline(always)]
fn digits<const N: usize>(value: i64) -> [u8; N] {
    std::array::from_fn(|at| b'0' + (value as u32 / 10u32.pow((N - 1 - at) as u32) % 10) as u8)
}

#[inline(always)]
fn write_two_digits(separator: u8, value: i64, out: &mut Vec<u8>) {
    let [tens, ones] = digits(value);
    out.extend_from_slice(&[separator, tens, ones]);
}

pub(super) fn write_infinity(is_negative: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if is_negative { b"-infinity" } else { b"infinity" });
}

/// The point and the digits of a second's fraction, as far as they are not zero.
pub(super) fn write_fraction(micros: i64, out: &mut Vec<u8>) {
    if micros != 0 {
        out.push(b'.');
        write_padded(micros.abs(), MAX_PRECISION as u32, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// `H:MM:SS.F`, without a sign.
#[inline(always)]
pub(super) fn write_clock(micros: i64, hour_width: u32, out: &mut Vec<u8>) {
    let clock = Clock::from_micros(micros);
    write_padded(clock.hour.abs(), hour_width, out);
    write_two_digits(b':', clock.minute.abs(), out);
    write_two_digits(b':', clock.second.abs(), out);
    write_fraction(clock.micros, out);
}

/// `+HH`, with minutes and seconds only as far as they are needed or asked for.
#[inline]
pub(super) fn write_offset(offset: i32, always_minutes: bool, out: &mut Vec<u8>) {
    let seconds = i64::from(offset.abs());
    out.push(if offset < 0 { b'-' } else { b'+' });
    write_padded(seconds / 3600, 2, out);
    if always_minutes || seconds % 3600 != 0 {
        write_two_digits(b':', seconds / 60 % 60, out);
    }
    if seconds % 60 != 0 {
        write_two_digits(b':', seconds % 60, out);
    }
}

#[inline(always)]
fn write_numeric_date(date: CalendarDate, style: DateStyle, out: &mut Vec<u8>) {
    let (separator, is_day_first) = match style.format {
        DateFormat::Iso => {
            write_padded(date.year_of_era(), 4, out);
            write_two_digits(b'-', date.month, out);
            return write_two_digits(b'-', date.day, out);
        }
        DateFormat::Sql => (b'/', style.order == DateOrder::DayFirst),
        DateFormat::Postgres => (b'-', style.order == DateOrder::DayFirst),
        DateFormat::German => (b'.', true),
    };
    let (first, second) =
        if is_day_first { (date.day, date.month) } else { (date.month, date.day) };
    write_padded(first, 2, out);
    write_two_digits(separator, second, out);
    out.push(separator);
    write_padded(date.year_of_era(), 4, out);
}

/// `Wed Dec 17 07:37:16 1997`.
fn write_traditional(date: CalendarDate, time: Time, order: DateOrder, out: &mut Vec<u8>) {
    out.extend_from_slice(&WEEKDAY_NAMES[date.weekday() as usize].as_bytes()[..3]);
    if order == DateOrder::DayFirst {
        write_two_digits(b' ', date.day, out);
    }
    out.push(b' ');
    out.extend_from_slice(&MONTH_NAMES[date.month as usize - 1].as_bytes()[..3]);
    if order != DateOrder::DayFirst {
        write_two_digits(b' ', date.day, out);
    }
    out.push(b' ');
    time.write(out);
    out.push(b' ');
    write_padded(date.year_of_era(), 4, out);
}

fn write_era(date: CalendarDate, out: &mut Vec<u8>) {
    if date.year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

impl Date {
    pub fn write(self, style: DateStyle, out: &mut Vec<u8>) {
        if !self.is_finite() {
            return write_infinity(self.0 < 0, out);
        }
        let date = self.calendar();
        write_numeric_date(date, style, out);
        write_era(date, out);
    }
}

impl Time {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        write_clock(self.0, 2, out);
    }
}

impl TimeTz {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        self.time.write(out);
        write_offset(self.offset, false, out);
    }
}

impl Timestamp {
    /// Given a zone, as its clocks show it and with its offset or abbreviation.
    pub(crate) fn write(self, zone: Option<&TimeZone>, style: DateStyle, out: &mut Vec<u8>) {
        if style.format == DateFormat::Iso || !self.is_finite() {
            return self.write_iso(zone, false, out);
        }
        let local = zone.map_or(self, |zone| self.to_local(zone));
        let date = local.calendar();
        if style.format == DateFormat::Postgres {
            write_traditional(date, local.time(), style.order, out);
        } else {
            write_numeric_date(date, style, out);
            out.push(b' ');
            local.time().write(out);
        }
        if let Some(zone) = zone {
            out.push(b' ');
            zone.write_abbreviation_at(self, out);
        }
        write_era(date, out);
    }

    /// ISO 8601. If `is_strict`, as JSON has it: with a `T`, and the offset's minutes.
    pub fn write_iso(self, zone: Option<&TimeZone>, is_strict: bool, out: &mut Vec<u8>) {
        if !self.is_finite() {
            return write_infinity(self.0 < 0, out);
        }
        let offset = zone.map(|zone| zone.offset_at(self));
        let local = self.shifted(offset.unwrap_or(0));
        let date = local.calendar();
        write_numeric_date(date, DateStyle::default(), out);
        out.push(if is_strict { b'T' } else { b' ' });
        local.time().write(out);
        if let Some(offset) = offset {
            write_offset(offset, is_strict, out);
        }
        write_era(date, out);
    }
}
