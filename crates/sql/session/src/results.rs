//! Describes and sends a statement's rows.

use crate::backend::Backend;
use crate::prepared::{Prepared, result_changed};
use crate::{Client, Field, Format};
use std::borrow::Cow;
use std::sync::OnceLock;
use unlatch_binder::OutputColumn;
use unlatch_types::{Datum, Oid, Result};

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
pub fn describe(prepared: &Prepared, formats: &[Format], client: &mut dyn Client) {
    let Some(columns) = &prepared.columns else { return client.no_data() };
    let for_mixed_formats = OnceLock::new();
    let memo = match formats {
        [] => &prepared.descriptions[Format::Text as usize],
        [format] => &prepared.descriptions[*format as usize],
        _ => &for_mixed_formats,
    };
    let mut fields = columns.iter().enumerate().map(|(position, column)| {
        let (table, column_number) = column.origin.unwrap_or((Oid::INVALID, 0));
        let (ty, typmod) = column.ty.described(column.typmod);
        Field {
            name: &column.name,
            table_oid: table.0,
            column_number,
            type_oid: ty.oid().0,
            type_size: ty.length(),
            type_modifier: typmod.0,
            format: format_at(formats, position),
        }
    });
    client.row_description(&mut fields, memo);
}

impl Backend<'_> {
    /// Encodes a row straight into the client's buffer.
    #[inline(always)]
    pub fn send_row<'v>(&mut self, value: impl Fn(usize) -> Datum<'v>) -> Result<()> {
        if self.core.nesting.captured.is_some() {
            return self.capture_row(value);
        }
        let (Shape { columns, formats, .. }, core) = (self.shape, &*self.core);
        self.client.data_row(columns.len() as u16, &mut |out| {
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
            Ok(())
        })?;
        if self.client.is_full() { self.flush() } else { Ok(()) }
    }
}
