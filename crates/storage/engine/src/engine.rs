//! Opening and closing, and what all connections share.

use crate::checkpoint::Checkpoints;
use crate::conflict::KeyStripes;
use crate::control::{Control, Lineage, Role};
use crate::forest::Forest;
use crate::lane::Lane;
use crate::replication::{Replication, random_id};
use crate::serializable::Tracker;
use crate::snapshot::Horizon;
use crate::undo::{Position, Undo};
use crate::versions::Versions;
use crate::{Direction, LockInfo, PoolStatistics, Recovered, Target, TreeId, Version, recovery};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use unlatch_base::fs::{File, FileSystem};
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicBool, AtomicU64, Daemon, PerWorker, SpinLock};
use unlatch_base::{Error, Result, wait};
use unlatch_btree::{Batch, Scan};
use unlatch_locks::{LockManager, Owner, Resource};
use unlatch_pages::{Manifest, Pool};
use unlatch_wal::{Era, History, Identity, Lease, Log, Lsn, PIECE_BYTES};

#[derive(Clone, Debug)]
pub struct Options {
    pub workers: usize,
    pub cache_bytes: usize,
    pub log_buffer_bytes: usize,
    /// Checkpoints aim to keep the log shorter than this.
    pub max_log_bytes: u64,
    pub checkpoint_interval: Duration,
    pub fsync: bool,
    /// The log is not kept for a follower that is further behind.
    pub most_kept_log_bytes: u64,
    /// Makes a primary's data a replica's. A replica's stays so without this.
    pub follows: bool,
    /// See [`Engine::restore`].
    pub target: Option<Target>,
    /// For a new database: a power of two, of 64 KiB or more.
    pub segment_bytes: u64,
    /// For a new database: where its counters begin.
    pub first_count: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workers: 1,
            cache_bytes: 128 << 20,
            log_buffer_bytes: 16 << 20,
            max_log_bytes: 4 << 30,
            checkpoint_interval: Duration::from_secs(300),
            fsync: true,
            most_kept_log_bytes: 8 << 30,
            follows: false,
            target: None,
            segment_bytes: 16 << 20,
            first_count: 1,
        }
    }
}

/// A handle on an open database. Its background tasks run until [`close`](Self::close).
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub struct Shared {
    pub files: Arc<dyn FileSystem>,
    pub options: Options,
    pub versions: Versions,
    pub log: Arc<Log>,
    pub lanes: PerWorker<SpinLock<Lane>>,
    pub horizon: Horizon,
    pub locks: Arc<LockManager>,
    pub key_stripes: KeyStripes,
    /// Holds the explicit row locks, once one has been taken.
    pub lock_tree: OnceLock<TreeId>,
    /// Counts the names under which row locks are taken.
    pub row_lockers: AtomicU64,
    pub tracker: OnceLock<Tracker>,
    /// Above every undo position of earlier runs.
    pub first_position: Position,
    pub checkpoints: Checkpoints,
    pub replication: Replication,
    recovered: Recovered,
    pub purge_task: Daemon,
    closed: AtomicBool,
}

impl Engine {
    /// Creates the database if there is none, and recovers it if it must.
    pub fn open(files: Arc<dyn FileSystem>, options: Options) -> Result<Self> {
        let control = Control::read(&*files)?.map_or_else(|| create(&*files, &options), Ok)?;
        if options.target.is_some_and(|target| !control.precedes(target)) {
            return Err(Error::refused("the copy was taken after the target"));
        }
        let Options { cache_bytes, workers, fsync: sync, .. } = options;
        let pool = Pool::open(
            &*files,
            unlatch_pages::Options { cache_bytes, workers, sync },
            &control.pages,
        )?;
        let shared = Shared::recover(files, options, Arc::clone(&pool), control)
            .inspect_err(|_| pool.stop())?;
        let started = shared
            .secure_start()
            .and_then(|()| shared.start_purge())
            .and_then(|()| shared.start_checkpointer());
        started.inspect_err(|_| shared.stop_tasks())?;
        Ok(Self(shared))
    }

    /// Recovers an [assembled](crate::replication::Assembly) directory up to `options.target`, or
    /// to its log's end, and leaves it closed. It then has a history of its own from there on.
    pub fn restore(files: Arc<dyn FileSystem>, options: Options) -> Result<Recovered> {
        if Control::read(&*files)?.is_none() {
            return Err(Error::refused("the directory holds no database"));
        }
        let engine = Self::open(files, options)?;
        engine.close().map(|()| engine.0.recovered)
    }

    /// Writes a last checkpoint. No session may be used afterwards.
    pub fn close(&self) -> Result<()> {
        if self.0.closed.swap(true, SeqCst) {
            return Ok(());
        }
        self.0.checkpoints.ends_replicated.store(self.0.log.is_replicated(), SeqCst);
        // Purge may be waiting for replicas, and no client is left to be told anything.
        self.0.log.show(self.0.log.inserted());
        self.0.purge_task.stop();
        let outcome = self.0.checkpoint();
        self.0.stop_tasks();
        outcome
    }

    pub fn checkpoint(&self) -> Result<()> {
        wait::offload_as(unlatch_base::Event::Checkpoint, || self.0.checkpoint())
    }

    pub fn log_inserted(&self) -> Lsn {
        self.0.log.inserted()
    }

    /// Also how far the log is written: it is synced as it goes.
    pub fn log_flushed(&self) -> Lsn {
        self.0.log.durable()
    }

    /// Makes all the log so far durable, and returns its end.
    pub fn flush_log(&self) -> Lsn {
        let end = self.log_inserted();
        self.0.log.wait_durable(end);
        end
    }

    /// A number that no other version of the same entry has, in this run or another.
    pub fn serial_number(&self, version: Version) -> u64 {
        if version == Version::FROZEN { self.0.first_position.0 } else { version.position().0 }
    }

    pub fn locks(&self) -> Vec<LockInfo> {
        self.0.locks.list()
    }

    /// What a connection waits for, and for whom.
    pub fn blockers_of(&self, connection: Owner) -> Option<(Resource, Vec<Owner>)> {
        self.0.locks.blockers_of(connection)
    }

    /// Every connection that waits for a lock, with the first who is in its way.
    pub fn lock_waits(&self) -> rustc_hash::FxHashMap<Owner, (Resource, Option<Owner>)> {
        self.0.locks.waits()
    }

    pub fn pool_statistics(&self) -> PoolStatistics {
        self.0.versions.pool.statistics()
    }

    /// Reads a tree into the cache, and returns how many leaves it has.
    pub fn prewarm(&self, tree: TreeId) -> Result<u64> {
        let tree = self.0.versions.tree(tree)?;
        let (mut scan, mut batch, mut leaves) = (Scan::default(), Batch::default(), 0u64);
        scan.seek(&[], None, Direction::Forward);
        scan.value_limit = 0;
        while !scan.is_finished() {
            batch.clear();
            tree.pool.retry(|insist| scan.step(tree, usize::MAX, &mut batch, insist))?;
            leaves += 1;
            if leaves.is_multiple_of(256) {
                wait::yield_now();
            }
        }
        Ok(leaves)
    }

    /// Checks the order of every tree, and that each page in use has exactly one owner. Nothing
    /// may be changing, not even by purge: call it right after [`open`](Self::open).
    pub fn verify(&self, mut progress: impl FnMut(u64, u64)) -> Result<Vec<TreeId>> {
        let Versions { pool, forest, undo, .. } = &self.0.versions;
        let (allocated, mut owned): (Vec<_>, _) = (pool.allocated_pages().collect(), undo.pages());
        let trees = forest.trees();
        for &tree in &trees {
            self.0.versions.tree(tree)?.verify(&mut |page| {
                owned.push(page);
                progress(owned.len() as u64, allocated.len() as u64);
            })?;
        }
        owned.sort_unstable();
        if let Some(pair) = owned.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(pool.damaged(pair[0], "is used twice"));
        }
        match allocated.iter().find(|page| owned.binary_search(page).is_err()) {
            Some(&page) => Err(pool.damaged(page, "belongs to nothing")),
            None => Ok(trees),
        }
    }

    /// For what does not fit in memory.
    pub fn temporary_file(&self) -> Result<Box<dyn File>> {
        Ok(Box::new(unlatch_base::fs::MeteredFile::new(self.0.files.temporary()?)))
    }
}

fn create(files: &dyn FileSystem, options: &Options) -> Result<Control> {
    let Options { segment_bytes, first_count, .. } = *options;
    if options.follows {
        return Err(Error::refused("a replica must begin with a copy of its primary"));
    }
    let cut = Lsn(first_count - first_count % segment_bytes);
    let control = Control {
        segment_bytes,
        cut,
        needed: cut,
        time: 0,
        displaced: Vec::new(),
        pages: Manifest { epoch: first_count, table: Vec::new() },
        trees: Vec::new(),
        first_undo: first_count,
        is_final: false,
        undo: Vec::new(),
        open: Vec::new(),
        lineage: Lineage {
            cluster: random_id(),
            role: Role::Primary,
            node: 0,
            is_replicated: true,
            kept: cut,
            slots: Vec::new(),
            history: History::new(Era { start: cut, incarnation: random_id() }),
        },
    };
    control.write(files, options.fsync)?;
    Ok(control)
}

impl Shared {
    fn recover(
        files: Arc<dyn FileSystem>,
        options: Options,
        pool: Arc<Pool>,
        mut control: Control,
    ) -> Result<Arc<Self>> {
        let versions = Versions {
            pool,
            forest: Forest::restore(&control.trees, &control.displaced),
            undo: Undo::restore(control.first_undo, &control.undo),
            side: Default::default(),
            background: Default::default(),
        };
        let is_replica = options.follows || control.lineage.role == Role::Replica;
        versions.forest.set_replica(is_replica);
        let recovered = recovery::recover(&versions, &files, &control, &options)?;
        let (lineage, incarnation) = (&mut control.lineage, random_id());
        if !is_replica {
            lineage.history.continue_at(recovered.end, incarnation);
        } else if lineage.role != Role::Replica {
            // One that was promoted is still the same copy, which failover must be able to tell.
            if lineage.role == Role::Primary {
                lineage.node = random_id();
            }
            lineage.role = Role::Replica;
            lineage.slots.clear();
        }
        let least_ring_bytes = if is_replica { 8 * PIECE_BYTES as usize } else { 0 };
        let log_options = unlatch_wal::Options {
            identity: Identity { incarnation, segment_bytes: control.segment_bytes },
            ring_bytes: options.log_buffer_bytes.max(least_ring_bytes),
            appenders: options.workers,
            sync: options.fsync,
        };
        let (log, appenders) = Log::start(Arc::clone(&files), log_options, recovered.end)?;
        if is_replica {
            // Only the applier makes commits visible.
            log.set_lease(Lease::Expired);
        }
        let first_position = Position::start_of(versions.undo.numbers().end);
        Ok(Arc::new(Self {
            replication: Replication::new(&control, &recovered, options.most_kept_log_bytes),
            recovered,
            files,
            options,
            horizon: Horizon::new(first_position),
            first_position,
            lock_tree: OnceLock::new(),
            row_lockers: AtomicU64::new(0),
            tracker: OnceLock::new(),
            versions,
            log,
            lanes: appenders
                .into_iter()
                .map(|appender| SpinLock::new(Lane::new(appender)))
                .collect(),
            locks: Arc::default(),
            key_stripes: KeyStripes::default(),
            checkpoints: Checkpoints::new(control),
            purge_task: Daemon::default(),
            closed: AtomicBool::new(false),
        }))
    }

    /// A new incarnation may be written to only once the control record names it (trap 8). A
    /// replica has none, and makes no checkpoint, so that it is soon back at acknowledging.
    fn secure_start(&self) -> Result<()> {
        if !self.versions.forest.is_replica() {
            return self.checkpoint();
        }
        self.amend_control(|it| (it.is_final, it.lineage.is_replicated) = (false, false))
    }

    fn stop_tasks(&self) {
        self.purge_task.stop();
        self.checkpoints.task.stop();
        self.log.stop();
        self.versions.pool.stop();
    }

    pub fn tracker(&self) -> &Tracker {
        self.tracker.get_or_init(Tracker::default)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }
}
