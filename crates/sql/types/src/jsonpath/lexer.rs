//! The tokens of a path.

use crate::{Numeric, Result, SqlError, SqlState};

const SPECIAL: &str = "?%$.[]{}()|&!=<>@#,*:-+/\" \t\n\r\x0C";
const PAIRS: [&str; 8] = ["&&", "||", "**", "<=", ">=", "==", "!=", "<>"];

#[derive(Clone, PartialEq)]
pub(super) enum Token<'t> {
    Symbol(&'t str),
    /// A keyword or a key.
    Word(String),
    String(String),
    Variable(String),
    Integer(Numeric),
    Decimal(Numeric),
    End,
}

pub(super) fn syntax_error(rest: &str) -> SqlError {
    let message = match rest {
        "" => "syntax error at end of jsonpath input".to_owned(),
        _ => format!("syntax error at or near \"{rest}\" of jsonpath input"),
    };
    SqlError::new(SqlState::SYNTAX_ERROR, message)
}

fn starts_word(text: &str) -> bool {
    text.starts_with(|it| !SPECIAL.contains(it))
}

/// The tokens, each with its text, up to and including [`Token::End`].
pub(super) fn tokens(mut rest: &str) -> Result<Vec<(Token<'_>, &str)>> {
    let mut tokens = Vec::new();
    loop {
        SqlError::check_memory()?;
        rest = rest.trim_ascii_start();
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| syntax_error(""))?.1;
            continue;
        }
        let before = rest;
        let token = match rest.as_bytes() {
            [] => Token::End,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => take_number(&mut rest)?,
            [b'"', ..] => Token::String(take_string(&mut rest)?),
            [b'$', next, ..] if *next == b'"' || starts_word(&rest[1..]) => {
                rest = &rest[1..];
                Token::Variable(take_string(&mut rest)?)
            }
            _ if starts_word(rest) => Token::Word(take_string(&mut rest)?),
            _ => {
                let symbol;
                (symbol, rest) =
                    rest.split_at(1 + usize::from(PAIRS.iter().any(|it| rest.starts_with(it))));
                Token::Symbol(if symbol == "<>" { "!=" } else { symbol })
            }
        };
        tokens.push((token, &before[..before.len() - rest.len()]));
        if before.is_empty() {
            return Ok(tokens);
        }
    }
}

/// The length of digits that single underscores may separate.
fn digits(text: &[u8], radix: u32) -> usize {
    let is_digit = |at: usize| text.get(at).is_some_and(|&it| char::from(it).is_digit(radix));
    (0..text.len())
        .take_while(|&at| is_digit(at) || (at > 0 && text[at] == b'_' && is_digit(at + 1)))
        .count()
}

fn take_number<'t>(rest: &mut &str) -> Result<Token<'t>> {
    let text = rest.as_bytes();
    let (whole, is_decimal) = match text {
        [b'0', b'x' | b'X', after @ ..] => (2 + digits(after, 16), false),
        [b'0', b'o' | b'O', after @ ..] => (2 + digits(after, 8), false),
        [b'0', b'b' | b'B', after @ ..] => (2 + digits(after, 2), false),
        [b'0', ..] => (1, true),
        _ => (digits(text, 10), true),
    };
    let mut end = whole;
    if is_decimal && text.get(end) == Some(&b'.') {
        end += 1 + digits(&text[end + 1..], 10);
    }
    if is_decimal && matches!(text.get(end), Some(b'e' | b'E')) {
        let start = end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        end = Some(digits(&text[start..], 10))
            .filter(|&count| count > 0)
            .map_or(end, |count| start + count);
    }
    if starts_word(&rest[end..]) || (!is_decimal && whole == 2) {
        return Err(syntax_error(&rest[..end]));
    }
    let value = rest[..end].parse()?;
    *rest = &rest[end..];
    Ok(if end == whole { Token::Integer(value) } else { Token::Decimal(value) })
}

/// With or without quotes.
fn take_string(rest: &mut &str) -> Result<String> {
    let (is_quoted, mut units) = (rest.starts_with('"'), Vec::new());
    *rest = &rest[usize::from(is_quoted)..];
    while is_quoted || starts_word(rest) {
        let character = match take_character(rest)? {
            '"' => break,
            '\\' => take_escape(rest)?,
            other => other.into(),
        };
        match char::from_u32(character) {
            Some(whole) => units.extend_from_slice(whole.encode_utf16(&mut [0; 2])),
            None => units.push(u16::try_from(character).map_err(|_| syntax_error(rest))?),
        }
    }
    if units.contains(&0) {
        return Err(SqlError::new(
            SqlState::UNTRANSLATABLE_CHARACTER,
            "unsupported Unicode escape sequence",
        )
        .with_detail("\\u0000 cannot be converted to text."));
    }
    String::from_utf16(&units).map_err(|_| {
        SqlError::new(
            SqlState::INVALID_TEXT_REPRESENTATION,
            "invalid input syntax for type jsonpath",
        )
        .with_detail("Unicode surrogates must come in pairs.")
    })
}

fn take_character(rest: &mut &str) -> Result<char> {
    let character = rest.chars().next().ok_or_else(|| syntax_error(""))?;
    *rest = &rest[character.len_utf8()..];
    Ok(character)
}

/// The code point that follows a backslash.
fn take_escape(rest: &mut &str) -> Result<u32> {
    let parts = match take_character(rest)? {
        'x' => rest.split_at_checked(2),
        'u' if rest.starts_with('{') => rest[1..].split_once('}').filter(|it| it.0.len() <= 6),
        'u' => rest.split_at_checked(4),
        other => return Ok("btnvfr".find(other).map_or(other.into(), |at| 8 + at as u32)),
    };
    let parts = parts.filter(|(digits, _)| !digits.starts_with('+'));
    let code =
        parts.and_then(|(digits, after)| Some((u32::from_str_radix(digits, 16).ok()?, after)));
    let (code, after) = code.ok_or_else(|| {
        SqlError::new(SqlState::SYNTAX_ERROR, "invalid escape sequence in jsonpath input")
    })?;
    *rest = after;
    Ok(code)
}
