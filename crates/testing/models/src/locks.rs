//! Weak against strong table locks.

use crate::tasks::{Bounds, explore, race, spawn};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::Interrupt;
use unlatch_base::sync::{AtomicU32, Ordering::Relaxed};
use unlatch_locks::LockMode::{AccessExclusive, RowExclusive};
use unlatch_locks::{LockManager, Locker, Mark, WaitLimits};

const LIMITS: WaitLimits =
    WaitLimits { lock_timeout: None, deadlock_timeout: Duration::from_secs(1) };

#[test]
fn weak_and_strong_holders_take_turns_and_see_what_the_other_did() {
    for modes in [[RowExclusive, AccessExclusive], [AccessExclusive, RowExclusive]] {
        explore(Bounds { preemptions: 3, stale_loads: 2 }, move || {
            let (manager, turns) = (Arc::<LockManager>::default(), Arc::new(AtomicU32::new(1)));
            let take_turn = |owner: usize| {
                let mut locker = Locker::new(Arc::clone(&manager), owner as u32);
                let (turns, interrupt) = (Arc::clone(&turns), Interrupt::default());
                move || {
                    locker.lock(1, modes[owner], LIMITS, &interrupt).unwrap();
                    turns.store(turns.load(Relaxed) + 1, Relaxed);
                    locker.release_to(Mark::default());
                    locker
                }
            };
            let (first, second) = (take_turn(0), take_turn(1));
            race(16, || {
                let second = spawn(1, second);
                (first(), second.join())
            });
            assert_eq!((turns.load(Relaxed), manager.list()), (3, Vec::new()));
        });
    }
}
