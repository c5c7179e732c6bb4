//! Base copies, the stream of the log, and replicas.
//!
//! A *follower* is a replica or a backup. It pulls: it sends a [`Request`] and gets a [`Reply`], and
//! its next request says how far it has stored the log.
//!
//! 1. It takes a **base copy**: the control record and the used pages of a new checkpoint, which
//!    is pinned until the copy or its connection ends.
//! 2. It reads the **log** in [`Piece`]s, from the copy's start on. It names its place by a
//!    [`Point`], which stands for all the log before it. So a server that has gone another way says
//!    so, and a restart of the server is no obstacle.
//! 3. An [`Assembly`] makes a data directory of both. [`Engine::restore`] recovers that up to a
//!    [`Target`]; a replica opens it and goes on with a [`Receiver`] and an [`Applier`].
//!
//! The log is kept for every follower that is connected, and for those that have named a *slot*
//! also while they are away, but never beyond a limit.
//!
//! | Module | Job |
//! |---|---|
//! | `message` | requests and replies, as bytes |
//! | `sender` | answers one follower |
//! | `followers`, `quorum` | the log that is kept for them, and the commits that wait for them |
//! | `assembly` | a base copy and its log, back into files |
//! | `replica` | receives and applies the log; promotion |

mod assembly;
mod followers;
mod message;
mod quorum;
mod replica;
mod sender;

pub use assembly::{Assembly, BaseCopy};
pub use followers::{Follower, Slot};
pub use message::{Delivery, Description, Poll, Reply, Request};
pub use quorum::{Quorum, Vote};
pub use replica::{Applier, Receiver};
pub use sender::Sender;

use crate::control::{Control, Lineage, Role};
use crate::engine::Shared;
use crate::recovery::Recovered;
use crate::{Engine, History, Lsn, Point};
use followers::Followers;
use unlatch_base::fs::FileSystem;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicU64, SpinLock};
use unlatch_base::{Result, wait};

pub struct Replication {
    cluster: u64,
    /// The same as the control record's, but quick to get at.
    history: SpinLock<History>,
    pub followers: Followers,
    pub replay: replica::Replay,
    /// Whether the required replicas are known to have all that this run began with.
    began_replicated: bool,
    /// The end of a record that they must have before anything is read.
    barrier: AtomicU64,
}

impl Replication {
    pub fn new(control: &Control, recovered: &Recovered, most_kept_bytes: u64) -> Self {
        let Lineage { cluster, ref history, is_replicated, .. } = control.lineage;
        Self {
            cluster,
            history: SpinLock::new(history.clone()),
            followers: Followers::new(control, most_kept_bytes),
            replay: replica::Replay::new(control, recovered),
            began_replicated: is_replicated,
            barrier: AtomicU64::new(0),
        }
    }
}

/// An id that nothing else has had, here or on another machine. Never zero.
pub fn random_id() -> u64 {
    let drawn = getrandom::u64();
    drawn.unwrap_or_else(|error| wait::halt(format_args!("no random numbers: {error}"))).max(1)
}

/// The cluster that a stopped server's data belongs to, and its role. None if there is no data.
pub fn inspect(files: &dyn FileSystem) -> Result<Option<(u64, Role)>> {
    Ok(Control::read(files)?.map(|control| (control.lineage.cluster, control.lineage.role)))
}

impl Shared {
    /// Has the log go on from `position` under `incarnation`, once the control record says so.
    fn continue_history(&self, position: Lsn, incarnation: u64, role: Role) -> Result<()> {
        let mut history = None;
        self.amend_control(|Control { lineage, .. }| {
            lineage.history.continue_at(position, incarnation);
            (lineage.role, history) = (role, Some(lineage.history.clone()));
        })?;
        *self.replication.history.lock() = history.expect("the change has been made");
        Ok(())
    }

    fn point(&self, position: Lsn) -> Point {
        self.replication.history.lock().point(position)
    }

    /// The durable records from `position` on, up to `until` and of one incarnation.
    fn read_log(&self, position: Lsn, until: Lsn) -> Result<crate::Piece> {
        // Before the history, which then has every era up to there.
        let until = until.min(self.log.durable());
        let history = self.replication.history.lock();
        let (after, (incarnation, era_end)) = (history.point(position), history.at(position));
        drop(history);
        self.log.read(after, incarnation, until.min(era_end))
    }

    fn raise_barrier(&self) -> Result<()> {
        self.replication.barrier.store(self.send_barrier()?.0, SeqCst);
        Ok(())
    }
}

impl Engine {
    pub fn describe(&self) -> Description {
        let (is_replica, end) = (self.is_replica(), self.0.log.durable());
        let history = self.0.replication.history.lock().clone();
        Description {
            cluster: self.0.replication.cluster,
            is_replica,
            end: history.point(end),
            history,
        }
    }

    /// For after the quorum is set at a start. What recovery found may be on no replica, and
    /// nothing tells it from older data, so all must wait for the [`barrier`](Self::barrier).
    pub fn hold_recovered(&self) -> Result<()> {
        let Replication { followers, began_replicated, .. } = &self.0.replication;
        let is_needed = followers.is_any_required() && !began_replicated && !self.is_replica();
        if is_needed {
            tracing::warn!(
                "no statement is answered until the synchronous replicas have this server's log. \
                 To go on without them, empty synchronous_standby_names in its file, and send SIGHUP"
            );
            self.0.raise_barrier()?;
        }
        Ok(())
    }

    /// How far followers may show the log (R3). A start and a promotion make more than that visible.
    fn settled(&self) -> Lsn {
        // In this order: a promotion shows its log, raises the barrier, and then changes the role.
        let (settled, is_replica) = (self.0.log.settled(), self.is_replica());
        if is_replica {
            settled.min(self.0.replication.replay.settled())
        } else if settled < self.barrier() {
            Lsn(0)
        } else {
            settled
        }
    }

    /// Whether this run began as a replica. It must not have served as a primary yet.
    pub(crate) fn was_just_promoted(&self) -> bool {
        self.barrier() > Lsn(0)
    }

    /// What every connection that reads must [depend on](crate::Session::depend_on) (R3).
    pub fn barrier(&self) -> Lsn {
        Lsn(self.0.replication.barrier.load(SeqCst))
    }
}
