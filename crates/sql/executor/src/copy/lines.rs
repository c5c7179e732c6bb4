//! Finds the lines in COPY's stream, which arrives in arbitrary pieces.

use unlatch_binder::CopyFormat;
use unlatch_types::{Encoding, Result, SqlError, SqlState};

const MAX_LINE_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Newline,
    Return,
    ReturnNewline,
}

/// Converts pieces that may end within a character.
pub struct Decoder {
    encoding: Encoding,
    held: Vec<u8>,
}

impl Decoder {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, held: Vec::new() }
    }

    /// Takes `None` at the end of the stream.
    pub fn decode(&mut self, piece: Option<&[u8]>) -> Result<String> {
        check_length(&self.held)?;
        let (is_last, piece) = (piece.is_none(), piece.unwrap_or_default());
        self.held.extend_from_slice(piece);
        let end = match piece.iter().rev().position(|&byte| byte < b'0') {
            Some(after) => self.held.len() - after,
            None if is_last => self.held.len(),
            None => 0,
        };
        Ok(self.encoding.decode(self.held.drain(..end).as_slice())?.into_owned())
    }
}

fn check_length(line: &[u8]) -> Result<()> {
    if line.len() > MAX_LINE_BYTES {
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "COPY line is too long"));
    }
    SqlError::check_memory()
}

pub struct Lines {
    format: CopyFormat,
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// How far that line is known not to end, and whether a CSV quote is open there.
    scanned: usize,
    in_quotes: bool,
    /// The first line decides how all must end.
    ending: Option<Ending>,
    is_within_line: bool,
}

impl Lines {
    pub fn new(format: CopyFormat) -> Self {
        Self {
            format,
            buffer: Vec::new(),
            start: 0,
            scanned: 0,
            in_quotes: false,
            ending: None,
            is_within_line: false,
        }
    }

    pub fn push(&mut self, piece: &[u8]) -> Result<()> {
        self.buffer.drain(..self.start);
        self.scanned -= std::mem::take(&mut self.start);
        check_length(&self.buffer)?;
        self.buffer.extend_from_slice(piece);
        Ok(())
    }

    /// The next whole line, without its ending. The stream's last line needs none. `number` counts
    /// the line breaks within quotes too, so that it matches an editor's count.
    pub fn next_line(&mut self, is_last_piece: bool, number: &mut u64) -> Result<Option<&[u8]>> {
        if self.start == self.buffer.len() {
            return Ok(None);
        }
        self.count_line(number);
        let found = match self.format {
            CopyFormat::Csv { quote, escape } => {
                self.scan_csv(quote, escape, is_last_piece, number)
            }
            _ => self.scan_text(),
        };
        let (end, next) = match found {
            true => match self.ending_length(is_last_piece)? {
                Some(length) => (self.scanned, self.scanned + length),
                None => return Ok(None),
            },
            false if is_last_piece => (self.buffer.len(), self.buffer.len()),
            false => return Ok(None),
        };
        let start = std::mem::replace(&mut self.start, next);
        (self.scanned, self.is_within_line) = (next, false);
        Ok(Some(&self.buffer[start..end]))
    }

    /// Counts the line that is being read, once.
    pub fn count_line(&mut self, number: &mut u64) {
        *number += u64::from(!std::mem::replace(&mut self.is_within_line, true));
    }

    /// Advances to a line break that no backslash escapes.
    fn scan_text(&mut self) -> bool {
        while let Some(skipped) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.scanned..]) {
            self.scanned += skipped;
            let before = self.buffer[self.start..self.scanned].iter().rev();
            if before.take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
                return true;
            }
            self.scanned += 1;
        }
        self.scanned = self.buffer.len();
        false
    }

    /// Advances to a line break outside quotes.
    fn scan_csv(&mut self, quote: u8, escape: u8, is_last_piece: bool, number: &mut u64) -> bool {
        let counted = if self.ending == Some(Ending::Newline) { b'\n' } else { b'\r' };
        loop {
            let rest = &self.buffer[self.scanned..];
            let [first, second] = if self.in_quotes { [escape, counted] } else { *b"\n\r" };
            self.scanned += memchr::memchr3(quote, first, second, rest).unwrap_or(rest.len());
            let Some(&byte) = self.buffer.get(self.scanned) else { return false };
            if byte == quote {
                self.in_quotes = !self.in_quotes;
            } else if !self.in_quotes {
                if matches!(byte, b'\n' | b'\r') {
                    return true;
                }
            } else if byte == escape {
                match self.buffer.get(self.scanned + 1) {
                    Some(&next) => self.scanned += usize::from(next == quote || next == escape),
                    None if is_last_piece => {}
                    None => return false,
                }
            } else if byte == counted {
                *number += 1;
            }
            self.scanned += 1;
        }
    }

    /// Of the line break at `scanned`, or `None` if that depends on a byte yet to come.
    fn ending_length(&mut self, is_last_piece: bool) -> Result<Option<usize>> {
        let found = match (&self.buffer[self.scanned..], self.ending) {
            ([b'\n', ..], _) => Ending::Newline,
            (_, Some(Ending::Return | Ending::Newline)) => Ending::Return,
            ([_, b'\n', ..], _) => Ending::ReturnNewline,
            ([_], _) if !is_last_piece => return Ok(None),
            _ => Ending::Return,
        };
        if *self.ending.get_or_insert(found) != found {
            return Err(self.stray_break(found));
        }
        Ok(Some(1 + usize::from(found == Ending::ReturnNewline)))
    }

    #[cold]
    fn stray_break(&self, found: Ending) -> SqlError {
        let (name, escape) =
            if found == Ending::Newline { ("newline", 'n') } else { ("carriage return", 'r') };
        let (kind, remedy) = match self.format {
            CopyFormat::Csv { .. } => ("unquoted", "quoted CSV field".to_owned()),
            _ => ("literal", format!("\"\\{escape}\"")),
        };
        SqlError::new(SqlState::BAD_COPY_FILE_FORMAT, format!("{kind} {name} found in data"))
            .with_hint(format!("Use {remedy} to represent {name}."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of `stream`, which must be the same however it is cut.
    fn lines(format: CopyFormat, stream: &str) -> Vec<String> {
        let read = |size: usize| {
            let (mut reader, mut lines) = (Lines::new(format), Vec::new());
            for piece in stream.as_bytes().chunks(size).chain([&[][..]]) {
                reader.push(piece).unwrap();
                while let Some(line) = reader.next_line(piece.is_empty(), &mut 0).unwrap() {
                    lines.push(String::from_utf8(line.to_vec()).unwrap());
                }
            }
            lines
        };
        (2..stream.len()).for_each(|size| assert_eq!(read(size), read(1)));
        read(1)
    }

    #[test]
    fn a_backslash_escapes_a_line_break() {
        assert_eq!(lines(CopyFormat::Text, "a\\\nb\n\nc\\\\\nd"), ["a\\\nb", "", "c\\\\", "d"]);
    }

    #[test]
    fn quotes_hold_line_breaks() {
        let format = CopyFormat::Csv { quote: b'"', escape: b'\\' };
        assert_eq!(lines(format, "\"a\\\"\r\nb\",c\r\nd\r\n"), ["\"a\\\"\r\nb\",c", "d"]);
    }
}
