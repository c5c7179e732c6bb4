//! Values that a thread keeps for their next use.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

/// A stack of at most `LIMIT` values below the latest, which has a place of its own because most
/// often it is the only one that moves.
///
/// It never frees them: a worker lasts as long as the process, and a thread-local value with a
/// destructor is checked at each use.
pub struct Spares<T, const LIMIT: usize> {
    latest: ManuallyDrop<Cell<Option<Box<T>>>>,
    earlier: ManuallyDrop<RefCell<Vec<Box<T>>>>,
}

impl<T: Default, const LIMIT: usize> Spares<T, LIMIT> {
    pub const fn empty() -> Self {
        Self {
            latest: ManuallyDrop::new(Cell::new(None)),
            earlier: ManuallyDrop::new(RefCell::new(Vec::new())),
        }
    }

    #[inline(always)]
    pub fn take(&self) -> Box<T> {
        self.latest.take().unwrap_or_else(|| self.take_earlier())
    }

    #[inline(always)]
    pub fn put(&self, value: Box<T>) {
        if let Some(displaced) = self.latest.replace(Some(value)) {
            self.put_earlier(displaced);
        }
    }

    #[inline(never)]
    fn take_earlier(&self) -> Box<T> {
        let value = self.earlier.borrow_mut().pop();
        value.unwrap_or_default()
    }

    #[inline(never)]
    fn put_earlier(&self, value: Box<T>) {
        let mut earlier = self.earlier.borrow_mut();
        if earlier.len() < LIMIT {
            earlier.push(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_comes_back_first_and_the_surplus_is_dropped() {
        let spares = Spares::<u8, 2>::empty();
        (1..=5).for_each(|value| spares.put(Box::new(value)));
        assert_eq!([(); 4].map(|()| *spares.take()), [5, 2, 1, 0]);
    }
}
