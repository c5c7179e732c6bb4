//! `fuzzystrmatch`: Soundex codes and edit distances.

use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_types::{Result, SqlError};

const MAX_CHARACTERS: usize = 255;
const SOUNDEX_LENGTH: usize = 4;

pub(crate) const TOPIC: Topic = &[declare! {
    #[function("soundex"), function("text_soundex")]
    Immutable fn[call](text: Text) -> Text { Ok(call.arena.alloc_slice_copy(&soundex(text))) }

    #[function("difference")]
    Immutable fn(one: Text, other: Text) -> Int4 {
        let (one, other) = (soundex(one), soundex(other));
        Ok((0..SOUNDEX_LENGTH).filter(|&at| one.get(at) == other.get(at)).count() as i64)
    }

    #[function("levenshtein")]
    Immutable fn(from: Text, to: Text) -> Int4 { distance(from, to, [1; 3]) }

    #[function("levenshtein")]
    Immutable fn(from: Text, to: Text, insertion: Int4, deletion: Int4, change: Int4) -> Int4 {
        distance(from, to, [insertion, deletion, change])
    }

    #[function("levenshtein_less_equal")]
    Immutable fn(from: Text, to: Text, most: Int4) -> Int4 { distance(from, to, [1; 3]).map(|it| bounded(it, most, from, to)) }

    #[function("levenshtein_less_equal")]
    Immutable fn(from: Text, to: Text, insertion: Int4, deletion: Int4, change: Int4, most: Int4) -> Int4 {
        distance(from, to, [insertion, deletion, change]).map(|it| bounded(it, most, from, to))
    }
}];

fn soundex(text: &[u8]) -> Vec<u8> {
    let class = |byte: u8| {
        if byte.is_ascii_uppercase() {
            b"01230120022455012623010202"[usize::from(byte - b'A')]
        } else {
            byte
        }
    };
    let text = text.to_ascii_uppercase();
    let Some(first) = text.iter().position(u8::is_ascii_uppercase) else { return Vec::new() };
    let changes = text[first..]
        .windows(2)
        .filter(|it| it[1].is_ascii_uppercase() && class(it[0]) != class(it[1]));
    let digits = changes
        .map(|it| class(it[1]))
        .filter(|&digit| digit != b'0')
        .chain(std::iter::repeat(b'0'));
    [text[first]].into_iter().chain(digits).take(SOUNDEX_LENGTH).collect()
}

fn bounded(distance: i64, most: i64, from: &[u8], to: &[u8]) -> i64 {
    if most < 0 || from.is_empty() || to.is_empty() { distance } else { distance.min(most + 1) }
}

fn distance(from: &[u8], to: &[u8], [insertion, deletion, change]: [i64; 3]) -> Result<i64> {
    let [from, to] = [from, to].map(|it| as_str(it).chars().collect::<Vec<_>>());
    if from.len().max(to.len()) > MAX_CHARACTERS && from.len().min(to.len()) > 0 {
        let message =
            format!("levenshtein argument exceeds maximum length of {MAX_CHARACTERS} characters");
        return Err(SqlError::invalid_parameter(message));
    }
    // What it costs to turn each prefix of `from` into the part of `to` that has been read.
    let mut costs: Vec<_> = (0..=from.len() as i64).map(|length| length * deletion).collect();
    for wanted in to {
        let mut diagonal = costs[0];
        costs[0] += insertion;
        for (at, &found) in from.iter().enumerate() {
            let changed = std::mem::replace(&mut diagonal, costs[at + 1])
                + if found == wanted { 0 } else { change };
            costs[at + 1] = changed.min(diagonal + insertion).min(costs[at] + deletion);
        }
    }
    Int4::checked(costs[from.len()])
}
