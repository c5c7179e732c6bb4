//! Rows that outlive their batch.

use crate::Batch;
use crate::batch::Column;
use unlatch_types::{Bump, Datum, Result, SqlError};

const MAX_KEPT_BYTES: usize = 64 << 10;

/// Rows of one width, whose values can be read in any order without decoding.
#[derive(Default)]
pub struct Rows {
    width: usize,
    count: usize,
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A part of [`Rows::bytes`]. No value is longer than a gigabyte.
    Bytes {
        start: usize,
        length: u32,
    },
}

impl Rows {
    /// Empties it, to hold rows of this width.
    pub fn reset(&mut self, width: usize) {
        (self.width, self.count) = (width, 0);
        self.cells.clear();
        self.bytes.clear();
    }

    /// Empties it, and gives back the memory that many rows took.
    pub fn scrub(&mut self) {
        self.reset(0);
        self.cells.shrink_to(MAX_KEPT_BYTES / size_of::<Cell>());
        self.bytes.shrink_to(MAX_KEPT_BYTES);
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn held_bytes(&self) -> usize {
        size_of_val(&self.cells[..]) + self.bytes.len()
    }

    /// Appends the leading columns of one row.
    #[inline]
    pub fn push(&mut self, batch: Batch<'_>, row: usize) {
        self.push_with(|column| batch.value(row, column));
    }

    #[inline]
    pub fn push_with<'v>(&mut self, mut value: impl FnMut(usize) -> Datum<'v>) {
        (0..self.width).for_each(|column| self.push_value(value(column)));
        self.count += 1;
    }

    pub fn extend(&mut self, batch: Batch<'_>) {
        (0..batch.rows).for_each(|row| self.push(batch, row));
    }

    #[inline]
    fn push_value(&mut self, value: Datum<'_>) {
        self.cells.push(match value {
            Datum::Null => Cell::Null,
            Datum::Bool(value) => Cell::Bool(value),
            Datum::Int(value) => Cell::Int(value),
            Datum::Float(value) => Cell::Float(value),
            Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(bytes);
                Cell::Bytes { start, length: bytes.len() as u32 }
            }
        });
    }

    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Datum<'_> {
        match self.cells[row * self.width + column] {
            Cell::Null => Datum::Null,
            Cell::Bool(value) => Datum::Bool(value),
            Cell::Int(value) => Datum::Int(value),
            Cell::Float(value) => Datum::Float(value),
            Cell::Bytes { start, length } => Datum::Bytes(&self.bytes[start..][..length as usize]),
        }
    }

    /// One column of these rows. It is NULL for a row that is not there.
    pub fn gather<'a>(
        &'a self,
        column: usize,
        rows: impl ExactSizeIterator<Item = u32>,
        arena: &'a Bump,
    ) -> Column<'a> {
        arena.alloc_slice_fill_iter(rows.map(|row| match row as usize {
            row if row < self.count => self.value(row, column),
            _ => Datum::Null,
        }))
    }

    /// Appends a row from what [`pack`] made of it.
    pub fn push_packed(&mut self, mut packed: &[u8]) -> Result<()> {
        self.push_next_packed(&mut packed)
    }

    /// Likewise, for the first of several rows, which it takes off.
    pub fn push_next_packed(&mut self, packed: &mut &[u8]) -> Result<()> {
        for _ in 0..self.width {
            let value = unpack(packed);
            self.push_value(
                value.ok_or_else(|| SqlError::corrupted("a temporary file is damaged"))?,
            );
        }
        self.count += 1;
        Ok(())
    }
}

/// Appends values as bytes that can be read without their types: for each a tag, then eight bytes
/// that are the value or its length, then any bytes that it has.
pub fn pack<'a>(values: impl Iterator<Item = Datum<'a>>, out: &mut Vec<u8>) {
    for value in values {
        let (tag, word, bytes) = match value {
            Datum::Null => (0, 0, &[][..]),
            Datum::Bool(value) => (1, value.into(), &[][..]),
            Datum::Int(value) => (2, value as u64, &[][..]),
            Datum::Float(value) => (3, value.to_bits(), &[][..]),
            Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => (4, bytes.len() as u64, bytes),
        };
        out.push(tag);
        out.extend_from_slice(&word.to_le_bytes());
        out.extend_from_slice(bytes);
    }
}

fn unpack<'a>(packed: &mut &'a [u8]) -> Option<Datum<'a>> {
    let tag = *packed.split_off_first()?;
    let word = u64::from_le_bytes(packed.split_off(..8)?.try_into().ok()?);
    Some(match tag {
        0 => Datum::Null,
        1 => Datum::Bool(word != 0),
        2 => Datum::Int(word as i64),
        3 => Datum::Float(f64::from_bits(word)),
        _ => Datum::Bytes(packed.split_off(..word as usize)?),
    })
}
