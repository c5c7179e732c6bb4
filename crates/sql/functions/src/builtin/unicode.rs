//! Case, normal forms and escapes.

use super::bytes::keep;
use crate::Call;
use crate::declare::{Topic, defaults, function};
use crate::value::*;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::props::GeneralCategory;
use std::borrow::Cow;
use unlatch_types::{Casing, Result, SqlError, SqlState, general_category};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("lower")]
    Immutable fn[call](text: Text) -> Text { recased(call, text, u8::to_ascii_lowercase, Casing::lower) }

    #[function("upper")]
    Immutable fn[call](text: Text) -> Text { recased(call, text, u8::to_ascii_uppercase, Casing::upper) }

    #[function("casefold")]
    Immutable fn[call](text: Text) -> Text { recased(call, text, u8::to_ascii_lowercase, Casing::fold) }

    #[function("initcap")]
    Immutable fn[call](text: Text) -> Text {
        let casing = call.argument_types[0].casing();
        if casing != Casing::Ascii {
            return keep(call, casing.title(as_str(text)));
        }
        let follows_word = |at: usize| at > 0 && text[at - 1].is_ascii_alphanumeric();
        let case = |at| if follows_word(at) { u8::to_ascii_lowercase } else { u8::to_ascii_uppercase };
        Ok(call.arena.alloc_slice_fill_with(text.len(), |at| case(at)(&text[at])))
    }

    #[function("normalize"), defaults(&["NFC"])]
    Immutable fn[call](text: Text, form: Text) -> Text { keep(call, &*normalized(text, form)?) }

    #[function("is_normalized"), defaults(&["NFC"])]
    Immutable fn(text: Text, form: Text) -> Bool { Ok(normalized(text, form)?.as_bytes() == text) }

    #[function("unicode_assigned")]
    Immutable fn(text: Text) -> Bool {
        Ok(as_str(text).chars().all(|it| general_category(it) != GeneralCategory::Unassigned))
    }

    #[function("unicode_version"), function("icu_unicode_version")]
    Immutable fn[call]() -> Text { keep(call, format!("{}.{}", char::UNICODE_VERSION.0, char::UNICODE_VERSION.1)) }

    #[function("unistr")]
    Immutable fn[call](text: Text) -> Text { keep(call, unescaped(as_str(text))?) }
}];

#[inline]
fn recased<'a>(
    call: &Call<'_, 'a>,
    text: &[u8],
    of_ascii: impl Fn(&u8) -> u8,
    of_any: fn(Casing, &str) -> String,
) -> Result<&'a [u8]> {
    match call.argument_types[0].casing() {
        Casing::Ascii => Ok(call.arena.alloc_slice_fill_iter(text.iter().map(of_ascii))),
        casing => keep(call, of_any(casing, as_str(text))),
    }
}

fn normalized<'t>(text: &'t [u8], form: &[u8]) -> Result<Cow<'t, str>> {
    let text = as_str(text);
    Ok(match &*form.to_ascii_uppercase() {
        b"NFC" => ComposingNormalizerBorrowed::new_nfc().normalize(text),
        b"NFKC" => ComposingNormalizerBorrowed::new_nfkc().normalize(text),
        b"NFD" => DecomposingNormalizerBorrowed::new_nfd().normalize(text),
        b"NFKD" => DecomposingNormalizerBorrowed::new_nfkd().normalize(text),
        _ => {
            return Err(SqlError::invalid_parameter(format!(
                "invalid normalization form: {}",
                as_str(form)
            )));
        }
    })
}

fn unescaped(mut text: &str) -> Result<String> {
    let mut units = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (start, count) = match escape.bytes().next() {
            Some(b'\\') => {
                units.push(b'\\'.into());
                text = &escape[1..];
                continue;
            }
            Some(b'u') => (1, 4),
            Some(b'+') => (1, 6),
            Some(b'U') => (1, 8),
            _ => (0, 4),
        };
        let digits = escape
            .get(start..start + count)
            .filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
        let code = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match code.ok_or_else(|| SqlError::new(SqlState::SYNTAX_ERROR, "invalid Unicode escape"))? {
            code @ 1..=0xFFFF => units.push(code as u16),
            code if let Some(character @ '\u{1}'..) = char::from_u32(code) => {
                units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
            }
            code => {
                return Err(SqlError::invalid_parameter(format!(
                    "invalid Unicode code point: {code:04X}"
                )));
            }
        }
        text = &escape[start + count..];
    }
    units.extend(text.encode_utf16());
    String::from_utf16(&units)
        .map_err(|_| SqlError::new(SqlState::SYNTAX_ERROR, "invalid Unicode surrogate pair"))
}
