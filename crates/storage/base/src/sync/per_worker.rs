use super::CachePadded;
use crate::wait;

/// One value for each worker, each in cache lines of its own.
pub struct PerWorker<T>(Box<[CachePadded<T>]>);

impl<T> PerWorker<T> {
    pub fn new(workers: usize, make: impl FnMut(usize) -> T) -> Self {
        (0..workers).map(make).collect()
    }

    /// Where the running worker's value is.
    #[inline]
    pub fn own_index(&self) -> usize {
        let worker = wait::worker();
        if worker < self.0.len() { worker } else { worker % self.0.len() }
    }

    #[inline]
    pub fn own(&self) -> &T {
        &self.0[self.own_index()]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        self.0.iter().map(|value| &**value)
    }
}

impl<T> std::ops::Index<usize> for PerWorker<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.0[index]
    }
}

impl<T> FromIterator<T> for PerWorker<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().map(CachePadded::new).collect())
    }
}
