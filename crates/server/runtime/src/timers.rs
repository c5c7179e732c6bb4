//! A worker's deadlines, behind one alarm.
//!
//! Most waits end long before their deadline. The alarm is therefore only ever moved forward in
//! the queue, never taken back, and may go off for nothing.

use crate::poller::Poller;
use std::collections::BTreeSet;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Wake {
        task: usize,
    },
    /// The task's client went away some time ago.
    Hangup {
        task: usize,
    },
    Housekeeping,
}

pub struct Timers {
    poller: &'static Poller,
    pending: BTreeSet<(Instant, Timer)>,
    alarm: Option<Instant>,
}

impl Timers {
    pub fn new(poller: &'static Poller) -> Self {
        Self { poller, pending: BTreeSet::new(), alarm: None }
    }

    pub fn add(&mut self, deadline: Instant, timer: Timer) {
        self.pending.insert((deadline, timer));
        if self.alarm.is_none_or(|alarm| deadline < alarm) {
            self.set_alarm(Some(deadline));
        }
    }

    pub fn cancel(&mut self, deadline: Instant, timer: Timer) {
        self.pending.remove(&(deadline, timer));
    }

    /// After the alarm has gone off: returns the timers that are due, and sets it for the rest.
    pub fn expire(&mut self) -> Vec<Timer> {
        let (now, mut due) = (Instant::now(), Vec::new());
        while self.pending.first().is_some_and(|&(deadline, _)| deadline <= now) {
            due.extend(self.pending.pop_first().map(|(_, timer)| timer));
        }
        self.set_alarm(self.pending.first().map(|&(deadline, _)| deadline));
        due
    }

    fn set_alarm(&mut self, deadline: Option<Instant>) {
        self.alarm = deadline;
        if let Some(deadline) = deadline {
            self.poller.set_alarm(deadline - Instant::now());
        }
    }
}
