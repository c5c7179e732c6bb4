//! A background task that sleeps between rounds of work.

use super::{AtomicBool, CachePadded, Ordering::SeqCst, Progress, SpinLock, fence};
use crate::wait::{self, Waker};
use crate::{Error, Result};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct Daemon(Arc<State>);

#[derive(Default)]
struct State {
    /// A round is due, and has not begun.
    wanted: CachePadded<AtomicBool>,
    started: AtomicBool,
    stopping: AtomicBool,
    waker: SpinLock<Option<Waker>>,
    ended: Progress,
    is_urgent: bool,
}

impl Daemon {
    /// One that clients wait for, and that therefore takes a busy core when it is woken. Any other
    /// waits its turn, which makes for larger batches.
    pub fn urgent() -> Self {
        Self(Arc::new(State { is_urgent: true, ..State::default() }))
    }

    /// Runs `round` until [`stop`](Self::stop). Each round says how long to sleep after it.
    pub fn start(
        &self,
        name: &str,
        mut round: impl FnMut() -> Duration + Send + 'static,
    ) -> Result<()> {
        let state = Arc::clone(&self.0);
        let task = move || {
            if !state.is_urgent {
                wait::stop_preempting();
            }
            *state.waker.lock() = Some(wait::waker());
            while !state.stopping.load(SeqCst) {
                state.wanted.store(false, SeqCst);
                // Pairs with `wake`: this round sees what was done before a call that found the
                // flag up.
                fence(SeqCst);
                let pause = wait::halt_on_panic(&mut round);
                let deadline = wait::now() + pause;
                while !state.wanted.load(SeqCst)
                    && !state.stopping.load(SeqCst)
                    && wait::now() < deadline
                {
                    wait::park(Some(deadline));
                }
            }
            drop(round);
            state.ended.advance(1);
        };
        wait::spawn(name, task).map_err(|error| Error::io(name, error))?;
        self.0.started.store(true, SeqCst);
        Ok(())
    }

    /// Makes sure that a round begins after this call.
    pub fn wake(&self) {
        fence(SeqCst);
        if !self.0.wanted.load(SeqCst) && !self.0.wanted.swap(true, SeqCst) {
            self.unpark();
        }
    }

    /// Returns once the current round is over. No other follows.
    pub fn stop(&self) {
        self.0.stopping.store(true, SeqCst);
        self.unpark();
        if self.0.started.load(SeqCst) {
            self.0.ended.wait_for(1);
        }
    }

    fn unpark(&self) {
        let waker = self.0.waker.lock().clone();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
