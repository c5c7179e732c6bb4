//! The shared lock table, and the waits in it.

use crate::locker::LocalList;
use crate::queue::{Granted, Queue, Waiter};
use crate::{LockMode, Owner, Resource, WaitLimits, deadlock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use unlatch_base::sync::{AtomicU32, CachePadded, Registry, SpinLock};
use unlatch_base::wait::{self, Waker};
use unlatch_base::{Cycle, Error, Event, Interrupt, Result};

const SHARDS: usize = 256;
/// A shard that has held more gives their room back once it is nearly empty.
const KEPT_QUEUES: usize = 64;
const STRONG_COUNTS: usize = 1024;

pub(crate) type Shard = FxHashMap<Resource, Queue>;

pub struct LockManager {
    shards: Box<[CachePadded<SpinLock<Shard>>]>,
    /// Strong locks held or wanted, by a hash of the table.
    strong_counts: Box<[CachePadded<AtomicU32>]>,
    pub(crate) local_lists: Registry<LocalList>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LockInfo {
    pub resource: Resource,
    pub mode: LockMode,
    pub session: Owner,
    pub granted: bool,
    /// Known only to its holder's own list.
    pub local: bool,
}

impl Default for LockManager {
    fn default() -> Self {
        Self {
            shards: (0..SHARDS).map(|_| CachePadded::default()).collect(),
            strong_counts: (0..STRONG_COUNTS).map(|_| CachePadded::default()).collect(),
            local_lists: Registry::default(),
        }
    }
}

pub(crate) fn shard_of(resource: Resource) -> usize {
    (FxBuildHasher.hash_one(resource) >> 32) as usize % SHARDS
}

fn event_of(resource: Resource) -> Event {
    match resource {
        Resource::Table(_) => Event::TableLock,
        Resource::Row(..) => Event::RowQueue,
        Resource::Transaction(_) => Event::TransactionLock,
        Resource::Serializable(_) => Event::SafeSnapshot,
        Resource::Advisory { .. } => Event::AdvisoryLock,
    }
}

fn wake(granted: Granted) {
    granted.into_iter().for_each(Waker::wake);
}

impl LockManager {
    #[inline]
    pub(crate) fn strong_count(&self, table: u64) -> &AtomicU32 {
        &self.strong_counts[(table ^ table >> 32) as usize % STRONG_COUNTS]
    }

    fn with_queue<T>(&self, resource: Resource, action: impl FnOnce(&mut Queue) -> T) -> T {
        let mut shard = self.shards[shard_of(resource)].lock();
        let queue = shard.entry(resource).or_default();
        let result = action(queue);
        if queue.is_unused() {
            shard.remove(&resource);
            if shard.capacity() > KEPT_QUEUES.max(8 * shard.len()) {
                shard.shrink_to_fit();
            }
        }
        result
    }

    /// Records a lock that `owner` has held, unrecorded, all along.
    pub fn record(&self, resource: Resource, owner: Owner, mode: LockMode) {
        self.with_queue(resource, |queue| queue.grant(owner, mode));
    }

    pub fn release(&self, resource: Resource, owner: Owner, mode: LockMode) {
        wake(self.with_queue(resource, |queue| queue.release(owner, mode)));
    }

    /// Those who wait go on waiting.
    pub fn hand_over(&self, resource: Resource, from: Owner, to: Owner, mode: LockMode) {
        self.record(resource, to, mode);
        self.release(resource, from, mode);
    }

    pub fn try_acquire(&self, resource: Resource, owner: Owner, mode: LockMode) -> bool {
        self.with_queue(resource, |queue| queue.request(owner, mode).is_ok())
    }

    pub fn acquire(
        &self,
        resource: Resource,
        owner: Owner,
        mode: LockMode,
        limits: WaitLimits,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let enqueue = |queue: &mut Queue| {
            let Err(place) = queue.request(owner, mode) else { return Ok(false) };
            if let Some(rival) = queue.rival(place, mode) {
                return Err(Error::Deadlock(Box::new(Cycle(vec![owner, rival]))));
            }
            queue.waiters.insert(place, Waiter { owner, mode, waker: wait::waker() });
            Ok(true)
        };
        if !self.with_queue(resource, enqueue)? {
            return Ok(());
        }
        self.wait_in_queue(resource, owner, mode, limits, interrupt).inspect_err(|_| {
            wake(self.with_queue(resource, |queue| {
                queue.waiters.retain(|waiter| waiter.owner != owner);
                // It may have been granted at the last moment.
                queue.release(owner, mode)
            }));
        })
    }

    fn wait_in_queue(
        &self,
        resource: Resource,
        owner: Owner,
        mode: LockMode,
        limits: WaitLimits,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let (start, _shown) = (wait::now(), wait::show(event_of(resource)));
        let give_up = limits.lock_timeout.map(|timeout| start + timeout);
        let (mut next_check, mut first_check) = (start + limits.deadlock_timeout, true);
        loop {
            interrupt.park(Some(give_up.map_or(next_check, |at| at.min(next_check))))?;
            if self.with_queue(resource, |queue| queue.held_by(owner) & mode.bit() != 0) {
                return Ok(());
            }
            let now = wait::now();
            if give_up.is_some_and(|at| now >= at) {
                return Err(Error::LockTimeout);
            }
            if now >= next_check {
                // The wait that closes a cycle is the one to fail. Later checks only untangle.
                self.check_for_deadlock(owner, std::mem::take(&mut first_check))?;
                next_check = now + limits.deadlock_timeout;
            }
        }
    }

    fn check_for_deadlock(&self, owner: Owner, may_fail: bool) -> Result<()> {
        let mut shards: Vec<_> = self.shards.iter().map(|shard| shard.lock()).collect();
        let (cycle, granted) = deadlock::resolve(&mut shards, owner, may_fail);
        drop(shards);
        wake(granted);
        cycle.map_or(Ok(()), |cycle| Err(Error::Deadlock(Box::new(cycle))))
    }

    /// What `owner` waits for, and who holds that or is ahead in its queue.
    pub fn blockers_of(&self, owner: Owner) -> Option<(Resource, Vec<Owner>)> {
        self.shards.iter().find_map(|shard| {
            shard.lock().iter().find_map(|(&resource, queue)| {
                let place = queue.waiters.iter().position(|waiter| waiter.owner == owner)?;
                Some((resource, deadlock::blockers(queue, place, true).map(|it| it.0).collect()))
            })
        })
    }

    /// Everyone who waits, with what for and the first who is in the way.
    pub fn waits(&self) -> FxHashMap<Owner, (Resource, Option<Owner>)> {
        let mut all = FxHashMap::default();
        for shard in &self.shards {
            for (&resource, queue) in shard.lock().iter() {
                for (place, waiter) in queue.waiters.iter().enumerate() {
                    let blocker = deadlock::blockers(queue, place, true).next();
                    all.insert(waiter.owner, (resource, blocker.map(|it| it.0)));
                }
            }
        }
        all
    }

    /// All locks, though not as of one instant.
    pub fn list(&self) -> Vec<LockInfo> {
        let mut all = Vec::new();
        self.local_lists.for_each(|list| list.describe(&mut all));
        for shard in &self.shards {
            for (&resource, queue) in shard.lock().iter() {
                let info = |session, mode, granted| LockInfo {
                    resource,
                    mode,
                    session,
                    granted,
                    local: false,
                };
                for &(owner, modes) in &queue.holders {
                    let held = LockMode::ALL.into_iter().filter(|mode| modes & mode.bit() != 0);
                    all.extend(held.map(|mode| info(owner, mode, true)));
                }
                all.extend(
                    queue.waiters.iter().map(|waiter| info(waiter.owner, waiter.mode, false)),
                );
            }
        }
        all
    }
}
