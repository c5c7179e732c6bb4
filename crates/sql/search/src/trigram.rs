//! Trigrams: each three characters of a word in lower case, with two blanks before it and one after.
//! As in the C locale, words are made of ASCII letters and digits.

use unlatch_functions::Context;
use unlatch_types::{Result, SqlError};

pub type Trigram = [u8; 3];

/// What a setting compares similarities with.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Whole,
    /// Of the stretch of the second text that is most like the first.
    Part,
    /// Likewise, where a stretch is whole words.
    Words,
}

impl Measure {
    pub fn setting(self) -> &'static str {
        [
            "pg_trgm.similarity_threshold",
            "pg_trgm.word_similarity_threshold",
            "pg_trgm.strict_word_similarity_threshold",
        ][self as usize]
    }

    pub fn threshold(self, context: &dyn Context) -> Result<f64> {
        let value = context.setting(self.setting()).and_then(|text| text.parse().ok());
        value.ok_or_else(|| SqlError::internal("a similarity threshold is not a number"))
    }
}

fn of_word(word: &[u8], is_first_known: bool, is_last_known: bool) -> Vec<Trigram> {
    let padded = [
        &b"  "[..2 * usize::from(is_first_known)],
        &word.to_ascii_lowercase(),
        &b" "[..is_last_known.into()],
    ]
    .concat();
    padded.windows(3).map(|it| [it[0], it[1], it[2]]).collect()
}

/// Those of each word, in order.
pub fn by_word(text: &[u8]) -> impl Iterator<Item = Vec<Trigram>> {
    text.split(|it| !it.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(|word| of_word(word, true, true))
}

/// Ascending, and each once.
pub fn of_text(text: &[u8]) -> Vec<Trigram> {
    let mut all: Vec<_> = by_word(text).flatten().collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Those that a text has if it contains this one. `None` stands for anything.
pub(crate) fn of_outline(outline: &[Option<u8>]) -> Vec<Trigram> {
    let is_in_word = |it: &Option<u8>| it.is_some_and(|it| it.is_ascii_alphanumeric());
    let (mut all, mut start) = (Vec::new(), 0);
    for run in outline.chunk_by(|one, other| is_in_word(one) == is_in_word(other)) {
        let end = start + run.len();
        if is_in_word(&run[0]) {
            let word: Vec<_> = run.iter().flatten().copied().collect();
            all.extend(of_word(
                &word,
                start == 0 || outline[start - 1].is_some(),
                outline.get(end) != Some(&None),
            ));
        }
        start = end;
    }
    all
}

pub(crate) fn like_outline(pattern: &[u8]) -> Vec<Option<u8>> {
    let mut bytes = pattern.iter().copied();
    std::iter::from_fn(|| match bytes.next()? {
        b'%' | b'_' => Some(None),
        b'\\' => Some(bytes.next()),
        other => Some(Some(other)),
    })
    .collect()
}

/// An outline for each alternative of a regular expression. It knows only the plain characters
/// outside of groups, and gives up at whatever could change how those are read.
pub(crate) fn regex_outlines(pattern: &[u8]) -> Option<Vec<Vec<Option<u8>>>> {
    let (mut outlines, mut outline, mut depth) = (Vec::new(), vec![None], 0usize);
    let mut rest = Some(pattern).filter(|it| !it.starts_with(b"***"))?;
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'(' if rest.starts_with(b"?") && !rest.starts_with(b"?:") => return None,
            b'(' => depth += 1,
            b')' => depth = depth.checked_sub(1)?,
            b'[' => {
                let first = 1 + usize::from(rest.starts_with(b"^"));
                let end = first + rest.get(first..)?.iter().position(|&it| it == b']')?;
                rest = rest[end + 1..]
                    .get(..)
                    .filter(|_| !rest[..end].iter().any(|it| b"[\\".contains(it)))?;
            }
            b'\\' => {
                _ = rest
                    .split_off_first()
                    .filter(|it| it.is_ascii_punctuation() || b"dDsSwWmMyYAZ".contains(it))?
            }
            b'{' => {
                rest = &rest[rest
                    .iter()
                    .position(|it| !b"0123456789,".contains(it))
                    .filter(|&at| rest[at] == b'}')?
                    + 1..];
                outline.pop();
            }
            b'*' | b'?' => _ = outline.pop(),
            b'|' if depth == 0 => {
                outlines.push([std::mem::take(&mut outline), vec![None]].concat())
            }
            _ if depth == 0 && (byte.is_ascii_alphanumeric() || byte == b' ') => {
                outline.push(Some(byte));
                continue;
            }
            _ => {}
        }
        outline.push(None);
    }
    outline.push(None);
    outlines.push(outline);
    Some(outlines)
}
