//! Rows that are kept to be read again, in any order, however many they are.
//!
//! They fill pages. Once the pages outgrow `work_mem`, every full one is written to a temporary
//! file, and memory holds those that were filled or read last.

use crate::partitions::read_back;
use crate::rows::{Rows, pack};
use crate::{Batch, Host};
use std::collections::VecDeque;
use std::ops::Range;
use unlatch_base::fs::File;
use unlatch_base::wait;
use unlatch_types::{Bump, Datum, Result};

const PAGE_BYTES: usize = 32 << 10;
/// A window reads at several places at once, which must not push each other's pages out.
const LEAST_HELD_PAGES: usize = 16;

#[derive(Default)]
pub struct RowStore {
    width: usize,
    full: Vec<Page>,
    /// The rows after those of the full pages.
    open: Rows,
    open_start: usize,
    /// The full pages that are in memory, the oldest first.
    held: VecDeque<usize>,
    held_bytes: usize,
    budget_bytes: usize,
    file: Option<Box<dyn File>>,
    last_read: usize,
}

struct Page {
    numbers: Range<usize>,
    rows: Option<Rows>,
    /// Where it is in the file, if there is one.
    place: Range<u64>,
}

impl RowStore {
    pub fn new(width: usize) -> Self {
        let mut store = Self { width, ..Self::default() };
        store.clear();
        store
    }

    /// Empties it, to hold rows of this width.
    pub fn reset(&mut self, width: usize) {
        self.width = width;
        self.clear();
    }

    pub fn clear(&mut self) {
        self.full.clear();
        self.held.clear();
        self.open.reset(self.width);
        (self.open_start, self.held_bytes, self.file) = (0, 0, None);
    }

    pub fn len(&self) -> usize {
        self.open_start + self.open.len()
    }

    /// Appends a row, given the value of each column.
    #[inline]
    pub fn push<'v>(
        &mut self,
        value: impl FnMut(usize) -> Datum<'v>,
        host: &mut dyn Host,
    ) -> Result<()> {
        self.open.push_with(value);
        if self.open.held_bytes() < PAGE_BYTES { Ok(()) } else { self.close_page(host) }
    }

    pub fn extend(&mut self, batch: Batch<'_>, host: &mut dyn Host) -> Result<()> {
        (0..batch.rows).try_for_each(|row| self.push(|column| batch.value(row, column), host))
    }

    fn close_page(&mut self, host: &mut dyn Host) -> Result<()> {
        let (numbers, rows) = (self.open_start..self.len(), std::mem::take(&mut self.open));
        self.open.reset(self.width);
        (self.open_start, self.budget_bytes) = (numbers.end, host.work_bytes());
        self.full.push(Page { numbers, rows: None, place: 0..0 });
        let (last, mut unwritten) = (self.full.len() - 1, self.full.len() - 1);
        self.hold(last, rows);
        if self.file.is_none() && self.is_over_budget() {
            let engine = host.storage().engine();
            (self.file, unwritten) = (Some(wait::offload(|| engine.temporary_file())?), 0);
        }
        (unwritten..=last).try_for_each(|page| self.write(page))?;
        self.drop_oldest();
        Ok(())
    }

    fn write(&mut self, page: usize) -> Result<()> {
        let (Some(file), Some(rows)) = (&self.file, &self.full[page].rows) else { return Ok(()) };
        let mut bytes = Vec::new();
        for row in 0..rows.len() {
            pack((0..self.width).map(|column| rows.value(row, column)), &mut bytes);
        }
        let start = page.checked_sub(1).map_or(0, |before| self.full[before].place.end);
        wait::offload(|| file.write_at(&bytes, start))?;
        self.full[page].place = start..start + bytes.len() as u64;
        Ok(())
    }

    #[cold]
    fn load(&mut self, page: usize) -> Result<()> {
        let Page { numbers, place, .. } = &self.full[page];
        let (mut bytes, mut rows) = (vec![0; (place.end - place.start) as usize], Rows::default());
        if let Some(file) = &self.file {
            read_back(&**file, &mut bytes, place.start)?;
        }
        rows.reset(self.width);
        let mut unread = &bytes[..];
        numbers.clone().try_for_each(|_| rows.push_next_packed(&mut unread))?;
        self.hold(page, rows);
        self.drop_oldest();
        Ok(())
    }

    fn hold(&mut self, page: usize, rows: Rows) {
        self.held_bytes += rows.held_bytes();
        self.held.push_back(page);
        self.full[page].rows = Some(rows);
    }

    fn is_over_budget(&self) -> bool {
        self.held_bytes > self.budget_bytes && self.held.len() > LEAST_HELD_PAGES
    }

    fn drop_oldest(&mut self) {
        while self.is_over_budget()
            && let Some(oldest) = self.held.pop_front()
        {
            self.held_bytes -= self.full[oldest].rows.take().map_or(0, |rows| rows.held_bytes());
        }
    }

    /// The page that holds a row, and the row's position in it.
    #[inline]
    pub fn find(&mut self, row: usize) -> Result<(&Rows, usize)> {
        if row >= self.open_start {
            return Ok((&self.open, row - self.open_start));
        }
        if !self.full.get(self.last_read).is_some_and(|page| page.numbers.contains(&row)) {
            self.last_read = self.full.partition_point(|page| page.numbers.end <= row);
        }
        if self.full[self.last_read].rows.is_none() {
            self.load(self.last_read)?;
        }
        let page = &self.full[self.last_read];
        Ok((page.rows.as_ref().expect("it was just loaded"), row - page.numbers.start))
    }

    #[inline]
    pub fn value(&mut self, row: usize, column: usize) -> Result<Datum<'_>> {
        self.find(row).map(|(rows, row)| rows.value(row, column))
    }

    /// Copies of the rows from `next` on, which it advances. `None` if there are no more.
    pub fn read<'a>(
        &mut self,
        next: &mut usize,
        wanted: usize,
        arena: &'a Bump,
    ) -> Result<Option<Batch<'a>>> {
        if *next >= self.len() {
            return Ok(None);
        }
        let (width, (rows, first)) = (self.width, self.find(*next)?);
        let count = wanted.min(rows.len() - first);
        *next += count;
        let value = |row, column| Ok(rows.value(first + row, column).copy_to(arena));
        Batch::from_fn(arena, count, width, value).map(Some)
    }
}
