//! Operators and functions of bit strings.

use super::bytes::{index, new_bit};
use super::string::{slice, span};
use crate::CastContext::{Explicit, Implicit};
use crate::declare::{Declaration, Role, Topic, cast, function, operator};
use crate::value::*;
use crate::{Accumulator, Function};
use unlatch_types::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};

pub(super) const TOPIC: Topic = &[
    &[
        Declaration::Relabel(Implicit, Type::Bit, Type::Varbit),
        Declaration::Relabel(Implicit, Type::Varbit, Type::Bit),
    ],
    &[
        aggregate(&[function("bit_and")], |_| Box::new(Combined(None, "AND", |a, b| a & b))),
        aggregate(&[function("bit_or")], |_| Box::new(Combined(None, "OR", |a, b| a | b))),
        aggregate(&[function("bit_xor")], |_| Box::new(Combined(None, "XOR", |a, b| a ^ b))),
    ],
    declare! {
        #[cast(Explicit)]
        Immutable fn(bits: Bit) -> Int4 { integer::<Int4>(&bits) }

        #[cast(Explicit)]
        Immutable fn(bits: Bit) -> Int8 { integer::<Int8>(&bits) }

        // The cast from an integer, which needs the length as an argument.
        #[function("bit")]
        Immutable fn(value: Int8, length: Int4) -> Bit {
            Type::Bit.typmod(&[length as i32])?;
            Ok((0..length).rev().map(|place| value >> place.min(63) & 1 == 1).collect())
        }

        #[function("length"), function("bit_length")]
        Immutable fn(bits: Bit) -> Int4 { Ok(bits.len() as i64) }

        #[function("octet_length")]
        Immutable fn(bits: Bit) -> Int4 { Ok(bits.len().div_ceil(8) as i64) }

        #[function("bit_count")]
        Immutable fn(bits: Bit) -> Int8 { Ok(bits.into_iter().map(i64::from).sum()) }

        #[operator("||")]
        Immutable fn(a: Varbit, b: Varbit) -> Varbit { Ok([a, b].concat()) }

        #[operator("&")]
        Immutable fn(a: Bit, b: Bit) -> Bit { combine(&a, &b, "AND", |a, b| a & b) }

        #[operator("|")]
        Immutable fn(a: Bit, b: Bit) -> Bit { combine(&a, &b, "OR", |a, b| a | b) }

        #[operator("#")]
        Immutable fn(a: Bit, b: Bit) -> Bit { combine(&a, &b, "XOR", |a, b| a ^ b) }

        #[operator("~")]
        Immutable fn(bits: Bit) -> Bit { Ok(bits.iter().map(|bit| !bit).collect()) }

        #[operator("<<")]
        Immutable fn(bits: Bit, places: Int4) -> Bit { Ok(shifted(&bits, places)) }

        #[operator(">>")]
        Immutable fn(bits: Bit, places: Int4) -> Bit { Ok(shifted(&bits, -places)) }

        #[function("substring")]
        Immutable fn(bits: Bit, start: Int4) -> Bit { Ok(slice(&bits, start - 1..i64::MAX).to_vec()) }

        #[function("substring")]
        Immutable fn(bits: Bit, start: Int4, count: Int4) -> Bit { Ok(slice(&bits, span(start, count)?).to_vec()) }

        #[function("overlay")]
        Immutable fn(bits: Bit, new: Bit, start: Int4) -> Bit { overlay(&bits, &new, start, new.len() as i64) }

        #[function("overlay")]
        Immutable fn(bits: Bit, new: Bit, start: Int4, count: Int4) -> Bit { overlay(&bits, &new, start, count) }

        #[function("position")]
        Immutable fn(bits: Bit, part: Bit) -> Int4 {
            let [bits, part] = [bits, part].map(|bits| bits.into_iter().map(u8::from).collect::<Vec<_>>());
            Ok(memchr::memmem::find(&bits, &part).filter(|_| !bits.is_empty()).map_or(0, |at| at as i64 + 1))
        }

        #[function("get_bit")]
        Immutable fn(bits: Bit, at: Int4) -> Int4 { Ok(bits[index(at, bits.len())?].into()) }

        #[function("set_bit")]
        Immutable fn(bits: Bit, at: Int4, value: Int4) -> Bit {
            let (at, mut bits) = (index(at, bits.len())?, bits);
            bits[at] = new_bit(value)? == 1;
            Ok(bits)
        }
    },
];

fn integer<T: Integer>(bits: &[bool]) -> Result<i64> {
    let value = bits.iter().fold(0, |value, &bit| value << 1 | i64::from(bit));
    T::checked((bits.len() <= T::BITS as usize).then(|| T::wrapped(value)))
}

fn combine(
    a: &[bool],
    b: &[bool],
    name: &str,
    operation: fn(bool, bool) -> bool,
) -> Result<Vec<bool>> {
    if a.len() != b.len() {
        let message = format!("cannot {name} bit strings of different sizes");
        return Err(SqlError::new(SqlState::STRING_DATA_LENGTH_MISMATCH, message));
    }
    Ok(a.iter().zip(b).map(|(&a, &b)| operation(a, b)).collect())
}

fn shifted(bits: &[bool], places: i64) -> Vec<bool> {
    (places..places + bits.len() as i64).map(|at| bits.get(at as usize) == Some(&true)).collect()
}

fn overlay(bits: &[bool], new: &[bool], start: i64, count: i64) -> Result<Vec<bool>> {
    Ok([
        slice(bits, span(1, start - 1)?),
        new,
        slice(bits, Int4::checked(start + count)? - 1..i64::MAX),
    ]
    .concat())
}

const fn aggregate(
    roles: &'static [Role],
    start: fn(&'static [Type]) -> Box<dyn Accumulator>,
) -> Declaration {
    Declaration::Function(roles, Function::typed_aggregate(&[Type::Bit], Type::Bit, start))
}

/// The bits so far, and the name and the work of the operation.
struct Combined(Option<Vec<bool>>, &'static str, fn(bool, bool) -> bool);

impl Accumulator for Combined {
    fn update(&mut self, arguments: &[&[Datum<'_>]], _: usize, _: &dyn Environment) -> Result<()> {
        for bits in arguments[0].iter().filter_map(|&value| Bit::from_datum(value)) {
            self.0 = Some(match &self.0 {
                Some(so_far) => combine(so_far, &bits, self.1, self.2)?,
                None => bits,
            });
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        Ok(Nullable::<Bit>::to_datum(self.0.clone(), arena))
    }
}
