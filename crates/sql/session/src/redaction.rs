//! Keeps passwords out of the statement text that logs and views show.
//!
//! Code that builds a statement can take its password from any constant, so no attempt is made to
//! tell which. Text that may hold one loses all its string constants and comments. The text need
//! not be valid SQL.

use crate::literals::is_word_part;
use std::borrow::Cow;
use unlatch_types::SqlError;

const HIDDEN: &str = "'<redacted>'";
const KEYWORD: &[u8] = b"password";

/// A statement as others may see it. Pass all of it, and shorten the result.
#[inline]
pub fn redact(text: &str) -> Cow<'_, str> {
    if holds_password(text) { Cow::Owned(without_constants(text)) } else { Cow::Borrowed(text) }
}

/// An error of `statement` as a log may show it, without what it quotes of a password.
pub fn redact_error<'e>(error: &'e SqlError, statement: &str) -> Cow<'e, SqlError> {
    let nested = [error.context.as_deref(), error.internal.as_ref().map(|it| &*it.0)];
    let is_nested = nested.into_iter().flatten().any(|it| first_mention(it).is_some());
    let quoted = error.message.find(['"', '\'']);
    let quotes_one = quoted.is_some_and(|at| first_mention(&error.message[at..]).is_some());
    if !(is_nested || quotes_one || holds_password(statement)) {
        return Cow::Borrowed(error);
    }
    let mut error = error.clone();
    // These name only objects, and are what an audit wants to see.
    let names_objects = ["42501", "42704", "42710"].contains(&error.state.as_str()) && !quotes_one;
    if let Some(at) = quoted.filter(|_| !names_objects) {
        error.message.replace_range(at.., HIDDEN);
    }
    (error.detail, error.context, error.internal) = (None, None, None);
    Cow::Owned(error)
}

/// Whether [`redact`] hides anything. If so, the statement's parameters should be hidden too.
#[inline]
pub fn holds_password(text: &str) -> bool {
    let may_define_role = text
        .bytes()
        .next()
        .is_some_and(|first| matches!(first, b'A' | b'a' | b'C' | b'c' | ..b'A'));
    may_define_role && opens_with_role(text)
        || first_mention(text).is_some() && has_telling_token(text)
}

/// Such a statement counts even if the word `password` is misspelt.
#[inline(never)]
fn opens_with_role(text: &str) -> bool {
    let mut words = Tokens(text).filter(|it| !matches!(it.kind, Kind::Space | Kind::Comment));
    words.next().zip(words.next()).is_some_and(|(verb, noun)| starts_role(verb, noun))
}

/// Finds the word `password`, or a URL with one. Few other bytes stop the search.
#[inline]
fn first_mention(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    memchr::memchr3_iter(b'w', b'W', b'/', bytes).find(|&at| match bytes[at] {
        b'/' => at > 0 && bytes[at - 1..].starts_with(b"://") && has_credentials(&bytes[at + 2..]),
        _ => {
            let word = at.checked_sub(4).and_then(|start| bytes.get(start..at + 4));
            word.is_some_and(|word| word.eq_ignore_ascii_case(KEYWORD))
                && !bytes.get(at + 4).is_some_and(|&next| is_word_part(next) && next != b'$')
        }
    })
}

/// Whether what follows a URL's scheme starts with `user:password@`.
fn has_credentials(rest: &[u8]) -> bool {
    let authority = rest.split(|&byte| byte == b'/').next().unwrap_or_default();
    authority.iter().skip_while(|&&byte| byte != b':').any(|&byte| byte == b'@')
}

/// A column that is merely named `password` does not tell.
#[inline(never)]
fn has_telling_token(text: &str) -> bool {
    let mut before = [Token::NONE; 2];
    Tokens(text).filter(|token| token.kind != Kind::Space).any(|token| {
        let [second_last, last] = before;
        if token.kind != Kind::Comment {
            before = [last, token];
        }
        match token.kind {
            Kind::Constant if last.is("password") => true,
            // Also the start of `=>`, and the end of `:=`.
            Kind::Other if token.is("=") => {
                first_mention(if last.is(":") { second_last.text } else { last.text }).is_some()
            }
            Kind::Constant | Kind::Comment | Kind::Unterminated => {
                first_mention(token.text).is_some()
            }
            Kind::Name => {
                token.text.contains([' ', '=', '@']) && first_mention(token.text).is_some()
            }
            _ => starts_role(last, token),
        }
    })
}

fn starts_role(verb: Token<'_>, noun: Token<'_>) -> bool {
    (verb.is("create") || verb.is("alter"))
        && ["role", "user", "group"].iter().any(|it| noun.is(it))
}

#[cold]
fn without_constants(text: &str) -> String {
    let is_whole = Tokens(text).all(|token| token.kind != Kind::Unterminated);
    let (mut shown, mut tokens) = (String::new(), Tokens(text));
    let (mut last, mut is_about_role) = (Token::NONE, false);
    while let Some(token) = tokens.next() {
        let is_secret = is_about_role && (last.is("password") || last.is("identified"));
        // After a mistake in the quoting, no telling where the password ends.
        let is_clean = token.is("null")
            || is_whole && token.kind == Kind::Constant && !tokens.0.starts_with(is_letter);
        match token.kind {
            Kind::Space => shown.push_str(token.text),
            Kind::Comment => shown.push_str("/**/"),
            _ if is_secret && !is_clean => return shown + HIDDEN,
            Kind::Constant | Kind::Unterminated => shown.push_str(HIDDEN),
            Kind::Name
                if token.text.len() > KEYWORD.len() + 2 && first_mention(token.text).is_some() =>
            {
                shown.push_str(HIDDEN)
            }
            _ => shown.push_str(token.text),
        }
        if !matches!(token.kind, Kind::Space | Kind::Comment) {
            is_about_role = starts_role(last, token) || is_about_role && !token.is(";");
            last = token;
        }
    }
    shown
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Space,
    Comment,
    /// A string, in any kind of quotes.
    Constant,
    /// In double quotes.
    Name,
    /// Any of the last three, without its end.
    Unterminated,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
}

impl Token<'_> {
    pub const NONE: Self = Self { kind: Kind::Space, text: "" };

    pub fn is(self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }
}

/// Holds the text that is left.
pub(crate) struct Tokens<'t>(pub &'t str);

impl<'t> Iterator for Tokens<'t> {
    type Item = Token<'t>;

    fn next(&mut self) -> Option<Token<'t>> {
        let bytes = self.0.as_bytes();
        let run = |part: fn(u8) -> bool| Some(bytes.iter().take_while(|&&it| part(it)).count());
        let (kind, length) = match bytes {
            [] => return None,
            [b'\'', ..] => (Kind::Constant, quoted_length(bytes, 0, false)),
            [b'e' | b'E', b'\'', ..] => (Kind::Constant, quoted_length(bytes, 1, true)),
            [b'"', ..] => (Kind::Name, quoted_length(bytes, 0, false)),
            [b'-', b'-', ..] => (Kind::Comment, run(|byte| !matches!(byte, b'\n' | b'\r'))),
            [b'/', b'*', ..] => (Kind::Comment, comment_length(bytes)),
            [b'$', ..] => match dollar_quote(self.0) {
                Some(quote) => {
                    let body = self.0[quote.len()..].find(quote);
                    (Kind::Constant, body.map(|length| length + 2 * quote.len()))
                }
                None => (Kind::Other, Some(1)),
            },
            [byte, ..] if byte.is_ascii_whitespace() => (Kind::Space, Some(1)),
            [byte, ..] if is_word_part(*byte) => (Kind::Other, run(is_word_part)),
            _ => (Kind::Other, Some(1)),
        };
        let (kind, length) = length.map_or((Kind::Unterminated, bytes.len()), |it| (kind, it));
        let (text, rest) = self.0.split_at(length);
        self.0 = rest;
        Some(Token { kind, text })
    }
}

fn is_letter(letter: char) -> bool {
    !(letter.is_ascii_whitespace() || matches!(letter, ';' | ',' | ')'))
}

fn quoted_length(bytes: &[u8], start: usize, has_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (bytes[start], start + 1);
    loop {
        at += match *bytes.get(at)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

fn comment_length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match bytes.get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

/// The `$tag$` that the text starts with.
fn dollar_quote(text: &str) -> Option<&str> {
    let tag = text.bytes().skip(1).take_while(|&byte| byte != b'$' && is_word_part(byte)).count();
    let is_parameter = text[1..].starts_with(|first: char| first.is_ascii_digit());
    (text[1 + tag..].starts_with('$') && !is_parameter).then(|| &text[..tag + 2])
}
