//! When and how checkpoints are made.

use crate::control::Control;
use crate::engine::Shared;
use crate::traffic::CheckpointCounts;
use std::sync::Arc;
use std::time::{Duration, Instant};
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicBool, AtomicU32, Daemon, SpinLock, TaskLock};
use unlatch_base::{Result, clock, wait};
use unlatch_pages::{Cut, Manifest};
use unlatch_wal::Lsn;

const ROUND: Duration = Duration::from_millis(50);

/// Between batches of pages, unless someone is waiting: commits share the disk.
const PAUSE: Duration = Duration::from_millis(1);

pub struct Checkpoints {
    latest: TaskLock<Latest>,
    /// As it is on disk. Its lock is taken after `latest`'s, and only for as long as it is written.
    control: TaskLock<Control>,
    requested: AtomicBool,
    is_disk_full: AtomicBool,
    /// Whether the required replicas had every commit when the engine was closed.
    pub ends_replicated: AtomicBool,
    waiting: AtomicU32,
    pub task: Daemon,
    pub counts: SpinLock<CheckpointCounts>,
}

struct Latest {
    cut: Lsn,
    at: Instant,
}

impl Checkpoints {
    pub fn new(control: Control) -> Self {
        Self {
            latest: TaskLock::new(Latest { cut: control.cut, at: wait::now() }),
            control: TaskLock::new(control),
            is_disk_full: AtomicBool::new(false),
            requested: AtomicBool::new(false),
            ends_replicated: AtomicBool::new(false),
            waiting: AtomicU32::new(0),
            task: Daemon::default(),
            counts: SpinLock::default(),
        }
    }

    /// Has one made soon.
    pub fn request(&self) {
        self.requested.store(true, SeqCst);
    }

    /// Has the next one give up the log that only followers want.
    pub fn note_full_disk(&self) {
        self.is_disk_full.store(true, SeqCst);
    }
}

impl Shared {
    pub(crate) fn start_checkpointer(self: &Arc<Self>) -> Result<()> {
        let shared = Arc::clone(self);
        self.checkpoints.task.start("checkpointer", move || {
            let mut latest = shared.checkpoints.latest.lock();
            let written = shared.progress().0 - latest.cut.0;
            // The other half of the log is for what is written meanwhile.
            let due = shared.checkpoints.requested.swap(false, SeqCst)
                || written > shared.options.max_log_bytes / 2
                || (written > 0 && wait::now() - latest.at >= shared.options.checkpoint_interval);
            if due && let Err(error) = shared.write_checkpoint(&mut latest) {
                tracing::error!("could not write a checkpoint: {error}");
                return Duration::from_secs(1);
            }
            ROUND
        })
    }

    /// Makes one now, at full speed.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        self.checkpoint_and(|| Ok(()))
    }

    /// Likewise, and runs `next` before another can begin.
    pub(crate) fn checkpoint_and<T>(&self, next: impl FnOnce() -> Result<T>) -> Result<T> {
        self.checkpoints.waiting.fetch_add(1, SeqCst);
        let outcome = wait::halt_on_panic(|| {
            let mut latest = self.checkpoints.latest.lock();
            self.write_checkpoint(&mut latest).and_then(|()| next())
        });
        self.checkpoints.waiting.fetch_sub(1, SeqCst);
        outcome
    }

    pub(crate) fn control(&self) -> Control {
        self.checkpoints.control.lock().clone()
    }

    /// Writes the control record with a change, and with the followers' slots as they are now.
    pub(crate) fn amend_control(&self, change: impl FnOnce(&mut Control)) -> Result<()> {
        let mut written = self.checkpoints.control.lock();
        let mut control = written.clone();
        change(&mut control);
        self.replication.followers.save(&mut control);
        // The log that the record on disk needs is given up only after a later one is there.
        control.lineage.kept = control.lineage.kept.min(control.needed);
        control.write(&*self.files, self.options.fsync)?;
        *written = control;
        Ok(())
    }

    /// Where a cut would fall now.
    fn progress(&self) -> Lsn {
        match self.versions.forest.is_replica() {
            true => self.replication.replay.applied(),
            false => self.log.inserted(),
        }
    }

    fn write_checkpoint(&self, latest: &mut Latest) -> Result<()> {
        let (pool, at) = (&self.versions.pool, wait::now());
        let (mut control, cut) = self.cut(self.control());
        control.pages = pool.write_checkpoint(cut, || {
            let log_is_long = self.progress().0 - latest.cut.0 > self.options.max_log_bytes;
            if self.checkpoints.waiting.load(SeqCst) == 0 && !log_is_long {
                wait::sleep(PAUSE);
            }
        })?;
        self.log.wait_durable(control.cut);
        let is_disk_full = self.checkpoints.is_disk_full.swap(false, SeqCst);
        let (cut, kept) = self.replication.followers.release(&control, &self.log, is_disk_full);
        let is_replicated = control.is_final && self.checkpoints.ends_replicated.load(SeqCst);
        self.amend_control(|written| {
            *written = Control { lineage: written.lineage.clone(), ..control };
            written.lineage.is_replicated = is_replicated;
            written.lineage.history.forget_before(kept);
        })?;
        self.checkpoints.counts.lock().note(at - latest.at >= self.options.checkpoint_interval, at);
        *latest = Latest { cut, at };
        pool.finish_checkpoint();
        self.log.recycle(kept, self.options.max_log_bytes)
    }

    /// Stops all writers between two changes.
    fn cut(&self, previous: Control) -> (Control, Cut) {
        let _background = self.versions.background.lock();
        let lanes: Vec<_> = self.lanes.iter().map(SpinLock::lock).collect();
        let open = || lanes.iter().flat_map(|lane| lane.open.iter());
        let (first_undo, undo) = self.versions.undo.save();
        let (cut, needed) = if self.versions.forest.is_replica() {
            self.replication.replay.cut()
        } else {
            let cut = self.log.inserted();
            (cut, open().filter_map(|open| open.first_chunk).fold(cut, Lsn::min))
        };
        // A replica may lag by any length of time, and a backup is said to be complete up to this.
        let time = match self.versions.forest.is_replica() {
            true => self.replication.replay.time().max(previous.time),
            false => clock::microseconds(),
        };
        let control = Control {
            cut,
            needed,
            time,
            pages: Manifest::default(),
            trees: self.versions.forest.save(),
            displaced: self.versions.forest.save_displaced(),
            first_undo,
            is_final: self.is_closed(),
            undo,
            open: open().map(|open| open.last_undo).collect(),
            ..previous
        };
        (control, self.versions.pool.cut())
    }
}
