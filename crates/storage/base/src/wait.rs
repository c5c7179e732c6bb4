//! All waiting goes through [`Scheduler`], so that tests can decide who runs (R12).
//!
//! A task is a coroutine on a worker, a plain thread or a simulated task. Code asks for the
//! functions of this module and does not know which. A thread on which no scheduler is installed
//! waits in the operating system.

use crate::{Event, Interrupt};
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::Wake;
use std::thread::Thread;
use std::time::{Duration, Instant};

pub use std::task::Waker;

/// What the running task needs of whoever runs it.
pub trait Scheduler {
    /// A waker that ends the running task's current or next [`park`](Self::park).
    fn waker(&self) -> Waker;

    /// Suspends the running task until it is woken or the deadline passes. May return early.
    fn park(&self, deadline: Option<Instant>);

    /// Lets the tasks that are ready run first.
    fn yield_now(&self);

    /// Runs a job that may block, without holding up other tasks, and returns when it is done.
    fn offload(&self, job: &mut (dyn FnMut() + Send));

    /// True if blocking this thread briefly would delay no other task.
    fn is_alone(&self) -> bool;

    /// True if the thread has had little to do, and would sleep if this task parked.
    fn is_slack(&self) -> bool {
        self.is_alone()
    }

    /// Shows others what the running task waits for, and returns what they were shown before.
    fn show(&self, _event: Option<Event>) -> Option<Event> {
        None
    }

    /// Yields, and tells whether any other task wanted the turn.
    fn offer_turn(&self) -> bool {
        self.yield_now();
        false
    }

    /// True if another worker has nothing to do just now.
    fn has_idle_worker(&self) -> bool {
        false
    }

    /// Starts a task on such a worker or, if it `insists`, on any. Otherwise it drops the task.
    fn lend_worker(&self, _task: Box<dyn FnOnce() + Send>, _insists: bool) {}

    fn now(&self) -> Instant {
        Instant::now()
    }

    /// One turn of a busy wait for a latch. Its holder never parks (R7), but the operating
    /// system may have descheduled it.
    fn spin(&self, turn: u32) {
        if turn < 128 { std::hint::spin_loop() } else { std::thread::yield_now() }
    }

    /// Starts a background task.
    fn spawn(&self, name: &str, task: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        std::thread::Builder::new().name(name.to_owned()).spawn(task).map(drop)
    }

    /// Lets the threads that are running go on whenever this background task is woken.
    fn stop_preempting(&self) {}

    /// Stops the whole process at once, so that recovery runs (R5).
    fn halt(&self, reason: &str) -> ! {
        eprintln!("unlatch: stopping, to recover at the next start: {reason}");
        std::process::abort()
    }
}

struct Threads;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

impl Scheduler for Threads {
    #[allow(unsafe_code)]
    fn stop_preempting(&self) {
        // SAFETY: the call only reads the parameter. If it fails, the thread is scheduled as before.
        unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
    }

    fn waker(&self) -> Waker {
        thread_local!(static WAKER: Waker = Arc::new(Unpark(std::thread::current())).into());
        WAKER.with(Waker::clone)
    }

    fn park(&self, deadline: Option<Instant>) {
        match deadline {
            Some(deadline) => std::thread::park_timeout(deadline - self.now()),
            None => std::thread::park(),
        }
    }

    fn yield_now(&self) {}

    fn offload(&self, job: &mut (dyn FnMut() + Send)) {
        job();
    }

    fn is_alone(&self) -> bool {
        true
    }

    fn show(&self, event: Option<Event>) -> Option<Event> {
        CLIENT.with_borrow(|client| client.as_ref()?.sign.show(event))
    }
}

thread_local! {
    static SCHEDULER: Cell<&'static dyn Scheduler> = const { Cell::new(&Threads) };
    /// The connection that a plain thread is doing a job for.
    static CLIENT: RefCell<Option<Arc<Interrupt>>> = const { RefCell::new(None) };
    static WORKER: Cell<usize> = const { Cell::new(0) };
}

/// Makes `scheduler` serve this thread, and returns the one that did.
pub fn install(scheduler: &'static dyn Scheduler) -> &'static dyn Scheduler {
    SCHEDULER.replace(scheduler)
}

/// Names the worker whose private state this thread uses. Threads may share a number; they then
/// contend, but stay correct.
pub fn set_worker(index: usize) {
    WORKER.set(index);
}

#[inline]
pub fn worker() -> usize {
    WORKER.get()
}

pub fn waker() -> Waker {
    SCHEDULER.get().waker()
}

pub fn park(deadline: Option<Instant>) {
    SCHEDULER.get().park(deadline);
}

/// Shows what the running task waits for, until this is dropped.
#[must_use]
pub struct Shown(Option<Event>);

pub fn show(event: Event) -> Shown {
    Shown(SCHEDULER.get().show(Some(event)))
}

/// For a scheduler: the waits of an offloaded job are shown as those of its parked connection.
pub fn on_behalf_of(client: Option<Arc<Interrupt>>, job: impl FnOnce()) {
    CLIENT.set(client);
    job();
    CLIENT.set(None);
}

impl Drop for Shown {
    fn drop(&mut self) {
        SCHEDULER.get().show(self.0);
    }
}

pub(crate) fn stop_preempting() {
    SCHEDULER.get().stop_preempting();
}

pub fn yield_now() {
    SCHEDULER.get().yield_now();
}

/// Offers the core to a thread that this one cannot go on without.
pub fn give_way() {
    Backoff(u32::MAX).spin();
}

pub fn is_alone() -> bool {
    SCHEDULER.get().is_alone()
}

pub fn is_slack() -> bool {
    SCHEDULER.get().is_slack()
}

pub fn offer_turn() -> bool {
    SCHEDULER.get().offer_turn()
}

pub fn has_idle_worker() -> bool {
    SCHEDULER.get().has_idle_worker()
}

pub(crate) fn lend_worker(task: impl FnOnce() + Send + 'static, insists: bool) {
    SCHEDULER.get().lend_worker(Box::new(task), insists);
}

pub fn now() -> Instant {
    SCHEDULER.get().now()
}

pub fn spawn(name: &str, task: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    SCHEDULER.get().spawn(name, Box::new(task))
}

pub fn halt(reason: impl std::fmt::Display) -> ! {
    SCHEDULER.get().halt(&reason.to_string())
}

/// Runs storage code, whose shared state a panic would leave half changed (R5).
#[inline(always)]
pub fn halt_on_panic<T>(body: impl FnOnce() -> T) -> T {
    struct Unwinding;
    impl Drop for Unwinding {
        fn drop(&mut self) {
            halt("a panic inside storage");
        }
    }
    let guard = Unwinding;
    let result = body();
    std::mem::forget(guard);
    result
}

pub fn sleep(duration: Duration) {
    let deadline = now() + duration;
    while now() < deadline {
        park(Some(deadline));
    }
}

/// Runs `job` where it may block.
pub fn offload<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    let (mut job, mut result) = (Some(job), None);
    SCHEDULER.get().offload(&mut || result = job.take().map(|job| job()));
    result.expect("the scheduler runs an offloaded job once")
}

/// Like [`offload`], and shows what the task waits for meanwhile.
pub fn offload_as<T: Send>(event: Event, job: impl FnOnce() -> T + Send) -> T {
    let _shown = show(event);
    offload(job)
}

/// A busy wait that grows more polite.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    #[cold]
    pub fn spin(&mut self) {
        SCHEDULER.get().spin(self.0);
        self.0 = self.0.saturating_add(1);
    }
}
