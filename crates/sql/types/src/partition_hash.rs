//! The hash that assigns a row to a partition. It is PostgreSQL's, so that the rows of a dump
//! belong to the partitions that they come from.
//!
//! The function is Bob Jenkins's lookup3, with a seed. Each kind of value is first brought into a
//! form that equal values share.

use crate::codec::unpadded;
use crate::datetime::{Interval, TimeTz};
use crate::json::{Jsonb, Kind};
use crate::ty::{Order, Storage};
use crate::{Array, Bump, Datum, Multirange, Network, Range, Record, SortOrder, Type, key};

pub const SEED: u64 = 0x7A5B_2236_7996_DCFD;

/// The hash of a partition key. NULLs count for nothing.
pub fn of_key(types: &[Type], values: &[Datum<'_>]) -> u64 {
    let present = types.iter().zip(values).filter(|(_, value)| !value.is_null());
    present.fold(0, |hash, (&ty, &value)| combine(hash, of_value(ty, value)))
}

/// Adds the hash of a key's next part to that of those before it.
pub fn combine(hash: u64, part: u64) -> u64 {
    hash ^ [part, 0x49A0_F4DD_15E5_A8E3, hash << 54, hash >> 7]
        .into_iter()
        .fold(0, u64::wrapping_add)
}

pub fn of_value(ty: Type, value: Datum<'_>) -> u64 {
    if !ty.is_deterministic() {
        return of_stored_key(ty, value);
    }
    let ty = ty.base().uncollated();
    match ty {
        Type::OidVector => {
            let oids = Array::read(ty, value).iter().map(|oid| oid.as_int() as u32);
            lookup3(&Vec::from_iter(oids.flat_map(u32::to_le_bytes)))
        }
        _ if let Some(element) = ty.element() => {
            in_turn(1, Array::read(ty, value).iter().map(|value| of_part(element, value)))
        }
        _ if ty.is_composite() => {
            let fields = Record::read(ty, value).iter();
            in_turn(0, fields.map(|(field, value)| of_part(field.ty, value)))
        }
        _ if ty.range().is_some() => in_turn(1, Multirange::read(ty, value).ranges().map(of_range)),
        _ if ty.subtype().is_some() => of_range(Range::read(ty, value)),
        Type::Inet | Type::Cidr => of_network(Network::from_datum(value)),
        Type::Jsonb => of_document(Jsonb::from_datum(value)),
        Type::TimeTz => {
            let TimeTz { time, offset } = TimeTz::from_datum(value);
            of_integer(time.0) ^ of_integer((-offset).into())
        }
        Type::Tid => {
            let halves = [32, 16, 0].map(|shift| (value.as_int() >> shift) as u16);
            lookup3(halves.map(u16::to_le_bytes).as_flattened())
        }
        _ => of_scalar(ty, value),
    }
}

fn of_part(ty: Type, value: Datum<'_>) -> u64 {
    if value.is_null() { 0 } else { of_value(ty, value) }
}

fn in_turn(start: u64, parts: impl Iterator<Item = u64>) -> u64 {
    parts.fold(start, |hash, part| hash.wrapping_mul(31).wrapping_add(part))
}

/// Each half turns by one bit before the part is added.
fn stir(hash: u64, part: u64) -> u64 {
    let [high, low] = [hash >> 32, hash].map(|half| u64::from((half as u32).rotate_left(1)));
    (high << 32 | low) ^ part
}

/// By the flags that lead its binary form, and its bounds.
fn of_range(range: Range<'_>) -> u64 {
    let flags = of_integer(range.flags().into());
    let bounds = range.bounds.map(|bounds| bounds.map(|it| of_part(range.subtype(), it.value)));
    let [lower, upper] = bounds.unwrap_or_default();
    stir(flags ^ lower, upper)
}

fn of_network(Network { address, bits, prefix }: Network) -> u64 {
    let family = if bits == 32 { 2 } else { 3 };
    lookup3(&[&[family, prefix], &address.to_be_bytes()[16 - usize::from(bits / 8)..]].concat())
}

/// By its keys and scalars in order, with a mark for each container. A lone scalar counts as an array.
fn of_document(root: Jsonb<'_>) -> u64 {
    const ARRAY: u64 = 0x4000_0000_4000_0000;
    const OBJECT: u64 = ARRAY >> 1;
    let mut hash = match root.kind() {
        Kind::Array | Kind::Object if root.count() == 0 => return SEED,
        Kind::Array | Kind::Object => 0,
        _ => ARRAY,
    };
    let mut unvisited = vec![(None, root)];
    while let Some((key, value)) = unvisited.pop() {
        hash = key.map_or(hash, |key| stir(hash, lookup3(key)));
        let first_child = unvisited.len();
        hash = match value.kind() {
            Kind::Null => stir(hash, SEED + 1),
            Kind::Boolean => stir(hash, of_integer(value.is_true().into())),
            Kind::String => stir(hash, lookup3(value.payload())),
            Kind::Number => stir(hash, of_numeric(value.as_numeric().to_datum(&Bump::new()))),
            Kind::Array => {
                unvisited.extend(value.elements().map(|element| (None, element)));
                hash ^ ARRAY
            }
            Kind::Object => {
                unvisited.extend(value.members().map(|(key, member)| (Some(key), member)));
                hash ^ OBJECT
            }
        };
        unvisited[first_child..].reverse();
    }
    hash
}

fn of_scalar(ty: Type, value: Datum<'_>) -> u64 {
    match (ty.order(), ty.storage()) {
        (Order::Bool, _) => of_integer(value.as_bool().into()),
        (Order::Signed, Storage::U8) => of_integer((value.as_int() as i8).into()),
        (Order::Signed | Order::Unsigned, _) => of_integer(value.as_int()),
        (Order::Float, _) => match value.as_float() {
            0.0 => SEED,
            value => lookup3(&if value.is_nan() { f64::NAN } else { value }.to_le_bytes()),
        },
        (Order::Span, _) => of_integer(Interval::from_datum(value).span() as i64),
        (Order::Bytewise, _) => lookup3(value.as_bytes()),
        (Order::Padded, _) => lookup3(unpadded(value.as_bytes())),
        (Order::Caseless, _) => lookup3(&ty.sort_key(value)),
        (Order::Decimal, _) => of_numeric(value),
        _ => of_stored_key(ty, value),
    }
}

fn of_stored_key(ty: Type, value: Datum<'_>) -> u64 {
    let mut bytes = Vec::new();
    key::encode(ty, value, SortOrder::ASCENDING, &mut bytes);
    lookup3(&bytes)
}

/// The high half is folded in so that a small value hashes alike in every width.
fn of_integer(value: i64) -> u64 {
    let magnitude = if value < 0 { !value } else { value };
    lookup3(&(value as u32 ^ (magnitude >> 32) as u32).to_le_bytes())
}

/// By the weight and the digits of its binary form, which has no zero at either end.
fn of_numeric(value: Datum<'_>) -> u64 {
    let mut form = Vec::new();
    Type::Numeric.write_binary(value, &mut form);
    match form.as_chunks::<2>().0 {
        [_, _, [0xC0..=0xFF, _], ..] => SEED,
        [_, weight, _, _, digits @ ..] if !digits.is_empty() => {
            let digits: Vec<u8> = digits.iter().flat_map(|&[high, low]| [low, high]).collect();
            lookup3(&digits) ^ i64::from(i16::from_be_bytes(*weight)) as u64
        }
        _ => SEED - 1,
    }
}

fn lookup3(bytes: &[u8]) -> u64 {
    let mut state = State([(0x9E37_79B9u32 + 3_923_095).wrapping_add(bytes.len() as u32); 3]);
    state.add([(SEED >> 32) as u32, SEED as u32, 0]);
    state.mix();
    let (blocks, rest) = bytes.as_chunks::<12>();
    for block in blocks {
        state.add(words(block));
        state.mix();
    }
    let mut last = [0; 12];
    last[..rest.len()].copy_from_slice(rest);
    let [a, b, c] = words(&last);
    state.add([a, b, c << 8]);
    state.finish()
}

fn words(block: &[u8; 12]) -> [u32; 3] {
    std::array::from_fn(|at| u32::from_le_bytes(block.as_chunks().0[at]))
}

struct State([u32; 3]);

impl State {
    fn add(&mut self, words: [u32; 3]) {
        self.0 = std::array::from_fn(|at| self.0[at].wrapping_add(words[at]));
    }

    fn mix(&mut self) {
        for bits in [4, 6, 8, 16, 19, 4] {
            let [a, b, c] = self.0;
            self.0 = [b, c.wrapping_add(b), a.wrapping_sub(c) ^ c.rotate_left(bits)];
        }
    }

    fn finish(self) -> u64 {
        let [mut a, mut b, mut c] = self.0;
        for bits in [14, 11, 25, 16, 4, 14, 24] {
            (a, b, c) = (b, (c ^ b).wrapping_sub(b.rotate_left(bits)), a);
        }
        // Seven turns have moved each word one place on.
        u64::from(a) << 32 | u64::from(b)
    }
}
