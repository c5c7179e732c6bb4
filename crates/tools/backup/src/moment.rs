//! Points in time, as the log has them and as people write them.

use anyhow::{Context, Result};
use jiff::Timestamp;
use std::fmt;

/// Microseconds since 1970, by the server's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub i64);

impl Moment {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().to_uppercase().replace("UTC", "Z").replace(" Z", "Z");
        let text = text.replace(" +", "+").replace(" -", "-");
        let time = text.parse::<Timestamp>().ok();
        let time =
            time.context("expected a time with its zone, such as '2027-01-31 14:05:00+01'")?;
        Ok(Self(time.as_microsecond()))
    }

    pub fn format(self, pattern: &str) -> String {
        let time = Timestamp::from_microsecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH);
        time.strftime(pattern).to_string()
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.format("%Y-%m-%d %H:%M:%S%.6f+00"))
    }
}
