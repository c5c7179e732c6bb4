//! Functions that look for elements in an array.

use super::read;
use crate::Call;
use crate::declare::{Declaration, function, operator};
use crate::value::*;
use unlatch_types::{Array, ArrayBuilder, Datum, Dimension, Result, SqlError, SqlState, Type};

/// Up to this many elements are sought one by one, rather than among sorted ones.
const FEW: usize = 8;

pub(super) const DECLARATIONS: &[Declaration] = declare! {
    #[operator("@>"), function("arraycontains")]
    Immutable fn[call](whole: AnyArray, part: AnyArray) -> Bool {
        Ok(!is_any_sought(read(call, 0, whole), read(call, 1, part), false)?)
    }

    #[operator("<@"), function("arraycontained")]
    Immutable fn[call](part: AnyArray, whole: AnyArray) -> Bool {
        Ok(!is_any_sought(read(call, 1, whole), read(call, 0, part), false)?)
    }

    #[operator("&&"), function("arrayoverlap")]
    Immutable fn[call](left: AnyArray, right: AnyArray) -> Bool {
        is_any_sought(read(call, 0, left), read(call, 1, right), true)
    }

    #[function("array_position")]
    Immutable fn[call](array: AnyCompatibleArray, sought: Nullable<AnyCompatible>) -> Nullable<Int4> {
        Ok(positions(call, array, sought)?.next())
    }

    #[function("array_position")]
    Immutable fn[call](array: AnyCompatibleArray, sought: Nullable<AnyCompatible>, start: Nullable<Int4>) -> Nullable<Int4> {
        let message = "initial position must not be null";
        let start = start.ok_or_else(|| SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message))?;
        Ok(positions(call, array, sought)?.find(|&position| position >= start))
    }

    #[function("array_positions")]
    Immutable fn[call](array: AnyCompatibleArray, sought: Nullable<AnyCompatible>) -> ArrayOf<Int4> {
        ArrayBuilder::collect(Type::Int4, positions(call, array, sought)?.map(Datum::Int), call.arena)
    }

    #[function("array_remove")]
    Immutable fn[call](array: AnyCompatibleArray, sought: Nullable<AnyCompatible>) -> AnyCompatibleArray {
        let array = read(call, 0, array);
        let (lower, matches) = (flat(array, "removing elements from")?, matcher(array, sought)?);
        let mut built = ArrayBuilder::new(array.element_type());
        built.extend(array.iter().filter(|&element| !matches(element)))?;
        built.finish_as(&[Dimension { length: built.len() as i32, lower }], call.arena)
    }

    #[function("array_replace")]
    Immutable fn[call](array: AnyCompatibleArray, sought: Nullable<AnyCompatible>, new: Nullable<AnyCompatible>) -> AnyCompatibleArray {
        let array = read(call, 0, array);
        let matches = matcher(array, sought)?;
        array.map(array.element_type(), call.arena, |old| Ok(if matches(old) { new.unwrap_or_default() } else { old }))
    }

    #[function("width_bucket")]
    Immutable fn[call](value: AnyCompatible, thresholds: AnyCompatibleArray) -> Int4 {
        bucket(value, read(call, 1, thresholds))
    }
};

/// The type of the elements, if they can be compared.
pub(super) fn ordered(array: Array<'_>) -> Result<Type> {
    let ty = array.element_type();
    if ty.is_ordered() || array.is_empty() {
        return Ok(ty);
    }
    let message = format!("could not identify an equality operator for type {ty}");
    Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message))
}

/// Whether some element of `sought` is among those of `array`, or for `false`, is not.
fn is_any_sought(array: Array<'_>, sought: Array<'_>, is_present: bool) -> Result<bool> {
    let (ty, elements) = (ordered(array)?, array.iter().filter(|element| !element.is_null()));
    if sought.len().min(array.len()) <= FEW {
        let has = |value| elements.clone().any(|element| ty.compare(element, value).is_eq());
        return Ok(sought.iter().any(|value| (!value.is_null() && has(value)) == is_present));
    }
    let mut sorted: Vec<_> = elements.collect();
    sorted.sort_unstable_by(|&left, &right| ty.compare(left, right));
    let has = |value| sorted.binary_search_by(|&element| ty.compare(element, value)).is_ok();
    Ok(sought.iter().any(|value| (!value.is_null() && has(value)) == is_present))
}

fn matcher<'a>(array: Array<'a>, sought: Option<Datum<'a>>) -> Result<impl Fn(Datum<'a>) -> bool> {
    let ty = ordered(array)?;
    Ok(move |element| ty.compare_nulls_last(element, sought.unwrap_or_default()).is_eq())
}

/// The lower bound of an array that must not have several dimensions.
fn flat(array: Array<'_>, work: &str) -> Result<i32> {
    match array.dimensions()[..] {
        [] => Ok(1),
        [only] => Ok(only.lower),
        _ => Err(SqlError::new(
            SqlState::FEATURE_NOT_SUPPORTED,
            format!("{work} multidimensional arrays is not supported"),
        )),
    }
}

fn positions<'a>(
    call: &Call<'_, 'a>,
    array: Datum<'a>,
    sought: Option<Datum<'a>>,
) -> Result<impl Iterator<Item = i64> + use<'a>> {
    let array = read(call, 0, array);
    let (lower, matches) = (flat(array, "searching for elements in")?, matcher(array, sought)?);
    Ok((i64::from(lower)..)
        .zip(array.iter())
        .filter(move |&(_, each)| matches(each))
        .map(|(at, _)| at))
}

fn bucket(value: Datum<'_>, thresholds: Array<'_>) -> Result<i64> {
    if thresholds.dimensions().len() > 1 {
        return Err(SqlError::new(
            SqlState::ARRAY_SUBSCRIPT_ERROR,
            "thresholds must be one-dimensional array",
        ));
    }
    if thresholds.has_nulls() {
        return Err(SqlError::new(
            SqlState::NULL_VALUE_NOT_ALLOWED,
            "thresholds array must not contain NULLs",
        ));
    }
    let (ty, mut low, mut high) = (ordered(thresholds)?, 0, thresholds.len());
    while low < high {
        let middle = low.midpoint(high);
        if ty.compare(value, thresholds.get(middle)).is_lt() {
            high = middle
        } else {
            low = middle + 1
        }
    }
    Ok(low as i64)
}
