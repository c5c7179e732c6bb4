//! `unaccent`.
//!
//! `unaccent.txt` has each character with its replacement, and a tab after each such rule. They are
//! PostgreSQL 18's rules, which derive from the Unicode Character Database and the CLDR.

use std::collections::HashMap;
use std::sync::LazyLock;
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_types::{Bump, SqlError};

static RULES: LazyLock<HashMap<char, &str>> = LazyLock::new(|| {
    let rules = include_str!("unaccent.txt").split(['\t', '\n']).map(str::chars);
    rules.filter_map(|mut rule| Some((rule.next()?, rule.as_str()))).collect()
});

pub(crate) const TOPIC: Topic = &[declare! {
    #[function("unaccent")]
    Stable fn[call](text: Text) -> Text { Ok(unaccent(text, call.arena)) }

    #[function("unaccent")]
    Stable fn[call](dictionary: Text, text: Text) -> Text {
        match as_str(dictionary).rsplit('.').next() {
            Some("unaccent") => Ok(unaccent(text, call.arena)),
            _ => Err(SqlError::unsupported("unaccent with another dictionary")),
        }
    }
}];

fn unaccent<'a>(text: &'a [u8], arena: &'a Bump) -> &'a [u8] {
    if text.is_ascii() {
        return text;
    }
    let mut plain = String::with_capacity(text.len());
    for character in as_str(text).chars() {
        match RULES.get(&character) {
            Some(replacement) => plain.push_str(replacement),
            None => plain.push(character),
        }
    }
    arena.alloc_str(&plain).as_bytes()
}
