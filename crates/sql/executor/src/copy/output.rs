//! COPY TO.

use super::stream::Stream;
use super::{BYTE_ORDER_MARK, binary};
use crate::{Batch, Execution, Host};
use unlatch_binder::{CopyFormat, CopyOptions, Header, OutputColumn};
use unlatch_planner::Plan;
use unlatch_types::datetime::DateFormat;
use unlatch_types::{Conversion, Datum, Result, Type};

/// Writes all the plan's rows, and counts them.
pub fn copy_out(
    execution: &mut Execution,
    plan: &Plan,
    columns: &[OutputColumn],
    options: &CopyOptions,
    host: &mut dyn Host,
) -> Result<u64> {
    let mut stream = Stream::for_writing(options, host)?;
    let (mut line, encoding) =
        (Line::new(options, columns, host), super::encoding_of(options, host));
    if options.format == CopyFormat::Binary {
        line.bytes.extend_from_slice(binary::HEADER);
    } else if options.header != Header::None {
        line.write_header(columns);
        stream.write(&encoding.encode(&std::mem::take(&mut line.bytes))?, host)?;
    }
    let rows = execution.divert(plan, u64::MAX, host, &mut |batch, host| {
        for row in 0..batch.rows() {
            if options.format == CopyFormat::Binary {
                let start = line.bytes.len() + size_of::<u16>();
                line.write_binary(columns, batch, row);
                if encoding.converts() {
                    let types = columns.iter().map(|column| column.ty);
                    Conversion::ToClient(encoding, host.names()).row(
                        types,
                        &mut line.bytes,
                        start,
                    )?;
                }
                stream.write(&line.bytes, host)?;
            } else {
                line.write_text(columns, batch, row, host);
                stream.write(&encoding.encode(&line.bytes)?, host)?;
            }
            line.bytes.clear();
        }
        Ok(())
    })?;
    if options.format == CopyFormat::Binary {
        line.bytes.extend_from_slice(binary::TRAILER);
        stream.write(&line.bytes, host)?;
    }
    stream.finish_writing(host).map(|()| rows)
}

/// Whether the type's text is never empty, and has only letters, digits, spaces and `+-.:/`.
fn lacks_usual_marks(ty: Type, host: &dyn Host) -> bool {
    use Type::*;
    matches!(ty, Bool | Int2 | Int4 | Int8 | Float4 | Float8 | Numeric | Uuid | Date | Timestamp)
        || ty == TimestampTz && host.date_style().format == DateFormat::Iso
}

struct Line<'a> {
    options: &'a CopyOptions,
    /// The bytes that a field cannot hold as they are.
    is_special: [bool; 256],
    /// For each column, whether none of its values needs escapes or quotes.
    is_plain: Vec<bool>,
    bytes: Vec<u8>,
    field: Vec<u8>,
}

impl<'a> Line<'a> {
    fn new(options: &'a CopyOptions, columns: &[OutputColumn], host: &dyn Host) -> Self {
        let special = match options.format {
            CopyFormat::Csv { quote, .. } => &[quote, b'\n', b'\r'][..],
            _ => b"\\\x08\t\n\x0b\x0c\r",
        };
        let mut is_special = [false; 256];
        special
            .iter()
            .chain([&options.delimiter])
            .for_each(|&byte| is_special[usize::from(byte)] = true);
        let has_usual_marks = special
            .iter()
            .chain([&options.delimiter])
            .all(|mark| mark.is_ascii_control() || b",;|\"\\".contains(mark))
            && (options.format == CopyFormat::Text || options.null.is_empty());
        let is_plain = columns.iter().zip(&options.forced).map(|(column, forced)| {
            has_usual_marks && !forced.quote && lacks_usual_marks(column.ty, host)
        });
        Self {
            options,
            is_special,
            is_plain: is_plain.collect(),
            bytes: Vec::new(),
            field: Vec::new(),
        }
    }

    fn write_header(&mut self, columns: &[OutputColumn]) {
        for (position, column) in columns.iter().enumerate() {
            let start = self.start_field(position);
            self.bytes.extend_from_slice(column.name.as_bytes());
            self.protect(start, false);
        }
        self.bytes.push(b'\n');
    }

    fn write_text(&mut self, columns: &[OutputColumn], batch: Batch, row: usize, host: &dyn Host) {
        for (position, column) in columns.iter().enumerate() {
            let start = self.start_field(position);
            match batch.value(row, position) {
                Datum::Null => self.bytes.extend_from_slice(self.options.null.as_bytes()),
                value => {
                    column.ty.write_text(value, host, &mut self.bytes);
                    if !self.is_plain[position] {
                        self.protect(start, self.options.forced[position].quote);
                    }
                }
            }
        }
        self.bytes.push(b'\n');
    }

    fn write_binary(&mut self, columns: &[OutputColumn], batch: Batch, row: usize) {
        self.bytes.extend_from_slice(&(columns.len() as u16).to_be_bytes());
        for (position, column) in columns.iter().enumerate() {
            self.bytes.extend_from_slice(&(-1i32).to_be_bytes());
            let (start, value) = (self.bytes.len(), batch.value(row, position));
            if !value.is_null() {
                column.ty.write_binary(value, &mut self.bytes);
                let length = (self.bytes.len() - start) as u32;
                self.bytes[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
    }

    fn start_field(&mut self, position: usize) -> usize {
        self.bytes.extend((position > 0).then_some(self.options.delimiter));
        self.bytes.len()
    }

    /// Escapes or quotes the field that begins at `start`, if it could be misread.
    fn protect(&mut self, start: usize, must_quote: bool) {
        let Self { options, is_special, bytes, field, .. } = self;
        let text = &bytes[start..];
        let looks_like_mark = || {
            text == options.null.as_bytes()
                || text == b"\\." && options.forced.len() == 1
                || start == 0 && text.starts_with(BYTE_ORDER_MARK)
        };
        if !(must_quote
            || text.iter().any(|&byte| is_special[usize::from(byte)])
            || options.format != CopyFormat::Text && looks_like_mark())
        {
            return;
        }
        text.clone_into(field);
        bytes.truncate(start);
        if let CopyFormat::Csv { quote, escape } = options.format {
            bytes.push(quote);
            for &byte in &*field {
                bytes.extend((byte == quote || byte == escape).then_some(escape));
                bytes.push(byte);
            }
            return bytes.push(quote);
        }
        for &byte in &*field {
            match byte {
                8..=13 => bytes.extend([b'\\', b"btnvfr"[usize::from(byte - 8)]]),
                _ if is_special[usize::from(byte)] => bytes.extend([b'\\', byte]),
                _ => bytes.push(byte),
            }
        }
    }
}
