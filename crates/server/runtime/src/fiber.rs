//! Coroutines that serve one task after another, and the pool in which they rest.

#![allow(unsafe_code)]

use crate::Next;
use crate::task::Task;
use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, Yielder};
use rustix::mm::{Advice, madvise};
use std::cell::Cell;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use unlatch_base::{memory, stack};

/// Address space; only what is touched takes memory. Beyond the budget of checked recursions, it
/// leaves room for those that cannot check, such as the C parser's.
const STACK_BYTES: usize = 4 * stack::BUDGET_BYTES;

/// Why a fiber hands the thread back to its worker.
#[derive(Clone, Copy)]
pub enum Pause {
    Park,
    Yield,
    Done(Next),
}

/// A fiber is resumed with its task, or with `None` to end it.
type Input = Option<&'static Task>;

thread_local! {
    /// Belongs to the fiber that runs now; `None` on the thread's own stack.
    static YIELDER: Cell<Option<NonNull<Yielder<Input, Pause>>>> = const { Cell::new(None) };
}

/// One of the stacks that the process may have. Where `ulimit` bounds the address space they get a
/// quarter of it, since an allocation that found none left would end the process.
struct Permit;

static STACKS: AtomicU64 = AtomicU64::new(0);

impl Permit {
    fn take() -> io::Result<Self> {
        let (taken, permit) = (STACKS.fetch_add(1, Relaxed), Self);
        match memory::machine::address_space() {
            Some(bytes) if taken > bytes / 4 / STACK_BYTES as u64 => Err(io::Error::other(
                "stacks fill their share of what `ulimit -v` or `ulimit -d` allows",
            )),
            _ => Ok(permit),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        STACKS.fetch_sub(1, Relaxed);
    }
}

/// Boxed, as it moves several times for each request.
pub struct Fiber(Box<Coroutine<Input, Pause, ()>>);

impl Fiber {
    fn new() -> io::Result<Self> {
        let permit = Permit::take()?;
        let memory = DefaultStack::new(STACK_BYTES)?;
        let (limit, base) = (memory.limit().get(), memory.base().get());
        // A huge page would make each stack cost 2 MiB. Kernels without them refuse the advice.
        // SAFETY: the range is the stack's mapping, and this advice changes no contents.
        let _ = unsafe { madvise(limit as *mut _, base - limit, Advice::LinuxNoHugepage) };
        Ok(Self(Box::new(Coroutine::with_stack(memory, move |yielder, mut input: Input| {
            let _permit = permit;
            while let Some(task) = input {
                stack::enter();
                YIELDER.set(Some(yielder.into()));
                input = yielder.suspend(Pause::Done(task.serve()));
            }
        }))))
    }

    /// Starts the task, or lets it go on.
    #[inline]
    pub fn resume(&mut self, task: &'static Task) -> Pause {
        let pause = self.0.resume(Some(task)).as_yield();
        YIELDER.set(None);
        stack::swap_limit(0);
        pause.expect("only the pool ends a fiber")
    }
}

/// Suspends the running fiber until its worker resumes it.
pub fn pause(pause: Pause) {
    let yielder = YIELDER.get().expect("a worker waits only on a fiber");
    // SAFETY: the pointer is set only while the fiber whose stack holds the yielder is running.
    memory::while_suspended(|| _ = unsafe { yielder.as_ref() }.suspend(pause));
    YIELDER.set(Some(yielder));
}

/// Last in, first out, so that the stack in use is the one in the processor's cache.
#[derive(Default)]
pub struct Pool {
    resting: Vec<Fiber>,
    /// How many have rested ever since the last trim.
    unused: usize,
}

impl Pool {
    #[inline]
    pub fn take(&mut self) -> io::Result<Fiber> {
        let fiber = self.resting.pop();
        self.unused = self.unused.min(self.resting.len());
        fiber.map_or_else(Fiber::new, Ok)
    }

    #[inline]
    pub fn put(&mut self, fiber: Fiber) {
        self.resting.push(fiber);
    }

    /// Frees some of the stacks that were not needed lately. Returns true while more can go.
    pub fn trim(&mut self) -> bool {
        const KEPT: usize = 8;
        let surplus = self.unused.saturating_sub(KEPT).div_ceil(8).min(64);
        for mut fiber in self.resting.drain(..surplus) {
            fiber.0.resume(None);
        }
        self.unused = self.resting.len();
        self.unused > KEPT
    }
}
