//! How much memory the C parser will take. It uses `malloc`, which nobody counts, and cannot be
//! stopped once it has started.

use super::continuation::{part_length, token_length};
use unlatch_base::memory::NOTABLE_BYTES;

/// Above what the densest grammar, such as `a+a+a`, takes for each token.
const TOKEN_BYTES: usize = 192;
/// The text is copied for C and for the scanner, and a literal grows by doubling and is copied again.
const COPIES: usize = 5;

/// Nothing for a short text, so that a statement which frees memory parses when there is none.
pub(super) fn bytes_to_parse(text: &str) -> usize {
    if text.len() < NOTABLE_BYTES {
        return 0;
    }
    count_tokens(text) * TOKEN_BYTES + text.len() * COPIES
}

fn count_tokens(text: &str) -> usize {
    let (mut tokens, mut rest) = (0, text);
    loop {
        rest = rest.trim_ascii_start();
        let length = match rest.as_bytes() {
            [] => None,
            [b'\'', ..] => part_length(rest, false),
            [b'E' | b'e', b'\'', ..] => part_length(&rest[1..], true).map(|length| length + 1),
            _ => token_length(rest),
        };
        // The parser stops at what has no end, too.
        let Some(next) = length.and_then(|length| rest.get(length..)) else { return tokens };
        (tokens, rest) = (tokens + 1, next);
    }
}
