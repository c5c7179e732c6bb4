//! A server's role: following a primary, promotion, and rejoining.
//!
//! Before the database is opened, [`Options::prepare`] does what `--follow` asks. A failover manager
//! takes these steps itself:
//!
//! 1. [`settle`] puts a finished copy in place, and tells what the directory holds.
//! 2. [`take_first_copy`] fills an empty one.
//! 3. [`open_as_replica`] keeps a former primary from starting as one.
//!
//! Then a [`Node`] changes the running server. It becomes a primary in place, but a replica only by
//! a [restart](Node::restart). A replica that cannot go on from its log takes a new copy beside its
//! data, and restarts by itself. What had diverged is then moved to a folder, never removed.
//!
//! It must not know who decides on the roles.

mod copies;
mod following;
mod options;

pub use copies::{settle, take_first_copy};
pub use options::{Options, Plan, open_as_replica};
pub use unlatch_engine::replication::{Description, Follower};
pub use unlatch_engine::{History, Lease, Lsn, Point, Role};

use anyhow::{Result, anyhow, ensure};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use unlatch_base::sync::Daemon;
use unlatch_client::Endpoint;
use unlatch_engine::Engine;
use unlatch_engine::replication::{Applier, Quorum};
use unlatch_session::{Database, Feeder, Upstream};
use unlatch_types::{SqlError, SqlState};

/// How long a stop waits for commits that wait for replicas.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a failover waits for the replica's clients to go.
const DISMISSAL: Duration = Duration::from_secs(3);

/// Its methods may be called from any thread but a worker.
pub struct Node {
    database: Arc<Database>,
    directory: PathBuf,
    /// Counts the times that following has been started or stopped. The log is written only under
    /// this lock, by the thread whose turn it is, so stopping need not wait for the network.
    turn: Mutex<u64>,
    upstream: Mutex<Option<Upstream>>,
    /// Until the promotion.
    applier: Mutex<Option<Applier>>,
    applying: Daemon,
    /// What may be applied: no failover can take it back.
    settled: AtomicU64,
    is_managed: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn explain(error: SqlError) -> anyhow::Error {
    anyhow!(error.message.clone())
}

static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// Makes any [`restart`] from now on an exit. The new process would not know that it was to stop.
pub fn forgo_restarts() {
    IS_STOPPING.store(true, SeqCst);
}

/// Replaces the process with a new one that has the same arguments.
pub fn restart() -> ! {
    tracing::info!("restarting");
    // Lines of the server's log are written in the background.
    std::thread::sleep(Duration::from_millis(20));
    if IS_STOPPING.load(SeqCst) {
        std::process::exit(0);
    }
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    // If the program's file has been replaced, only the kernel still has the one that runs.
    let program = std::env::current_exe().ok().filter(|it| it.exists());
    let mut command = std::process::Command::new(program.unwrap_or("/proc/self/exe".into()));
    let error = command.arg0(name).args(arguments).exec();
    unlatch_base::wait::halt(format_args!("could not restart: {error}"))
}

impl Node {
    /// A replica follows nobody yet.
    pub fn start(database: &Arc<Database>, directory: &Path) -> Result<Arc<Self>> {
        let engine = database.engine();
        let node = Arc::new(Self {
            database: Arc::clone(database),
            directory: std::path::absolute(directory)?,
            turn: Mutex::new(0),
            upstream: Mutex::new(None),
            applier: Mutex::new(engine.is_replica().then(|| engine.applier())),
            applying: Daemon::default(),
            settled: AtomicU64::new(0),
            is_managed: AtomicBool::new(false),
        });
        if engine.is_replica() {
            database.set_feeder(node.clone());
            let own = Arc::clone(&node);
            node.applying.start("applier", move || own.apply_some())?;
        }
        Ok(node)
    }

    fn engine(&self) -> &Engine {
        self.database.engine()
    }

    /// Returns how long to rest.
    fn apply_some(&self) -> Duration {
        let until = Lsn(self.settled.load(SeqCst));
        match lock(&self.applier).as_mut().map(|applier| self.database.apply(applier, until)) {
            Some(Ok(true)) => Duration::ZERO,
            Some(Ok(false)) | None => Duration::from_secs(3600),
            Some(Err(error)) => {
                tracing::error!("could not apply the log: {}", error.message);
                std::thread::sleep(Duration::from_secs(1));
                Duration::ZERO
            }
        }
    }

    /// Its cluster, its role, its history, and where its durable log ends. One node has all that
    /// another has if its history [passes](History::passes) the other's end, and its own is no earlier.
    pub fn describe(&self) -> Description {
        self.engine().describe()
    }

    /// Names a replica's copy of the data, as [`Follower::slot`] does on its primary. It changes
    /// with each new copy, and when a primary that never was a replica becomes one.
    pub fn copy_id(&self) -> u64 {
        self.engine().receiver().slot()
    }

    /// Has a replica follow this server from now on, in the background, through any interruption.
    /// The endpoint's `application_name` is the name by which it can be [required](Self::require).
    pub fn follow(self: &Arc<Self>, primary: &Endpoint) -> Result<()> {
        let turn = self.next_turn();
        ensure!(self.engine().is_replica(), "a primary must restart to become a replica");
        let (node, own_turn) = (Arc::clone(self), *turn);
        let primary = following::complete(primary, &self.database.config());
        let thread = std::thread::Builder::new().name("follower".to_owned());
        thread.spawn(move || node.keep_following(&primary, own_turn))?;
        Ok(())
    }

    /// Returns at once, even if the primary does not answer. The log grows no further, and nothing
    /// beyond the end that is returned has been or will be acknowledged.
    pub fn stop_following(&self) -> Description {
        let _turn = self.next_turn();
        self.describe()
    }

    fn next_turn(&self) -> MutexGuard<'_, u64> {
        let mut turn = lock(&self.turn);
        *turn += 1;
        *lock(&self.upstream) = None;
        turn
    }

    /// Stops following, applies all that was received, and makes the server a primary, durably.
    /// Set the lease and the required replicas first: no client is answered until those have all of
    /// its log, and they can follow it as soon as this returns. Under a failover manager it first
    /// ends its clients' connections, and admits none until it is told to.
    pub fn promote(&self) -> Result<()> {
        let _turn = self.next_turn();
        let mut applier = lock(&self.applier);
        let Some(applying) = applier.as_mut() else { return Ok(()) };
        let is_managed = self.is_managed.load(SeqCst);
        if is_managed {
            self.dismiss_clients()?;
        }
        while self.database.apply(applying, Lsn::LIMIT).map_err(explain)? {}
        self.database.promote().map_err(explain)?;
        *applier = None;
        self.database.admit_clients(!is_managed);
        tracing::info!("promoted to a primary at {}", self.engine().log_inserted());
        Ok(())
    }

    /// They would see commits that another failover may take back (R3), and may hold locks that a
    /// prepared transaction needs.
    fn dismiss_clients(&self) -> Result<()> {
        self.admit_clients(false);
        let deadline = Instant::now() + DISMISSAL;
        while self.database.has_clients() {
            ensure!(Instant::now() < deadline, "a client's connection did not end");
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Makes `pg_promote` fail, because a failover manager decides.
    pub fn reserve_promotion(&self) {
        self.is_managed.store(true, SeqCst);
    }

    /// From now on a commit becomes visible only once all these replicas have it durably, unless it
    /// waives that. A replica that is added has every earlier commit once it has stored the log up
    /// to where that ended after this call.
    pub fn require(&self, names: Vec<String>) {
        self.engine().impose_quorum(Quorum::all_of(names));
    }

    /// Those that are connected, the newest connection first. Replicas are those that say what they
    /// have `applied`; `stored` is what each has acknowledged.
    pub fn followers(&self) -> Vec<Follower> {
        self.engine().followers()
    }

    /// Without a lease no commit becomes visible, or is acknowledged, and no statement begins. They
    /// wait, and go on if it is extended.
    pub fn set_lease(&self, lease: Lease) {
        self.engine().set_lease(lease);
    }

    /// While it does not, logins fail with 57P03, except those of followers. Turning it off ends
    /// the connections that there are. `pg_promote`, or settled log from a primary, turns it on.
    pub fn admit_clients(&self, admits: bool) {
        self.database.admit_clients(admits);
    }

    /// [Restarts](restart), as after a crash. Commits that were waiting are never acknowledged. This
    /// is how a primary is demoted.
    pub fn restart(&self) -> ! {
        self.engine().flush_log();
        restart()
    }

    /// For a server that stops, once its sessions have been told to end. Those that wait for a
    /// replica or a lease never will, and must not be answered, so then the process ends here.
    pub fn stop(&self) {
        self.stop_following();
        self.applying.stop();
        if lock(&self.applier).take().is_some() {
            return;
        }
        let database = Arc::clone(&self.database);
        let watch = move || {
            let engine = database.engine();
            loop {
                let visible = engine.log_visible();
                let is_held = visible < engine.log_flushed()
                    || !engine.has_lease() && database.count_connections() > 0;
                std::thread::sleep(PATIENCE);
                if is_held && engine.log_visible() == visible {
                    tracing::warn!("stopped while commits were waiting for a replica");
                    std::thread::sleep(Duration::from_millis(20));
                    std::process::exit(0);
                }
            }
        };
        if let Err(error) = std::thread::Builder::new().spawn(watch) {
            tracing::warn!("could not watch over the stop: {error}");
        }
    }
}

impl Feeder for Node {
    fn promote(&self) -> Result<(), SqlError> {
        let refusal =
            |message: String| SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message);
        if self.is_managed.load(SeqCst) {
            return Err(refusal("this server's role is decided by failover".to_owned()));
        }
        Self::promote(self).map_err(|error| refusal(format!("could not promote: {error:#}")))
    }

    fn upstream(&self) -> Option<Upstream> {
        lock(&self.upstream).clone()
    }
}
