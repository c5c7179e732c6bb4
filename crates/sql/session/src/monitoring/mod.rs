//! What a connection counts and logs of its own work, and how that is added up and sampled.
//!
//! A prepared point query pays for two readings of the processor's counter, and for plain stores to
//! its worker's counts and its own board. All else is done where a statement is planned or parks.

mod normal_form;
mod readings;
mod sampler;

pub use sampler::Sampler;

use crate::backend::{Backend, Core, Outcome};
use crate::logging::log;
use crate::prepared::Prepared;
use std::sync::Arc;
use unlatch_base::{Error, clock};
use unlatch_binder::Maintenance;
use unlatch_catalog::{Rows, Table};
use unlatch_engine::Blocker;
use unlatch_monitor::{DatabaseFigures, RelationTally, StatementKey, StatementTally, Target};
use unlatch_types::{Oid, Timestamp};

/// When a statement began to run, in ticks.
#[derive(Clone, Copy)]
pub struct Stopwatch(u64);

impl Stopwatch {
    #[inline(always)]
    pub fn start() -> Self {
        Self(clock::ticks())
    }

    /// The thread may have moved to a core whose counter is behind.
    #[inline(always)]
    fn ticks(self) -> u64 {
        clock::ticks().saturating_sub(self.0)
    }
}

impl Core {
    /// Where the runs of a client's statement are counted.
    pub fn statement_tally(&self, text: &str, parameters: usize) -> Arc<StatementTally> {
        let (query_id, text) = normal_form::of(&crate::redact(text), parameters);
        let (database, role) = (self.catalog.database_oid(), self.catalog.current_role());
        self.database.monitor.statements.tally(StatementKey { query_id, database, role }, &text)
    }

    pub fn relation_tally(&self, relation: Oid) -> Arc<RelationTally> {
        self.database.relation_tally(self.catalog.database_oid(), relation)
    }

    /// Counts a run that has not failed. One that is suspended has sent `max_rows`.
    #[inline(always)]
    pub fn count_run(
        &self,
        (prepared, stopwatch): (&Prepared, Stopwatch),
        outcome: &Outcome,
        (max_rows, is_resumed): (u64, bool),
    ) {
        let rows = match outcome {
            Outcome::Complete { rows, .. } => rows.unwrap_or(0),
            Outcome::Suspended => max_rows,
            Outcome::Empty => return,
        };
        let statements = || &self.database.monitor.statements;
        match is_resumed {
            true => prepared.tally.count_more(stopwatch.ticks(), rows, statements()),
            false => prepared.tally.count(stopwatch.ticks(), rows, statements),
        }
    }

    /// For `log_min_duration_statement`, once a client's statement has run.
    #[inline(always)]
    pub fn log_if_slow<'t>(&self, text: impl FnOnce() -> &'t str) {
        if self.settings.log_min_duration_statement >= 0 {
            self.log_duration(text());
        }
    }

    #[inline(never)]
    fn log_duration(&self, text: &str) {
        let microseconds = Timestamp::now().0 - self.statement_started.0;
        if microseconds >= self.settings.log_min_duration_statement {
            log!(
                self,
                duration_ms = microseconds as f64 / 1e3,
                application_name = &*self.settings.application_name,
                query_id = self.board.query_id(),
                statement = &*crate::redact(text),
                "slow statement"
            );
        }
    }

    /// Shows which row it is about to wait for. The table is among those that it has locked.
    pub fn show_awaited_row(&self, blocker: &Blocker) {
        let (tree, row) = self.storage.place_of(blocker);
        let target = |table: &Arc<Table>| {
            let Rows::Stored { tree: own, .. } = table.rows else { return None };
            let is_there = own == tree || table.indexes.iter().any(|index| index.tree == tree);
            is_there.then_some(Target { relation: table.oid, row: Some((own.to_bits(), row.0)) })
        };
        let locked = self.storage.locked_tables().iter().rev();
        let mut tables = locked.filter_map(|&(id, _)| self.catalog.table(Oid(id as u32)));
        self.board.await_row(tables.find_map(target));
    }

    /// Returns the time, if the wait may have to be logged.
    pub fn begin_lock_wait(&self) -> Option<Timestamp> {
        let began = self.settings.log_lock_waits.then(Timestamp::now);
        self.board.log_wait(began.map(|began| (began, self.settings.deadlock_timeout)));
        began
    }

    pub fn end_lock_wait(&self, began: Option<Timestamp>, outcome: &Result<(), Error>) {
        if let Err(Error::Deadlock(_)) = outcome {
            let deadlock = DatabaseFigures { deadlocks: 1, ..Default::default() };
            self.database.monitor.databases.add(self.catalog.database_oid(), deadlock);
        }
        let waited = began.map(|began| Timestamp::now().0 - began.0);
        if let Some(waited) = waited.filter(|&it| it >= self.settings.deadlock_timeout)
            && outcome.is_ok()
        {
            let waited_ms = waited as f64 / 1e3;
            log!(self, waited_ms, "acquired the lock");
        }
    }
}

impl Backend<'_> {
    /// Counts a VACUUM or an ANALYZE for its tables.
    pub fn count_upkeep(&self, statement: &Maintenance) {
        let named = statement.tables.iter().map(|it| unlatch_binder::find_relation(self, &it.0));
        let all = self.core.catalog.tables().filter(|_| statement.tables.is_empty());
        let rights = self.core.catalog.own_rights();
        for table in named.flatten().map(|it| it.table()).chain(all) {
            let may_maintain = rights.owns(self.core.catalog.database_oid())
                || rights.has(
                    unlatch_catalog::Class::Table,
                    table.oid,
                    unlatch_types::Privileges::MAINTAIN,
                );
            if may_maintain && matches!(table.rows, Rows::Stored { .. }) {
                self.core.relation_tally(table.oid).count_upkeep(statement.vacuum);
            }
        }
    }
}
