//! From a string to an array of its parts, and back.

use super::read;
use crate::Call;
use crate::builtin::string::check_size;
use crate::declare::{Declaration, function};
use crate::value::*;
use unlatch_types::{ArrayBuilder, Bump, Datum, Result, Type};

pub(super) const DECLARATIONS: &[Declaration] = declare! {
    #[function("string_to_array")]
    Immutable fn[call](text: Text, delimiter: Nullable<Text>) -> ArrayOf<Text> {
        split(text, delimiter, None, call.arena)
    }

    #[function("string_to_array")]
    Immutable fn[call](text: Text, delimiter: Nullable<Text>, null: Nullable<Text>) -> ArrayOf<Text> {
        split(text, delimiter, null, call.arena)
    }

    #[function("array_to_string")]
    Stable fn[call](array: AnyArray, delimiter: Text) -> Text { join(call, array, delimiter, None) }

    #[function("array_to_string")]
    Stable fn[call](array: AnyArray, delimiter: Text, null: Nullable<Text>) -> Text {
        join(call, array, delimiter, null)
    }
};

/// Without a delimiter, each character is a part. A part that equals `null` is NULL.
pub(super) fn split<'a>(
    text: &[u8],
    delimiter: Option<&[u8]>,
    null: Option<&[u8]>,
    arena: &'a Bump,
) -> Result<Datum<'a>> {
    let text = as_str(text);
    let parts: &mut dyn Iterator<Item = &str> = match delimiter.map(as_str) {
        _ if text.is_empty() => &mut std::iter::empty(),
        None => &mut text.split_inclusive(|_| true),
        Some("") => &mut std::iter::once(text),
        Some(delimiter) => &mut text.split(delimiter),
    };
    let values = parts
        .map(|part| if Some(part.as_bytes()) == null { Datum::Null } else { Datum::text(part) });
    ArrayBuilder::collect(Type::Text, values, arena)
}

fn join<'a>(
    call: &Call<'_, 'a>,
    array: Datum<'a>,
    delimiter: &[u8],
    null: Option<&[u8]>,
) -> Result<&'a [u8]> {
    let (array, mut text) = (read(call, 0, array), Vec::new());
    let shown = array.iter().filter(|element| !element.is_null() || null.is_some());
    for (position, element) in shown.enumerate() {
        text.extend_from_slice(if position == 0 { &[] } else { delimiter });
        match null.filter(|_| element.is_null()) {
            Some(null) => text.extend_from_slice(null),
            None => array.element_type().write_text(element, call.context, &mut text),
        }
        check_size(text.len())?;
    }
    Ok(call.arena.alloc_slice_copy(&text))
}
