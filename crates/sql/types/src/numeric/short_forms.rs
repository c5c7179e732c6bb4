//! The wire forms of [short decimals](ShortNumeric). `None` leaves a value to [`Numeric`](super::Numeric).

use super::ShortNumeric;
use super::binary::{BASE, NEGATIVE, POSITIVE};
use super::short::POWERS_OF_TEN;

/// So many always fit.
const MOST_DIGITS: usize = 18;

impl ShortNumeric {
    /// Digits, with perhaps a minus sign and a point.
    #[inline]
    pub(crate) fn parse_text(text: &str) -> Option<Self> {
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        if digits.len() > MOST_DIGITS || matches!(digits, "" | ".") {
            return None;
        }
        let (mut magnitude, mut scale) = (0, None);
        for (at, byte) in digits.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => magnitude = magnitude * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some(digits.len() - 1 - at),
                _ => return None,
            }
        }
        Some(Self { coefficient: sign * magnitude, scale: scale.unwrap_or(0) as u32 })
    }

    #[inline]
    pub(crate) fn write_text(self, out: &mut Vec<u8>) -> Option<()> {
        POWERS_OF_TEN.get(self.scale as usize)?;
        let (mut magnitude, scale) = (self.coefficient.unsigned_abs(), self.scale as usize);
        let digits = (magnitude.checked_ilog10().unwrap_or(0) as usize).max(scale) + 1;
        let sign = usize::from(self.coefficient < 0);
        let (start, length) = (out.len(), sign + digits + usize::from(scale > 0));
        // Appending a constant length and cutting it back is cheaper than appending a variable one.
        out.extend_from_slice(&[b'-'; 24]);
        out.truncate(start + length);
        for (place, byte) in out[start + sign..].iter_mut().rev().enumerate() {
            if place == scale && scale > 0 {
                *byte = b'.';
            } else {
                (*byte, magnitude) = (b'0' + (magnitude % 10) as u8, magnitude / 10);
            }
        }
        Some(())
    }

    #[inline]
    pub(crate) fn parse_binary(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        let (header, digits) = words.split_first_chunk()?;
        let [count, power, sign @ (POSITIVE | NEGATIVE), scale] = header.map(u16::from_be_bytes)
        else {
            return None;
        };
        if usize::from(count) != digits.len() || usize::from(scale) > MOST_DIGITS {
            return None;
        }
        let magnitude = digits.iter().try_fold(0i64, |number, &digit| {
            let digit = Some(u16::from_be_bytes(digit)).filter(|&digit| digit < BASE)?;
            number.checked_mul(BASE.into())?.checked_add(digit.into())
        })?;
        let shift = 4 * (i32::from(power as i16) + 1 - i32::from(count)) + i32::from(scale);
        let factor = *POWERS_OF_TEN.get(shift.unsigned_abs() as usize)?;
        let magnitude =
            if shift < 0 { magnitude / factor } else { magnitude.checked_mul(factor)? };
        let coefficient = if sign == NEGATIVE { -magnitude } else { magnitude };
        Some(Self { coefficient, scale: scale.into() })
    }

    #[inline]
    pub(crate) fn write_binary(self, out: &mut Vec<u8>) -> Option<()> {
        let fraction = self.scale.div_ceil(4);
        let padding = POWERS_OF_TEN[(4 * fraction - self.scale) as usize];
        let mut rest = self.coefficient.checked_mul(padding)?.unsigned_abs();
        let (mut digits, mut count) = ([0; 5], 0);
        while rest > 0 {
            (digits[count], rest) = ((rest % u64::from(BASE)) as u16, rest / u64::from(BASE));
            count += 1;
        }
        let digits = &digits[digits.iter().position(|&digit| digit > 0).unwrap_or(0)..count];
        let power = if count == 0 { 0 } else { count as i32 - 1 - fraction as i32 };
        let sign = if self.coefficient < 0 { NEGATIVE } else { POSITIVE };
        let header = [digits.len() as u16, power as u16, sign, self.scale as u16];
        out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
        digits.iter().rev().for_each(|digit| out.extend_from_slice(&digit.to_be_bytes()));
        Some(())
    }

    /// The value as a column of `numeric(precision, scale)` holds it.
    #[inline]
    pub(crate) fn fit(self, precision: i32, scale: i32) -> Option<Self> {
        let scale = u32::try_from(scale).ok()?;
        let factor = *POWERS_OF_TEN.get(scale.abs_diff(self.scale) as usize)?;
        let coefficient = match scale >= self.scale {
            true => self.coefficient.checked_mul(factor)?,
            false => self.coefficient.checked_add(factor / 2 * self.coefficient.signum())? / factor,
        };
        let limit = POWERS_OF_TEN[(precision as usize).min(MOST_DIGITS)];
        (coefficient.unsigned_abs() < limit as u64).then_some(Self { coefficient, scale })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Bump, Numeric};

    #[test]
    fn agree_with_the_long_forms() {
        let (arena, mut random) = (Bump::new(), fastrand::Rng::with_seed(1));
        let is_same = |short: Option<ShortNumeric>, long: crate::Result<Numeric>| {
            short.is_none_or(|it| it.to_datum(&arena) == long.unwrap().to_datum(&arena))
        };
        for _ in 0..20_000 {
            let zeros = POWERS_OF_TEN[random.usize(..10)];
            let coefficient = (random.i64(..) >> random.u32(..64)) / zeros * zeros;
            let short = ShortNumeric { coefficient, scale: random.u32(..22) };
            let long = Numeric::from(short);
            let (mut own, mut binary) = (Vec::new(), Vec::new());
            let text = long.to_string();
            assert!(short.write_text(&mut own).is_none() || own == text.as_bytes(), "{text}");
            assert!(is_same(ShortNumeric::parse_text(&text), text.parse()), "{text}");
            own.clear();
            long.write_binary(&mut binary);
            assert!(short.write_binary(&mut own).is_none() || own == binary, "{text}");
            assert!(is_same(ShortNumeric::parse_binary(&binary), Ok(long.clone())), "{text}");
            let (precision, scale) = (random.i32(1..25), random.i32(-2..22));
            assert!(is_same(short.fit(precision, scale), long.fit(precision, scale)), "{text}");
        }
    }
}
