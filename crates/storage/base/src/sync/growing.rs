//! An array that grows while it is read, because its elements never move.

use std::sync::OnceLock;

const FIRST_BUCKET_BITS: u32 = 10;
const BUCKETS: usize = (u32::BITS + 1 - FIRST_BUCKET_BITS) as usize;

/// Each bucket is twice as long as the one before, and is made when first needed.
pub struct GrowingArray<T>([OnceLock<Box<[T]>>; BUCKETS]);

impl<T> Default for GrowingArray<T> {
    fn default() -> Self {
        Self([const { OnceLock::new() }; BUCKETS])
    }
}

impl<T: Default> GrowingArray<T> {
    /// The element, unless the array has not grown that far.
    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        let (bucket, offset) = Self::locate(index);
        self.0[bucket].get()?.get(offset)
    }

    #[inline]
    pub fn get_or_grow(&self, index: u32) -> &T {
        let (bucket, offset) = Self::locate(index);
        let length = 1usize << (bucket as u32 + FIRST_BUCKET_BITS);
        &self.0[bucket].get_or_init(|| (0..length).map(|_| T::default()).collect())[offset]
    }

    #[inline]
    fn locate(index: u32) -> (usize, usize) {
        let shifted = u64::from(index) + (1 << FIRST_BUCKET_BITS);
        let top_bit = shifted.ilog2();
        ((top_bit - FIRST_BUCKET_BITS) as usize, (shifted - (1 << top_bit)) as usize)
    }
}
