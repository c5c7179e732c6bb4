//! What each token of a date, a time or a timestamp means, given those before it.

use super::fields::*;
use super::keyword::{Keyword, Label};
use super::number::{clock, fraction, leading_field, parse_offset};
use super::token::{Shape, Token, tokenize};
use super::{Parsed, Problem};
use crate::Environment;
use crate::datetime::{self, CalendarDate, Clock, TimeZone, Timestamp, ZoneName};

pub(super) struct Reader<'a, 'e> {
    fields: Fields<'a>,
    /// Whether the date is optional, and a number therefore a time.
    is_time_of_day: bool,
    label: Option<Label>,
    has_named_month: bool,
    environment: &'e dyn Environment,
}

fn require(holds: bool) -> Parsed<()> {
    if holds { Ok(()) } else { Err(Problem::Syntax) }
}

impl<'a, 'e> Reader<'a, 'e> {
    fn new(is_time_of_day: bool, environment: &'e dyn Environment) -> Self {
        let fields = Fields::default();
        Self { fields, is_time_of_day, label: None, has_named_month: false, environment }
    }

    /// A date, and perhaps a time and a zone.
    pub fn moment(
        text: &'a str,
        max_bytes: usize,
        environment: &'e dyn Environment,
    ) -> Parsed<Fields<'a>> {
        let fields = Self::new(false, environment).read(&tokenize(text, max_bytes)?)?;
        require(fields.has(DATE))?;
        Ok(fields)
    }

    /// A time, and perhaps a zone and the date that decides its offset.
    pub fn time_of_day(
        text: &'a str,
        max_bytes: usize,
        environment: &'e dyn Environment,
    ) -> Parsed<Fields<'a>> {
        let mut reader = Self::new(true, environment);
        let tokens = tokenize(text, max_bytes)?;
        let starts_with_date = match &tokens[..] {
            [first, second, ..] => {
                let ends_in_zone = tokens[tokens.len() - 1].shape == Shape::Compound;
                match first.shape {
                    Shape::Compound => ends_in_zone || second.shape == Shape::Clock,
                    Shape::Number => ends_in_zone && first.text.contains('.'),
                    _ => false,
                }
            }
            _ => false,
        };
        if starts_with_date {
            reader.fields.read_date(tokens[0].text, environment)?;
        }
        let fields = reader.read(&tokens[usize::from(starts_with_date)..])?;
        fields.clock.time_of_day().ok_or(Problem::FieldOverflow)?;
        let needs_date =
            matches!(&fields.zone, Some(ZoneName::Full(zone)) if zone.only_offset().is_none());
        require(fields.has(TIME) && (fields.has(DATE) || !needs_date))?;
        Ok(fields)
    }

    fn read(mut self, tokens: &[Token<'a>]) -> Parsed<Fields<'a>> {
        for token in tokens {
            match token.shape {
                Shape::Number => self.number(token.text)?,
                Shape::Clock => self.clock(token.text)?,
                Shape::Compound => self.compound(token.text)?,
                Shape::Signed => self.offset(token.is_negative(), token.text)?,
                Shape::Word => self.word(token)?,
            }
        }
        require(self.label.is_none())?;
        let mut fields = self.fields;
        if fields.special.is_none() {
            fields.settle()?;
            require(!fields.has(DST_WORD) || matches!(fields.zone, Some(ZoneName::Standard(_))))?;
        }
        Ok(fields)
    }

    fn set_zone(&mut self, zone: ZoneName<'a>) -> Parsed<()> {
        self.fields.zone = Some(zone);
        self.fields.claim(ZONE)
    }

    fn offset(&mut self, is_west: bool, text: &str) -> Parsed<()> {
        self.set_zone(ZoneName::Standard(parse_offset(is_west, text)?))
    }

    fn clock(&mut self, text: &str) -> Parsed<()> {
        require(matches!(self.label.take(), None | Some(Label::Time)))?;
        self.fields.clock = clock(text, false)?;
        if !self.is_time_of_day {
            self.fields.clock.time_of_day().ok_or(Problem::FieldOverflow)?;
        }
        self.fields.claim(TIME)
    }

    fn number(&mut self, text: &str) -> Parsed<()> {
        let (fields, point) = (&mut self.fields, text.find('.'));
        if let Some(label) = self.label.take() {
            let (value, rest) = leading_field(text)?;
            return match label {
                Label::Time => fields.read_joined_time(text),
                Label::JulianDay => self.julian_day(value, rest),
                Label::Field => Err(Problem::Syntax),
            };
        }
        let has_no_date = fields.given & DATE == 0;
        match point {
            _ if self.is_time_of_day => fields.read_joined_time(text),
            Some(_) if has_no_date => fields.read_date(text, self.environment),
            Some(3..) => fields.read_joined_time(text),
            _ if text.len() >= 6 && (has_no_date || !fields.has(TIME)) => fields.read_joined(text),
            _ => fields.read_number(text, self.has_named_month, self.environment),
        }
    }

    fn julian_day(&mut self, day: i64, part_of_day: &str) -> Parsed<()> {
        self.fields.date = CalendarDate::from_julian_day(day);
        self.fields.is_julian = true;
        if !part_of_day.is_empty() {
            let micros = fraction(part_of_day)? * datetime::DAY as f64;
            self.fields.clock = Clock::from_micros(micros as i64);
            self.fields.claim(TIME)?;
        }
        self.fields.claim(DATE)
    }

    /// A date; or once there is one, a zone's name or a time with an offset.
    fn compound(&mut self, text: &str) -> Parsed<()> {
        let label = if self.is_time_of_day { None } else { self.label.take() };
        match label {
            Some(Label::JulianDay) => {
                let (day, rest) = leading_field(text)?;
                self.offset(true, rest.strip_prefix('-').ok_or(Problem::Syntax)?)?;
                self.fields.claim(TIME)?;
                self.julian_day(day, "")
            }
            Some(Label::Field) => Err(Problem::Syntax),
            None if !self.is_time_of_day && !self.fields.has(MONTH | DAY) => {
                self.fields.read_date(text, self.environment)
            }
            None if !text.starts_with(|c: char| c.is_ascii_digit()) => {
                let unknown = || Problem::UnknownZone(text.to_ascii_lowercase());
                self.set_zone(ZoneName::Full(TimeZone::named(text).ok_or_else(unknown)?))
            }
            _ => {
                require(!self.fields.has(TIME))?;
                let (time, offset) = text.split_once('-').ok_or(Problem::Syntax)?;
                self.offset(true, offset)?;
                self.label.take_if(|label| *label == Label::Time);
                self.fields.read_joined_time(time)
            }
        }
    }

    fn word(&mut self, token: &Token<'a>) -> Parsed<()> {
        if let Some(keyword) = Keyword::find(token.sign, token.text) {
            return self.keyword(keyword);
        }
        require(token.sign.is_none())?;
        let mut zone = ZoneName::resolve(token.text, self.environment).or(Err(Problem::Syntax))?;
        if let ZoneName::DaylightSaving(offset) = zone {
            self.fields.claim(DAYLIGHT_SAVING)?;
            zone = ZoneName::Standard(offset);
        }
        self.set_zone(zone)
    }

    fn keyword(&mut self, keyword: Keyword) -> Parsed<()> {
        let (fields, environment) = (&mut self.fields, self.environment);
        let given = match keyword {
            Keyword::Filler => 0,
            Keyword::Now => return self.now(),
            Keyword::AllBalls => {
                fields.zone = Some(ZoneName::Standard(0));
                TIME | ZONE
            }
            Keyword::Meridiem { is_afternoon } => {
                fields.is_afternoon = is_afternoon;
                MERIDIEM
            }
            Keyword::Era { is_before_christ } => {
                fields.is_before_christ = is_before_christ;
                ERA
            }
            Keyword::DaylightSaving => {
                if let Some(ZoneName::Standard(offset)) = &mut fields.zone {
                    *offset += 3600;
                }
                DST_WORD | DAYLIGHT_SAVING
            }
            Keyword::Label(label) => {
                require(label != Label::Time || self.is_time_of_day || fields.has(DATE))?;
                return require(self.label.replace(label).is_none());
            }
            _ if self.is_time_of_day => return Err(Problem::Syntax),
            Keyword::Weekday => WEEKDAY,
            Keyword::Special(value) => {
                fields.special = Some(value);
                DATE | TIME | ZONE
            }
            Keyword::DaysFromToday(days) => {
                fields.date = local_now(environment).calendar().plus_days(days);
                DATE
            }
            Keyword::Month(month) => {
                // A number that was taken for the month was the day, as in `8 January`.
                let was_day = fields.given & (MONTH | DAY) == MONTH
                    && !self.has_named_month
                    && (1..=31).contains(&fields.date.month);
                if was_day {
                    fields.date.day = fields.date.month;
                }
                (fields.date.month, self.has_named_month) = (month, true);
                if was_day { DAY } else { MONTH }
            }
        };
        fields.claim(given)
    }

    fn now(&mut self) -> Parsed<()> {
        let local = local_now(self.environment);
        self.fields.clock = Clock::from_micros(local.time().0);
        if self.is_time_of_day {
            return self.fields.claim(TIME);
        }
        self.fields.date = local.calendar();
        let instant = self.environment.transaction_timestamp();
        self.set_zone(ZoneName::Standard(self.environment.time_zone().offset_at(instant)))?;
        self.fields.claim(DATE | TIME)
    }
}

fn local_now(environment: &dyn Environment) -> Timestamp {
    environment.transaction_timestamp().to_local(environment.time_zone())
}
