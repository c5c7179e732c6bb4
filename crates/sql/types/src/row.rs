//! A row as bytes.
//!
//! | Bytes           | Content                                                                  |
//! |-----------------|--------------------------------------------------------------------------|
//! | 2               | `n`, the number of columns stored; the top bit says that ends are wide   |
//! | `n / 8`, up     | one bit a column, set for NULL                                           |
//! | by type         | the fixed-width columns in order, zero where NULL                        |
//! | 2, or 4 if wide | for each variable-width column, twice its end; plus 1 if it is out of line |
//! | the rest        | the variable-width columns in order; ends count from here                |
//!
//! All numbers are little-endian. A column's place depends only on `n` and the types of the first
//! `n` columns, so old rows stay readable when columns are added; those read as their missing
//! values. A dropped column keeps its slot, and new rows hold NULL there.

use crate::ty::Storage;
use crate::{Datum, Result, SqlError, Type};
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

const COUNT_BYTES: usize = 2;
const WIDE: usize = 1 << 15;
/// The most variable-width data that narrow ends can address.
const NARROW_LIMIT: usize = (u16::MAX / 2) as usize;

/// Callers name columns by position. The dropped ones' positions follow those of the others.
#[derive(Clone, Debug, PartialEq)]
pub struct RowLayout {
    live: usize,
    /// For each position, its slot in a stored row, and the inverse. The rest is by slot.
    slots: Box<[u16]>,
    positions: Box<[u16]>,
    missing: Box<[Datum<'static>]>,
    storage: Box<[Storage]>,
    /// What precedes each column, and last, what a whole row holds.
    before: Box<[Extent]>,
}

/// Only a table's layout has missing values, which might be NaN, and those are never compared.
impl Eq for RowLayout {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Extent {
    fixed_bytes: u32,
    variable_columns: u32,
}

impl Storage {
    #[inline]
    pub(crate) const fn width(self) -> usize {
        match self {
            Self::Variable => 0,
            Self::Bool | Self::U8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    #[inline(always)]
    pub(crate) fn read(self, row: &[u8], at: usize) -> Option<Datum<'static>> {
        #[inline(always)]
        fn take<const N: usize>(row: &[u8], at: usize) -> Option<[u8; N]> {
            row.get(at..at + N)?.try_into().ok()
        }
        Some(match self {
            Self::Bool => Datum::Bool(*row.get(at)? != 0),
            Self::U8 => Datum::Int((*row.get(at)?).into()),
            Self::I16 => Datum::Int(i16::from_le_bytes(take(row, at)?).into()),
            Self::I32 => Datum::Int(i32::from_le_bytes(take(row, at)?).into()),
            Self::U32 => Datum::Int(u32::from_le_bytes(take(row, at)?).into()),
            Self::I64 => Datum::Int(i64::from_le_bytes(take(row, at)?)),
            Self::F32 => Datum::Float(f32::from_le_bytes(take(row, at)?).into()),
            Self::F64 => Datum::Float(f64::from_le_bytes(take(row, at)?)),
            Self::Variable => return None,
        })
    }

    /// Appends a value of fixed width.
    #[inline]
    pub(crate) fn append(self, value: Datum<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + self.width(), 0);
        self.write(value, &mut out[start..]);
    }

    #[inline]
    fn write(self, value: Datum<'_>, place: &mut [u8]) {
        let bits = match (self, value) {
            (_, Datum::Null) => 0,
            (Self::Bool, _) => value.as_bool().into(),
            (Self::F32, _) => (value.as_float() as f32).to_bits().into(),
            (Self::F64, _) => value.as_float().to_bits(),
            _ => value.as_int() as u64,
        };
        put_number(bits, self.width(), place);
    }
}

/// Each arm has a constant width, so that it is one store and not a call.
#[inline(always)]
fn put_number(number: u64, width: usize, place: &mut [u8]) {
    let bytes = number.to_le_bytes();
    match width {
        1 => place[0] = bytes[0],
        2 => place[..2].copy_from_slice(&bytes[..2]),
        4 => place[..4].copy_from_slice(&bytes[..4]),
        _ => place[..8].copy_from_slice(&bytes),
    }
}

#[inline(always)]
fn header(row: &[u8]) -> Option<usize> {
    Some(u16::from_le_bytes(*row.first_chunk()?).into())
}

#[inline(always)]
const fn fixed_start(columns: usize) -> usize {
    COUNT_BYTES + columns.div_ceil(8)
}

/// The byte and the mask of a column's NULL bit.
#[inline(always)]
const fn null_bit(column: usize) -> (usize, u8) {
    (COUNT_BYTES + column / 8, 1 << (column % 8))
}

#[inline]
fn payload(value: Datum<'_>) -> &[u8] {
    match value {
        Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => bytes,
        _ => &[],
    }
}

#[cold]
fn malformed() -> SqlError {
    SqlError::corrupted("a stored row does not match its table's columns")
}

/// A decoded value may outlive its layout, so each distinct missing value is kept for good.
fn lasting(value: Datum<'_>) -> Datum<'static> {
    static KEPT: Mutex<BTreeSet<&'static [u8]>> = Mutex::new(BTreeSet::new());
    match value {
        Datum::Null => Datum::Null,
        Datum::Bool(value) => Datum::Bool(value),
        Datum::Int(value) => Datum::Int(value),
        Datum::Float(value) => Datum::Float(value),
        Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => {
            let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
            let bytes = kept.get(bytes).copied().unwrap_or_else(|| bytes.to_vec().leak());
            kept.insert(bytes);
            Datum::Bytes(bytes)
        }
    }
}

impl Type {
    /// A built-in type that takes the same room in a row, for a dropped column's slot.
    pub fn stand_in(self) -> Type {
        match self.storage().width() {
            0 => Type::Bytea,
            1 => Type::Char,
            2 => Type::Int2,
            4 => Type::Int4,
            _ => Type::Int8,
        }
    }
}

impl RowLayout {
    pub fn new(types: impl IntoIterator<Item = Type>) -> Self {
        let storage: Box<[Storage]> = types.into_iter().map(Type::storage).collect();
        assert!(storage.len() < WIDE, "the binder limits the number of columns");
        let mut extent = Extent::default();
        let mut before = vec![extent];
        for &storage in &storage {
            extent.fixed_bytes += storage.width() as u32;
            extent.variable_columns += u32::from(storage == Storage::Variable);
            before.push(extent);
        }
        let (live, slots) = (storage.len(), (0..storage.len() as u16).collect::<Box<_>>());
        let (positions, missing) = (slots.clone(), Box::default());
        Self { live, slots, positions, missing, storage, before: before.into() }
    }

    /// For a table: the number, type and missing value of each column, and its dropped columns.
    pub fn with_history<'a>(
        live: impl Iterator<Item = (i16, Type, Datum<'a>)>,
        dropped: &[(i16, Type)],
    ) -> Self {
        let all = live.chain(dropped.iter().map(|&(number, ty)| (number, ty, Datum::Null)));
        let mut all: Vec<_> = all.zip(0..).collect();
        all.sort_by_key(|&((number, ..), _)| number);
        let mut layout = Self::new(all.iter().map(|&((_, ty, _), _)| ty));
        layout.live -= dropped.len();
        layout.missing = all.iter().map(|&((.., missing), _)| lasting(missing)).collect();
        for (slot, &(_, position)) in all.iter().enumerate() {
            (layout.positions[slot], layout.slots[usize::from(position)]) = (position, slot as u16);
        }
        layout
    }

    #[inline]
    pub fn column_count(&self) -> usize {
        self.live
    }

    #[inline(always)]
    fn slot(&self, column: usize) -> usize {
        self.slots[column].into()
    }

    /// With the dropped columns.
    #[inline]
    pub fn stored_count(&self) -> usize {
        self.storage.len()
    }

    /// How many leading bytes of any row suffice to decode `columns`, or `None` if it takes all.
    pub fn prefix_bytes(&self, columns: impl IntoIterator<Item = usize>) -> Option<usize> {
        let start = fixed_start(self.stored_count());
        columns.into_iter().map(|column| self.slot(column)).try_fold(start, |bytes, column| {
            let end = start + self.before[column + 1].fixed_bytes as usize;
            (self.storage[column] != Storage::Variable).then_some(bytes.max(end))
        })
    }

    /// Where the ends start, and how wide each is, in a row with this much variable-width data.
    #[inline]
    fn ends(&self, variable_bytes: usize) -> (usize, usize) {
        let count = self.stored_count();
        let end_width = if variable_bytes > NARROW_LIMIT { 4 } else { 2 };
        (fixed_start(count) + self.before[count].fixed_bytes as usize, end_width)
    }

    #[inline]
    fn variable_columns(&self) -> usize {
        self.before[self.stored_count()].variable_columns as usize
    }

    /// What [`encode`](Self::encode) would append.
    pub fn encoded_bytes(&self, values: &[Datum<'_>]) -> usize {
        let variable_bytes = values.iter().map(|&value| payload(value).len()).sum();
        let (ends_start, end_width) = self.ends(variable_bytes);
        ends_start + end_width * self.variable_columns() + variable_bytes
    }

    /// Appends a row with one value for each column. It fails only above 2 GB.
    #[inline]
    pub fn encode(&self, values: &[Datum<'_>], out: &mut Vec<u8>) -> Result<()> {
        assert!(values.len() >= self.live);
        self.encode_slots(
            |slot| values.get(usize::from(self.positions[slot])).copied().unwrap_or_default(),
            out,
        )
    }

    /// Like [`encode`](Self::encode), for values that are not side by side. It asks twice for a
    /// variable-width column.
    pub fn encode_with<'a>(
        &self,
        value_of: impl Fn(usize) -> Datum<'a>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let position = |slot: usize| Some(self.positions[slot].into()).filter(|&at| at < self.live);
        self.encode_slots(|slot| position(slot).map_or(Datum::Null, &value_of), out)
    }

    fn encode_slots<'a>(
        &self,
        value_of: impl Fn(usize) -> Datum<'a>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let columns = || self.storage.iter().copied().enumerate();
        let variable = columns().filter(|&(_, storage)| storage == Storage::Variable);
        let variable_bytes = variable.map(|(column, _)| payload(value_of(column)).len()).sum();
        if variable_bytes > i32::MAX as usize {
            let message = format!("row is too big: size {variable_bytes}");
            return Err(SqlError::new(crate::SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let (ends_start, end_width) = self.ends(variable_bytes);
        let start = out.len();
        let data_start = start + ends_start + end_width * self.variable_columns();
        out.reserve(data_start - start + variable_bytes);
        out.resize(data_start, 0);
        let header = self.stored_count() | if end_width == 4 { WIDE } else { 0 };
        put_number(header as u64, COUNT_BYTES, &mut out[start..]);

        let mut fixed_at = start + fixed_start(self.stored_count());
        let mut end_at = start + ends_start;
        for (column, storage) in columns() {
            let value = value_of(column);
            if value.is_null() {
                let (byte, mask) = null_bit(column);
                out[start + byte] |= mask;
            }
            if storage == Storage::Variable {
                out.extend_from_slice(payload(value));
                let out_of_line = matches!(value, Datum::OutOfLine(_));
                let end = (out.len() - data_start) * 2 + usize::from(out_of_line);
                put_number(end as u64, end_width, &mut out[end_at..]);
                end_at += end_width;
            } else {
                storage.write(value, &mut out[fixed_at..]);
                fixed_at += storage.width();
            }
        }
        Ok(())
    }

    /// Appends a copy of the whole row `old`, with each of `columns` set to its entry in `values`.
    pub fn rebuild(
        &self,
        old: &[u8],
        columns: &[usize],
        values: &[Datum<'_>],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let count = self.stored_count();
        let is_current = header(old).is_some_and(|header| header & !WIDE == count)
            && old.len() >= self.ends(0).0;
        if !is_current || columns.iter().any(|&at| self.storage[self.slot(at)] == Storage::Variable)
        {
            return self.reencode(old, columns, values, out);
        }
        let start = out.len();
        out.extend_from_slice(old);
        let row = &mut out[start..];
        for (&column, &value) in columns.iter().zip(values) {
            let column = self.slot(column);
            let (byte, mask) = null_bit(column);
            row[byte] = if value.is_null() { row[byte] | mask } else { row[byte] & !mask };
            let at = fixed_start(count) + self.before[column].fixed_bytes as usize;
            self.storage[column].write(value, &mut row[at..]);
        }
        Ok(())
    }

    fn reencode(
        &self,
        old: &[u8],
        columns: &[usize],
        values: &[Datum<'_>],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut row = smallvec::SmallVec::<[Datum<'_>; 32]>::new();
        row.resize(self.stored_count(), Datum::Null);
        self.decode_row(old, &mut row)?;
        for (&column, &value) in columns.iter().zip(values) {
            row[column] = value;
        }
        self.encode(&row, out)
    }

    /// One column of one row.
    #[inline(always)]
    pub fn decode<'a>(&self, row: &'a [u8], column: usize) -> Result<Datum<'a>> {
        self.read(row, self.slot(column)).ok_or_else(malformed)
    }

    /// The first `out.len()` columns of one row.
    pub fn decode_row<'a>(&self, row: &'a [u8], out: &mut [Datum<'a>]) -> Result<()> {
        for (column, place) in out.iter_mut().enumerate() {
            *place = self.decode(row, column)?;
        }
        Ok(())
    }

    /// One column of each of `rows`, into the same position of `out`.
    #[inline(never)]
    pub fn decode_column<'a>(
        &self,
        column: usize,
        rows: impl Iterator<Item = &'a [u8]>,
        out: &mut [Datum<'a>],
    ) -> Result<()> {
        let column = self.slot(column);
        // The commonest types get a loop of their own, with the width as a constant.
        match self.storage[column] {
            Storage::I32 => self.decode_column_as(Storage::I32, column, rows, out),
            Storage::I64 => self.decode_column_as(Storage::I64, column, rows, out),
            Storage::Variable => self.decode_variable_column(column, rows, out),
            other => self.decode_column_as(other, column, rows, out),
        }
    }

    #[inline(always)]
    fn decode_column_as<'a>(
        &self,
        storage: Storage,
        column: usize,
        rows: impl Iterator<Item = &'a [u8]>,
        out: &mut [Datum<'a>],
    ) -> Result<()> {
        let count = self.stored_count();
        let at = fixed_start(count) + self.before[column].fixed_bytes as usize;
        let ((byte, mask), end) = (null_bit(column), at + storage.width());
        assert!(COUNT_BYTES <= byte && byte < at && at <= end);
        for (row, place) in rows.zip(out) {
            if let Some(start) = row.get(..end)
                && header(start) == Some(count)
                && start[byte] & mask == 0
                && let Some(value) = storage.read(start, at)
            {
                *place = value;
            } else {
                self.decode_unusual(row, column, place)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn decode_variable_column<'a>(
        &self,
        column: usize,
        rows: impl Iterator<Item = &'a [u8]>,
        out: &mut [Datum<'a>],
    ) -> Result<()> {
        let (count, (byte, mask)) = (self.stored_count(), null_bit(column));
        let (ends_start, index) = (self.ends(0).0, self.before[column].variable_columns as usize);
        let data_start = ends_start + 2 * self.variable_columns();
        // The column's end, and the two bytes before, which for the first column mean nothing.
        let (at, start_mask) = (ends_start + 2 * index - 2, if index == 0 { 0 } else { 0xFFFF });
        assert!(COUNT_BYTES <= byte && byte < data_start && at < at + 4 && at + 4 <= data_start);
        for (row, place) in rows.zip(out) {
            if let Some((head, data)) = row.split_at_checked(data_start)
                && header(head) == Some(count)
                && head[byte] & mask == 0
                && let Some(&ends) = head[at..].first_chunk()
                && let ends = u32::from_le_bytes(ends) as usize
                && ends >> 16 & 1 == 0
                && let Some(bytes) = data.get((ends & start_mask) / 2..ends >> 17)
            {
                *place = Datum::Bytes(bytes);
            } else {
                self.decode_unusual(row, column, place)?;
            }
        }
        Ok(())
    }

    /// Apart, so that the loops above keep their values in registers.
    #[cold]
    #[inline(never)]
    fn decode_unusual<'a>(
        &self,
        row: &'a [u8],
        column: usize,
        place: &mut Datum<'a>,
    ) -> Result<()> {
        self.read(row, column).map(|value| *place = value).ok_or_else(malformed)
    }

    #[inline(always)]
    fn read<'a>(&self, row: &'a [u8], column: usize) -> Option<Datum<'a>> {
        let header = header(row)?;
        let count = header & !WIDE;
        let (byte, mask) = null_bit(column);
        if column >= count {
            return Some(self.missing.get(column).copied().unwrap_or_default());
        }
        if row.get(byte)? & mask != 0 {
            return Some(Datum::Null);
        }
        let (storage, before) = (self.storage[column], self.before[column]);
        if storage != Storage::Variable {
            return storage.read(row, fixed_start(count) + before.fixed_bytes as usize);
        }

        let stored = self.before.get(count)?;
        let end_storage = if header & WIDE == 0 { Storage::I16 } else { Storage::U32 };
        let ends = row.get(fixed_start(count) + stored.fixed_bytes as usize..)?;
        let data = ends.get(stored.variable_columns as usize * end_storage.width()..)?;
        let end_of = |index: usize| {
            let end = end_storage.read(ends, index * end_storage.width())?.as_int();
            Some(if header & WIDE == 0 { usize::from(end as u16) } else { end as usize })
        };
        let index = before.variable_columns as usize;
        let start = if index == 0 { 0 } else { end_of(index - 1)? };
        let end = end_of(index)?;
        let bytes = data.get(start / 2..end / 2)?;
        Some(if end % 2 == 0 { Datum::Bytes(bytes) } else { Datum::OutOfLine(bytes) })
    }
}
