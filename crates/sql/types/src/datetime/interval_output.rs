//! Intervals as text, in each `IntervalStyle`.

use super::output::{write_clock, write_fraction, write_infinity};
use super::{Clock, Interval, IntervalStyle, MINUTE, SECOND};
use crate::codec::{append, write_integer};

impl Interval {
    pub(crate) fn write(self, style: IntervalStyle, out: &mut Vec<u8>) {
        match style {
            _ if !self.is_finite() => write_infinity(self.months < 0, out),
            IntervalStyle::Postgres => self.write_postgres(out),
            IntervalStyle::PostgresVerbose => self.write_verbose(out),
            IntervalStyle::SqlStandard => self.write_standard(out),
            IntervalStyle::Iso8601 => self.write_iso(out),
        }
    }

    /// Years, months, days, hours and minutes.
    fn whole_fields(self) -> [i64; 5] {
        let (months, clock) = (i64::from(self.months), Clock::from_micros(self.micros));
        [months / 12, months % 12, self.days.into(), clock.hour, clock.minute]
    }

    /// `1 year -2 days +03:00:00`: a plus marks a field that follows a negative one.
    fn write_postgres(self, out: &mut Vec<u8>) {
        let mut previous = 0;
        let mut introduce = |value: i64, out: &mut Vec<u8>| {
            out.extend((previous != 0).then_some(b' '));
            out.extend((previous < 0 && value > 0).then_some(b'+'));
            previous = value;
        };
        for (value, unit) in self.whole_fields().into_iter().zip(&UNITS[..3]) {
            if value != 0 {
                introduce(value, out);
                write_quantity(value, unit, out);
            }
        }
        if self.micros != 0 || self == Self::default() {
            introduce(self.micros, out);
            out.extend((self.micros < 0).then_some(b'-'));
            write_clock(self.micros, 2, out);
        }
    }

    /// `@ 1 year -2 days 3 hours ago`: the first field is never negative.
    fn write_verbose(self, out: &mut Vec<u8>) {
        let (fields, micros) = (self.whole_fields(), self.micros % MINUTE);
        let Some(first) = fields.into_iter().chain([micros]).find(|&value| value != 0) else {
            return out.extend_from_slice(b"@ 0");
        };
        out.push(b'@');
        for (value, unit) in fields.into_iter().zip(UNITS).filter(|&(value, _)| value != 0) {
            out.push(b' ');
            write_quantity(value * first.signum(), unit, out);
        }
        if micros != 0 {
            out.push(b' ');
            write_seconds(micros * first.signum(), out);
            out.extend_from_slice(if micros.abs() == SECOND { b" sec" } else { b" secs" });
        }
        if first < 0 {
            out.extend_from_slice(b" ago");
        }
    }

    /// `1-2` or `3 4:05:06`. What the standard cannot express has all three parts, each signed.
    fn write_standard(self, out: &mut Vec<u8>) {
        let parts = [self.months.into(), self.days.into(), self.micros];
        let [years, months, days, ..] = self.whole_fields().map(i64::abs);
        let is_negative = parts.iter().any(|&part| part < 0);
        let has_both_signs = is_negative && parts.iter().any(|&part| part > 0);
        if has_both_signs || self.months != 0 && (self.days != 0 || self.micros != 0) {
            let [first, second, third] = parts.map(|part| if part < 0 { '-' } else { '+' });
            append(out, format_args!("{first}{years}-{months} {second}{days} {third}"));
            return write_clock(self.micros, 1, out);
        }
        out.extend(is_negative.then_some(b'-'));
        match parts {
            [0, 0, 0] => out.push(b'0'),
            [0, 0, micros] => write_clock(micros, 1, out),
            [0, _, micros] => {
                append(out, format_args!("{days} "));
                write_clock(micros, 1, out);
            }
            _ => append(out, format_args!("{years}-{months}")),
        }
    }

    /// `P1Y2M3DT4H5M6S`.
    fn write_iso(self, out: &mut Vec<u8>) {
        if self == Self::default() {
            return out.extend_from_slice(b"PT0S");
        }
        out.push(b'P');
        for (value, &letter) in self.whole_fields().into_iter().zip(b"YMDHM") {
            out.extend((letter == b'H' && self.micros != 0).then_some(b'T'));
            if value != 0 {
                write_integer(value, out);
                out.push(letter);
            }
        }
        if self.micros % MINUTE != 0 {
            write_seconds(self.micros % MINUTE, out);
            out.push(b'S');
        }
    }
}

const UNITS: [&str; 5] = [" year", " mon", " day", " hour", " min"];

fn write_quantity(value: i64, unit: &str, out: &mut Vec<u8>) {
    write_integer(value, out);
    out.extend_from_slice(unit.as_bytes());
    out.extend((value != 1).then_some(b's'));
}

fn write_seconds(micros: i64, out: &mut Vec<u8>) {
    out.extend((micros < 0).then_some(b'-'));
    write_integer(micros.abs() / SECOND, out);
    write_fraction(micros % SECOND, out);
}
