//! Intervals from text such as `1 year 2 days ago`, `1-2` or `3 04:05:06`.

use super::keyword::Keyword;
use super::number::{clock, fraction, leading_field, split_digits};
use super::token::{Shape, Token, tokenize};
use super::{Parsed, Problem, iso_duration};
use crate::datetime::{DAY, DAYS_IN_MONTH, HOUR, Interval, IntervalFields, IntervalStyle, Unit};
use crate::{Environment, Result, SqlError, SqlState, Typmod};

const MAX_BYTES: usize = 256;

impl Interval {
    /// The modifier says what a number without a unit counts. It is not applied to the result.
    pub(crate) fn parse(text: &str, typmod: Typmod, environment: &dyn Environment) -> Result<Self> {
        let sum = match read(text, IntervalFields::of(typmod), environment) {
            Err(Problem::Syntax) => iso_duration::read(text),
            other => other,
        };
        match sum {
            Ok(Sum { years, months, days, micros }) => {
                let months = i32::try_from(i64::from(years) * 12 + i64::from(months));
                Ok(Self { months: months.map_err(|_| Self::out_of_range())?, days, micros })
            }
            Err(Problem::FieldOverflow) => {
                let message = format!("interval field value out of range: \"{text}\"");
                Err(SqlError::new(SqlState::INTERVAL_FIELD_OVERFLOW, message))
            }
            Err(problem) => Err(problem.report(text, "interval")),
        }
    }
}

/// The quantities read so far.
#[derive(Default)]
pub(super) struct Sum {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

fn add_to<T: Copy + Into<i128> + TryFrom<i128>>(
    total: &mut T,
    count: i64,
    size: i64,
) -> Parsed<()> {
    let amount = i128::from(count) * i128::from(size);
    T::try_from(amount).or(Err(Problem::FieldOverflow))?;
    *total = T::try_from((*total).into() + amount).or(Err(Problem::FieldOverflow))?;
    Ok(())
}

impl Sum {
    /// A fraction goes to the smaller units, but one of a year only to whole months.
    pub fn add(&mut self, whole: i64, fraction: f64, unit: Unit) -> Parsed<()> {
        match (unit, unit.micros(), unit.months()) {
            (Unit::Day, ..) => {
                add_to(&mut self.days, whole, 1)?;
                self.add_micros(fraction * DAY as f64)
            }
            (Unit::Week, ..) => {
                add_to(&mut self.days, whole, 7)?;
                self.add_days(fraction * 7.0)
            }
            (Unit::Month, ..) => {
                add_to(&mut self.months, whole, 1)?;
                self.add_days(fraction * DAYS_IN_MONTH as f64)
            }
            (_, Some(micros), _) => {
                add_to(&mut self.micros, whole, micros)?;
                self.add_micros(fraction * micros as f64)
            }
            (_, _, Some(months @ 12..)) => {
                add_to(&mut self.years, whole, months / 12)?;
                let months = fraction * (months / 12) as f64 * 12.0;
                add_to(&mut self.months, months.round_ties_even() as i64, 1)
            }
            _ => Err(Problem::Syntax),
        }
    }

    fn add_days(&mut self, days: f64) -> Parsed<()> {
        self.add(days as i64, days.fract(), Unit::Day)
    }

    /// A half goes towards zero.
    fn add_micros(&mut self, micros: f64) -> Parsed<()> {
        let nearest = if micros.fract().abs() > 0.5 { micros.round() } else { micros };
        add_to(&mut self.micros, nearest as i64, 1)
    }

    fn negated(self) -> Option<Self> {
        Some(Self {
            years: self.years.checked_neg()?,
            months: self.months.checked_neg()?,
            days: self.days.checked_neg()?,
            micros: self.micros.checked_neg()?,
        })
    }
}

const fn bit(unit: Unit) -> u32 {
    1 << unit as u32
}

const SECONDS: u32 = bit(Unit::Second) | bit(Unit::Millisecond) | bit(Unit::Microsecond);
const CLOCK: u32 = bit(Unit::Hour) | bit(Unit::Minute) | SECONDS;

/// Reads from the right, so that each unit comes before its number.
struct Reader {
    sum: Sum,
    /// The units that have a number. None may have two.
    given: u32,
    /// What the next number counts.
    unit: Option<Unit>,
    awaits_number: bool,
    fields: IntervalFields,
    /// The standard lets a leading minus apply to all fields, if no other has a sign.
    is_all_negative: bool,
}

fn read(text: &str, fields: IntervalFields, environment: &dyn Environment) -> Parsed<Sum> {
    let mut tokens = tokenize(text, MAX_BYTES)?;
    if let Some(Interval { months, days, micros }) = infinity(&tokens) {
        return Ok(Sum { years: 0, months, days, micros });
    }
    let is_all_negative = tokens.len() > 1
        && tokens[0].is_negative()
        && tokens[1..].iter().all(|token| token.sign.is_none())
        && environment.interval_style() == IntervalStyle::SqlStandard;
    let is_ago =
        tokens.last().is_some_and(|it| it.sign.is_none() && it.text.eq_ignore_ascii_case("ago"));
    tokens.truncate(tokens.len() - usize::from(is_ago));
    let (sum, unit) = (Sum::default(), (!is_ago).then_some(fields.last));
    let mut reader = Reader { sum, given: 0, unit, awaits_number: false, fields, is_all_negative };
    tokens.iter().rev().try_for_each(|token| reader.token(token))?;
    if reader.given == 0 || reader.awaits_number {
        return Err(Problem::Syntax);
    }
    if is_ago { reader.sum.negated().ok_or(Problem::FieldOverflow) } else { Ok(reader.sum) }
}

fn infinity(tokens: &[Token<'_>]) -> Option<Interval> {
    let [only] = tokens else { return None };
    let infinity =
        if only.is_negative() { Interval::NEGATIVE_INFINITY } else { Interval::INFINITY };
    only.text.eq_ignore_ascii_case("infinity").then_some(infinity)
}

impl Reader {
    fn token(&mut self, token: &Token<'_>) -> Parsed<()> {
        let given = match token.shape {
            Shape::Word => return self.word(token),
            Shape::Clock => self.clock(token)?,
            Shape::Signed if token.text.contains(':') => {
                self.clock(token).or_else(|_| self.quantity(token))?
            }
            _ => self.quantity(token)?,
        };
        if self.given & given != 0 {
            return Err(Problem::Syntax);
        }
        self.given |= given;
        self.awaits_number = false;
        Ok(())
    }

    fn word(&mut self, token: &Token<'_>) -> Parsed<()> {
        if self.awaits_number || token.sign.is_some() {
            return Err(Problem::Syntax);
        }
        self.awaits_number = Keyword::find(None, token.text) != Some(Keyword::Filler);
        let unit =
            if self.awaits_number { Unit::field_named(token.text) } else { Some(self.fields.last) };
        self.unit = Some(unit.ok_or(Problem::Syntax)?);
        Ok(())
    }

    fn sign(&self, token: &Token<'_>) -> i64 {
        if token.is_negative() || self.is_all_negative { -1 } else { 1 }
    }

    fn clock(&mut self, token: &Token<'_>) -> Parsed<u32> {
        let prefers_seconds =
            self.fields == IntervalFields { first: Unit::Minute, last: Unit::Second };
        let mut clock = clock(token.text, prefers_seconds)?;
        let hours = std::mem::take(&mut clock.hour);
        let mut micros = clock.to_micros();
        add_to(&mut micros, hours, HOUR)?;
        // As in PostgreSQL, this replaces a fraction of a day that is written after it.
        self.sum.micros = micros * self.sign(token);
        self.unit = Some(Unit::Day);
        Ok(CLOCK)
    }

    /// A number, or years and months as `Y-M`.
    fn quantity(&mut self, token: &Token<'_>) -> Parsed<u32> {
        let (digits, rest) = split_digits(token.text);
        let magnitude = if digits.is_empty() { Ok(0) } else { digits.parse::<u64>() };
        let sign = self.sign(token);
        let whole =
            magnitude.ok().and_then(|it| (i128::from(it) * i128::from(sign)).try_into().ok());
        let mut whole: i64 = whole.ok_or(Problem::FieldOverflow)?;
        let mut part = 0.0;
        match rest.strip_prefix('-').map(leading_field).transpose()? {
            Some((months @ 0..12, "")) => {
                let years = std::mem::replace(&mut whole, months * sign);
                add_to(&mut whole, years, 12)?;
                self.unit = Some(Unit::Month);
            }
            Some((0..12, _)) => return Err(Problem::Syntax),
            Some(_) => return Err(Problem::FieldOverflow),
            None => part = fraction(rest)? * sign as f64,
        }
        let unit = self.unit.ok_or(Problem::Syntax)?;
        self.sum.add(whole, part, unit)?;
        if unit == Unit::Hour {
            self.unit = Some(Unit::Day);
        }
        Ok(if unit == Unit::Second && part != 0.0 { SECONDS } else { bit(unit) })
    }
}
