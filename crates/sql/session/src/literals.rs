//! Turns the literals of a simple query into parameters, so that statements which differ only in
//! their values share a plan, and skip the parser.
//!
//! The template is itself SQL, and is bound like any prepared statement. Where a parameter is not
//! allowed (a type modifier, `timestamp '...'`), binding fails and the original text is used. That
//! leaves the places where a parameter is allowed but means something else:
//!
//! 1. An integer after `ORDER BY`, `GROUP BY` or `DISTINCT ON` names a column. Nothing after `BY`
//!    or `ON` is replaced.
//! 2. A number's type follows from its value, so the type is part of the template's identity.
//! 3. The grammar folds a minus sign into a number before it picks the type. That matters for
//!    2^31 and 2^63 alone, which are not replaced.
//!
//! Text with rarer tokens (comments, prefixed or dollar-quoted strings) gets no template.

use std::ops::Range;
use unlatch_types::Type;

/// Statements with more literals, such as long VALUES lists, seldom repeat their shape.
const MAX_LITERALS: usize = 99;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    Int4(i32),
    Int8(i64),
    /// Where the digits are in the original text.
    Numeric(Range<usize>),
    /// What is between the quotes in the original text, inner quotes still doubled.
    String(Range<usize>),
}

impl Literal {
    pub fn ty(&self) -> Type {
        match self {
            Self::Int4(_) => Type::Int4,
            Self::Int8(_) => Type::Int8,
            Self::Numeric(_) => Type::Numeric,
            Self::String(_) => Type::Unknown,
        }
    }
}

#[derive(Default)]
pub struct Template {
    pub text: String,
    pub literals: Vec<Literal>,
}

impl Template {
    /// Becomes the template of `sql`, if that is one query or data change that has a template.
    pub fn extract(&mut self, sql: &str) -> Option<()> {
        self.text.clear();
        self.literals.clear();
        let bytes = sql.as_bytes();
        let mut at = skip(bytes, 0, |byte| byte.is_ascii_whitespace());
        let command = &bytes[at..skip(bytes, at, is_word_part)];
        let commands = [b"select", b"insert", b"update", b"delete"];
        commands.into_iter().find(|known| command.eq_ignore_ascii_case(*known))?;

        let (mut copied, mut replacing) = (0, true);
        while let Some(&byte) = bytes.get(at) {
            let (start, next) = (at, bytes.get(at + 1).copied().unwrap_or(0));
            let mut literal = None;
            match byte {
                b'0'..=b'9' => (at, literal) = number(sql, at)?,
                b'.' if next.is_ascii_digit() => (at, literal) = number(sql, at)?,
                b'\'' => {
                    at = after_quoted(bytes, at)?;
                    literal = Some(Literal::String(start + 1..at - 1));
                }
                b'"' => at = after_quoted(bytes, at)?,
                b';' if bytes[at + 1..].trim_ascii().is_empty() => break,
                b';' | b'$' | b'&' => return None,
                b'-' if next == b'-' => return None,
                b'/' if next == b'*' => return None,
                _ if is_word_part(byte) => {
                    at = skip(bytes, at, is_word_part);
                    if bytes.get(at) == Some(&b'\'') {
                        return None;
                    }
                    replacing &= !matches!(
                        bytes[start..at],
                        [b'b' | b'B', b'y' | b'Y'] | [b'o' | b'O', b'n' | b'N']
                    );
                }
                _ => at += 1,
            }
            if let Some(literal) = literal.filter(|_| replacing) {
                self.text.push_str(&sql[copied..start]);
                self.push(literal)?;
                copied = at;
            }
        }
        self.text.push_str(&sql[copied..]);
        Some(())
    }

    fn push(&mut self, literal: Literal) -> Option<()> {
        self.literals.push(literal);
        let number = self.literals.len();
        (number <= MAX_LITERALS).then(|| {
            let digit = |value: usize| char::from(b'0' + value as u8);
            // The spaces keep the parameter apart from its neighbours.
            self.text.extend([' ', '$', digit(number / 10), digit(number % 10), ' ']);
        })
    }
}

pub fn is_word_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Whether a text is a template, whose parameters alone are written so.
pub fn is_template(text: &str) -> bool {
    text.contains(" $01 ")
}

fn skip(bytes: &[u8], from: usize, part: impl Fn(u8) -> bool) -> usize {
    bytes[from..].iter().position(|&byte| !part(byte)).map_or(bytes.len(), |length| from + length)
}

fn after_quoted(bytes: &[u8], start: usize) -> Option<usize> {
    let quote = bytes[start];
    let mut at = start;
    while bytes.get(at) == Some(&quote) {
        at += memchr::memchr(quote, &bytes[at + 1..])? + 2;
    }
    Some(at)
}

/// The end of the number at `start`, and the number unless it must stay in the text.
fn number(sql: &str, start: usize) -> Option<(usize, Option<Literal>)> {
    let bytes = sql.as_bytes();
    let digits = |from| skip(bytes, from, |byte| byte.is_ascii_digit());
    let whole = digits(start);
    let end = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
    if bytes.get(end).is_some_and(|&byte| is_word_part(byte) || byte == b'.') {
        return None;
    }
    let literal = match sql[start..end].parse::<u64>() {
        Ok(value) if value == 1 << 31 || value == 1 << 63 => None,
        Ok(value) if value < 1 << 31 => Some(Literal::Int4(value as i32)),
        Ok(value) if value < 1 << 63 => Some(Literal::Int8(value as i64)),
        _ => Some(Literal::Numeric(start..end)),
    };
    Some((end, literal))
}

#[cfg(test)]
mod tests {
    use super::Literal::{Int4, Int8, Numeric, String};
    use super::*;

    fn extract(sql: &str) -> Option<(std::string::String, Vec<Literal>)> {
        let mut template = Template::default();
        template.extract(sql)?;
        Some((template.text.replace(' ', ""), template.literals))
    }

    #[test]
    fn literals_keep_their_types() {
        let (text, literals) = extract("select t1.a, -7, 3000000000, .5, 'it''s';\n").unwrap();
        assert_eq!(text, "selectt1.a,-$01,$02,$03,$04;\n");
        assert_eq!(literals, [Int4(7), Int8(3_000_000_000), Numeric(29..31), String(34..39)]);
    }

    #[test]
    fn ordinals_and_the_least_integers_stay() {
        let (text, literals) = extract(r#"SELECT -2147483648, "a'1", 5 ORDER BY 2"#).unwrap();
        assert_eq!(text, r#"SELECT-2147483648,"a'1",$01ORDERBY2"#);
        assert_eq!(literals, [Int4(5)]);
    }

    #[test]
    fn rare_tokens_get_no_template() {
        for tail in ["E'a'", "$1", "$$a$$", "1e3", "0x1F", "1 -- 2", "/**/1", "1; select 2", "'a"] {
            assert_eq!(extract(&format!("select {tail}")), None, "{tail}");
        }
        assert_eq!(extract("set a = 1"), None);
    }
}
