//! Cuts a body into tokens, finely enough to find where the SQL within it starts and ends.

use std::ops::Range;
use unlatch_types::{Result, SqlError, SqlState, truncate_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in quotes, or `$1`.
    Name,
    String,
    Number,
    Symbol,
    End,
}

pub struct Token {
    pub kind: Kind,
    /// What a word, a name or a symbol reads as.
    pub text: String,
    pub span: Range<usize>,
    pub line: u32,
}

const PAIRS: [&str; 9] = [":=", "..", "::", "<<", ">>", "=>", "<=", ">=", "!="];

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text == text
    }

    pub fn name(&self) -> Option<&str> {
        matches!(self.kind, Kind::Word | Kind::Name).then_some(&self.text)
    }
}

/// The last is [`Kind::End`].
pub fn tokens(source: &str) -> Result<Vec<Token>> {
    let (mut all, mut at, mut line) = (Vec::<Token>::new(), 0, 1);
    loop {
        let start = at + blank_length(&source[at..])?;
        let (kind, length) = measure(&source[start..])?;
        let (span, lines) = (start..start + length, |range: Range<usize>| {
            source[range].matches('\n').count() as u32
        });
        let written = &source[span.clone()];
        let text = match kind {
            Kind::Word => truncate_name(&written.to_ascii_lowercase()).to_owned(),
            Kind::Name if written.starts_with('"') => {
                truncate_name(&written[1..length - 1].replace("\"\"", "\"")).to_owned()
            }
            Kind::String => String::new(),
            _ => written.to_owned(),
        };
        line += lines(at..start);
        match all.last_mut() {
            // A string may go on in the next line.
            Some(last)
                if last.kind == Kind::String
                    && written.starts_with('\'')
                    && lines(at..start) > 0 =>
            {
                last.span.end = span.end;
            }
            _ => all.push(Token { kind, text, span: span.clone(), line }),
        }
        if kind == Kind::End {
            return Ok(all);
        }
        (at, line) = (span.end, line + lines(span));
    }
}

fn unterminated(what: &str) -> SqlError {
    SqlError::new(SqlState::SYNTAX_ERROR, format!("unterminated {what}"))
}

/// Of the white space and the comments at the start.
fn blank_length(text: &str) -> Result<usize> {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0);
    loop {
        match &bytes[at..] {
            [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
            [b'*', b'/', ..] if depth > 0 => (at, depth) = (at + 2, depth - 1),
            [] if depth > 0 => return Err(unterminated("/* comment")),
            [byte, ..] if depth > 0 || byte.is_ascii_whitespace() => at += 1,
            rest @ [b'-', b'-', ..] => {
                at += rest.iter().take_while(|&&it| !matches!(it, b'\n' | b'\r')).count()
            }
            _ => return Ok(at),
        }
    }
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

/// The kind and the length of the first token.
fn measure(text: &str) -> Result<(Kind, usize)> {
    let bytes = text.as_bytes();
    let run = |from: usize, goes_on: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|&&it| goes_on(it)).count()
    };
    let is_in_word = |byte: u8| is_letter(byte) || byte.is_ascii_digit();
    Ok(match bytes {
        [] => (Kind::End, 0),
        [b'\'', ..] => (Kind::String, quoted_length(bytes, false)?),
        [b'e' | b'E', b'\'', ..] => (Kind::String, 1 + quoted_length(&bytes[1..], true)?),
        [b'"', ..] => (Kind::Name, quoted_length(bytes, false)?),
        [b'$', b'0'..=b'9', ..] => (Kind::Name, run(1, |it| it.is_ascii_digit())),
        [b'$', ..] if bytes.get(run(1, is_in_word)) == Some(&b'$') => {
            let tag = &text[..=run(1, is_in_word)];
            let inside =
                text[tag.len()..].find(tag).ok_or_else(|| unterminated("dollar-quoted string"))?;
            (Kind::String, inside + 2 * tag.len())
        }
        [b'0'..=b'9', ..] => match run(0, is_in_word) {
            whole if bytes[whole..].starts_with(b".") && !bytes[whole..].starts_with(b"..") => {
                (Kind::Number, run(whole + 1, is_in_word))
            }
            whole => (Kind::Number, whole),
        },
        &[first, ..] if is_letter(first) => {
            (Kind::Word, run(0, |it| is_letter(it) || it.is_ascii_digit() || it == b'$'))
        }
        _ => (Kind::Symbol, if PAIRS.iter().any(|&pair| text.starts_with(pair)) { 2 } else { 1 }),
    })
}

fn quoted_length(bytes: &[u8], has_escapes: bool) -> Result<usize> {
    let (quote, mut at) = (bytes[0], 1);
    loop {
        match bytes.get(at..).unwrap_or_default() {
            [] => {
                return Err(unterminated(if quote == b'"' {
                    "quoted identifier"
                } else {
                    "quoted string"
                }));
            }
            [b'\\', ..] if has_escapes => at += 2,
            [one, two, ..] if [*one, *two] == [quote; 2] => at += 2,
            [byte, ..] if *byte == quote => return Ok(at + 1),
            _ => at += 1,
        }
    }
}
