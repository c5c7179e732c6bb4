//! ISO 8601 durations: `P1Y2M3DT4H5M6S`, `P0001-02-03T04:05:06` and `P00010203T040506`.

use super::interval::Sum;
use super::number::split_digits;
use super::{Parsed, Problem};
use crate::codec::split_sign;
use crate::datetime::Unit;

/// Beyond this, a float has no exact whole part.
const MAX_NUMBER: f64 = 1e15;

/// How the date, or the time, is written.
struct Half {
    designators: &'static [(char, Unit)],
    /// The fields of the forms without designators.
    units: [Unit; 3],
    separator: char,
    joined_digits: usize,
    /// What the fraction of the joined form counts.
    joined_fraction: Unit,
}

const DATE: Half = Half {
    designators: &[('Y', Unit::Year), ('M', Unit::Month), ('W', Unit::Week), ('D', Unit::Day)],
    units: [Unit::Year, Unit::Month, Unit::Day],
    separator: '-',
    joined_digits: 8,
    joined_fraction: Unit::Day,
};

const TIME: Half = Half {
    designators: &[('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)],
    units: [Unit::Hour, Unit::Minute, Unit::Second],
    separator: ':',
    joined_digits: 6,
    joined_fraction: Unit::Microsecond,
};

pub(super) fn read(text: &str) -> Parsed<Sum> {
    let body = text.strip_prefix('P').filter(|body| !body.is_empty()).ok_or(Problem::Syntax)?;
    let mut sum = Sum::default();
    for (index, part) in body.split('T').enumerate().filter(|(_, part)| !part.is_empty()) {
        let half = if index == 0 { &DATE } else { &TIME };
        let (_, rest) = leading_number(part)?;
        if rest.is_empty() || rest.starts_with(half.separator) {
            half.read_positional(part, &mut sum)?;
        } else {
            half.read_designated(part, &mut sum)?;
        }
    }
    Ok(sum)
}

impl Half {
    fn read_designated(&self, mut text: &str, sum: &mut Sum) -> Parsed<()> {
        while !text.is_empty() {
            let (number, rest) = leading_number(text)?;
            let designator = self.designators.iter().find(|(letter, _)| rest.starts_with(*letter));
            sum.add(number as i64, number.fract(), designator.ok_or(Problem::Syntax)?.1)?;
            text = &rest[1..];
        }
        Ok(())
    }

    fn read_positional(&self, mut text: &str, sum: &mut Sum) -> Parsed<()> {
        if let (number, "") = leading_number(text)?
            && split_digits(split_sign(text).1).0.len() == self.joined_digits
        {
            let whole = number as i64;
            let mut fields =
                [whole / 10_000, whole / 100 % 100, whole % 100].into_iter().zip(self.units);
            fields.try_for_each(|(count, unit)| sum.add(count, 0.0, unit))?;
            return sum.add(0, number.fract(), self.joined_fraction);
        }
        for unit in self.units {
            let (number, rest) = leading_number(text)?;
            sum.add(number as i64, number.fract(), unit)?;
            if rest.is_empty() {
                return Ok(());
            }
            text = rest.strip_prefix(self.separator).ok_or(Problem::Syntax)?;
        }
        Err(Problem::Syntax)
    }
}

/// A decimal number, perhaps with a minus and an exponent; and the rest.
fn leading_number(text: &str) -> Parsed<(f64, &str)> {
    let mut rest = split_digits(text.strip_prefix('-').unwrap_or(text)).1;
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = split_digits(fraction).1;
    }
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        rest = split_digits(split_sign(exponent).1).1;
    }
    match text[..text.len() - rest.len()].parse::<f64>() {
        Ok(number) if number.abs() <= MAX_NUMBER => Ok((number, rest)),
        Ok(number) if number.is_finite() => Err(Problem::FieldOverflow),
        _ => Err(Problem::Syntax),
    }
}
