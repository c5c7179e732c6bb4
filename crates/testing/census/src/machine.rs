//! A machine with any number of cores, on one thread and in modelled time.
//!
//! Each core has a clock, and runs one task until that parks or yields, as a worker does. Before a
//! task moves a cache line, every core whose clock is behind catches up. So cores interleave at
//! each access by which one can affect another, and a contended latch is really fought over.

#![allow(unsafe_code)]

use crate::{caches, heap};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::panic::Location;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};
use unlatch_base::sync::observed::{self, Access};
use unlatch_base::wait::{self, Scheduler};

pub type Nanoseconds = u64;

/// An access to a line that the core has, with the instructions around it.
const ACCESS: Nanoseconds = 1;
/// What waking a task costs the waker: a letter to a busy core, a system call for an idle one.
const LETTER: Nanoseconds = 200;
const BELL: Nanoseconds = 2_000;

const STACK_BYTES: usize = 4 << 20;

enum Pause {
    /// Keeps the core.
    ForOtherCores,
    Yield,
    Park(Option<Nanoseconds>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Resume,
    Wake,
    Timeout { park: u64 },
}

struct Task {
    coroutine: Option<Coroutine<(), Pause, ()>>,
    core: usize,
    waker: Waker,
    parks: u64,
    parked: bool,
    notified: bool,
}

#[derive(Default)]
struct Core {
    /// Empty for a worker's.
    name: String,
    clock: Nanoseconds,
    busy: Nanoseconds,
    /// The first has the core.
    ready: VecDeque<usize>,
}

#[derive(Default)]
struct Machine {
    workers: usize,
    cores: Vec<Core>,
    tasks: Vec<Task>,
    running: usize,
    agenda: BinaryHeap<Reverse<(Nanoseconds, usize, Event)>>,
}

thread_local! {
    static MACHINE: RefCell<Machine> = RefCell::default();
    static ORIGIN: Instant = Instant::now();
    static YIELDER: Cell<*const Yielder<(), Pause>> = const { Cell::new(std::ptr::null()) };
    static CLOCK: Cell<Nanoseconds> = const { Cell::new(0) };
    static ACTIVITY: Cell<&'static str> = const { Cell::new("") };
    static CORE: Cell<usize> = const { Cell::new(0) };
}

/// Runs `main` on a core of its own beside those of the workers, and all tasks to their end.
pub fn run<T: 'static>(workers: usize, main: impl FnOnce() -> T + 'static) -> T {
    let cores = (0..workers).map(|_| Core::default()).collect();
    MACHINE.set(Machine { workers, cores, ..Machine::default() });
    CLOCK.set(0);
    let (sender, receiver) = std::sync::mpsc::channel();
    spawn_on(add_core("main"), move || _ = sender.send(main()));
    let scheduler = wait::install(&Modelled);
    while let Some(mut coroutine) = MACHINE.with_borrow_mut(Machine::next) {
        let outcome = heap::audited(true, || coroutine.resume(()));
        MACHINE.with_borrow_mut(|machine| machine.after(outcome, coroutine));
    }
    observed::observe(None);
    wait::install(scheduler);
    receiver.try_recv().expect("no task waits for ever")
}

/// From now on, accesses take time and move lines.
pub fn begin_observing() {
    observed::observe(Some(observe));
}

/// Names what the running task does from now on.
pub fn set_activity(activity: &'static str) {
    ACTIVITY.set(activity);
}

pub fn core() -> usize {
    CORE.get()
}

/// How long each background task has run.
pub fn background_time() -> Vec<(String, Nanoseconds)> {
    MACHINE.with_borrow(|machine| {
        machine.cores[machine.workers..].iter().map(|it| (it.name.clone(), it.busy)).collect()
    })
}

/// Stands for computing that touches nothing shared.
pub fn work(time: Nanoseconds) {
    CLOCK.set(CLOCK.get() + time);
    let_others_catch_up();
}

pub fn spawn_on(core: usize, body: impl FnOnce() + 'static) {
    let stack = DefaultStack::new(STACK_BYTES).expect("there is address space for a stack");
    let coroutine = Coroutine::with_stack(stack, |yielder, ()| {
        YIELDER.set(yielder);
        body();
    });
    MACHINE.with_borrow_mut(|machine| {
        let task = machine.tasks.len();
        let (coroutine, waker) = (Some(coroutine), Arc::new(Address(task)).into());
        machine.tasks.push(Task {
            coroutine,
            core,
            waker,
            parks: 0,
            parked: true,
            notified: false,
        });
        machine.agenda.push(Reverse((CLOCK.get(), task, Event::Wake)));
    });
}

fn add_core(name: &str) -> usize {
    MACHINE.with_borrow_mut(|machine| {
        machine.cores.push(Core { name: name.to_owned(), ..Core::default() });
        machine.cores.len() - 1
    })
}

impl Machine {
    /// Handles events until one resumes a task.
    fn next(&mut self) -> Option<Coroutine<(), Pause, ()>> {
        loop {
            let Reverse((time, id, event)) = self.agenda.pop()?;
            let task = &mut self.tasks[id];
            let core = &mut self.cores[task.core];
            match event {
                Event::Resume => {
                    (self.running, core.clock) = (id, time);
                    CLOCK.set(time);
                    CORE.set(task.core);
                    wait::set_worker(task.core % self.workers);
                    return task.coroutine.take();
                }
                Event::Timeout { park } if park != task.parks || !task.parked => {}
                Event::Wake if !task.parked => task.notified = true,
                Event::Wake | Event::Timeout { .. } => {
                    task.parked = false;
                    core.ready.push_back(id);
                    if core.ready.len() == 1 {
                        self.agenda.push(Reverse((time.max(core.clock), id, Event::Resume)));
                    }
                }
            }
        }
    }

    fn after(&mut self, outcome: CoroutineResult<Pause, ()>, coroutine: Coroutine<(), Pause, ()>) {
        let (id, now) = (self.running, CLOCK.get());
        let task = &mut self.tasks[id];
        let core = &mut self.cores[task.core];
        core.busy += now - std::mem::replace(&mut core.clock, now);
        task.coroutine = Some(coroutine);
        match outcome {
            CoroutineResult::Yield(Pause::ForOtherCores) => {}
            CoroutineResult::Yield(Pause::Yield) => core.ready.rotate_left(1),
            CoroutineResult::Yield(Pause::Park(_)) if task.notified => task.notified = false,
            CoroutineResult::Yield(Pause::Park(deadline)) => {
                (task.parked, task.parks) = (true, task.parks + 1);
                let timeout = Event::Timeout { park: task.parks };
                self.agenda.extend(deadline.map(|time| Reverse((time.max(now), id, timeout))));
                core.ready.pop_front();
            }
            CoroutineResult::Return(()) => _ = core.ready.pop_front(),
        }
        self.agenda.extend(core.ready.front().map(|&next| Reverse((now, next, Event::Resume))));
    }
}

fn pause(reason: Pause) {
    let (yielder, activity) = (YIELDER.get(), ACTIVITY.take());
    // SAFETY: every task sets the pointer to its own yielder when it starts or resumes, and only
    // tasks come here.
    unsafe { &*yielder }.suspend(reason);
    YIELDER.set(yielder);
    ACTIVITY.set(activity);
}

fn let_others_catch_up() {
    let next = MACHINE.with_borrow(|machine| machine.agenda.peek().map(|event| event.0.0));
    if next.is_some_and(|time| time < CLOCK.get()) {
        pause(Pause::ForOtherCores);
    }
}

fn observe(access: Access, address: usize, code: &'static Location<'static>) {
    let site = caches::Site { code, activity: ACTIVITY.get() };
    if access != Access::Fence && caches::would_transfer(CORE.get(), access, address) {
        let_others_catch_up();
    }
    let done =
        heap::audited(false, || caches::access(CORE.get(), access, address, site, CLOCK.get()));
    CLOCK.set(done + ACCESS);
}

struct Address(usize);

impl Wake for Address {
    fn wake(self: Arc<Self>) {
        MACHINE.with_borrow_mut(|machine| {
            let (core, now) = (machine.tasks[self.0].core, CLOCK.get());
            if core != CORE.get() {
                CLOCK.set(now + if machine.cores[core].ready.is_empty() { BELL } else { LETTER });
            }
            heap::audited(false, || machine.agenda.push(Reverse((now, self.0, Event::Wake))));
        });
        let_others_catch_up();
    }
}

struct Modelled;

impl Scheduler for Modelled {
    fn waker(&self) -> Waker {
        MACHINE.with_borrow(|machine| machine.tasks[machine.running].waker.clone())
    }

    fn park(&self, deadline: Option<Instant>) {
        let origin = ORIGIN.with(|origin| *origin);
        pause(Pause::Park(deadline.map(|deadline| (deadline - origin).as_nanos() as Nanoseconds)));
    }

    fn yield_now(&self) {
        pause(Pause::Yield);
    }

    fn offload(&self, job: &mut (dyn FnMut() + Send)) {
        job();
    }

    fn is_alone(&self) -> bool {
        false
    }

    fn now(&self) -> Instant {
        ORIGIN.with(|origin| *origin + Duration::from_nanos(CLOCK.get()))
    }

    fn spin(&self, turn: u32) {
        work(if turn < 128 { 40 } else { 1_000 });
    }

    fn spawn(&self, name: &str, task: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        spawn_on(add_core(name), task);
        Ok(())
    }
}
