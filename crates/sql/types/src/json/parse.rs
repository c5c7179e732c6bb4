//! Checking JSON text, and turning it into events.

use super::text::{invalid, unescape};
use super::{Event, Sink};
use crate::{Result, SqlError};
use smallvec::SmallVec;

/// How deeply text may nest arrays and objects.
const MAX_DEPTH: usize = 8192;
/// How much of the text before a fault an error shows.
const CONTEXT_BYTES: usize = 50;

/// Escapes need only be well formed: `json` may hold some that no character matches.
pub(crate) fn validate(text: &[u8]) -> Result<()> {
    Parser { text, start: 0, at: 0, sink: None }.run()
}

pub(super) fn parse(text: &[u8], sink: &mut dyn Sink) -> Result<()> {
    Parser { text, start: 0, at: 0, sink: Some(sink) }.run()
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Mark(u8),
    String,
    Number,
    Boolean(bool),
    Null,
    End,
}

struct Parser<'t, 's> {
    text: &'t [u8],
    /// Where the latest token starts, and ends.
    start: usize,
    at: usize,
    sink: Option<&'s mut dyn Sink>,
}

fn is_word_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

impl Parser<'_, '_> {
    fn run(mut self) -> Result<()> {
        self.document().map_err(|error| error.with_context(self.place()))
    }

    fn document(&mut self) -> Result<()> {
        // The brackets that are yet to close.
        let mut open = SmallVec::<[u8; 32]>::new();
        let mut token = self.token()?;
        loop {
            SqlError::check_memory()?;
            let mut is_first = false;
            if let Some(closer) = self.value(token)? {
                if open.len() == MAX_DEPTH {
                    return Err(SqlError::stack_depth());
                }
                open.push(closer);
                is_first = true;
            }
            token = self.token()?;
            while open.last().is_some_and(|&closer| token == Token::Mark(closer)) {
                open.pop();
                self.emit(Event::Close)?;
                (token, is_first) = (self.token()?, false);
            }
            let Some(&closer) = open.last() else {
                return self.expect(token == Token::End, "end of input");
            };
            if !is_first {
                let expected = if closer == b']' { "\",\" or \"]\"" } else { "\",\" or \"}\"" };
                self.expect(token == Token::Mark(b','), expected)?;
                token = self.token()?;
            }
            if closer == b'}' {
                self.expect(
                    token == Token::String,
                    if is_first { "string or \"}\"" } else { "string" },
                )?;
                self.emit_string(true)?;
                let colon = self.token()?;
                self.expect(colon == Token::Mark(b':'), "\":\"")?;
                token = self.token()?;
            }
        }
    }

    /// If the value is a container, returns the bracket that will close it.
    fn value(&mut self, token: Token) -> Result<Option<u8>> {
        match token {
            Token::Mark(b'[') => return self.emit(Event::OpenArray).and(Ok(Some(b']'))),
            Token::Mark(b'{') => return self.emit(Event::OpenObject).and(Ok(Some(b'}'))),
            Token::String => self.emit_string(false)?,
            Token::Number => self.emit(Event::Number(&self.text[self.start..self.at]))?,
            Token::Boolean(value) => self.emit(Event::Boolean(value))?,
            Token::Null => self.emit(Event::Null)?,
            Token::Mark(_) | Token::End => self.expect(false, "JSON value")?,
        }
        Ok(None)
    }

    fn emit(&mut self, event: Event<'_>) -> Result<()> {
        self.sink.as_mut().map_or(Ok(()), |sink| sink.push(event))
    }

    fn emit_string(&mut self, is_key: bool) -> Result<()> {
        let Some(sink) = &mut self.sink else { return Ok(()) };
        let text = unescape(&self.text[self.start + 1..self.at - 1])?;
        sink.push(if is_key { Event::Key(&text) } else { Event::String(&text) })
    }

    fn expect(&self, is_there: bool, what: &str) -> Result<()> {
        match is_there {
            true => Ok(()),
            false if self.start == self.text.len() => {
                Err(invalid("The input string ended unexpectedly."))
            }
            false => {
                Err(invalid(format!("Expected {what}, but found \"{}\".", self.since(self.start))))
            }
        }
    }

    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let is_there = self.text.get(self.at).is_some_and(|&byte| wanted(byte));
        self.at += usize::from(is_there);
        is_there
    }

    /// Whether there was anything to skip.
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let count = self.text[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
        self.at += count;
        count > 0
    }

    fn token(&mut self) -> Result<Token> {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.start = self.at;
        let Some(&first) = self.text.get(self.at) else { return Ok(Token::End) };
        let token = match first {
            b'[' | b']' | b'{' | b'}' | b',' | b':' => {
                self.take(|_| true).then_some(Token::Mark(first))
            }
            b'"' => self.string()?.then_some(Token::String),
            b'-' | b'0'..=b'9' => self.number().then_some(Token::Number),
            _ => {
                let _ = self.skip(is_word_part) || self.take(|_| true);
                match &self.text[self.start..self.at] {
                    b"true" => Some(Token::Boolean(true)),
                    b"false" => Some(Token::Boolean(false)),
                    b"null" => Some(Token::Null),
                    _ => None,
                }
            }
        };
        token.ok_or_else(|| invalid(format!("Token \"{}\" is invalid.", self.since(self.start))))
    }

    /// Whether it is well formed.
    fn number(&mut self) -> bool {
        let is_digit = |byte: u8| byte.is_ascii_digit();
        self.take(|byte| byte == b'-');
        let mut is_valid = self.take(|byte| byte == b'0') || self.skip(is_digit);
        if self.take(|byte| byte == b'.') {
            is_valid &= self.skip(is_digit);
        }
        if self.take(|byte| matches!(byte, b'e' | b'E')) {
            self.take(|byte| matches!(byte, b'+' | b'-'));
            is_valid &= self.skip(is_digit);
        }
        !self.skip(is_word_part) && is_valid
    }

    /// Whether it ends.
    fn string(&mut self) -> Result<bool> {
        self.at += 1;
        loop {
            self.skip(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            match self.text.get(self.at) {
                None => return Ok(false),
                Some(b'"') => return Ok(self.take(|_| true)),
                Some(b'\\') => self.escape()?,
                Some(byte) => {
                    return Err(invalid(format!(
                        "Character with value {byte:#04x} must be escaped."
                    )));
                }
            }
        }
    }

    fn escape(&mut self) -> Result<()> {
        let start = self.at;
        self.at += 1;
        if self.take(|byte| byte == b'u') {
            if !(0..4).all(|_| self.take(|byte| byte.is_ascii_hexdigit()))
                && self.at < self.text.len()
            {
                return Err(invalid("\"\\u\" must be followed by four hexadecimal digits."));
            }
        } else if !self.take(|byte| b"\"\\/bfnrt".contains(&byte)) && self.take(|_| true) {
            self.skip(|byte| byte & 0xC0 == 0x80);
            return Err(invalid(format!("Escape sequence \"{}\" is invalid.", self.since(start))));
        }
        Ok(())
    }

    fn since(&self, start: usize) -> String {
        String::from_utf8_lossy(&self.text[start..self.at]).into_owned()
    }

    /// The line up to the fault.
    fn place(&self) -> String {
        let (before, after) = self.text.split_at(self.at);
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let start = line_start.max(self.at.saturating_sub(CONTEXT_BYTES - 1));
        let opening = if start > line_start { "..." } else { "" };
        let closing =
            if after.first().is_some_and(|byte| !b"\r\n".contains(byte)) { "..." } else { "" };
        let shown = self.since(start);
        format!(
            "JSON data, line {line}: {opening}{}{closing}",
            shown.trim_start_matches('\u{FFFD}')
        )
    }
}
