//! Running one task's work on other workers too, with what that task borrows.
//!
//! A recruit that starts after the task has stopped recruiting finds no work, so the task waits
//! only for those that are running.

#![allow(unsafe_code)]

use crate::memory;
use crate::sync::SpinLock;
use crate::wait::{self, Waker};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

type Work<'w> = &'w (dyn Fn() + Sync + 'w);

struct Roster {
    work: Option<Work<'static>>,
    /// Those that have been called and have not ended.
    called: usize,
    running: usize,
    leader: Waker,
}

pub struct Recruiter(Arc<SpinLock<Roster>>);

/// Runs `lead`, which may have other workers run `work`, and waits for those that have begun to.
pub fn with_recruits<T>(work: Work<'_>, lead: impl FnOnce(&Recruiter) -> T) -> T {
    // SAFETY: a recruit uses it only while it is counted as running. This function takes it out of
    // the roster, and neither returns nor unwinds until none is: a parked fiber is never dropped.
    let work = Some(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
    let roster = Roster { work, called: 0, running: 0, leader: wait::waker() };
    let recruiter = Recruiter(Arc::new(SpinLock::new(roster)));
    let outcome = catch_unwind(AssertUnwindSafe(|| lead(&recruiter)));
    recruiter.0.lock().work = None;
    while recruiter.0.lock().running > 0 {
        wait::park(None);
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

impl Recruiter {
    /// How many are running, or on their way.
    pub fn recruits(&self) -> usize {
        self.0.lock().called
    }

    /// Has an idle worker run the work once, if there is one. If it `insists`, any will do. What it
    /// allocates counts as this task's.
    pub fn recruit(&self, insists: bool) {
        self.0.lock().called += 1;
        let mut recruit = Recruit { roster: self.0.clone(), is_running: false };
        let account = memory::current();
        wait::lend_worker(move || memory::charge(&account, || recruit.run()), insists);
    }
}

/// Leaves the roster when dropped, whether it ran, panicked or never started.
struct Recruit {
    roster: Arc<SpinLock<Roster>>,
    is_running: bool,
}

impl Recruit {
    fn run(&mut self) {
        let mut roster = self.roster.lock();
        let Some(work) = roster.work else { return };
        (roster.running, self.is_running) = (roster.running + 1, true);
        drop(roster);
        work();
    }
}

impl Drop for Recruit {
    fn drop(&mut self) {
        let mut roster = self.roster.lock();
        roster.called -= 1;
        roster.running -= usize::from(self.is_running);
        let leader = self.is_running.then(|| roster.leader.clone());
        drop(roster);
        leader.into_iter().for_each(Waker::wake);
    }
}
