//! From the fields that a template found to a date and a time.

use super::read::malformed;
use unlatch_types::Result;
use unlatch_types::datetime::{CalendarDate, Clock, Problem, SECOND, Time, ZoneName};

#[derive(Clone, Copy)]
pub(super) enum Slot {
    BeforeChrist,
    Century,
    Year,
    Month,
    WeekOfYear,
    WeekOfMonth,
    DayOfYear,
    DayOfMonth,
    /// Sunday is 1.
    Weekday,
    JulianDay,
    Afternoon,
    Hour,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    OffsetHours,
    OffsetMinutes,
    Ignored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Convention {
    Gregorian,
    IsoWeeks,
}

#[derive(Default)]
pub(super) struct Found<'s> {
    /// As in PostgreSQL, a field that is zero counts as not given.
    slots: [i64; Slot::Ignored as usize + 1],
    convention: Option<Convention>,
    pub is_twelve_hour: bool,
    /// Whether the year's pattern leaves no room for a century.
    pub has_long_year: bool,
    pub precision: Option<i32>,
    /// Set if there is a numeric offset.
    pub is_west: Option<bool>,
    pub abbreviation: Option<ZoneName<'s>>,
}

impl<'s> Found<'s> {
    pub fn set(&mut self, slot: Slot, value: i64, keyword: &str) -> Result<()> {
        if self.given(slot).is_some_and(|earlier| earlier != value) {
            return Err(malformed(format!(
                "conflicting values for \"{keyword}\" field in formatting string"
            ))
            .with_detail("This value contradicts a previous setting for the same field type."));
        }
        self.slots[slot as usize] = value;
        Ok(())
    }

    pub fn follow(&mut self, convention: Option<Convention>) -> Result<()> {
        if convention.is_some_and(|new| *self.convention.get_or_insert(new) != new) {
            return Err(malformed("invalid combination of date conventions").with_hint(
                "Do not mix Gregorian and ISO week date conventions in a formatting template.",
            ));
        }
        Ok(())
    }

    fn get(&self, slot: Slot) -> i64 {
        self.slots[slot as usize]
    }

    fn given(&self, slot: Slot) -> Option<i64> {
        Some(self.get(slot)).filter(|&value| value != 0)
    }

    /// `text` is for the message.
    pub fn assemble(&self, text: &str) -> Result<(CalendarDate, Time)> {
        let (clock, date) = (self.clock()?, self.date()?);
        let is_time = clock.hour < 24 && clock.second < 60 && clock.micros < SECOND;
        let is_offset = (0..16).contains(&self.get(Slot::OffsetHours))
            && (0..60).contains(&self.get(Slot::OffsetMinutes));
        match date.zip(clock.time_of_day().filter(|_| is_time)) {
            None => Err(Problem::FieldOverflow.report(text, "timestamp")),
            Some(_) if !is_offset => Err(Problem::Displacement.report(text, "timestamp")),
            Some(parts) => Ok(parts),
        }
    }

    pub fn zone(&self) -> Option<ZoneName<'s>> {
        let Some(is_west) = self.is_west else { return self.abbreviation.clone() };
        let seconds =
            (self.get(Slot::OffsetHours) * 3600 + self.get(Slot::OffsetMinutes) * 60) as i32;
        Some(ZoneName::Standard(if is_west { -seconds } else { seconds }))
    }

    fn clock(&self) -> Result<Clock> {
        let base = Clock::from_micros(self.get(Slot::SecondOfDay) * SECOND);
        let mut hour = self.given(Slot::Hour).unwrap_or(base.hour);
        if self.is_twelve_hour {
            if !(1..=12).contains(&hour) {
                return Err(malformed(format!("hour \"{hour}\" is invalid for the 12-hour clock"))
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.get(Slot::Afternoon);
        }
        Ok(Clock {
            hour,
            minute: self.given(Slot::Minute).unwrap_or(base.minute),
            second: self.given(Slot::Second).unwrap_or(base.second),
            micros: self.get(Slot::Millisecond) * 1000 + self.get(Slot::Microsecond),
        })
    }

    /// Year 0 is 1 BC.
    fn year(&self) -> i64 {
        let era = 1 - 2 * self.get(Slot::BeforeChrist);
        let (century, year) = (self.get(Slot::Century) * era, self.get(Slot::Year));
        let signed = match (century, year) {
            (0, _) => year * era,
            (_, 0) if century > 0 => century * 100 - 99,
            (_, 0) => century * 100,
            _ if self.has_long_year => year * era,
            _ if year % 100 == 0 => century * 100,
            _ => (century - century.signum()) * 100 + century.signum() * (year % 100),
        };
        signed + i64::from(signed < 0)
    }

    /// `None` if there is no such date. The fields that come later here override the earlier.
    fn date(&self) -> Result<Option<CalendarDate>> {
        let is_iso = self.convention == Some(Convention::IsoWeeks);
        let first_day_of = |week: i64| week * 7 - 6;
        let iso_day = |year, day: i64| CalendarDate::start_of_iso_year(year).plus_days(day - 1);
        let mut date = self
            .given(Slot::JulianDay)
            .map_or(CalendarDate::new(self.year(), 1, 1), CalendarDate::from_julian_day);
        let mut day_of_year = self.given(Slot::DayOfYear);
        match self.given(Slot::WeekOfYear) {
            Some(week) if is_iso => {
                let weekday =
                    self.given(Slot::Weekday).map_or(0, |day| if day > 1 { day - 2 } else { 6 });
                date = iso_day(date.year, first_day_of(week) + weekday);
            }
            Some(week) => day_of_year = Some(first_day_of(week)),
            None => {}
        }
        date.month = self.given(Slot::Month).unwrap_or(date.month);
        date.day =
            (self.given(Slot::WeekOfMonth).map(first_day_of).or(self.given(Slot::DayOfMonth)))
                .unwrap_or(date.day);
        if let Some(day) = day_of_year.filter(|_| date.month <= 1 || date.day <= 1) {
            if i32::try_from(day).is_err() {
                return Ok(None);
            }
            if date.year == 0 && self.get(Slot::BeforeChrist) == 0 {
                return Err(malformed("cannot calculate day of year without year information"));
            }
            if is_iso {
                return Ok(Some(iso_day(date.year, day)));
            }
            let counted = CalendarDate::new(date.year, 1, 1).plus_days(day - 1);
            if counted.year != date.year {
                return Ok(None);
            }
            date.month = if date.month <= 1 { counted.month } else { date.month };
            date.day = if date.day <= 1 { counted.day } else { date.day };
        }
        // Without a year, 29 February is checked against 1 BC, which is a leap year.
        Ok(date.exists().then_some(date))
    }
}
