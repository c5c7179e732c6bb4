//! Storage's tasks as loom's threads.
//!
//! Time stands still, so a lost wake-up is a deadlock and not a delay. A background task runs only
//! where a check asks for it.

use crate::memory;
use loom::sync::atomic::AtomicBool;
use loom::thread::{JoinHandle, Thread};
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Mutex, Once, atomic};
use std::task::{Wake, Waker};
use std::time::Instant;
use unlatch_base::wait::{self, Scheduler};

const STACK_WORDS: usize = 32 << 10;
const MOST_STEPS: usize = 20_000;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Task {
    woken: AtomicBool,
    parked: Mutex<Option<Thread>>,
    dismissed: atomic::AtomicBool,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        may_switch(|| self.woken.swap(true, AcqRel));
        if let Some(thread) = self.parked.lock().unwrap().take() {
            thread.unpark();
        }
    }
}

/// What a thread has to itself. Loom runs them all on one thread of the operating system.
#[derive(Default)]
struct Local {
    task: Option<Arc<Task>>,
    /// Inside [`run_rounds`].
    rounds_left: Option<u32>,
}

thread_local! {
    static LOCAL: RefCell<Local> = RefCell::default();
    static BACKGROUND: RefCell<Vec<(String, Job)>> = RefCell::default();
    static CLOCK: Cell<Instant> = Cell::new(Instant::now());
    static ALONE: Cell<bool> = const { Cell::new(true) };
}

/// Wraps every call into loom that may run another thread.
pub fn may_switch<T>(call: impl FnOnce() -> T) -> T {
    let (local, worker) = (LOCAL.take(), wait::worker());
    let result = call();
    LOCAL.set(local);
    wait::set_worker(worker);
    result
}

fn current() -> Arc<Task> {
    LOCAL.with_borrow(|local| local.task.clone()).expect("storage runs in a task")
}

struct Loom;

impl Scheduler for Loom {
    fn waker(&self) -> Waker {
        current().into()
    }

    fn park(&self, deadline: Option<Instant>) {
        if let Some((deadline, left)) = deadline.zip(LOCAL.with_borrow(|local| local.rounds_left)) {
            if left == 1 {
                resume_unwind(Box::new(Dismissed));
            }
            LOCAL.with_borrow_mut(|local| local.rounds_left = Some(left - 1));
            return CLOCK.set(deadline);
        }
        let task = current();
        if deadline.is_some() && task.dismissed.load(Relaxed) {
            resume_unwind(Box::new(Dismissed));
        }
        while !may_switch(|| task.woken.swap(false, AcqRel)) {
            *task.parked.lock().unwrap() = Some(loom::thread::current());
            may_switch(loom::thread::park);
        }
    }

    fn yield_now(&self) {}

    fn offload(&self, job: &mut (dyn FnMut() + Send)) {
        job();
    }

    fn is_alone(&self) -> bool {
        ALONE.get()
    }

    fn now(&self) -> Instant {
        CLOCK.get()
    }

    fn spin(&self, _: u32) {
        may_switch(loom::thread::yield_now);
    }

    fn spawn(&self, name: &str, task: Job) -> std::io::Result<()> {
        BACKGROUND.with_borrow_mut(|tasks| tasks.push((name.to_owned(), task)));
        Ok(())
    }
}

/// Neither loom nor storage can be unwound from the middle of a race.
fn fail(failure: &PanicHookInfo) {
    let check = std::thread::current();
    let _ = writeln!(std::io::stderr(), "test {} FAILED: {failure}", check.name().unwrap_or(""));
    std::process::exit(101);
}

/// The most that one execution may have. `LOOM_MAX_PREEMPTIONS` overrides the first.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub preemptions: usize,
    pub stale_loads: usize,
}

/// Runs `scenario` once for each execution within the bounds.
pub fn explore(bounds: Bounds, scenario: impl Fn() + Send + Sync + 'static) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(fail)));
    wait::install(&Loom);
    let (scenario, executions) = (Arc::new(scenario), Arc::new(atomic::AtomicU64::new(0)));
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(bounds.preemptions);
    builder.max_branches = MOST_STEPS;
    let counter = Arc::clone(&executions);
    builder.check(move || {
        let scenario = Arc::clone(&scenario);
        ALONE.set(true);
        memory::allow_stale_loads(bounds.stale_loads);
        spawn(0, move || scenario()).join();
        BACKGROUND.take();
        counter.fetch_add(1, Relaxed);
    });
    println!("{} executions", executions.load(Relaxed));
}

/// Only in here is memory weak, and only in here may several tasks run. All must be joined.
pub fn race<T>(words: usize, body: impl FnOnce() -> T) -> T {
    memory::begin(words);
    let result = body();
    memory::end();
    result
}

pub struct Running<T> {
    task: Arc<Task>,
    thread: JoinHandle<T>,
}

impl<T> Running<T> {
    pub fn join(self) -> T {
        may_switch(|| self.thread.join()).expect("a panic ends the process")
    }
}

pub fn spawn<T: Send + 'static>(
    worker: usize,
    body: impl FnOnce() -> T + Send + 'static,
) -> Running<T> {
    let task = Arc::<Task>::default();
    let local = Local { task: Some(Arc::clone(&task)), rounds_left: None };
    let start = move || {
        LOCAL.set(local);
        wait::set_worker(worker);
        body()
    };
    let builder = loom::thread::Builder::new().stack_size(STACK_WORDS);
    Running { task, thread: may_switch(|| builder.spawn(start)).expect("loom starts a thread") }
}

/// From now on a commit leaves the sync to the flusher.
pub fn pretend_busy() {
    ALONE.set(false);
}

struct Dismissed;

/// Runs the background task that storage started under this name, until `park` dismisses it.
fn run_background(name: &str) {
    let task = BACKGROUND.with_borrow_mut(|tasks| {
        let index = tasks.iter().position(|task| task.0 == name).expect("storage started it");
        tasks.remove(index).1
    });
    assert!(catch_unwind(AssertUnwindSafe(task)).is_err_and(|reason| reason.is::<Dismissed>()));
}

/// Runs some rounds of a background task in this task, with no sleep between them.
pub fn run_rounds(name: &str, rounds: u32) {
    LOCAL.with_borrow_mut(|local| local.rounds_left = Some(rounds));
    run_background(name);
    LOCAL.with_borrow_mut(|local| local.rounds_left = None);
}

/// Runs a background task beside `body`. It makes a round at first, and then only when woken.
pub fn with_background(name: &'static str, body: impl FnOnce()) {
    let running = spawn(0, move || run_background(name));
    body();
    running.task.dismissed.store(true, Relaxed);
    Arc::clone(&running.task).wake();
    running.join();
}
