//! Turns the literals of a simple query into parameters, so that statements which differ only in
//! their values share a plan, and skip the parser.
//!
//! The template is itself SQL, and is bound like any prepared statement. A type modifier, and the
//! string in `interval '...'`, stay as they are after the usual types. Wherever else a parameter is
//! not allowed, binding fails and the original text is used. That leaves the places where a
//! parameter is allowed but means something else:
//!
//! 1. An integer after `ORDER BY`, `GROUP BY` or `DISTINCT ON` names a column. Nothing after `BY`
//!    or `DISTINCT ON` is replaced, until a clause at the same depth shows that the list has ended.
//! 2. A number's type follows from its value, so the type is part of the template's identity.
//! 3. The grammar folds a minus sign into a number before it picks the type. That matters for
//!    2^31 and 2^63 alone, which are not replaced.
//!
//! Text with rarer tokens (comments, prefixed or dollar-quoted strings) gets no template.

use std::ops::Range;
use unlatch_types::Type;

/// Statements with more literals seldom repeat their shape.
const MAX_LITERALS: usize = 999;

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
        is_among(command, &["select", "insert", "update", "delete", "with"]).then_some(())?;

        let (mut copied, mut lists) = (0, ColumnLists::default());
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
                    lists.meet_word(&bytes[start..at], bytes[..start].trim_ascii_end());
                    at = after_type_constants(bytes, start..at)?;
                }
                b'(' | b')' => {
                    lists.meet_parenthesis(byte == b'(');
                    at += 1;
                }
                _ => at += 1,
            }
            if let Some(literal) = literal.filter(|_| lists.open_at.is_none()) {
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
        (number <= MAX_LITERALS).then(|| self.text.extend(parameter(number).map(char::from)))
    }
}

/// The spaces keep it apart from its neighbours.
#[inline]
fn parameter(number: usize) -> [u8; 6] {
    let digit = |value: usize| b'0' + (value % 10) as u8;
    [b' ', b'$', digit(number / 100), digit(number / 10), digit(number), b' ']
}

/// Follows the lists in which a number names a column.
#[derive(Default)]
struct ColumnLists {
    depth: isize,
    /// The depth of the outermost that is open.
    open_at: Option<isize>,
}

impl ColumnLists {
    #[inline]
    fn meet_word(&mut self, word: &[u8], before: &[u8]) {
        let follows = |word: &str| before.last_chunk::<8>().is_some_and(|it| is_among(it, &[word]));
        match self.open_at {
            None if is_among(word, &["by"]) || is_among(word, &["on"]) && follows("distinct") => {
                self.open_at = Some(self.depth);
            }
            // After a dot, a keyword is a name.
            Some(depth) if depth == self.depth && !before.ends_with(b".") => {
                self.open_at.take_if(|_| is_among(word, &["where", "having", "limit", "offset"]));
            }
            _ => {}
        }
    }

    fn meet_parenthesis(&mut self, opens: bool) {
        self.depth += if opens { 1 } else { -1 };
        self.open_at.take_if(|depth| *depth > self.depth);
    }
}

/// Passes over the modifier or the string that follows a word, if that names a type.
#[inline(always)]
fn after_type_constants(bytes: &[u8], word: Range<usize>) -> Option<usize> {
    const MODIFIED: &[&str] = &[
        "numeric",
        "decimal",
        "varchar",
        "char",
        "character",
        "varying",
        "timestamp",
        "timestamptz",
    ];
    const WITH_STRINGS: &[&str] = &["interval", "date", "time", "timestamp", "timestamptz", "zone"];
    let (name, end) = (&bytes[word.clone()], word.end);
    Some(match bytes[end..] {
        [b' ', b'\'', ..] if is_among(name, WITH_STRINGS) => after_quoted(bytes, end + 1)?,
        [b'(', b'0'..=b'9', ..] if is_among(name, MODIFIED) => {
            let last = skip(bytes, end + 1, |byte| matches!(byte, b'0'..=b'9' | b',' | b' '));
            if bytes.get(last) == Some(&b')') { last + 1 } else { end }
        }
        _ => end,
    })
}

#[inline(always)]
fn is_among(word: &[u8], keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

pub fn is_word_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Whether a text is a template, whose parameters alone are written so.
pub fn is_template(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), &parameter(1)).is_some()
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
        assert_eq!(text, "selectt1.a,-$001,$002,$003,$004;\n");
        assert_eq!(literals, [Int4(7), Int8(3_000_000_000), Numeric(29..31), String(34..39)]);
    }

    #[test]
    fn ordinals_and_the_least_integers_stay() {
        let (text, literals) = extract(r#"SELECT -2147483648, "a'1", 5 ORDER BY 2"#).unwrap();
        assert_eq!(text, r#"SELECT-2147483648,"a'1",$001ORDERBY2"#);
        assert_eq!(literals, [Int4(5)]);
    }

    #[test]
    fn replacing_goes_on_after_a_list_of_columns() {
        let sql = "select distinct on (1) a from (select 2 group by (3), t.limit, 4) s join u on 5 \
            where 6 order by (select 7 limit 8), 9 limit 10";
        assert_eq!(extract(sql).unwrap().1, [Int4(6), Int4(10)]);
        let sql = "select (select 1 order by 2), 3 from t join u on 4 group by 5 having 6";
        assert_eq!(extract(sql).unwrap().1, [Int4(1), Int4(3), Int4(4), Int4(6)]);
    }

    #[test]
    fn the_constants_of_types_stay() {
        let sql = "select 1::numeric(10, 2), now() - interval '2 days', date(3), char(4 + a)";
        assert_eq!(extract(sql).unwrap().1, [Int4(1), Int4(3), Int4(4)]);
    }

    #[test]
    fn rare_tokens_get_no_template() {
        for tail in ["E'a'", "$1", "$$a$$", "1e3", "0x1F", "1 -- 2", "/**/1", "1; select 2", "'a"] {
            assert_eq!(extract(&format!("select {tail}")), None, "{tail}");
        }
        assert_eq!(extract("set a = 1"), None);
    }
}
