//! The columns with which the standard describes a type, wherever one is used.

use super::qualified;
use crate::facts;
use crate::scope::Scope;
use crate::types::{DEFAULT_COLLATION, collation_of};
use crate::value::Value;
use unlatch_catalog::PG_CATALOG;
use unlatch_types::{Oid, Type, Typmod};

/// What PostgreSQL says that a string without a length may hold.
const UNLIMITED_BYTES: i32 = 1 << 30;
const DEFAULT_SECOND_DIGITS: i32 = 6;

/// Its schema and its name.
pub(super) fn name_of(ty: Type) -> (Oid, &'static str) {
    let ty = ty.uncollated();
    let named = if let Type::Array(element) = ty { element.get() } else { ty };
    (named.defined().map_or(PG_CATALOG, |it| it.schema), ty.name())
}

/// Serves those columns of a row. A domain is described by the type that it is over.
pub(crate) fn describe(
    scope: &Scope<'_>,
    column: &str,
    declared: Type,
    typmod: Typmod,
) -> Option<Value> {
    let (ty, typmod) = declared.domain().map_or((declared, typmod), |it| (it.base, it.typmod));
    let ty = ty.uncollated();
    Some(match column {
        "data_type" if ty.domain().is_none() && ty.element().is_some() => "ARRAY".into(),
        "data_type" if ty.defined().is_some() => "USER-DEFINED".into(),
        "data_type" => ty.to_string().into(),
        "character_maximum_length" => characters(ty, typmod).into(),
        "character_octet_length" => matches!(ty, Type::Text | Type::Varchar | Type::Bpchar)
            .then(|| characters(ty, typmod).map_or(UNLIMITED_BYTES, |count| 4 * count))
            .into(),
        "numeric_precision" => number(ty, typmod).0.into(),
        "numeric_precision_radix" => number(ty, typmod).1.into(),
        "numeric_scale" => number(ty, typmod).2.into(),
        "datetime_precision" => second_digits(ty, typmod).into(),
        "interval_type" if ty == Type::Interval => {
            ty.format(typmod).strip_prefix("interval ").map(str::to_uppercase).into()
        }
        _ if column.starts_with("collation_") => {
            let oid = Some(collation_of(declared)).filter(|&it| it != DEFAULT_COLLATION)?;
            let name = match scope.auxiliary(oid) {
                Some(it) => (it.schema, &*it.name),
                None => (PG_CATALOG, facts::COLLATIONS.with_oid(oid)?.text("collname")),
            };
            qualified(scope, column, "collation", name)?
        }
        _ => {
            let own = ["attribute_", "type_"].iter().find_map(|it| column.strip_prefix(it));
            qualified(scope, own.unwrap_or(column), "udt", name_of(ty))?
        }
    })
}

pub(crate) fn characters(ty: Type, typmod: Typmod) -> Option<i32> {
    match ty {
        _ if typmod.is_none() => None,
        Type::Varchar | Type::Bpchar => Some(typmod.characters() as i32),
        Type::Bit | Type::Varbit => Some(typmod.0),
        _ => None,
    }
}

/// The precision, its radix, and the scale.
pub(crate) fn number(ty: Type, typmod: Typmod) -> (Option<i32>, Option<i32>, Option<i32>) {
    match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => {
            (Some(8 * i32::from(ty.length())), Some(2), Some(0))
        }
        Type::Float4 => (Some(f32::MANTISSA_DIGITS as i32), Some(2), None),
        Type::Float8 => (Some(f64::MANTISSA_DIGITS as i32), Some(2), None),
        Type::Numeric => {
            let (precision, scale) =
                (!typmod.is_none()).then(|| typmod.precision_and_scale()).unzip();
            (precision, Some(10), scale)
        }
        _ => (None, None, None),
    }
}

pub(crate) fn second_digits(ty: Type, typmod: Typmod) -> Option<i32> {
    match ty {
        Type::Date => Some(0),
        _ if ty.defined().is_some() || !ty.is_temporal() => None,
        _ if typmod.is_none() => Some(DEFAULT_SECOND_DIGITS),
        Type::Interval => typmod.interval_precision().or(Some(DEFAULT_SECOND_DIGITS)),
        _ => Some(typmod.0),
    }
}
