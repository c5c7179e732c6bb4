//! A few transfers at a time, which hides a store's latency and bounds the memory.

use anyhow::Result;
use std::collections::VecDeque;
use std::thread::{Scope, ScopedJoinHandle};

const AT_ONCE: usize = 8;

/// Results come back in the order in which the transfers were started.
pub struct Transfers<'scope, 'env, T> {
    scope: &'scope Scope<'scope, 'env>,
    running: VecDeque<ScopedJoinHandle<'scope, Result<T>>>,
}

impl<'scope, 'env, T: Send + 'scope> Transfers<'scope, 'env, T> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        Self { scope, running: VecDeque::new() }
    }

    /// Gives the result of the oldest transfer, if that had to end first.
    pub fn start(
        &mut self,
        transfer: impl FnOnce() -> Result<T> + Send + 'scope,
    ) -> Option<Result<T>> {
        let oldest = if self.running.len() == AT_ONCE { self.next() } else { None };
        self.running.push_back(self.scope.spawn(transfer));
        oldest
    }
}

impl<T> Iterator for Transfers<'_, '_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let outcome = self.running.pop_front()?.join();
        Some(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}
