//! Reading configuration files with those that they include, and replacing one.

use super::syntax;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use unlatch_types::{Result, SqlError, SqlState};

pub const MAIN_FILE: &str = "postgresql.conf";
/// Written by ALTER SYSTEM, and read last.
pub const AUTOMATIC_FILE: &str = "postgresql.auto.conf";

const MAX_DEPTH: usize = 10;

#[derive(Clone)]
pub struct Place {
    pub file: PathBuf,
    /// From 1. It is 0 for the file as a whole.
    pub line: usize,
}

/// A line that sets something, or is wrong, or both.
pub struct Line {
    pub place: Place,
    pub assignment: Option<(String, String)>,
    pub error: Option<SqlError>,
}

impl Line {
    pub fn name(&self) -> Option<&str> {
        self.assignment.as_ref().map(|(name, _)| name.as_str())
    }

    /// What is wrong with it, and where.
    fn complaint(&self) -> Option<String> {
        let (error, file) = (self.error.as_ref()?, self.place.file.display());
        let advice = [&error.detail, &error.hint].into_iter().flatten();
        let advice: String = advice.map(|it| format!(" {it}")).collect();
        Some(match self.place.line {
            0 => format!("{file}: {}.{advice}", error.message),
            line => format!("{file}, line {line}: {}.{advice}", error.message),
        })
    }
}

/// Fails with all that is wrong, a line each.
pub fn check(lines: &[Line]) -> Result<()> {
    let complaints: Vec<_> = lines.iter().filter_map(Line::complaint).collect();
    if complaints.is_empty() { Ok(()) } else { Err(mistake(complaints.join("\n"))) }
}

/// The lines of those of the files that exist, in the order in which they take effect.
pub fn read(directory: &Path, names: &[&str]) -> Vec<Line> {
    let mut reader = Reader::default();
    for file in names.iter().map(|name| directory.join(name)) {
        if let Err(error) = reader.file(&file, true) {
            reader.note(Place { file, line: 0 }, Err(error));
        }
    }
    reader.lines
}

/// A crash leaves either the old file or the new one. Only its owner may read it.
pub fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension("tmp");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    std::fs::rename(draft, path)?;
    path.parent().map_or(Ok(()), |directory| File::open(directory)?.sync_all())
}

fn mistake(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::CONFIG_FILE_ERROR, message)
}

fn unreadable(path: &Path, error: &io::Error) -> SqlError {
    mistake(format!("could not read \"{}\": {error}", path.display()))
}

#[derive(Default)]
struct Reader {
    lines: Vec<Line>,
    /// The files that are being read, from the outermost.
    open: Vec<PathBuf>,
}

impl Reader {
    fn file(&mut self, path: &Path, is_optional: bool) -> Result<()> {
        let absent = |it: &io::Error| {
            is_optional && matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        };
        let (bytes, identity) = match path.canonicalize() {
            Err(error) if absent(&error) => return Ok(()),
            found => found.and_then(|it| Ok((std::fs::read(&it)?, it))),
        }
        .map_err(|error| unreadable(path, &error))?;
        if self.open.contains(&identity) {
            return Err(mistake(format!("\"{}\" includes itself", path.display())));
        }
        if self.open.len() > MAX_DEPTH {
            return Err(mistake(format!("includes are nested more than {MAX_DEPTH} deep")));
        }
        if bytes.contains(&0) {
            return Err(mistake(format!(
                "\"{}\" is in UTF-16, or is not text; save it as UTF-8",
                path.display()
            )));
        }
        // Only a comment may be in another encoding.
        let (text, is_utf8) = (String::from_utf8_lossy(&bytes), str::from_utf8(&bytes).is_ok());
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        self.open.push(identity);
        for (line, text) in (1..).zip(text.split(['\n', '\r'])) {
            let outcome = self.line(path, text, is_utf8);
            self.note(Place { file: path.to_owned(), line }, outcome);
        }
        self.open.pop();
        Ok(())
    }

    /// Follows an include, or else gives the line's assignment.
    fn line(&mut self, file: &Path, text: &str, is_utf8: bool) -> Result<Option<(String, String)>> {
        let parsed = syntax::assignment(text);
        let parsed = parsed.map_err(|cause| mistake(format!("syntax error: {cause}")))?;
        let Some((name, value)) = parsed else { return Ok(None) };
        if !is_utf8 && value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(mistake("the value is not in UTF-8; save the file as UTF-8"));
        }
        let target = || match value.trim() {
            "" => Err(mistake(format!("{name} names nothing"))),
            _ => Ok(file.parent().unwrap_or(file).join(&value)),
        };
        match &*name.to_ascii_lowercase() {
            "include" => self.file(&target()?, false)?,
            "include_if_exists" => self.file(&target()?, true)?,
            "include_dir" => self.directory(&target()?)?,
            _ => return Ok(Some((name.to_owned(), value))),
        }
        Ok(None)
    }

    fn directory(&mut self, path: &Path) -> Result<()> {
        let entries = path.read_dir().and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = entries.map_err(|error| unreadable(path, &error))?;
        files.retain(|file| {
            let name = file.file_name().unwrap_or_default().as_encoded_bytes();
            name.ends_with(b".conf") && !name.starts_with(b".") && !file.is_dir()
        });
        files.sort();
        files.iter().try_for_each(|file| self.file(file, false))
    }

    fn note(&mut self, place: Place, outcome: Result<Option<(String, String)>>) {
        match outcome {
            Ok(None) => {}
            Ok(assignment) => self.lines.push(Line { place, assignment, error: None }),
            Err(error) => self.lines.push(Line { place, assignment: None, error: Some(error) }),
        }
    }
}
