//! What both files have in common: lines of fields, each a list of tokens, and other files within.

use crate::Result;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Of files within files. It also ends a file that includes itself.
const MAX_DEPTH: usize = 10;

/// What a line says, or what is wrong with it.
pub struct Entry<T> {
    pub file: PathBuf,
    pub line: usize,
    pub content: Result<T>,
}

#[derive(Clone, Default)]
pub struct Token {
    pub text: String,
    /// Quotes make a keyword an ordinary name.
    pub is_quoted: bool,
}

impl Token {
    pub fn is(&self, keyword: &str) -> bool {
        !self.is_quoted && self.text == keyword
    }
}

/// The fields of a line that are still to be read.
pub struct Fields(std::vec::IntoIter<Vec<Token>>);

impl Fields {
    pub fn list(&mut self, what: &str) -> Result<Vec<Token>> {
        self.0.next().ok_or_else(|| format!("the line ends before its {what}"))
    }

    pub fn one(&mut self, what: &str) -> Result<Token> {
        let only = <[Token; 1]>::try_from(self.list(what)?);
        only.map(|[token]| token).map_err(|_| format!("a line can have only one {what}"))
    }

    pub fn rest(self) -> impl Iterator<Item = Token> {
        self.0.flatten()
    }
}

/// Parses each line of a file, or of `fallback` if there is no such file.
pub fn read<T>(
    file: &Path,
    fallback: &str,
    parse: fn(Fields) -> Result<T>,
) -> Result<Vec<Entry<T>>> {
    let text = match text_of(file) {
        Err(error) if error.kind() == ErrorKind::NotFound && !file.is_symlink() => fallback.into(),
        text => text.map_err(|error| unreadable(file, &error))?,
    };
    let mut reader = Reader { parse, entries: Vec::new(), is_too_deep: false };
    reader.take(file, &text, 0);
    Ok(reader.entries)
}

struct Reader<T> {
    parse: fn(Fields) -> Result<T>,
    entries: Vec<Entry<T>>,
    /// Ends all inclusion, which in a cycle would otherwise multiply at each level.
    is_too_deep: bool,
}

impl<T> Reader<T> {
    fn take(&mut self, file: &Path, text: &str, depth: usize) {
        for (line, text) in joined_lines(text) {
            let content = fields_of(&text, file, depth).and_then(|it| self.line(it, file, depth));
            let entry = |content| Entry { file: file.to_owned(), line, content };
            self.entries.extend(content.transpose().map(entry));
        }
    }

    /// `None` for a line that is blank, or only includes others.
    fn line(&mut self, fields: Vec<Vec<Token>>, file: &Path, depth: usize) -> Result<Option<T>> {
        let (directive, path) = match &fields[..] {
            [] => return Ok(None),
            [first, second] if second.len() == 1 => {
                (&*first[0].text, beside(file, &second[0].text))
            }
            _ => ("", PathBuf::new()),
        };
        let included = match directive {
            "include_if_exists" if path.try_exists().is_ok_and(|exists| !exists) => Vec::new(),
            "include" | "include_if_exists" => vec![path],
            "include_dir" => files_in(&path).map_err(|error| unreadable(&path, &error))?,
            _ => return (self.parse)(Fields(fields.into_iter())).map(Some),
        };
        self.is_too_deep |= depth >= MAX_DEPTH;
        for path in included {
            let text = nested_text(&path, if self.is_too_deep { MAX_DEPTH } else { depth })?;
            self.take(&path, &text, depth + 1);
        }
        Ok(None)
    }
}

fn text_of(file: &Path) -> io::Result<String> {
    let bytes = std::fs::read(file)?;
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(io::Error::other("it is in UTF-16; save it as UTF-8"));
    }
    Ok(String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)).into())
}

fn nested_text(file: &Path, depth: usize) -> Result<String> {
    if depth >= MAX_DEPTH {
        return Err(format!("could not read \"{}\": files are nested too deeply", file.display()));
    }
    text_of(file).map_err(|error| unreadable(file, &error))
}

fn unreadable(file: &Path, error: &io::Error) -> String {
    format!("could not read \"{}\": {error}", file.display())
}

fn beside(file: &Path, name: &str) -> PathBuf {
    file.parent().unwrap_or(file).join(name)
}

/// Those that end in `.conf` and are not hidden, in order.
fn files_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".conf") && !name.starts_with('.') && !entry.path().is_dir() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// Joins the lines that end in a backslash to the next, under the number of the first.
fn joined_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let mut lines = text.lines().zip(1..);
    std::iter::from_fn(move || {
        let (mut last, number) = lines.next()?;
        let mut joined = String::new();
        while let Some(start) = last.strip_suffix('\\') {
            joined.push_str(start);
            last = lines.next().map_or("", |(line, _)| line);
        }
        Some((number, joined + last))
    })
}

/// With each `@file` replaced by its tokens. No field is empty.
fn fields_of(line: &str, file: &Path, depth: usize) -> Result<Vec<Vec<Token>>> {
    let expand = |field: Vec<Token>| {
        let mut tokens = Vec::new();
        for token in field {
            match token.text.strip_prefix('@').filter(|name| !token.is_quoted && !name.is_empty()) {
                Some(name) => tokens.extend(tokens_in(&beside(file, name), depth)?),
                None => tokens.push(token),
            }
        }
        // Were the field dropped, the next would take its meaning.
        (!tokens.is_empty()).then_some(tokens).ok_or("a file after @ names nothing".to_owned())
    };
    split(line)?.into_iter().map(expand).collect()
}

fn tokens_in(file: &Path, depth: usize) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    for (_, line) in joined_lines(&nested_text(file, depth)?) {
        tokens.extend(fields_of(&line, file, depth + 1)?.into_iter().flatten());
    }
    Ok(tokens)
}

/// White space ends a field, unless a comma comes before it.
fn split(line: &str) -> Result<Vec<Vec<Token>>> {
    let (mut fields, mut field) = (Vec::new(), Vec::new());
    let (mut token, mut is_in_quotes) = (None::<Token>, false);
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '"' if !(is_in_quotes && letters.next_if_eq(&'"').is_some()) => {
                token.get_or_insert(Token { text: String::new(), is_quoted: true });
                is_in_quotes = !is_in_quotes;
            }
            _ if is_in_quotes => token.get_or_insert_default().text.push(letter),
            '#' => break,
            ',' => field.extend(token.take()),
            ' ' | '\t' | '\r' if token.is_some() => {
                field.extend(token.take());
                fields.push(std::mem::take(&mut field));
            }
            ' ' | '\t' | '\r' => {}
            _ => token.get_or_insert_default().text.push(letter),
        }
    }
    if is_in_quotes {
        return Err("a quotation mark is not closed".to_owned());
    }
    field.extend(token);
    fields.extend(Some(field).filter(|field| !field.is_empty()));
    Ok(fields)
}
