//! Splits one line of COPY's text or CSV format into fields.

use bumpalo::collections::Vec as ArenaVec;
use unlatch_binder::{CopyFormat, CopyOptions};
use unlatch_types::Bump;
use unlatch_types::{Result, SqlError, SqlState, validate_text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    Null,
    Default,
    Text(&'a str),
}

/// A field borrows from the line unless it has escapes or quotes.
pub fn split<'a>(
    line: &'a str,
    options: &CopyOptions,
    arena: &'a Bump,
    fields: &mut ArenaVec<'a, Field<'a>>,
) -> Result<()> {
    let special = match options.format {
        CopyFormat::Csv { quote, .. } => quote,
        _ => b'\\',
    };
    let mut rest = line;
    loop {
        let bytes = rest.as_bytes();
        let mut length = plain_length(bytes, [options.delimiter, special]);
        let mut decoded = None;
        if bytes.get(length) == Some(&special) {
            let mut value = ArenaVec::new_in(arena);
            length = match options.format {
                CopyFormat::Csv { quote, escape } => {
                    unquote(bytes, [options.delimiter, quote, escape], &mut value)?
                }
                _ => unescape(bytes, options.delimiter, &mut value)?,
            };
            decoded = Some(value.into_bump_slice());
        }
        // Markers are compared before decoding, so that an escaped or quoted one is text.
        let written = &rest[..length];
        let forced = || options.forced.get(fields.len()).copied().unwrap_or_default();
        let field = match decoded {
            _ if written == options.null && !forced().not_null => Field::Null,
            _ if Some(written) == options.default.as_deref() => Field::Default,
            Some(value) if forced().null && value == options.null.as_bytes() => Field::Null,
            Some(value) => Field::Text(validate_text(value)?),
            None => Field::Text(written),
        };
        fields.push(field);
        match rest.get(length + 1..) {
            Some(after) => rest = after,
            None => return Ok(()),
        }
    }
}

/// How many bytes precede the first mark. Most fields end before `memchr` would have begun.
#[inline(always)]
fn plain_length(bytes: &[u8], marks: [u8; 2]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        // Subtracting one sets the top bit of the first byte that is zero, and of none before it.
        let [first, second] = marks.map(|mark| u64::from_le_bytes(word) ^ (ONES * u64::from(mark)));
        let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
        if let found @ 1.. = zeros(first) | zeros(second) {
            return 8 * index + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| !marks.contains(byte)).count()
}

/// Decodes the first field of `bytes`, and gives its length there.
fn unescape(bytes: &[u8], delimiter: u8, value: &mut ArenaVec<u8>) -> Result<usize> {
    let mut at = 0;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != delimiter) {
        let (decoded, length) = match bytes[at..] {
            [b'\\'] => return Ok(at + 1),
            [b'\\', b'.', ..] => return Err(bad("end-of-copy marker is not alone on its line")),
            [b'\\', b'0'..=b'7', ..] => number(&bytes[at..], 1, 8),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(&bytes[at..], 2, 16),
            [b'\\', letter, ..] => {
                let control = b"btnvfr".iter().position(|&known| known == letter);
                (control.map_or(letter, |index| 8 + index as u8), 2)
            }
            _ => (byte, 1),
        };
        value.push(decoded);
        at += length;
    }
    Ok(at)
}

/// A byte given by digits from `first` on, and the length of its escape: at most four.
fn number(escape: &[u8], first: usize, radix: u32) -> (u8, usize) {
    let digits = escape.iter().take(4).skip(first);
    let digits = digits.map_while(|&digit| char::from(digit).to_digit(radix));
    let (value, length) =
        digits.fold((0, first), |(value, length), digit| (value * radix + digit, length + 1));
    (value as u8, length)
}

/// Decodes the first field of `bytes`, and gives its length there.
fn unquote(bytes: &[u8], marks: [u8; 3], value: &mut ArenaVec<u8>) -> Result<usize> {
    let [delimiter, quote, escape] = marks;
    let (mut at, mut in_quotes) = (0, false);
    while let Some(&byte) = bytes.get(at).filter(|&&byte| in_quotes || byte != delimiter) {
        at += 1;
        match bytes.get(at) {
            Some(&next) if in_quotes && byte == escape && (next == quote || next == escape) => {
                value.push(next);
                at += 1;
            }
            _ if byte == quote => in_quotes = !in_quotes,
            _ => value.push(byte),
        }
    }
    if in_quotes { Err(bad("unterminated CSV quoted field")) } else { Ok(at) }
}

pub fn bad(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::BAD_COPY_FILE_FORMAT, message.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(format: CopyFormat, null: &str, line: &str, expected: &[Option<&str>]) {
        let expected: Vec<_> =
            expected.iter().map(|text| text.map_or(Field::Null, Field::Text)).collect();
        let null = null.to_owned();
        let options = CopyOptions { format, delimiter: b',', null, ..Default::default() };
        let arena = Bump::new();
        let mut fields = ArenaVec::new_in(&arena);
        split(line, &options, &arena, &mut fields).unwrap();
        assert_eq!(fields[..], *expected);
    }

    #[test]
    fn text_escapes() {
        let expected = [None, Some("\\N"), Some("a,\tA1Bé"), Some("")];
        check(CopyFormat::Text, "\\N", r"\N,\\N,a\,\t\1011\x42\é,", &expected);
    }

    #[test]
    fn a_quoted_empty_field_is_not_null() {
        let format = CopyFormat::Csv { quote: b'"', escape: b'"' };
        check(format, "", r#","",a"b,""c"d"#, &[None, Some(""), Some("ab,\"cd")]);
    }
}
