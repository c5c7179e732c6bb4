//! A number that only grows, and the tasks that wait for it to.

use super::{AtomicBool, AtomicU64, CachePadded, Ordering::SeqCst, PerWorker, SpinLock, fence};
use crate::wait::{self, Waker};

pub struct Progress {
    value: CachePadded<AtomicU64>,
    waiters: PerWorker<Waiters>,
}

#[derive(Default)]
struct Waiters {
    any: AtomicBool,
    list: SpinLock<Vec<(u64, Waker)>>,
}

impl Progress {
    pub fn new(value: u64, workers: usize) -> Self {
        Self {
            value: CachePadded::new(AtomicU64::new(value)),
            waiters: PerWorker::new(workers, |_| Waiters::default()),
        }
    }

    #[inline]
    #[track_caller]
    pub fn get(&self) -> u64 {
        self.value.load(SeqCst)
    }

    /// Raises the number to `value`, unless it is there already.
    pub fn advance(&self, value: u64) {
        if self.get() >= value || self.value.fetch_max(value, SeqCst) >= value {
            return;
        }
        fence(SeqCst);
        for waiters in self.waiters.iter().filter(|waiters| waiters.any.load(SeqCst)) {
            let mut list = waiters.list.lock();
            let due: Vec<_> = list.extract_if(.., |(awaited, _)| *awaited <= value).collect();
            // Release is enough: a waiter that raises the flag again takes the lock first.
            waiters.any.store(!list.is_empty(), super::Ordering::Release);
            drop(list);
            due.into_iter().for_each(|(_, waker)| waker.wake());
        }
    }

    pub fn wait_for(&self, value: u64) {
        if self.get() >= value {
            return;
        }
        self.enlist(value, wait::waker());
        while self.get() < value {
            wait::park(None);
        }
    }

    /// Like [`wait_for`](Self::wait_for), but it parks with `park`, and gives up once that is false.
    pub fn wait_with(&self, value: u64, mut park: impl FnMut() -> bool) {
        if self.get() >= value {
            return;
        }
        let waker = wait::waker();
        self.enlist(value, waker.clone());
        while self.get() < value {
            if !park() {
                let is_own =
                    |(awaited, it): &(u64, Waker)| *awaited == value && it.will_wake(&waker);
                return self.waiters.own().list.lock().retain(|waiter| !is_own(waiter));
            }
        }
    }

    #[inline]
    fn enlist(&self, value: u64, waker: Waker) {
        let waiters = self.waiters.own();
        let mut list = waiters.list.lock();
        list.push((value, waker));
        // Ordered by the fence, which pairs with the one in `advance`.
        waiters.any.store(true, super::Ordering::Relaxed);
        drop(list);
        fence(SeqCst);
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(0, 1)
    }
}
