//! `pg_lsn`, a position in the log, and `tid`, a position in a table.

use super::{Codec, append, exactly, invalid_syntax, is_blank};
use crate::{Bump, Datum, Environment, Result, Type};

pub(crate) struct LogPosition;

impl Codec for LogPosition {
    fn parse_text<'a>(&self, text: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        let half = |digits: &str| {
            let is_valid = digits.len() <= 8 && !digits.starts_with('+');
            u32::from_str_radix(digits, 16).ok().filter(|_| is_valid).map(i64::from)
        };
        let position =
            text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        position.map(Datum::Int).ok_or_else(|| invalid_syntax(Type::PgLsn, text))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        Ok(Datum::Int(i64::from_be_bytes(exactly(bytes)?)))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        let position = value.as_int() as u64;
        append(out, format_args!("{:X}/{:X}", position >> 32, position as u32));
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&value.as_int().to_be_bytes());
    }
}

pub(crate) struct TupleId;

fn parse_tuple_id(text: &str) -> Option<i64> {
    let inner = text.trim_start_matches(is_blank).strip_prefix('(')?.split_once(')')?.0;
    let (block, offset) = inner.split_once(',')?;
    let block = block.trim_start_matches(is_blank);
    let block = block.parse().ok().or_else(|| Some(block.parse::<i32>().ok()? as u32))?;
    let offset: u16 = offset.trim_start_matches(is_blank).parse().ok()?;
    Some(i64::from(block) << 16 | i64::from(offset))
}

impl Codec for TupleId {
    fn parse_text<'a>(&self, text: &'a str, _: &dyn Environment, _: &'a Bump) -> Result<Datum<'a>> {
        parse_tuple_id(text).map(Datum::Int).ok_or_else(|| invalid_syntax(Type::Tid, text))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        let bytes: [u8; 6] = exactly(bytes)?;
        Ok(Datum::Int(bytes.iter().fold(0, |id, &byte| id << 8 | i64::from(byte))))
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        append(out, format_args!("({},{})", value.as_int() >> 16, value.as_int() as u16));
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&value.as_int().to_be_bytes()[2..]);
    }
}
