//! When and how checkpoints are made.

use crate::control::Control;
use crate::engine::Shared;
use std::sync::Arc;
use std::time::{Duration, Instant};
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicBool, AtomicU32, Daemon, SpinLock, TaskLock};
use unlatch_base::{Result, wait};
use unlatch_pages::{Cut, Manifest};
use unlatch_wal::Lsn;

const ROUND: Duration = Duration::from_millis(50);

/// Between batches of pages, unless someone is waiting: commits share the disk.
const PAUSE: Duration = Duration::from_millis(1);

pub struct Checkpoints {
    latest: TaskLock<Latest>,
    requested: AtomicBool,
    waiting: AtomicU32,
    pub task: Daemon,
}

struct Latest {
    cut: Lsn,
    at: Instant,
}

impl Checkpoints {
    pub fn new() -> Self {
        Self {
            latest: TaskLock::new(Latest { cut: Lsn(0), at: wait::now() }),
            requested: AtomicBool::new(false),
            waiting: AtomicU32::new(0),
            task: Daemon::default(),
        }
    }

    /// Has one made soon.
    pub fn request(&self) {
        self.requested.store(true, SeqCst);
    }
}

impl Shared {
    pub(crate) fn start_checkpointer(self: &Arc<Self>) -> Result<()> {
        let shared = Arc::clone(self);
        self.checkpoints.task.start("checkpointer", move || {
            let mut latest = shared.checkpoints.latest.lock();
            let written = shared.log.inserted().0 - latest.cut.0;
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
        self.checkpoints.waiting.fetch_add(1, SeqCst);
        let outcome =
            wait::halt_on_panic(|| self.write_checkpoint(&mut self.checkpoints.latest.lock()));
        self.checkpoints.waiting.fetch_sub(1, SeqCst);
        outcome
    }

    fn write_checkpoint(&self, latest: &mut Latest) -> Result<()> {
        let (pool, at) = (&self.versions.pool, wait::now());
        let (mut control, cut, log_needed) = self.cut();
        control.pages = pool.write_checkpoint(cut, || {
            let log_is_long = self.log.inserted().0 - latest.cut.0 > self.options.max_log_bytes;
            if self.checkpoints.waiting.load(SeqCst) == 0 && !log_is_long {
                wait::sleep(PAUSE);
            }
        })?;
        self.log.wait_durable(control.cut);
        control.write(&*self.files, self.options.fsync)?;
        *latest = Latest { cut: control.cut, at };
        pool.finish_checkpoint();
        self.log.recycle(log_needed, self.options.max_log_bytes)
    }

    /// Stops all writers between two changes. Also returns how far back the log is needed.
    fn cut(&self) -> (Control, Cut, Lsn) {
        let _background = self.versions.background.lock();
        let lanes: Vec<_> = self.lanes.iter().map(SpinLock::lock).collect();
        let open = || lanes.iter().flat_map(|lane| lane.open.iter());
        let (first_undo, undo) = self.versions.undo.save();
        let control = Control {
            log: self.log.identity(),
            cut: self.log.inserted(),
            pages: Manifest::default(),
            trees: self.versions.forest.save(),
            first_undo,
            is_final: self.is_closed(),
            undo,
            open: open().map(|open| open.last_undo).collect(),
        };
        let log_needed = open().filter_map(|open| open.first_chunk).fold(control.cut, Lsn::min);
        (control, self.versions.pool.cut(), log_needed)
    }
}
