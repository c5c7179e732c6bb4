//! One line of a configuration file: `name [=] value [# comment]`.
//!
//! No complaint quotes the line, which may hold a password.

type Parsed<T> = Result<T, &'static str>;

const NEEDS_QUOTES: &str = "a value with spaces or punctuation must be in 'single quotes'";

/// The name and the value, unless the line has only space and a comment.
pub fn assignment(line: &str) -> Parsed<Option<(&str, String)>> {
    if is_blank(line) {
        return Ok(None);
    }
    let (name, rest) = take(line.trim_start(), |it| it.is_alphanumeric() || "_.$".contains(it));
    if name.is_empty() {
        return Err("a line must start with a setting's name, or with # for a comment");
    }
    if !rest.is_empty() && !rest.starts_with(|it: char| it.is_whitespace() || "='#".contains(it)) {
        return Err("a setting is written as name = value, with _ between the name's words");
    }
    let rest = rest.trim_start();
    let rest = rest.strip_prefix('=').unwrap_or(rest).trim_start();
    let (value, rest) = match rest.strip_prefix('\'') {
        Some(quoted) => unquote(quoted)?,
        None if is_blank(rest) => return Err("the value is missing; an empty one is written ''"),
        None => {
            let (word, rest) = take(rest, |it| it.is_alphanumeric() || "_-+.:/*".contains(it));
            (word.to_owned(), rest)
        }
    };
    match rest.trim_start() {
        rest if is_blank(rest) => Ok(Some((name, value))),
        rest if rest.starts_with(';') => Err("a line must not end with a semicolon"),
        _ => Err(NEEDS_QUOTES),
    }
}

fn is_blank(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn take(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|it| !belongs(it)).unwrap_or(text.len()))
}

/// Reads up to the closing quote. Also returns what follows that.
fn unquote(text: &str) -> Parsed<(String, &str)> {
    let (mut value, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, length) = match rest {
            [] | [b'\\'] => return Err("the closing quote is missing"),
            [b'\'', b'\'', ..] => (b'\'', 2),
            [b'\'', ..] => break,
            [b'\\', escaped @ ..] => unescape(escaped),
            [byte, ..] => (*byte, 1),
        };
        value.push(byte);
        rest = &rest[length..];
    }
    let value = String::from_utf8(value).ok().filter(|it| !it.contains('\0'));
    let value = value.ok_or("an escape in the value does not stand for a character")?;
    Ok((value, &text[text.len() - rest.len() + 1..]))
}

/// The byte that what follows a backslash stands for, and the length of the whole escape.
fn unescape(text: &[u8]) -> (u8, usize) {
    let digits = text.iter().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
    let byte = match text[0] {
        _ if digits > 0 => text[..digits].iter().fold(0, |byte: u8, it| byte << 3 | (it - b'0')),
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        other => other,
    };
    (byte, 1 + digits.max(1))
}

/// Any text, as a value on one line.
pub fn quote(value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('\'', "''");
    format!("'{}'", escaped.replace('\n', r"\n").replace('\r', r"\r"))
}
