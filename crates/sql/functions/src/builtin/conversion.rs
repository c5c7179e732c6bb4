//! Casts. Those to and from strings that are not listed here go through the text form.

use super::float;
use crate::Call;
use crate::CastContext::{Assignment, Explicit, Implicit};
use crate::declare::Declaration::Relabel;
use crate::declare::{Topic, cast};
use crate::value::*;
use unlatch_types::{self as types, Datum, DefaultEnvironment, Result, SqlError, Type, unpadded};

macro_rules! relabel {
    ($($context:ident: $from:ident => $($to:ident),+;)*) => {
        &[$($(Relabel($context, Type::$from, Type::$to),)+)*]
    };
}

macro_rules! integer_casts {
    ($int:ty) => {
        declare! {
            #[cast(Implicit)]
            Immutable fn[call](value: $int) -> Untouched<Numeric> {
                Ok(types::ShortNumeric { coefficient: value, scale: 0 }.to_datum(call.arena))
            }

            #[cast(Implicit)]
            Immutable fn(value: $int) -> Float4 { Ok(f64::from(value as f32)) }

            #[cast(Implicit)]
            Immutable fn(value: $int) -> Float8 { Ok(value as f64) }

            #[cast(Assignment)]
            Immutable fn(value: Numeric) -> $int {
                <$int>::checked(value.to_integer(<$int>::TYPE)?)
            }

            #[cast(Assignment)]
            Immutable fn(value: Float4) -> $int { <$int>::checked(nearest_integer(value)) }

            #[cast(Assignment)]
            Immutable fn(value: Float8) -> $int { <$int>::checked(nearest_integer(value)) }

            #[cast(Explicit)]
            Immutable fn[call](value: $int) -> Bytea {
                let unused = 8 - <$int>::BITS as usize / 8;
                Ok(call.arena.alloc_slice_copy(&value.to_be_bytes()[unused..]))
            }

            #[cast(Explicit)]
            Immutable fn(bytes: Bytea) -> $int {
                let bits = || bytes.iter().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
                let fits = bytes.len() <= <$int>::BITS as usize / 8;
                <$int>::checked(fits.then(|| <$int>::wrapped(bits())))
            }
        }
    };
}

macro_rules! object_id_casts {
    ($id:ty) => {
        declare! {
            #[cast(Implicit)]
            Immutable fn(value: Int2) -> $id { Ok((value as u32).into()) }

            #[cast(Implicit)]
            Immutable fn(value: Int4) -> $id { Ok((value as u32).into()) }

            #[cast(Implicit)]
            Immutable fn(value: Int8) -> $id {
                u32::try_from(value).map(i64::from).map_err(|_| SqlError::out_of_range("OID"))
            }

            #[cast(Assignment)]
            Immutable fn(id: $id) -> Int4 { Ok(Int4::wrapped(id)) }
        }
    };
}

macro_rules! named_id_casts {
    ($($id:ident)*) => {
        &[$(
            object_id_casts!($id),
            relabel! { Implicit: Oid => $id; Implicit: $id => Oid; Assignment: $id => Int8; }
        ),*]
    };
}

pub(super) const NAMED_IDS: Topic = named_id_casts!(
    Regclass Regtype Regnamespace Regrole Regproc Regprocedure Regoper Regoperator Regcollation
    Regconfig Regdictionary
);

macro_rules! string_casts {
    ($string:ty, from_char: $from_char:ident) => {
        declare! {
            #[cast(Assignment)]
            Immutable fn(value: Bool) -> $string { Ok(spelled_out(value)) }

            #[cast($from_char)]
            Immutable fn[call](value: Char) -> $string {
                Ok(text_form(call, Type::Char, Datum::Int(value)))
            }

            #[cast(Assignment)]
            Immutable fn[call](text: $string) -> Char {
                Ok(parse(call, Type::Char, text)?.as_int())
            }
        }
    };
}

pub(super) const TOPIC: Topic = &[
    relabel! {
        Implicit: Int2 => Int4, Int8;
        Implicit: Int4 => Int8;
        Implicit: Float4 => Float8;
        Implicit: Text => Varchar, Bpchar;
        Implicit: Varchar => Text, Bpchar;
        Implicit: Name => Text;
        Assignment: Name => Varchar, Bpchar;
        Implicit: NodeTree => Text;
        Implicit: Regproc => Regprocedure;
        Implicit: Regprocedure => Regproc;
        Implicit: Regoper => Regoperator;
        Implicit: Regoperator => Regoper;
        Assignment: Oid => Int8;
    },
    integer_casts!(Int2),
    integer_casts!(Int4),
    integer_casts!(Int8),
    object_id_casts!(Oid),
    string_casts!(Text, from_char: Implicit),
    string_casts!(Varchar, from_char: Assignment),
    string_casts!(Bpchar, from_char: Assignment),
    declare! {
        #[cast(Assignment)]
        Immutable fn(value: Int4) -> Int2 { Int2::checked(value) }

        #[cast(Assignment)]
        Immutable fn(value: Int8) -> Int2 { Int2::checked(value) }

        #[cast(Assignment)]
        Immutable fn(value: Int8) -> Int4 { Int4::checked(value) }

        #[cast(Explicit)]
        Immutable fn(value: Bool) -> Int4 { Ok(value.into()) }

        #[cast(Explicit)]
        Immutable fn(value: Int4) -> Bool { Ok(value != 0) }

        #[cast(Explicit)]
        Immutable fn(value: Char) -> Int4 { Ok((value as i8).into()) }

        #[cast(Explicit)]
        Immutable fn(value: Int4) -> Char {
            let byte = i8::try_from(value).map_err(|_| SqlError::out_of_range(Type::Char))?;
            Ok((byte as u8).into())
        }

        #[cast(Assignment)]
        Immutable fn(value: Float8) -> Float4 {
            float::checked::<Float4>(value, [value; 2], value == 0.0)
        }

        #[cast(Assignment)]
        Immutable fn(value: Float4) -> Numeric { float_to_numeric(value, f32::DIGITS) }

        #[cast(Assignment)]
        Immutable fn(value: Float8) -> Numeric { float_to_numeric(value, f64::DIGITS) }

        #[cast(Implicit)]
        Immutable fn[call](value: Numeric) -> Float4 {
            numeric_to_float(call, &value, Type::Float4)
        }

        #[cast(Implicit)]
        Immutable fn[call](value: Numeric) -> Float8 {
            numeric_to_float(call, &value, Type::Float8)
        }

        #[cast(Implicit)]
        Immutable fn(text: Bpchar) -> Text { Ok(unpadded(text)) }

        #[cast(Implicit)]
        Immutable fn(text: Bpchar) -> Varchar { Ok(unpadded(text)) }

        #[cast(Implicit)]
        Immutable fn(text: Bpchar) -> Name { Ok(unpadded(to_name(text))) }

        #[cast(Implicit)]
        Immutable fn(text: Text) -> Name { Ok(to_name(text)) }

        #[cast(Implicit)]
        Immutable fn(text: Varchar) -> Name { Ok(to_name(text)) }

        #[cast(Implicit)]
        Stable fn[call](name: Text) -> Regclass { Ok(parse(call, Type::Regclass, name)?.as_int()) }

        #[cast(Implicit)]
        Stable fn[call](name: Varchar) -> Regclass {
            Ok(parse(call, Type::Regclass, name)?.as_int())
        }
    },
];

fn nearest_integer(value: f64) -> Option<i64> {
    let (rounded, limit) = (value.round_ties_even(), -(i64::MIN as f64));
    (-limit..limit).contains(&rounded).then_some(rounded as i64)
}

/// Keeps only the digits that every value of the float's type gets right.
pub(super) fn float_to_numeric(value: f64, digits: u32) -> Result<types::Numeric> {
    let text = format!("{value:.*e}", digits as usize - 1);
    match text.split_once('e') {
        Some((mantissa, exponent)) => {
            format!("{}e{exponent}", mantissa.trim_end_matches('0')).parse()
        }
        None => text.parse(),
    }
}

fn numeric_to_float(call: &Call<'_, '_>, value: &types::Numeric, ty: Type) -> Result<f64> {
    Ok(ty.parse_text(&value.to_string(), &DefaultEnvironment, call.arena)?.as_float())
}

fn to_name(text: &[u8]) -> &[u8] {
    types::truncate_name(as_str(text)).as_bytes()
}

/// A cast spells a boolean out, where its text form has one letter.
pub(super) fn spelled_out(value: bool) -> &'static [u8] {
    if value { b"true" } else { b"false" }
}

pub(super) fn text_form<'a>(call: &Call<'_, 'a>, ty: Type, value: Datum<'a>) -> &'a [u8] {
    if ty.category() == types::Category::String {
        return value.as_bytes();
    }
    let mut text = Vec::new();
    ty.write_text(value, call.context, &mut text);
    call.arena.alloc_slice_copy(&text)
}

fn parse<'a>(call: &Call<'_, 'a>, ty: Type, text: &'a [u8]) -> Result<Datum<'a>> {
    ty.parse_text(as_str(text), call.context, call.arena)
}

pub(crate) fn convert_through_text<'a>(call: &Call<'_, 'a>, value: Datum<'a>) -> Result<Datum<'a>> {
    parse(call, call.result_type, text_form(call, call.argument_types[0], value))
}
