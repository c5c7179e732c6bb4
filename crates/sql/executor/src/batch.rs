//! Rows, column by column.

use unlatch_types::{Bump, Datum, Result, RowLayout};

/// A value for each row, or a single value that stands for every row.
pub type Column<'a> = &'a [Datum<'a>];

#[inline]
pub fn value_at<'a>(column: Column<'a>, row: usize) -> Datum<'a> {
    if let [only] = column { *only } else { column[row] }
}

#[inline(always)]
pub fn single<'a>(value: Datum<'a>, arena: &'a Bump) -> Column<'a> {
    std::slice::from_ref(arena.alloc(value))
}

/// The values at these rows.
pub fn gather<'a>(column: Column<'a>, rows: &[u32], arena: &'a Bump) -> Column<'a> {
    if column.len() == 1 {
        return column;
    }
    arena.alloc_slice_fill_iter(rows.iter().map(|&row| column[row as usize]))
}

/// Collects into the arena, stopping at the first error.
#[inline(always)]
pub fn collect<T: Copy>(
    arena: &Bump,
    length: usize,
    make: impl FnMut(usize) -> Result<T>,
) -> Result<&[T]> {
    Ok(arena.alloc_slice_from(length, make)?)
}

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(crate) columns: &'a [Column<'a>],
    pub(crate) rows: usize,
}

impl<'a> Batch<'a> {
    /// No rows this time, though more may follow. Its columns must not be read.
    pub(crate) const EMPTY: Self = Self { columns: &[], rows: 0 };
    /// The input of an expression that reads no column.
    pub(crate) const UNIT: Self = Self { columns: &[], rows: 1 };

    #[inline]
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Datum<'a> {
        value_at(self.columns[column], row)
    }

    /// Asks for the values row by row.
    #[inline]
    pub(crate) fn from_fn(
        arena: &'a Bump,
        rows: usize,
        width: usize,
        mut value: impl FnMut(usize, usize) -> Result<Datum<'a>>,
    ) -> Result<Self> {
        if rows == 0 {
            return Ok(Self::EMPTY);
        }
        let values = arena.alloc_slice_fill_copy(rows * width, Datum::Null);
        for row in 0..rows {
            for column in 0..width {
                values[column * rows + row] = value(row, column)?;
            }
        }
        let values = &*values;
        let columns = arena.alloc_slice_fill_with(width, |column| &values[column * rows..][..rows]);
        Ok(Self { columns, rows })
    }

    /// Decodes whole rows that hold no out-of-line values.
    pub(crate) fn decode(layout: &RowLayout, rows: &[&'a [u8]], arena: &'a Bump) -> Result<Self> {
        let value = |row: usize, column| layout.decode(rows[row], column);
        Self::from_fn(arena, rows.len(), layout.column_count(), value)
    }

    /// The rows at these ascending positions.
    pub(crate) fn select(self, rows: &[u32], arena: &'a Bump) -> Self {
        if rows.len() == self.rows {
            return self;
        }
        let columns = self.columns.iter().map(|column| gather(column, rows, arena));
        Self { columns: arena.alloc_slice_fill_iter(columns), rows: rows.len() }
    }

    /// The same rows, with no value standing for several.
    pub(crate) fn expanded(self, arena: &'a Bump) -> Self {
        let columns = self.columns.iter().map(|&column| match column {
            &[only] => &*arena.alloc_slice_fill_copy(self.rows, only),
            _ => column,
        });
        Self { columns: arena.alloc_slice_fill_iter(columns), rows: self.rows }
    }
}
