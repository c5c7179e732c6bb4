//! Threads for work that blocks: disk reads, syncs, password hashing.
//!
//! They start when they are first needed, and end after a while without work.

#![allow(unsafe_code)]

use crate::cores::Cores;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use unlatch_base::memory::{self, Account};
use unlatch_base::sync::SpinLock;
use unlatch_base::wait::{self, Waker};

/// Enough to keep a fast disk's queue full.
const MAX_THREADS: usize = 64;
const IDLE_LIFETIME: Duration = Duration::from_secs(10);

type Work<'a> = &'a mut (dyn FnMut() + Send + 'a);

struct Job {
    work: Work<'static>,
    worker: usize,
    outcome: Arc<SpinLock<Option<std::thread::Result<()>>>>,
    owner: Waker,
    account: Arc<Account>,
}

/// The queue is bounded by the number of tasks, since each waits for its job.
#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    idle_threads: usize,
}

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    has_jobs: Condvar,
    cores: Cores,
}

impl Pool {
    /// Parks the calling task until `work` has run. Its panic becomes the caller's.
    pub fn run(&'static self, work: Work<'_>) {
        if !self.provide_thread() {
            return work();
        }
        // SAFETY: the borrow ends before `outcome` is set, and this function neither returns nor
        // unwinds until then: a parked fiber is never dropped.
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let outcome = Arc::new(SpinLock::new(None));
        let (worker, owner, account) = (wait::worker(), wait::waker(), memory::current());
        self.lock().jobs.push_back(Job { work, worker, outcome: outcome.clone(), owner, account });
        self.has_jobs.notify_one();
        loop {
            wait::park(None);
            let finished = outcome.lock().take();
            if let Some(finished) = finished {
                return finished.unwrap_or_else(|panic| resume_unwind(panic));
            }
        }
    }

    /// Starts a thread if all are busy. Returns false if there is none, and none can be had.
    fn provide_thread(&'static self) -> bool {
        let mut state = self.lock();
        if state.jobs.len() >= state.idle_threads && state.threads < MAX_THREADS {
            let thread = std::thread::Builder::new().name("offload".to_owned());
            state.threads += usize::from(thread.spawn(|| self.work()).is_ok());
        }
        state.threads > 0
    }

    fn work(&self) {
        self.cores.roam();
        while let Some(Job { work, worker, outcome, owner, account }) = self.next_job() {
            wait::set_worker(worker);
            let finished = catch_unwind(AssertUnwindSafe(|| memory::charge(&account, work)));
            *outcome.lock() = Some(finished);
            owner.wake();
        }
        memory::publish();
    }

    fn next_job(&self) -> Option<Job> {
        let mut state = self.lock();
        state.idle_threads += 1;
        // The last thread stays, for a job that is about to be queued.
        while state.jobs.is_empty() {
            let waited = self.has_jobs.wait_timeout(state, IDLE_LIFETIME);
            let (guard, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            state = guard;
            if wait.timed_out() && state.threads > 1 {
                break;
            }
        }
        state.idle_threads -= 1;
        let job = state.jobs.pop_front();
        state.threads -= usize::from(job.is_none());
        job
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
