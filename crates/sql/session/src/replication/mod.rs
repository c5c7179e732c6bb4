//! The server as a primary with followers, or as a replica. The engine moves and applies the log;
//! this keeps the catalog, the settings and the connections in step with it.

mod functions;
mod names;
mod standby;

pub use names::StandbyNames;
pub use standby::Footing;

use crate::{Config, Database};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::{Reason, wait};
use unlatch_catalog::{Change, Pending, Role};
use unlatch_engine::replication::{Applier, Follower};
use unlatch_engine::{Engine, Lsn, PreparedTransaction};
use unlatch_sysviews::Upstream;
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// A connection that sets this when it logs in is a follower's. It is admitted, and answered,
/// whatever the others are waiting for, since that may be its acknowledgement.
pub const STREAM_SETTING: &str = "unlatch.stream";

/// How many of those may be connected beyond `max_connections`.
pub(crate) const SPARE_STREAMS: usize = 16;

/// How long a stop waits for clients to leave, and then for followers to get the last commits.
const PARTING: Duration = Duration::from_secs(3);

/// Whoever feeds a replica its log.
pub trait Feeder: Send + Sync {
    /// For `pg_promote`. It blocks.
    fn promote(&self) -> Result<()>;

    fn upstream(&self) -> Option<Upstream>;
}

/// Whether the settings that a client has stated make it a follower, which its role must allow.
pub(crate) fn is_stream(stated: &[(String, String)], role: &Role) -> Result<bool> {
    let is_stream = stated.iter().any(|(name, _)| name == STREAM_SETTING);
    if is_stream && !(role.attributes.is_superuser || role.attributes.replicates) {
        return Err(SqlError::denied("permission denied to start WAL sender").with_detail(
            "Only roles with the REPLICATION attribute may start a WAL sender process.",
        ));
    }
    Ok(is_stream)
}

/// Makes the prepared transactions again, on a primary on which nothing has written yet.
pub(crate) fn resume_prepared(engine: &Engine) -> Result<(Vec<Pending>, Vec<PreparedTransaction>)> {
    let resumed = if engine.is_replica() { Vec::new() } else { engine.resume_prepared()? };
    let decode = |(mut transaction, note): (PreparedTransaction, Vec<u8>)| {
        let pending = Pending::decode(&note)?;
        transaction.note_for_replicas(&pending.notes())?;
        Ok((pending, transaction))
    };
    resumed.into_iter().map(decode).collect()
}

fn configure(engine: &Engine, config: &Config) {
    engine.set_most_kept_log(config.most_kept_log_bytes());
    engine.set_quorum(names::quorum(&config.synchronous_standby_names).flatten());
}

impl Database {
    /// The last step of opening.
    pub(crate) fn start_replication(&self) -> Result<()> {
        configure(&self.engine, &self.config());
        let engine = self.engine.clone();
        self.on_reload(move |config| {
            let (engine, config) = (engine.clone(), config.clone());
            Ok(move || configure(&engine, &config))
        });
        if self.engine.is_replica() {
            self.settle("in_hot_standby", "on")?;
        }
        Ok(self.engine.hold_recovered()?)
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// A follower is no user of its database, and takes no lock on it: whoever holds that may be
    /// waiting for this follower.
    pub(crate) fn database_for_stream(&self, name: &str) -> Result<Oid> {
        self.catalog.committed().database_named(name).map(|it| it.oid).ok_or_else(|| {
            let message = format!("database \"{name}\" does not exist");
            SqlError::new(SqlState::INVALID_CATALOG_NAME, message)
        })
    }

    /// Only the first call counts.
    pub fn upstream(&self) -> Option<Upstream> {
        self.feeder.get()?.upstream()
    }

    pub fn set_feeder(&self, feeder: Arc<dyn Feeder>) {
        self.feeder.get_or_init(|| feeder);
    }

    /// Applies a piece of a replica's log before `until`, and returns false if there was none.
    pub fn apply(&self, applier: &mut Applier, until: Lsn) -> Result<bool> {
        Ok(applier.step(until, &mut |notes, position| {
            // The commit is stamped, so there is no going back. A start reads the store itself.
            let changes =
                unlatch_catalog::read_notes(notes).unwrap_or_else(|it| wait::halt(&it.message));
            self.catalog.publish_applied(&changes, position);
            for (_, change) in changes {
                if let Change::RemoveDatabase(database) = change {
                    self.others_in(database, 0, true);
                }
            }
        })?)
    }

    /// Makes a replica that has applied all its log a primary. Each connection may write from its
    /// next transaction on. It blocks.
    pub fn promote(&self) -> Result<()> {
        match self.engine.promote().map_err(SqlError::from).and_then(|()| self.take_over()) {
            // It is a primary on disk, and a start takes the remaining steps.
            Err(error) if !self.engine.is_replica() => wait::halt(&error.message),
            outcome => outcome,
        }
    }

    fn take_over(&self) -> Result<()> {
        let (mut pending, transactions) = resume_prepared(&self.engine)?;
        self.catalog.take_over(&mut pending)?;
        self.prepared.adopt(pending.into_iter().zip(transactions));
        self.settle("in_hot_standby", "off")
    }

    /// For a server that stops, once its clients have been told to go: gives its followers a moment
    /// to get every commit, and then ends their connections too.
    pub(crate) fn part_with_followers(&self) {
        let linger_until = |is_over: &dyn Fn(&[Follower]) -> bool| {
            let deadline = wait::now() + PARTING;
            while wait::now() < deadline && !is_over(&self.engine.followers()) {
                wait::sleep(Duration::from_millis(2));
            }
        };
        if self.engine.followers().is_empty() {
            return;
        }
        linger_until(&|followers| self.count_connections() <= followers.len());
        // If this fails, it is reported when it is tried again at the end.
        let _ = self.catalog.close();
        let end = self.engine.flush_log();
        linger_until(&|all| all.iter().all(|it| !it.has_caught_up || it.stored >= end));
        for follower in self.engine.followers() {
            self.interrupt_if(follower.connection, Reason::Terminate, |_| true);
        }
    }
}
