//! An array that grows while it is read, because its elements never move.

use std::sync::OnceLock;

const FIRST_BUCKET_BITS: u32 = 10;
const BUCKETS: usize = (u32::BITS + 1 - FIRST_BUCKET_BITS) as usize;

/// The first elements are reached directly. The rest are in buckets, each twice as long as the one
/// before, and made when first needed.
pub struct GrowingArray<T> {
    first: Box<[T]>,
    buckets: [OnceLock<Box<[T]>>; BUCKETS],
}

impl<T: Default> GrowingArray<T> {
    pub fn with_capacity(length: usize) -> Self {
        Self { first: defaults(length), buckets: [const { OnceLock::new() }; BUCKETS] }
    }

    /// The element, unless the array has not grown that far.
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        if let Some(element) = self.first.get(index as usize) {
            return Some(element);
        }
        std::hint::cold_path();
        self.get_from_bucket(index)
    }

    #[inline(never)]
    fn get_from_bucket(&self, index: u32) -> Option<&T> {
        let (bucket, offset) = self.locate(index);
        self.buckets[bucket].get()?.get(offset)
    }

    #[inline]
    pub fn get_or_grow(&self, index: u32) -> &T {
        self.first.get(index as usize).unwrap_or_else(|| {
            let (bucket, offset) = self.locate(index);
            let length = 1 << (bucket as u32 + FIRST_BUCKET_BITS);
            &self.buckets[bucket].get_or_init(|| defaults(length))[offset]
        })
    }

    #[inline]
    fn locate(&self, index: u32) -> (usize, usize) {
        let shifted = u64::from(index) - self.first.len() as u64 + (1 << FIRST_BUCKET_BITS);
        let top_bit = shifted.ilog2();
        ((top_bit - FIRST_BUCKET_BITS) as usize, (shifted - (1 << top_bit)) as usize)
    }
}

fn defaults<T: Default>(length: usize) -> Box<[T]> {
    (0..length).map(|_| T::default()).collect()
}

impl<T: Default> Default for GrowingArray<T> {
    fn default() -> Self {
        Self::with_capacity(256)
    }
}
