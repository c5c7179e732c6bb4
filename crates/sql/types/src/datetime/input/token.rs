//! Cutting text into the pieces that dates, times and intervals are made of.

use super::keyword::Keyword;
use super::{Parsed, Problem};
use crate::codec::is_blank;
use smallvec::SmallVec;

const MAX_TOKENS: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// `12`, `1.5` or `.5`.
    Number,
    /// `04:05:06.7`.
    Clock,
    /// Parts joined by punctuation: `1999-Jan-08`, `040506-08`, `America/New_York`, `UTC+3`.
    Compound,
    /// A sign and then digits: `-08:00`, `+1.5`, `-1-2`.
    Signed,
    /// Letters, perhaps after a sign.
    Word,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub shape: Shape,
    /// `+` or `-`. Blanks may follow it, so it is not part of the text.
    pub sign: Option<u8>,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn is_negative(&self) -> bool {
        self.sign == Some(b'-')
    }
}

pub(super) type Tokens<'a> = SmallVec<[Token<'a>; 8]>;

pub(super) fn tokenize(text: &str, max_bytes: usize) -> Parsed<Tokens<'_>> {
    let mut scanner = Scanner { bytes: text.as_bytes(), at: 0 };
    let (mut tokens, mut bytes) = (Tokens::new(), 0);
    loop {
        scanner.skip(|byte| is_blank(byte.into()));
        let Some(first) = scanner.peek() else { return Ok(tokens) };
        if tokens.len() == MAX_TOKENS {
            return Err(Problem::Syntax);
        }
        let sign = scanner.take(|byte| matches!(byte, b'+' | b'-'));
        scanner.skip(|byte| is_blank(byte.into()));
        let start = scanner.at;
        let shape = match first {
            b'+' | b'-' => scanner.after_sign()?,
            b'0'..=b'9' => scanner.digits_first(),
            b'.' => {
                scanner.at += 1;
                scanner.skip(is_digit);
                Shape::Number
            }
            _ if first.is_ascii_alphabetic() => scanner.letters_first(text),
            _ if first.is_ascii_punctuation() => {
                scanner.at += 1;
                continue;
            }
            _ => return Err(Problem::Syntax),
        };
        bytes += usize::from(sign.is_some()) + scanner.at - start + 1;
        if bytes > max_bytes {
            return Err(Problem::Syntax);
        }
        tokens.push(Token { shape, sign, text: &text[start..scanner.at] });
    }
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_digit()
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Scanner<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        self.peek().filter(|&byte| wanted(byte)).inspect(|_| self.at += 1)
    }

    /// Whether there was anything to skip.
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let start = self.at;
        while self.take(&wanted).is_some() {}
        self.at > start
    }

    fn after_sign(&mut self) -> Parsed<Shape> {
        if self.skip(is_digit) {
            self.skip(|byte| is_digit(byte) || b":.-".contains(&byte));
            return Ok(Shape::Signed);
        }
        self.skip(|byte| byte.is_ascii_alphabetic()).then_some(Shape::Word).ok_or(Problem::Syntax)
    }

    fn digits_first(&mut self) -> Shape {
        self.skip(is_digit);
        if self.peek() == Some(b':') {
            self.skip(|byte| is_digit(byte) || byte == b':' || byte == b'.');
            return Shape::Clock;
        }
        let Some(joint) = self.take(|byte| b"-/.".contains(&byte)) else { return Shape::Number };
        if !self.skip(is_digit) {
            self.skip(|byte| byte.is_ascii_alphanumeric() || byte == joint);
        } else if !self.skip(|byte| is_digit(byte) || byte == joint) && joint == b'.' {
            return Shape::Number;
        }
        Shape::Compound
    }

    fn letters_first(&mut self, text: &str) -> Shape {
        let start = self.at;
        self.skip(|byte| byte.is_ascii_alphabetic());
        let continues = match self.peek() {
            Some(b'-' | b'/' | b'.') => true,
            // `T040506` is two tokens, but `EST5EDT` is one.
            Some(b'+' | b'0'..=b'9') => Keyword::find(None, &text[start..self.at]).is_none(),
            _ => false,
        };
        if !continues {
            return Shape::Word;
        }
        self.skip(|byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(&byte));
        Shape::Compound
    }
}
