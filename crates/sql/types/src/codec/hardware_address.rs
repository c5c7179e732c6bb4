//! `macaddr` and `macaddr8`: six bytes, and eight.

use super::{Codec, append, invalid_syntax, trim_blanks, wrong_length};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};

pub(crate) struct HardwareAddress(Type);

pub(crate) const SIX_OCTETS: HardwareAddress = HardwareAddress(Type::Macaddr);
pub(crate) const EIGHT_OCTETS: HardwareAddress = HardwareAddress(Type::Macaddr8);

/// The eight bytes that stand for six.
pub fn widened_address(octets: &[u8]) -> Vec<u8> {
    [&octets[..3], &[0xFF, 0xFE], &octets[3..]].concat()
}

impl HardwareAddress {
    /// One kind of separator may come between any octets of the longer type. The shorter takes only
    /// groups of one length, and there a lone octet may have one digit.
    fn octets(&self, text: &str) -> Option<Vec<u32>> {
        let separator = text.chars().find(|it| !it.is_ascii_hexdigit()).unwrap_or(':');
        let groups: Vec<_> = text.split(separator).collect();
        let is_hex =
            |group: &&str| !group.is_empty() && group.bytes().all(|it| it.is_ascii_hexdigit());
        (":-.".contains(separator) && groups.iter().all(is_hex)).then_some(())?;
        let digits = match (self.0, groups.len(), separator) {
            (Type::Macaddr8, ..) => None,
            (_, 6, ':' | '-') => {
                return groups.iter().map(|it| u32::from_str_radix(it, 16).ok()).collect();
            }
            (_, 1, _) | (_, 2, ':' | '-') | (_, 3, '.' | '-') => Some(12 / groups.len()),
            _ => return None,
        };
        groups
            .iter()
            .all(|it| it.len() % 2 == 0 && digits.is_none_or(|digits| it.len() == digits))
            .then_some(())?;
        let digits = groups.concat();
        (0..digits.len())
            .step_by(2)
            .map(|at| u32::from_str_radix(&digits[at..at + 2], 16).ok())
            .collect()
    }

    fn value<'a>(&self, octets: &[u8], arena: &'a Bump) -> Option<Datum<'a>> {
        Some(Datum::Bytes(match (self.0, octets.len()) {
            (Type::Macaddr, 6) | (Type::Macaddr8, 8) => arena.alloc_slice_copy(octets),
            (_, 6) => arena.alloc_slice_copy(&widened_address(octets)),
            _ => return None,
        }))
    }
}

impl Codec for HardwareAddress {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let octets = self.octets(trim_blanks(text)).ok_or_else(|| invalid_syntax(self.0, text))?;
        let octets =
            octets.into_iter().map(u8::try_from).collect::<Result<Vec<_>, _>>().map_err(|_| {
                let message = format!("invalid octet value in \"macaddr\" value: \"{text}\"");
                SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message)
            })?;
        self.value(&octets, arena).ok_or_else(|| invalid_syntax(self.0, text))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        self.value(bytes, arena).ok_or_else(|| wrong_length(bytes.len(), self.0.length() as usize))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        for (position, octet) in value.as_bytes().iter().enumerate() {
            append(out, format_args!("{}{octet:02x}", if position > 0 { ":" } else { "" }));
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }
}
