//! Asking a connection, from anywhere, to stop what it does.

use crate::sync::{AtomicU8, Ordering, SpinLock};
use crate::wait::{self, Waker};
use crate::{Error, Result, Sign};
use std::sync::OnceLock;
use std::time::Instant;

/// Why a connection is asked to stop. A later reason outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Ends the statement.
    Cancel = 1,
    /// Ends the connection.
    Terminate = 2,
}

/// Its connection writes the sign, so it has a cache line to itself (R1).
#[derive(Default)]
#[repr(align(64))]
pub struct Interrupt {
    pub sign: Sign,
    reason: AtomicU8,
    sleeper: SpinLock<Option<Waker>>,
    on_terminate: OnceLock<Waker>,
}

impl Interrupt {
    pub fn raise(&self, reason: Reason) {
        self.reason.fetch_max(reason as u8, Ordering::SeqCst);
        let sleeper = self.sleeper.lock().take();
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
        if reason == Reason::Terminate
            && let Some(waker) = self.on_terminate.get()
        {
            waker.wake_by_ref();
        }
    }

    /// Says how termination reaches the connection while it is idle, and so not parked here.
    pub fn on_terminate(&self, waker: Waker) {
        self.on_terminate.get_or_init(|| waker);
    }

    /// Fails while an interrupt is pending. Costs one load.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.reason.load(Ordering::SeqCst) {
            0 => Ok(()),
            1 => Err(Error::Interrupted(Reason::Cancel)),
            _ => Err(Error::Interrupted(Reason::Terminate)),
        }
    }

    /// Forgets a cancel, once it is reported or came between statements. Termination stays.
    #[inline]
    pub fn clear_cancel(&self) {
        let cancel = Reason::Cancel as u8;
        if self.reason.load(Ordering::SeqCst) == cancel {
            let _ = self.reason.compare_exchange(cancel, 0, Ordering::SeqCst, Ordering::SeqCst);
        }
    }

    /// Like [`wait::park`], but an interrupt ends the wait with its error.
    pub fn park(&self, deadline: Option<Instant>) -> Result<()> {
        let waker = wait::waker();
        *self.sleeper.lock() = Some(waker);
        if self.check().is_ok() {
            wait::park(deadline);
        }
        self.sleeper.lock().take();
        self.check()
    }
}
