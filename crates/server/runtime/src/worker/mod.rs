//! One thread's event loop.
//!
//! A turn polls once, queues every task that has an event, and runs the queue. Tasks that become
//! ready meanwhile run in the same turn, up to a limit, so waking them costs no system call.
//!
//! Invariants:
//! 1. A task is queued exactly when it is `Ready` and not running.
//! 2. No cell of the worker is borrowed while a fiber runs.
//! 3. A poll's events are all handled before any task runs, so none meets a reused task.

mod clients;
mod scheduler;

use crate::balance::{Activity, Load};
use crate::fiber::{self, Pause};
use crate::mailbox::{Letter, Mailbox};
use crate::poller::{Poller, Source};
use crate::socket::ENDED;
use crate::task::{State, Task};
use crate::timers::{Timer, Timers};
use crate::{Listener, Shared, Socket, cores};
use rustix::event::epoll::Event;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};
use unlatch_base::wait;

const EVENTS_PER_TURN: usize = 1024;
/// Bounds how long tasks that wake each other can keep sockets and timers waiting.
const ROUNDS_PER_TURN: usize = 4;
const HOUSEKEEPING_PERIOD: Duration = Duration::from_millis(100);

thread_local!(static CURRENT: Cell<Option<&'static Worker>> = const { Cell::new(None) });

/// The side of a worker that other threads use.
pub struct Peer {
    pub poller: Poller,
    pub core: Option<usize>,
    mailbox: Mailbox,
    load: Load,
}

impl Peer {
    pub fn new(listeners: &[Listener], core: Option<usize>) -> io::Result<Self> {
        let poller = Poller::new(listeners)?;
        Ok(Self { poller, core, mailbox: Mailbox::default(), load: Load::default() })
    }

    pub fn post(&self, letter: Letter) {
        if self.mailbox.post(letter) {
            self.poller.ring();
        }
    }
}

pub struct Worker {
    pub peer: &'static Peer,
    pub is_stopping: Cell<bool>,
    shared: &'static Shared,
    tasks: RefCell<Vec<&'static Task>>,
    vacant: RefCell<Vec<&'static Task>>,
    ready: RefCell<VecDeque<&'static Task>>,
    /// Tasks that keep yielding. They go on after the next poll, behind what it finds.
    deferred: RefCell<Vec<&'static Task>>,
    running: Cell<Option<&'static Task>>,
    parked: Cell<usize>,
    fibers: RefCell<fiber::Pool>,
    timers: RefCell<Timers>,
    letters: Cell<Vec<Letter>>,
    activity: Activity,
    /// Listeners that failed, perhaps for lack of descriptors, and rest until housekeeping.
    resting_listeners: RefCell<Vec<usize>>,
    is_housekeeping_due: Cell<bool>,
    is_pinned: Cell<bool>,
    /// Sixteen times the events of a recent poll, as a moving average.
    recent_events: Cell<usize>,
}

impl Worker {
    /// Makes the calling thread a worker, for the rest of its life.
    pub fn install(shared: &'static Shared, index: usize) -> &'static Self {
        let peer = &*shared.workers[index];
        let worker: &'static Self = Box::leak(Box::new(Self {
            peer,
            shared,
            tasks: RefCell::default(),
            vacant: RefCell::default(),
            ready: RefCell::default(),
            deferred: RefCell::default(),
            running: Cell::default(),
            parked: Cell::default(),
            fibers: RefCell::default(),
            timers: RefCell::new(Timers::new(&peer.poller)),
            letters: Cell::default(),
            activity: Activity::default(),
            resting_listeners: RefCell::default(),
            is_housekeeping_due: Cell::default(),
            is_pinned: Cell::default(),
            recent_events: Cell::default(),
            is_stopping: Cell::default(),
        }));
        CURRENT.set(Some(worker));
        wait::install(worker);
        wait::set_worker(index);
        worker
    }

    #[inline]
    pub fn current() -> Option<&'static Self> {
        CURRENT.get()
    }

    pub fn run(&self) -> io::Result<()> {
        let mut events = Vec::with_capacity(EVENTS_PER_TURN);
        while !(self.is_stopping.get() && self.connections() == 0) {
            let may_sleep = !self.has_ready_tasks()
                && (self.parked.get() == 0 || self.peer.mailbox.fall_asleep());
            self.peer.load.set_idle(may_sleep);
            self.peer.poller.poll(&mut events, may_sleep)?;
            self.peer.load.set_idle(false);
            self.peer.mailbox.wake_up();
            self.recent_events.update(|recent| recent - recent / 16 + events.len());
            for event in &events {
                self.handle(event)?;
            }
            if !self.deferred.borrow().is_empty() {
                self.ready.borrow_mut().extend(self.deferred.borrow_mut().drain(..));
            }
            self.run_ready_tasks();
        }
        Ok(())
    }

    fn has_ready_tasks(&self) -> bool {
        !(self.ready.borrow().is_empty() && self.deferred.borrow().is_empty())
    }

    fn task(&self, index: usize) -> &'static Task {
        self.tasks.borrow()[index]
    }

    #[inline]
    fn handle(&self, event: &Event) -> io::Result<()> {
        match Source::of(event) {
            Source::Socket { task } => {
                let task = self.task(task);
                if task.socket.borrow().as_ref().is_some_and(|socket| socket.notice(event.flags)) {
                    self.rouse(task);
                }
                if { event.flags }.intersects(ENDED) {
                    self.note_hangup(task);
                }
            }
            Source::Listener(index) => self.accept(index)?,
            Source::Alarm => self.expire_timers()?,
            // Mail is looked for in every round.
            Source::Bell => {}
        }
        Ok(())
    }

    /// Ends a task's current or next park.
    pub fn wake(&self, index: usize) {
        let task = self.task(index);
        if task.state.get() != State::Idle {
            self.rouse(task);
        }
    }

    /// Like [`wake`](Self::wake), but also starts an idle task.
    #[inline]
    fn rouse(&self, task: &'static Task) {
        match task.state.get() {
            State::Vacant => return,
            State::Ready => return task.is_notified.set(true),
            State::Parked => self.parked.update(|parked| parked - 1),
            State::Idle => {}
        }
        task.state.set(State::Ready);
        self.ready.borrow_mut().push_back(task);
    }

    fn run_ready_tasks(&self) {
        for _ in 0..ROUNDS_PER_TURN {
            if self.peer.mailbox.has_mail() {
                self.read_mail();
            }
            let count = self.ready.borrow().len();
            if count == 0 {
                break;
            }
            let next = || self.ready.borrow_mut().pop_front();
            std::iter::from_fn(next).take(count).for_each(|task| self.run_task(task));
        }
    }

    #[inline]
    fn run_task(&self, task: &'static Task) {
        let fiber = task.fiber.take().map_or_else(|| self.fibers.borrow_mut().take(), Ok);
        let mut fiber = match fiber {
            Ok(fiber) => fiber,
            Err(error) => return self.postpone(task, &error),
        };
        if self.activity.note(task) {
            self.schedule_housekeeping();
            self.find_home(task);
        }
        self.running.set(Some(task));
        let pause = fiber.resume(task);
        self.running.set(None);
        match pause {
            Pause::Done(next) => {
                self.fibers.borrow_mut().put(fiber);
                return self.finish(task, next);
            }
            Pause::Park => self.mark_parked(task),
            Pause::Yield if task.has_yielded.replace(true) => self.deferred.borrow_mut().push(task),
            Pause::Yield => self.ready.borrow_mut().push_back(task),
        }
        task.fiber.set(Some(fiber));
    }

    fn mark_parked(&self, task: &Task) {
        task.state.set(State::Parked);
        self.parked.update(|parked| parked + 1);
    }

    /// Tries again later to start a task for which there is no stack.
    #[cold]
    fn postpone(&self, task: &Task, error: &io::Error) {
        tracing::warn!("could not allocate a stack: {error}");
        self.mark_parked(task);
        let retry = Instant::now() + Duration::from_secs(1);
        self.timers.borrow_mut().add(retry, Timer::Wake { task: task.index() });
    }

    #[inline(never)]
    fn read_mail(&self) {
        let mut letters = self.letters.take();
        self.peer.mailbox.collect(&mut letters);
        for letter in letters.drain(..) {
            match letter {
                Letter::Wake { task } => self.wake(task),
                Letter::Adopt(client) => self.admit(client),
                Letter::Run(errand) => self.start_errand(errand),
                Letter::Stop => {
                    self.is_stopping.set(true);
                    self.tasks.borrow().iter().for_each(|task| self.rouse(task));
                }
            }
        }
        self.letters.set(letters);
    }

    #[cold]
    fn expire_timers(&self) -> io::Result<()> {
        let due = self.timers.borrow_mut().expire();
        for timer in due {
            match timer {
                Timer::Wake { task } => self.wake(task),
                Timer::Hangup { task } => {
                    self.task(task).socket.borrow().iter().for_each(Socket::report_hangup)
                }
                Timer::Housekeeping => self.keep_house()?,
            }
        }
        Ok(())
    }

    #[cold]
    fn schedule_housekeeping(&self) {
        if !self.is_housekeeping_due.replace(true) {
            self.timers.borrow_mut().add(Instant::now() + HOUSEKEEPING_PERIOD, Timer::Housekeeping);
        }
    }

    /// Repeats only while there is something to do, so that an idle server sleeps.
    fn keep_house(&self) -> io::Result<()> {
        self.is_housekeeping_due.set(false);
        let core = self.peer.core.filter(|_| self.activity.is_busy());
        if self.is_pinned.replace(core.is_some()) != core.is_some() {
            core.map_or_else(|| self.shared.cores.roam(), cores::pin_to);
        }
        let loads = self.shared.workers.iter().map(|peer| &peer.load);
        let was_active = self.activity.end_period(&self.peer.load, loads);
        let has_spare_fibers = self.fibers.borrow_mut().trim();
        if was_active || has_spare_fibers {
            self.schedule_housekeeping();
        }
        self.resting_listeners.take().into_iter().try_for_each(|index| self.pass_listener(index))
    }
}
