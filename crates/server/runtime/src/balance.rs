//! Which worker serves which connection.
//!
//! A new client goes to the worker with the fewest connections. That says nothing of how busy
//! they are, so each worker also publishes, once a period, how many were active. One that has
//! clearly more than another hands some over as they come to the end of a transaction.
//! Within that balance, a connection moves to the core where its packets arrive.

use crate::task::Task;
use std::cell::Cell;
use unlatch_base::sync::{AtomicBool, AtomicUsize, Ordering};

/// After so many runs in a row, a task is taken for its worker's only active one.
const LONE_STREAK: usize = 16;

/// Among so many active connections, one more or less makes little difference.
const MANY_ACTIVE: usize = 4;

/// So many runs in a period make a worker busy.
const MANY_RUNS: usize = 500;

/// What a worker tells the others. These are hints that order no other memory, hence `Relaxed`.
#[derive(Default)]
pub struct Load {
    connections: AtomicUsize,
    active: AtomicUsize,
    is_idle: AtomicBool,
}

impl Load {
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    pub fn set_connections(&self, count: usize) {
        self.connections.store(count, Ordering::Relaxed);
    }

    #[inline]
    pub fn set_idle(&self, is_idle: bool) {
        self.is_idle.store(is_idle, Ordering::Relaxed);
    }

    /// A worker with many active connections is only between two of their requests.
    pub fn is_idle(&self) -> bool {
        self.is_idle.load(Ordering::Relaxed) && self.active() < MANY_ACTIVE
    }

    /// True for just one of those who find it idle.
    pub fn claim_idleness(&self) -> bool {
        self.is_idle() && self.is_idle.swap(false, Ordering::Relaxed)
    }

    /// Whether one connection can move without upsetting the balance. That matters more than a
    /// warm cache, and all packets may arrive on one core.
    pub fn can_spare_for(&self, other: &Self) -> bool {
        self.active() >= MANY_ACTIVE
            && other.active() <= self.active() + self.active() / 4
            && self.connections() >= other.connections()
    }

    fn active(&self) -> usize {
        self.active.load(Ordering::Relaxed)
    }
}

/// One worker's private view of its activity.
#[derive(Default)]
pub struct Activity {
    period: Cell<u64>,
    active: Cell<usize>,
    runs: Cell<usize>,
    last_task: Cell<usize>,
    streak: Cell<usize>,
    /// What the last period's figures suggested to give away.
    last_excess: Cell<usize>,
    to_give: Cell<usize>,
    recipient: Cell<usize>,
}

impl Activity {
    /// Notes that a task runs. Returns true if it has not run in this period before.
    #[inline]
    pub fn note(&self, task: &Task) -> bool {
        self.runs.update(|runs| runs + 1);
        let is_same = self.last_task.replace(task.index()) == task.index();
        self.streak.set(if is_same { self.streak.get() + 1 } else { 0 });
        if task.active_in.replace(self.stamp()) == self.stamp() {
            return false;
        }
        self.active.update(|active| active + 1);
        true
    }

    /// Takes a task that has just run, and now leaves, out of the count.
    pub fn forget(&self, task: &Task) {
        if task.active_in.take() == self.stamp() {
            self.active.update(|active| active - 1);
        }
    }

    /// Never zero, which marks a task that has not run.
    fn stamp(&self) -> u64 {
        self.period.get() + 1
    }

    /// Whether this period has seen many connections and many requests.
    pub fn is_busy(&self) -> bool {
        self.active.get() >= MANY_ACTIVE && self.runs.get() >= MANY_RUNS
    }

    /// Whether the task that runs now is not the one that ran before.
    pub fn has_switched(&self) -> bool {
        self.streak.get() == 0
    }

    pub fn has_lone_task(&self) -> bool {
        self.streak.get() >= LONE_STREAK
    }

    /// Publishes the period's load, and plans the next one's moves. Returns true if there was any.
    pub fn end_period<'a>(&self, own: &Load, all: impl Iterator<Item = &'a Load>) -> bool {
        let active = self.active.take();
        self.runs.set(0);
        self.period.update(|period| period + 1);
        own.active.store(active, Ordering::Relaxed);
        let (least, recipient) = all.map(Load::active).zip(0..).min().unwrap_or_default();
        let excess = active.saturating_sub(least) / 2;
        // The other's figure may be a period old, so an imbalance must be seen twice.
        let confirmed = excess.min(self.last_excess.get());
        self.last_excess.set(excess - confirmed);
        self.to_give.set(confirmed);
        self.recipient.set(recipient);
        active > 0
    }

    /// The worker to which the next connection that can move should go, if any.
    #[inline]
    pub fn recipient(&self) -> Option<usize> {
        self.to_give.set(self.to_give.get().checked_sub(1)?);
        Some(self.recipient.get())
    }
}
