//! A fair lock that background tasks may hold while they wait for the disk.

use super::{AtomicU64, Ordering::SeqCst, Progress, SpinLock};
use std::ops::{Deref, DerefMut};

pub struct TaskLock<T> {
    next_ticket: AtomicU64,
    serving: Progress,
    value: SpinLock<Option<Box<T>>>,
}

pub struct TaskGuard<'a, T> {
    lock: &'a TaskLock<T>,
    ticket: u64,
    value: Option<Box<T>>,
}

impl<T> TaskLock<T> {
    pub fn new(value: T) -> Self {
        Self {
            next_ticket: AtomicU64::new(0),
            serving: Progress::default(),
            value: SpinLock::new(Some(Box::new(value))),
        }
    }

    pub fn lock(&self) -> TaskGuard<'_, T> {
        let ticket = self.next_ticket.fetch_add(1, SeqCst);
        self.serving.wait_for(ticket);
        self.enter(ticket)
    }

    pub fn try_lock(&self) -> Option<TaskGuard<'_, T>> {
        let ticket = self.serving.get();
        self.next_ticket.compare_exchange(ticket, ticket + 1, SeqCst, SeqCst).ok()?;
        Some(self.enter(ticket))
    }

    fn enter(&self, ticket: u64) -> TaskGuard<'_, T> {
        TaskGuard { lock: self, ticket, value: self.value.lock().take() }
    }
}

impl<T> Deref for TaskGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("the ticket being served has the value")
    }
}

impl<T> DerefMut for TaskGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("the ticket being served has the value")
    }
}

impl<T> Drop for TaskGuard<'_, T> {
    fn drop(&mut self) {
        *self.lock.value.lock() = self.value.take();
        self.lock.serving.advance(self.ticket + 1);
    }
}
