//! Runs tasks as coroutines on one thread. A seed picks who runs next, and at which access to
//! shared memory it is preempted, sometimes for long. Time is a counter.

#![allow(unsafe_code)]

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::ops::RangeBounds;
use std::panic::{AssertUnwindSafe, Location};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};
use unlatch_base::sync::observed::{self, Access};
use unlatch_base::wait::{self, Scheduler};

const STACK_BYTES: usize = 512 << 10;

/// A run that takes more virtual time has hung.
const PATIENCE: Duration = Duration::from_secs(1000);

/// Why a task gives up the thread.
enum Pause {
    Until(Duration),
    UntilWoken(Duration),
    Halt(String),
}

#[derive(Default)]
struct Signal(AtomicBool);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

struct Task {
    name: String,
    coroutine: Coroutine<(), Pause, ()>,
    signal: Arc<Signal>,
    worker: usize,
    due: Duration,
    parked: bool,
}

struct World {
    origin: Instant,
    clock: Duration,
    random: Rng,
    /// The most accesses between two preemptions.
    quantum: i64,
    tasks: Vec<Task>,
    running: Arc<Signal>,
    stacks: Vec<DefaultStack>,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::new(World {
        origin: Instant::now(),
        clock: Duration::ZERO,
        random: Rng::with_seed(0),
        quantum: 0,
        tasks: Vec::new(),
        running: Arc::default(),
        stacks: Vec::new(),
    });
    static YIELDER: Cell<*const Yielder<(), Pause>> = const { Cell::new(std::ptr::null()) };
    static ACCESSES_LEFT: Cell<i64> = const { Cell::new(0) };
}

pub struct Outcome {
    /// The reason, if the process stopped itself.
    pub halt: Option<String>,
    pub fingerprint: u64,
}

/// Runs `main` and all that it spawns, to their end or a halt. Panics if one does, or on a hang.
pub fn run(seed: u64, quantum: i64, main: impl FnOnce() + 'static) -> Outcome {
    WORLD.with_borrow_mut(|world| {
        (world.clock, world.quantum) = (Duration::ZERO, quantum);
        world.random.seed(seed);
    });
    spawn("main", main);
    let (scheduler, worker) = (wait::install(&Simulated), wait::worker());
    let outcome = std::panic::catch_unwind(AssertUnwindSafe(run_tasks));
    observed::observe(None);
    wait::install(scheduler);
    wait::set_worker(worker);
    WORLD.with_borrow_mut(|world| {
        while let Some(task) = world.tasks.pop() {
            world.retire(task);
        }
    });
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn run_tasks() -> Outcome {
    let mut outcome = Outcome { halt: None, fingerprint: 0 };
    while let Some(mut task) = WORLD.with_borrow_mut(World::choose) {
        wait::set_worker(task.worker);
        observed::observe(Some(count_access));
        let result = task.coroutine.resume(());
        observed::observe(None);
        task.worker = wait::worker();
        outcome.fingerprint = outcome.fingerprint.wrapping_mul(31) ^ ACCESSES_LEFT.get() as u64;
        (task.due, task.parked) = match result {
            CoroutineResult::Yield(Pause::Until(due)) => (due, false),
            CoroutineResult::Yield(Pause::UntilWoken(due)) => (due, true),
            CoroutineResult::Yield(Pause::Halt(reason)) => {
                WORLD.with_borrow_mut(|world| world.retire(task));
                return Outcome { halt: Some(reason), ..outcome };
            }
            CoroutineResult::Return(()) => {
                WORLD.with_borrow_mut(|world| world.retire(task));
                continue;
            }
        };
        WORLD.with_borrow_mut(|world| world.tasks.push(task));
    }
    outcome
}

impl World {
    fn choose(&mut self) -> Option<Task> {
        let due = |task: &Task| {
            if task.parked && task.signal.0.load(Relaxed) { Duration::ZERO } else { task.due }
        };
        let earliest = self.tasks.iter().map(due).min()?;
        self.clock = earliest.max(self.clock + Duration::from_micros(5));
        assert!(
            self.clock < PATIENCE,
            "these tasks hang: {:?}",
            self.tasks.iter().map(|task| &task.name).collect::<Vec<_>>()
        );
        let ready = || (0..self.tasks.len()).filter(|&it| due(&self.tasks[it]) <= self.clock);
        let index = ready().nth(self.random.usize(..ready().count()))?;
        let task = self.tasks.swap_remove(index);
        if task.parked {
            task.signal.0.store(false, Relaxed);
        }
        self.running = Arc::clone(&task.signal);
        ACCESSES_LEFT.set(self.random.i64(0..self.quantum));
        Some(task)
    }

    /// An unfinished task is not unwound, for the engine halts on that. What it owns is leaked.
    fn retire(&mut self, mut task: Task) {
        // SAFETY: tasks are `'static`, and lend nothing on their stacks to anything that runs
        // after their process has halted.
        unsafe { task.coroutine.force_reset() };
        self.stacks.push(task.coroutine.into_stack());
    }
}

pub fn spawn(name: &str, body: impl FnOnce() + 'static) {
    WORLD.with_borrow_mut(|world| {
        let stack = world.stacks.pop();
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a new stack"));
        let coroutine = Coroutine::with_stack(stack, |yielder, ()| {
            YIELDER.set(yielder);
            body();
        });
        let (name, signal, due) = (name.to_owned(), Arc::default(), world.clock);
        world.tasks.push(Task { name, coroutine, signal, worker: 0, due, parked: false });
    });
}

fn suspend(pause: Pause) {
    let yielder = YIELDER.get();
    // SAFETY: only tasks get here, and each sets the pointer to its own yielder whenever it runs.
    unsafe { &*yielder }.suspend(pause);
    YIELDER.set(yielder);
}

/// A number from the run's seed.
pub fn draw(range: impl RangeBounds<u64>) -> u64 {
    WORLD.with_borrow_mut(|world| world.random.u64(range))
}

pub fn one_in(count: u64) -> bool {
    draw(..count) == 0
}

/// Lets others run, for less than so many microseconds.
pub fn dawdle(microseconds: u64) {
    let pause = Duration::from_micros(draw(..microseconds));
    suspend(Pause::Until(WORLD.with_borrow(|world| world.clock) + pause));
}

fn count_access(access: Access, _: usize, _: &'static Location<'static>) {
    // Most accesses copy pages. Races are nearer to the others.
    let weight = if matches!(access, Access::Load | Access::Store) { 1 } else { 32 };
    ACCESSES_LEFT.set(ACCESSES_LEFT.get() - weight);
    if ACCESSES_LEFT.get() < 0 && !std::thread::panicking() {
        dawdle(if one_in(8) { 20_000 } else { 20 });
    }
}

struct Simulated;

impl Scheduler for Simulated {
    fn waker(&self) -> Waker {
        WORLD.with_borrow(|world| Arc::clone(&world.running).into())
    }

    fn park(&self, deadline: Option<Instant>) {
        let origin = WORLD.with_borrow(|world| world.origin);
        suspend(Pause::UntilWoken(deadline.map_or(Duration::MAX, |deadline| deadline - origin)));
    }

    fn yield_now(&self) {
        dawdle(20);
    }

    fn offload(&self, job: &mut (dyn FnMut() + Send)) {
        dawdle(20);
        job();
    }

    fn is_alone(&self) -> bool {
        one_in(3)
    }

    fn now(&self) -> Instant {
        WORLD.with_borrow(|world| world.origin + world.clock)
    }

    fn spin(&self, turn: u32) {
        dawdle(16 << (2 * turn.min(4)));
    }

    fn spawn(&self, name: &str, task: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        spawn(name, task);
        Ok(())
    }

    fn halt(&self, reason: &str) -> ! {
        suspend(Pause::Halt(reason.to_owned()));
        unreachable!("a halted task is never resumed")
    }
}
