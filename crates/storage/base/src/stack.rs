//! How much stack a recursion may use. An overflow would kill the process.

use std::cell::Cell;

/// What checked recursions may use, counted from [`enter`].
pub const BUDGET_BYTES: usize = 2 << 20;

/// In the limit: the task may hold too much memory. Every position is then below the limit, so the
/// checks of the stack notice at no cost of their own.
const ALARM: usize = 1 << (usize::BITS - 1);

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

/// How much of the budget is in use.
#[inline]
pub fn used_bytes() -> usize {
    ((LIMIT.get() & !ALARM) + BUDGET_BYTES).saturating_sub(position())
}

pub(crate) fn alarm(is_on: bool) {
    LIMIT.set(if is_on { LIMIT.get() | ALARM } else { LIMIT.get() & !ALARM });
}

#[inline(always)]
pub(crate) fn is_alarmed() -> bool {
    LIMIT.get() & ALARM != 0
}

/// Also true while the alarm is on, until [`memory::check`](crate::memory::check) has passed.
#[inline]
pub fn is_exhausted() -> bool {
    position() < LIMIT.get()
}
