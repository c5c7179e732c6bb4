//! A statement without its constants, and the number that stands for all that look alike.
//!
//! It works on tokens, so that text which was cut short or never parsed has a form too. The number
//! ignores spacing, comments and the case of words. No string survives, and so no password does.

use crate::literals::is_template;
use crate::redaction::{Kind, Token, Tokens};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};

const MAX_TEXT_BYTES: usize = 8 << 10;

/// Numbers in parentheses after these belong to a type.
#[rustfmt::skip]
const SIZED_TYPES: [&str; 15] = [
    "bit", "bpchar", "char", "character", "decimal", "float", "interval", "numeric", "time",
    "timestamp", "timestamptz", "timetz", "varbit", "varchar", "varying",
];
/// After these, a minus sign belongs to the number.
#[rustfmt::skip]
const BEFORE_VALUES: [&str; 14] = [
    "and", "between", "by", "case", "else", "limit", "not", "offset", "or", "select", "then", "to",
    "when", "where",
];

#[inline]
fn is_among<const N: usize>(token: Token<'_>, words: [&str; N]) -> bool {
    words.iter().any(|word| token.is(word))
}

/// The query id and the text. Constants are numbered after the statement's own parameters.
pub fn of(text: &str, parameters: usize) -> (i64, String) {
    let is_template = is_template(text);
    let mut form = Form {
        text: String::with_capacity(text.len()),
        essence: String::with_capacity(text.len() * 2),
        last_number: if is_template { 0 } else { parameters },
        is_template,
        command: Token::NONE,
        last: Token::NONE,
        follows_value: false,
        depth: 0,
        keeps_numbers_at: None,
        is_in_body: false,
    };
    form.read(text.trim().trim_end_matches(';').trim_end());
    form.text.truncate(form.text.trim_end().floor_char_boundary(MAX_TEXT_BYTES));
    let mut hasher = DefaultHasher::new();
    hasher.write(form.essence.as_bytes());
    // Zero means none.
    ((hasher.finish().max(1)) as i64, form.text)
}

struct Form<'t> {
    text: String,
    /// What is hashed.
    essence: String,
    last_number: usize,
    /// Whether its parameters stand for constants, each with a space on either side.
    is_template: bool,
    command: Token<'t>,
    last: Token<'t>,
    follows_value: bool,
    /// Of parentheses.
    depth: usize,
    /// The depth at which a number is a column's position, or a part of a type.
    keeps_numbers_at: Option<usize>,
    /// Whether it reads the code of a routine.
    is_in_body: bool,
}

impl<'t> Form<'t> {
    fn read(&mut self, mut rest: &'t str) {
        while let Some(token) = Tokens(rest).next() {
            if let Some(after) =
                self.read_body(token, rest).or_else(|| self.read_value(token, rest))
            {
                rest = after;
                continue;
            }
            rest = &rest[token.text.len()..];
            self.text.push_str(token.text);
            if !matches!(token.kind, Kind::Space | Kind::Comment) {
                rest = self.take(token, rest);
            }
        }
    }

    /// Notes a token that stays, and returns what is left to read.
    fn take(&mut self, token: Token<'t>, mut rest: &'t str) -> &'t str {
        let start = self.essence.len();
        self.essence.push_str(token.text);
        self.essence.push(' ');
        if token.kind != Kind::Name {
            self.essence[start..].make_ascii_lowercase();
        }
        match token.text.as_bytes() {
            b"(" | b"[" => {
                self.depth += 1;
                if is_among(self.last, SIZED_TYPES) {
                    self.keeps_numbers_at = Some(self.depth);
                } else if (self.last.is("in") || self.last.is("array"))
                    && let Some(end) = self.after_list(rest)
                {
                    self.put_placeholder();
                    self.text.push_str(" /*, ... */");
                    self.essence.push(',');
                    rest = end;
                }
            }
            b")" | b"]" => {
                self.keeps_numbers_at.take_if(|depth| *depth == self.depth);
                self.depth = self.depth.saturating_sub(1);
            }
            _ if token.is("by") => self.keeps_numbers_at = Some(self.depth),
            _ if token.is("select") => _ = self.keeps_numbers_at.take_if(|it| *it == self.depth),
            _ if self.command.text.is_empty() => {}
            // Drivers make up these names.
            _ if rest.is_empty()
                && is_among(self.command, ["deallocate", "release", "rollback", "savepoint"])
                && !is_among(token, ["all", "chain", "transaction", "work"]) =>
            {
                self.text.truncate(self.text.len() - token.text.len());
                self.essence.truncate(start);
                self.put_placeholder();
            }
            _ => {}
        }
        if self.command.text.is_empty() {
            self.command = token;
        }
        (self.last, self.follows_value) = (token, false);
        rest
    }

    /// Reads the code of DO or of a routine, which is no constant.
    fn read_body(&mut self, token: Token<'t>, rest: &'t str) -> Option<&'t str> {
        let is_body = token.kind == Kind::Constant
            && token.text.starts_with('$')
            && !self.is_in_body
            && (self.command.is("do") || self.command.is("create") && self.last.is("as"));
        let quote = &token.text[..token.text.get(1..).filter(|_| is_body)?.find('$')? + 2];
        self.is_in_body = true;
        self.text.push_str(quote);
        self.read(&token.text[quote.len()..token.text.len() - quote.len()]);
        self.text.push_str(quote);
        Some(&rest[token.text.len()..])
    }

    /// Reads a constant or a parameter, if the text starts with one.
    fn read_value(&mut self, first: Token<'t>, text: &'t str) -> Option<&'t str> {
        if let Some(rest) = self.after_constant(first, text) {
            self.put_placeholder();
            return Some(rest);
        }
        let rest = after_parameter(text)?;
        self.text.push_str(&text[..text.len() - rest.len()]);
        self.essence.push_str("? ");
        (self.last, self.follows_value) = (Token::NONE, true);
        Some(rest)
    }

    fn put_placeholder(&mut self) {
        if self.text.ends_with(|last: char| last.is_alphanumeric()) {
            self.text.push(' ');
        }
        self.last_number += 1;
        if self.text.len() < MAX_TEXT_BYTES {
            let _ = write!(self.text, "${}", self.last_number);
        }
        self.essence.push_str("? ");
        (self.last, self.follows_value) = (Token::NONE, true);
    }

    fn after_constant(&self, first: Token<'t>, text: &'t str) -> Option<&'t str> {
        let keeps_numbers = || {
            self.keeps_numbers_at == Some(self.depth) && is_among(self.last, ["by", ",", "("])
                || is_among(self.command, ["alter", "create"])
        };
        let rest = &text[first.text.len()..];
        match (first.kind, text.as_bytes()) {
            (Kind::Constant | Kind::Unterminated, _) => Some(rest),
            (_, [b'0'..=b'9' | b'.', ..]) => after_number(text).filter(|_| !keeps_numbers()),
            (_, [b'$', ..] | [b' ', b'$', ..]) => self.after_literal(text),
            (Kind::Other, [b'-', ..]) if self.awaits_value() => {
                after_number(rest).filter(|_| !keeps_numbers()).or_else(|| self.after_literal(rest))
            }
            (Kind::Other, [_, b'\'', ..]) => after_string(text),
            _ if is_among(first, ["false", "null", "true"]) => {
                (!is_among(self.last, ["is", "not"]) && !keeps_numbers()).then_some(rest)
            }
            _ => None,
        }
    }

    /// A template's parameter, with the spaces that it was given.
    fn after_literal(&self, text: &'t str) -> Option<&'t str> {
        let rest =
            after_parameter(text.strip_prefix(' ').unwrap_or(text)).filter(|_| self.is_template)?;
        Some(rest.strip_prefix(' ').unwrap_or(rest))
    }

    fn awaits_value(&self) -> bool {
        let is_operator = |last: char| last.is_ascii_punctuation() && !")]\"_$".contains(last);
        !self.follows_value
            && (self.last.text.ends_with(is_operator) || is_among(self.last, BEFORE_VALUES))
    }

    /// Where a list of several values closes, if the text starts with one.
    fn after_list(&self, text: &'t str) -> Option<&'t str> {
        let (mut rest, mut count) = (text, 0);
        loop {
            let item = rest.trim_start().trim_start_matches(['-', ' ']);
            rest = after_number(item)
                .or_else(|| after_string(item))
                .or_else(|| after_parameter(item))?
                .trim_start();
            count += 1;
            match rest.strip_prefix(',') {
                Some(next) => rest = next,
                None => return (count > 1 && rest.starts_with([')', ']'])).then_some(rest),
            }
        }
    }
}

fn after_parameter(text: &str) -> Option<&str> {
    let digits = text.strip_prefix('$')?;
    let rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
    (rest.len() < digits.len()).then_some(rest)
}

fn after_number(text: &str) -> Option<&str> {
    let digits = text.strip_prefix('.').unwrap_or(text);
    digits.starts_with(|first: char| first.is_ascii_digit()).then_some(())?;
    let is_part = |it: char| it.is_ascii_alphanumeric() || it == '_' || it == '.';
    let rest = digits.trim_start_matches(is_part);
    match text[..text.len() - rest.len()].ends_with(['e', 'E']) {
        true => Some(rest.strip_prefix(['+', '-']).unwrap_or(rest).trim_start_matches(is_part)),
        false => Some(rest),
    }
}

fn after_string(text: &str) -> Option<&str> {
    let prefixed = text.strip_prefix(['b', 'B', 'n', 'N', 'x', 'X']);
    let mut tokens = Tokens(prefixed.filter(|it| it.starts_with('\'')).unwrap_or(text));
    matches!(tokens.next()?.kind, Kind::Constant | Kind::Unterminated).then_some(tokens.0)
}
