//! `bytea`, in its hex and escape forms.

use super::{Codec, append};
use crate::{Bump, ByteaOutput, Datum, Environment, Result, SqlError, SqlState};
use bumpalo::collections::Vec as ArenaVec;

pub(crate) struct Bytea;

impl Codec for Bytea {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let bytes = match text.strip_prefix("\\x") {
            Some(digits) => parse_hex(digits, arena)?,
            None => parse_escaped(text.as_bytes(), arena)?,
        };
        Ok(Datum::Bytes(bytes))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::Bytes(bytes))
    }

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        match environment.bytea_output() {
            ByteaOutput::Hex => write_hex(value.as_bytes(), out),
            ByteaOutput::Escape => write_escaped(value.as_bytes(), out),
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }
}

pub(super) fn octal_byte(digits: [u8; 3]) -> u8 {
    digits.iter().fold(0, |byte, digit| byte << 3 | (digit - b'0'))
}

pub fn parse_hex<'a>(digits: &str, arena: &'a Bump) -> Result<&'a [u8]> {
    let nibble = |digit: Option<char>| {
        let odd = || SqlError::invalid_parameter("invalid hexadecimal data: odd number of digits");
        let digit = digit.ok_or_else(odd)?;
        digit.to_digit(16).map(|value| value as u8).ok_or_else(|| {
            SqlError::invalid_parameter(format!("invalid hexadecimal digit: \"{digit}\""))
        })
    };
    let mut bytes = ArenaVec::with_capacity_in(digits.len() / 2, arena);
    let mut digits = digits.chars();
    while let Some(high) = digits.find(|c| !matches!(c, ' ' | '\t' | '\n' | '\r')) {
        bytes.push(nibble(Some(high))? << 4 | nibble(digits.next())?);
    }
    Ok(bytes.into_bump_slice())
}

pub fn parse_escaped<'a>(mut text: &[u8], arena: &'a Bump) -> Result<&'a [u8]> {
    let mut bytes = ArenaVec::with_capacity_in(text.len(), arena);
    loop {
        let (byte, length) = match *text {
            [] => return Ok(bytes.into_bump_slice()),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                (octal_byte([high, middle, low]), 4)
            }
            [b'\\', ..] => {
                let message = "invalid input syntax for type bytea";
                return Err(SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message));
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

fn write_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b' '..=b'~' => out.push(byte),
            _ => append(out, format_args!("\\{byte:03o}")),
        }
    }
}
