//! How other threads reach a worker.
//!
//! A sender stores `has_mail`, then loads `is_asleep`. A worker that is about to sleep stores
//! `is_asleep`, then loads `has_mail`. All four are `SeqCst`, so one sees the other, and a worker
//! that is awake is never rung for. A worker with no parked task expects no wake, and skips its
//! half; other letters therefore always ring.

use crate::task::{Client, Errand};
use unlatch_base::sync::{AtomicBool, Ordering, SpinLock};

pub enum Letter {
    Wake {
        task: usize,
    },
    /// An idle connection from a busier worker.
    Adopt(Client),
    /// Work that a task elsewhere would like help with.
    Run(Errand),
    Stop,
}

#[derive(Default)]
pub struct Mailbox {
    letters: SpinLock<Vec<Letter>>,
    has_mail: AtomicBool,
    is_asleep: AtomicBool,
}

impl Mailbox {
    /// Returns true if the sender must ring the worker's bell.
    #[must_use]
    pub fn post(&self, letter: Letter) -> bool {
        let always_rings = !matches!(letter, Letter::Wake { .. });
        let mut letters = self.letters.lock();
        letters.push(letter);
        if letters.len() > 1 {
            // The first letter's sender sees to it that the worker comes.
            return always_rings;
        }
        self.has_mail.store(true, Ordering::SeqCst);
        always_rings || self.is_asleep.load(Ordering::SeqCst)
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::SeqCst)
    }

    /// Exchanges the letters for an empty list.
    pub fn collect(&self, empty: &mut Vec<Letter>) {
        let mut letters = self.letters.lock();
        std::mem::swap(&mut *letters, empty);
        // The lock orders this store among the senders'.
        self.has_mail.store(false, Ordering::Relaxed);
    }

    /// Asks senders to ring from now on. Returns false if there is mail already.
    pub fn fall_asleep(&self) -> bool {
        self.is_asleep.store(true, Ordering::SeqCst);
        !self.has_mail()
    }

    #[inline]
    pub fn wake_up(&self) {
        // Pairs with nothing: a sender that misses it only rings in vain.
        self.is_asleep.store(false, Ordering::Relaxed);
    }
}
