//! The Gregorian calendar, extended backwards, over more years than date libraries cover.

/// The calendar repeats after 400 years.
pub(super) const DAYS_IN_CYCLE: i64 = 146_097;

/// Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Date {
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

impl Date {
    pub fn exists(self) -> bool {
        let start_of = |month| days_before_month(self.year, month);
        (1..=12).contains(&self.month)
            && (1..=start_of(self.month + 1) - start_of(self.month)).contains(&self.day)
    }

    /// Days since 1 January 2000.
    pub const fn to_days(self) -> i64 {
        days_before_year(self.year) + days_before_month(self.year, self.month) + self.day - 1
    }

    pub fn from_days(days: i64) -> Self {
        // Both estimates are the answer or slightly above it.
        let mut year = 2001 + (days * 400).div_euclid(DAYS_IN_CYCLE);
        while days_before_year(year) > days {
            year -= 1;
        }
        let day_of_year = days - days_before_year(year);
        let mut month = (day_of_year / 29 + 1).min(12);
        while days_before_month(year, month) > day_of_year {
            month -= 1;
        }
        Self { year, month, day: day_of_year - days_before_month(year, month) + 1 }
    }
}
