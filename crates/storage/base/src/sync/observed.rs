//! Atomics that tell an observer of each access before they make it, and that a model of weak
//! memory can make return older values.

use std::cell::Cell;
use std::ops::Range;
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

/// Decides what each load sees. Every method is called before its access, and may switch tasks.
pub trait MemoryModel {
    /// Returns the value to load: `newest`, or one that was overwritten.
    fn load(&self, word: Word, order: Ordering) -> u64;
    /// `stored` is the new value, unless that depends on the old one.
    fn write(&self, word: Word, order: Ordering, stored: Option<u64>);
    fn fence(&self, order: Ordering);
    /// An access to memory that is not atomic.
    fn bytes(&self, access: Access, addresses: Range<usize>);
}

/// An atomic that is about to be accessed.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub address: usize,
    pub newest: &'a dyn Fn() -> u64,
}

pub const LINE_BYTES: usize = 64;

thread_local! {
    static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
    static MODEL: Cell<Option<&'static dyn MemoryModel>> = const { Cell::new(None) };
}

/// Sets this thread's observer, and returns the one before.
pub fn observe(observer: Option<Observer>) -> Option<Observer> {
    OBSERVER.replace(observer)
}

pub fn set_model(model: Option<&'static dyn MemoryModel>) {
    MODEL.set(model);
}

#[inline]
#[track_caller]
pub fn report(access: Access, address: usize) {
    if let Some(observer) = OBSERVER.get() {
        observer(access, address, Location::caller());
    }
}

/// Reports plain memory, once for each cache line.
#[track_caller]
pub fn report_bytes(access: Access, start: *const u8, length: usize) {
    let addresses = start.addr()..start.addr() + length;
    for line in addresses.start / LINE_BYTES..addresses.end.div_ceil(LINE_BYTES) {
        report(access, line * LINE_BYTES);
    }
    if let Some(model) = MODEL.get() {
        model.bytes(access, addresses);
    }
}

#[track_caller]
pub fn fence(order: Ordering) {
    if order == Ordering::SeqCst {
        report(Access::Fence, 0);
    }
    if let Some(model) = MODEL.get() {
        model.fence(order);
    }
    atomic::fence(order);
}

macro_rules! update {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty, $order:ident) => {
        #[inline]
        #[track_caller]
        pub fn $name(&self, $($argument: $type),*) -> $result {
            self.before_write(Access::Update, $order, None);
            self.0.$name($($argument),*)
        }
    };
}

macro_rules! observed {
    ($name:ident($value:ty, $from_bits:expr) $($update:ident)*) => {
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name(atomic::$name);

        impl $name {
            pub const fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }

            #[inline]
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                let address = std::ptr::from_ref(self).addr();
                report(Access::Load, address);
                let Some(model) = MODEL.get() else { return self.0.load(order) };
                let newest = &|| self.0.load(order) as u64;
                $from_bits(model.load(Word { address, newest }, order))
            }

            #[inline]
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                self.before_write(Access::Store, order, Some(value as u64));
                self.0.store(value, order);
            }

            #[inline]
            #[track_caller]
            fn before_write(&self, access: Access, order: Ordering, stored: Option<u64>) {
                let address = std::ptr::from_ref(self).addr();
                report(access, address);
                if let Some(model) = MODEL.get() {
                    let newest = &|| self.0.load(Ordering::Relaxed) as u64;
                    model.write(Word { address, newest }, order, stored);
                }
            }

            update!(compare_exchange(old: $value, new: $value, success: Ordering, failure: Ordering) -> Result<$value, $value>, success);
            update!(fetch_update(set: Ordering, fetch: Ordering, change: impl FnMut($value) -> Option<$value>) -> Result<$value, $value>, set);
            $(update!($update(value: $value, order: Ordering) -> $value, order);)*
        }
    };
}

observed!(AtomicBool(bool, |bits| bits != 0) swap);
observed!(AtomicU8(u8, |bits| bits as u8) swap fetch_add fetch_sub fetch_max fetch_or);
observed!(AtomicU32(u32, |bits| bits as u32) swap fetch_add fetch_sub fetch_max fetch_or);
observed!(AtomicU64(u64, |bits| bits) swap fetch_add fetch_sub fetch_max fetch_or);
observed!(AtomicUsize(usize, |bits| bits as usize) swap fetch_add fetch_sub fetch_max fetch_or);
