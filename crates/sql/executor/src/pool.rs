//! Buffers that a worker keeps between statements, so that a warm statement allocates nothing and
//! an idle connection holds none.

use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;
use unlatch_engine::Cursor;
use unlatch_types::Bump;

pub type Pool<T> = unlatch_base::Spares<T, 128>;

/// A buffer that one large statement grew beyond this is given back to the allocator.
const MAX_KEPT_BYTES: usize = 512 << 10;

pub trait Reusable: Default + 'static {
    /// Makes it as good as new, but for its capacity.
    fn scrub(&mut self);

    fn pool() -> &'static LocalKey<Pool<Self>>;
}

/// Implements [`Reusable`], given how to scrub a value.
#[macro_export]
macro_rules! reusable {
    ($ty:ty, |$value:pat_param| $recycle:expr) => {
        impl $crate::Reusable for $ty {
            #[inline]
            fn scrub(&mut self) {
                let $value = self;
                $recycle
            }

            #[inline]
            fn pool() -> &'static std::thread::LocalKey<$crate::Pool<Self>> {
                thread_local!(static POOL: $crate::Pool<$ty> = const { $crate::Pool::empty() });
                &POOL
            }
        }
    };
}

/// A value from this worker's pool, to which it returns when dropped.
pub struct Pooled<T: Reusable>(Option<Box<T>>);

impl<T: Reusable> Default for Pooled<T> {
    #[inline(always)]
    fn default() -> Self {
        Self(Some(T::pool().with(Pool::take)))
    }
}

impl<T: Reusable> Drop for Pooled<T> {
    #[inline(always)]
    fn drop(&mut self) {
        let Some(mut value) = self.0.take() else { return };
        value.scrub();
        T::pool().with(|pool| pool.put(value));
    }
}

impl<T: Reusable> Deref for Pooled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().expect("only drop takes the value")
    }
}

impl<T: Reusable> DerefMut for Pooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_deref_mut().expect("only drop takes the value")
    }
}

reusable!(Cursor, |_| ());

reusable!(Vec<u8>, |bytes| {
    bytes.clear();
    bytes.shrink_to(MAX_KEPT_BYTES);
});

reusable!(Bump, |arena| {
    if arena.allocated_bytes() > MAX_KEPT_BYTES { *arena = Bump::new() } else { arena.reset() }
});
