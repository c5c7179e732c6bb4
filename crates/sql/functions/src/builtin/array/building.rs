//! Functions that make an array from arrays and elements.

use super::read;
use crate::Call;
use crate::declare::{Declaration, defaults, function, named, operator};
use crate::value::*;
use unlatch_types::{
    Array, ArrayBuilder, Datum, Dimension, Dimensions, Result, SqlError, SqlState,
};

pub(super) const DECLARATIONS: &[Declaration] = declare! {
    #[function("array_append"), operator("||")]
    Immutable fn[call](array: Nullable<AnyCompatibleArray>, last: Nullable<AnyCompatible>) -> AnyCompatibleArray {
        let array = read(call, 0, array.unwrap_or(Array::EMPTY));
        grown(call, array, &mut array.iter().chain([last.unwrap_or_default()]))
    }

    #[function("array_prepend"), operator("||")]
    Immutable fn[call](first: Nullable<AnyCompatible>, array: Nullable<AnyCompatibleArray>) -> AnyCompatibleArray {
        let array = read(call, 1, array.unwrap_or(Array::EMPTY));
        grown(call, array, &mut [first.unwrap_or_default()].into_iter().chain(array.iter()))
    }

    #[function("array_cat"), operator("||")]
    Immutable fn[call](left: Nullable<AnyCompatibleArray>, right: Nullable<AnyCompatibleArray>) -> Nullable<AnyCompatibleArray> {
        match (left, right) {
            (Some(Array::EMPTY) | None, Some(_)) => Ok(right),
            (_, Some(Array::EMPTY) | None) => Ok(left),
            (Some(left), Some(right)) => concatenate(call, read(call, 0, left), read(call, 1, right)).map(Some),
        }
    }

    #[function("array_fill")]
    Immutable fn[call](value: Nullable<AnyElement>, lengths: Nullable<ArrayOf<Int4>>) -> AnyArray {
        let lengths = numbers(call, lengths)?;
        fill(call, value, &lengths, &vec![1; lengths.len()])
    }

    #[function("array_fill")]
    Immutable fn[call](value: Nullable<AnyElement>, lengths: Nullable<ArrayOf<Int4>>, lowers: Nullable<ArrayOf<Int4>>) -> AnyArray {
        fill(call, value, &numbers(call, lengths)?, &numbers(call, lowers)?)
    }

    #[function("trim_array")]
    Immutable fn[call](array: AnyArray, count: Int4) -> AnyArray {
        let mut items = Items::of(read(call, 0, array));
        let count = items.check_count(count, "number of elements to trim", SqlState::ARRAY_SUBSCRIPT_ERROR)?;
        items.order.truncate(items.order.len() - count);
        items.dimensions.iter_mut().for_each(|dimension| dimension.lower = 1);
        items.finish(call)
    }

    #[function("array_reverse")]
    Immutable fn[call](array: AnyArray) -> AnyArray {
        let mut items = Items::of(read(call, 0, array));
        items.order.reverse();
        items.finish(call)
    }

    #[function("array_shuffle")]
    Volatile fn[call](array: AnyArray) -> AnyArray {
        let mut items = Items::of(read(call, 0, array));
        fastrand::shuffle(&mut items.order);
        items.finish(call)
    }

    #[function("array_sample")]
    Volatile fn[call](array: AnyArray, count: Int4) -> AnyArray {
        let mut items = Items::of(read(call, 0, array));
        let count = items.check_count(count, "sample size", SqlState::INVALID_PARAMETER_VALUE)?;
        fastrand::shuffle(&mut items.order);
        items.order.truncate(count);
        items.dimensions.iter_mut().take(1).for_each(|dimension| dimension.lower = 1);
        items.finish(call)
    }

    #[function("array_sort"), named(&["array", "descending"]), defaults(&["false"])]
    Immutable fn[call](array: AnyArray, descending: Bool) -> AnyArray {
        sort(call, array, descending, descending)
    }

    #[function("array_sort"), named(&["array", "descending", "nulls_first"])]
    Immutable fn[call](array: AnyArray, descending: Bool, nulls_first: Bool) -> AnyArray {
        sort(call, array, descending, nulls_first)
    }
};

/// An array with one more element, and the same lower bound.
fn grown<'a>(
    call: &Call<'_, 'a>,
    old: Array<'a>,
    values: &mut dyn Iterator<Item = Datum<'a>>,
) -> Result<Datum<'a>> {
    let lower = match old.dimensions()[..] {
        [] => 1,
        [only] => only.lower,
        _ => {
            let message = "argument must be empty or one-dimensional array";
            return Err(SqlError::new(SqlState::DATA_EXCEPTION, message));
        }
    };
    let mut built = ArrayBuilder::new(old.element_type());
    built.extend(values)?;
    built.finish_as(&[Dimension { length: built.len() as i32, lower }], call.arena)
}

/// Joins along the first dimension. An array of one dimension less joins as one item.
fn concatenate<'a>(call: &Call<'_, 'a>, left: Array<'a>, right: Array<'a>) -> Result<Datum<'a>> {
    let (mut larger, mut other) = (left.dimensions(), right.dimensions());
    if other.len() > larger.len() {
        std::mem::swap(&mut larger, &mut other);
    }
    let added = if other.len() == larger.len() { other.remove(0).length } else { 1 };
    if larger[1..] != other[..] {
        return Err(SqlError::new(
            SqlState::ARRAY_SUBSCRIPT_ERROR,
            "cannot concatenate incompatible arrays",
        ));
    }
    larger[0].length += added;
    let mut built = ArrayBuilder::new(left.element_type());
    built.extend(left.iter().chain(right.iter()))?;
    built.finish_as(&larger, call.arena)
}

fn wrong_subscripts() -> SqlError {
    SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts")
}

/// The lengths or the lower bounds that `array_fill` is given.
fn numbers(call: &Call<'_, '_>, array: Option<Datum<'_>>) -> Result<Vec<i32>> {
    let null = |message| SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message);
    let array = array.ok_or_else(|| null("dimension array or low bound array cannot be null"))?;
    match read(call, 1, array) {
        array if array.dimensions().len() > 1 => Err(wrong_subscripts()),
        array if array.has_nulls() => Err(null("dimension values cannot be null")),
        array => Ok(array.iter().map(|number| number.as_int() as i32).collect()),
    }
}

fn fill<'a>(
    call: &Call<'_, 'a>,
    value: Option<Datum<'a>>,
    lengths: &[i32],
    lowers: &[i32],
) -> Result<Datum<'a>> {
    if lengths.len() != lowers.len() {
        return Err(wrong_subscripts());
    }
    let dimensions =
        lengths.iter().zip(lowers).map(|(&length, &lower)| Dimension { length, lower });
    let dimensions: Dimensions = dimensions.collect();
    let mut built = ArrayBuilder::new(call.argument_types[0]);
    built.extend(std::iter::repeat_n(value.unwrap_or_default(), Dimension::count(&dimensions)?))?;
    built.finish_as(&dimensions, call.arena)
}

/// The items of an array's first dimension, to be chosen from and rearranged.
struct Items<'a> {
    array: Array<'a>,
    dimensions: Dimensions,
    /// How many elements an item has.
    size: usize,
    order: Vec<usize>,
}

impl<'a> Items<'a> {
    fn of(array: Array<'a>) -> Self {
        let dimensions = array.dimensions();
        let count = dimensions.first().map_or(0, |first| first.length as usize);
        Self { array, dimensions, size: array.len() / count.max(1), order: (0..count).collect() }
    }

    fn check_count(&self, count: i64, what: &str, state: SqlState) -> Result<usize> {
        let error =
            || SqlError::new(state, format!("{what} must be between 0 and {}", self.order.len()));
        usize::try_from(count).ok().filter(|&count| count <= self.order.len()).ok_or_else(error)
    }

    fn elements(&self, item: usize) -> impl Iterator<Item = Datum<'a>> {
        (item * self.size..(item + 1) * self.size).map(|position| self.array.get(position))
    }

    fn finish(mut self, call: &Call<'_, 'a>) -> Result<Datum<'a>> {
        let mut built = ArrayBuilder::new(self.array.element_type());
        built.extend(self.order.iter().flat_map(|&item| self.elements(item)))?;
        if let Some(first) = self.dimensions.first_mut() {
            first.length = self.order.len() as i32;
        }
        built.finish_as(&self.dimensions, call.arena)
    }
}

fn sort<'a>(
    call: &Call<'_, 'a>,
    array: Datum<'a>,
    descending: bool,
    nulls_first: bool,
) -> Result<Datum<'a>> {
    let mut items = Items::of(read(call, 0, array));
    let (ty, mut order) =
        (super::searching::ordered(items.array)?, std::mem::take(&mut items.order));
    let is_flat = items.dimensions.len() == 1;
    order.sort_by(|&left, &right| {
        let mut orders = items.elements(left).zip(items.elements(right)).map(|(left, right)| {
            let reversed = if is_flat && (left.is_null() || right.is_null()) {
                nulls_first
            } else {
                descending
            };
            let order = ty.compare_nulls_last(left, right);
            if reversed { order.reverse() } else { order }
        });
        orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    });
    Items { order, ..items }.finish(call)
}
