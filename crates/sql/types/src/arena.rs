//! Where the values of a batch live.

use crate::SqlError;
use bytemuck::TransparentWrapper;
use std::alloc::Layout;
use std::convert::Infallible;
use std::ops::{Deref, DerefMut};

/// A bump allocator that takes nothing large for a query which may not have it.
///
/// A batch can copy a large value a thousand times between two checks, in code that cannot fail.
/// So a refusal [unwinds](SqlError::unwind) to the start of the statement.
#[derive(Debug, Default, TransparentWrapper)]
#[repr(transparent)]
pub struct Bump(bumpalo::Bump);

#[inline(always)]
fn insist_on<T>(count: usize) {
    if let Err(error) = SqlError::check_room(count.saturating_mul(size_of::<T>())) {
        error.unwind();
    }
}

#[allow(clippy::mut_from_ref, reason = "each call gives memory of its own")]
impl Bump {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// The arena that a vector grows in.
    #[inline]
    pub fn behind<'a, T>(values: &bumpalo::collections::Vec<'a, T>) -> &'a Self {
        Self::wrap_ref(values.bump())
    }

    #[inline(always)]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        insist_on::<u8>(text.len());
        self.0.alloc_str(text)
    }

    #[inline(always)]
    pub fn alloc_slice_copy<T: Copy>(&self, values: &[T]) -> &mut [T] {
        insist_on::<T>(values.len());
        self.0.alloc_slice_copy(values)
    }

    #[inline(always)]
    pub fn alloc_slice_fill_copy<T: Copy>(&self, count: usize, value: T) -> &mut [T] {
        let Ok(values) = self.alloc_slice_from(count, |_| Ok::<_, Infallible>(value));
        values
    }

    /// Makes a value for each position, and stops at the first error.
    #[inline(always)]
    pub fn alloc_slice_from<T: Copy, E>(
        &self,
        count: usize,
        mut make: impl FnMut(usize) -> Result<T, E>,
    ) -> Result<&mut [T], E> {
        insist_on::<T>(count);
        // The library's own makes a call to prepare for a panic, after which these need no care.
        let layout = Layout::array::<T>(count).expect("there is room for it");
        let start = self.0.alloc_layout(layout).cast::<T>();
        #[allow(unsafe_code)]
        // SAFETY: the memory is new, fits `count` values, and is filled before it is borrowed.
        unsafe {
            for index in 0..count {
                start.add(index).write(make(index)?);
            }
            Ok(std::slice::from_raw_parts_mut(start.as_ptr(), count))
        }
    }
}

impl Deref for Bump {
    type Target = bumpalo::Bump;

    #[inline(always)]
    fn deref(&self) -> &bumpalo::Bump {
        &self.0
    }
}

impl DerefMut for Bump {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut bumpalo::Bump {
        &mut self.0
    }
}
