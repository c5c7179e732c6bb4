//! One connection's handle on the engine, and the transaction that it is in.

use crate::append::Streak;
use crate::engine::Shared;
use crate::lane::Lane;
use crate::read::Verdicts;
use crate::redo::Redo;
use crate::serializable::Serial;
use crate::snapshot::Announcement;
use crate::undo::Position;
use crate::{Engine, LockMode, SharedSnapshot, Snapshot, TreeId, WaitLimits};
use std::cell::Cell;
use std::sync::Arc;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::{Error, Interrupt, Result};
use unlatch_locks::{Locker, Owner, Resource};
use unlatch_pages::{Attempt, Purpose};
use unlatch_wal::Lsn;

/// A transaction begins with the first call, and ends at [`commit`](Self::commit) or
/// [`rollback`](Self::rollback). Any call may park the task.
pub struct Session {
    pub(crate) engine: Engine,
    pub(crate) id: Owner,
    pub(crate) interrupt: Arc<Interrupt>,
    pub(crate) locker: Locker,
    pub(crate) announcement: Announcement,
    /// The latest commit that this connection has made or depended on (R3).
    pub(crate) floor: Lsn,
    pub(crate) writing: Option<Writing>,
    /// For a delegate: the transaction whose changes it takes for its own.
    pub(crate) reads_for: Option<Position>,
    pub(crate) redo: Redo,
    /// Whether its writes may draw on the disk's reserve (trap 13).
    pub(crate) purpose: Purpose,
    /// Its name in row locks. A transaction that is prepared takes it along.
    pub(crate) row_locker: u64,
    /// While it is serializable.
    pub(crate) serial: Option<Box<Serial>>,
    pub(crate) verdicts: Verdicts,
    /// The row in whose queue it is first.
    pub(crate) awaited_row: Option<Resource>,
    /// Those that it has changed, and in whose queues it stays first.
    pub(crate) kept_rows: Vec<Resource>,
    /// Saves reading a counter that other workers write.
    pub(crate) last_appended: Option<TreeId>,
    pub(crate) streak: Cell<Option<Streak>>,
    /// Only the applier writes on a replica.
    pub(crate) is_applier: bool,
}

/// A transaction that has written.
#[derive(Clone, Copy)]
pub struct Writing {
    pub id: Position,
    pub lane: usize,
    pub seat: usize,
    pub last_undo: Position,
}

impl Engine {
    /// `id` names the connection in locks, and must not be in use.
    pub fn session(&self, id: u32, interrupt: Arc<Interrupt>) -> Session {
        Session {
            engine: self.clone(),
            id,
            interrupt,
            locker: Locker::new(Arc::clone(&self.0.locks), id),
            announcement: self.0.horizon.join(),
            floor: Lsn(0),
            writing: None,
            reads_for: None,
            redo: Redo::default(),
            purpose: Purpose::NewWork,
            row_locker: self.0.row_lockers.fetch_add(1, SeqCst),
            serial: None,
            verdicts: Verdicts::default(),
            awaited_row: None,
            kept_rows: Vec::new(),
            last_appended: None,
            streak: Cell::new(None),
            is_applier: false,
        }
    }
}

impl Session {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> &Shared {
        &self.engine.0
    }

    /// Sees the commits so far, and this transaction's changes so far. It is valid until
    /// [`release_snapshots`](Self::release_snapshots) or the transaction's end.
    #[inline]
    pub fn snapshot(&mut self) -> Snapshot {
        let horizon = self.engine.0.horizon.pin(&mut self.announcement);
        let commits_up_to = self.shared().log.visible().max(self.floor);
        Snapshot { horizon, commits_up_to, own_up_to: self.last_undo() }
    }

    /// The same commits, with this transaction's changes up to now.
    #[inline]
    pub fn renew(&self, snapshot: &Snapshot) -> Snapshot {
        Snapshot { own_up_to: self.last_undo(), ..*snapshot }
    }

    /// `snapshot` is a valid one of this connection.
    pub fn share(&self, snapshot: &Snapshot) -> SharedSnapshot {
        self.engine.0.horizon.share(*snapshot, self.serial.as_ref().map(|serial| serial.id))
    }

    /// The commits that another connection saw. It is valid while `shared` lives.
    pub fn adopt(&mut self, shared: &SharedSnapshot) -> Snapshot {
        self.depend_on(shared.snapshot.commits_up_to);
        self.renew(&shared.snapshot)
    }

    #[inline]
    pub fn release_snapshots(&mut self) {
        self.announcement.withdraw();
    }

    /// Every later change gets a greater position.
    #[inline]
    pub(crate) fn last_undo(&self) -> Position {
        self.streak.set(None);
        self.writing.map_or(Position(0), |writing| writing.last_undo)
    }

    /// Parks until no crash can undo what this connection has done or seen. It must come before
    /// any output to the client (R3).
    #[inline]
    pub fn await_floor(&mut self) {
        self.shared().log.wait_visible(self.floor);
    }

    /// The latest commit that this connection has made or depended on.
    pub fn floor(&self) -> Lsn {
        self.floor
    }

    /// Makes this connection's output wait for another's commit.
    #[inline]
    pub fn depend_on(&mut self, commit: Lsn) {
        self.floor = self.floor.max(commit);
    }

    /// A number that no other transaction has. Taking it counts as a change.
    pub fn transaction_number(&mut self) -> Result<u64> {
        Ok(self.begin_writing()?.id.0)
    }

    /// Whether the open transaction has changed anything.
    #[inline]
    pub fn has_written(&self) -> bool {
        self.writing.is_some()
    }

    #[inline]
    pub fn try_lock_table(&mut self, table: u64, mode: LockMode) -> bool {
        let locked = self.locker.try_lock(table, mode);
        self.catch_up_with_writers(mode);
        locked
    }

    pub fn lock_table(&mut self, table: u64, mode: LockMode, limits: WaitLimits) -> Result<()> {
        self.locker.lock(table, mode, limits, &self.interrupt)?;
        self.catch_up_with_writers(mode);
        Ok(())
    }

    pub fn locked_tables(&self) -> &[(u64, LockMode)] {
        self.locker.held()
    }

    /// Waits for the transactions that hold a table against a strong mode, without keeping others
    /// out. The connection must not hold that mode.
    pub fn await_lockers(&mut self, table: u64, mode: LockMode, limits: WaitLimits) -> Result<()> {
        self.locker.await_holders(table, mode, limits, &self.interrupt)?;
        self.catch_up_with_writers(mode);
        Ok(())
    }

    /// For a lock that the caller keeps track of, and does not hold yet.
    pub fn try_lock_resource(&mut self, resource: Resource, mode: LockMode) -> bool {
        self.shared().locks.try_acquire(resource, self.id, mode)
    }

    pub fn lock_resource(
        &mut self,
        resource: Resource,
        mode: LockMode,
        limits: WaitLimits,
    ) -> Result<()> {
        self.shared().locks.acquire(resource, self.id, mode, limits, &self.interrupt)
    }

    /// Waits until this connection's commits are visible, so that the next holder sees them.
    pub fn unlock_resource(&mut self, resource: Resource, mode: LockMode) {
        self.await_floor();
        self.shared().locks.release(resource, self.id, mode);
    }

    /// Writers let go of weak locks before their commits are visible. Whoever has shut them out
    /// must see those commits (trap 6).
    #[inline]
    fn catch_up_with_writers(&mut self, mode: LockMode) {
        if mode >= LockMode::Share {
            self.floor = self.shared().log.inserted();
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.rollback();
    }
}

impl Shared {
    /// Runs an attempt that changes pages.
    #[inline(always)]
    pub(crate) fn in_lane<T>(
        &self,
        lane: usize,
        purpose: Purpose,
        mut attempt: impl FnMut(&mut Lane) -> Attempt<T>,
    ) -> Result<T> {
        let pool = &self.versions.pool;
        let outcome = pool.retry(|_| {
            let lane = &mut *self.lanes[lane].lock();
            pool.stock(&mut lane.supplies, purpose)?;
            attempt(lane)
        });
        if let Err(Error::DiskFull) = outcome {
            // It frees the slots of superseded pages, and the log that lost followers hold.
            self.checkpoints.note_full_disk();
            self.checkpoints.request();
        }
        outcome
    }
}
