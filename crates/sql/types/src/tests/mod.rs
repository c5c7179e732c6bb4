//! Properties of the stored and wire forms, on seeded random values. What SQL can show is tested
//! in `tests/slt/types`.

mod keys;
mod rows;
mod wire;

use crate::datetime::{DAY, Date, Interval, Time, TimeTz};
use crate::{ArrayBuilder, Bump, Datum, DefaultEnvironment, DefinedType, Dimension, Field, Fields};
use crate::{Kind, Oid, Range, RangeBound, Shape, Timestamp, Type, Typmod};
use fastrand::Rng;

fn column_types() -> Vec<Type> {
    let scalars = Type::ALL
        .iter()
        .copied()
        .filter(|&ty| ty.is_ordered() && !ty.is_pseudo() && ![Type::AclItem].contains(&ty));
    let arrays = [Type::Int2, Type::Text, Type::Numeric, Type::NumRange].map(Type::array_or_self);
    let fields = [Type::Int4, Type::Text, arrays[1]].map(|ty| Field::new("f", ty, Typmod::NONE));
    let kind = Kind::Composite(Fields::new(fields.into()));
    let composite =
        DefinedType { oid: Oid(20000), schema: Oid::INVALID, name: "c".into(), kind }.intern();
    scalars.chain(arrays).chain([composite, composite.array_or_self()]).collect()
}

fn parse<'a>(ty: Type, text: &str, arena: &'a Bump) -> Datum<'a> {
    ty.parse_text(arena.alloc_str(text), &DefaultEnvironment, arena).unwrap()
}

/// Few letters, so that equal values and common prefixes are frequent.
fn word(rng: &mut Rng, letters: &[char], longest: usize) -> String {
    (0..rng.usize(..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect()
}

fn decimal(rng: &mut Rng) -> String {
    if rng.u8(..20) == 0 {
        return rng.choice(["nan", "inf", "-inf"]).unwrap().to_owned();
    }
    let longest = if rng.u8(..8) == 0 { 60 } else { 2 };
    let [whole, fraction] = [(); 2].map(|()| word(rng, &['0', '0', '1', '9'], longest));
    let exponent = if rng.bool() { 0 } else { rng.i32(-300..300) };
    format!("{}0{whole}.{fraction}e{exponent}", if rng.bool() { "-" } else { "" })
}

fn document(rng: &mut Rng, depth: usize) -> String {
    let count = rng.usize(..3);
    match rng.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => rng.choice(["null", "true", "false"]).unwrap().to_owned(),
        1 => rng.choice(["-1", "0", "1", "1.0", "1e30"]).unwrap().to_owned(),
        2 => format!("{:?}", word(rng, &['a', '"'], 2)),
        3 | 4 => format!(
            "[{}]",
            (0..count).map(|_| document(rng, depth - 1)).collect::<Vec<_>>().join(",")
        ),
        _ => {
            let member =
                |_| format!("{:?}:{}", word(rng, &['a', 'b'], 2), document(rng, depth - 1));
            format!("{{{}}}", (0..count).map(member).collect::<Vec<_>>().join(","))
        }
    }
}

/// A value that is not NULL. Every magnitude is about as likely as any other.
fn random_value<'a>(rng: &mut Rng, ty: Type, arena: &'a Bump) -> Datum<'a> {
    let mut signed = |bits: u32| rng.i64(..) >> rng.u32(64 - bits..64);
    match ty {
        Type::Bool => Datum::Bool(rng.bool()),
        Type::Char => Datum::Int(rng.i64(0..256)),
        Type::Int2 => Datum::Int(signed(16)),
        Type::Int4 => Datum::Int(signed(32)),
        Type::Int8 | Type::Xid8 | Type::PgLsn => Datum::Int(signed(64)),
        Type::Oid | Type::Xid | Type::Cid => Datum::Int((signed(32) as u32).into()),
        Type::Regtype => rng.choice([Type::Int4, Type::Char, Type::Bpchar]).unwrap().oid().into(),
        Type::Regconfig => parse(ty, rng.choice(["simple", "english"]).unwrap(), arena),
        Type::Regdictionary => parse(ty, rng.choice(["simple", "dutch_stem"]).unwrap(), arena),
        Type::TsVector | Type::TsQuery | Type::Hstore => {
            let [one, other] = [(); 2].map(|()| word(rng, &['a', 'B'], 2));
            let text = match ty {
                Type::TsVector => format!("a{one}:{},2A b{other}", rng.u8(1..4)),
                Type::TsQuery => {
                    format!("a{one} {} !b{other}", rng.choice(["&", "|", "<3>"]).unwrap())
                }
                _ => format!("a{one}=>b{other}, c=>NULL"),
            };
            parse(ty, &text, arena)
        }
        _ if ty.names_catalog_object() => Datum::Int((signed(32) as u32).into()),
        Type::Macaddr => parse(ty, &format!("{:012x}", rng.u64(..1 << 48)), arena),
        Type::Macaddr8 => parse(ty, &format!("{:016x}", rng.u64(..)), arena),
        Type::Int2Vector | Type::OidVector => parse(ty, &format!("{} 7", rng.u8(..3)), arena),
        _ if let Some(range) = ty.range().filter(|&range| range != ty) => {
            let only = range.to_text(random_value(rng, range, arena), &DefaultEnvironment);
            parse(ty, &format!("{{{only}}}"), arena)
        }
        Type::Tid => Datum::Int(signed(48) & ((1 << 48) - 1)),
        Type::Jsonb => parse(ty, &document(rng, 2), arena),
        Type::Date => Date::from_days(signed(32)).unwrap_or(Date::INFINITY).into(),
        Type::Time => Time(0).plus(signed(64)).into(),
        Type::TimeTz => {
            TimeTz { time: Time(signed(64).rem_euclid(DAY)), offset: signed(16) as i32 }.into()
        }
        Type::Interval => {
            let (months, days) = (signed(32) as i32, signed(32) as i32);
            Interval { months, days, micros: signed(63) }.to_datum(arena)
        }
        Type::Timestamp | Type::TimestampTz => {
            Timestamp(signed(64)).checked().unwrap_or(Timestamp::NEGATIVE_INFINITY).into()
        }
        Type::Float4 | Type::Float8 if rng.u8(..8) == 0 => {
            Datum::Float(rng.choice([0.0, -0.0, f64::INFINITY, f64::NAN, -f64::NAN]).unwrap())
        }
        Type::Float4 => Datum::Float(f32::from_bits(rng.u32(..)).into()),
        Type::Float8 => Datum::Float(f64::from_bits(rng.u64(..))),
        Type::Bit | Type::Varbit => parse(ty, &word(rng, &['0', '1'], 18), arena),
        Type::Uuid => parse(ty, &format!("{:032x}", rng.u128(..) >> rng.u32(..128)), arena),
        Type::Cidr => parse(ty, &format!("10.{}.0.0/{}", rng.u8(..3), rng.u8(16..=32)), arena),
        Type::Inet => {
            let start = rng.choice(["10.0.0.", "10.128.0.", "::", "fe80::"]).unwrap();
            parse(ty, &format!("{start}{}/{}", rng.u8(..3), rng.u8(..=32)), arena)
        }
        Type::Numeric => parse(ty, &decimal(rng), arena),
        Type::Bytea => Datum::text(arena.alloc_str(&word(rng, &['\0', '\x01', '\x02', 'ÿ'], 4))),
        _ if let Some(value) = random_nested(rng, ty, arena) => value,
        _ => parse(ty, &word(rng, &['\x01', ' ', 'a', 'ä', '"', '\\', ','], 4), arena),
    }
}

/// A value of an array, composite or range type.
fn random_nested<'a>(rng: &mut Rng, ty: Type, arena: &'a Bump) -> Option<Datum<'a>> {
    if let Some(element) = ty.element() {
        let dimension = |_| Dimension { length: rng.i32(1..3), lower: rng.i32(0..2) };
        let dimensions: Vec<_> = (0..2).map(dimension).collect();
        let dimensions = &dimensions[rng.usize(..3)..];
        let mut built = ArrayBuilder::new(element);
        let count = Dimension::count(dimensions).unwrap();
        built.extend((0..count).map(|_| random_or_null(rng, element, arena))).unwrap();
        return Some(built.finish_as(dimensions, arena).unwrap());
    }
    if let Some(shape) = Shape::named(ty) {
        let values = shape.fields().iter().map(|(_, field)| random_or_null(rng, field.ty, arena));
        return Some(shape.build(&values.collect::<Vec<_>>(), arena).unwrap());
    }
    let subtype = ty.subtype()?;
    let [lower, upper] = [(); 2].map(|()| random_or_null(rng, subtype, arena));
    let bounds = [RangeBound::lower(lower, rng.bool()), RangeBound::upper(upper, rng.bool())];
    Some(Range::new(ty, bounds).map_or(Range::EMPTY, |range| range.to_datum(arena)))
}

fn random_or_null<'a>(rng: &mut Rng, ty: Type, arena: &'a Bump) -> Datum<'a> {
    if rng.u8(..6) == 0 { Datum::Null } else { random_value(rng, ty, arena) }
}
