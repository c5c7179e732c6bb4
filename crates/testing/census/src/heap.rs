//! An allocator that counts, and notes before each block which core asked for it.

#![allow(unsafe_code)]

use crate::machine;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy)]
pub struct Tally {
    pub allocations: u64,
    /// By another core than the one that allocated: each would move a line or two.
    pub foreign_frees: u64,
}

const NOTHING: Tally = Tally { allocations: 0, foreign_frees: 0 };

thread_local! {
    static TALLY: Cell<Tally> = const { Cell::new(NOTHING) };
    static AUDITED: Cell<bool> = const { Cell::new(false) };
}

/// The counts since the last call.
pub fn take_tally() -> Tally {
    TALLY.replace(NOTHING)
}

/// Says whether `body` counts. The census's own bookkeeping does not.
pub fn audited<T>(audited: bool, body: impl FnOnce() -> T) -> T {
    let before = AUDITED.replace(audited);
    let result = body();
    AUDITED.set(before);
    result
}

fn count(allocations: u64, foreign_frees: u64) {
    if AUDITED.get() {
        let sum = TALLY.get();
        TALLY.set(Tally {
            allocations: sum.allocations + allocations,
            foreign_frees: sum.foreign_frees + foreign_frees,
        });
    }
}

/// The layout with a core's number in front, and the offset of the block in it.
fn with_note(layout: Layout) -> Option<(Layout, usize)> {
    Layout::new::<usize>().extend(layout).ok()
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each block lies, aligned, inside one of the system's, which is freed with its own layout.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((whole, offset)) = with_note(layout) else { return std::ptr::null_mut() };
        count(1, 0);
        // SAFETY: `whole` is not empty, and has room for the note and then the block.
        unsafe {
            let start = System.alloc(whole);
            if start.is_null() {
                return start;
            }
            start.cast::<usize>().write(machine::core());
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some((whole, offset)) = with_note(layout) else { return };
        // SAFETY: `alloc` made the block from the same layout.
        unsafe {
            let start = block.sub(offset);
            count(0, u64::from(start.cast::<usize>().read() != machine::core()));
            System.dealloc(start, whole);
        }
    }
}
