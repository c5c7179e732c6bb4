//! Who holds how much memory, and who may have no more.
//!
//! The program's allocator reports each change to [`count`], which adds it to a plain number of the
//! thread's. That number is *settled* when it reaches a step, and when the task is switched: it
//! goes to the running task's [`Account`], and in whole steps to the shared total (R1).
//!
//! An allocation cannot fail, so one that passes a limit raises the task's [alarm](stack::alarm),
//! and the next [`check`] fails. Code that is about to take much at once asks [`ensure`] first.
//!
//! Memory that one task allocates and another frees, such as a cached plan, skews both accounts,
//! but never the total. No account is believed to hold more than the total.

mod account;
pub mod machine;
mod total;

pub use account::{Account, Limits, Refusal};
pub use total::{in_use, limit_total, note_overflow, on_surplus, total_limit};

use crate::stack;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;

/// What a thread may allocate or free before it tells anyone.
const STEP_BYTES: isize = 512 << 10;
/// A smaller request is not worth a look at the limits, even in each row of a batch.
pub const NOTABLE_BYTES: usize = 16 << 10;

thread_local! {
    /// Not yet in an account.
    static UNSETTLED: Cell<isize> = const { Cell::new(0) };
    static CURRENT: Cell<Option<NonNull<Arc<Account>>>> = const { Cell::new(None) };
}

/// Notes that the running task has taken so many bytes, or given them back. Never allocates.
#[inline(always)]
pub fn count(bytes: isize) {
    let unsettled = UNSETTLED.get().wrapping_add(bytes);
    UNSETTLED.set(unsettled);
    if unsettled.wrapping_add(STEP_BYTES) as usize > 2 * STEP_BYTES as usize {
        settle();
    }
}

#[cold]
#[inline(never)]
fn settle() {
    let bytes = UNSETTLED.replace(0);
    total::add(bytes);
    with_current(|account| {
        account.add(bytes);
        if bytes > 0 && account.admit(0).is_err() {
            stack::alarm(true);
        }
    });
}

#[inline(always)]
#[allow(unsafe_code)]
fn with_current<T>(work: impl FnOnce(&Arc<Account>) -> T) -> Option<T> {
    // SAFETY: the pointer is set only while the `charge` that borrows the account is running.
    CURRENT.get().map(|account| work(unsafe { account.as_ref() }))
}

/// Puts back the account that was current, even when a panic unwinds.
struct Switch(Option<NonNull<Arc<Account>>>);

impl Drop for Switch {
    #[inline(always)]
    fn drop(&mut self) {
        if UNSETTLED.get() != 0 {
            settle();
        }
        CURRENT.set(self.0);
    }
}

/// Does `work` at the expense of an account. To make a helper on another worker part of a query,
/// give it the query's [`current`] account, and wrap all that it does in this.
#[inline(always)]
pub fn charge<T>(account: &Arc<Account>, work: impl FnOnce() -> T) -> T {
    let _before = Switch(CURRENT.replace(Some(account.into())));
    work()
}

/// The running task's account, or a new one without limits if it has none.
pub fn current() -> Arc<Account> {
    with_current(Arc::clone).unwrap_or_default()
}

/// For a scheduler: `suspend` lets other tasks have the thread. A deep stack counts meanwhile, since
/// only tasks that are suspended can be many.
#[inline]
pub fn while_suspended(suspend: impl FnOnce()) {
    const DEEP_BYTES: usize = 256 << 10;
    let deep = Some(stack::used_bytes()).filter(|&bytes| bytes > DEEP_BYTES).unwrap_or(0) as isize;
    UNSETTLED.set(UNSETTLED.get() + deep);
    let account = CURRENT.get();
    drop(Switch(None));
    let limit = stack::swap_limit(0);
    suspend();
    stack::swap_limit(limit);
    CURRENT.set(account);
    UNSETTLED.set(UNSETTLED.get() - deep);
}

/// Tells the total all that this thread knows, before the thread rests or ends.
pub fn publish() {
    settle();
    total::publish();
}

/// Starts to count a query's memory from nothing.
#[inline(always)]
pub fn begin_query() {
    with_current(|account| account.begin_query());
}

/// What the running query holds. The difference of two readings is what it has taken in between.
pub fn query_bytes() -> isize {
    UNSETTLED.get() + with_current(|account| account.query_bytes()).unwrap_or(0)
}

/// Applies to the running task's account.
pub fn set_limits(limits: Limits) {
    with_current(|account| account.set_limits(limits));
}

/// Fails if the running task holds too much. Costs one load.
#[inline(always)]
pub fn check() -> Result<(), Refusal> {
    if stack::is_alarmed() { review() } else { Ok(()) }
}

#[cold]
fn review() -> Result<(), Refusal> {
    // What it has freed since the alarm may not be settled yet.
    settle();
    admit(0).inspect(|()| stack::alarm(false))
}

/// Fails unless the running task may take so many more bytes.
#[inline(always)]
pub fn ensure(bytes: usize) -> Result<(), Refusal> {
    if bytes < NOTABLE_BYTES { Ok(()) } else { admit(bytes) }
}

#[inline(never)]
fn admit(bytes: usize) -> Result<(), Refusal> {
    with_current(|account| account.admit(bytes)).unwrap_or(Ok(()))
}

/// Memory that is counted although it does not come from the program's allocator.
pub struct Reservation(isize);

impl Reservation {
    pub fn new(bytes: usize) -> Result<Self, Refusal> {
        ensure(bytes)?;
        count(bytes as isize);
        Ok(Self(bytes as isize))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        count(-self.0);
    }
}
