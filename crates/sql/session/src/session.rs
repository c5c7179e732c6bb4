//! One connection, from its start-up to its end. `simple` and `extended` add the two protocols.

use crate::activity::Board;
use crate::backend::{Backend, Core};
use crate::handles::Handles;
use crate::identity;
use crate::logging::Subject;
use crate::notifications::Notifications;
use crate::prepared::Prepared;
use crate::replication::{self, Footing};
use crate::results::Shape;
use crate::settings::{self, Settings};
use crate::transaction::{Block, Transaction};
use crate::waiting::{Timer, timeout, transaction_timed_out};
use crate::{Client, Database, TransactionStatus};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::Interrupt;
use unlatch_catalog::CatalogView;
use unlatch_types::{
    Encoding, Result, Severity, SqlError, SqlState, Timestamp, parse_bool, truncate_name,
};

/// One connection. Dropping it rolls back.
///
/// When a method fails, the session has already aborted the transaction. The caller sends the
/// ErrorResponse, and in the extended protocol skips messages until Sync. The caller also sends
/// ParseComplete, BindComplete, CloseComplete and ReadyForQuery.
pub struct Session {
    pub(crate) core: Core,
    pub(crate) handles: Handles,
}

/// What a statement wants done to the handles, which it cannot change while it runs.
pub(crate) enum Request {
    /// With the text of its PREPARE.
    Add(String, Arc<Prepared>, String),
    Replace(usize, Arc<Prepared>),
    Deallocate(String),
    DeallocateAll,
    ClosePortalsSince(u64),
    /// Every other request implies this one.
    ForgetAdoptedPortals,
}

impl Core {
    pub(crate) fn new(
        (database, process_id, board): (Arc<Database>, u32, Arc<Board>),
        storage: unlatch_engine::Session,
        interrupt: Arc<Interrupt>,
        catalog: CatalogView,
        settings: Settings,
        now: Timestamp,
    ) -> Self {
        Self {
            notifications: Notifications::new(database.listeners.clone(), catalog.database_oid()),
            database,
            process_id,
            storage,
            interrupt,
            board,
            catalog,
            sequences: Default::default(),
            random: Default::default(),
            constraints: Default::default(),
            transaction: Transaction::new(Block::Idle, now, &settings),
            settings,
            statement_started: now,
            was_asked_about_time: Default::default(),
            timer: Timer::default(),
            savepoints: Default::default(),
            cursors: Default::default(),
            nesting: Default::default(),
            advisory_locks: Default::default(),
            held_snapshots: Default::default(),
            request: None,
            reserved_table: None,
            footing: Footing::Unknown,
            sender: None,
            assistance: None,
        }
    }
}

impl Session {
    /// Admits a client that has authenticated, given its start-up packet's `parameters`, and
    /// buffers the first ParameterStatus messages. A CancelRequest must bring `secret`.
    pub fn connect<'a>(
        database: &Arc<Database>,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
        interrupt: Arc<Interrupt>,
        secret: &[u8],
        client: &mut dyn Client,
    ) -> Result<Self> {
        let fatal = |error: SqlError| error.with_severity(Severity::Fatal);
        let (user, name, stated) = read_startup(parameters).map_err(fatal)?;
        let role = database.role_for_login(user).map_err(fatal)?;
        let is_stream = replication::is_stream(&stated, &role).map_err(fatal)?;
        let process_id = database.enter(interrupt.clone(), secret, &role, is_stream)?;
        let mut storage = database.engine.session(process_id, interrupt.clone());
        let entered = match is_stream {
            true => database.database_for_stream(name),
            false => database.attach(process_id, &mut storage, name),
        };
        let admitted = entered.and_then(|oid| {
            let catalog = CatalogView::new(database.catalog.clone(), oid, process_id);
            database.check_admission(&role, &catalog)?;
            let mut values = settings::Values::clone(&database.config());
            identity::start_as(&role, &mut values, &stated, &catalog, client)?;
            Ok((oid, catalog, Settings::new(Arc::new(values))))
        });
        let (oid, catalog, mut settings) =
            admitted.inspect_err(|_| database.leave(process_id)).map_err(fatal)?;
        let now = Timestamp::now();
        let board = Arc::new(Board::new(
            unlatch_sysviews::Login {
                process_id,
                database: oid,
                role: role.oid,
                client: client.addresses().map(|[client, _]| client),
                encryption: client.encryption().map(Arc::new),
                time: now,
            },
            interrupt.clone(),
        ));
        settings.report(client, &board);
        board.rest(now, Block::Idle);
        database.announce(process_id, board.clone());
        let sender =
            is_stream.then(|| database.engine.sender(process_id, &settings.application_name));
        let place = (database.clone(), process_id, board);
        let mut core = Core::new(place, storage, interrupt, catalog, settings, now);
        core.sender = sender.map(Box::new);
        core.refresh_catalog();
        core.log_connection();
        Ok(Self { core, handles: Handles::default() })
    }

    pub fn process_id(&self) -> u32 {
        self.core.process_id
    }

    #[inline]
    pub fn client_encoding(&self) -> Encoding {
        self.core.settings.client_encoding
    }

    /// Buffers ParameterStatus for the settings that changed, and gives ReadyForQuery's status.
    #[inline(always)]
    pub fn ready(&mut self, client: &mut dyn Client) -> TransactionStatus {
        self.core.settings.report(client, &self.core.board);
        self.core.timer.goes_on = false;
        if self.core.timer.has_lasted() {
            self.core.board.end_long_statement();
        }
        self.core.board.rest(self.core.statement_started, self.core.transaction.block);
        if self.core.notifications.is_listening() && !self.in_transaction() {
            self.core.notifications.deliver(false, self.client_encoding(), client);
        }
        match self.core.transaction.block {
            Block::Explicit | Block::Implicit => TransactionStatus::InBlock,
            Block::Failed => TransactionStatus::Failed,
            Block::Idle | Block::Single => TransactionStatus::Idle,
        }
    }

    /// Whether anything but input can end its idleness: a notification, or a timeout. One that owes
    /// a Sync is watched too, so that it is seen waiting for its client.
    #[inline]
    pub fn is_watchful(&self) -> bool {
        match self.in_transaction() {
            true => {
                self.core.settings.idle_in_transaction_session_timeout > 0
                    || self.core.settings.transaction_timeout > 0
                    || self.core.board.is_active()
            }
            false => {
                self.core.notifications.is_listening()
                    || self.core.settings.idle_session_timeout > 0
            }
        }
    }

    /// How long the client may now be silent, and the error that then ends the connection.
    pub fn idle_limit(&self) -> Option<(Duration, SqlError)> {
        let settings = &self.core.settings;
        let (setting, state, name) = match self.core.transaction.block {
            Block::Idle => {
                (settings.idle_session_timeout, SqlState::IDLE_SESSION_TIMEOUT, "session")
            }
            Block::Single | Block::Implicit => return None,
            Block::Explicit | Block::Failed => (
                settings.idle_in_transaction_session_timeout,
                SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
                "in-transaction",
            ),
        };
        let message = format!("terminating connection due to idle-{name} timeout");
        let idle = timeout(setting).map(|limit| (limit, SqlError::fatal(state, message)));
        let left = self.core.transaction_time_left().filter(|_| self.in_transaction());
        left.map(|left| (left, transaction_timed_out()))
            .into_iter()
            .chain(idle)
            .min_by_key(|it| it.0)
    }

    /// Between transactions, buffers the notifications that have come, and lets the next one end
    /// the task's park.
    pub fn await_notifications(&mut self, client: &mut dyn Client) {
        if !self.in_transaction() {
            self.core.notifications.deliver(true, self.client_encoding(), client);
        }
    }

    /// Aborts the transaction. The caller does so for an error that it found itself.
    #[cold]
    pub fn fail(&mut self) {
        // A panic may have left these as they were for a part of the statement.
        self.core.catalog.borrow_role(None);
        self.core.catalog.trust(false);
        self.core.request = None;
        self.handles.forget_adopted_portals();
        self.core.abort();
        match self.core.transaction.block {
            Block::Failed => {
                self.handles.stop_portals_since(self.core.savepoints.innermost_number())
            }
            _ => self.handles.close_portals(),
        }
    }

    /// Parks until the buffered replies may be sent (R3). It precedes every write to the socket
    /// that the session did not ask for, so the commits of a pipeline share one wait.
    #[inline]
    pub fn await_floor(&mut self) {
        self.core.storage.await_floor();
    }

    /// False between transactions, when the connection may move to another worker.
    #[inline]
    pub fn in_transaction(&self) -> bool {
        self.core.transaction.block != Block::Idle
    }

    #[inline]
    pub(crate) fn backend<'a>(&'a mut self, client: &'a mut dyn Client) -> Backend<'a> {
        Backend { core: &mut self.core, client, handles: &self.handles, shape: Shape::default() }
    }

    /// Answers one message. An error or a panic aborts the transaction, and nothing else (R5).
    #[inline(always)]
    pub(crate) fn answer(
        &mut self,
        subject: Subject<'_>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // A cancel that came between messages was meant for a statement that has ended.
        self.core.interrupt.clear_cancel();
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self)))
            .unwrap_or_else(|panic| Err(explain(&*panic)));
        if let Err(error) = &outcome {
            self.log_failure(error, subject);
            self.fail();
        }
        outcome
    }

    /// Lets go of what a statement that has run no longer needs.
    #[inline(always)]
    pub(crate) fn end_statement(&mut self) {
        if self.core.request.is_some() {
            self.grant_request();
        }
        if !self.in_transaction() {
            self.handles.close_portals();
        } else if !self.core.transaction.keeps_snapshot()
            && self.handles.unfinished().next().is_none()
            && !(self.core.transaction.has_loose_ends
                && self.core.cursors.unfinished().next().is_some())
        {
            self.core.storage.release_snapshots();
        }
    }

    #[cold]
    fn grant_request(&mut self) {
        self.handles.forget_adopted_portals();
        match self.core.request.take().map(|request| *request) {
            Some(Request::Add(name, prepared, text)) => {
                self.core.board.pin(Some(self.handles.next_slot()), &text);
                self.handles.add_statement(&name, prepared);
                self.handles.declarations.insert(name, text);
            }
            Some(Request::Replace(slot, prepared)) => {
                self.handles.replace_statement(slot, prepared)
            }
            Some(Request::Deallocate(name)) => self.handles.close_statement(&name),
            Some(Request::DeallocateAll) => self.handles.close_named_statements(),
            Some(Request::ClosePortalsSince(savepoint)) => {
                self.handles.close_portals_since(savepoint)
            }
            Some(Request::ForgetAdoptedPortals) | None => {}
        }
    }

    /// Commits the open transaction, unless BEGIN opened it.
    #[inline(always)]
    pub(crate) fn commit_implicit(&mut self, client: &mut dyn Client) -> Result<()> {
        if let Block::Single | Block::Implicit = self.core.transaction.block {
            self.handles.close_portals();
            self.core.commit(client)?;
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.handles.close_portals();
        self.core.rollback();
        self.core.log_disconnection();
        if self.core.catalog.search_path().temporary_schema().is_some() {
            self.core.begin_statement();
            // What a failure leaves is out of every connection's reach, and gone at the next start.
            let _ = self
                .core
                .unattended(unlatch_ddl::discard_temporary)
                .and_then(|()| self.core.commit(&mut crate::client::Absent::default()));
        }
    }
}

#[cold]
fn explain(panic: &(dyn std::any::Any + Send)) -> SqlError {
    panic.downcast_ref::<SqlError>().cloned().unwrap_or_else(|| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
        SqlError::internal(format!("internal error: {message}"))
    })
}

type Stated = Vec<(String, String)>;

/// The user, the database, and the settings that the client asks for.
pub(crate) fn read_startup<'a>(
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<(&'a str, &'a str, Stated)> {
    let (mut user, mut name, mut named) = ("", "", Vec::new());
    let mut stated = Stated::new();
    for parameter in parameters {
        match parameter {
            ("user", value) => user = truncate_name(value),
            ("database", value) => name = truncate_name(value),
            ("options", value) => stated.extend(settings::read_options(value)?),
            ("replication", value) if parse_bool(value) == Some(false) => {}
            ("replication", _) => return Err(SqlError::unsupported("replication")),
            (setting, value) => named.push((setting.to_owned(), value.to_owned())),
        }
    }
    // These outrank `options`, wherever it stands.
    stated.extend(named);
    let name = if name.is_empty() { user } else { name };
    Ok((user, name, stated))
}
