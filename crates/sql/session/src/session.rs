//! One connection, from its start-up to its end. `simple` and `extended` add the two protocols.

use crate::backend::{Backend, Core};
use crate::handles::Handles;
use crate::prepared::{Command, Prepared};
use crate::results::Shape;
use crate::settings::{self, Scope, Settings};
use crate::transaction::{Block, Transaction};
use crate::waiting::Timer;
use crate::{Client, Database, TransactionStatus};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use unlatch_base::Interrupt;
use unlatch_binder::Utility;
use unlatch_catalog::{CatalogView, DATABASE_NAME};
use unlatch_types::{Result, Severity, SqlError, SqlState, Timestamp, parse_bool};

/// One connection. Dropping it rolls back.
///
/// When a method fails, the session has already aborted the transaction. The caller sends the
/// ErrorResponse, and in the extended protocol skips messages until Sync. The caller also sends
/// ParseComplete, BindComplete, CloseComplete and ReadyForQuery.
pub struct Session {
    pub(crate) core: Core,
    pub(crate) handles: Handles,
}

/// The prepared statements that a finished command has asked to close.
pub(crate) enum Deallocation {
    One(String),
    All,
}

impl Deallocation {
    #[inline]
    pub fn by(prepared: &Prepared) -> Option<Self> {
        match &prepared.command {
            Command::Utility(Utility::Deallocate(Some(name))) => Some(Self::One(name.clone())),
            Command::Utility(Utility::Deallocate(None) | Utility::DiscardAll) => Some(Self::All),
            _ => None,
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
        let (user, mut settings) =
            read_startup(database, parameters).map_err(|it| it.with_severity(Severity::Fatal))?;
        let process_id = database.enter(interrupt.clone(), secret)?;
        settings.report(client);
        let now = Timestamp::now();
        let core = Core {
            database: database.clone(),
            process_id,
            user: user.to_owned(),
            storage: database.engine.session(process_id, interrupt.clone()),
            interrupt,
            catalog: CatalogView::new(database.catalog.clone()),
            transaction: Transaction::new(Block::Idle, now, &settings),
            settings,
            statement_started: now,
            was_asked_about_time: Default::default(),
            timer: Timer::default(),
        };
        Ok(Self { core, handles: Handles::default() })
    }

    pub fn process_id(&self) -> u32 {
        self.core.process_id
    }

    /// Buffers ParameterStatus for the settings that changed, and gives ReadyForQuery's status.
    #[inline]
    pub fn ready(&mut self, client: &mut dyn Client) -> TransactionStatus {
        self.core.settings.report(client);
        match self.core.transaction.block {
            Block::Explicit => TransactionStatus::InBlock,
            Block::Failed => TransactionStatus::Failed,
            Block::Idle | Block::Single | Block::Implicit => TransactionStatus::Idle,
        }
    }

    /// Aborts the transaction. The caller does so for an error that it found itself.
    #[cold]
    pub fn fail(&mut self) {
        self.core.abort();
        match self.core.transaction.block {
            Block::Failed => self.handles.stop_portals(),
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
    #[inline]
    pub(crate) fn answer(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // A cancel that came between messages was meant for a statement that has ended.
        self.core.interrupt.clear_cancel();
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
            Err(SqlError::internal(format!("internal error: {message}")))
        });
        if outcome.is_err() {
            self.fail();
        }
        outcome
    }

    /// Lets go of what a statement that has run no longer needs.
    #[inline]
    pub(crate) fn end_statement(&mut self, deallocation: Option<Deallocation>) {
        match deallocation {
            Some(Deallocation::One(name)) => self.handles.close_statement(&name),
            Some(Deallocation::All) => self.handles.close_named_statements(),
            None => {}
        }
        if !self.in_transaction() {
            self.handles.close_portals();
        } else if !self.core.transaction.keeps_snapshot()
            && self.handles.unfinished().next().is_none()
        {
            self.core.storage.release_snapshots();
        }
    }

    /// Commits the open transaction, unless BEGIN opened it.
    #[inline]
    pub(crate) fn commit_implicit(&mut self) -> Result<()> {
        if let Block::Single | Block::Implicit = self.core.transaction.block {
            self.handles.close_portals();
            self.core.commit()?;
        }
        Ok(())
    }
}

/// The user, and the settings that the connection starts with.
fn read_startup<'a>(
    database: &Database,
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<(&'a str, Settings)> {
    let (mut user, mut name, mut named) = ("", "", Vec::new());
    let mut values = database.config().0.clone();
    for parameter in parameters {
        match parameter {
            ("user", value) => user = value,
            ("database", value) => name = value,
            ("options", value) => settings::apply_options(Arc::make_mut(&mut values), value)?,
            ("replication", value) if parse_bool(value) == Some(false) => {}
            ("replication", _) => return Err(SqlError::unsupported("replication")),
            setting => named.push(setting),
        }
    }
    // These outrank `options`, wherever it stands.
    for (setting, value) in named {
        Arc::make_mut(&mut values).set(setting, value, Scope::Session)?;
    }
    match if name.is_empty() { user } else { name } {
        DATABASE_NAME => Ok((user, Settings::new(values))),
        name => {
            let message = format!("database \"{name}\" does not exist");
            Err(SqlError::new(SqlState::INVALID_CATALOG_NAME, message))
        }
    }
}
