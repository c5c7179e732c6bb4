//! The functions that PostgreSQL has for every type, and names by a pattern: those behind the
//! operators, such as `int4pl`, and those that give a binary form, such as `int4send`.

use crate::value::{Any, Bytea};
use crate::{Function, operators_named};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use unlatch_types::Type;

/// Each operator's symbol, its number of operands, and how the name ends: for most types, and for `numeric`.
const ENDINGS: &[(&str, usize, &str, &str)] = &[
    ("=", 2, "eq", "eq"),
    ("<>", 2, "ne", "ne"),
    ("<", 2, "lt", "lt"),
    ("<=", 2, "le", "le"),
    (">", 2, "gt", "gt"),
    (">=", 2, "ge", "ge"),
    ("+", 2, "pl", "add"),
    ("-", 2, "mi", "sub"),
    ("*", 2, "mul", "mul"),
    ("/", 2, "div", "div"),
    ("%", 2, "mod", "mod"),
    ("+", 1, "up", "uplus"),
    ("-", 1, "um", "uminus"),
    ("@", 1, "abs", "abs"),
    ("&", 2, "and", ""),
    ("|", 2, "or", ""),
    ("#", 2, "xor", ""),
    ("||", 2, "cat", ""),
    ("~~", 2, "like", ""),
    ("!~~", 2, "nlike", ""),
    ("~", 2, "regexeq", ""),
];

static SEND: Function = scalar!(Immutable fn[call](value: Any) -> Bytea {
    let mut bytes = Vec::new();
    call.argument_types[0].write_binary(value, &mut bytes);
    Ok(call.arena.alloc_slice_copy(&bytes))
});

static FUNCTIONS: LazyLock<FxHashMap<&'static str, [&'static Function; 1]>> = LazyLock::new(|| {
    let mut functions = FxHashMap::default();
    let mut add = |name: String, function: Function| {
        let name = &*name.leak();
        functions
            .insert(name, [&*Box::leak(Box::new(Function { name, comparison: None, ..function }))]);
    };
    for &(symbol, operands, usual, of_numeric) in ENDINGS {
        for operator in operators_named(symbol).iter().filter(|it| it.arguments.len() == operands) {
            let ending = if operator.arguments[0] == Type::Numeric { of_numeric } else { usual };
            if let Some(stem) = stem(operator.arguments[0], operator.arguments[operands - 1]) {
                add(stem + ending, **operator);
            }
        }
    }
    for ty in Type::ALL.iter().filter(|ty| !ty.is_pseudo()) {
        if let Some(stem) = stem(*ty, *ty) {
            add(stem + "send", Function { arguments: std::slice::from_ref(ty), ..SEND });
        }
    }
    functions
});

/// How the names start for operands of these types.
fn stem(left: Type, right: Type) -> Option<String> {
    use Type::*;
    Some(match (left, right) {
        (Int2 | Int4 | Int8, Int2 | Int4 | Int8) | (Float4 | Float8, Float4 | Float8)
            if left != right =>
        {
            format!("{}{}", left.name(), right.name().trim_start_matches(char::is_alphabetic))
        }
        _ if left != right => return None,
        (
            Bool | Char | Name | Int2 | Int4 | Int8 | Float4 | Float8 | Text | Varchar | Bpchar
            | Bytea | Oid | Tid | Xid | Bit | Varbit,
            _,
        ) => left.name().to_owned(),
        (
            Numeric | Date | Time | TimeTz | Timestamp | TimestampTz | Interval | Uuid | Json
            | Jsonb | Macaddr | Macaddr8 | PgLsn,
            _,
        ) => format!("{}_", left.name()),
        _ => return None,
    })
}

pub(crate) fn named(name: &str) -> &'static [&'static Function] {
    FUNCTIONS.get(name).map_or(&[], |only| only)
}
