//! Rows that are kept for whoever is above the executor: a routine, or the queue of events.

use crate::row_store::RowStore;
use crate::{Host, reusable};
use std::sync::{Arc, Mutex, PoisonError};
use unlatch_functions::Generator;
use unlatch_types::{Bump, Datum, Result};

/// One that has had more rows gives their memory back when it is emptied.
const MAX_KEPT_ROWS: usize = 256;

/// All its rows are as wide as the first.
#[derive(Default)]
pub struct RowSpool {
    store: RowStore,
    width: usize,
}

reusable!(RowSpool, |rows| rows.clear());

impl RowSpool {
    #[inline]
    pub fn len(&self) -> usize {
        self.store.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn clear(&mut self) {
        match self.len() {
            0 => {}
            1..MAX_KEPT_ROWS => self.store.clear(),
            _ => *self = Self::default(),
        }
    }

    pub fn push<'v>(
        &mut self,
        width: usize,
        value: impl FnMut(usize) -> Datum<'v>,
        host: &mut dyn Host,
    ) -> Result<()> {
        if self.is_empty() {
            self.width = width;
            self.store.reset(width);
        }
        self.store.push(value, host)
    }

    pub fn get<'a>(&mut self, row: usize, arena: &'a Bump) -> Result<&'a [Datum<'a>]> {
        let (page, at) = self.store.find(row)?;
        Ok(arena.alloc_slice_fill_with(self.width, |column| page.value(at, column).copy_to(arena)))
    }
}

/// Rows of one value each, which several may read.
#[derive(Clone, Default)]
pub struct SharedValues {
    rows: Arc<Mutex<RowSpool>>,
    next: usize,
}

impl From<RowSpool> for SharedValues {
    fn from(rows: RowSpool) -> Self {
        Self { rows: Arc::new(Mutex::new(rows)), next: 0 }
    }
}

impl SharedValues {
    pub(crate) fn push(&self, value: Datum<'_>, host: &mut dyn Host) -> Result<()> {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner).push(1, |_| value, host)
    }
}

impl Generator for SharedValues {
    fn fill<'a>(&mut self, arena: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        // Only one connection has it, so the lock is never waited for.
        let mut rows = self.rows.lock().unwrap_or_else(PoisonError::into_inner);
        let count = out.len().min(rows.len() - self.next);
        for value in &mut out[..count] {
            *value = rows.store.value(self.next, 0)?.copy_to(arena);
            self.next += 1;
        }
        Ok(count)
    }
}
