use super::*;
use crate::{SortOrder, key};
use std::cmp::Ordering;

fn key_of(ty: Type, value: Datum<'_>, order: SortOrder) -> Vec<u8> {
    let mut out = Vec::new();
    key::encode(ty, value, order, &mut out);
    out
}

fn expected_order(ty: Type, a: Datum<'_>, b: Datum<'_>, order: SortOrder) -> Ordering {
    match (a.is_null(), b.is_null()) {
        (false, false) if order.descending => ty.compare(b, a),
        (false, false) => ty.compare(a, b),
        (a, b) if order.nulls_first => b.cmp(&a),
        (a, b) => a.cmp(&b),
    }
}

#[test]
fn keys_sort_as_values_do_and_none_is_a_prefix_of_another() {
    let (mut rng, arena) = (Rng::with_seed(1), Bump::new());
    for ty in column_types() {
        for _ in 0..5000 {
            let order = SortOrder { descending: rng.bool(), nulls_first: rng.bool() };
            let [a, b] = [(); 2].map(|()| random_or_null(&mut rng, ty, &arena));
            let [a_key, b_key] = [a, b].map(|value| key_of(ty, value, order));
            assert_eq!(a_key.cmp(&b_key), expected_order(ty, a, b, order), "{ty}: {a:?}, {b:?}");
            assert_eq!(a_key.starts_with(&b_key), a_key == b_key, "{ty}: {a:?}, {b:?}");
            let (low, high) = key::NOT_NULL_BOUNDS;
            assert_eq!((low..high).contains(&a_key[0]), !a.is_null());
        }
    }
}

#[test]
fn values_that_only_look_different_have_one_key() {
    let arena = Bump::new();
    let key = |ty, text| key_of(ty, parse(ty, text, &arena), SortOrder::ASCENDING);
    assert_eq!(key(Type::Numeric, "1.0"), key(Type::Numeric, "1.000"));
    assert_eq!(key(Type::Bpchar, "a"), key(Type::Bpchar, "a  "));
    assert_eq!(key(Type::Float8, "0"), key(Type::Float4, "-0"));
    assert_eq!(key(Type::Int2, "-300"), key(Type::Int8, "-300"));
}

#[test]
fn an_integer_takes_only_its_significant_bytes() {
    let key = |value| key_of(Type::Int4, Datum::Int(value), SortOrder::ASCENDING);
    assert_eq!(key(0), [0x80]);
    assert_eq!(key(-1), [0x7F]);
    assert_eq!(key(5_000_000), [0x83, 0x4C, 0x4B, 0x40]);
    assert_eq!(key(i32::MIN.into()), [0x7B, 0x80, 0, 0, 0]);
}

#[test]
fn advancing_past_a_prefix_carries() {
    let mut prefix = vec![1, 0xFF, 0xFF];
    assert!(key::advance_past_prefix(&mut prefix));
    assert_eq!(prefix, [2]);
    assert!(!key::advance_past_prefix(&mut vec![0xFF]));
}
