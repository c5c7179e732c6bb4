//! Cuts a text into tokens. As in the C locale, whatever is not ASCII counts as a letter.

use super::token::{Kind, Token};
use std::collections::VecDeque;

pub struct Parser<'t> {
    text: &'t [u8],
    at: usize,
    /// The parts of the last token.
    parts: VecDeque<Token<'t>>,
    /// Inside a script or a style, only tags count.
    is_ignoring: bool,
    /// No host or address starts before this.
    hostless_until: usize,
}

/// A token's kind, and where it ends.
type Found = (Kind, usize);

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn is_alphanumeric(byte: u8) -> bool {
    is_letter(byte) || byte.is_ascii_digit()
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn is_name_byte(byte: u8) -> bool {
    is_alphanumeric(byte) || b":_.-".contains(&byte)
}

/// Chooses among the kinds for all ASCII letters, for all letters, and for letters and digits.
fn word_kind(text: &[u8], [ascii, letters, mixed]: [Kind; 3]) -> Kind {
    match () {
        () if text.iter().any(u8::is_ascii_digit) => mixed,
        () if text.is_ascii() => ascii,
        () => letters,
    }
}

impl<'t> Iterator for Parser<'t> {
    type Item = Token<'t>;

    fn next(&mut self) -> Option<Token<'t>> {
        if !self.parts.is_empty() || self.at == self.text.len() {
            return self.parts.pop_front();
        }
        let start = self.at;
        let (kind, end) = self.token(start).unwrap_or_else(|| self.blank(start));
        self.at = end;
        let token = Token { kind, text: &self.text[start..end] };
        if kind.has_parts() {
            self.queue_parts(token);
        }
        Some(token)
    }
}

impl<'t> Parser<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, at: 0, parts: VecDeque::new(), is_ignoring: false, hostless_until: 0 }
    }

    /// Zero past the end.
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    fn end_of(&self, at: usize, is_skipped: impl Fn(u8) -> bool) -> usize {
        at + self.text[at..].iter().take_while(|&&byte| is_skipped(byte)).count()
    }

    /// The end of the digits that follow one of these bytes.
    fn digits_after(&self, at: usize, marks: &[u8]) -> Option<usize> {
        let follows = marks.contains(&self.byte(at)) && self.byte(at + 1).is_ascii_digit();
        follows.then(|| self.end_of(at + 1, |it| it.is_ascii_digit()))
    }

    fn queue_parts(&mut self, Token { kind, text }: Token<'t>) {
        if kind == Kind::Url {
            let (host, path) = text.split_at(text.iter().take_while(|&&it| it != b'/').count());
            return self.parts.extend([
                Token { kind: Kind::Host, text: host },
                Token { kind: Kind::UrlPath, text: path },
            ]);
        }
        for text in text.split(|&byte| byte == b'-') {
            let kind = word_kind(text, [Kind::AsciiPart, Kind::Part, Kind::NumPart]);
            self.parts.extend([Token { kind, text }, Token { kind: Kind::Blank, text: b"-" }]);
        }
        // A number that follows takes the hyphen for one more, and not for its sign.
        match self.digits_after(self.at, b"-") {
            Some(_) => self.at += 1,
            None => _ = self.parts.pop_back(),
        }
    }

    fn blank(&self, start: usize) -> Found {
        let continues = |it| {
            it != b'<' && (self.is_ignoring || !(is_alphanumeric(it) || b"-+&/".contains(&it)))
        };
        (Kind::Blank, self.end_of(start + 1, continues))
    }

    fn token(&mut self, start: usize) -> Option<Found> {
        match self.byte(start) {
            b'<' => Some((Kind::Tag, self.tag(start)?)),
            _ if self.is_ignoring => None,
            b'-' | b'+' => self.signed(start),
            b'&' => Some((Kind::Entity, self.entity(start + 1)?)),
            b'~' => self.file(start + 1, Step::Tilde),
            b'/' => self.file(start + 1, Step::Slash),
            b'.' if b"./".contains(&self.byte(start + 1)) => self.file(start + 1, Step::Dot),
            first if is_alphanumeric(first) => Some(self.alphanumeric(start)),
            _ => None,
        }
    }

    fn alphanumeric(&mut self, start: usize) -> Found {
        let (digits, end) =
            (self.end_of(start, |it| it.is_ascii_digit()), self.end_of(start, is_alphanumeric));
        if let Some(found) = self.exponent(digits).filter(|_| digits > start) {
            return found;
        }
        let (kind, next) = (
            word_kind(&self.text[start..end], [Kind::AsciiWord, Kind::Word, Kind::NumWord]),
            self.byte(end),
        );
        if b".-_@".contains(&next)
            && let Some(found) = self.address(start)
        {
            return found;
        }
        let longer = match next {
            b'/' if kind != Kind::Word => self.file(end + 1, Step::Slash),
            _ if digits == end => Some(self.fraction(end).unwrap_or((Kind::Unsigned, end))),
            b'.' if kind != Kind::Word => self.file(end + 1, Step::Extension),
            b'@' if kind == Kind::NumWord => self.email(end),
            b':' if kind == Kind::AsciiWord && self.text[end..].starts_with(b"://") => {
                Some((Kind::Protocol, end + 3))
            }
            b'-' => self.compound(start, end),
            _ => None,
        };
        longer.unwrap_or((if digits == end { Kind::Unsigned } else { kind }, end))
    }

    fn compound(&self, start: usize, first_end: usize) -> Option<Found> {
        let mut end = first_end;
        while self.byte(end) == b'-'
            && is_letter(self.byte(self.end_of(end + 1, |it| it.is_ascii_digit())))
        {
            end = self.end_of(end + 1, is_alphanumeric);
        }
        let kinds = [Kind::AsciiCompound, Kind::Compound, Kind::NumCompound];
        (end > first_end).then(|| (word_kind(&self.text[start..end], kinds), end))
    }

    fn signed(&self, start: usize) -> Option<Found> {
        let end = self.digits_after(start, b"-+")?;
        match self.fraction(end).or_else(|| self.exponent(end)) {
            Some((Kind::Version, _)) => Some((Kind::Blank, start + 1)),
            longer => longer.or(Some((Kind::Signed, end))),
        }
    }

    fn fraction(&self, at: usize) -> Option<Found> {
        let end = self.digits_after(at, b".")?;
        let further =
            std::iter::successors(self.digits_after(end, b"."), |&at| self.digits_after(at, b"."));
        let version = further.last().map(|end| (Kind::Version, end));
        version.or_else(|| self.exponent(end)).or(Some((Kind::Decimal, end)))
    }

    fn exponent(&self, at: usize) -> Option<Found> {
        let signed = || self.digits_after(at + 1, b"+-").filter(|_| b"eE".contains(&self.byte(at)));
        Some((Kind::Scientific, self.digits_after(at, b"eE").or_else(signed)?))
    }

    /// Where a run of labels ends, and where the last of them ends that could be a top-level
    /// domain, with its port.
    fn labels(&self, mut at: usize) -> (usize, Option<usize>) {
        let (mut host, mut follows_dot) = (None, false);
        loop {
            let end = self.end_of(at, |it| it.is_ascii_alphanumeric());
            if follows_dot && end - at > 1 && self.text[at..end].iter().all(u8::is_ascii_alphabetic)
            {
                host = self.digits_after(end, b":").or(Some(end));
            }
            if end == at
                || !b".-_".contains(&self.byte(end))
                || !self.byte(end + 1).is_ascii_alphanumeric()
            {
                return (end, host);
            }
            (at, follows_dot) = (end + 1, self.byte(end) == b'.');
        }
    }

    fn email(&self, at: usize) -> Option<Found> {
        Some((Kind::Email, (self.byte(at) == b'@').then(|| self.labels(at + 1).1)??))
    }

    /// An email address, a URL or a host.
    fn address(&mut self, start: usize) -> Option<Found> {
        if start < self.hostless_until {
            return None;
        }
        let (end, host) = self.labels(start);
        let is_in_url = |it: u8| it.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&it);
        let found = self.email(end).or(host.map(|end| match self.byte(end) {
            b'/' if is_in_url(self.byte(end + 1)) => (Kind::Url, self.end_of(end, is_in_url)),
            _ => (Kind::Host, end),
        }));
        self.hostless_until = if found.is_none() { end } else { 0 };
        found
    }

    /// The longest path that goes on from here.
    fn file(&self, start: usize, mut step: Step) -> Option<Found> {
        let mut found = None;
        for at in start.. {
            let byte = self.byte(at);
            if step == Step::Name
                || (step == Step::Parent && (byte == 0 || byte == b'/' || is_space(byte)))
            {
                found = Some((Kind::File, at));
            }
            step = match (step, byte) {
                (Step::Name, b'.') => Step::Extension,
                (Step::Name, b'-') => Step::Name,
                (Step::Slash, b'.') => Step::Dot,
                (Step::Slash, b'~') => Step::Tilde,
                (Step::Dot, b'.') => Step::Parent,
                (Step::Name | Step::Tilde | Step::Dot | Step::Parent, b'/') => Step::Slash,
                _ if step != Step::Parent && (byte.is_ascii_alphanumeric() || byte == b'_') => {
                    Step::Name
                }
                _ => break,
            };
        }
        found
    }

    fn entity(&self, at: usize) -> Option<usize> {
        let (first, end) = match self.text[at..] {
            [b'#', b'x' | b'X', ..] => (at + 2, self.end_of(at + 2, |it| it.is_ascii_hexdigit())),
            [b'#', ..] => (at + 1, self.end_of(at + 1, |it| it.is_ascii_digit())),
            [b'a'..=b'z' | b'A'..=b'Z' | b':' | b'_', ..] => (at, self.end_of(at, is_name_byte)),
            _ => return None,
        };
        (end > first && self.byte(end) == b';').then_some(end + 1)
    }

    fn tag(&mut self, start: usize) -> Option<usize> {
        let name_end = match self.text[start + 1..] {
            [b'!', b'-', b'-', ref rest @ ..] => {
                return Some(start + 7 + rest.windows(3).position(|it| it == b"-->")?);
            }
            [b'!', b'D' | b'd', ..] | [b'?', b'x', ..] => return self.attributes(start + 3),
            [b'/', b'a'..=b'z' | b'A'..=b'Z', ..]
            | [b'a'..=b'z' | b'A'..=b'Z' | b':' | b'_', ..] => self.end_of(start + 2, is_name_byte),
            _ => return None,
        };
        match self.byte(name_end) {
            b'/' => return (self.byte(name_end + 1) == b'>').then_some(name_end + 2),
            next if next != b'>' && !is_space(next) => return None,
            _ => {}
        }
        let is_closing = self.byte(start + 1) == b'/';
        let name = &self.text[start + 1 + usize::from(is_closing)..name_end];
        if name.eq_ignore_ascii_case(b"script") || name.eq_ignore_ascii_case(b"style") {
            self.is_ignoring = !is_closing;
        }
        self.attributes(name_end)
    }

    /// The end of the tag that these are in.
    fn attributes(&self, mut at: usize) -> Option<usize> {
        let mut quote = None;
        loop {
            match (quote, *self.text.get(at)?) {
                (None, b'>') => return Some(at + 1),
                (None, byte @ (b'\'' | b'"')) => quote = Some(byte),
                (None, byte)
                    if byte.is_ascii_alphanumeric()
                        || is_space(byte)
                        || b"=-_#/:.&?%~".contains(&byte) => {}
                (None, _) => return None,
                (Some(_), b'\\') => at += 1,
                (Some(open), byte) => quote = quote.filter(|_| byte != open),
            }
            at += 1;
        }
    }
}

/// What a path has last had.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Slash,
    Tilde,
    /// At the start of a name.
    Dot,
    /// `..`
    Parent,
    Name,
    /// A dot inside a name.
    Extension,
}
