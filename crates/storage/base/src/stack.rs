//! How much stack a recursion may use. An overflow would kill the process.

use std::cell::Cell;

/// What checked recursions may use, counted from [`enter`].
pub const BUDGET_BYTES: usize = 2 << 20;

thread_local!(static LIMIT: Cell<usize> = const { Cell::new(0) });

#[inline(always)]
fn position() -> usize {
    let marker = 0u8;
    &raw const marker as usize
}

/// Starts the budget here, at the root of a task.
#[inline]
pub fn enter() {
    LIMIT.set(position().saturating_sub(BUDGET_BYTES));
}

/// Exchanges the thread's limit, for a scheduler that switches stacks. Zero means no limit.
#[inline]
pub fn swap_limit(limit: usize) -> usize {
    LIMIT.replace(limit)
}

#[inline]
pub fn is_exhausted() -> bool {
    position() < LIMIT.get()
}
