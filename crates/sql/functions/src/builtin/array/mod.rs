//! The functions and operators of arrays.

mod building;
mod rows;
mod searching;
mod text;

pub use rows::Elements;
pub(crate) use rows::stack_arrays;

use crate::Call;
use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types::{Array, Datum, Dimension};

pub(super) const TOPIC: Topic = &[
    building::DECLARATIONS,
    rows::DECLARATIONS,
    searching::DECLARATIONS,
    text::DECLARATIONS,
    declare! {
        #[function("array_ndims")]
        Immutable fn[call](array: AnyArray) -> Nullable<Int4> {
            Ok(Some(read(call, 0, array).dimensions().len() as i64).filter(|&rank| rank > 0))
        }

        #[function("array_dims")]
        Immutable fn[call](array: AnyArray) -> Nullable<Text> {
            let dimensions = read(call, 0, array).dimensions();
            let bounds = dimensions.iter().map(|each| format!("[{}:{}]", each.lower, each.upper()));
            let text = call.arena.alloc_str(&bounds.collect::<String>()).as_bytes();
            Ok(Some(text).filter(|text| !text.is_empty()))
        }

        #[function("array_lower")]
        Immutable fn[call](array: AnyArray, number: Int4) -> Nullable<Int4> {
            Ok(dimension(read(call, 0, array), number).map(|found| found.lower.into()))
        }

        #[function("array_upper")]
        Immutable fn[call](array: AnyArray, number: Int4) -> Nullable<Int4> {
            Ok(dimension(read(call, 0, array), number).map(|found| found.upper().into()))
        }

        #[function("array_length")]
        Immutable fn[call](array: AnyArray, number: Int4) -> Nullable<Int4> {
            Ok(dimension(read(call, 0, array), number).map(|found| found.length.into()))
        }

        #[function("cardinality")]
        Immutable fn[call](array: AnyArray) -> Int4 { Ok(read(call, 0, array).len() as i64) }
    },
];

/// The argument at `position`.
fn read<'a>(call: &Call<'_, '_>, position: usize, array: Datum<'a>) -> Array<'a> {
    Array::read(call.argument_types[position], array)
}

/// Counted from 1.
fn dimension(array: Array<'_>, number: i64) -> Option<Dimension> {
    array.dimensions().get(usize::try_from(number - 1).ok()?).copied()
}
