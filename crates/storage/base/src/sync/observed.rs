//! Atomics that tell an observer of each access before they make it.

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::{self, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    /// A read-modify-write: a locked instruction.
    Update,
    /// Has no address.
    Fence,
}

/// Gets the address, and the place in the source. It may switch tasks.
pub type Observer = fn(Access, usize, &'static Location<'static>);

thread_local!(static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) });

/// Sets this thread's observer, and returns the one before.
pub fn observe(observer: Option<Observer>) -> Option<Observer> {
    OBSERVER.replace(observer)
}

#[inline]
#[track_caller]
pub fn report(access: Access, address: usize) {
    if let Some(observer) = OBSERVER.get() {
        observer(access, address, Location::caller());
    }
}

#[track_caller]
pub fn fence(order: Ordering) {
    if order == Ordering::SeqCst {
        report(Access::Fence, 0);
    }
    atomic::fence(order);
}

macro_rules! method {
    ($access:ident $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        #[inline]
        #[track_caller]
        pub fn $name(&self, $($argument: $type),*) $(-> $result)? {
            report(Access::$access, std::ptr::from_ref(self).addr());
            self.0.$name($($argument),*)
        }
    };
}

macro_rules! observed {
    ($name:ident($value:ty) $($update:ident)*) => {
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name(atomic::$name);

        impl $name {
            pub const fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }

            method!(Load load(order: Ordering) -> $value);
            method!(Store store(value: $value, order: Ordering));
            method!(Update compare_exchange(old: $value, new: $value, success: Ordering, failure: Ordering) -> Result<$value, $value>);
            method!(Update fetch_update(set: Ordering, fetch: Ordering, change: impl FnMut($value) -> Option<$value>) -> Result<$value, $value>);
            $(method!(Update $update(value: $value, order: Ordering) -> $value);)*
        }
    };
}

observed!(AtomicBool(bool) swap);
observed!(AtomicU8(u8) swap fetch_add fetch_sub fetch_max fetch_or);
observed!(AtomicU32(u32) swap fetch_add fetch_sub fetch_max fetch_or);
observed!(AtomicU64(u64) swap fetch_add fetch_sub fetch_max fetch_or);
observed!(AtomicUsize(usize) swap fetch_add fetch_sub fetch_max fetch_or);
