//! Describes and sends a statement's rows.

use crate::backend::{Backend, Core};
use crate::prepared::{Prepared, result_changed};
use crate::{Client, Field, Format};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::OnceLock;
use unlatch_binder::OutputColumn;
use unlatch_types::{Conversion, Datum, Encoding, Oid, Result, Type};

/// The format at a position, of a list as Bind has it: none, one for all, or one for each.
#[inline]
fn format_at(formats: &[Format], position: usize) -> Format {
    formats.get(position).or(formats.first()).copied().unwrap_or_default()
}

/// Allocates only for a list that mixes the two formats.
#[inline(always)]
pub fn keep_formats(mut formats: impl Iterator<Item = Format>) -> Cow<'static, [Format]> {
    let (first, mut alike) = (formats.next().unwrap_or_default(), 1);
    while let Some(format) = formats.next() {
        if format != first {
            return std::iter::repeat_n(first, alike).chain([format]).chain(formats).collect();
        }
        alike += 1;
    }
    Cow::Borrowed(if first == Format::Binary { &[Format::Binary] } else { &[] })
}

#[derive(Clone, Copy, Default)]
pub struct Shape<'a> {
    pub statement: Option<&'a Prepared>,
    columns: &'a [OutputColumn],
    formats: &'a [Format],
}

impl<'a> Shape<'a> {
    #[inline]
    pub fn of(prepared: &'a Prepared, formats: &'a [Format]) -> Self {
        Self {
            statement: Some(prepared),
            columns: prepared.columns.as_deref().unwrap_or_default(),
            formats,
        }
    }

    pub fn width(self) -> usize {
        self.columns.len()
    }

    /// Fails unless the rows of `source` fit what the client was told to expect.
    pub fn check_same(self, source: &Prepared) -> Result<()> {
        let types = source.columns.iter().flatten().map(|column| column.ty);
        if types.eq(self.columns.iter().map(|column| column.ty)) {
            Ok(())
        } else {
            Err(result_changed())
        }
    }
}

#[inline]
pub fn describe(
    prepared: &Prepared,
    formats: &[Format],
    encoding: Encoding,
    client: &mut dyn Client,
) -> Result<()> {
    let Some(columns) = &prepared.columns else {
        client.no_data();
        return Ok(());
    };
    let memo = match formats {
        [] if encoding == Encoding::Utf8 => &prepared.descriptions[Format::Text as usize],
        [format] if encoding == Encoding::Utf8 => &prepared.descriptions[*format as usize],
        _ => return describe_afresh(columns, formats, encoding, client),
    };
    client.row_description(&mut fields(columns, formats), memo);
    Ok(())
}

#[inline(never)]
fn describe_afresh(
    columns: &[OutputColumn],
    formats: &[Format],
    encoding: Encoding,
    client: &mut dyn Client,
) -> Result<()> {
    let names = columns.iter().map(|column| encoding.encode(column.name.as_bytes()));
    let names = names.collect::<Result<SmallVec<[_; 16]>>>()?;
    let mut fields = fields(columns, formats).zip(&names).map(|(it, name)| Field { name, ..it });
    client.row_description(&mut fields, &OnceLock::new());
    Ok(())
}

#[inline]
fn fields<'a>(
    columns: &'a [OutputColumn],
    formats: &'a [Format],
) -> impl ExactSizeIterator<Item = Field<'a>> {
    columns.iter().enumerate().map(|(position, column)| {
        let (table, column_number) = column.origin.unwrap_or((Oid::INVALID, 0));
        let (ty, typmod) = column.ty.described(column.typmod);
        Field {
            name: column.name.as_bytes(),
            table_oid: table.0,
            column_number,
            type_oid: ty.oid().0,
            type_size: ty.length(),
            type_modifier: typmod.0,
            format: format_at(formats, position),
        }
    })
}

/// Puts the values from `start` on into the client's encoding.
#[cold]
fn convert_row(shape: &Shape<'_>, core: &Core, out: &mut Vec<u8>, start: usize) -> Result<()> {
    let types = shape.columns.iter().enumerate().map(|(position, column)| {
        if format_at(shape.formats, position) == Format::Binary { column.ty } else { Type::Text }
    });
    Conversion::ToClient(core.settings.client_encoding, core).row(types, out, start)
}

impl Backend<'_> {
    /// Encodes a row straight into the client's buffer.
    #[inline(always)]
    pub fn send_row<'v>(&mut self, value: impl Fn(usize) -> Datum<'v>) -> Result<()> {
        if self.core.nesting.captured.is_some() {
            return self.capture_row(value);
        }
        let (shape @ &Shape { columns, formats, .. }, core) = (&self.shape, &*self.core);
        let out = self.client.start_row(columns.len() as u16);
        let row = out.len();
        for (position, column) in columns.iter().enumerate() {
            out.extend_from_slice(&(-1i32).to_be_bytes());
            let start = out.len();
            match (value(position), format_at(formats, position)) {
                (Datum::Null, _) => continue,
                (value, Format::Text) => column.ty.write_text(value, core, out),
                (value, Format::Binary) => column.ty.write_binary(value, out),
            }
            let length = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        let written = match core.settings.client_encoding {
            Encoding::Utf8 => Ok(()),
            _ => convert_row(shape, core, out, row),
        };
        self.client.end_row(written)?;
        if self.client.is_full() { self.flush() } else { Ok(()) }
    }
}
