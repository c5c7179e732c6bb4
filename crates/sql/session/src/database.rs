//! What all connections share.

use crate::Config;
use crate::activity::Board;
use crate::monitoring::Sampler;
use crate::notifications::Listeners;
use crate::plan_cache::PlanCache;
use crate::replication::{self, Feeder, SPARE_STREAMS};
use crate::settings::ServerSettings;
use crate::statistics::StatisticsCache;
use crate::two_phase::PreparedTransactions;
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use unlatch_base::fs::FileSystem;
use unlatch_base::sync::SpinLock;
use unlatch_base::{Interrupt, Reason};
use unlatch_catalog::{Role, SharedCatalog};
use unlatch_engine::{Engine, LockMode, Session, WaitLimits};
use unlatch_monitor::Monitor;
use unlatch_sysviews::Activity;
use unlatch_types::{Oid, Result, SqlError, SqlState, Timestamp};

pub struct Database {
    pub(crate) settings: ServerSettings,
    pub(crate) started: Timestamp,
    pub(crate) engine: Engine,
    pub(crate) catalog: Arc<SharedCatalog>,
    pub(crate) plans: PlanCache,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) exports: crate::snapshots::Exports,
    pub(crate) prepared: PreparedTransactions,
    pub(crate) statistics: StatisticsCache,
    pub(crate) feeder: OnceLock<Arc<dyn Feeder>>,
    pub(crate) monitor: Monitor,
    pub(crate) sampler: Sampler,
    connections: SpinLock<Connections>,
}

#[derive(Default)]
struct Connections {
    by_process_id: FxHashMap<u32, Connection>,
    last_process_id: u32,
    is_closing: bool,
    /// It is a replica whose data may have diverged.
    admits_only_streams: bool,
}

struct Connection {
    interrupt: Arc<Interrupt>,
    secret: Box<[u8]>,
    /// The one that logged in.
    role: Oid,
    /// Whether it is a follower's.
    is_stream: bool,
    /// Once it has entered one.
    database: Option<Oid>,
    board: Option<Arc<Board>>,
}

impl Database {
    /// Creates or recovers. Only for a new directory, it asks for the superuser's SCRAM verifier.
    pub fn open(
        fs: Arc<dyn FileSystem>,
        config: Config,
        verifier: impl FnOnce() -> Result<String>,
    ) -> Result<Arc<Self>> {
        unlatch_functions::include(unlatch_sysviews::TOPICS);
        unlatch_functions::include(unlatch_search::TOPICS);
        unlatch_functions::include(unlatch_extensions::TOPICS);
        config.0.limit_total_memory();
        let engine = Engine::open(fs, config.engine_options())?;
        let (mut pending, prepared) = replication::resume_prepared(&engine)?;
        let views = unlatch_sysviews::definitions();
        let catalog = SharedCatalog::open(&engine, views, &mut pending, verifier)?;
        let database = Arc::new(Self {
            statistics: StatisticsCache::new(config.workers()),
            plans: PlanCache::new(config.workers()),
            monitor: Monitor::new(
                config.workers(),
                config.most_statements as usize,
                config.wait_history_size as usize,
            ),
            sampler: Sampler::default(),
            settings: ServerSettings::new(config),
            started: Timestamp::now(),
            engine,
            catalog: Arc::new(catalog),
            listeners: Arc::default(),
            prepared: PreparedTransactions::default(),
            feeder: OnceLock::new(),
            exports: Default::default(),
            connections: SpinLock::new(Connections::default()),
        });
        database.prepared.adopt(pending.into_iter().zip(prepared));
        database.start_replication()?;
        Ok(database)
    }

    /// The role's SCRAM verifier, if the role exists and has a password that has not expired.
    pub fn verifier(&self, role: &str) -> Option<String> {
        let cluster = self.catalog.committed();
        let role = cluster
            .role(role)
            .filter(|it| it.valid_until.is_none_or(|end| Timestamp::now() <= end))?;
        Some(role.password.clone()?.0)
    }

    /// From it come the salts of roles that do not exist. Like real ones, they outlive a restart.
    pub fn decoy_secret(&self) -> &[u8] {
        self.catalog.secret()
    }

    /// A CancelRequest. Does nothing unless the secret is right.
    pub fn cancel(&self, process_id: u32, secret: &[u8]) {
        // Every byte is compared, so that the time taken tells nothing about the secret.
        let is_right = |known: &[u8]| {
            known.len() == secret.len()
                && known.iter().zip(secret).fold(0, |differences, (a, b)| differences | a ^ b) == 0
        };
        self.interrupt_if(process_id, Reason::Cancel, is_right);
    }

    /// Asks every session to end, and refuses new ones. It blocks while followers catch up.
    pub fn terminate_sessions(&self) {
        self.connections.lock().is_closing = true;
        self.terminate_clients();
        self.part_with_followers();
    }

    /// Whether any but followers may be connected.
    pub fn admit_clients(&self, admits: bool) {
        self.connections.lock().admits_only_streams = !admits;
        if !admits {
            self.terminate_clients();
        }
    }

    fn terminate_clients(&self) {
        let interrupts: Vec<_> = {
            let connections = self.connections.lock();
            let clients = connections.by_process_id.values().filter(|it| !it.is_stream);
            clients.map(|it| it.interrupt.clone()).collect()
        };
        interrupts.iter().for_each(|interrupt| interrupt.raise(Reason::Terminate));
    }

    /// Whether any but followers are connected.
    pub fn has_clients(&self) -> bool {
        self.connections.lock().by_process_id.values().any(|it| !it.is_stream)
    }

    pub fn count_connections(&self) -> usize {
        self.connections.lock().by_process_id.len()
    }

    /// Writes the final checkpoint. All sessions must have been dropped.
    pub fn close(&self) -> Result<()> {
        self.sampler.stop();
        // Without this, sequences skip some values, and nothing worse.
        let settled = self.catalog.close();
        self.engine.close()?;
        settled
    }

    /// False if no connection has this id and a secret that passes.
    pub(crate) fn interrupt_if(
        &self,
        process_id: u32,
        reason: Reason,
        passes: impl FnOnce(&[u8]) -> bool,
    ) -> bool {
        let interrupt = (self.connections.lock().by_process_id.get(&process_id))
            .filter(|connection| passes(&connection.secret))
            .map(|connection| connection.interrupt.clone());
        interrupt.inspect(|interrupt| interrupt.raise(reason)).is_some()
    }

    /// Admits a connection, and gives it its process id.
    pub(crate) fn enter(
        &self,
        interrupt: Arc<Interrupt>,
        secret: &[u8],
        role: &Role,
        is_stream: bool,
    ) -> Result<u32> {
        let (check_room, role) = (self.room_for(role), role.oid);
        let connection = Connection {
            interrupt,
            secret: secret.into(),
            role,
            is_stream,
            database: None,
            board: None,
        };
        let connections = &mut *self.connections.lock();
        if connections.is_closing {
            let message = "the database system is shutting down";
            return Err(SqlError::fatal(SqlState::CANNOT_CONNECT_NOW, message));
        }
        if connections.admits_only_streams && !is_stream {
            let message = "the database system is not yet accepting connections";
            return Err(SqlError::fatal(SqlState::CANNOT_CONNECT_NOW, message)
                .with_detail("It does not know yet whether its data is the primary's."));
        }
        let spare = if is_stream { SPARE_STREAMS } else { 0 };
        check_room(connections.by_process_id.len().saturating_sub(spare))?;
        let id = &mut connections.last_process_id;
        loop {
            // Clients read the id as a signed number.
            *id = *id % i32::MAX as u32 + 1;
            if !connections.by_process_id.contains_key(id) {
                connections.by_process_id.insert(*id, connection);
                return Ok(*id);
            }
        }
    }

    /// Counts a connection as a user of the database with this name. The lock makes it wait for
    /// whoever is copying or dropping that database.
    pub(crate) fn attach(&self, process_id: u32, storage: &mut Session, name: &str) -> Result<Oid> {
        let limits = WaitLimits { lock_timeout: None, deadlock_timeout: Duration::from_secs(1) };
        let mut locked = None;
        let oid = loop {
            match self.catalog.committed().database_named(name) {
                None => {
                    let message = format!("database \"{name}\" does not exist");
                    return Err(SqlError::new(SqlState::INVALID_CATALOG_NAME, message));
                }
                Some(it) if !it.allows_connections => {
                    let message =
                        format!("database \"{name}\" is not currently accepting connections");
                    return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message));
                }
                Some(it) if locked == Some(it.oid) => break it.oid,
                Some(it) => {
                    storage.lock_table(it.oid.0.into(), LockMode::RowExclusive, limits)?;
                    locked = Some(it.oid);
                }
            }
        };
        if let Some(connection) = self.connections.lock().by_process_id.get_mut(&process_id) {
            connection.database = Some(oid);
        }
        storage.rollback();
        Ok(oid)
    }

    /// Counts the other connections to a database, and maybe asks them to end.
    pub(crate) fn others_in(&self, database: Oid, process_id: u32, terminate: bool) -> usize {
        let others: Vec<_> = (self.connections.lock().by_process_id.iter())
            .filter(|&(&id, it)| id != process_id && it.database == Some(database))
            .map(|(_, it)| it.interrupt.clone())
            .collect();
        others.iter().filter(|_| terminate).for_each(|it| it.raise(Reason::Terminate));
        others.len()
    }

    /// Shows a connection in `pg_stat_activity`.
    pub(crate) fn announce(&self, process_id: u32, board: Arc<Board>) {
        if let Some(connection) = self.connections.lock().by_process_id.get_mut(&process_id) {
            connection.board = Some(board);
        }
    }

    /// Nobody connects or leaves meanwhile, so `read` must be quick.
    pub(crate) fn with_boards<T>(
        &self,
        read: impl FnOnce(&mut dyn Iterator<Item = &Arc<Board>>) -> T,
    ) -> T {
        read(&mut self.connections.lock().by_process_id.values().filter_map(|it| it.board.as_ref()))
    }

    pub fn activities(&self) -> Vec<Activity> {
        let boards: Vec<_> = self.with_boards(|boards| boards.cloned().collect());
        let mut all: Vec<_> = boards.iter().map(|board| board.read()).collect();
        all.sort_by_key(|it| it.login.process_id);
        all
    }

    pub fn session_count(&self) -> usize {
        self.connections.lock().by_process_id.len()
    }

    /// Counts the connections of a role, or to a database.
    pub(crate) fn connections_of(&self, oid: Oid) -> usize {
        let connections = self.connections.lock();
        connections
            .by_process_id
            .values()
            .filter(|it| it.role == oid || it.database == Some(oid))
            .count()
    }

    pub(crate) fn role_of(&self, process_id: u32) -> Option<Oid> {
        self.connections.lock().by_process_id.get(&process_id).map(|connection| connection.role)
    }

    pub(crate) fn leave(&self, process_id: u32) {
        let (now, mut connections) = (Timestamp::now(), self.connections.lock());
        if let Some(board) = connections.by_process_id.remove(&process_id).and_then(|it| it.board) {
            self.monitor.databases.add(board.login.database, board.figures(now));
        }
    }
}
