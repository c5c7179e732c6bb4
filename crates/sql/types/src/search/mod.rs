//! The values of full-text search: a document's lexemes, and a question about them.

mod configuration;
pub(crate) mod query;
mod query_text;
mod vector;

pub use configuration::{Configuration, LANGUAGES};
pub use query::{Connective, MAX_DISTANCE, Node, Query, QueryBuilder, Word};
pub use query_text::parse_query;
pub use vector::{Lexeme, Position, Vector, VectorBuilder, Weight};

use crate::codec::is_blank;
use crate::{Result, SqlError, SqlState};

pub const MAX_LEXEME_BYTES: usize = 2046;
/// Of all the lexemes of one value.
const MAX_BYTES: usize = (1 << 20) - 1;

fn syntax_error(type_name: &str, text: &str) -> SqlError {
    SqlError::new(SqlState::SYNTAX_ERROR, format!("syntax error in {type_name}: \"{text}\""))
}

fn check_length(lexeme: &[u8]) -> Result<()> {
    if lexeme.len() > MAX_LEXEME_BYTES {
        let message =
            format!("word is too long ({} bytes, max {MAX_LEXEME_BYTES} bytes)", lexeme.len());
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}

/// Takes a lexeme off the front. Without quotes it ends at a blank, a colon or one of `delimiters`.
fn take_lexeme(rest: &mut &str, delimiters: &str) -> Option<String> {
    let is_quoted = rest.starts_with('\'');
    let (mut characters, mut lexeme) = (rest[usize::from(is_quoted)..].chars(), String::new());
    loop {
        *rest = characters.as_str();
        match characters.next() {
            Some('\\') => lexeme.push(characters.next()?),
            Some('\'') if is_quoted => {
                *rest = characters.as_str();
                if characters.next() != Some('\'') {
                    break;
                }
                lexeme.push('\'');
            }
            None if is_quoted => return None,
            Some(other) if is_quoted => lexeme.push(other),
            Some(':') if !lexeme.is_empty() => break,
            Some(other) if !is_blank(other) && !delimiters.contains(other) => lexeme.push(other),
            _ => break,
        }
    }
    Some(lexeme).filter(|lexeme| !lexeme.is_empty())
}

/// Takes digits off the front. A number that is too great becomes the greatest.
fn take_number(rest: &mut &str) -> Option<u32> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
}

fn write_lexeme(lexeme: &[u8], out: &mut Vec<u8>) {
    out.push(b'\'');
    for &byte in lexeme {
        out.extend(std::iter::repeat_n(byte, 1 + usize::from(matches!(byte, b'\'' | b'\\'))));
    }
    out.push(b'\'');
}
