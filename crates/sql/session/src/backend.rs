//! A connection's state, and running one statement in it.

use crate::activity::Board;
use crate::advisory::AdvisoryLocks;
use crate::client::Absent;
use crate::constraints::Constraints;
use crate::cursors::Cursors;
use crate::handles::Handles;
use crate::notifications::Notifications;
use crate::prepared::{Command, Prepared};
use crate::replication::Footing;
use crate::results::Shape;
use crate::savepoints::Savepoints;
use crate::sequences::Sequences;
use crate::session::Request;
use crate::settings::Settings;
use crate::transaction::{Block, Transaction};
use crate::waiting::Timer;
use crate::{Client, Database, Format};
use std::cell::Cell;
use std::sync::Arc;
use unlatch_base::Interrupt;
use unlatch_binder::Utility;
use unlatch_catalog::CatalogView;
use unlatch_executor::Execution;
use unlatch_planner::{Action, Body, Plan};
use unlatch_types::{Result, Timestamp};

/// The part of a session that a running statement may change.
pub struct Core {
    pub database: Arc<Database>,
    pub process_id: u32,
    pub interrupt: Arc<Interrupt>,
    pub board: Arc<Board>,
    pub storage: unlatch_engine::Session,
    pub catalog: CatalogView,
    pub settings: Settings,
    pub sequences: Sequences,
    pub constraints: Constraints,
    pub transaction: Transaction,
    pub statement_started: Timestamp,
    /// Whether the time, the zone or a style of dates was read since this was cleared. A plan that
    /// was made meanwhile may hold a constant that depends on them, and so is not shared.
    pub was_asked_about_time: Cell<bool>,
    pub timer: Timer,
    pub random: unlatch_functions::Random,
    pub savepoints: Savepoints,
    pub cursors: Cursors,
    pub nesting: crate::routines::Nesting,
    pub advisory_locks: AdvisoryLocks,
    pub notifications: Notifications,
    pub held_snapshots: crate::snapshots::HeldSnapshots,
    pub request: Option<Box<Request>>,
    /// The table that a statement keeps locked across transactions of its own.
    pub reserved_table: Option<u64>,
    pub footing: Footing,
    /// If the client is a follower.
    pub sender: Option<Box<unlatch_engine::replication::Sender>>,
    /// Set in a helper's copy: the notices that are yet to be passed on to the client.
    pub assistance: Option<Vec<unlatch_types::SqlError>>,
}

impl Core {
    /// Starts a statement's clocks, and a transaction if none is open.
    #[inline(always)]
    pub fn begin_statement(&mut self) {
        self.statement_started = Timestamp::now();
        unlatch_monitor::note_time(self.statement_started);
        self.resume_statement();
    }

    /// For work that no client's message has asked for.
    pub fn without_client<T>(&mut self, work: impl FnOnce(&mut Backend<'_>) -> T) -> T {
        let (client, handles) = (&mut Absent::default(), &Handles::default());
        work(&mut Backend { core: self, client, handles, shape: Shape::default() })
    }

    /// Shows others that a prepared statement, or else a simple query, is running.
    #[inline]
    pub fn show_running(&self, slot: Option<usize>) {
        self.board.start(slot, self.statement_started, self.transaction.block);
    }

    /// Takes in others' changes to the schema, and this connection's to its search path.
    #[inline]
    pub fn refresh_catalog(&mut self) {
        self.catalog.refresh();
        self.catalog.follow(&self.settings.search_path.0);
        let (role, row_security) = (self.settings.roles.outer, self.settings.row_security);
        self.catalog.act_as(unlatch_catalog::Actor { role, row_security });
    }

    /// Follows the start of every statement and transaction.
    #[inline(always)]
    pub fn check_footing(&mut self) {
        if !matches!(self.footing, Footing::Primary) {
            self.find_footing();
        }
    }

    #[inline(always)]
    pub fn resume_statement(&mut self) {
        if self.transaction.block == Block::Idle {
            if self.database.settings.has_outdated(&self.settings) {
                self.follow_reload();
            }
            self.transaction =
                Transaction::new(Block::Single, self.statement_started, &self.settings);
        }
        unlatch_base::memory::begin_query();
        self.check_footing();
        self.timer = self.timer.next(self.settings.statement_timeout);
        if self.settings.transaction_timeout > 0 {
            self.limit_statement_by_transaction();
        }
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        if self.assistance.is_some() {
            return;
        }
        self.rollback();
        self.advisory_locks.release_lasting(&mut self.storage);
        self.sender = None;
        self.database.leave(self.process_id);
    }
}

/// A session while it answers a message. The crates below see it through their `Host` traits.
pub struct Backend<'a> {
    pub core: &'a mut Core,
    pub client: &'a mut dyn Client,
    pub handles: &'a Handles,
    /// Of the rows that are being sent.
    pub shape: Shape<'a>,
}

/// How a statement's run ended. It is reported only after any commit that it implies.
pub enum Outcome {
    Empty,
    Suspended,
    Complete { tag: &'static str, rows: Option<u64> },
}

impl Outcome {
    #[inline]
    pub fn report(self, client: &mut dyn Client) {
        match self {
            Self::Empty => client.empty_query(),
            Self::Suspended => client.portal_suspended(),
            Self::Complete { tag, rows } => client.command_complete(tag, rows),
        }
    }
}

impl<'a> Backend<'a> {
    /// Does what precedes the first row, once the parameters have their values. A query sees the
    /// data as of now, however much later its rows are fetched.
    #[inline(always)]
    pub fn open(&mut self, prepared: &Prepared, execution: &mut Execution) -> Result<()> {
        if let Some(plan) = prepared.command.plan() {
            if self.core.transaction.is_serializable() {
                self.prepare_serializable()?;
            }
            execution.prepare(plan, self)?;
            if plan.change().is_none() {
                execution.ensure_snapshot(
                    #[inline(always)]
                    || self.core.snapshot(),
                );
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn run(
        &mut self,
        prepared: &'a Prepared,
        execution: &mut Execution,
        formats: &'a [Format],
        max_rows: u64,
    ) -> Result<Outcome> {
        self.shape = Shape::of(prepared, formats);
        match &prepared.command {
            Command::Plan(plan) => self.run_plan(plan, execution, max_rows),
            _ => self.run_unplanned(prepared, execution, formats),
        }
    }

    #[inline(never)]
    fn run_unplanned(
        &mut self,
        prepared: &'a Prepared,
        execution: &mut Execution,
        formats: &'a [Format],
    ) -> Result<Outcome> {
        match &prepared.command {
            Command::Empty => Ok(Outcome::Empty),
            Command::Plan(_) => unreachable!("it has a plan"),
            Command::Doomed(error) => Err(error.clone()),
            Command::Utility(Utility::Schema(change)) => {
                self.change_schema(change, prepared.parameters.len(), execution)
            }
            Command::Redirected(redirected) => self.run_redirected(redirected, execution, formats),
            Command::Utility(utility @ Utility::Fetch { cursor, movement, sends_rows }) => {
                let rows = self.fetch(cursor, *movement, *sends_rows)?;
                Ok(Outcome::Complete { tag: utility.tag(), rows: Some(rows) })
            }
            Command::Utility(utility) => {
                Ok(Outcome::Complete { tag: self.run_utility(utility)?, rows: None })
            }
        }
    }

    /// Does what precedes a plan's writes, if it has any.
    #[inline]
    pub fn admit_change(&mut self, plan: &Plan, execution: &mut Execution) -> Result<()> {
        if let Some(change) = plan.change() {
            let command = match change.action {
                Action::Insert(..) => "INSERT",
                Action::Copy(_) => "COPY FROM",
                _ => tag(plan),
            };
            let checked = self.core.transaction.check_writable(command);
            checked.or_else(|error| {
                if change.table.definition.is_temporary() { Ok(()) } else { Err(error) }
            })?;
            execution.ensure_snapshot(|| self.core.snapshot());
        } else if matches!(plan.body, Body::WithChanges(_))
            && plan.explain.is_none_or(|it| it.analyze)
        {
            self.core.transaction.check_writable(tag(plan))?;
        }
        Ok(())
    }

    /// The statements of the portals and cursors that still need their snapshots and tables.
    pub fn unfinished(&self) -> impl Iterator<Item = &Prepared> {
        self.handles.unfinished().chain(self.core.cursors.unfinished())
    }

    #[inline(always)]
    fn run_plan(
        &mut self,
        plan: &Plan,
        execution: &mut Execution,
        max_rows: u64,
    ) -> Result<Outcome> {
        if !matches!(plan.body, Body::Query(_)) {
            self.admit_change(plan, execution)?;
        }
        let progress = execution.run(plan, max_rows, self);
        let progress = self.keep_constraints(progress)?;
        Ok(match progress.is_finished {
            true if plan.explain.is_some() => Outcome::Complete { tag: "EXPLAIN", rows: None },
            true => Outcome::Complete { tag: tag(plan), rows: Some(progress.rows) },
            false => Outcome::Suspended,
        })
    }
}

/// What precedes the count of rows in CommandComplete.
#[inline(always)]
pub fn tag(plan: &Plan) -> &'static str {
    match plan.change().map(|change| &change.action) {
        None => "SELECT",
        Some(Action::Insert(..)) => "INSERT 0",
        Some(Action::Update(..)) => "UPDATE",
        Some(Action::Delete(_)) => "DELETE",
        Some(Action::Merge(_)) => "MERGE",
        Some(Action::Copy(_)) => "COPY",
    }
}
