//! The properties of index methods, of indexes and of their columns, as PostgreSQL's have them.

use super::{find, id, number};
use unlatch_catalog::IndexMethod::{self, *};
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_functions::{Call, declare};
use unlatch_types::{Array, Type};

/// Each with the methods that have it.
type Properties = &'static [(&'static str, &'static [IndexMethod])];

const OF_METHODS: Properties = &[
    ("can_order", &[Btree]),
    ("can_unique", &[Btree]),
    ("can_multi_col", &[Btree, Gist, Gin, Brin]),
    ("can_exclude", &[Btree, Hash, Gist, Spgist]),
    ("can_include", &[Btree, Gist, Spgist]),
];
const OF_INDEXES: Properties = &[
    ("clusterable", &[Btree, Gist]),
    ("index_scan", &[Btree, Hash, Gist, Spgist]),
    ("bitmap_scan", &IndexMethod::ALL),
    ("backward_scan", &[Btree, Hash]),
];
const OF_COLUMNS: Properties = &[
    ("orderable", &[Btree]),
    ("distance_orderable", &[]),
    ("returnable", &[Btree, Gist, Spgist]),
    ("search_array", &[Btree]),
    ("search_nulls", &[Btree, Gist, Spgist, Brin]),
];

pub(super) const TOPIC: Topic = &[declare! {
    #[function("pg_indexam_has_property")]
    Stable fn(oid: Oid, name: Text) -> Nullable<Bool> {
        Ok(method(oid).and_then(|it| has(OF_METHODS, it, as_str(name))))
    }

    #[function("pg_index_has_property")]
    Stable fn[call](index: Regclass, name: Text) -> Nullable<Bool> {
        Ok(method_of(call, index).and_then(|it| has(OF_INDEXES, it, as_str(name))))
    }

    #[function("pg_index_column_has_property")]
    Stable fn[call](index: Regclass, column: Int4, name: Text) -> Nullable<Bool> {
        Ok(column_has(call, index, column, &as_str(name).to_ascii_lowercase()))
    }
}];

fn method(oid: i64) -> Option<IndexMethod> {
    IndexMethod::ALL.into_iter().find(|it| it.oid() == id(oid))
}

fn method_of(call: &Call<'_, '_>, index: i64) -> Option<IndexMethod> {
    find(call, ("pg_class", "oid"), index, ["relam"]).find_map(|[oid]| method(number(&oid)))
}

fn has(properties: Properties, method: IndexMethod, name: &str) -> Option<bool> {
    properties.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.contains(&method))
}

fn column_has(call: &Call<'_, '_>, index: i64, column: i64, name: &str) -> Option<bool> {
    let method = method_of(call, index)?;
    let [count, options] =
        find(call, ("pg_index", "indexrelid"), index, ["indnatts", "indoption"]).next()?;
    let position = (1..=number(&count)).position(|it| it == column)?;
    let Some(option) = Array::read(Type::Int2Vector, options.as_datum()).iter().nth(position)
    else {
        // A column of INCLUDE.
        return matches!(name, "orderable" | "distance_orderable" | "returnable")
            .then_some(name == "returnable");
    };
    let (bit, is_set) = match name {
        "asc" => (1, false),
        "desc" => (1, true),
        "nulls_last" => (2, false),
        "nulls_first" => (2, true),
        _ => return has(OF_COLUMNS, method, name),
    };
    Some(method == Btree && (option.as_int() & bit != 0) == is_set)
}
