use crate::LockMode::{self, AccessExclusive, AccessShare, RowExclusive};
use crate::{LockManager, Locker, Mark, WaitLimits};
use std::sync::Arc;
use std::thread::{JoinHandle, spawn};
use std::time::Duration;
use unlatch_base::{Error, Interrupt, Result};

const LIMITS: WaitLimits =
    WaitLimits { lock_timeout: None, deadlock_timeout: Duration::from_millis(20) };

fn lockers<const N: usize>() -> (Arc<LockManager>, [Locker; N]) {
    let manager = Arc::new(LockManager::default());
    (manager.clone(), std::array::from_fn(|owner| Locker::new(manager.clone(), owner as u32)))
}

/// Returns once the request waits. When it ends, its owner releases everything.
fn queue(
    manager: &LockManager,
    mut locker: Locker,
    table: u64,
    mode: LockMode,
) -> JoinHandle<Result<()>> {
    let waiting = || manager.list().iter().filter(|lock| !lock.granted).count();
    let before = waiting();
    let thread = spawn(move || locker.lock(table, mode, LIMITS, &Interrupt::default()));
    while waiting() == before && !thread.is_finished() {
        std::thread::yield_now();
    }
    thread
}

#[test]
fn conflicts_are_symmetric_and_as_many_as_in_postgresql() {
    let (_, [mut first, mut second]) = lockers();
    let table = LockMode::ALL.map(|held| {
        LockMode::ALL.map(|wanted| {
            assert!(first.try_lock(1, held));
            let conflicts = !second.try_lock(1, wanted);
            first.release_to(Mark::default());
            second.release_to(Mark::default());
            conflicts
        })
    });
    assert!((0..64).all(|cell| table[cell / 8][cell % 8] == table[cell % 8][cell / 8]));
    assert_eq!(table.map(|row| row.iter().filter(|&&it| it).count()), [1, 2, 4, 5, 5, 6, 7, 8]);
}

#[test]
fn any_number_of_weak_locks_stay_local_until_a_strong_locker_comes() {
    let (manager, [mut weak, mut strong]) = lockers();
    assert!((0..500).all(|table| weak.try_lock(table, RowExclusive)));
    let mark = weak.mark();
    assert!((0..1000).all(|table| weak.try_lock(table, RowExclusive)));
    assert_eq!(manager.list().iter().filter(|lock| lock.local).count(), 1000);
    assert!(!strong.try_lock(700, AccessExclusive));
    assert_eq!(manager.list().iter().filter(|lock| lock.local).count(), 999);

    weak.release_to(mark);
    assert!(strong.try_lock(700, AccessExclusive) && !strong.try_lock(499, AccessExclusive));
    assert!(!weak.try_lock(700, RowExclusive));
}

#[test]
fn a_newcomer_queues_behind_a_waiter_but_a_holder_passes_it() {
    let (manager, [mut holder, waiter, mut newcomer]) = lockers();
    assert!(holder.try_lock(1, AccessShare));
    let waiter = queue(&manager, waiter, 1, AccessExclusive);
    assert!(!newcomer.try_lock(1, AccessShare));
    assert!(holder.try_lock(1, RowExclusive));
    drop(holder);
    waiter.join().unwrap().unwrap();
    assert!(manager.list().is_empty());
}

#[test]
fn exactly_one_member_of_a_cycle_fails() {
    let (manager, mut all) = lockers::<3>();
    assert!((0..).zip(&mut all).all(|(table, locker)| locker.try_lock(table, AccessShare)));
    let waits: Vec<_> =
        (1..).zip(all).map(|(next, it)| queue(&manager, it, next % 3, AccessExclusive)).collect();
    let errors: Vec<_> = waits.into_iter().filter_map(|wait| wait.join().unwrap().err()).collect();
    assert!(matches!(&errors[..], [Error::Deadlock(cycle)] if cycle.0.len() == 3));
}

#[test]
fn a_cycle_through_a_queue_is_untangled_and_nobody_fails() {
    let (manager, [mut first, mut second, third]) = lockers();
    assert!(first.try_lock(1, AccessShare) && second.try_lock(2, AccessExclusive));
    let waits = [
        queue(&manager, third, 1, AccessExclusive),
        queue(&manager, second, 1, AccessShare),
        queue(&manager, first, 2, AccessShare),
    ];
    assert!(waits.into_iter().all(|wait| wait.join().unwrap().is_ok()));
}

#[test]
fn a_request_that_times_out_leaves_no_trace() {
    let (manager, [mut holder, mut waiter]) = lockers();
    assert!(holder.try_lock(1, AccessShare));
    let limits = WaitLimits { lock_timeout: Some(Duration::from_millis(1)), ..LIMITS };
    let outcome = waiter.lock(1, AccessExclusive, limits, &Interrupt::default());
    assert!(matches!(outcome, Err(Error::LockTimeout)));
    assert!(waiter.try_lock(1, AccessShare));
    assert!(manager.list().iter().any(|lock| lock.session == 1 && lock.local));
}
