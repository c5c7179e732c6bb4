//! The Gregorian calendar, extended backwards, over more years than date libraries cover.

/// The calendar repeats after 400 years.
pub(super) const DAYS_IN_CYCLE: i64 = 146_097;
const JULIAN_DAY_OF_2000: i64 = 2_451_545;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAY_NAMES: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CalendarDate {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

/// From the start of 2000, which begins a cycle, to the start of `year`.
const fn days_before_year(year: i64) -> i64 {
    let years = year - 2000;
    let leap_days =
        (years + 3).div_euclid(4) - (years + 99).div_euclid(100) + (years + 399).div_euclid(400);
    365 * years + leap_days
}

/// From the start of `year` to the start of `month`, which may be 13.
const fn days_before_month(year: i64, month: i64) -> i64 {
    const USUAL: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    USUAL[month as usize - 1] + (is_leap && month > 2) as i64
}

/// Every method but [`exists`](Self::exists) needs a month from 1 to 12.
impl CalendarDate {
    pub const fn new(year: i64, month: i64, day: i64) -> Self {
        Self { year, month, day }
    }

    pub fn exists(self) -> bool {
        (1..=12).contains(&self.month) && (1..=self.days_in_month()).contains(&self.day)
    }

    pub fn days_in_month(self) -> i64 {
        days_before_month(self.year, self.month + 1) - days_before_month(self.year, self.month)
    }

    /// Days since 1 January 2000.
    pub const fn to_days(self) -> i64 {
        days_before_year(self.year) + self.day_of_year() - 1
    }

    pub fn from_days(days: i64) -> Self {
        // In years that start in March, the odd day of each period is its last. So counting in
        // quarter days, and then in fifths, needs no correction.
        let days = days - days_before_month(2000, 3);
        let quarters = days.rem_euclid(DAYS_IN_CYCLE) as u32 * 4 + 3;
        let (century, quarters) =
            (quarters / DAYS_IN_CYCLE as u32, (quarters % DAYS_IN_CYCLE as u32) | 3);
        let (year, fifths) = (century * 100 + quarters / 1461, quarters % 1461 / 4 * 5 + 2);
        let (months, day) = (fifths / 153 + 2, fifths % 153 / 5 + 1);
        Self {
            year: 2000 + days.div_euclid(DAYS_IN_CYCLE) * 400 + i64::from(year + months / 12),
            month: (months % 12 + 1).into(),
            day: day.into(),
        }
    }

    pub fn julian_day(self) -> i64 {
        self.to_days() + JULIAN_DAY_OF_2000
    }

    pub fn from_julian_day(day: i64) -> Self {
        Self::from_days(day - JULIAN_DAY_OF_2000)
    }

    pub fn plus_days(self, days: i64) -> Self {
        Self::from_days(self.to_days() + days)
    }

    /// A day that the new month lacks becomes its last.
    pub fn plus_months(self, months: i64) -> Self {
        let months = self.year * 12 + self.month - 1 + months;
        let first = Self::new(months.div_euclid(12), months.rem_euclid(12) + 1, 1);
        Self { day: self.day.min(first.days_in_month()), ..first }
    }

    /// The year as it is written beside AD or BC.
    pub fn year_of_era(self) -> i64 {
        if self.year > 0 { self.year } else { 1 - self.year }
    }

    /// Counted from 1.
    pub const fn day_of_year(self) -> i64 {
        days_before_month(self.year, self.month) + self.day
    }

    /// Sunday is 0.
    pub fn weekday(self) -> i64 {
        (self.to_days() - 1).rem_euclid(7)
    }

    /// Monday is 1 and Sunday 7.
    pub fn iso_weekday(self) -> i64 {
        (self.weekday() + 6) % 7 + 1
    }

    /// The year and the week of ISO 8601, in which a week belongs to the year of its Thursday.
    pub fn iso_week(self) -> (i64, i64) {
        let thursday = self.plus_days(4 - self.iso_weekday());
        (thursday.year, (thursday.day_of_year() + 6) / 7)
    }

    /// The Monday of the first week.
    pub fn start_of_iso_year(year: i64) -> Self {
        let always_in_first_week = Self::new(year, 1, 4);
        always_in_first_week.plus_days(1 - always_in_first_week.iso_weekday())
    }

    /// The century or millennium, given its length. None is numbered 0.
    pub fn period(self, years: i64) -> i64 {
        let number = (self.year_of_era() + years - 1) / years;
        if self.year > 0 { number } else { -number }
    }
}
