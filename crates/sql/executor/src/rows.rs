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

    pub fn width(&self) -> usize {
        self.width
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

    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> Datum<'_> {
        match self.cells[row * self.width + column] {
            Cell::Null => Datum::Null,
            Cell::Bool(value) => Datum::Bool(value),
            Cell::Int(value) => Datum::Int(value),
            Cell::Float(value) => Datum::Float(value),
            Cell::Bytes { start, length } => Datum::Bytes(&self.bytes[start..][..length as usize]),
        }
    }

    /// Whether a value has the same representation as one here.
    #[inline(always)]
    pub fn holds(&self, row: usize, column: usize, value: Datum<'_>) -> bool {
        match (self.cells[row * self.width + column], value) {
            (Cell::Int(own), Datum::Int(other)) => own == other,
            (Cell::Bytes { start, length }, Datum::Bytes(other)) => {
                length as usize == other.len()
                    && same_bytes(&self.bytes[start..][..other.len()], other)
            }
            _ => self.value(row, column) == value,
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
            self.push_value(unpack(packed)?);
        }
        self.count += 1;
        Ok(())
    }
}

/// For two of one length. Short ones are compared without a call, by their ends.
#[inline(always)]
fn same_bytes(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> [Option<&[u8; N]>; 2] {
        [bytes.first_chunk(), bytes.last_chunk()]
    }
    match one.len() {
        1..4 => [0, one.len() / 2, one.len() - 1].iter().all(|&at| one[at] == other[at]),
        4..8 => ends::<4>(one) == ends(other),
        8..=16 => ends::<8>(one) == ends(other),
        _ => one == other,
    }
}

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const SHORT_INT: u8 = 3;
const INT: u8 = 4;
const FLOAT: u8 = 5;
const LONG_BYTES: u8 = 6;
/// Plus their length.
const SHORT_BYTES: u8 = 7;

/// Appends values as bytes that can be read without their types: for each a tag, then any number
/// that is the value or its length, then any bytes that it has.
#[inline]
pub fn pack<'a>(values: impl Iterator<Item = Datum<'a>>, out: &mut Vec<u8>) {
    #[inline(always)]
    fn tagged<const N: usize>(tag: u8, number: [u8; N], out: &mut Vec<u8>) {
        out.reserve(1 + N);
        out.push(tag);
        out.extend_from_slice(&number);
    }
    for value in values {
        match value {
            Datum::Null => out.push(NULL),
            Datum::Bool(value) => out.push(FALSE + u8::from(value)),
            Datum::Int(value) => match i32::try_from(value) {
                Ok(short) => tagged(SHORT_INT, short.to_le_bytes(), out),
                Err(_) => tagged(INT, value.to_le_bytes(), out),
            },
            Datum::Float(value) => tagged(FLOAT, value.to_le_bytes(), out),
            Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => {
                match u8::try_from(bytes.len() + usize::from(SHORT_BYTES)) {
                    Ok(tag) => out.push(tag),
                    Err(_) => tagged(LONG_BYTES, (bytes.len() as u32).to_le_bytes(), out),
                }
                out.extend_from_slice(bytes);
            }
        }
    }
}

/// Takes one value off the front of what [`pack`] made.
#[inline(always)]
pub fn unpack<'a>(packed: &mut &'a [u8]) -> Result<Datum<'a>> {
    #[inline(always)]
    fn number<const N: usize>(packed: &mut &[u8]) -> Option<[u8; N]> {
        packed.split_off(..N)?.try_into().ok()
    }
    #[inline(always)]
    fn value<'a>(packed: &mut &'a [u8]) -> Option<Datum<'a>> {
        let length = match *packed.split_off_first()? {
            NULL => return Some(Datum::Null),
            tag @ (FALSE | TRUE) => return Some(Datum::Bool(tag == TRUE)),
            SHORT_INT => return Some(Datum::Int(i32::from_le_bytes(number(packed)?).into())),
            INT => return Some(Datum::Int(i64::from_le_bytes(number(packed)?))),
            FLOAT => return Some(Datum::Float(f64::from_le_bytes(number(packed)?))),
            LONG_BYTES => u32::from_le_bytes(number(packed)?) as usize,
            tag => (tag - SHORT_BYTES).into(),
        };
        packed.split_off(..length).map(Datum::Bytes)
    }
    value(packed).ok_or_else(|| SqlError::corrupted("a temporary file is damaged"))
}

/// Packed rows of one width, which are read once and in order.
#[derive(Clone, Default)]
pub struct PackedRows {
    bytes: Vec<u8>,
    read_bytes: usize,
    unread_rows: usize,
}

impl PackedRows {
    pub fn new(bytes: Vec<u8>, rows: usize) -> Self {
        Self { bytes, read_bytes: 0, unread_rows: rows }
    }

    /// How many are yet to be read.
    pub fn len(&self) -> usize {
        self.unread_rows
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        (self.read_bytes, self.unread_rows) = (0, 0);
    }

    #[inline]
    pub fn push<'v>(&mut self, values: impl Iterator<Item = Datum<'v>>) {
        pack(values, &mut self.bytes);
        self.unread_rows += 1;
    }

    pub fn read<'a>(
        &'a mut self,
        width: usize,
        wanted: usize,
        arena: &'a Bump,
    ) -> Result<Batch<'a>> {
        let (rows, mut unread) = (wanted.min(self.unread_rows), &self.bytes[self.read_bytes..]);
        let batch = Batch::from_fn(arena, rows, width, |_, _| unpack(&mut unread))?;
        self.unread_rows -= rows;
        self.read_bytes = self.bytes.len() - unread.len();
        Ok(batch)
    }
}
